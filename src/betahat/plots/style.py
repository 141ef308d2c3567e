"""The look that the renderers share."""

from dataclasses import dataclass

import numpy as np

from betahat.messages.lines import harmless
from betahat.plots.figure import Label, Line, Mark, Panel, Points, Rule

INK = "#22272e"
FAINT_INK = "#57606a"
FRAME = "#aab2bb"
GRID = "#eceff2"
BAND_OPACITY = 0.16

_TONES = {"data": "#0072b2", "accent": "#d55e00", "ink": INK, "guide": "#6e7781"}
# Okabe and Ito's colours, which stay apart under every common colour blindness.
_FEW = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#22272e")
# More series than that are told apart by lightness, in their order.
_RAMP = np.array([(50, 20, 100), (40, 100, 160), (30, 160, 135), (130, 195, 70), (235, 180, 20)])
# The lengths of dashes and gaps, in line widths.
_DASHED = (4.0, 2.5)
_PATTERNS = ((), (4.5, 2.0), (1.0, 1.6), (5.0, 1.5, 1.0, 1.5), (2.2, 2.2), (8.0, 2.0), (1.0, 3.5))


@dataclass(frozen=True)
class Dots:
    """Points get smaller and fainter as they crowd. Diameters are in typographic points."""

    diameters: np.ndarray
    opacity: float

    @classmethod
    def of(cls, points: Points) -> "Dots":
        crowding = np.log10(max(len(points.x), 1))
        diameter = np.interp(crowding, [1.3, 3.6], [5.0, 2.4])
        opacity = float(np.interp(crowding, [1.3, 3.6], [0.85, 0.3]))
        if points.sizes is None:
            return cls(np.array([diameter]), opacity)
        areas = np.nan_to_num(np.asarray(points.sizes, dtype=float))
        return cls(np.sqrt(diameter**2 + 320 * areas), opacity)


def colours(panel: Panel) -> dict[Mark, str]:
    """The colour of each mark."""
    series = _coloured_series(panel)
    of_series = dict(zip(series, _palette(len(series)), strict=True))

    def colour(mark: Mark) -> str:
        if mark.series is not None and not mark.tone:
            return of_series[mark.series]
        return _TONES[mark.tone or ("guide" if isinstance(mark, Rule) else "data")]

    return {mark: colour(mark) for mark in panel.marks}


def dashes(line: Line | Rule, panel: Panel) -> tuple[float, ...]:
    """Series that differ in colour also differ in pattern, for black-and-white print."""
    if isinstance(line, Rule) or line.dashed:
        return _DASHED
    series = _coloured_series(panel)
    if line.tone or line.series is None or len(series) > len(_PATTERNS):
        return ()
    return _PATTERNS[series.index(line.series)]


def legend_keys(panel: Panel) -> list[Mark]:
    """The mark that stands for each series: its line, if it has one."""
    return [max(own, key=lambda m: isinstance(m, Line | Rule)) for own in panel.series.values()]


def line_width(line: Line | Rule) -> float:
    return 0.8 if isinstance(line, Rule) or line.tone == "guide" else 1.1 if line.dashed else 1.5


def one_line(text: str) -> str:
    return harmless(" ".join(text.split()))


def shorten(text: str, most: int) -> str:
    """One line of at most this many characters. Names often differ at the end, so that stays."""
    text = one_line(text)
    if len(text) <= most:
        return text
    tail = (most - 1) // 2
    return f"{text[: most - 1 - tail]}…{text[len(text) - tail :]}"


def _coloured_series(panel: Panel) -> list[Label]:
    return [name for name, marks in panel.series.items() if not all(m.tone for m in marks)]


def _palette(count: int) -> list[str]:
    if count <= len(_FEW):
        return list(_FEW[:count])
    steps = np.linspace(0, len(_RAMP) - 1, count)
    channels = [np.interp(steps, range(len(_RAMP)), channel) for channel in _RAMP.T]
    return ["#" + bytes(map(round, rgb)).hex() for rgb in zip(*channels, strict=True)]
