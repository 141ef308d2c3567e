"""Each row predicted without itself, from its leverage in the fit to all rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from betahat import progress
from betahat.analyses.validate.fitted import Causes, DesignRows, Fitted, Forecast
from betahat.analyses.validate.folds import refit
from betahat.design.frame import Frame
from betahat.messages import Text
from betahat.model.covariance import critical_value
from betahat.model.scale import ResponseScale, response_scale
from betahat.numerics.arrays import Mask, Matrix, Vector
from betahat.numerics.projection import row_variances
from betahat.passes.rows import Rows

# Dividing by 1 - leverage loses digits. A row for which it is less than this is really left out.
_LEAST_ROOM = 1e-6
_MOST_REFITS = 100


@dataclass(frozen=True, eq=False)
class LeftOut(Fitted):
    """A fit that forecasts its own training rows, each as if it had not seen that row."""

    weight: float = 0.0
    refitted: Mapping[int, float] = field(default_factory=dict)
    """The predictions of the rows of extreme leverage, by position."""
    pull: Matrix | None = None
    """What takes a row to its pull on the sums behind `smearing`."""

    @classmethod
    def of(cls, whole: Fitted, rows: Rows, used: Mask, weight: float) -> Self:
        """`used` marks `rows` in the source, and `weight` is the sum of their weights."""
        refitted: dict[int, float] = {}
        extreme = rows.reduce(partial(_extreme_rows, whole))[:_MOST_REFITS]
        for done, position in enumerate(extreme):
            progress.report(Text("validation.fitting_splits"), done / len(extreme))
            alone = np.zeros_like(used)
            alone[position] = True
            others = refit(rows.within(~alone))
            refitted[position] = rows.within(alone).reduce(partial(_predict, others))[0]
        pull = None
        if scale := response_scale(whole.design.formula):
            root = whole.solution.root
            pull = rows.reduce(partial(_slope_sums, whole, scale)) @ root @ root.T
        parts = whole.design, whole.solution, whole.mean, whole.counts
        return cls(*parts, smearing=whole.smearing, weight=weight, refitted=refitted, pull=pull)

    def forecast(self, rows: DesignRows) -> Forecast:
        actual, weights = rows.response, rows.matrix.weights
        w = 1.0 if weights is None else weights
        room, residuals = _room(self, rows), actual - self.values(rows.matrix)
        extreme = room < _LEAST_ROOM
        room[extreme] = 1.0
        predicted = actual - residuals / room
        causes: Causes = Counter()
        for factor in self.design.recipe.factors:
            alone = (self.counts[factor.code] == 1)[rows.values[factor.code]]
            self.withhold(predicted, alone, factor, rows, causes)
        for row in np.flatnonzero(extreme & ~np.isnan(predicted)).tolist():
            predicted[row] = self.refitted.get(int(rows.frame.positions[row]), np.nan)
            causes["leverage", ""] += int(np.isnan(predicted[row]))
        mean = self.mean - (actual - self.mean) * w / (self.weight - w)
        smearing = self._smearing_without(rows, residuals, room)
        original = self.in_original_units(rows, predicted, smearing)
        margin = self._classical_margin(residuals, np.where(extreme, np.nan, room), w)
        return Forecast(actual, predicted, weights, mean, +causes, margin, original)

    def _classical_margin(
        self, residuals: Vector, room: Vector, w: Vector | float
    ) -> Vector | None:
        """A robust covariance has no such shortcut."""
        options, df = self.design.recipe.options, self.solution.df_resid - 1
        if options.vcov != "classical" or options.cluster is not None:
            return None
        variance = np.maximum(self.solution.rss - w * residuals**2 / room, 0.0) / df
        margin: Vector = critical_value(df, options.level) * np.sqrt(variance / (w * room))
        return margin

    def _smearing_without(self, rows: DesignRows, residuals: Vector, room: Vector) -> Matrix | None:
        """Duan's means without each row, a column per row.

        Leaving a row out moves every other residual a little, which is followed to first order.
        """
        scale, n = response_scale(self.design.formula), self.solution.nobs
        if scale is None or self.smearing is None or self.pull is None:
            return None
        own, slopes = _smear_terms(scale, residuals)
        w = 1.0 if rows.matrix.weights is None else rows.matrix.weights
        moved = rows.matrix.times(self.pull, self.solution.shift) * w - slopes * (1 - room)
        means: Matrix = (n * self.smearing[:, None] - own + moved * (residuals / room)) / (n - 1)
        return means


def _smear_terms(scale: ResponseScale, residuals: Vector) -> tuple[Matrix, Matrix]:
    """Each row's share of `scale.smear`, and its derivative."""
    if scale.function == "sqrt":
        return np.array([residuals, residuals**2]), np.array([residuals**0, 2 * residuals])
    terms = scale.invert(residuals)[None] + scale.added
    return terms, terms * np.log(scale.invert(np.ones(1)) + scale.added)


def _slope_sums(whole: Fitted, scale: ResponseScale, frame: Frame) -> Matrix:
    rows = DesignRows.of(whole.design, frame)
    _, slopes = _smear_terms(scale, rows.response - whole.values(rows.matrix))
    sums = np.zeros((len(slopes), whole.design.width))
    for tile in rows.matrix.tiles(whole.solution.shift):
        sums += tile.crossed(slopes[:, tile.rows])
    return sums


def _room(fitted: Fitted, rows: DesignRows) -> Vector:
    """1 less each row's leverage."""
    weights = rows.matrix.weights
    return 1 - row_variances(rows.matrix, fitted.solution) * (1.0 if weights is None else weights)


def _extreme_rows(whole: Fitted, frame: Frame) -> list[int]:
    """The positions of the rows of extreme leverage, but for those that are alone in a level."""
    rows = DesignRows.of(whole.design, frame)
    extreme = _room(whole, rows) < _LEAST_ROOM
    for code, counts in whole.counts.items():
        extreme &= (counts > 1)[rows.values[code]]
    positions: list[int] = frame.positions[extreme].tolist()
    return positions


def _predict(fitted: Fitted, frame: Frame) -> list[float]:
    predicted: list[float] = fitted.forecast(DesignRows.of(fitted.design, frame)).predicted.tolist()
    return predicted
