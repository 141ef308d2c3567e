"""The value of an expression on a frame. Arithmetic is in floating point, and a gap stays a gap."""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import reduce
from typing import Any, Self

import numpy as np

from betahat.data.blocks import Codes, Column, Kind
from betahat.design.constants import ends
from betahat.design.frame import Frame, gaps
from betahat.design.kinds import column_of, compared, kind_of
from betahat.design.labelled import as_level, with_gaps
from betahat.design.levels import as_codes, count_codes, level_numbers
from betahat.formula import Call, Chain, Constant, Expression, Name, quote
from betahat.formula.functions import function_of
from betahat.numerics.arrays import Mask, Vector

# What calls such as scale(x) learned from the training rows, by each call's code.
# docs/model-file.md has the entries.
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
    # False and a gap is false; true or a gap is true.
    "and": lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    "or": lambda a, b: np.where((a == 1) | (b == 1), 1.0, a + b),
}
_ORDERINGS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_MIRRORED = str.maketrans("<>", "><")
_CODE = re.compile(r"-?[0-9]+(?:\.0)?")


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
        """A vector, or `Codes` for text. A basis gives a matrix, and a constant a scalar."""
        match expression:
            case Name():
                cells, column = self.frame[expression.name], self.columns.get(expression.name)
                return with_gaps(cells, column.kept) if column else cells
            case Constant(value=value):
                return value if isinstance(value, str) else np.float64(value)
            case Call(operands=()):
                return self.frame[expression.code]
            case Chain() if compared(expression):
                return self._compare(expression)
            case Call() if function_of(expression).compute is None:
                return self.value(expression.operands[0])
        read = self.stored if function_of(expression).is_factor else self.numbers
        operands = [read(operand) for operand in expression.operands]
        with np.errstate(all="ignore"):
            result = self._apply(expression, operands)
        return result if function_of(expression).is_factor else self._in_domain(expression, result)

    def tested(self, expression: Expression) -> Any:
        """As `value`, with the non-answers that a test of equality may name."""
        return (
            self.frame[expression.name] if isinstance(expression, Name) else self.value(expression)
        )

    def numbers(self, expression: Expression) -> Vector:
        """For arithmetic, which is in double precision."""
        return self.stored(expression).astype(float, copy=False)

    def stored(self, expression: Expression) -> Vector:
        """For values that are only compared or moved. Widened, a 32-bit 0.7 falls short of 0.7."""
        if isinstance(value := self.value(expression), Codes):
            return as_numbers(value, column_of(expression, self.columns), self.frame)
        value = np.asarray(value)
        return value if value.dtype == np.float32 else value.astype(float, copy=False)

    def codes(self, expression: Expression) -> Codes:
        return as_codes(self.value(expression), kind_of(expression, self.columns))

    def _on(self, frame: Frame) -> Self:
        other = copy(self)
        other.frame = frame
        return other

    def _apply(self, expression: Expression, operands: Sequence[Vector]) -> Any:
        x = operands[0]
        if isinstance(expression, Chain):
            for operator, operand in zip(expression.operators, operands[1:], strict=True):
                x = _OPERATORS[operator](x, operand)
            return x
        compute = function_of(expression).compute
        assert isinstance(expression, Call)
        assert compute
        return compute(*operands, **keywords(expression, self.transforms))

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
        if self.frame.block.unmoved:
            frame = Frame(self.frame.block.at_rest(), 0, self.frame.rows, self.frame.fills)
            return self._on(frame)._compare(expression)
        operator, parts = expression.operators[0], compared(expression)
        inner = (x for part in parts for x in part.walk() if isinstance(x, Call))
        if any(not x.operands and x.code not in self.columns for x in inner):
            # row() numbers the training rows, and says nothing about new ones.
            return np.full(self.frame.size, np.nan)
        if not parts[0].varies:
            operator, parts = operator.translate(_MIRRORED), parts[::-1]
        column = column_of(parts[0], self.columns)
        is_test = operator not in _ORDERINGS and not parts[1].varies
        cells, *others = values = list(map(self.tested if is_test else self.value, parts))
        if is_test and column.only_words and isinstance(cells, Codes):
            self._refuse_codes(cells, column, expression)
        missing = reduce(
            np.logical_or, [gaps(v) for p, v in zip(parts, values, strict=True) if p.varies]
        )
        if operator in _ORDERINGS:
            if isinstance(cells, Codes):
                cells = self._in_domain(expression, as_numbers(cells, column, self.frame))
                missing = np.isnan(cells)
            first, last = _ends(others[0], column)
            holds = _ORDERINGS[operator](cells, first if operator in ("<", ">=") else last)
        else:
            holds = is_among(cells, others, column) ^ (operator in ("!=", "not in"))
        return np.where(missing, np.nan, holds)

    def _refuse_codes(self, cells: Codes, column: Column, test: Chain) -> None:
        """A code equals no word, although it may stand for the very one that is sought."""
        for place in np.flatnonzero(count_codes(cells)).tolist():
            if _CODE.fullmatch(cell := cells.labels[place]):
                said = {"column": column.name, "cell": cell, "found": test.code}
                row = int(np.argmax(cells.codes == place))
                raise self.frame.fault(row, "formula.code_among_words", **said)


def as_numbers(cells: Codes, column: Column, frame: Frame) -> Vector:
    """Each level's code, or else the number that it spells. Any other text is a `RowFault`."""
    codes = dict.fromkeys(column.non_answers) | column.numbered
    numbers = np.full(len(cells.labels) + 1, np.nan)
    read = replace(column, kind=Kind.NUMBER) if column.kind is Kind.TEXT else column
    for place in np.flatnonzero(count_codes(cells)).tolist():
        level = cells.labels[place]
        try:
            numbers[place] = codes[level] if level in codes else ends(level, read)[0]
        except ValueError:
            row = int(np.argmax(cells.codes == place))
            raise frame.fault(row, "derive.not_a_number", column=column.name, cell=level) from None
    return np.asarray(with_gaps(numbers, column.non_answers)).take(cells.codes)


def keywords(call: Call, transforms: Transforms) -> dict[str, Any]:
    """The parameters of a call, and what it has learned."""
    return {**call.settings, **(transforms[call.code] if function_of(call).learns else {})}


def _ends(value: Any, column: Column) -> tuple[Any, Any]:
    if np.ndim(value):
        return value, value
    # NumPy compares a Python float in the column's own precision.
    return ends(value if isinstance(value, str) else float(value), column)


def is_among(cells: Any, others: Sequence[Any], column: Column) -> Mask:
    """Whether each cell equals one of some constants, or the same row's cell of another column."""
    if isinstance(others[0], Codes):
        return np.asarray(cells.codes == level_numbers(others[0], list(cells.labels)))
    if isinstance(cells, Codes):
        return level_numbers(cells, [as_level(other, column) for other in others]) >= 0
    ranges = [_ends(other, column) for other in others]
    if len(others) > 8 and column.kind is Kind.NUMBER:
        with np.errstate(over="ignore"):
            return np.isin(cells, np.array(ranges, dtype=np.result_type(cells, 0.0))[:, 0])
    equal = (cells == a if a is b else (cells >= a) & (cells <= b) for a, b in ranges)
    return np.asarray(reduce(np.logical_or, equal))
