"""The error and the coverage in each part of the held-out rows, by a column's values."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtr

from betahat.analyses.validate.folds import HeldOutPredictions, SplitFit
from betahat.analyses.validate.scores import losses
from betahat.data.blocks import Cells, Codes, Column, Kind
from betahat.data.cells.series import spelling
from betahat.design.frame import Frame
from betahat.design.levels import in_order, joined, level_numbers
from betahat.numerics.arrays import Indices, Matrix, Vector

_RANGES, _MOST_VALUES = 5, 31
# A part with fewer rows is never named as the worst.
_LEAST_ROWS = 10

# Each piece has a row of figures for each sum of a `ScoredPart`, and the cells of the columns.
Pieces = list[tuple[Matrix, dict[str, Cells]]]


@dataclass(frozen=True)
class Breakdown:
    """The columns by which to divide the held-out rows, and the share of the rows to look at."""

    columns: Sequence[str]
    share: float

    def pieces(
        self, frame: Frame, fits: Sequence[SplitFit], found: Sequence[HeldOutPredictions]
    ) -> Pieces:
        """The frame's rows are those that were `found` by one split's fit after another's."""
        if not self.columns:
            return []
        chosen = frame.sampled(self.share) & ~np.isnan(np.concatenate([f.predicted for f in found]))
        own = np.split(chosen, np.cumsum([len(each.actual) for each in found[:-1]], dtype=int))
        figures = np.hstack(list(map(_figures, fits, found, map(np.flatnonzero, own))))
        # In the data's own order, each column is read once through.
        order = np.argsort(frame.positions[rows := np.flatnonzero(chosen)], kind="stable")
        few = frame.take(rows[order])
        return [(figures[:, order], {name: few[name] for name in self.columns})]


def _figures(fitted: SplitFit, found: HeldOutPredictions, rows: Indices) -> Matrix:
    actual, predicted = found.actual[rows], found.predicted[rows]
    errors, loss = predicted - actual, losses(fitted, actual, predicted)
    w = np.ones(len(rows)) if found.weights is None else found.weights[rows]
    covered = w * np.nan if found.covered is None else found.covered[rows]
    return np.array([w, w * loss, w * np.abs(errors), w * errors, covered >= 0, covered > 0])


@dataclass(frozen=True)
class ScoredPart:
    """The predicted rows with one `value` of a column, or in one range. `None` is a gap."""

    column: str
    value: str | None
    count: int
    loss: float
    """The mean squared error, or the mean deviance."""
    mae: float
    bias: float
    intervals: int
    covered: int

    @property
    def coverage(self) -> float:
        return self.covered / self.intervals if self.intervals else math.nan

    def chance(self, level: float) -> float:
        """Of covering so few, for intervals that hold at this level."""
        return float(bdtr(self.covered, self.intervals, level))

    def content(self, measure: str) -> dict[str, Any]:
        error = math.sqrt(self.loss) if measure == "rmse" else self.loss
        named = {"column": self.column, "value": self.value, "n_test": self.count, measure: error}
        return named | {"mae": self.mae, "bias": self.bias, "coverage": self.coverage}


def parts_of(
    pieces: Pieces, columns: Mapping[str, Column], factors: set[str]
) -> Iterator[ScoredPart]:
    """Numbers and dates of many values fall into ranges, unless they are `factors`."""
    if not sum(figures.shape[1] for figures, _ in pieces):
        return
    figures = np.hstack([figures for figures, _ in pieces])
    for name in pieces[0][1]:
        cells = joined([own[name] for _, own in pieces])
        if isinstance(cells, Codes):
            values = in_order(cells.labels, Kind.TEXT, columns[name].order)
            places = level_numbers(cells, values)
        else:
            numbers = cells.astype(float)
            values, places = _ranges(numbers, columns[name].kind, each_alone=name in factors)
        places[places < 0] = len(values)
        sums = (np.bincount(places, each, len(values) + 1).tolist() for each in (None, *figures))
        for value, count, weight, *totals, intervals, covered in zip(
            [*values, None], *sums, strict=True
        ):
            if count:
                loss, mae, bias = (total / weight for total in totals)
                yield ScoredPart(name, value, count, loss, mae, bias, int(intervals), int(covered))


def _ranges(numbers: Vector, kind: Kind, *, each_alone: bool) -> tuple[list[str], Indices]:
    ordered = np.sort(numbers[~np.isnan(numbers)])
    lows = np.unique(ordered)
    if len(lows) > _MOST_VALUES and not each_alone:
        lows = np.unique(ordered[np.arange(_RANGES) * len(ordered) // _RANGES])
    highs = np.append(ordered[ordered.searchsorted(lows[1:]) - 1], ordered[-1:])

    def spelled(value: float) -> str:
        return spelling(float(f"{value:.6g}") if kind is Kind.NUMBER and value % 1 else value, kind)

    values = [
        " … ".join(dict.fromkeys(map(spelled, ends))) for ends in zip(lows, highs, strict=True)
    ]
    return values, np.where(np.isnan(numbers), -1, lows.searchsorted(numbers, "right") - 1)


@dataclass(frozen=True)
class WorstParts:
    largest_error: ScoredPart | None
    least_covered: ScoredPart | None
    is_beyond_chance: bool
    """Whether so few would be covered in any of the parts less than once in twenty times."""

    @classmethod
    def of(cls, parts: Sequence[ScoredPart], level: float | None) -> "WorstParts":
        """Without a `level`, the coverage is not judged. A column with one part has no worst."""
        sizes = Counter(part.column for part in parts)
        parts = [part for part in parts if part.count >= _LEAST_ROWS and sizes[part.column] > 1]
        largest = max(parts, key=lambda part: part.loss, default=None)
        if level is None or not (judged := [part for part in parts if part.intervals]):
            return cls(largest, None, False)
        least = min(judged, key=lambda part: part.chance(level))
        return cls(largest, least, least.chance(level) * len(judged) < 0.05)
