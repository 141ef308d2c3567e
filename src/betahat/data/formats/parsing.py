"""Records of delimited text as columns: numbers where their cells are plain, and text elsewhere."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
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
        gaps, decimals = set(gap_spellings(file.reading, text=False)), file.surroundings.decimals
        self.types = {name: self._likely_type(own - gaps, decimals) for name, own in cells.items()}
        self.marked = {n for n, own in cells.items() if own & gaps and self.types[n] != pl.String}
        """The columns of numbers that hold marks such as NA, and so are first parsed as text."""

    def checked(self, records: Records) -> Records:
        for row in np.flatnonzero(records.fields != self._width)[:1]:
            raise self._ragged(int(records.lines[row]), int(records.fields[row]))
        return records

    def _ragged(self, line: int, fields: int) -> Exception:
        width = self._width - (len(self._beyond_header) if fields == self._width else 0)
        key = "layout.too_many_fields" if fields > width else "layout.too_few_fields"
        return self._input.error(
            key, line=line, found=fields, width=width, separator=self._dialect.separator
        )

    def parse(self, records: Records, progress: float, types: dict[str, pl.DataType]) -> Piece:
        def read(as_text: Collection[str]) -> dict[str, pl.Series]:
            numbers = {self._positions[n]: t for n, t in types.items() if n not in as_text}
            wanted = sorted([*(self._positions[name] for name in types), *self._beyond_header])
            frame = pl.read_csv(
                records.data,
                has_header=False,
                separator=self._dialect.separator,
                quote_char=self._dialect.quote,
                decimal_comma=self._decimal == ",",
                schema={str(p): numbers.get(p, pl.String()) for p in range(self._width)},
                columns=wanted if len(wanted) < self._width else None,
            )
            for position in self._beyond_header:
                for row in (trimmed(frame[str(position)]) != "").arg_true()[:1]:
                    raise self._ragged(int(records.lines[row]), self._width)
            found = frame.rechunk().to_dict()
            return {name: found[str(self._positions[name])] for name in types}

        if not types:
            return Piece({}, records.lines, progress)
        failed = False
        try:
            try:
                columns = read(self.marked | self._with_points(records, types))
            except pl.exceptions.ComputeError:
                columns, failed = read(types), True
        except pl.exceptions.PolarsError as error:
            self._input.check()
            if "utf" in str(error).lower() or "\ufffd" in str(error):
                raise self._input.error("reading.wrong_encoding", encoding="utf-8") from None
            raise self._input.damaged("CSV", error) from None
        marks: GapMarks = Counter()
        for name, cells in columns.items():
            if cells.dtype != types[name]:
                columns[name] = self._as_numbers(name, cells, types[name], marks, failed)
        return Piece(columns, records.lines, progress, marks)

    def _with_points(self, records: Records, types: dict[str, pl.DataType]) -> set[str]:
        """Told of decimal commas, Polars still takes the point of 1.234 for a decimal one."""
        doubtful = self._decimal == "," and b"." in records.data
        return {name for name, dtype in types.items() if doubtful and dtype.is_float()}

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
            self.marked.add(name)
        others = trimmed(text.filter(numbers.is_null()).drop_nulls())
        if not others.is_in(gap_spellings(self._reading, text=False)).all():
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
