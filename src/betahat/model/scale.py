"""A logged, rooted or linked response, brought back to its own units."""

import math
from dataclasses import dataclass

import numpy as np

from betahat.formula import Call, Chain, Constant, Formula, Name
from betahat.formula.functions import unwrapped
from betahat.model.link import Link
from betahat.numerics.arrays import Vector

_LOG_BASES = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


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

    def allowing_for(self, fitted: Vector, variances: Vector) -> Vector:
        """The values whose `mean` is that of `fitted` plus a normal error of these variances."""
        if self.function == "sqrt":
            # A root below 0 stands for 0, so its square must not grow again. Only the part of the
            # error that reaches above 0 counts there.
            return np.where(fitted < 0, fitted + np.sqrt(variances), np.sqrt(fitted**2 + variances))
        return fitted + variances * (_LOG_BASES[self.function] / 2)

    def smear(self, residuals: Vector) -> Vector:
        """Sums over the residuals, whose means `mean` needs."""
        if self.function == "sqrt":
            return np.array([residuals.sum(), np.dot(residuals, residuals)])
        with np.errstate(over="ignore"):
            return np.array([np.exp(residuals * _LOG_BASES[self.function]).sum()])

    def mean(self, fitted: Vector, smearing: Vector | tuple[float, ...]) -> Vector:
        """Duan's estimate: the average, over the training residuals e, of invert(fitted + e)."""
        if self.function == "sqrt":
            variance = np.maximum(smearing[1] - smearing[0] ** 2, 0.0)
            return self.invert(self.allowing_for(fitted + smearing[0], variance))
        return (self.invert(fitted) + self.added) * smearing[0] - self.added


def mean_limits(link: Link, predictor: Vector, low: Vector, high: Vector) -> tuple[Vector, Vector]:
    """The interval of the mean, from that of its linear predictor."""
    if link.name != "inverse":
        return link.mean(low), link.mean(high)
    # The mean grows without bound as its inverse nears 0, so an interval that passes 0 has no end.
    lower = np.where((predictor < 0) & (high >= 0), -np.inf, link.mean(high))
    return lower, np.where((predictor > 0) & (low <= 0), np.inf, link.mean(low))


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
