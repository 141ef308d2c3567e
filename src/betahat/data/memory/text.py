"""A text column in memory: a small code for each row, and the distinct labels."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import Cells, Codes, Column, GapMarks, Kind
from betahat.data.cells.kinds import ColumnReader, Declared
from betahat.data.cells.marks import CellOptions
from betahat.data.cells.series import Encoded
from betahat.data.cells.words import plain_words
from betahat.data.memory.stored import Stored
from betahat.data.options import Reading
from betahat.lazy import cached_property


class CodedText(Stored):
    """Only the labels are examined and converted. `dtype` is String, Categorical or Enum."""

    def __init__(
        self,
        name: str,
        codes: NDArray[np.signedinteger[Any]],
        labels: pl.Series,
        reading: Reading,
        dtype: type[pl.DataType] = pl.String,
    ) -> None:
        codes.setflags(write=False)
        self.name, self._reading = name, reading
        self._codes, self._labels, self._dtype = codes, labels, dtype
        self._converted: dict[Column, tuple[Cells, dict[int, GapMarks]]] = {}
        """The cell of each label, with a gap last for the code -1, and the marks among them."""

    def original(self, rows: slice) -> pl.Series:
        return self._with_gap.gather(self._codes[rows].astype(np.int64))

    def column(self, as_levels: bool) -> Column:
        if self._words:
            order = tuple(self._words * (self._dtype is pl.Enum))
            return Column(self.name, Kind.TEXT, order, only_words=True)
        return self._examined(as_levels).column(as_levels=as_levels)

    def prepare(self, column: Column) -> None:
        if column.kind is Kind.TEXT and self._words and not column.labelled:
            return
        conversion = self._examined(False, column.kind).conversion(column)
        # Long integers cannot hold a gap, so they get none that no row needs.
        is_whole = column.long_integers and self._codes.min(initial=0) >= 0
        cells = conversion.cells(self._labels if is_whole else self._with_gap, Counter())
        gaps = cells.codes < 0 if isinstance(cells, Codes) else np.isnan(cells)
        marks: dict[int, GapMarks] = {}
        for code in map(int, np.flatnonzero(gaps[:-1])):
            conversion.cells(self._labels.slice(code, 1), marks.setdefault(code, Counter()))
        self._converted[column] = cells, marks

    def cells(self, rows: slice, column: Column) -> Cells:
        if column not in self._converted:
            return Codes(self._codes[rows], self._words)
        return self._converted[column][0][self._codes[rows]]

    def marks(self, rows: slice, column: Column) -> GapMarks:
        found: GapMarks = Counter()
        for code, marks in self._converted[column][1].items() if column in self._converted else ():
            found += Counter(dict.fromkeys(marks, int(np.count_nonzero(self._codes[rows] == code))))
        return found

    @cached_property
    def _with_gap(self) -> pl.Series:
        return self._labels.extend_constant(None, 1)

    @cached_property
    def _words(self) -> list[str]:
        return plain_words(self._labels, CellOptions.of(self._reading, self.name))

    def _examined(self, as_levels: bool, kind: Kind = Kind.TEXT) -> ColumnReader:
        if self.reader is None:
            ordered = self._dtype is pl.Enum
            dtype = pl.Enum(self._labels.unique(maintain_order=True)) if ordered else self._dtype()
            self.reader = ColumnReader(self.name, self._reading, Declared(dtype), as_levels=True)
        reader, options = self.reader, self.reader.options
        is_settled = reader.declared.has_categories and not (options.case or options.kind)
        if not (reader.evidence.counts or (is_settled and kind is Kind.TEXT)):
            text = Encoded(self._codes, self._labels)
            reader.evidence.add_text(text.without_unused(), self.place)
        return reader
