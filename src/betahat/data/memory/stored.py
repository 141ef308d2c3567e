"""One column in memory, whichever library holds it."""

import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import Cells, Column, GapMarks, Kind
from betahat.data.cells.kinds import Spelling
from betahat.data.cells.series import convert, typed_cells, typed_column, unit_notes
from betahat.data.options import Reading
from betahat.errors import Note

ALL = slice(None)


class Stored(ABC):
    """A column that gives any of its rows as any kind that they can mean."""

    name: str
    array: NDArray[Any] | None = None
    """The cells themselves, where they need no conversion."""

    @abstractmethod
    def column(self, as_levels: bool) -> Column: ...

    def prepare(self, column: Column) -> None:
        """Do, before any cells of this kind are read, what all of their blocks share."""
        return

    @abstractmethod
    def cells(self, rows: slice, column: Column) -> Cells: ...

    @abstractmethod
    def original(self, rows: slice) -> pl.Series:
        """These rows as the caller has them."""

    def marks(self, rows: slice, column: Column) -> GapMarks | None:
        """The spellings of a gap in these rows, if the column has any."""
        return None

    def notes(self, column: Column) -> list[Note]:
        return []


class Numbers(Stored):
    """A NumPy vector of numbers or truth values."""

    array: NDArray[Any]

    def __init__(self, name: str, values: NDArray[Any]) -> None:
        self.name = name
        self.array = values
        self.kind = Kind.BOOLEAN if values.dtype.kind == "b" else Kind.NUMBER

    def column(self, as_levels: bool) -> Column:
        return Column(self.name, self.kind, (), self.array.dtype.char in "ef")

    def cells(self, rows: slice, column: Column) -> Cells:
        return convert(self.array[rows], self.kind, column)

    def original(self, rows: slice) -> pl.Series:
        return pl.Series(self.name, self.array[rows], nan_to_null=True)


class Typed(Stored):
    """A column that has to be converted, which happens to one block of rows at a time."""

    def __init__(self, name: str, read: Callable[[slice], pl.Series]) -> None:
        self.name = name
        self._read = read
        self._empty = read(slice(0))

    def column(self, as_levels: bool) -> Column:
        if as_levels and self._empty.dtype.is_integer():
            return typed_column(self.name, self._read(ALL), as_levels=True)
        return typed_column(self.name, self._empty)

    def cells(self, rows: slice, column: Column) -> Cells:
        return typed_cells(self._read(rows), column)

    def original(self, rows: slice) -> pl.Series:
        return self._read(rows)

    def notes(self, column: Column) -> list[Note]:
        return unit_notes(self.name, self._empty.dtype)


class WithGapCodes(Stored):
    """Numbers among which the user has named codes for a gap, such as -999."""

    def __init__(self, numbers: Stored, reading: Reading) -> None:
        self.name = numbers.name
        self._numbers = numbers
        self._spelling = Spelling(self.name, Kind.NUMBER, reading)

    def column(self, as_levels: bool) -> Column:
        return self._numbers.column(False)

    def cells(self, rows: slice, column: Column) -> Cells:
        return convert(self._read(rows, Counter()), Kind.NUMBER, column)

    def marks(self, rows: slice, column: Column) -> GapMarks:
        marks: GapMarks = Counter()
        self._read(rows, marks)
        return marks

    def original(self, rows: slice) -> pl.Series:
        return self._numbers.original(rows)

    def notes(self, column: Column) -> list[Note]:
        return self._numbers.notes(column)

    def _read(self, rows: slice, marks: GapMarks) -> Any:
        numbers: Any = self._numbers.cells(rows, Column(self.name, Kind.NUMBER))
        return self._spelling.cells(pl.Series(numbers, nan_to_null=True), marks)


def is_instance(value: object, module: str, *names: str) -> bool:
    """Whether a value is of a library's class, without importing that library to find out."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, n) for n in names))


def with_gaps(values: NDArray[Any], gaps: NDArray[np.bool_]) -> pl.Series:
    series = pl.Series(values)
    return series.set(pl.Series(gaps), None) if gaps.any() else series
