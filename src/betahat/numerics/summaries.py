"""Mergeable summaries of one column's values."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from betahat.numerics.arrays import Values


@dataclass(frozen=True)
class Spread:
    """Count, mean and sum of squared deviations, merged by Chan's formula."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, values: Values) -> Self:
        if not len(values):
            return cls()
        rough = values.mean(dtype=float)
        deviations = values - rough
        error = float(deviations.mean())
        with np.errstate(over="ignore"):
            squares = float(np.dot(deviations, deviations)) - len(values) * error * error
        return cls(len(values), float(rough) + error, max(squares, 0.0))

    def merge(self, other: Self) -> Self:
        if not (self.count and other.count):
            return self if self.count else other
        count, step = self.count + other.count, other.mean - self.mean
        share = other.count / count
        squares = self.squares + other.squares + step * step * self.count * share
        return type(self)(count, self.mean + step * share, squares)

    @property
    def std(self) -> float:
        """The sample standard deviation."""
        return math.sqrt(self.squares / (self.count - 1)) if self.count > 1 else math.nan


@dataclass(frozen=True)
class Range:
    low: float = math.inf
    high: float = -math.inf

    @classmethod
    def of(cls, values: Values) -> Self:
        return cls(float(values.min()), float(values.max())) if len(values) else cls()

    def merge(self, other: Self) -> Self:
        return type(self)(min(self.low, other.low), max(self.high, other.high))
