"""The shape of the residuals: skew, kurtosis, tests of normality and Durbin-Watson."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model, once
from betahat.model.scale import response_scale
from betahat.model.statistics import Statistics, shown
from betahat.numerics.arrays import Vector
from betahat.passes.chronology import in_time_order
from betahat.passes.rows import Rows


@dataclass(frozen=True)
class ResidualStatistics(Statistics):
    durbin_watson: float = shown("statistic")
    omnibus: float = shown("statistic")
    omnibus_p_value: float = shown("p_value")
    jarque_bera: float = shown("statistic")
    jarque_bera_p_value: float = shown("p_value")
    skew: float = shown("statistic")
    kurtosis: float = shown("statistic")

    shown_order = (
        *("omnibus", "omnibus_p_value", "skew", "kurtosis"),
        *("jarque_bera", "jarque_bera_p_value", "durbin_watson"),
    )


@np.errstate(over="ignore")
def power_sums(values: Vector) -> Vector:
    """Of the powers 0 to 4."""
    squares = values * values
    higher = np.dot(squares, values), np.dot(squares, squares)
    return np.array([len(values), values.sum(), squares.sum(), *higher])


def skew_and_kurtosis(powers: Vector) -> tuple[float, float]:
    """From `power_sums`. Both are NaN if the values are all the same."""
    _, mean, m2, m3, m4 = (powers / powers[0]).tolist()
    if (variance := m2 - mean**2) <= 1e-12 * m2:
        return math.nan, math.nan
    third = m3 - 3 * mean * m2 + 2 * mean**3
    fourth = m4 - 4 * mean * m3 + 6 * mean**2 * m2 - 3 * mean**4
    return third / variance**1.5, fourth / variance**2


@dataclass(frozen=True, eq=False)
class ResidualSums:
    """Sums over the weighted residuals, in units of sigma so that no power overflows."""

    powers: Vector
    steps: float
    """Of the squared differences between neighbours."""
    first: float
    last: float
    smears: Vector

    @classmethod
    def of(cls, rows: FittedRows) -> Self:
        e = rows.weighted_residuals / (math.sqrt(rows.estimate.dispersion) or 1.0)
        steps, scale = np.diff(e), response_scale(rows.design.formula)
        smears = scale.smear(rows.residuals) if scale else np.zeros(0)
        return cls(power_sums(e), float(np.dot(steps, steps)), e[0], e[-1], smears)

    def merge(self, other: Self) -> Self:
        steps = self.steps + other.steps + (other.first - self.last) ** 2
        powers, smears = self.powers + other.powers, self.smears + other.smears
        return type(self)(powers, steps, self.first, other.last, smears)


@once
def residual_sums(model: Model) -> ResidualSums:
    return model.reduce(ResidualSums.of)


def chronological(model: Model) -> Model:
    """The model, with passes that visit its rows in the order of its `time`, if it has one."""
    return _sorted(model) or model


@once
def rows_in_time(model: Model) -> Rows | None:
    """`None` where rows share a time, so that a row has no one neighbour."""
    return in_time_order(model.training_rows)


@once
def _sorted(model: Model) -> Model | None:
    """Not the model itself, which would then keep itself and its table alive."""
    rows = rows_in_time(model)
    return None if rows is None or rows is model.rows else replace(model, rows=rows)


@once
def residual_statistics(model: Model) -> ResidualStatistics:
    if model.estimate.is_perfect:
        return ResidualStatistics()
    sums, n = residual_sums(chronological(model)), model.nobs
    squares = float(sums.powers[2])
    durbin_watson = sums.steps / squares if squares and rows_in_time(model) else math.nan
    skew, kurtosis = skew_and_kurtosis(sums.powers)
    if math.isnan(skew):
        return ResidualStatistics(durbin_watson=durbin_watson)
    jarque_bera = n / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    omnibus = _skew_score(skew, n) ** 2 + _kurtosis_score(kurtosis, n) ** 2 if n >= 8 else math.nan
    return ResidualStatistics(
        durbin_watson=durbin_watson,
        omnibus=omnibus,
        # Both are chi-squared with two degrees of freedom.
        omnibus_p_value=math.exp(-omnibus / 2),
        jarque_bera=jarque_bera,
        jarque_bera_p_value=math.exp(-jarque_bera / 2),
        skew=skew,
        kurtosis=kurtosis,
    )


def _skew_score(skew: float, n: int) -> float:
    """The skew as a standard normal score (D'Agostino, 1970)."""
    y = skew * math.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    beta = 3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w_squared = math.sqrt(2 * (beta - 1)) - 1
    return math.asinh(y * math.sqrt((w_squared - 1) / 2)) / math.sqrt(math.log(w_squared) / 2)


def _kurtosis_score(kurtosis: float, n: int) -> float:
    """The kurtosis as a standard normal score (Anscombe and Glynn, 1983)."""
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    x = (kurtosis - 3 * (n - 1) / (n + 1)) / math.sqrt(variance)
    skew = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
    skew *= math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / skew * (2 / skew + math.sqrt(1 + 4 / skew**2))
    root = math.cbrt((1 - 2 / a) / (1 + x * math.sqrt(2 / (a - 4)) or math.nan))
    return (1 - 2 / (9 * a) - root) / math.sqrt(2 / (9 * a))
