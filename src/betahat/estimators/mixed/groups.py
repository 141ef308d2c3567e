"""The columns of the random effects, and their sums over each group's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, combinations, pairwise
from typing import Any, Self

import numpy as np

from betahat.data.blocks import Block, Cells
from betahat.design.cell_table import CellTable, cells_in
from betahat.design.columns import Coefficient
from betahat.design.design import Design
from betahat.design.factors import Numbered, term_cells
from betahat.design.frame import Frame
from betahat.design.screening import Tally
from betahat.errors import DataError
from betahat.formula import Term
from betahat.formula.terms import RandomTerm
from betahat.messages import Text
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.moments import Moments
from betahat.passes.rows import Screen

MOST_SUMS = 100_000_000


@dataclass(frozen=True, eq=False)
class RandomFactor:
    """A grouping factor with all the random terms that it has, each as a design of its own."""

    group: Term
    terms: Sequence[RandomTerm]
    designs: Sequence[Design]

    @property
    def coefficients(self) -> list[Coefficient]:
        return [each for design in self.designs for each in design.coefficients]

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.coefficients]

    @property
    def spans(self) -> list[slice]:
        """Each term's places among `names`."""
        ends = accumulate((design.width for design in self.designs), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def places(self) -> Indices:
        """The row of `columns` that each of `names` has."""
        is_slope = np.array([c.term is not None for c in self.coefficients])
        return np.where(is_slope, is_slope.cumsum(), 0)

    def cells(self, frame: Frame, *, strict: bool = True) -> list[Cells]:
        return term_cells(self.designs[0], frame, self.group, strict=strict)

    def columns(self, frame: Frame, *, strict: bool = True) -> Matrix:
        """A row of ones, then a row for each slope."""
        found = [np.ones((1, frame.size))]
        for design in (each for each in self.designs if each.formula.terms):
            values = design.values(frame, strict=strict)
            values |= {v.code: np.maximum(values[v.code], 0) for v in design.recipe.factors}
            found.append(
                design.assemble(values, frame.size).to_array().T[design.formula.intercept :]
            )
        return np.concatenate(found)


def groupings_of(design: Design) -> list[RandomFactor]:
    """In the formula's order."""

    def own_design(term: RandomTerm) -> Design:
        formula = replace(design.formula, terms=term.slopes, intercept=term.intercept, random=())
        return Design(replace(design.recipe, formula=formula), design.learned)

    random = design.formula.random
    each = {t.group: [term for term in random if term.group == t.group] for t in random}
    return [
        RandomFactor(group, terms, list(map(own_design, terms))) for group, terms in each.items()
    ]


@dataclass(frozen=True, eq=False)
class GroupSums:
    """Within each cell, the weighted sum of each left column times each right column.

    On both sides the first column is the constant, and the others are less their shifts.
    """

    table: CellTable
    left: Vector
    right: Vector

    def merge(self, other: Self) -> Self:
        pieces: list[Any] = [
            (cells, other._about(sums, self.left, self.right).reshape(len(sums), -1))
            for cells, sums in other.table.pieces
        ]
        table = self.table.merge(replace(other.table, pieces=pieces))
        if table.limit > self.table.limit:
            # A table raises its limit when nearly all its lines are of different cells.
            _require_room(len(self.left) * len(self.right), int(0.9 * table.lines))
        return replace(self, table=table)

    def pooled(self, left: Vector, right: Vector) -> tuple[list[Numbered], Matrix]:
        """The cells, and their sums about these shifts by left column, right column and cell."""
        columns, sums = self.table.pooled()
        _require_room(*sums.shape)
        return columns, self._about(sums, left, right)

    def _about(self, sums: Any, left: Vector, right: Vector) -> Matrix:
        sums = sums.reshape(len(left), len(right), -1)
        moved: Matrix = sums + (self.left - left)[:, None, None] * sums[:1]
        moved += (self.right - right)[:, None] * moved[:, :1]
        return moved


# The sums of each grouping, and those of each pair of groupings, by their places.
Tables = dict[tuple[int, ...], GroupSums]


def block_sums(
    screen: Screen, design: Design, groupings: Sequence[RandomFactor], block: Block, offset: int
) -> tuple[Tally, Moments | None, Tables | None]:
    """A grouping's right columns are its own, then [X y]. A pair's are those of its second."""
    screened = screen(block, offset)
    if not (frame := screened.used).size:
        return screened.tally, None, None
    with np.errstate(all="ignore"):
        moments = Moments.of(matrix := design.augmented(frame))
        cells = [grouping.cells(frame) for grouping in groupings]
        columns = [grouping.columns(frame) for grouping in groupings]
        shifts = [np.append(0.0, z[1:, :: frame.size // 32 + 1].mean(axis=1)) for z in columns]
        for z, shift in zip(columns, shifts, strict=True):
            z[1:] -= shift[1:, None]
        tables: Tables = {}
        for i, z in enumerate(columns):
            table = _summed(cells[i], z, z, matrix.weights, matrix, moments.shift)
            tables[i,] = GroupSums(table, shifts[i], np.append(shifts[i], moments.shift))
        for i, j in combinations(range(len(columns)), 2):
            table = _summed(cells[i] + cells[j], columns[i], columns[j], matrix.weights)
            tables[i, j] = GroupSums(table, shifts[i], shifts[j])
    return screened.tally, moments, tables


def _summed(
    cells: Sequence[Cells],
    left: Matrix,
    right: Matrix,
    weights: Vector | None,
    further: BlockMatrix | None = None,
    shift: Vector | None = None,
) -> CellTable:
    keys, numbers, count = cells_in(cells)
    width = len(right) + (further.width if further else 0)
    _require_room(len(left) * width, count)
    sums = np.zeros((len(left), width, count))
    for i, column in enumerate(left if weights is None else left * weights):
        sums[i, : len(right)] = [np.bincount(numbers, column * other) for other in right]
        for tile in further.tiles(shift) if further else ():
            scaled = tile.scale(column[tile.rows]) if i or weights is not None else tile
            scaled.add_grouped(numbers[tile.rows], sums[i, len(right) :])
    return CellTable([(keys, sums.reshape(-1, count))])


def _require_room(each: int, groups: int) -> None:
    if each * groups > MOST_SUMS:
        raise DataError(Text("mixed.too_many_sums", groups=groups, each=each, limit=MOST_SUMS))
