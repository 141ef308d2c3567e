"""A figure drawn by matplotlib, without pyplot and its global state."""

import io
import pathlib
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import AxLine, Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.ticker import FixedFormatter, FixedLocator
from matplotlib.transforms import IdentityTransform

from betahat.messages import Language, render
from betahat.messages.lines import wrap
from betahat.output import replacing
from betahat.plots import style
from betahat.plots.annotations import place_names
from betahat.plots.figure import (
    Annotations,
    Band,
    Figure,
    Intervals,
    Line,
    Mark,
    Panel,
    Points,
    Rule,
    Texts,
)
from betahat.plots.fonts import fit_text, font, lettering, text_width
from betahat.plots.placing import (
    EDGE,
    HEADING,
    LABEL,
    LEADING,
    TICK,
    TICK_GAP,
    PanelLayout,
    lay_out,
)
from betahat.plots.ticks import Ticks

_POINTS_AN_INCH = 72
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


class Drawing(matplotlib.figure.Figure):
    """A matplotlib figure that a notebook shows although pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        return self.to_bytes("png", dpi=110)

    def to_bytes(self, suffix: str, dpi: float) -> bytes:
        buffer = io.BytesIO()
        # Harder compression costs more time than all of the drawing.
        options: dict[str, Any] = {"pil_kwargs": {"compress_level": 3}} if suffix == "png" else {}
        self.savefig(buffer, format=suffix, dpi=dpi, metadata=_UNDATED.get(suffix), **options)
        return buffer.getvalue()

    def write(self, target: pathlib.Path) -> None:
        """Replace a file, whose suffix names the format, once the picture is whole."""
        contents = self.to_bytes(target.suffix.lower()[1:], dpi=200)
        with replacing(target) as draft:
            draft.write_bytes(contents)


def draw(figure: Figure, language: Language) -> Drawing:
    page = lay_out(figure, language)
    inches = (page.width / _POINTS_AN_INCH, page.height / _POINTS_AN_INCH)
    drawing = Drawing(figsize=inches, dpi=150, facecolor="white")
    drawing.set_layout_engine("none")
    paragraph: dict[str, Any] = {"x": EDGE / page.width, "ha": "left", "linespacing": LEADING}
    if page.heading:
        heading = "\n".join(page.heading)
        top = 1 - EDGE / page.height
        drawing.suptitle(heading, y=top, color=style.INK, **paragraph, **lettering(HEADING))
    if page.captions:
        captions = "\n".join(page.captions)
        paragraph |= {"y": (EDGE - 4) / page.height, "va": "bottom", "color": style.FAINT_INK}
        drawing.text(s=captions, **paragraph, **lettering(TICK))
    for layout, left, top in page.layouts:
        box = (
            left / page.width,
            1 - (top + layout.height) / page.height,
            layout.width / page.width,
            layout.height / page.height,
        )
        _draw_panel(drawing.add_axes(box, facecolor="white"), layout, language)
    return drawing


def _draw_panel(axes: Axes, layout: PanelLayout, language: Language) -> None:
    panel = layout.panel
    axes.set_xlim(layout.limits[0])
    axes.set_ylim(layout.limits[1])
    _draw_frame(axes, layout)
    colours = style.colours(panel)
    for order, mark in enumerate(panel.marks):
        if isinstance(mark, Annotations):
            _annotate(axes, mark, layout, language)
        elif isinstance(mark, Texts):
            _write(axes, mark, layout, language)
        for artist in _artists(axes, mark, colours[mark], panel):
            artist.set_zorder(2 + order / len(panel.marks))
    if layout.legend:
        _draw_legend(axes, layout, colours)


def _draw_frame(axes: Axes, layout: PanelLayout) -> None:
    if layout.panel.x.kind == "hidden":
        axes.set_axis_off()
    for side, spine in axes.spines.items():
        spine.set_visible(side in ("left", "bottom"))
        spine.set_edgecolor(style.FRAME)
        spine.set_linewidth(0.6)
    axes.set_axisbelow(True)
    _draw_ticks(axes.xaxis, layout.x_ticks, grid=layout.panel.sideways)
    _draw_ticks(axes.yaxis, layout.y_ticks, grid=True)
    # Given their places, matplotlib does not measure every tick to find them.
    axes.set_xlabel(layout.x_label, color=style.INK, **lettering(LABEL))
    axes.xaxis.set_label_coords(0.5, -layout.below_ticks / layout.height)
    axes.set_ylabel(layout.y_label, color=style.INK, **lettering(LABEL))
    axes.yaxis.set_label_coords((LABEL * 1.2 - layout.left) / layout.width, 0.5)
    top = 1 + layout.legend_height / layout.height
    title = axes.set_title(
        layout.title, loc="center", pad=6, y=top, color=style.INK, **lettering(layout.title_size)
    )
    title.set_x(0)
    title.set_horizontalalignment("left")


def _draw_ticks(axis: Axis, ticks: Ticks, *, grid: bool) -> None:
    axis.set_tick_params(
        length=0 if grid else 2,
        width=0.6,
        pad=TICK_GAP if grid else TICK_GAP - 1,
        color=style.FRAME,
        labelcolor=style.FAINT_INK,
        labelrotation=90 if ticks.turned else 0,
        gridOn=grid,
        grid_color=style.GRID,
        grid_linewidth=0.6,
    )
    axis.set_major_locator(FixedLocator(ticks.at))
    axis.set_major_formatter(FixedFormatter(ticks.labels))
    # Ticks are made when they are drawn, with the first one's font but not its way with a `$`.
    for tick in axis.get_major_ticks(len(ticks.at) if "$" in "".join(ticks.labels) else 1):
        tick.label1.set_fontproperties(font(TICK))
        tick.label1.set_parse_math(False)
        tick.label1.set_usetex(False)


def _artists(axes: Axes, mark: Mark, colour: str, panel: Panel) -> list[Artist]:
    match mark:
        case Points():
            dots = style.Dots.of(mark)
            cloud = PathCollection(
                [Path.circle(radius=0.5)],
                sizes=dots.diameters**2,
                offsets=np.column_stack([mark.x, mark.y]),
                offset_transform=axes.transData,
                transform=IdentityTransform(),
                facecolors=[to_rgba(colour, dots.opacity)],
                # With "none", matplotlib draws each circle afresh, where it could stamp one.
                edgecolors=[(0.0, 0.0, 0.0, 0.0)],
                linewidths=0,
            )
            return [axes.add_collection(cloud, autolim=False)]
        case Line():
            return [axes.add_line(Line2D(mark.x, mark.y, **_stroke(mark, colour, panel)))]
        case Rule(x=None) if mark.slope:
            through = AxLine((0, mark.y), None, mark.slope, **_stroke(mark, colour, panel))
            return [axes.add_line(through)]
        case Rule(x=None):
            return [axes.axhline(mark.y, **_stroke(mark, colour, panel))]
        case Rule(x=float() | int() as x):
            return [axes.axvline(x, **_stroke(mark, colour, panel))]
        case Band():
            fill = to_rgba(colour, style.BAND_OPACITY)
            return [axes.fill_between(mark.x, mark.low, mark.high, facecolor=fill, linewidth=0)]
        case Intervals():
            # One line with gaps draws much faster than a line for each interval.
            ends = np.column_stack([mark.low, mark.high, np.full(len(mark.at), np.nan)]).ravel()
            bars = Line2D(*panel.turned(np.repeat(mark.at, 3), ends), color=colour, linewidth=1.2)
            centres = Line2D(*panel.turned(mark.at, mark.estimate), **_dot(colour))
            return [axes.add_line(bars), axes.add_line(centres)]
    return []


def _stroke(mark: Line | Rule, colour: str, panel: Panel) -> dict[str, Any]:
    dashes = style.dashes(mark, panel)
    return {
        "color": colour,
        "linewidth": style.line_width(mark),
        "linestyle": (0, dashes) if dashes else "-",
        "marker": "o" if isinstance(mark, Line) and mark.markers else "none",
        "markersize": 3.4,
    }


def _dot(colour: str) -> dict[str, Any]:
    return {"color": colour, "linestyle": "none", "marker": "o", "markersize": 3.6}


def _annotate(axes: Axes, mark: Annotations, layout: PanelLayout, language: Language) -> None:
    (x0, x1), (y0, y1) = layout.limits
    texts = [fit_text(render(label, language), TICK, layout.width / 2.5) for label in mark.texts]
    widths = [text_width(text, TICK) for text in texts]
    for i, dx, dy in place_names(layout.panel, mark, widths, TICK, [layout.width], layout.height):
        x, y = mark.x[i] + dx / layout.width * (x1 - x0), mark.y[i] + dy / layout.height * (y1 - y0)
        axes.text(x, y, texts[i], color=style.INK, va="center", **lettering(TICK))


def _write(axes: Axes, mark: Texts, layout: PanelLayout, language: Language) -> None:
    room, ground = mark.share * layout.width, {"facecolor": "white", "linewidth": 0, "pad": 1.5}
    for x, y, label in zip(mark.x, mark.y, mark.texts, strict=True):
        first, *rest = wrap(
            style.one_line(render(label, language)), room, lambda t: text_width(t, LABEL)
        )
        text = "\n".join(fit_text(line, LABEL, room) for line in (first, " ".join(rest)) if line)
        look = {"ha": "center", "va": "center", "bbox": ground, "zorder": 4, **lettering(LABEL)}
        axes.text(x, y, text, color=style.INK, **look)


def _draw_legend(axes: Axes, layout: PanelLayout, colours: dict[Mark, str]) -> None:
    keys: list[Artist] = []
    for mark in style.legend_keys(layout.panel):
        if isinstance(mark, Line | Rule):
            keys.append(Line2D([], [], **_stroke(mark, colours[mark], layout.panel)))
        elif isinstance(mark, Band):
            opacity = 2 * style.BAND_OPACITY
            keys.append(Patch(facecolor=colours[mark], alpha=opacity, linewidth=0))
        else:
            keys.append(Line2D([], [], **_dot(colours[mark])))
    legend = axes.legend(
        keys,
        layout.legend,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=layout.legend_columns,
        prop=font(TICK),
        frameon=False,
        borderpad=0,
        borderaxespad=0.2,
        handlelength=2.8,
        handletextpad=0.5,
        columnspacing=1.2,
        labelspacing=0.25,
    )
    for text in legend.get_texts():
        text.set(color=style.FAINT_INK, parse_math=False, usetex=False)
