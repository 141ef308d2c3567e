"""A few round ticks for an axis of a given length."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.ticker import MaxNLocator

from betahat.messages import Language, render
from betahat.plots.figure import SECONDS_A_DAY, Axis
from betahat.plots.fonts import fit_text, text_width

# matplotlib knows the years 1 to 9999, and looks for ticks somewhat beyond the ends of an axis.
_DAYS = np.array(["0100", "9000"], dtype="datetime64[D]").astype(float)


@dataclass(frozen=True)
class Ticks:
    at: list[float]
    labels: list[str]
    turned: bool = False

    def width(self, size: float) -> float:
        return max((text_width(label, size) for label in self.labels), default=0.0)

    def depth(self, size: float) -> float:
        """How far the labels hang below a horizontal axis."""
        lines = 1 + max((label.count("\n") for label in self.labels), default=0)
        return self.width(size) if self.turned else 1.25 * size * lines


def ticks(
    axis: Axis,
    limits: tuple[float, float],
    language: Language,
    length: float,
    size: float,
    *,
    upright: bool,
    room: float,
) -> Ticks:
    """`length` is the axis's, and `room` the widest that a category's name may be, in points."""
    if axis.kind == "category":
        names = [render(category, language) for category in axis.categories]
        return _categories(names, length, size, upright=upright, room=room)
    low, high = sorted(limits)
    if axis.kind == "date":
        return _dates(low, high, max(3, int(length / 55)))
    most = max(3, int(length / (30 if upright else 38)))
    while True:
        is_ratio, whole = axis.kind == "ratio", axis.kind == "count"
        found = _ratios(low, high, most) if is_ratio else _numbers(low, high, most, whole=whole)
        if upright or most <= 2 or len(found.at) * (found.width(size) + size) <= length:
            return found
        most -= 1


def _categories(
    names: list[str], length: float, size: float, *, upright: bool, room: float
) -> Ticks:
    slot = length / max(len(names), 1)
    every = math.ceil(1.1 * size / slot)
    labels = [fit_text(name, size, room) for name in names[::every]]
    level = Ticks(list(range(0, len(names), every)), labels)
    return Ticks(level.at, labels, turned=not upright and level.width(size) + 3 > slot * every)


def _numbers(low: float, high: float, most: int, *, whole: bool) -> Ticks:
    locator = MaxNLocator(most + 1, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=2)
    grid = np.asarray(locator.tick_values(low, high))
    at = (grid[(low <= grid) & (grid <= high)] + 0.0).tolist()
    power = math.floor(math.log10(grid[1] - grid[0]) + 0.01)
    if -4 <= power <= 5:
        # Years take no comma.
        comma = "" if power >= 0 and 1500 < low < high < 2500 else ","
        labels = [f"{value:{comma}.{max(0, -power)}f}" for value in at]
    else:
        digits = max(0, math.floor(math.log10(max(-low, high))) - power)
        labels = [
            np.format_float_scientific(value, digits, trim="-", exp_digits=1) if value else "0"
            for value in at
        ]
    return Ticks(at, [label.replace("e+", "e").replace("-", "−") for label in labels])


def _ratios(low: float, high: float, most: int) -> Ticks:
    """Round ratios, at their logarithms."""
    low, high = max(low, -700.0), min(high, 700.0)
    if high - low < 2:
        found = _numbers(math.exp(low), math.exp(high), most, whole=False)
        return Ticks(np.log(found.at).tolist(), found.labels)
    decades = (high - low) / math.log(10)
    digits = (1, 2, 5) if 3 * decades <= most + 1 else (1,)
    every = math.ceil(decades / (most + 1))
    values = [d * 10.0**power for power in range(-300, 301) if not power % every for d in digits]
    values = [value for value in values if low <= math.log(value) <= high]
    return Ticks(np.log(values).tolist(), [f"{value:,g}".replace("-", "−") for value in values])


def _dates(low: float, high: float, most: int) -> Ticks:
    """Labelled in digits, which read the same in every language."""
    calendar: Any = dates
    locator = calendar.AutoDateLocator(UTC, minticks=3, maxticks=max(most, 8))
    # Every second or fourth day would put the end of a month next to the start of the next.
    locator.intervald |= {calendar.DAILY: [1, 7, 14], calendar.MONTHLY: [1, 3, 6]}
    locator.maxticks[calendar.DAILY] = 22
    low, high = np.clip([low, high], *_DAYS).tolist()
    # In less than a few seconds, it would look for microseconds.
    ends = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(d, s) for d, s in ((low, 0), (high, 5)))
    seconds = np.round([t.timestamp() for t in calendar.num2date(locator.tick_values(*ends))])
    seconds = np.unique(
        seconds[(low * SECONDS_A_DAY <= seconds) & (seconds <= high * SECONDS_A_DAY)]
    )
    seconds = seconds[:: -(-len(seconds) // most) or 1]
    moments = seconds.astype("datetime64[s]")
    unit = next(u for u in "YMDms" if (moments.astype(f"datetime64[{u}]") == moments).all())
    texts = moments.astype(f"datetime64[{unit}]").astype(str).tolist()
    return Ticks((seconds / SECONDS_A_DAY).tolist(), ["\n".join(t.split("T")[::-1]) for t in texts])
