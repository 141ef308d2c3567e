"""The coefficients at each of many strengths, each found from the one before."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any, Self

import numpy as np

from betahat.errors import DataError
from betahat.estimators.penalized.losses import Expansion, Loss
from betahat.estimators.penalized.quadratic import Curvature, Quadratic
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.numerics.arrays import EPSILON, Matrix, Vector

_STRENGTHS = 100
# The gains, as shares of the deviance, at which steps end. The last step is still taken, and
# leaves the square of its error.
_WITH_MANY_ROWS, _ON_THE_WAY, _AT_THE_END = 1e-5, 1e-6, 1e-20
_MOST_STEPS = 200
# A fit that leaves less of the null deviance has learned its rows by heart, where it can.
_SATURATED = 1e-3


class PenalizedLoss:
    """The objective for one set of training rows, whose own variances scale the columns."""

    def __init__(self, loss: Loss, origin: Vector, mix: float, floors: Vector) -> None:
        """`origin` has a rough intercept. A column that varies less than its floor is constant."""
        self.loss, self.origin, self.mix, self.floors = loss, origin, mix, floors
        self.is_quadratic = loss.family.is_normal
        self.plain = plain = loss.expand(origin, of_response=not self.is_quadratic)
        self.weight, self.mean = plain.weight, float(origin[0] + plain.score[0] / plain.weight)
        for end in loss.family.ends:
            if abs(self.mean - end) <= 1e-13 * end:
                raise DataError(Text("penalized.no_variation", value=float(end)))
        variances = plain.curvature.diagonal() / plain.weight
        varies = variances > np.maximum(floors**2, 1e-13 * plain.means**2)
        self.deviations = np.sqrt(np.where(varies, variances, 0.0))
        # A constant column has the factor 0, so that its coefficient stays 0.
        self._factors = varies / np.where(varies, self.deviations, 1.0)
        self._last: tuple[Expansion, Quadratic] | None = None

    def of_other(self, loss: Loss) -> Self:
        return type(self)(loss, self.origin, self.mix, self.floors)

    @cached_property
    def null(self) -> Expansion:
        """About the intercept alone. Without offsets that is the link of the mean."""
        if self.is_quadratic:
            return self.plain
        b = np.zeros(len(self.origin))
        b[0] = self.loss.family.link.of(np.array([self.mean]))[0]
        for _ in range(_MOST_STEPS):
            at = self.loss.expand(b.copy())
            if abs(step := at.score[0] / at.weight) <= 1e-12 * max(abs(b[0]), 1.0):
                break
            b[0] += np.clip(step, -2.0, 2.0)
        return at

    def strengths(self, nobs: int) -> Vector:
        """From one that leaves the mean alone, or nearly so, to one that hardly shrinks."""
        width, information = len(self._factors), self.null.weight / self.weight
        steepest = float(np.abs(self._quadratic(self.null).c).max(initial=0.0)) or 1.0
        if not self.mix:
            return information * np.geomspace(1e3 * max(1, width / nobs), 1e-5, _STRENGTHS)
        # The margin keeps rounding from letting the first column in at the first strength.
        top = steepest / self.mix * (1 + 1e-10)
        # The squared part of the penalty does not grow with the response's unit, as `top` does.
        least = min(top, information / (1 - self.mix)) if self.mix < 1 else top
        return np.geomspace(top, least * (1e-4 if nobs > width else 1e-3), _STRENGTHS)

    def path(
        self, strengths: Vector, *, until_saturated: bool = False
    ) -> Iterator[tuple[Vector, Expansion]]:
        """The coefficients at each of these falling strengths, and the expansion that gave them."""
        if self.is_quadratic:
            slopes = np.array(list(self._quadratic(self.null).path(strengths, self.mix)))
            yield from zip(self._coefficients(self.null, slopes), repeat(self.null))
            return
        tolerance = _WITH_MANY_ROWS if self.null.moments else _ON_THE_WAY
        for b, at in self._descend(self.null, strengths, tolerance):
            yield b, at
            if until_saturated and at.loss < _SATURATED * self.null.loss:
                return

    def polished(self, b: Vector, strength: float) -> dict[str, Any]:
        """The minimum near `b` to all its digits, with the numbers that describe it."""
        if self.is_quadratic:
            (b, _), at = self.step(self.null, b, strength, is_last=True), self.null
            pearson = deviance = float(self.loss.deviances(b[None])[0][0])
        else:
            ((b, _),) = self._descend(self.loss.expand(b), np.array([strength]), _AT_THE_END)
            at = self.loss.expand(b)
            pearson, deviance = at.pearson, 2 * at.loss
        null = max(2 * self.null.loss - self.null.score[0] ** 2 / self.null.weight, 0.0)
        # A sum of squares that comes from moments is off by roundings of the terms that cancel.
        root = self.weight**0.5
        doubt = 100 * EPSILON * (null**0.5 + root * np.abs(b[1:]) @ self.deviations) ** 2
        active, l2 = np.flatnonzero(b[1:]), strength * (1 - self.mix)
        return {
            "centered": b,
            "deviations": self.deviations,
            "weight": self.weight,
            "strength": strength,
            "effective_df": self._curvature(at).effective_df(active, l2),
            "deviance": deviance,
            "null_deviance": float(null),
            "pearson": pearson,
            "rounding": doubt / max(pearson, doubt, 1e-300) ** 0.5 + EPSILON * abs(b[0]) * root,
        }

    def step(
        self, at: Expansion, near: Vector, strength: float, *, is_last: bool = False
    ) -> tuple[Vector, float]:
        """The minimum on this expansion, sought from `near`; and the deviance that it gains."""
        quadratic, l1, l2 = self._quadratic(at), strength * self.mix, strength * (1 - self.mix)
        slopes = quadratic.minimum(near[1:] * self.deviations, l1, l2, is_close=not is_last)
        step = slopes - at.b[1:] * self.deviations
        gain = self.weight * step @ quadratic.curvature.times(step) + at.score[0] ** 2 / at.weight
        return self._coefficients(at, slopes), float(gain)

    def _descend(
        self, at: Expansion, strengths: Vector, tolerance: float
    ) -> Iterator[tuple[Vector, Expansion]]:
        """Proximal Newton steps. A strength's last expansion gives the next one's first step."""
        b, least = at.b, max(_SATURATED * self.null.loss, 1e-6 * self.null.weight)
        rounding = 1e-12 * (self.null.loss + self.null.weight)
        for strength in strengths.tolist():
            for _ in range(_MOST_STEPS):
                b, gain = self.step(at, b, strength, is_last=tolerance == _AT_THE_END)
                if gain <= tolerance * max(at.loss, least):
                    break
                bound, toward = self._objective(at, strength) + rounding, b
                while not self._objective(trial := self.loss.expand(toward), strength) <= bound:
                    toward = (toward + at.b) / 2
                at = trial
            else:
                raise DataError(Text("penalized.no_convergence", strength=strength))
            yield b, at

    def _objective(self, at: Expansion, strength: float) -> float:
        slopes = at.b[1:] * self.deviations
        penalty = self.mix * np.abs(slopes).sum() + (1 - self.mix) * slopes @ slopes / 2
        return float(at.loss + self.weight * strength * penalty)

    def _curvature(self, at: Expansion) -> Curvature:
        return at.curvature.scaled(self._factors / self.weight**0.5)

    def _quadratic(self, at: Expansion) -> Quadratic:
        """In the coefficients of the scaled columns. The last one is kept, with its factors."""
        if self._last and self._last[0] is at:
            return self._last[1]
        curvature = self._curvature(at)
        gradient = (at.score[1:] - at.score[0] * at.means) * self._factors / self.weight
        quadratic = Quadratic(curvature, gradient + curvature.times(at.b[1:] * self.deviations))
        self._last = at, quadratic
        return quadratic

    def _coefficients(self, at: Expansion, scaled: Matrix) -> Matrix:
        """In the data's units, after the intercept that is best for them."""
        slopes = scaled * self._factors + 0.0
        intercept = at.b[0] + at.score[0] / at.weight - (slopes - at.b[1:]) @ at.means
        return np.concatenate([np.asarray(intercept)[..., None], slopes], axis=-1)
