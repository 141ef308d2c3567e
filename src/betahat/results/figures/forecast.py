"""A series' history, and its forecast with the interval."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from betahat.design.frame import Frame
from betahat.messages import Text
from betahat.model.calendar import calendar
from betahat.model.fitted_rows import FittedRows
from betahat.model.prediction import NUMBERS, Predictions
from betahat.model.scale import measured, response_scale
from betahat.numerics.arrays import Vector
from betahat.numerics.thinning import Cloud
from betahat.plots.figure import Axis, Band, Figure, Intervals, Line, Mark, Panel, Points, Rule
from betahat.results.reports.labels import Labels
from betahat.results.reports.summary import percentage

_MOST_DATES = 2000


def forecast_figure(predictions: Predictions, days: Vector, columns: Mapping[str, Any]) -> Figure:
    model, predictor = predictions.model, predictions.predictor
    time, dates = str(predictor.time), calendar(model)
    assert dates is not None
    mean, lower, upper = (predictions.in_data_units(dict(columns))[key] for key in NUMBERS)
    band = "mean" if predictor.interval == "confidence" else "band"
    caption = Text(f"predict.plot_{band}", level=f"{percentage(predictor.level)}%")
    captions = [] if np.isnan(lower).all() else [caption]
    marks: list[Mark] = [Rule(x=dates.last, tone="guide")]
    if model.rows is None:
        past = dates.preceding(_MOST_DATES)
        captions.append(Text("predict.plot_no_history"))
    else:
        cloud = model.reduce(partial(_history, time))
        past, order = np.unique(cloud.x), np.argsort(cloud.x)
        kind = Line if len(past) == cloud.count else Points
        marks.append(
            kind(cloud.x[order], cloud.y[order], series=Text("predict.actual"), tone="ink")
        )
    found = replace(predictor, interval="confidence")(Frame.of({time: past}, len(past)))
    scale = response_scale(model.formula)
    fitted = found.original[0] if scale else found.prediction
    marks.append(Line(past, fitted, dashed=True, series=Text("predict.fitted"), tone="data"))
    look: dict[str, Any] = {"series": Text("predict.forecasted"), "tone": "accent"}
    if len(days) > 1:
        marks += [Band(days, lower, upper, **look), Line(days, mean, **look)]
    else:
        marks.append(Intervals(days, mean, lower, upper, **look))
    response = measured(model.formula) if scale else model.formula.response.label
    if model.estimate.event is not None:
        response = f"P({Labels().event(model)})"
    axis = Axis(time, "count" if dates.unit == "numbers" else "date")
    return Figure([Panel(axis, Axis(response), marks)], Text("predict.plot"), captions)


def _history(time: str, rows: FittedRows) -> Cloud:
    frame, scale = rows.frame, response_scale(rows.design.formula)
    actual = np.asarray(frame.numbers(scale.column), dtype=float) if scale else rows.response
    return Cloud.of(frame.positions, frame.numbers(time), actual, np.abs(rows.residuals))
