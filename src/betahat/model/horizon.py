"""Forecasts: the dates that come next, and how much wider an interval is so far ahead."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from betahat.data.blocks import Kind
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.recipe import Recipe
from betahat.design.trend import trend_of
from betahat.errors import BetahatError
from betahat.model.covariance import Covariance, critical_value
from betahat.model.estimate import Estimate
from betahat.model.learning import learn
from betahat.model.model import Model, once
from betahat.model.new_rows import Flags, NewRows
from betahat.numerics.arrays import Mask, Vector
from betahat.passes.rows import Rows

# Earlier forecasts are refits: as many as take this many cells in all, within these limits.
_CELLS, _FEWEST, _MOST = 4_000_000, 3, 24
_BANDS = 12


def time_of(recipe: Recipe) -> str | None:
    """The date along which a model forecasts: its trend, or else its only predictor.

    A number, such as a year, counts only if it is both.
    """
    names, trend = recipe.predictors, trend_of(recipe)
    time = names[0] if len(names) == 1 else trend
    if time is None or time not in names:
        return None
    is_counted = len(names) == 1 and time == trend and recipe.columns[time].kind is Kind.NUMBER
    return time if is_counted or recipe.columns[time].kind is Kind.DATE else None


@dataclass(frozen=True, eq=False)
class ForecastErrors:
    """How the model did when it was fitted up to earlier dates, and forecast the rows after."""

    forecasts: int
    days: Vector
    variances: Vector
    """So many `days` ahead, the mean squared error over the one that the intervals expected."""

    def widening(self, days: Vector) -> Vector:
        """Beyond the distances that were tried, the excess grows as a random walk's does."""
        excess = np.interp(days, self.days, self.variances) - 1
        found: Vector = np.sqrt(1 + excess * np.maximum(days / self.days[-1], 1))
        return found


@once
def forecast_errors(model: Model) -> ForecastErrors | None:
    """`None` for a model without a date or prediction intervals, or with too short a past."""
    time, rows, estimate = time_of(model.design.recipe), model.rows, model.estimate
    if not (time and rows and estimate.has_prediction_interval and estimate.dispersion > 0):
        return None
    dates = np.concatenate(rows.reduce(partial(_block_dates, time)))
    ahead, name = rows.looking_ahead(time, model.formula.response.expression.ahead)
    known = dates if name == time else np.concatenate(ahead.reduce(partial(_block_dates, name)))
    used = np.sort(dates[~np.isnan(dates)])
    first = max(len(used) // 3, min(2 * estimate.rank, (len(used) + estimate.rank) // 2))
    count = min(max(_CELLS // (len(used) * model.design.width), _FEWEST), _MOST)
    ends = np.unique(used[np.linspace(first, len(used) - 1, count + 1).astype(int)])[:-1]
    if not len(ends):
        return None
    # Few forecasts reach further than this, and those few err alike.
    edges = np.geomspace(1 / 64, 1, _BANDS) * (used[-1] - ends[0]) * 0.6
    edges = np.maximum(edges, used[used > ends[0]][0] - ends[0])
    tried = [_forecast(rows, time, dates, known <= end, end, edges) for end in ends.tolist()]
    sums = [each for each in tried if each is not None and each[0].any()]
    if len(sums) < 2:
        return None
    counts, days, squares = (total := np.sum(sums, axis=0))[:, total[0] > 0]
    variances = np.maximum.accumulate(np.maximum(squares / counts, 1))
    return ForecastErrors(len(sums), days / counts, variances)


def _block_dates(time: str, frame: Frame) -> list[Vector]:
    """For each row of the block, NaN if it is not used."""
    dates = np.full(frame.block.size, np.nan)
    dates[frame.positions - frame.offset] = frame.numbers(time)
    return [dates]


def _forecast(
    rows: Rows, time: str, dates: Vector, trains: Mask, end: float, edges: Vector
) -> Vector | None:
    if not (is_later := (dates > end) & (dates <= end + edges[-1])).any():
        return None
    try:
        design, earlier, _ = learn(rows.within(trains).filled({}))
        estimate, _ = rows.estimator.fit(earlier, design)
    except BetahatError:
        return None
    return rows.within(is_later).reduce(partial(_errors, design, estimate, time, end, edges))


def _errors(
    design: Design, estimate: Estimate, time: str, end: float, edges: Vector, frame: Frame
) -> Vector | None:
    """For each band of distances: the rows, and the sums of their distances and squared errors."""
    if not frame.size:
        return None
    new, df = NewRows(design, frame), estimate.df
    with np.errstate(all="ignore"):
        predictor = new.predictor(estimate, Flags(frame.size))
        observed = estimate.rows(design, new.frame)
        variances = Covariance("classical", df).row_variances(estimate, new.matrix)
        weights = 1.0 if observed.weights is None else observed.weights
        lower, upper = estimate.prediction_limits(predictor, variances, weights, df, 0.95)
        expected = (upper - lower) / (2 * critical_value(np.inf, 0.95))
        squares = ((observed.response - estimate.link.mean(predictor)) / expected) ** 2
    known = np.isfinite(squares)
    days = frame.numbers(time)[known] - end
    bands = np.minimum(edges.searchsorted(days), _BANDS - 1)
    return np.array([np.bincount(bands, each, _BANDS) for each in (None, days, squares[known])])
