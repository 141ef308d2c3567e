"""The statistics of a scikit-learn regression."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from betahat.api.inputs import prepare
from betahat.data.memory.arrays import array_source
from betahat.data.memory.stored import is_instance
from betahat.errors import DataError, Note
from betahat.estimators.glm.scikit import audit_likelihood, events, family_behind
from betahat.estimators.ols.scikit.audit import audit
from betahat.estimators.ols.scikit.features import Features, features, refusing, take_apart
from betahat.formula import Term, quote
from betahat.messages import Text
from betahat.model.fitting import fit_rows
from betahat.model.model import Model
from betahat.numerics.arrays import Vector
from betahat.passes.rows import Rows
from betahat.results.fit import Fit
from betahat.results.origin import Origin
from betahat.results.prediction import Forecast

# A scaled column keeps its name in scikit-learn. Under that name, a saved model would take raw
# values for scaled ones and predict nonsense, so only the coefficient's label keeps it here.
_TRANSFORMED = " (transformed)"


class SklearnFit(Fit):
    """A fit that takes new rows as its scikit-learn model does, through the same steps."""

    def __init__(self, model: Model, origin: Origin, steps: Sequence[Any], regression: Any) -> None:
        super().__init__(model, origin)
        self._steps, self._regression = deepcopy((steps, regression))

    def _forecast(
        self, data: Any, interval: str, level: float | None, options: Mapping[str, Any]
    ) -> Forecast:
        if self._steps or isinstance(data, np.ndarray) or hasattr(data, "tocsc"):
            made = features(self._steps, self._regression, data, gaps=True)
            first, *rest = made.columns()
            first = first if isinstance(first, np.ndarray) else first.toarray().ravel()
            columns = [_like([data], first, None), *rest]
            data = dict(zip(self.model.design.recipe.predictors, columns, strict=True))
        return super()._forecast(data, interval, level, options)


def from_sklearn(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    vcov: str = "classical",
    lags: int | None = None,
    cluster: Any = None,
    level: float = 0.95,
) -> Fit:
    """The fit behind a `LinearRegression`, alone or at the end of a `Pipeline`.

    So too for a `LogisticRegression`, `PoissonRegressor` or `GammaRegressor` without a penalty.

    `X`, `y` and `sample_weight` are what the model was fitted on: anything else is refused, with
    the likely cause. `cluster` has a value for each row; the other options are those of `ols`.
    """
    steps, regression = take_apart(model, family_behind)
    made = features(steps, regression, X)
    family = family_behind(regression)
    response = events(regression, y) if family == "binomial" else _response(y)
    weights = spread_weights(sample_weight, len(response))
    options = {"weights": weights, "vcov": vcov, "lags": lags, "cluster": cluster, "level": level}
    options["family"] = family
    suffix = _TRANSFORMED if steps else ""
    fit = fit_features(made, response, (X, y), regression.fit_intercept, options, suffix)
    if family:
        audit_likelihood(fit.model, regression, (made.matrix, response, weights))
    else:
        audit(fit.model, steps, regression, (made.matrix, response, weights))
    notes = [Note("sklearn_transformed", Text("sklearn.transformed"))] if steps else []
    kept = fit.model.notes
    if family == "binomial":
        other, event = map(str, regression.classes_)
        name = fit.model.formula.response.label
        text = Text("sklearn.event", name=name, event=event, other=other)
        kept = (*(note for note in kept if note.code != "event"), Note("event", text))
    if fit.model.estimate.rank < fit.model.design.width:
        notes.append(Note("sklearn_aliased", Text("sklearn.aliased")))
    noted = replace(fit.model, notes=(*kept, *notes))
    return SklearnFit(noted, fit.origin, steps, regression)


def fit_features(
    made: Features,
    response: Vector,
    originals: tuple[Any, Any],
    intercept: bool,
    options: Mapping[str, Any],
    suffix: str = "",
) -> Fit:
    """Fit on every feature. `originals` are the caller's X and y, for their index and its name."""
    # scikit-learn pairs rows by position, whatever their index.
    extra = {k: np.asarray(v) for k in ("weights", "cluster") if (v := options.get(k)) is not None}
    columns = {name + suffix: c for name, c in zip(made.names, made.columns(), strict=True)}
    y = _like(originals, response, _name_of(originals[1]))
    source, y_name, names = array_source(y, columns, **extra)
    formula = f"{quote(str(y_name))} ~ {' + '.join(map(quote, names))}{'' if intercept else ' - 1'}"
    job = prepare("fit", [formula], source, {**options, **{role: role for role in extra}})
    recipe = job.rows(formula).recipe
    labels = [name.removesuffix(suffix) for name in names]
    terms = tuple(
        term if label == "Intercept" else Term((replace(term.variables[0], label=label),))
        for term, label in zip(recipe.formula.terms, labels, strict=True)
    )
    labelled = replace(recipe, formula=replace(recipe.formula, terms=terms))
    return Fit(fit_rows(Rows.of(job.data, labelled)), replace(job.origin, holder="from_sklearn"))


def spread_weights(sample_weight: Any, count: int) -> Vector | None:
    """A weight for each row, of which scikit-learn also takes one for all."""
    if sample_weight is None:
        return None
    given = np.full(count, sample_weight) if np.isscalar(sample_weight) else sample_weight
    return _numbers(given, "sample_weight")


def _response(y: Any) -> Vector:
    if (values := _numbers(y, "y")).size != len(values):
        raise DataError(Text("sklearn.wide_response", count=values.shape[1]))
    return values.ravel()


def _numbers(given: Any, argument: str) -> Vector:
    from sklearn.utils import check_array

    with refusing(argument):
        return np.asarray(check_array(given, ensure_2d=False, dtype=float, copy=True))


def _name_of(y: Any) -> str:
    names = [*getattr(y, "columns", ()), getattr(y, "name", None)]
    return names[0] if isinstance(names[0], str) and names[0] else "y"


def _like(originals: Sequence[Any], values: Vector, name: str | None) -> Any:
    """The values in the library of the first table among `originals`, under its index."""
    for original in originals:
        if is_instance(original, "pandas", "DataFrame", "Series") and len(original) == len(values):
            import pandas as pd

            return pd.Series(values, index=original.index, name=name)
        if isinstance(original, pl.DataFrame | pl.Series):
            return pl.Series(name, values)
    return values
