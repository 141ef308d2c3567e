"""Sums over the rows that share a level, or a combination of levels, however many those are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from betahat.data.blocks import Cells, Codes
from betahat.design.factors import Factor, Numbered, Numbering
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.numerics.grouped import grouped_sums, is_sparse

# So many numbers are held as they come, before the lines of equal cells are first added up.
_HELD_NUMBERS = 1 << 23


@dataclass(frozen=True, eq=False)
class CellTable:
    """The cells of a cross-table, each with its sums. A cell may stand in several lines.

    A piece has columns that name each line's cell, and a vector over its lines for each sum.
    Where most sums are 0, those vectors may be the rows of a sparse matrix.
    """

    pieces: list[tuple[Sequence[Cells], Any]]
    limit: int = 0

    def merge(self, other: Self) -> Self:
        limit = max(self.limit, other.limit, _HELD_NUMBERS)
        both = type(self)(self.pieces + other.pieces, limit)
        if both._numbers <= limit:
            return both
        if both._has_repeats:
            columns, sums = both.pooled()
            both = type(self)([([each.cells(own) for each, own in columns], sums)])
        # Pooling at every block would take as many steps as cells times blocks.
        return type(self)(both.pieces, 4 * both._numbers)

    @property
    def lines(self) -> int:
        return sum(len(sums[0]) for _, sums in self.pieces)

    def columns(self) -> list[Numbered]:
        """Each column numbered, over all lines."""
        return list(map(Numbering.of, zip(*(cells for cells, _ in self.pieces), strict=True)))

    def sums(self) -> Iterator[Vector]:
        """Each sum, over all lines."""
        return map(np.concatenate, zip(*(sums for _, sums in self.pieces), strict=True))

    def pooled(self) -> tuple[list[Numbered], Matrix]:
        """The same with one line for each cell, in the order of their `Factor`."""
        factor, cells = Factor.of(columns := self.columns())
        sums = grouped_sums(cells, len(factor), [sums for _, sums in self.pieces])
        line = _one_of_each(cells, len(factor))
        return [(numbering, own[line]) for numbering, own in columns], sums

    @property
    def _has_repeats(self) -> bool:
        """Judged on some levels. A panel with a row for each unit and period has none."""
        columns = self.columns()
        lines = np.flatnonzero(columns[0][1] & 15 == 0)
        cells, _ = Factor.of([(numbering, own[lines]) for numbering, own in columns])
        return len(cells) < 0.9 * len(lines)

    @property
    def _numbers(self) -> int:
        return sum(
            sums.nnz if is_sparse(sums) else len(sums[0]) * (len(cells) + len(sums))
            for cells, sums in self.pieces
        )


def cells_in(columns: Sequence[Any]) -> tuple[list[Cells], Indices, int]:
    """The combinations that occur in a block's columns, each row's place among them, how many."""
    plain = [own.codes if isinstance(own, Codes) else own for own in columns]
    factor, places = Factor.of([Numbering.of([own]) for own in plain])
    rows = _one_of_each(places, len(factor))
    return [own[rows] for own in columns], places, len(factor)


def _one_of_each(numbers: Indices, count: int) -> Indices:
    places = np.empty(count, dtype=np.intp)
    places[numbers] = np.arange(len(numbers))
    return places
