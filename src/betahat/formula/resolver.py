"""From a parsed expression to one whose names are columns and whose calls are checked."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

from betahat.errors import Note
from betahat.formula.expressions import (
    COMPARISONS,
    Call,
    Chain,
    Constant,
    Dot,
    Expression,
    Name,
    Setting,
    Shifted,
    quote,
    typed_value,
)
from betahat.formula.functions import ELEMENTWISE, FUNCTIONS, MAX_SPLINE_DF, function_of
from betahat.formula.names import match, unknown_column
from betahat.formula.parser import Misplaced, Unexpected, parse
from betahat.messages import Text

_YEAR = r"(?:19|20)\d\d"
UNQUOTED_DATE = re.compile(rf"{_YEAR}(?:[-/.]\d\d?){{2}}|(?:\d\d?[-/.]){{2}}{_YEAR}|{_YEAR}-[01]\d")
_STATA_OPERATOR = re.compile(r"([ilfd])((?<=[lf])\d+)?\.(.+)", re.IGNORECASE)
_STATA_FUNCTIONS = {"i": "C", "l": "lag", "f": "lead", "d": "diff"}
_RUN_WITH_A_DASH = re.compile(r"(\w+?)\d+-\1\d+")
_ONLY_IN = {"filter": "formula.only_in_filter", "derive": "derive.only_in_derive"}
_WORDS = {"true": 1.0, "false": 0.0, "pi": math.pi, "np.pi": math.pi}


class Resolver:
    def __init__(self, text: str, names: Collection[str], within: str = "formula") -> None:
        """`within` is `formula`, `filter` or `derive`."""
        self.within = within
        self.text = text
        self.names = dict.fromkeys(names)
        self.notes: list[Note] = []

    def parse(self) -> Expression:
        return parse(self.text)

    def typed(self, node: Expression) -> str:
        return self.text[slice(*node.span)]

    def resolve(self, node: Expression) -> Expression:
        match node:
            case Name():
                if self.within == "derive" and self.typed(node) == node.name:
                    # Beside a column Q1, the item Q1-1 would pass for a subtraction.
                    self.refuse_unquoted(node.span[0])
                return self._column(node.name, node)
            case Dot():
                raise Misplaced(node.span[0], Text("formula.dot_inside"))
            case Chain() if node.operators[0] in (*COMPARISONS, "="):
                return self._comparison(node)
            case Chain():
                if node.operators[0] in ":~":
                    raise Unexpected(node.operands[0].span[1], node.operators[0])
                return Chain(tuple(map(self.resolve, node.operands)), node.operators, node.span)
            case Call():
                return self._call(node)
        return node

    def _comparison(self, node: Chain) -> Expression:
        """`6 <= x <= 9` becomes `6 <= x and x <= 9`."""
        operators = ["==" if operator == "=" else operator for operator in node.operators]
        if len(operators) > 1 and {operator[0] for operator in operators} not in ({"<"}, {">"}):
            raise Misplaced(node.span[0], Text("formula.mixed_chain", found=self.typed(node)))
        for part in (item for side in node.operands for item in items(side)):
            if UNQUOTED_DATE.fullmatch(typed := self.typed(part)) and typed not in self.names:
                raise Misplaced(part.span[0], Text("formula.unquoted_date", found=typed))
        if operators[0].endswith("in"):
            left, right = node.operands
            members = tuple(map(self._constant, items(right)))
            sides = [self.resolve(left), Call("list", members, right.span)]
        else:
            sides = [*map(self.resolve, node.operands[:-1]), self._compared(node.operands[-1])]
        pairs = zip(pairwise(sides), operators, strict=True)
        links = tuple(Chain(pair, (operator,), node.span) for pair, operator in pairs)
        return links[0] if len(links) == 1 else Chain(links, ("and",) * len(links[1:]), node.span)

    def _compared(self, node: Expression) -> Expression:
        """In `region = east`, a word that is no column may be a level without its quotes."""
        try:
            return self.resolve(node)
        except Misplaced as fault:
            if not isinstance(node, Name) or self.typed(node) != node.name:
                raise
            text = Text("formula.or_a_value", problem=fault.problem, name=node.name)
            raise Misplaced(fault.position, text) from None

    def _column(self, name: str, node: Expression) -> Expression:
        found, notes = match(name, self.names)
        if found is not None:
            self.notes += [note for note in notes if note not in self.notes]
            return Name(found, node.span)
        if name.casefold() in _WORDS:
            return Constant(_WORDS[name.casefold()], node.span)
        if name == "NA" and self.within == "derive":
            return Constant(math.nan, node.span)
        self.refuse_unquoted(node.span[0])
        text = unknown_column(name, self.names)
        if (stata := _STATA_OPERATOR.fullmatch(name)) and stata[3] in self.names:
            steps = f", {stata[2]}" if stata[2] else ""
            meant = f"{_STATA_FUNCTIONS[stata[1].lower()]}({stata[3]}{steps})"
            text = Text("formula.unknown_column_close", name=name, closest=meant)
        raise Misplaced(node.span[0], text)

    def refuse_unquoted(self, position: int) -> None:
        """Say so if the fault at `position` lies in a column's name that needed backticks."""
        for name in sorted(self.names, key=len, reverse=True):
            start = self.text.find(name, max(position - len(name), 0), position + len(name))
            if name and start >= 0 and quote(name) != name and self.text[start - 1] not in "`'\"":
                raise Misplaced(start, Text("formula.needs_quotes", name=name, quoted=quote(name)))

    def _call(self, call: Call) -> Expression:
        name = call.function
        if name in ("", "-", "not"):
            inner = self.resolve(call.operands[0])
            return Call(name, (inner,), call.span) if name else inner
        module, _, bare = name.partition(".")
        if module in ("np", "numpy") and bare in ELEMENTWISE:
            name = bare
        if name not in FUNCTIONS:
            self.refuse_unquoted(call.span[0])
            raise Misplaced(call.span[0], self._unknown_function(call))
        function = FUNCTIONS[name]
        if function.stands in _ONLY_IN and function.stands != self.within:
            raise Misplaced(call.span[0], Text(_ONLY_IN[function.stands], function=name))
        if name == "recode":
            return self._recode(call)
        arguments, rest = call.operands[: function.arguments], call.operands[function.arguments :]
        if function.takes_items:
            rest = tuple(x for x in call.operands if _keyword(x, "")[0])
            arguments = self.items([x for x in call.operands if not _keyword(x, "")[0]])
        settings = self._settings(name, rest, len(arguments))
        if len(arguments) < function.arguments or not function.allows(**settings):
            raise _misuse(name, call)
        if function.shifts:
            return self._shifted(Call(name, (self.resolve(arguments[0]),), call.span, settings))
        if name != "Q":
            return Call(name, tuple(map(self.resolve, arguments)), call.span, settings)
        if not (isinstance(arguments[0], Constant) and isinstance(arguments[0].value, str)):
            raise _misuse(name, call)
        return self._column(arguments[0].value, call)

    def _shifted(self, call: Call) -> Shifted:
        shifted, position = Shifted(call), call.span[0]
        if self.within == "derive":
            raise Misplaced(position, Text("periods.not_derived", function=call.function))
        if not call.columns:
            raise _misuse(call.function, call)
        for part in call.operands[0].walk():
            if function_of(part).learns or function_of(part).is_factor or part.code == "row()":
                text = Text("periods.inside", found=part.code, function=call.function)
                raise Misplaced(position, text)
        if shifted.name in self.names:
            raise Misplaced(position, Text("periods.name_taken", name=shifted.name))
        return shifted

    def items(self, given: Sequence[Expression]) -> tuple[Expression, ...]:
        """The items of a scale, with `q1:q5` as all the columns from one to the other."""
        found: list[Expression] = []
        for node in given:
            if isinstance(node, Chain) and node.operators == (":",):
                names, ends = list(self.names), [*map(self.resolve, node.operands)]
                places = sorted(names.index(end.name) for end in ends if isinstance(end, Name))
                if len(places) == 2:
                    found += [Name(name, node.span) for name in names[places[0] : places[1] + 1]]
                    continue
            if run := _RUN_WITH_A_DASH.fullmatch(self.typed(node)):
                meant = run[0].replace("-", ":")
                raise Misplaced(node.span[0], Text("derive.dash_in_run", found=run[0], meant=meant))
            found.append(node)
        for item, count in Counter(map(self.resolve, found)).items():
            if count > 1:
                raise Misplaced(item.span[0], Text("derive.item_twice", item=item.code))
        return tuple(found)

    def _recode(self, call: Call) -> Expression:
        """`recode(x, (1, 2) = "low")` has the operands `x in (1, 2)`, `"low"` and `x`."""
        if len(call.operands) < 2:
            raise _misuse("recode", call)
        subject = otherwise = self.resolve(call.operands[0])
        operands, seen = list[Expression](), set[Expression]()
        for rule in call.operands[1:]:
            if not (isinstance(rule, Chain) and rule.operators == ("=",)):
                raise _misuse("recode", rule)
            old, new = rule.operands[0], self._level(rule.operands[1])
            if self.typed(old).lower() == "else":
                # The column's own name asks for what is the default, not for that word.
                is_own = self.typed(rule.operands[1]) == self.typed(call.operands[0])
                otherwise = subject if is_own else new
                continue
            members = tuple(map(self._level, items(old)))
            if seen & {*members} or any(each.code == "nan" for each in members):
                raise _misuse("recode", rule)
            seen.update(members)
            operands += [Chain((subject, Call("list", members, old.span)), ("in",), rule.span), new]
        if not operands:
            raise _misuse("recode", call)
        return Call("recode", (*operands, otherwise), call.span)

    def _level(self, node: Expression) -> Constant:
        """A value, whose quotes may be left out if it is one word."""
        if isinstance(node, Name):
            return Constant(math.nan if node.name == "NA" else node.name, node.span)
        return self._constant(node)

    def _unknown_function(self, call: Call) -> Text:
        if self.typed(call)[0] in "([":
            return Text("formula.unexpected", found=self.typed(call))
        for name, function in FUNCTIONS.items():
            if call.function.casefold() in (name.casefold(), *function.other_names):
                arguments = ", ".join(map(self.typed, call.operands[: function.arguments]))
                meant = f"{name}({arguments}{function.form[1] if function.form else ''})"
                return Text("formula.function_elsewhere", name=call.function, meant=meant)
        return Text("formula.unknown_function", name=call.function, functions=list(FUNCTIONS))

    def _settings(self, name: str, given: Sequence[Expression], count: int) -> dict[str, Setting]:
        parameters = FUNCTIONS[name].parameters
        unnamed = [argument for argument in given if not _keyword(argument, "")[0]]
        if len(unnamed) > 1 and any(each.takes_rest for each in parameters.values()):
            listed = Call("list", tuple(unnamed), unnamed[0].span)
            given = [listed, *(argument for argument in given if argument not in unnamed)]
        in_order, settings = iter(parameters), {}
        for argument in given:
            key, value = _keyword(argument, next(in_order, ""))
            if key not in parameters or key in settings:
                raise _misuse(name, argument)
            settings[key] = self._setting(name, key, value, count)
        return {k: p.default for k, p in parameters.items() if p.default is not None} | settings

    def _setting(self, name: str, key: str, node: Expression, count: int) -> Setting:
        accepts = FUNCTIONS[name].parameters[key].accepts
        if accepts == "level":
            if isinstance(node, Call) and node.function == "Treatment" and len(node.operands) == 1:
                node = _keyword(node.operands[0], "reference")[1]
            return node.name if isinstance(node, Name) else self._constant(node).value
        if accepts == "texts":
            return tuple(str(self._level(item).value).removesuffix(".0") for item in items(node))
        accepts = range(1, count + 1) if accepts == "count" else accepts
        values = [self._constant(item).value for item in items(node)]
        numbers = tuple(sorted(v for v in values if isinstance(v, float) and math.isfinite(v)))
        if len(numbers) == len(values) <= MAX_SPLINE_DF:
            if accepts == "numbers" or (accepts == "rising" and [*numbers] == values):
                return numbers
            if len(numbers) == 1 and (not isinstance(accepts, range) or numbers[0] in accepts):
                return numbers[0]
        raise _misuse(name, node)

    def _constant(self, node: Expression) -> Constant:
        if (value := typed_value(node)) is None:
            raise Misplaced(node.span[0], Text("formula.needs_value", found=self.typed(node)))
        return Constant(value, node.span)


@contextmanager
def reading(text: str, names: Collection[str], within: str = "formula") -> Iterator[Resolver]:
    """A resolver of this text, whose faults become errors that quote it."""
    resolver = Resolver(unicodedata.normalize("NFC", text).strip(), names, within)
    try:
        yield resolver
    except Misplaced as fault:
        try:
            if isinstance(fault, Unexpected):
                resolver.refuse_unquoted(fault.position)
        except Misplaced as cause:
            raise cause.within(resolver.text) from None
        raise fault.within(resolver.text) from None


def items(node: Expression) -> tuple[Expression, ...]:
    """The items of a list in any of its spellings, or else the node alone."""
    listed = isinstance(node, Call) and node.function in ("list", "c", "") and node.operands
    return listed or (node,)


def _misuse(name: str, node: Expression) -> Misplaced:
    usage = FUNCTIONS[name].usage or Text("formula.usage_one_argument", function=name)
    return Misplaced(node.span[0], usage)


def _keyword(argument: Expression, default: str) -> tuple[str, Expression]:
    match argument:
        case Chain(operators=("=",), operands=(Name(name=key), value)):
            return key, value
    return default, argument
