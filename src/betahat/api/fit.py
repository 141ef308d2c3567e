"""`fit`, `ols` and `load`."""

from dataclasses import replace
from typing import Any, Unpack

from betahat.api.inputs import chosen, prepare
from betahat.data.blocks import underlying
from betahat.data.memory.arrays import array_source, matrix_columns
from betahat.data.options import Reading
from betahat.errors import DataError, OptionError
from betahat.estimators import ESTIMATORS
from betahat.estimators.ols import LeastSquares
from betahat.formula import quote
from betahat.keywords import FitKeywords, ReadingKeywords
from betahat.messages import Text
from betahat.model.fitting import fit_rows
from betahat.model.model import ChangedRowsError
from betahat.model.residuals import residual_sums
from betahat.output import PathLike
from betahat.passes.opening import DATA_OPTIONS, data_options, open_data
from betahat.passes.rows import Rows
from betahat.results.fit import Fit
from betahat.results.origin import Origin


def fit(formula: Any, data: Any, **options: Unpack[FitKeywords]) -> Fit:
    """Fit a model: `fit("y ~ x + C(g)", data)`, or `fit(y, X)`, which adds the intercept.

    The formula and the options say which estimator fits it; by default, least squares.

    `data` is a path, a glob, or a pandas, Polars, Arrow or Dask table.
    With arrays, `weights` and `cluster` are arrays too; `cluster` has a column for each way.
    """
    rows, origin = _asked(formula, data, dict(options))
    return Fit(fit_rows(rows), origin)


def ols(formula: Any, data: Any, **options: Unpack[FitKeywords]) -> Fit:
    """`fit`, by least squares and nothing else."""
    rows, origin = _asked(formula, data, dict(options))
    if not isinstance(rows.estimator, LeastSquares):
        raise OptionError(Text("fitting.not_least_squares", kind=rows.estimator.kind(rows.recipe)))
    return Fit(fit_rows(rows), origin)


def _asked(formula: Any, data: Any, given: dict[str, Any]) -> tuple[Rows, Origin]:
    if not isinstance(formula, str):
        formula, data, given = _from_arrays(formula, data, chosen(given))
    job = prepare("fit", [formula], data, given)
    return job.rows(formula), job.origin


def _from_arrays(y: Any, x: Any, options: dict[str, Any]) -> tuple[str, Any, dict[str, Any]]:
    roles = ("weights", "cluster", "frequency")
    extra = {role: options[role] for role in roles if not isinstance(options.get(role, ""), str)}
    options = options | {role: role for role in extra}
    if len(getattr(extra.get("cluster"), "shape", ())) == 2:
        ways = enumerate(matrix_columns(extra.pop("cluster"), Reading()), 1)
        extra |= (named := {f"cluster_{number}": cells for number, (_, cells) in ways})
        options["cluster"] = list(named)
    source, response, _ = array_source(y, x, Reading.of(options), **extra)
    return f"{quote(str(response))} ~ .", source, options


def load(path: PathLike, data: Any = None, **options: Unpack[ReadingKeywords]) -> Fit:
    """Read a saved model. With its training `data`, checks and plots work again."""
    from betahat.results import model_file

    model, origin = model_file.load(path, ESTIMATORS)
    if (where := origin.options.get("where")) not in (None, model.options.where):
        from betahat.analyses.groups.members import with_filter

        # One group's file may have the filter that picks its rows in the origin alone.
        model = with_filter(model, str(where))
    if data is None:
        return Fit(model, origin)
    saved = {k: v for k, v in origin.options.items() if k in DATA_OPTIONS and k != "engine"}
    dataset = open_data(data, saved | data_options(options), model.options)
    recipe = model.design.recipe
    other_data = DataError(Text("storage.other_data", path=str(path)))
    if not {c.name for c in underlying(recipe.columns.values())} <= set(dataset.source.names):
        raise other_data
    dataset.source.expect(list(recipe.columns))
    rows = Rows.of(dataset, recipe)
    if origin.holder == "select" and "holdout" in origin.options:
        from betahat.analyses.select.validation import searched_rows

        rows = searched_rows(rows, origin)
    rows = rows.filled(model.design.learned.fills)
    try:
        estimate = model.estimate.with_rows(rows, model.design)
        model = replace(model, estimate=estimate, rows=estimate.used_rows(rows))
        residual_sums(model)
    except ChangedRowsError:
        raise other_data from None
    return Fit(model, replace(origin, paths=dataset.source.paths))
