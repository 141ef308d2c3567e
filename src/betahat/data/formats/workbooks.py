"""The table on one sheet of an Excel or OpenDocument workbook."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.cells import numerals
from betahat.data.formats.books import Grid, open_book
from betahat.data.formats.datafile import DataFile, Piece, Span
from betahat.data.formats.inputs import Input
from betahat.data.formats.sheets import Declarations
from betahat.data.options import Reading
from betahat.data.table.rows import FIGURE, SAMPLED_ROWS, RawRow
from betahat.data.table.totals import END_ROWS
from betahat.errors import Note
from betahat.messages import Text, some

_FORMATTED_ROWS = 200
_CONTENTS = re.compile(
    r"(?i)(?:table of )?contents?|index|toc|목 *차|차 *례|inhalt\w*|sommaire|目次"
)


class Workbook(DataFile):
    def __init__(self, input: Input, reading: Reading, format: str) -> None:
        super().__init__(input, reading, format)
        self._grid: Grid | None = None
        grid, declared = self._choose_sheet()
        self._merged, self._indents = declared.merged, declared.indents
        self._filled = _filled_rows(grid[:, reading.area.columns.start : reading.area.columns.stop])
        self._fill(grid, across=False)
        first = self._filled[self._filled >= reading.first_examined - 1][:SAMPLED_ROWS]
        body, data = self.find_table(_raw(grid, first))
        last = self._filled[self._filled < reading.area.last_line][-SAMPLED_ROWS:]
        self.layout.find_remarks(self.wanted(_raw(grid, last)), body)
        for heading in self.layout.headings:
            at = heading.cells.index(heading.filled[0])
            alike = _raw(grid, np.flatnonzero(grid[:, at] == grid[heading.line - 1, at]))
            self.layout.find_repeats(alike, heading)
        self._fill(grid, across=True)
        rows = self._rows()
        self.has_rows = bool(len(rows))
        self.name_from_headings(body, data, grid.shape[1])
        if reading.totals != "keep":
            for row in _raw(grid, rows[np.isin(rows, [*declared.totals])]):
                self.layout.totals.add(row.line, row.filled[0])
        self.find_totals()
        self._believe(declared, self._rows())

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_grid": None}

    def read(self, names: Sequence[str], as_text: Collection[str], span: Span) -> Iterator[Piece]:
        rows = self._rows(or_total=bool(self.filled_down))
        columns = {name: self._column(name, rows, name in as_text) for name in names}
        yield Piece(columns, rows + 1)

    def ends(self, names: Sequence[str]) -> Sequence[Piece]:
        rows = self._rows()
        ends = [rows[:END_ROWS], rows[-END_ROWS:]] if len(rows) > 5 * END_ROWS else [rows]
        return [Piece({n: self._indented(n, end) for n in names}, end + 1) for end in ends]

    def require(self, name: str) -> None:
        super().require(name)
        if line := self._uncalculated.get(self.positions[name]):
            raise self.input.error("layout.uncalculated", column=name, place=self.place(line))

    def declared(self, name: str) -> pl.DataType | None:
        cells = self._cells()[:, self.positions[name]]
        rows = self._rows()
        types = _types(cells[rows[:9]]) - {time, timedelta} or _types(cells[rows])
        if not types or not types <= {time, timedelta}:
            return None
        return pl.Duration("us") if timedelta in types else pl.Time()

    def originals(self) -> Iterator[Piece]:
        for piece in self.pieces(list(self.positions), ()):
            for name, position in self.positions.items():
                cells = self._cells()[piece.lines - 1, position]
                if (types := _types(cells)) == {date, datetime}:
                    piece.columns[name] = pl.Series(cells.astype("datetime64[us]"))
                elif types in ({bool}, {date}, {datetime}):
                    piece.columns[name] = pl.Series(cells.tolist())
                elif str in types and len(types) > 1 and name not in self.filled_down:
                    # Beside a word or a dash, numbers and dates stay what they are.
                    piece.columns[name] = pl.Series([*map(_whole, cells)], dtype=pl.Object)
            yield piece

    def raw_rows(self, start: int, stop: int) -> list[RawRow]:
        return _raw(self._cells(), np.arange(start - 1, min(stop - 1, self.count_lines())))

    def count_lines(self) -> int:
        return len(self._cells())

    def empty_columns(self, width: int, data: Sequence[RawRow]) -> set[int]:
        cells, rows, within = self._cells(), self._rows(), self.reading.area.columns
        doubtful = super().empty_columns(width, data)
        return {p for p in doubtful if p not in within or not _types(cells[rows, p])}

    def place(self, line: int) -> Text:
        return Text("reading.sheet_row", line=line, sheet=self._sheet)

    def notes(self, names: Collection[str]) -> list[Note]:
        notes = super().notes(names)
        others = [name for name in self._sheets if name != self._sheet]
        if others and self.reading.sheet is None:
            text = Text("reading.other_sheets", sheet=self._sheet, others=some(others))
            notes.insert(0, Note("other_sheets", text))
        if self._hidden:
            text = Text("layout.hidden_rows", count=len(self._hidden), rows=some(self._hidden))
            notes.append(Note("hidden_rows", text))
        return notes

    def how_read(self) -> dict[str, Any]:
        sheets = {"sheet": self._sheet, "sheets": self._sheets}
        return {"format": self.format, **sheets, **self.layout.how_read()}

    def _believe(self, declared: Declarations, rows: NDArray[np.intp]) -> None:
        is_data = set(rows.tolist() if declared.hidden or declared.uncalculated else ())
        self._hidden = [row + 1 for row in declared.hidden if row in is_data]
        cells = reversed(declared.uncalculated)
        self._uncalculated = {column: row + 1 for row, column in cells if row in is_data}
        shown, top = set(declared.per_cent), rows[:_FORMATTED_ROWS].tolist()
        for name, position in self.positions.items() if shown else ():
            first = [row for row in top if type(self._cells()[row, position]) in (int, float)][:20]
            if 2 * sum((row, position) in shown for row in first) > len(first):
                self.units[name] = "fraction"
        self.maybe_empty -= {n for n, p in self.positions.items() if p in self._uncalculated}

    def _cells(self) -> Grid:
        if self._grid is None:
            self._fill(self._choose_sheet()[0], across=True)
        assert self._grid is not None
        return self._grid

    def _fill(self, grid: Grid, *, across: bool) -> None:
        """A merged cell holds for all its rows, and a label in the data for all its columns."""
        self._grid = grid
        for (top, left), (bottom, right) in self._merged:
            if top < len(grid) and left < grid.shape[1]:
                if depth := self._indents.get((top, left)):
                    self._indents |= {
                        (row, left): depth for row in range(len(grid))[top : bottom + 1]
                    }
                is_label = isinstance(cell := grid[top, left], str) and not FIGURE.fullmatch(cell)
                wide = across and is_label and top + 1 >= self.layout.first_line
                for column in range(left, min(right + 1, grid.shape[1]) if wide else left + 1):
                    if column == left or float not in _types(grid[top - 3 : bottom + 4, column]):
                        grid[top : bottom + 1, column] = cell

    def _rows(self, *, or_total: bool = False) -> NDArray[np.intp]:
        # In a sheet of one column, an empty row is a gap.
        rows = self._filled if self._cells().shape[1] > 1 else np.arange(self._filled[-1] + 1)
        return rows[self.layout.is_data(rows + 1, or_total=or_total)]

    def _indented(self, name: str, rows: NDArray[np.intp]) -> pl.Series:
        """The column with its indents as spaces, which is how a text file shows them."""
        cells, position = self._column(name, rows, False), self.positions[name]
        if self._indents and cells.dtype == pl.String:
            return pl.Series([" " * self._indents.get((row, position), 0) for row in rows]) + cells
        return cells

    def _column(self, name: str, rows: NDArray[np.intp], as_text: bool) -> pl.Series:
        cells = self._cells()[rows, self.positions[name]].tolist()
        types = _types(cells)
        if types and types <= {float, int} and not as_text:
            numbers = pl.Series(cells, dtype=pl.Float64, strict=False)
            values = numbers.drop_nulls().to_numpy()
            whole = (values == np.rint(values)).all() and np.abs(values).max() < 2**53
            return numbers.cast(pl.Int64) if whole else numbers
        if types and types <= {time, timedelta}:
            return pl.Series([_length(c) if timedelta in types else c for c in cells])
        spelled = (None if cell is None else _spelled(cell) for cell in cells)
        text = pl.Series(cells if types <= {str} else list(spelled), dtype=pl.String)
        if float not in types:
            return text
        true = pl.Series([type(cell) is float for cell in cells])
        if not as_text:
            # A true 1.234 must not pass for a thousand.
            text = text.str.replace(r"\.[0-9]{3}$", "${0}0").zip_with(true, text)
        typed = text.filter(~true)
        comma = typed.str.contains(numerals.WITH_COMMA) & ~typed.str.contains(numerals.WITH_POINT)
        if self.reading.decimal == "," or (not self.reading.decimal and comma.any()):
            text = text.str.replace(".", ",", literal=True).zip_with(true, text)
        return text

    def _choose_sheet(self) -> tuple[Grid, Declarations]:
        """The sheet that is asked for, or else the first visible one that holds a table."""
        book, best = open_book(self.input, self.format), None
        self._sheets = list(book.visible)
        for name in self._sheets if self.reading.sheet is None else [self._named_sheet()]:
            grid, declared = book.load(name)
            first = _raw(grid, _filled_rows(grid)[:SAMPLED_ROWS])
            is_table = _is_table(first)
            if is_table and self.reading.sheet is None and self._lists_contents(name, first):
                is_table = False
            merit = (is_table, book.visible[name], len(first) > 2, bool(first))
            if best is None or merit > best[0]:
                best = merit, name, grid, declared
            if merit[0] and merit[1]:
                break
        if best is None or not best[0][-1]:
            raise self.input.error("reading.empty")
        self._sheet: str = best[1]
        return best[2:]

    def _lists_contents(self, name: str, rows: Sequence[RawRow]) -> bool:
        """Whether a sheet only points to the others. If its figures may be data, it is refused."""
        cells = {cell for row in rows for cell in row.filled}
        is_titled = any(map(_CONTENTS.fullmatch, [name, *rows[0].filled[:1]]))
        names_others = len(cells.intersection(self._sheets) - {name}) > 1
        if name == self._sheets[-1] or not (is_titled or names_others):
            return False
        figures = [list(filter(FIGURE.fullmatch, row.filled)) for row in rows]
        numbers = [[*map(int, re.findall(r"\d+", row[0]))] for row in figures if row]
        if max(map(len, figures)) == 1 and all(map(_follows, numbers, numbers[1:])):
            return True
        if is_titled and not any("." in cell for row in figures for cell in row):
            raise self.input.error("layout.contents", sheet=name, sheets=some(self._sheets))
        return False

    def _named_sheet(self) -> str:
        def folded(name: object) -> str:
            return unicodedata.normalize("NFC", str(name)).strip().lower()

        wanted = self.reading.sheet
        by_name = [name for name in self._sheets if folded(name) == folded(wanted)]
        by_number = [name for n, name in enumerate(self._sheets, 1) if str(n) == str(wanted)]
        found = by_number + by_name if isinstance(wanted, int) else by_name + by_number
        if not found:
            raise self.input.error("reading.no_sheet", sheet=str(wanted), sheets=some(self._sheets))
        return found[0]


def _types(cells: Iterable[object]) -> set[type]:
    return set(map(type, cells)) - {type(None)}


def _filled_rows(grid: Grid) -> NDArray[np.intp]:
    filled = np.zeros(len(grid), np.bool_)
    for column in grid.T:
        filled[~filled] = np.not_equal(column[~filled], None)  # type: ignore[call-overload]
    return np.flatnonzero(filled)


def _raw(grid: Grid, rows: NDArray[np.intp]) -> list[RawRow]:
    return [RawRow(row + 1, list(map(_spelled, grid[row].tolist()))) for row in rows.tolist()]


def _spelled(cell: Any) -> str:
    if type(cell) is float:
        return repr(cell).removesuffix(".0")
    if type(cell) is bool:
        return str(cell).lower()
    if type(cell) is timedelta:
        return f"{cell.days} days {(datetime.min + cell % timedelta(1)).time()}"
    return "" if cell is None else str(cell)


def _whole(cell: Any) -> Any:
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell


def _length(cell: time | timedelta | None) -> timedelta | None:
    return datetime.combine(date.min, cell) - datetime.min if isinstance(cell, time) else cell


def _follows(number: list[int], later: list[int]) -> bool:
    """Whether tables could be numbered so: 2 after 1, and 1.3 or 2.1 after 1.2."""
    return later > number and later[-1] in (1, number[-1] + 1)


def _is_table(rows: Sequence[RawRow]) -> bool:
    """Unlike a cover sheet, it has a column of several figures or of nothing else below its top."""
    columns = zip(*(row.cells for row in rows[1:30]), strict=True)
    figures = max((sum(bool(FIGURE.fullmatch(c)) for c in cells) for cells in columns), default=0)
    counts = [len(row.filled) for row in rows]
    is_small_table = len(rows) > 1 and figures == len(rows[1:30]) and counts[0] == max(counts)
    return is_small_table or (figures > 2 and sum(count > 1 for count in counts) > 2)
