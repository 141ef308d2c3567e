"""A model to and from plain values. None of its training rows is among them."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from betahat.data.blocks import Column, Derivation, Kind, Lag, Step, underlying
from betahat.design.design import Design, Learned
from betahat.design.options import Options
from betahat.design.recipe import Recipe, check_kinds
from betahat.design.screening import Tally
from betahat.errors import ModelFileError, Note
from betahat.formula import Formula, Term, read_condition, read_formula
from betahat.messages import Spoken, Text
from betahat.model.calendar import Calendar, calendar
from betahat.model.covariance import Covariance
from betahat.model.estimator import Estimator
from betahat.model.horizon import ForecastErrors, forecast_errors
from betahat.model.model import Model
from betahat.model.predictor import never_negative, ranges
from betahat.model.residuals import ResidualStatistics, residual_statistics
from betahat.model.smearing import smearing
from betahat.model.spread import ErrorSpread
from betahat.model.strict_json import plain
from betahat.numerics.summaries import Range
from betahat.output import PathLike
from betahat.results import envelope
from betahat.results.checks.findings import findings
from betahat.results.model_migration import from_version_1
from betahat.results.origin import Origin
from betahat.results.spread import error_spread

_COUNTS = ("read", "filtered", "dropped", "weightless", "used", "weight", "log_weight")


@dataclass(frozen=True)
class _Remembered:
    """A statistic that takes the rows to compute, and that a model still has without them."""

    key: str
    statistic: Callable[[Model], Any]
    restored: Callable[[Any], Any]
    stored: Callable[[Any], Any] = plain


def _restored(kind: type[Any], stored: dict[str, Any] | None) -> Any:
    """A dataclass, whose lists were vectors or tuples of names."""

    def field(name: str, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        return tuple(value) if name in ("terms", "smearing") else np.array(value, dtype=float)

    return stored and kind(**{name: field(name, value) for name, value in stored.items()})


_REMEMBERED = (
    _Remembered("never_negative", never_negative, bool),
    _Remembered("spread", error_spread, partial(_restored, ErrorSpread)),
    _Remembered("calendar", calendar, partial(_restored, Calendar)),
    _Remembered("forecast_errors", forecast_errors, partial(_restored, ForecastErrors)),
    _Remembered("ranges", ranges, lambda own: {name: Range(**ends) for name, ends in own.items()}),
    _Remembered(
        "findings",
        findings,
        lambda notes: list(map(_note, notes)),
        lambda notes: list(map(_stored, notes)),
    ),
    _Remembered(
        "residuals",
        residual_statistics,
        lambda own: ResidualStatistics(**{k: np.nan if v is None else v for k, v in own.items()}),
    ),
    _Remembered("smearing", smearing, lambda own: tuple(np.array(own, dtype=float).tolist())),
)


def without_rows(model: Model) -> Model:
    """The model as it would be loaded from its file."""
    statistics = [*(kept.statistic for kept in _REMEMBERED), *model.estimate.remembered()]
    return replace(model, rows=None, stored={each.__name__: each(model) for each in statistics})


def save(model: Model, origin: Origin, path: PathLike) -> None:
    recipe, learned, estimate = model.design.recipe, model.design.learned, model.estimate
    content = {
        "formula": model.formula.text,
        "expanded_formula": model.formula.expanded,
        "labels": {v.code: v.label for v in model.formula.variables},
        "options": recipe.options,
        "estimator": {"name": model.estimator.name, "options": model.estimator},
        "columns": list(recipe.columns.values()),
        "complete": recipe.complete,
        "fills": learned.fills,
        "transforms": learned.transforms,
        "levels": {code: list(counts.items()) for code, counts in learned.levels.items()},
        "scales": learned.scales,
        "terms": model.design.names,
        "rows": {name: getattr(model.tally, name) for name in (*_COUNTS, "gaps", "imputed")},
        "notes": [_stored(note) for note in model.notes],
        **{kept.key: kept.stored(kept.statistic(model)) for kept in _REMEMBERED},
        "remembered": {each.__name__: each(model) for each in estimate.remembered()},
        "data_name": model.data_name,
        "origin": {
            name: value for name, value in vars(origin).items() if name not in ("paths", "columns")
        },
        "covariance": model.covariance,
        "estimate": estimate.state(),
    }
    envelope.write(plain(content), path)


def load(path: PathLike, estimators: Sequence[type[Estimator]]) -> tuple[Model, Origin]:
    version, content = envelope.read(path)
    try:
        if version == 1:
            content = from_version_1(content)
        origin, name = content["origin"], content["estimator"]["name"]
        known = {each.name: each for each in estimators}
        if name in known:
            model = _model(content, known[name](**content["estimator"]["options"]))
            return model, Origin(**{**origin, "formulas": tuple(origin["formulas"])})
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise ModelFileError(Text("storage.damaged", path=str(path))) from error
    raise ModelFileError(Text("storage.unknown_estimator", path=str(path), name=name))


def _model(content: dict[str, Any], estimator: Estimator) -> Model:
    design, counts, covariance = _design(content, estimator), content["rows"], content["covariance"]
    tally = Tally(
        **{name: counts[name] for name in _COUNTS},
        gaps=Counter(counts["gaps"]),
        imputed=Counter(counts["imputed"]),
    )
    matrices = {k: np.array(covariance[k], dtype=float) for k in ("meat", "blind") if covariance[k]}
    df = math.inf if covariance["df"] is None else covariance["df"]
    stored = {kept.statistic.__name__: kept.restored(content[kept.key]) for kept in _REMEMBERED}
    return Model(
        design,
        estimator.restore(content["estimate"], design, tally.used),
        Covariance(**{**covariance, **matrices, "df": df}),
        tally,
        tuple(map(_note, content["notes"])),
        content.get("data_name", content["origin"]["data_name"]),
        None,
        stored | content["remembered"],
    )


def _design(content: dict[str, Any], estimator: Estimator) -> Design:
    columns = {each["name"]: _column(each) for each in content["columns"]}
    options = Options(**content["options"])
    names = tuple(column.name for column in underlying(columns.values()))
    condition = None if options.where is None else read_condition(options.where, names)[0]
    formula = _formula(content, names)
    recipe = Recipe(formula, options, estimator, columns, condition, tuple(content["complete"]))
    check_kinds(recipe)
    levels = {code: dict(counts) for code, counts in content["levels"].items()}
    design = Design(
        recipe, Learned(content["fills"], content["transforms"], levels, content["scales"])
    )
    if list(design.names) != content["terms"]:
        raise ValueError("the design has other coefficients than the file")
    return design


def _column(stored: dict[str, Any]) -> Column:
    if derivation := stored.get("derivation"):
        steps = tuple((name, text) for name, text in derivation["steps"])
        derivation = Derivation(steps, tuple(map(_column, derivation["inputs"])))
    if lag := stored.get("lag"):
        unit, time = lag["unit"] and _column(lag["unit"]), _column(lag["time"])
        lag = Lag(tuple(map(_column, lag["inputs"])), unit, time, Step(*lag["step"]))
    fields: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
    fields["labelled"] = tuple(map(tuple, stored.get("labelled", ())))
    return replace(Column(**fields), kind=Kind(stored["kind"]), derivation=derivation, lag=lag)


def _formula(content: dict[str, Any], names: tuple[str, ...]) -> Formula:
    formula, labels = read_formula(content["expanded_formula"], names), content["labels"]
    terms = tuple(
        Term(tuple(replace(v, label=labels[v.code]) for v in term.variables))
        for term in formula.terms
    )
    return replace(formula, text=content["formula"], terms=terms)


def _stored(note: Note) -> dict[str, Any]:
    return {"code": note.code, "message": note.text.unquoted().stored(), "about": note.about}


def _note(stored: dict[str, Any]) -> Note:
    return Note(stored["code"], Spoken(**stored["message"]), tuple(stored["about"]))
