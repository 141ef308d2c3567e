"""Predictions as a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from betahat import tables
from betahat.errors import Note
from betahat.messages import Text
from betahat.model.prediction import Predictions
from betahat.model.scale import response_scale
from betahat.tables import Cell, Column, Document, Notes, Table


def predictions_document(
    predictions: Predictions, columns: Mapping[str, Any], notes: Sequence[Note]
) -> Document:
    predictor, level = predictions.predictor, tables.percent(predictions.predictor.level)
    interval = (
        Text("predict.interval_prediction", level=level)
        if predictor.interval == "prediction"
        else Text("predict.interval_confidence", level=level)
    )
    headers = {
        "prediction": Text("predict.prediction"),
        "lower": Text("predict.lower"),
        "upper": Text("predict.upper"),
    }
    numeric = [
        Column(header, span=None if key == "prediction" else interval, key=key)
        for key, header in headers.items()
    ]
    if (scale := response_scale(predictor.design.formula)) and "original_lower" in columns:
        units = Text("predict.original_units", column=scale.column)
        numeric += [
            Column(header, span=units, key=f"original_{k}") for k, header in headers.items()
        ]
    labels = predictions.data.source.row_labels(np.arange(len(columns["prediction"])))
    cells: list[Sequence[Cell]] = [
        [tables.whole(label) if isinstance(label, int) else str(label) for label in labels],
        *([tables.estimate(x) for x in columns[str(column.key)].tolist()] for column in numeric),
        list(columns["flag"]),
    ]
    heads = [Column(Text("predict.row")), *numeric, Column(Text("predict.flag"), key="flag")]
    table = Table(
        heads, list(zip(*cells, strict=True)), title=Text("predict.title"), key="predictions"
    )
    return Document(None, [table, Notes(notes)])
