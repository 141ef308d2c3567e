"""A Dask DataFrame as a source: a part for each partition, which never leaves the cluster.

The wanted columns are computed once and held by the workers, because a shuffle or a sample need
not give the same rows in the same order twice, and the passes of a fit must agree.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import Block, Column, GapMarks, Kind, Part, Source, rows_per_block
from betahat.data.cells.kinds import Spelling, TextColumn, gap_notes
from betahat.data.cells.series import typed_column, unit_notes
from betahat.data.cells.survey import Survey
from betahat.data.files.parts import Conversion, as_text
from betahat.data.memory.frames import PandasSource
from betahat.data.memory.source import column_name, distinct_names
from betahat.data.memory.stored import ALL
from betahat.data.memory.vectors import store
from betahat.data.options import Reading
from betahat.data.workers import Workers
from betahat.errors import DataError, Note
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
        self._texts: dict[str, TextColumn] = {}
        self._categories: dict[str, Any] = {}

    @property
    def names(self) -> Sequence[str]:
        return self._empty.names

    @property
    def left_out(self) -> Mapping[str, Note]:
        return self._empty.left_out

    def expect(self, names: Sequence[str], as_levels: Collection[str] = ()) -> None:
        known = [name for name in dict.fromkeys([*names, *as_levels]) if name in self._dtypes]
        self._hold(known)
        new = [name for name in known if self._is_text(name) and name not in self._texts]
        if not new:
            return
        texts = {name: TextColumn(name, self._reading) for name in new}
        categories: dict[str, list[Any]] = {name: [] for name in new}
        for found in self._workers.each(_TASK, partial(_survey, new), self._partitions()):
            for name, (survey, declared) in found.items():
                texts[name].survey.extend(survey)
                categories[name] += [] if declared is None else [declared]
        self._texts |= texts
        # Partitions that found their own categories have them sorted, and so has their union.
        self._categories |= {n: reduce(_union, c) for n, c in categories.items() if c}

    def column(self, name: str, *, as_levels: bool = False) -> Column:
        self._require(name)
        self.expect([name])
        if name in self._categories:
            declared = pd.Categorical([], categories=self._categories[name])
            if self._reading.case == "merge":
                return self._texts[name].column(as_levels=True)
            return store(name, declared, self._reading).column(as_levels)
        if self._is_text(name):
            return self._texts[name].column(as_levels=as_levels)
        if as_levels and self._dtypes[name].kind in "iu":
            found = self._workers.each(_TASK, partial(_as_levels, name), self._partitions())
            return max(found, key=lambda column: column.kind is Kind.TEXT)
        return typed_column(name, self._no_cells(name))

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        for column in columns:
            self._require(column.name)
        self.expect([column.name for column in columns])
        conversions = {column.name: self._conversion(column) for column in columns}
        return [
            _Converted(partition, conversions, size)
            for partition, size in zip(self._partitions(), self._sizes, strict=True)
        ]

    def originals(self) -> Iterator[pl.DataFrame]:
        self._hold(self.names)
        texts = [name for name in self.names if self._is_text(name)]
        return self._workers.each(_TASK, partial(_original, texts), self._partitions())

    def notes(self, columns: Sequence[Column], marks: GapMarks) -> list[Note]:
        notes = []
        for column in columns:
            if not self._is_text(column.name):
                notes += unit_notes(column.name, self._no_cells(column.name).dtype)
            elif not self._is_declared(column):
                notes += self._texts[column.name].notes(column)
        return notes + gap_notes(columns, marks)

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
        labels = [label for label in self._frame.columns if column_name(label) in held]
        futures = self._workers.hold(self._frame[list(dict.fromkeys(labels))].to_delayed())
        sizes = list(self._workers.each(_TASK, _length, futures))
        if self._sizes and sizes != self._sizes:
            raise DataError(Text("cluster.rows_changed"))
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

    def _no_cells(self, name: str) -> pl.Series:
        return _series(name, self._meta[name], self._reading)

    def _is_text(self, name: str) -> bool:
        """Whether its cells decide what it is. Objects may be of any type in each partition."""
        return self._dtypes[name] == np.object_ or self._no_cells(name).dtype == pl.String

    def _is_declared(self, column: Column) -> bool:
        declared = column.kind is Kind.TEXT and column.name in self._categories
        return declared and self._reading.case != "merge"

    def _conversion(self, column: Column) -> Conversion:
        by_type = not self._is_text(column.name)
        if by_type or self._is_declared(column):
            return Conversion(column, Spelling(column.name, column.kind, self._reading), by_type)
        return Conversion(column, self._texts[column.name].spelling(column), False)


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
                    _series(name, values, reading, not self.conversions[name].by_type), marks
                )
                for name, values in _columns(rows).items()
                if name in self.conversions
            }
            yield Block(len(rows), cells, self.partition.start + first, marks=marks)


def _columns(frame: Any) -> dict[str, Any]:
    names = distinct_names([column_name(label) for label in frame.columns])
    return {name: values for name, (_, values) in zip(names, frame.items(), strict=True)}


def _series(name: str, values: Any, reading: Reading, text: bool = False) -> pl.Series:
    series = store(name, values, reading).original(ALL)
    return as_text(name, series) if text else series


def _length(future: Any) -> int:
    return len(future.result())


def _survey(names: Sequence[str], partition: _Partition) -> dict[str, tuple[Survey, Any]]:
    """What each column's cells look like, and the categories that it declares."""
    found, columns = {}, _columns(partition.frame)
    for name in names:
        survey = Survey(partition.reading)
        survey.add(_series(name, columns[name], partition.reading, text=True), partition.place)
        found[name] = survey, getattr(columns[name].dtype, "categories", None)
    return found


def _union(first: Any, second: Any) -> Any:
    return first if first.equals(second) else first.union(second)


def _as_levels(name: str, partition: _Partition) -> Column:
    series = _series(name, _columns(partition.frame)[name], partition.reading)
    return typed_column(name, series, as_levels=True)


def _original(texts: Collection[str], partition: _Partition) -> pl.DataFrame:
    columns = _columns(partition.frame).items()
    return pl.DataFrame({n: _series(n, v, partition.reading, n in texts) for n, v in columns})
