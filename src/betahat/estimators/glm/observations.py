"""The rows as a likelihood needs them, and the first pass, which checks and samples them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Protocol, Self

import numpy as np

from betahat.data.blocks import Block
from betahat.design.design import Design
from betahat.design.frame import Frame, RowFault
from betahat.design.screening import Tally
from betahat.estimators.glm.response import Response
from betahat.model.notes import require_rows
from betahat.numerics.arrays import Indices, Vector
from betahat.numerics.matrix import BlockMatrix, Tile
from betahat.parallel import map_in_order
from betahat.passes.engine import LocalEngine
from betahat.passes.rows import Rows, Screen
from betahat.passes.states import State, merge
from betahat.passes.threads import blas

# Up to this many rows are held in memory. Of more, a sample is: one run of rows in `_STRIDE`.
_HELD_ROWS = 1 << 15
_STRIDE = 16
_RUN = 64
_SAMPLE_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class Observations:
    """X with the prior weights, the response and the offsets."""

    matrix: BlockMatrix
    y: Vector
    offsets: Vector | None

    @classmethod
    def of(cls, design: Design, response: Response, frame: Frame) -> Self:
        matrix = design.assemble(design.values(frame), frame.size, response.weights(design, frame))
        return cls(matrix, response.numbers(design, frame), design.offsets(frame))

    def take(self, rows: Indices) -> Self:
        offsets = None if self.offsets is None else self.offsets[rows]
        return type(self)(self.matrix.take(rows), self.y[rows], offsets)

    def tiles(self, shift: Vector, b: Vector) -> Iterator[tuple[Tile, Vector, Vector]]:
        """Each tile, with its response and its linear predictor under the coefficients `b`."""
        # Short tiles stay in the cache while they are multiplied, weighed and squared.
        outputs = 0 if self.matrix.sparse else 4 * len(self.matrix.dense)
        for tile in self.matrix.tiles(shift, outputs=outputs):
            predictor = tile.times(b)
            if self.offsets is not None:
                predictor += self.offsets[tile.rows]
            yield tile, self.y[tile.rows], predictor

    def predictor(self, shift: Vector, b: Vector) -> Vector:
        return np.concatenate([values for _, _, values in self.tiles(shift, b)])

    @property
    def prior(self) -> Vector | float:
        return 1.0 if self.matrix.weights is None else self.matrix.weights

    def weighted(self, tile: Tile, values: Vector) -> Vector:
        weights = self.matrix.weights
        return values if weights is None else values * weights[tile.rows]


class Pass(Protocol):
    """The merged states of all blocks; `work` is given none without rows."""

    def __call__(self, work: Callable[[Observations], State], /) -> State: ...


def over_rows(rows: Rows, design: Design, response: Response) -> Pass:
    return partial(_over_rows, rows, design, response)


def _over_rows(rows: Rows, design: Design, response: Response, work: Callable[..., Any]) -> Any:
    return rows.reduce(partial(_on_frame, design, response, work))


def over_held(blocks: Sequence[Observations]) -> Pass:
    return partial(_over_held, blocks)


def _over_held(blocks: Sequence[Observations], work: Callable[..., Any]) -> Any:
    return reduce(merge, map_in_order(work, blocks, within=blas.single_threaded))


def held_if_few(
    rows: Rows, design: Design, response: Response, nobs: int, most: int = _HELD_ROWS
) -> Pass:
    """For many passes. Up to `most` rows are read once and held, unless a cluster has them."""
    visit = over_rows(rows, design, response)
    is_held = nobs <= _HELD_ROWS or (nobs <= most and isinstance(rows.data.engine, LocalEngine))
    return over_held(visit(_listed)) if is_held else visit


def _listed(rows: Observations) -> list[Observations]:
    return [rows]


def _on_frame(design: Design, response: Response, work: Callable[..., Any], frame: Frame) -> Any:
    return work(Observations.of(design, response, frame)) if frame.size else None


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


def survey(
    rows: Rows, design: Design, response: Response, event: Any, *, trusting: bool
) -> tuple[Response, RowSample, Tally]:
    """If `trusting`, a large block's plain columns are searched for gaps only in its sample."""
    design.layout  # noqa: B018  (refuses a design that is too wide before any memory is taken)
    tally, found, sample = rows.reduce_blocks(
        partial(_survey, rows.screen, design, response, trusting)
    )
    require_rows(tally, design.recipe, 1)
    assert sample
    response = response.knowing(design, found, tally.used, event)
    blocks = [replace(block, y=response.coded(design, block.y)) for block in sample.blocks]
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
