"""The columns that a fit works on: the exogenous ones, the instruments, the instrumented, and y."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.lazy import cached_property
from betahat.model.learning import learn
from betahat.numerics.aliasing import DOUBLE_TOLERANCE
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.passes.rows import Rows


@dataclass(frozen=True, eq=False)
class JointColumns:
    """`first_stage` is the design of the exogenous terms and the instruments, if there are any."""

    design: Design
    first_stage: Design

    @classmethod
    def of(cls, rows: Rows, design: Design) -> Self:
        formula = design.formula
        if not formula.instruments:
            return cls(design, design)
        terms = tuple(dict.fromkeys((*formula.exogenous, *formula.instruments)))
        formula = replace(formula, terms=terms, instrumented=(), instruments=())
        recipe = replace(design.recipe.keeping(terms), formula=formula)
        return cls(design, learn(replace(rows, screen=replace(rows.screen, recipe=recipe)))[0])

    @cached_property
    def exogenous(self) -> int:
        formula, spans = self.design.formula, self.design.spans
        return spans[formula.instrumented[0]].start if formula.instruments else self.design.width

    @cached_property
    def instrumented(self) -> Indices:
        return np.arange(self.design.width - self.exogenous) + self.first_stage.width

    @cached_property
    def predictors(self) -> Indices:
        """Where the columns of X stand."""
        return np.append(np.arange(self.exogenous), self.instrumented)

    @property
    def names(self) -> tuple[str, ...]:
        instrumented = self.design.names[self.exogenous :]
        return (*self.first_stage.names, *instrumented, self.design.formula.response.label)

    @property
    def tolerance(self) -> Vector:
        instrumented = self.design.alias_tolerance[self.exogenous :]
        return np.concatenate([self.first_stage.alias_tolerance, instrumented, [DOUBLE_TOLERANCE]])

    def __call__(self, frame: Frame) -> BlockMatrix:
        block = self.design.augmented(frame)
        if self.first_stage is self.design:
            return block
        first, start = self.first_stage.matrix(frame), self.exogenous
        moved, later = first.width - start, np.flatnonzero(block.at >= start)
        sparse = [replace(s, at=s.at + moved) for s in block.sparse if s.at[0] >= start]
        return replace(
            first,
            width=block.width + moved,
            dense=[*first.dense, *(block.dense[j] for j in later.tolist())],
            at=np.append(first.at, block.at[later] + moved),
            sparse=[*first.sparse, *sparse],
        )


@dataclass(frozen=True, eq=False)
class Recombination:
    """The first `count` joint columns, and then `added` + `maps` (columns - `shift`)."""

    count: int
    maps: Matrix
    shift: Vector
    added: Vector

    def __call__(self, block: BlockMatrix) -> BlockMatrix:
        combined = leading(block, self.count)
        for column in block.times(self.maps, self.shift) + self.added[:, None]:
            combined = combined.beside(column)
        return combined


def leading(block: BlockMatrix, count: int) -> BlockMatrix:
    """Its first columns, which must end with a term."""
    at = block.at[block.at < count]
    sparse = [columns for columns in block.sparse if columns.at[0] < count]
    return replace(block, width=count, dense=block.dense[: len(at)], at=at, sparse=sparse)


def visit_blocks(rows: Rows, blocks: Callable[[Frame], Any], work: Callable[[Any], Any]) -> Any:
    """A pass of `work` over what `blocks` makes of each frame that has rows."""
    return rows.reduce(partial(_on_block, blocks, work))


def _on_block(blocks: Callable[[Frame], Any], work: Callable[[Any], Any], frame: Frame) -> Any:
    return work(blocks(frame)) if frame.size else None
