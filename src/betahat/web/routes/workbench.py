"""What only the page asks for."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from pydantic import Field
from starlette.responses import Response

import betahat as bh
from betahat.api.outline import levels
from betahat.api.overview import ROWS_SHOWN, cells, grid, overview, still_derivable
from betahat.errors import BetahatError
from betahat.web import row_views
from betahat.web.analysis import Analysis, AnalysisChange, Rereading, outline_of, with_own_search
from betahat.web.routing import Current, DatasetId, api_router
from betahat.web.schemas import ModelRequest, Name, RowsRequest, Strict, Whole
from betahat.web.store import KeptAnalysis
from betahat.web.views import Json, spoken
from betahat.web.workspace import Opened, Workspace

router = api_router("the page")


class LevelsRequest(Strict):
    columns: list[Name] = Field(max_length=1000)


class GridRequest(Strict):
    start: int = Field(1, ge=1, le=2**53)


class CellsRequest(GridRequest, LevelsRequest):
    pass


class RowRequest(RowsRequest):
    row: Whole


@router.get("/datasets/{id}/analysis")
async def get_analysis(call: Current, dataset_id: DatasetId) -> Response:
    """The analysis with its revision, its data set, and the outline of its formula."""
    return await call.answer(lambda: _shown(call.workspace, dataset_id))


@router.put("/datasets/{id}/analysis")
async def change_analysis(call: Current, dataset_id: DatasetId, body: AnalysisChange) -> Response:
    """The answer has the analysis as it was kept, and what a new reading `dropped` from it."""

    def work() -> Any:
        return spoken(change(call.workspace, dataset_id, body), call.language)

    return await call.answer(work)


def change(workspace: Workspace, dataset_id: str, body: AnalysisChange) -> Json:
    """If the file cannot be read as the analysis says, nothing changes."""
    analysis, store, dropped = body.analysis, workspace.store, list[Any]()
    if (derive := analysis.reading.derive) and derive == store.dataset(dataset_id).reading.get(
        "derive"
    ):
        # Another sheet or heading may lack the columns from which some were derived.
        plain = analysis.reading.model_copy(update={"derive": None})
        kept = still_derivable(workspace.read_as(dataset_id, plain).file, derive)
        reading = plain.model_copy(update={"derive": kept or None})
        analysis = analysis.model_copy(update={"reading": reading})
        dropped += [name for name in derive if name not in kept]
    opened = workspace.read_as(dataset_id, analysis.reading)
    earlier = store.analysis(dataset_id).content.get("model", {})
    is_reread = opened.dataset.reading != store.dataset(dataset_id).reading
    # A model that comes with its reading, as after an undo, already suits it.
    if is_reread and analysis.model == earlier:
        with suppress(BetahatError):
            rereading = Rereading(workspace.open(dataset_id), opened)
            analysis = rereading.carried(analysis)
            dropped = [*dict.fromkeys([*dropped, *rereading.dropped])]
    content = analysis.model_dump(exclude={"reading"})
    content["model"] = with_own_search(analysis.model, earlier, opened)
    store.set_analysis(opened.dataset, KeptAnalysis(content, body.revision), body.writer)
    return _shown(workspace, dataset_id) | {"dropped": dropped}


def _shown(workspace: Workspace, dataset_id: str) -> Json:
    dataset, kept = workspace.store.dataset(dataset_id), workspace.store.analysis(dataset_id)
    analysis = Analysis(**kept.content).model_dump() | {"reading": dataset.reading}
    outline = None
    # A file that cannot be read any more still opens, so that its reading can be corrected.
    with suppress(BetahatError):
        outline = outline_of(analysis["model"], workspace.open(dataset_id))
    shown = {"analysis": analysis, "revision": kept.revision, "outline": outline}
    return shown | {"dataset": asdict(dataset)}


@router.get("/datasets/{id}/overview")
async def get_overview(call: Current, dataset_id: DatasetId) -> Response:
    """Each column's kind and histogram, and how the file was read."""

    def work(opened: Opened) -> Any:
        return spoken(overview(opened.call(bh.describe), opened.source, opened.file), call.language)

    return await call.about(dataset_id, None, work)


@router.post("/datasets/{id}/cells")
async def show_cells(call: Current, dataset_id: DatasetId, body: CellsRequest) -> Response:
    """Some rows of the table, as the file has them."""
    return await call.about(
        dataset_id, None, lambda data: cells(data.source, body.start, ROWS_SHOWN, body.columns)
    )


@router.post("/datasets/{id}/grid")
async def show_grid(call: Current, dataset_id: DatasetId, body: GridRequest) -> Response:
    """Some rows of the file, with titles, headings and totals, and what each was taken for."""
    return await call.about(dataset_id, None, lambda data: grid(data.file, body.start))


@router.post("/datasets/{id}/levels")
async def list_levels(call: Current, dataset_id: DatasetId, body: LevelsRequest) -> Response:
    """The levels of each column in a model's order, and how a formula spells them."""

    def work(opened: Opened) -> Json:
        found = opened.remember(
            ["levels", body.columns], lambda: levels(opened.source, body.columns)
        )
        return {"columns": body.columns, "levels": found}

    return await call.about(dataset_id, None, work)


@router.post("/datasets/{id}/rows")
async def count_rows(call: Current, dataset_id: DatasetId, body: RowsRequest) -> Response:
    """How many rows a model would keep, and what costs the others."""
    return await call.about(
        dataset_id, body, lambda data: row_views.row_counts(data, body, call.language)
    )


@router.post("/datasets/{id}/row")
async def show_row(call: Current, dataset_id: DatasetId, body: RowRequest) -> Response:
    """A row's cells, and the model's estimates with and without it."""
    fields = body.model_dump(exclude={"row"}, exclude_none=True)
    model = ModelRequest(**fields) if body.formula else None
    return await call.about(
        dataset_id, body, lambda data: row_views.row_view(data, body.row, model, call.language)
    )
