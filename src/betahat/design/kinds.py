"""What kind of value each expression has, and which expressions make no sense for their columns."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from betahat.data.blocks import Column, Kind
from betahat.design.constants import ends
from betahat.errors import FormulaError
from betahat.formula import Call, Chain, Constant, Expression, Name
from betahat.formula.expressions import COMPARISONS, literal, typed_value
from betahat.formula.functions import function_of, unwrapped
from betahat.messages import Text

ORDERINGS = ("<", "<=", ">", ">=")


def kind_of(expression: Expression, columns: Mapping[str, Column]) -> Kind:
    """The kind of an expression's value, or a `FormulaError` where its parts do not go together."""
    match expression:
        case Name():
            return columns[expression.name].kind
        case Constant():
            return Kind.TEXT if isinstance(expression.value, str) else Kind.NUMBER
        case Call(operands=()):
            return columns[expression.code].kind
    parts = compared(expression) or expression.operands
    for part in parts:
        if function_of(part).stands == "outermost":
            raise FormulaError(Text("formula.only_outermost", found=part.code))
    kinds = {part: kind_of(part, columns) for part in parts}
    if function_of(expression).chooses:
        return _chosen_kind(expression, kinds, columns)
    takes, gives = function_of(expression).takes, function_of(expression).gives
    if isinstance(expression, Chain):
        if compared(expression):
            _check_comparison(expression, kinds, columns)
            return Kind.BOOLEAN
        if expression.operators[0] in ("and", "or"):
            takes = gives = Kind.BOOLEAN
    for part, kind in kinds.items():
        if takes is Kind.DATE and kind is not takes:
            raise FormulaError(Text("formula.needs_date", found=expression.code, part=part.code))
        if takes is Kind.BOOLEAN and kind is not takes:
            raise FormulaError(Text("formula.needs_truth", part=part.code))
        if takes is Kind.NUMBER and kind is Kind.TEXT and not column_of(part, columns).codes:
            raise FormulaError(Text("formula.needs_number", found=expression.code, part=part.code))
    return gives or kinds[parts[0]]


def branches(expression: Expression) -> tuple[Expression, ...]:
    """The values among which `ifelse` or `recode` chooses; empty for anything else."""
    operands = expression.operands if function_of(expression).chooses else ()
    return (*operands[1::2], *operands[-1:])


def is_gap(expression: Expression) -> bool:
    return isinstance(expression, Constant) and expression.code == "nan"


def _chosen_kind(
    expression: Expression, kinds: Mapping[Expression, Kind], columns: Mapping[str, Column]
) -> Kind:
    """Labelled columns, and what `recode` leaves as it is, take the kind of the other values."""
    for condition in expression.operands[:-1:2]:
        if kinds[condition] is not Kind.BOOLEAN:
            raise FormulaError(Text("formula.needs_truth", part=condition.code))
    values = [value for value in branches(expression) if not is_gap(value)]
    is_recode = isinstance(expression, Call) and expression.function == "recode"
    firm = [v for v in values if not (column_of(v, columns).codes or (is_recode and v.varies))]
    found = {kinds[value] for value in firm or values}
    return found.pop() if len(found) == 1 else Kind.TEXT if Kind.TEXT in found else Kind.NUMBER


def is_factor(expression: Expression, columns: Mapping[str, Column]) -> bool:
    categorical = kind_of(expression, columns) in (Kind.TEXT, Kind.BOOLEAN)
    return categorical or function_of(expression).is_factor


def compared(expression: Expression) -> tuple[Expression, ...]:
    """A comparison's left side and all that it is compared with; empty for anything else."""
    if not (isinstance(expression, Chain) and expression.operators[0] in COMPARISONS):
        return ()
    left, right = expression.operands
    return (left, *right.operands) if expression.operators[0].endswith("in") else (left, right)


def level_columns(expressions: Iterable[Expression]) -> set[str]:
    """The columns that are used only as `C(x)`."""
    inside: set[str] = set()
    outside: set[str] = set()
    for expression in expressions:
        is_category = isinstance(expression, Call) and expression.function in ("C", "i")
        if is_category and isinstance(expression.operands[0], Name):
            inside.update(expression.columns)
        else:
            outside.update(expression.columns)
    return inside - outside


def column_of(expression: Expression, columns: Mapping[str, Column]) -> Column:
    """The column that an expression is, or else one that has only its kind and precision."""
    if isinstance(inner := unwrapped(expression), Name):
        return columns[inner.name]
    values = [value for value in branches(inner) if not is_gap(value)]
    is_single = any(v.varies for v in values) and all(_is_single(v, columns) for v in values)
    return Column(expression.code, kind_of(expression, columns), single_precision=is_single)


def _is_single(value: Expression, columns: Mapping[str, Column]) -> bool:
    """Whether 32 bits hold it: for a constant, all the digits that were typed."""
    if isinstance(number := typed_value(value), float):
        return abs(number) < 1e38 and float(str(np.float32(number))) == number
    return column_of(value, columns).single_precision


def matched_by_text(condition: Expression) -> set[str]:
    """The columns that a condition tests for equality with quoted text, and for nothing else."""
    uses = Counter(part.name for part in condition.walk() if isinstance(part, Name))
    quoted = set()
    for part in condition.walk():
        if isinstance(part, Chain) and compared(part) and part.operators[0] not in ORDERINGS:
            names = [side.name for side in part.operands if isinstance(side, Name)]
            uses.subtract(names)
            if any(isinstance(x, Constant) and isinstance(x.value, str) for x in compared(part)):
                quoted.update(names)
    return {name for name in quoted if not uses[name]}


def _check_comparison(
    expression: Chain, kinds: dict[Expression, Kind], columns: Mapping[str, Column]
) -> None:
    found, is_ordering = expression.code, expression.operators[0] in ORDERINGS
    subject = next((part for part in kinds if part.varies), None)
    if subject is None:
        raise FormulaError(Text("formula.unlike_sides", found=found))
    kind, others = kinds[subject], [part for part in kinds if part is not subject]
    if kind is Kind.TEXT and is_ordering:
        are_numbers = all(isinstance(typed_value(other), float) for other in others)
        if not (are_numbers and column_of(subject, columns).compares_codes):
            raise FormulaError(Text("formula.text_has_no_order", found=found))
    if not all(_are_comparable(subject, other, kinds, columns) for other in others):
        raise FormulaError(Text("formula.unlike_sides", found=found))
    levels = range(2) if kind is Kind.BOOLEAN else function_of(subject).levels
    for value in [part.value for part in others if isinstance(part, Constant) and levels]:
        if isinstance(levels, range):
            number = ends(value, column_of(subject, columns))[0]
            # A bound may lie just outside, as in hour(d) < 24.
            fits = levels.start - 1 <= number <= levels.stop if is_ordering else number in levels
            shown: object = Text("formula.from_to", low=levels[0], high=levels[-1])
        else:
            fits, shown = value in levels, list(map(literal, levels))
        if not fits:
            values = {"part": subject.code, "value": literal(value), "levels": shown}
            raise FormulaError(Text("formula.never_that_value", **values))


def _are_comparable(
    subject: Expression,
    other: Expression,
    kinds: dict[Expression, Kind],
    columns: Mapping[str, Column],
) -> bool:
    kind, both = kinds[subject], {kinds[subject], kinds[other]}
    if isinstance(other, Constant) and kind is not Kind.TEXT:
        try:
            ends(other.value, column_of(subject, columns))
        except ValueError:
            return False
        return True
    if Kind.TEXT in both:
        is_code = column_of(subject, columns).codes and typed_value(other) is not None
        return bool(is_code) or isinstance(other, Constant) or both == {Kind.TEXT}
    return Kind.DATE not in both or (_is_date(subject, columns) and _is_date(other, columns))


def _is_date(expression: Expression, columns: Mapping[str, Column]) -> bool:
    """Whether it is a date, or a date moved by some days, as `start + 30` is."""
    expression = unwrapped(expression)
    if isinstance(expression, Chain) and expression.operators[0] in ("+", "-"):
        signs = zip(("+", *expression.operators), expression.operands, strict=True)
        return sum(1 if sign == "+" else -1 for sign, x in signs if _is_date(x, columns)) == 1
    return kind_of(expression, columns) is Kind.DATE
