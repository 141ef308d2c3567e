"""One group's rows as a source of their own. Each row keeps the name that it has in the data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from betahat.analyses.groups.counts import GroupCounts
from betahat.analyses.groups.keys import Grouping, Key
from betahat.analyses.groups.sums import index_of
from betahat.data.blocks import (
    Block,
    Cells,
    Codes,
    Column,
    Excerpt,
    Kind,
    Part,
    Wrapper,
    rows_per_block,
    underlying,
)
from betahat.design.frame import Frame
from betahat.design.levels import GAP, joined, occurring
from betahat.formula import read_condition
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.model.model import Model
from betahat.numerics.arrays import Indices
from betahat.passes.engine import Dataset, LocalEngine, Work
from betahat.passes.rows import Rows
from betahat.passes.states import State

if TYPE_CHECKING:
    import polars as pl

# Cells that one pass may gather. A group with more is read anew for each of its passes.
_GATHERED_CELLS = 1 << 25


@dataclass(frozen=True, eq=False)
class _Places:
    """Where rows stand in the data, and its blocks, without their cells, by their offsets."""

    positions: Indices
    blocks: Mapping[int, Block]


def members(
    rows: Rows, grouping: Grouping, counts: GroupCounts, groups: Sequence[int]
) -> Iterator[Rows]:
    """The rows of each of these groups in turn. As many as memory allows share one pass."""
    keys, sizes = [counts.keys[group] for group in groups], counts.read[list(groups)].tolist()
    for run in _runs(sizes, room := gathering_room(rows)):
        if sizes[run.start] > room:
            source = GroupSource(rows.data, grouping, keys[run.start])
            yield Rows.of(Dataset(source, rows.data.engine), rows.recipe)
            continue
        (cells, positions, blocks), ends = _gathered(rows, grouping, keys[run]), [0, *sizes[run]]
        for key, (start, end) in zip(keys[run], pairwise(accumulate(ends)), strict=True):
            own = {name: _own(values[start:end]) for name, values in cells.items()}
            places = _Places(positions[start:end].copy(), blocks)
            source = _HeldSource(rows, grouping, key, own, places)
            yield Rows.of(Dataset(source, LocalEngine()), rows.recipe)


def with_filter(model: Model, where: str) -> Model:
    """A group's model with the row filter that picks its rows, for refits and for new rows."""
    recipe = model.design.recipe
    names = tuple(column.name for column in underlying(recipe.columns.values()))
    condition = read_condition(where, names)[0]
    recipe = replace(recipe, options=replace(recipe.options, where=where), condition=condition)
    return replace(model, design=replace(model.design, recipe=recipe))


def gathering_room(rows: Rows) -> int:
    return _GATHERED_CELLS // (len(rows.recipe.columns) + 2)


def _runs(sizes: Sequence[int], room: int) -> Iterator[slice]:
    """Consecutive groups whose rows fit in the room together. A larger group stands alone."""
    ends, start = np.cumsum([0, *sizes]), 0
    while start < len(sizes):
        stop = max(int(ends.searchsorted(ends[start] + room, "right")) - 1, start + 1)
        yield slice(start, stop)
        start = stop


@dataclass(frozen=True, eq=False)
class RegroupedRows(Rows):
    """The same rows in blocks that hold whole groups, none larger than `gathering_room`."""

    grouping: Grouping
    keys: Sequence[Key]
    sizes: Sequence[int]
    _latest: dict[int, Mapping[str, Cells]] = field(default_factory=dict)
    """The run that was gathered last. If it is the only one, later passes read nothing."""

    def reduce_blocks(self, work: Work[State]) -> State:
        return cast(State, LocalEngine().reduce([self], work))

    def blocks(self) -> Iterator[Block]:
        for run in _runs(self.sizes, gathering_room(self)):
            if run.start not in self._latest:
                self._latest.clear()
                rows = Rows(self.data, self.screen)
                self._latest[run.start] = _gathered(rows, self.grouping, self.keys[run])[0]
            cells, sizes = self._latest[run.start], self.sizes[run]
            ends = [0, *accumulate(sizes)]
            for part in _runs(sizes, rows_per_block(len(cells)) // 2):
                start, end = ends[part.start], ends[part.stop]
                yield Block(end - start, {name: own[start:end] for name, own in cells.items()})


class GroupSource(Wrapper):
    """Its parts filter those of the data, whose lags still reach the rows of other groups."""

    def __init__(self, data: Dataset, grouping: Grouping, key: Key) -> None:
        super().__init__(data.source)
        self._data, self._grouping, self._key = data, grouping, key
        self.name = ", ".join(filter(None, [data.source.name, str(grouping.name(key))]))
        self.is_subset = True

    def column(self, name: str, *, as_levels: bool = False) -> Column:
        return self.source.column(name, as_levels=as_levels)

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        needed = {column.name: column for column in (*self._grouping.columns, *columns)}
        if any(needed[column.name] != column for column in self._grouping.columns):
            # A refit may read as codes a column whose labels name the groups.
            return [_Picked(self.source.parts(columns), self._places.positions)]
        parts = self.source.parts(list(needed.values()))
        return [_Filtered(part, self._grouping, self._key) for part in parts]

    def originals(self) -> Iterator["pl.DataFrame"]:
        positions, start = self._places.positions, 0
        for table in self.source.originals():
            first, last = np.searchsorted(positions, [start, start + table.height])
            yield table[positions[first:last] - start]
            start += table.height

    def place(self, block: Block, row: int) -> Text:
        if isinstance(block, Excerpt):
            return self.source.place(block.whole, int(block.rows[row]))
        position, blocks = int(self._places.positions[block.start + row]), self._places.blocks
        offset = max(offset for offset in blocks if offset <= position)
        return self.source.place(blocks[offset], position - offset)

    def row_labels(self, positions: Indices) -> list[Any]:
        return self.source.row_labels(self._places.positions[positions])

    def row_index(self) -> tuple[Kind, Cells]:
        positions, whole = self._places.positions, self.source.row_index()
        return (whole[0], whole[1][positions]) if whole else (Kind.NUMBER, positions + 1)

    def table(self, columns: Mapping[str, Any], rows: Indices | None = None) -> Any:
        positions = None if rows is None else self._places.positions[rows]
        return self.source.table(columns, positions)

    def series(self, name: str, values: Any, rows: Indices) -> Any:
        return self.source.series(name, values, self._places.positions[rows])

    @cached_property
    def _places(self) -> _Places:
        work = partial(_positions, self._grouping, self._key)
        return _Places(np.concatenate(self._data.reduce(self._grouping.columns, work)), {})


@dataclass(frozen=True, eq=False)
class _Filtered:
    part: Part
    grouping: Grouping
    key: Key

    def blocks(self) -> Iterator[Block]:
        for block in self.part.blocks():
            rows = np.flatnonzero(self.grouping.holds(self.key, Frame(block)))
            if len(rows):
                yield Excerpt.of(block, rows)


@dataclass(frozen=True, eq=False)
class _Picked:
    """The rows at some positions of the data."""

    parts: Sequence[Part]
    positions: Indices

    def blocks(self) -> Iterator[Block]:
        offset = 0
        for block in (block for part in self.parts for block in part.blocks()):
            first, last = self.positions.searchsorted([offset, offset + block.size])
            if first < last:
                yield Excerpt.of(block, self.positions[first:last] - offset)
            offset += block.size


def _positions(grouping: Grouping, key: Key, block: Block, offset: int) -> list[Indices]:
    return [offset + np.flatnonzero(grouping.holds(key, Frame(block)))]


class _HeldSource(GroupSource):
    """A group's source with the model's columns in memory."""

    def __init__(
        self, rows: Rows, grouping: Grouping, key: Key, cells: Mapping[str, Cells], places: _Places
    ) -> None:
        super().__init__(rows.data, grouping, key)
        self._columns, self._cells, self._places = rows.recipe.columns, cells, places

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        if any(self._columns.get(column.name) != column for column in columns):
            return super().parts(columns)
        return [_Held(self._cells, len(self._places.positions))]


@dataclass(frozen=True, eq=False)
class _Held:
    cells: Mapping[str, Cells]
    size: int

    def blocks(self) -> Iterator[Block]:
        step = rows_per_block(len(self.cells))
        for start in range(0, self.size, step):
            rows = slice(start, min(start + step, self.size))
            yield Block(rows.stop - start, {n: c[rows] for n, c in self.cells.items()}, start)


def _gathered(
    rows: Rows, grouping: Grouping, keys: Sequence[Key]
) -> tuple[dict[str, Cells], Indices, dict[int, Block]]:
    """The cells of these groups, one group after another, and the two parts of their `_Places`."""
    work = partial(_gather, grouping, index_of(keys))
    groups, positions, pieces, blocks = rows.reduce_blocks(work)
    # NumPy sorts narrow integers by radix, in linear time.
    order = np.argsort(np.concatenate(groups).astype(np.min_scalar_type(len(keys))), kind="stable")
    cells = {name: joined(pieces.pop(name))[order] for name in rows.recipe.columns}
    return cells, np.concatenate(positions)[order], blocks


def _gather(
    grouping: Grouping, index: Mapping[Key, int], block: Block, offset: int
) -> tuple[Any, ...]:
    keys, codes = grouping.number(Frame(block))
    groups = np.array([*(index.get(key, GAP) for key in keys), GAP])[codes]
    rows = np.flatnonzero(groups != GAP)
    cells = {name: [_own(block.cells[name][rows])] for name in block.cells}
    return [groups[rows]], [offset + rows], cells, {offset: replace(block, cells={})}


def _own(cells: Cells) -> Cells:
    """A copy that keeps neither the other rows alive nor their labels."""
    if not isinstance(cells, Codes):
        return cells.copy()
    present, codes = occurring(cells.codes)
    gap = int(GAP in present[:1])
    return Codes(codes - gap, [cells.labels[code] for code in present[gap:].tolist()])
