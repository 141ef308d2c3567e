"""A plot as data: panels that hold marks. Every renderer draws from this alone.

Coordinates are numbers. On a date axis they are days since 1970-01-01, and on a category axis
the positions 0, 1, ... of its categories, which run from the left or from the top. NaN is a gap.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from betahat.messages import Text

Label = Text | str
Values = Sequence[float] | NDArray[Any]
Tone = Literal["data", "accent", "ink", "guide"]

SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Axis:
    label: Label = ""
    kind: Literal["number", "count", "ratio", "date", "category", "hidden"] = "number"
    """A count has its ticks at whole numbers. A ratio's coordinates are its natural logarithms."""
    categories: Sequence[Label] = ()
    limits: tuple[float, float] | None = None
    """The range to show, where it is not that of the marks."""


@dataclass(frozen=True, eq=False)
class Mark:
    _: KW_ONLY
    series: Label | None = None
    """Marks of one series share a colour and an entry in the panel's legend."""
    tone: Tone | None = None
    """The colour by role, in place of the series': data, highlight, black, or a grey aid."""


@dataclass(frozen=True, eq=False)
class Points(Mark):
    x: Values
    y: Values
    rows: Sequence[Any] = ()
    """What the user calls the row behind each point."""
    sizes: Values | None = None
    """Relative areas, from 0 to 1."""


@dataclass(frozen=True, eq=False)
class Line(Mark):
    x: Values
    y: Values
    dashed: bool = False
    markers: bool = False


@dataclass(frozen=True, eq=False)
class Band(Mark):
    x: Values
    low: Values
    high: Values


@dataclass(frozen=True, eq=False)
class Intervals(Mark):
    """Dots with error bars. They lie down where the y axis holds categories."""

    at: Values
    estimate: Values
    low: Values
    high: Values


@dataclass(frozen=True, eq=False)
class Rule(Mark):
    """An endless reference line: upright at `x`, or else `y + slope * x`."""

    x: float | None = None
    y: float = 0.0
    slope: float = 0.0


@dataclass(frozen=True, eq=False)
class Annotations(Mark):
    """Short texts beside points, the most important first."""

    x: Values
    y: Values
    texts: Sequence[Label]


@dataclass(frozen=True, eq=False)
class Texts(Mark):
    """Texts centered on their points, each at most this `share` of the panel's width."""

    x: Values
    y: Values
    texts: Sequence[Label]
    share: float = 1.0


@dataclass(frozen=True, eq=False)
class Panel:
    """One pair of axes. Later marks are drawn over earlier ones."""

    x: Axis
    y: Axis
    marks: Sequence[Mark]
    title: Label = ""

    @property
    def sideways(self) -> bool:
        return self.y.kind == "category"

    @property
    def series(self) -> dict[Label, list[Mark]]:
        """The marks of each entry of the legend."""
        found: dict[Label, list[Mark]] = {}
        for mark in self.marks:
            if mark.series is not None:
                found.setdefault(mark.series, []).append(mark)
        return found

    def turned(self, at: Any, across: Any) -> tuple[Any, Any]:
        """Positions and the values at them, as x and y."""
        return (across, at) if self.sideways else (at, across)

    def limits(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """The ranges of x and y that show every mark."""
        reaches = [self._reach(mark) for mark in self.marks]
        x = _limits(self.x, [values for along, _ in reaches for values in along])
        y = _limits(self.y, [values for _, along in reaches for values in along])
        return x, (y[::-1] if self.sideways else y)

    def _reach(self, mark: Mark) -> tuple[list[Values], list[Values]]:
        match mark:
            case Points() | Line() | Annotations() | Texts():
                return [mark.x], [mark.y]
            case Band():
                return [mark.x], [mark.low, mark.high]
            case Rule(x=float() | int() as x):
                return [[x]], []
            case Rule():
                return [], ([] if mark.slope else [[mark.y]])
            case Intervals():
                return self.turned([mark.at], [mark.estimate, mark.low, mark.high])
        return [], []


@dataclass(frozen=True, eq=False)
class Figure:
    panels: Sequence[Panel]
    title: Label = ""
    captions: Sequence[Label] = ()
    """Sentences that say how to read the figure, and what it leaves out."""


def _limits(axis: Axis, reaches: list[Values]) -> tuple[float, float]:
    if axis.limits:
        return axis.limits
    if axis.kind == "category":
        return -0.6, len(axis.categories) - 0.4
    values = np.concatenate([[], *reaches])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
    size = max(abs(low), abs(high))
    # A range that is only rounding error would be blown up into a pattern.
    margin = 0.05 * (high - low) if high - low > 1e-12 * size else 0.05 * size or 1.0
    return low - margin, high + margin
