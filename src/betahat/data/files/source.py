"""One or more files as a source.

A kind can hang on the last cell of the last file, so the wanted columns are surveyed in a pass of
their own. What that pass parsed is kept, in memory or else on disk, so that no other pass parses.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat import progress
from betahat.data.blocks import Block, Column, GapMarks, Kind, Part, Source
from betahat.data.cells.kinds import (
    Spelling,
    Surroundings,
    TextColumn,
    formats_told_once,
    gap_notes,
)
from betahat.data.cells.series import typed_column, unit_notes
from betahat.data.cells.survey import Survey, trimmed
from betahat.data.files.datafile import WHOLE, DataFile, Piece, Span
from betahat.data.files.kept import KEPT_BYTES, KeptColumn, kept_rows
from betahat.data.files.parts import Conversion, FileBlock, FilePart, read_pieces
from betahat.data.files.spool import Spool, Spooling, spooled_spans
from betahat.data.options import Reading
from betahat.data.workers import Workers
from betahat.errors import DataError, Note
from betahat.lazy import cached_property
from betahat.messages import Text, some

_HOW_READ = ("format", "encoding", "separator", "decimal", "sheet", "sheets", "header_line")


@dataclass
class _Surveyed:
    text: TextColumn
    as_text: bool


class FileSource(Source):
    workers: Workers | None = None
    """Those who survey the files, if not this process."""

    def __init__(self, files: Sequence[DataFile], reading: Reading, name: str) -> None:
        self.name = name
        self.paths = tuple(file.input.path for file in files)
        self._files = list(files)
        self._reading = reading
        self._surveyed: dict[str, _Surveyed] = {}
        self._kept: dict[str, list[KeptColumn]] = {}
        self._spools: dict[str, Spool | None] = {}
        for file in files[1:]:
            _require_same_columns(files[0], file)

    @property
    def names(self) -> Sequence[str]:
        return [*self._files[0].positions, *self._files[0].repeated]

    @cached_property
    def left_out(self) -> Mapping[str, Note]:
        left_out = dict(self._files[0].left_out)
        doubtful = sorted(set.intersection(*(file.maybe_empty for file in self._files)))
        self.expect(doubtful)
        for name in doubtful:
            if not self._surveyed[name].text.survey.filled:
                text = Text("reading.empty_column", column=name)
                left_out[name] = Note("empty_column", text, (name,))
        return left_out

    def how_read(self) -> dict[str, Any]:
        """The first file's format, encoding, separator, decimal mark, sheet and header line."""
        how = dict.fromkeys(_HOW_READ) | self._files[0].how_read()
        if how["header_line"]:
            found = self._surroundings().decimals
            how["decimal"] = self._reading.decimal or (min(found) if len(found) == 1 else None)
        return how

    def expect(self, names: Sequence[str], as_levels: Collection[str] = ()) -> None:
        """Survey all the columns that a job will use in one pass."""
        known = [name for name in (*names, *as_levels) if name in self._files[0].positions]
        self._survey({name: name in as_levels and not self._is_typed(name) for name in known})

    def column(self, name: str, *, as_levels: bool = False) -> Column:
        self._require(name)
        if self._is_typed(name):
            return self._typed_column(name, as_levels)
        self._survey({name: as_levels})
        declared = [file.declared(name) for file in self._files]
        if not all(isinstance(dtype, pl.Enum | pl.Categorical) for dtype in declared):
            if self._text(name).column(as_levels=as_levels).kind is Kind.TEXT:
                # Pieces that were parsed as numbers have lost their spelling.
                self._survey({name: True})
            return self._text(name).column(as_levels=as_levels)
        order = [level for d in declared if isinstance(d, pl.Enum) for level in d.categories]
        levels = trimmed(pl.Series(order, dtype=pl.String)).str.normalize("NFC")
        return Column(name, Kind.TEXT, tuple(levels.unique(maintain_order=True)))

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        for column in columns:
            self._require(column.name)
        self._survey({c.name: c.kind is Kind.TEXT and not self._is_typed(c.name) for c in columns})
        self._align([column.name for column in columns])
        conversions = {column.name: self._conversion(column) for column in columns}
        as_text = frozenset(name for name in conversions if self._surveyed[name].as_text)
        all_kept = conversions.keys() <= self._kept.keys()
        spools = {name: self._spools.get(name) for name in conversions}
        parts = []
        for origin, file in enumerate(self._files):
            label = file.input.label if len(self._files) > 1 else None
            kept = {name: self._kept[name][origin] for name in conversions} if all_kept else {}
            in_memory = kept_rows(kept, conversions, file.spans)
            on_disk = spooled_spans(spools, origin, file.spans)
            parts += [
                FilePart(file, span, conversions, as_text, origin, label, rows, pieces)
                for span, rows, pieces in zip(file.spans, in_memory, on_disk, strict=True)
            ]
        return parts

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
        for column in columns:
            if self._is_typed(column.name):
                notes += unit_notes(column.name, self._declared(column.name)[0])
            elif column.name in self._surveyed:
                notes += self._text(column.name).notes(column)
        return formats_told_once(notes) + gap_notes(columns, marks)

    def place(self, block: Block, row: int) -> Text:
        if isinstance(block, FileBlock):
            return self._place(block.origin, block.lines, row)
        return super().place(block, row)

    def originals(self) -> Iterator[pl.DataFrame]:
        """All columns of the rows that `parts` gives, as the files spell or type them."""
        names = list(self._files[0].positions)
        for file in self._files:
            for piece in file.originals():
                yield pl.DataFrame({name: piece.columns[name] for name in names})

    def _place(self, origin: int, lines: NDArray[np.int64], row: int) -> Text:
        return _place(self._files[origin], len(self._files) > 1, lines, row)

    def _require(self, name: str) -> None:
        first = self._files[0]
        if name in first.repeated:
            raise first.input.error(
                "reading.repeated_name", column=name, names=first.repeated[name]
            )
        if name not in first.positions:
            raise first.input.error("reading.no_column", column=name, columns=some(self.names))

    def _declared(self, name: str) -> list[Any]:
        """The column's type in each file, but for those where it has no cell to have a type."""
        declared = [file.declared(name) for file in self._files]
        return [dtype for dtype in declared if dtype != pl.Null] or declared

    def _is_typed(self, name: str) -> bool:
        """Whether the files agree on a type that is not text. If not, their text decides."""
        declared = self._declared(name)
        if any(d is None or isinstance(d, pl.Enum | pl.Categorical) for d in declared):
            return False
        return len({"number" if d.is_numeric() else d.base_type() for d in declared}) == 1

    def _typed_column(self, name: str, as_levels: bool) -> Column:
        declared = self._declared(name)
        if as_levels and any(dtype in (pl.Int64, pl.UInt64, pl.Int128) for dtype in declared):
            for file in self._files:
                for piece in file.pieces([name], ()):
                    if typed_column(name, piece.columns[name], as_levels=True).kind is Kind.TEXT:
                        return Column(name, Kind.TEXT)
        columns = [typed_column(name, pl.Series(dtype=dtype)) for dtype in set(declared)]
        return max(columns, key=lambda column: column.single_precision)

    def _surroundings(self) -> Surroundings:
        first = self._files[0].surroundings
        decimals = first.decimals.union(*(file.surroundings.decimals for file in self._files))
        return replace(first, decimals=decimals)

    def _text(self, name: str) -> TextColumn:
        return self._surveyed[name].text

    def _conversion(self, column: Column) -> Conversion:
        if self._is_typed(column.name):
            return Conversion(column, Spelling(column.name, column.kind, self._reading), True)
        return Conversion(column, self._text(column.name).spelling(column), False)

    def _survey(self, wanted: Mapping[str, bool]) -> None:
        """Go through the columns that are new, or that are now wanted as text and were not."""
        new = {
            name: _Surveyed(TextColumn(name, self._reading), as_text or self._only_as_text(name))
            for name, as_text in wanted.items()
            if name not in self._surveyed or as_text > self._surveyed[name].as_text
        }
        if not new:
            return
        self._kept = {name: kept for name, kept in self._kept.items() if name not in new}
        self._spools = {name: spool for name, spool in self._spools.items() if name not in new}
        textual = [name for name in new if not self._is_typed(name)]
        as_text = frozenset(name for name in new if new[name].as_text)
        surveys = {name: new[name].text.survey for name in textual}
        spans = [(origin, span) for origin, file in enumerate(self._files) for span in file.spans]
        if self.workers and len(spans) > 1 and self._files[0].input.content is None:
            self._survey_apart(self.workers, spans, surveys, as_text)
        else:
            self._survey_here(list(new), surveys, as_text)
        self._surveyed |= new
        around = self._surroundings()
        for name in textual:
            new[name].text.surroundings = around
            new[name].as_text |= not new[name].text.survey.has_parsed

    def _align(self, names: Sequence[str]) -> None:
        """Columns kept by different surveys may be cut differently: one more spares every pass."""
        if not all(name in self._kept for name in names):
            return
        if len({tuple(kept.division for kept in self._kept[name]) for name in names}) > 1:
            self._survey({name: self._surveyed.pop(name).as_text for name in names})

    def _survey_apart(
        self,
        workers: Workers,
        spans: Sequence[tuple[int, Span]],
        surveys: Mapping[str, Survey],
        as_text: frozenset[str],
    ) -> None:
        if not surveys:
            return
        work = partial(_survey_span, list(surveys), as_text, len(self._files) > 1)
        jobs = [(self._files[origin], span) for origin, span in spans]
        found = workers.each(Text("reading.task", file=self.name), work, jobs)
        for (origin, span), (file, later) in zip(spans, found, strict=True):
            if span == WHOLE and file.format == "csv":
                # Read through, it knows its encoding, its spans and its last rows.
                self._files[origin] = file
            for name, survey in surveys.items():
                survey.extend(later[name])

    def _survey_here(
        self, new: list[str], surveys: Mapping[str, Survey], as_text: frozenset[str]
    ) -> None:
        room = KEPT_BYTES - sum(each.size for kept in self._kept.values() for each in kept)
        # Columns are read together, so later ones follow those that are on disk already.
        room = 0 if any(self._spools.values()) else room
        spooling = Spooling(new, not self.workers and all(f.format == "csv" for f in self._files))
        kept, size = {name: [KeptColumn() for _ in self._files] for name in new}, 0
        for origin, piece, share in self._pieces(new, as_text):
            _survey_piece(surveys, self._files[origin], len(self._files) > 1, piece)
            size += piece.lines.nbytes + sum(kept[name][origin].add(name, piece) for name in kept)
            # What is far from fitting is given up early, before the memory is taken.
            if size > room or (size > room / 8 and size > 2 * room * share):
                kept.clear()
                if not surveys:
                    break
            spooling.add(origin, piece, share, in_memory=bool(kept))
        self._kept |= kept
        self._spools |= dict.fromkeys(new, spooling.spool)

    def _only_as_text(self, name: str) -> bool:
        return not self._is_typed(name) and any(f.declared(name) is not None for f in self._files)

    def _pieces(
        self, names: list[str], as_text: frozenset[str]
    ) -> Iterator[tuple[int, Piece, float]]:
        """The pieces of all files, each with its file's position and the share that is read."""
        total, done = sum(file.input.size for file in self._files), 0
        for origin, file in enumerate(self._files):
            for piece in read_pieces(file, names, as_text):
                share = (done + piece.progress * file.input.size) / total
                progress.report(Text("reading.task", file=self.name), share)
                yield origin, piece, share
            done += file.input.size


def _place(file: DataFile, one_of_many: bool, lines: NDArray[np.int64], row: int) -> Text:
    place = file.place(int(lines[row]))
    if one_of_many:
        return Text("reading.place_in_file", place=place, file=file.input.label)
    return place


def _survey_piece(
    surveys: Mapping[str, Survey], file: DataFile, one_of_many: bool, piece: Piece
) -> None:
    place = partial(_place, file, one_of_many, piece.lines)
    for name, survey in surveys.items():
        if piece.columns[name].dtype == pl.String:
            survey.add(piece.columns[name], place)
        else:
            survey.add_parsed(piece.columns[name], place, file.decimal)


def _survey_span(
    names: list[str], as_text: frozenset[str], one_of_many: bool, job: tuple[DataFile, Span]
) -> tuple[DataFile, dict[str, Survey]]:
    file, span = job
    surveys = {name: Survey(file.reading) for name in names}
    for piece in read_pieces(file, names, as_text, span):
        _survey_piece(surveys, file, one_of_many, piece)
    return file, surveys


def _require_same_columns(first: DataFile, other: DataFile) -> None:
    for has, lacks in ((first, other), (other, first)):
        if missing := [name for name in has.positions if name not in lacks.positions]:
            values = {"has": has.input.label, "lacks": lacks.input.label}
            raise DataError(Text("reading.columns_disagree", columns=some(missing), **values))
