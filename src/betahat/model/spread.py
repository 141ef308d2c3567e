"""How the size of the errors varies from row to row, for prediction intervals that follow it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from betahat.errors import Note
from betahat.messages import Text
from betahat.numerics.arrays import Vector
from betahat.numerics.matrix import BlockMatrix

# True precisions are taken for survey weights at most once in 20 fits, and far less as they spread.
_LOG_ODDS = 3.0


@dataclass(frozen=True, eq=False)
class ErrorSpread:
    """A row x has the index (x - `shift`) `slopes`, which gives the size of its errors."""

    slopes: Vector
    shift: Vector
    knots: Vector
    sizes: Vector
    """The mean absolute error at each of the index's `knots`, in units of sigma."""
    errors: Vector
    """The standard error of the logarithm of each of the `sizes`."""
    levels: Vector
    factors: Vector
    """At each of the `levels`, the quantile of |error| / size over that of Student's t."""
    terms: tuple[str, ...]
    """Those with which the variance changes most."""
    smearing: tuple[float, ...] = ()
    """For a logged or rooted response, the `Smearing` that follows these sizes."""
    weight: float | None = None
    """Where the weights are a survey's and say nothing of a row's errors, their mean."""

    def size_at(self, index: Vector) -> Vector:
        """Constant below the knots. Above them it goes on in a straight line."""
        knots, sizes = self.knots, self.sizes
        rise = max(sizes[-1] - sizes[-2], 0) / (knots[-1] - knots[-2]) if len(knots) > 1 else 0.0
        found: Vector = np.interp(index, knots, sizes) + rise * np.maximum(index - knots[-1], 0)
        return found

    @np.errstate(all="ignore")
    def row_sizes(self, matrix: BlockMatrix) -> tuple[Vector, Vector]:
        """With their `errors`. The smearing grows with exp(size²), so they end at the knots."""
        index = matrix.times(self.slopes, self.shift)
        return np.interp(index, self.knots, self.sizes), np.interp(index, self.knots, self.errors)

    @np.errstate(all="ignore")
    def precisions(self, matrix: BlockMatrix, weights: Vector | float, level: float) -> Vector:
        """The weights with which these rows' t intervals hold at this level."""
        factor = np.interp(ndtri((1 + level) / 2), ndtri((1 + self.levels) / 2), self.factors)
        sizes = self.size_at(matrix.times(self.slopes, self.shift))
        found: Vector = (self.weight or weights) / (factor * sizes) ** 2
        return found


@np.errstate(all="ignore")
def are_surveyed(residuals: Vector, weights: Vector) -> bool:
    """Whether one variance for all rows makes these weighted residuals far likelier."""
    squares = residuals**2
    gain = np.log(squares.mean() / np.mean(squares / weights)) - np.log(weights).mean()
    return bool(len(squares) * gain / 2 > _LOG_ODDS)


def spread_note(terms: Sequence[str]) -> Note:
    return Note("unequal_variance", Text("predict.unequal_variance", terms=list(terms)), (*terms,))
