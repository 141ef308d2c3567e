"""`ols`, `load`, and the fit that they return."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from betahat.api.base import Result
from betahat.api.checking import CheckMethods
from betahat.api.inference import InferenceMethods
from betahat.api.inputs import (
    DataOptions,
    FitOptions,
    chosen,
    data_options,
    open_data,
    prepare,
    reading_of,
)
from betahat.api.plotting import PlotMethods
from betahat.api.prediction import PredictionMethods
from betahat.diagnostics.findings import findings
from betahat.errors import DataError, Note
from betahat.fitting.fit import fit_rows
from betahat.inference.estimates import coefficients, covariance_matrix
from betahat.inference.residuals import ResidualStatistics, residual_statistics, residual_sums
from betahat.inference.statistics import Statistics, statistics
from betahat.lazy import cached_property
from betahat.messages import Language, Text
from betahat.numerics.arrays import Indices, Vector
from betahat.output import PathLike, check_output
from betahat.passes.residuals import FittedRows
from betahat.passes.rows import Rows
from betahat.result.model import Model
from betahat.result.origin import Origin
from betahat.result.records import records
from betahat.sources import array_source

if TYPE_CHECKING:
    from betahat.tables import Document


class Fit(PredictionMethods, InferenceMethods, CheckMethods, PlotMethods, Result):
    """A fitted linear model. Its tables come in the dataframe library that its data came in."""

    def __init__(self, model: Model, origin: Origin) -> None:
        self.model = model
        self.origin = origin

    @property
    def formula(self) -> str:
        return self.model.formula.text

    @property
    def coefficients(self) -> Any:
        """A row per coefficient: its estimate, standard error, t, p and interval."""
        return self._table(self._coefficient_columns())

    @property
    def statistics(self) -> Statistics:
        return statistics(self.model)

    @property
    def residual_statistics(self) -> ResidualStatistics:
        return residual_statistics(self.model)

    @property
    def notes(self) -> Sequence[Note]:
        return [*self.model.notes, *findings(self.model)]

    @property
    def covariance(self) -> Any:
        """The coefficients' covariance matrix, after a first column `term`."""
        names = self.model.design.names
        first = "term" if "term" not in names else "(term)"
        columns = zip(names, covariance_matrix(self.model), strict=True)
        return self._table({first: list(names), **dict(columns)})

    @property
    def fitted(self) -> Any:
        """A value for each row that was used, under its pandas index."""
        positions, fitted, _ = self._per_row
        return self.model.training_rows.source.series("fitted", fitted.copy(), positions)

    @property
    def residuals(self) -> Any:
        """The response less the fitted value, for each row that was used."""
        positions, _, residuals = self._per_row
        return self.model.training_rows.source.series("residual", residuals.copy(), positions)

    @property
    def rows_used(self) -> Indices:
        """Where the rows of `fitted` and `residuals` stand in the data, counted from 0."""
        return self._per_row[0].copy()

    def save(self, path: PathLike) -> Path:
        """Write the model as JSON, without any of its training rows."""
        from betahat.storage import model_file

        target = check_output(path, inputs=self.origin.paths)
        model_file.save(self.model, self.origin, target)
        return target

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        model, tally = self.model, self.model.tally
        covariance = model.covariance
        return {
            "formula": self.formula,
            "options": model.options,
            "coefficients": records(self._coefficient_columns()),
            "statistics": self.statistics,
            "residuals": self.residual_statistics,
            "covariance": {k: getattr(covariance, k) for k in ("kind", "df", "lags", "clusters")},
            "rows": {
                k: getattr(tally, k)
                for k in ("read", "filtered", "dropped", "weightless", "used", "gaps")
            },
        }

    def document(self) -> "Document":
        from betahat.reports.summary import summary_document

        return summary_document(self.model, self.notes)

    def _coefficient_columns(self) -> dict[str, Any]:
        numbers = {
            name: values.copy() for name, values in coefficients(self.model).columns().items()
        }
        return {"term": list(self.model.design.names), **numbers}

    @cached_property
    def _per_row(self) -> tuple[Indices, Vector, Vector]:
        positions, fitted, residuals = map(np.concatenate, self.model.reduce(_row_values))
        return positions, fitted, residuals


def _row_values(rows: FittedRows) -> tuple[list[Any], ...]:
    return [rows.frame.positions], [rows.fitted], [rows.residuals]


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
    from betahat.storage import model_file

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
        from betahat.validation.search import searched_rows

        rows = searched_rows(rows, origin.options)
    model = replace(model, rows=rows.filled(model.design.learned.fills))
    try:
        residual_sums(model)
    except DataError as error:
        raise other_data if error.text.key == "fitting.rows_changed" else error from None
    return Fit(model, replace(origin, paths=dataset.source.paths))
