"""The families. `y` is the response of a row at weight 1; for trials, the share of successes."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import betainc, betaln, gammainc, gammaincc, gammaln, ndtr, xlogy

from betahat.estimators.glm.links import LINKS, Identity, Pair
from betahat.numerics.arrays import Vector

# Keeps a mean or a weight that has underflowed from being divided by.
TINY = 1e-280
# Under the log link, the predictors whose means have a square between `TINY` and overflow.
_LOWEST, _HIGHEST = -322.0, 345.0


@dataclass(frozen=True)
class Family:
    """The normal family. The others derive from it."""

    link: Identity

    has_dispersion: ClassVar[bool] = True
    """Whether the dispersion is estimated. If not, it is 1."""
    canonical: ClassVar[str] = "identity"
    """The link under which the observed information is the expected one."""
    ends: ClassVar[tuple[int, ...]] = ()
    """The values that a response can have and a mean cannot."""

    @property
    def is_binomial(self) -> bool:
        return self.ends == (0, 1)

    @property
    def is_normal(self) -> bool:
        return type(self) is Family

    @property
    def is_canonical(self) -> bool:
        return self.link.name == self.canonical

    @property
    def separable(self) -> set[int]:
        """The responses that a predictor fits perfectly as it grows without bound."""
        return set(self.ends) & set(self.link.limits)

    @property
    def takes_any_predictor(self) -> bool:
        """Whether the link keeps every mean within the family's range."""
        return len(self.link.limits) >= max(len(self.ends), 1)

    @property
    def has_one_maximum(self) -> bool:
        """Whether any start leads to the same fit, so that the nearest one may be taken."""
        return self.takes_any_predictor and not self.is_normal

    @property
    def has_pole(self) -> bool:
        """Whether the mean can pass through infinity from one row to another."""
        return self.is_normal and self.link.name == "inverse"

    def variance(self, mean: Vector) -> Vector:
        return np.ones_like(mean)

    def variance_slope(self, mean: Vector) -> Vector | float:
        return 0.0

    def deviance(self, y: Vector, mean: Any) -> Vector:
        squares: Vector = (y - mean) ** 2
        return squares

    def deviance_at(self, y: Vector, predictor: Vector) -> Vector:
        held, beyond = self._held_loss(y, predictor)
        return self.deviance(y, self.link.mean(held)) + 2 * beyond

    def held(self, predictor: Vector) -> Vector:
        """Within the range of means that can be computed with. One far row can leave it."""
        if self.link.name != "log" or not predictor.size:
            return predictor
        is_within = predictor.min() >= _LOWEST and predictor.max() <= _HIGHEST
        return predictor if is_within else predictor.clip(_LOWEST, _HIGHEST)

    def _held_loss(self, y: Vector, predictor: Vector) -> tuple[Vector, Vector | float]:
        """The `held` predictor, and the loss beyond it, which goes on in a straight line."""
        if (held := self.held(predictor)) is predictor:
            return held, 0.0
        return held, self.scores(y, held)[0] * (held - predictor)

    def loss(self, y: Vector, predictor: Vector) -> Vector:
        """Half the deviance, up to a term in y alone. Not finite where the mean is impossible."""
        return self.deviance_at(y, predictor) / 2

    def scores(self, y: Vector, predictor: Vector, *, observed: bool = False) -> Pair:
        """The log-likelihood's derivative by the predictor, and the information in it."""
        predictor = self.held(predictor)
        mean, slope = self.link.mean(predictor), self.link.slope(predictor)
        share = slope / np.maximum(self.variance(mean), TINY)
        score, information = (y - mean) * share, slope * share
        if observed:
            information -= score * (self.link.bend(predictor) - share * self.variance_slope(mean))
        return score, information

    def saturated(self, y: Vector, weights: Vector, scale: float) -> Vector:
        """The log-likelihood at a mean of y. A weight divides a row's dispersion, the `scale`."""
        return -np.log(2 * math.pi * scale / weights) / 2

    def below(self, y: Vector, mean: Vector, precision: Vector) -> Pair:
        """The chances of less than y, and of y or less. `precision` is weight over dispersion."""
        return (ndtr((y - mean) * np.sqrt(precision)),) * 2


class Gamma(Family):
    canonical = "inverse"

    def variance(self, mean: Vector) -> Vector:
        return mean**2

    def variance_slope(self, mean: Vector) -> Vector:
        return 2 * mean

    def deviance(self, y: Vector, mean: Any) -> Vector:
        excess = (y - mean) / mean
        return np.asarray(2 * (excess - _log_ratio(y / mean, excess)))

    def saturated(self, y: Vector, weights: Vector, scale: float) -> Vector:
        return np.asarray(self.peak(weights / scale) - np.log(y))

    @staticmethod
    def peak(shape: Vector) -> Vector:
        """The log-likelihood of a response of 1 at a mean of 1. Large shapes cancel in it."""
        stirling = np.log(shape / math.tau) / 2 - 1 / (12 * shape)
        return np.where(shape > 2000, stirling, shape * (np.log(shape) - 1) - gammaln(shape))

    def below(self, y: Vector, mean: Vector, precision: Vector) -> Pair:
        return (gammainc(precision, precision * y / mean),) * 2


class Poisson(Family):
    has_dispersion, canonical, ends = False, "log", (0,)

    def variance(self, mean: Vector) -> Vector:
        return mean

    def variance_slope(self, mean: Vector) -> Vector | float:
        return 1.0

    def deviance(self, y: Vector, mean: Any) -> Vector:
        return np.asarray(2 * (_relative(y, mean) - (y - mean)))

    def loss(self, y: Vector, predictor: Vector) -> Vector:
        mean = self.link.mean(predictor)
        return mean - y * (predictor if self.link.name == "log" else np.log(mean))

    def scores(self, y: Vector, predictor: Vector, *, observed: bool = False) -> Pair:
        if not self.is_canonical:
            return super().scores(y, predictor, observed=observed)
        mean = self.link.mean(predictor)
        return y - mean, mean

    def saturated(self, y: Vector, weights: Vector, scale: float) -> Vector:
        return np.asarray(weights * (xlogy(y, y) - y - gammaln(y + 1)))

    def below(self, y: Vector, mean: Vector, precision: Vector) -> Pair:
        return np.where(y > 0, gammaincc(y, mean), 0.0), gammaincc(y + 1, mean)


class QuasiPoisson(Poisson):
    has_dispersion = True

    def saturated(self, y: Vector, weights: Vector, scale: float) -> Vector:
        return np.full_like(y, np.nan)


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    theta: float

    canonical = "none"

    def variance(self, mean: Vector) -> Vector:
        return mean * (1 + mean / self.theta)

    def variance_slope(self, mean: Vector) -> Vector:
        return 1 + 2 * mean / self.theta

    def deviance(self, y: Vector, mean: Any) -> Vector:
        """Here and below, terms of the size of a count are cancelled by algebra, not in doubles."""
        ratio, excess = (y + self.theta) / (mean + self.theta), (y - mean) / (mean + self.theta)
        odds = np.where(y > 0, y / np.maximum(mean, TINY) / ratio, 1.0)
        gap = excess / ratio * self.theta / np.maximum(mean, TINY)
        return np.asarray(2 * (y * _log_ratio(odds, gap) - self.theta * _log_ratio(ratio, excess)))

    def loss(self, y: Vector, predictor: Vector) -> Vector:
        held, beyond = self._held_loss(y, predictor)
        odds = self.link.mean(held) / self.theta
        return self.theta * np.log1p(odds) + y * np.log1p(1 / odds) + beyond

    def saturated(self, y: Vector, weights: Vector, scale: float) -> Vector:
        theta = self.theta
        each = -y * np.log1p(theta / np.where(y > 0, y, 1.0)) - theta * np.log1p(y / theta)
        return np.asarray(weights * (each - betaln(theta, y + 1) - np.log(theta + y)))

    def below(self, y: Vector, mean: Vector, precision: Vector) -> Pair:
        share = self.theta / (self.theta + mean)
        less = np.where(y > 0, betainc(self.theta, y, share), 0.0)
        return less, betainc(self.theta, y + 1, share)


class Binomial(Family):
    has_dispersion, canonical, ends = False, "logit", (0, 1)

    def variance(self, mean: Vector) -> Vector:
        return mean * (1 - mean)

    def deviance(self, y: Vector, mean: Any) -> Vector:
        return 2 * (_relative(y, mean) + _relative(1 - y, 1 - mean))

    def deviance_at(self, y: Vector, predictor: Vector) -> Vector:
        """From the predictor, since 1 - mean rounds to 0 long before its logarithm is large."""
        is_whole = not np.any(y * (1 - y))
        saturated = 0.0 if is_whole else _relative(y, 1.0) + _relative(1 - y, 1.0)
        return 2 * (self.loss(y, predictor) + saturated)

    def loss(self, y: Vector, predictor: Vector) -> Vector:
        if self.is_canonical:
            return np.maximum(predictor, 0) - y * predictor + np.log1p(np.exp(-np.abs(predictor)))
        success, failure = self.link.logs(predictor)
        return (y - 1) * failure - y * success

    def scores(self, y: Vector, predictor: Vector, *, observed: bool = False) -> Pair:
        up, down = self.link.hazards(predictor)
        successes, failures = y * up, (1 - y) * down
        if not observed or self.is_canonical:
            return successes - failures, up * down
        bend = self.link.bend(predictor)
        return successes - failures, successes * (up - bend) + failures * (down + bend)

    def saturated(self, y: Vector, weights: Vector, scale: float) -> Vector:
        """Without the binomial coefficients."""
        return np.asarray(weights * (xlogy(y, y) + xlogy(1 - y, 1 - y)))

    def below(self, y: Vector, mean: Vector, precision: Vector) -> Pair:
        """`precision` is the number of trials."""
        successes, failures = precision * y, precision * (1 - y)
        less = np.where(y > 0, betainc(failures + 1, successes, 1 - mean), 0.0)
        return less, np.where(y < 1, betainc(failures, successes + 1, 1 - mean), 1.0)


def _log_ratio(ratio: Vector, excess: Vector) -> Vector:
    """`excess` is the ratio less 1, which has more of the logarithm's digits unless it nears -1."""
    return np.where(excess > -0.5, np.log1p(np.maximum(excess, -0.5)), np.log(ratio))


def _relative(y: Vector, mean: Any) -> Vector:
    """y log(y / mean), which is 0 where y is."""
    return y * np.log(np.where(y > 0, y / np.maximum(mean, TINY), 1.0))


_FAMILIES = {
    "gaussian": Family,
    "binomial": Binomial,
    "poisson": Poisson,
    "quasipoisson": QuasiPoisson,
    "negbin": Poisson,
    "gamma": Gamma,
}


def family_of(name: str, link: str | None, theta: float | None = None) -> Family:
    """Without a finite `theta`, the negative binomial is its limit, the Poisson."""
    if theta is not None and math.isfinite(theta):
        return NegativeBinomial(LINKS[str(link)], theta)
    return _FAMILIES[name](LINKS[str(link)])
