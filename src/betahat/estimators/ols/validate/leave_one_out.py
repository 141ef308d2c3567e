"""Each row predicted without itself, from its leverage in the fit to all rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from betahat import progress
from betahat.analyses.validate.folds import HeldOutPredictions, SplitFit, coverage
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.estimators.ols.validate.folds import solve_anew
from betahat.messages import Text
from betahat.model.covariance import critical_value
from betahat.model.estimate import Estimate
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.model.new_rows import Flags, NewRows
from betahat.model.residuals import residual_sums
from betahat.model.scale import ResponseScale, response_scale
from betahat.model.smearing import smearing
from betahat.numerics.arrays import Mask, Matrix, Vector

# Dividing by 1 - leverage loses digits. A row for which it is less than this is really left out.
_LEAST_ROOM = 1e-6
_MOST_REFITS = 100


@dataclass(frozen=True, eq=False)
class LeaveOneOutFit(SplitFit):
    """The fit to all rows, which predicts each of them as if it had not seen that row.

    `absent` marks the levels that have a single row.
    """

    weight: float = 0.0
    refitted: Mapping[int, float] = field(default_factory=dict)
    """The predictions of the rows of extreme leverage, by position."""
    smears: Vector | None = None
    """The sums behind `smearing`, where the rows have no weights."""
    pull: Matrix | None = None
    """Takes a row to the change that it makes in `smears`."""

    @classmethod
    def of(cls, model: Model, used: Mask, mean: float) -> Self:
        """`used` marks the model's rows in the source."""
        rows, design, estimate = model.training_rows, model.design, model.estimate
        levels = design.learned.levels
        single = {code: np.array(list(counts.values())) == 1 for code, counts in levels.items()}
        refitted: dict[int, float] = {}
        extreme = rows.reduce(partial(_extreme_rows, design, estimate, single))[:_MOST_REFITS]
        for done, position in enumerate(extreme):
            progress.report(Text("validation.fitting_splits"), done / len(extreme))
            alone = np.zeros_like(used)
            alone[position] = True
            others = solve_anew(rows.within(~alone))
            refitted[position] = rows.within(alone).reduce(partial(_predict, others))[0]
        smears = pull = None
        if (scale := response_scale(design.formula)) and model.options.weights is None:
            smears, root = residual_sums(model).smears, model.linear.root
            pull = model.reduce(partial(_slope_sums, scale)) @ root @ root.T
        whole = design, estimate, mean, single, None, smearing(model) or None
        return cls(*whole, model.tally.weight, refitted, smears, pull)

    def predict(self, rows: NewRows) -> HeldOutPredictions:
        own = self.estimate.rows(self.design, rows.frame)
        actual, residuals, room = own.response, own.residuals, 1 - own.leverage
        w = 1.0 if own.weights is None else own.weights
        extreme = room < _LEAST_ROOM
        room[extreme] = 1.0
        predicted = actual - residuals / room
        flags = Flags(len(actual), first_cause_only=True)
        for factor in self.design.recipe.factors:
            flags.mark_unseen(self.absent[factor.code][rows.values[factor.code]], factor, rows)
        predicted[~flags.usable] = np.nan
        for row in np.flatnonzero(extreme & flags.usable).tolist():
            predicted[row] = self.refitted.get(int(rows.frame.positions[row]), np.nan)
        flags.mark(np.isnan(predicted), "leverage", "")
        mean = self.mean - (actual - self.mean) * w / (self.weight - w)
        original = self.in_original_units(rows, predicted, self._smearing_without(own, room))
        covered = None
        if (margin := self._margin(own, np.where(extreme, np.nan, room), w)) is not None:
            covered = coverage(actual, predicted - margin, predicted + margin)
        found = actual, predicted, own.weights, mean
        return HeldOutPredictions(*found, flags.causes, covered, original)

    def _margin(self, rows: FittedRows, room: Vector, w: Vector | float) -> Vector | None:
        """A robust covariance has no such shortcut."""
        options, df = self.design.recipe.options, self.estimate.df_resid - 1
        if options.has_robust_errors:
            return None
        variance = (
            np.maximum(self.estimate.residual_length**2 - w * rows.residuals**2 / room, 0.0) / df
        )
        own = w / self.spread.precisions(rows.matrix, w, options.level) if self.spread else 1.0
        margin: Vector = critical_value(df, options.level) * np.sqrt(
            variance / w * (own - 1 + 1 / room)
        )
        return margin

    def _smearing_without(self, rows: FittedRows, room: Vector) -> Iterable[Any] | None:
        """Duan's estimate without each row; with weights, that of all rows.

        Leaving a row out moves every other residual a little, which is followed to first order.
        """
        scale = response_scale(self.design.formula)
        n, residuals = self.estimate.nobs, rows.residuals
        if scale is None or self.smears is None or self.pull is None:
            return self.smearing
        own, slopes = _smear_terms(scale, residuals)
        moved = rows.matrix.times(self.pull, self.estimate.linear.shift) - slopes * (1 - room)
        return scale.pooled((self.smears[:, None] - own + moved * (residuals / room)) / (n - 1))


def _smear_terms(scale: ResponseScale, residuals: Vector) -> tuple[Matrix, Matrix]:
    """Each row's share of `scale.smear`, and its derivative."""
    if scale.function == "sqrt":
        return np.array([residuals, residuals**2]), np.array([residuals**0, 2 * residuals])
    terms = scale.invert(residuals)[None] + scale.added
    return terms, terms * np.log(scale.invert(np.ones(1)) + scale.added)


def _slope_sums(scale: ResponseScale, rows: FittedRows) -> Matrix:
    _, slopes = _smear_terms(scale, rows.residuals)
    sums = np.zeros((len(slopes), rows.design.width))
    for tile in rows.matrix.tiles(rows.estimate.linear.shift):
        sums += tile.crossed(slopes[:, tile.rows])
    return sums


def _extreme_rows(
    design: Design, estimate: Estimate, single: Mapping[str, Mask], frame: Frame
) -> list[int]:
    """The positions of the rows of extreme leverage, but for those that are alone in a level."""
    rows = estimate.rows(design, frame)
    extreme = 1 - rows.leverage < _LEAST_ROOM
    for code, levels in single.items():
        extreme &= ~levels[rows.values[code]]
    positions: list[int] = frame.positions[extreme].tolist()
    return positions


def _predict(fitted: SplitFit, frame: Frame) -> list[float]:
    predicted: list[float] = fitted.predict(NewRows(fitted.design, frame)).predicted.tolist()
    return predicted
