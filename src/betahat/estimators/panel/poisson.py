"""Poisson regression with absorbed effects, by iteratively reweighted within regressions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.screening import Tally
from betahat.errors import FormulaError
from betahat.estimators.glm.families import Family, family_of
from betahat.estimators.glm.response import Response
from betahat.estimators.panel.effects import AbsorbedEffects, TrainingEffects, require_slopes
from betahat.estimators.panel.equations import NormalEquations
from betahat.estimators.panel.factors import CellTable
from betahat.estimators.panel.levels import LevelSurvey, survey_levels
from betahat.estimators.panel.poisson_estimate import PoissonEstimate, without
from betahat.estimators.panel.within import (
    Sweep,
    raw_lengths,
    sweep_out,
    swept_sums,
    within_tolerance,
)
from betahat.messages import Text
from betahat.model.notes import NothingToFitError, require_rows
from betahat.model.solving import solve_moments
from betahat.numerics.aliasing import DOUBLE_TOLERANCE
from betahat.numerics.arrays import Indices, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.summaries import Range
from betahat.passes.rows import Rows
from betahat.passes.threads import blas

_MOST_STEPS = 100
# The most by which any row's linear predictor may have moved in the last step. The error that is
# left is its square.
_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class _Point:
    """Coefficients and effects. At the start there are none, and means lie near the counts."""

    design: Design
    family: Family
    effects: AbsorbedEffects
    b: Vector | None
    start: tuple[int, Vector]
    """The largest factor, and the mean count in each of its levels."""

    def halfway(self, other: Self) -> Self:
        assert self.b is not None and other.b is not None  # noqa: PT018
        values = [
            (a + b) / 2 for a, b in zip(self.effects.values, other.effects.values, strict=True)
        ]
        return replace(self, b=(self.b + other.b) / 2, effects=replace(self.effects, values=values))

    def predictor(
        self, matrix: BlockMatrix, levels: Sequence[Indices], y: Vector, offsets: Any
    ) -> Vector:
        if self.b is None:
            first, means = self.start
            return np.log((y + means.take(levels[first])) / 2)
        return self.effects.predictor(self.b, matrix, levels) + offsets  # type: ignore[no-any-return]


class _Step:
    """A block's rows at a point."""

    def __init__(self, point: _Point, frame: Frame) -> None:
        design = point.design
        self.matrix, self.levels = design.matrix(frame), point.effects.levels.numbers(design, frame)
        self.y = np.asarray(design.response(frame), dtype=float)
        self.offsets = 0.0 if (offsets := design.offsets(frame)) is None else offsets
        self.prior = 1.0 if self.matrix.weights is None else self.matrix.weights
        self.predictor = self.under(point)
        with np.errstate(all="ignore"):
            self.mean = np.exp(np.maximum(self.predictor, -300.0))
            working = self.predictor - self.offsets + (self.y / self.mean - 1)
            self.working = replace(self.matrix, weights=self.mean * self.prior).beside(working)

    def under(self, point: _Point) -> Vector:
        return point.predictor(self.matrix, self.levels, self.y, self.offsets)


def fit_poisson(name: str, rows: Rows, design: Design) -> tuple[PoissonEstimate, Tally]:
    if design.formula.instruments:
        raise FormulaError(Text("panel.poisson_instruments"))
    response = Response(name)
    fractions = rows.reduce(partial(_check, design, response))
    response, positions = replace(response, has_fractions=bool(fractions)), np.zeros(0, np.intp)
    with blas.single_threaded():
        while True:
            survey = survey_levels(without(rows, positions), design, design.augmented, counts=True)
            found = _ascend(survey, design, response)
            if isinstance(found, PoissonEstimate):
                return replace(found, positions=positions), survey.tally
            positions = np.union1d(positions, found)


def _check(design: Design, response: Response, frame: Frame) -> int:
    return response.check(design, frame)[1] if frame.size else 0


def _ascend(survey: LevelSurvey, design: Design, response: Response) -> PoissonEstimate | Indices:
    """The maximum, or the positions of rows whose means go to 0 on the way to it."""
    rows, levels, family = survey.rows, survey.levels, family_of(response.family, "log")
    sizes, tolerance = (
        list(map(len, levels.factors)),
        np.append(design.alias_tolerance, DOUBLE_TOLERANCE),
    )
    sweep, at = Sweep(np.append(survey.shift[:-1], 0.0)), np.arange(design.width)
    nothing: Any = None
    assert survey.mean_counts is not None
    empty = AbsorbedEffects(levels, (), nothing, 0.0, nothing, (), nothing)
    point = before = _Point(
        design, family, empty, None, (survey.equations.first, survey.mean_counts)
    )
    least, lengths = math.inf, None
    for _ in range(_MOST_STEPS):
        loss, moves, table, sums = _over(rows, point, partial(_first, before, sweep, sizes))
        size = max(-moves.low, moves.high) if before.b is not None else math.inf
        if not (loss <= least + 1e-9 * abs(least) or size < 1e-3):
            if before.b is None:
                break
            point = point.halfway(before)
            continue
        if size > 0.1 and least - loss < 1e-6 * sums[0].gram[-1, -1] and moves.high < 1e-4 * size:
            lowered, highest = _over(rows, point, partial(_lowered, before, 0.01 * size))
            if highest.high < 1e-4 * size:
                return np.concatenate(lowered)
        columns, weights = table.joined()
        equations = NormalEquations([own for _, own in columns], sizes, weights["weights"])
        weight = float(equations.totals[0].sum())
        if lengths is None:
            names = (*design.names, design.formula.response.label)
            lengths = raw_lengths(sums[0], sweep.shift, weight, names)
        again = partial(_sums_under, rows, point, sizes)
        found, moments = sweep_out(equations, sweep, sums, again, tolerance * lengths)
        visit: Any = partial(_visit, rows, point, found)
        within = within_tolerance(tolerance, lengths, moments)[:-1]
        linear = solve_moments(moments, within, visit, refined=size < _TOLERANCE)
        require_slopes(linear, design)
        require_rows(survey.tally, design.recipe, linear.rank + levels.rank)
        effects = AbsorbedEffects.of(
            levels, found, linear, (tolerance * lengths)[at] / weight**0.5, at
        )
        if size < _TOLERANCE:
            training = TrainingEffects.of(found, equations, design)
            parts = linear, family, response, linear.kept, 1e-9
            return PoissonEstimate(*parts, effects=effects, training=training)
        least = loss if point.b is not None else math.inf
        before, point = point, replace(point, effects=effects, b=linear.centered)
        sweep = replace(found, vanished=None)
    raise NothingToFitError(Text("panel.poisson_not_converged"))


def _over(rows: Rows, point: _Point, work: Callable[[_Step, Frame], Any]) -> Any:
    return rows.reduce(partial(_on_frame, point, work))


def _on_frame(point: _Point, work: Callable[[_Step, Frame], Any], frame: Frame) -> Any:
    return work(_Step(point, frame), frame) if frame.size else None


def _first(before: _Point, sweep: Sweep, sizes: Sequence[int], step: _Step, frame: Frame) -> Any:
    """The loss, the moves since the point `before`, and all that the next step needs."""
    with np.errstate(all="ignore"):
        loss = float((step.prior * (step.mean - step.y * step.predictor)).sum())
        moves = Range.of(step.predictor - step.under(before))
    table = CellTable([(step.levels, {"weights": step.mean * step.prior})], frame.size)
    return loss, moves, table, _sums(sweep, sizes, step, frame)


def _lowered(before: _Point, least: float, step: _Step, frame: Frame) -> Any:
    """The zeros that the last step lowered, and how far it moved the other counts.

    A direction that lowers zeros and leaves the rest proves that their means have the limit 0.
    """
    moves = step.predictor - step.under(before)
    return [frame.positions[moves < -least]], Range.of(np.abs(moves) * (step.y > 0))


def _sums(sweep: Sweep, sizes: Sequence[int], step: _Step, frame: Frame) -> Any:
    return swept_sums(sweep, sizes, step.working, step.levels)


def _sums_under(rows: Rows, point: _Point, sizes: Sequence[int], sweep: Sweep) -> Any:
    return _over(rows, point, partial(_sums, sweep, sizes))


def _visit(rows: Rows, point: _Point, sweep: Sweep, work: Callable[[BlockMatrix], Any]) -> Any:
    return _over(rows, point, partial(_swept, sweep, work))


def _swept(sweep: Sweep, work: Callable[[BlockMatrix], Any], step: _Step, frame: Frame) -> Any:
    return work(sweep(step.working, step.levels))
