"""The coefficients at each of many strengths, each found from the one before."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from betahat.errors import DataError
from betahat.estimators.glm.families import Family
from betahat.estimators.penalized.losses import Expansion, MomentLoss, RowLoss
from betahat.estimators.penalized.quadratic import Curvature, Quadratic
from betahat.messages import Text
from betahat.numerics.arrays import Matrix, Vector

_STRENGTHS = 100
# Of the null deviance. The step that gains less is still taken, and leaves the square of its error.
_ON_THE_WAY, _AT_THE_END = 1e-6, 1e-20
_MOST_STEPS = 200
# A fit that leaves less of the null deviance has learned its rows by heart, where it can.
_SATURATED = 1e-3


@dataclass(frozen=True, eq=False)
class PenalizedLoss:
    """The objective for one set of training rows, whose own variances scale the columns."""

    loss: MomentLoss | RowLoss
    mix: float
    weight: float
    mean: float
    deviations: Vector
    """Of the slopes' columns; 0 for a constant one, whose coefficient stays 0."""
    factors: Vector
    """Their inverses, and 0 for a constant column."""
    null: Expansion

    @classmethod
    def of(cls, loss: MomentLoss | RowLoss, mix: float, floors: Vector) -> Self:
        """A column whose standard deviation is below its entry of `floors` is constant."""
        null, (weight, total) = loss.at_mean()
        variances = null.curvature.diagonal() / weight
        varies = variances > np.maximum(floors**2, 1e-13 * null.means**2)
        deviations = np.sqrt(np.where(varies, variances, 0.0))
        factors = varies / np.where(varies, deviations, 1.0)
        if isinstance(loss, RowLoss):
            null = _null_model(loss, total / weight)
        return cls(loss, mix, weight, total / weight, deviations, factors, null)

    @property
    def is_quadratic(self) -> bool:
        return isinstance(self.loss, MomentLoss) or type(self.loss.family) is Family

    def strengths(self, nobs: int) -> Vector:
        """From one that leaves the mean alone, or nearly so, to one that hardly shrinks."""
        width, information = len(self.factors), self.null.weight / self.weight
        steepest = float(np.abs(self._quadratic(self.null).c).max(initial=0.0)) or 1.0
        if not self.mix:
            return information * np.geomspace(1e3 * max(1, width / nobs), 1e-5, _STRENGTHS)
        # The margin keeps rounding from letting the first column in at the first strength.
        top = steepest / self.mix * (1 + 1e-10)
        # The squared part of the penalty does not grow with the response's unit, as `top` does.
        least = min(top, information / (1 - self.mix)) if self.mix < 1 else top
        return np.geomspace(top, least * (1e-4 if nobs > width else 1e-3), _STRENGTHS)

    def path(self, strengths: Vector, *, until_saturated: bool = False) -> Matrix:
        """A row of coefficients for each of these falling strengths, or for the first of them."""
        if self.is_quadratic:
            slopes = np.array(list(self._quadratic(self.null).path(strengths, self.mix)))
            return self._coefficients(self.null, slopes)
        found = []
        for b, at in self._descend(self.null, strengths, _ON_THE_WAY):
            found.append(b)
            if until_saturated and at.loss < _SATURATED * self.null.loss:
                break
        return np.array(found)

    def polished(self, b: Vector, strength: float) -> tuple[Vector, float]:
        """The minimum near `b` to all its digits, and its effective degrees of freedom."""
        at, l1, l2 = self.null, strength * self.mix, strength * (1 - self.mix)
        if self.is_quadratic:
            b = self._coefficients(at, self._quadratic(at).minimum(b[1:] * self.deviations, l1, l2))
        else:
            ((b, at),) = self._descend(self._expand(b), np.array([strength]), _AT_THE_END)
        return b, self._curvature(at).effective_df(np.flatnonzero(b[1:]), l2)

    def _descend(
        self, at: Expansion, strengths: Vector, tolerance: float
    ) -> Iterator[tuple[Vector, Expansion]]:
        """Proximal Newton steps. A strength's last expansion gives the next one's first step."""
        quadratic, slopes = self._quadratic(at), at.b[1:] * self.deviations
        for strength in strengths.tolist():
            for _ in range(_MOST_STEPS):
                slopes = quadratic.minimum(slopes, strength * self.mix, strength * (1 - self.mix))
                b = self._coefficients(at, slopes)
                step = slopes - at.b[1:] * self.deviations
                gain = self.weight * step @ quadratic.curvature.times(step)
                if gain + at.score[0] ** 2 / at.weight <= tolerance * max(at.loss, self._least):
                    break
                at = self._downhill(at, b, strength)
                quadratic = self._quadratic(at)
            else:
                raise DataError(Text("penalized.no_convergence", strength=strength))
            yield b, at

    @property
    def _least(self) -> float:
        return max(_SATURATED * self.null.loss, 1e-6 * self.null.weight)

    def _downhill(self, at: Expansion, b: Vector, strength: float) -> Expansion:
        def objective(point: Expansion) -> float:
            slopes = point.b[1:] * self.deviations
            penalty = self.mix * np.abs(slopes).sum() + (1 - self.mix) * slopes @ slopes / 2
            return float(point.loss + self.weight * strength * penalty)

        bound = objective(at) + 1e-12 * (self.null.loss + self.null.weight)
        while not objective(trial := self._expand(b)) <= bound:
            b = (b + at.b) / 2
        return trial

    def _expand(self, b: Vector) -> Expansion:
        assert isinstance(self.loss, RowLoss)
        return self.loss.expand(b)

    def _curvature(self, at: Expansion) -> Curvature:
        return at.curvature.scaled(self.factors / self.weight**0.5)

    def _quadratic(self, at: Expansion) -> Quadratic:
        """In the coefficients of the scaled columns."""
        curvature = self._curvature(at)
        gradient = (at.score[1:] - at.score[0] * at.means) * self.factors / self.weight
        return Quadratic(curvature, gradient + curvature.times(at.b[1:] * self.deviations))

    def _coefficients(self, at: Expansion, scaled: Matrix) -> Matrix:
        """In the data's units, after the intercept that is best for them."""
        slopes = scaled * self.factors + 0.0
        intercept = at.b[0] + at.score[0] / at.weight - (slopes - at.b[1:]) @ at.means
        return np.concatenate([np.asarray(intercept)[..., None], slopes], axis=-1)


def _null_model(loss: RowLoss, mean: float) -> Expansion:
    """The intercept alone. Without offsets it is the link of the mean, and takes no step."""
    if mean in loss.family.ends:
        raise DataError(Text("penalized.no_variation", value=mean))
    b = np.zeros(loss.width)
    b[0] = loss.family.link.of(np.array([mean]))[0]
    reach = np.inf if type(loss.family) is Family else 2.0
    for _ in range(_MOST_STEPS):
        at = loss.expand(b.copy())
        if abs(step := at.score[0] / at.weight) <= 1e-12 * max(abs(b[0]), 1.0):
            break
        b[0] += np.clip(step, -reach, reach)
    return at
