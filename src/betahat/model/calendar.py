"""The rhythm of a series of dates, and the dates that continue it."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from betahat.data.blocks import Kind
from betahat.data.cells.periods import spelled_dates
from betahat.design.frame import Frame
from betahat.design.periods import DAY, calendar_step
from betahat.model.horizon import time_of
from betahat.model.model import Model, once
from betahat.numerics.arrays import Values, Vector

_MINUTE, _LATEST = 60_000, 2000


@dataclass(frozen=True)
class Calendar:
    """Dates from `first` to `last`, in days since 1970, mostly `step` apart."""

    first: float
    last: float
    step: int
    unit: str
    """`milliseconds`; `months`, on the day of the last date; `month_ends`; or `numbers`, where
    the dates are whole numbers such as years. `digits`, such as 20230630, cannot be continued."""
    weekdays: str = "1111111"
    """From Monday on, the days that have rows."""
    day: int | None = None
    """For `months` whose dates wander, the usual days after the first of the month."""

    @classmethod
    def of(cls, dates: Vector) -> Self | None:
        """The latest of these distinct and ordered dates decide, and a gap among them does not."""
        if len(dates) < 2:
            return None
        times, ends = _as_times(dates[-_LATEST:]), (float(dates[0]), float(dates[-1]))
        for unit, moved in (("month_ends", times + DAY), ("months", times)):
            months = moved.astype("datetime64[M]")
            within = (moved - months).astype(np.int64)
            if (within == within[0]).all() and within[0] < (28 if unit == "months" else 1) * DAY:
                return cls(*ends, _usual(np.diff(months)), unit)
        if calendar_step(times[:-1].view(np.int64), times[1:].view(np.int64)).unit == "months":
            return cls._wandering(ends, times)
        step, days = _usual(np.diff(times)), np.unique(times.astype("datetime64[D]")).view(np.int64)
        # 1970 began on a Thursday. Three weeks show which days are always left out.
        counts = np.bincount((days + 3) % 7, minlength=7)
        # A step of some days would reach every weekday before it met one again.
        if DAY < step < 7 * DAY and not step % DAY and not counts.all() and counts.max() > 3:
            step = DAY
        has_rows = (counts > 0) | (np.ptp(days) < 20 or not _MINUTE <= step <= DAY)
        return cls(*ends, step, "milliseconds", "".join(map(str, has_rows.astype(int))))

    @classmethod
    def _wandering(cls, ends: tuple[float, float], times: Any) -> Self:
        """Such as each month's last working day."""
        days, months = times.astype("datetime64[D]"), times.astype("datetime64[M]")
        step = _usual(np.diff(months))
        weekdays = "1111100" if np.is_busday(days).all() else "1111111"
        if np.median((months + 1 - days).astype(int)) <= 3:
            return cls(*ends, step, "month_ends", weekdays)
        return cls(*ends, step, "months", weekdays, min(_usual(days - months + 1), 28) - 1)

    def following(self, count: int) -> Any:
        """The next dates, as NumPy's days or, if they have times of day, milliseconds."""
        if self.unit == "numbers":
            return int(self.last) + self.step * np.arange(1, count + 1)
        times = self._from_last(count, 1)
        days = times.astype("datetime64[D]")
        return days if (days == times).all() else times

    def preceding(self, most: int) -> Vector:
        """The latest dates of the series itself, as if it had no gap."""
        if self.unit == "numbers":
            return np.arange(self.last, self.first - 1, -self.step)[:most][::-1]
        days = np.append(self._from_last(most, -1)[::-1].view(np.int64) / DAY, self.last)
        return days[days >= self.first]

    def _from_last(self, count: int, direction: int) -> Any:
        last, step = _as_times(np.array(self.last)), self.step * direction
        if self.unit != "milliseconds":
            day, month = last.astype("datetime64[D]"), last.astype("datetime64[M]")
            at_end, usual = self.unit == "month_ends", day - month if self.day is None else self.day
            firsts = (month + step * np.arange(1, count + 1) + at_end).astype("datetime64[D]")
            days = firsts - 1 if at_end else firsts + usual
            roll: Any = "backward" if at_end else "forward"
            return np.busday_offset(days, 0, roll, self.weekdays) + (last - day)
        skipped = 0 if "0" not in self.weekdays else 7 * (count + DAY // self.step)
        times = last + step * np.arange(1, count + skipped + 1)
        return times[np.is_busday(times.astype("datetime64[D]"), self.weekdays)][:count]


@once
def calendar(model: Model) -> Calendar | None:
    """That of the date along which the model forecasts, if it has one."""
    if (time := time_of(model.design.recipe)) is None:
        return None
    dates = np.unique(np.concatenate(model.training_rows.reduce(partial(_first_and_latest, time))))
    if model.design.recipe.columns[time].kind is Kind.DATE:
        return Calendar.of(dates)
    if len(dates) < 2 or (dates % 1).any():
        return None
    unit = "numbers" if spelled_dates(dates) is None else "digits"
    return Calendar(float(dates[0]), float(dates[-1]), _usual(np.diff(dates[-_LATEST:])), unit)


def _first_and_latest(time: str, frame: Frame) -> list[Vector]:
    dates = np.unique(np.asarray(frame.numbers(time), dtype=float))
    return [dates[:1], dates[-_LATEST:]]


def _as_times(days: Vector) -> Any:
    return np.rint(days * DAY).astype("datetime64[ms]")


def _usual(steps: Values) -> int:
    """The commonest step, or the median one where no step is common."""
    lengths, counts = np.unique(steps.astype(np.int64), return_counts=True)
    median = lengths[counts.cumsum().searchsorted(len(steps) / 2)]
    return max(int(lengths[counts.argmax()] if 3 * counts.max() > len(steps) else median), 1)
