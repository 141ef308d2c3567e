"""The few rows that score highest, whichever blocks they lie in."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.numerics.thinning import highest
from betahat.results.checks.check import row_names

MOST = 10


@dataclass(frozen=True)
class NotableRow:
    row: Any
    """Its pandas index, or else its number from 1."""
    observed: float
    fitted: float
    leverage: float
    studentized: float
    cooks_distance: float


@dataclass(frozen=True, eq=False)
class Extremes:
    """Highest first, with a row in each array for each of them."""

    scores: Vector
    positions: Indices
    measures: Matrix
    """The numbers of a `NotableRow`."""
    residuals: Vector
    """Weighted, as is `q`, which is the row in the coordinates where the design is orthonormal."""
    q: Matrix
    weights: Vector
    levels: Indices
    """Of the absorbed factors, with a column for each."""

    @classmethod
    def of(cls, rows: FittedRows, scores: Vector) -> Self:
        top, linear = highest(scores, MOST), rows.estimate.linear
        few = rows.regressors.take(top)
        q = few.times(linear.root.T, linear.shift)
        weights = np.ones(len(top)) if few.weights is None else few.weights
        levels = np.array([own[top] for own in rows.levels], dtype=np.intp)
        measures = rows.response, rows.fitted, rows.leverage, rows.studentized, rows.cooks_distance
        return cls(
            scores[top],
            rows.frame.positions[top],
            np.column_stack([measure[top] for measure in measures]),
            rows.weighted_residuals[top],
            (q * np.sqrt(weights)).T,
            weights,
            levels.reshape(len(rows.levels), len(top)).T,
        )

    def merge(self, other: Self) -> Self:
        both = {name: np.concatenate([own, vars(other)[name]]) for name, own in vars(self).items()}
        top = highest(both["scores"], MOST)
        return type(self)(**{name: values[top] for name, values in both.items()})

    def rows(self, model: Model) -> list[NotableRow]:
        named = zip(row_names(model, self.positions), self.measures.tolist(), strict=True)
        return [NotableRow(name, *measures) for name, measures in named]
