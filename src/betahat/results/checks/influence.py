"""Influential rows: those that move the fit, and disagree with the other rows beyond chance.

In a correct model a row far out among the predictors moves the fit too, so size alone is no alarm.
A set of rows is tested by the F test for leaving it out. The sets share the level in proportion to
the products of their leverages, which the response plays no part in, so the level holds however
the set was picked (a weighted Bonferroni bound).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from scipy.special import fdtrc

from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.numerics.arrays import EPSILON, Indices
from betahat.numerics.solution import Solution
from betahat.results.checks.check import ALARM_LEVEL, Check, row_names
from betahat.results.checks.extremes import Extremes

# In standard errors, along the combination of coefficients that moves most.
MATERIAL = 1.0
_MOST_REMOVED = 5


@dataclass(frozen=True, eq=False)
class Removal:
    """Rows left out together, the standard errors by which the fit moves, and the adjusted p."""

    positions: Indices
    shift: float
    log_p: float


def influence_sums(rows: FittedRows) -> tuple[Extremes, Extremes]:
    """By Cook's distance, and by leverage: far rows that agree leave each other no residual."""
    leverage = np.where(rows.leverage < 1, rows.leverage, np.nan)
    return Extremes.of(rows, rows.cooks_distance), Extremes.of(rows, leverage)


def influential_rows(model: Model, candidates: Sequence[Extremes]) -> Removal | None:
    """The set least like chance. Rows are tried together, since two alike can hide each other."""
    most = min(_MOST_REMOVED, max(model.solution.df_resid // 4, 1))
    found = [
        removal
        for extremes in candidates
        for size in range(1, min(most, len(extremes.scores)) + 1)
        for removal in _removals(model.solution, extremes, size)
    ]
    return min(found, key=lambda removal: removal.log_p, default=None)


def _removals(solution: Solution, extremes: Extremes, size: int) -> Iterator[Removal]:
    sets = np.array(list(combinations(range(len(extremes.scores)), size)))
    hat = (extremes.q @ extremes.q.T)[sets[:, :, None], sets[:, None, :]]
    # Without all the rows of a level, its coefficient has no estimate to compare.
    possible = np.linalg.eigvalsh(hat)[:, -1] < 1 - 1e-9
    sets, hat, df = sets[possible], hat[possible], solution.df_resid - size
    residuals = extremes.residuals[sets] / math.sqrt(solution.rss)
    missed = np.linalg.solve(np.eye(size) - hat, residuals[:, :, None])[:, :, 0]
    left = np.clip(1 - np.einsum("si,si->s", residuals, missed), EPSILON, 1.0)
    shifts = np.sqrt(np.abs(np.einsum("si,sij,sj->s", missed, hat, missed)) / (left / df))
    p_values = fdtrc(size, df, (1 - left) / size / (left / df))
    with np.errstate(divide="ignore"):
        log_p = np.where(p_values > 0, np.log(p_values), df / 2 * np.log(left))
        shares = np.log(hat.diagonal(axis1=1, axis2=2) / solution.rank / 2).sum(axis=1)
    log_p -= shares + math.lgamma(size + 1)
    for i in np.flatnonzero((shifts >= MATERIAL) & (log_p < math.log(ALARM_LEVEL))):
        yield Removal(np.sort(extremes.positions[sets[i]]), float(shifts[i]), float(log_p[i]))


def check_influence(model: Model, extremes: Extremes, removal: Removal | None) -> Check:
    rows = extremes.rows(model)
    largest, names = rows[0], [] if removal is None else row_names(model, removal.positions)
    result = partial(
        Check, statistic=largest.cooks_distance, details={"influential": names, "rows": rows}
    )
    if removal is None:
        key = "checks.influence_ok" if largest.cooks_distance < 1 else "checks.influence_agrees"
        return result("ok", Text(key, row=str(largest.row), distance=largest.cooks_distance))
    shown, shift = [str(name) for name in names], removal.shift
    return result(
        "warning",
        Text("checks.influence_found", count=len(names), rows=shown, shift=shift),
        p_value=math.exp(removal.log_p),
        effect=shift,
        advice=Text("checks.influence_advice"),
    )
