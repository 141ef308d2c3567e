"""The columns of the random effects, and their sums over each group's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, combinations, pairwise
from typing import Any, Self

import numpy as np

from betahat.data.blocks import Block, Cells, Codes
from betahat.design.columns import Coefficient
from betahat.design.design import Design
from betahat.design.factors import Factor, Numbering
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

# So many sums are held as they come, before those of equal groups are first added up.
_HELD_CELLS = 1 << 23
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
        evaluator = self.designs[0].evaluator(frame, strict=strict)
        return [evaluator.value(v.expression) for v in self.group.variables]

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
class _Piece:
    """`sums[i, j, g]` is the weighted sum of left column i times right column j in cell g.

    On both sides the first column is the constant, and the others are less their shifts.
    """

    keys: Sequence[Cells]
    sums: Matrix
    left: Vector
    right: Vector

    def about(self, left: Vector, right: Vector) -> Matrix:
        sums = self.sums + (self.left - left)[:, None, None] * self.sums[:1]
        moved: Matrix = sums + (self.right - right)[:, None] * sums[:, :1]
        return moved


@dataclass(frozen=True, eq=False)
class GroupSums:
    """Cross-products within each group, or within each pair of groups of two factors."""

    pieces: list[_Piece]
    limit: int = _HELD_CELLS

    def merge(self, other: Self) -> Self:
        both = type(self)(self.pieces + other.pieces, max(self.limit, other.limit))
        if sum(piece.sums.size for piece in both.pieces) <= both.limit:
            return both
        pooled = both.pooled(self.pieces[0].left, self.pieces[0].right)[1]
        return type(self)([pooled], max(_HELD_CELLS, 3 * pooled.sums.size))

    def pooled(self, left: Vector, right: Vector) -> tuple[Factor, _Piece]:
        """The groups, and one piece that has each of them once, about these shifts."""
        keys = zip(*(piece.keys for piece in self.pieces), strict=True)
        columns = list(map(Numbering.of, keys))
        factor, numbers = Factor.of(columns)
        sums, start = _room_for(len(left), len(right), len(factor)), 0
        for piece in self.pieces:
            end = start + piece.sums.shape[-1]
            moved = piece.about(left, right)
            for place in np.ndindex(len(left), len(right)):
                np.add.at(sums[place], numbers[start:end], moved[place])
            start = end
        one = _one_of_each(numbers, len(factor))
        return factor, _Piece([each.cells(own[one]) for each, own in columns], sums, left, right)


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
            keys, sums = _summed(cells[i], z, z, matrix.weights, matrix, moments.shift)
            right = np.append(shifts[i], moments.shift)
            tables[i,] = GroupSums([_Piece(keys, sums, shifts[i], right)])
        for i, j in combinations(range(len(columns)), 2):
            keys, sums = _summed(cells[i] + cells[j], columns[i], columns[j], matrix.weights)
            tables[i, j] = GroupSums([_Piece(keys, sums, shifts[i], shifts[j])])
    return screened.tally, moments, tables


def _summed(
    cells: Sequence[Any],
    left: Matrix,
    right: Matrix,
    weights: Vector | None,
    further: BlockMatrix | None = None,
    shift: Vector | None = None,
) -> tuple[list[Cells], Matrix]:
    plain = [own.codes if isinstance(own, Codes) else own for own in cells]
    factor, numbers = Factor.of([Numbering.of([own]) for own in plain])
    sums = _room_for(len(left), len(right) + (further.width if further else 0), len(factor))
    for i, column in enumerate(left if weights is None else left * weights):
        sums[i, : len(right)] = [np.bincount(numbers, column * other) for other in right]
        for tile in further.tiles(shift) if further else ():
            scaled = tile.scale(column[tile.rows]) if i or weights is not None else tile
            scaled.add_grouped(numbers[tile.rows], sums[i, len(right) :])
    one = _one_of_each(numbers, len(factor))
    return [own[one] for own in cells], sums


def _room_for(left: int, right: int, groups: int) -> Matrix:
    if left * right * groups > MOST_SUMS:
        values = {"groups": groups, "each": left * right, "limit": MOST_SUMS}
        raise DataError(Text("mixed.too_many_sums", **values))
    return np.zeros((left, right, groups))


def _one_of_each(numbers: Indices, count: int) -> Indices:
    places = np.empty(count, dtype=np.intp)
    places[numbers] = np.arange(len(numbers))
    return places
