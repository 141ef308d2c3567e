"""Pieces of a table into one file: delimited text, a workbook or Parquet."""

import codecs
import io
import math
import os
import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

from betahat.data.cells.series import for_python
from betahat.errors import OptionError
from betahat.messages import Text

# What a spreadsheet would run as a formula, unless it is a signed number or a lone dash.
FORMULA_START = r"^\s*[=+\-@＝＋－＠]"
HARMLESS = r"^\s*[+-](?:[0-9.,' %\p{Sc}원]*(?:[0-9][eE][+-]?[0-9]+)?|(?i:inf))\s*$"

SHEET_ROWS = 1_048_575
SHEET_COLUMNS = 16_384
CELL_CHARACTERS = 32_767
SHEET_DIGITS = 15
FIRST_SHEET_YEAR = 1901


def write_delimited(
    chunks: Iterable[pl.DataFrame], path: Path, separator: str, decimal: str
) -> None:
    options: dict[str, Any] = {"separator": separator, "include_header": False}
    with path.open("wb") as file:
        # Without this mark, Excel reads the file in the system's own encoding.
        file.write(codecs.BOM_UTF8)
        for number, chunk in enumerate(chunks):
            if number == 0:
                names = _defused(pl.Series(chunk.columns, dtype=pl.String))
                pl.DataFrame([tuple(names)], orient="row").write_csv(file, **options)
            columns = {column.name: _as_field(column, decimal) for column in chunk}
            pl.DataFrame(columns).write_csv(file, decimal_comma=decimal == ",", **options)


def write_parquet(chunks: Iterable[pl.DataFrame], path: Path) -> None:
    with TemporaryFile(dir=path.parent) as file:
        as_text = (
            c.with_columns(_as_text(s).alias(s.name) for s in c if s.dtype == pl.Object)
            for c in chunks
        )
        schema, pieces = stored(as_text, file)
        register_io_source(lambda *_: pieces, schema=schema).sink_parquet(path)


def stored(
    pieces: Iterable[pl.DataFrame], file: IO[bytes]
) -> tuple[pl.Schema, Iterator[pl.DataFrame]]:
    """Put the pieces in a file, and give them back in the types that suit them all."""
    file.seek(0)
    ends, heads = [0], []
    for piece in pieces:
        piece.write_ipc_stream(file)
        ends.append(file.tell())
        heads.append(piece.clear())
    file.seek(0)
    schema = pl.concat(heads, how="vertical_relaxed").schema
    read = (pl.read_ipc_stream(file.read(end - start)) for start, end in pairwise(ends))
    return schema, (pl.DataFrame({c.name: c.cast(schema[c.name]) for c in piece}) for piece in read)


@contextmanager
def system_errors() -> Iterator[None]:
    """Polars reports a full disk and its like in words alone: make them an `OSError`."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        if not (found := re.search(r"\(os error (\d+)\)", str(error))):
            raise
        number = int(found[1])
        # On Windows, the last argument decides the meaning of the number.
        raise OSError(number, os.strerror(number), None, number) from None


def write_workbook(chunks: Iterable[pl.DataFrame], path: Path) -> None:
    import xlsxwriter

    # All rows are gathered first, so that too many are refused before the slow writing.
    pieces, rows = [], 0
    for chunk in chunks:
        pieces.append(chunk)
        rows += chunk.height
        if rows > SHEET_ROWS or chunk.width > SHEET_COLUMNS:
            raise OptionError(
                Text("frames.sheet_too_small", rows=SHEET_ROWS, columns=SHEET_COLUMNS)
            )
    content = io.BytesIO()
    with TemporaryDirectory() as folder:
        options = {"constant_memory": True, "remove_timezone": True, "tmpdir": folder}
        try:
            with xlsxwriter.Workbook(content, options | {"use_zip64": True}) as workbook:
                sheet = _SheetWriter(workbook, pieces[0].columns)
                for piece in pieces:
                    sheet.add(piece)
        except xlsxwriter.exceptions.FileCreateError as error:
            # Its archive is still open, and must close before `content` does.
            traceback.clear_frames(error.args[0].__traceback__)
            raise error.args[0] from None
    path.write_bytes(content.getbuffer())


class _SheetWriter:
    """A worksheet that is filled row by row, and whose text never becomes a formula or a link."""

    def __init__(self, workbook: Any, names: list[str]) -> None:
        self._sheet = workbook.add_worksheet()
        self._names = names
        self._row = 0
        self._text = workbook.add_format({"num_format": "@"})
        layouts = {
            "date": "yyyy-mm-dd",
            "datetime": "yyyy-mm-dd hh:mm:ss",
            "time": "hh:mm:ss",
            "timedelta": "[h]:mm:ss",
        }
        self._dates = {k: workbook.add_format({"num_format": v}) for k, v in layouts.items()}
        self._sheet.freeze_panes(1, 0)
        header = workbook.add_format({"bold": True, "num_format": "@"})
        for column, name in enumerate(names):
            self._write_text(column, name, header)

    def add(self, piece: pl.DataFrame) -> None:
        if self._row == 0:
            for column, series in enumerate(piece.head(100)):
                # Measured in bytes, as a Hangul syllable is wider than a letter.
                shown = [series.name, *(str(cell)[:19] for cell in for_python(series))]
                width = max(len(text.encode()) for text in shown)
                self._sheet.set_column(column, column, min(max(width + 2, 9), 40))
        # A float32 is widened by way of its digits, so that 0.1 stays 0.1.
        widened = pl.col(pl.Float32).cast(pl.String).cast(pl.Float64)
        columns = {cells.name: for_python(cells) for cells in piece.with_columns(widened)}
        for values in pl.DataFrame(columns).iter_rows():
            self._row += 1
            for column, value in enumerate(values):
                if value is not None and value == value:
                    self._write(column, value)

    def _write(self, column: int, value: Any) -> None:
        if isinstance(value, bool):
            self._sheet.write_boolean(self._row, column, value)
        elif _is_sheet_number(value):
            self._sheet.write_number(self._row, column, value)
        elif _is_sheet_time(value):
            layout = self._dates[type(value).__name__]
            self._sheet.write_datetime(self._row, column, value, layout)
        else:
            self._write_text(column, str(value), self._text)

    def _write_text(self, column: int, text: str, style: Any) -> None:
        if len(text) > CELL_CHARACTERS:
            place = {"column": self._names[column], "row": self._row}
            raise OptionError(Text("frames.cell_too_long", most=CELL_CHARACTERS, **place))
        if text.startswith("<r>"):
            # XlsxWriter would take this for its own markup and write it unescaped.
            self._sheet.write_rich_string(self._row, column, text[0], text[1], text[2:], style)
        elif text:
            self._sheet.write_string(self._row, column, text, style)


def _is_sheet_number(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int | Decimal) and abs(value) < 10**SHEET_DIGITS


def _is_sheet_time(value: Any) -> bool:
    if isinstance(value, date):
        return value.year >= FIRST_SHEET_YEAR
    return isinstance(value, time) or (isinstance(value, timedelta) and value >= timedelta(0))


def _as_field(column: pl.Series, decimal: str) -> pl.Series:
    dtype = column.dtype
    if dtype.is_numeric() or isinstance(dtype, pl.Boolean | pl.Date | pl.Null):
        return column
    if isinstance(dtype, pl.Datetime):
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
    if isinstance(dtype, pl.Time):
        return column.dt.to_string("%H:%M:%S%.f")
    return _defused(_as_text(column, decimal))


def _as_text(column: pl.Series, decimal: str = ".") -> pl.Series:
    if isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
        return column.cast(pl.String)
    cells = (str(c).replace(".", decimal) if type(c) is float else c for c in column.to_list())
    return pl.Series([None if c is None else str(c) for c in cells], dtype=pl.String)


def _defused(text: pl.Series) -> pl.Series:
    """An apostrophe in front keeps a spreadsheet from running the text as a formula."""
    risky = text.str.contains(FORMULA_START)
    if not risky.any():
        return text
    return ("'" + text).zip_with((risky & ~text.str.contains(HARMLESS)).fill_null(False), text)
