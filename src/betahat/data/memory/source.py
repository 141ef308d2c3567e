"""A table in memory as a source: views of its columns in blocks, converted where they are read."""

import re
import unicodedata
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from betahat.data.cells.kinds import gap_notes
from betahat.data.memory.borrowed import TILE_ROWS, Fingerprint, contiguous
from betahat.data.memory.labelled import Labelled
from betahat.data.memory.stored import ALL, Stored, WithGapCodes
from betahat.data.memory.vectors import store
from betahat.data.options import Reading
from betahat.errors import DataError, Note
from betahat.messages import Text, some

COPIED_ROWS = 4096
COPIED_CELLS = 1 << 19
"""A table within either limit is copied, so that nothing the caller does later can reach it."""

UNNAMED_INDEX = re.compile(r"|Unnamed: 0|__index_level_\d+__")


class MemorySource(Source):
    """Equally long columns, each examined when it is first asked for."""

    writable = False
    """Whether the caller can write to single cells, as in a bare NumPy array."""

    def __init__(self, names: Sequence[Any], rows: int, reading: Reading) -> None:
        self._names = [n if type(n) is str and n.isascii() else column_name(n) for n in names]
        self._positions = {name: position for position, name in enumerate(self._names)}
        self._rows = rows
        self._reading = reading
        self._small = rows <= COPIED_ROWS or rows * len(names) <= COPIED_CELLS
        self._stored: dict[str, Stored] = {}
        self._readers: dict[Column, _Reader] = {}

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
        return self._find(name).column(as_levels)

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        readers = {column.name: self._reader(column) for column in columns}
        edges = self._edges(list(readers.values()))
        return [_Rows(slice(start, stop), readers) for start, stop in pairwise(edges)]

    def _edges(self, readers: Sequence["_Reader"]) -> list[int]:
        """Of an even number of equal blocks, so that no thread is left to finish alone."""
        longest = rows_per_block(len(readers))
        if self._rows <= longest and self._rows * len(readers) <= COPIED_CELLS:
            return [0, self._rows]
        if all(reader.stored.array is not None and not reader.strided for reader in readers):
            # Views take no memory, and fewer blocks keep the threads waiting less for Python.
            longest *= 2
        blocks = 2 * -(-self._rows // (2 * longest))
        starts = (round(self._rows * i / blocks / TILE_ROWS) * TILE_ROWS for i in range(blocks))
        return [*sorted({start for start in starts if start < self._rows}), self._rows]

    def notes(self, columns: Sequence[Column], marks: GapMarks) -> list[Note]:
        decided = [note for column in columns for note in self._find(column.name).notes(column)]
        return decided + gap_notes(columns, marks) if marks else decided

    def place(self, block: Block, row: int) -> Text:
        return self._placer()(block.start + row)

    def _placer(self) -> Callable[[int], Text]:
        """It must not refer to the source: a cycle would keep the caller's table alive."""
        return lambda position: Text("common.row", row=position + 1)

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
            if isinstance(stored, Labelled):
                stored.place = self._placer()
            elif self._reading.na and stored.column(False).kind is Kind.NUMBER:
                stored = WithGapCodes(stored, self._reading)
            self._stored[name] = stored
        return stored

    def _reader(self, column: Column) -> "_Reader":
        reader = self._readers.get(column)
        if reader is None:
            stored = self._find(column.name)
            stored.prepare(column)
            if self._small:
                reader = _Reader(stored, column, _copied(stored.cells(ALL, column)), None)
            else:
                fingerprint = Fingerprint(column.name, self._rows, complete=self.writable)
                reader = _Reader(stored, column, None, fingerprint)
            self._readers[column] = reader
        return reader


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
class _Reader:
    """A column as one kind: a copy of its cells, or a fingerprint of the caller's."""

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

    def __init__(self, rows: slice, readers: Mapping[str, _Reader]) -> None:
        self.rows = rows
        self._readers = readers
        self._cells: dict[str, Cells] = {}

    def __getitem__(self, name: str) -> Cells:
        reader = self._readers[name]
        if reader.copy is not None:
            return reader.copy[self.rows]
        if name not in self._cells:
            if reader.strided:
                self._transpose()
            else:
                self._keep(name, reader.stored.cells(self.rows, reader.column))
        return self._cells[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)

    def __contains__(self, name: object) -> bool:
        return name in self._readers

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def _transpose(self) -> None:
        strided: dict[str, Any] = {
            name: reader.stored.cells(self.rows, reader.column)
            for name, reader in self._readers.items()
            if reader.strided
        }
        for name, cells in contiguous(strided).items():
            self._keep(name, cells)

    def _keep(self, name: str, cells: Cells) -> None:
        fingerprint = self._readers[name].fingerprint
        if fingerprint and not isinstance(cells, Codes):
            cells.flags.writeable = False
            fingerprint.verify(self.rows.start, cells)
        self._cells[name] = cells


@dataclass(slots=True)
class _Rows:
    """One block of a table. Pickled, it holds its own cells and nothing else of the table."""

    rows: slice
    readers: Mapping[str, _Reader]

    @property
    def size(self) -> int:
        return int(self.rows.stop - self.rows.start)

    def blocks(self) -> Iterator[Block]:
        marks: GapMarks = Counter()
        for reader in self.readers.values():
            if found := reader.stored.marks(self.rows, reader.column):
                marks.update(found)
        if self.size:
            cells = _LazyCells(self.rows, self.readers)
            yield Block(self.size, cells, self.rows.start, None, marks, 1.0)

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
