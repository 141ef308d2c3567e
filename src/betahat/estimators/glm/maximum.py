"""The maximum of a likelihood, or its limit where some rows are separated."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from betahat.estimators.glm.newton import NoMaximum, Point, ascend
from betahat.estimators.glm.observations import Observations
from betahat.estimators.glm.separation import Separation, find_separation, unweighted
from betahat.estimators.glm.start import cold_start, start_at
from betahat.model.link import Link
from betahat.numerics.arrays import Vector


class WhollySeparated(Exception):
    """No row is left that a coefficient could be fitted to. Its argument is the `Separation`.

    That is `None` if some rows remain, in which all columns are 0.
    """


def maximum(point: Point, tolerance: float) -> tuple[Point, Separation | None]:
    """Ascend; whenever rows prove to be separated, set them aside and ascend on the others."""
    everything, separation = point.likelihood, None
    if everything.family.has_pole:
        return _best_of_two_starts(point, tolerance), None
    while True:
        point, found = ascend_or_separate(point, tolerance)
        if found is None:
            return point, separation
        separation = found.after(separation)
        visit = everything.visit.among(separation.others)
        others = unweighted(visit, everything.alias_tolerance)
        if others is None or not others.rank:
            raise WhollySeparated(None if others else separation)
        likelihood = replace(everything, visit=visit, shift=others.shift, kept=others.kept)
        b = point.b + np.eye(1, len(point.b))[0] * (
            (others.shift - point.likelihood.shift) @ point.b
        )
        point = start_at(likelihood, b) or cold_start(likelihood)


def _best_of_two_starts(start: Point, tolerance: float) -> Point:
    """A pole among the rows gives further maxima, some of them lower than that of a constant."""
    of, ends = start.likelihood, []
    constant = np.eye(1, len(start.b), of.kept.argmax())[0] / (of.typical or 1.0)
    for point in (start, of.at(constant)):
        with suppress(NoMaximum):
            ends.append([*ascend(point, tolerance)][-1])
    if not ends:
        raise NoMaximum
    return min(ends, key=lambda end: of.at(end.b).sums.loss)


def ascend_or_separate(start: Point, tolerance: float) -> tuple[Point, Separation | None]:
    """Only under separation do steps stay long while they gain nothing, so only then is it sought.

    Short steps prove the opposite: each row's score then keeps its sign where all of them cancel.
    """
    can_separate, previous = start.likelihood.family.separable, math.inf
    threshold = 1e-5 * start.sums.weight
    for point in ascend(start, tolerance):
        if touches_edge(point):
            raise NoMaximum
        gain = float(point.sums.score @ point.step)
        if can_separate and point.size > max(previous / 2, 1e-7) and gain < threshold:
            if found := find_separation(point):
                return point, found
            threshold = gain / 30
        previous = point.size
    return point, None


def touches_edge(point: Point) -> bool:
    """Whether some mean has crept up to 0 or 1, where steps shrink though the score is not 0."""
    of = point.likelihood
    ends = set(of.family.ends) - of.family.separable
    return bool(ends and of.visit(partial(_at_ends, of.family.link, of.shift, point.b, ends)))


def _at_ends(link: Link, shift: Vector, b: Vector, ends: set[int], rows: Observations) -> int:
    mean = link.mean(rows.predictor(shift, b))
    return sum(int(np.count_nonzero(np.abs(mean - end) < 1e-7)) for end in ends)
