"""Data sets, and what is kept with them."""

import io
from dataclasses import asdict
from typing import Any

from fastapi import UploadFile
from starlette.responses import FileResponse, Response

import betahat as bh
from betahat.web.answers import json_response
from betahat.web.filenames import attachment, disk_name, shown_name
from betahat.web.overview import DEMO_NAME, overview
from betahat.web.routing import Current, DatasetId, Reading, api_router
from betahat.web.schemas import Analysis, Model, ReadingOptions

router = api_router("data sets")


@router.post("/datasets")
async def upload(call: Current, file: UploadFile, reading: Reading) -> Response:
    """Keep a file in any format that betahat reads. One that cannot be read is not kept."""
    name = shown_name(file.filename)
    return await call.answer(lambda: asdict(call.workspace.add(name, file.file, reading)))


@router.post("/demo")
async def add_demo(call: Current) -> Response:
    """Add the simulated bike rentals as a data set."""

    def add() -> dict[str, Any]:
        content = io.BytesIO(bh.demo_data().write_csv().encode())
        return asdict(call.workspace.add(DEMO_NAME, content, ReadingOptions()))

    return await call.answer(add)


@router.get("/datasets")
def list_datasets(call: Current) -> Response:
    """The newest first."""
    return json_response({"datasets": [*map(asdict, call.workspace.store.datasets())]})


@router.get("/datasets/{id}")
def get_dataset(call: Current, dataset_id: DatasetId) -> Response:
    """A data set with its saved models and the page's analysis."""
    store = call.workspace.store
    kept = {"analysis": store.analysis(dataset_id), "models": store.models(dataset_id)}
    return json_response({**asdict(store.dataset(dataset_id)), **kept})


@router.delete("/datasets/{id}")
def delete_dataset(call: Current, dataset_id: DatasetId) -> Response:
    """Remove the file from the disk, with all that was kept about it."""
    call.jobs.cancel(dataset_id)
    call.workspace.delete(dataset_id)
    return json_response({"deleted": dataset_id})


@router.get("/datasets/{id}/file", response_class=Response)
def download_file(call: Current, dataset_id: DatasetId) -> Response:
    """The file as it was uploaded."""
    dataset = call.workspace.store.dataset(dataset_id)
    headers = {"content-disposition": attachment(disk_name(dataset.name))}
    path = call.workspace.store.original(dataset)
    return FileResponse(path, headers=headers, media_type="application/octet-stream")


@router.put("/datasets/{id}/reading")
async def set_reading(call: Current, dataset_id: DatasetId, body: ReadingOptions) -> Response:
    """Read the file another way from now on. If it cannot be read so, nothing changes."""
    return await call.answer(lambda: asdict(call.workspace.read_again(dataset_id, body)))


@router.get("/datasets/{id}/overview")
async def get_overview(call: Current, dataset_id: DatasetId) -> Response:
    """The first rows, each column's kind and histogram, and how the file was read."""
    return await call.about(dataset_id, None, lambda opened: overview(opened, call.language))


@router.put("/datasets/{id}/analysis")
def keep_analysis(call: Current, dataset_id: DatasetId, body: Analysis) -> Response:
    """Keep the page's choices."""
    call.workspace.store.set_analysis(dataset_id, body.model_dump(mode="json"))
    return json_response({"kept": dataset_id})


@router.post("/datasets/{id}/models")
def save_model(call: Current, dataset_id: DatasetId, body: Model) -> Response:
    """Keep a formula with its options. The answer lists all that are kept."""
    call.workspace.store.add_model(dataset_id, body.model_dump(exclude_none=True))
    return json_response({"models": call.workspace.store.models(dataset_id)})


@router.delete("/datasets/{id}/models/{model_id}")
def delete_model(call: Current, dataset_id: DatasetId, model_id: str) -> Response:
    store = call.workspace.store
    store.delete_model(store.dataset(dataset_id).id, model_id)
    return json_response({"models": store.models(dataset_id)})
