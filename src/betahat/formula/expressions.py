"""Expressions as small immutable trees. Two are equal when their `code` is."""

import re
from collections.abc import Iterator

from betahat.lazy import cached_property

Setting = float | str | tuple[float, ...] | tuple[str, ...]

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in")
NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"


def quote(name: str) -> str:
    """A column's name as a formula must spell it."""
    if re.fullmatch(r"[^\W\d][\w.]*", name):
        return name
    return f"`{name}`" if name and "`" not in name else f"Q({literal(name)})"


def literal(value: Setting) -> str:
    """A value as a formula must spell it."""
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    if isinstance(value, tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    return repr(value).removesuffix(".0")


class Expression:
    """A piece of a formula. `span` is where it was typed, and `code` is its canonical spelling."""

    def __init__(self, span: tuple[int, int], operands: tuple["Expression", ...] = ()) -> None:
        self.span = span
        self.operands = operands
        self.depth: int = 1 + max((operand.depth for operand in operands), default=0)

    @cached_property
    def code(self) -> str:
        return self._spell()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(part.name for part in self.walk() if isinstance(part, Name)))

    @property
    def raw_columns(self) -> tuple[str, ...]:
        """`columns`, with those of which a lag is taken in place of the lag."""
        parts = (
            part.call.raw_columns if isinstance(part, Shifted) else (part.name,)
            for part in self.walk()
            if isinstance(part, Name)
        )
        return tuple(dict.fromkeys(name for names in parts for name in names))

    @property
    def lags(self) -> tuple[str, ...]:
        """The code of each lag, lead or difference in it."""
        return tuple(part.code for part in self.walk() if isinstance(part, Shifted))

    @property
    def ahead(self) -> int:
        """How many periods after its row the latest value that it reads lies."""
        return max((operand.ahead for operand in self.operands if operand.columns), default=0)

    @cached_property
    def varies(self) -> bool:
        """Whether its value depends on the row."""
        return any(not (part.operands or isinstance(part, Constant)) for part in self.walk())

    def walk(self) -> Iterator["Expression"]:
        """Every part, inner ones first."""
        for operand in self.operands:
            yield from operand.walk()
        yield self

    def _spell(self) -> str:
        return "."

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.code == other.code

    def __hash__(self) -> int:
        return hash(self.code)

    def __repr__(self) -> str:
        return self.code


class Dot(Expression):
    """Every column that is not otherwise used."""


class Name(Expression):
    def __init__(self, name: str, span: tuple[int, int] = (0, 0)) -> None:
        super().__init__(span)
        self.name = name

    def _spell(self) -> str:
        return quote(self.name)


class Constant(Expression):
    def __init__(self, value: float | str, span: tuple[int, int]) -> None:
        super().__init__(span)
        self.value = value

    def _spell(self) -> str:
        return literal(self.value)


class Chain(Expression):
    """Operands joined from left to right by operators of one precedence."""

    def __init__(
        self, operands: tuple[Expression, ...], operators: tuple[str, ...], span: tuple[int, int]
    ) -> None:
        super().__init__(span, operands)
        self.operators = operators

    def _spell(self) -> str:
        pairs = zip(self.operators, self.operands[1:], strict=True)
        return f"({self.operands[0].code}{''.join(f' {op} {x.code}' for op, x in pairs)})"


class Call(Expression):
    """A call. `-`, `not`, a list (`"list"`) and round brackets (`""`) are stored as calls too."""

    def __init__(
        self,
        function: str,
        operands: tuple[Expression, ...],
        span: tuple[int, int],
        settings: dict[str, Setting] | None = None,
    ) -> None:
        super().__init__(span, operands)
        self.function = function
        self.settings = settings or {}

    def _spell(self) -> str:
        parts = [operand.code for operand in self.operands]
        parts += [f"{key}={literal(value)}" for key, value in sorted(self.settings.items())]
        return f"{self.function}({', '.join(parts)})"


class Shifted(Name):
    """`lag`, `lead` or `diff`. Its value comes from other rows, so it is a column of the source."""

    def __init__(self, call: Call) -> None:
        periods = call.settings["periods"]
        inner = call.operands[0].code
        inner = inner[1:-1] if isinstance(call.operands[0], Chain) else inner
        super().__init__(
            f"{call.function}({inner}{f', {literal(periods)}' * (periods != 1)})", call.span
        )
        self.call = call

    @property
    def ahead(self) -> int:
        direction = {"lead": 1, "lag": -1, "diff": 0}[self.call.function]
        return self.call.ahead + direction * int(float(str(self.call.settings["periods"])))

    def _spell(self) -> str:
        return self.name


def typed_value(expression: Expression) -> float | str | None:
    """That of a constant, or of a negative number; `None` for anything else."""
    match expression:
        case Call(function="-", operands=(Constant(value=float(value)),)):
            return -value
    return expression.value if isinstance(expression, Constant) else None
