"""The second look at the rows, once their ranges are known: spreads, histograms, correlations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from betahat.analyses.describe.tallies import ColumnCounts
from betahat.data.blocks import Block
from betahat.numerics.summaries import Spread

BINS = 12
MOST_UNIT_BINS = 24
PRODUCT_CELLS = 1 << 18

Matrix = NDArray[np.float64]


@dataclass(frozen=True)
class Scaling:
    """Takes a column to about [-1, 1], so that neither its offset nor its unit costs digits."""

    factor: float
    """A power of two, by which multiplying is exact."""
    centre: float

    @classmethod
    def of(cls, tally: ColumnCounts) -> Self:
        _, exponent = math.frexp(tally.range.high / 2 - tally.range.low / 2)
        factor = math.ldexp(1.0, -max(exponent, -1000))
        mean = tally.total / (tally.count - tally.infinite)
        return cls(factor, mean * factor if math.isfinite(mean) else 0.0)

    def apply(self, values: NDArray[Any], out: Matrix | None = None) -> Matrix:
        scaled: Matrix = np.multiply(values, self.factor, out=out, dtype=float)
        scaled -= self.centre
        return scaled

    def mean_and_std(self, scaled: Spread) -> tuple[float, float]:
        return (self.centre + scaled.mean) / self.factor, scaled.std / self.factor


def bin_edges(tally: ColumnCounts) -> Matrix:
    """Equal bins. Whole numbers get the same number of values in each, or they would ripple."""
    low, high = tally.range.low, tally.range.high
    if tally.whole and max(-low, high) < 2**52:
        span = int(high - low) + 1
        width = 1 if span <= MOST_UNIT_BINS else math.ceil(span / BINS)
        return low - 0.5 + width * np.arange(math.ceil(span / width) + 1.0)
    if low == high:
        return np.array([low, high])
    shares = np.arange(BINS + 1) / BINS
    return np.unique(np.clip(low * (1 - shares) + high * shares, low, high))


def bin_counts(values: NDArray[Any], edges: Matrix) -> NDArray[np.int64]:
    """Of finite values, which all lie within the edges."""
    # With so few bins, a comparison for each edge is faster than a search for each value.
    at_least = np.array([np.count_nonzero(values >= edge) for edge in edges[:-1]], np.int64)
    at_least[:-1] -= at_least[1:]
    return at_least


@dataclass(frozen=True, eq=False)
class PairSums:
    """For each pair (i, j), sums over the rows that have both: 1, z_i, z_i² and z_i z_j."""

    sums: NDArray[np.float64]

    @classmethod
    def of(cls, scalings: Mapping[str, Scaling], block: Block) -> Self:
        width = len(scalings)
        cells: Mapping[str, Any] = block.cells
        sums = np.zeros((4, width, width))
        step = max(PRODUCT_CELLS // max(width, 1), 1024)
        for start in range(0, block.size if width else 0, step):
            z = np.empty((width, min(step, block.size - start)))
            for row, (name, scaling) in zip(z, scalings.items(), strict=True):
                scaling.apply(cells[name][start : start + step], out=row)
            cls._add(sums, z)
        return cls(sums)

    @staticmethod
    def _add(sums: NDArray[np.float64], z: Matrix) -> None:
        present = np.isfinite(z)
        full = present.all(axis=1)
        counts = np.full(len(z), z.shape[1])
        # Only a column with gaps needs products with its mask; for the others they are plain sums.
        if not full.all():
            counts = present.sum(axis=1)
            z[~present] = 0
            masks = present[~full].astype(float).T
            for total, terms in zip(sums[:3], (present.astype(float), z, z * z), strict=True):
                total[:, ~full] += np.dot(terms, masks)
        products = np.dot(z, z.T)
        sums[:3, :, full] += np.array([counts, z.sum(axis=1), products.diagonal()])[:, :, None]
        sums[3] += products

    def merge(self, other: Self) -> Self:
        return type(self)(self.sums + other.sums)

    def correlations(self) -> Matrix:
        counts, sums, squares, products = self.sums
        with np.errstate(divide="ignore", invalid="ignore"):
            variation = squares - sums**2 / counts
            # What is left of a column that is constant on the pair's rows is only rounding.
            variation[variation <= 1e-12 * squares] = np.nan
            r = (products - sums * sums.T / counts) / np.sqrt(variation * variation.T)
        np.fill_diagonal(r, np.sign(r.diagonal()))
        clipped: Matrix = np.clip(r, -1, 1)
        return clipped
