"""A formula and its terms, as small immutable values."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from betahat.errors import Note
from betahat.formula.expressions import Expression, Name
from betahat.lazy import cached_property


@dataclass(frozen=True)
class Variable:
    """A column or a function of columns. `text` is as typed; `label` is what tables show."""

    expression: Expression
    text: str = field(compare=False)
    label: str = field(compare=False)

    @cached_property
    def code(self) -> str:
        return self.expression.code


def columns_of(variables: Iterable[Variable]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for v in variables for name in v.expression.columns))


@dataclass(frozen=True, eq=False)
class Term:
    """A product of variables. Their order matters to its label and not to its identity."""

    variables: tuple[Variable, ...]

    @cached_property
    def codes(self) -> frozenset[str]:
        return frozenset(variable.code for variable in self.variables)

    @cached_property
    def label(self) -> str:
        return ":".join(variable.label for variable in self.variables)

    @property
    def text(self) -> str:
        return ":".join(variable.text for variable in self.variables)

    @property
    def joined(self) -> str:
        """As an absorbed effect is written: `region^year`."""
        return "^".join(variable.text for variable in self.variables)

    @property
    def columns(self) -> tuple[str, ...]:
        return columns_of(self.variables)

    def is_margin_of(self, other: "Term") -> bool:
        return self.codes < other.codes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.codes == other.codes

    def __hash__(self) -> int:
        return hash(self.codes)


@dataclass(frozen=True)
class RandomTerm:
    """`(1 + x | g)`: each group has its own intercept and slopes, and these may be correlated."""

    group: Term
    intercept: bool
    slopes: tuple[Term, ...] = ()

    @property
    def text(self) -> str:
        effects = [str(int(self.intercept)), *(term.text for term in self.slopes)]
        return f"({' + '.join(effects)} | {self.group.text})"


@dataclass(frozen=True, eq=False)
class Formula:
    """`text` is what the user wrote; `terms` excludes the intercept."""

    text: str
    response: Variable
    terms: tuple[Term, ...]
    intercept: bool
    notes: tuple[Note, ...] = ()
    has_dot: bool = False
    offsets: tuple[Variable, ...] = ()
    """What stands inside each `offset()`: it is added to the linear predictor as it is."""
    absorbed: tuple[Term, ...] = ()
    """Each has an intercept for every combination of its variables' values, and so replaces it."""
    instrumented: tuple[Term, ...] = ()
    """The last of `terms`."""
    instruments: tuple[Term, ...] = ()
    random: tuple[RandomTerm, ...] = ()
    """`(x || g)` and `(1 | a/b)` each stand for several."""

    @property
    def has_constant(self) -> bool:
        """Whether the model can fit a constant, by its intercept or by absorbed effects."""
        return self.intercept or bool(self.absorbed)

    @property
    def exogenous(self) -> tuple[Term, ...]:
        """The terms before any bar."""
        return self.terms[: len(self.terms) - len(self.instrumented)]

    @cached_property
    def grouping(self) -> tuple[Variable, ...]:
        """The variables that name groups of rows, for absorbed or random effects."""
        terms = *self.absorbed, *(term.group for term in self.random)
        return tuple(v for term in terms for v in term.variables)

    @cached_property
    def beyond_bars(self) -> tuple[Variable, ...]:
        """The variables of the groups and the instruments, which have no coefficients."""
        return *self.grouping, *(v for term in self.instruments for v in term.variables)

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """The predictors, each once."""
        terms = *self.terms, *(slope for term in self.random for slope in term.slopes)
        return tuple({v.code: v for term in terms for v in term.variables}.values())

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The columns that a prediction needs."""
        return columns_of((*self.variables, *self.offsets, *self.grouping))

    @cached_property
    def bare_columns(self) -> frozenset[str]:
        """The columns that are the response or a term, just as they are."""
        alone = (term.variables[0] for term in self.terms if len(term.variables) == 1)
        expressions = (variable.expression for variable in (self.response, *alone))
        return frozenset(each.name for each in expressions if isinstance(each, Name))

    @cached_property
    def lags(self) -> tuple[str, ...]:
        variables = self.response, *self.variables, *self.offsets, *self.beyond_bars
        return tuple(lag for variable in variables for lag in variable.expression.lags)

    @property
    def expanded(self) -> str:
        """The formula with each term written out."""
        return self.written(term.text for term in self.exogenous)

    def written(self, terms: Iterable[str], response: str | None = None) -> str:
        """This formula with other terms before its offsets and bars, or with another response."""
        right = " + ".join(terms if self.has_constant else ["0", *terms]) or "1"
        offsets = "".join(f" + offset({offset.text})" for offset in self.offsets)
        random = "".join(f" + {term.text}" for term in self.random)
        parts = [f"{response or self.response.text} ~ {right}{offsets}{random}"]
        if self.absorbed:
            parts.append(" + ".join(term.joined for term in self.absorbed))
        if self.instruments:
            sides = self.instrumented, self.instruments
            parts.append(" ~ ".join(" + ".join(term.text for term in side) for side in sides))
        return " | ".join(parts)

    def keeping(self, terms: Iterable[Term]) -> "Formula":
        """The formula of some of these terms, in their present order. Instrumented ones stay."""
        wanted = {*terms, *self.instrumented}
        smaller = replace(self, terms=tuple(term for term in self.terms if term in wanted))
        return replace(smaller, text=smaller.expanded)
