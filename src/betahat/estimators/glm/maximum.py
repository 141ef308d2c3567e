"""The maximum of a likelihood, or its limit where some rows are separated."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betahat.estimators.glm.newton import GlmLikelihood, NoMaximum, Point, ascend
from betahat.estimators.glm.observations import Observations
from betahat.estimators.glm.separation import Separation, find_separation, unweighted
from betahat.estimators.glm.start import cold_start
from betahat.model.link import Link
from betahat.numerics.arrays import Matrix, Vector


class WhollySeparated(Exception):
    """No row is left that a coefficient could be fitted to."""


@dataclass(frozen=True, eq=False)
class Maximum:
    """The last `point` of the ascent, on the rows that are not separated."""

    point: Point
    size: float
    metric: Matrix
    everything: GlmLikelihood
    """Of all rows."""
    separation: Separation | None = None


def maximum(point: Point, metric: Matrix, typical: float, tolerance: float) -> Maximum:
    """Ascend; whenever rows prove to be separated, set them aside and ascend on the others."""
    everything, separation = point.likelihood, None
    while True:
        point, size, found = _ascend_or_separate(point, metric, tolerance)
        if found is None:
            return Maximum(point, size, metric, everything, separation)
        separation = found.joined(separation)
        visit = separation.others(everything.visit)
        others = unweighted(visit, everything.alias_tolerance)
        if others is None or not others.rank:
            raise WhollySeparated
        likelihood = replace(everything, visit=visit, shift=others.shift, kept=others.kept)
        point, metric = cold_start(likelihood, typical)


def _ascend_or_separate(
    start: Point, metric: Matrix, tolerance: float
) -> tuple[Point, float, Separation | None]:
    """Only under separation do steps stay long while they gain nothing, so only then is it sought.

    Short steps prove the opposite: each row's score then keeps its sign where all of them cancel.
    """
    family, previous = start.likelihood.family, math.inf
    can_separate = set(family.ends) & set(family.link.limits)
    # About the rows' total weight, to which any gain is in proportion.
    threshold = 1e-5 * start.sums.information.trace() / float((metric**2).sum())
    for point, size in ascend(start, metric, tolerance):
        if touches_edge(point):
            raise NoMaximum
        gain = float(point.sums.score @ point.step)
        if can_separate and size > max(previous / 2, 1e-7) and gain < threshold:
            if found := find_separation(point):
                return point, size, found
            threshold = gain / 30
        previous = size
    return point, size, None


def touches_edge(point: Point) -> bool:
    """Whether some mean has crept up to 0 or 1, where steps shrink though the score is not 0."""
    of = point.likelihood
    ends = set(of.family.ends) - set(of.family.link.limits)
    return bool(ends and of.visit(partial(_at_ends, of.family.link, of.shift, point.b, ends)))


def _at_ends(link: Link, shift: Vector, b: Vector, ends: set[int], rows: Observations) -> int:
    mean = link.mean(rows.predictor(shift, b))
    return sum(int(np.count_nonzero(np.abs(mean - end) < 1e-7)) for end in ends)
