"""Rewriting a filter or formula from a version 1 file so that it means what it meant.

Version 1 read a date without a time as its midnight, and allowed comparisons that are now refused,
such as a date with a number, or a weekday with "Saturday".
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from betahat.data.blocks import Column, Kind
from betahat.design.constants import is_whole_day
from betahat.design.kinds import compared, kind_of
from betahat.design.levels import label
from betahat.errors import BetahatError, FormulaError
from betahat.formula import Call, Chain, Constant, Expression, read_condition
from betahat.formula.expressions import COMPARISONS, literal
from betahat.formula.functions import FUNCTIONS, function_of, unwrapped
from betahat.formula.parser import Misplaced, parse
from betahat.formula.resolver import UNQUOTED_DATE


def from_version_1(text: str, names: Collection[str], column: Callable[..., Column]) -> str:
    """`column` is like `Source.column`, and is called only for the columns in comparisons.

    Text that needs no change, or that version 1 could not read, is returned as it is.
    """
    normal = unicodedata.normalize("NFC", text)

    def rewritten(node: Expression, is_compared: bool = False) -> str:
        typed = normal[slice(*node.span)]
        if is_compared and isinstance(node, Chain) and UNQUOTED_DATE.fullmatch(typed):
            return re.sub("[-/]", r" \g<0> ", typed)
        compares = isinstance(node, Chain) and node.operators[0] in (*COMPARISONS, "=")
        inner = node.operands
        if isinstance(node, Call) and node.function in FUNCTIONS:
            inner = inner[: function_of(node).arguments]
        within = compares or (is_compared and isinstance(node, Call) and not node.function)
        typed = _replacing(normal, node.span, [(x, rewritten(x, within)) for x in inner])
        with suppress(BetahatError):
            return _comparison(typed, tuple(names), column) if compares else typed
        return typed

    with suppress(BetahatError, Misplaced):
        if (new := rewritten(parse(normal))) != normal.strip():
            return new
    return text


def _comparison(text: str, names: tuple[str, ...], column: Callable[..., Column]) -> str:
    whole, (comparison, _) = (0, len(text)), read_condition(text, names)
    assert isinstance(comparison, Chain)
    operator, parts = comparison.operators[0], compared(comparison)
    constants = [part for part in parts if isinstance(part, Constant)]
    quoted = [part for part in constants if isinstance(part.value, str)]
    columns = {name: column(name, as_levels=bool(quoted)) for name in comparison.columns}
    if not (subject := next((part for part in parts if part.columns), None)):
        return text
    kind = kind_of(subject, columns)
    if kind is Kind.DATE and constants:
        days = [part for part in quoted if is_whole_day(part.value)]
        if operator in (("<", ">=") if subject is parts[0] else (">", "<=")):
            return text
        return _replacing(text, whole, [(x, literal(f"{x.value} 00:00")) for x in days])
    sides = parse(text).operands
    if kind is Kind.TEXT:
        levels = function_of(unwrapped(subject)).levels
        if levels and not all(part.value in levels for part in constants):
            side = text[slice(*sides[subject is not parts[0]].span)]
            negated = operator in ("!=", "not in")
            if kept := ", ".join(literal(x.value) for x in constants if x.value in levels):
                return f"{side} {operator} ({kept})"
            return f"{side} {'==' if negated else '!='} {side}"
        numbers = [part for part in constants if not isinstance(part.value, str)]
        return _replacing(text, whole, [(x, literal(label(x.value, Kind.NUMBER))) for x in numbers])
    try:
        kind_of(comparison, columns)
    except FormulaError:
        # Adding 0 turns a date, a month or a truth value into a plain number.
        varying = [raw for raw, x in zip(sides, comparison.operands, strict=True) if x.columns]
        return _replacing(text, whole, [(x, f"{text[slice(*x.span)]} + 0") for x in varying])
    return text


def _replacing(text: str, span: tuple[int, int], changes: Iterable[tuple[Expression, str]]) -> str:
    """A span of the text, with new text for some expressions in it."""
    pieces, (start, end) = [], span
    for node, new in changes:
        pieces += [text[start : node.span[0]], new]
        start = node.span[1]
    return "".join([*pieces, text[start:end]])
