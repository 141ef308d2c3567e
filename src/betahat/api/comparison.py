"""`compare`: several models of the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from betahat.analyses.compare.comparison import Entry, ModelComparison, compare_recipes
from betahat.analyses.validate.scheme import Scheme
from betahat.api.inputs import DATA_OPTIONS, chosen, prepare
from betahat.data.blocks import Source
from betahat.errors import DataError, Note, OptionError
from betahat.inference.estimates import coefficients, statistics
from betahat.messages import Language, Mention, Text
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.model.strict_json import records
from betahat.results.base import Result
from betahat.results.fit import Fit
from betahat.results.origin import Origin

if TYPE_CHECKING:
    from betahat.tables import Document

MAX_MODELS = 100


class Comparison(Result):
    """`fits` are the models, fitted to the rows that are complete for all of them."""

    def __init__(self, comparison: ModelComparison, origin: Origin) -> None:
        self.comparison, self.origin = comparison, origin
        self.fits = [
            Fit(entry.model, replace(origin, command="fit", holder="compare", position=i))
            for i, entry in enumerate(comparison.entries)
        ]

    @property
    def notes(self) -> Sequence[Note]:
        return list(self.comparison.notes)

    @property
    def models(self) -> Any:
        """A row for each model, against the one before it."""
        rows = list(map(_record, self.comparison.entries))
        source = self.fits[0].model.training_rows.source
        return source.table({name: [row[name] for row in rows] for name in rows[0]})

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        comparison = self.comparison
        models = [
            _record(entry) | {"coefficients": _coefficients(entry.model)}
            for entry in comparison.entries
        ]
        return {"models": models, "folds": comparison.splits, "seed": comparison.scheme.used_seed}

    def document(self) -> "Document":
        from betahat.analyses.compare.document import comparison_document

        return comparison_document(self.comparison)


def _coefficients(model: Model) -> list[dict[str, Any]]:
    return records({"term": model.design.names, **coefficients(model).columns()})


def _record(entry: Entry) -> dict[str, Any]:
    own, test, difference = statistics(entry.model), entry.test, entry.difference
    return {
        "formula": entry.model.formula.text,
        "nobs": own["nobs"],
        "r_squared": own["r_squared"],
        "adj_r_squared": own["adj_r_squared"],
        "aic": entry.aic,
        "bic": entry.bic,
        "r_squared_change": entry.r_squared_change,
        "f_change": test and test.f_value,
        "f_change_df": test and test.df,
        "f_change_df_resid": test and test.df_resid,
        "f_change_p_value": test and test.p_value,
        "rmse": entry.errors.rmse,
        "mae": entry.errors.mae,
        "rmse_change": difference and difference.change,
        "rmse_change_std_error": difference and difference.std_error,
        "verdict": difference and difference.verdict,
    }


def compare(
    models: Sequence[str | Fit],
    data: Any = None,
    *,
    folds: int | None = None,
    seed: int | None = None,
    group: str | None = None,
    time: str | None = None,
    **options: Any,
) -> Comparison:
    """Fit several models to the rows that are complete for all, and set each against the last.

    models: formulas or fits. Fits bring their own data and options, which must agree.
    folds, seed, group, time: how the error is cross-validated, as in `validate`.

    The other options are those of `ols`.
    """
    is_list = isinstance(models, list | tuple) and all(isinstance(m, str | Fit) for m in models)
    if not (is_list and 2 <= len(models) <= MAX_MODELS):
        raise OptionError(Text("validation.needs_models", limit=MAX_MODELS))
    scheme = Scheme(folds=folds, seed=seed, group=group, time=time)
    fits = [model for model in models if isinstance(model, Fit)]
    if data is None and not fits:
        raise OptionError(Text("validation.needs_data"))
    formulas = [m if isinstance(m, str) else _formula_of(m) for m in models]
    given = _agreed_options(fits, chosen(options))
    if data is None:
        data = _shared_source([fit.model for fit in fits])
        given = dict(_reading_options(fits[0])) | given
    job = prepare("compare", formulas, data, given, **vars(scheme))
    source = job.data.source
    scheme = scheme.spelled_as_in(source)
    recipes = [scheme.bind(formula, source, job.bind) for formula in formulas]
    # A formula that a search chose stays one, whichever rows it is fitted to.
    for i, model in enumerate(models):
        if isinstance(model, Fit):
            own = replace(recipes[i].options, searched=model.model.options.searched)
            recipes[i] = replace(recipes[i], options=own)
    return Comparison(compare_recipes(job.data, recipes, scheme), job.origin)


def _formula_of(fit: Fit) -> str:
    formula = fit.model.formula
    return formula.expanded if formula.has_dot else formula.text


def _reading_options(fit: Fit) -> Mapping[str, Any]:
    return {k: v for k, v in fit.origin.options.items() if k in DATA_OPTIONS}


def _agreed_options(fits: Sequence[Fit], given: Mapping[str, Any]) -> dict[str, Any]:
    """The fits' own options. One that is `given` takes the place of theirs."""
    agreed = dict(given)
    for name in vars(fits[0].model.options) if fits else ():
        if name == "searched":
            continue
        values = list(dict.fromkeys(getattr(fit.model.options, name) for fit in fits))
        if name not in given and len(values) > 1:
            raise OptionError(
                Text("validation.options_differ", option=Mention(name), values=values)
            )
        agreed.setdefault(name, values[0])
    return agreed


def _shared_source(models: Sequence[Model]) -> Source:
    """The table of one of the models, once the others are shown to have been fitted to it too."""
    needed = {name for model in models for name in model.design.recipe.columns}
    tables = [model.training_rows.data for model in models]
    data = next((table for table in tables if needed <= set(table.source.names)), None)
    other_data = DataError(Text("validation.data_differ"))
    if data is None:
        raise other_data
    for model in models:
        rows = model.training_rows
        if rows.source is not data.source:
            data.source.expect(list(rows.recipe.columns))
            try:
                replace(model, rows=replace(rows, data=data)).reduce(_nothing)
            except DataError:
                raise other_data from None
    return data.source


def _nothing(rows: FittedRows) -> None:
    """A pass over a model's rows confirms by itself that they are the ones that were fitted."""
