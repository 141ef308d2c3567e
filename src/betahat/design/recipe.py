"""A formula tied to a table's columns, before anything is learned from the rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

from betahat.data.blocks import Column, Kind, Source
from betahat.design.kinds import compared, is_factor, kind_of, level_columns
from betahat.design.options import Options
from betahat.errors import ConditionError, DataError, FormulaError, Note
from betahat.formula import (
    Call,
    Constant,
    Expression,
    Formula,
    Name,
    Term,
    Variable,
    find_column,
    read_condition,
    read_formula,
)
from betahat.formula.functions import BASES, LEARNED
from betahat.lazy import cached_property
from betahat.messages import Text


@dataclass(frozen=True, eq=False)
class Recipe:
    """`columns` are all that a pass reads. In `options`, columns have the data's own spelling."""

    formula: Formula
    options: Options
    columns: Mapping[str, Column]
    condition: Expression | None = None
    complete: tuple[str, ...] = ()
    """Columns outside the formula whose gaps also cost a row: a group, another model's terms."""
    notes: tuple[Note, ...] = ()

    @cached_property
    def factors(self) -> tuple[Variable, ...]:
        return tuple(v for v in self.formula.variables if is_factor(v.expression, self.columns))

    @cached_property
    def numerics(self) -> tuple[Variable, ...]:
        factors = set(self.factors)
        return tuple(v for v in self.formula.variables if v not in factors)

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The columns that a prediction needs."""
        return _columns_of(self.formula.variables)

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The columns in which a gap matters."""
        names = (*self._never_filled, *self.predictors, *self.complete)
        return tuple(dict.fromkeys(names))

    @cached_property
    def fillable(self) -> tuple[str, ...]:
        """The columns whose gaps are imputed."""
        if self.options.missing != "impute":
            return ()
        unfilled = {*self._never_filled, *self.complete}
        return tuple(name for name in self.predictors if name not in unfilled)

    @cached_property
    def plain(self) -> frozenset[str]:
        """The numeric columns that enter [X y] as they are, where a gap shows in the sums."""
        alone = {term.variables[0] for term in self.formula.terms if len(term.variables) == 1}
        variables = [self.formula.response, *(v for v in self.numerics if v in alone)]
        names = {v.expression.name for v in variables if isinstance(v.expression, Name)}
        return frozenset(names - {*self.fillable, *_columns_of(self.factors), self.options.weights})

    @property
    def _never_filled(self) -> tuple[str, ...]:
        roles = (self.options.weights, self.options.cluster)
        return (*self.formula.response.expression.columns, *(n for n in roles if n is not None))

    def keeping(self, terms: Iterable[Term]) -> Self:
        """The recipe of some of the terms, on the same rows."""
        dropped = tuple(name for name in self.required if name not in self.fillable)
        return replace(self, formula=self.formula.keeping(terms), complete=dropped)


def bind(text: str, source: Source, options: Options, complete: Sequence[str] = ()) -> Recipe:
    """Read a formula against the source's columns. `.` leaves out the `complete` ones as well."""
    if not isinstance(text, str):
        raise FormulaError(Text("formula.no_tilde"))
    names, notes = tuple(source.names), []
    roles = {}
    for role in ("weights", "cluster"):
        if (typed := getattr(options, role)) is not None:
            roles[role], found = find_column(typed, names)
            notes += found
    if roles:
        options = replace(options, weights=roles.get("weights"), cluster=roles.get("cluster"))
    formula = read_formula(text, names, (*roles.values(), *complete, *source.left_out))
    notes += formula.notes
    condition = None
    if options.where is not None:
        with _about_condition():
            condition, found = read_condition(str(options.where), names)
        notes += found
    columns = _read_kinds(source, formula, options, condition, complete)
    if formula.has_dot:
        notes += [note for name, note in source.left_out.items() if name not in columns]
    recipe = Recipe(formula, options, columns, condition, tuple(complete), tuple(notes))
    check_kinds(recipe)
    return recipe


def _read_kinds(
    source: Source,
    formula: Formula,
    options: Options,
    condition: Expression | None,
    complete: Sequence[str],
) -> dict[str, Column]:
    expressions = [v.expression for v in (formula.response, *formula.variables)]
    if options.weights is not None:
        expressions.append(Name(options.weights))
    used = dict.fromkeys(name for expression in expressions for name in expression.columns)
    as_levels = level_columns(expressions)
    labels = [name for name in (options.cluster, *complete) if name is not None]
    filtered = condition.columns if condition else ()
    for part in condition.walk() if condition else ():
        if any(isinstance(x, Constant) and isinstance(x.value, str) for x in compared(part)):
            labels += part.columns
    as_levels |= {name for name in labels if name not in used}
    names = list(dict.fromkeys([*used, *labels, *filtered]))
    source.expect(names, as_levels)
    return {name: source.column(name, as_levels=name in as_levels) for name in names}


def check_kinds(recipe: Recipe) -> None:
    """Refuse a recipe whose columns cannot play their parts."""
    formula, columns, weights = recipe.formula, recipe.columns, recipe.options.weights
    response = formula.response.expression
    outermost = response.function if isinstance(response, Call) else None
    if kind_of(response, columns) is Kind.TEXT or outermost in ("C", *BASES):
        raise FormulaError(Text("formula.response_not_numeric", name=formula.response.text))
    if weights is not None and columns[weights].kind in (Kind.TEXT, Kind.DATE):
        raise DataError(Text("fitting.weights_not_numeric", column=weights))
    if not (recipe.numerics or recipe.factors or formula.intercept):
        raise FormulaError(Text("formula.nothing_to_fit"))
    if recipe.condition is not None:
        with _about_condition():
            for part in recipe.condition.walk():
                if isinstance(part, Call) and part.function in LEARNED:
                    raise FormulaError(Text("formula.condition_learns", found=part.code))
            if not recipe.condition.columns or kind_of(recipe.condition, columns) != Kind.BOOLEAN:
                raise FormulaError(Text("formula.needs_truth", part=recipe.options.where))


@contextmanager
def _about_condition() -> Iterator[None]:
    try:
        yield
    except FormulaError as error:
        raise ConditionError(Text("formula.in_condition", problem=error.text)) from None


def _columns_of(variables: Iterable[Variable]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for v in variables for name in v.expression.columns))
