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
from betahat.results.figures.subject import Subject, points_per_panel


def partial_regression(subject: Subject) -> Figure:
    model = subject.model
    terms, captions = subject.terms()
    directions, slopes = np.zeros((len(terms), model.design.width)), np.ones(len(terms))
    root = model.solution.root
    for i, term in enumerate(terms):
        if len(columns := subject.kept_columns(term)) == 1:
            row = root[columns[0]]
            directions[i], slopes[i] = (
                root @ row / (row @ row),
                model.solution.estimates[columns[0]],
            )
        else:
            directions[i] = root @ subject.effects(term)
    clouds = model.reduce(partial(_clouds, directions, slopes))
    panels = [_panel(subject, *parts) for parts in zip(terms, slopes, clouds, strict=True)]
    reading = [Text("plots.partial_caption", response=subject.response)]
    if any(len(subject.kept_columns(term)) > 1 for term in terms):
        reading.append(Text("plots.partial_wide_caption"))
    if model.options.weights is not None:
        reading.append(Text("plots.partial_weighted"))
    return Figure(
        panels, Text("plots.partial"), [*reading, *subject.row_captions(clouds), *captions]
    )


def _clouds(directions: Matrix, slopes: Vector, rows: FittedRows) -> tuple[Cloud, ...]:
    adjusted = rows.matrix.times(directions, rows.solution.shift)
    if rows.matrix.weights is not None:
        adjusted *= np.sqrt(rows.matrix.weights)
    residuals, most = rows.weighted_residuals, points_per_panel(len(slopes))
    sizes = np.abs(residuals) * bool(rows.solution.rss)
    return tuple(
        Cloud.of(rows.frame.positions, x, slope * x + residuals, sizes, most=most)
        for x, slope in zip(adjusted, slopes, strict=True)
    )


def _panel(subject: Subject, term: Term, slope: float, cloud: Cloud) -> Panel:
    name = subject.naming.term(term)
    if len(subject.kept_columns(term)) == 1:
        x_label = Text("plots.given_others", name=subject.column_label(term))
        title = Text("plots.with_slope", name=name, slope=f"{slope:.4g}".replace("-", "−"))
    else:
        x_label = Text("plots.given_others", name=Text("plots.fitted_part", name=name))
        title = Text("plots.with_columns", name=name, count=len(subject.kept_columns(term)))
    points, names = subject.scatter(cloud, named=2)
    ends = np.array([cloud.x.min(), cloud.x.max()])
    marks = [points, Line(ends, slope * ends, tone="accent"), names]
    y_label = Text("plots.given_others", name=subject.response)
    return Panel(Axis(x_label), Axis(y_label), marks, title)
