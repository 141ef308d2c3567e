"""Sums of prediction errors that merge, and the scores that follow from them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy.linalg import norm
from scipy.special import stdtr

from betahat.analyses.validate.folds import HeldOutPredictions, SplitFit
from betahat.model.covariance import critical_value
from betahat.model.estimate import Estimate
from betahat.model.estimator import overridable
from betahat.model.new_rows import Causes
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


@overridable("validate")
def own_scores(fitted: SplitFit, actual: Vector, predicted: Vector, weights: Vector | None) -> Any:
    """A state with `merge` and `content`, whose scores stand in the place of RMSE and MAE."""
    return None


def measure_of(estimate: Estimate) -> str:
    """The key of the score by which models are compared."""
    return "rmse" if estimate.unit_deviance(np.zeros(0), np.zeros(0)) is None else "deviance"


@dataclass(frozen=True)
class Errors:
    """`centre` and `variation` are the mean and the sum of squares of the actual values."""

    squared: Average = field(default_factory=Average)
    absolute: float = 0.0
    centre: float = 0.0
    variation: float = 0.0
    deviance: Average | None = None
    own: Any = None
    """The state of `own_scores`."""

    @classmethod
    def of(cls, actual: Vector, predicted: Vector | float, weights: Vector | None) -> Self:
        if not len(actual):
            return cls()
        errors = np.abs(actual - predicted)
        squared = Average.of(errors * errors, weights)
        # Measured from the first value, equal values have a variation of exactly 0.
        deviations = actual - actual[0]
        step = _total(deviations, weights) / squared.weight
        deviations -= step
        variation = _total(deviations * deviations, weights)
        return cls(squared, _total(errors, weights), float(actual[0]) + step, variation)

    @classmethod
    def under(
        cls, fitted: SplitFit, actual: Vector, predicted: Vector | float, weights: Vector | None
    ) -> Self:
        """With the scores that suit this kind of model."""
        errors = cls.of(actual, predicted, weights)
        each = predicted if isinstance(predicted, np.ndarray) else np.full(len(actual), predicted)
        losses = fitted.estimate.unit_deviance(actual, each)
        own = own_scores(fitted, actual, each, weights)
        if losses is not None:
            errors = replace(errors, deviance=Average.of(losses, weights))
        return errors if own is None else replace(errors, own=own)

    def merge(self, other: Self) -> Self:
        if not (self.count and other.count):
            return self if self.count else other
        squared, step = self.squared.merge(other.squared), other.centre - self.centre
        share = other.squared.weight / squared.weight
        variation = self.variation + other.variation + step * step * self.squared.weight * share
        sums = squared, self.absolute + other.absolute, self.centre + step * share, variation
        return type(self)(*sums, merge(self.deviance, other.deviance), merge(self.own, other.own))

    @property
    def loss(self) -> Average:
        return self.deviance or self.squared

    @property
    def value(self) -> float:
        """The score by which models are compared: the mean deviance, or else the RMSE."""
        return self.deviance.mean if self.deviance else math.sqrt(self.squared.mean)

    @property
    def count(self) -> int:
        return self.squared.count

    def content(self) -> dict[str, float]:
        """The scores by their names in JSON, `value` first."""
        mae = self.absolute / self.squared.weight if self.count else math.nan
        usual = {"rmse": math.sqrt(self.squared.mean), "mae": mae}
        if self.own is not None:
            return {"deviance" if self.deviance else "rmse": self.value, **self.own.content()}
        if self.deviance:
            return {"deviance": self.value, **usual}
        explained = 1 - self.squared.total / self.variation if self.variation else math.nan
        return {**usual, "r_squared": explained}

    def __getitem__(self, key: str) -> float:
        return self.content().get(key, math.nan)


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
    def of(cls, fitted: SplitFit, found: HeldOutPredictions) -> Self:
        known = ~np.isnan(found.predicted)
        rows = slice(None) if known.all() else known
        actual, weights = found.actual[rows], None if found.weights is None else found.weights[rows]
        mean = found.mean[rows] if isinstance(found.mean, np.ndarray) else found.mean
        original, intervals, covered = None, 0, 0
        if found.original is not None:
            original = Errors.of(found.original[0][rows], found.original[1][rows], weights)
        if found.covered is not None:
            intervals = int(np.count_nonzero(found.covered >= 0))
            covered = int(np.count_nonzero(found.covered > 0))
        errors = Errors.under(fitted, actual, found.predicted[rows], weights)
        baseline = Errors.under(fitted, actual, mean, weights)
        return cls(len(known), errors, baseline, original, intervals, covered, found.causes)

    def merge(self, other: Self) -> Self:
        return type(self)(*(merge(a, getattr(other, name)) for name, a in vars(self).items()))

    @property
    def n_unpredicted(self) -> int:
        return self.n_test - self.errors.count

    @property
    def coverage(self) -> float:
        return self.covered / self.intervals if self.intervals else math.nan


@np.errstate(over="ignore")
def uncertainty(splits: Sequence[Average], *, dependent: bool) -> tuple[float, float]:
    """The pooled mean's standard error, and the critical value of its 95% interval.

    Rows of one group or period err together. Only the differences between splits show by how much.
    """
    pooled, live = reduce(Average.merge, splits), [split for split in splits if split.count]
    error, df = pooled.std_error, pooled.count - 1
    if dependent and len(live) > 1:
        means, weights = np.array([(split.mean, split.weight) for split in live]).T
        error, df = max(error, Average.of(means, weights).std_error), len(live) - 1
    return error, float(critical_value(df, 0.95))


@dataclass(frozen=True)
class PairedLosses:
    """Two models' losses on the rows that both predict."""

    before: float = 0.0
    after: float = 0.0
    change: Average = field(default_factory=Average)

    @classmethod
    def of(cls, before: Vector, after: Vector, weights: Vector | None) -> Self:
        both = ~np.isnan(before + after)
        before, after = before[both], after[both]
        weights = None if weights is None else weights[both]
        change = Average.of(after - before, weights)
        return cls(_total(before, weights), _total(after, weights), change)

    def merge(self, other: Self) -> Self:
        change = self.change.merge(other.change)
        return type(self)(self.before + other.before, self.after + other.after, change)


def losses(fitted: SplitFit, actual: Vector, predicted: Vector) -> Vector:
    deviances = fitted.estimate.unit_deviance(actual, predicted)
    return (actual - predicted) ** 2 if deviances is None else deviances


@dataclass(frozen=True)
class Difference:
    """Two models' RMSE or mean deviance, on the rows that both predict."""

    before: float
    after: float
    std_error: float
    margin: float
    """Half the width of the 95% interval of `change`."""
    p_by_period: float = 1.0
    """Of the t test on the log of each period's ratio of errors, where it agrees with `change`.

    A trend's errors differ so much between periods that differences hide even a tenfold gain.
    """

    @classmethod
    def of(cls, splits: Sequence[PairedLosses], measure: str, *, dependent: bool) -> Self:
        pooled = reduce(PairedLosses.merge, splits)
        weight = pooled.change.weight or math.nan
        before, after = pooled.before / weight, pooled.after / weight
        error, reach = uncertainty([split.change for split in splits], dependent=dependent)
        if measure == "rmse":
            before, after = math.sqrt(before), math.sqrt(after)
            # The difference of two mean squares is that of their roots times the sum of the roots.
            error = error / (before + after) if before + after else 0.0
        return cls(before, after, error, reach * error)

    def by_period(self, periods: Sequence[PairedLosses]) -> Self:
        logs = np.log([p.after / p.before for p in periods if p.before > 0 and p.after > 0])
        ratio = Average.of(logs, None)
        if len(logs) < 3 or not (ratio.mean * self.change > 0 and ratio.std_error > 0):
            return self
        p_value = 2 * stdtr(len(logs) - 1, -abs(ratio.mean) / ratio.std_error)
        return replace(self, p_by_period=float(p_value))

    @property
    def change(self) -> float:
        return self.after - self.before

    @property
    def ratio(self) -> float:
        return self.after / self.before

    @property
    def verdict(self) -> str:
        """`better`, `worse`, or `same` if chance or rounding could explain the change."""
        if not abs(self.change) > max(self.margin * (self.p_by_period >= 0.05), 1e-9 * self.before):
            return "same"
        return "better" if self.change < 0 else "worse"
