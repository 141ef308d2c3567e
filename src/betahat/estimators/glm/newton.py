"""The one loop: Newton's method on the log-likelihood, with steps halved until they gain."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack

from betahat.estimators.glm.families import TINY, Family
from betahat.estimators.glm.observations import Observations, Pass
from betahat.lazy import cached_property
from betahat.numerics.arrays import EPSILON, Matrix, Vector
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
    weight: float
    """The sum of the working weights."""
    nobs: int

    @property
    def behind_errors(self) -> Vector:
        return np.append(self.information.diagonal(), self.pearson)

    def merge(self, other: Self) -> Self:
        return type(self)(**{k: value + getattr(other, k) for k, value in vars(self).items()})


@dataclass(frozen=True, eq=False)
class GlmLikelihood:
    """Of coefficients for the columns X - `shift`. Those that are not `kept` stay 0."""

    visit: Pass
    family: Family
    shift: Vector
    alias_tolerance: Vector
    typical: float
    """A rough mean of the response, which the family's mean can take."""
    kept: Any = None
    """A mask; `None` until the start has found which columns are aliased."""
    metric: Any = None
    """From the start too. Times a step, its length is how far a typical predictor moves."""
    constraints: Matrix | None = None
    """Rows l for which steps leave l'b as it is."""

    def at(self, b: Vector, *, observed: bool = False, loss: bool = True) -> "Point":
        work = partial(_sums, self.family, self.shift, b, observed, loss)
        return Point(self, b, observed, self.visit(work))

    def score_at(self, b: Vector) -> Vector:
        return self.visit(partial(_score, self.family, self.shift, b))


@dataclass(frozen=True, eq=False)
class Point:
    """The likelihood at the coefficients `b`, with its `observed` or its expected information."""

    likelihood: GlmLikelihood
    b: Vector
    observed: bool
    sums: NewtonSums

    @cached_property
    def geometry(self) -> Solution:
        """The information decomposed to all its digits, where need be from the rows."""
        of, width = self.likelihood, len(self.b)
        # Least squares is solved for a response of unit length at right angles to X.
        gram, shift = np.eye(width + 1), np.append(of.shift, 0.0)
        gram[:width, :width] = self.sums.information
        weighed = partial(_weighed, of.family, of.shift, self.b, self.observed)
        with steady_blas(width):
            moments = Moments(gram, shift, self.sums.nobs)
            triangle = decompose(moments, lambda work: of.visit.changed(weighed).on_matrix(work))
            return Solution.of(triangle, of.alias_tolerance, of.kept)

    @cached_property
    def _factor(self) -> Matrix | None:
        kept, square = self.likelihood.kept, self.sums.information
        return sound_factor(square if kept.all() else square[kept][:, kept])

    @cached_property
    def step(self) -> Vector:
        return self.step_for(self.sums.score)

    @cached_property
    def size(self) -> float:
        """How far the step moves a typical predictor; 0 if the score's rounding explains that."""
        length = float(np.linalg.norm(self.likelihood.metric @ self.step))
        return 0.0 if length < self.noise else length

    @cached_property
    def noise(self) -> float:
        """Nearly parallel columns, such as a year's powers, magnify the rounding of the score."""
        inflation = 0.0 if self._factor is not None else self.geometry.inflation
        return min(8 * EPSILON * math.sqrt(inflation), 1e-4)

    def step_for(self, score: Vector) -> Vector:
        """Newton's step, with this point's information."""
        kept, constraints = self.likelihood.kept, self.likelihood.constraints
        if constraints is None and self._factor is not None:
            step = np.zeros(len(score))
            step[kept] = lapack.dpotrs(self._factor, score[kept])[0]
            return step
        root = self.geometry.root
        along = score @ root
        if constraints is not None:
            basis = np.linalg.qr((constraints @ root).T)[0]
            along -= basis @ (along @ basis)
        return root @ along

    def solution(self, b: Vector) -> Solution:
        """The coefficients `b` with this point's information, and Pearson's statistic as `rss`."""
        found = self.geometry
        r = found.triangle.r.copy(order="F")
        r[:, -1] = r[:, :-1] @ b
        r[-1, -1] = math.sqrt(self.sums.pearson)
        triangle = Triangle(r, found.triangle.shift, found.nobs)
        estimates = np.where(found.kept, b, np.nan)
        estimates[0] -= found.shift @ b
        with steady_blas(len(b)):
            solution = Solution.of(triangle, found.alias_tolerance, found.kept)
        # A view would be pickled in another order, in which its products round differently.
        root = np.asfortranarray(solution.root)
        return replace(solution, estimates=estimates, centered=b, root=root, rss=self.sums.pearson)


def sound_factor(square: Matrix) -> Matrix | None:
    """Cholesky's, if it has the few digits that a step needs."""
    with steady_blas(len(square)):
        r, failed = lapack.dpotrf(square.T)
    is_sound = len(r) and not failed and lapack.dpocon(r / square.diagonal() ** 0.5, 1.0)[0] > 1e-8
    return r if is_sound else None


def ascend(point: Point, tolerance: float) -> Iterator[Point]:
    """Each point on the way. The step from the last one ends at the maximum."""
    family, previous, stalls = point.likelihood.family, math.inf, 0
    enough = tolerance
    for _ in range(MAX_STEPS):
        # A start with an impossible mean has no information to take a step by.
        if math.isinf(point.sums.loss) or not math.isfinite(size := point.size):
            break
        yield point
        # Steps that are tiny and no longer shrink are rounding noise.
        stalls += previous * 0.99 <= size < _NOISE
        if size <= enough or stalls == 3:
            return
        is_near = size < min(0.3, previous / 2) and family.takes_any_predictor
        before = point.sums.behind_errors
        point, previous = (is_near and _short_step(point, enough)) or _halved_step(point), size
        # An extreme row or a rare level moves the errors by more than a step's size.
        change = np.fmax.reduce(np.abs(point.sums.behind_errors / before - 1)) / 2
        enough = max(tolerance / max(change / size, 1.0), min(tolerance, 1e-13))
    raise NoMaximum


def _short_step(point: Point, tolerance: float) -> Point | None:
    """Near the maximum, the score tells that a step gained, and the loss need not be summed.

    A further step on the same information needs only the score, a fraction of a pass (Shamanskii).
    """
    likelihood, step = point.likelihood, point.step
    b, observed = point.b + step, not likelihood.family.is_canonical
    size = rate = point.size
    while observed == point.observed and rate < 0.02 and size * rate > tolerance / 2:
        further = point.step_for(likelihood.score_at(b))
        length = float(np.linalg.norm(likelihood.metric @ further))
        b, rate, size = b + further, 2 * length / size, length
    trial = likelihood.at(b, observed=observed, loss=False)
    has_gained = abs(trial.sums.score @ step) <= 0.2 * (point.sums.score @ step)
    return trial if has_gained else None


def _halved_step(point: Point) -> Point:
    step, size, observed = point.step, point.size, not point.likelihood.family.is_canonical
    likelihood, before = point.likelihood, point.sums.loss
    before = likelihood.at(point.b).sums.loss if math.isnan(before) else before
    # A large predictor may double, as it takes thousands to tell rows apart across a narrow gap.
    longest = max(10.0, float(np.linalg.norm(likelihood.metric @ point.b)))
    share, rounding = min(1.0, longest / size), 1e-9 * (abs(before) + point.sums.nobs * 1e-6)
    rounding += point.noise * (abs(before) + point.sums.nobs)
    for halvings in range(_MAX_HALVINGS):
        trial = likelihood.at(point.b + share * step, observed=observed)
        # Where the loss still falls along the step, rounding in its sum decides nothing.
        falls = trial.sums.score @ step >= -0.1 * (point.sums.score @ step)
        is_noise = size < _NOISE and math.isfinite(trial.sums.loss)
        if is_noise or trial.sums.loss <= before + rounding * falls:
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
    loss, pearson, weight = 0.0 if with_loss else math.nan, 0.0, 0.0
    with np.errstate(all="ignore"):
        for tile, y, predictor in rows.tiles(shift, b):
            if with_loss:
                loss += float(rows.weighted(tile, family.loss(y, predictor)).sum())
            scores, information = _scores(family, y, predictor, observed)
            weighted = rows.weighted(tile, scores)
            score += tile.crossed(weighted[None])[0]
            pearson += float(np.dot(weighted, scores / information))
            weights = rows.weighted(tile, information)
            weight += float(weights.sum())
            tile.scale(np.sqrt(weights)).add_gram(gram)
    if not math.isfinite(gram.trace() + score.sum()):
        loss = math.inf
    return NewtonSums(gram, score, loss, pearson, weight, rows.matrix.size)


def _scores(family: Family, y: Vector, predictor: Vector, observed: bool) -> tuple[Vector, Vector]:
    """Observed information can be negative in a row; a floor keeps each step uphill."""
    scores, information = family.scores(y, predictor, observed=observed)
    if observed and not (family.link.limits and family.ends):
        information = np.maximum(information, 1e-3 * family.scores(y, predictor)[1])
    return scores, np.maximum(information, TINY)


def _weighed(
    family: Family, shift: Vector, b: Vector, observed: bool, rows: Observations
) -> Observations:
    with np.errstate(all="ignore"):
        weights = rows.prior * _scores(family, rows.y, rows.predictor(shift, b), observed)[1]
    return Observations(replace(rows.matrix, weights=weights), np.zeros(len(weights)), None)
