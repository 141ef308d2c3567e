"""The columns that a survey parsed, kept so that no later pass parses them again.

They stay in memory while they fit, and otherwise go to a temporary file without a name, which the
system removes however the process ends. Reading them back costs a tenth of parsing them.
"""

import os
import pickle
import shutil
import tempfile
import threading
import weakref
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import Cells, GapMarks
from betahat.data.cells.conversion import Conversion
from betahat.data.cells.series import Encoded
from betahat.data.formats.datafile import KEPT_BYTES, Span
from betahat.parallel import map_in_order

SHARE_OF_FREE_SPACE = 0.25

Converted = tuple[NDArray[np.int64], dict[str, Cells], GapMarks, float]
"""A piece's lines, its cells, the marks of gaps in them, and the share of its span that is read."""
Fetch = Callable[[], Any]
"""Gives a piece from memory or from the disk."""


class Surveyed(NamedTuple):
    """A piece of the file at the position `origin`, and the share of all files that is read."""

    origin: int
    lines: NDArray[np.int64]
    columns: Mapping[str, pl.Series | Encoded]
    marks: GapMarks
    progress: float


@dataclass(eq=False)
class CachedColumn:
    positions: list[tuple[int, int, int]] = field(default_factory=list)
    """Each piece's file, first line and number of rows."""
    lines: list[Fetch] = field(default_factory=list)
    parsed: list[Fetch] = field(default_factory=list)
    """Each piece's cells, and the marks of gaps that are null in it."""
    is_text: bool = False
    on_disk: bool = False
    size: int = 0
    """The bytes that it takes in memory."""
    conversion: Conversion | None = None
    cells: list[Fetch] = field(default_factory=list)


class ColumnCache:
    def __init__(self) -> None:
        self.columns: dict[str, CachedColumn] = {}
        self._file: IO[bytes] | None = None
        self._room = 0.0
        self._settled = 0
        """The bytes on the disk before the latest survey."""
        self._lock = threading.Lock()

    def keeping(
        self, names: Sequence[str], pieces: Iterator[Surveyed], *, spill: bool
    ) -> Iterator[bool]:
        """After each piece, whether the columns are still being kept.

        Columns that do not fit in memory are given up, unless they may `spill` and the disk has
        room.
        """
        self.columns = {name: kept for name, kept in self.columns.items() if name not in names}
        room = KEPT_BYTES - sum(column.size for column in self.columns.values())
        new, size = {name: CachedColumn() for name in names}, 0
        self._settled = os.fstat(self._file.fileno()).st_size if self._file else 0
        for piece in pieces:
            share = piece.progress
            sizes = {name: _size(piece.columns[name]) for name in new}
            size += piece.lines.nbytes + sum(sizes.values())
            # What is far from fitting is not begun in memory.
            on_disk = size > room or (size > room / 8 and size > 2 * room * share)
            if on_disk and not spill:
                new = {}
            try:
                first, last = piece.lines[[0, -1]].tolist()
                lines: Fetch = partial(np.arange, first, last + 1)
                if len(piece.lines) <= last - first:
                    lines = self._put(piece.lines, on_disk and bool(new), share)
                for name, column in new.items():
                    marks = Counter({key: n for key, n in piece.marks.items() if key[0] == name})
                    cells = piece.columns[name]
                    kept = _as_array_if_plain(cells) if on_disk else cells
                    column.parsed.append(self._put((kept, marks), on_disk, share))
                    column.positions.append((piece.origin, first, len(piece.lines)))
                    column.lines.append(lines)
                    column.is_text |= isinstance(cells, Encoded)
                    column.on_disk |= on_disk
                    column.size += 0 if on_disk else sizes[name]
            except OSError:
                new = {}
            yield bool(new)
        self.columns |= new

    def are_cut_apart(self, names: Collection[str]) -> bool:
        """Whether all are here, but from surveys that cut the file into different pieces."""
        kept = [self.columns[name].positions for name in names if name in self.columns]
        return len(kept) == len(names) and any(positions != kept[0] for positions in kept)

    def readers(
        self, conversions: Mapping[str, Conversion], spans: Sequence[tuple[int, Span]]
    ) -> list[Callable[[], Iterator[Converted]]] | None:
        """For each span of each file, what gives its pieces; `None` unless all columns are here."""
        kept = [self.columns[name] for name in conversions if name in self.columns]
        if not kept or len(kept) < len(conversions) or self.are_cut_apart(conversions):
            return None
        first = kept[0]
        cells = {name: self._cells(self.columns[name], conversions[name]) for name in conversions}
        if any(len(pieces) != len(first.lines) for pieces in cells.values()):
            return None

        def fetch(index: int) -> dict[str, tuple[Cells, GapMarks]]:
            return {name: pieces[index]() for name, pieces in cells.items()}

        def read(start: int, stop: int) -> Iterator[Converted]:
            for index, found in enumerate(map_in_order(fetch, range(start, stop), ahead=1), start):
                marks = Counter({k: n for _, own in found.values() for k, n in own.items()})
                columns = {name: own for name, (own, _) in found.items()}
                yield first.lines[index](), columns, marks, (index + 1 - start) / (stop - start)

        starts = [bisect_left(first.positions, (origin, span.line)) for origin, span in spans]
        return [partial(read, *ends) for ends in pairwise([*starts, len(first.lines)])]

    def _cells(self, column: CachedColumn, conversion: Conversion) -> list[Fetch]:
        """A piece is converted when it is first wanted. Numbers on the disk are not kept again."""
        if conversion == column.conversion:
            return column.cells
        if not column.parsed:
            return []

        def once(index: int, convert: Fetch) -> Any:
            found = convert()
            with suppress(OSError):
                cells[index] = self._put(found, column.on_disk)
            return found

        cells: list[Fetch] = [partial(_convert, conversion, piece) for piece in column.parsed]
        if column.is_text or not column.on_disk:
            cells = [partial(once, *each) for each in enumerate(cells)]
        column.conversion, column.cells = conversion, cells
        # Only text is ever converted in a second way, so numbers need not be held twice.
        column.parsed = column.parsed if column.is_text else []
        return cells

    def _put(self, value: Any, on_disk: bool, share: float = 1) -> Fetch:
        if not on_disk:
            return lambda: value
        with self._lock:
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="betahat-")  # noqa: SIM115
                weakref.finalize(self._lock, _discard, self._file)
                self._room = SHARE_OF_FREE_SPACE * shutil.disk_usage(tempfile.gettempdir()).free
            start = self._file.seek(0, os.SEEK_END)
            pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
            if self._file.tell() > self._room * share + self._settled * (1 - share):
                raise OSError
        return partial(_fetch, self._file, self._lock, start)


def _convert(conversion: Conversion, fetch: Fetch) -> tuple[Cells, GapMarks]:
    kept, marks = fetch()
    series, marks = pl.Series(kept) if isinstance(kept, np.ndarray) else kept, marks.copy()
    return conversion.cells(series, marks), marks


def _fetch(file: IO[bytes], lock: threading.Lock, start: int) -> Any:
    with lock:
        file.seek(start)
        return pickle.load(file)


def _as_array_if_plain(cells: pl.Series | Encoded) -> Any:
    """An array is pickled without a copy, where a series takes three."""
    if isinstance(cells, Encoded) or cells.has_nulls() or not cells.dtype.is_numeric():
        return cells
    return (cells.shrink_dtype() if cells.dtype.is_integer() else cells).to_numpy()


def _size(cells: pl.Series | Encoded) -> int:
    """With room for the numbers that text or a narrow type may become."""
    if not isinstance(cells, Encoded):
        return max(int(cells.estimated_size()), 8 * len(cells))
    # The estimate leaves out the 16 bytes that locate a string.
    distinct = int(cells.distinct.estimated_size()) + 16 * len(cells.distinct)
    return distinct + cells.positions.nbytes + 8 * len(cells.positions)


def _discard(file: IO[bytes]) -> None:
    # Closing tries again to write what a full disk refused.
    with suppress(OSError):
        file.close()
