"""Events and non-events by their predicted probability: AUC, ROC, calibration, classification."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from betahat.numerics.arrays import Matrix, Vector

_MOST_VALUES = 1 << 21


@dataclass(frozen=True, eq=False)
class Ranking:
    """Runs of rows, each with its log-odds, and the weights of its non-events and its events.

    Log-odds are rounded to `grid`, so that equal rows tie. With too many values it grows coarser.
    """

    runs: list[Matrix]
    grid: float = 2.0**-36

    @classmethod
    def of(cls, actual: Vector, predicted: Vector, weights: Vector) -> Self:
        log_odds = np.clip(logit(predicted), -800, 800)
        return cls([np.array([log_odds, weights * (1 - actual), weights * actual])])

    def merge(self, other: Self) -> Self:
        both = type(self)(self.runs + other.runs, max(self.grid, other.grid))
        if sum(run.shape[1] for run in both.runs) <= 2 * _MOST_VALUES:
            return both
        while (both := both.pooled()).runs[0].shape[1] > _MOST_VALUES:
            both = type(self)(both.runs, max(both.grid * 4, 2.0**-20))
        return both

    def pooled(self) -> Self:
        """As one run of distinct, rising values."""
        log_odds, *weights = np.hstack(self.runs)
        values, places = np.unique(np.rint(log_odds / self.grid), return_inverse=True)
        sums = [np.bincount(places, each) for each in weights]
        return type(self)([np.array([values * self.grid, *sums])], self.grid)

    def counts(self) -> "RankedCounts":
        log_odds, others, events = self.pooled().runs[0]
        return RankedCounts(expit(log_odds), others, events)


@dataclass(frozen=True, eq=False)
class RankedCounts:
    """For each distinct probability, in rising order."""

    probabilities: Vector
    others: Vector
    events: Vector

    @property
    def auc(self) -> float:
        pairs = self.events.sum() * self.others.sum()
        below = np.cumsum(self.others) - self.others / 2
        return float(self.events @ below / pairs) if pairs else math.nan

    def roc(self) -> tuple[Vector, Vector]:
        """The rates of false and of true positives, as the cut falls."""
        false, true = (np.append(0.0, np.cumsum(w[::-1])) for w in (self.others, self.events))
        return false / false[-1], true / true[-1]

    def classified(self, cut: float) -> list[list[float]]:
        """Observed (no, yes) by predicted (no, yes). A probability at the cut predicts yes."""
        first = int(np.searchsorted(self.probabilities, cut * (1 - 1e-10)))
        return [
            [float(w[:first].sum()), float(w[first:].sum())] for w in (self.others, self.events)
        ]

    def groups(self, count: int = 10) -> Matrix:
        """For each tenth or other share: its weight, its events and its expected events.

        As with R's `cut` at quantiles, a group takes in all ties of its upper end.
        """
        weights = self.others + self.events
        running = np.cumsum(weights)
        unit = min(float(weights.min()), 1.0)
        ranks = np.floor((running[-1] / unit - 1) * np.arange(1, count) / count + 1e-7) + 0.5
        starts = np.unique(np.append(0, np.searchsorted(running, ranks * unit) + 1))
        parts = np.array([weights, self.events, weights * self.probabilities])
        return np.add.reduceat(parts, starts[starts < len(weights)], axis=1)
