"""The rows as a likelihood needs them, and the first pass, which checks and samples them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from betahat.data.blocks import Block
from betahat.design.design import Design
from betahat.design.frame import Frame, RowFault
from betahat.design.screening import Tally
from betahat.errors import DataError
from betahat.estimators.glm import Generalized
from betahat.estimators.glm.response import Response
from betahat.messages import Text
from betahat.model.notes import require_rows
from betahat.numerics.arrays import Indices, Mask, Matrix, Vector
from betahat.numerics.matrix import BlockMatrix, SparseColumns, Tile
from betahat.parallel import map_in_order
from betahat.passes.engine import LocalEngine
from betahat.passes.rows import Rows, Screen
from betahat.passes.states import State, merge
from betahat.passes.threads import blas, blas_for_block

# The first pass keeps up to this many rows. Of more, it keeps one run of rows in `_STRIDE`.
_HELD_ROWS = 1 << 15
_STRIDE = 16
_RUN = 64
_SAMPLE_CELLS = 1 << 22
# For many passes, a design of up to this many cells is built once, unless Dask has its rows.
_HELD_CELLS = 1 << 25


@dataclass(frozen=True, eq=False)
class Observations:
    """X with the prior weights, the response and the offsets."""

    matrix: BlockMatrix
    y: Vector
    offsets: Vector | None
    parts: Any = None
    """Each row's part, as `Splits` numbers them, where there are folds."""

    @classmethod
    def of(cls, design: Design, response: Response, frame: Frame) -> Self:
        matrix = design.assemble(design.values(frame), frame.size, response.weights(design, frame))
        return cls(matrix, response.numbers(design, frame), design.offsets(frame))

    @classmethod
    def stacked(cls, blocks: Sequence[Self]) -> Self:
        def joined(arrays: Iterable[Any]) -> Any:
            return None if (own := list(arrays))[0] is None else np.concatenate(own)

        matrices = [block.matrix for block in blocks]
        dense = list(map(joined, zip(*(m.dense for m in matrices), strict=True)))
        sparse = [
            SparseColumns(own[0].at, joined(c.slots for c in own), joined(c.values for c in own))
            for own in zip(*(m.sparse for m in matrices), strict=True)
        ]
        y, offsets, parts, weights = map(
            joined, zip(*((b.y, b.offsets, b.parts, b.matrix.weights) for b in blocks), strict=True)
        )
        matrix = replace(matrices[0], size=len(y), dense=dense, sparse=sparse, weights=weights)
        return cls(matrix, y, offsets, parts)

    def take(self, rows: Indices) -> Self:
        further = (None if each is None else each[rows] for each in (self.offsets, self.parts))
        return type(self)(self.matrix.take(rows), self.y[rows], *further)

    def weighed(self, factor: float) -> Self:
        return replace(self, matrix=replace(self.matrix, weights=self.prior * factor))

    def tiles(self, shift: Vector, b: Matrix) -> Iterator[tuple[Tile, Vector, Matrix]]:
        """Each tile, with its response and its linear predictor under `b`, or each row of `b`."""
        for tile in self.matrix.tiles(shift, outputs=4 * b[..., 0].size):
            predictor = tile.times(b)
            if self.offsets is not None:
                predictor += self.offsets[tile.rows]
            yield tile, self.y[tile.rows], predictor

    def predictor(self, shift: Vector, b: Vector) -> Vector:
        predictor = self.matrix.times(b, shift)
        return predictor if self.offsets is None else predictor + self.offsets

    @property
    def prior(self) -> Vector:
        return np.ones(len(self.y)) if self.matrix.weights is None else self.matrix.weights

    def weighted(self, tile: Tile, values: Vector) -> Vector:
        weights = self.matrix.weights
        return values if weights is None else values * weights[tile.rows]


@dataclass(frozen=True, eq=False)
class Pass:
    """A call merges the states of all blocks that have rows; without any, it gives `None`."""

    visit: Callable[[Callable[[Observations], Any]], Any]
    is_held: bool = False

    @classmethod
    def over_blocks(cls, blocks: Sequence[Observations]) -> Self:
        return cls(partial(_over_blocks, blocks), is_held=True)

    @classmethod
    def over_rows(cls, rows: Rows, read: Callable[[Frame], Observations]) -> Self:
        return cls(lambda work: rows.reduce(partial(_on_frame, read, work)))

    def held_if_few(self, rows: Rows, design: Design, nobs: int) -> Self:
        cells = nobs * (2 + sum(1 if design.is_sparse(c) else c.width for c in design.layout))
        is_near = nobs <= _HELD_ROWS or isinstance(rows.data.engine, LocalEngine)
        return self.over_blocks(self(_listed)) if is_near and cells <= _HELD_CELLS else self

    def __call__(self, work: Callable[[Observations], State]) -> State:
        state: State = self.visit(work)
        return state

    def changed(self, change: Callable[[Observations], Observations]) -> Self:
        """Over the changed blocks. Those that are held are changed once, and not in each pass."""
        found = type(self)(lambda work: self(partial(_on_changed, change, work)))
        return self.over_blocks(found(_listed) or []) if self.is_held else found

    def by_part(self) -> Self:
        """Several held blocks become one for each part, which no pass then has to deal out."""
        if not self.is_held or len(blocks := self(_listed)) == 1:
            return self
        parts = np.unique(np.concatenate([np.unique(block.parts) for block in blocks]))
        dealt = ([b.take(np.flatnonzero(b.parts == part)) for b in blocks] for part in parts)
        return self.over_blocks(list(map(Observations.stacked, dealt)))

    def on_matrix(self, work: Callable[[BlockMatrix], Any]) -> Any:
        """Over [X y], as least squares takes it."""
        return self(partial(_on_matrix, work))

    def among(self, chosen: Callable[[Observations], Mask]) -> Self:
        return self.changed(partial(_chosen_rows, chosen))


def _over_blocks(blocks: Sequence[Observations], work: Callable[..., Any]) -> Any:
    shape = (blocks[0].matrix.size, blocks[0].matrix.width) if blocks else (0, 0)
    with blas_for_block(*shape):
        return reduce(merge, map_in_order(work, blocks, within=blas.single_threaded), None)


def _on_frame(read: Callable[..., Observations], work: Callable[..., Any], frame: Frame) -> Any:
    return work(read(frame)) if frame.size else None


def _on_changed(change: Callable[..., Any], work: Callable[..., Any], rows: Observations) -> Any:
    return work(rows) if len((rows := change(rows)).y) else None


def _chosen_rows(chosen: Callable[[Observations], Mask], rows: Observations) -> Observations:
    return rows.take(np.flatnonzero(chosen(rows)))


def _on_matrix(work: Callable[[BlockMatrix], Any], rows: Observations) -> Any:
    return work(rows.matrix.beside(rows.y))


def _listed(rows: Observations) -> list[Observations]:
    return [rows]


@dataclass(frozen=True, eq=False)
class RowSample:
    """About one row in `stride`, chosen by position. Two levels are not yet coded as 0 and 1."""

    blocks: list[Observations]
    stride: int

    def merge(self, other: Self) -> Self:
        stride = max(self.stride, other.stride)
        both = type(self)(self._thinned(stride) + other._thinned(stride), stride)
        sizes = [b.matrix.size * (len(b.matrix.dense) + len(b.matrix.sparse)) for b in both.blocks]
        if sum(sizes) <= _SAMPLE_CELLS:
            return both
        return type(self)(both._thinned(2 * stride), 2 * stride)

    def _thinned(self, stride: int) -> list[Observations]:
        if (step := stride // self.stride) == 1:
            return self.blocks
        return [block.take(np.arange(0, block.matrix.size, step)) for block in self.blocks]

    def column_shift(self) -> Vector:
        """A rough median of each dense column. A mean follows a far row that has no weight."""
        matrices = [block.matrix for block in self.blocks]
        shift = np.zeros(matrices[0].width)
        if matrices[0].intercept:
            few = [[column[:: m.size // 32 + 1] for column in m.dense] for m in matrices]
            shift[matrices[0].at[1:]] = np.median(np.hstack(few, dtype=float)[1:], axis=1)
        return shift


def survey(
    estimator: Generalized, rows: Rows, design: Design, *, trusting: bool
) -> tuple[Response, RowSample, Tally]:
    """If `trusting`, a large block's plain columns are searched for gaps only in its sample."""
    design.layout  # noqa: B018  (refuses a design that is too wide before any memory is taken)
    response = Response(estimator.family, estimator.trials)
    tally, found, sample = rows.reduce_blocks(
        partial(_survey, rows.screen, design, response, trusting)
    )
    require_rows(tally, design.recipe, 1)
    assert sample
    response = response.knowing(design, found, tally.used, estimator.event).scaled(design, tally)
    blocks = [replace(block, y=response.coded(design, block.y)) for block in sample.blocks]
    if response.unit_weight != 1:
        blocks = [block.weighed(1 / response.unit_weight) for block in blocks]
    first, names = (
        blocks[0].matrix.beside(blocks[0].y),
        (*design.names, design.formula.response.label),
    )
    for at, column in zip(first.at, first.dense, strict=True):
        if abs(float(column[0])) < 1e-140 and 0 < float(np.abs(column).max()) < 1e-140:
            raise DataError(Text("fitting.out_of_range", name=names[at]))
    return response, RowSample(blocks, sample.stride), tally


def _survey(
    screen: Screen, design: Design, response: Response, trusting: bool, block: Block, offset: int
) -> tuple[Tally, Any, RowSample | None]:
    stride = 1 if offset + block.size <= _HELD_ROWS else _STRIDE
    if trusting and stride > 1 and not screen.whole:
        plain = design.recipe.plain - set(design.formula.response.expression.columns)
        try:
            with np.errstate(all="ignore"):
                screened = replace(screen, whole=plain)(block, offset)
                if screened.used.size == block.size:
                    sample = _sample(design, response, screened.used, stride)
                    if np.isfinite([c.sum() for c in sample.blocks[0].matrix.dense]).all():
                        return screened.tally, response.check(design, screened.used), sample
        except RowFault:
            pass
    screened = screen(block, offset)
    if not screened.used.size:
        return screened.tally, None, None
    found = response.check(design, screened.used)
    return screened.tally, found, _sample(design, response, screened.used, stride)


def _sample(design: Design, response: Response, frame: Frame, stride: int) -> RowSample:
    if stride > 1:
        first = np.arange(0, frame.size, _RUN * stride)
        chosen = (first[:, None] + np.arange(_RUN)).ravel()
        chosen = chosen[chosen < frame.size]
        rows = chosen if frame.rows is None else frame.rows[chosen]
        frame = Frame(frame.block, frame.offset, rows, frame.fills)
    matrix = design.assemble(design.values(frame), frame.size, response.weights(design, frame))
    y = response.numbers(design, frame) if response.trials else design.response(frame)
    return RowSample([Observations(matrix, y, design.offsets(frame))], stride)
