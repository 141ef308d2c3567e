"""Firth's (1993) logistic regression, with the profile intervals of Heinze and Schemper (2002).

The log-likelihood is penalized by half the log-determinant of the information.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import chdtrc, ndtri

from betahat import progress
from betahat.estimators.glm.estimate import GeneralizedEstimate, estimate_of
from betahat.estimators.glm.links import LINKS
from betahat.estimators.glm.maximum import ascend_or_separate
from betahat.estimators.glm.newton import MAX_STEPS, GlmLikelihood, NoMaximum, Point
from betahat.estimators.glm.observations import Observations
from betahat.estimators.glm.response import Response
from betahat.estimators.glm.submodels import likelihood_of
from betahat.inference.hypotheses import completed
from betahat.messages import Text
from betahat.model.model import Model, once
from betahat.model.notes import NoMaximumError
from betahat.numerics.arrays import Mask, Matrix, Vector
from betahat.numerics.linear import LinearPredictor
from betahat.numerics.projection import row_variances


@dataclass(frozen=True, eq=False)
class _Penalized:
    point: Point
    augmented: GlmLikelihood
    """Of the rows as `_augment` gives them, whose score here is the penalized one."""
    value: float
    score: Vector

    @classmethod
    def at(cls, likelihood: GlmLikelihood, b: Vector) -> Self:
        point = likelihood.at(b)
        found = point.geometry
        penalty = -np.log(np.abs(found.root[found.kept].diagonal())).sum()
        augmented = replace(likelihood, visit=likelihood.visit.changed(partial(_augment, found, b)))
        return cls(point, augmented, float(penalty - point.sums.loss), augmented.score_at(b))


def _maximum(likelihood: GlmLikelihood, b: Vector, basis: Matrix, tolerance: float) -> _Penalized:
    """Over b + `basis` t, by BFGS. The basis should be about orthonormal in the information."""
    here, inverse = _Penalized.at(likelihood, b), np.eye(basis.shape[1])
    previous = math.inf
    for _ in range(5 * MAX_STEPS):
        slope = here.score @ basis
        step = inverse @ slope
        size = float(np.linalg.norm(step))
        noise = here.point.noise * math.sqrt(here.point.sums.weight)
        if size <= tolerance or previous <= size < max(1e-9, noise):
            return here
        step *= min(1.0, 5 / size + 0.1)
        for _ in range(40):
            there = _Penalized.at(likelihood, here.point.b + basis @ step)
            if there.value >= here.value - 1e-12 * (abs(here.value) + 1) - noise or size < 1e-6:
                break
            step /= 3
        change = slope - there.score @ basis
        if (curvature := change @ step) > 0:
            left = np.eye(len(step)) - np.outer(step, change) / curvature
            inverse = left @ inverse @ left.T + np.outer(step, step) / curvature
        here, previous = there, size
    raise NoMaximum


def firth_estimate(start: Point, response: Response) -> GeneralizedEstimate:
    """As in R's `logistf`, the errors are those of rows that weigh 1 + leverage times as much."""
    found = _maximum(start.likelihood, start.b, start.geometry.root, 1e-12)
    # A far row gives the penalty a peak at a slope of 0, which the plain likelihood's steps pass.
    with suppress(NoMaximum):
        start = ascend_or_separate(start, 1e-3)[0]
    if _Penalized.at(start.likelihood, start.b).value > found.value:
        found = _maximum(start.likelihood, start.b, start.geometry.root, 1e-12)
    b, pearson = found.point.b, found.point.sums.pearson
    point = found.augmented.at(b)
    linear = replace(point, sums=replace(point.sums, pearson=pearson)).solution(b)
    family = start.likelihood.family
    return GeneralizedEstimate(linear, family, response, linear.kept, is_firth=True)


def _restricted(
    model: Model, whole: GlmLikelihood, rows: Matrix, values: Vector, near: Vector
) -> _Penalized:
    """The maximum among coefficients whose combinations `rows` have these values."""
    linear = model.linear
    directions = linear.shifted(rows) @ linear.root
    move = np.linalg.lstsq(directions, values - linear.shifted(rows) @ near)[0]
    free = linear.root @ completed(directions)[len(rows) :].T
    try:
        with np.errstate(all="ignore"):
            return _maximum(whole, near + linear.root @ move, free, 1e-6)
    except NoMaximum:
        raise NoMaximumError(Text("glm.no_convergence", link=Text("glm.link_logit"))) from None


@once
def _top(model: Model) -> float:
    return _Penalized.at(likelihood_of(model), model.linear.centered).value


def penalized_gain(model: Model, whole: GlmLikelihood, columns: Mask) -> float:
    """The penalized likelihood-ratio statistic against these coefficients being 0."""
    rows = np.eye(len(columns))[columns & model.linear.kept]
    if not len(rows):
        return 0.0
    found = _restricted(model, whole, rows, np.zeros(len(rows)), model.linear.centered)
    return max(2 * (_top(model) - found.value), 0.0)


@once
def profiles(model: Model) -> list[list[float]]:
    """Each coefficient's p-value and interval."""
    width, critical = model.design.width, -float(ndtri((1 - model.options.level) / 2))
    whole, found = likelihood_of(model), [[math.nan] * 3] * width
    for j in np.flatnonzero(estimate_of(model).kept).tolist():
        progress.report(Text("glm.profiling"), j / width)
        p_value = float(chdtrc(1, penalized_gain(model, whole, np.arange(width) == j)))
        found[j] = [p_value, _end(model, whole, j, -critical), _end(model, whole, j, critical)]
    return found


def _end(model: Model, whole: GlmLikelihood, j: int, critical: float) -> float:
    """By Newton's method on the root of the likelihood ratio, which is nearly linear."""
    linear, row = model.linear, np.eye(1, model.design.width, j)
    direction = linear.unshifted_root[j]
    error = float(np.linalg.norm(direction))
    along, near = linear.root @ direction / error * np.sign(critical), linear.centered
    # Distances from the estimate, in standard errors.
    distance, low, high = abs(critical), 0.0, math.inf
    for _ in range(60):
        value = linear.estimates[j] + math.copysign(distance, critical) * error
        found = _restricted(model, whole, row, np.array([value]), near)
        root, near = math.sqrt(max(2 * (_top(model) - found.value), 0.0)), found.point.b
        low, high = (distance, high) if root < abs(critical) else (low, distance)
        step = (abs(critical) - root) * root / -(found.score @ along)
        if abs(step) < 1e-5 and root:
            return float(value + step * np.sign(critical) * error)
        is_inside = low < distance + step < min(high, 4 * distance)
        distance = distance + step if is_inside else min((low + high) / 2, 4 * distance)
    return math.nan


def _augment(found: LinearPredictor, b: Vector, rows: Observations) -> Observations:
    """Each row gains half its leverage in successes, and as much in failures."""
    weights = LINKS["logit"].slope(rows.predictor(found.shift, b)) * rows.prior
    leverage = weights * row_variances(rows.matrix, found)
    prior = rows.prior + leverage
    y = (rows.prior * rows.y + leverage / 2) / prior
    return replace(rows, matrix=replace(rows.matrix, weights=prior), y=y)
