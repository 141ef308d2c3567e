"""The first look at the rows: counts, ranges and gaps, as states that merge."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from betahat.data.blocks import Block, Codes
from betahat.numerics.summaries import Range

MOST_DISTINCT = 10_000
"""Past this many, a column's distinct values are no longer kept, so that memory stays bounded."""


@dataclass(frozen=True, eq=False)
class Frequencies:
    """Distinct values in order, with how often each occurs."""

    values: NDArray[Any]
    counts: NDArray[np.int64]

    def merge(self, other: Self) -> Self | None:
        values, positions = np.unique(np.append(self.values, other.values), return_inverse=True)
        if len(values) > MOST_DISTINCT:
            return None
        counts = np.bincount(positions, np.append(self.counts, other.counts), len(values))
        return type(self)(values, counts.astype(np.int64))

    def quantiles(self, probabilities: Sequence[float]) -> NDArray[np.float64]:
        """By R's default rule."""
        ends = np.cumsum(self.counts)
        places = np.multiply(probabilities, ends[-1] - 1)
        ranks = [np.floor(places), np.ceil(places)]
        low, high = self.values[ends.searchsorted(ranks, "right")].astype(float)
        return np.asarray(low + (high - low) * (places % 1))


@dataclass(frozen=True, eq=False)
class ColumnCounts:
    """One column's cells that are not gaps."""

    count: int
    frequencies: Frequencies | None
    repeats: int = 0
    """Labels or whole numbers that equal an earlier one of their own block."""
    infinite: int = 0
    whole: bool = True
    total: float = 0.0
    range: Range = field(default_factory=Range)

    @classmethod
    def of_codes(cls, cells: Codes) -> Self:
        codes, counts = _distinct(cells.codes[cells.codes >= 0])
        count = int(counts.sum())
        if len(codes) > MOST_DISTINCT:
            return cls(count, None, count - len(codes))
        labels = np.array([cells.labels[code] for code in codes.tolist()], object)
        order = np.argsort(labels)
        return cls(count, Frequencies(labels[order], counts[order]), count - len(codes))

    @classmethod
    def of_numbers(cls, present: NDArray[Any]) -> Self:
        values = finite(present)
        whole = values.dtype.kind != "f" or bool((values == np.rint(values)).all())
        frequencies, repeats = None, 0
        # Sorting a whole block of measurements is wasted where its start has too many already.
        if whole or len(_distinct(values[: MOST_DISTINCT * 3 // 2])[0]) <= MOST_DISTINCT:
            distinct, counts = _distinct(values)
            repeats = len(values) - len(distinct)
            frequencies = Frequencies(distinct, counts) if len(distinct) <= MOST_DISTINCT else None
        infinite = len(present) - len(values)
        with np.errstate(over="ignore", invalid="ignore"):
            total = float(values.sum(dtype=float))
        return cls(len(present), frequencies, repeats, infinite, whole, total, Range.of(values))

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.count + other.count,
            self.frequencies and other.frequencies and self.frequencies.merge(other.frequencies),
            self.repeats + other.repeats,
            self.infinite + other.infinite,
            self.whole and other.whole,
            self.total + other.total,
            self.range.merge(other.range),
        )

    @property
    def has_numbers(self) -> bool:
        return self.range.low <= self.range.high

    @property
    def distinct(self) -> int | None:
        return len(self.frequencies.values) if self.frequencies else None


@dataclass(frozen=True, eq=False)
class Census:
    """Every column's tally, and how their gaps fall together."""

    rows: int
    complete_rows: int
    tallies: dict[str, ColumnCounts]
    rows_lost: Counter[str]

    @classmethod
    def of(cls, names: Sequence[str], block: Block) -> Self:
        tallies, gapped = {}, {}
        for name in names:
            cells = block.cells[name]
            if isinstance(cells, Codes):
                gaps, tallies[name] = cells.codes < 0, ColumnCounts.of_codes(cells)
            else:
                gaps = np.isnan(cells)
                tallies[name] = ColumnCounts.of_numbers(cells[~gaps] if gaps.any() else cells)
            if tallies[name].count < block.size:
                gapped[name] = gaps
        per_row = sum(gapped.values(), np.zeros(block.size, np.int32))
        alone = per_row == 1
        lost = Counter({name: int(np.count_nonzero(gaps & alone)) for name, gaps in gapped.items()})
        return cls(block.size, int(np.count_nonzero(per_row == 0)), tallies, lost)

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.rows + other.rows,
            self.complete_rows + other.complete_rows,
            {name: tally.merge(other.tallies[name]) for name, tally in self.tallies.items()},
            self.rows_lost + other.rows_lost,
        )


def finite(values: NDArray[Any]) -> NDArray[Any]:
    usable = np.isfinite(values)
    return values if usable.all() else values[usable]


def _distinct(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    # NumPy's vectorized sort needs at least 32 bits.
    widened = (
        values.astype(np.int32) if values.dtype.kind in "iub" and values.itemsize < 4 else values
    )
    return np.unique(widened, return_counts=True)
