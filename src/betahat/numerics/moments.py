"""Cross-products of [X y]: all that a well-conditioned least-squares problem needs."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from betahat.numerics.arrays import Matrix, Vector
from betahat.numerics.matrix import BlockMatrix


@dataclass(frozen=True, eq=False)
class Moments:
    """`gram` is Z'WZ for Z = [X y] - `shift`.

    The shift is a rough mean, which keeps a large mean from swamping a small spread. Only an
    intercept can absorb it, so it is 0 without one, as for the intercept and sparse columns.
    """

    gram: Matrix
    shift: Vector
    nobs: int

    @classmethod
    def of(cls, block: BlockMatrix) -> Self:
        shift, gram = np.zeros(block.width), np.zeros((block.width, block.width))
        if block.intercept and block.size:
            step = block.size // 32 + 1
            sample = np.array([column[::step] for column in block.dense], dtype=float)
            shift[block.at] = sample.sum(axis=1) / sample.shape[1]
            shift[0] = 0.0
        moments = cls(gram, shift, block.size)
        # A gap or an infinity shows in the sums; once it has, the other rows need not be read.
        if math.isfinite(shift.sum()):
            for tile in block.weighted_tiles(shift):
                tile.add_gram(gram)
                if tile.rows.stop < block.size and not moments.is_finite:
                    break
        return moments

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.gram.trace() + self.shift.sum())

    def gram_about(self, shift: Vector) -> Matrix:
        """A new Z'WZ for another shift."""
        return self._moved(self.gram.copy(), shift)

    def _moved(self, gram: Matrix, shift: Vector) -> Matrix:
        """`gram`, which includes these rows, with their share about another shift; in place."""
        step = self.shift - shift
        moved, halfway = np.flatnonzero(step), self.gram[0] + step * (self.gram[0, 0] / 2)
        if 4 * len(moved) > len(step):
            gram += np.dot(np.array([step, halfway]).T, np.array([halfway, step]))
        elif len(moved):
            # A wide factor's columns have no shift, so only a few rows and columns change.
            update = np.outer(step[moved], halfway)
            gram[moved] += update
            gram[:, moved] += update.T
        return gram

    def merge(self, other: Self) -> Self:
        if not (self.nobs and other.nobs):
            return self if self.nobs else other
        shift, step = self.shift, other.shift - self.shift
        if step.any():
            shift = shift + step * (other.gram[0, 0] / (self.gram[0, 0] + other.gram[0, 0]))
        gram = other._moved(self._moved(self.gram + other.gram, shift), shift)
        return type(self)(gram, shift, self.nobs + other.nobs)
