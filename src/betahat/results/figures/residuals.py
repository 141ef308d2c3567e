"""The four classic views of the residuals."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Vector
from betahat.numerics.smoothing import Trend
from betahat.numerics.thinning import Cloud
from betahat.plots.figure import Axis, Figure, Line, Mark, Panel, Rule
from betahat.results.figures.subject import Subject

_NAMED = 3
_FITTED = Axis(Text("plots.fitted_value"))
_STANDARDIZED = Axis(Text("plots.standardized_residual"))


def residual_panels(subject: Subject) -> Figure:
    model = subject.model
    clouds, (centre, spread) = model.reduce(_states)
    raw, ordered, scale, leverage = clouds
    is_weighted = model.options.weights is not None

    def smoothed(cloud: Cloud, trend: Trend) -> list[Mark]:
        points, names = subject.scatter(cloud, _NAMED)
        return [points, Line(*trend.curve(), tone="accent"), names]

    residual = Axis(Text("plots.weighted_residual" if is_weighted else "plots.residual"))
    normal = [Rule(slope=1), *subject.scatter(ordered, _NAMED, x=_normal_scores(model, ordered))]
    root = Axis(Text("plots.root_residual"))
    panels = [
        Panel(_FITTED, residual, [Rule(), *smoothed(raw, centre)], Text("plots.against_fitted")),
        Panel(Axis(Text("plots.normal_quantile")), _STANDARDIZED, normal, Text("plots.qq")),
        Panel(_FITTED, root, smoothed(scale, spread), Text("plots.scale_location")),
        _leverage_panel(subject, leverage),
    ]
    captions = [Text("plots.residuals_caption"), *subject.row_captions(clouds)]
    return Figure(panels, Text("plots.residuals"), captions)


def _states(rows: FittedRows) -> tuple[tuple[Cloud, ...], tuple[Trend, ...]]:
    positions, fitted, standardized = rows.frame.positions, rows.fitted, rows.standardized
    # What a perfect fit leaves is rounding error, which has patterns of its own.
    residuals = rows.weighted_residuals * bool(rows.solution.rss)
    sizes = np.abs(standardized)
    roots = np.sqrt(sizes)
    clouds = (
        Cloud.of(positions, fitted, residuals, np.abs(residuals)),
        Cloud.of(positions, standardized, standardized, sizes),
        Cloud.of(positions, fitted, roots, sizes),
        Cloud.of(positions, rows.leverage, standardized, rows.cooks_distance),
    )
    return clouds, (Trend.of(fitted, residuals), Trend.of(fitted, roots))


def _normal_scores(model: Model, cloud: Cloud) -> Vector:
    """The normal quantile of each point's rank among all rows, at R's plotting positions."""
    values, groups, counts = np.unique(cloud.y, return_inverse=True, return_counts=True)
    first = np.cumsum(counts) - counts
    below, tied = first, counts
    if cloud.is_thinned:
        below, tied = model.reduce(partial(_count_below, values))
    # Points that tie share out evenly the ranks of all the rows that tie with them.
    order = np.argsort(np.argsort(groups, kind="stable"))
    shares = (order - first[groups] + 0.5) / counts[groups]
    ranks = below[groups] + 0.5 + shares * np.maximum(tied, 1)[groups]
    offset = 3 / 8 if cloud.count <= 10 else 1 / 2
    scores: Vector = ndtri(
        (np.minimum(ranks, cloud.count) - offset) / (cloud.count + 1 - 2 * offset)
    )
    return scores


def _count_below(values: Vector, rows: FittedRows) -> tuple[Indices, Indices]:
    ordered = np.sort(rows.standardized)
    below = ordered.searchsorted(values, "left")
    return below, ordered.searchsorted(values, "right") - below


def _leverage_panel(subject: Subject, cloud: Cloud) -> Panel:
    """With the contours of Cook's distance that come into view."""
    marks: list[Mark] = [Rule(), *subject.scatter(cloud, _NAMED)]
    panel = Panel(
        Axis(Text("plots.leverage")), _STANDARDIZED, marks, Text("plots.against_leverage")
    )
    (left, right), (low, high) = panel.limits()
    leverage = np.linspace(max(left, right / 1000), min(right, 1), 100)
    contours = []
    for distance in (0.5, 1.0):
        size = np.sqrt(distance * subject.model.solution.rank * (1 - leverage) / leverage)
        if len(cloud.x) and size[-1] < max(-low, high):
            x, y = np.r_[leverage, np.nan, leverage], np.r_[size, np.nan, -size]
            series = Text("plots.cook_contour", distance=f"{distance:g}")
            contours.append(Line(x, y, dashed=distance < 1, series=series, tone="accent"))
    return replace(
        panel,
        x=replace(panel.x, limits=(left, right)),
        y=replace(panel.y, limits=(low, high)),
        marks=[*contours, *marks],
    )
