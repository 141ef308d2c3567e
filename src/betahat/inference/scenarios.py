"""The mean response when some predictors are set and the others are averaged over the rows."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from betahat.data.blocks import Block, Cells, Codes, Column, Kind
from betahat.design.columns import TermColumns
from betahat.design.constants import as_number
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.levels import count_codes
from betahat.design.ties import Ties
from betahat.errors import Note
from betahat.formula import Call, Name, Term, Variable, quote
from betahat.formula.functions import CALENDAR, unwrapped
from betahat.inference.estimates import Estimates, mean_responses
from betahat.lazy import cached_property
from betahat.messages import Text, some
from betahat.model.estimator import overridable
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.numerics.arrays import Matrix, Values, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.summaries import Range, Spread
from betahat.passes.states import State

# What can be set: a numeric column, by its name, to numbers; or a factor, to level numbers.
Input = str | Variable
# Equally long vectors, with an entry for each scenario.
Settings = Mapping[Input, Values]


class _RowTotals(NamedTuple):
    design: Vector
    variables: dict[str, Vector]
    columns: dict[str, Any]
    """For text, each level's count. For numbers: `Range`, `Spread` and some of the values."""


@overridable("inference")
def absorbed_inputs(model: Model) -> list[Input]:
    """Those whose own term the absorbed effects hold, as they may that of `v` in `x:v`.

    The coefficients tell how such an input changes the slope of `x`, but not its own effect.
    """
    return []


@dataclass(frozen=True, eq=False)
class Scenarios:
    model: Model

    @property
    def design(self) -> Design:
        return self.model.design

    @property
    def ties(self) -> Ties:
        return self.design.recipe.ties

    @cached_property
    def absorbed(self) -> list[Input]:
        return absorbed_inputs(self.model)

    def reduce(self, work: Callable[[FittedRows], State]) -> State:
        """A pass over the training rows, with every column that can be set."""
        rows = self.model.training_rows.reading(self.ties.columns)
        return replace(self.model, rows=rows).reduce(work)

    def inputs(self, term: Term) -> list[Input]:
        """What a term depends on: `x` for `I(x**2)`, and both `a` and `b` for `I(a * b)`."""
        found: list[Input] = []
        for variable in term.variables:
            sources = [self.providers.get(name) for name in self.ties.behind(variable)]
            is_own = self.design.levels(variable) and (_is_calendar(variable) or None in sources)
            found += [variable] if is_own else [s for s in sources if s is not None]
        return list(dict.fromkeys(found))

    def derived_notes(self, focus: Collection[Input] | None = None) -> list[Note]:
        """A predictor is set alone, even where it shares a column with a score or a `diff`."""
        names = self.ties.behind(*self.design.formula.variables, *self.design.formula.offsets)
        raw = {name: _follows(self.ties.columns[name]) for name in names}
        uses = Counter(name for inputs in raw.values() for name in inputs)
        tied = tuple(name for name, own in raw.items() if any(uses[each] > 1 for each in own))
        if not tied or (focus is not None and set(focus).isdisjoint(tied)):
            return []
        return [Note("marginal_derived", Text("marginal.derived", names=some(tied)), tied)]

    def summary(self, column: str) -> tuple[Range, Spread]:
        ends, spread, _ = self._sums.columns[column]
        return ends, spread

    def is_two_valued(self, column: str) -> bool:
        return len(set(self._sums.columns[column][2])) <= 2

    def means(self, settings: Settings) -> Estimates:
        """The estimate for each row of `settings`."""
        size = len(next(iter(settings.values())))
        rows = np.tile(self._sums.design / self.model.nobs, (size, 1))
        free = {v for v, own in self._inputs.items() if settings.keys().isdisjoint(own)}
        moving = [c for c in self.design.layout if not free.issuperset(c.term.variables)]
        for columns in moving:
            parts = [self._columns(v, settings, size) for v in columns.term.variables]
            rows[:, columns.span] = crossed(columns, parts)
        # In `x:a:b` the mean of a b must be that of `a:b`, or the origin of x would matter.
        joint = [c for c in moving if len(free.intersection(c.term.variables)) > 1]
        for columns, own in zip(joint, self._averaged(joint, free, settings, size), strict=True):
            rows[:, columns.span] = own
        return self.responses(rows, settings)

    def responses(self, rows: Matrix, settings: Settings) -> Estimates:
        """The effects are averaged over the rows, and so must be the variables that they absorb.

        Otherwise the means would follow the origin of `x` in `x:v`. All move by the same amount.
        """
        model, free = self.model, {*self.absorbed} - {*settings}
        held = {v for v, own in self._inputs.items() if own and free.issuperset(own)}
        terms = [c for c in self.design.layout if not held.isdisjoint(c.term.variables)]
        if not terms:
            return mean_responses(model, rows)
        origin = np.asarray(model.estimate.baseline(self.design)[0])
        rows, wanted = rows.copy(), self._averaged(terms, held, {}, 1, weighted=True)
        for columns, own, usual in zip(terms, wanted, self._usual(terms, held), strict=True):
            rows[:, columns.span] += own - usual
            if held.issuperset(columns.term.variables):
                # Such a term is aliased, so that rounding would leave the mean inestimable.
                rows[:, columns.span] = origin[columns.span]
        return mean_responses(model, rows)

    def _usual(self, terms: Sequence[TermColumns], held: set[Variable]) -> list[Matrix]:
        """The columns of these terms where nothing is set."""
        return self._averaged(terms, held, {}, 1)

    def _averaged(
        self,
        terms: Sequence[TermColumns],
        held: set[Variable],
        settings: Settings,
        size: int,
        weighted: bool = False,
    ) -> list[Matrix]:
        """Each term's columns, with the product of its `held` variables averaged over the rows."""
        if not (parts := [_part(columns, held) for columns in terms]):
            return []
        sums = self.model.reduce(partial(_part_sums, parts, weighted))
        means = sums / (self.model.tally.weight if weighted else self.model.nobs)
        found = []
        for whole, part in zip(terms, parts, strict=True):
            variables, widths = zip(*((s.variable, s.width) for s in whole.codings), strict=True)
            shape = np.where([v in held for v in variables], widths, 1)
            own = np.broadcast_to(means[part.span].reshape(shape, order="F"), widths).ravel("F")
            others = [np.where(v in held, 1.0, self._columns(v, settings, size)) for v in variables]
            found.append(crossed(whole, others) * own)
        return found

    @cached_property
    def _inputs(self) -> dict[Variable, list[Input]]:
        return {v: self.inputs(Term((v,))) for v in self.design.formula.variables}

    @cached_property
    def providers(self) -> dict[str, Input]:
        """For each column that can be set, the input that sets it."""
        recipe = self.design.recipe
        providers: dict[str, Input] = {
            name: name
            for name in self.ties.behind(*recipe.numerics)
            if self.ties.columns[name].kind is not Kind.TEXT
        }
        for variable in recipe.factors:
            inner = unwrapped(variable.expression)
            if isinstance(inner, Name) and inner.name not in self.ties.steps:
                providers[inner.name] = variable
        return providers

    @cached_property
    def _sums(self) -> _RowTotals:
        variables = self.design.formula.variables
        mixed = [v for v in variables if len(self.ties.behind(v)) > 1]
        names = [name for name, source in self.providers.items() if source == name]
        names += [*self.ties.behind(*mixed), *self.ties.steps]
        return _RowTotals(*self.reduce(partial(_totals, list(dict.fromkeys(names)))))

    def cells(self, column: str, source: Input, values: Values) -> Cells:
        """The column's cells at these settings of its input."""
        if isinstance(source, str):
            return values
        levels, kind = self.design.levels(source) or (), self.ties.columns[column].kind
        if kind is Kind.TEXT:
            return Codes(values, levels)
        numbers: Values = np.array([as_number(level, kind) for level in levels])[values]
        return numbers

    def _columns(self, variable: Variable, settings: Settings, size: int) -> Matrix:
        """A variable's basis columns, or its share of each level, with a row for each scenario."""
        if variable in settings:
            return self._coded(variable, settings[variable])
        names, cells = self.ties.behind(variable), self._set_cells(variable, settings)
        if not cells or _is_calendar(variable):
            return np.tile(self._sums.variables[variable.code] / self.model.nobs, (size, 1))
        given = {
            name: cells[name] if name in cells else self._typical(name, size) for name in names
        }
        return self._evaluated(variable, given, size)

    def _set_cells(self, variable: Variable, settings: Settings) -> dict[str, Cells]:
        sources = {name: self.providers.get(name) for name in self.ties.behind(variable)}
        return {
            name: self.cells(name, source, settings[source])
            for name, source in sources.items()
            if source is not None and source in settings
        }

    def _evaluated(self, variable: Variable, cells: Mapping[str, Cells], size: int) -> Matrix:
        frame = Frame(self.ties.completed(Block(size, cells), [variable]))
        evaluator = self.design.evaluator(frame, strict=False)
        return self._coded(variable, self.design.value(variable, evaluator))

    def _coded(self, variable: Variable, values: Values) -> Matrix:
        levels = self.design.levels(variable)
        if levels is None:
            return np.atleast_2d(values).T.astype(float)
        return np.where(values[:, None] < 0, np.nan, values[:, None] == np.arange(len(levels)))

    def _typical(self, column: str, size: int) -> Cells:
        """The mean or the commonest level, for a column that shares a variable with a set one."""
        summary = self._sums.columns[column]
        if isinstance(summary, Counter):
            return Codes(
                np.zeros(size, dtype=np.intp), [max(sorted(summary), key=summary.__getitem__)]
            )
        return np.full(size, summary[1].mean)


def crossed(columns: TermColumns, parts: Sequence[Matrix]) -> Matrix:
    """A term's columns, from those of each of its variables with all their levels."""
    coded = [part[:, s.contrast :] for part, s in zip(parts, columns.codings, strict=True)]
    return reduce(_products, coded)


def _part(columns: TermColumns, variables: Collection[Variable]) -> TermColumns:
    """The product of these variables alone, in the first of the term's places."""
    codings = tuple(coding for coding in columns.codings if coding.variable in variables)
    return replace(columns, codings=codings, width=math.prod(coding.width for coding in codings))


def _part_sums(parts: Sequence[TermColumns], weighted: bool, rows: FittedRows) -> Vector:
    weights = np.ones(rows.frame.size) if rows.weights is None or not weighted else rows.weights
    matrix = rows.design.assemble(rows.values, rows.frame.size, only=parts)
    return column_sums(matrix, weights[None], np.zeros(matrix.width)).ravel()


def column_sums(matrix: BlockMatrix, vectors: Matrix, shift: Vector) -> Matrix:
    """Of X - `shift`, weighted by each of the `vectors`."""
    sums: Matrix = np.sum([t.crossed(vectors[:, t.rows]) for t in matrix.tiles(shift)], axis=0)
    return sums


def _is_calendar(variable: Variable) -> bool:
    """A weekday or month is set apart from its date, so that a trend is not drawn as a saw."""
    return any(isinstance(p, Call) and p.function in CALENDAR for p in variable.expression.walk())


def _products(first: Matrix, second: Matrix) -> Matrix:
    """The products of their columns, those of `first` varying fastest."""
    return (second[:, :, None] * first[:, None, :]).reshape(len(first), -1)


def _totals(names: Sequence[str], rows: FittedRows) -> tuple[Any, ...]:
    shift = rows.estimate.linear.shift
    columns = column_sums(rows.matrix, np.ones((1, rows.frame.size)), shift)[0]
    variables: dict[str, Values] = {}
    for code, values in rows.values.items():
        if levels := rows.design.learned.levels.get(code):
            variables[code] = np.bincount(values, minlength=len(levels))
        else:
            variables[code] = np.atleast_2d(values).sum(axis=1, dtype=float)
    summaries: dict[str, Any] = {}
    for name in names:
        if isinstance(cells := rows.frame[name], Codes):
            summaries[name] = Counter(dict(zip(cells.labels, count_codes(cells), strict=True)))
        else:
            # The input of a tied column may have gaps, as a score's item does.
            numbers = cells[~np.isnan(cells)].astype(float, copy=False)
            ends = Range.of(numbers)
            between = numbers[(numbers > ends.low) & (numbers < ends.high)][:1].tolist()
            few = [ends.low, *between, ends.high] if len(numbers) else []
            summaries[name] = ends, Spread.of(numbers), few
    return columns + rows.frame.size * shift, variables, summaries


def _follows(column: Column) -> set[str]:
    """The raw columns whose cells in the same row decide it."""
    if column.lag:
        raw = [(own.name, name) for own in column.lag.inputs for name in _follows(own)]
        # lag(x2) follows lag(x) if x2 is derived from x.
        shifted = {column.name.replace(f"({quote(own)}", f"({quote(name)}") for own, name in raw}
        return shifted.union(name for _, name in raw if column.name.startswith("diff("))
    return {c.name for c in column.derivation.inputs} if column.derivation else {column.name}
