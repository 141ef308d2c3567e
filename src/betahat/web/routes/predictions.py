"""Predictions for typed values and for a file."""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from fastapi import Form, UploadFile
from starlette.responses import Response

import betahat as bh
from betahat.api.overview import prediction_form
from betahat.results.prediction import Forecast
from betahat.web.filenames import disk_name, shown_name
from betahat.web.routing import OfDataset, Reading, Shown, api_router
from betahat.web.schemas import ModelRequest, PredictionOptions, PredictRequest, validating
from betahat.web.views import Json, forecast_view, spoken
from betahat.web.workspace import Opened

router = api_router("predictions")


@router.post("/datasets/{id}/inputs")
async def inputs(call: OfDataset, body: ModelRequest) -> Response:
    """The columns that a prediction needs, each with its levels or range and a typical value."""

    def work() -> Any:
        opened = call.open(body)
        form = prediction_form(opened.fit(body).model, opened.call(bh.describe))
        return spoken(form, call.language)

    return await call.answer(work)


@router.post("/datasets/{id}/predict")
async def predict(shown: Shown, body: PredictRequest) -> Response:
    """The JSON of `betahat predict`, with a prediction for each of `rows` or of `horizon`."""
    return await shown.result(body, partial(forecast_of, body), forecast_view)


def forecast_of(body: PredictRequest, opened: Opened) -> Forecast:
    fit, interval = opened.fit(body), body.interval or "prediction"
    if body.rows is None:
        return fit.forecast(None, interval, horizon=body.horizon)
    # As text, each cell is read by the kind that the model learned, like a cell of a file.
    names = {name: None for row in body.rows for name in row} or {"row": None}
    cells = {n: [None if (v := r.get(n)) is None else str(v) for r in body.rows] for n in names}
    forecast = fit.forecast(cells, interval, horizon=body.horizon, decimal=".")
    # No file holds these values, so a report's code spells them out.
    forecast.origin = replace(forecast.origin, options={"data": cells, **forecast.origin.options})
    return forecast


@router.post("/datasets/{id}/predictions", response_class=Response)
async def predict_file(
    call: OfDataset,
    file: UploadFile,
    model: Annotated[str, Form(description="As for `predict`, without `rows`, in JSON.")],
    reading: Reading,
    format: Literal["csv", "tsv", "xlsx", "parquet"] = "csv",
) -> Response:
    """The uploaded file with predictions beside its columns. It is not kept."""
    with validating("model"):
        body = PredictionOptions.model_validate_json(model)
    name = shown_name(file.filename)

    def write(path: Path) -> Json:
        fit = call.open(body).fit(body)
        with TemporaryDirectory(dir=call.workspace.store.scratch) as folder:
            with (new := Path(folder, disk_name(name))).open("wb") as copy:
                shutil.copyfileobj(file.file, copy)
            forecast = fit.forecast(new, body.interval or "prediction", **reading.reading())
            source: Any = forecast.predictions.data.source
            return {"notes": forecast.write(path).notes, "read": source.how_read()}

    return await call.download(f"-predicted.{format}", write, name)
