"""What kind of value each expression has, and which expressions make no sense for their columns."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from betahat.data.blocks import Column, Kind
from betahat.errors import FormulaError
from betahat.formula import Call, Chain, Constant, Expression, Name
from betahat.formula.functions import BASES, CALENDAR
from betahat.messages import Text

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in")
LOGIC = ("and", "or")


def kind_of(expression: Expression, columns: Mapping[str, Column]) -> Kind:
    """The kind of an expression's value, or a `FormulaError` where its parts do not go together."""
    match expression:
        case Name():
            return columns[expression.name].kind
        case Constant():
            return Kind.TEXT if isinstance(expression.value, str) else Kind.NUMBER
    parts = compared(expression) or expression.operands
    for part in parts:
        if isinstance(part, Call) and part.function in ("C", *BASES):
            raise FormulaError(Text("formula.only_outermost", found=part.code))
    kinds = {part: kind_of(part, columns) for part in parts}
    if compared(expression):
        _check_comparison(expression, kinds)
        return Kind.BOOLEAN
    name = expression.operators[0] if isinstance(expression, Chain) else _function(expression)
    if name in ("C", "I"):
        return kinds[parts[0]]
    for part, kind in kinds.items():
        if name in CALENDAR and kind is not Kind.DATE:
            raise FormulaError(Text("formula.needs_date", found=expression.code, part=part.code))
        if name in (*LOGIC, "not") and kind is not Kind.BOOLEAN:
            raise FormulaError(Text("formula.needs_truth", part=part.code))
        if kind is Kind.TEXT:
            raise FormulaError(Text("formula.needs_number", found=expression.code, part=part.code))
    if name == "weekday":
        return Kind.TEXT
    return Kind.BOOLEAN if name in (*LOGIC, "not") else Kind.NUMBER


def is_factor(expression: Expression, columns: Mapping[str, Column]) -> bool:
    categorical = kind_of(expression, columns) in (Kind.TEXT, Kind.BOOLEAN)
    return categorical or _function(expression) in ("C", *CALENDAR)


def compared(expression: Expression) -> tuple[Expression, ...]:
    """A comparison's left side and all that it is compared with; empty for anything else."""
    if not (isinstance(expression, Chain) and expression.operators[0] in COMPARISONS):
        return ()
    left, right = expression.operands
    return (left, *right.operands) if _function(right) == "list" else (left, right)


def level_columns(expressions: Iterable[Expression]) -> set[str]:
    """The columns whose cells only name categories: all their uses are as `C(x)`."""
    inside: set[str] = set()
    outside: set[str] = set()
    for expression in expressions:
        if _function(expression) == "C" and isinstance(expression.operands[0], Name):
            inside.update(expression.columns)
        else:
            outside.update(expression.columns)
    return inside - outside


def as_number(text: str, kind: Kind) -> float:
    """The quoted value that a column of this kind is compared with. Raises `ValueError`."""
    if kind is Kind.DATE:
        moment = datetime.fromisoformat(text).replace(tzinfo=None)
        return (moment - datetime(1970, 1, 1)).total_seconds() / 86400
    return float(("false", "true").index(text.casefold()) if kind is Kind.BOOLEAN else text)


def _function(expression: Expression) -> str | None:
    return expression.function if isinstance(expression, Call) else None


def _check_comparison(expression: Expression, kinds: dict[Expression, Kind]) -> None:
    assert isinstance(expression, Chain)
    varying = [kind for part, kind in kinds.items() if part.columns]
    literals = [part.value for part in kinds if isinstance(part, Constant)]
    if Kind.TEXT in varying:
        if expression.operators[0] in ("<", "<=", ">", ">="):
            raise FormulaError(Text("formula.text_has_no_order", found=expression.code))
        fitting = varying.count(Kind.TEXT) + len(literals) == len(kinds)
    elif varying == [Kind.DATE] and any(isinstance(value, float) for value in literals):
        fitting = False
    else:
        try:
            [as_number(value, varying[0]) for value in literals if isinstance(value, str)]
            fitting = bool(varying)
        except (ValueError, IndexError):
            fitting = False
    if not fitting:
        raise FormulaError(Text("formula.unlike_sides", found=expression.code))
