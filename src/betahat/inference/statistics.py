"""How well the model fits as a whole, by statsmodels' definitions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.inference.estimates import wald_along
from betahat.model.model import Model, once
from betahat.numerics.arrays import Matrix
from betahat.numerics.solution import Solution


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
    explained, log_weight = explained_sum_of_squares(model), model.tally.log_weight
    measures = fit_measures(explained, solution.rss, n, k, constant, log_weight)
    overall = wald_along(model, np.eye(k - constant, k, constant), solution.effects[constant:])
    return Statistics(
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
