"""A formula tied to a table's columns, before anything is learned from the rows."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from betahat.data.blocks import Column, Kind, Source
from betahat.design.conditions import about_condition
from betahat.design.endogenous import refuse_endogenous
from betahat.design.kinds import is_factor, kind_of, level_columns, matched_by_text
from betahat.design.labelled import as_used
from betahat.design.options import Options
from betahat.design.ties import Ties
from betahat.errors import DataError, FormulaError, Note, OptionError, ResponseError
from betahat.formula import (
    Call,
    Expression,
    Formula,
    Name,
    Term,
    Variable,
    find_column,
    read_condition,
    read_formula,
)
from betahat.formula.functions import BASES, function_of
from betahat.formula.terms import columns_of
from betahat.lazy import cached_property
from betahat.messages import Text

if TYPE_CHECKING:
    from betahat.model.estimator import Estimator


@dataclass(frozen=True)
class Role:
    """A column that a fit reads beside its response and terms. A gap in it costs the row."""

    name: str
    """Of the option that names the column, such as `weights`."""
    column: str
    as_levels: bool = False
    """Whether it only names groups of rows. If not, it must hold numbers."""
    weighs: bool = False
    """Whether a row with 0 here counts for nothing, and so is left out."""


@dataclass(frozen=True, eq=False)
class Recipe:
    """`columns` are all that a pass reads. In `options`, columns have the data's own spelling."""

    formula: Formula
    options: Options
    estimator: "Estimator"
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
        factors = {variable.code for variable in self.factors}
        return tuple(v for v in self.formula.variables if v.code not in factors)

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.formula.predictors

    @cached_property
    def ties(self) -> Ties:
        return Ties.of(self.formula, self.columns)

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
        names = {n for n in self.formula.bare_columns if self.columns[n].kind is not Kind.TEXT}
        roles = (role.column for role in self.roles if not role.as_levels)
        return frozenset(names - {*self.fillable, *columns_of(self.factors), *roles})

    @cached_property
    def roles(self) -> tuple[Role, ...]:
        return _roles(self.options, self.estimator)

    @property
    def _never_filled(self) -> tuple[str, ...]:
        formula = self.formula
        given = columns_of((formula.response, *formula.offsets, *formula.beyond_bars))
        lags = (name for name, column in self.columns.items() if column.lag)
        return (
            *given,
            *(role.column for role in self.roles),
            *(n for n in lags if n in self.predictors),
        )

    def keeping(self, terms: Iterable[Term]) -> Self:
        """The recipe of some of the terms, on the same rows."""
        dropped = tuple(name for name in self.required if name not in self.fillable)
        return replace(self, formula=self.formula.keeping(terms), complete=dropped)


def bind(
    text: str,
    source: Source,
    options: Options,
    estimator: "Estimator",
    complete: Sequence[str] = (),
) -> Recipe:
    """Read a formula against the source's columns. `.` leaves out the `complete` ones as well."""
    if not isinstance(text, str):
        raise FormulaError(Text("formula.no_tilde"))
    names, notes = tuple(source.names), []
    for role in _roles(options, estimator):
        column, found = find_column(role.column, names)
        notes += found
        spelled: dict[str, Any] = {role.name: column}
        if role.name == "cluster":
            spelled[role.name] = [column if c == role.column else c for c in options.clusters]
        if column != role.column and hasattr(options, role.name):
            options = replace(options, **spelled)
        elif column != role.column:
            estimator = replace(estimator, **spelled)
    roles = _roles(options, estimator)
    unit, time = (name and find_column(name, names)[0] for name in (options.unit, options.time))
    options = replace(options, unit=unit, time=time) if time else options
    reserved = *(role.column for role in roles), *filter(None, (unit, time)), *complete
    formula = read_formula(text, names, (*reserved, *source.left_out))
    notes += formula.notes
    condition = None
    if options.where is not None:
        with about_condition():
            condition, found = read_condition(str(options.where), names)
        notes += found
    if time is None and (lags := formula.lags + (condition.lags if condition else ())):
        raise OptionError(Text("periods.needs_time", found=lags[0]), "time")
    complete = list(dict.fromkeys([*complete, *filter(None, [time])]))
    columns = _read_kinds(source, formula, roles, condition, complete)
    if time:
        columns[time] = time_column(source, time)
    costly = _complete_in_search(options, names)
    discarded = [name for each in costly for name in each.columns]
    complete = list(dict.fromkeys([*complete, *discarded]))
    columns |= {n: as_used(source.column(n), costly) for n in discarded if n not in columns}
    if formula.has_dot:
        notes += [note for name, note in source.left_out.items() if name not in columns]
    recipe = Recipe(formula, options, estimator, columns, condition, tuple(complete), tuple(notes))
    check_kinds(recipe)
    refuse_endogenous(formula, columns)
    return recipe


def _complete_in_search(options: Options, names: tuple[str, ...]) -> list[Expression]:
    """The discarded columns whose gaps cost a search rows. Data that lacks them is other data."""
    if options.missing == "drop" and (listed := (options.searched or {}).get("complete")):
        with suppress(FormulaError):
            return [read_condition(f"0 + {listed}", names)[0]]
    return []


def time_column(source: Source, name: str) -> Column:
    if (column := source.column(name)).kind is Kind.TEXT:
        raise OptionError(Text("validation.time_is_text", column=name), "time")
    return column


def _roles(options: Options, estimator: "Estimator") -> tuple[Role, ...]:
    weights = [] if options.weights is None else [Role("weights", options.weights, weighs=True)]
    cluster = [Role("cluster", column, as_levels=True) for column in options.clusters]
    return (*weights, *cluster, *estimator.roles())


def _read_kinds(
    source: Source,
    formula: Formula,
    roles: Sequence[Role],
    condition: Expression | None,
    complete: Sequence[str],
) -> dict[str, Column]:
    expressions = [v.expression for v in (formula.response, *formula.variables, *formula.offsets)]
    expressions += [v.expression for term in formula.instruments for v in term.variables]
    grouping = [v.expression for v in formula.grouping]
    expressions += [each for each in grouping if not isinstance(each, Name)]
    expressions += [Name(role.column) for role in roles if not role.as_levels]
    used = dict.fromkeys(name for expression in expressions for name in expression.columns)
    as_levels = level_columns(expressions)
    labels = [*(role.column for role in roles if role.as_levels), *complete]
    labels += [each.name for each in grouping if isinstance(each, Name)]
    filtered = condition.columns if condition else ()
    matched = sorted(matched_by_text(condition)) if condition else ()
    as_levels |= {name for name in (*labels, *matched) if name not in used}
    names = list(dict.fromkeys([*used, *labels, *matched, *filtered]))
    source.expect(names, as_levels)
    columns = {name: source.column(name, as_levels=name in as_levels) for name in names}
    for name in as_levels.intersection(filtered).difference(matched):
        # Periods that name groups can still be put in order by the filter.
        with suppress(DataError):
            if (plain := source.column(name)).kind is Kind.DATE or plain.unit:
                columns[name] = plain
    filters = [condition] if condition else []
    columns = {n: as_used(own, expressions, filters, n in labels) for n, own in columns.items()}
    # No prediction depends on a column that only filters, so its codes are no reason to refuse.
    columns |= {n: replace(columns[n], only_words=False) for n in filtered if n not in used}
    if isinstance(response := formula.response.expression, Name):
        # Beside a yes and a no, a non-answer is a gap and not a third outcome.
        own = columns[response.name]
        if own.unanswered and len(set(own.order) - set(own.unanswered)) == 2:
            columns[response.name] = replace(own, kept=())
    return columns


def check_kinds(recipe: Recipe) -> None:
    """Refuse a recipe whose columns cannot play their parts."""
    formula, columns = recipe.formula, recipe.columns
    response = formula.response.expression
    outermost = response.function if isinstance(response, Call) else None
    has_levels = kind_of(response, columns) is Kind.TEXT or outermost in ("C", "i")
    if outermost in BASES or (has_levels and not recipe.estimator.takes_levels):
        raise ResponseError(Text("formula.response_not_numeric", name=formula.response.text))
    if formula.random and not recipe.estimator.takes_random_terms:
        raise FormulaError(Text("mixed.not_taken", kind=recipe.estimator.kind(recipe)))
    if (formula.absorbed or formula.instruments) and not recipe.estimator.takes_parts:
        raise FormulaError(Text("formula.no_parts", kind=recipe.estimator.kind(recipe)))
    for offset in formula.offsets:
        _check_offset(offset, recipe)
    for role in recipe.roles:
        if not role.as_levels and columns[role.column].kind in (Kind.TEXT, Kind.DATE):
            raise DataError(Text(f"fitting.{role.name}_not_numeric", column=role.column))
    if not (recipe.numerics or recipe.factors or formula.intercept):
        key = "only_absorbed" if formula.absorbed else "nothing_to_fit"
        raise FormulaError(Text(f"formula.{key}"))


def _check_offset(offset: Variable, recipe: Recipe) -> None:
    expression = offset.expression
    learns = any(function_of(part).learns for part in expression.walk())
    is_number = kind_of(expression, recipe.columns) is Kind.NUMBER
    if learns or not is_number or is_factor(expression, recipe.columns):
        raise FormulaError(Text("formula.usage_offset"))
    if not recipe.estimator.takes_offsets:
        rest = f"I({recipe.formula.response.text} - ({offset.text}))"
        kind = recipe.estimator.kind(recipe)
        raise FormulaError(Text("formula.no_offset", kind=kind, response=rest))
