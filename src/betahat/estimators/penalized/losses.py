"""Half the deviance of some rows, as a function of the coefficients of X less a shift.

The rows lie in the parts of `Splits`. `within` takes those whose parts a mask marks.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from betahat.estimators.glm.families import TINY, Family
from betahat.estimators.glm.observations import Observations, Pass
from betahat.estimators.penalized.quadratic import Curvature
from betahat.numerics.arrays import Mask, Matrix, Values, Vector


@dataclass(frozen=True, eq=False)
class Expansion:
    """A loss to second order about `b`. `curvature` is that of the slopes, the intercept free."""

    b: Vector
    loss: float
    pearson: float
    score: Vector
    weight: float
    means: Vector
    """Of the slopes' columns, under the working weights whose sum is `weight`."""
    curvature: Curvature
    moments: "MomentLoss | None" = None
    """The same, part by part, where the parts were kept apart."""


@dataclass(frozen=True, eq=False)
class MomentLoss:
    """To second order about `b`, which for least squares is exact.

    Each part has its loss, and the cross-products of its columns and working residuals.
    """

    family: Family
    b: Vector
    losses: Vector
    grams: Matrix

    def within(self, parts: Mask) -> Self:
        gram = self.grams.sum(axis=0, where=parts[:, None, None], keepdims=True)
        return replace(self, losses=self.losses[parts].sum(keepdims=True), grams=gram)

    def expand(self, b: Vector, *, of_response: bool = False) -> Expansion:
        """About its own `b`, whichever is asked for."""
        gram = self.grams.sum(axis=0)
        means = gram[0, 1:-1] / gram[0, 0]
        curvature = Curvature(gram[1:-1, 1:-1] - np.outer(means, gram[0, 1:-1]))
        sums = float(self.losses.sum()), float(gram[-1, -1]), gram[-1, :-1], float(gram[0, 0])
        return Expansion(self.b, *sums, means, curvature, self if len(self.grams) > 1 else None)

    def deviances(self, path: Matrix) -> tuple[Vector, float]:
        """Under each row of coefficients; and the rows' weight."""
        v, gram = np.column_stack([path - self.b, -np.ones(len(path))]), self.grams.sum(axis=0)
        return np.maximum(((v @ gram) * v).sum(axis=1), 0.0), float(gram[0, 0])


@dataclass(frozen=True, eq=False)
class RowLoss:
    """By passes over the rows. Its expansions keep `parts` parts apart."""

    family: Family
    visit: Pass
    shift: Vector
    parts: int = 1

    def within(self, parts: Mask) -> Self:
        return replace(self, visit=self.visit.among(partial(_is_in, parts)), parts=1)

    def expand(self, b: Vector, *, of_response: bool = False) -> Expansion:
        """With `of_response`, least squares of the response itself, whatever the family."""
        return self.moments(b, None if of_response else self.family).expand(b)

    def moments(self, b: Vector, family: Family | None) -> MomentLoss:
        sums = self.visit(partial(_moments, family, self.shift, b, self.parts))
        return MomentLoss(self.family, b, *sums)

    def deviances(self, path: Matrix) -> tuple[Vector, float]:
        return self.visit(partial(_deviances, self.family, self.shift, path))


def _is_in(parts: Mask, rows: Observations) -> Mask:
    chosen: Mask = parts[rows.parts]
    return chosen


def _working(
    family: Family | None, y: Vector, predictor: Vector, prior: Vector | None
) -> tuple[Vector, Vector | None, Vector]:
    """Each row's working residual, its working weight, and its loss."""
    if family is None or family.is_normal:
        residuals, weights = y - predictor, prior
        losses = residuals**2 / 2
    else:
        scores, weights = family.scores(y, predictor)
        residuals, losses = scores / np.maximum(weights, TINY), family.deviance_at(y, predictor) / 2
        weights = np.maximum(weights, TINY) * (1.0 if prior is None else prior)
    return residuals, weights, losses if prior is None else losses * prior


def _moments(
    family: Family | None, shift: Vector, b: Vector, count: int, rows: Observations
) -> tuple[Vector, Matrix]:
    losses, grams = np.zeros(count), np.zeros((count, len(b) + 1, len(b) + 1))
    offsets, prior = None if family is None else rows.offsets, rows.matrix.weights
    with np.errstate(all="ignore"):
        # The working residuals take the response's place in each tile.
        for tile in rows.matrix.beside(rows.y).tiles(np.append(shift, 0.0)):
            predictor = tile.times(np.append(b, 0.0)) if b[1:].any() else b[0] * tile.dense[0]
            predictor = predictor if offsets is None else predictor + offsets[tile.rows]
            own = None if prior is None else prior[tile.rows]
            tile.dense[-1], weights, each = _working(family, rows.y[tile.rows], predictor, own)
            weighted = tile if weights is None else tile.scale(np.sqrt(weights))
            parts = rows.parts[tile.rows] * (count > 1)
            if parts.min() == parts.max():
                losses[parts[0]] += each.sum()
                weighted.add_gram(grams[parts[0]])
                continue
            losses += np.bincount(parts, each, count)
            for part, gram in enumerate(grams):
                weighted.take(np.flatnonzero(parts == part)).add_gram(gram)
    return losses, grams


def _deviances(
    family: Family, shift: Vector, path: Matrix, rows: Observations
) -> tuple[Vector, float]:
    sums, prior = np.zeros(len(path)), rows.prior
    with np.errstate(all="ignore"):
        for tile, y, predictors in rows.tiles(shift, path):
            sums += np.dot(family.deviance_at(y, predictors), prior[tile.rows])
    return sums, float(prior.sum())


@dataclass(frozen=True, eq=False)
class WideLoss:
    """Of fewer rows than columns, written out. Their cross-products would be the larger matrix."""

    family: Family
    z: Matrix
    y: Vector
    prior: Vector
    offsets: Vector
    parts: Values

    @classmethod
    def of(cls, loss: RowLoss) -> Self:
        blocks = zip(*loss.visit(_written_out), strict=True)
        x, y, prior, offsets, parts = map(np.concatenate, blocks)
        return cls(loss.family, x - loss.shift, y, prior, offsets, parts)

    def within(self, parts: Mask) -> Self:
        columns = self.z, self.y, self.prior, self.offsets, self.parts
        return type(self)(self.family, *(each[parts[self.parts]] for each in columns))

    def expand(self, b: Vector, *, of_response: bool = False) -> Expansion:
        family, offsets = (None, 0.0) if of_response else (self.family, self.offsets)
        residuals, weights, losses = _working(family, self.y, self.z @ b + offsets, self.prior)
        assert weights is not None
        scores, means = weights * residuals, weights @ self.z[:, 1:] / weights.sum()
        root = np.multiply((self.z[:, 1:] - means).T, np.sqrt(weights), order="C")
        sums = float(losses.sum()), float(scores @ residuals), scores @ self.z, float(weights.sum())
        return Expansion(b, *sums, means, Curvature(root, is_root=True))

    def deviances(self, path: Matrix) -> tuple[Vector, float]:
        each = self.family.deviance_at(self.y, path @ self.z.T + self.offsets)
        return each @ self.prior, float(self.prior.sum())


def _written_out(rows: Observations) -> list[tuple[Any, ...]]:
    offsets = np.zeros(len(rows.y)) if rows.offsets is None else rows.offsets
    return [(rows.matrix.to_array(), rows.y, rows.prior, offsets, rows.parts)]


Loss = MomentLoss | RowLoss | WideLoss
