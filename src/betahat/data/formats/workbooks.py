"""The table on one sheet of an Excel or OpenDocument workbook."""

import re
import unicodedata
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, Literal

import numpy as np
import polars as pl

from betahat.data.cells import numerals
from betahat.data.cells.marks import trimmed
from betahat.data.files.datafile import WHOLE, DataFile, Piece, Span
from betahat.data.files.inputs import Input
from betahat.data.options import Reading
from betahat.data.table.finding import SAMPLED_ROWS, Row, find_layout, surroundings
from betahat.errors import Note
from betahat.messages import Text, some

LARGEST_UNPACKED = 1 << 30
LARGEST_RANGE = 100_000_000
"""The reader keeps every cell of the rectangle that the filled ones span."""

_PROTECTED = re.compile("password|encrypt", re.IGNORECASE)
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:[A-Z]+\d+:)?([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*><(?!/)')
_FIGURE = "^[^a-zA-Z가-힣]*[0-9]$"
# How the reader spells a number as text, which keeps only nine decimals.
_ROUNDED = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{0,8}[1-9])?$"


class Workbook(DataFile):
    def __init__(self, input: Input, reading: Reading, format: str) -> None:
        super().__init__(input, reading, format)
        self._sheet: _Sheet | None = None
        sheet = self._loaded()
        self._sheet_name, self._sheet_names = sheet.name, sheet.names
        self._layout, data = find_layout(sheet.rows(sheet.filled[:SAMPLED_ROWS]), input, reading)
        below = sheet.filled[sheet.filled + 1 >= self._layout.first_line]
        self._at_end = at_end = self._layout.skipped_at_end(sheet.rows(below[-SAMPLED_ROWS:]))
        self._stop_line = at_end[0].line if at_end else len(sheet.text) + 1
        rows = self._rows(sheet)
        self.has_rows = bool(len(rows))
        empty = {p for p, cells in enumerate(sheet.text) if cells[rows].null_count() == len(rows)}
        self.name_columns(self._layout.header.cells, empty)
        self.surroundings = surroundings(self._layout.header, data, None)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_sheet": None}

    def pieces(
        self, names: Sequence[str], as_text: Collection[str], span: Span = WHOLE
    ) -> Iterator[Piece]:
        sheet = self._loaded()
        rows = self._rows(sheet)
        columns = {n: sheet.column(self.positions[n], rows, n in as_text) for n in names}
        if len(rows):
            yield Piece(columns, rows + 1, 1.0)

    def originals(self) -> Iterator[Piece]:
        for piece in self.pieces(list(self.positions), ()):
            yield Piece({n: _own_type(cells) for n, cells in piece.columns.items()}, piece.lines)

    def place(self, line: int) -> Text:
        return Text("reading.sheet_row", line=line, sheet=self._sheet_name)

    def notes(self, names: Collection[str]) -> list[Note]:
        notes = self._layout.notes(self._at_end, self.place)
        others = [name for name in self._sheet_names if name != self._sheet_name]
        if others and self.reading.sheet is None:
            text = Text("reading.other_sheets", sheet=self._sheet_name, others=some(others))
            notes.insert(0, Note("other_sheets", text))
        return notes

    def how_read(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "sheet": self._sheet_name,
            "sheets": self._sheet_names,
            "header_line": self._layout.header.line,
        }

    def _loaded(self) -> "_Sheet":
        self._sheet = self._sheet or _Sheet(self.input, self.reading, self.format)
        return self._sheet

    def _rows(self, sheet: "_Sheet") -> np.ndarray:
        # In a sheet of one column, an empty row is a gap.
        rows = sheet.filled if sheet.text.width > 1 else np.arange(sheet.filled[-1] + 1)
        return rows[(rows + 1 >= self._layout.first_line) & (rows + 1 < self._stop_line)]


class _Sheet:
    """Every cell as text and as a number: a guessed type would drop the cells that differ."""

    def __init__(self, input: Input, reading: Reading, format: str) -> None:
        import fastexcel

        self._input, self._format, self._decimal = input, format, reading.decimal
        with input.open() as file:
            _refuse_oversize(file, input, format)
            file.seek(0)
            self._content = file.read()
        if format == "xls" and _ENCRYPTED_PACKAGE in self._content:
            raise input.error("reading.protected")
        with self._refusing_faults():
            self._book = fastexcel.read_excel(self._content)
        self.names: list[str] = self._book.sheet_names
        self._choose(reading.sheet)
        self._numbers = self._load("float")[0]
        self._truths: pl.DataFrame | None = None

    def rows(self, positions: np.ndarray) -> list[Row]:
        cells = self.text[positions].fill_null("").iter_rows()
        return [Row(int(p) + 1, list(row)) for p, row in zip(positions, cells, strict=True)]

    def column(self, position: int, rows: np.ndarray, as_text: bool) -> pl.Series:
        text, numbers = self.text[rows, position], self._numbers[rows, position]
        numeric = text.str.contains(_ROUNDED).fill_null(False) & numbers.is_not_null()
        typed = text.filter(~numeric)
        comma = self._decimal == "," or (
            not self._decimal
            and (
                typed.str.contains(numerals.WITH_COMMA) & ~typed.str.contains(numerals.WITH_POINT)
            ).any()
        )
        if comma:
            # Only a true number has a truth value, which tells 1.234 from the text "1.234".
            self._truths = self._load("boolean")[0] if self._truths is None else self._truths
            numeric &= self._truths[rows, position].is_not_null()
        elif not as_text and typed.null_count() == len(typed):
            whole = (numbers == numbers.round()).all()
            return numbers.cast(pl.Int64) if whole else numbers
        exact = numbers.cast(pl.String).str.strip_suffix(".0")
        if comma:
            exact = exact.str.replace(".", ",", literal=True)
        return exact.zip_with(numeric, text.str.replace(r"^([0-9-]{10}) 00:00:00$", "$1"))

    def _choose(self, wanted: str | int | None) -> None:
        """The sheet that is asked for, or else the first visible one that holds a table."""
        best = None
        for name in self.names if wanted is None else [self._named(wanted)]:
            self.name = name
            cells, visible = self._load("string")
            text = pl.DataFrame([trimmed(column).replace("", None) for column in cells])
            counts = np.zeros(len(text), np.int64)
            for column in text:
                counts += column.is_not_null().to_numpy()
            merit = (_is_table(text, counts), visible, (counts > 1).sum() > 2, counts.any())
            if best is None or merit > best[0]:
                best = merit, name, text, np.flatnonzero(counts)
            if merit[0] and visible:
                break
        if best is None or not len(best[3]):
            raise self._input.error("reading.empty")
        _, self.name, self.text, self.filled = best

    def _named(self, wanted: str | int) -> str:
        def folded(name: object) -> str:
            return unicodedata.normalize("NFC", str(name)).strip().lower()

        by_name = [name for name in self.names if folded(name) == folded(wanted)]
        by_number = [name for n, name in enumerate(self.names, 1) if str(n) == str(wanted)]
        found = by_number + by_name if isinstance(wanted, int) else by_name + by_number
        if not found:
            raise self._input.error("reading.no_sheet", sheet=str(wanted), sheets=some(self.names))
        return found[0]

    def _load(self, dtype: Literal["string", "float", "boolean"]) -> tuple[pl.DataFrame, bool]:
        with self._refusing_faults():
            sheet = self._book.load_sheet(self.name, header_row=None, skip_rows=0, dtypes=dtype)
            return sheet.to_polars() if sheet.width else pl.DataFrame(), sheet.visible == "visible"

    @contextmanager
    def _refusing_faults(self) -> Iterator[None]:
        import fastexcel

        try:
            yield
        except BaseException as error:
            # A panic of the reader reaches Python as a class that cannot be imported.
            if (
                not isinstance(error, fastexcel.FastExcelError)
                and type(error).__name__ != "PanicException"
            ):
                raise
            if _PROTECTED.search(str(error)):
                raise self._input.error("reading.protected") from None
            raise self._input.damaged(self._format, error) from None


def _is_table(text: pl.DataFrame, counts: np.ndarray) -> bool:
    """Unlike a cover sheet, it has a column of several figures or of nothing else below its top."""
    rows = np.flatnonzero(counts)
    figures = max((column[rows[1:]].str.contains(_FIGURE).sum() for column in text), default=0)
    is_small_table = len(rows) > 1 and figures == len(rows) - 1 and counts[rows[0]] == counts.max()
    return bool(is_small_table or (figures > 2 and (counts > 1).sum() > 2))


def _own_type(cells: pl.Series) -> pl.Series:
    """Dates and truth values as such, for a file that shows the input again."""
    if cells.dtype != pl.String or cells.null_count() == len(cells):
        return cells
    if cells.is_in(["true", "false"]).all():
        return cells == "true"
    if not cells.str.contains(r"^[0-9]{4}-[0-9-]{5}(?: [0-9:.]{8,})?$").all():
        return cells
    moments = cells.str.replace("^(.{10})$", "$1 00:00:00").str.to_datetime(
        "%Y-%m-%d %H:%M:%S%.f", strict=False
    )
    if moments.null_count() > cells.null_count():
        return cells
    return moments if cells.str.contains(":").any() else moments.dt.date()


def _refuse_oversize(file: IO[bytes], input: Input, format: str) -> None:
    if format == "xls":
        return
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if (size := sum(member.file_size for member in members)) > LARGEST_UNPACKED:
                raise input.error(
                    "reading.workbook_too_large", size=size >> 20, limit=LARGEST_UNPACKED >> 20
                )
            if format == "xlsx" and not any("workbook." in member.filename for member in members):
                raise input.error("reading.archive")
            if any(member.flag_bits & 1 for member in members):
                raise input.error("reading.protected")
            for member in members:
                if "worksheets/" in member.filename and member.filename.endswith(".xml"):
                    with archive.open(member) as sheet:
                        _refuse_far_cell(sheet, input)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise input.damaged(format, error) from None


def _refuse_far_cell(sheet: IO[bytes], input: Input) -> None:
    def area(letters: bytes, row: int) -> int:
        return row * sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))

    xml = sheet.read(1 << 16)
    declared = _DIMENSION.search(xml)
    if not declared or area(declared[1], int(declared[2])) <= LARGEST_RANGE:
        return
    # Formatting alone also widens the declared range, so the filled cells decide.
    last_column, last_row = b"A", 1
    while xml:
        for letters, row in _FILLED_CELL.findall(xml):
            last_column = max(last_column, letters, key=lambda name: (len(name), name))
            last_row = max(last_row, int(row))
        more = sheet.read(1 << 22)
        xml = more and xml[-100:] + more
    if area(last_column, last_row) > LARGEST_RANGE:
        corner = f"{last_column.decode()}{last_row}"
        raise input.error("reading.far_cell", cell=corner, limit=LARGEST_RANGE)
