"""The parts of `y ~ x | firm + year | price ~ z`, before any of their names is looked up."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from betahat.errors import FormulaError
from betahat.formula.expressions import Chain, Expression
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


def _between_bars(node: Expression, text: str) -> tuple[Expression, ...]:
    """The parser reads a bar as `or`, which also has other spellings."""
    if isinstance(node, Chain) and all(
        text[a.span[1] : b.span[0]].strip() == "|" for a, b in pairwise(node.operands)
    ):
        return node.operands
    return (node,)
