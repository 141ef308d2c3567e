"""A logged or rooted response, brought back to its own units."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from betahat.formula import Call, Chain, Constant, Formula, Name
from betahat.formula.functions import unwrapped
from betahat.numerics.arrays import Vector

_LOG_BASES = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


class Smearing(NamedTuple):
    """A normal error that raises the mean in the response's own units as far as the residuals do.

    A row's relative variance is the square of its errors' size over its weight to the `power`.
    """

    shift: Any
    variance: Any
    """Of a row whose relative variance is the `usual` one."""
    slope: float = 0.0
    """How the variance grows with the relative variance."""
    usual: float = 1.0
    power: float = 0.0
    """1 where the weights are precisions, and 0 where they are a survey's."""
    error: Any = 0.0
    """The standard error of the logarithm of a row's variance."""
    lightest: float = 0.0
    """The least weight that the residuals have shown, if the variance follows the weights."""


@dataclass(frozen=True)
class ResponseScale:
    """The response is `function`(`column` + `added`)."""

    column: str
    function: str
    added: float = 0.0

    def invert(self, values: Vector) -> Vector:
        """Quantiles, such as an interval's ends, in the original units."""
        if self.function == "sqrt":
            roots: Vector = np.maximum(values, 0.0)
            return roots * roots - self.added
        with np.errstate(over="ignore"):
            return np.exp(values * _LOG_BASES[self.function]) - self.added

    def smear(self, residuals: Vector) -> Vector:
        """Sums over the residuals, whose means `pooled` needs."""
        if self.function == "sqrt":
            return np.array([residuals.sum(), np.dot(residuals, residuals)])
        with np.errstate(over="ignore"):
            return np.array([np.exp(residuals * _LOG_BASES[self.function]).sum()])

    def pooled(self, means: Any, df: float = math.inf) -> Smearing:
        """Duan's estimate: the average, over the training residuals e, of invert(fitted + e)."""
        # The error is that of normal residuals.
        error = math.sqrt(2 / max(df, 1))
        if self.function == "sqrt":
            return Smearing(means[0], np.maximum(means[1] - means[0] ** 2, 0.0), error=error)
        return Smearing(0.0, 2 * np.log(means[0]) / _LOG_BASES[self.function] ** 2, error=error)

    @np.errstate(all="ignore")
    def unequal(self, residuals: Vector, weights: Vector, sizes: Vector, power: int) -> Smearing:
        """Duan's estimate where rows differ in their weights or in the `sizes` of their errors.

        The variance is a line in the relative variance that matches two of the residuals' means:
        one in which precise rows count for more, and one over the population.
        """
        shift, precisions = float(np.average(residuals, weights=weights)), weights / sizes**2
        centred, relative = residuals - shift, sizes**2 / weights**power
        usual = float(np.average(relative, weights=precisions))
        base = _LOG_BASES.get(self.function)
        # The term of first order averages 0, and would only add its noise to the slope.
        terms = np.exp(base * centred) - base * centred if base else centred**2

        def variance(slope: float, counts: Vector) -> float:
            added, mean = slope * (relative - usual), np.average(terms, weights=counts)
            if not base:
                return float(mean - np.average(added, weights=counts))
            raised = logsumexp(added * base**2 / 2, b=counts / counts.sum())
            return float(2 * (np.log(mean) - raised) / base**2)

        def unexplained(slope: float) -> float:
            return variance(slope, precisions * relative) - variance(slope, precisions)

        # At the steepest slope, a row of infinite precision has no variance left.
        steepest = max(variance(0.0, precisions), 0.0) / usual
        steepest = _zero_below(steepest, lambda slope: variance(slope, precisions) - slope * usual)
        slope = _zero_below(steepest, unexplained)
        # Each of the two means fixes the variance of some rows. The less certain one is taken.
        rises = [own * (terms - bool(base)) for own in (precisions, precisions * relative)]
        error = (
            max(float(np.nan_to_num(own.std() / own.mean())) for own in rises) / len(terms) ** 0.5
        )
        lightest = float(weights.min()) * bool(slope * power)
        return Smearing(shift, variance(slope, precisions), slope, usual, power, error, lightest)

    def mean(self, fitted: Vector, smearing: Smearing, added: Vector | float = 0.0) -> Vector:
        """In the original units, for rows whose variance is so much above the usual one."""
        return self.invert(self._raised(fitted + smearing.shift, smearing.variance + added))

    def limits(
        self, found: Sequence[Vector], smearing: Smearing, added: Vector | float, critical: float
    ) -> Iterator[Vector]:
        """Of `mean`, where a fitted value was `found` with its own limits.

        The variance is estimated too. The distances by which the two errors move the mean add as
        those of independent errors do.
        """
        fitted, *ends = (each + smearing.shift for each in found)
        centre = self._raised(fitted, variances := smearing.variance + added)
        for sign, end in zip((-1, 1), ends, strict=True):
            other = variances * np.exp(sign * critical * smearing.error)
            moves = self._raised(end, variances) - centre, self._raised(fitted, other) - centre
            yield self.invert(centre + sign * np.hypot(*moves))

    def _raised(self, fitted: Vector, variances: Vector | float) -> Vector:
        """The values whose inverse is the mean of `fitted` plus a normal error."""
        if self.function != "sqrt":
            return fitted + variances * (_LOG_BASES[self.function] / 2)
        # A root below 0 stands for 0, so its square must not grow again. Only the part of the
        # error that reaches above 0 counts there.
        spread = np.sqrt(np.maximum(variances, 0.0))
        return np.where(fitted < 0, fitted + spread, np.hypot(fitted, spread))


def _zero_below(end: float, falling: Callable[[float], float]) -> float:
    """Where a falling function of a variance's slope is 0, kept between 0 and `end`."""
    from scipy.optimize import brentq

    if not falling(end) < -1e-12:
        return end
    return float(brentq(falling, 0, end, xtol=1e-14 * end)) if falling(0.0) > 0 else 0.0


def response_scale(formula: Formula) -> ResponseScale | None:
    """The scale of `log(y)`, `log10(y + 1)`, `sqrt(y)` and the like, or else `None`."""
    call = unwrapped(formula.response.expression)
    if not (isinstance(call, Call) and call.function in (*_LOG_BASES, "sqrt")):
        return None
    added = float(call.function == "log1p")
    match unwrapped(call.operands[0]):
        case Name(name=column):
            return ResponseScale(column, call.function, added)
        case (
            Chain(operators=("+",), operands=(Name(name=column), Constant(value=float(value))))
            | Chain(operators=("+",), operands=(Constant(value=float(value)), Name(name=column)))
        ):
            return ResponseScale(column, call.function, added + value)
    return None


def measured(formula: Formula) -> str:
    """What the response measures: the column behind a log or a root, or else itself."""
    scale, response = response_scale(formula), formula.response.expression
    return scale.column if scale else response.name if isinstance(response, Name) else response.code
