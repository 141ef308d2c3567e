"""Estimates of coefficients and of their linear combinations, with errors, tests and intervals."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.special import fdtrc, stdtr, stdtrit

from betahat.model.covariance import Covariance
from betahat.model.model import Model, once
from betahat.numerics.arrays import Mask, Matrix, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.projection import row_variances
from betahat.numerics.solution import Solution
from betahat.numerics.triangle import column_lengths

# A robust variance below this share of the classical one is rounding error.
_NO_VARIANCE = 1e-14


@dataclass(frozen=True, eq=False)
class Estimates:
    estimate: Vector
    std_error: Vector
    t_value: Vector
    p_value: Vector
    conf_low: Vector
    conf_high: Vector

    @classmethod
    def of(cls, estimate: Vector, std_error: Vector, df: Any, level: float) -> Self:
        """`df` is one number, or one for each estimate."""
        t_value = estimate / np.where(std_error > 0, std_error, np.nan)
        p_value = 2 * stdtr(df, -np.abs(t_value))
        margin = critical_value(df, level) * std_error
        return cls(estimate, std_error, t_value, p_value, estimate - margin, estimate + margin)

    def columns(self) -> dict[str, Vector]:
        return dict(vars(self))


@dataclass(frozen=True)
class FTest:
    f_value: float
    df: int
    df_resid: int

    @property
    def p_value(self) -> float:
        return float(fdtrc(self.df, self.df_resid, self.f_value))


def critical_value(df: Any, level: float) -> Any:
    return -stdtrit(df, (1 - level) / 2)


@once
def coefficients(model: Model) -> Estimates:
    """An entry for each of `model.design.names`."""
    solution = model.solution
    errors = np.where(solution.kept, standard_errors(model, solution.unshifted_root), np.nan)
    return Estimates.of(solution.estimates, errors, model.covariance.df, model.options.level)


def combinations(model: Model, contrasts: Matrix) -> Estimates:
    """l'b for each row l, which has an entry for each coefficient; NaN if it is inestimable."""
    unknown = np.where(model.solution.estimable(contrasts), 0.0, np.nan)
    estimate, errors = combined(model, contrasts)
    return Estimates.of(
        estimate + unknown, errors + unknown, model.covariance.df, model.options.level
    )


def combined(model: Model, contrasts: Matrix) -> tuple[Vector, Vector]:
    """Each l'b and its standard error, with the aliased coefficients taken as 0."""
    solution = model.solution
    errors = standard_errors(model, solution.shifted(contrasts) @ solution.root)
    return solution.combine(contrasts), errors


def standard_errors(model: Model, directions: Matrix) -> Vector:
    """`directions` has a row l'root for each combination l."""
    covariance, variance = model.covariance, model.solution.variance
    if covariance.meat is None:
        return column_lengths(directions.T) * math.sqrt(variance)
    errors = robust_errors(covariance.meat, variance, directions)
    return np.where(rests_on_one_row(covariance, directions), np.nan, errors)


def robust_errors(meat: Matrix, variance: float, directions: Matrix) -> Vector:
    """NaN where no residual shows any variance, as for the mean of a level that is one cluster."""
    variances = np.einsum("ij,ij->i", directions @ meat, directions)
    noise = _NO_VARIANCE * max(variance, meat.diagonal().max()) * column_lengths(directions.T) ** 2
    return np.sqrt(np.where(variances < noise, np.nan, variances))


def fitted_variances(block: BlockMatrix, solution: Solution, covariance: Covariance) -> Vector:
    """Of each row's fitted mean; NaN where a robust one would rest on a row of leverage 1."""
    if covariance.meat is None:
        return row_variances(block, solution) * solution.variance
    variances = row_variances(block, solution, covariance.meat)
    if covariance.blind is not None:
        along = column_lengths(block.times(covariance.blind @ solution.root.T, solution.shift))
        variances[along**2 > 1e-14 * row_variances(block, solution)] = np.nan
    return variances


def covariance_matrix(model: Model) -> Matrix:
    root, meat = model.solution.unshifted_root, model.covariance.meat
    matrix = root @ root.T * model.solution.variance if meat is None else root @ meat @ root.T
    unknown = np.isnan(coefficients(model).std_error)
    matrix[unknown] = matrix[:, unknown] = np.nan
    return matrix


def rests_on_one_row(covariance: Covariance, directions: Matrix) -> Mask:
    if covariance.blind is None:
        return np.zeros(len(directions), dtype=bool)
    return column_lengths(covariance.blind @ directions.T) > 1e-7 * column_lengths(directions.T)


def wald(model: Model, contrasts: Matrix, values: Vector | float = 0.0) -> FTest:
    """The test that each l'b has its value, for independent and estimable rows l."""
    solution = model.solution
    basis, r = np.linalg.qr((solution.shifted(contrasts) @ solution.root).T)
    distances = solution.combine(contrasts) - values
    return wald_along(model, basis.T, solve_triangular(r, distances, trans="T"))


def wald_along(model: Model, basis: Matrix, effects: Vector, given: int = 0) -> FTest:
    """The test that these `effects`, along the orthonormal rows of `basis`, are noise.

    The squares of the effects add up to the hypothesis's sum of squares. The first `given` of them
    are not tested: the others are freed of their correlation with these.
    """
    df = len(effects) - given
    if not (df and model.solution.rss):
        return FTest(math.nan, df, model.covariance.df)
    scores = _uncorrelated(model, basis, effects)[given:]
    return FTest(float(scores @ scores) / df, df, model.covariance.df)


def _uncorrelated(model: Model, basis: Matrix, effects: Vector) -> Vector:
    """The effects with unit variances and no correlation; NaN if their covariance is singular."""
    covariance, unknown = model.covariance, np.full(len(effects), np.nan)
    if covariance.meat is None:
        return effects / math.sqrt(model.solution.variance)
    too_many = covariance.clusters is not None and len(effects) > covariance.df
    if too_many or rests_on_one_row(covariance, basis).any():
        return unknown
    variances = basis @ covariance.meat @ basis.T
    r, failure = lapack.dpotrf(variances)
    size = max(float(np.abs(variances).sum(axis=0).max()), model.solution.variance)
    if failure or lapack.dpocon(r, size)[0] <= _NO_VARIANCE:
        return unknown
    scores: Vector = solve_triangular(r, effects, trans="T")
    return scores
