"""Whether a column with value labels is read as its labels or its codes, and how they compare."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from betahat.data.blocks import Cells, Codes, Column, Kind
from betahat.data.cells.series import levels_by_code
from betahat.design.kinds import ORDERINGS, branches, compared
from betahat.design.levels import label
from betahat.formula import Call, Chain, Constant, Expression, Name
from betahat.formula.expressions import typed_value
from betahat.formula.functions import function_of


def uses(expressions: Iterable[Expression]) -> defaultdict[str, set[str]]:
    """How each column is used.

    That is as a `number`; in an `order`; `equal` to a number or to `text`; as a value that is
    `chosen` by `ifelse`, or `left` as it is by `recode`; or in some `other` way.
    """
    found = defaultdict[str, set[str]](set)
    for expression in expressions:
        for part in Call("I", (expression,), (0, 0)).walk():
            for operand in compared(part) or branches(part) or part.operands:
                if isinstance(operand, Name):
                    found[operand.name].add(_use_in(part))
    return found


def _use_in(part: Expression) -> str:
    if branches(part):
        return "left" if isinstance(part, Call) and part.function == "recode" else "chosen"
    if isinstance(part, Chain) and (sides := compared(part)):
        quoted = any(isinstance(x, Constant) and isinstance(x.value, str) for x in sides)
        return (("order", "other") if part.operators[0] in ORDERINGS else ("equal", "text"))[quoted]
    # For `missing`, a labelled non-answer must be a gap, as it is among numbers.
    is_missing = isinstance(part, Call) and part.function == "missing"
    return "number" if is_missing or function_of(part).takes is Kind.NUMBER else "other"


def as_used(
    column: Column,
    terms: Iterable[Expression] = (),
    others: Iterable[Expression] = (),
    as_levels: bool = False,
) -> Column:
    """It is read as its codes unless its labels are needed, as a factor's are.

    A non-answer is a gap unless the column is a factor, or a test of equality names it. `terms`
    are a model's, which need a value in each row; `others` are filters and derived columns, where
    gaps pass through. `as_levels` is for a column that also names groups of rows.
    """
    if not column.numbered:
        return column
    name, codes = column.name, dict[float | str, float](column.numbered.items())
    fitted, passing = ([x for x in each if name in x.columns] for each in (terms, others))
    used = uses([*fitted, *passing])[name]
    named = {codes.get(value, value) for value in _sought(Name(name), [*fitted, *passing])}
    only_tests = uses(fitted)[name] <= {"equal", "text"}
    tested = tuple(code for code in column.non_answers if only_tests and float(code) in named)
    if column.kind is not Kind.TEXT:
        return replace(column, kept=tested)
    if "other" in used or used <= {"chosen"} or {"left", "text"} <= used:
        return column
    is_unknown = any(isinstance(value, str) for value in named)
    is_unclear = not (column.compares_codes or used.isdisjoint({"equal", "order"}))
    if (
        is_unclear
        or {"chosen", "text"} <= used
        or ((as_levels or is_unknown) and "number" not in used)
    ):
        return replace(column, kept=tested)
    return as_its_codes(column, tested)


def with_gaps(cells: Cells, codes: Collection[str]) -> Cells:
    """Numbers without these codes."""
    if isinstance(cells, Codes) or not codes:
        return cells
    return np.where(np.isin(cells, list(map(float, codes))), np.nan, cells)


def as_its_codes(column: Column, kept: tuple[str, ...] = ()) -> Column:
    return replace(column, kind=Kind.NUMBER, order=(), kept=kept) if column.codes else column


def as_level(value: float | str, column: Column) -> str:
    """The level of a text column that a typed value stands for: a code stands for its label."""
    level = label(value, Kind.NUMBER)
    if column.compares_codes:
        level = next((own for own, code in column.labelled if code == value), level)
    elif not column.numbered:
        level = levels_by_code(column).get(level, level)
    return level.zfill(column.padded_to or 0) if level.isdecimal() else level


def _sought(name: Name, expressions: Iterable[Expression]) -> set[float | str]:
    parts = (part for each in expressions for part in each.walk() if name in compared(part))
    tests = (part for part in parts if _use_in(part) in ("equal", "text"))
    values = (typed_value(side) for part in tests for side in compared(part))
    return {value for value in values if value is not None}
