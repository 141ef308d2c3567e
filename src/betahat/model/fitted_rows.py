"""A block's rows under a fitted model. Each quantity is computed when it is first asked for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.lazy import cached_property
from betahat.numerics.arrays import Indices, Values, Vector
from betahat.numerics.linear import LinearPredictor
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.projection import is_one, row_variances

if TYPE_CHECKING:
    from betahat.model.estimate import Estimate


def exact_at_one(leverage: Vector, linear: LinearPredictor) -> Vector:
    """With exactly 1 where only rounding says otherwise, so that later code needs no tolerance."""
    return np.where(is_one(leverage, linear), 1.0, leverage)


@dataclass(frozen=True, eq=False)
class FittedRows:
    """As a linear model has them. An estimator with a link or further effects has a subclass."""

    design: Design
    estimate: "Estimate"
    frame: Frame

    @cached_property
    def values(self) -> dict[str, Values]:
        """Each variable's values or level numbers, by its code."""
        return self.design.values(self.frame)

    @cached_property
    def weights(self) -> Vector | None:
        return self.design.weights(self.frame)

    @cached_property
    def matrix(self) -> BlockMatrix:
        return self.design.assemble(self.values, self.frame.size, self.weights)

    @cached_property
    def response(self) -> Vector:
        return np.asarray(self.design.response(self.frame), dtype=float)

    @cached_property
    def deviations(self) -> Vector:
        """The linear predictor less its offset."""
        return self.matrix.times(self.estimate.linear.centered, self.estimate.linear.shift)

    @property
    def fitted(self) -> Vector:
        return self.deviations + self.estimate.linear.offset

    @cached_property
    def residuals(self) -> Vector:
        return (self.response - self.estimate.linear.offset) - self.deviations

    @cached_property
    def weighted_residuals(self) -> Vector:
        """The residuals times the root of the weight, which is what checks examine."""
        weights = self.matrix.weights
        return self.residuals if weights is None else self.residuals * np.sqrt(weights)

    @property
    def regressors(self) -> BlockMatrix:
        """The X and the weights W of the linear predictor's Z'WZ."""
        return self.matrix

    @property
    def working(self) -> BlockMatrix:
        """`regressors` with the working response beside them, which is all that a sandwich needs.

        The estimate is the weighted least-squares solution of these rows, and a row's score is its
        regressors times its weight times its residual from that solution.
        """
        return self.design.augmented(self.frame)

    @cached_property
    def levels(self) -> list[Indices]:
        """Each row's level of each absorbed factor."""
        return []

    @property
    def absorbed_leverage(self) -> Vector | float:
        """The share of `leverage` that is not due to `regressors`."""
        return 0.0

    @cached_property
    def leverage(self) -> Vector:
        regressors = self.regressors
        leverage = row_variances(regressors, self.estimate.linear)
        if regressors.weights is not None:
            leverage *= regressors.weights
        return exact_at_one(leverage + self.absorbed_leverage, self.estimate.linear)

    @cached_property
    def standardized(self) -> Vector:
        """Each residual over its own standard deviation; NaN where that is 0."""
        spread = np.sqrt(self.estimate.dispersion * (1 - self.leverage))
        return self.weighted_residuals / np.where(spread > 0, spread, np.nan)

    @property
    def normal_residuals(self) -> Vector | None:
        """Without normal errors: residuals that are standard normal under the model, if any are."""
        return None

    @cached_property
    def studentized(self) -> Vector:
        """The same with the variance estimated without that row."""
        df = self.estimate.df_resid
        with np.errstate(divide="ignore", invalid="ignore"):
            rest = np.maximum(df - self.standardized**2, 0.0) / (df - 1 if df > 1 else np.nan)
            return self.standardized / np.sqrt(rest)

    @cached_property
    def cooks_distance(self) -> Vector:
        with np.errstate(divide="ignore", invalid="ignore"):
            odds = self.leverage / (1 - self.leverage)
            return self.standardized**2 * odds / self.estimate.total_leverage
