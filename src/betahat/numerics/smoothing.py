"""A local regression through all rows, from sums in narrow bins that merge."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

_BINS = 2048
_STEPS = 30


@dataclass(frozen=True, eq=False)
class Trend:
    """The sums of w, w x and w y in bins of x.

    Bin i is [i, i + 1) times 2 ** `exponent`, so any two grids nest and no range need be known
    beforehand.
    """

    exponent: int
    bins: NDArray[np.int64]
    sums: NDArray[np.float64]
    count: int

    @classmethod
    def of(cls, x: NDArray[Any], y: NDArray[Any], weights: NDArray[Any] | None = None) -> Self:
        """Rows where `x` or `y` is not finite are left out."""
        if not np.isfinite(x.sum() + y.sum()):
            known = np.isfinite(x) & np.isfinite(y)
            x, y, weights = x[known], y[known], None if weights is None else weights[known]
        if not len(x):
            return cls(-1074, np.zeros(0, np.int64), np.zeros((3, 0)), 0)
        low, high = float(x.min()), float(x.max())
        narrowest = max((high - low) / (2 * _BINS), max(-low, high) * 2.0**-50, 1e-300)
        exponent = math.frexp(narrowest)[1] - 1
        scaled = np.multiply(x, 2.0**-exponent, dtype=float)
        bins = np.floor(scaled, out=scaled).astype(np.int64)
        terms = (None, x, y) if weights is None else (weights, weights * x, weights * y)
        return cls._summed(exponent, bins, terms, len(x))._coarsened()

    def merge(self, other: Self) -> Self:
        if not (self.count and other.count):
            return self if self.count else other
        exponent = max(self.exponent, other.exponent)
        bins = np.concatenate([t.bins >> min(exponent - t.exponent, 63) for t in (self, other)])
        sums = np.hstack([self.sums, other.sums])
        return type(self)(exponent, bins, sums, self.count + other.count)._coarsened()

    def curve(self, span: float | None = None) -> tuple[Vector, Vector]:
        """Cleveland's local lines, each fitted with tricube weights to the nearest `span` of rows.

        By default the span narrows as the rows grow in number.
        """
        weight = self.sums[0]
        x, y = self.sums[1:] / weight
        if len(x) < 5:
            return x, y
        span = span or float(np.clip(2 * self.count**-0.2, 0.15, 2 / 3))
        share = np.r_[0, np.cumsum(weight)] / weight.sum()
        quantiles = np.interp(np.linspace(0, 1, _STEPS), share[1:], x)
        evenly = np.linspace(x[0], x[-1], _STEPS)
        at = x[np.unique(np.searchsorted(x, np.r_[quantiles, evenly]).clip(max=len(x) - 1))]
        offsets = (x - at[:, None]) / _reach(x, share, at, span)[:, None]
        near = np.maximum(1 - np.abs(offsets * offsets * offsets), 0)
        local = near * near * near * weight
        local /= local.sum(axis=1, keepdims=True)
        centre = np.einsum("ij,ij->i", local, offsets)
        offsets -= centre[:, None]
        variance = np.einsum("ij,ij,ij->i", local, offsets, offsets)
        slope = np.dot(local * offsets, y) / np.where(variance > 1e-10, variance, np.inf)
        return at, np.dot(local, y) - slope * centre

    @classmethod
    def _summed(cls, exponent: int, bins: NDArray[np.int64], terms: Any, count: int) -> Self:
        first = bins.min()
        index = bins - first
        sums = np.array([np.bincount(index, term) for term in terms], dtype=float)
        filled = np.flatnonzero(sums[0] > 0)
        return cls(exponent, filled + first, sums[:, filled], count if len(filled) else 0)

    def _coarsened(self) -> Self:
        if not self.count:
            return self
        low, high, shift = int(self.bins.min()), int(self.bins.max()), 0
        while (high >> shift) - (low >> shift) >= _BINS:
            shift += 1
        return self._summed(self.exponent + shift, self.bins >> shift, self.sums, self.count)


def _reach(x: Vector, share: Vector, at: Vector, span: float) -> Vector:
    """How far from each point one must go to take in `span` of the weight, by bisection."""
    short, long = np.zeros(len(at)), np.full(len(at), x[-1] - x[0])
    for _ in range(20):
        middle = (short + long) / 2
        inside = share[x.searchsorted(at + middle, "right")] - share[x.searchsorted(at - middle)]
        enough = inside >= span
        short, long = np.where(enough, short, middle), np.where(enough, middle, long)
    return long
