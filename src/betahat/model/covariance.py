"""The uncertainty of the coefficients. What does not exist is NaN."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from betahat.model.estimate import Estimate
from betahat.numerics.arrays import Mask, Matrix, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.projection import row_variances
from betahat.numerics.triangle import column_lengths

# A robust variance below this share of the classical one is rounding error.
NO_VARIANCE = 1e-14


@dataclass(frozen=True, eq=False)
class Covariance:
    """The coefficients' covariance is root M root', with the `root` of the linear predictor.

    M is `meat`, or for the classical kind the estimate's dispersion times the identity. Methods
    take `directions`, which has a row l'root for each combination l of the coefficients.
    """

    kind: str
    """`classical`, `HC0` to `HC3`, `HAC` or `cluster`."""
    df: float
    """The degrees of freedom of tests and intervals; infinite for z and chi-square."""
    meat: Matrix | None = None
    blind: Matrix | None = None
    """In the coordinates of `meat`, the rows of leverage 1, whose variance no residual shows."""
    lags: int | None = None
    clusters: int | None = None
    """Their number; with several ways of clustering, in the way that has the fewest.

    HAC errors have them where rows share a time, as each time is then a cluster.
    """
    cluster_counts: Sequence[int] = ()
    """With several ways of clustering, the number in each."""
    is_mended: bool = False
    """Whether negative eigenvalues, which several ways of clustering can give, were set to 0."""

    def standard_errors(self, estimate: Estimate, directions: Matrix) -> Vector:
        if self.meat is None:
            return column_lengths(directions.T) * math.sqrt(estimate.dispersion)
        errors = robust_errors(self.meat, estimate.dispersion, directions)
        return np.where(self.rests_on_one_row(directions), np.nan, errors)

    def df_along(self, estimate: Estimate, directions: Matrix) -> Vector | float:
        return estimate.df_along(directions) if self.meat is None else self.df

    def rests_on_one_row(self, directions: Matrix) -> Mask:
        if self.blind is None:
            return np.zeros(len(directions), dtype=bool)
        return column_lengths(self.blind @ directions.T) > 1e-7 * column_lengths(directions.T)

    def row_variances(self, estimate: Estimate, block: BlockMatrix) -> Vector:
        """Of each row's linear predictor; NaN where it would rest on a row of leverage 1."""
        linear = estimate.linear
        if self.meat is None:
            return row_variances(block, linear) * estimate.dispersion
        variances = row_variances(block, linear, self.meat)
        if self.blind is not None:
            along = column_lengths(block.times(self.blind @ linear.root.T, linear.shift))
            variances[along**2 > 1e-14 * row_variances(block, linear)] = np.nan
        return variances


def robust_errors(meat: Matrix, dispersion: float, directions: Matrix) -> Vector:
    """NaN where no residual shows any variance, as for the mean of a level that is one cluster."""
    variances = np.einsum("ij,ij->i", directions @ meat, directions)
    noise = NO_VARIANCE * max(dispersion, meat.diagonal().max()) * column_lengths(directions.T) ** 2
    return np.sqrt(np.where(variances < noise, np.nan, variances))


def critical_value(df: Any, level: float) -> Any:
    return -stdtrit(df, (1 - level) / 2)
