"""How well the model fits as a whole, by statsmodels' definitions."""

import math
from dataclasses import dataclass

import numpy as np

from betahat.inference.estimates import wald_along
from betahat.numerics.arrays import Matrix
from betahat.numerics.solution import Solution
from betahat.result.model import Model, once


@dataclass(frozen=True)
class Statistics:
    nobs: int
    df_model: int
    df_resid: int
    r_squared: float
    adj_r_squared: float
    sigma: float
    f_statistic: float
    f_p_value: float
    log_likelihood: float
    aic: float
    bic: float
    condition_number: float


@once
def statistics(model: Model) -> Statistics:
    solution, constant = model.solution, int(model.formula.intercept)
    n, k = solution.nobs, solution.rank
    explained = explained_sum_of_squares(model)
    total = explained + solution.rss or math.nan
    overall = wald_along(model, np.eye(k - constant, k, constant), solution.effects[constant:])
    likelihood = float(log_likelihood(solution.rss, n, model.tally.log_weight))
    return Statistics(
        nobs=n,
        df_model=k - constant,
        df_resid=solution.df_resid,
        r_squared=explained / total,
        adj_r_squared=1 - solution.variance / (total / (n - constant)),
        sigma=math.sqrt(solution.variance),
        f_statistic=overall.f_value,
        f_p_value=overall.p_value,
        log_likelihood=likelihood,
        aic=2 * k - 2 * likelihood,
        bic=math.log(n) * k - 2 * likelihood,
        condition_number=condition_number(solution),
    )


def explained_sum_of_squares(model: Model) -> float:
    """Beyond the mean, or beyond zero without an intercept."""
    effects = model.solution.effects[int(model.formula.intercept) :]
    explained = float(effects @ effects)
    return explained if explained > model.solution.rounding**2 else 0.0


def log_likelihood(rss: float | Matrix, nobs: int | Matrix, log_weight: float | Matrix) -> Matrix:
    """R's, in which `log_weight`, the sum of the weights' logs, makes their scale irrelevant."""
    variance = np.where(rss > 0, rss, np.nan) / nobs
    likelihood: Matrix = (log_weight - nobs * (np.log(2 * np.pi * variance) + 1)) / 2
    return likelihood


def condition_number(solution: Solution) -> float:
    """Of the kept columns, unscaled. The inverse keeps digits that a small singular value loses."""
    design = solution.triangle.unshifted()[:, :-1][:, solution.kept]
    return _norm(design) * _norm(solution.unshifted_root)


def _norm(matrix: Matrix) -> float:
    if min(matrix.shape) <= 300:
        return float(np.linalg.svd(matrix, compute_uv=False)[0])
    from scipy.sparse.linalg import svds

    start = np.random.default_rng(0).normal(size=min(matrix.shape))
    return float(svds(matrix, k=1, v0=start, tol=1e-6, return_singular_vectors=False)[0])
