"""Half the deviance of some rows, as a function of the coefficients of X less a shift."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from betahat.estimators.glm.families import Family, family_of
from betahat.estimators.glm.observations import Observations, Pass
from betahat.estimators.penalized.quadratic import Curvature
from betahat.numerics.arrays import Mask, Matrix, Vector
from betahat.numerics.matrix import Tile
from betahat.passes.states import merge

_CACHED_CELLS = 1 << 18


@dataclass(frozen=True, eq=False)
class Expansion:
    """A loss to second order about `b`. `curvature` is that of the slopes, the intercept free."""

    b: Vector
    loss: float
    score: Vector
    weight: float
    means: Vector
    """Of the slopes' columns, under the working weights whose sum is `weight`."""
    curvature: Curvature

    @classmethod
    def of(cls, b: Vector, loss: float, score: Vector, gram: Matrix) -> Self:
        means = gram[0, 1:] / gram[0, 0]
        centered = gram[1:, 1:] - np.outer(means, gram[0, 1:])
        return cls(b, loss, score, float(gram[0, 0]), means, Curvature(centered))


@dataclass(frozen=True, eq=False)
class MomentLoss:
    """Least squares, from the cross-products of [X y] less `shift`."""

    gram: Matrix
    shift: Vector

    def at_mean(self) -> tuple[Expansion, Vector]:
        """About the mean alone, and the response's weight and weighted sum."""
        gram, mean = self.gram, self.gram[0, -1] / self.gram[0, 0]
        b = np.zeros(len(gram) - 1)
        b[0] = mean + self.shift[-1]
        loss, score = (gram[-1, -1] - mean * gram[0, -1]) / 2, gram[-1, :-1] - mean * gram[0, :-1]
        return Expansion.of(b, loss, score, gram[:-1, :-1]), gram[0, 0] * np.array([1, b[0]])

    def deviances(self, path: Matrix) -> tuple[Vector, float]:
        """Under each row of coefficients; and the rows' weight."""
        v = np.column_stack([path[:, 0] - self.shift[-1], path[:, 1:], -np.ones(len(path))])
        return np.maximum(((v @ self.gram) * v).sum(axis=1), 0.0), float(self.gram[0, 0])


@dataclass(frozen=True, eq=False)
class ShiftedRows:
    tile: Tile
    y: Vector
    weights: Vector
    offsets: Vector

    @classmethod
    def of(cls, rows: Observations, tile: Tile) -> Self:
        size = len(rows.y)
        given = rows.y, rows.prior, 0.0 if rows.offsets is None else rows.offsets
        return cls(tile, *(np.broadcast_to(each, size)[tile.rows] for each in given))

    def take(self, rows: Mask | slice) -> Self:
        tile = replace(self.tile, dense=self.tile.dense[:, rows])
        return type(self)(tile, self.y[rows], self.weights[rows], self.offsets[rows])

    def pieces(self) -> Iterator[Self]:
        length = max(_CACHED_CELLS // self.tile.width, 1024)
        return (self.take(slice(at, at + length)) for at in range(0, len(self.y), length))


@dataclass(frozen=True, eq=False)
class RowLoss:
    """Of any family. `held` has the rows written out, where memory allows or they are the fewer."""

    family: Family
    visit: Callable[[Callable[[ShiftedRows], Any]], Any]
    width: int
    held: ShiftedRows | None = None

    @classmethod
    def holding(cls, family: Family, rows: ShiftedRows) -> Self:
        pieces = list(rows.pieces())
        return cls(family, lambda work: reduce(merge, map(work, pieces)), rows.tile.width, rows)

    @classmethod
    def passing(cls, family: Family, visit: Pass, shift: Vector) -> Self:
        return cls(family, lambda work: visit(partial(_on_tiles, shift, work)), len(shift))

    def at_mean(self) -> tuple[Expansion, Vector]:
        """Least squares about 0, which gives the columns' means and variances."""
        plain = replace(self, family=family_of("gaussian", "identity"))
        return plain.expand(np.zeros(self.width)), self.visit(_response_sums)

    def expand(self, b: Vector) -> Expansion:
        rows = self.held
        if rows is None or len(rows.y) >= self.width:
            return Expansion.of(b, *self.visit(partial(_second_order, self.family, b)))
        loss, score, weights = _first_order(self.family, b, rows)
        means = rows.tile.dense[1:] @ weights / weights.sum()
        root = (rows.tile.dense[1:].T - means) * np.sqrt(weights)[:, None]
        return Expansion(b, loss, score, float(weights.sum()), means, Curvature(root, is_root=True))

    def deviances(self, path: Matrix) -> tuple[Vector, float]:
        """Under each row of coefficients; and the rows' weight."""
        return self.visit(partial(_deviances, self.family, path))  # type: ignore[no-any-return]


def _on_tiles(shift: Vector, work: Callable[[ShiftedRows], Any], rows: Observations) -> Any:
    tiles = rows.matrix.tiles(shift, outputs=128)
    with np.errstate(all="ignore"):
        return reduce(merge, (work(ShiftedRows.of(rows, tile)) for tile in tiles))


def _response_sums(rows: ShiftedRows) -> Vector:
    return np.array([rows.weights.sum(), rows.weights @ rows.y])


def _first_order(family: Family, b: Vector, rows: ShiftedRows) -> tuple[float, Vector, Vector]:
    predictor = rows.tile.times(b) + rows.offsets
    score, information = family.scores(rows.y, predictor)
    loss = float(rows.weights @ family.deviance_at(rows.y, predictor)) / 2
    return loss, rows.tile.crossed((score * rows.weights)[None])[0], information * rows.weights


def _second_order(family: Family, b: Vector, rows: ShiftedRows) -> tuple[float, Vector, Matrix]:
    loss, score, weights = _first_order(family, b, rows)
    gram = np.zeros((len(b), len(b)))
    replace(rows.tile, dense=rows.tile.dense.copy(), padded=None).scale(weights**0.5).add_gram(gram)
    return loss, score, gram


def _deviances(family: Family, path: Matrix, rows: ShiftedRows) -> tuple[Vector, float]:
    each = family.deviance_at(rows.y, rows.tile.times(path) + rows.offsets)
    return each @ rows.weights, float(rows.weights.sum())
