"""Partial-regression plots, with no refit.

With C the inverse of X'WX, what the other columns leave of column j is X C[:, j] / C[j, j], and
what they leave of the response is that times the coefficient, plus the residual. A term of several
columns is drawn along its adjusted fitted part, as in Sall's leverage plot (1990), with slope 1.
"""

from functools import partial

import numpy as np

from betahat.formula import Term
from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.numerics.arrays import Matrix, Vector
from betahat.numerics.thinning import Cloud
from betahat.plots.figure import Axis, Figure, Line, Panel
from betahat.results.figures.plotter import Plotter, points_per_panel


def partial_regression(plotter: Plotter) -> Figure:
    model = plotter.model
    terms, captions = plotter.terms()
    directions, slopes = np.zeros((len(terms), model.design.width)), np.ones(len(terms))
    root = model.linear.root
    for i, term in enumerate(terms):
        if len(columns := plotter.kept_columns(term)) == 1:
            row = root[columns[0]]
            directions[i] = root @ row / (row @ row)
            slopes[i] = model.linear.estimates[columns[0]]
        else:
            directions[i] = root @ plotter.effects(term)
    clouds = model.reduce(partial(_clouds, directions, slopes))
    panels = [_panel(plotter, *parts) for parts in zip(terms, slopes, clouds, strict=True)]
    reading = [Text("plots.partial_caption", response=plotter.response)]
    if any(len(plotter.kept_columns(term)) > 1 for term in terms):
        reading.append(Text("plots.partial_wide_caption"))
    if model.options.weights is not None or not model.estimate.link.is_identity:
        reading.append(Text("plots.partial_weighted"))
    return Figure(
        panels, Text("plots.partial"), [*reading, *plotter.row_captions(clouds), *captions]
    )


def _clouds(directions: Matrix, slopes: Vector, rows: FittedRows) -> tuple[Cloud, ...]:
    adjusted = rows.regressors.times(directions, rows.estimate.linear.shift)
    if rows.regressors.weights is not None:
        adjusted *= np.sqrt(rows.regressors.weights)
    residuals, most = rows.weighted_residuals, points_per_panel(len(slopes))
    sizes = np.abs(residuals) * (not rows.estimate.is_perfect)
    return tuple(
        Cloud.of(rows.frame.positions, x, slope * x + residuals, sizes, most=most)
        for x, slope in zip(adjusted, slopes, strict=True)
    )


def _panel(plotter: Plotter, term: Term, slope: float, cloud: Cloud) -> Panel:
    name = plotter.naming.term(term)
    if len(plotter.kept_columns(term)) == 1:
        x_label = Text("plots.given_others", name=plotter.column_label(term))
        title = Text("plots.with_slope", name=name, slope=f"{slope:.4g}".replace("-", "−"))
    else:
        x_label = Text("plots.given_others", name=Text("plots.fitted_part", name=name))
        title = Text("plots.with_columns", name=name, count=len(plotter.kept_columns(term)))
    points, names = plotter.scatter(cloud, named=2)
    ends = np.array([cloud.x.min(), cloud.x.max()])
    marks = [points, Line(ends, slope * ends, tone="accent"), names]
    y_label = Text("plots.given_others", name=plotter.response)
    return Panel(Axis(x_label), Axis(y_label), marks, title)
