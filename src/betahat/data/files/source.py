"""One or more files as a source.

The last cell of the last file can change a column's kind, so the wanted columns are first surveyed
in a pass of their own. What that pass parsed is cached, so that no other pass parses.
"""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial, reduce
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat import progress
from betahat.data.blocks import Block, Column, GapMarks, Kind, Part, Source
from betahat.data.cells.gap_codes import gap_code_notes
from betahat.data.cells.kinds import ColumnReader, Declared
from betahat.data.cells.notation import Surroundings
from betahat.data.cells.notes import cell_notes
from betahat.data.cells.series import Encoded
from betahat.data.cells.value_labels import ValueLabels
from betahat.data.files.cache import ColumnCache, Surveyed
from betahat.data.files.parts import FileBlock, FilePart, read_pieces
from betahat.data.formats.datafile import WHOLE, DataFile, GridRow, Piece, Span
from betahat.data.options import Reading
from betahat.data.workers import Workers
from betahat.errors import DataError, Note
from betahat.lazy import cached_property
from betahat.messages import Text, some
from betahat.parallel import map_in_order

_ROWS_FOR_THREADS = 20_000
_HOW_READ = ("format", "encoding", "separator", "decimal", "sheet", "sheets", "header_line")


class FileSource(Source):
    workers: Workers | None = None
    """Those who survey the files, if not this process."""

    def __init__(self, files: Sequence[DataFile], reading: Reading, name: str) -> None:
        self.name = name
        self.paths = tuple(file.input.path for file in files)
        self._files = list(files)
        self._reading = reading
        self._readers: dict[str, ColumnReader] = {}
        self._cache = ColumnCache()
        self._rows_given = False
        self._lock = threading.RLock()
        """The web page fits several models to one source at once."""
        self.frequency, self.weights = files[0].frequency, files[0].weights
        for file in files[1:]:
            _require_same_columns(files[0], file)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_cache": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _cache=ColumnCache(), _lock=threading.RLock())

    @property
    def labels(self) -> Mapping[str, str]:
        return self._files[0].labels

    @property
    def names(self) -> Sequence[str]:
        return [*self._files[0].positions, *self._files[0].repeated]

    @cached_property
    def left_out(self) -> Mapping[str, Note]:
        left_out = dict(self._files[0].left_out)
        doubtful = sorted(set.intersection(*(file.maybe_empty for file in self._files)))
        self.expect(doubtful)
        for name in doubtful:
            if not self._readers[name].evidence.counts["filled"]:
                text = Text("reading.empty_column", column=name)
                left_out[name] = Note("empty_column", text, (name,))
        return left_out

    def how_read(self) -> dict[str, Any]:
        """The first file's format, encoding, separator, decimal mark, sheet and header line."""
        how = dict.fromkeys(_HOW_READ) | self._files[0].how_read()
        if "header" in how:
            found = self._surroundings().decimals
            how["decimal"] = self._reading.decimal or (min(found) if len(found) == 1 else None)
        return how

    def grid(self, start: int, count: int) -> list[GridRow]:
        """The first file's rows from the number `start`, each with what it was taken for."""
        return self._files[0].grid(max(start, 1), count)

    @cached_property
    def last_line(self) -> int:
        """The number of the first file's last row, whatever that was taken for."""
        return self._files[0].count_lines()

    def expect(self, names: Sequence[str], as_levels: Collection[str] = ()) -> None:
        """Survey all the columns that a job will use in one pass."""
        known = [name for name in (*names, *as_levels) if name in self._files[0].positions]
        with progress.holding(self._lock):
            self._survey({name: name in as_levels for name in known})

    def column(self, name: str, *, as_levels: bool = False) -> Column:
        self._require(name)
        with progress.holding(self._lock):
            self._survey({name: as_levels})
            return self._readers[name].column(as_levels=as_levels)

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        for column in columns:
            self._require(column.name)
        with progress.holding(self._lock):
            self._survey({c.name: c.kind is Kind.TEXT or c.long_integers for c in columns})
            wanted = {c.name: self._readers[c.name].evidence.as_levels for c in columns}
            if self._cache.are_cut_apart(wanted):
                self._survey_anew(wanted)
            self._rows_given = True
            readers = {column.name: self._readers[column.name] for column in columns}
            conversions = {c.name: readers[c.name].conversion(c) for c in columns}
            spans = self._spans()
            cached = self._cache.readers(conversions, spans)
            in_memory = bool(cached) and not any(self._cache.columns[n].on_disk for n in readers)
        # A column of which no piece came as numbers is read as text again, to give the same cells.
        as_text = frozenset(
            name
            for name, reader in readers.items()
            if not (reader.declared.is_typed or reader.evidence.counts["parsed"])
        )
        return [
            FilePart(self._files[origin], span, conversions, as_text, origin, reader, in_memory)
            for (origin, span), reader in zip_longest(spans, cached or ())
        ]

    def notes(self, columns: Sequence[Column], marks: GapMarks) -> list[Note]:
        names = {column.name for column in columns}
        by_file: dict[tuple[str, str], tuple[Note, list[str]]] = {}
        for file in self._files:
            for note in file.notes(names):
                by_file.setdefault((note.code, str(note)), (note, []))[1].append(file.input.label)
        notes = [
            replace(note, text=Text("reading.in_files", files=some(files, 3), note=note.text))
            if len(self._files) > 1
            else note
            for note, files in by_file.values()
        ]
        read = [(self._readers[c.name], c) for c in columns if c.name in self._readers]
        return notes + cell_notes(read, columns, marks) + self._gap_code_notes(columns)

    def _gap_code_notes(self, columns: Sequence[Column]) -> list[Note]:
        numbers = [column for column in columns if column.kind is Kind.NUMBER]
        first = self.parts(numbers)[:1] if numbers else []
        task = Text("reading.task", file=self.name)
        each = partial(self.workers.each, task) if self.workers else map
        return [note for notes in each(gap_code_notes, first) for note in notes]

    def place(self, block: Block, row: int) -> Text:
        if isinstance(block, FileBlock):
            return _place(self._files[block.origin], block.lines, row)
        return super().place(block, row)

    def originals(self) -> Iterator[pl.DataFrame]:
        """All columns of the rows that `parts` gives, as the files spell or type them."""
        for file in self._files:
            for piece in file.originals():
                yield pl.DataFrame({name: piece.columns[name] for name in self._files[0].positions})

    def _require(self, name: str) -> None:
        first = self._files[0]
        if name in first.repeated:
            raise first.input.error(
                "reading.repeated_name", column=name, names=first.repeated[name]
            )
        if name not in first.positions:
            raise first.input.error("reading.no_column", column=name, columns=some(self.names))
        for file in self._files:
            file.require(name)

    def _declared(self, name: str) -> Declared:
        """What all the files say about a column. Where they differ, its text decides."""
        dtypes: list[Any] = [file.declared(name) for file in self._files]
        dtypes = [dtype for dtype in dtypes if dtype != pl.Null] or dtypes
        dtype = next((each for each in dtypes if each in (pl.Float32, pl.Int64)), dtypes[0])
        if all(isinstance(each, pl.Enum | pl.Categorical) for each in dtypes):
            order = [level for d in dtypes if isinstance(d, pl.Enum) for level in d.categories]
            dtype = pl.Enum([*dict.fromkeys(order)]) if order else pl.Categorical()
        elif len({d and ("number" if d.is_numeric() else d.base_type()) for d in dtypes}) > 1:
            dtype = pl.String()
        first = self._files[0]
        labels = [file.value_labels[name] for file in self._files if name in file.value_labels]
        start = first.value_labels.get(name, ValueLabels())
        merged = reduce(ValueLabels.merge, labels, start) if labels else None
        return Declared(dtype, first.units.get(name), merged, first.missing_codes.get(name, ()))

    def _surroundings(self) -> Surroundings:
        first = self._files[0].surroundings
        decimals = first.decimals.union(*(file.surroundings.decimals for file in self._files))
        return replace(first, decimals=decimals)

    def _survey(self, wanted: Mapping[str, bool]) -> None:
        """Go through the columns that are new, and again through those that need it."""
        self._survey_anew(
            {n: as_levels for n, as_levels in wanted.items() if n not in self._readers}
        )
        again = [n for n, levels in wanted.items() if self._readers[n].needs_more(as_levels=levels)]
        self._survey_anew(dict.fromkeys(again, True))

    def _survey_anew(self, wanted: Mapping[str, bool]) -> None:
        if not wanted:
            return
        for file in self._files:
            file.load(wanted)
        around = self._surroundings()
        new = {
            name: ColumnReader(name, self._reading, self._declared(name), around, as_levels=levels)
            for name, levels in wanted.items()
        }
        spans = self._spans()
        if self.workers and len(spans) > 1 and self._files[0].input.content is None:
            self._survey_apart(self.workers, spans, new)
        else:
            self._survey_here(new)
        self._readers |= new
        # Once a model has its rows they must not change, so a suspect is then only named.
        if not self._rows_given and sum(file.search_again() for file in self._files):
            self._survey_anew({n: each.evidence.as_levels for n, each in self._readers.items()})

    def _spans(self) -> list[tuple[int, Span]]:
        return [(origin, span) for origin, file in enumerate(self._files) for span in file.spans]

    def _survey_apart(
        self, workers: Workers, spans: Sequence[tuple[int, Span]], new: Mapping[str, ColumnReader]
    ) -> None:
        # The first rows settle nearly every typed column, which spares the workers a pass.
        typed = {name: reader for name, reader in new.items() if reader.declared.is_typed}
        if typed:
            next(self._surveyed(typed), None)
        if not (readers := {name: each for name, each in new.items() if not each.has_enough}):
            return
        work = partial(_survey_span, deepcopy(readers))
        jobs = [(self._files[origin], span) for origin, span in spans]
        found = workers.each(Text("reading.task", file=self.name), work, jobs)
        for (origin, span), (file, later) in zip(spans, found, strict=True):
            if span == WHOLE and file.format == "csv":
                # Read through, it knows its encoding, its spans and its last rows.
                self._files[origin] = file
            self._files[origin].layout.totals.doubtful |= file.layout.totals.doubtful
            for name, reader in readers.items():
                reader.evidence.extend(later[name].evidence)

    def _survey_here(self, new: Mapping[str, ColumnReader]) -> None:
        spill = not self.workers and all(file.format == "csv" for file in self._files)
        for kept in self._cache.keeping(list(new), self._surveyed(new), spill=spill):
            if not kept and all(reader.has_enough for reader in new.values()):
                break

    def _surveyed(self, readers: Mapping[str, ColumnReader]) -> Iterator[Surveyed]:
        """The pieces of all files, each after the readers have seen it."""
        total, done = sum(file.input.size for file in self._files), 0
        for origin, file in enumerate(self._files):
            for piece in read_pieces(file, list(readers), _as_text(readers)):
                share = (done + piece.progress * file.input.size) / total
                progress.report(Text("reading.task", file=self.name), share)
                cells = _survey_piece(readers, file, piece)
                yield Surveyed(origin, piece.lines, cells, piece.marks, share)
            done += file.input.size


def _place(file: DataFile, lines: NDArray[np.int64], row: int) -> Text:
    place = file.place(int(lines[row]))
    if file.input.is_one_of_many:
        return Text("reading.place_in_file", place=place, file=file.input.label)
    return place


def _as_text(readers: Mapping[str, ColumnReader]) -> frozenset[str]:
    return frozenset(name for name, reader in readers.items() if reader.wants_text)


def _survey_piece(
    readers: Mapping[str, ColumnReader], file: DataFile, piece: Piece
) -> dict[str, pl.Series | Encoded]:
    place = partial(_place, file, piece.lines)

    def survey(name: str) -> tuple[str, pl.Series | Encoded]:
        return name, readers[name].add(piece.columns[name], place, file.decimal, piece.marks)

    is_long = len(piece.lines) > _ROWS_FOR_THREADS
    texts = {name: None for name in readers if is_long and piece.columns[name].dtype == pl.String}
    return dict([*map_in_order(survey, texts), *(survey(n) for n in readers if n not in texts)])


def _survey_span(
    readers: Mapping[str, ColumnReader], job: tuple[DataFile, Span]
) -> tuple[DataFile, Mapping[str, ColumnReader]]:
    (file, span), readers = job, deepcopy(readers)
    for piece in read_pieces(file, list(readers), _as_text(readers), span):
        _survey_piece(readers, file, piece)
    return file, readers


def _require_same_columns(first: DataFile, other: DataFile) -> None:
    for has, lacks in ((first, other), (other, first)):
        if missing := [name for name in has.positions if name not in lacks.positions]:
            values = {"has": has.input.label, "lacks": lacks.input.label}
            raise DataError(Text("reading.columns_disagree", columns=some(missing), **values))
