"""Rows that some combination of the columns fits perfectly, so that no maximum exists.

A direction separates if it moves every row's predictor towards its response, or not at all. The
rows whose fit stays far from perfect must not move, which confines the direction to their null
space. There a linear program decides, on those of the other rows that a pass finds to matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from betahat.estimators.glm.families import Family
from betahat.estimators.glm.newton import NoMaximum, Point
from betahat.estimators.glm.observations import Observations, Pass
from betahat.model.solving import solve_moments
from betahat.numerics.arrays import Mask, Matrix, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.moments import Moments
from betahat.numerics.solution import Solution

_NEAR = 0.01
_ROWS_A_ROUND = 500
_MAX_ROUNDS = 100


@dataclass(frozen=True, eq=False)
class Separation:
    """A row x is separated if any |x'v| is above its bound, for the rows v of `vectors`."""

    vectors: Matrix
    bounds: Vector

    def rows(self, matrix: BlockMatrix) -> Mask:
        separated = np.empty(matrix.size, dtype=bool)
        for tile in matrix.tiles(outputs=len(self.bounds)):
            separated[tile.rows] = (np.abs(tile.times(self.vectors).T) > self.bounds).any(axis=1)
        return separated

    def sides(self, matrix: BlockMatrix) -> Vector:
        """The sign of the first x'v that is above its bound; 0 in a row that is not separated."""
        sides = np.empty(matrix.size)
        for tile in matrix.tiles(outputs=len(self.bounds)):
            along = tile.times(self.vectors).T
            signs = np.where(np.abs(along) > self.bounds, np.sign(along), 0.0)
            sides[tile.rows] = signs[np.arange(len(signs)), np.abs(signs).argmax(axis=1)]
        return sides

    def led_by(self, direction: Vector) -> Self:
        """With this combination of its vectors first, where it decides the `sides`."""
        lead = type(self)((direction @ self.vectors)[None], np.abs(direction[None]) @ self.bounds)
        return self.after(lead)

    def after(self, earlier: Self | None) -> Self:
        if earlier is None:
            return self
        vectors = np.vstack([earlier.vectors, self.vectors])
        return type(self)(vectors, np.append(earlier.bounds, self.bounds))

    def others(self, rows: Observations) -> Mask:
        return ~self.rows(rows.matrix)


def find_separation(point: Point) -> Separation | None:
    """What separates the rows that are fitted almost perfectly at this point, if anything does."""
    of = point.likelihood
    far = of.visit.among(partial(_far, of.family, of.shift, point.b))
    if (loose := unweighted(far, of.alias_tolerance)) is None:
        free, vectors = of.kept, np.eye(len(point.b))[of.kept]
        vectors[:, 0] -= of.shift[free]
        found = Separation(vectors, np.zeros(len(vectors)))
    else:
        free = of.kept & ~loose.kept
        found = Separation(*(each[free[~loose.kept]] for each in loose.null_space()))
    if not free.any():
        return None
    spans = np.sqrt(of.visit(partial(_squares, found)) / point.sums.nobs)
    found = Separation(found.vectors / spans[:, None], np.maximum(found.bounds / spans, 1e-13))
    return _confirmed(of.visit, of.family, found, point.b[free] * spans)


def _confirmed(
    visit: Pass, family: Family, found: Separation, direction: Vector
) -> Separation | None:
    """Narrow the null space until a direction in it moves all rows outside it the right way."""
    known = np.zeros((0, len(direction)))
    for _ in range(_MAX_ROUNDS):
        wrong = _worst(visit(partial(_moved_wrongly, family, found, direction)), direction)
        if not len(wrong):
            return found.led_by(direction)
        known = np.vstack([known, wrong])
        direction, stuck = _most_moved(known)
        if stuck.any():
            _, values, right = np.linalg.svd(np.linalg.qr(known[stuck], mode="r"))
            basis = right[np.count_nonzero(values > 1e-9 * values[0]) :]
            if not len(basis):
                return None
            basis[np.abs(basis) < 1e-12] = 0.0
            found = Separation(basis @ found.vectors, np.abs(basis) @ found.bounds + 1e-10)
            known, direction = known[~stuck] @ basis.T, basis @ direction
    raise NoMaximum


def _most_moved(rows: Matrix) -> tuple[Vector, Mask]:
    """A direction that moves forward all rows that any can, and none back; and those it cannot."""
    from scipy import sparse
    from scipy.optimize import linprog

    count, width = rows.shape
    solved = linprog(
        np.append(np.zeros(width), -np.ones(count)),
        sparse.hstack([sparse.csr_array(-rows), sparse.eye_array(count)]),
        np.zeros(count),
        bounds=[(None, None)] * width + [(0, 1)] * count,
    )
    if solved.x is None:
        raise NoMaximum
    return solved.x[:width], solved.x[width:] < 0.5


def _worst(rows: Sequence[Matrix], direction: Vector) -> Matrix:
    """The distinct rows that a direction moves furthest the wrong way."""
    distinct = np.unique(np.vstack(rows), axis=0)
    return distinct[np.argsort(distinct @ direction, kind="stable")[:_ROWS_A_ROUND]]


def _moved_wrongly(
    family: Family, found: Separation, direction: Vector, rows: Observations
) -> list[Matrix]:
    """At unit length, and turned so that each should move forward."""
    worst, sides = np.zeros((0, len(direction))), _sides(family, rows.y)
    outside = np.flatnonzero(found.rows(rows.matrix))
    for some in np.array_split(outside, len(outside) * len(direction) // 2**20 + 1):
        along = rows.matrix.take(some).times(found.vectors).T
        along[np.abs(along) <= found.bounds] = 0.0
        along /= np.maximum(np.linalg.norm(along, axis=1, keepdims=True), 1e-300)
        # A row whose response is at neither end may move neither way.
        along = np.vstack([along[sides[some] >= 0], -along[sides[some] <= 0]])
        is_wrong = along @ direction <= 1e-12 * np.linalg.norm(direction)
        worst = _worst([worst, along[is_wrong & along.any(axis=1)]], direction)
    return [worst]


def _sides(family: Family, y: Vector) -> Vector:
    """The way in which each row's predictor can run off to a perfect fit; 0 if there is none."""
    sides = np.zeros(len(y))
    for end in family.separable:
        sides[y == end] = 2 * end - 1
    return sides


def _squares(found: Separation, rows: Observations) -> Vector:
    tiles = rows.matrix.tiles(outputs=len(found.bounds))
    return np.asarray(sum((tile.times(found.vectors) ** 2).sum(axis=1) for tile in tiles))


def _far(family: Family, shift: Vector, b: Vector, rows: Observations) -> Mask:
    is_near = np.abs(rows.y - family.link.mean(rows.predictor(shift, b))) < _NEAR
    return np.asarray(~is_near | (_sides(family, rows.y) == 0))


def unweighted(visit: Pass, alias_tolerance: Vector) -> Solution | None:
    """The least-squares fit, which tells the columns that these rows alias. `None` without rows."""
    moments: Any = visit.on_matrix(Moments.of)
    return moments and solve_moments(moments, alias_tolerance, visit.on_matrix, refined=False)


def separating_columns(visit: Pass, family: Family) -> list[int]:
    """The dense columns in which the successes and the failures do not overlap."""
    ends = np.array(visit(partial(_ends, family)))
    (low, other_low), (high, other_high) = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
    apart = (high <= other_low) | (other_high <= low)
    varies = np.minimum(low, other_low) < np.maximum(high, other_high)
    return list(np.flatnonzero(apart & varies))


def _ends(family: Family, rows: Observations) -> list[Matrix]:
    """Each column's least and greatest value, among the rows that may fall and that may rise."""
    ends, sides = np.full((2, 2, rows.matrix.width), np.inf), _sides(family, rows.y)
    ends[1] = -np.inf
    for side, chosen in enumerate((sides <= 0, sides >= 0)):
        for at, column in zip(rows.matrix.at, rows.matrix.dense, strict=True):
            if chosen.any():
                ends[:, side, at] = column[chosen].min(), column[chosen].max()
    return [ends]
