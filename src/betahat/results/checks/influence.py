"""Influential rows: those that move the fit, and disagree with the other rows beyond chance.

In a correct model a row far out among the predictors moves the fit too, so size alone is no alarm.
A set of rows is tested by the F test for leaving it out. The sets share the level in proportion to
the products of their leverages, which the response plays no part in, so the level holds however
the set was picked (a weighted Bonferroni bound).
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import fdtrc

from betahat.inference.estimates import coefficients
from betahat.messages import Text, some_rows
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model, once
from betahat.numerics.arrays import EPSILON, Indices, Matrix
from betahat.numerics.thinning import highest
from betahat.results.checks.check import ALARM_LEVEL, Check, Diagnostic, RowSums, row_names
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


def _candidates(rows: FittedRows) -> tuple[Extremes, Extremes]:
    """By Cook's distance, and by leverage: far rows that agree leave each other no residual."""
    leverage = np.where(rows.leverage < 1, rows.leverage, np.nan)
    return Extremes.of(rows, rows.cooks_distance), Extremes.of(rows, leverage)


CANDIDATES = RowSums("influence_candidates", _candidates)


@once
def influential_rows(model: Model) -> Removal | None:
    """The set least like chance. Rows are tried together, since two alike can hide each other.

    The F test needs normal errors. Without them, the usual rule holds: a Cook's distance of 1.
    """
    candidates = CANDIDATES.of(model)
    if not model.estimate.has_normal_errors:
        first = candidates[0]
        if not first.scores[0] >= 1:
            return None
        # Cook's distance also counts how far the absorbed effects move.
        share = first.q[0] @ first.q[0] / first.rows(model)[0].leverage
        shift = math.sqrt(first.scores[0] * model.estimate.total_leverage * share)
        return Removal(first.positions[:1], shift, math.nan)
    most = min(_MOST_REMOVED, max(model.estimate.df_resid // 4, 1))
    found = [
        removal
        for extremes in candidates
        for size in range(1, min(most, len(extremes.scores)) + 1)
        for removal in _removals(model, extremes, size)
    ]
    return min(found, key=lambda removal: removal.log_p, default=None)


def _left_out(model: Model, extremes: Extremes, size: int) -> tuple[Indices, Matrix, Matrix]:
    """Each set of this size, its hat matrix, and its residuals from the fit to the other rows.

    That fit also estimates any absorbed effects again. The hat matrix is the coefficients' alone.
    """
    sets = np.array(list(combinations(range(len(extremes.scores)), size)), dtype=np.intp)
    sets = sets.reshape(-1, size)
    own, pairs = extremes.q @ extremes.q.T, (sets[:, :, None], sets[:, None, :])
    hat = (own + model.estimate.absorbed_hat(extremes.levels, extremes.weights))[pairs]
    # Without all the rows of a level, its coefficient has no estimate to compare.
    possible = np.linalg.eigvalsh(hat)[:, -1] < 1 - 1e-9
    sets, hat = sets[possible], hat[possible]
    missed: Any = np.linalg.solve(np.eye(size) - hat, extremes.residuals[sets, None])
    return sets, own[pairs][possible], missed[:, :, 0]


def _removals(model: Model, extremes: Extremes, size: int) -> Iterator[Removal]:
    sets, hat, missed = _left_out(model, extremes, size)
    length, df = model.estimate.residual_length, model.estimate.df_resid - size
    residuals, missed = extremes.residuals[sets] / length, missed / length
    left = np.clip(1 - np.einsum("si,si->s", residuals, missed), EPSILON, 1.0)
    shifts = np.sqrt(np.abs(np.einsum("si,sij,sj->s", missed, hat, missed)) / (left / df))
    p_values = fdtrc(size, df, (1 - left) / size / (left / df))
    with np.errstate(divide="ignore"):
        log_p = np.where(p_values > 0, np.log(p_values), df / 2 * np.log(left))
        shares = np.log(hat.diagonal(axis1=1, axis2=2) / model.linear.rank / 2).sum(axis=1)
    log_p -= shares + math.lgamma(size + 1)
    for i in np.flatnonzero((shifts >= MATERIAL) & (log_p < math.log(ALARM_LEVEL))):
        yield Removal(np.sort(extremes.positions[sets[i]]), float(shifts[i]), float(log_p[i]))


def _largest_shift(model: Model) -> dict[str, Any]:
    """The one or two rows whose removal moves a slope most, and the slopes that move most.

    Each shift is in the model's own standard errors. A second row must add half as much again.
    """
    errors = coefficients(model).std_error
    columns = np.flatnonzero(errors > 0)
    columns = columns[columns >= model.formula.intercept] if columns.any() else columns
    maps = model.linear.unshifted_root[columns] / errors[columns, None]
    best, rows, shifts = 0.0, [], {}
    for size in (1, 2):
        needed = 1.5 * best
        for extremes in CANDIDATES.of(model):
            sets, _, missed = _left_out(model, extremes, size)
            moves = -np.einsum("si,sij->sj", missed, (extremes.q @ maps.T)[sets])
            if (largest := np.abs(moves).max(initial=0.0)) > max(best, needed):
                best, at = largest, np.abs(moves).max(axis=1).argmax()
                rows = row_names(model, np.sort(extremes.positions[sets[at]]))
                top = [j for j in highest(np.abs(moves[at]), 3) if abs(moves[at, j]) >= best / 2]
                shifts = {model.design.names[columns[j]]: float(moves[at, j]) for j in top}
    return {"rows": rows, "shifts": shifts}


def _in_words(largest: Mapping[str, Any]) -> Text | None:
    if not (rows := largest["rows"]):
        return None
    shifts = [Text("checks.shift_of", name=n, shift=s) for n, s in largest["shifts"].items()]
    return Text("checks.influence_most", count=len(rows), rows=some_rows(rows), shifts=shifts)


def check_influence(model: Model) -> Check:
    rows, removal = CANDIDATES.of(model)[0].rows(model), influential_rows(model)
    names = [] if removal is None else row_names(model, removal.positions)
    largest, distance = _largest_shift(model), rows[0].cooks_distance
    details = {"influential": names, "rows": rows, "largest_shift": largest}
    result = partial(Check, statistic=distance, details=details, remark=_in_words(largest))
    if removal is None:
        key = "checks.influence_ok" if distance < 1 else "checks.influence_agrees"
        if not model.estimate.has_normal_errors:
            key = "checks.influence_small"
        message = Text(key, row=str(rows[0].row), distance=distance)
        return result("ok", message)
    shown, shift = some_rows(names), removal.shift
    message = Text("checks.influence_found", count=len(names), rows=shown, shift=shift)
    return result(
        "warning",
        message,
        p_value=math.exp(removal.log_p),
        effect=shift,
        advice=Text("checks.influence_advice"),
    )


INFLUENCE = Diagnostic("influence", check_influence, (CANDIDATES,), assumes_one_variance=True)
