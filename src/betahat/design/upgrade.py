"""Rewriting a filter or formula from a version 1 file so that it means what it meant.

Version 1 read a date without a time as its midnight, and allowed comparisons that are now refused,
such as a date with a number, or a weekday with "Saturday".
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from betahat.data.blocks import Column, Kind
from betahat.design.constants import is_whole_day
from betahat.design.kinds import compared, kind_of
from betahat.design.levels import label
from betahat.errors import BetahatError, FormulaError
from betahat.formula import Call, Chain, Constant, Expression, read_condition
from betahat.formula.expressions import COMPARISONS, literal
from betahat.formula.functions import FUNCTIONS, function_of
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
        typed = _replacing(normal, node.span, {x.span: rewritten(x, within) for x in inner})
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
        return _replacing(text, whole, {x.span: literal(f"{x.value} 00:00") for x in days})
    if kind is Kind.TEXT:
        numbers = [part for part in constants if part not in quoted]
        changes = {x.span: literal(label(x.value, Kind.NUMBER)) for x in numbers}
        levels = function_of(subject).levels
        if levels and not all(part.value in levels for part in constants):
            # Inside I(), a weekday is ordinary text, which may be compared with any other.
            changes[subject.span] = f"I({text[slice(*subject.span)]})"
        return _replacing(text, whole, changes)
    try:
        kind_of(comparison, columns)
    except FormulaError:
        # Adding 0 turns a date, a month or a truth value into a plain number.
        sides = zip(parse(text).operands, comparison.operands, strict=True)
        spans = [typed.span for typed, side in sides if side.columns]
        return _replacing(text, whole, {span: f"{text[slice(*span)]} + 0" for span in spans})
    return text


def _replacing(text: str, span: tuple[int, int], changes: Mapping[tuple[int, int], str]) -> str:
    """A span of the text, with new text for some spans inside it."""
    pieces, (position, end) = [], span
    for (start, stop), new in sorted(changes.items()):
        pieces += [text[position:start], new]
        position = stop
    return "".join([*pieces, text[position:end]])
