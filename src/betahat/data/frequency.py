"""A table in which each row stands for several, as a source that gives them all.

Everything above sees the rows written out, so every statistic and estimator honours a frequency.
They are written out one block at a time: only the running count of each row is kept in memory.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import (
    Block,
    Cells,
    Column,
    Excerpt,
    GapMarks,
    Kind,
    Part,
    Source,
    Wrapper,
    rows_per_block,
)
from betahat.errors import DataError, Note
from betahat.messages import Mention, Text

MOST_ROWS = 500_000_000

Positions = NDArray[np.intp]


class RepeatedSource(Wrapper):
    """A result for each row, such as its residual, is given once: that of its first copy."""

    def __init__(self, source: Source, name: str) -> None:
        super().__init__(source)
        self.frequency, self.weights, self.is_repeated = None, None, True
        if source.column(name).kind is Kind.TEXT:
            raise DataError(Text("cells.frequency_not_numeric", column=name))
        self.counted = Column(name, Kind.NUMBER)
        self._gaps, counts = 0, [np.zeros(1)]
        for part in source.parts([self.counted]):
            for block in part.blocks():
                values = np.asarray(block.cells[name], float)
                self._gaps += int(np.isnan(values).sum())
                counts.append(np.where(np.isnan(values), 0, values))
                for row in np.flatnonzero(~is_count(counts[-1]))[:1].tolist():
                    said = {"place": source.place(block, row), "weights": Mention("weights", name)}
                    raise DataError(
                        Text("cells.not_a_count", column=name, cell=values[row], **said)
                    )
        edges = np.concatenate(counts).cumsum()
        if not 0 < edges[-1] <= MOST_ROWS:
            about = {"column": name, "weights": Mention("weights", name)}
            raise DataError(Text("cells.count_too_large", total=edges[-1], most=MOST_ROWS, **about))
        self._edges = edges.astype(np.intp)
        """Where each row's copies start, and last their number."""

    @property
    def left_out(self) -> Mapping[str, Note]:
        name = self.counted.name
        note = Note("frequency_column", Text("cells.frequency_column", column=name), (name,))
        return {**self.source.left_out, name: note}

    def column(self, name: str, *, as_levels: bool = False) -> Column:
        is_ours = name == self.counted.name
        return self.counted if is_ours else self.source.column(name, as_levels=as_levels)

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        needed = {column.name: column for column in (*columns, self.counted)}
        parts = self.source.parts(list(needed.values()))
        return [_RepeatedPart(part, self.counted.name) for part in parts]

    def originals(self) -> Iterator[pl.DataFrame]:
        start = 0
        for table in self.source.originals():
            edges = self._edges[start : start + table.height + 1]
            yield from (table[rows] for rows in _copies(edges - edges[0], table.width))
            start += table.height

    def notes(self, columns: Sequence[Column], marks: GapMarks) -> list[Note]:
        name = self.counted.name
        said = {"column": name, "rows": len(self._edges) - 1, "total": int(self._edges[-1])}
        texts = [Text("cells.frequency", **said)]
        if self.source.frequency == name:
            texts[0] = Text("cells.declared_frequency", note=texts[0])
        if self._gaps:
            texts.append(Text("cells.frequency_gaps", column=name, count=self._gaps))
        own = [Note("frequency", text, (name,)) for text in texts]
        return own + self.source.notes(columns, marks)

    def place(self, block: Block, row: int) -> Text:
        if not isinstance(block, Excerpt):
            return self.source.place(block, row)
        return self.source.place(block.whole, int(block.rows[row]))

    def row_labels(self, positions: Positions) -> list[Any]:
        return self.source.row_labels(self._rows_at(positions))

    def row_index(self) -> tuple[Kind, Cells]:
        kind, index = self.source.row_index() or (Kind.NUMBER, np.arange(1, len(self._edges)))
        return kind, index[self._rows_at(np.arange(self._edges[-1]))]

    def table(self, columns: Mapping[str, Any], rows: Positions | None = None) -> Any:
        if rows is None:
            return self.source.table(columns)
        first, own = self._first_copies(rows)
        once = {
            name: [cells[i] for i in first] if isinstance(cells, list | tuple) else cells[first]
            for name, cells in columns.items()
        }
        return self.source.table(once, own)

    def series(self, name: str, values: NDArray[Any], rows: Positions) -> Any:
        first, own = self._first_copies(rows)
        return self.source.series(name, values[first], own)

    def once(self, results: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """From results for all copies to those for each row of the data; empty if it has none."""
        edges, done, seen = self._edges, 0, 0
        for piece in results:
            offset, seen = seen, seen + piece.height
            stop = len(edges) - 1 if seen == edges[-1] else int(edges.searchsorted(seen))
            starts = pl.Series(edges[done:stop] - offset)
            yield piece[starts.set(pl.Series(np.diff(edges[done : stop + 1]) == 0), None)]
            done = stop

    def _rows_at(self, positions: Positions) -> Positions:
        return self._edges.searchsorted(positions, "right") - 1

    def _first_copies(self, positions: Positions) -> tuple[Positions, Positions]:
        rows = self._rows_at(positions)
        first = np.flatnonzero(np.diff(rows, prepend=-1))
        return first, rows[first]


def is_count(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((values >= 0) & np.isfinite(values) & (values == np.floor(values)))


@dataclass(frozen=True, eq=False)
class _RepeatedPart:
    part: Part
    name: str

    def blocks(self) -> Iterator[Block]:
        for block in self.part.blocks():
            counts = np.nan_to_num(np.asarray(block.cells[self.name], float)).astype(np.intp)
            marks = block.marks
            for rows in _copies(np.append(0, counts.cumsum()), len(block.cells)):
                yield replace(Excerpt.of(block, rows), marks=marks)
                marks = Counter()


def _copies(edges: Positions, width: int) -> Iterator[Positions]:
    """The row of each copy, a block at a time, where the copies of row i start at `edges[i]`."""
    step = rows_per_block(width)
    for start in range(0, edges[-1], step):
        first, last = edges.searchsorted([start, min(start + step, edges[-1]) - 1], "right") - 1
        counts = np.diff(edges[first : last + 2].clip(start, start + step))
        yield np.arange(first, last + 1).repeat(counts)
