"""The library's results, in the shapes of the command's `--json`."""

from collections.abc import Callable
from typing import Any

from starlette.responses import Response

import betahat as bh
from betahat import plots
from betahat.api.base import Result
from betahat.api.fit import Fit
from betahat.web import outline, views
from betahat.web.routing import Call, Current, DatasetId, Viewed, api_router
from betahat.web.schemas import Model, PlotRequest, ReadingOptions, RowsRequest
from betahat.web.workspace import Opened

router = api_router("analyses")


@router.post("/datasets/{id}/fit")
async def fit(call: Current, dataset_id: DatasetId, body: Model, view: Viewed = False) -> Response:
    """Coefficients, statistics and notes."""

    def work(opened: Opened) -> dict[str, Any]:
        fitted = opened.fit(body)
        return fitted.to_dict(call.language) | (
            views.fit_view(fitted, call.language) if view else {}
        )

    return await call.about(dataset_id, body, work)


@router.post("/datasets/{id}/outline")
async def read_formula(call: Current, dataset_id: DatasetId, body: Model) -> Response:
    """A formula's response and terms, without fitting it."""
    return await call.about(dataset_id, body, lambda opened: outline.outline(opened, body))


@router.post("/datasets/{id}/rows")
async def count_rows(call: Current, dataset_id: DatasetId, body: RowsRequest) -> Response:
    """How many rows a model would keep, and what costs the others."""
    return await call.about(
        dataset_id, body, lambda opened: outline.row_counts(opened, body, call.language)
    )


async def _result(
    call: Call,
    dataset_id: str,
    reading: ReadingOptions | None,
    view: bool,
    make: Callable[[Opened], Result],
    *,
    long: bool = False,
) -> Response:
    def work(opened: Opened) -> dict[str, Any]:
        result = make(opened)
        shown = {"view": views.view(result.document(), call.language)} if view else {}
        return result.to_dict(call.language) | shown

    return await call.about(dataset_id, reading, work, long=long)


@router.get("/datasets/{id}/describe")
async def describe(call: Current, dataset_id: DatasetId, view: Viewed = False) -> Response:
    """Each column's kind, gaps and distribution, and the correlations."""
    return await _result(call, dataset_id, None, view, lambda opened: opened.call(bh.describe))


@router.post("/datasets/{id}/plot")
async def plot(call: Current, dataset_id: DatasetId, body: PlotRequest) -> Response:
    """`{title, caption, panels}`, where a panel's `data` and `layout` are for plotly.js."""

    def work(opened: Opened) -> dict[str, Any]:
        return plots.to_plotly(opened.of_fit(Fit.figure, body), call.language)

    return await call.about(dataset_id, body, work)
