"""A few round ticks for an axis of a given length."""

import math
from dataclasses import dataclass

import numpy as np

from betahat.messages import Language, render
from betahat.plots.figure import SECONDS_A_DAY, Axis
from betahat.plots.fonts import fit_text, text_width

_CALENDAR = {
    "s": (1, 2, 5, 10, 15, 30),
    "m": (1, 2, 5, 10, 15, 30),
    "h": (1, 2, 3, 6, 12),
    "D": (1, 2, 4, 7, 14),
    "M": (1, 2, 3, 6),
    "Y": (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000),
}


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
        found = _numbers(low, high, most, whole=axis.kind == "count")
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
    least_step = max((high - low) / most, 1 if whole else 0)
    power = math.floor(math.log10(least_step))
    steps = [digit * 10.0**power for digit in (0.5, 1, 2, 5, 10)]
    chosen = next(i for i, step in enumerate(steps) if i and step >= least_step * 0.85)
    at = _multiples(steps[chosen], low, high)
    if len(at) < 2 and not (whole and steps[chosen] <= 1):
        chosen -= 1
        at = _multiples(steps[chosen], low, high)
    power = math.floor(math.log10(steps[chosen]) + 1e-9)
    if -4 <= power <= 5:
        labels = [f"{value:,.{max(0, -power)}f}" for value in at]
    else:
        digits = max(0, math.floor(math.log10(max(-low, high))) - power)
        labels = [
            np.format_float_scientific(value, digits, trim="-", exp_digits=1) if value else "0"
            for value in at
        ]
    return Ticks(at, [label.replace("e+", "e").replace("-", "−") for label in labels])


def _multiples(step: float, low: float, high: float) -> list[float]:
    return [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _dates(low: float, high: float, most: int) -> Ticks:
    ends = (np.array([low, high]) * SECONDS_A_DAY).astype("datetime64[s]")
    for unit, steps in _CALENDAR.items():
        first, last = ends.astype(f"datetime64[{unit}]").astype(int)
        # Years count from 1970, which is no multiple of 20 or 100.
        origin = 1970 if unit == "Y" else 0
        for step in steps:
            if last - first <= step * most:
                counts = np.array(_multiples(step, first + origin + 1, last + origin), int) - origin
                moments = counts.astype(f"datetime64[{unit}]")
                texts = np.datetime_as_string(moments, "m" if unit == "h" else None)
                days = moments.astype("datetime64[s]").astype(int) / SECONDS_A_DAY
                return Ticks(days.tolist(), ["\n".join(t.split("T")[::-1]) for t in texts])
    return Ticks([], [])
