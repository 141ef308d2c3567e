"""Counts of a column's values, and of how the columns' gaps fall together, as states that merge."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from betahat.data.blocks import Codes
from betahat.design.levels import count_codes
from betahat.numerics.arrays import Indices, Mask, Values

MOST_DISTINCT = 10_000
"""Past this many, a column's distinct values are no longer kept, so that memory stays bounded."""


@dataclass(frozen=True, eq=False)
class Frequencies:
    """Distinct values in order, with how often each occurs."""

    values: Values
    counts: Indices

    def merge(self, other: Self) -> Self | None:
        values, positions = np.unique(np.append(self.values, other.values), return_inverse=True)
        if len(values) > MOST_DISTINCT:
            return None
        counts = np.bincount(positions, np.append(self.counts, other.counts), len(values))
        return type(self)(values, counts.astype(np.intp))


@dataclass(frozen=True, eq=False)
class ColumnCounts:
    """One column's cells that are not gaps."""

    count: int
    frequencies: Frequencies | None
    repeats: int
    """The cells that equal an earlier one of their own block."""
    infinite: int = 0

    @classmethod
    def of_codes(cls, cells: Codes) -> Self:
        codes = np.flatnonzero(counts := count_codes(cells))
        count, frequencies = int(counts.sum()), None
        if len(codes) <= MOST_DISTINCT:
            labels = np.array([cells.labels[code] for code in codes.tolist()], object)
            order = np.argsort(labels)
            frequencies = Frequencies(labels[order], counts[codes[order]])
        return cls(count, frequencies, count - len(codes))

    @classmethod
    def of_numbers(cls, ordered: Values, infinite: int) -> Self:
        """`ordered` are the finite ones."""
        is_new = np.ones(len(ordered), dtype=bool)
        np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
        distinct, frequencies = int(np.count_nonzero(is_new)), None
        if distinct <= MOST_DISTINCT:
            starts = np.flatnonzero(is_new)
            frequencies = Frequencies(ordered[starts], np.diff(starts, append=len(ordered)))
        return cls(len(ordered) + infinite, frequencies, len(ordered) - distinct, infinite)

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.count + other.count,
            self.frequencies and other.frequencies and self.frequencies.merge(other.frequencies),
            self.repeats + other.repeats,
            self.infinite + other.infinite,
        )

    @property
    def distinct(self) -> int | None:
        return len(self.frequencies.values) if self.frequencies else None


def count_rows(size: int, gaps: Mapping[str, Mask]) -> tuple[int, int, Counter[str]]:
    """All rows, the complete ones, and for each column those that are complete but for it."""
    per_row = sum(gaps.values(), np.zeros(size, np.int32))
    alone = per_row == 1
    lost = Counter({name: int(np.count_nonzero(own & alone)) for name, own in gaps.items()})
    return size, int(np.count_nonzero(per_row == 0)), lost
