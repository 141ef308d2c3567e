"""Least squares on the within columns, in one stage or two."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.screening import Tally
from betahat.estimators.panel.columns import JointColumns, Recombination, visit_blocks
from betahat.estimators.panel.effects import AbsorbedEffects, TrainingEffects, require_slopes
from betahat.estimators.panel.estimate import PanelEstimate
from betahat.estimators.panel.levels import AbsorbedLevels, Blocks, survey_levels
from betahat.estimators.panel.within import (
    Sweep,
    raw_lengths,
    sweep_out,
    swept_sums,
    within_tolerance,
)
from betahat.messages import Text, some
from betahat.model.estimator import unavailable
from betahat.model.notes import NothingToFitError, require_rows
from betahat.model.solving import solve_moments
from betahat.numerics.aliasing import independent_columns
from betahat.numerics.arrays import EPSILON, Indices, Matrix, Vector
from betahat.numerics.moments import Moments
from betahat.numerics.solution import Solution
from betahat.numerics.triangle import Triangle, Visit, decompose, triangulate
from betahat.passes.rows import Rows
from betahat.passes.threads import blas


def fit_panel(rows: Rows, design: Design) -> tuple[PanelEstimate, Tally]:
    if design.formula.instruments and (kind := design.recipe.options.vcov) in ("HC2", "HC3"):
        raise unavailable(
            design.recipe, Text("summary.robust", kind=kind), Text("panel.other_errors")
        )
    columns = JointColumns.of(rows, design)
    with blas.single_threaded():
        estimate, tally = (_within if design.formula.absorbed else _plain)(rows, columns)
    require_rows(tally, design.recipe, tally.used - estimate.df_resid)
    return estimate, tally


def _plain(rows: Rows, columns: JointColumns) -> tuple[PanelEstimate, Tally]:
    tally = rows.tally()
    require_rows(tally, columns.design.recipe, 1)
    visit: Any = partial(visit_blocks, rows.knowing(tally), columns)
    with np.errstate(all="ignore"):
        moments = visit(Moments.of)
    lengths = raw_lengths(moments, moments.shift, tally.weight, columns.names)
    estimate = _solved(columns, moments, visit, columns.tolerance, lengths, 0)
    triangle = estimate.joint or estimate.linear.triangle
    beyond = triangle.r[int(columns.design.formula.intercept) :, -1]
    return replace(estimate, total_squares=float(beyond @ beyond)), tally


def _within(rows: Rows, columns: JointColumns) -> tuple[PanelEstimate, Tally]:
    design, at = columns.design, columns.predictors
    survey = survey_levels(rows, design, columns, counts=False)
    levels, tally, rows = survey.levels, survey.tally, survey.rows
    blocks, sweep = partial(levelled, design, columns, levels), Sweep(survey.shift)
    raw, by_level = sums = visit_blocks(rows, blocks, partial(swept_sums, sweep))
    lengths = raw_lengths(raw, sweep.shift, tally.weight, columns.names)
    slack = columns.tolerance * lengths
    sweep, moments, visit = sweep_out(rows, blocks, survey.equations, sweep, sums, slack)
    tolerance = within_tolerance(columns.tolerance, lengths, moments)
    estimate = _solved(columns, moments, visit, tolerance, lengths, levels.rank)
    require_slopes(estimate.linear, design)
    training = TrainingEffects.of(sweep, survey.equations, design)
    means = np.array([own.sum() for own in by_level[-1].sums()]) / tally.weight
    return replace(
        estimate,
        means=(means + sweep.shift)[np.append(at, -1)],
        weight=tally.weight,
        total_squares=float(raw.gram[-1, -1] - tally.weight * means[-1] ** 2),
        effects=AbsorbedEffects.of(
            levels, sweep, estimate.linear, slack[at] / tally.weight**0.5, at
        ),
        training=training,
    ), tally


def levelled(design: Design, blocks: Blocks, levels: AbsorbedLevels, frame: Frame) -> Any:
    return blocks(frame), levels.numbers(design, frame)


def _solved(
    columns: JointColumns,
    moments: Moments,
    visit: Visit,
    tolerance: Vector,
    lengths: Vector,
    absorbed: int,
) -> PanelEstimate:
    joint = recombination = None
    if columns.design.formula.instruments:
        joint = decompose(moments, visit, min(moments.nobs * len(lengths) / 2**16, 1.0))
        linear, recombination = _two_stages(columns, joint, tolerance, absorbed)
    else:
        linear = solve_moments(moments, tolerance[:-1], visit)
    noise = 4 * EPSILON * float(lengths[-1] + np.abs(linear.centered) @ lengths[columns.predictors])
    linear = replace(linear, rss=0.0) if linear.rss <= noise**2 else linear
    within = float(moments.gram[-1, -1])
    unsaved = columns, joint, tolerance, recombination
    return PanelEstimate(linear, np.zeros(0), 0.0, 0.0, within, noise, *unsaved)


def _subtriangle(joint: Triangle, places: Indices) -> Triangle:
    return Triangle(triangulate(joint.r[:, places]), joint.shift[places], joint.nobs)


def _two_stages(
    columns: JointColumns, joint: Triangle, tolerance: Vector, absorbed: int
) -> tuple[Solution, Recombination]:
    """Projecting on the instruments is keeping the first rows of the joint R."""
    width, at, start = columns.first_stage.width, columns.predictors, columns.exogenous
    with_y, shift = np.append(at, -1), joint.shift
    first = _subtriangle(joint, np.append(np.arange(width), -1))
    used = np.flatnonzero(independent_columns(first, tolerance[:width]))
    kept = independent_columns(_subtriangle(joint, with_y), tolerance[at])
    if joint.nobs <= len(used) + absorbed:
        counts = {"rows": joint.nobs, "count": len(used) + absorbed}
        raise NothingToFitError(Text("fitting.too_few_rows", lost="", **counts))
    r = triangulate(joint.r[:, np.append(used, with_y)])[: len(used)]
    projected = Triangle(triangulate(r[:, len(used) :]), shift[with_y], joint.nobs)
    # A fitted value is known to the rounding of its whole column, however short it is itself.
    shares = joint.lengths[at] / np.maximum(projected.lengths[:-1], 1e-300)
    is_moved = independent_columns(projected, tolerance[at] * np.clip(shares, 1, 1e100))
    if (kept & ~(is_moved & (shares * tolerance[at] < 1)))[start:].any():
        raise _unidentified(columns, used, int(kept[start:].sum()))
    linear = Solution.of(projected, tolerance[at], kept)

    residual: Matrix = np.zeros(len(shift))
    residual[with_y] = np.append(-linear.centered, 1.0)
    fitted = np.zeros((len(at) - start, len(shift)))
    fitted[:, used] = solve_triangular(r[:, : len(used)], r[:, len(used) + start : -1]).T
    # The second stage's fitted value plus the true residual.
    working = residual + linear.centered[start:] @ fitted
    working[:start] += linear.centered[:start]
    recombination = Recombination(start, np.vstack([fitted, working]), shift, shift[with_y[start:]])
    return replace(linear, rss=float(((joint.r @ residual) ** 2).sum())), recombination


def _unidentified(columns: JointColumns, used: Indices, needed: int) -> NothingToFitError:
    start, names = columns.exogenous, columns.first_stage.names
    terms, usable = some(columns.design.names[start:]), int((used >= start).sum())
    if usable >= needed:
        return NothingToFitError(Text("panel.irrelevant_instruments", terms=terms))
    lost = [names[j] for j in range(start, len(names)) if j not in used]
    why = Text("panel.instruments_lost", names=some(lost), count=len(lost)) if lost else ""
    values = {"terms": terms, "needed": needed, "usable": usable, "lost": why}
    return NothingToFitError(Text("panel.too_few_instruments", **values))
