"""The estimates with their intervals. It needs no rows, so a loaded model can draw it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from betahat.formula import Term
from betahat.inference.estimates import coefficients
from betahat.messages import Text, some
from betahat.numerics.arrays import Vector
from betahat.numerics.triangle import column_lengths
from betahat.plots.figure import Axis, Figure, Intervals, Label, Panel, Points, Rule, Values
from betahat.results.figures.subject import MOST_TERMS, Subject

_ROWS_A_PANEL = 40
# A term with more coefficients than this would crowd out the others, and gets its own panel.
_WIDE = 6
_ESTIMATE = Axis(Text("plots.estimate"))


def coefficient_panels(subject: Subject) -> Figure:
    model = subject.model
    terms, captions = subject.terms(MOST_TERMS)
    wide = [term for term in terms if len(subject.kept_columns(term)) > _WIDE]
    narrow = [term for term in terms if term not in wide]
    # The intercept is on another scale altogether, and is shown only if nothing else is.
    columns = [j for term in narrow for j in subject.kept_columns(term)] if terms else [0]
    panels = _split(subject, columns, Text("plots.as_estimated"))
    panels += _per_deviation(subject, narrow)
    panels += [_wide_panel(subject, term) for term in wide]
    if len(panels) == 1 and not wide:
        panels = [replace(panels[0], title="")]
    shown = set(terms)
    aliased = [
        subject.naming.coefficient(coefficient)
        for coefficient, kept in zip(model.design.coefficients, model.solution.kept, strict=True)
        if coefficient.term in shown and not kept
    ]
    if aliased:
        captions.append(Text("plots.aliased", names=some(aliased)))
    title = Text("plots.coefficients_of", response=subject.response)
    return Figure(panels, title, [*subject.interval_captions(), *captions])


def _intervals(subject: Subject, columns: Values, at: Values, scales: Vector | float) -> Intervals:
    found = coefficients(subject.model)
    ends = (found.estimate, found.conf_low, found.conf_high)
    estimate, low, high = ((values * scales)[np.asarray(columns, dtype=int)] for values in ends)
    return Intervals(at, estimate, low, high)


def _forest(subject: Subject, columns: Values, title: Label, scales: Vector | float = 1.0) -> Panel:
    design = subject.model.design
    names = [subject.naming.coefficient(design.coefficients[int(j)]) for j in columns]
    marks = [Rule(x=0.0), _intervals(subject, columns, np.arange(len(columns)), scales)]
    return Panel(_ESTIMATE, Axis("", "category", names), marks, title)


def _split(
    subject: Subject, columns: Sequence[int], title: Label, scales: Vector | float = 1.0
) -> list[Panel]:
    """A long list in columns that share their scale."""
    if not columns:
        return []
    axis = replace(_ESTIMATE, limits=_forest(subject, columns, title, scales).limits()[0])
    runs = np.array_split(columns, -(-len(columns) // _ROWS_A_PANEL))
    return [replace(_forest(subject, run, title, scales), x=axis) for run in runs]


def _per_deviation(subject: Subject, terms: Sequence[Term]) -> list[Panel]:
    """The numeric predictors again on one scale, where their own units are far apart."""
    model, design = subject.model, subject.model.design
    columns = [
        span.start
        for term in terms
        if (span := design.spans[term]).stop == span.start + 1
        and len(term.variables) == 1
        and design.levels(term.variables[0]) is None
    ]
    if not (design.formula.intercept and 1 < len(columns) <= _ROWS_A_PANEL):
        return []
    # Below the intercept's row, the triangle holds the columns about their weighted means.
    r, nobs = model.solution.triangle.r[:, :-1], model.solution.nobs
    deviations = column_lengths(r[1:]) / abs(r[0, 0]) * np.sqrt(nobs / (nobs - 1))
    if deviations[columns].max() < 5 * deviations[columns].min():
        return []
    return [_forest(subject, columns, Text("plots.per_deviation"), deviations)]


def _wide_panel(subject: Subject, term: Term) -> Panel:
    design, name = subject.model.design, subject.naming.term(term)
    columns, span = subject.kept_columns(term), design.spans[term]
    levels = design.levels(term.variables[0])
    if levels is None or len(term.variables) > 1:
        return _forest(subject, columns, name)
    has_reference = len(levels) > span.stop - span.start
    marks = [Rule(), _intervals(subject, columns, columns - span.start + has_reference, 1.0)]
    title: Label = name
    if has_reference:
        marks.append(Points([0.0], [0.0], tone="guide"))
        title = Text("plots.against_level", name=name, level=levels[0])
    return Panel(Axis(name, "category", levels), _ESTIMATE, marks, title)
