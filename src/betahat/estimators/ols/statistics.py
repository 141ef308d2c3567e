"""How well the model fits as a whole, by statsmodels' definitions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.inference.estimates import overall_test
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.model.statistics import Statistics, shown
from betahat.numerics.arrays import Matrix
from betahat.numerics.solution import Solution


@dataclass(frozen=True)
class LeastSquaresStatistics(Statistics):
    nobs: int = shown("count", headline=True)
    df_model: int = shown("whole")
    df_resid: int = shown("whole")
    r_squared: float = shown("ratio", headline=True, compared=True)
    adj_r_squared: float = shown("ratio", headline=True, compared=True)
    sigma: float = shown("estimate", headline=True, compared=True)
    f_statistic: float = shown("statistic", compared=True, tested_by="f_p_value")
    f_p_value: float = shown("p_value", compared=True)
    log_likelihood: float = shown("statistic")
    aic: float = shown("statistic", headline=True, compared=True)
    bic: float = shown("statistic", compared=True)
    condition_number: float = shown("statistic")

    shown_order = (
        *("r_squared", "adj_r_squared", "sigma", "f_statistic", "f_p_value", "condition_number"),
        *("nobs", "df_model", "df_resid", "log_likelihood", "aic", "bic"),
    )


def solution_of(fitted: Model | FittedRows) -> Solution:
    """The way to the triangle and the sums of squares, for the shortcuts of this package."""
    solution = fitted.estimate.linear
    assert isinstance(solution, Solution)
    return solution


def fit_statistics(model: Model) -> LeastSquaresStatistics:
    solution, constant = solution_of(model), int(model.formula.intercept)
    n, k = solution.nobs, solution.rank
    explained, log_weight = explained_sum_of_squares(model), model.tally.log_weight
    measures = fit_measures(explained, solution.rss, n, k, constant, log_weight)
    overall = overall_test(model)
    return LeastSquaresStatistics(
        nobs=n,
        df_model=k - constant,
        df_resid=solution.df_resid,
        f_statistic=overall.f_value,
        f_p_value=overall.p_value,
        condition_number=condition_number(solution),
        **{name: float(value) for name, value in measures.items()},
    )


def fit_measures(
    explained: Any, rss: Any, nobs: Any, rank: Any, constant: int, log_weight: Any
) -> dict[str, Any]:
    """The statistics that follow from the sums of squares, for one fit or for arrays of them."""
    total = np.where(explained + rss > 0, explained + rss, np.nan)
    variance, likelihood = rss / (nobs - rank), log_likelihood(rss, nobs, log_weight)
    return {
        "r_squared": explained / total,
        "adj_r_squared": 1 - variance / (total / (nobs - constant)),
        "sigma": np.sqrt(variance),
        "log_likelihood": likelihood,
        "aic": 2 * rank - 2 * likelihood,
        "bic": np.log(nobs) * rank - 2 * likelihood,
    }


def explained_sum_of_squares(model: Model) -> float:
    """Beyond the mean, or beyond zero without an intercept."""
    effects = solution_of(model).effects[int(model.formula.intercept) :]
    explained = float(effects @ effects)
    return explained if explained > solution_of(model).rounding ** 2 else 0.0


def log_likelihood(rss: float | Matrix, nobs: int | Matrix, log_weight: float | Matrix) -> Matrix:
    """R's, in which `log_weight`, the sum of the weights' logs, makes their scale irrelevant."""
    variance = np.where(rss > 0, rss, np.nan) / nobs
    likelihood: Matrix = (log_weight - nobs * (np.log(2 * np.pi * variance) + 1)) / 2
    return likelihood


def condition_number(solution: Solution) -> float:
    """Of the kept columns, unscaled. The inverse keeps digits that a small singular value loses."""
    design = solution.triangle.unshifted()[:, :-1]
    design[:, ~solution.kept] = 0.0
    return _norm(design) * _norm(solution.unshifted_root)


def _norm(matrix: Matrix) -> float:
    if min(matrix.shape) <= 300:
        return float(np.linalg.svd(matrix, compute_uv=False)[0])
    from scipy.sparse.linalg import svds

    start = np.random.default_rng(0).normal(size=min(matrix.shape))
    return float(svds(matrix, k=1, v0=start, tol=1e-6, return_singular_vectors=False)[0])
