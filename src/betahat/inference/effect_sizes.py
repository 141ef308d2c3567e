"""Each coefficient on scales that have no units, as SPSS gives them. None of it needs the rows."""

from dataclasses import dataclass

import numpy as np

from betahat.model.model import Model
from betahat.numerics.arrays import Vector
from betahat.numerics.triangle import column_lengths


@dataclass(frozen=True, eq=False)
class EffectSizes:
    """An entry for each of `model.design.names`; NaN for the intercept and for aliased columns.

    Each dummy and each product counts as a variable of its own. Spreads are weighted, and are
    about zero where the model has no intercept.
    """

    beta: Vector
    correlation: Vector
    partial_correlation: Vector
    semipartial_correlation: Vector
    tolerance: Vector
    vif: Vector


def effect_sizes(model: Model) -> EffectSizes:
    solution, constant = model.solution, int(model.formula.intercept)
    # Below the intercept's row, the triangle is that of the centred columns.
    centred = solution.triangle.r[constant:]
    shown = solution.kept & (np.arange(len(solution.kept)) >= constant)
    lengths = column_lengths(centred)
    spreads = np.where(shown, lengths[:-1], np.nan)
    total = lengths[-1] if lengths[-1] > solution.rounding else np.nan
    reach = np.where(shown, column_lengths(solution.root.T), np.nan)
    unique = solution.estimates / reach
    unique[np.abs(unique) <= solution.rounding] = 0.0
    unexplained = np.hypot(unique, np.sqrt(solution.rss))
    vif = np.maximum((spreads * reach) ** 2, 1.0)
    return EffectSizes(
        beta=solution.estimates * spreads / total,
        correlation=np.clip(centred[:, -1] @ centred[:, :-1] / spreads / total, -1, 1),
        partial_correlation=unique / np.where(unexplained > 0, unexplained, np.nan),
        semipartial_correlation=unique / total,
        tolerance=1 / vif,
        vif=vif,
    )
