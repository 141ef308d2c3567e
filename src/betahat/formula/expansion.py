"""The algebra of terms: sums, crossings and removals, down to an ordered list."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from betahat.errors import FormulaError, Note
from betahat.formula.expressions import Call, Chain, Constant, Dot, Expression, Name, quote
from betahat.formula.indicators import read_indicators
from betahat.formula.parser import Misplaced
from betahat.formula.parts import FormulaParts, split_formula, split_random
from betahat.formula.resolver import Resolver, reading
from betahat.formula.terms import Formula, RandomTerm, Term, Variable
from betahat.messages import Text

MAX_TERMS = 10_000
# Crossings that are tried in expanding one formula, including those that prove to be repeats.
_MAX_WORK = 50 * MAX_TERMS


@lru_cache(maxsize=64)
def read_formula(text: str, names: tuple[str, ...], reserved: tuple[str, ...] = ()) -> Formula:
    """The formula over columns with these `names`; `.` leaves out the `reserved` ones."""
    with reading(text, names) as resolver:
        parts = split_formula(resolver.text)
        return _Expander(resolver, parts.response, reserved).formula(parts)


def read_condition(text: str, names: tuple[str, ...]) -> tuple[Expression, list[Note]]:
    """A row filter such as `hour >= 6 and district != "east"`."""
    with reading(text, names, "filter") as resolver:
        return resolver.resolve(resolver.parse()), resolver.notes


# An ordered set.
_Terms = dict[Term, None]
# A part of a sum, and whether it is added.
_Signed = tuple[bool, Expression]


class _Expander:
    def __init__(self, resolver: Resolver, left: Expression, reserved: tuple[str, ...]) -> None:
        self.resolver = resolver
        self.response = self._variable(left)
        self.not_in_dot = {*reserved, *self.response.expression.raw_columns}
        self.intercept = True
        self.has_dot = False
        self.offsets: list[Variable] = []
        self.work = 0

    def formula(self, parts: FormulaParts) -> Formula:
        absorbed = self._absorbed(parts.absorbed)
        instrumented, instruments = map(self._listed, (parts.instrumented, parts.instruments))
        random, signed = self._without_random(_signed_parts(parts.predictors))
        beyond = (*absorbed, *instrumented, *instruments, *(term.group for term in random))
        self.not_in_dot.update(name for term in beyond for name in term.columns)
        terms = sorted(self._sum(self._without_offsets(signed)), key=_order)
        slopes = [slope for term in random for slope in term.slopes]
        _refuse_two_parts(terms, absorbed, instrumented, instruments)
        if any(self.response.code in term.codes for term in (*terms, *slopes, *beyond)):
            problem = Text("formula.response_as_predictor", name=self.response.text)
            raise FormulaError(problem)
        return Formula(
            self.resolver.text,
            self.response,
            (*terms, *instrumented),
            self.intercept and not absorbed,
            tuple(self.resolver.notes),
            self.has_dot,
            tuple(dict.fromkeys(self.offsets)),
            absorbed=absorbed,
            instrumented=instrumented,
            instruments=instruments,
            random=random,
        )

    def _without_random(
        self, parts: Iterable[_Signed]
    ) -> tuple[tuple[RandomTerm, ...], list[_Signed]]:
        random: list[RandomTerm] = []
        others = []
        for adding, part in parts:
            if adding and (sides := split_random(part, self.resolver.text)):
                random += self._random(*sides)
            else:
                others.append((adding, part))
        return tuple(dict.fromkeys(random)), others

    def _random(self, effects: Expression, bar: str, groups: Expression) -> Iterator[RandomTerm]:
        slopes = tuple(sorted(self._sum(_signed_parts(effects)), key=_order))
        intercept, self.intercept = self.intercept, True
        is_nested = isinstance(groups, Chain) and set(groups.operators) == {"/"}
        variables: list[Variable] = []
        for level in groups.operands if is_nested else (groups,):
            crossed = list(_crossed(level))
            is_named = all(isinstance(each, Name | Call) for each in crossed)
            if self.has_dot or not (is_named and (intercept or slopes)):
                self.resolver.refuse_unquoted(level.span[0])
                raise Misplaced(effects.span[0], Text("mixed.usage"))
            variables += map(self._variable, crossed)
            group = Term(tuple(dict.fromkeys(variables)))
            if bar == "|":
                yield RandomTerm(group, intercept, slopes)
            else:
                yield from [RandomTerm(group, True)] * intercept
                yield from (RandomTerm(group, False, (slope,)) for slope in slopes)

    def _absorbed(self, node: Expression | None) -> tuple[Term, ...]:
        """A lone 0 stands for none."""
        if node is None or (isinstance(node, Constant) and node.value == 0):
            return ()
        terms: _Terms = {}
        for adding, part in _signed_parts(node):
            crossed = list(_crossed(part))
            if not (adding and all(isinstance(each, Name | Call) for each in crossed)):
                self.resolver.refuse_unquoted(part.span[0] - (not adding))
                raise Misplaced(part.span[0], Text("formula.usage_absorbed"))
            terms[Term(tuple(dict.fromkeys(map(self._variable, crossed))))] = None
        return tuple(terms)

    def _listed(self, node: Expression | None) -> tuple[Term, ...]:
        """The instrumented terms or the instruments, among which no dot or intercept stands."""
        if node is None:
            return ()
        parts = list(_signed_parts(node))
        terms = () if any(isinstance(part, Constant) for _, part in parts) else self._sum(parts)
        if self.has_dot or not terms:
            raise Misplaced(node.span[0], Text("formula.usage_parts"))
        return tuple(sorted(terms, key=lambda term: len(term.variables)))

    def _without_offsets(self, parts: Iterable[_Signed]) -> list[_Signed]:
        """Set the offsets aside before any dot is expanded, which leaves their columns out."""
        others = []
        for adding, part in parts:
            if not (isinstance(part, Call) and part.function == "offset"):
                others.append((adding, part))
                continue
            inner = self.resolver.resolve(part.operands[0]) if len(part.operands) == 1 else None
            if not (adding and inner and inner.columns):
                raise Misplaced(part.span[0], Text("formula.usage_offset"))
            text = self.resolver.typed(part.operands[0])
            self.offsets.append(Variable(inner, text, text))
            self.not_in_dot.update(inner.columns)
        return others

    def _sum(self, parts: Iterable[_Signed]) -> _Terms:
        terms: _Terms = {}
        for adding, part in parts:
            if not adding:
                self._refuse_hyphenated(part.span[0] - 1)
            if isinstance(part, Constant) and part.value in (0, 1):
                self.intercept = adding == bool(part.value)
            elif adding:
                terms |= self._terms(part)
                self._limit(len(terms), part)
            else:
                removed = [terms.pop(term, False) is None for term in self._terms(part)]
                if not any(removed):
                    text = Text("formula.nothing_removed", term=self.resolver.typed(part))
                    self.resolver.notes.append(Note("nothing_removed", text))
        return terms

    def _refuse_hyphenated(self, position: int) -> None:
        """Beside a column `Q1`, a bare Q1-1 would silently be Q1 without the intercept."""
        if self.resolver.text[position] == "-":
            self.resolver.refuse_unquoted(position)

    def _terms(self, node: Expression) -> _Terms:
        match node:
            case Call() if split_random(node, self.resolver.text):
                raise Misplaced(node.span[0], Text("mixed.usage"))
            case Dot():
                self.has_dot = True
                free = [name for name in self.resolver.names if name not in self.not_in_dot]
                self._limit(len(free), node)
                return {Term((Variable(Name(n), quote(n), _label(n)),)): None for n in free}
            case Call(function=""):
                return self._sum(_signed_parts(node.operands[0]))
            case Call(function="offset"):
                raise Misplaced(node.span[0], Text("formula.usage_offset"))
            case Call(function="i"):
                return {self._indicators(node): None}
            case Chain(operators=("**",)):
                return self._power(node)
            case Chain() if set(node.operators) <= {"*", ":"}:
                return self._product(node)
        return {Term((self._variable(node),)): None}

    def _indicators(self, node: Call) -> Term:
        """`i(year, treated, ref=2016)` is the term `i(year, ref=2016):treated`."""
        periods, by = read_indicators(node, self.resolver)
        return Term((Variable(*periods), *map(self._multiplier, by)))

    def _multiplier(self, node: Expression) -> Variable:
        """Within i(), a comparison needs no I()."""
        if not isinstance(node, Chain):
            return self._variable(node)
        text = f"I({self.resolver.typed(node)})"
        return Variable(self.resolver.resolve(Call("I", (node,), node.span)), text, text)

    def _product(self, node: Chain) -> _Terms:
        terms = self._crossable(node.operands[0], node)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            right = self._crossable(operand, node)
            if len(terms) == 1 and terms == right:
                raise self._arithmetic(node)
            crossed = self._cross(terms, right, node)
            terms = terms | right | crossed if operator == "*" else crossed
        return terms

    def _power(self, node: Chain) -> _Terms:
        base, exponent = self._crossable(node.operands[0], node), node.operands[1]
        order = exponent.value if isinstance(exponent, Constant) else None
        if len(base) == 1 or not (isinstance(order, float) and order >= 1 and order.is_integer()):
            raise self._arithmetic(node)
        terms = dict(base)
        newest = base
        for _ in range(min(int(order), len(base)) - 1):
            newest = {term: None for term in self._cross(newest, base, node) if term not in terms}
            terms |= newest
            self._limit(len(terms), node)
        return terms

    def _crossable(self, operand: Expression, whole: Chain) -> _Terms:
        """The terms of one side of a crossing, where a number can only be meant as arithmetic."""
        inner = (
            operand.operands[0] if isinstance(operand, Call) and not operand.function else operand
        )
        if any(isinstance(part, Constant) for _, part in _signed_parts(inner)):
            raise self._arithmetic(whole)
        return self._terms(operand)

    def _cross(self, left: _Terms, right: _Terms, node: Expression) -> _Terms:
        crossed: _Terms = {}
        for a in left:
            for b in right:
                extra = tuple(v for v in b.variables if v.code not in a.codes)
                crossed.setdefault(Term(a.variables + extra))
            self.work += len(right) * len(a.variables)
            self._limit(len(crossed), node)
        return crossed

    def _limit(self, count: int, node: Expression) -> None:
        self.work += isinstance(node, Dot) and count
        if count > MAX_TERMS or self.work > _MAX_WORK:
            raise Misplaced(node.span[0], Text("formula.too_many_terms", limit=MAX_TERMS))

    def _variable(self, node: Expression) -> Variable:
        text = self.resolver.typed(node)
        if isinstance(node, Chain) or (
            isinstance(node, Call) and node.function in ("-", "not", "")
        ):
            raise self._arithmetic(node)
        expression = self.resolver.resolve(node)
        if not expression.columns:
            self.resolver.refuse_unquoted(node.span[0])
            raise Misplaced(node.span[0], Text("formula.constant_term", found=text))
        return Variable(expression, text, _label(text))

    def _arithmetic(self, node: Expression) -> Misplaced:
        self.resolver.refuse_unquoted(node.span[0])
        found = self.resolver.typed(node)
        meant = found.replace("^", "**")
        if isinstance(node, Chain) and node.operators == ("**",):
            meant = "**".join(map(self.resolver.typed, node.operands))
        return Misplaced(node.span[0], Text("formula.needs_identity", found=found, meant=meant))


def _order(term: Term) -> int:
    """Main effects come first, and `i(year, treated)` counts as one."""
    calls = [v.expression.function for v in term.variables if isinstance(v.expression, Call)]
    return max(len(term.variables) - ("i" in calls), 1)


def _crossed(node: Expression) -> Iterator[Expression]:
    if isinstance(node, Chain) and node.operators[0] in ("**", ":"):
        for operand in node.operands:
            yield from _crossed(operand)
    else:
        yield node


def _refuse_two_parts(
    terms: Iterable[Term],
    absorbed: Iterable[Term],
    instrumented: Iterable[Term],
    instruments: Iterable[Term],
) -> None:
    """In R's `ivreg`, `y ~ x + price | x + z` names instruments. Here it would absorb them."""
    for term in absorbed:
        if len(term.variables) == 1 and term in terms:
            raise FormulaError(Text("formula.absorbed_predictor", name=term.text))
    for term in instrumented:
        if term in terms or term in instruments:
            raise FormulaError(Text("formula.instrumented_twice", name=term.text))


def _label(name: str) -> str:
    return "`Intercept`" if name == "Intercept" else name


def _signed_parts(node: Expression, adding: bool = True) -> Iterator[_Signed]:
    if isinstance(node, Chain) and node.operators[0] in ("+", "-"):
        for operator, operand in zip(("+", *node.operators), node.operands, strict=True):
            yield from _signed_parts(operand, adding == (operator == "+"))
    elif isinstance(node, Call) and node.function == "-":
        yield from _signed_parts(node.operands[0], not adding)
    else:
        yield adding, node
