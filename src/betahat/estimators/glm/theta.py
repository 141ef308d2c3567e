"""The negative binomial's theta, by Newton's method on its profile likelihood."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import digamma, zeta

from betahat.design.levels import distinct
from betahat.estimators.glm.families import NegativeBinomial
from betahat.estimators.glm.newton import MAX_STEPS, NoMaximum, Point, ascend
from betahat.estimators.glm.observations import Observations
from betahat.model.link import Link
from betahat.numerics.arrays import Vector

# Beyond this multiple of the mean, theta adds nothing to the variance that could be measured.
_POISSON_LIMIT = 1e7


def with_theta(poisson: Point, tolerance: float) -> Point | None:
    """From the Poisson fit to the joint maximum, as `ascend` ends; `None` if theta is infinite."""
    likelihood, link, b = poisson.likelihood, poisson.likelihood.family.link, poisson.b
    excess, squares, total = likelihood.visit(partial(_excess, link, likelihood.shift, b))
    if excess <= 0:
        return None
    log_theta, low, high, previous = math.log(squares / excess), -math.inf, math.inf, math.inf
    for _ in range(MAX_STEPS):
        family = NegativeBinomial(link, math.exp(log_theta))
        if family.theta > _POISSON_LIMIT * squares / total:
            return None
        start = replace(likelihood, family=family).at(b, observed=True)
        *_, point = ascend(start, max(tolerance, min(previous**2, 1e-3)))
        b = point.b + point.step
        score, information, crossed = likelihood.visit(partial(_sums, family, likelihood.shift, b))
        along = point.step_for(crossed)
        information -= float(crossed @ along)
        step = score / information if information > 0 else math.copysign(1.0, score)
        # The sum of many digammas is noisy, so steps that no longer shrink are the end too.
        if point.size <= max(tolerance, 1e-7) and (
            abs(step) <= tolerance or previous <= abs(step) < 1e-4
        ):
            return point
        if abs(step) > 1e-2:
            low, high = (log_theta, high) if score > 0 else (low, log_theta)
        step = min(max(step, -2.0, (low - log_theta) * 0.9), 2.0, (high - log_theta) * 0.9)
        log_theta, previous = log_theta + step, abs(step)
        if link.limits and previous < 0.5:
            b = b + step * along
    raise NoMaximum


def _excess(link: Link, shift: Vector, b: Vector, rows: Observations) -> Vector:
    """The score of 1 / theta at 0, and the sums of the squared means and of the means."""
    sums = np.zeros(3)
    for tile, y, predictor in rows.tiles(shift, b):
        mean = link.mean(predictor)
        sums += rows.weighted(tile, np.array([(y - mean) ** 2 - y, mean**2, mean])).sum(axis=1)
    return sums


def _sums(
    family: NegativeBinomial, shift: Vector, b: Vector, rows: Observations
) -> tuple[float, float, Vector]:
    """For log(theta): the score, the information, and the score's derivatives by `b`."""
    theta, (values, places) = family.theta, distinct(rows.y)
    counts = np.bincount(places, rows.matrix.weights, len(values))
    first = counts @ (digamma(values + theta) - digamma(theta))
    second = counts @ (zeta(2, values + theta) - zeta(2, theta))
    crossed = np.zeros(len(b))
    for tile, y, predictor in rows.tiles(shift, b):
        mean = family.link.mean(held := family.held(predictor))
        excess, beyond = (y - mean) / (theta + mean), np.maximum(predictor - held, 0.0)
        first -= rows.weighted(tile, np.log1p(mean / theta) + beyond + excess).sum()
        second += rows.weighted(tile, (mean / theta + excess) / (theta + mean)).sum()
        mixed = excess * family.link.slope(held) / (theta + mean)
        crossed += tile.crossed(rows.weighted(tile, mixed)[None])[0]
    return theta * first, -theta * (first + theta * second), theta * crossed
