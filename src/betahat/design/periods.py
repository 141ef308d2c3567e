"""Each row's unit and period, and from them the row that lies some periods before it."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from betahat.data.blocks import Column, Kind, Step
from betahat.data.cells.conversion import read_value
from betahat.data.cells.periods import are_unordered_months
from betahat.design.frame import Frame
from betahat.design.levels import occurring
from betahat.errors import DataError
from betahat.messages import Mention, Text
from betahat.numerics.arrays import Indices, Values, Vector

DAY = 86_400_000


class RepeatedPeriod(Exception):
    """Its arguments are two rows that have the same unit and period, and the count of such rows."""


@dataclass(frozen=True, eq=False)
class Periods:
    """The rows that have a unit and a time, sorted by both."""

    size: int
    rows: Indices
    units: Indices
    ticks: Indices
    """The time in the unit of `step`."""
    step: Step

    @classmethod
    def of(cls, units: Indices, times: Vector, is_date: bool, step: Step | None = None) -> Self:
        """A negative unit is a gap. Without a `step`, the times give it."""
        rows = np.flatnonzero((units >= 0) & np.isfinite(times))
        ticks = (np.rint(times[rows].astype(float) * DAY) if is_date else times[rows]).astype(int)
        distinct, ranks = occurring(ticks)
        order = np.argsort(units[rows] * len(distinct) + ranks)
        rows, ticks = rows[order], distinct[ranks[order]]
        units = units[rows]
        follows = np.flatnonzero(units[1:] == units[:-1])
        if step is None:
            step = calendar_step(ticks[follows], ticks[follows + 1]) if is_date else Step(1, "")
        if step.unit == "months":
            ticks = _months(ticks)
        if len(repeats := follows[ticks[follows] == ticks[follows + 1]]):
            pairs = np.sort([rows[repeats], rows[repeats + 1]], axis=0)
            raise RepeatedPeriod(*pairs[:, pairs[0].argmin()].tolist(), len(repeats))
        return cls(len(times), rows, units, ticks, step)

    def before(self, periods: int) -> Indices:
        """For each row, the one of its unit that many steps earlier, or -1."""
        found = np.full(self.size, -1)
        if len(self.rows):
            distinct, ranks = occurring(self.ticks)
            wanted = distinct - periods * self.step.length
            theirs = distinct.searchsorted(wanted).clip(max=len(distinct) - 1)
            keys = self.units * len(distinct) + ranks
            sought = keys + (theirs[ranks] - ranks)
            at = keys.searchsorted(sought).clip(max=len(keys) - 1)
            exists = (distinct[theirs] == wanted)[ranks] & (keys[at] == sought)
            found[self.rows[exists]] = self.rows[at[exists]]
        return found


def times_in(frame: Frame, column: str) -> Values:
    """The cells of a column by which rows are put in order."""
    if are_unordered_months(times := frame.numbers(column)):
        fix = Mention("read_as", f"{column}=date")
        raise DataError(Text("periods.unordered_months", column=column, fix=fix))
    return times


@lru_cache(maxsize=4096)
def first_day(level: str) -> float:
    """Of a level such as 2020-05, 2018Q1 or 2012년; NaN for one that is no period."""
    day = read_value(re.sub(r"^(\d{4}) ?년$", r"\1-01", level), Column("", Kind.DATE))
    return math.nan if day is None else day


def _months(milliseconds: Indices) -> Indices:
    return milliseconds.view("datetime64[ms]").astype("datetime64[M]").view(np.int64)


def _day_of_month(milliseconds: Indices) -> Indices:
    first = _months(milliseconds).view("datetime64[M]").astype("datetime64[ms]").view(np.int64)
    return (milliseconds - first) // DAY


def calendar_step(earlier: Indices, later: Indices) -> Step:
    """The longest step that reaches each of a unit's dates from the one before.

    Dates count as months if they keep their day, or wander as a month's last working day does.
    """
    earlier, later = earlier[earlier < later], later[earlier < later]
    length, months = int(np.gcd.reduce(later - earlier)), _months(later) - _months(earlier)
    if length and months.all():
        at_end = (_day_of_month(earlier + DAY) == 0) & (_day_of_month(later + DAY) == 0)
        keeps_day = (at_end | (_day_of_month(earlier) == _day_of_month(later))).all()
        if keeps_day or length < 25 * DAY <= (later - earlier).min():
            return Step(int(np.gcd.reduce(months)), "months")
    return Step(length or DAY, "milliseconds")
