"""A figure as the plain JSON that plotly.js draws."""

import html
from typing import Any

import numpy as np

from betahat.messages import Language, Text, render
from betahat.messages.lines import display_width
from betahat.plots import style
from betahat.plots.annotations import place_names
from betahat.plots.figure import (
    SECONDS_A_DAY,
    Annotations,
    Axis,
    Band,
    Figure,
    Intervals,
    Label,
    Line,
    Mark,
    Panel,
    Points,
    Rule,
    Texts,
    Values,
)

Json = dict[str, Any]

_PIXELS_A_POINT = 1.5
# In points. The page chooses the width, from a phone's to a wide screen's.
_NAME_SIZE, _AXES_WIDTHS, _AXES_HEIGHT = 7.5, (150, 200, 270, 360, 500, 700), 165
# The page declares "Hangul", and serves a font for it where the system has none.
_FAMILY = "Hangul, system-ui, 'Noto Sans KR', 'Apple SD Gothic Neo', 'Malgun Gothic', sans-serif"


def to_plotly(figure: Figure, language: Language = "en") -> Json:
    """`{title, caption, panels: [{title, data, layout}]}`, for a page to arrange as it has room.

    The titles and the caption are plain text. `data` and `layout` go to `Plotly.react`.
    A row's dot has the row's name in `text`, and its number for `row()` in `customdata`.
    """
    return {
        "title": render(figure.title, language),
        "caption": " ".join(render(caption, language) for caption in figure.captions),
        "panels": [_panel(panel, language) for panel in figure.panels],
    }


def _panel(panel: Panel, language: Language) -> Json:
    colours = style.colours(panel)
    groups = {name: str(index) for index, name in enumerate(panel.series)}
    keys = style.legend_keys(panel)
    data, annotations = [], []
    for mark in panel.marks:
        if isinstance(mark, Annotations):
            annotations += _annotations(mark, panel, language)
            continue
        if isinstance(mark, Texts):
            most, look = int(120 * mark.share), {"showarrow": False, "bgcolor": "white"}
            annotations += [
                {"x": float(x), "y": float(y), "text": _escape(text, language, most), **look}
                for x, y, text in zip(mark.x, mark.y, mark.texts, strict=True)
            ]
            continue
        trace = _trace(mark, panel, colours[mark], language) | {"showlegend": mark in keys}
        if mark.series is not None:
            trace |= {"name": _escape(mark.series, language), "legendgroup": groups[mark.series]}
        data.append(trace)
    x_limits, y_limits = panel.limits()
    height = min(100 + 22 * len(panel.y.categories), 6000) if panel.sideways else 320
    layout = {
        "xaxis": _axis(panel.x, x_limits, language, upright=False) | {"showgrid": panel.sideways},
        "yaxis": _axis(panel.y, y_limits, language, upright=True),
        "annotations": annotations,
        "height": height + 20 * min(-(-len(groups) // 2), 6),
        "margin": {"l": 48, "r": 12, "t": 12, "b": 44},
        "font": {"family": _FAMILY, "size": 12, "color": style.INK},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "tracegroupgap": 0},
        "showlegend": bool(groups),
        "hovermode": "closest",
        "barmode": "overlay",
        # A drag must scroll the page on a phone.
        "dragmode": False,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
    }
    return {"title": render(panel.title, language), "data": data, "layout": layout}


def _axis(axis: Axis, limits: tuple[float, float], language: Language, upright: bool) -> Json:
    spec: Json = {
        "title": {"text": _escape(axis.label, language, 48), "standoff": 8},
        "type": {"date": "date", "ratio": "log"}.get(axis.kind, "linear"),
        "range": _coordinates(axis, limits),
        "visible": axis.kind != "hidden",
        "automargin": True,
        "zeroline": False,
        "showline": True,
        "linecolor": style.FRAME,
        "gridcolor": style.GRID,
        "tickfont": {"size": 11, "color": style.FAINT_INK},
        "exponentformat": "e",
        "minexponent": 9 if max(map(abs, limits)) > 1 else 6,
    }
    if axis.kind == "category":
        # Hours and months stand level, and every other one is enough; names are turned to fit.
        is_short = all(len(render(name, language)) <= 2 for name in axis.categories)
        most = 270 if upright else 14 if is_short else 30
        shown = range(0, len(axis.categories), -(-len(axis.categories) // most) or 1)
        spec["tickvals"] = list(shown)
        spec["ticktext"] = [_escape(axis.categories[i], language, 26) for i in shown]
    elif axis.kind == "date":
        # Digits read the same in every language; Plotly's names of months are English.
        days = limits[1] - limits[0]
        spec["tickformat"] = (
            "%Y-%m" if days > 200 else "%Y-%m-%d" if days > 8 else "%H:%M\n%Y-%m-%d"
        )
        # Plotly rounds range / nticks up by as much as 2.5 times, so six leave at least two ticks.
        spec |= {"hoverformat": "%Y-%m-%d %H:%M", "nticks": 6}
    elif axis.kind == "ratio":
        spec |= {"range": [end / np.log(10) for end in limits], "minorloglabels": "complete"}
    elif axis.kind == "count" and abs(limits[1] - limits[0]) < 8:
        spec["dtick"] = 1
    return spec


def _trace(mark: Mark, panel: Panel, colour: str, language: Language) -> Json:
    def at(x: Values, y: Values) -> Json:
        places = {"x": _coordinates(panel.x, x), "y": _coordinates(panel.y, y)}
        return {"type": "scatter", **places, **_hover(mark, panel, language)}

    match mark:
        case Points():
            dots = style.Dots.of(mark)
            sizes = np.round(dots.diameters * _PIXELS_A_POINT, 1).tolist()
            size = sizes[0] if mark.sizes is None else sizes
            marker = {"color": colour, "size": size, "opacity": dots.opacity, "line": {"width": 0}}
            return at(mark.x, mark.y) | {"mode": "markers", "marker": marker}
        case Line():
            mode = "lines+markers" if mark.markers else "lines"
            return at(mark.x, mark.y) | {"mode": mode, "line": _stroke(mark, colour, panel)}
        case Rule():
            ends, heights = panel.limits()
            if mark.x is None:
                heights = (mark.y + mark.slope * ends[0], mark.y + mark.slope * ends[1])
            else:
                ends = (mark.x, mark.x)
            return at(ends, heights) | {"mode": "lines", "line": _stroke(mark, colour, panel)}
        case Band():
            known = np.isfinite(np.add(mark.low, mark.high))
            x, low, high = (np.asarray(v)[known] for v in (mark.x, mark.low, mark.high))
            fill = {"fill": "toself", "fillcolor": colour, "opacity": style.BAND_OPACITY}
            return at(np.r_[x, x[::-1]], np.r_[low, high[::-1]]) | fill | {"mode": "none"}
        case Intervals():
            estimate, low, high = _ends(mark, panel)
            bars = {
                "array": _numbers(high - estimate),
                "arrayminus": _numbers(estimate - low),
                "symmetric": False,
                "color": colour,
                "width": 0,
            }
            look = {"mode": "markers", "marker": {"color": colour, "size": 7}}
            side = "error_x" if panel.sideways else "error_y"
            return at(*panel.turned(mark.at, mark.estimate)) | look | {side: bars}
    raise TypeError(mark)


def _ends(mark: Intervals, panel: Panel) -> np.ndarray:
    """The estimates and both ends, as a reader sees them."""
    ends = np.array([mark.estimate, mark.low, mark.high], dtype=float)
    return np.exp(np.minimum(ends, 700)) if "ratio" in (panel.x.kind, panel.y.kind) else ends


def _stroke(mark: Line | Rule, colour: str, panel: Panel) -> Json:
    width = style.line_width(mark) * _PIXELS_A_POINT
    dashes = ",".join(f"{length * width:.0f}px" for length in style.dashes(mark, panel))
    return {"color": colour, "width": width, "dash": dashes or "solid"}


def _hover(mark: Mark, panel: Panel, language: Language) -> Json:
    """What the pointer shows: a point's row, or else the mark's numbers."""
    if panel.x.kind == "hidden":
        return {"hoverinfo": "skip"}
    x, y = ("%{x}" if panel.x.kind == "date" else "%{x:.5~g}"), "%{y:.5~g}"
    if isinstance(mark, Points) and len(mark.rows):
        before, after = Text("common.row", row="\0").render(language).split("\0")
        where = y if panel.x.kind == "category" else f"{x}, {y}"
        template = f"{before}%{{text}}{after}<br>{where}<extra></extra>"
        return {
            "text": [_escape(str(row), language) for row in mark.rows],
            "customdata": [row if type(row) is int else None for row in mark.rows],
            "hovertemplate": template,
        }
    axis = panel.y if panel.sideways else panel.x
    shows_rows = any(isinstance(m, Points) and len(m.rows) for m in panel.marks)
    match mark:
        case Intervals():
            values = _ends(mark, panel).T
            at, texts = mark.at, [f"{e:.4g} [{low:.4g}, {high:.4g}]" for e, low, high in values]
        case Points() | Line() if not shows_rows:
            at, value = panel.turned(mark.x, mark.y)
            texts = [f"{v:.6g}" for v in value]
        case _:
            return {"hoverinfo": "skip"}
    series = "" if mark.series is None else _escape(mark.series, language) + "<br>"
    if axis.kind == "category":
        names = [_escape(axis.categories[round(position)], language) for position in at]
        texts, x = [f"{name}: {text}" for name, text in zip(names, texts, strict=True)], ""
    else:
        x += ": "
    return {"text": texts, "hovertemplate": f"{series}{x}%{{text}}<extra></extra>"}


def _annotations(mark: Annotations, panel: Panel, language: Language) -> list[Json]:
    names = [style.shorten(render(text, language), 26) for text in mark.texts]
    widths = [0.6 * _NAME_SIZE * display_width(name) for name in names]
    x, y = _coordinates(panel.x, mark.x), _coordinates(panel.y, mark.y)
    return [
        {
            "x": x[i],
            "y": y[i],
            "text": _escape(names[i], language),
            "showarrow": False,
            "xanchor": "left",
            "xshift": round(dx * _PIXELS_A_POINT),
            "yshift": round(dy * _PIXELS_A_POINT),
            "borderpad": 0,
            "borderwidth": 0,
            "font": {"size": _NAME_SIZE * _PIXELS_A_POINT},
        }
        for i, dx, dy in place_names(panel, mark, widths, _NAME_SIZE, _AXES_WIDTHS, _AXES_HEIGHT)
    ]


def _coordinates(axis: Axis, values: Values) -> list[Any]:
    numbers = np.asarray(values, dtype=float)
    if axis.kind == "ratio":
        return [None if x != x else float(f"{x:.6g}") for x in np.exp(numbers.clip(-700, 700))]
    if axis.kind != "date":
        return _numbers(numbers)
    # Plotly would move a number on a date axis into the browser's time zone.
    moments = np.round(numbers * SECONDS_A_DAY).astype("datetime64[s]")
    return [None if text == "NaT" else text for text in np.datetime_as_string(moments).tolist()]


def _numbers(values: np.ndarray) -> list[float | None]:
    """Strict JSON numbers, to a millionth of their range: more digits would only add bytes."""
    known = np.isfinite(values)
    if known.any() and (spread := np.ptp(values[known])) > 1e-290:
        values = np.round(values, 6 - int(np.floor(np.log10(spread))))
    return [value if ok else None for value, ok in zip(values.tolist(), known, strict=True)]


def _escape(label: Label, language: Language, most: int = 200) -> str:
    """Plotly reads tags, entities, `$` for TeX and `%{` for templates; all become entities."""
    text = html.escape(style.shorten(render(label, language), most), quote=False)
    return text.replace("$", "&#36;").replace("%{", "&#37;{")
