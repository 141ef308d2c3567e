"""What every format of file gives: its columns' names, and its rows of data in pieces."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.area import Area
from betahat.data.blocks import GapMarks, rows_per_block
from betahat.data.cells.notation import Surroundings
from betahat.data.cells.series import for_python
from betahat.data.cells.value_labels import ValueLabels
from betahat.data.formats.inputs import Input
from betahat.data.options import HEADING_JOINT, Reading
from betahat.data.table.headings import column_names
from betahat.data.table.layout import Layout, among
from betahat.data.table.neighbours import tables_beside
from betahat.data.table.rows import SAMPLED_ROWS, Body, RawRow, surroundings
from betahat.data.table.screening import Peaks, may_have_totals
from betahat.data.table.stretch import Stretch
from betahat.data.table.totals import END_ROWS, find_totals
from betahat.errors import DataError, Note
from betahat.messages import Mention, Text, some
from betahat.parallel import map_in_order

_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|\.\.\.1|__index_level_\d+__")
KEPT_BYTES = 200 << 20
"""The parsed columns that may stay in memory."""
SUMMED_COLUMNS, LABEL_COLUMNS = 16, 4
_SEARCHED_ROWS = 1 << 16


@dataclass(frozen=True)
class Span:
    """A stretch of a file that can be read on its own, in the file's own measure."""

    start: int = 0
    stop: int | None = None
    line: int = 1
    """The number of its first line."""

    def batches(self, rows: int, width: int) -> Iterator[tuple[slice, float]]:
        """Where it is measured in rows, of which the file has so many: each with the share read."""
        stop, step = min(self.stop or rows, rows), 2 * rows_per_block(width)
        for start in range(self.start, stop, step):
            end = min(start + step, stop)
            yield slice(start, end), (end - self.start) / (stop - self.start)


WHOLE = Span()


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive rows of some columns, before any kind is known."""

    columns: dict[str, pl.Series]
    lines: NDArray[np.int64]
    """The number that the user sees beside each row."""
    progress: float = 1.0
    marks: GapMarks = field(default_factory=Counter)
    """The spellings of a gap that are null in a column given as numbers."""

    def only(self, kept: NDArray[np.bool_]) -> "Piece":
        if kept.all():
            return self
        columns = {name: cells.filter(kept) for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[kept])


class GridRow(NamedTuple):
    number: int
    cells: list[str]
    role: str
    """`title`, `heading`, `data`, `total`, `remark`, `skipped` or `blank`."""


class DataFile(ABC):
    """One table in one file. It is small to pickle, as it reads its rows again when unpickled."""

    def __init__(self, input: Input, reading: Reading, format: str) -> None:
        self.input = input
        self.reading = reading
        self.format = format
        self.has_rows = True
        self.decimal = "."
        """The decimal mark of the text that its pieces give as numbers."""
        self.layout = Layout(reading)
        self.positions: dict[str, int] = {}
        self.repeated: dict[str, list[str]] = {}
        """Each name that several columns have, and the names that tell them apart."""
        self.labels: dict[str, str] = {}
        """What the file says that a column is, such as a survey's question."""
        self.units: dict[str, str] = {}
        """`fraction` for a column that stores 40% as 0.4."""
        self.missing_codes: dict[str, tuple[str, ...]] = {}
        self.value_labels: dict[str, ValueLabels] = {}
        self.frequency: str | None = None
        self.weights: str | None = None
        """The column that the file declares as its weight: a `frequency` if it holds counts."""
        self.left_out: dict[str, Note] = {}
        self.maybe_empty: set[str] = set()
        self.surroundings = Surroundings()
        self.spans = [WHOLE]
        """Complete only when the file has been read through, unless it declares its types."""
        self.sizes: dict[Span, int] = {}
        """The number of rows of data in each span, once it is known."""
        self._figures: Collection[str] = ()
        self._beside: set[str] = set()
        """The columns of other tables on the sheet."""
        self._peaks: Peaks | None = None
        """What looks out for totals in each pass, if only the table's ends were searched."""
        self._written_once: dict[str, list[int]] = {}
        """The columns that seem to have a label only atop its group, and those labels' lines."""
        self.filled_down: list[str] = []

    @abstractmethod
    def read(self, names: Sequence[str], as_text: Collection[str], span: Span) -> Iterator[Piece]:
        """The rows, perhaps with some that are not data.

        Where no type is declared, a column is text or, unless it is in `as_text`, numbers.
        """

    def ends(self, names: Sequence[str]) -> Sequence[Piece]:
        """The first and the last rows of a long table. A short one is one piece."""
        rows = self.count_lines()
        spans = [Span(0, END_ROWS), Span(rows - END_ROWS)] if rows > 5 * END_ROWS else [WHOLE]
        return [piece for span in spans for piece in self.read(names, (), span)]

    def last_text(self, names: Sequence[str]) -> bytes:
        """The cells of at least these columns in a long run of the last rows, in UTF-8."""
        pieces = self.read(names, (), Span(max(self.count_lines() - _SEARCHED_ROWS, 0)))
        columns = (cells.unique() for piece in pieces for cells in piece.columns.values())
        return "\n".join(cells.cast(pl.String).str.join("\n").item() for cells in columns).encode()

    def load(self, names: Collection[str]) -> None:
        """Learn that these columns are about to be used, where it pays to read them together."""
        return

    def searched_for_totals(self) -> Sequence[str]:
        return list(self.positions)[:200]

    def raw_rows(self, start: int, stop: int) -> list[RawRow]:
        """The rows on these lines, whatever they were taken for."""
        rows = []
        for piece in self.read(list(self.positions), (), Span(start - 1, stop - 1)):
            for line, *cells in zip(
                piece.lines.tolist(), *map(for_python, piece.columns.values()), strict=True
            ):
                rows.append(RawRow(line, ["" if cell is None else str(cell) for cell in cells]))
        return rows

    @abstractmethod
    def count_lines(self) -> int: ...

    def declared(self, name: str) -> pl.DataType | None:
        """The column's type, unless its kind must be found from its cells."""
        return None

    def require(self, name: str) -> None:
        """Refuse a column that is about to be used, if the file shows it to be unusable."""
        if (note := self.left_out.get(name)) and name in self._beside:
            raise DataError(note.text)

    def pieces(
        self, names: Sequence[str], as_text: Collection[str], span: Span = WHOLE
    ) -> Iterator[Piece]:
        """The rows of data."""
        above = {name: pl.Series() for name in self.filled_down if name in names}
        rows = 0
        for piece in self.read(names, {*as_text, *above}, span):
            # A label may stand in its group's total, so it is filled down before that is dropped.
            for name, last in above.items():
                cells = piece.columns[name]
                if cells.dtype == pl.String:
                    cells = cells.set(cells.str.strip_chars() == "", None)
                cells = pl.concat([last.cast(cells.dtype), cells]).forward_fill()
                piece.columns[name], above[name] = cells.slice(len(last)), cells.tail(1)
            piece = piece.only(self.layout.is_data(piece.lines))
            rows += len(piece.lines)
            if len(piece.lines):
                self._watch(piece)
                yield piece
        self.sizes[span] = rows

    def originals(self) -> Iterator[Piece]:
        return self.pieces(list(self.positions), self.positions)

    def grid(self, start: int, count: int) -> list[GridRow]:
        found = {row.line: row for row in self.raw_rows(start, start + count)}
        lines = range(start, max(found, default=0) + 1)
        rows = [found.get(line, RawRow(line, [])) for line in lines]
        roles = self.layout.roles(rows)
        return [GridRow(row.line, row.cells, role) for row, role in zip(rows, roles, strict=True)]

    def place(self, line: int) -> Text:
        return Text("common.row", row=line)

    def notes(self, names: Collection[str]) -> list[Note]:
        """What was decided in reading the file, or these columns of it."""
        notes = list(self.layout.notes(self.place))
        for name in self._written_once:
            if name in names and name not in self.filled_down:
                text = Text("layout.written_once", column=name, option=Mention("fill_down", name))
                notes.append(Note("written_once", text, (name,)))
        return notes

    def how_read(self) -> dict[str, Any]:
        return {"format": self.format}

    def find_table(self, rows: Sequence[RawRow]) -> tuple[Body, list[RawRow]]:
        """Lay out a sheet or text file by its first rows, and give those of them that are data."""
        rows = self.wanted(rows)
        if not rows:
            raise self.input.error("layout.empty_range" if self.reading.range else "reading.empty")
        body = Body(rows, self.reading)
        self.layout = Layout.of(rows, body, self.reading, self.input.label)
        data = [row for row in rows if row.line >= self.layout.first_line]
        data = [row for row in data if not any(map(row.repeats, self.layout.headings[:1]))] or data
        self.has_rows = bool(data)
        return body, data[:SAMPLED_ROWS]

    def wanted(self, rows: Sequence[RawRow]) -> list[RawRow]:
        """The rows that are left by the options, with only the cells within the range."""
        area = self.reading.area
        skipped = among(np.array([row.line for row in rows]), self.reading.skip_rows)
        rows = [
            RawRow(row.line, [c if p in area.columns else "" for p, c in enumerate(row.cells)])
            if self.reading.range
            else row
            for row, skip in zip(rows, skipped, strict=True)
            if area.first_line <= row.line <= area.last_line and not skip
        ]
        return [row for row in rows if row.filled]

    def name_from_headings(
        self, body: Body, data: Sequence[RawRow], width: int, separator: str | None = None
    ) -> None:
        names, labels = column_names(self.layout.headings, width)
        if not self.layout.headings:
            names = [f"column_{p + 1}" * (p in self.reading.area.columns) for p in range(width)]
        self.name_columns(names, empty := self.empty_columns(width, data))
        if not self.reading.range:
            self._set_aside(tables_beside(data, names, {p for p in empty if not names[p]}))
        self.labels = {n: labels[p] for n, p in self.positions.items() if labels and labels[p]}
        self.surroundings = surroundings([RawRow(0, names), *data], separator)
        self._figures = [name for name, p in self.positions.items() if p in body.figures]
        self._figures = [name for name in self._figures if name not in self._beside]
        for name, position in list(self.positions.items())[:LABEL_COLUMNS]:
            cells = [row.cell(position) for row in data[:60]]
            runs = sum(bool(cell) and not below for cell, below in pairwise(cells))
            twice = any(cell and cell == below for cell, below in pairwise(cells))
            if runs and cells[0] and not twice and 2 * cells.count("") >= len(cells):
                self._written_once[name] = [row.line for row in data if row.cell(position)]

    def _set_aside(self, tables: Iterable[Area]) -> None:
        for table in tables:
            cells = str(table)
            for name in (name for name, p in self.positions.items() if p in table.columns):
                text = Text("layout.table_beside", column=name, option=Mention("range", cells))
                self.left_out[name] = Note("other_table", text, (name,))
                self._beside.add(name)

    def empty_columns(self, width: int, data: Sequence[RawRow]) -> set[int]:
        return {p for p in range(width) if not any(row.cell(p) for row in data)}

    def search_again(self) -> bool:
        """Search all rows for totals if a pass met a suspect, and say whether any were found."""
        if not (self._peaks and self.layout.totals.doubtful):
            return False
        before, self._peaks = len(self.layout.totals.lines), None
        self.find_totals(throughout=True)
        return len(self.layout.totals.lines) > before

    def _watch(self, piece: Piece) -> None:
        doubtful = self.layout.totals.doubtful
        if self._peaks and not doubtful and (row := self._peaks.suspect(piece.columns)) is not None:
            doubtful[int(piece.lines[row])] = ""

    def find_totals(self, *, throughout: bool = False) -> None:
        """Look for totals, always in the same columns, so that every model has the same rows."""
        self.filled_down = [self._named(name) for name in self.reading.fill_down]
        if self.reading.totals == "drop" and self.has_rows:
            if self.reading.skip_rows:
                # A total still includes the rows that the user skips, if they can be read.
                self.layout.reading = replace(self.reading, skip_rows=())
                with suppress(DataError):
                    self._leave_out_totals(throughout)
                self.layout.reading = self.reading
            self._leave_out_totals(throughout)
        # A label that stands only in a total holds for the rows which that total sums up.
        totals = set(self.layout.totals.lines)
        self.filled_down += [n for n, lines in self._written_once.items() if totals >= set(lines)]
        if self.filled_down:
            self.spans = [WHOLE]
        if totals or self.reading.skip_rows:
            self.sizes.clear()

    def _leave_out_totals(self, throughout: bool) -> None:
        types = {name: self.declared(name) for name in self.searched_for_totals()}
        numbers = [n for n, t in types.items() if n in self._figures or (t and t.is_numeric())]
        texts = [
            n for n, t in types.items() if t is None or isinstance(t, pl.Enum | pl.Categorical)
        ]
        numbers, texts = numbers[:SUMMED_COLUMNS], [n for n in texts if n not in numbers[1:]]
        texts = sorted(texts[:LABEL_COLUMNS], key=numbers.__contains__)
        names = list(dict.fromkeys([*numbers, *texts]))
        if not numbers:
            return
        decimal = self.reading.decimal or max(self.surroundings.decimals, default=self.decimal)

        def stretch(piece: Piece) -> Stretch:
            own = map(piece.columns.__getitem__, texts)
            labels = [cells if cells.dtype.is_numeric() else cells.cast(pl.String) for cells in own]
            return Stretch.of(piece.lines, [piece.columns[n] for n in numbers], labels, decimal)

        ends = [] if throughout else [stretch(end) for end in self.ends(names) if len(end.lines)]
        size = self.input.size if self.input.content else 0
        if len(ends) == 1:
            self._look_after_gaps(ends[0].lines)
            self.layout.add_totals(find_totals([ends[0][self.layout.is_data(ends[0].lines)]]))
        elif not ends or may_have_totals(ends[0], ends[-1], size, lambda: self.last_text(texts)):
            stretches = map_in_order(stretch, self.pieces(names, ()), ahead=1)
            self.layout.add_totals(find_totals(stretches))
        else:
            self._peaks = Peaks(numbers, decimal)

    def _look_after_gaps(self, lines: NDArray[np.int64]) -> None:
        """Between the rows that showed the layout, another table may follow an empty row."""
        middle = lines[SAMPLED_ROWS // 2 : -SAMPLED_ROWS // 5]
        for line in middle[:-1][np.diff(middle) > 1][:5].tolist() if self.layout.headings else ():
            rows = self.wanted(self.raw_rows(line - 30, line + 9))
            self.layout.find_next_table(rows, Body(rows[:25], self.reading))
            self.layout.require_one_table()

    def name_columns(self, header: Sequence[str], empty: Collection[int] = ()) -> None:
        """Give every column a name of its own. One with neither name nor cells is no column."""
        typed = [unicodedata.normalize("NFC", " ".join(_lines(name))) for name in header]
        counts, taken = Counter(typed), set(typed)
        for position, name in enumerate(typed):
            if not name and position in empty:
                continue
            own = name
            if not name or counts[name] > 1:
                twins = self.repeated.setdefault(name, []) if name else []
                own = f"{name}_{len(twins) + 1}" if name else f"column_{position + 1}"
                while own in taken:
                    own += "_"
                taken.add(own)
                twins.append(own)
            if _INDEX.fullmatch(name) or not (name or self.positions):
                text = Text("reading.index_column", column=own)
                self.left_out[own] = Note("index_column", text, (own,))
            elif not name:
                text = Text("reading.unnamed_column", column=own)
                self.left_out[own] = Note("unnamed_column", text, (own,))
            elif position in empty:
                self.maybe_empty.add(own)
            self.positions[own] = position

    def _named(self, name: str) -> str:
        found = [own for own in self.positions if name in own.split(HEADING_JOINT)]
        if name not in self.positions and len(found) != 1:
            raise self.input.error(
                "reading.no_column", column=name, columns=some([*self.positions])
            )
        return name if name in self.positions else found[0]


def _lines(name: str) -> list[str]:
    """A name that was wrapped within its cell could not be typed in a formula."""
    lines = name.replace("\xa0", " ").replace("\ufeff", "").replace("\u200b", "").splitlines()
    return [line.strip() for line in lines if line.strip()]
