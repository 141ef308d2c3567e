"""The deviances of models within a fitted one. They keep its theta, as R's tests do."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import lstsq

from betahat.estimators.glm.estimate import estimate_of
from betahat.estimators.glm.families import Family
from betahat.estimators.glm.maximum import WhollySeparated, maximum
from betahat.estimators.glm.newton import GlmLikelihood, NoMaximum, Point, ascend
from betahat.estimators.glm.observations import Observations, Pass
from betahat.estimators.glm.start import cold_start, start_at
from betahat.model.model import Model
from betahat.numerics.arrays import Mask, Matrix, Vector

# A deviance is off by the square of what its coefficients are.
_TOLERANCE = 1e-5


def likelihood_of(model: Model) -> GlmLikelihood:
    """Of all training rows, which it may hold in memory."""
    estimate, linear = estimate_of(model), model.linear
    read = partial(Observations.of, model.design, estimate.response)
    rows = model.training_rows
    visit = Pass.over_rows(rows, read).held_if_few(rows, model.design, model.nobs)
    total, weight = visit(_response_sums)
    parts = linear.shift, linear.alias_tolerance, total / weight, estimate.kept
    return GlmLikelihood(visit, estimate.family, *parts)


def deviance_of_columns(model: Model, whole: GlmLikelihood, chosen: Mask) -> tuple[float, int]:
    """The deviance and the rank of the fit with these columns alone; NaN if it has no maximum."""
    if not chosen.any():
        return _deviance(whole, np.zeros(len(chosen))), 0
    visit = whole.visit.changed(partial(_with_columns, chosen))
    own = GlmLikelihood(
        visit, whole.family, whole.shift[chosen], whole.alias_tolerance[chosen], whole.typical
    )
    with np.errstate(all="ignore"):
        if model.formula.intercept and chosen.sum() == 1 and not model.formula.offsets:
            return _deviance(own, own.family.link.of(np.array([own.typical]))), 1
        try:
            start = _near_start(model, own, chosen) or cold_start(own)
            point, _ = maximum(start, _TOLERANCE)
        except (NoMaximum, WhollySeparated):
            return math.nan, int(chosen.sum())
    return _at_maximum(point), int(start.likelihood.kept.sum())


def _near_start(model: Model, own: GlmLikelihood, chosen: Mask) -> Point | None:
    """Where the whole fit's quadratic has its maximum. Few rows are not worth the trouble."""
    linear = model.linear
    is_few = model.nobs < 100 * len(chosen)
    if is_few or not own.family.has_one_maximum or model.estimate.unbounded.any():
        return None
    r, lengths = linear.information_root, np.where(linear.lengths, linear.lengths, 1.0)[chosen]
    b = lstsq(r[:, chosen] / lengths, r @ linear.centered, 1e-10, lapack_driver="gelsy")[0]
    return start_at(own, b / lengths)


def deviance_under(model: Model, whole: GlmLikelihood, basis: Matrix) -> float:
    """Of the fit whose effects along these orthonormal rows are 0."""
    linear, r = model.linear, model.linear.information_root
    metric = r / math.sqrt(model.estimate.dispersion)
    own = replace(whole, metric=metric, constraints=basis @ (r @ linear.root).T @ r)
    b = linear.root @ (linear.effects - (basis @ linear.effects) @ basis)
    with np.errstate(all="ignore"):
        try:
            *_, point = ascend(own.at(b), 1e-4)
        except NoMaximum:
            return math.nan
    return _at_maximum(point)


def _at_maximum(point: Point) -> float:
    return _deviance(point.likelihood, point.b + point.step)


def _deviance(likelihood: GlmLikelihood, b: Vector) -> float:
    return likelihood.visit(partial(_deviance_sum, likelihood.family, likelihood.shift, b))


def _deviance_sum(family: Family, shift: Vector, b: Vector, rows: Observations) -> float:
    with np.errstate(all="ignore"):
        return float(np.dot(family.deviance_at(rows.y, rows.predictor(shift, b)), rows.prior))


def _response_sums(rows: Observations) -> tuple[float, float]:
    return float(np.dot(rows.y, rows.prior)), float(rows.prior.sum())


def _with_columns(chosen: Mask, rows: Observations) -> Observations:
    """`chosen` holds the intercept, and all of a term's columns or none."""
    matrix, places = rows.matrix, np.cumsum(chosen) - 1
    own = replace(
        matrix,
        width=int(chosen.sum()),
        dense=[column for at, column in zip(matrix.at, matrix.dense, strict=True) if chosen[at]],
        at=places[matrix.at[chosen[matrix.at]]],
        sparse=[replace(s, at=places[s.at]) for s in matrix.sparse if chosen[s.at[0]]],
    )
    return replace(rows, matrix=own)
