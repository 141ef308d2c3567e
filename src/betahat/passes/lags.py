"""`lag`, `lead` and `diff`, as a source that has a column for each.

A row's earlier period may stand anywhere in the data. So the columns are computed whole, before any
filter, and each part is then given its stretch of them.
"""

from collections import ChainMap, Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.data.blocks import (
    Block,
    Cells,
    Codes,
    Column,
    GapMarks,
    Kind,
    Lag,
    Part,
    Step,
    Wrapper,
    underlying,
)
from betahat.data.cells.periods import spelled_dates
from betahat.design.derivation import converted
from betahat.design.evaluation import Evaluator
from betahat.design.frame import Frame, gaps
from betahat.design.kinds import column_of, kind_of
from betahat.design.labelled import as_used
from betahat.design.levels import GAP, as_codes, distinct, joined, label
from betahat.design.options import Options
from betahat.design.periods import DAY, Periods, RepeatedPeriod
from betahat.design.recipe import time_column
from betahat.errors import DataError, Note, OptionError, SourceError
from betahat.formula import find_column, read_condition
from betahat.formula.expressions import Shifted
from betahat.formula.names import match
from betahat.messages import Text, some
from betahat.passes.engine import Dataset

if TYPE_CHECKING:
    import polars as pl

# No column has this name.
_PART = "\0part"
# The words for a step: each with its unit and its length in that unit, the longest first.
_STEPS = (
    ("years", "months", 12),
    ("quarters", "months", 3),
    ("months", "months", 1),
    ("weeks", "milliseconds", 7 * DAY),
    ("days", "milliseconds", DAY),
    ("hours", "milliseconds", 3_600_000),
    ("minutes", "milliseconds", 60_000),
)


def with_lags(data: Dataset, options: Options) -> Dataset:
    """The data with its lags by `unit` and `time`, which an earlier fit's data has already."""
    names, source = data.source.names, data.source
    unit, time = (c and find_column(c, names)[0] for c in (options.unit, options.time))
    while isinstance(source, Wrapper):
        if isinstance(source, LaggedSource) and (source.unit, source.time) == (unit, time):
            return data
        source = source.source
    return replace(data, source=LaggedSource(data, unit, time))


class LaggedSource(Wrapper):
    """Its further columns are named by their calls, such as `lag(x, 2)`, and carry their `Lag`."""

    def __init__(self, data: Dataset, unit: str | None = None, time: str | None = None) -> None:
        super().__init__(data.source)
        self.unit, self.time, self._data = unit, time, data
        self._cells: dict[Column, Cells] = {}
        self._periods: Periods | None = None
        self._sizes = Counter[int]()
        self._marks = GapMarks()
        self._unreached: dict[str, int] = {}

    def expect(self, names: Sequence[str], as_levels: Collection[str] = ()) -> None:
        own = set(self.source.names)
        if calls := [_call(name, self.source.names) for name in names if name not in own]:
            names = [*names, *(name for call in calls for name in call.raw_columns)]
            names += filter(None, (self.unit, self.time))
            as_levels = [*as_levels, *filter(None, [self.unit])]
        self.source.expect([name for name in names if name in own], own.intersection(as_levels))

    def column(self, name: str, *, as_levels: bool = False) -> Column:
        if name in self.source.names:
            return self.source.column(name, as_levels=as_levels)
        call = _call(name, self.source.names).call
        (inner,) = call.operands
        inputs = {each: as_used(self.column(each), (), [inner]) for each in inner.columns}
        unit = self.source.column(self.unit, as_levels=True) if self.unit else None
        time = time_column(self.source, str(self.time))
        found = column_of(inner, inputs)
        if call.function == "diff":
            found = Column(name, kind_of(call, inputs))
        lag = Lag(tuple(inputs.values()), unit, time, self._periods_by(unit, time).step)
        return replace(found, name=name, derivation=None, lag=lag)

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        if not (lagged := [column for column in columns if self._computes(column)]):
            return self.source.parts(columns)
        if waiting := [column for column in lagged if column not in self._cells]:
            raw = dict.fromkeys(underlying(waiting, periods=False))
            # One reading serves all lags, unless they take one column's value labels in two ways.
            is_shared = len({c.name for c in raw}) == len(raw)
            for batch in [waiting] if is_shared else [[column] for column in waiting]:
                cells, _ = self._read([*dict.fromkeys(underlying(batch, periods=False))])
                self._cells |= {column: self._computed(column, cells) for column in batch}
        plain = [column for column in columns if column not in lagged]
        # Parts need a column by which to count their rows.
        parts = self.source.parts(plain or [self._theirs(_lag_of(lagged[0]).time)])
        sizes = [getattr(part, "size", None) or self._sizes[i] for i, part in enumerate(parts)]
        return [
            _LaggedPart(part, size, {c.name: self._cells[c][end - size : end] for c in lagged})
            for part, size, end in zip(parts, sizes, accumulate(sizes), strict=True)
        ]

    def originals(self) -> Iterator["pl.DataFrame"]:
        return self.source.originals()

    def notes(self, columns: Sequence[Column], marks: GapMarks) -> list[Note]:
        lagged = [column for column in columns if self._computes(column)]
        read = {c.name: c for c in columns if c not in lagged}
        read |= {c.name: c for c in map(self._theirs, underlying(lagged)) if c.name not in read}
        notes = self.source.notes(list(read.values()), marks | self._marks)
        if names := tuple(column.name for column in lagged):
            lag = _lag_of(lagged[0])
            counts = [f"{name} ({self._unreached.get(name, 0):,})" for name in names]
            said = {"time": lag.time.name, "step": _in_words(lag.step), "counts": some(counts)}
            said["within"] = Text("periods.within", unit=lag.unit.name) if lag.unit else ""
            key = "periods.found" if self.time else "periods.found_in_new"
            notes.append(Note("periods", Text(key, **said), names))
        return notes

    def _computes(self, column: Column) -> bool:
        return column.lag is not None

    def _theirs(self, column: Column) -> Column:
        """New rows may spell a name otherwise than the model's did."""
        return replace(column, name=match(column.name, self.source.names)[0] or column.name)

    def _computed(self, column: Column, raw: Mapping[str, Cells]) -> Cells:
        if (lag := column.lag) is None:
            return raw[column.name]
        call = _call(column.name, [each.name for each in underlying([column])]).call
        periods = self._periods_by(lag.unit, lag.time, lag.step)
        frame = Frame.of({c.name: self._computed(c, raw) for c in lag.inputs}, periods.size)
        evaluator = Evaluator(frame, {each.name: each for each in lag.inputs}, strict=False)
        count = int(float(str(call.settings.get("periods", 1))))
        rows = periods.before(-count if call.function == "lead" else count)
        self._unreached[column.name] = int(np.count_nonzero(rows < 0))
        if self.time is not None and (rows < 0).all():
            said = {"found": column.name, "time": lag.time.name, "step": _in_words(lag.step)}
            raise DataError(Text("periods.none_reached", **said))
        if column.kind is Kind.TEXT:
            levels: Any = evaluator.codes(call.operands[0])
            levels = converted(levels, column, column, frame.block)
            return Codes(np.where(rows < 0, GAP, levels.codes[rows]), levels.labels)
        values = evaluator.stored(call.operands[0])
        shifted = np.where(rows < 0, np.nan, values[rows])
        if call.function != "diff":
            return shifted
        with np.errstate(all="ignore"):
            return np.asarray(np.subtract(values, shifted, dtype=float))

    def _periods_by(self, unit: Column | None, time: Column, step: Step | None = None) -> Periods:
        if self._periods is not None:
            return self._periods
        if unit and unit.name == time.name:
            raise OptionError(Text("periods.same_column", column=time.name), "unit")
        cells, blocks = self._read([time, unit] if unit else [time])
        times: Any = cells[time.name]

        def place(row: int) -> Text:
            start = max(start for start in blocks if start <= row)
            return self.source.place(blocks[start], row - start)

        if time.kind is not Kind.DATE and times.dtype.kind == "f":
            odd = ~gaps(times) & ((np.floor(times) != times) | (abs(times) > 2**62))
            for row in np.flatnonzero(odd)[:1].tolist():
                said = {"column": time.name, "cell": label(times[row], time.kind)}
                raise DataError(Text("periods.not_whole", place=place(row), **said))
        is_date = time.kind is Kind.DATE
        # The day after 20230630 is 20230701.
        if not is_date and (step is None or step.unit):
            if (days := spelled_dates(times)) is not None:
                times, is_date = days, True
            elif step:
                raise DataError(Text("periods.not_dates", column=time.name))
        named = cells[unit.name] if unit else np.zeros(len(times), np.intp)
        units = named.codes.astype(np.intp) if isinstance(named, Codes) else distinct(named)[1]
        try:
            self._periods = Periods.of(units, times, is_date, step)
        except RepeatedPeriod as repeat:
            first, second, count = repeat.args
            own = [(c, as_codes(cells[c.name][[second]], c.kind)) for c in (unit, time) if c]
            values = [f"{c.name} = {cell.labels[cell.codes[0]]}" for c, cell in own]
            places = {"first": place(first), "second": place(second)}
            advice = Text("periods.one_row_each" if unit else "periods.name_the_unit")
            text = Text("periods.repeated", values=values, count=count, advice=advice, **places)
            raise DataError(text) from None
        return self._periods

    def _read(self, columns: Sequence[Column]) -> tuple[dict[str, Cells], dict[int, Block]]:
        """Whole columns, and their blocks without cells, by the row at which each starts."""
        theirs = list(map(self._theirs, columns))
        parts = [_NumberedPart(part, i) for i, part in enumerate(self.source.parts(theirs))]
        pieces: list[Any] = []
        blocks, sizes, marks = {}, Counter[int](), GapMarks()
        with self._data.locating():
            for block, offset in self._data.engine.map(parts, _whole):
                pieces.append(block.cells)
                blocks[offset] = replace(block, cells={})
                sizes[int(pieces[-1][_PART])] += block.size
                marks += block.marks
        if not pieces:
            raise DataError(Text("fitting.no_rows"))
        self._sizes, self._marks = sizes, self._marks | marks
        pairs = zip(columns, theirs, strict=True)
        return {c.name: joined([each[own.name] for each in pieces]) for c, own in pairs}, blocks


class NewLags(LaggedSource):
    """New rows with a model's lags, which they take from one another or hold as columns."""

    def __init__(self, data: Dataset, columns: Mapping[str, Column], needed: Collection[str]):
        super().__init__(data)
        names, self._computable = data.source.names, []
        for column in (each for each in columns.values() if each.lag and each.name not in names):
            absent = [c.name for c in underlying([column]) if match(c.name, names)[0] is None]
            if not absent:
                self._computable.append(column)
            elif column.name in needed:
                raise DataError(Text("periods.absent", name=column.name, absent=some(absent)))

    @property
    def names(self) -> Sequence[str]:
        return [*dict.fromkeys([*self.source.names, *(c.name for c in self._computable)])]

    def expect(self, names: Sequence[str], as_levels: Collection[str] = ()) -> None:
        raw = list(map(self._theirs, underlying(self._computable)))
        names = [name for name in (*names, *(c.name for c in raw)) if name in self.source.names]
        super().expect(names, [*as_levels, *(c.name for c in raw if c.kind is Kind.TEXT)])

    def _computes(self, column: Column) -> bool:
        return column in self._computable


def _call(name: str, names: Sequence[str]) -> Shifted:
    found = read_condition(name, tuple(names))[0]
    assert isinstance(found, Shifted)
    return found


def _lag_of(column: Column) -> Lag:
    assert column.lag
    return column.lag


def _in_words(step: Step) -> Text | str:
    for word, unit, length in _STEPS:
        if step.unit == unit and step.length % length == 0:
            return Text(f"periods.{word}", count=step.length // length)
    return Text("periods.seconds", count=step.length / 1000) if step.unit else "1"


@dataclass(frozen=True, eq=False)
class _NumberedPart:
    """Its blocks say which part they are from, which an engine does not."""

    part: Part
    number: int

    @property
    def size(self) -> int | None:
        return getattr(self.part, "size", None)

    def blocks(self) -> Iterator[Block]:
        for block in self.part.blocks():
            yield replace(block, cells={**block.cells, _PART: np.array(self.number)})


def _whole(block: Block, offset: int) -> tuple[Block, int]:
    return block, offset


@dataclass(frozen=True, eq=False)
class _LaggedPart:
    part: Part
    size: int
    cells: Mapping[str, Cells]

    def blocks(self) -> Iterator[Block]:
        start = 0
        for block in self.part.blocks():
            rows = slice(start, start := start + block.size)
            if start > self.size:
                break
            own: Any = {name: cells[rows] for name, cells in self.cells.items()}, block.cells
            yield replace(block, cells=ChainMap(*own))
        if start != self.size:
            raise SourceError(Text("cluster.rows_changed"))
