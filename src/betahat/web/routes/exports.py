"""A model as reports, tables, a model file and code."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import Field
from starlette.responses import Response

import betahat as bh
from betahat import tables
from betahat.commands import COMMANDS
from betahat.errors import BetahatError, DataError, FormulaError, OptionError
from betahat.messages import Text, worded_for
from betahat.results.reporting import labelled_document
from betahat.results.reports.look import Look
from betahat.results.reproduce import command_line, for_shells, python_code
from betahat.web.filenames import disk_name
from betahat.web.routes.analyses import result_of
from betahat.web.routes.predictions import forecast_of
from betahat.web.routing import Context, OfDataset, api_router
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

router = api_router("exports")

_MOST_PARTS = 50
_PART_REQUESTS: dict[str, Any] = {"beside": TablesRequest, "predict": PredictRequest, **REQUESTS}


def _models(call: Context, body: TablesRequest) -> Any:
    """A list of fits; or, with `same_rows` and where they can be compared, their comparison."""
    models = [body, *body.beside]
    fits = [call.open(model).fit(model) for model in models]
    if body.same_rows and body.beside:
        opened = call.open(body)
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
async def report(call: OfDataset, body: ReportRequest) -> Response:
    """The file that `betahat report` writes."""
    return await call.report(f"-report.{body.format}", partial(_models, call, body), **body.look())


class ChapterPart(Strict):
    command: Literal[tuple(_PART_REQUESTS)]  # type: ignore[valid-type]
    request: dict[str, Any] = Field({}, description="The body of that command's own route.")


class ChapterRequest(taking(COMMANDS["report"].look_options())):  # type: ignore[misc]
    parts: list[ChapterPart] = Field(min_length=1, max_length=_MOST_PARTS)
    format: ReportFormat = "docx"


@router.post("/datasets/{id}/chapter", response_class=Response)
async def chapter(call: OfDataset, body: ChapterRequest) -> Response:
    """Several results in one report, with numbered tables and figures."""
    with validating("parts"):
        parts = [
            (p.command, _PART_REQUESTS[p.command].model_validate(p.request)) for p in body.parts
        ]

    def results_of(command: str, request: Any) -> list[Any]:
        data = call.open(request)
        if command == "beside":
            found = _models(call, request)
            return found if isinstance(found, list) else [found]
        if command == "predict":
            return [forecast_of(request, data)]
        return [result_of(COMMANDS[command], data, request)]

    def results() -> list[Any]:
        found = []
        for number, part in enumerate(parts, 1):
            try:
                found += results_of(*part)
            except (DataError, FormulaError, OptionError) as error:
                error.text = Text("web.in_part", number=number, fault=error.text)
                raise
        return found

    look = body.model_dump(exclude={"parts", "format"}, exclude_none=True)
    return await call.report(f"-results.{body.format}", results, **look)


@router.post("/datasets/{id}/beside")
async def side_by_side(
    call: OfDataset, body: TablesRequest, format: ReportFormat | None = None
) -> Response:
    """The `view` of models side by side, with their tests where they can be compared."""

    def work() -> Json:
        models = _models(call, body)
        if not isinstance(models, list):
            return result_view(models, call.language)
        document = _tables(models, Look(extent="tables"))
        blocks = [tables.Paragraph(Text("web.not_compared")), *document.blocks]
        return {"view": view(replace(document, blocks=blocks), call.language)}

    if format is None:
        return await call.answer(work, long=True)
    return await call.report(f"-compare.{format}", partial(_models, call, body))


@router.post("/datasets/{id}/tables")
async def report_tables(call: OfDataset, body: TablesRequest) -> Response:
    """A report's tables and notes, as `html`."""

    def work() -> dict[str, Any]:
        look = Look(**body.look(), extent="tables")
        document = _tables(_models(call, body), look)
        with worded_for("report"):
            return {"html": tables.to_html(replace(document, title=None), call.language)}

    return await call.answer(work)


@router.post("/datasets/{id}/model-file", response_class=Response)
async def model_file(call: OfDataset, body: ModelRequest) -> Response:
    """The file that `betahat fit --save` writes."""

    def write(path: Path) -> None:
        call.open(body).fit(body).save(path)

    return await call.download("-model.json", write)


@router.post("/datasets/{id}/code")
async def code(call: OfDataset, body: ModelRequest) -> Response:
    """The `python` and the `command` that give the same fit, in the folder of the file."""

    def work() -> dict[str, str]:
        opened = call.open(body)
        origin = replace(opened.fit(body).origin, data_name=disk_name(opened.dataset.name))
        command = command_line(replace(origin, formulas=tuple(map(for_shells, origin.formulas))))
        return {"python": f"{python_code(origin)}\nprint(fit)", "command": command}

    return await call.answer(work)
