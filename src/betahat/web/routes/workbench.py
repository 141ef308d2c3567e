"""What only the page asks for."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from pydantic import Field
from starlette.responses import Response

import betahat as bh
from betahat.api.outline import levels
from betahat.api.overview import ROWS_SHOWN, cells, grid, overview, require_columns, still_applying
from betahat.errors import BetahatError
from betahat.messages import Mention
from betahat.web.analysis import (
    PICKING_ROWS,
    Analysis,
    AnalysisChange,
    Rereading,
    outline_of,
    with_own_search,
)
from betahat.web.routing import Context, OfDataset, api_router
from betahat.web.row_views import row_counts, row_view
from betahat.web.schemas import ModelRequest, Name, ReadingOptions, RowsRequest, Strict, Whole
from betahat.web.store import KeptAnalysis
from betahat.web.views import Json, spoken

router = api_router("the page")

# A frequency can be a derived column, so it comes after those.
_NO_COLUMNS = dict.fromkeys(("na", "strip", "read_as", "codes", "fill_down", "derive", "frequency"))


class LevelsRequest(Strict):
    columns: list[Name] = Field(max_length=1000)


class GridRequest(Strict):
    start: int = Field(1, ge=1, le=2**53)


class CellsRequest(GridRequest, LevelsRequest):
    pass


class RowRequest(RowsRequest):
    row: Whole


@router.get("/datasets/{id}/analysis")
async def get_analysis(call: OfDataset) -> Response:
    """The analysis with its revision, its data set, and the outline of its formula."""
    return await call.answer(lambda: _shown(call))


@router.put("/datasets/{id}/analysis")
async def change_analysis(call: OfDataset, body: AnalysisChange) -> Response:
    """The answer has the analysis as it was kept, and what a new reading `dropped` from it."""
    return await call.answer(lambda: spoken(change(call, body), call.language))


def change(call: Context, body: AnalysisChange) -> Json:
    """If the file cannot be read as the analysis says, nothing changes."""
    workspace, dataset_id, store = call.workspace, call.dataset_id, call.workspace.store
    analysis, before = body.analysis, store.dataset(dataset_id).reading
    reading, dropped = _for_another_sheet(call, analysis.reading, before)
    reading, lost = _for_other_columns(call, reading, before)
    analysis, dropped = analysis.model_copy(update={"reading": reading}), [*dropped, *lost]
    opened = workspace.read_as(dataset_id, analysis.reading)
    if opened.dataset.reading != before:
        require_columns(opened.source, opened.dataset.reading)
    earlier = Analysis(**store.analysis(dataset_id).content)
    # Models that come with their reading, as after an undo, already suit it.
    if opened.dataset.reading != before and analysis.requests() == earlier.requests():
        with suppress(BetahatError):
            rereading = Rereading(call.open(), opened)
            analysis = rereading.carried(analysis)
            dropped += rereading.dropped
    content = analysis.model_dump(exclude={"reading"})
    content["model"] = with_own_search(analysis.model, earlier.model, opened)
    store.set_analysis(opened.dataset, KeptAnalysis(content, body.revision), body.writer)
    return _shown(call) | {"dropped": [*dict.fromkeys(dropped)]}


def _for_another_sheet(
    call: Context, reading: ReadingOptions, before: Json
) -> tuple[ReadingOptions, list[Any]]:
    """Rows and cells that were picked in one sheet go, unless the other is refused without them."""
    dropped = []
    for name in PICKING_ROWS if reading.sheet != before.get("sheet") else ():
        if name in before and before[name] == getattr(reading, name):
            without = reading.model_copy(update={name: None})
            with suppress(BetahatError):
                plain = without.model_copy(update=_NO_COLUMNS)
                if call.workspace.read_as(call.dataset_id, plain).sheet != call.open().sheet:
                    reading = without
                    dropped.append(Mention(name))
    return reading, dropped


def _for_other_columns(
    call: Context, reading: ReadingOptions, before: Json
) -> tuple[ReadingOptions, list[str]]:
    """Another sheet or heading may lack columns. What the earlier reading said of them goes."""
    plain, given = reading.model_copy(update=_NO_COLUMNS), reading.reading()
    old = {name: given[name] for name in _NO_COLUMNS if name in given.keys() & before.keys()}
    old = {name: value for name, value in old.items() if value == before[name]}
    if not old or plain.reading() == {k: v for k, v in before.items() if k not in _NO_COLUMNS}:
        return reading, []
    file, kept, lost = call.workspace.read_as(call.dataset_id, plain).file, Json(), []
    for option, value in old.items():
        entries = [value] if isinstance(value, str) else value
        own = still_applying(file, option, entries, kept.get("derive", reading.derive) or ())
        lost += [entry for entry in entries if entry not in own]
        kept[option] = (value if isinstance(value, str) else own) if own else None
    return reading.model_copy(update=kept), lost


def _shown(call: Context) -> Json:
    store = call.workspace.store
    dataset, kept = store.dataset(call.dataset_id), store.analysis(call.dataset_id)
    analysis = Analysis(**kept.content).model_dump() | {"reading": dataset.reading}
    outline = None
    # A file that cannot be read any more still opens, so that its reading can be corrected.
    with suppress(BetahatError):
        outline = outline_of(analysis["model"], call.open())
    shown = {"analysis": analysis, "revision": kept.revision, "outline": outline}
    return shown | {"dataset": asdict(dataset)}


@router.get("/datasets/{id}/overview")
async def get_overview(call: OfDataset) -> Response:
    """Each column's kind and histogram, and how the file was read."""

    def work() -> Any:
        opened = call.open()
        return spoken(overview(opened.call(bh.describe), opened.source, opened.file), call.language)

    return await call.answer(work)


@router.post("/datasets/{id}/cells")
async def show_cells(call: OfDataset, body: CellsRequest) -> Response:
    """Some rows of the table, as the file has them."""
    return await call.answer(
        lambda: cells(call.open().source, body.start, ROWS_SHOWN, body.columns)
    )


@router.post("/datasets/{id}/grid")
async def show_grid(call: OfDataset, body: GridRequest) -> Response:
    """Some rows of the file, with titles, headings and totals, and what each was taken for."""
    return await call.answer(lambda: grid(call.open().file, body.start))


@router.post("/datasets/{id}/levels")
async def list_levels(call: OfDataset, body: LevelsRequest) -> Response:
    """The levels of each column in a model's order, and how a formula spells them."""

    def work() -> Json:
        opened, names = call.open(), body.columns
        found = opened.remember(["levels", names], lambda: levels(opened.source, names))
        return {"columns": names, "levels": found}

    return await call.answer(work)


@router.post("/datasets/{id}/rows")
async def count_rows(call: OfDataset, body: RowsRequest) -> Response:
    """How many rows a model would keep, and what costs the others."""
    return await call.answer(lambda: row_counts(call.open(body), body, call.language))


@router.post("/datasets/{id}/row")
async def show_row(call: OfDataset, body: RowRequest) -> Response:
    """A row's cells, and the model's estimates with and without it."""
    fields = body.model_dump(exclude={"row"}, exclude_none=True)
    model = ModelRequest(**fields) if body.formula else None
    return await call.answer(lambda: row_view(call.open(body), body.row, model, call.language))
