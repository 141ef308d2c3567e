"""What a survey of files parsed, kept so that no later pass has to parse it again."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import Cells, GapMarks
from betahat.data.cells.conversion import Conversion
from betahat.data.files.datafile import Piece, Span
from betahat.data.files.parts import Rows

KEPT_BYTES = 200 << 20


@dataclass
class KeptColumn:
    """A column of one file: its pieces as they were parsed, until they have become cells."""

    lines: list[NDArray[np.int64]] = field(default_factory=list)
    pieces: list[pl.Series] = field(default_factory=list)
    cells: list[Cells] = field(default_factory=list)
    marks: GapMarks = field(default_factory=Counter)
    conversion: Conversion | None = None
    size: int = 0

    @property
    def division(self) -> tuple[int, ...]:
        return tuple(map(len, self.lines))

    def add(self, name: str, piece: Piece) -> int:
        """Keep the next piece, and give the bytes that it takes."""
        series = piece.columns[name]
        self.pieces.append(series)
        self.lines.append(piece.lines)
        self.marks.update({key: count for key, count in piece.marks.items() if key[0] == name})
        # The estimate leaves out the 16 bytes that locate a string, and a narrow type may widen.
        size = int(series.estimated_size())
        size = size + 16 * len(series) if series.dtype == pl.String else max(size, 8 * len(series))
        self.size += size
        return size

    def convert(self, conversion: Conversion) -> bool:
        """Whether it now holds the cells of this conversion, which replace its pieces."""
        if self.conversion is None:
            marks = self.marks.copy()
            self.cells = [conversion.cells(piece, marks) for piece in self.pieces]
            self.conversion, self.marks, self.pieces = conversion, marks, []
        return self.conversion == conversion


def kept_rows(
    columns: Mapping[str, KeptColumn], conversions: Mapping[str, Conversion], spans: Sequence[Span]
) -> Sequence[Sequence[Rows] | None]:
    """The rows of each span of one file, or `None` where they must be read again."""
    divisions = {column.division for column in columns.values()}
    if len(divisions) != 1 or not all(columns[n].convert(c) for n, c in conversions.items()):
        return [None] * len(spans)
    marks: GapMarks = Counter()
    for column in columns.values():
        marks.update(column.marks)
    lines = next(iter(columns.values())).lines
    owners = (
        np.searchsorted([span.line for span in spans], [each[0] for each in lines], "right") - 1
    )
    return [
        [
            Rows(
                {name: column.cells[index] for name, column in columns.items()},
                lines[index],
                Counter() if index else marks,
                number / np.count_nonzero(owners == span),
            )
            for number, index in enumerate(np.flatnonzero(owners == span), 1)
        ]
        for span in range(len(spans))
    ]
