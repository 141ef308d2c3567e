"""A Dask DataFrame as a source: a part for each partition, which never leaves the cluster.

The wanted columns are computed once and held by the workers, because a shuffle or a sample need
not give the same rows in the same order twice, and the passes of a fit must agree.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import Block, Column, GapMarks, Part, Source, rows_per_block
from betahat.data.cells.conversion import Conversion
from betahat.data.cells.evidence import CellEvidence
from betahat.data.cells.kinds import ColumnReader, Declared
from betahat.data.cells.notes import cell_notes
from betahat.data.cells.series import as_text
from betahat.data.memory.frames import PandasSource
from betahat.data.memory.objects import label
from betahat.data.memory.source import column_name, distinct_names
from betahat.data.memory.stored import ALL
from betahat.data.memory.vectors import store
from betahat.data.options import Reading
from betahat.data.workers import Workers
from betahat.errors import DataError, Note, SourceError
from betahat.lazy import cached_property
from betahat.messages import Text, some

_TASK = Text("cluster.reading_partitions")


class PartitionedSource(Source):
    def __init__(self, frame: Any, reading: Reading, workers: Workers) -> None:
        self._frame = frame.copy()
        self._reading = reading
        self._workers = workers
        self._empty = PandasSource(frame._meta, reading)
        self._meta = _columns(frame._meta)
        self._dtypes = dict(zip(self.names, frame.dtypes, strict=True))
        self._held: list[str] = []
        self._futures: list[Any] = []
        self._sizes: list[int] = []
        self._readers: dict[str, ColumnReader] = {}

    @property
    def names(self) -> Sequence[str]:
        return self._empty.names

    @property
    def left_out(self) -> Mapping[str, Note]:
        return self._empty.left_out

    def expect(self, names: Sequence[str], as_levels: Collection[str] = ()) -> None:
        known = [name for name in dict.fromkeys([*names, *as_levels]) if name in self._dtypes]
        self._hold(known)
        new = {
            name: ColumnReader(
                name, self._reading, self._declared(name), as_levels=name in as_levels
            )
            for name in known
            if name not in self._readers
            or self._readers[name].needs_more(as_levels=name in as_levels)
        }
        if readers := {name: reader for name, reader in new.items() if not reader.has_enough}:
            work = partial(_examine, deepcopy(readers))
            found = list(self._workers.each(_TASK, work, self._partitions()))
            for name, reader in readers.items():
                for later, _ in (each[name] for each in found):
                    reader.evidence.extend(later)
                if isinstance(self._dtypes[name], pd.CategoricalDtype):
                    # Where partitions have different categories, their union is sorted.
                    levels = reduce(_union, (each[name][1] for each in found))
                    reader.declared = Declared(pl.Enum([*dict.fromkeys(map(label, levels))]))
        self._readers |= new

    def column(self, name: str, *, as_levels: bool = False) -> Column:
        self._require(name)
        self.expect([name], [name] * as_levels)
        return self._readers[name].column(as_levels=as_levels)

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        for column in columns:
            self._require(column.name)
        self.expect([column.name for column in columns])
        conversions = {c.name: self._readers[c.name].conversion(c) for c in columns}
        return [
            _Converted(partition, conversions, size)
            for partition, size in zip(self._partitions(), self._sizes, strict=True)
        ]

    def originals(self) -> Iterator[pl.DataFrame]:
        self._hold(self.names)
        texts = [name for name in self.names if not self._declared(name).is_typed]
        return self._workers.each(_TASK, partial(_original, texts), self._partitions())

    def notes(self, columns: Sequence[Column], marks: GapMarks) -> list[Note]:
        return cell_notes([(self._readers[c.name], c) for c in columns], columns, marks)

    def table(self, columns: Mapping[str, Any], rows: NDArray[np.intp] | None = None) -> Any:
        return (self._empty if rows is None else self._indexed).table(columns, rows)

    def series(self, name: str, values: NDArray[Any], rows: NDArray[np.intp]) -> Any:
        return self._indexed.series(name, values, rows)

    @cached_property
    def _indexed(self) -> PandasSource:
        """The index alone, which a result about each row keeps."""
        self._hold([])
        first, *rest = self._workers.each(_TASK, attrgetter("frame.index"), self._partitions())
        return PandasSource(pd.DataFrame(index=first.append(rest)), self._reading)

    def _hold(self, names: Sequence[str]) -> None:
        if self._futures and self._workers.holds(self._futures[0]) and {*names} <= {*self._held}:
            return
        held = {*self._held, *names}
        labels = [each for each in self._frame.columns if column_name(each) in held]
        futures = self._workers.hold(self._frame[list(dict.fromkeys(labels))].to_delayed())
        sizes = list(self._workers.each(_TASK, _length, futures))
        if self._sizes and sizes != self._sizes:
            raise SourceError(Text("cluster.rows_changed"))
        self._held, self._futures, self._sizes = list(held), futures, sizes

    def _partitions(self) -> list["_Partition"]:
        starts = accumulate(self._sizes, initial=0)
        return [
            _Partition(future, start, self._reading)
            for future, start in zip(self._futures, starts, strict=False)
        ]

    def _require(self, name: str) -> None:
        if name not in self._dtypes:
            raise DataError(Text("frames.no_column", column=name, columns=some(self.names)))
        if self.names.count(name) > 1:
            raise DataError(Text("frames.duplicate_name", column=name))

    def _declared(self, name: str) -> Declared:
        """Objects may be of any type in each partition, so their text decides."""
        if self._dtypes[name] == np.object_:
            return Declared()
        return Declared(_series(name, self._meta[name], self._reading).dtype)


@dataclass(frozen=True, eq=False)
class _Partition:
    """A pandas table that the workers hold, whose first row is at `start` in the whole."""

    future: Any
    start: int
    reading: Reading

    @property
    def frame(self) -> Any:
        return self.future.result()

    def place(self, row: int) -> Text:
        return Text("common.row", row=self.start + row + 1)


@dataclass(frozen=True, eq=False)
class _Converted:
    partition: _Partition
    conversions: Mapping[str, Conversion]
    size: int

    def blocks(self) -> Iterator[Block]:
        frame, reading = self.partition.frame, self.partition.reading
        step = rows_per_block(len(self.conversions))
        for first in range(0, len(frame), step):
            rows, marks = frame.iloc[first : first + step], GapMarks()
            cells = {
                name: self.conversions[name].cells(
                    _series(name, values, reading, not self.conversions[name].typed), marks
                )
                for name, values in _columns(rows).items()
                if name in self.conversions
            }
            yield Block(len(rows), cells, self.partition.start + first, marks=marks)


def _columns(frame: Any) -> dict[str, Any]:
    names = distinct_names([column_name(each) for each in frame.columns])
    return {name: values for name, (_, values) in zip(names, frame.items(), strict=True)}


def _series(name: str, values: Any, reading: Reading, text: bool = False) -> pl.Series:
    series = store(name, values, reading).original(ALL)
    return as_text(name, series) if text else series


def _length(future: Any) -> int:
    return len(future.result())


def _examine(
    readers: Mapping[str, ColumnReader], partition: _Partition
) -> dict[str, tuple[CellEvidence, Any]]:
    """What each column's cells look like, and the categories that it declares."""
    found, columns = {}, _columns(partition.frame)
    for name, reader in deepcopy(readers).items():
        cells = _series(name, columns[name], partition.reading, not reader.declared.is_typed)
        reader.add(cells, partition.place)
        found[name] = reader.evidence, getattr(columns[name].dtype, "categories", None)
    return found


def _union(first: Any, second: Any) -> Any:
    return first if first.equals(second) else first.union(second)


def _original(texts: Collection[str], partition: _Partition) -> pl.DataFrame:
    columns = _columns(partition.frame).items()
    return pl.DataFrame({n: _series(n, v, partition.reading, n in texts) for n, v in columns})
