"""The coefficients and the error in folds, against the strength."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from betahat.estimators.penalized import Penalized
from betahat.estimators.penalized.estimate import Path, estimate_of
from betahat.estimators.penalized.fitting import penalized_fit
from betahat.messages import Text
from betahat.model.model import Model, once
from betahat.plots.figure import Axis, Band, Figure, Line, Mark, Panel, Points, Rule
from betahat.results.figures.kinds import PlotKind, plot_kinds
from betahat.results.figures.plotter import Plotter

_MOST_NAMED = 6
_STRENGTH = Axis(Text("penalized.strength"), "ratio")


@plot_kinds.override(Penalized)
def _kinds(model: Model) -> Mapping[str, PlotKind]:
    is_given = estimate_of(model).path is None
    kind = PlotKind(_coefficients, of_terms=False, needs_rows=is_given)
    return {"path": kind, "error": replace(kind, describe=_errors), **plot_kinds.default(model)}


@once
def strength_path(model: Model) -> Path:
    path = estimate_of(model).path
    path = path or penalized_fit(model.training_rows, model.design, in_folds=True)[0].path
    assert path is not None
    return path


def _used(model: Model) -> Rule:
    return Rule(x=float(np.log(estimate_of(model).found["strength"])))


def _coefficients(plotter: Plotter) -> Figure:
    model, path = plotter.model, strength_path(plotter.model)
    x, coefficients = np.log(path.strengths), model.design.coefficients
    marks: list[Mark] = [Line(x, trace, tone="guide") for trace in path.traces[_MOST_NAMED:]]
    for column, trace in zip(path.columns[:_MOST_NAMED].tolist(), path.traces, strict=False):
        marks.append(Line(x, trace, series=plotter.naming.coefficient(coefficients[column])))
    captions = [Text("penalized.path_caption")]
    if len(path.columns) < len(coefficients) - 1:
        captions.append(Text("penalized.traced", count=len(path.columns)))
    panel = Panel(_STRENGTH, Axis(Text("penalized.per_deviation")), [*marks, _used(model)])
    return Figure([panel], Text("plots.path"), captions)


def _errors(plotter: Plotter) -> Figure:
    model, path = plotter.model, strength_path(plotter.model)
    x, is_linear = np.log(path.strengths), model.estimate.link.is_identity
    ends = np.maximum(path.errors + np.array([[-1], [0], [1]]) * path.std_errors, 0.0)
    low, errors, high = np.sqrt(ends) if is_linear else ends
    marks: list[Mark] = [Band(x, low, high), Line(x, errors), _used(model)]
    for rule, at in (("cv", path.best), ("1se", path.within_one_error)):
        name = Text(f"penalized.point_{rule}", count=int(path.nonzero[at]))
        marks.append(
            Points(x[[at]], errors[[at]], series=name, tone="accent" if rule == "cv" else "ink")
        )
    y = Axis(Text("penalized.fold_rmse" if is_linear else "penalized.fold_deviance"))
    caption = Text("penalized.error_caption", folds=path.folds)
    return Figure([Panel(_STRENGTH, y, marks)], Text("plots.error"), [caption])
