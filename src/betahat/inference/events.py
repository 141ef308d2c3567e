"""Event studies: the periods of `i(year, treated, ref=2016)`, and the test of the earlier ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.data.blocks import Kind
from betahat.design.columns import Coding, TermColumns
from betahat.design.constants import ends
from betahat.design.design import Design
from betahat.design.kinds import column_of
from betahat.design.periods import first_day
from betahat.formula import Term
from betahat.formula.functions import is_indicator
from betahat.inference.estimates import FTest, has_errors, unit_rows, wald
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Vector


@dataclass(frozen=True, eq=False)
class EventStudy:
    """The estimable periods of one term, for one level of any factor that they multiply."""

    term: Term
    periods: Coding
    others: Sequence[tuple[Coding, int]]
    """What the periods multiply, as in a coefficient's `parts`."""
    columns: Indices
    times: Vector
    reference: float
    is_date: bool

    @property
    def name(self) -> str:
        return ":".join([self.periods.variable.label, *(c.name(i) for c, i in self.others)])

    def earlier(self, model: Model) -> FTest | None:
        """The test that all periods before the reference have no effect, if there are any."""
        columns = self.columns[self.times < self.reference]
        if not len(columns) or not has_errors(model):
            return None
        return wald(model, unit_rows(model, columns))

    def content(self, model: Model) -> dict[str, Any]:
        test = self.earlier(model)
        own = {"term": self.name, "reference": self.periods.level(-1)}
        return own | {"earlier_periods": test and test.content()}


def event_terms(design: Design) -> Iterator[tuple[TermColumns, Coding]]:
    """The terms whose levels are numbers, dates or periods, and the coding of those."""
    for columns in design.layout:
        for coding in columns.codings:
            if is_indicator(coding.variable.expression):
                kind, days = _kind_of(design, coding), map(first_day, coding.levels or ())
                are_periods = kind is Kind.TEXT and not any(map(math.isnan, days))
                if are_periods or kind in (Kind.NUMBER, Kind.DATE):
                    yield columns, coding


def time_of(design: Design, periods: Coding, index: int) -> float:
    """The period of a coding's column as a number; that of -1 is the reference."""
    column = column_of(periods.variable.expression, design.recipe.columns)
    level = str(periods.level(index))
    if column.kind is Kind.TEXT:
        return first_day(level)
    return float(ends(level, column)[0] if column.kind is Kind.DATE else level)


def _kind_of(design: Design, periods: Coding) -> Kind:
    return column_of(periods.variable.expression, design.recipe.columns).kind


def event_studies(model: Model) -> list[EventStudy]:
    design, found = model.design, []
    for columns, periods in event_terms(design):
        runs: dict[tuple[tuple[Coding, int], ...], dict[int, float]] = {}
        for place, coefficient in enumerate(columns.coefficients, columns.start):
            if model.linear.kept[place] and not model.estimate.unbounded[place]:
                parts = dict(coefficient.parts)
                time = time_of(design, periods, parts.pop(periods))
                runs.setdefault(tuple(parts.items()), {})[place] = time
        reference = time_of(design, periods, -1), _kind_of(design, periods) is not Kind.NUMBER
        for others, run in runs.items():
            places, times = np.array([*run]), np.array([*run.values()])
            found.append(EventStudy(columns.term, periods, others, places, times, *reference))
    return found
