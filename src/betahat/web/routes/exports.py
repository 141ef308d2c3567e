"""A model as reports, tables, a model file and code."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from starlette.responses import Response

import betahat as bh
from betahat import tables
from betahat.errors import Note
from betahat.results.fit import Fit
from betahat.results.reports.full import fit_report, models_report
from betahat.results.reports.labels import Labels
from betahat.results.reports.look import Look
from betahat.results.reproduce import command_line, python_code
from betahat.web.downloads import download
from betahat.web.filenames import disk_name
from betahat.web.recent import holding
from betahat.web.routing import Call, Current, DatasetId, api_router
from betahat.web.schemas import Model, ReportRequest, TablesRequest
from betahat.web.workspace import Opened

router = api_router("exports")

# matplotlib shares its fonts among threads without a lock.
_drawing = threading.Lock()


def _fits(call: Call, dataset_id: str, body: TablesRequest) -> list[Fit]:
    return [call.workspace.open(dataset_id, model).fit(model) for model in (body, *body.beside)]


@router.post("/datasets/{id}/report", response_class=Response)
async def report(call: Current, dataset_id: DatasetId, body: ReportRequest) -> Response:
    """The file that `betahat report` writes."""

    def write(path: Path) -> list[Note]:
        fits = _fits(call, dataset_id, body)
        look = body.model_dump(include={"style", "digits", "stars", "labels"})
        with holding(_drawing):
            bh.report(fits, path, lang=call.language, **look)
        return []

    name = call.workspace.store.dataset(dataset_id).name
    return await download(call, name, f"-report.{body.format}", write)


@router.post("/datasets/{id}/tables")
async def report_tables(call: Current, dataset_id: DatasetId, body: TablesRequest) -> Response:
    """A report's tables and notes, as `html`."""

    def work() -> dict[str, Any]:
        fits = _fits(call, dataset_id, body)
        look = Look(body.style, Labels(body.labels), body.digits, body.stars, extent="tables")
        if body.beside:
            document = models_report([f.model for f in fits], [f.notes for f in fits], look)
        else:
            document = fit_report(fits[0].model, fits[0].notes, look)
        return {"html": tables.to_html(replace(look.applied(document), title=None), call.language)}

    return await call.answer(work)


@router.post("/datasets/{id}/model-file", response_class=Response)
async def model_file(call: Current, dataset_id: DatasetId, body: Model) -> Response:
    """The file that `betahat fit --save` writes."""

    def write(path: Path) -> list[Note]:
        call.workspace.open(dataset_id, body).fit(body).save(path)
        return []

    name = call.workspace.store.dataset(dataset_id).name
    return await download(call, name, "-model.json", write)


@router.post("/datasets/{id}/code")
async def code(call: Current, dataset_id: DatasetId, body: Model) -> Response:
    """The `python` and the `command` that give the same fit, in the folder of the file."""

    def work(opened: Opened) -> dict[str, str]:
        origin = replace(opened.fit(body).origin, data_name=disk_name(opened.dataset.name))
        return {"python": f"{python_code(origin)}\nprint(fit)", "command": command_line(origin)}

    return await call.about(dataset_id, body, work)
