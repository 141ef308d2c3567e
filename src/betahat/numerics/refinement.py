"""The gradient X'W(y - Xb) to about 27 digits, from ordinary BLAS calls.

Each operand is cut into slices of few bits on a common grid, so that the products of the leading
slices, and their sums, are exact in double precision (Ozaki's scheme). `np.longdouble` would not
do: it is plain double on Windows and Apple silicon.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from betahat.numerics.arrays import Matrix, Vector
from betahat.numerics.matrix import BlockMatrix, SparseColumns, Tile

# Two slices' product has 36 bits, which leaves room to add up the 2**15 rows of a tile.
_BITS = 18

Pair = tuple[Vector, Vector]


@dataclass(frozen=True, eq=False)
class Gradient:
    """[X y]'W r as the unevaluated sum `high` + `low`, and r'Wr, for r = y - Xb."""

    high: Vector
    low: Vector
    rss: float

    @classmethod
    def of(cls, b: Vector, block: BlockMatrix) -> Self:
        total = cls(np.zeros(block.width), np.zeros(block.width), 0.0)
        combination = np.append(-b, 1.0)
        for tile in block.tiles(outputs=2 * len(block.dense)):
            tops, slices = _slice_tile(tile)
            scaled = combination * tops
            parts = [part / tops for part in _slice(scaled, _top(scaled))]
            high, low = _sum_products([piece.times for piece in slices], parts)
            residuals = high
            if block.weights is not None:
                weights = block.weights[tile.rows]
                high, error = two_product(high, weights)
                low = low * weights + error
            parts = _slice(high[None].copy(), _top(high))
            parts[2] += low
            gradient = _sum_products([piece.crossed for piece in slices], parts)
            total = total.merge(cls(gradient[0][0], gradient[1][0], float(np.dot(residuals, high))))
        return total

    def merge(self, other: Self) -> Self:
        high, error = two_sum(self.high, other.high)
        return type(self)(high, self.low + other.low + error, self.rss + other.rss)


def two_sum(a: Vector, b: Vector) -> Pair:
    """a + b and its rounding error (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def two_product(a: Vector, b: Vector) -> Pair:
    """a b and its rounding error (Dekker)."""
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _halves(a: Vector) -> Pair:
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def _top(values: Matrix) -> Matrix:
    """A power of two above all magnitudes along the last axis."""
    largest = np.maximum(values.max(axis=-1, keepdims=True), -values.min(axis=-1, keepdims=True))
    top: Matrix = np.ldexp(1.0, np.frexp(largest)[1])
    return top


def _slice(values: Matrix, top: Matrix) -> list[Matrix]:
    """The leading bits, the next ones, and the rest, which is left in `values`."""
    slices = []
    for level in (1, 2):
        grid = top * (1.5 * 2.0 ** (52 - _BITS * level))
        slices.append(leading := values + grid)
        leading -= grid
        values -= leading
    return [*slices, values]


def _slice_tile(tile: Tile) -> tuple[Vector, list[Tile]]:
    tops = np.ones(tile.width)
    top = _top(tile.dense)
    tops[tile.at] = top[:, 0]
    sparse: list[list[SparseColumns]] = [[], [], []]
    for columns in tile.sparse:
        if columns.values is None:
            sparse[0].append(columns)
            continue
        tops[columns.at] = sparse_top = _top(columns.values)
        for level, values in zip(sparse, _slice(columns.values.copy(), sparse_top), strict=True):
            level.append(replace(columns, values=values))
    pieces = zip(_slice(tile.dense, top), sparse, strict=True)
    return tops, [Tile(tile.rows, tile.width, dense, tile.at, level) for dense, level in pieces]


def _sum_products(times: Sequence[Callable[[Matrix], Matrix]], parts: Sequence[Matrix]) -> Pair:
    """The sum of each of the `times` of each of the `parts`, both in the order of `_slice`."""
    (first, second, third), (a, b, c) = times, parts
    # These three are exact, and so is the sum of the two that share a grid.
    high, error = two_sum(first(a), first(b) + second(a))
    rest = b + c
    return two_sum(high, (third(a + rest) + second(rest) + first(c)) + error)
