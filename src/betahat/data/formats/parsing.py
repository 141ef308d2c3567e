"""Records of delimited text as columns: numbers where their cells are plain, and text elsewhere."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import zip_longest

import numpy as np
import polars as pl

from betahat.data.blocks import GapMarks
from betahat.data.cells.marks import count_marks, gap_spellings, trimmed
from betahat.data.cells.numerals import plain_values
from betahat.data.formats.datafile import DataFile, Piece
from betahat.data.formats.lines import Dialect, Records
from betahat.data.table.rows import RawRow

INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_SWAP_MARKS = str.maketrans(",.", ".,")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}")
_BATCH_CELLS = 1 << 20

Types = dict[str, pl.DataType]


class Parser:
    """Rows have `width` fields, of which those `beyond_header` must be empty."""

    def __init__(
        self,
        file: DataFile,
        dialect: Dialect,
        first: Sequence[RawRow],
        width: int,
        beyond_header: range,
    ) -> None:
        self._input, self._reading, self._positions = file.input, file.reading, file.positions
        self._dialect, self._decimal = dialect, file.decimal
        self._width, self._beyond_header = width, beyond_header
        columns = list(zip_longest(*(row.cells for row in first), [""] * width, fillvalue=""))
        cells = {name: set(columns[position]) - {""} for name, position in file.positions.items()}
        gaps, decimals = set(gap_spellings(file.reading)), file.surroundings.decimals
        self.types = {name: self._likely_type(own - gaps, decimals) for name, own in cells.items()}
        self._marked = {n for n, own in cells.items() if own & gaps}
        """The columns that hold marks such as NA, and so are first parsed as text."""
        self._last_names = [row.cell(width - 1) for row in file.layout.headings]
        self._is_regular = len(file.positions) == width > 1 and not beyond_header
        self._is_regular &= all(columns[width - 1][:-1])

    def checked(self, records: Records) -> Records:
        for row in np.flatnonzero(records.fields != self._width)[:1]:
            raise self._ragged(int(records.lines[row]), int(records.fields[row]))
        return records

    def _ragged(self, line: int, fields: int) -> Exception:
        width = self._width - (len(self._beyond_header) if fields == self._width else 0)
        key = "layout.too_many_fields" if fields > width else "layout.too_few_fields"
        separator = self._dialect.separator
        return self._input.error(key, line=line, found=fields, width=width, separator=separator)

    def parse(self, records: Records, progress: float, types: Types) -> Piece:
        if not types:
            return Piece({}, records.lines, progress)
        failed = False
        with self._input.parsing("CSV"):
            try:
                try:
                    columns = self._read(records.data, types)
                except pl.exceptions.ComputeError:
                    columns, failed = (
                        self._read(records.data, dict.fromkeys(types, pl.String())),
                        True,
                    )
            except pl.exceptions.PolarsError as error:
                if "utf" in str(error).lower() or "\ufffd" in str(error):
                    raise self._input.error("reading.wrong_encoding", encoding="utf-8") from None
                raise
        for position in self._beyond_header:
            for row in (trimmed(columns[position]) != "").arg_true()[:1]:
                raise self._ragged(int(records.lines[row]), self._width)
        return self._filled(Piece({}, records.lines, progress), columns, types, failed)

    def may_be_regular(self, types: Types) -> bool:
        """Whether to try `parse_regular`, which also parses the columns that are not wanted."""
        return self._is_regular and 3 * len(types) >= 2 * self._width

    def parse_regular(self, block: bytes, types: Types) -> Piece | None:
        """A block's rows, numbered from 0, if each line is certain to be one row of data.

        Reading every column, Polars refuses a long row itself, and a short or empty row leaves a
        null in the last column. So the fields need no counting. The first doubt ends such tries.
        """
        is_whole_lines = block.endswith(b"\n") and not block.startswith((b"\r", b"\n"))
        if not (self._is_regular and is_whole_lines):
            return None
        with suppress(pl.exceptions.PolarsError):
            columns = self._read(block, self.types | types)
            if not self._has_odd_row(block, columns):
                return self._filled(Piece({}, np.arange(len(columns[0]))), columns, types, False)
        self._is_regular = False
        return None

    def parse_file(self, first_line: int, types: Types) -> list[Piece] | None:
        """As `parse_regular` for a whole file, which Polars reads a fifth faster by its path."""
        if self._marked or (self._decimal == "," and self._input.holds(b".")):
            return None
        dtypes = {self._positions[name]: dtype for name, dtype in (self.types | types).items()}
        table = pl.scan_csv(
            self._input.path,
            glob=False,
            has_header=False,
            skip_lines=first_line - 1,
            separator=self._dialect.separator,
            quote_char=self._dialect.quote,
            decimal_comma=self._decimal == ",",
            schema={str(position): dtypes[position] for position in range(self._width)},
        )
        pieces, line = [], first_line
        with self._input.parsing("CSV"), suppress(pl.exceptions.PolarsError):
            for batch in table.collect_batches(chunk_size=max(_BATCH_CELLS // self._width, 4096)):
                columns = dict(enumerate(batch.rechunk().get_columns()))
                if self._has_odd_row(None, columns):
                    return None
                lines = np.arange(line, line := line + len(batch))
                pieces.append(self._filled(Piece({}, lines), columns, types, False))
            return pieces
        return None

    def _has_odd_row(self, block: bytes | None, columns: dict[int, pl.Series]) -> bool:
        """Whether a row may be short, empty or a heading, or holds a quote or a line break."""
        last = columns[self._width - 1]
        if last.dtype == pl.String:
            is_odd = last.str.strip_chars().is_in(["", *self._last_names]).any()
        else:
            names = (name.replace(self._decimal, ".") for name in self._last_names)
            is_odd = any((last == float(name)).any() for name in names if PLAIN.fullmatch(name))
        texts = [cells for cells in columns.values() if cells.dtype == pl.String]
        if texts and (block is None or b"\r" in block or self._dialect.occurs_in(block)):
            is_odd |= any(cells.str.join().str.contains('["\r\n]').any() for cells in texts)
        return is_odd or last.has_nulls()

    def _read(self, data: bytes, types: Types) -> dict[int, pl.Series]:
        """These columns and those beyond the header, by their positions."""
        # Told of decimal commas, Polars still takes the point of 1.234 for a decimal one.
        has_points = self._decimal == "," and b"." in data
        parsed = {
            self._positions[name]: dtype
            for name, dtype in types.items()
            if name not in self._marked and not (has_points and dtype.is_float())
        }
        wanted = sorted([*(self._positions[name] for name in types), *self._beyond_header])
        frame = pl.read_csv(
            data,
            has_header=False,
            separator=self._dialect.separator,
            quote_char=self._dialect.quote,
            decimal_comma=self._decimal == ",",
            schema={str(p): parsed.get(p, pl.String()) for p in range(self._width)},
            columns=wanted if len(wanted) < self._width else None,
        )
        return {int(cells.name): cells for cells in frame.rechunk().get_columns()}

    def _filled(
        self, piece: Piece, columns: dict[int, pl.Series], types: Types, failed: bool
    ) -> Piece:
        for name, dtype in types.items():
            cells = columns[self._positions[name]]
            if cells.dtype != dtype:
                cells = self._as_numbers(name, cells, dtype, piece.marks, failed)
            piece.columns[name] = cells
        return piece

    def _as_numbers(
        self, name: str, text: pl.Series, dtype: pl.DataType, marks: GapMarks, failed: bool
    ) -> pl.Series:
        """The cells as numbers if all others are gaps, since numbers are cheaper to keep."""
        numbers = (
            plain_values(text, self._decimal)
            if dtype.is_float()
            else text.cast(dtype, strict=False)
        )
        if numbers.null_count() == text.null_count():
            return numbers
        if failed:
            self._marked.add(name)
        others = trimmed(text.filter(numbers.is_null()).drop_nulls())
        if not others.is_in(gap_spellings(self._reading)).all():
            return text
        count_marks(name, others, marks)
        return numbers

    def _likely_type(self, cells: set[str], decimals: Collection[str]) -> pl.DataType:
        """The type to try first. Only cells that are read the same as text ever get it."""
        if self._decimal == ",":
            cells = {cell.translate(_SWAP_MARKS) for cell in cells}
        if cells and all(map(INTEGER.fullmatch, cells)):
            return pl.Int64()
        if not cells or not all(map(PLAIN.fullmatch, cells)):
            return pl.String()
        if self._reading.decimal:
            certain = self._reading.decimal == self._decimal
        else:
            certain = self._dialect.separator == "," and "," not in decimals
            certain |= any("." in cell and not _GROUPED.fullmatch(cell) for cell in cells)
        return pl.Float64() if certain else pl.String()
