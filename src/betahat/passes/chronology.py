"""The rows in the order of their `unit` and `time`, for the statistics of neighbouring rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from betahat.data.blocks import Block, Codes, Column, rows_per_block
from betahat.design.frame import Frame
from betahat.design.levels import joined, level_numbers
from betahat.design.periods import times_in
from betahat.parallel import map_in_order
from betahat.passes.rows import Rows
from betahat.passes.states import State, merge
from betahat.passes.threads import blas


@dataclass(frozen=True, eq=False)
class _SortedRows(Rows):
    """Its passes go through `frame`, whose one block holds the model's columns whole."""

    frame: Frame

    def reduce(self, work: Callable[[Frame], State]) -> State:
        return reduce(merge, self.map(work))

    def map(self, work: Callable[[Frame], State]) -> Iterator[State]:
        size, step = self.frame.size, rows_per_block(len(self.recipe.columns))
        runs = (np.arange(start, min(start + step, size)) for start in range(0, size, step))
        return map_in_order(work, map(self.frame.take, runs), within=blas.single_threaded)


def in_time_order(rows: Rows) -> Rows | None:
    """The same value if the rows are in that order already, or have no `time`.

    `None` where rows share a time, as those of a panel do without `unit`, and so have no order.
    """
    recipe, options = rows.recipe, rows.recipe.options
    if options.time is None or isinstance(rows, _SortedRows):
        return rows
    keys = [recipe.columns[options.time]]
    keys += [rows.source.column(options.unit, as_levels=True)] if options.unit else []
    used = Frame(_whole(rows, keys), rows=rows.positions())
    named = used[options.unit] if options.unit else np.zeros(used.size, np.intp)
    if isinstance(named, Codes):
        named = level_numbers(named, sorted(named.labels))
    order = np.lexsort((times := times_in(used, options.time), named))
    ties = (times[order[1:]] == times[order[:-1]]) & (named[order[1:]] == named[order[:-1]])
    if ties.any():
        return None
    # Neighbours are the same whether the newest row comes first or last.
    if (np.abs(np.diff(order)) == 1).all():
        return rows
    frame = rows.screen(_whole(rows, list(recipe.columns.values())), 0).used
    return _SortedRows(rows.data, rows.screen, frame.take(order))


def _whole(rows: Rows, columns: list[Column]) -> Block:
    blocks = list(rows.data.map(columns, _itself))
    cells = {c.name: joined([block.cells[c.name] for block in blocks]) for c in columns}
    return Block(sum(block.size for block in blocks), cells)


def _itself(block: Block, offset: int) -> Block:
    return block
