"""A block's rows under a generalized linear model."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from betahat.estimators.glm.families import TINY
from betahat.lazy import cached_property
from betahat.model.fitted_rows import FittedRows
from betahat.numerics.arrays import Indices, Mask, Vector
from betahat.numerics.matrix import BlockMatrix

if TYPE_CHECKING:
    from betahat.estimators.glm.estimate import GeneralizedEstimate


@dataclass(frozen=True, eq=False)
class GeneralizedRows(FittedRows):
    """A separated row has its response as its fitted value, and no weight."""

    estimate: "GeneralizedEstimate"

    @cached_property
    def weights(self) -> Vector | None:
        return self.estimate.response.weights(self.design, self.frame)

    @cached_property
    def prior(self) -> Vector:
        return np.ones(self.frame.size) if self.weights is None else self.weights

    @cached_property
    def response(self) -> Vector:
        return self.estimate.response.numbers(self.design, self.frame)

    @cached_property
    def offsets(self) -> Vector | float:
        offsets = self.design.offsets(self.frame)
        return 0.0 if offsets is None else offsets

    @cached_property
    def predictor(self) -> Vector:
        return self.deviations + self.offsets

    @cached_property
    def fitted(self) -> Vector:
        return self._or_limit(self.estimate.link.mean(self.predictor), self.response)

    @cached_property
    def residuals(self) -> Vector:
        return self.response - self.fitted

    @cached_property
    def weighted_residuals(self) -> Vector:
        """Pearson's, with the sign of the predictor's own residual."""
        return self._steps * np.sqrt(self._information * self.prior)

    @cached_property
    def deviances(self) -> Vector:
        with np.errstate(all="ignore"):
            each = self.estimate.family.deviance_at(self.response, self.predictor)
        return self.prior * self._or_limit(np.maximum(each, 0.0), 0.0)

    def log_likelihood(self, scale: float = 1.0) -> float:
        """Without binomial coefficients. R's `scale` is the deviance over the number of rows."""
        estimate, loss = self.estimate, float(self.deviances.sum()) / (2 * scale)
        if estimate.response.levels:
            return -loss
        return float(estimate.family.saturated(self.response, self.prior, scale).sum()) - loss

    @cached_property
    def trials(self) -> Vector:
        """1 in a row that is one count or one yes or no, whatever its weight."""
        response = self.estimate.response
        if response.trials is not None:
            return np.asarray(self.frame.numbers(response.trials), dtype=float)
        is_share = self.estimate.family.is_binomial and response.has_fractions
        return self.prior if is_share else np.ones(self.frame.size)

    @cached_property
    def chances(self) -> tuple[Vector, Vector]:
        """Of less than each row's response, and of no more than it; NaN in a separated row."""
        family = self.estimate.family
        precision = self.trials
        if family.has_dispersion:
            precision = self.prior / (self.estimate.dispersion or math.nan)
        less, at_most = family.below(self.response, self.fitted, precision)
        return self._or_limit(less, math.nan), self._or_limit(at_most, math.nan)

    @cached_property
    def normal_residuals(self) -> Vector | None:
        """Dunn and Smyth's (1996) quantile residuals. A row's position draws its random share."""
        if not self.estimate.has_distribution:
            return None
        less, at_most = self.chances
        share = _uniform(self.frame.positions)
        return np.asarray(ndtri(np.clip(less + share * (at_most - less), 1e-16, 1 - 1e-16)))

    @cached_property
    def regressors(self) -> BlockMatrix:
        return replace(self.matrix, weights=self._or_limit(self._information * self.prior, 0.0))

    @property
    def working(self) -> BlockMatrix:
        return self.regressors.beside(self.deviations + self._steps)

    @cached_property
    def studentized(self) -> Vector:
        """Williams' blend of the deviance and Pearson residuals, as R's `rstudent`."""
        estimate, room = self.estimate, np.where(self.leverage < 1, 1 - self.leverage, np.nan)
        squares = self.deviances + self.leverage * self.weighted_residuals**2 / room
        signed = np.sign(self.residuals) * np.sqrt(squares)
        return np.asarray(signed / math.sqrt(estimate.row_dispersion or math.nan))

    @cached_property
    def _scores(self) -> tuple[Vector, Vector]:
        with np.errstate(all="ignore"):
            return self.estimate.family.scores(self.response, self.predictor)

    @cached_property
    def _information(self) -> Vector:
        return self._or_limit(np.maximum(self._scores[1], TINY), 1.0)

    @cached_property
    def _steps(self) -> Vector:
        return self._or_limit(self._scores[0] / self._information, 0.0)

    @cached_property
    def _separated(self) -> Mask | None:
        separation = self.estimate.separation
        return separation.rows(self.matrix) if separation else None

    def _or_limit(self, values: Vector, limit: Vector | float) -> Vector:
        return values if self._separated is None else np.where(self._separated, limit, values)


def _uniform(positions: Indices) -> Vector:
    """A random share for each position, the same in every pass (the generator SplitMix64)."""
    bits = (positions.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(11)) * 2.0**-53
