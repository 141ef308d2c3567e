"""The arguments of `i(year, treated, ref=2016)`."""

from collections.abc import Sequence

from betahat.formula.expressions import Call, Chain, Constant, Expression
from betahat.formula.parser import Misplaced
from betahat.formula.resolver import Resolver, items
from betahat.messages import Text


def read_indicators(
    node: Call, resolver: Resolver
) -> tuple[tuple[Expression, str, str], list[Expression]]:
    """The factor `i(year, ref=2016)` with its text and label, and anything that it multiplies."""
    misuse, typed = Misplaced(node.span[0], Text("events.usage")), resolver.typed
    if not node.operands or _is_setting(node.operands[0]):
        raise misuse
    factor, *rest = node.operands
    by = [rest.pop(0)] if rest and not _is_setting(rest[0]) else []
    if len(rest) > 1:
        raise misuse
    text, label = f"i({', '.join(map(typed, (factor, *rest)))})", f"i({typed(factor)})"
    references = items(rest[0].operands[-1] if _is_keyword(rest[0]) else rest[0]) if rest else ()
    if len(references) > 1:
        if any(isinstance(each, Constant) and isinstance(each.value, str) for each in references):
            raise misuse
        factor, rest = _merged(factor, references), [references[0]]
    call = resolver.resolve(Call("i", (factor, *rest), node.span))
    if not call.columns:
        raise misuse
    return (call, text, label), by


def _merged(factor: Expression, levels: Sequence[Expression]) -> Expression:
    """The numbers, with the first of these levels in place of the others."""

    def combined(left: Expression, operator: str, right: Expression) -> Chain:
        return Chain((left, right), (operator,), factor.span)

    merged = factor
    for level in levels[1:]:
        move = combined(combined(factor, "==", level), "*", combined(levels[0], "-", level))
        merged = combined(merged, "+", move)
    return merged


def _is_keyword(node: Expression) -> bool:
    return isinstance(node, Chain) and node.operators == ("=",)


def _is_setting(node: Expression) -> bool:
    return _is_keyword(node) or not node.columns
