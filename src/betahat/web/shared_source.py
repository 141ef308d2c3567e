"""An uploaded file as one source for many requests at once."""

import shutil
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from betahat import progress
from betahat.data.blocks import Block, Cells, Codes, Column, GapMarks, Part, Source, rows_per_block
from betahat.data.cells.series import encode
from betahat.data.files.parts import FileBlock, FilePart
from betahat.data.files.source import FileSource
from betahat.errors import Note
from betahat.messages import Text
from betahat.web.recent import holding

_LINES = "lines"


class SharedSource(Source):
    """Every decision about a cell is the file's own, so a fit equals the command's.

    Columns that the file's source cannot keep in memory are written to Parquet under `home` when
    they are first used, so that no later click parses the upload again.
    """

    def __init__(self, file: FileSource, home: Path) -> None:
        self.name, self.paths = file.name, file.paths
        self._file = file
        self._home = home
        self._lock = threading.Lock()
        self._written: dict[Column, _Written] = {}
        self._chunks = 0

    @property
    def names(self) -> Sequence[str]:
        return self._file.names

    @property
    def left_out(self) -> Mapping[str, Note]:
        with holding(self._lock):
            return self._file.left_out

    def how_read(self) -> dict[str, Any]:
        with holding(self._lock):
            return self._file.how_read()

    def expect(self, names: Sequence[str], as_levels: Collection[str] = ()) -> None:
        with holding(self._lock):
            self._file.expect(names, as_levels)

    def column(self, name: str, *, as_levels: bool = False) -> Column:
        with holding(self._lock):
            return self._file.column(name, as_levels=as_levels)

    def notes(self, columns: Sequence[Column], marks: GapMarks) -> list[Note]:
        with holding(self._lock):
            return self._file.notes(columns, marks)

    def originals(self) -> Iterator[pl.DataFrame]:
        return self._file.originals()

    def place(self, block: Block, row: int) -> Text:
        return self._file.place(block, row)

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        with holding(self._lock):
            parts = self._file.parts(columns)
            if not columns or all(isinstance(p, FilePart) and p.kept is not None for p in parts):
                return parts
            if new := [column for column in columns if column not in self._written]:
                self._write(new)
            return [_ParquetPart({c.name: self._written[c] for c in columns}, self._chunks, self)]

    def _write(self, columns: Sequence[Column]) -> None:
        folder = Path(tempfile.mkdtemp(prefix="columns-", dir=self._home))
        remove = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        marks: GapMarks = Counter()
        frames = _frames(self._file.parts(columns), columns, marks)
        chunks = 0
        try:
            for chunk in _rechunked(frames, rows_per_block(len(self.names))):
                chunk.write_parquet(folder / f"{chunks}.parquet", compression="uncompressed")
                chunks += 1
        except BaseException:
            remove()
            raise
        self._chunks = chunks
        for field, column in enumerate(columns):
            own = Counter({key: count for key, count in marks.items() if key[0] == column.name})
            self._written[column] = _Written(folder, str(field), own)


@dataclass(frozen=True, eq=False)
class _Written:
    folder: Path
    field: str
    marks: GapMarks


@dataclass(frozen=True, eq=False)
class _ParquetPart:
    columns: Mapping[str, _Written]
    chunks: int
    owner: SharedSource
    """The files last as long as this does."""

    def blocks(self) -> Iterator[Block]:
        fields: dict[Path, list[str]] = {}
        marks: GapMarks = Counter()
        for written in self.columns.values():
            fields.setdefault(written.folder, [] if fields else [_LINES]).append(written.field)
            marks.update(written.marks)
        start = 0
        for chunk in range(self.chunks):
            read = {
                folder: pl.read_parquet(folder / f"{chunk}.parquet", columns=wanted, glob=False)
                for folder, wanted in fields.items()
            }
            cells = {name: _cells(read[w.folder][w.field]) for name, w in self.columns.items()}
            lines = next(iter(read.values()))[_LINES].to_numpy()
            yield FileBlock(len(lines), cells, start, None, marks, (chunk + 1) / self.chunks, lines)
            start, marks = start + len(lines), Counter()


def _frames(
    parts: Sequence[Part], columns: Sequence[Column], marks: GapMarks
) -> Iterator[pl.DataFrame]:
    for done, part in enumerate(parts):
        for block in part.blocks():
            assert isinstance(block, FileBlock)
            progress.report(Text("web.keeping"), (done + (block.progress or 0)) / len(parts))
            marks.update(block.marks)
            fields = {str(i): _series(block.cells[c.name]) for i, c in enumerate(columns)}
            yield pl.DataFrame({_LINES: block.lines, **fields})


def _rechunked(frames: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """Equal chunks, so that columns written at different times line up."""
    held = None
    for frame in frames:
        held = frame if held is None else pl.concat([held, frame], how="vertical_relaxed")
        while held.height >= rows:
            yield held[:rows]
            held = held[rows:]
    if held is not None and held.height:
        yield held


def _series(cells: Cells) -> pl.Series:
    if not isinstance(cells, Codes):
        return pl.Series(cells)
    labels = pl.Series([*cells.labels, None], dtype=pl.String)
    return labels.gather(cells.codes.astype(np.int64) % len(labels))


def _cells(series: pl.Series) -> Cells:
    if series.dtype != pl.String:
        return series.to_numpy()
    codes, labels = encode(series)
    return Codes(codes, labels.to_list())
