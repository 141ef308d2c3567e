"""Predictions for typed values and for a file."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import polars as pl
from fastapi import Form, UploadFile
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.responses import Response

from betahat.api.inputs import reading_of
from betahat.data.files.opening import open_file
from betahat.errors import Note
from betahat.results.prediction import Forecast
from betahat.web.downloads import download
from betahat.web.filenames import shown_name
from betahat.web.forecast_view import forecast_view, inputs
from betahat.web.routing import Current, DatasetId, Reading, Shown, api_router
from betahat.web.schemas import Model, PredictionOptions, PredictRequest
from betahat.web.workspace import Opened

router = api_router("predictions")


@router.post("/datasets/{id}/inputs")
async def prediction_inputs(call: Current, dataset_id: DatasetId, body: Model) -> Response:
    """The columns that a prediction needs, each with its levels or range and a typical value."""
    return await call.about(dataset_id, body, lambda opened: inputs(opened, body, call.language))


@router.post("/datasets/{id}/predict")
async def predict(shown: Shown, body: PredictRequest) -> Response:
    """The JSON of `betahat predict`, with a prediction for each of `rows`."""

    def forecast(opened: Opened) -> Forecast:
        # As text, each cell is read by the kind that the model learned, like a cell of a file.
        names = {name: None for row in body.rows for name in row} or {"row": None}
        cells = {n: [None if (v := r.get(n)) is None else str(v) for r in body.rows] for n in names}
        typed = pl.DataFrame(cells, dict.fromkeys(names, pl.String))
        return opened.fit(body).forecast(typed, body.interval or "prediction", decimal=".")

    return await shown.result(body, forecast, forecast_view)


@router.post("/datasets/{id}/predictions", response_class=Response)
async def predict_file(
    call: Current,
    dataset_id: DatasetId,
    file: UploadFile,
    model: Annotated[str, Form(description="As for `predict`, without `rows`, in JSON.")],
    reading: Reading,
    format: Literal["csv", "tsv", "xlsx", "parquet"] = "csv",
) -> Response:
    """The uploaded file with predictions beside its columns. It is not kept."""
    try:
        body = PredictionOptions.model_validate_json(model)
    except ValidationError as error:
        faults = [{**fault, "loc": ("body", "model", *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults) from None
    name = shown_name(file.filename)

    def write(path: Path) -> Sequence[Note]:
        opened = call.workspace.open(dataset_id, body)
        fit = opened.fit(body)
        with TemporaryDirectory(dir=call.workspace.store.scratch) as folder:
            with (new := Path(folder, "new")).open("wb") as copy:
                shutil.copyfileobj(file.file, copy)
            learned = {k: v for k, v in opened.dataset.reading.items() if k in ("na", "case")}
            source = open_file(new, reading_of(learned | reading.reading()), name)
            return fit.forecast(source, body.interval or "prediction").write(path).notes

    return await download(call, name, f"-predicted.{format}", write)
