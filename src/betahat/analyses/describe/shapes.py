"""Columns of numbers: a first look at each, and then their means, spreads and correlations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from betahat.numerics.arrays import Matrix, Values, Vector
from betahat.numerics.summaries import Range
from betahat.passes.quantiles import QuantileSearch, ValueSample

BINS = 12
MOST_UNIT_BINS = 24
PRODUCT_CELLS = 1 << 18


class Scaling(NamedTuple):
    """Takes a column to about [-1, 1], so that neither its offset nor its unit costs digits."""

    factor: float
    """A power of two, by which multiplying is exact."""
    centre: float


@dataclass(frozen=True, eq=False)
class FirstLook:
    """At a column's finite values. It fixes the bins and the scaling for the next pass."""

    range: Range
    whole: bool
    sample: ValueSample

    @classmethod
    def of(cls, sharing: int, values: Values) -> Self:
        """The samples of `sharing` columns share the memory."""
        ends = Range.of(values)
        if not math.isfinite(ends.low + ends.high):
            ends = Range.of(values := finite(values))
        # Measurements show their fractions at once, which spares the rest of them.
        tested = (values[:64], values) if values.dtype.kind == "f" else ()
        whole = all((part == np.rint(part)).all() for part in tested)
        return cls(ends, whole, ValueSample.of(values, (1 << 22) // sharing + 64, is_whole=False))

    def merge(self, other: Self) -> Self:
        ends, sample = self.range.merge(other.range), self.sample.merge(other.sample)
        return type(self)(ends, self.whole and other.whole, sample)

    @property
    def scaling(self) -> Scaling:
        """A median is within a standard deviation of the mean, so it serves as well."""
        _, exponent = math.frexp(self.range.high / 2 - self.range.low / 2)
        factor, ordered = math.ldexp(1.0, -max(exponent, -1000)), self.sample.ordered
        return Scaling(factor, ordered[len(ordered) // 2] * factor if len(ordered) else 0.0)

    def search(self, probabilities: Sequence[float], sharing: int) -> QuantileSearch:
        return QuantileSearch(probabilities, sharing).narrowed(((self.sample,), np.zeros(0, int)))

    def bin_edges(self) -> Vector:
        """Equal bins. Whole numbers get the same number of values in each, or they would ripple."""
        low, high = self.range.low, self.range.high
        if low > high:
            return np.zeros(0)
        if self.whole and max(-low, high) < 2**52:
            span = int(high - low) + 1
            width = 1 if span <= MOST_UNIT_BINS else math.ceil(span / BINS)
            return low - 0.5 + width * np.arange(math.ceil(span / width) + 1.0)
        if low == high:
            return np.array([low, high])
        shares = np.arange(BINS + 1) / BINS
        return np.unique(np.clip(low * (1 - shares) + high * shares, low, high))


def finite(values: Values) -> Values:
    usable = np.isfinite(values)
    return values if usable.all() else values[usable]


@dataclass(frozen=True, eq=False)
class PairSums:
    """For each pair (i, j), sums over the rows that have both: 1, z_i, z_i² and z_i z_j."""

    scalings: Sequence[Scaling]
    sums: Matrix

    @classmethod
    def of(cls, scalings: Sequence[Scaling], columns: Sequence[Values]) -> Self:
        width, size = len(columns), len(columns[0]) if columns else 0
        sums, step = np.zeros((4, width, width)), max(PRODUCT_CELLS // max(width, 1), 1024)
        for start in range(0, size, step):
            z = np.empty((width, min(step, size - start)))
            for row, column, (factor, centre) in zip(z, columns, scalings, strict=True):
                np.multiply(column[start : start + step], factor, out=row, dtype=float)
                row -= centre
            _add_products(sums, z)
        return cls(scalings, sums)

    def merge(self, other: Self) -> Self:
        return replace(self, sums=self.sums + other.sums)

    @property
    def counts(self) -> Matrix:
        return self.sums[0]  # type: ignore[no-any-return]

    def means_and_stds(self) -> tuple[Vector, Vector]:
        counts, totals, squares, _ = self.sums.diagonal(axis1=1, axis2=2)
        factors, centres = np.reshape(self.scalings, (-1, 2)).T
        with np.errstate(all="ignore"):
            variances = np.maximum(squares - totals**2 / counts, 0) / (counts - 1)
            return (centres + totals / counts) / factors, np.sqrt(variances) / factors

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


def _add_products(sums: Matrix, z: Matrix) -> None:
    """Only a column with gaps needs products with its mask; for the others they are plain sums."""
    with np.errstate(invalid="ignore"):
        totals, counts = z.sum(axis=1), np.full(len(z), float(z.shape[1]))
    full = np.isfinite(totals)
    if not full.all():
        present = np.isfinite(z)
        np.copyto(z, 0.0, where=~present)
        ones = present.astype(float)
        totals, counts, masks = z.sum(axis=1), ones.sum(axis=1), ones[~full].T
        for total, terms in zip(sums[:3], (ones, z, z * z), strict=True):
            total[:, ~full] += np.dot(terms, masks)
    products = np.dot(z, z.T)
    sums[:3] += np.array([counts, totals, products.diagonal()])[:, :, None] * full
    sums[3] += products
