"""A block's used rows with their groups. A bad cell marks its group and stops no other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Self

import numpy as np

from betahat.analyses.groups.keys import Grouping, Key
from betahat.data.blocks import Block, Codes
from betahat.design.frame import Frame, RowFault
from betahat.design.levels import GAP, count_codes
from betahat.design.screening import Tally
from betahat.numerics.arrays import Indices, Mask, Values
from betahat.passes.rows import Rows, Screen
from betahat.passes.states import State


@dataclass(frozen=True, eq=False)
class GroupedRows:
    """`keys` are the groups that the block has; `codes` places each used row there."""

    frame: Frame
    keys: list[Key]
    codes: Indices
    counts: Mapping[str, Indices]
    """Each group's rows: `read`, `eligible` by the filter, and `suspect` for a bad cell."""
    tally: Tally
    dropped: tuple[Frame, Indices] | None = None
    """The rows lost to gaps and zero weights, with their codes, where the model has factors."""

    def sums(self, values: Values | None = None) -> Values:
        return np.bincount(self.codes, values, len(self.keys))

    def within(self, groups: Mask) -> Self:
        """The rows of some of the groups, which are numbered anew."""
        if groups.all():
            return self
        rows = groups[self.codes]
        return type(self)(
            self.frame.keeping(rows),
            list(compress(self.keys, groups)),
            (np.cumsum(groups) - 1)[self.codes[rows]],
            {name: counts[groups] for name, counts in self.counts.items()},
            self.tally,
        )


def reduce_groups(rows: Rows, grouping: Grouping, work: Callable[[GroupedRows], State]) -> State:
    return rows.reduce_blocks(partial(_on_groups, rows.screen, grouping, work))


def _on_groups(
    screen: Screen,
    grouping: Grouping,
    work: Callable[[GroupedRows], State],
    block: Block,
    offset: int,
) -> State:
    bad: Indices = np.zeros(0, dtype=np.intp)
    try:
        screened = screen(block, offset)
    except RowFault:
        block, bad = _mended(block, offset, screen, grouping)
        screened = screen(block, offset)
    used, eligible = screened.used, screened.eligible
    keys, all_codes = grouping.number(Frame(block))
    codes = all_codes if used.rows is None else all_codes[used.rows]
    if codes.min(initial=0) == GAP:
        # A column that is also an imputed predictor keeps its gaps.
        used, codes = used.keeping(codes != GAP), codes[codes != GAP]

    def count(rows: Indices | slice) -> Indices:
        return count_codes(Codes(all_codes[rows], keys))

    read = count(slice(None))
    passing = read if eligible.rows is None else count(eligible.rows)
    counts = {"read": read, "eligible": passing, "suspect": count(bad)}
    dropped = None
    if screen.recipe.factors and used.size < eligible.size:
        lost = np.zeros(block.size, dtype=bool)
        lost[eligible.positions - offset] = True
        lost[used.positions - offset] = lost[all_codes == GAP] = False
        dropped = Frame(block, offset).keeping(lost), all_codes[lost]
    with np.errstate(all="ignore"):
        return work(GroupedRows(used, keys, codes, counts, screened.tally, dropped))


def _mended(block: Block, offset: int, screen: Screen, grouping: Grouping) -> tuple[Block, Indices]:
    """The block with 1 for each infinite value and negative weight, and the rows that had one."""
    cells, bad = dict(block.cells), np.zeros(block.size, dtype=bool)
    recipe = screen.recipe
    passing = screen.row_filter(block, offset)[0] if screen.row_filter else np.True_
    for name in set(recipe.required) - set(grouping.names):
        if not isinstance(values := cells[name], Codes):
            refused = np.isinf(values) | ((values < 0) & (name == recipe.options.weights))
            cells[name] = np.where(refused & passing, 1, values)
            bad |= refused & passing
    return replace(block, cells=cells), np.flatnonzero(bad)
