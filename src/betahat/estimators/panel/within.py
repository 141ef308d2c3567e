"""The within transformation: each column less its regression on the absorbed factors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from betahat.errors import DataError
from betahat.estimators.panel.equations import NormalEquations
from betahat.messages import Text
from betahat.numerics.arrays import Indices, Mask, Matrix, Vector
from betahat.numerics.matrix import BlockMatrix, SparseColumns
from betahat.numerics.moments import Moments
from betahat.numerics.triangle import column_lengths, invert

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
        for columns in block.sparse:
            for slot, place in enumerate(columns.at.tolist(), start=1):
                given[place] = _LazyColumn(partial(_dummy, columns, slot))
        lazy = [_LazyColumn(partial(self._swept, j, given[j], levels)) for j in range(block.width)]
        dense: list[Any] = lazy if block.width > _HELD_COLUMNS else [each[:] for each in lazy]
        places = np.arange(block.width)
        return BlockMatrix(block.size, block.width, dense, places, (), False, block.weights)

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


@dataclass(frozen=True, eq=False)
class LevelSums:
    """Sums of columns by level, as pieces that add to a run of levels or to scattered ones.

    A block then costs what its rows do, however many the levels.
    """

    size: int
    pieces: list[tuple[slice | Indices, Matrix]]

    @classmethod
    def of(cls, size: int, levels: Indices, rows: Matrix, weights: Vector | None) -> Self:
        low, high = int(levels.min()), int(levels.max()) + 1
        if high - low > len(levels):
            return cls(size, [(levels, rows if weights is None else rows * weights[:, None])])
        return cls(size, [(slice(low, high), _dummies(levels - low, high - low, weights) @ rows)])

    def merge(self, other: Self) -> Self:
        both = type(self)(self.size, self.pieces + other.pieces)
        is_large = sum(len(sums) for _, sums in both.pieces) > 4 * self.size
        return type(self)(self.size, [(slice(None), both.total())]) if is_large else both

    def total(self) -> Matrix:
        """A row for each level."""
        total = np.zeros((self.size, self.pieces[0][1].shape[1]))
        if scattered := [piece for piece in self.pieces if not isinstance(piece[0], slice)]:
            places, rows = map(np.concatenate, zip(*scattered, strict=True))
            total = _dummies(places, self.size, None) @ rows
        for levels, sums in self.pieces:
            if isinstance(levels, slice):
                total[levels] += sums
        return total


def _dummies(levels: Indices, size: int, weights: Vector | None) -> Any:
    """A row for each level. Its product sums several columns faster than `bincount` does one."""
    entries = np.ones(len(levels)) if weights is None else weights
    return sparse.csc_array((entries, levels, np.arange(len(levels) + 1)), (size, len(levels)))


# The cross-products, and for each run of `_HELD_COLUMNS` columns its sums by each factor.
WithinSums = tuple[Moments, tuple[tuple[LevelSums, ...], ...]]


def swept_sums(
    sweep: Sweep, sizes: Sequence[int], block: BlockMatrix, levels: Sequence[Indices]
) -> WithinSums:
    swept, factors, found = sweep(block, levels), list(zip(sizes, levels, strict=True)), []
    with np.errstate(all="ignore"):
        for start in range(0, block.width, _HELD_COLUMNS):
            rows = np.stack([each[:] for each in swept.dense[start : start + _HELD_COLUMNS]], 1)
            found.append(tuple(LevelSums.of(*each, rows, block.weights) for each in factors))
        return Moments.of(swept), tuple(found)


def level_totals(sums: WithinSums, factor: int) -> Matrix:
    """A row for each column."""
    runs = [run[factor].total() for run in sums[1]]
    return (np.hstack(runs) if len(runs) > 1 else runs[0]).T


def raw_lengths(moments: Moments, shift: Vector, weight: float, names: Sequence[str]) -> Vector:
    """About the lengths of the columns as the user gave them, from those less their `shift`."""
    lengths: Vector = np.hypot(np.sqrt(moments.gram.diagonal()), shift * weight**0.5)
    if not (fine := (lengths < 1e150) & ((lengths > 1e-140) | (lengths == 0))).all():
        raise DataError(Text("fitting.out_of_range", name=names[int(fine.argmin())]))
    return lengths


def sweep_out(
    equations: NormalEquations,
    sweep: Sweep,
    sums: WithinSums,
    again: Callable[[Sweep], WithinSums],
    slack: Vector,
) -> tuple[Sweep, Moments]:
    """The complete sweep and the cross-products that it leaves, from the `sums` of a partial one.

    Those are a difference. Where it would lose digits, the sums are taken `again` under the new
    sweep. A column has vanished if it is left shorter than its `slack`.
    """
    for _ in range(_MOST_ROUNDS):
        moments, totals = sums[0], [level_totals(sums, j) for j in range(len(equations.totals))]
        before = moments.gram.diagonal()
        effects, explained = equations.solve(totals, before)
        for step, earlier in zip(effects, sweep.effects, strict=False):
            step += earlier
        sweep, gram = Sweep(sweep.shift, effects), moments.gram - explained
        vanished = (gram.diagonal() <= slack**2) & (before <= (1e6 * slack) ** 2)
        gram[vanished] = gram[:, vanished] = 0.0
        # The less another pass costs, the smaller the loss of digits that is worth it.
        limit = _MOST_LOSS * min(moments.nobs * len(gram) / 2**20, 1.0)
        if _keeps_digits(gram[np.ix_(~vanished, ~vanished)], before[~vanished], limit):
            return replace(sweep, vanished=vanished), replace(moments, gram=gram)
        sums = again(sweep)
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
