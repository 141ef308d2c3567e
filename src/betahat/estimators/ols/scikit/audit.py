"""Whether a scikit-learn model is the least-squares fit of some rows, and if not, why not."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from betahat.errors import DataError
from betahat.estimators.ols.statistics import solution_of
from betahat.messages import Text
from betahat.model.model import Model
from betahat.numerics.arrays import Vector
from betahat.numerics.solution import Solution


def audit(model: Model, steps: Sequence[Any], regression: Any, rows: tuple[Any, Any, Any]) -> None:
    """Refuse a `regression` that is not the `model` of `rows`: the features, y and weights.

    Fits are compared by their fitted values, which do not depend on how aliasing was resolved.
    """
    from sklearn.base import clone

    (matrix, y, weights), solution = rows, solution_of(model)
    theirs = _coefficients(regression)
    gap = _distance(solution, theirs - np.nan_to_num(solution.estimates))
    allowed = _allowance(solution, regression)
    rank = solution.rank - regression.fit_intercept
    if gap <= allowed and getattr(regression, "rank_", rank) >= rank:
        return

    def refitted(weights: Any) -> Any:
        return clone(regression).fit(matrix.copy(), y.copy(), sample_weight=weights)

    def is_reproduced(again: Any) -> bool:
        return _distance(solution, theirs - _coefficients(again)) <= max(allowed, gap / 100)

    again = refitted(weights)
    if is_reproduced(again):
        cause = _why_inexact(regression, rank)
    elif weights is not None and is_reproduced(refitted(None)):
        cause = Text("sklearn.fitted_unweighted")
    else:
        cause = _what_differs(solution, steps, regression, again, gap, len(y), weights is not None)
    raise DataError(Text("sklearn.mismatch", cause=cause))


def _coefficients(regression: Any) -> Vector:
    intercept = np.ravel(regression.intercept_)[: int(regression.fit_intercept)]
    return np.concatenate([intercept, np.ravel(regression.coef_)], dtype=float)


def _distance(solution: Solution, difference: Vector) -> float:
    """The length of the weighted change in the fitted values that these coefficients make."""
    shifted = difference.copy()
    shifted[0] += solution.shift @ difference
    return float(np.linalg.norm(solution.triangle.r[:, :-1] @ shifted))


def _allowance(solution: Solution, regression: Any) -> float:
    """The distance that a sound run of scikit-learn's solver can leave."""
    precision = float(np.finfo(regression.coef_.dtype).eps)
    response = float(solution.triangle.lengths[-1])
    terms = np.abs(_coefficients(regression)) @ solution.sizes * math.sqrt(solution.nobs)
    rounding = 16 * precision * float(terms)
    if precision < 1e-10 and hasattr(regression, "singular_"):
        return rounding + 1e-8 * response
    # Single precision and the iterative solver of sparse matrices give few digits at best. A
    # twentieth of sigma moves no coefficient by more than a twentieth of its standard error.
    return rounding + max(math.sqrt(solution.variance) / 20, 1e-5 * response)


def _why_inexact(regression: Any, rank: int) -> Text:
    if regression.coef_.dtype == np.float32:
        return Text("sklearn.lost_digits_single")
    if not hasattr(regression, "rank_"):
        return Text("sklearn.lost_digits_sparse")
    if regression.rank_ < rank:
        return Text("sklearn.lost_rank", found=int(regression.rank_), rank=rank)
    return Text("sklearn.lost_digits")


def _what_differs(
    solution: Solution,
    steps: Sequence[Any],
    regression: Any,
    again: Any,
    gap: float,
    count: int,
    is_weighted: bool,
) -> Text:
    """A model keeps traces of its rows: a scaler their number, the regression singular values."""
    seen = _rows_seen(steps)
    if seen is not None and seen != count:
        return Text("sklearn.other_count", seen=seen, given=count)
    # The squared singular values grow with the number of rows, and with their weights.
    growth = None
    if hasattr(regression, "singular_") and hasattr(again, "singular_"):
        shared = min(regression.rank_, again.rank_)
        ratios = (regression.singular_[:shared] / again.singular_[:shared]) ** 2
        growth = float(np.median(ratios)) if shared else None
        if np.allclose(ratios, 1, rtol=0, atol=np.finfo(ratios.dtype).eps ** 0.5):
            return Text("sklearn.other_response" if regression.copy_X else "sklearn.overwritten")
    if is_weighted:
        return Text("sklearn.other_rows_or_weights")
    excess = gap**2 / solution.rank / (solution.variance or math.nan)
    if seen is None and not _suggests_weights(excess, growth, solution.rank):
        return Text("sklearn.other_rows")
    return Text("sklearn.forgotten_weights")


def _rows_seen(steps: Sequence[Any]) -> int | None:
    """How many rows the first scaler was fitted on, also inside a `ColumnTransformer`."""
    for step in steps:
        counts = np.ravel(getattr(step, "n_samples_seen_", []))
        # A scaler counts each column apart where there were gaps, and sums any weights.
        if len(counts) == 1 and float(counts[0]).is_integer():
            return int(counts[0])
        parts = getattr(step, "transformers_", None) or getattr(step, "steps", ())
        if (seen := _rows_seen([part[1] for part in parts])) is not None:
            return seen
    return None


def _suggests_weights(excess: float, growth: float | None, rank: int) -> bool:
    """Whether weights are a likelier cause than other rows of so great a gap.

    `excess` is the squared gap per coefficient, in residual variances. With m training rows and n
    given, it is about 1 + n/m if they share none, and n/m - 1 if the given ones include the others.
    With weights it is about their squared coefficient of variation, typically a quarter.
    """

    def likelihood(expected: float, doubt: float) -> float:
        variance = 2 / rank + doubt
        return math.exp(-(math.log(excess / expected) ** 2) / (2 * variance)) / math.sqrt(variance)

    share = 1 / (growth or 3.0)
    # Rows that were not split off at random, as those of a sorted table, leave any wider gap.
    if not 0 < excess < 1 + share:
        return False
    of_rows = likelihood(1 + share, 0.2)
    if 1.1 < share < 2.1:
        of_rows = max(of_rows, likelihood(share - 1, 0.2))
    return likelihood(0.25, 1.0) > of_rows
