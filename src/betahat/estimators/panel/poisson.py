"""Poisson regression with absorbed effects, by iteratively reweighted within regressions.

`glm.newton` steps on the information matrix of all parameters. With absorbed effects that is too
large to form, so here a step is a sweep, and its size is how far the rows' predictors move.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np

from betahat.design.cell_table import CellTable
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.screening import Tally
from betahat.errors import FormulaError
from betahat.estimators.glm.families import TINY, family_of
from betahat.estimators.glm.response import Response
from betahat.estimators.panel.columns import visit_blocks
from betahat.estimators.panel.effects import (
    AbsorbedEffects,
    TrainingEffects,
    require_slopes,
    within_predictor,
)
from betahat.estimators.panel.levels import AbsorbedLevels, LevelSurvey, survey_levels
from betahat.estimators.panel.poisson_estimate import PoissonEstimate, without
from betahat.estimators.panel.within import (
    Sweep,
    raw_lengths,
    sweep_out,
    swept_sums,
    within_tolerance,
)
from betahat.messages import Text, some
from betahat.model.notes import NoMaximumError, NothingToFitError, require_rows
from betahat.model.solving import solve_moments
from betahat.numerics.aliasing import DOUBLE_TOLERANCE
from betahat.numerics.arrays import Indices, Mask, Vector
from betahat.numerics.summaries import Range
from betahat.passes.rows import Rows
from betahat.passes.threads import blas

_MOST_STEPS = 100
# The most by which any row's linear predictor may have moved in the last step. The error that is
# left is its square.
_TOLERANCE = 1e-6
# The share of the largest move below which a row counts as unmoved.
_STILL = 1e-6
_ROUGHLY = 1e-2


@dataclass(frozen=True, eq=False)
class _Point:
    """Coefficients for X - `origin`, and each factor's effects."""

    design: Design
    response: Response
    levels: AbsorbedLevels
    origin: Vector
    b: Vector
    values: Sequence[Vector]
    kept: Mask

    def halfway(self, other: Self) -> Self:
        values = [(a + b) / 2 for a, b in zip(self.values, other.values, strict=True)]
        return replace(self, b=(self.b + other.b) / 2, values=values)


class _Step:
    """A block's rows at a point."""

    def __init__(self, point: _Point, frame: Frame) -> None:
        design = point.design
        weights = point.response.weights(design, frame)
        self.frame, self.matrix = frame, design.assemble(design.values(frame), frame.size, weights)
        self.levels = point.levels.numbers(design, frame)
        self.y = np.asarray(design.response(frame), dtype=float)
        self.offsets = 0.0 if (offsets := design.offsets(frame)) is None else offsets
        self.prior = 1.0 if self.matrix.weights is None else self.matrix.weights
        self.predictor = self.under(point)
        self.mean = _mean(self.predictor)
        working = self.predictor - self.offsets + (self.y / self.mean - 1)
        self.working = replace(self.matrix, weights=self.mean * self.prior).beside(working)

    def under(self, point: _Point) -> Vector:
        predictor = within_predictor(self.matrix, point.b, point.origin, point.values, self.levels)
        return predictor + self.offsets


def _mean(predictor: Vector) -> Vector:
    """With the floor of the rows' information, and a ceiling whose square is finite."""
    mean: Vector = np.exp(predictor.clip(math.log(TINY), 200.0))
    return mean


def fit_poisson(name: str, rows: Rows, design: Design) -> tuple[PoissonEstimate, Tally]:
    if design.formula.instruments:
        raise FormulaError(Text("panel.poisson_instruments"))
    response = Response(name)
    response = response.knowing(design, rows.reduce(partial(_check, design, response)), 0)
    positions, kept = np.zeros(0, np.intp), np.zeros(design.width, dtype=bool)
    with blas.single_threaded():
        while True:
            survey = survey_levels(without(rows, positions), design, design.augmented, counts=True)
            response.refuse_population_weights(survey.rows, design, survey.tally)
            try:
                found = _ascend(survey, design, response.scaled(design, survey.tally))
            except NothingToFitError:
                if not len(positions):
                    raise
                text = Text("panel.all_separated", names=some(design.names), count=len(positions))
                raise NothingToFitError(text) from None
            if isinstance(found, PoissonEstimate):
                return replace(found, positions=positions, kept=kept | found.kept), survey.tally
            positions, kept = np.union1d(positions, found[0]), kept | found[1]


def _check(design: Design, response: Response, frame: Frame) -> tuple[Counter[str], int]:
    return response.check(design, frame) if frame.size else (Counter(), 0)


def _ascend(
    survey: LevelSurvey, design: Design, response: Response
) -> PoissonEstimate | tuple[Indices, Mask]:
    """The maximum, or the positions of rows whose means go to 0 and the columns kept till then."""
    rows, levels, at = survey.rows, survey.levels, np.arange(design.width)
    tolerance = np.append(design.alias_tolerance, DOUBLE_TOLERANCE)
    sweep, lengths, roughly = Sweep(np.append(survey.shift[:-1], 0.0)), None, _ROUGHLY
    start = sweep.shift[at], np.zeros(len(at)), survey.log_rates, np.zeros(len(at), dtype=bool)
    point = before = _Point(design, response, levels, *start)
    for _ in range(_MOST_STEPS):
        steps = partial(_Step, point)
        gain, moves, table, sums = visit_blocks(rows, steps, partial(_progress, before, sweep))
        size = math.inf if point is before else max(-moves.low, moves.high)
        if gain < 0 and size > 1e-3:
            point = point.halfway(before)
            continue
        is_near = gain < 1e-6 * sums[0].gram[-1, -1] and point is not before
        if size > 0.1 and is_near and moves.high < _STILL * size < 1:
            lowered, others = visit_blocks(rows, steps, partial(_lowered, before, 0.01 * size))
            if others.high < _STILL * size:
                return np.concatenate(lowered), point.kept
        lines = map(np.concatenate, zip(*(cells for cells, _ in table.pieces), strict=True))
        equations = survey.equations.reweighted(list(lines), *table.sums())
        root = math.sqrt(equations.totals[0].sum())
        if lengths is None:
            names = (*design.names, design.formula.response.label)
            lengths = raw_lengths(sums[0], sweep.shift, root**2, names)
        # A step need be no more exact than Newton's method is, except to prove a separation.
        is_done = size < _TOLERANCE and roughly < 1e-7
        roughly = 0.0 if is_near and size > 0.5 else min(size**3, _ROUGHLY)
        blocks, slack = partial(_levelled, point), tolerance * lengths
        found, moments, visit = sweep_out(rows, blocks, equations, sweep, sums, slack, roughly)
        within = within_tolerance(tolerance, lengths, moments)[at]
        linear = solve_moments(moments, within, visit, refined=is_done)
        require_slopes(linear, design)
        require_rows(survey.tally, design.recipe, linear.rank + levels.rank)
        effects = AbsorbedEffects.of(levels, found, linear, slack[at] / root, at)
        if is_done:
            noise = float(slack[-1]) + DOUBLE_TOLERANCE * root
            training = TrainingEffects.of(found, equations, design)
            parts = linear, family_of(response.family, "log"), response, linear.kept, 1e-9
            return PoissonEstimate(*parts, effects=effects, training=training, noise=noise)
        # The next step starts from these effects, but for sparse columns, which they would fill.
        for own, term in product(found.effects, filter(design.is_sparse, design.layout)):
            own[term.start : term.start + term.width] = 0.0
        before, sweep = point, replace(found, vanished=None)
        point = replace(point, b=linear.centered, values=effects.values, kept=linear.kept)
    raise NoMaximumError(Text("panel.poisson_not_converged"))


def _levelled(point: _Point, frame: Frame) -> Any:
    step = _Step(point, frame)
    return step.working, step.levels


def _progress(before: _Point, sweep: Sweep, step: _Step) -> Any:
    """The gain in log-likelihood and the moves since `before`, and what the next step needs."""
    moves = step.predictor - (earlier := step.under(before))
    gain = float((step.prior * (step.y * moves - (step.mean - _mean(earlier)))).sum())
    table = CellTable([(step.levels, [step.mean * step.prior])])
    return gain, Range.of(moves), table, swept_sums(sweep, (step.working, step.levels))


def _lowered(before: _Point, least: float, step: _Step) -> Any:
    """The rows that the last step lowered, and how far it moved the counts above 0.

    A direction that lowers zeros and leaves the rest proves that their means have the limit 0.
    """
    moves = step.predictor - step.under(before)
    return [step.frame.positions[moves < -least]], Range.of(np.abs(moves) * (step.y > 0))
