"""One column in memory, whichever library holds it."""

import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import Cells, Column, GapMarks, Kind
from betahat.data.cells.conversion import Conversion
from betahat.data.cells.evidence import LARGEST_EXACT_INTEGER, Place
from betahat.data.cells.kinds import ColumnReader, Declared
from betahat.data.cells.periods import could_be_date
from betahat.data.cells.series import convert, typed_cells, typed_column, with_nan
from betahat.data.options import Reading
from betahat.lazy import cached_property
from betahat.messages import Text

ALL = slice(None)
_FIRST_ROWS = 64


def numbered_row(position: int) -> Text:
    return Text("common.row", row=position + 1)


class Stored:
    """A typed column, converted one block of rows at a time to the kind that is asked for."""

    array: NDArray[Any] | None = None
    """The cells themselves, where they need no conversion."""
    place: Place = staticmethod(numbered_row)
    reader: ColumnReader | None = None
    """Made only where there is something to decide."""

    def __init__(self, name: str, read: Callable[[slice], pl.Series], reading: Reading) -> None:
        self.name = name
        self._read = read
        self._reading = reading
        self._conversions: dict[Column, Conversion] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A function that reads the caller's vector cannot be pickled, but what it gives can."""
        own = {"_read": self._read(ALL).__getitem__} if type(self) is Stored else {}
        return self.__dict__ | own

    def original(self, rows: slice) -> pl.Series:
        """These rows as the caller has them."""
        return self._read(rows)

    def column(self, as_levels: bool) -> Column:
        head = self.original(slice(1))
        first = head[0] if len(head) and head.dtype.is_numeric() else 0
        own = typed_column(self.name, head.dtype)
        if own.unit or (as_levels and head.dtype.is_integer()) or self._is_doubtful(first):
            return self._examined(as_levels).column(as_levels=as_levels)
        return own

    def prepare(self, column: Column) -> None:
        """Do, before any cells of this kind are read, what all of their blocks share."""
        own = self.column(False)
        is_other = own.unit or own.dates or own.kind is not column.kind
        needs_digits = column.kind is Kind.TEXT or column.long_integers
        if self._has_gap_codes(column) or is_other or needs_digits:
            self._conversions[column] = self._examined(False).conversion(column)

    def cells(self, rows: slice, column: Column) -> Cells:
        if column in self._conversions:
            return self._conversions[column].cells(self.original(rows), Counter())
        return typed_cells(self.original(rows), column)

    def marks(self, rows: slice, column: Column) -> GapMarks:
        """The codes for a gap in these rows."""
        marks: GapMarks = Counter()
        if self._has_gap_codes(column):
            self._conversions[column].cells(self.original(rows), marks)
        return marks

    def _has_gap_codes(self, column: Column) -> bool:
        return bool(self._reading.na or column.non_answers)

    def _is_doubtful(self, first: Any) -> bool:
        """Whether an option, or numbers that may be dates, leave something to decide."""
        if self._reading.na or self._reading.read_as:
            return True
        if first is None or first != first:
            head = self.original(slice(_FIRST_ROWS)).cast(pl.Float64).to_list()
            first = next((value for value in head if value is not None and value == value), None)
        return first is None or could_be_date(float(first))

    def _examined(self, as_levels: bool) -> ColumnReader:
        if self.reader is None or self.reader.needs_more(as_levels=as_levels):
            head = self.original(slice(_FIRST_ROWS))
            reader = ColumnReader(
                self.name, self._reading, Declared(head.dtype), as_levels=as_levels
            )
            reader.add(head, self.place)
            if not reader.has_enough:
                reader.add(self.original(ALL), self.place)
            self.reader = reader
        return self.reader


class Numbers(Stored):
    """A NumPy vector of numbers or truth values, which is nearly always used as it is."""

    array: NDArray[Any]

    def __init__(self, name: str, values: NDArray[Any], reading: Reading) -> None:
        self.name, self.array, self._reading, self._conversions = name, values, reading, {}
        self._kind = Kind.BOOLEAN if values.dtype.kind == "b" else Kind.NUMBER

    def original(self, rows: slice) -> pl.Series:
        return pl.Series(self.name, self.array[rows], nan_to_null=True)

    def column(self, as_levels: bool) -> Column:
        if self._is_doubtful(self.array.item(0) if len(self.array) else 0):
            return self._examined(as_levels).column(as_levels=as_levels)
        if as_levels and self._has_long_integers:
            return Column(self.name, self._kind, long_integers=True)
        return Column(self.name, self._kind, (), self.array.dtype.char in "ef")

    @cached_property
    def _has_long_integers(self) -> bool:
        if self.array.dtype.kind not in "iu" or self.array.itemsize < 8:
            return False
        ends = self.array.min(initial=0), self.array.max(initial=0)
        return max(abs(int(end)) for end in ends) > LARGEST_EXACT_INTEGER

    def prepare(self, column: Column) -> None:
        if self._has_gap_codes(column) or column.kind is Kind.DATE or column.padded_to:
            super().prepare(column)

    def cells(self, rows: slice, column: Column) -> Cells:
        if self._conversions and column in self._conversions:
            return super().cells(rows, column)
        return convert(self.array[rows], self._kind, column)


class NullableNumbers(Stored):
    """Polars' numbers with nulls. Finding those anew in each block costs more than filling them."""

    def __init__(self, name: str, series: pl.Series, reading: Reading) -> None:
        super().__init__(name, series.__getitem__, reading)
        self._series = series

    @cached_property
    def _present(self) -> pl.Series:
        return self._series.is_not_null()

    def cells(self, rows: slice, column: Column) -> Cells:
        if column in self._conversions:
            return super().cells(rows, column)
        return convert(with_nan(self._series[rows], self._present[rows]), Kind.NUMBER, column)


def is_instance(value: object, module: str, *names: str) -> bool:
    """Whether a value is of a library's class, without importing that library to find out."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, n) for n in names))


def with_gaps(values: NDArray[Any], gaps: NDArray[np.bool_]) -> pl.Series:
    series = pl.Series(values)
    return series.set(pl.Series(gaps), None) if gaps.any() else series
