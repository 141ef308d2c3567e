"""The rows that a recipe uses, as something to pass over."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from betahat.data.blocks import Block, Column, Source
from betahat.design.conditions import RowFilter
from betahat.design.design import Design
from betahat.design.frame import Fills, Frame
from betahat.design.recipe import Recipe
from betahat.design.screening import Screened, Tally, screen
from betahat.formula import quote
from betahat.numerics.arrays import Indices, Mask
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.triangle import Visit
from betahat.passes.engine import Dataset, Work
from betahat.passes.states import State

if TYPE_CHECKING:
    from betahat.model.estimator import Estimator


@dataclass(frozen=True, eq=False)
class Screen:
    """All that a worker needs to find the used rows of a block."""

    recipe: Recipe
    row_filter: RowFilter | None
    fills: Fills = field(default_factory=dict)
    subset: Mask | None = None
    """For each row of the source, whether it may be used."""
    whole: frozenset[str] = frozenset()
    """The columns that an earlier pass found free of gaps."""
    usable: tuple[Callable[[Frame], Mask], ...] = ()
    """Which of all a block's rows the estimator can use, where it sets some aside."""

    def __call__(self, block: Block, offset: int) -> Screened:
        subset = None if self.subset is None else self.subset[offset : offset + block.size]
        for rule in self.usable:
            usable = rule(Frame(block, offset))
            subset = usable if subset is None else subset & usable
        return screen(block, offset, self.recipe, self.row_filter, self.fills, subset, self.whole)


@dataclass(frozen=True, eq=False)
class Rows:
    """Functions given to a pass may run on another thread or machine, and on a frame of no rows."""

    data: Dataset
    screen: Screen

    @classmethod
    def of(cls, data: Dataset, recipe: Recipe) -> Self:
        condition = recipe.condition
        row_filter = RowFilter.of(condition, recipe.columns, data.source) if condition else None
        return cls(data, Screen(recipe, row_filter))

    @property
    def source(self) -> Source:
        return self.data.source

    @property
    def recipe(self) -> Recipe:
        return self.screen.recipe

    @property
    def estimator(self) -> "Estimator":
        return self.recipe.estimator

    def with_recipe(self, recipe: Recipe) -> Self:
        """The same data and subset under another recipe, with nothing learned."""
        return self.of(self.data, recipe)._screened(subset=self.screen.subset)

    def within(self, subset: Mask) -> Self:
        """Only the rows for which `subset`, with an entry for each row of the source, is true."""
        earlier = self.screen.subset
        both = subset if earlier is None else subset & earlier
        return self._screened(subset=both)

    def reading(self, columns: Mapping[str, Column]) -> Self:
        """The same rows with further columns, whose gaps cost no row."""
        return self._screened(
            recipe=replace(self.recipe, columns={**columns, **self.recipe.columns})
        )

    def only(self, usable: Callable[[Frame], Mask]) -> Self:
        return self._screened(usable=(*self.screen.usable, usable))

    def filled(self, fills: Fills) -> Self:
        return self if fills == self.screen.fills else self._screened(fills=fills)

    def knowing(self, tally: Tally) -> Self:
        """The same rows, without the search for gaps in columns where `tally` has none."""
        return self._screened(whole=frozenset(self.recipe.required).difference(tally.gaps))

    def looking_ahead(self, time: str, periods: int) -> tuple[Self, str]:
        """The same rows with a column for their `time` so many periods later, and its name."""
        if periods <= 0:
            return self, time
        later = self.source.column(f"lead({quote(time)}, {periods})")
        recipe = replace(self.recipe, columns={**self.recipe.columns, later.name: later})
        return self._screened(recipe=recipe), later.name

    def _screened(self, **changes: Any) -> Self:
        return type(self)(self.data, replace(self.screen, **changes))

    def reduce_blocks(self, work: Work[State]) -> State:
        """A pass for `work` that applies `screen` itself."""
        return self.data.reduce(list(self.recipe.columns.values()), work)

    def reduce(self, work: Callable[[Frame], State]) -> State:
        return self.reduce_blocks(partial(_on_frame, self.screen, work))

    def map(self, work: Callable[[Frame], State]) -> Iterator[State]:
        columns = list(self.recipe.columns.values())
        return self.data.map(columns, partial(_on_frame, self.screen, work))

    def visit(self, design: Design) -> Visit:
        """Passes over [X y]."""

        def visit(work: Callable[[BlockMatrix], State]) -> State:
            return self.reduce(partial(_on_matrix, design, work))

        return visit

    def tally(self) -> Tally:
        return self.reduce_blocks(partial(_tally, self.screen))

    def positions(self) -> Indices:
        """Where the used rows stand among all rows of the source."""
        return np.concatenate(self.reduce(_positions))


def _on_frame(screen: Screen, work: Callable[[Frame], State], block: Block, offset: int) -> State:
    return work(screen(block, offset).used)


def _on_matrix(design: Design, work: Callable[[BlockMatrix], State], frame: Frame) -> State:
    return work(design.augmented(frame))


def _tally(screen: Screen, block: Block, offset: int) -> Tally:
    return screen(block, offset).tally


def _positions(frame: Frame) -> list[Indices]:
    return [frame.positions]
