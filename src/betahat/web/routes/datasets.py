"""Data sets, and what is kept with them."""

import io
from dataclasses import asdict
from typing import Any

from fastapi import UploadFile
from starlette.responses import FileResponse, Response

import betahat as bh
from betahat.api.overview import DEMO_NAME
from betahat.web.analysis import Analysis, AnalysisChange
from betahat.web.answers import json_response
from betahat.web.filenames import attachment, disk_name, shown_name
from betahat.web.routes.workbench import change
from betahat.web.routing import Current, OfDataset, Reading, api_router
from betahat.web.schemas import ReadingOptions

router = api_router("data sets")


@router.post("/datasets")
async def upload(call: Current, file: UploadFile, reading: Reading) -> Response:
    """Keep a file in any format that betahat reads. One that cannot be read is not kept."""
    name = shown_name(file.filename)
    return await call.answer(lambda: asdict(call.workspace.add(name, file.file, reading)))


@router.post("/demo")
async def add_demo(call: Current, survey: bool = False) -> Response:
    """Add the simulated bike rentals, or the simulated survey, as a data set."""

    def add() -> dict[str, Any]:
        name, table = ("survey.csv", bh.demo_survey()) if survey else (DEMO_NAME, bh.demo_data())
        content = io.BytesIO(table.write_csv().encode())
        return asdict(call.workspace.add(name, content, ReadingOptions()))

    return await call.answer(add)


@router.get("/datasets")
def list_datasets(call: Current) -> Response:
    """The newest first."""
    return json_response({"datasets": [*map(asdict, call.workspace.store.datasets())]})


@router.get("/datasets/{id}")
def get_dataset(call: OfDataset) -> Response:
    """A data set with its saved models."""
    store = call.workspace.store
    saved = store.analysis(call.dataset_id).content.get("saved", [])
    models = [{"id": str(number), **model} for number, model in enumerate(saved, 1)]
    return json_response({**asdict(store.dataset(call.dataset_id)), "models": models})


@router.delete("/datasets/{id}")
def delete_dataset(call: OfDataset) -> Response:
    """Remove the file from the disk, with all that was kept about it."""
    call.jobs.cancel(call.dataset_id)
    call.workspace.delete(call.dataset_id)
    return json_response({"deleted": call.dataset_id})


@router.get("/datasets/{id}/file", response_class=Response)
def download_file(call: OfDataset) -> Response:
    """The file as it was uploaded."""
    dataset = call.workspace.store.dataset(call.dataset_id)
    headers = {"content-disposition": attachment(disk_name(dataset.name))}
    path = call.workspace.store.original(dataset)
    return FileResponse(path, headers=headers, media_type="application/octet-stream")


@router.put("/datasets/{id}/reading")
async def set_reading(call: OfDataset, body: ReadingOptions) -> Response:
    """Read the file another way from now on. If it cannot be read so, nothing changes."""

    def work() -> Any:
        kept = call.workspace.store.analysis(call.dataset_id)
        analysis = Analysis(reading=body, **kept.content)
        asked = AnalysisChange(analysis=analysis, revision=kept.revision, writer="")
        return change(call, asked)["dataset"]

    return await call.answer(work)
