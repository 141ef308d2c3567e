"""Sums of prediction errors that merge, and the scores that follow from them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Self

import numpy as np
from scipy.linalg import norm

from betahat.analyses.validate.fitted import Causes, Forecast
from betahat.model.covariance import critical_value
from betahat.numerics.arrays import Vector
from betahat.passes.states import merge


@dataclass(frozen=True)
class Average:
    """A weighted mean over rows, with the sums behind its standard error."""

    count: int = 0
    weight: float = 0.0
    total: float = 0.0
    squared_weights: float = 0.0
    crossed: float = 0.0
    length: float = 0.0
    """Of the weighted values. Their squares, fourth powers of errors, would leave the range."""

    @classmethod
    def of(cls, values: Vector, weights: Vector | None) -> Self:
        n = len(values)
        if weights is None:
            total = float(values.sum())
            return cls(n, n, total, n, total, float(norm(values, check_finite=False)))
        terms = weights * values
        sums = weights.sum(), terms.sum(), weights @ weights, weights @ terms
        return cls(n, *map(float, [*sums, norm(terms, check_finite=False)]))

    def merge(self, other: Self) -> Self:
        summed = type(self)(*(a + getattr(other, name) for name, a in vars(self).items()))
        return replace(summed, length=math.hypot(self.length, other.length))

    @property
    def mean(self) -> float:
        return self.total / self.weight if self.weight else math.nan

    @property
    def std_error(self) -> float:
        if self.count < 2:
            return math.nan
        if not self.length:
            return 0.0
        mean, crossed = self.mean / self.length, self.crossed / self.length
        share = max(1 - mean * (2 * crossed - mean * self.squared_weights), 0.0)
        return self.length / self.weight * math.sqrt(share * self.count / (self.count - 1))


@dataclass(frozen=True)
class Errors:
    """`centre` and `variation` are the mean and the sum of squares of the actual values."""

    squared: Average = field(default_factory=Average)
    absolute: float = 0.0
    centre: float = 0.0
    variation: float = 0.0

    @classmethod
    def of(cls, actual: Vector, predicted: Vector | float, weights: Vector | None) -> Self:
        if not len(actual):
            return cls()
        errors = np.abs(actual - predicted)
        squared = Average.of(errors * errors, weights)
        # About a value of their own, equal values vary by exactly nothing.
        deviations = actual - actual[0]
        step = _total(deviations, weights) / squared.weight
        deviations -= step
        variation = _total(deviations * deviations, weights)
        return cls(squared, _total(errors, weights), float(actual[0]) + step, variation)

    def merge(self, other: Self) -> Self:
        if not (self.count and other.count):
            return self if self.count else other
        squared, step = self.squared.merge(other.squared), other.centre - self.centre
        share = other.squared.weight / squared.weight
        variation = self.variation + other.variation + step * step * self.squared.weight * share
        absolute = self.absolute + other.absolute
        return type(self)(squared, absolute, self.centre + step * share, variation)

    @property
    def count(self) -> int:
        return self.squared.count

    @property
    def rmse(self) -> float:
        return math.sqrt(self.squared.mean)

    @property
    def mae(self) -> float:
        return self.absolute / self.squared.weight if self.count else math.nan

    @property
    def r_squared(self) -> float:
        return 1 - self.squared.total / self.variation if self.variation else math.nan

    def content(self) -> dict[str, float]:
        return {"rmse": self.rmse, "mae": self.mae, "r_squared": self.r_squared}


def _total(values: Vector, weights: Vector | None) -> float:
    return float(values.sum() if weights is None else np.dot(values, weights))


@dataclass(frozen=True, eq=False)
class Scores:
    """How a model did on held-out rows. Every error is over the rows that it could predict."""

    n_test: int = 0
    errors: Errors = field(default_factory=Errors)
    baseline: Errors = field(default_factory=Errors)
    """Of the training rows' mean."""
    original: Errors | None = None
    intervals: int = 0
    covered: int = 0
    causes: Causes = field(default_factory=Counter)

    @classmethod
    def of(cls, forecast: Forecast) -> Self:
        known = ~np.isnan(forecast.predicted)
        rows = slice(None) if known.all() else known
        actual, predicted = forecast.actual[rows], forecast.predicted[rows]
        weights = None if forecast.weights is None else forecast.weights[rows]
        mean = forecast.mean[rows] if isinstance(forecast.mean, np.ndarray) else forecast.mean
        original, intervals, covered = None, 0, 0
        if forecast.original is not None:
            original = Errors.of(forecast.original[0][rows], forecast.original[1][rows], weights)
        if forecast.margin is not None:
            margin = forecast.margin[rows]
            intervals = int(np.count_nonzero(margin == margin))
            covered = int(np.count_nonzero(np.abs(actual - predicted) <= margin))
        errors, baseline = Errors.of(actual, predicted, weights), Errors.of(actual, mean, weights)
        return cls(len(known), errors, baseline, original, intervals, covered, forecast.causes)

    def merge(self, other: Self) -> Self:
        return type(self)(*(merge(a, getattr(other, name)) for name, a in vars(self).items()))

    @property
    def n_unpredicted(self) -> int:
        return self.n_test - self.errors.count

    @property
    def rmse(self) -> float:
        return self.errors.rmse

    @property
    def mae(self) -> float:
        return self.errors.mae

    @property
    def r_squared(self) -> float:
        return self.errors.r_squared

    @property
    def coverage(self) -> float:
        return self.covered / self.intervals if self.intervals else math.nan


def uncertainty(splits: Sequence[Average], *, dependent: bool) -> tuple[float, float]:
    """The pooled mean's standard error, and how many of those reach to a 95% limit.

    Rows of one group or period err together. Only the differences between splits show by how much.
    """
    pooled, live = reduce(Average.merge, splits), [split for split in splits if split.count]
    error, df = pooled.std_error, pooled.count - 1
    if dependent and len(live) > 1:
        means, weights = np.array([(split.mean, split.weight) for split in live]).T
        error, df = max(error, Average.of(means, weights).std_error), len(live) - 1
    return error, float(critical_value(df, 0.95))


@dataclass(frozen=True)
class Paired:
    """Two models' squared errors on the rows that both predict."""

    before: float = 0.0
    after: float = 0.0
    change: Average = field(default_factory=Average)

    @classmethod
    def of(cls, first: Forecast, second: Forecast, *, original: bool) -> Self:
        before, after = (_squared_errors(each, original) for each in (first, second))
        both = ~np.isnan(before + after)
        before, after = before[both], after[both]
        weights = None if first.weights is None else first.weights[both]
        change = Average.of(after - before, weights)
        return cls(_total(before, weights), _total(after, weights), change)

    def merge(self, other: Self) -> Self:
        change = self.change.merge(other.change)
        return type(self)(self.before + other.before, self.after + other.after, change)


def _squared_errors(forecast: Forecast, original: bool) -> Vector:
    actual, predicted = (original and forecast.original) or (forecast.actual, forecast.predicted)
    return (actual - predicted) ** 2


@dataclass(frozen=True)
class Difference:
    """What changing from one model to another does to the RMSE, on the rows that both predict."""

    rmse_before: float
    rmse_after: float
    std_error: float
    margin: float
    """Half the width of the 95% interval of `change`."""

    @classmethod
    def of(cls, splits: Sequence[Paired], *, dependent: bool) -> Self:
        pooled = reduce(Paired.merge, splits)
        weight = pooled.change.weight or math.nan
        before, after = math.sqrt(pooled.before / weight), math.sqrt(pooled.after / weight)
        error, reach = uncertainty([split.change for split in splits], dependent=dependent)
        # The difference of two mean squares is that of their roots times the sum of the roots.
        error = error / (before + after) if before + after else 0.0
        return cls(before, after, error, reach * error)

    @property
    def change(self) -> float:
        return self.rmse_after - self.rmse_before

    @property
    def verdict(self) -> str:
        """`better`, `worse`, or `same` if chance or rounding could explain the change."""
        if not abs(self.change) > max(self.margin, 1e-9 * self.rmse_before):
            return "same"
        return "better" if self.change < 0 else "worse"
