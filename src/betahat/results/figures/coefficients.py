"""The estimates with their intervals. It needs no rows, so a loaded model can draw it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from betahat.formula import Term
from betahat.messages import Text, some
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.numerics.arrays import Vector
from betahat.numerics.moments import Moments
from betahat.numerics.triangle import column_lengths
from betahat.plots.figure import Axis, Figure, Label, Panel, Points, Rule, Values
from betahat.results.figures.plotter import MOST_TERMS, Plotter

_ROWS_A_PANEL = 40
# A term with more coefficients than this would crowd out the others, and gets its own panel.
_WIDE = 6


def coefficient_panels(plotter: Plotter) -> Figure:
    model = plotter.model
    terms, captions = plotter.terms(MOST_TERMS)
    wide = [term for term in terms if len(plotter.kept_columns(term)) > _WIDE]
    narrow = [term for term in terms if term not in wide]
    # The intercept is on another scale altogether, and is shown only if nothing else is.
    columns = [j for term in narrow for j in plotter.kept_columns(term)] if terms else [0]
    panels = _split(plotter, columns, Text("plots.as_estimated"))
    panels += _per_deviation(plotter, narrow)
    panels += [_wide_panel(plotter, term) for term in wide]
    if len(panels) == 1 and not wide:
        panels = [replace(panels[0], title="")]
    shown, lost = set(terms), {"unbounded": list[Label](), "aliased": []}
    unbounded = model.estimate.unbounded
    for j, coefficient in enumerate(model.design.coefficients):
        if unbounded[j]:
            lost["unbounded"].append(plotter.naming.coefficient(coefficient))
        elif coefficient.term in shown and not model.linear.kept[j]:
            lost["aliased"].append(plotter.naming.coefficient(coefficient))
    captions += [Text(f"plots.{why}", names=some(names)) for why, names in lost.items() if names]
    title = Text("plots.coefficients_of", response=plotter.response)
    return Figure(panels, title, [*plotter.interval_captions(), *captions])


def _forest(plotter: Plotter, columns: Values, title: Label, scales: Vector | float = 1.0) -> Panel:
    design = plotter.model.design
    names = [plotter.naming.coefficient(design.coefficients[int(j)]) for j in columns]
    marks = [Rule(x=0.0), plotter.intervals(columns, np.arange(len(columns)), scales)]
    return Panel(plotter.estimate_axis, Axis("", "category", names), marks, title)


def _split(
    plotter: Plotter, columns: Sequence[int], title: Label, scales: Vector | float = 1.0
) -> list[Panel]:
    """A long list in columns that share their scale."""
    if not columns:
        return []
    axis = replace(
        plotter.estimate_axis, limits=_forest(plotter, columns, title, scales).limits()[0]
    )
    runs = np.array_split(columns, -(-len(columns) // _ROWS_A_PANEL))
    return [replace(_forest(plotter, run, title, scales), x=axis) for run in runs]


def _per_deviation(plotter: Plotter, terms: Sequence[Term]) -> list[Panel]:
    """The numeric predictors again on one scale, where their own units are far apart."""
    model, design = plotter.model, plotter.model.design
    columns = [
        span.start
        for term in terms
        if (span := design.spans[term]).stop == span.start + 1
        and len(term.variables) == 1
        and design.levels(term.variables[0]) is None
    ]
    if design.formula.random or not (
        design.formula.intercept and 1 < len(columns) <= _ROWS_A_PANEL
    ):
        return []
    deviations = _deviations(model)
    if deviations is None or deviations[columns].max() < 5 * deviations[columns].min():
        return []
    deviations *= np.sqrt(model.nobs / (model.nobs - 1))
    return [_forest(plotter, columns, Text("plots.per_deviation"), deviations)]


def _deviations(model: Model) -> Vector | None:
    """Each column's root mean square about its weighted mean, unless that needs absent rows."""
    estimate, r = model.estimate, model.linear.information_root
    if estimate.has_normal_errors and estimate.link.is_identity and not model.formula.instruments:
        # Below the intercept's row, the root holds the columns about their means.
        return column_lengths(r[1:]) / float(abs(r[0, 0]))
    if model.rows is None:
        return None
    # Here the root is of the columns under working weights, or as the instruments predict them.
    gram = model.reduce(_moments).gram
    variances = np.diag(gram) / gram[0, 0] - (gram[0] / gram[0, 0]) ** 2
    return np.asarray(np.sqrt(variances.clip(0)))


def _moments(rows: FittedRows) -> Moments:
    return Moments.of(rows.matrix)


def _wide_panel(plotter: Plotter, term: Term) -> Panel:
    design, name = plotter.model.design, plotter.naming.term(term)
    columns, span = plotter.kept_columns(term), design.spans[term]
    levels = plotter.levels(term.variables[0])
    if not levels or len(term.variables) > 1:
        return _forest(plotter, columns, name)
    has_reference = len(levels) > span.stop - span.start
    marks = [Rule(), plotter.intervals(columns, columns - span.start + has_reference)]
    title: Label = name
    if has_reference:
        marks.append(Points([0.0], [0.0], tone="guide"))
        title = Text("plots.against_level", name=name, level=levels[0])
    return Panel(Axis(name, "category", levels), plotter.estimate_axis, marks, title)
