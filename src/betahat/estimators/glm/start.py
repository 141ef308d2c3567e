"""Where Newton's method starts, which columns it keeps, and how it measures its steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import lapack

from betahat.estimators.glm.families import Family
from betahat.estimators.glm.links import Pair
from betahat.estimators.glm.newton import GlmLikelihood, NoMaximum, Point
from betahat.estimators.glm.observations import Observations, Pass
from betahat.estimators.glm.separation import Separation
from betahat.numerics.arrays import Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.passes.threads import steady_blas


def typical_response(family: Family, sample: Sequence[Observations]) -> float:
    size, total = sum(len(block.y) for block in sample), sum(block.y.sum() for block in sample)
    if family.ends:
        return float(total + 0.5) / (size + 1)
    return float(total / size) if total > 0 or not family.link.limits else 1.0


@dataclass(frozen=True)
class _FirstRegression(Family):
    """Least squares on the link's scale, of the response drawn halfway to its `typical` value."""

    family: Family
    typical: float
    is_flat: bool = False
    """If so, of that value alone."""

    def scores(self, y: Vector, predictor: Vector, *, observed: bool = False) -> Pair:
        mean, link = (y + self.typical) / 2, self.link
        if not link.is_identity:
            mean = np.where(mean * self.typical > 0, mean, self.typical)
        scores, weights = self.family.scores(y, start := link.of(mean))
        if self.is_flat:
            return (link.of(np.array(self.typical)) - predictor) * weights, weights
        return scores + (start - predictor) * weights, weights


def _first(likelihood: GlmLikelihood, *, is_flat: bool = False) -> Point:
    family = _FirstRegression(
        likelihood.family.link, likelihood.family, likelihood.typical, is_flat
    )
    return replace(likelihood, family=family).at(np.zeros(len(likelihood.shift)), loss=False)


def cold_start(likelihood: GlmLikelihood) -> Point:
    """If the first regression gives an impossible mean, it is drawn towards the flat one."""
    first = _first(likelihood)
    if not math.isfinite(first.sums.information.trace()):
        raise FloatingPointError(first.sums.information.diagonal())
    likelihood, root = _measured(likelihood, first), first.geometry.root
    b = flat = root @ (first.sums.score @ root)
    for share in (1.0, 0.5, 0.1, 0.0):
        if share == 0.5:
            flat = root @ (_first(likelihood, is_flat=True).sums.score @ root)
        point = likelihood.at(flat + share * (b - flat))
        if math.isfinite(point.sums.loss):
            return point
    raise NoMaximum


def warm_start(likelihood: GlmLikelihood, sample: list[Observations], nobs: int) -> Point | None:
    """From the fit to a sample and one step on all rows' score, unless the sample misleads.

    A weak prior keeps the coefficient of a level that is rare in the sample near 0.
    """
    if not likelihood.family.has_one_maximum:
        return None
    on_sample = replace(likelihood, visit=Pass.over_blocks(sample))
    sums, reach = _first(on_sample).sums, _reach(sample[0].matrix, likelihood.shift)
    prior, b = reach**2 * (0.25 * min(sums.weight / sums.nobs, 1.0)), np.zeros(len(reach))
    prior[0] *= 1e-6 if sample[0].matrix.intercept else 1.0
    for columns in sample[0].matrix.sparse:
        # Where events are rare, most levels have hardly any in the sample.
        prior[columns.at] = reach[columns.at] ** 2 * min(sums.weight / len(b), 1.0)
    for _ in range(10):
        with steady_blas(len(b)):
            r, failed = lapack.dpotrf(sums.information + np.diag(prior))
        step = lapack.dpotrs(r, sums.score - prior * b)[0]
        if failed or not np.isfinite(step).all():
            return None
        b = b + step
        if step @ sums.information @ step < 1e-3 * sums.weight:
            break
        sums = on_sample.at(b, loss=False).sums
    step = lapack.dpotrs(r, likelihood.score_at(b))[0] * (sums.nobs / nobs)
    return start_at(likelihood, b + np.clip(step, -1 / reach, 1 / reach))


def start_at(likelihood: GlmLikelihood, b: Vector) -> Point | None:
    """`None` if these coefficients are far from the maximum, where their weights would mislead.

    A mean that is far too large outweighs all others, and its step is 1 on the log scale.
    """
    point = likelihood.at(b, observed=not likelihood.family.is_canonical, loss=False)
    if math.isinf(point.sums.loss):
        return None
    if not (found := point.geometry).kept.all():
        if likelihood.visit(partial(_rows_outside, Separation(*found.null_space()))):
            return None
        # The kept columns take over the share of the aliased ones.
        r = found.information_root
        b = found.root @ ((r @ b) @ (r @ found.root))
    point = replace(point, likelihood=_measured(likelihood, point), b=b)
    return point if point.size < 0.5 else None


def _rows_outside(aliases: Separation, rows: Observations) -> int:
    return int(aliases.rows(rows.matrix).sum())


def _measured(likelihood: GlmLikelihood, at: Point) -> GlmLikelihood:
    """Under an identity or inverse link the predictor has units, and its size is the measure."""
    link = likelihood.family.link
    unit = 1.0 if link.limits else abs(float(link.of(np.array(likelihood.typical or 1.0))))
    metric = at.geometry.information_root / (math.sqrt(at.sums.weight) * unit)
    return replace(likelihood, kept=at.geometry.kept, metric=metric)


def _reach(matrix: BlockMatrix, shift: Vector) -> Vector:
    """How far each column's values lie from its shift."""
    reach = np.ones(len(shift))
    for at, column in zip(matrix.at, matrix.dense, strict=True):
        reach[at] = np.abs(column - shift[at]).max() or 1.0
    for columns in matrix.sparse:
        reach[columns.at] = np.abs(columns.scaled(np.ones(1))).max() or 1.0
    return reach
