"""Predictions as a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from betahat import tables
from betahat.errors import Note
from betahat.messages import Text
from betahat.model.prediction import NUMBERS, Predictions
from betahat.model.scale import response_scale
from betahat.results.reports.labels import Labels, Level
from betahat.results.reports.outcome import outcome
from betahat.results.reports.summary import percentage
from betahat.tables import Cell, Document, Notes, Table, TableColumn, headed

_MOST_PRINTED, _EACH_END = 60, 10


def predictions_document(
    predictions: Predictions,
    columns: dict[str, Any],
    notes: Sequence[Note],
    dates: Any = None,
    *,
    abridged: bool = False,
) -> Document:
    """`dates`, as text, stand in place of the rows' numbers."""
    model, predictor = predictions.model, predictions.predictor
    kind = "confidence" if predictor.interval == "confidence" else "prediction"
    interval = Text(f"predict.interval_{kind}", level=f"{percentage(predictor.level)}%")
    is_probability = model.estimate.mean_is(model.design) == "probability"
    subject = outcome(model, Labels()) if is_probability else None
    columns = predictions.in_data_units(columns)
    numeric = [
        headed(f"predict.{key}", span=subject if key == "prediction" else interval)
        for key in NUMBERS
    ]
    formula = predictor.design.formula
    if (scale := response_scale(formula)) and f"{scale.function}_lower" in columns:
        span = Text("predict.on_scale", response=formula.response.label)
        numeric += [
            headed(f"predict.{key}", span=span, key=f"{scale.function}_{key}") for key in NUMBERS
        ]
    total = len(columns["prediction"])
    shown = np.arange(total)
    if abridged and total > _MOST_PRINTED:
        shown = np.concatenate([shown[:_EACH_END], shown[-_EACH_END:]])
    labels = predictions.data.source.row_labels(shown) if dates is None else dates[shown]
    heading = Text("predict.row") if dates is None else str(predictor.time)
    cells: list[Sequence[Cell]] = [
        [tables.whole(label) if isinstance(label, int) else str(label) for label in labels],
        *([tables.estimate(x) for x in columns[str(c.key)][shown].tolist()] for c in numeric),
        list(columns["flag"].gather(shown)),
    ]
    heads = [
        TableColumn(heading),
        *numeric,
        headed("predict.flag"),
    ]
    rows, footnotes = list(zip(*cells, strict=True)), []
    if len(shown) < total:
        rows.insert(_EACH_END, ("…", *[None] * (len(heads) - 1)))
        footnotes = [Text("predict.abridged", shown=_EACH_END, total=total)]
    table = Table(heads, rows, title=Text("predict.title"), footnotes=footnotes, key="predictions")
    return Document(None, [table, Notes(notes)])


def values_table(predictions: Predictions) -> Table:
    """The predictors' cells, with a column for each new row."""
    source = predictions.data.source
    cells = pl.concat(source.originals(), how="vertical_relaxed")
    labels = source.row_labels(np.arange(cells.height))
    heads = [TableColumn(Text("common.row", row=label)) for label in labels]
    rows = [
        [name, *(None if cell is None else Level(str(cell), name) for cell in cells[column.name])]
        for name, column in predictions.columns.items()
        if column.name in cells.columns
    ]
    return Table([TableColumn(Text("summary.term")), *heads], rows, title=Text("predict.values"))
