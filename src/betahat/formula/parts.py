"""The parts of `y ~ x | firm + year | price ~ z`, before any of their names is looked up."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from betahat.errors import FormulaError
from betahat.formula.expressions import Call, Chain, Expression
from betahat.formula.parser import Misplaced, parse
from betahat.messages import Text


@dataclass(frozen=True)
class FormulaParts:
    response: Expression
    predictors: Expression
    absorbed: Expression | None = None
    instrumented: Expression | None = None
    instruments: Expression | None = None


@lru_cache(maxsize=64)
def split_formula(text: str) -> FormulaParts:
    tree = parse(text)
    if not (isinstance(tree, Chain) and tree.operators[0] == "~"):
        raise FormulaError(Text("formula.no_tilde"))
    response, right, *after = tree.operands
    predictors, *parts = _between_bars(right, text)
    instruments = [part for each in after for part in _between_bars(each, text)]
    if len(instruments) > 1 or len(parts) - len(instruments) not in (0, 1):
        raise Misplaced([*parts, *instruments][-1].span[0], Text("formula.usage_parts"))
    absorbed = parts[0] if len(parts) > len(instruments) else None
    return FormulaParts(
        response, predictors, absorbed, *(instruments and (parts[-1], *instruments))
    )


def has_parts(text: str) -> bool:
    """Whether a formula has absorbed effects or instruments. One that cannot be read has none."""
    try:
        parts = split_formula(text)
    except (Misplaced, FormulaError):
        return False
    return bool(parts.absorbed or parts.instruments)


def has_random_terms(text: str) -> bool:
    """Whether a formula has a term such as `(1 | g)`. One that cannot be read has none."""
    try:
        predictors = split_formula(text).predictors
    except (Misplaced, FormulaError):
        return False
    parts = predictors.operands if isinstance(predictors, Chain) else (predictors,)
    return any(split_random(part, text) for part in parts)


def split_random(node: Expression, text: str) -> tuple[Expression, str, Expression] | None:
    """What stands before the bar of `(x | g)` or `(x || g)`, the bar, and what stands after."""
    match node:
        case Call(function="", operands=(Chain(operators=("or",), operands=(left, right)),)):
            bar = text[left.span[1] : right.span[0]].strip()
            return (left, bar, right) if bar in ("|", "||") else None
    return None


def _between_bars(node: Expression, text: str) -> tuple[Expression, ...]:
    """The parser reads a bar as `or`, which also has other spellings."""
    if isinstance(node, Chain) and all(
        text[a.span[1] : b.span[0]].strip() == "|" for a, b in pairwise(node.operands)
    ):
        return node.operands
    return (node,)
