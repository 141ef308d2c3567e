"""A fitted model as the user holds it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.errors import Note
from betahat.inference.estimates import coefficient_columns, covariance_matrix, statistics
from betahat.inference.events import event_studies
from betahat.lazy import cached_property
from betahat.messages import Language, Text
from betahat.model.estimator import overridable
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.model.residuals import ResidualStatistics, residual_statistics
from betahat.model.strict_json import plain, records
from betahat.numerics.arrays import Indices, Vector
from betahat.output import PathLike, check_output
from betahat.results.base import Result
from betahat.results.checking import CheckMethods
from betahat.results.checks.findings import findings
from betahat.results.inference import InferenceMethods
from betahat.results.origin import Origin
from betahat.results.plotting import PlotMethods
from betahat.results.prediction import PredictionMethods

if TYPE_CHECKING:
    from betahat.tables import Document

# What statsmodels and scikit-learn call the things that a fit has.
_OTHER_NAMES = {
    **dict.fromkeys(("params", "coef_", "intercept_"), 'coefficients["estimate"]'),
    "bse": 'coefficients["std_error"]',
    "tvalues": 'coefficients["t_value"]',
    "pvalues": 'coefficients["p_value"]',
    "conf_int": 'coefficients[["conf_low", "conf_high"]]',
    "cov_params": "covariance",
    "fittedvalues": "fitted",
    "resid": "residuals",
    "rsquared": "statistics.r_squared",
    "rsquared_adj": "statistics.adj_r_squared",
    "fvalue": "statistics.f_statistic",
    "f_pvalue": "statistics.f_p_value",
    "llf": "statistics.log_likelihood",
    **{name: f"statistics.{name}" for name in ("aic", "bic", "nobs", "df_model", "df_resid")},
    "get_influence": "influence()",
    "f_test": "test(...)",
    "t_test": "test(...)",
}


class Fit(PredictionMethods, InferenceMethods, CheckMethods, PlotMethods, Result):
    """A fitted model. Its tables come in the dataframe library that its data came in."""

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
    def statistics(self) -> Any:
        """Those of the whole model, each as an attribute, such as `aic`."""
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
        from betahat.results import model_file

        target = check_output(path, inputs=self.origin.paths)
        model_file.save(self.model, self.origin, target)
        return target

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        model, tally = self.model, self.model.tally
        covariance, events = model.covariance, [s.content(model) for s in event_studies(model)]
        return {
            "formula": self.formula,
            "estimator": model.estimator.name,
            "options": {**plain(model.options), **plain(model.estimator)},
            "coefficients": records(self._coefficient_columns()),
            "statistics": self.statistics,
            **({"residuals": self.residual_statistics} if model.estimate.has_normal_errors else {}),
            **further_content(model),
            **({"event_study": events} if events else {}),
            "covariance": {k: getattr(covariance, k) for k in ("kind", "df", "lags", "clusters")},
            "rows": {
                k: getattr(tally, k)
                for k in ("read", "filtered", "dropped", "weightless", "used", "gaps")
            },
        }

    def document(self) -> "Document":
        from betahat.results.reports.summary import summary_document

        return summary_document(self.model, self.notes)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            ours = _OTHER_NAMES.get(name)
            if ours is None:
                raise AttributeError(f"'Fit' object has no attribute {name!r}", name=name, obj=self)
            raise AttributeError(str(Text("fitting.called_here", name=name, ours=ours)))

    def _coefficient_columns(self) -> dict[str, Any]:
        numbers = {name: values.copy() for name, values in coefficient_columns(self.model).items()}
        return {"term": list(self.model.design.names), **numbers}

    @cached_property
    def _per_row(self) -> tuple[Indices, Vector, Vector]:
        positions, fitted, residuals = map(np.concatenate, self.model.reduce(_row_values))
        return positions, fitted, residuals


@overridable("reports")
def further_content(model: Model) -> Mapping[str, Any]:
    """What a fit's JSON holds for its kind of model alone."""
    return {}


def _row_values(rows: FittedRows) -> tuple[list[Any], ...]:
    return [rows.frame.positions], [rows.fitted], [rows.residuals]
