"""The links. Those of probabilities keep their digits far into both tails."""

import math
from typing import ClassVar

import numpy as np
from scipy.special import erfcx, exprel, log_ndtr, logit, ndtr, ndtri

from betahat.model.link import Link
from betahat.numerics.arrays import Vector

Pair = tuple[Vector, Vector]


class Identity(Link):
    """The other links derive from this one, and replace what they have a better formula for."""

    limits: ClassVar[tuple[int, ...]] = ()
    """The means, of 0 and 1, that it reaches only as the predictor grows without bound."""

    def of(self, mean: Vector) -> Vector:
        return mean

    def hazards(self, predictor: Vector) -> Pair:
        """For a probability p: the slope over p, and the slope over 1 - p."""
        mean, slope = self.mean(predictor), self.slope(predictor)
        return slope / mean, slope / (1 - mean)

    def logs(self, predictor: Vector) -> Pair:
        """For a probability p: log(p) and log(1 - p)."""
        mean = self.mean(predictor)
        return np.log(mean), np.log1p(-mean)

    def bend(self, predictor: Vector) -> Vector:
        """The curvature over the slope."""
        return np.zeros_like(predictor)

    def curvature(self, predictor: Vector) -> Vector:
        return self.slope(predictor) * self.bend(predictor)


class Inverse(Identity):
    name = "inverse"

    def of(self, mean: Vector) -> Vector:
        return 1 / mean

    def mean(self, predictor: Vector) -> Vector:
        return 1 / predictor

    def interval(self, predictor: Vector, low: Vector, high: Vector) -> tuple[Vector, Vector]:
        """The mean grows without bound near 0, so an interval that passes 0 has no end."""
        lower = np.where((predictor < 0) & (high >= 0), -np.inf, self.mean(high))
        return lower, np.where((predictor > 0) & (low <= 0), np.inf, self.mean(low))

    def slope(self, predictor: Vector) -> Vector:
        return -1 / predictor**2

    def bend(self, predictor: Vector) -> Vector:
        return -2 / predictor


class Log(Identity):
    name, has_ratios, limits = "log", True, (0,)

    def of(self, mean: Vector) -> Vector:
        return np.log(mean)

    def mean(self, predictor: Vector) -> Vector:
        return np.exp(np.minimum(predictor, 709.0))

    slope = mean

    def hazards(self, predictor: Vector) -> Pair:
        return np.ones_like(predictor), 1 / np.expm1(-predictor)

    def logs(self, predictor: Vector) -> Pair:
        return predictor, np.log(-np.expm1(predictor))

    def bend(self, predictor: Vector) -> Vector:
        return np.ones_like(predictor)


class Logit(Identity):
    name, has_ratios, limits = "logit", True, (0, 1)

    def of(self, mean: Vector) -> Vector:
        return np.asarray(logit(mean))

    def mean(self, predictor: Vector) -> Vector:
        return self.hazards(-predictor)[0]

    def slope(self, predictor: Vector) -> Vector:
        return np.multiply(*self.hazards(predictor))

    def hazards(self, predictor: Vector) -> Pair:
        odds = np.exp(np.minimum(predictor, 700.0))
        against = 1 / (1 + odds)
        return against, odds * against

    def bend(self, predictor: Vector) -> Vector:
        return -np.tanh(predictor / 2)


class Probit(Identity):
    name, limits = "probit", (0, 1)

    def of(self, mean: Vector) -> Vector:
        return np.asarray(ndtri(mean))

    def mean(self, predictor: Vector) -> Vector:
        return np.asarray(ndtr(predictor))

    def slope(self, predictor: Vector) -> Vector:
        return np.exp(-(predictor**2) / 2) / math.sqrt(2 * math.pi)

    def hazards(self, predictor: Vector) -> Pair:
        # The smaller tail, which is the slope over `outer`, gives the larger one to all digits.
        outer = math.sqrt(2 / math.pi) / erfcx(np.abs(predictor) / math.sqrt(2))
        slope = self.slope(predictor)
        inner, is_low = slope / (1 - slope / outer), predictor < 0
        return np.where(is_low, outer, inner), np.where(is_low, inner, outer)

    def logs(self, predictor: Vector) -> Pair:
        return log_ndtr(predictor), log_ndtr(-predictor)

    def bend(self, predictor: Vector) -> Vector:
        return -predictor


class Cloglog(Identity):
    name, limits = "cloglog", (0, 1)

    def of(self, mean: Vector) -> Vector:
        return np.log(-np.log1p(-mean))

    def mean(self, predictor: Vector) -> Vector:
        return -np.expm1(-_rate(predictor))

    def slope(self, predictor: Vector) -> Vector:
        return _rate(predictor) * np.exp(-_rate(predictor))

    def hazards(self, predictor: Vector) -> Pair:
        return 1 / exprel(_rate(predictor)), _rate(predictor)

    def logs(self, predictor: Vector) -> Pair:
        return np.log(self.mean(predictor)), -_rate(predictor)

    def bend(self, predictor: Vector) -> Vector:
        return 1 - _rate(predictor)


def _rate(predictor: Vector) -> Vector:
    return np.exp(np.clip(predictor, -700.0, 300.0))


LINKS = {link.name: link() for link in (Identity, Inverse, Log, Logit, Probit, Cloglog)}
