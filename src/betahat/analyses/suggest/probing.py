"""Quick tests of further columns, on a sample of a model's rows in memory.

They regress the working response on the columns, which gives the F test for a linear model and
Rao's score test for a generalized one.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import fdtrc

from betahat.data.blocks import Kind
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.model.estimate import Estimate
from betahat.model.fitted_rows import exact_at_one
from betahat.model.model import Model
from betahat.model.sandwich import inflated
from betahat.model.solving import solve_moments
from betahat.numerics.arrays import Matrix, Values, Vector
from betahat.numerics.linear import LinearPredictor
from betahat.numerics.moments import Moments
from betahat.numerics.summaries import Range
from betahat.numerics.triangle import column_lengths

# So many rows show any change that takes a few parts in a thousand off the error.
_MOST_ROWS = 20_000
_LEAST_ROWS = 8_000
_CELLS = 1 << 20


@dataclass(frozen=True)
class Evidence:
    """For adding `df` columns to a model. `gain` is twice the rise in the log-likelihood."""

    df: int = 0
    gain: float = 0.0
    p_value: float = 1.0


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows with the model fitted to them. `basis` and `residuals` carry the weights' roots."""

    values: Mapping[str, Values]
    """Each variable's, by its code."""
    numbers: Mapping[str, Vector]
    """The columns of numbers and dates."""
    ranges: Mapping[str, Range]
    """Of those columns, over all rows."""
    roots: Vector
    linear: LinearPredictor
    basis: Matrix
    leverage: Vector
    fitted: Vector
    residuals: Vector

    @classmethod
    def of(cls, model: Model) -> Self:
        design, recipe = model.design, model.design.recipe
        used = (*recipe.formula.response.expression.columns, *recipe.predictors)
        names = [name for name in used if recipe.columns[name].kind in (Kind.NUMBER, Kind.DATE)]
        room = max(min(_MOST_ROWS, _CELLS // design.width), _LEAST_ROWS, 4 * design.width)
        draw = partial(_draw, design, model.estimate, names, room / model.nobs)
        values, numbers, (response, weights), ranges = model.training_rows.reduce(draw)
        values, numbers = _joined(values), _joined(numbers)
        y, w = np.concatenate(response), np.concatenate(weights)
        matrix, roots = design.assemble(values, len(y), w), np.sqrt(w)
        both = matrix.beside(y)
        tolerance = design.alias_tolerance
        linear = solve_moments(Moments.of(both), tolerance, lambda work: work(both), refined=False)
        basis = matrix.times(linear.root.T, linear.shift)
        basis *= roots
        fitted = matrix.times(linear.centered, linear.shift)
        residuals = (y - linear.offset - fitted) * roots
        leverage = column_lengths(basis) ** 2
        return cls(values, numbers, ranges, roots, linear, basis, leverage, fitted, residuals)

    @property
    def size(self) -> int:
        return len(self.residuals)

    def test(self, columns: Matrix) -> Evidence:
        """The larger p-value of the F test and of its HC3 form.

        Unequal variance misleads the first, and columns that rest on few rows the second.
        """
        added = self._beyond_model(columns * self.roots)
        df, df_resid = len(added), self.size - len(self.basis) - len(added)
        if not df or df_resid < 2:
            return Evidence()
        effects = added @ self.residuals
        left = self.residuals - effects @ added
        explained = float(effects @ effects)
        rss = max(float(left @ left), 1e-24 * explained)
        if not explained:
            return Evidence()
        leverage = exact_at_one(self.leverage + column_lengths(added) ** 2, self.linear)
        scores = added * inflated(left, leverage, 2)
        meat = scores @ scores.T + np.eye(df) * (1e-10 * rss / self.size)
        robust = float(effects @ np.linalg.solve(meat, effects))
        statistic = min(explained * df_resid / rss, robust) / df
        gain = self.size * math.log1p(explained / rss)
        return Evidence(df, gain, float(fdtrc(df, df_resid, statistic)))

    def test_bend(self) -> Evidence:
        """Tukey's one degree of freedom for non-additivity."""
        return self.test((self.fitted / (self.fitted.std() or 1.0))[None] ** 2)

    def _beyond_model(self, columns: Matrix) -> Matrix:
        """Orthonormal rows that span what these add to the model's."""
        columns = columns / np.maximum(column_lengths(columns.T), 1e-300)[:, None]
        columns -= (columns @ self.basis.T) @ self.basis
        squares, axes = np.linalg.eigh(columns @ columns.T)
        new = squares > 1e-10
        beyond: Matrix = (axes[:, new] / np.sqrt(squares[new])).T @ columns
        return beyond


def _draw(
    design: Design, estimate: Estimate, names: Sequence[str], share: float, frame: Frame
) -> tuple[Any, ...]:
    ranges = {name: Range.of(frame.numbers(name)) for name in names}
    if share < 1:
        frame = frame.keeping(frame.sampled(share))
    rows = estimate.rows(design, frame)
    values, working = {code: [value] for code, value in rows.values.items()}, rows.working
    numbers = {name: [np.asarray(frame.numbers(name), dtype=float)] for name in names}
    response, weights = np.asarray(working.dense[-1], dtype=float), working.weights
    weights = np.ones(frame.size) if weights is None else weights
    return values, numbers, ([response], [weights]), ranges


def _joined(pieces: Mapping[str, Sequence[Values]]) -> dict[str, Values]:
    return {key: np.concatenate(own, axis=-1) for key, own in pieces.items()}
