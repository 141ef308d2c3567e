"""The grammar that formulas and row conditions share."""

import re
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput

from betahat.errors import FormulaError
from betahat.formula.expressions import NUMBER, Call, Chain, Constant, Dot, Expression, Name
from betahat.messages import Text

MAX_LENGTH = 200_000
MAX_DEPTH = 60

_GRAMMAR = rf"""
    ?start: either (TILDE either)* -> chain
    ?either: both (OR both)* -> chain
    ?both: negation (AND negation)* -> chain
    ?negation: NOT negation -> prefix | sum (COMPARE sum)* -> chain
    ?sum: product (ADD product)* -> chain
    ?product: crossing (MULTIPLY crossing)* -> chain
    ?crossing: signed (COLON signed)* -> chain
    ?signed: ADD signed -> prefix | atom (POWER signed)? -> chain
    ?atom: NUMBER -> number | STRING -> string | NAME -> name | BACKTICKED -> backticked
        | NAME OPEN _items? CLOSE -> call
        | OPEN _items CLOSE -> brackets
        | OPEN_LIST _items CLOSE_LIST -> brackets
    _items: either ("," either)* ","?

    TILDE: "~"
    OR: /\|\|?|(?i:or)(?![\w.])/
    AND: /&&?|(?i:and)(?![\w.])/
    NOT.2: /!(?!=)|(not|(?i:not(?!\s+(and|or|in|not)\b)))(?=\s+[\w`]|\s*\()/
    COMPARE: /[<>=!]=|<>|[<>=≤≥≠≦≧]|(?i:(not\s+)?in)(?![\w.])/
    ADD: /[+-]/
    MULTIPLY: /\*(?!\*)|[\/%]/
    COLON: ":"
    POWER: /\*\*|\^/
    OPEN: "("
    CLOSE: ")"
    OPEN_LIST: "["
    CLOSE_LIST: "]"
    NUMBER.2: /(?>{NUMBER})(?![\w.])/
    NAME: /[\w.]+/
    BACKTICKED: /`[^`]+`/
    STRING: /"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|“[^”]*”|‘[^’]*’/s
    %ignore /\s+/
"""

_SYNONYMS = {"^": "**", "|": "or", "||": "or", "&": "and", "&&": "and", "!": "not"}
_SYNONYMS |= {"≤": "<=", "≦": "<=", "≥": ">=", "≧": ">=", "≠": "!=", "<>": "!="}


class Misplaced(Exception):
    """A fault at a position of the text that is being read."""

    def __init__(self, position: int, problem: Text) -> None:
        super().__init__(position, problem)
        self.position = position
        self.problem = problem

    def within(self, text: str) -> FormulaError:
        """The error that quotes the text around the fault."""
        start, end = max(self.position - 40, 0), self.position + 30
        before = ("..." if start else "") + text[start : self.position]
        after = text[self.position : end] + ("..." if end < len(text) else "")
        excerpt = " ".join(f"{before}»{after}".split())
        return FormulaError(
            Text("formula.at", problem=self.problem, position=self.position + 1, excerpt=excerpt)
        )


class Unexpected(Misplaced):
    """Text that the grammar does not allow. The cause may be a name that needed backticks."""

    def __init__(self, position: int, found: str) -> None:
        super().__init__(position, Text("formula.unexpected", found=found))


def parse(text: str) -> Expression:
    if len(text) > MAX_LENGTH:
        raise FormulaError(Text("formula.too_long", length=len(text), limit=MAX_LENGTH))
    try:
        tree: Any = _parser().parse(text)
    except UnexpectedInput as error:
        if getattr(getattr(error, "token", None), "type", None) == "$END":
            raise Misplaced(len(text), Text("formula.unfinished")) from None
        position = error.pos_in_stream or 0
        found = re.match(r"[\w.]{1,30}|.?", text[position:], re.DOTALL)
        raise Unexpected(position, found[0] if found else "") from None
    assert isinstance(tree, Expression)
    return tree


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Builder(), maybe_placeholders=False)


def _span(first: Token | Expression, last: Token | Expression) -> tuple[int, int]:
    start = first.span[0] if isinstance(first, Expression) else first.start_pos
    end = last.span[1] if isinstance(last, Expression) else last.end_pos
    return start or 0, end or 0


def _shallow(expression: Expression) -> Expression:
    if expression.depth > MAX_DEPTH:
        raise Misplaced(expression.span[0], Text("formula.too_deep", limit=MAX_DEPTH))
    return expression


def _operator(token: Token) -> str:
    return _SYNONYMS.get(token, " ".join(token.lower().split()))


class _Builder(Transformer[Token, Expression]):
    def chain(self, parts: list[Any]) -> Any:
        if len(parts) == 1:
            return parts[0]
        operators = tuple(map(_operator, parts[1::2]))
        return _shallow(Chain(tuple(parts[::2]), operators, _span(parts[0], parts[-1])))

    def prefix(self, parts: list[Any]) -> Expression:
        function = "" if parts[0] == "+" else _operator(parts[0])
        return _shallow(Call(function, (parts[1],), _span(*parts)))

    def call(self, parts: list[Any]) -> Expression:
        return _shallow(Call(str(parts[0]), tuple(parts[2:-1]), _span(parts[0], parts[-1])))

    def brackets(self, parts: list[Any]) -> Expression:
        function = "" if len(parts) == 3 and parts[0] == "(" else "list"
        return _shallow(Call(function, tuple(parts[1:-1]), _span(parts[0], parts[-1])))

    def number(self, parts: list[Token]) -> Expression:
        return Constant(float(parts[0]), _span(parts[0], parts[0]))

    def string(self, parts: list[Token]) -> Expression:
        value = re.sub(r"\\([\\'\"])", r"\1", parts[0][1:-1])
        return Constant(value, _span(parts[0], parts[0]))

    def name(self, parts: list[Token]) -> Expression:
        span = _span(parts[0], parts[0])
        return Dot(span) if parts[0] == "." else Name(str(parts[0]), span)

    def backticked(self, parts: list[Token]) -> Expression:
        return Name(parts[0][1:-1], _span(parts[0], parts[0]))
