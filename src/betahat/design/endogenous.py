"""Terms that are computed from an instrumented one, and so are as endogenous as it is.

Taking `p:w` or `I(p**2)` as exogenous beside an instrumented `p` is the "forbidden regression":
it fits without a sign of trouble, and its coefficients are inconsistent.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, starmap

from betahat.data.blocks import Column
from betahat.design.derivation import Steps
from betahat.design.kinds import is_factor
from betahat.errors import FormulaError
from betahat.formula import Call, Chain, Constant, Expression, Formula, Name, Term, Variable, quote
from betahat.formula.expressions import Shifted
from betahat.formula.terms import columns_of
from betahat.messages import Text, some

# A raw column, and how many periods after the row it is read.
_Cell = tuple[str, int]


def refuse_endogenous(formula: Formula, columns: Mapping[str, Column]) -> None:
    if formula.instruments and (terms := _Endogeneity(formula, columns).terms):
        values = {"names": some([term.text for term in terms]), "count": len(terms)}
        right = with_instrumented(formula, columns).expanded
        raise FormulaError(Text("formula.from_instrumented", formula=right, **values))


def with_instrumented(formula: Formula, columns: Mapping[str, Column]) -> Formula:
    """The formula in which such terms are instrumented too, each with further instruments."""
    endogeneity = _Endogeneity(formula, columns)
    moved = endogeneity.terms
    instrumented = (*formula.instrumented, *moved)
    further = (each for term in moved for each in endogeneity.instruments_of(term))
    return replace(
        formula,
        terms=(*(term for term in formula.exogenous if term not in moved), *instrumented),
        instrumented=instrumented,
        instruments=tuple(dict.fromkeys([*formula.instruments, *further])),
    )


@dataclass(frozen=True, eq=False)
class _Endogeneity:
    formula: Formula
    columns: Mapping[str, Column]

    @property
    def terms(self) -> list[Term]:
        """Those before the bars that are not exogenous."""
        return [term for term in self.formula.exogenous if self._within(term)]

    def instruments_of(self, term: Term) -> list[Term]:
        """`z:w` for `p:w`. For what is not linear in `p`, the instruments' squares and products."""
        suspect = {cell for each in self._within(term) for cell in self._cells(*each.variables)}
        inner = tuple(v for v in term.variables if self._cells(v) & suspect)
        others = tuple(v for v in term.variables if v not in inner)
        # The w of I(p * w).
        names = (n for n in columns_of(inner) if not self.columns[n].lag)
        columns = (Variable(Name(name), quote(name), name) for name in names)
        others += (mixed := tuple(v for v in columns if not self._cells(v) & suspect))
        instruments: Iterable[Term] = self.formula.instruments
        if not mixed and Term(inner) not in self.formula.instrumented:
            instruments = starmap(self._product, combinations_with_replacement(instruments, 2))
        return [Term(tuple(dict.fromkeys(z.variables + others))) for z in instruments]

    def _within(self, term: Term) -> list[Term]:
        """The instrumented terms of which it reads every cell.

        An instrumented `x:w` does not say which of the two is to blame, so each may stand alone.
        """
        own = self._cells(*term.variables)
        return [t for t in self.formula.instrumented if set() < self._cells(*t.variables) <= own]

    def _product(self, first: Term, second: Term) -> Term:
        (z, *others), span = first.variables, (0, 0)
        if others or first != second or is_factor(z.expression, self.columns):
            return Term(first.variables + second.variables)
        square, text = Chain((z.expression, Constant(2.0, span)), ("**",), span), f"I({z.text}**2)"
        return Term((Variable(Call("I", (square,), span), text, text),))

    def _cells(self, *variables: Variable) -> set[_Cell]:
        return {cell for v in variables for cell in _reads(v.expression, self.columns, 0)}


def _reads(part: Expression, columns: Mapping[str, Column], ahead: int) -> Iterator[_Cell]:
    """The cells whose values decide it. Whether a cell is a gap tells nothing of its value."""
    if isinstance(part, Shifted):
        lag, call = columns[part.name].lag, part.call
        inputs = {column.name: column for column in lag.inputs} if lag else columns
        periods = int(float(str(call.settings["periods"])))
        for shift in {"lag": [-periods], "lead": [periods], "diff": [0, -periods]}[call.function]:
            yield from _reads(call.operands[0], inputs, ahead + shift)
    elif isinstance(part, Name) and (derivation := columns[part.name].derivation):
        steps = Steps.of(derivation)
        yield from _through(steps, steps.expressions[derivation.steps[-1][0]], ahead)
    elif isinstance(part, Name):
        yield part.name, ahead
    elif not (isinstance(part, Call) and part.function == "missing"):
        for operand in part.operands:
            yield from _reads(operand, columns, ahead)


def _through(steps: Steps, expression: Expression, ahead: int) -> Iterator[_Cell]:
    for name, shift in _reads(expression, steps.columns, ahead):
        step = steps.expressions.get(name)
        yield from [(name, shift)] if step is None else _through(steps, step, shift)
