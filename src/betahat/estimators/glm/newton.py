"""The one loop: Newton's method on the log-likelihood, with steps halved until they gain."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from betahat.estimators.glm.families import TINY, Family
from betahat.estimators.glm.observations import Observations, Pass
from betahat.lazy import cached_property
from betahat.numerics.arrays import Matrix, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.moments import Moments
from betahat.numerics.solution import Solution
from betahat.numerics.triangle import Triangle, decompose
from betahat.passes.threads import steady_blas

MAX_STEPS = 200
_MAX_HALVINGS = 50
_NOISE = 1e-7


class NoMaximum(Exception):
    """The steps found no maximum inside the range of possible means."""


@dataclass(frozen=True, eq=False)
class NewtonSums:
    """Over the rows, at some coefficients."""

    information: Matrix
    score: Vector
    loss: float
    pearson: float
    nobs: int

    def merge(self, other: Self) -> Self:
        return type(self)(**{k: value + getattr(other, k) for k, value in vars(self).items()})


@dataclass(frozen=True, eq=False)
class GlmLikelihood:
    """Of coefficients for the columns X - `shift`. Those that are not `kept` stay 0."""

    visit: Pass
    family: Family
    shift: Vector
    alias_tolerance: Vector
    kept: Any = None
    """A mask; `None` until the first pass has found which columns are aliased."""
    constraints: Matrix | None = None
    """Rows l for which steps leave l'b as it is."""

    def at(self, b: Vector, *, observed: bool = False, loss: bool = True) -> "Point":
        work = partial(_sums, self.family, self.shift, b, observed, loss)
        return Point(self, b, observed, self.visit(work))

    def score_at(self, b: Vector) -> Vector:
        return self.visit(partial(_score, self.family, self.shift, b))

    def geometry(self, sums: NewtonSums, weigh: Callable[[Observations], BlockMatrix]) -> Solution:
        """`sums.information` decomposed, where need be from the rows as `weigh` weighs them."""
        width = len(self.shift)
        # Least squares is solved for a response of unit length at right angles to X.
        gram, shift = np.eye(width + 1), np.append(self.shift, 0.0)
        gram[:width, :width] = sums.information
        with steady_blas(width):
            moments = Moments(gram, shift, sums.nobs)
            triangle = decompose(moments, lambda work: self.visit(partial(_beside, weigh, work)))
            return Solution.of(triangle, self.alias_tolerance, self.kept)


@dataclass(frozen=True, eq=False)
class Point:
    """The likelihood at the coefficients `b`, with its `observed` or its expected information."""

    likelihood: GlmLikelihood
    b: Vector
    observed: bool
    sums: NewtonSums

    @cached_property
    def geometry(self) -> Solution:
        of = self.likelihood
        return of.geometry(self.sums, partial(_weighed, of.family, of.shift, self.b, self.observed))

    @cached_property
    def step(self) -> Vector:
        return self.step_for(self.sums.score)

    def step_for(self, score: Vector) -> Vector:
        """Newton's step, with this point's information."""
        root, constraints = self.geometry.root, self.likelihood.constraints
        along = score @ root
        if constraints is not None:
            basis = np.linalg.qr((constraints @ root).T)[0]
            along -= basis @ (along @ basis)
        return root @ along

    def solution(self, b: Vector, geometry: Solution | None = None) -> Solution:
        """The coefficients `b` with this point's information, and Pearson's statistic as `rss`."""
        found = geometry or self.geometry
        r = found.triangle.r.copy(order="F")
        r[:, -1] = r[:, :-1] @ b
        r[-1, -1] = math.sqrt(self.sums.pearson)
        triangle = Triangle(r, found.triangle.shift, found.nobs)
        estimates = np.where(found.kept, b, np.nan)
        estimates[0] -= found.shift @ b
        solution = Solution.of(triangle, found.alias_tolerance, found.kept)
        return replace(solution, estimates=estimates, centered=b, rss=self.sums.pearson)


def ascend(point: Point, metric: Matrix, tolerance: float) -> Iterator[tuple[Point, float]]:
    """Each point on the way, with the size of the step from it; the last is at the maximum.

    The size is the length of `metric` times the step: a typical change of the linear predictor.
    """
    family, previous, stalls = point.likelihood.family, math.inf, 0
    observed = family.link.name != family.canonical
    for _ in range(MAX_STEPS):
        step = point.step
        size = float(np.linalg.norm(metric @ step))
        if not math.isfinite(size):
            break
        yield point, size
        # Steps that are tiny and no longer shrink are rounding noise.
        stalls += previous * 0.99 <= size < _NOISE
        if size <= tolerance or stalls == 3:
            return
        found = None
        if size < 0.3 and family.takes_any_predictor:
            found = _short_step(point, step, observed, is_doubled=tolerance < size**2 < 1e-4)
        point, previous = found or _halved_step(point, step, size, observed), size
    raise NoMaximum


def _short_step(point: Point, step: Vector, observed: bool, *, is_doubled: bool) -> Point | None:
    """Near the maximum, the score tells that a step gained, and the loss need not be summed.

    A second step on the same information costs half a pass, and cubes the error (Shamanskii).
    """
    likelihood, b = point.likelihood, point.b + step
    if is_doubled and (observed == point.observed):
        b = b + point.step_for(likelihood.score_at(b))
    trial = likelihood.at(b, observed=observed, loss=False)
    has_gained = abs(trial.sums.score @ step) <= 0.2 * (point.sums.score @ step)
    return trial if has_gained else None


def _halved_step(point: Point, step: Vector, size: float, observed: bool) -> Point:
    likelihood, before = point.likelihood, point.sums.loss
    before = likelihood.at(point.b).sums.loss if math.isnan(before) else before
    share, rounding = min(1.0, 10 / size), 1e-9 * (abs(before) + point.sums.nobs * 1e-6)
    for halvings in range(_MAX_HALVINGS):
        trial = likelihood.at(point.b + share * step, observed=observed)
        # Where the loss still falls along the step, rounding in its sum decides nothing.
        falls = trial.sums.score @ step >= -0.1 * (point.sums.score @ step)
        if trial.sums.loss <= before + rounding * falls:
            return trial
        if math.isfinite(trial.sums.loss) and size < _NOISE:
            return trial
        if not math.isfinite(trial.sums.loss) and share * size < 1e-10:
            break
        share /= 2 if halvings < 2 else 4
    raise NoMaximum


def _score(family: Family, shift: Vector, b: Vector, rows: Observations) -> Vector:
    score = np.zeros(len(b))
    with np.errstate(all="ignore"):
        for tile, y, predictor in rows.tiles(shift, b):
            score += tile.crossed(rows.weighted(tile, family.scores(y, predictor)[0])[None])[0]
    return score


def _sums(
    family: Family, shift: Vector, b: Vector, observed: bool, with_loss: bool, rows: Observations
) -> NewtonSums:
    gram, score = np.zeros((len(b), len(b))), np.zeros(len(b))
    loss, pearson = 0.0 if with_loss else math.nan, 0.0
    with np.errstate(all="ignore"):
        for tile, y, predictor in rows.tiles(shift, b):
            if with_loss:
                loss += float(rows.weighted(tile, family.loss(y, predictor)).sum())
            scores, information = _scores(family, y, predictor, observed)
            weighted = rows.weighted(tile, scores)
            score += tile.crossed(weighted[None])[0]
            pearson += float(np.dot(weighted, scores / information))
            tile.scale(np.sqrt(rows.weighted(tile, information))).add_gram(gram)
    if not math.isfinite(gram.trace() + score.sum()):
        loss = math.inf
    return NewtonSums(gram, score, loss, pearson, rows.matrix.size)


def _scores(family: Family, y: Vector, predictor: Vector, observed: bool) -> tuple[Vector, Vector]:
    """Observed information can be negative in a row; a floor keeps each step uphill."""
    scores, information = family.scores(y, predictor, observed=observed)
    if observed and not (family.link.limits and family.ends):
        information = np.maximum(information, 1e-3 * family.scores(y, predictor)[1])
    return scores, np.maximum(information, TINY)


def _weighed(
    family: Family, shift: Vector, b: Vector, observed: bool, rows: Observations
) -> BlockMatrix:
    weights = np.empty(rows.matrix.size)
    with np.errstate(all="ignore"):
        for tile, y, predictor in rows.tiles(shift, b):
            weights[tile.rows] = rows.weighted(tile, _scores(family, y, predictor, observed)[1])
    return replace(rows.matrix, weights=weights)


def _beside(
    weigh: Callable[[Observations], BlockMatrix], work: Callable[..., Any], rows: Observations
) -> Any:
    return work(weigh(rows).beside(np.zeros(rows.matrix.size)))
