"""Where everything goes on the page, in points from the top left.

It is all arithmetic on the widths of texts: matplotlib's layout engines draw a figure several
times over to learn the same.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from betahat.messages import Language, render
from betahat.messages.lines import wrap
from betahat.plots.figure import Figure, Panel
from betahat.plots.fonts import fit_text, text_width
from betahat.plots.style import one_line
from betahat.plots.ticks import Ticks, ticks

HEADING, TITLE, LABEL, TICK = 12.5, 10.0, 8.5, 7.5
LEADING = 1.45
EDGE = 12.0
TICK_GAP = 4.0
LEGEND_KEY = 4.6 * TICK
_GUTTER = 16.0
_CATEGORY_HEIGHT = 13.0
_TALLEST = 3000.0


@dataclass(frozen=True)
class PanelLayout:
    """A panel with its texts, and the room that they take around its axes."""

    panel: Panel
    limits: tuple[tuple[float, float], tuple[float, float]]
    x_ticks: Ticks
    y_ticks: Ticks
    title: str
    title_size: float
    x_label: str
    y_label: str
    legend: list[str]
    legend_columns: int
    width: float
    height: float
    left: float

    @property
    def legend_height(self) -> float:
        return math.ceil(len(self.legend) / self.legend_columns) * TICK * LEADING

    @property
    def above(self) -> float:
        return (TITLE * LEADING + 4 if self.title else 4) + self.legend_height

    @property
    def below_ticks(self) -> float:
        return TICK_GAP + self.x_ticks.depth(TICK) + 4

    @property
    def below(self) -> float:
        return self.below_ticks + (LABEL * LEADING if self.x_label else 0)


@dataclass(frozen=True)
class Page:
    width: float
    height: float
    heading: list[str]
    captions: list[str]
    layouts: list[tuple[PanelLayout, float, float]]
    """Each layout with the left and the top of its axes."""


def lay_out(figure: Figure, language: Language) -> Page:
    spans = [2 if len(panel.x.categories) > 14 else 1 for panel in figure.panels]
    cells = sum(spans)
    columns = 1 if len(spans) <= 1 else 2 if cells <= 4 else 3 if cells <= 15 else 4
    if any(panel.sideways for panel in figure.panels):
        columns = min(columns, 2)
    cell_width, height = {1: (460.0, 250.0), 2: (270.0, 170.0)}.get(columns, (215.0, 130.0))
    width = columns * cell_width + (columns - 1) * _GUTTER + 2 * EDGE
    heading = _wrap(render(figure.title, language), HEADING, width - 2 * EDGE)
    top = EDGE + len(heading) * HEADING * LEADING + (4 if heading else 0)
    placed = []
    for row in _rows([min(span, columns) for span in spans], columns):
        layouts = [
            _layout(figure.panels[i], language, span * (cell_width + _GUTTER) - _GUTTER, height)
            for i, span in row
        ]
        top += max(layout.above for layout in layouts)
        left = EDGE
        for layout in layouts:
            placed.append((layout, left + layout.left, top))
            left += layout.left + layout.width + _GUTTER
        top += max(layout.height + layout.below for layout in layouts) + 10
    sentences = " ".join(render(caption, language) for caption in figure.captions)
    captions = _wrap(sentences, TICK, width - 2 * EDGE)
    return Page(width, top + len(captions) * TICK * LEADING + EDGE - 4, heading, captions, placed)


def _rows(spans: Sequence[int], columns: int) -> list[list[tuple[int, int]]]:
    """Each panel, with its span, in the first row that has room for it."""
    rows: list[list[tuple[int, int]]] = [[] for _ in spans]
    for index, span in enumerate(spans):
        next(r for r in rows if sum(s for _, s in r) + span <= columns).append((index, span))
    return [row for row in rows if row]


def _layout(panel: Panel, language: Language, width: float, height: float) -> PanelLayout:
    x_limits, y_limits = panel.limits()
    if panel.sideways:
        wanted = len(panel.y.categories) * _CATEGORY_HEIGHT
        height = min(max(wanted, min(height, 2 * wanted + 20)), _TALLEST)
    y_ticks = ticks(panel.y, y_limits, language, height, TICK, upright=True, room=0.55 * width)
    y_label = fit_text(render(panel.y.label, language), LABEL, height + 24)
    # Narrow ticks get a common allowance, so that the axes of a grid line up.
    left = max(y_ticks.width(TICK), 22) + TICK_GAP + (LABEL * LEADING + 3 if y_label else 0)
    width -= left
    legend = [fit_text(render(name, language), TICK, width - LEGEND_KEY) for name in panel.series]
    entry = LEGEND_KEY + max((text_width(name, TICK) for name in legend), default=0)
    title = render(panel.title, language)
    title_size = max(TICK, TITLE * min(1, 0.99 * width / (text_width(title, TITLE) or 1)))
    return PanelLayout(
        panel=panel,
        limits=(x_limits, y_limits),
        x_ticks=ticks(panel.x, x_limits, language, width, TICK, upright=False, room=90),
        y_ticks=y_ticks,
        title=fit_text(title, title_size, width),
        title_size=title_size,
        x_label=fit_text(render(panel.x.label, language), LABEL, width),
        y_label=y_label,
        legend=legend,
        legend_columns=max(1, int(width // entry)),
        width=width,
        height=height,
        left=left,
    )


def _wrap(text: str, size: float, room: float) -> list[str]:
    lines = wrap(one_line(text), room, lambda words: text_width(words, size))
    # Only a line of one word can still be too long.
    return [line if " " in line else fit_text(line, size, room) for line in lines if line]
