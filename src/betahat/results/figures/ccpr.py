"""Component-plus-residual plots: each term's share of the fit with the residual added back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betahat.data.blocks import Kind
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.formula import Term, Variable
from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.numerics.arrays import Matrix, Vector
from betahat.numerics.smoothing import Trend
from betahat.numerics.thinning import Cloud
from betahat.plots.figure import Axis, Figure, Label, Line, Mark, Panel
from betahat.results.figures.plotter import Plotter, points_per_panel, working_residuals

_CURVE_POINTS = 120
_Y_AXIS = Axis(Text("plots.component_plus_residual"))


@dataclass(frozen=True, eq=False)
class _Component:
    """Some terms, whose share of the fit is `slope` times X `direction`.

    It is drawn against the levels of `factor`, the data's `column`, or else X `direction` itself.
    """

    terms: Sequence[Term]
    direction: Vector
    slope: float = 1.0
    factor: Variable | None = None
    column: str | None = None


def component_plus_residual(plotter: Plotter) -> Figure:
    terms, captions = plotter.terms()
    components = _components(plotter, terms)
    directions = np.array([c.direction for c in components]).reshape(-1, plotter.model.design.width)
    states = plotter.model.reduce(partial(_states, components, directions))
    panels = [_panel(plotter, c, *state) for c, state in zip(components, states, strict=True)]
    of_rows = plotter.row_captions([cloud for cloud, _ in states])
    return Figure(panels, Text("plots.ccpr"), [Text("plots.ccpr_caption"), *of_rows, *captions])


def _components(plotter: Plotter, terms: Sequence[Term]) -> list[_Component]:
    """The terms that together make one curve, such as `x + I(x**2)`, are one component."""
    design = plotter.model.design
    estimates = np.nan_to_num(plotter.model.linear.estimates)
    curves: dict[str | None, list[Term]] = {}
    for term in design.formula.terms:
        curves.setdefault(_sole_column(design, term), []).append(term)
    components: dict[Term | str, _Component] = {}
    for term in terms:
        column = _sole_column(design, term)
        group = [term] if column is None else curves[column]
        columns = np.concatenate([plotter.kept_columns(t) for t in group])
        direction = np.zeros(design.width)
        direction[columns] = estimates[columns]
        is_date = column is not None and design.recipe.columns[column].kind is Kind.DATE
        if len(term.variables) == 1 and design.levels(term.variables[0]):
            components[term] = _Component(group, direction, factor=term.variables[0])
        elif len(columns) == 1 and not is_date:
            direction[columns] = 1.0
            components[term] = _Component([term], direction, estimates[columns[0]])
        else:
            components[column or term] = _Component(group, direction, column=column)
    return list(components.values())


def _sole_column(design: Design, term: Term) -> str | None:
    """The column of which a term is a curve, if it is one."""
    if len(term.variables) > 1 or len(term.columns) > 1 or design.levels(term.variables[0]):
        return None
    return None if design.recipe.columns[term.columns[0]].kind is Kind.TEXT else term.columns[0]


def _states(
    components: Sequence[_Component], directions: Matrix, rows: FittedRows
) -> tuple[tuple[Cloud, Trend | None], ...]:
    sizes = np.abs(rows.weighted_residuals) * (not rows.estimate.is_perfect)
    residuals = working_residuals(rows)
    most, states = points_per_panel(len(components)), []
    for component, x in zip(components, rows.matrix.times(directions), strict=True):
        y = component.slope * x + residuals
        if component.factor is not None:
            x = rows.values[component.factor.code].astype(float)
        elif component.column is not None:
            x = np.asarray(rows.frame.numbers(component.column), dtype=float)
        trend = None if component.factor else Trend.of(x, y, rows.regressors.weights)
        states.append((Cloud.of(rows.frame.positions, x, y, sizes, most=most), trend))
    return tuple(states)


def _panel(plotter: Plotter, component: _Component, cloud: Cloud, trend: Trend | None) -> Panel:
    design, naming, term = plotter.model.design, plotter.naming, component.terms[0]
    title = " + ".join(map(naming.term, component.terms))
    if trend is None:
        return _factor_panel(plotter, component, cloud)
    x = np.linspace(cloud.x.min(), cloud.x.max(), _CURVE_POINTS if component.column else 2)
    if component.column is None:
        is_single = len(plotter.kept_columns(term)) == 1
        label: Label = Text("plots.fitted_part", name=title)
        x_axis, y = Axis(plotter.column_label(term) if is_single else label), component.slope * x
    else:
        is_date = design.recipe.columns[component.column].kind is Kind.DATE
        x_axis = Axis(naming.of(component.column), "date" if is_date else "number")
        y = _curve(design, component, component.column, x)
    # Measured from 1970, a trend's component would be a large number that means nothing.
    zero = y[0] if x_axis.kind == "date" else 0.0
    points, names = plotter.scatter(replace(cloud, y=cloud.y - zero), named=2)
    along, smooth = trend.curve()
    fitted = Line(x, y - zero, tone="accent")
    marks: list[Mark] = [points, fitted, Line(along, smooth - zero, dashed=True, tone="ink"), names]
    return Panel(x_axis, _Y_AXIS, marks, title)


def _curve(design: Design, component: _Component, column: str, x: Vector) -> Vector:
    evaluator = design.evaluator(Frame.of({column: x}, len(x)), strict=False)
    total = np.zeros(len(x))
    for term in component.terms:
        basis = np.atleast_2d(design.value(term.variables[0], evaluator))
        total += component.direction[design.spans[term]] @ basis
    return total


def _factor_panel(plotter: Plotter, component: _Component, cloud: Cloud) -> Panel:
    design, term = plotter.model.design, component.terms[0]
    levels = plotter.levels(term.variables[0])
    heights = component.direction[design.spans[term]]
    heights = np.r_[np.zeros(len(levels) - len(heights)), heights]
    if plotter.model.estimate.unbounded.any() and not cloud.is_thinned:
        # A level whose rows are all separated has neither points nor a finite height.
        heights[~np.isin(np.arange(len(levels)), cloud.x)] = np.nan
    jitter = (cloud.positions * np.sqrt(0.5) % 1 - 0.5) * 0.5
    points, names = plotter.scatter(cloud, named=2, x=cloud.x + jitter)
    strokes = np.add.outer(np.arange(len(levels)), [-0.38, 0.38, np.nan]).ravel()
    marks: list[Mark] = [points, Line(strokes, np.repeat(heights, 3), tone="accent"), names]
    name = plotter.naming.term(term)
    return Panel(Axis(name, "category", levels), _Y_AXIS, marks, name)
