"""What an estimator found. Tests, predictions, reports and the model file know no more of it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.special import stdtrit

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.errors import Note
from betahat.model.fitted_rows import FittedRows
from betahat.model.link import IDENTITY, Link
from betahat.model.statistics import Statistics
from betahat.numerics.arrays import Indices, Mask, Matrix, Vector
from betahat.numerics.linear import LinearPredictor
from betahat.numerics.matrix import BlockMatrix

if TYPE_CHECKING:
    from betahat.messages import Text
    from betahat.model.covariance import Covariance
    from betahat.model.model import Model
    from betahat.model.new_rows import Flags, NewRows
    from betahat.passes.rows import Rows


@dataclass(frozen=True, eq=False)
class Estimate(ABC):
    """What is not abstract is right for a linear model whose rows are independent."""

    linear: LinearPredictor
    refusal: "Text | None" = field(default=None, kw_only=True)
    """Why it may be scored but not shown, as when separation leaves no slope.

    Searches and folds still use its likelihood and its predictions for held-out rows. Its
    coefficients mean nothing, so `model_of` refuses it in these words.
    """

    has_normal_errors: ClassVar[bool] = True
    """Whether the residuals should be normal, so that their shape belongs in the summary."""

    is_shrunk: ClassVar[bool] = False
    """Whether random effects or a penalty shrink it, so that its residuals are not its errors."""

    leading_notes: ClassVar[tuple[str, ...]] = ()
    """The codes of notes that must be read before the table of coefficients."""

    @property
    @abstractmethod
    def dispersion(self) -> float:
        """The model's own covariance is this times (Z'WZ)^-1. NaN if it has none."""

    @property
    @abstractmethod
    def residual_length(self) -> float:
        """Of all rows' `weighted_residuals`, by which later passes know that they are the same."""

    @property
    def rounding(self) -> float:
        """How far rounding alone can move `residual_length`."""
        return 1e-10 * self.residual_length

    @abstractmethod
    def statistics(self, model: "Model") -> Statistics:
        """How well the model fits as a whole."""

    @abstractmethod
    def state(self) -> Mapping[str, Any]:
        """Numbers, arrays and strings, from which `Estimator.restore` makes this estimate again."""

    def remembered(self) -> Sequence[Callable[["Model"], Any]]:
        """The `once` functions that need the rows, and whose JSON values a model file keeps."""
        return ()

    def notes(self, design: Design) -> Sequence[Note]:
        return ()

    def text_rows(self, design: Design) -> Sequence[tuple["Text", "Text | Sequence[str]"]]:
        """Headings and words that stand beneath it where models are set side by side."""
        return ()

    def used_rows(self, rows: "Rows") -> "Rows":
        """The rows that it was given, less any that it set aside."""
        return rows

    def with_rows(self, rows: "Rows", design: Design) -> Self:
        """A restored estimate, with all that its passes need and its file left out."""
        return self

    def rows(self, design: Design, frame: Frame) -> FittedRows:
        return FittedRows(design, self, frame)

    def predictor(self, design: Design, frame: Frame, matrix: BlockMatrix) -> Vector:
        """The linear predictor of new rows, whose X is `matrix`; NaN for a row that has none."""
        return self.linear.values(matrix)

    def predictor_variances(self, covariance: "Covariance", new: "NewRows") -> Vector:
        """Of the error in each new row's `predictor`."""
        return covariance.row_variances(self, new.matrix)

    def flag(self, new: "NewRows", flags: "Flags") -> None:
        """Mark the new rows whose predictor these coefficients do not determine."""
        if self.linear.rank < new.design.width:
            new.mark_inestimable(self, flags)

    def separated_means(self, matrix: BlockMatrix, mean: Vector | float) -> Vector | None:
        """What held-out rows are scored against if they are like the separated ones; else NaN.

        `mean` is what the mean alone predicts. `None` if no row was separated.
        """
        return None

    def baseline(self, design: Design) -> tuple[Vector | float, float, float]:
        """For means without an intercept: a row of X, its linear predictor, and that one's error.

        The predictor at another row is this one plus the coefficients' share of the difference.
        """
        return 0.0, 0.0, 0.0

    @property
    def has_prediction_interval(self) -> bool:
        """If not, a prediction gets the confidence interval of its mean."""
        return self.has_normal_errors and self.link.is_identity

    def prediction_limits(
        self, predictor: Vector, variances: Vector, weights: Vector | float, df: float, level: float
    ) -> tuple[Vector, Vector]:
        """The interval of a new value, in the response's units. `variances` are the predictor's."""
        spread = np.sqrt(np.maximum(variances + self.dispersion / weights, 0))
        margin = -stdtrit(df, (1 - level) / 2) * spread
        return predictor - margin, predictor + margin

    def error_squares(self, residuals: Vector, weights: Vector, means: Vector) -> float:
        """The weighted sum of the squared errors by which these rows' `means` are smeared."""
        return float(np.dot(weights, residuals**2))

    def unit_deviance(self, actual: Vector, predicted: Vector | float) -> Vector | None:
        """The loss of each held-out row at weight 1; `None` where that is the squared error."""
        return None

    @property
    def link(self) -> Link:
        return IDENTITY

    @property
    def event(self) -> str | None:
        """The level of the response whose probability is fitted, if it has two levels."""
        return None

    def mean_is(self, design: Design) -> str:
        """What reports call the fitted value: `mean`, `probability`, or a count's `rate`."""
        return "mean"

    @property
    def has_scores(self) -> bool:
        """Whether its rows' `working` form holds, which robust and clustered errors need."""
        return True

    @property
    def nobs(self) -> int:
        return self.linear.nobs

    @property
    def rank(self) -> int:
        """The number of coefficients that it took to fit the rows, `unbounded` ones included."""
        return self.linear.rank

    @property
    def unbounded(self) -> Mask:
        """The coefficients that have no finite estimate. `linear` holds what is left estimable."""
        return np.zeros(len(self.linear.kept), dtype=bool)

    @property
    def confounded(self) -> Mask:
        """The finite coefficients whose values depend on which aliased columns were left out."""
        return self.linear.confounded & ~self.unbounded

    @property
    def row_dispersion(self) -> float:
        """The dispersion by which single rows are judged and new ones are predicted."""
        return self.dispersion

    @property
    def likelihood_follows_unit(self) -> bool:
        """Whether the response's unit would decide which of two models is the more likely."""
        return False

    @property
    def unit_weight(self) -> float:
        """What it divided the data's weights by."""
        return 1.0

    @property
    def absorbed_parameters(self) -> int:
        """How many it fitted beside its coefficients, without an error of their own."""
        return 0

    def absorbed_hat(self, levels: Indices, weights: Vector) -> Matrix | float:
        """The absorbed effects' share of the hat matrix of a few rows, each a row of `levels`."""
        return 0.0

    @property
    def total_leverage(self) -> int:
        """The sum of the rows' leverages, which is the divisor of Cook's distance."""
        return self.linear.rank + self.absorbed_parameters

    @property
    def variance_parameters(self) -> int:
        """The variances and correlations, the residuals' among them, that its AIC counts."""
        return 0

    @property
    def nested_parameters(self) -> int:
        """Those of `absorbed_parameters` that lie within clusters, and so cost them nothing."""
        return 0

    @property
    def absorbed_columns(self) -> Mask:
        """The columns of which the absorbed parameters leave nothing."""
        return np.zeros(len(self.linear.kept), dtype=bool)

    @property
    def df_resid(self) -> int:
        return self.nobs - self.rank - self.absorbed_parameters

    @property
    def is_perfect(self) -> bool:
        return self.dispersion == 0

    @property
    def df(self) -> float:
        """Of its tests: infinite for z and chi-square, where the dispersion is known."""
        return self.df_resid

    def criteria(self, log_likelihood: float) -> dict[str, Any]:
        """It, with the AIC and the BIC that count all its parameters."""
        count = self.rank + self.absorbed_parameters + self.variance_parameters
        aic, bic = (cost * count - 2 * log_likelihood for cost in (2, math.log(self.nobs)))
        return {"log_likelihood": log_likelihood, "aic": aic, "bic": bic}

    def df_along(self, directions: Matrix) -> Vector | float:
        """Of the t test of each l'b, given as its row l'root."""
        return self.df

    def joint_df(self, basis: Matrix) -> float:
        """The denominator's, in the F test along these orthonormal rows."""
        return self.df

    def small_sample_factor(self, kind: str, clusters: int | None) -> float:
        """What a sandwich's sum of squared scores is multiplied by."""
        df = self.df_resid + self.nested_parameters * (kind == "cluster")
        return float(small_sample_factor("cluster" if clusters else kind, self.nobs, df, clusters))

    def cluster_df(self, clusters: int) -> float:
        return self.df if math.isinf(self.df) else clusters - 1


def small_sample_factor(kind: str, nobs: Any, df_resid: Any, clusters: Any = None) -> Any:
    """Stata's factors, for one fit or for arrays of them."""
    if kind == "cluster":
        return clusters / (clusters - 1) * (nobs - 1) / df_resid
    return nobs / df_resid if kind in ("HC1", "HAC") else 1.0
