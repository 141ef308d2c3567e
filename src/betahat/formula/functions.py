"""The functions of the formula language, and what each may be given."""

import math
from collections.abc import Collection

from betahat.errors import Note
from betahat.formula.expressions import Call, Chain, Constant, Dot, Expression, Name, Setting, quote
from betahat.formula.names import match, unknown_column
from betahat.formula.parser import Misplaced
from betahat.messages import Text

ELEMENTWISE = ("log", "log1p", "log2", "log10", "exp", "sqrt", "abs", "sin", "cos")
CALENDAR = ("year", "month", "weekday", "hour")
BASES = ("poly", "bs")
LEARNED = ("center", "scale", *BASES)
FUNCTIONS = ("C", "I", "Q", *ELEMENTWISE, *LEARNED, *CALENDAR)

# The settings that follow a function's first argument, in their positional order.
_SETTINGS = {"C": ("ref",), "poly": ("degree",), "bs": ("df", "knots", "degree")}
_LIMITS = {("poly", "degree"): 30, ("bs", "degree"): 10, ("bs", "df"): 200}
_WORDS = {"true": 1.0, "false": 0.0, "pi": math.pi, "np.pi": math.pi}


class Resolver:
    """Turns parsed expressions into ones whose names are columns and whose calls are checked."""

    def __init__(self, text: str, names: Collection[str]) -> None:
        self.text = text
        self.names = dict.fromkeys(names)
        self.notes: list[Note] = []

    def typed(self, node: Expression) -> str:
        return self.text[slice(*node.span)]

    def resolve(self, node: Expression) -> Expression:
        match node:
            case Name():
                return self._column(node.name, node)
            case Dot():
                raise Misplaced(node.span[0], Text("formula.dot_inside"))
            case Chain(operators=("in" | "not in",)):
                members = tuple(map(self._member, _items(node.operands[1])))
                listed = Call("list", members, node.operands[1].span)
                return Chain((self.resolve(node.operands[0]), listed), node.operators, node.span)
            case Chain():
                if node.operators[0] in ":~":
                    found = node.operators[0]
                    raise Misplaced(
                        node.operands[0].span[1], Text("formula.unexpected", found=found)
                    )
                operators = tuple("==" if op == "=" else op for op in node.operators)
                return Chain(tuple(map(self.resolve, node.operands)), operators, node.span)
            case Call():
                return self._call(node)
        return node

    def _column(self, name: str, node: Expression) -> Expression:
        found, notes = match(name, self.names)
        if found is not None:
            self.notes += [note for note in notes if note not in self.notes]
            return Name(found, node.span)
        if name.casefold() in _WORDS:
            return Constant(_WORDS[name.casefold()], node.span)
        self.refuse_unquoted(node.span[0])
        raise Misplaced(node.span[0], unknown_column(name, self.names))

    def refuse_unquoted(self, position: int) -> None:
        """Say so if the fault at `position` lies in a column's name that needed backticks."""
        for name in sorted(self.names, key=len, reverse=True):
            start = self.text.find(name, max(position - len(name), 0), position + len(name))
            if name and start >= 0 and quote(name) != name and self.text[start - 1] not in "`'\"":
                raise Misplaced(start, Text("formula.needs_quotes", name=name, quoted=quote(name)))

    def _call(self, call: Call) -> Expression:
        function = call.function
        first, *rest = call.operands
        if function == "":
            return self.resolve(first)
        if function in ("-", "not"):
            return Call(function, (self.resolve(first),), call.span)
        module, _, bare = function.partition(".")
        if module in ("np", "numpy") and bare in ELEMENTWISE:
            function = bare
        if function not in FUNCTIONS:
            self.refuse_unquoted(call.span[0])
            if self.typed(call)[0] in "([":
                raise Misplaced(call.span[0], Text("formula.unexpected", found=self.typed(call)))
            problem = Text("formula.unknown_function", name=call.function, functions=FUNCTIONS)
            raise Misplaced(call.span[0], problem)
        settings = self._settings(function, rest, call)
        if function == "Q":
            if not (isinstance(first, Constant) and isinstance(first.value, str)):
                raise self._misuse(function, call)
            return self._column(first.value, call)
        return Call(function, (self.resolve(first),), call.span, settings)

    def _settings(self, function: str, given: list[Expression], call: Call) -> dict[str, Setting]:
        keys = _SETTINGS.get(function, ())
        settings: dict[str, Setting] = {}
        for position, argument in enumerate(given):
            key, value = _keyword(argument, keys[position] if position < len(keys) else "")
            if key not in keys or key in settings:
                raise self._misuse(function, argument)
            settings[key] = self._setting(function, key, value)
        if function == "poly":
            settings.setdefault("degree", 1.0)
        if function == "bs":
            degree, df = settings.setdefault("degree", 3.0), settings.get("df")
            too_few = isinstance(df, float) and isinstance(degree, float) and df < degree
            if too_few or {"df", "knots"} <= settings.keys():
                raise self._misuse(function, call)
        return settings

    def _setting(self, function: str, key: str, node: Expression) -> Setting:
        if key == "ref":
            if isinstance(node, Call) and node.function == "Treatment" and len(node.operands) == 1:
                node = _keyword(node.operands[0], "reference")[1]
            return node.name if isinstance(node, Name) else self._member(node).value
        values = [self._member(item).value for item in _items(node)]
        numbers = tuple(sorted(v for v in values if isinstance(v, float) and math.isfinite(v)))
        if len(numbers) == len(values) <= _LIMITS["bs", "df"]:
            if key == "knots":
                return numbers
            if len(numbers) == 1 and numbers[0] in range(1, _LIMITS[function, key] + 1):
                return numbers[0]
        raise self._misuse(function, node)

    def _member(self, node: Expression) -> Constant:
        match node:
            case Constant():
                return node
            case Call(function="-", operands=(Constant(value=float(value)),)):
                return Constant(-value, node.span)
        raise Misplaced(node.span[0], Text("formula.needs_value", found=self.typed(node)))

    def _misuse(self, function: str, node: Expression) -> Misplaced:
        usage = {
            "C": Text("formula.usage_factor"),
            "Q": Text("formula.usage_quote"),
            "poly": Text("formula.usage_poly", limit=_LIMITS["poly", "degree"]),
            "bs": Text("formula.usage_spline", limit=_LIMITS["bs", "df"]),
        }.get(function, Text("formula.usage_one_argument", function=function))
        return Misplaced(node.span[0], usage)


def _items(node: Expression) -> tuple[Expression, ...]:
    listed = isinstance(node, Call) and node.function in ("list", "c", "")
    return node.operands if listed else (node,)


def _keyword(argument: Expression, default: str) -> tuple[str, Expression]:
    match argument:
        case Chain(operators=("=",), operands=(Name(name=key), value)):
            return key, value
    return default, argument
