"""The within transformation: each column less its regression on the absorbed factors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import lapack

from betahat.design.cell_table import CellTable
from betahat.design.frame import Frame
from betahat.design.levels import occurring
from betahat.errors import DataError
from betahat.estimators.panel.columns import visit_blocks
from betahat.estimators.panel.equations import NormalEquations
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.numerics.arrays import Indices, Mask, Matrix, Vector
from betahat.numerics.matrix import BlockMatrix, SparseColumns
from betahat.numerics.moments import Moments
from betahat.numerics.triangle import Visit, column_lengths, invert
from betahat.passes.rows import Rows

# A wider block's swept columns are computed a tile at a time, and never held.
_HELD_COLUMNS = 32
# The factor in accuracy that subtracting sums of squares may lose before the rows are read again.
_MOST_LOSS = 1024.0
_MOST_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class _LazyColumn:
    of_rows: Callable[[Any], Vector]

    def __getitem__(self, rows: Any) -> Vector:
        return self.of_rows(rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Vector:
        return self.of_rows(slice(None))


@dataclass(frozen=True, eq=False)
class Sweep:
    """From each column it takes its `shift`, and its row of each factor's `effects`."""

    shift: Vector
    effects: Sequence[Matrix] = ()
    vanished: Mask | None = None
    """The columns of which only rounding would be left. They become 0."""

    def __call__(self, block: BlockMatrix, levels: Sequence[Indices]) -> BlockMatrix:
        given: dict[int, Any] = dict(zip(block.at.tolist(), block.dense, strict=True))
        sparse = []
        for columns in block.sparse:
            if not self._is_changed[columns.at].any():
                sparse.append(columns)
                continue
            for slot, place in enumerate(columns.at.tolist(), start=1):
                given[place] = _LazyColumn(partial(_dummy, columns, slot))
        at = sorted(given)
        lazy = [_LazyColumn(partial(self._swept, j, given[j], levels)) for j in at]
        dense: list[Any] = lazy if len(at) > _HELD_COLUMNS else [each[:] for each in lazy]
        return replace(block, dense=dense, at=np.array(at), sparse=sparse, intercept=False)

    @cached_property
    def _is_changed(self) -> Mask:
        """A sparse column that is not changed stays sparse."""
        return np.asarray(np.any([self.shift, *(own.any(axis=1) for own in self.effects)], axis=0))

    def _swept(self, j: int, column: Any, levels: Sequence[Indices], rows: Any) -> Vector:
        values: Vector = column[rows] - self.shift[j]
        if self.vanished is not None and self.vanished[j]:
            return np.zeros_like(values)
        for effects, numbers in zip(self.effects, levels, strict=False):
            values -= effects[j].take(numbers[rows])
        return values


def _dummy(columns: SparseColumns, slot: int, rows: Any) -> Vector:
    chosen = columns.rows(rows)
    return chosen.scaled(chosen.slots == slot)


# A frame's [X y], with each row's level of each factor.
Levelled = Callable[[Frame], tuple[BlockMatrix, Sequence[Indices]]]
# The cross-products of the columns, and their sums by the levels of each factor.
WithinSums = tuple[Moments, tuple[CellTable, ...]]


def swept_sums(sweep: Sweep, levelled: tuple[BlockMatrix, Sequence[Indices]]) -> WithinSums:
    swept, factors = sweep(*levelled), []
    for present, places in map(occurring, levelled[1]):
        factors.append(SparseColumns(present, places + 1, swept.weights))
    tables = [np.zeros((swept.width, len(dummies.at))) for dummies in factors]
    with np.errstate(all="ignore"):
        for start in range(0, len(swept.at), _HELD_COLUMNS):
            columns = swept.dense[start : start + _HELD_COLUMNS]
            rows = np.empty((swept.size, len(columns)))
            # A few rows at a time, which stay in the cache.
            for run in (slice(first, first + 8192) for first in range(0, swept.size, 8192)):
                np.stack([each[run] for each in columns], 1, out=rows[run])
            for dummies, sums in zip(factors, tables, strict=True):
                sums[swept.at[start : start + _HELD_COLUMNS]] = dummies.crossed(rows).T
        pieces = []
        for dummies, sums in zip(factors, tables, strict=True):
            for places, values in map(SparseColumns.entries, swept.sparse):
                np.add.at(sums, (places, dummies.slots - 1), dummies.scaled(values))
            pieces.append(CellTable([([dummies.at], sums)]))
        return Moments.of(swept), tuple(pieces)


def _swept(sweep: Sweep, blocks: Levelled, frame: Frame) -> BlockMatrix:
    return sweep(*blocks(frame))


def raw_lengths(moments: Moments, shift: Vector, weight: float, names: Sequence[str]) -> Vector:
    """About the lengths of the columns as the user gave them, from those less their `shift`."""
    lengths: Vector = np.hypot(np.sqrt(moments.gram.diagonal()), shift * weight**0.5)
    if not (fine := (lengths < 1e150) & ((lengths > 1e-140) | (lengths == 0))).all():
        raise DataError(Text("fitting.out_of_range", name=names[int(fine.argmin())]))
    return lengths


def sweep_out(
    rows: Rows,
    blocks: Levelled,
    equations: NormalEquations,
    sweep: Sweep,
    sums: WithinSums,
    slack: Vector,
    roughly: float = 0.0,
) -> tuple[Sweep, Moments, Visit]:
    """The complete sweep, the cross-products that it leaves, and passes over the swept rows.

    The cross-products are a difference from the `sums` of a partial sweep. Where that would lose
    digits, the sums are taken again under the new one. A column has vanished if it is left shorter
    than its `slack`. `roughly` is as for `NormalEquations.solve`.
    """
    for _ in range(_MOST_ROUNDS):
        moments, totals = sums[0], [table.pooled()[1] for table in sums[1]]
        before = moments.gram.diagonal()
        effects, explained = equations.solve(totals, before, roughly)
        for step, earlier in zip(effects, sweep.effects, strict=False):
            step += earlier
        sweep, gram = Sweep(sweep.shift, effects), moments.gram - explained
        vanished = (gram.diagonal() <= slack**2) & (before <= (1e6 * slack) ** 2)
        gram[vanished] = gram[:, vanished] = 0.0
        # The less another pass costs, the smaller the loss of digits that is worth it.
        limit = _MOST_LOSS * min(moments.nobs * len(gram) / 2**20, 1.0)
        if _keeps_digits(gram[np.ix_(~vanished, ~vanished)], before[~vanished], limit):
            sweep = replace(sweep, vanished=vanished)
            visit: Any = partial(visit_blocks, rows, partial(_swept, sweep, blocks))
            return sweep, replace(moments, gram=gram), visit
        sums, roughly = visit_blocks(rows, blocks, partial(swept_sums, sweep)), 0.0
    raise DataError(Text("panel.not_converged"))


def _keeps_digits(gram: Matrix, before: Vector, limit: float) -> bool:
    if (before <= 2 * gram.diagonal()).all():
        return True
    r, failure = lapack.dpotrf(gram)
    return not failure and bool((column_lengths(invert(r).T) ** 2 * before).max() <= limit)


def within_tolerance(tolerance: Vector, lengths: Vector, moments: Moments) -> Vector:
    """A swept column holds the rounding of the whole one, which is a larger share of it."""
    left = np.sqrt(moments.gram.diagonal())
    return np.where(left > 0, tolerance * lengths / np.where(left > 0, left, 1.0), tolerance)
