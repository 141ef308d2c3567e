"""A model as reports, tables, a model file and code."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field
from starlette.responses import Response

import betahat as bh
from betahat import tables
from betahat.commands import COMMANDS
from betahat.errors import BetahatError
from betahat.messages import Text, worded_for
from betahat.results.reporting import labelled_document
from betahat.results.reports.look import Look
from betahat.results.reproduce import command_line, for_shells, python_code
from betahat.web.downloads import write_report
from betahat.web.filenames import disk_name
from betahat.web.routes.analyses import result_of
from betahat.web.routes.predictions import forecast_of
from betahat.web.routing import Context, Current, DatasetId, api_router
from betahat.web.schemas import (
    REQUESTS,
    ModelRequest,
    PredictRequest,
    ReportFormat,
    ReportRequest,
    Strict,
    TablesRequest,
    taking,
    validating,
)
from betahat.web.views import Json, result_view, view
from betahat.web.workspace import Opened

router = api_router("exports")

_MOST_PARTS = 50
_PART_REQUESTS: dict[str, Any] = {"beside": TablesRequest, "predict": PredictRequest, **REQUESTS}


def _models(call: Context, dataset_id: str, body: TablesRequest) -> Any:
    """A list of fits; or, with `same_rows` and where they can be compared, their comparison."""
    models = [body, *body.beside]
    fits = [call.workspace.open(dataset_id, model).fit(model) for model in models]
    options = [model.fitting() | {"searched": None} for model in models]
    if body.same_rows and body.beside and all(each == options[0] for each in options):
        opened = call.workspace.open(dataset_id, body)
        key = ["compare", [m.model_dump(include={*ModelRequest.model_fields}) for m in models]]
        with suppress(BetahatError):
            return opened.remember(
                key, lambda: bh.compare(fits, opened.source, **opened.dataset.reading)
            )
    return fits


def _tables(models: Any, look: Look) -> tables.Document:
    """Of a comparison, only the coefficients and the notes."""
    if isinstance(models, list):
        return labelled_document(models, look)
    document = labelled_document([models], look)
    kept = [b for b in document.blocks if getattr(b, "key", "") in ("blocks", "models", "")]
    return replace(document, blocks=[b for b in kept if not isinstance(b, tables.Paragraph)])


@router.post("/datasets/{id}/report", response_class=Response)
async def report(call: Current, dataset_id: DatasetId, body: ReportRequest) -> Response:
    """The file that `betahat report` writes."""

    def write(path: Path) -> None:
        write_report(_models(call, dataset_id, body), path, call.language, **body.look())

    return await call.download(dataset_id, f"-report.{body.format}", write)


class ChapterPart(Strict):
    command: Literal[tuple(_PART_REQUESTS)]  # type: ignore[valid-type]
    request: dict[str, Any] = Field({}, description="The body of that command's own route.")


class ChapterRequest(taking(COMMANDS["report"].look_options())):  # type: ignore[misc]
    parts: list[ChapterPart] = Field(min_length=1, max_length=_MOST_PARTS)
    format: ReportFormat = "docx"


@router.post("/datasets/{id}/chapter", response_class=Response)
async def chapter(call: Current, dataset_id: DatasetId, body: ChapterRequest) -> Response:
    """Several results in one report, with numbered tables and figures."""
    with validating("parts"):
        parts = [
            (p.command, _PART_REQUESTS[p.command].model_validate(p.request)) for p in body.parts
        ]

    def results_of(command: str, request: Any) -> list[Any]:
        data = call.workspace.open(dataset_id, request)
        if command == "beside":
            found = _models(call, dataset_id, request)
            return found if isinstance(found, list) else [found]
        if command == "predict":
            return [forecast_of(request, data)]
        return [result_of(COMMANDS[command], data, request)]

    def write(path: Path) -> None:
        results = [result for part in parts for result in results_of(*part)]
        look = body.model_dump(exclude={"parts", "format"}, exclude_none=True)
        write_report(results, path, call.language, **look)

    return await call.download(dataset_id, f"-results.{body.format}", write)


@router.post("/datasets/{id}/beside")
async def side_by_side(
    call: Current, dataset_id: DatasetId, body: TablesRequest, format: ReportFormat | None = None
) -> Response:
    """The `view` of models side by side, with their tests where they can be compared."""

    def work() -> Json:
        models = _models(call, dataset_id, body)
        if not isinstance(models, list):
            return result_view(models, call.language)
        document = _tables(models, Look(extent="tables"))
        blocks = [tables.Paragraph(Text("web.not_compared")), *document.blocks]
        return {"view": view(replace(document, blocks=blocks), call.language)}

    if format is None:
        return await call.jobs.answer(call.request, work, long=True)
    return await call.download(
        dataset_id,
        f"-compare.{format}",
        lambda path: write_report(_models(call, dataset_id, body), path, call.language),
    )


@router.post("/datasets/{id}/tables")
async def report_tables(call: Current, dataset_id: DatasetId, body: TablesRequest) -> Response:
    """A report's tables and notes, as `html`."""

    def work() -> dict[str, Any]:
        look = Look(**body.look(), extent="tables")
        document = _tables(_models(call, dataset_id, body), look)
        with worded_for("report"):
            return {"html": tables.to_html(replace(document, title=None), call.language)}

    return await call.answer(work)


@router.post("/datasets/{id}/model-file", response_class=Response)
async def model_file(call: Current, dataset_id: DatasetId, body: ModelRequest) -> Response:
    """The file that `betahat fit --save` writes."""

    def write(path: Path) -> None:
        call.workspace.open(dataset_id, body).fit(body).save(path)

    return await call.download(dataset_id, "-model.json", write)


@router.post("/datasets/{id}/code")
async def code(call: Current, dataset_id: DatasetId, body: ModelRequest) -> Response:
    """The `python` and the `command` that give the same fit, in the folder of the file."""

    def work(opened: Opened) -> dict[str, str]:
        origin = replace(opened.fit(body).origin, data_name=disk_name(opened.dataset.name))
        command = command_line(replace(origin, formulas=tuple(map(for_shells, origin.formulas))))
        return {"python": f"{python_code(origin)}\nprint(fit)", "command": command}

    return await call.about(dataset_id, body, work)
