"""The deviances of models within a fitted one. They keep its theta, as R's tests do."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from betahat.estimators.glm.estimate import estimate_of
from betahat.estimators.glm.families import Family
from betahat.estimators.glm.maximum import WhollySeparated, maximum
from betahat.estimators.glm.newton import GlmLikelihood, NoMaximum, Point, ascend
from betahat.estimators.glm.observations import Observations, Pass, held_if_few
from betahat.estimators.glm.start import cold_start
from betahat.model.model import Model, once
from betahat.numerics.arrays import Mask, Matrix, Vector

# A deviance is off by the square of what its coefficients are.
_TOLERANCE = 1e-5


@once
def likelihood_of(model: Model) -> GlmLikelihood:
    """Of all training rows."""
    estimate, linear = estimate_of(model), model.linear
    visit = held_if_few(model.training_rows, model.design, estimate.response, model.nobs)
    return GlmLikelihood(
        visit, estimate.family, linear.shift, linear.alias_tolerance, estimate.kept
    )


@once
def mean_response(model: Model) -> float:
    total, weight = likelihood_of(model).visit(_response_sums)
    return total / weight


def deviance_of_columns(model: Model, chosen: Mask) -> tuple[float, int]:
    """The deviance and the rank of the fit with these columns alone; NaN if it has no maximum."""
    whole, typical = likelihood_of(model), mean_response(model)
    if not chosen.any():
        return _deviance(whole, np.zeros(len(chosen))), 0
    visit = partial(_of_columns, whole.visit, chosen)
    likelihood = GlmLikelihood(
        visit, whole.family, whole.shift[chosen], whole.alias_tolerance[chosen]
    )
    with np.errstate(all="ignore"):
        if model.formula.intercept and chosen.sum() == 1 and not model.formula.offsets:
            return _deviance(likelihood, whole.family.link.of(np.array([typical]))), 1
        try:
            found = maximum(*cold_start(likelihood, typical), typical, _TOLERANCE)
        except (NoMaximum, WhollySeparated):
            return math.nan, int(chosen.sum())
    return _at_maximum(found.point), int(found.everything.kept.sum())


def deviance_under(model: Model, basis: Matrix) -> float:
    """Of the fit whose effects along these orthonormal rows are 0."""
    linear = model.linear
    r = linear.information_root
    likelihood = replace(likelihood_of(model), constraints=basis @ (r @ linear.root).T @ r)
    b = linear.root @ (linear.effects - (basis @ linear.effects) @ basis)
    with np.errstate(all="ignore"):
        try:
            *_, (point, _) = ascend(
                likelihood.at(b), r / math.sqrt(model.estimate.dispersion), 1e-4
            )
        except NoMaximum:
            return math.nan
    return _at_maximum(point)


def _at_maximum(point: Point) -> float:
    return _deviance(point.likelihood, point.b + point.step)


def _deviance(likelihood: GlmLikelihood, b: Vector) -> float:
    return likelihood.visit(partial(_deviance_sum, likelihood.family, likelihood.shift, b))


def _deviance_sum(family: Family, shift: Vector, b: Vector, rows: Observations) -> float:
    with np.errstate(all="ignore"):
        return float((family.deviance_at(rows.y, rows.predictor(shift, b)) * rows.prior).sum())


def _response_sums(rows: Observations) -> tuple[float, float]:
    return float((rows.y * rows.prior).sum()), float((np.ones(len(rows.y)) * rows.prior).sum())


def _of_columns(visit: Pass, chosen: Mask, work: Callable[[Observations], Any]) -> Any:
    return visit(partial(_on_columns, chosen, work))


def _on_columns(chosen: Mask, work: Callable[[Observations], Any], rows: Observations) -> Any:
    """`chosen` holds the intercept, and all of a term's columns or none."""
    matrix, places = rows.matrix, np.cumsum(chosen) - 1
    own = replace(
        matrix,
        width=int(chosen.sum()),
        dense=[column for at, column in zip(matrix.at, matrix.dense, strict=True) if chosen[at]],
        at=places[matrix.at[chosen[matrix.at]]],
        sparse=[replace(s, at=places[s.at]) for s in matrix.sparse if chosen[s.at[0]]],
    )
    return work(replace(rows, matrix=own))
