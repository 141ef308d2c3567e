"""A table in memory as a source: views of its columns in blocks, converted where they are read."""

import re
import unicodedata
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from betahat.data.blocks import (
    Block,
    Cells,
    Codes,
    Column,
    GapMarks,
    Kind,
    Part,
    Source,
    rows_per_block,
)
from betahat.data.cells.conversion import IN_DIGITS
from betahat.data.cells.evidence import Place
from betahat.data.cells.notes import cell_notes
from betahat.data.memory.borrowed import TILE_ROWS, Fingerprint, contiguous
from betahat.data.memory.stored import ALL, Stored, numbered_row
from betahat.data.memory.vectors import store
from betahat.data.options import Reading
from betahat.data.table.screening import may_start_with_total
from betahat.data.table.totals import END_ROWS, totals_in_memory
from betahat.errors import DataError, Note
from betahat.messages import Text, some

COPIED_ROWS = 4096
COPIED_CELLS = 1 << 19
"""A table within either limit is copied, so that nothing the caller does later can reach it."""
UNDIVIDED_CELLS = 3 << 19
"""Up to here, a second block costs more in Python than its thread saves."""

UNNAMED_INDEX = re.compile(r"|Unnamed: 0|__index_level_\d+__")


class MemorySource(Source):
    """Equally long columns, each examined when it is first asked for."""

    writable = False
    """Whether the caller can write to single cells, as in a bare NumPy array."""
    is_matrix = False
    """Whether it holds `y` and `X`, in which a number such as 202106 is never a month."""

    def __init__(self, names: Sequence[Any], rows: int, reading: Reading) -> None:
        self._names = [n if type(n) is str and n.isascii() else column_name(n) for n in names]
        self._positions = {name: position for position, name in enumerate(self._names)}
        self._rows = rows
        self._reading = reading
        self._small = rows <= COPIED_ROWS or rows * len(names) <= COPIED_CELLS
        self._stored: dict[str, Stored] = {}
        self._views: dict[Column, _View] = {}

    @abstractmethod
    def vector(self, position: int) -> Any:
        """The column at this position, as its own library holds it."""

    @property
    def names(self) -> Sequence[str]:
        return self._names

    @property
    def left_out(self) -> Mapping[str, Note]:
        return {
            name: Note("index_column", Text("reading.index_column", column=name), (name,))
            for name in {*self._names[:1], *self._names[-1:]}
            if UNNAMED_INDEX.fullmatch(name)
        }

    def column(self, name: str, *, as_levels: bool = False) -> Column:
        column = self._find(name).column(as_levels)
        return Column(name, Kind.NUMBER) if self.is_matrix and column.dates in IN_DIGITS else column

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        views = {column.name: self._view(column) for column in columns}
        edges = self._edges(list(views.values()))
        return [_Slice(slice(start, stop), views) for start, stop in pairwise(edges)]

    def _edges(self, views: Sequence["_View"]) -> list[int]:
        """Where the blocks start. They are equal and even in number, to keep two threads busy."""
        longest = rows_per_block(len(views))
        if self._rows <= longest and self._rows * len(views) <= UNDIVIDED_CELLS:
            return [0, self._rows]
        if all(view.stored.array is not None and not view.strided for view in views):
            # Views take no memory, and fewer blocks keep the threads waiting less for Python.
            longest *= 2
        blocks = 2 * -(-self._rows // (2 * longest))
        starts = (round(self._rows * i / blocks / TILE_ROWS) * TILE_ROWS for i in range(blocks))
        return [*sorted({start for start in starts if start < self._rows}), self._rows]

    def notes(self, columns: Sequence[Column], marks: GapMarks) -> list[Note]:
        readers = [(self._find(column.name).reader, column) for column in columns]
        notes = cell_notes([(r, column) for r, column in readers if r], columns, marks)
        return self._totals_notes(columns) + notes

    def _totals_notes(self, columns: Sequence[Column]) -> list[Note]:
        """The caller sees and filters a table in memory, so its totals are named but kept."""
        numeric = [column for column in columns if column.kind is Kind.NUMBER][:6]
        if self._reading.totals == "keep" or self._rows < 4 or not numeric:
            return []
        views = [self._view(column) for column in numeric]

        def figures(rows: slice) -> Any:
            return [
                v.stored.cells(rows, v.column) if v.copy is None else v.copy[rows] for v in views
            ]

        ends = slice(END_ROWS), slice(None, -END_ROWS, -1)
        if not any(may_start_with_total(figures(end), min(len(views), 2)) for end in ends):
            return []
        if not (rows := totals_in_memory(figures, self._rows)):
            return []
        places = some([self._placer()(row) for row in rows[:5]], total=len(rows))
        return [Note("totals_among_rows", Text("layout.totals_in_memory", rows=places))]

    def place(self, block: Block, row: int) -> Text:
        return self._placer()(block.start + row)

    def _placer(self) -> Place:
        """It must not refer to the source: a cycle would keep the caller's table alive."""
        return numbered_row

    def originals(self) -> Iterator[pl.DataFrame]:
        names = distinct_names(self._names)
        stored = [self._as_it_is(name, position) for position, name in enumerate(names)]
        step = rows_per_block(len(names))
        for start in range(0, max(self._rows, 1), step):
            rows = slice(start, start + step)
            yield pl.DataFrame({column.name: column.original(rows) for column in stored})

    def _as_it_is(self, name: str, position: int) -> Stored:
        values = self.vector(position)
        try:
            return store(name, values, self._reading)
        except DataError:
            # No model can use such a column, but a file of results still shows it.
            cells = values.to_pylist() if hasattr(values, "to_pylist") else values
            return store(name, [None if c is None else str(c) for c in cells], self._reading)

    def _find(self, name: str) -> Stored:
        stored = self._stored.get(name)
        if stored is None:
            if name not in self._positions:
                raise DataError(Text("frames.no_column", column=name, columns=some(self._names)))
            if len(self._positions) < len(self._names) and self._names.count(name) > 1:
                raise DataError(Text("frames.duplicate_name", column=name))
            stored = store(name, self.vector(self._positions[name]), self._reading)
            stored.place = self._placer()
            self._stored[name] = stored
        return stored

    def _view(self, column: Column) -> "_View":
        view = self._views.get(column)
        if view is None:
            stored = self._find(column.name)
            stored.prepare(column)
            if self._small:
                view = _View(stored, column, _copied(stored.cells(ALL, column)), None)
            else:
                fingerprint = Fingerprint(column.name, self._rows, complete=self.writable)
                view = _View(stored, column, None, fingerprint)
            self._views[column] = view
        return view


def column_name(name: Any) -> str:
    """The levels of a hierarchical name are joined: `("temp", "max")` is `temp_max`."""
    if isinstance(name, tuple):
        return "_".join(filter(None, map(column_name, name)))
    return unicodedata.normalize("NFC", str(name))


def distinct_names(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """The names, with `_2`, `_3` and so on after those that are repeated or taken."""
    reserved = {*taken, *names}
    used = set(taken)
    distinct = []
    for name in names:
        candidate, number = name, 1
        while candidate in used or (number > 1 and candidate in reserved):
            number += 1
            candidate = f"{name}_{number}"
        used.add(candidate)
        distinct.append(candidate)
    return distinct


@dataclass(slots=True)
class _View:
    """A column read as one kind. Its cells are either copied, or watched by a fingerprint."""

    stored: Stored
    column: Column
    copy: Cells | None
    fingerprint: Fingerprint | None

    @property
    def strided(self) -> bool:
        array = self.stored.array
        return array is not None and self.column.kind is Kind.NUMBER and not array.flags.contiguous


class _LazyCells(Mapping[str, Cells]):
    """Cells that are converted by the thread that first asks for them."""

    def __init__(self, rows: slice, views: Mapping[str, _View]) -> None:
        self.rows = rows
        self._views = views
        self._cells: dict[str, Cells] = {}

    def __getitem__(self, name: str) -> Cells:
        view = self._views[name]
        if view.copy is not None:
            return view.copy[self.rows]
        if name not in self._cells:
            if view.strided:
                self._transpose()
            else:
                self._keep(name, view.stored.cells(self.rows, view.column))
        return self._cells[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._views)

    def __len__(self) -> int:
        return len(self._views)

    def __contains__(self, name: object) -> bool:
        return name in self._views

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def _transpose(self) -> None:
        strided: dict[str, Any] = {
            name: view.stored.cells(self.rows, view.column)
            for name, view in self._views.items()
            if view.strided
        }
        for name, cells in contiguous(strided).items():
            self._keep(name, cells)

    def _keep(self, name: str, cells: Cells) -> None:
        fingerprint = self._views[name].fingerprint
        if fingerprint and not isinstance(cells, Codes):
            cells.flags.writeable = False
            fingerprint.verify(self.rows.start, cells)
        self._cells[name] = cells


@dataclass(slots=True)
class _Slice:
    """One block of a table. Pickled, it holds its own cells and nothing else of the table."""

    rows: slice
    views: Mapping[str, _View]

    @property
    def size(self) -> int:
        return int(self.rows.stop - self.rows.start)

    def blocks(self) -> Iterator[Block]:
        marks: GapMarks = Counter()
        for view in self.views.values():
            if view.stored.reader and (found := view.stored.marks(self.rows, view.column)):
                marks.update(found)
        if self.size:
            cells = _LazyCells(self.rows, self.views)
            yield Block(self.size, cells, self.rows.start, marks, 1.0)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shipped, ([*self.blocks()],)


@dataclass(frozen=True)
class _Shipped:
    held: Sequence[Block]

    def blocks(self) -> Iterator[Block]:
        return iter(self.held)


def _copied(cells: Cells) -> Cells:
    if isinstance(cells, Codes):
        return cells
    cells = np.array(cells)
    cells.setflags(write=False)
    return cells
