"""Factors with up to millions of levels, and the table of the combinations that occur."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, Self

import numpy as np

from betahat.data.blocks import Cells, Codes
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.levels import distinct, occurring
from betahat.lazy import cached_property
from betahat.numerics.arrays import Indices, Mask, Values, Vector

# So many rows of a table are held as they come, before equal ones are first pooled.
_HELD_ROWS = 1 << 20


@dataclass(frozen=True, eq=False)
class Numbering:
    """Sorted `keys`, which are numbers or Python strings. Any other cell has the number -1."""

    keys: Values
    _latest: list[Any] = field(default_factory=lambda: [((), np.array([-1]))], init=False)
    """The labels last seen and their numbers. The blocks of a table in memory share theirs."""

    @classmethod
    def of(cls, pieces: Sequence[Any]) -> tuple[Self, Indices]:
        """For a column in pieces without gaps, and the number of each of its cells."""
        if not isinstance(pieces[0], Codes):
            keys, numbers = occurring(np.concatenate(pieces) if len(pieces) > 1 else pieces[0])
            return cls(keys), numbers
        labels = set().union(*{id(piece.labels): piece.labels for piece in pieces}.values())
        every = cls(np.array(sorted(labels), dtype=object))
        present, numbers = occurring(np.concatenate([every(piece) for piece in pieces]))
        return every if len(present) == len(every) else cls(every.keys[present]), numbers

    def __len__(self) -> int:
        return len(self.keys)

    def __call__(self, cells: Cells) -> Indices:
        if isinstance(cells, Codes):
            labels, lookup = self._latest[0]
            if labels is not cells.labels or len(lookup) != len(labels) + 1:
                lookup = np.array([*map(self._places.get, cells.labels, repeat(-1)), -1])
                self._latest[0] = cells.labels, lookup
        elif self._table is not None:
            with np.errstate(invalid="ignore"):
                whole = cells.astype(np.intp, copy=False)
            numbers: Indices = self._table.take(whole - (int(self.keys[0]) - 1), mode="clip")
            return np.where(whole == cells, numbers, -1) if cells.dtype.kind == "f" else numbers
        else:
            values, codes = distinct(cells)
            at = np.searchsorted(self.keys, values).clip(max=len(self) - 1)
            lookup, cells = (
                np.append(np.where(self.keys[at] == values, at, -1), -1),
                Codes(codes, ()),
            )
        return lookup.take(cells.codes)  # type: ignore[no-any-return]

    def cells(self, numbers: Indices) -> Cells:
        is_text = self.keys.dtype == object
        return Codes(numbers, self.keys.tolist()) if is_text else self.keys[numbers]

    @cached_property
    def _places(self) -> dict[str, int]:
        return dict(zip(self.keys.tolist(), range(len(self)), strict=True))

    @cached_property
    def _table(self) -> Indices | None:
        """For whole keys that lie close: the number of each value from one below to one above."""
        low, high = self.keys[0].item(), self.keys[-1].item()
        if high - low > 16 * len(self) + 4096 or max(-low, high) >= 2**53:
            return None
        if ((whole := self.keys.astype(np.intp)) != self.keys).any():
            return None
        table = np.full(int(high - low) + 3, -1)
        table[whole - (int(low) - 1)] = np.arange(len(self))
        return table


@dataclass(frozen=True, eq=False)
class Factor:
    """One column, or several crossed. Each of `pairs` numbers the levels so far with one more."""

    columns: Sequence[Numbering]
    pairs: Sequence[Numbering] = ()

    @classmethod
    def of(cls, numbered: Sequence[tuple[Numbering, Indices]]) -> tuple[Self, Indices]:
        numbers, pairs = numbered[0][1], []
        for numbering, own in numbered[1:]:
            pair, numbers = Numbering.of([numbers * len(numbering) + own])
            pairs.append(pair)
        return cls([numbering for numbering, _ in numbered], pairs), numbers

    @classmethod
    def restored(cls, state: Sequence[Sequence[list[Any]]]) -> Self:
        def numbering(keys: list[Any]) -> Numbering:
            return Numbering(np.array(keys, dtype=object if isinstance(keys[0], str) else None))

        return cls(*([numbering(keys) for keys in part] for part in state))

    def state(self) -> list[list[list[Any]]]:
        return [[each.keys.tolist() for each in part] for part in (self.columns, self.pairs)]

    def __len__(self) -> int:
        return len((self.pairs or self.columns)[-1])

    def __call__(self, columns: Sequence[Cells]) -> Indices:
        numbers = self.columns[0](columns[0])
        for numbering, cells, pair in zip(self.columns[1:], columns[1:], self.pairs, strict=True):
            own = numbering(cells)
            numbers = pair(np.where(own < 0, -1, numbers * len(numbering) + own))
        return numbers

    def keeping(self, levels: Mask) -> Self:
        if not self.pairs:
            return type(self)([Numbering(self.columns[0].keys[levels])])
        return type(self)(self.columns, [*self.pairs[:-1], Numbering(self.pairs[-1].keys[levels])])

    def keys(self) -> list[Values]:
        """The value that each column has at each level."""
        found, numbers = [], np.arange(len(self))
        for numbering, pair in zip(self.columns[:0:-1], self.pairs[::-1], strict=True):
            numbers, own = np.divmod(pair.keys[numbers], len(numbering))
            found.append(numbering.keys[own])
        return [self.columns[0].keys[numbers], *found[::-1]]


def absorbed_cells(design: Design, frame: Frame, *, strict: bool = True) -> list[list[Cells]]:
    """The columns of each absorbed term."""
    evaluator = design.evaluator(frame, strict=strict)
    return [[evaluator.value(v.expression) for v in t.variables] for t in design.formula.absorbed]


def level_numbers_of(factors: Sequence[Factor], design: Design, frame: Frame) -> list[Indices]:
    cells = absorbed_cells(design, frame, strict=False)
    return [factor(columns) for factor, columns in zip(factors, cells, strict=True)]


@dataclass(frozen=True, eq=False)
class CellTable:
    """The cells of a cross-table, each with named sums. A cell may stand in several lines.

    A piece has a value of each column for each line. Without the sum `rows`, a line is one row.
    """

    pieces: list[tuple[Sequence[Cells], Mapping[str, Vector]]]
    lines: int
    limit: int = _HELD_ROWS

    def merge(self, other: Self) -> Self:
        limit = max(self.limit, other.limit)
        both = type(self)(self.pieces + other.pieces, self.lines + other.lines, limit)
        return both._pooled() if both.lines > limit else both

    def joined(self) -> tuple[list[tuple[Numbering, Indices]], dict[str, Vector]]:
        """Each column numbered, and the sums."""
        columns = list(map(Numbering.of, zip(*(cells for cells, _ in self.pieces), strict=True)))
        sums = {
            name: np.concatenate(
                [own[name] if name in own else np.ones(_length(c[0])) for c, own in self.pieces]
            )
            for name in {name for _, own in self.pieces for name in own}
        }
        return columns, sums

    def _pooled(self) -> Self:
        columns, sums = self.joined()
        cells, numbers = Factor.of(columns)
        if 2 * len(cells) > self.lines:
            # Little would be gained, as in a panel with a row for each unit and period.
            return type(self)(self.pieces, self.lines, 16 * self.lines)
        line = np.empty(len(cells), dtype=np.intp)
        line[numbers] = np.arange(self.lines)
        pooled: dict[str, Any] = {
            name: np.bincount(numbers, sums.get(name)) * 1.0 for name in {"rows", *sums}
        }
        piece = [numbering.cells(own[line]) for numbering, own in columns], pooled
        return type(self)([piece], len(cells), max(_HELD_ROWS, 3 * len(cells)))


def _length(cells: Cells) -> int:
    return len(cells.codes if isinstance(cells, Codes) else cells)
