"""Learning the `ErrorSpread` of a model whose variance is unequal.

A gamma regression with a log link, of the absolute standardized residuals on the model's columns,
gives each row an index. Means of the residuals along the index correct its shape. The residuals
over their sizes, each estimated without its own row, then give the quantiles.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtri, ndtr, ndtri, stdtrit

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.model.estimate import Estimate
from betahat.model.model import Model, once
from betahat.model.scale import response_scale
from betahat.model.smearing import unequal_smearing
from betahat.model.spread import ErrorSpread, are_surveyed
from betahat.numerics.arrays import Vector
from betahat.numerics.linear import LinearPredictor
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.moments import Moments
from betahat.numerics.projection import row_variances
from betahat.passes.rows import Rows
from betahat.passes.threads import steady_blas
from betahat.results.checks.check import ALARM_LEVEL, obstacle
from betahat.results.checks.heteroskedasticity import (
    drivers,
    find_unequal_variance,
    solve_auxiliary,
    with_constant,
)

# So many rows fix the coverage of a 95% interval to 0.15 points.
_MOST_ROWS, _ROWS_PER_COLUMN = 20_000, 30
_STEPS = 4
# No residual counts for more than this many times its expected size.
_CAP = 5.0
_MOST_KNOTS, _ROWS_PER_KNOT = 15, 40
_LEVELS = np.array([0.5, 0.68, 0.8, 0.9, 0.95, 0.975, 0.99, 0.995, 0.999])


@once
def error_spread(model: Model) -> ErrorSpread | None:
    """`None` where the variance is what the model assumes."""
    terms = unequal_terms(model)
    if not (terms or may_be_survey(model)):
        return None
    return learn_spread(model.training_rows, model.design, model.estimate, terms)


def may_be_survey(model: Model) -> bool:
    """Classical errors declare the weights to be precisions. Robust ones leave that open."""
    options = model.options
    return options.weights is not None and options.has_robust_errors and assumes_one_variance(model)


@once
def unequal_terms(model: Model) -> tuple[str, ...]:
    """The terms with which the variance changes, if the model has intervals that assume one."""
    return find_unequal_variance(model).terms if assumes_one_variance(model) else ()


def assumes_one_variance(model: Model) -> bool:
    """Whether its intervals do, and its residuals can show that they should not."""
    estimate = model.estimate
    applies = (
        estimate.has_scores and estimate.has_normal_errors and estimate.has_prediction_interval
    )
    return applies and not (estimate.absorbed_parameters or obstacle(model))


def learn_spread(
    rows: Rows, design: Design, estimate: Estimate, terms: Sequence[str]
) -> ErrorSpread | None:
    """From the `rows` that gave this estimate. `None` if they show no other than its variance."""
    share = max(_MOST_ROWS, _ROWS_PER_COLUMN * design.width) / estimate.nobs
    values, found = rows.reduce(partial(_draw, design, estimate, share))
    residuals, weights = np.hstack(found)
    if len(residuals) < 3 or not residuals.any():
        return None
    weight = None
    if design.recipe.options.has_robust_errors and are_surveyed(residuals, weights):
        weight = float(weights.mean())
        residuals *= np.sqrt(weight / weights)
    spread = _along_columns(design, estimate, values, residuals, terms, weight) if terms else None
    if spread is None:
        if weight is None:
            return None
        zeros, one = np.zeros(design.width), np.ones(1)
        spread = ErrorSpread(zeros, zeros, one, one, 0 * one, one / 2, one, ())
    own_units = response_scale(design.formula) and unequal_smearing(rows, design, estimate, spread)
    return replace(spread, smearing=own_units or (), weight=weight)


def _along_columns(
    design: Design,
    estimate: Estimate,
    values: Any,
    residuals: Vector,
    terms: Sequence[str],
    survey_weight: float | None,
) -> ErrorSpread | None:
    joined = {code: np.concatenate(own, axis=-1) for code, own in values.items()}
    matrix = with_constant(design.assemble(joined, len(residuals)))
    with steady_blas(design.width):
        linear, slopes, index = _gamma_regression(design, matrix, residuals)
        leverage = np.minimum(row_variances(matrix, linear), 0.99)
    ratios = np.minimum(residuals / np.exp(index), _CAP)
    own, first = slice(matrix.width - design.width, None), np.arange(1)
    if survey_weight:
        # The `terms` were found in weighted residuals, whose size may follow the weights alone.
        if len(index) * index.var() <= chdtri(linear.rank - 1, ALARM_LEVEL / 2) * ratios.var():
            return None
        terms = drivers(design, linear.root[own], slopes[own])
    # The index is shrunk until it varies as much as it would without its noise.
    noise = ratios.var() * (linear.rank - 1) / max(1 - linear.rank / len(index), 0.01)
    trust = max(1 - noise / max(index.var() * len(index), 1e-300), 0.0) ** 0.5
    knots, logs, errors = _curve(index, ratios, leverage)
    sizes = np.exp(index.mean() + trust * (logs - index.mean()))
    # The constant is taken into the knots, as the model's own columns may lack one.
    at_first = design.assemble(joined, len(index)).take(first).times(slopes[own], linear.shift[own])
    constant, none = index[0] - at_first[0], np.zeros(0)
    spread = ErrorSpread(
        slopes[own], linear.shift[own], knots - constant, sizes, errors, none, none, (*terms,)
    )
    without_row = index - (ratios - 1) * leverage / (1 - leverage)
    scaled = residuals / spread.size_at(without_row - constant)
    levels = _LEVELS[len(index) / (len(index) + 1) >= _LEVELS]
    # Weibull's positions are those at which a further row is covered as often as the level says.
    quantiles = np.quantile(scaled, levels, method="weibull")
    factors = quantiles / stdtrit(estimate.df, (1 + levels) / 2)
    return replace(spread, levels=levels, factors=factors)


def _draw(design: Design, estimate: Estimate, share: float, frame: Frame) -> tuple[Any, Any]:
    """A row of leverage 1 is left out: it is fitted exactly whatever its variance."""
    rows = estimate.rows(design, frame.keeping(frame.sampled(share)) if share < 1 else frame)
    if not rows.frame.size:
        return None, []
    known = np.isfinite(rows.standardized)
    values = {code: [value[..., known]] for code, value in rows.values.items()}
    weights = np.ones(len(known)) if rows.weights is None else rows.weights
    return values, [np.array([np.abs(rows.standardized), weights])[:, known]]


def _gamma_regression(
    design: Design, matrix: BlockMatrix, residuals: Vector
) -> tuple[LinearPredictor, Vector, Vector]:
    """The columns' decomposition (the same in every step), the slopes and the index."""
    both = matrix.beside(working := np.log(residuals + 1e-3 * residuals.mean()))
    linear = solve_auxiliary(Moments.of(both), design, lambda work: work(both))
    for _ in range(_STEPS + 1):
        tiles = matrix.tiles(linear.shift)
        crossed = sum(tile.crossed(working[None, tile.rows])[0] for tile in tiles)
        slopes = linear.root @ (crossed @ linear.root)
        index = matrix.times(slopes, linear.shift)
        index += np.log(np.minimum(residuals / np.exp(index), 2 * _CAP).mean())
        working = index + np.minimum(residuals / np.exp(index), _CAP) - 1
    return linear, slopes, index


def _curve(index: Vector, ratios: Vector, leverage: Vector) -> tuple[Vector, Vector, Vector]:
    """Knots of the index with the log of the mean residual at each, which few rows move little.

    The knots are the means of bands that hold fewer rows towards the ends. The logs' standard
    errors come last: the index has one, and so has the band's correction of it.
    """
    count = min(max(len(index) // (2 * _ROWS_PER_KNOT), 4), _MOST_KNOTS)
    reach = -ndtri(max(min(_ROWS_PER_KNOT / len(index), 0.15), 0.005))
    edges = np.quantile(index, ndtr(np.linspace(-reach, reach, count - 1)))
    bands = np.unique(edges.searchsorted(index - 1e-9), return_inverse=True)[1]
    rows = np.bincount(bands)
    knots, means = np.bincount(bands, index) / rows, np.bincount(bands, ratios * np.exp(index))
    weight = rows / (rows + _ROWS_PER_KNOT)
    logs = knots + weight * np.log(np.maximum(means / rows / np.exp(knots), 1 / _CAP))
    return knots, logs, ratios.std() * np.sqrt((np.bincount(bands, leverage) + weight) / rows)
