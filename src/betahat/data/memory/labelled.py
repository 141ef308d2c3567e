"""A text column in memory: small codes, and distinct labels that alone are examined as text."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import Cells, Codes, Column, GapMarks, Kind
from betahat.data.cells.kinds import Spelling, TextColumn
from betahat.data.cells.survey import TRUTH, Place, gap_spellings
from betahat.data.memory.stored import Stored
from betahat.data.options import Reading
from betahat.errors import Note
from betahat.lazy import cached_property

MOST_WORDS = 4096
# Words with at most one number after them, which no rule reads as a number or a date.
WORDS = re.compile(r"(?!원)[A-Za-z가-힣]+(?:[ _-][A-Za-z가-힣]+)*(?:[ _-]?[0-9]+)?")


@dataclass(frozen=True, eq=False)
class _Lookup:
    """The cell that each label stands for, with a gap last for the code -1."""

    cells: Cells
    marks: dict[int, GapMarks]


class Labelled(Stored):
    """`declared` labels are categories whatever they look like; `ordered` ones keep their order."""

    place: Place
    """Where the row at a position is, for an error message. Its source sets it."""

    def __init__(
        self,
        name: str,
        codes: NDArray[np.signedinteger[Any]],
        labels: pl.Series,
        reading: Reading,
        *,
        declared: bool = False,
        ordered: bool = False,
    ) -> None:
        codes.setflags(write=False)
        self.name = name
        self._codes = codes
        self._labels = labels
        self._reading = reading
        self._declared = declared
        self._ordered = ordered
        self._lookups: dict[Column, _Lookup] = {}

    def column(self, as_levels: bool) -> Column:
        if self._ordered:
            levels = self._words or self._levels()
            return Column(self.name, Kind.TEXT, tuple(levels))
        if self._declared or self._words:
            return Column(self.name, Kind.TEXT)
        return self._examined.column(as_levels=as_levels)

    def prepare(self, column: Column) -> None:
        if column not in self._lookups and not self._is_plain(column):
            self._lookups[column] = self._lookup(self._spelling(column))

    def cells(self, rows: slice, column: Column) -> Cells:
        if self._is_plain(column):
            return Codes(self._codes[rows], self._words)
        return self._lookups[column].cells[self._codes[rows]]

    def marks(self, rows: slice, column: Column) -> GapMarks | None:
        if self._is_plain(column):
            return None
        found: GapMarks = Counter()
        for code, marks in self._lookups[column].marks.items():
            found += Counter(dict.fromkeys(marks, int(np.count_nonzero(self._codes[rows] == code))))
        return found

    def notes(self, column: Column) -> list[Note]:
        unexamined = self._is_plain(column) or self._is_declared(column)
        return [] if unexamined else self._examined.notes(column)

    def original(self, rows: slice) -> pl.Series:
        return self._with_gap.gather(self._codes[rows].astype(np.int64))

    @cached_property
    def _with_gap(self) -> pl.Series:
        return self._labels.extend_constant(None, 1)

    @cached_property
    def _words(self) -> list[str]:
        """The labels, if they are plain words that leave nothing to decide, as most are."""
        if len(self._labels) > MOST_WORDS or self._reading.case == "merge":
            return []
        labels: list[str] = self._labels.to_list()
        folded = {label.lower() for label in labels}
        special = (*gap_spellings(self._reading, text=False), *TRUTH, "inf", "infinity")
        distinct = len(folded) == len(labels) and folded.isdisjoint(map(str.lower, special))
        return labels if distinct and all(map(WORDS.fullmatch, labels)) else []

    @cached_property
    def _examined(self) -> TextColumn:
        counts = np.bincount(self._codes.astype(np.intp) + 1, minlength=len(self._labels) + 1)[1:]
        used = np.flatnonzero(counts)
        codes, place = self._codes, self.place
        examined = TextColumn(self.name, self._reading)
        examined.add(
            self._labels.gather(used),
            lambda position: place(int(np.argmax(codes == used[position]))),
            pl.Series(counts[used]),
        )
        return examined

    def _is_plain(self, column: Column) -> bool:
        return column.kind is Kind.TEXT and bool(self._words)

    def _is_declared(self, column: Column) -> bool:
        return column.kind is Kind.TEXT and self._declared and self._reading.case != "merge"

    def _spelling(self, column: Column) -> Spelling:
        if self._is_declared(column):
            return Spelling(self.name, Kind.TEXT, self._reading)
        return self._examined.spelling(column)

    def _levels(self) -> list[str]:
        cells: Any = self._spelling(Column(self.name, Kind.TEXT)).cells(self._labels, Counter())
        return list(cells.labels)

    def _lookup(self, spelling: Spelling) -> _Lookup:
        cells = spelling.cells(self._with_gap, Counter())
        gaps = cells.codes < 0 if isinstance(cells, Codes) else np.isnan(cells)
        marks: dict[int, GapMarks] = {}
        for code in map(int, np.flatnonzero(gaps[:-1])):
            spelling.cells(self._labels.slice(code, 1), marks.setdefault(code, Counter()))
        return _Lookup(cells, {code: found for code, found in marks.items() if found})
