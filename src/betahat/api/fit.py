"""`ols` and `load`."""

from dataclasses import replace
from typing import Any, Unpack

from betahat.api.inputs import (
    DataOptions,
    FitOptions,
    chosen,
    data_options,
    open_data,
    prepare,
    reading_of,
)
from betahat.data import array_source
from betahat.errors import DataError
from betahat.inference.residuals import residual_sums
from betahat.messages import Text
from betahat.model.fitting import fit_rows
from betahat.output import PathLike
from betahat.passes.rows import Rows
from betahat.results.fit import Fit


def ols(formula: Any, data: Any, **options: Unpack[FitOptions]) -> Fit:
    """Fit a linear model: `ols("y ~ x + C(g)", data)`, or `ols(y, X)`, which adds the intercept.

    `data` is a path, a glob, or a pandas, Polars, Arrow or Dask table.

    weights: the column of precision weights (with arrays, the weights themselves).
    vcov: `classical`, `HC0` to `HC3`, or `HAC` with its `lags`.
    cluster: the column whose values group the rows, for clustered errors.
    missing: `drop`, `impute` or `error`.
    standardize: put each numeric predictor in standard deviations from its mean.
    level: of the intervals, 0.95 by default.
    where: a condition that rows must meet, such as `hour >= 6`.
    engine, scheduler: `dask` and a cluster's address, to fit on many machines.
    encoding, separator, decimal, sheet, case, na, dates, codes: how a file is read.
    """
    given: dict[str, Any] = dict(options)
    if not isinstance(formula, str):
        formula, data, given = _from_arrays(formula, data, chosen(options))
    job = prepare("fit", [formula], data, given)
    return Fit(fit_rows(job.rows(formula)), job.origin)


def _from_arrays(y: Any, x: Any, options: dict[str, Any]) -> tuple[str, Any, dict[str, Any]]:
    from betahat.formula import quote

    roles = [role for role in ("weights", "cluster") if not isinstance(options.get(role, ""), str)]
    extra = {role: options[role] for role in roles}
    source, response, _ = array_source(y, x, reading_of(options), **extra)
    return f"{quote(str(response))} ~ .", source, options | {role: role for role in roles}


def load(path: PathLike, data: Any = None, **options: Unpack[DataOptions]) -> Fit:
    """Read a saved model. With its training `data`, checks and plots work again."""
    from betahat.results import model_file

    model, origin = model_file.load(path)
    if data is None:
        return Fit(model, origin)
    saved = {k: v for k, v in origin.options.items() if k in DataOptions.__annotations__}
    dataset = open_data(data, saved | {"engine": "local"} | data_options(options))
    recipe = model.design.recipe
    other_data = DataError(Text("storage.other_data", path=str(path)))
    if not recipe.columns.keys() <= set(dataset.source.names):
        raise other_data
    dataset.source.expect(list(recipe.columns))
    rows = Rows.of(dataset, recipe)
    if origin.holder == "select" and "holdout" in origin.options:
        from betahat.analyses.select.validation import searched_rows

        rows = searched_rows(rows, origin.options)
    model = replace(model, rows=rows.filled(model.design.learned.fills))
    try:
        residual_sums(model)
    except DataError as error:
        raise other_data if error.text.key == "fitting.rows_changed" else error from None
    return Fit(model, replace(origin, paths=dataset.source.paths))
