"""What a survey parsed of text files too large to keep, in a temporary file that has no name.

Reading typed columns back costs a tenth of parsing them again. The system removes the file when
it is closed, however the process ends.
"""

import shutil
import tempfile
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import polars as pl

from betahat.data.blocks import GapMarks
from betahat.data.files.datafile import Piece, Span

SHARE_OF_FREE_SPACE = 0.25


@dataclass(frozen=True, slots=True)
class _Entry:
    line: int
    rows: int
    start: int
    length: int
    marks: GapMarks


class Spool:
    """The pieces of some columns. Where the disk lacks room for them, it raises `OSError`."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(names)
        self._file = tempfile.TemporaryFile(prefix="betahat-")  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._room = SHARE_OF_FREE_SPACE * shutil.disk_usage(tempfile.gettempdir()).free
        self._lock = threading.Lock()
        self._entries: dict[int, list[_Entry]] = defaultdict(list)

    def add(self, origin: int, piece: Piece, share: float) -> None:
        """Take the next piece of a file, with which `share` of all the files is read."""
        columns = [pl.Series(piece.lines), *(piece.columns[name] for name in self._names)]
        table = pl.DataFrame({str(position): cells for position, cells in enumerate(columns)})
        data, start = table.write_ipc_stream(None).getbuffer(), self._file.tell()
        if start + len(data) > self._room * share:
            raise OSError
        self._file.write(data)
        self._file.flush()
        entry = _Entry(int(piece.lines[0]), len(table), start, len(data), piece.marks)
        self._entries[origin].append(entry)

    def entries(self, origin: int, span: Span, end: float) -> list[_Entry]:
        return [entry for entry in self._entries[origin] if span.line <= entry.line < end]

    def read(self, entry: _Entry, names: Collection[str]) -> Piece:
        with self._lock:
            self._file.seek(entry.start)
            data = self._file.read(entry.length)
        lines, *columns = pl.read_ipc_stream(data).get_columns()
        wanted = {n: cells for n, cells in zip(self._names, columns, strict=True) if n in names}
        marks = Counter({key: count for key, count in entry.marks.items() if key[0] in names})
        return Piece(wanted, lines.to_numpy(), marks=marks)


class Spooling:
    """Fills a spool once the pieces no longer fit in memory, unless the disk fails it."""

    def __init__(self, names: Sequence[str], wanted: bool) -> None:
        self.spool: Spool | None = None
        self._names = names
        self._wanted = wanted
        self._waiting: list[tuple[int, Piece]] = []

    def add(self, origin: int, piece: Piece, share: float, *, in_memory: bool) -> None:
        if not self._wanted:
            return
        self._waiting.append((origin, piece))
        if in_memory:
            return
        try:
            self.spool = self.spool or Spool(self._names)
            for waiting in self._waiting:
                self.spool.add(*waiting, share)
        except OSError:
            self.spool, self._wanted = None, False
        self._waiting.clear()


@dataclass(frozen=True, eq=False)
class Spooled:
    """A span's pieces, put together from the spools of the surveys that saw its columns."""

    shares: Sequence[tuple[Spool, Collection[str], Sequence[_Entry]]]

    def __iter__(self) -> Iterator[Piece]:
        count = len(self.shares[0][2])
        for index in range(count):
            found = [spool.read(entries[index], names) for spool, names, entries in self.shares]
            columns = {name: cells for piece in found for name, cells in piece.columns.items()}
            marks = sum((piece.marks for piece in found), GapMarks())
            yield Piece(columns, found[0].lines, (index + 1) / count, marks)


def spooled_spans(
    spools: dict[str, Spool | None], origin: int, spans: Sequence[Span]
) -> Sequence[Spooled | None]:
    """Each span of one file with these columns, or `None` where it must be parsed again."""
    names: dict[Spool, set[str]] = defaultdict(set)
    for name, spool in spools.items():
        if spool is None:
            return [None] * len(spans)
        names[spool].add(name)
    found = []
    for span, end in zip(spans, [*(span.line for span in spans[1:]), float("inf")], strict=True):
        shares = [(spool, own, spool.entries(origin, span, end)) for spool, own in names.items()]
        divisions = {tuple((e.line, e.rows) for e in entries) for _, _, entries in shares}
        found.append(Spooled(shares) if len(divisions) == 1 else None)
    return found if None not in found else [None] * len(spans)


def _discard(file: IO[bytes]) -> None:
    # Closing tries again to write what a full disk refused.
    with suppress(OSError):
        file.close()
