"""The classic views of the residuals: against the fit, Q-Q, scale-location and leverage."""

import math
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
from betahat.results.figures.plotter import Plotter

_NAMED = 3
_FITTED = Axis(Text("plots.fitted_value"))
_STANDARDIZED = Axis(Text("plots.standardized_residual"))


def residual_panels(plotter: Plotter) -> Figure:
    """Those of the four that this kind of model has."""
    model, estimate = plotter.model, plotter.model.estimate
    clouds, trends = model.reduce(_states)

    def smoothed(view: str, y: Text, *rules: Mark) -> Panel:
        points, names = plotter.scatter(clouds[view], _NAMED)
        marks = [*rules, points, Line(*trends[view].curve(), tone="accent"), names]
        return Panel(_FITTED, Axis(y), marks, Text(f"plots.{view}"))

    residual = "residual" if model.options.weights is None else "weighted_residual"
    residual = residual if estimate.link.is_identity else "pearson_residual"
    standardized = _STANDARDIZED
    if "qq" in clouds and not estimate.has_normal_errors:
        residual, standardized = "quantile_residual", Axis(Text("plots.quantile_residual"))
    panels = [smoothed("against_fitted", Text(f"plots.{residual}"), Rule())]
    if ordered := clouds.get("qq"):
        marks = [Rule(slope=1), *plotter.scatter(ordered, _NAMED, x=_normal_scores(model, ordered))]
        x = Axis(Text("plots.normal_quantile"))
        panels.append(Panel(x, standardized, marks, Text("plots.qq")))
    if "scale_location" in clouds:
        panels.append(smoothed("scale_location", Text("plots.root_residual")))
    if "leverage" in clouds:
        panels.append(_leverage_panel(plotter, clouds["leverage"]))
    reading = Text("plots.residuals_caption" if len(panels) == 4 else "plots.few_residuals_caption")
    drawn = [Text("plots.quantile_caption")] * (standardized is not _STANDARDIZED)
    captions = [reading, *drawn, *plotter.row_captions(list(clouds.values()))]
    return Figure(panels, Text("plots.residuals"), captions)


def _states(rows: FittedRows) -> tuple[dict[str, Cloud], dict[str, Trend]]:
    positions, fitted, estimate = rows.frame.positions, rows.fitted, rows.estimate
    # What a perfect fit leaves is rounding error, which has patterns of its own.
    normal = rows.normal_residuals
    residuals = (rows.weighted_residuals if normal is None else normal) * (not estimate.is_perfect)
    clouds = {"against_fitted": Cloud.of(positions, fitted, residuals, np.abs(residuals))}
    trends = {"against_fitted": Trend.of(fitted, residuals)}
    if normal is not None or (estimate.has_normal_errors and not math.isnan(estimate.dispersion)):
        standardized = _standardized(rows)
        sizes = np.abs(standardized)
        roots = np.sqrt(sizes)
        clouds["qq"] = Cloud.of(positions, standardized, standardized, sizes)
        clouds["scale_location"] = Cloud.of(positions, fitted, roots, sizes)
        trends["scale_location"] = Trend.of(fitted, roots)
    if estimate.has_scores:
        clouds["leverage"] = Cloud.of(
            positions, rows.leverage, rows.standardized, rows.cooks_distance
        )
    return clouds, trends


def _standardized(rows: FittedRows) -> Vector:
    """Only a model with scores has leverages to allow for."""
    if rows.normal_residuals is not None:
        return rows.normal_residuals
    if rows.estimate.has_scores:
        return rows.standardized
    return rows.weighted_residuals / math.sqrt(rows.estimate.dispersion or math.nan)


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
    ordered = np.sort(_standardized(rows))
    below = ordered.searchsorted(values, "left")
    return below, ordered.searchsorted(values, "right") - below


def _leverage_panel(plotter: Plotter, cloud: Cloud) -> Panel:
    """With the contours of Cook's distance that come into view."""
    marks: list[Mark] = [Rule(), *plotter.scatter(cloud, _NAMED)]
    panel = Panel(
        Axis(Text("plots.leverage")), _STANDARDIZED, marks, Text("plots.against_leverage")
    )
    (left, right), (low, high) = panel.limits()
    leverage = np.linspace(max(left, right / 1000), min(right, 1), 100)
    contours = []
    for distance in (0.5, 1.0):
        size = np.sqrt(distance * plotter.model.estimate.total_leverage * (1 - leverage) / leverage)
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
