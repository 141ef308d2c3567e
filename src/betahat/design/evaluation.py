"""The value of an expression on a frame. Arithmetic is in floating point, and a gap stays a gap."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from betahat.data.blocks import Codes, Column, Kind
from betahat.design.frame import Frame, gaps
from betahat.design.kinds import as_number, compared, kind_of
from betahat.design.levels import WEEKDAYS, as_codes, label, level_numbers
from betahat.formula import Call, Chain, Constant, Expression, Name, quote
from betahat.formula.functions import CALENDAR, LEARNED
from betahat.numerics.arrays import Vector
from betahat.numerics.bases import b_splines, orthogonal_polynomials

# What each learning call has learned, by its code. docs/model-file.md has the entries.
Transforms = Mapping[str, Mapping[str, Any]]


def _power(base: Any, exponent: Any) -> Any:
    # `**` has exact shortcuts for the squares and roots that formulas mostly hold.
    if np.ndim(exponent) == 0 and exponent != 0:
        return base ** float(exponent)
    return np.power(base, exponent) + 0 * (base + exponent)


_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "%": np.mod,
    "**": _power,
    # One side can settle these although the other is a gap.
    "and": lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    "or": lambda a, b: np.where((a == 1) | (b == 1), 1.0, a + b),
}
_ORDERINGS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


class Evaluator:
    """A value outside a function's domain is a `RowFault` if `strict`, and otherwise NaN."""

    def __init__(
        self,
        frame: Frame,
        columns: Mapping[str, Column],
        transforms: Transforms | None = None,
        *,
        strict: bool = True,
    ) -> None:
        self.frame = frame
        self.columns = columns
        self.transforms = transforms or {}
        self.strict = strict

    def value(self, expression: Expression) -> Any:
        """A vector or `Codes`; a matrix with a row per column for a basis; a constant as it is."""
        match expression:
            case Name():
                return self.frame[expression.name]
            case Constant(value=value):
                return value if isinstance(value, str) else np.float64(value)
            case Call(function="C" | "I"):
                return self.value(expression.operands[0])
            case Chain() if compared(expression):
                return self._compare(expression)
            case Call() if expression.function in CALENDAR:
                return _calendar(expression.function, self.numbers(expression.operands[0]))
        operands = [self.numbers(operand) for operand in expression.operands]
        with np.errstate(all="ignore"):
            return self._in_domain(expression, self._apply(expression, operands))

    def numbers(self, expression: Expression) -> Vector:
        return np.asarray(self.value(expression), dtype=float)

    def codes(self, expression: Expression) -> Codes:
        return as_codes(self.value(expression), kind_of(expression, self.columns))

    def _apply(self, expression: Expression, operands: Sequence[Vector]) -> Any:
        x = operands[0]
        if isinstance(expression, Chain):
            for operator, operand in zip(expression.operators, operands[1:], strict=True):
                x = _OPERATORS[operator](x, operand)
            return x
        assert isinstance(expression, Call)
        function = expression.function
        if function in ("-", "not"):
            return -x if function == "-" else 1 - x
        if function not in LEARNED:
            return getattr(np, function)(x)
        learned = self.transforms[expression.code]
        if function == "poly":
            return orthogonal_polynomials(x - learned["origin"], learned["a"], learned["b"])
        if function == "bs":
            return b_splines(x, learned["knots"], int(expression.settings["degree"]))  # type: ignore[arg-type]
        return (
            (x - learned["mean"]) / learned["std"] if function == "scale" else x - learned["mean"]
        )

    def _in_domain(self, expression: Expression, result: Any) -> Any:
        finite = np.isfinite(result)
        if finite.all():
            return result
        if self.strict and self.frame.size:
            rows = finite.all(axis=0) if finite.ndim == 2 else finite
            row = int(np.argmin(rows))
            cells = [
                f"{quote(name)} = {self.frame.quote(name, row)}" for name in expression.columns
            ]
            is_log = isinstance(expression, Call) and expression.function.startswith("log")
            key = "fitting.outside_log" if is_log else "fitting.outside_domain"
            raise self.frame.fault(row, key, found=expression.code, cells=cells)
        return np.where(finite, result, np.nan)

    def _compare(self, expression: Chain) -> Vector:
        operator, parts = expression.operators[0], compared(expression)
        kind = next(kind_of(part, self.columns) for part in parts if part.columns)
        values = [self.value(part) for part in parts]
        missing = reduce(
            np.logical_or, [gaps(v) for p, v in zip(parts, values, strict=True) if p.columns]
        )
        if kind is Kind.TEXT:
            left, *others = _on_one_scale(values)
        else:
            left, *others = [_plain(value, kind) for value in values]
        if operator in _ORDERINGS:
            holds = _ORDERINGS[operator](left, others[0])
        else:
            holds = reduce(np.logical_or, [left == other for other in others])
            holds ^= operator in ("!=", "not in")
        return np.where(missing, np.nan, holds)


def _plain(value: Any, kind: Kind) -> Any:
    """A constant as a Python float, which is compared in the column's own precision."""
    if isinstance(value, str):
        return as_number(value, kind)
    return float(value) if np.ndim(value) == 0 else value


def _on_one_scale(values: Sequence[Any]) -> list[Any]:
    """Text columns and constants as numbers that are equal where the texts are."""
    texts = [v.labels if isinstance(v, Codes) else [label(v, Kind.NUMBER)] for v in values]
    scale = list(dict.fromkeys(text for labels in texts for text in labels))
    return [
        level_numbers(value, scale) if isinstance(value, Codes) else scale.index(labels[0])
        for value, labels in zip(values, texts, strict=True)
    ]


def _calendar(function: str, days: Vector) -> Vector | Codes:
    missing = ~np.isfinite(days)
    milliseconds = np.rint(np.where(missing, 0, days) * 86_400_000).astype(np.int64)
    if function == "weekday":
        # 1970 began on a Thursday.
        return Codes(np.where(missing, -1, (milliseconds // 86_400_000 + 3) % 7), WEEKDAYS)
    if function == "hour":
        parts = milliseconds // 3_600_000 % 24
    else:
        months = milliseconds.view("datetime64[ms]").astype("datetime64[M]").view(np.int64)
        parts = months % 12 + 1 if function == "month" else months // 12 + 1970
    return np.where(missing, np.nan, parts)
