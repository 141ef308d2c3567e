"""Which group a row belongs to, and what a group is called."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from betahat.data.blocks import Codes, Column, Kind
from betahat.design.cell_table import cells_in
from betahat.design.constants import as_number, is_whole_day
from betahat.design.frame import Frame, gaps
from betahat.design.levels import GAP, label
from betahat.formula.expressions import literal, quote
from betahat.messages import Text
from betahat.numerics.arrays import Indices, Mask
from betahat.results.reports.labels import Level

# A group's cell, as a block holds it but with text spelled out; a tuple for several columns.
Key = Any


@dataclass(frozen=True, eq=False)
class Grouping:
    columns: tuple[Column, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def number(self, frame: Frame) -> tuple[list[Key], Indices]:
        """The groups that have rows in the frame, and each row's place among them, or `GAP`."""
        columns = [frame[name] for name in self.names]
        lost = reduce(np.logical_or, map(gaps, columns))
        if lost.all():
            return [], np.full(frame.size, GAP)
        if lost.any():
            keys, places = self.number(frame.keeping(~lost))
            codes = np.full(frame.size, GAP)
            codes[~lost] = places
            return keys, codes
        cells, codes, _ = cells_in(columns)
        values = [
            [*map(own.labels.__getitem__, own.codes.tolist())]
            if isinstance(own, Codes)
            else own.tolist()
            for own in cells
        ]
        return values[0] if len(values) == 1 else list(zip(*values, strict=True)), codes

    def holds(self, key: Key, frame: Frame) -> Mask:
        """Whether each row belongs to this group."""
        inside = np.ones(frame.size, dtype=bool)
        for name, value in zip(self.names, self._parts(key), strict=True):
            cells = frame[name]
            if not isinstance(cells, Codes):
                inside &= cells == value
            elif value in cells.labels:
                inside &= cells.codes == cells.labels.index(value)
            else:
                inside[:] = False
        return inside

    def order(self, keys: Sequence[Key]) -> list[int]:
        """The places of the keys when sorted, as the levels of factors are."""
        ranks: list[Sequence[Any]] = []
        for column, values in zip(self.columns, self._by_column(keys), strict=True):
            places = {level: place for place, level in enumerate(column.order)}
            ranks.append([(places.get(v, len(places)), v) for v in values] if places else values)
        rank = ranks[0] if len(ranks) == 1 else list(zip(*ranks, strict=True))
        return sorted(range(len(keys)), key=rank.__getitem__)

    def labels(self, key: Key) -> tuple[str, ...]:
        return tuple(map(_label, self.columns, self._parts(key)))

    def all_labels(self, keys: Sequence[Key]) -> list[tuple[str, ...]]:
        """The same for many keys, with each value spelled once."""
        spelled = []
        for column, values in zip(self.columns, self._by_column(keys), strict=True):
            labels = {value: _label(column, value) for value in set(values)}
            spelled.append(map(labels.__getitem__, values))
        return list(zip(*spelled, strict=True))

    def name(self, key: Key) -> Text:
        """`store = a & year = 2020`, in parts that a report can label."""
        levels = map(Level, self.labels(key), self.names)
        parts = (Text("groups.is", column=each.column, level=each) for each in levels)
        return reduce(lambda first, second: Text("groups.both", first=first, second=second), parts)

    def condition(self, key: Key) -> str:
        """The row filter that leaves this group."""
        conditions = []
        for column, text in zip(self.columns, self.labels(key), strict=True):
            # Without its time, a midnight would stand for the whole day.
            text += " 00:00" if column.kind is Kind.DATE and is_whole_day(text) else ""
            value = text if column.kind is Kind.NUMBER else literal(text)
            conditions.append(f"{quote(column.name)} == {value}")
        return " and ".join(conditions)

    def series(self, keys: Sequence[Key]) -> list[pl.Series]:
        """The keys as columns of their own types, which can be joined to the data."""
        return list(map(_typed, self.columns, self._by_column(keys)))

    def read(self, given: Any) -> tuple[str, ...]:
        """The labels that a user's value, or tuple of values, stands for; none if it cannot."""
        parts = given if isinstance(given, tuple | list) else (given,)
        try:
            cells = [_cell(c, part) for c, part in zip(self.columns, parts, strict=True)]
            return self.labels(cells[0] if len(cells) == 1 else tuple(cells))
        except (TypeError, ValueError, OverflowError):
            return ()

    def _parts(self, key: Key) -> tuple[Any, ...]:
        return key if len(self.columns) > 1 else (key,)

    def _by_column(self, keys: Sequence[Key]) -> Iterable[Sequence[Any]]:
        if len(self.columns) == 1:
            return [keys]
        return [list(map(itemgetter(part), keys)) for part in range(len(self.columns))]


def _label(column: Column, value: Any) -> str:
    return label(np.float32(value) if column.single_precision else value, column.kind)


def _typed(column: Column, values: Sequence[Any]) -> pl.Series:
    if column.kind is Kind.TEXT:
        return pl.Series(column.name, values, dtype=pl.String)
    numbers = pl.Series(column.name, np.array(values))
    if column.kind is Kind.BOOLEAN:
        return numbers.cast(pl.Boolean)
    is_whole = numbers.dtype.is_integer() or ((numbers % 1 == 0) & (numbers.abs() < 2**63)).all()
    if column.kind is Kind.DATE:
        if is_whole:
            return numbers.cast(pl.Int32).cast(pl.Date)
        return ((numbers * 86_400_000).round().cast(pl.Int64) * 1000).cast(pl.Datetime("us"))
    if column.single_precision:
        return numbers.cast(pl.Float32)
    return numbers.cast(pl.Int64) if is_whole else numbers


def _cell(column: Column, value: Any) -> Any:
    if column.kind is Kind.TEXT:
        return unicodedata.normalize("NFC", label(value, Kind.NUMBER))
    if column.kind is Kind.NUMBER and str(value).removeprefix("-").isdigit():
        return int(value)
    if isinstance(value, str | date | np.datetime64):
        return as_number(str(value), column.kind)
    return float(value)
