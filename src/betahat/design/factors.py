"""Factors with up to millions of levels, each of which has a number."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, repeat
from typing import Any, Self

import numpy as np

from betahat.data.blocks import Cells, Codes
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.kinds import kind_of
from betahat.design.levels import label, occurring
from betahat.formula import Term
from betahat.lazy import cached_property
from betahat.numerics.arrays import Indices, Values

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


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
        runs = []
        for _, own in groupby(pieces, lambda piece: id(piece.labels)):
            run = list(own)
            present, codes = occurring(np.concatenate([piece.codes for piece in run]))
            runs.append(Codes(codes, [*map(run[0].labels.__getitem__, present.tolist())]))
        # Not NumPy's own strings: sorting those can crash the process when they come in runs.
        labels = sorted(dict.fromkeys(chain.from_iterable(each.labels for each in runs)))
        numbering = cls(np.array(labels, dtype=object))
        return numbering, np.concatenate(list(map(numbering, runs)))

    def __len__(self) -> int:
        return len(self.keys)

    def __call__(self, cells: Cells) -> Indices:
        if isinstance(cells, Codes):
            labels, lookup = self._latest[0]
            if labels is not cells.labels or len(lookup) != len(labels) + 1:
                lookup = np.array([*map(self._places.get, cells.labels, repeat(-1)), -1])
                self._latest[0] = cells.labels, lookup
            return lookup.take(cells.codes)  # type: ignore[no-any-return]
        if self._table is not None:
            with np.errstate(invalid="ignore"):
                whole = cells.astype(np.intp, copy=False)
            numbers: Indices = self._table.take(whole - (int(self.keys[0]) - 1), mode="clip")
            return np.where(whole == cells, numbers, -1) if cells.dtype.kind == "f" else numbers
        numbers = self._hashed.take(self._hashes(cells))
        missed = np.flatnonzero(self.keys.take(numbers) != cells)
        at = np.searchsorted(self.keys, cells[missed]).clip(max=len(self) - 1)
        numbers[missed] = np.where(self.keys[at] == cells[missed], at, -1)
        return numbers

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

    def _hashes(self, values: Values) -> Indices:
        """Fibonacci hashing, into at least four times as many slots as there are keys."""
        mixed = values.astype(float).view(np.uint64).byteswap() * _GOLDEN
        return (mixed >> np.uint64(62 - len(self).bit_length())).view(np.intp)

    @cached_property
    def _hashed(self) -> Indices:
        """The number of one key in each slot. A search finds the few that it displaced."""
        slots = np.zeros(4 << len(self).bit_length(), dtype=np.intp)
        slots[self._hashes(self.keys)] = np.arange(len(self))
        return slots


# A column's distinct values, and the number of each of its cells.
Numbered = tuple[Numbering, Indices]


@dataclass(frozen=True, eq=False)
class Factor:
    """One column, or several crossed. Each of `pairs` numbers the levels so far with one more."""

    columns: Sequence[Numbering]
    pairs: Sequence[Numbering] = ()

    @classmethod
    def of(cls, numbered: Sequence[Numbered]) -> tuple[Self, Indices]:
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

    def state(self) -> list[list[Values]]:
        return [[each.keys for each in part] for part in (self.columns, self.pairs)]

    def __len__(self) -> int:
        return len((self.pairs or self.columns)[-1])

    def __call__(self, columns: Sequence[Cells]) -> Indices:
        numbers = self.columns[0](columns[0])
        for numbering, cells, pair in zip(self.columns[1:], columns[1:], self.pairs, strict=True):
            own = numbering(cells)
            numbers = pair(np.where(own < 0, -1, numbers * len(numbering) + own))
        return numbers

    def keeping(self, levels: Indices) -> Self:
        if not self.pairs:
            return type(self)([Numbering(self.columns[0].keys[levels])])
        return type(self)(self.columns, [*self.pairs[:-1], Numbering(self.pairs[-1].keys[levels])])

    def labels(self, design: Design, term: Term, joint: str, of: Any = slice(None)) -> list[str]:
        """The names `of` these levels: those of their columns' values, with `joint` between."""
        keys, numbers = [], np.arange(len(self))[of]
        for numbering, pair in zip(self.columns[:0:-1], self.pairs[::-1], strict=True):
            numbers, own = np.divmod(pair.keys[numbers], len(numbering))
            keys.append(numbering.keys[own])
        keys.append(self.columns[0].keys[numbers])
        kinds = (kind_of(v.expression, design.recipe.columns) for v in term.variables)
        pairs = zip(keys[::-1], kinds, strict=True)
        labels = [[label(key, kind) for key in own.tolist()] for own, kind in pairs]
        return list(map(joint.join, zip(*labels, strict=True)))


def term_cells(design: Design, frame: Frame, term: Term, *, strict: bool = True) -> list[Cells]:
    """The columns of a term that groups the rows."""
    evaluator = design.evaluator(frame, strict=strict)
    return [evaluator.value(v.expression) for v in term.variables]
