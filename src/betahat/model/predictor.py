"""The predictions for a block of new rows, with their intervals and flags."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from betahat.data.blocks import Codes, GapMarks, Kind
from betahat.design.design import Design
from betahat.design.evaluation import Evaluator
from betahat.design.frame import Frame, gaps
from betahat.design.options import check_level
from betahat.design.recipe import Recipe
from betahat.design.screening import positive_weights
from betahat.errors import require_choice
from betahat.model.calendar import calendar
from betahat.model.covariance import Covariance, critical_value
from betahat.model.estimate import Estimate
from betahat.model.fitted_rows import FittedRows
from betahat.model.horizon import ForecastErrors, time_of
from betahat.model.model import Model, once
from betahat.model.new_rows import Causes, Flags, NewRows
from betahat.model.scale import Smearing, measured, response_scale
from betahat.model.smearing import row_smearing, smearing
from betahat.model.spread import ErrorSpread
from betahat.numerics.arrays import Mask, Values, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.summaries import Range

INTERVALS = ("prediction", "classical", "confidence")


@once
def ranges(model: Model) -> dict[str, Range]:
    """The training range of each column behind a numeric predictor."""
    return _extents(model)[0]


@once
def never_negative(model: Model) -> bool:
    """Whether no training row has a response below zero, in its own units."""
    return _extents(model)[1].low >= 0


@once
def _extents(model: Model) -> tuple[dict[str, Range], Range]:
    recipe = model.design.recipe
    names = {name: None for v in recipe.numerics for name in v.expression.columns}
    numeric = [name for name in names if recipe.columns[name].kind is not Kind.TEXT]
    return model.reduce(partial(_ranges, numeric))


def _ranges(names: Sequence[str], rows: FittedRows) -> tuple[dict[str, Range], Range]:
    scale = response_scale(rows.design.formula)
    response = rows.frame.numbers(scale.column) if scale else rows.response
    return {name: Range.of(rows.frame.numbers(name)) for name in names}, Range.of(response)


@dataclass(frozen=True, eq=False)
class Predicted:
    """A block's predictions."""

    prediction: Vector
    lower: Vector
    upper: Vector
    flags: Values
    """Positions in `FLAGS`."""
    causes: Causes
    marks: GapMarks
    original: Sequence[Vector]
    """The first three in the units of a response that is logged or rooted."""


@dataclass(frozen=True, eq=False)
class Predictor:
    """All that predicting needs of a model, without its rows."""

    design: Design
    estimate: Estimate
    covariance: Covariance
    interval: str
    level: float
    mean_weight: float
    ranges: Mapping[str, Range]
    never_negative: bool
    smearing: tuple[float, ...]
    time: str | None
    """The date along which it forecasts."""
    last_date: float
    spread: ErrorSpread | None = None
    forecast_errors: ForecastErrors | None = None

    @classmethod
    def of(cls, model: Model, interval: str, level: float) -> Self:
        require_choice("interval", interval, INTERVALS)
        interval = interval if model.estimate.has_prediction_interval else "confidence"
        parts = model.design, model.estimate, model.covariance
        asked = interval, check_level(level), model.tally.weight / model.tally.used
        dates = calendar(model)
        series = (time_of(model.design.recipe), dates.last) if dates else (None, np.inf)
        return cls(*parts, *asked, ranges(model), never_negative(model), smearing(model), *series)

    def __call__(self, frame: Frame) -> Predicted:
        """`frame` has its gaps still, and may lack the column of weights."""
        design, estimate, flags = self.design, self.estimate, Flags(frame.size)
        undefined = {
            n: own for n, own in frame.block.undefined.items() if n in design.recipe.predictors
        }
        for name in design.recipe.predictors:
            empty = gaps(frame[name]) & ~undefined.get(name, np.False_)
            if name in design.learned.fills:
                flags.mark(empty, "imputed", name)
            else:
                flags.mark(empty, "missing", name, "missing")
        rows = NewRows(design, frame, self.mean_weight)
        predictor = rows.predictor(estimate, flags)
        for name, broken in undefined.items():
            # An imputed value must not stand in for log(0).
            flags.mark(broken & flags.usable, "outside_domain", name, "inestimable")
            predictor[broken] = np.nan
        usable = flags.usable
        for name, known in self.ranges.items():
            cells = np.asarray(rows.frame.numbers(name), dtype=float)
            outside = (cells < known.low) | (cells > (np.inf if name == self.time else known.high))
            flags.mark(outside & usable, "extrapolation", name, "extrapolation")
        if (where := design.recipe.options.where) is not None:
            outside = _fails_filter(design.recipe, frame)
            flags.mark(outside & usable, "outside_filter", where, "outside_filter")

        with np.errstate(all="ignore"):
            means = estimate.link.mean(predictor)
            variances = estimate.predictor_variances(self.covariance, rows)
        if estimate.absorbed_parameters:
            variances[:] = np.nan
            flags.mark(usable, "absorbed", "")
        elif self.covariance.meat is not None:
            flags.mark(np.isnan(variances) & usable, "no_interval", "")
        df, link = self.covariance.df, estimate.link
        days = rows.frame.numbers(self.time) - self.last_date if self.time else np.zeros(frame.size)
        flags.mark((days > 0) & usable, "forecast", str(self.time))
        is_mean = self.interval == "confidence"
        weights = self._weights(frame, usable, Flags(frame.size) if is_mean else flags)
        if not is_mean:
            limits = partial(
                estimate.prediction_limits, predictor, variances, df=df, level=self.level
            )
            lower, upper = self._limits(limits, weights, rows.matrix, means, days)
        else:
            margin = critical_value(df, self.level) * np.sqrt(np.maximum(variances, 0))
            lower, upper = link.interval(predictor, predictor - margin, predictor + margin)
        found = means, lower, upper
        original = self._in_own_units(found, rows.matrix, weights, variances, flags)
        if self.never_negative:
            is_negative = (original or found)[0] < -1e-9 * abs(estimate.linear.offset)
            flags.mark(is_negative, "below_zero", measured(design.formula), "below_zero")
        return Predicted(*found, flags.worst, flags.causes, frame.block.marks, original)

    def _limits(
        self,
        limits: Callable[[Vector | float], tuple[Vector, Vector]],
        weights: Vector | float,
        matrix: BlockMatrix,
        means: Vector,
        days: Vector,
    ) -> tuple[Vector, Vector]:
        """The row's own interval, or that of earlier forecasts so many `days` ahead if wider."""
        spread = self.spread
        lower, upper = limits(spread.precisions(matrix, weights, self.level) if spread else weights)
        if self.forecast_errors is None:
            return lower, upper
        widening = self.forecast_errors.widening(days)
        weights = (spread and spread.weight) or weights
        low, high = (means + (end - means) * widening for end in limits(weights))
        if not self.estimate.has_normal_errors:
            low = np.maximum(low, 0)
        is_wider = (days > 0) & (high - low > upper - lower)
        return np.where(is_wider, low, lower), np.where(is_wider, high, upper)

    @np.errstate(all="ignore")
    def _in_own_units(
        self,
        found: Sequence[Vector],
        matrix: BlockMatrix,
        weights: Vector | float,
        variances: Vector,
        flags: Flags,
    ) -> list[Vector]:
        """The prediction and its limits. `variances` are those of the linear predictor."""
        if (scale := response_scale(self.design.formula)) is None:
            return []
        weights = np.where(np.isnan(weights), self.mean_weight, weights)
        smearing, added = row_smearing(self.smearing, self.spread, matrix, weights)
        if name := self.design.recipe.options.weights:
            is_light = (weights < smearing.lightest * (1 - 1e-9)) & flags.usable
            flags.mark(is_light, "extrapolation", name, "extrapolation")
        # The residuals lack what is unknown of a row's random effects.
        mean = scale.mean(
            found[0], smearing, added + variances if self.design.formula.random else added
        )
        if self.interval != "confidence":
            return [mean, *map(scale.invert, found[1:])]
        critical = critical_value(np.inf, self.level)
        return [mean, *scale.limits(found, smearing, added, critical)]

    @property
    def unequal_along(self) -> tuple[str, ...]:
        """What a smeared mean's variance changes with, although its classical errors deny that."""
        is_classical = self.covariance.kind == "classical" and self.estimate.has_scores
        if not (self.smearing and self.interval == "confidence" and is_classical):
            return ()
        own, weights = Smearing(*self.smearing), self.design.recipe.options.weights
        # A file of version 1 has no error, and never judged its weights.
        surveyed = [weights] if weights and own.error and not own.power else []
        return *(self.spread.terms if self.spread else ()), *surveyed

    def _weights(self, frame: Frame, usable: Mask, flags: Flags) -> Vector | float:
        name = self.design.recipe.options.weights
        if name is None:
            return 1.0
        weights = np.full(frame.size, np.nan)
        if name in frame.block.cells:
            weights[:] = frame.numbers(name)
            positive_weights(frame, name)
        flags.mark(np.isnan(weights) & usable, "mean_weight", name)
        flags.mark((weights == 0) & usable, "zero_weight", name)
        return np.where(np.isnan(weights), self.mean_weight, np.where(weights > 0, weights, np.nan))


def _fails_filter(recipe: Recipe, frame: Frame) -> Mask:
    """The rows that are known to fail it. A column that the new rows lack counts as gaps."""
    assert recipe.condition is not None
    cells = dict(frame.block.cells)
    for name in set(recipe.condition.columns) - cells.keys():
        is_text = recipe.columns[name].kind is Kind.TEXT
        cells[name] = Codes(np.full(frame.size, -1), []) if is_text else np.full(frame.size, np.nan)
    evaluator = Evaluator(Frame.of(cells, frame.size), recipe.columns, strict=False)
    fails: Mask = np.broadcast_to(evaluator.value(recipe.condition) == 0, frame.size)
    return fails
