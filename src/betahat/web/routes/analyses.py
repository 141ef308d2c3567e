"""The library's results, in the shapes of the command's `--json`."""

from collections.abc import Callable
from typing import Any

from starlette.responses import Response

import betahat as bh
from betahat import plots
from betahat.results.fit import Fit
from betahat.web import outline, schemas, views
from betahat.web.routing import Current, DatasetId, Shown, api_router
from betahat.web.schemas import Model
from betahat.web.workspace import Opened

router = api_router("analyses")


@router.get("/datasets/{id}/describe")
async def describe(shown: Shown) -> Response:
    """Each column's kind, gaps and distribution, and the correlations."""
    return await shown.result(None, lambda data: data.call(bh.describe))


@router.post("/datasets/{id}/fit")
async def fit(shown: Shown, body: Model) -> Response:
    """Coefficients, statistics and notes."""
    return await shown.result(body, lambda data: data.fit(body), views.fit_view)


@router.post("/datasets/{id}/check")
async def check(shown: Shown, body: schemas.CheckRequest) -> Response:
    """The checks of the assumptions, VIF, ANOVA and influential rows."""
    return await shown.result(body, lambda data: data.of_fit(Fit.check, body), views.checks_view)


@router.post("/datasets/{id}/vif")
async def vif(shown: Shown, body: Model) -> Response:
    """Each term's variance inflation factor."""
    return await shown.result(body, lambda data: data.of_fit(Fit.vif, body))


@router.post("/datasets/{id}/anova")
async def anova(shown: Shown, body: schemas.AnovaRequest) -> Response:
    """A test of each term."""
    return await shown.result(body, lambda data: data.of_fit(Fit.anova, body))


@router.post("/datasets/{id}/means")
async def means(shown: Shown, body: schemas.TermRequest) -> Response:
    """Adjusted means of a factor's levels, with their differences."""
    return await shown.result(body, lambda data: data.of_fit(Fit.means, body))


@router.post("/datasets/{id}/slopes")
async def slopes(shown: Shown, body: schemas.TermRequest) -> Response:
    """The slope of one predictor at values of another."""
    return await shown.result(body, lambda data: data.of_fit(Fit.slopes, body))


@router.post("/datasets/{id}/select")
async def select(shown: Shown, body: schemas.SelectRequest) -> Response:
    """A search among the formula's terms."""
    return await shown.result(body, _of_formula(bh.select, body), long=True)


@router.post("/datasets/{id}/validate")
async def validate(shown: Shown, body: schemas.ValidateRequest) -> Response:
    """The error on rows that the model has not seen."""
    return await shown.result(body, _of_formula(bh.validate, body), long=True)


@router.post("/datasets/{id}/suggest")
async def suggest(shown: Shown, body: schemas.SuggestRequest) -> Response:
    """Changes to the formula that predict better, best first."""
    make = _of_formula(bh.suggest, body)
    return await shown.result(body, make, views.suggestions_view, long=True)


@router.post("/datasets/{id}/compare")
async def compare(shown: Shown, body: schemas.CompareRequest) -> Response:
    """Models on the same rows, each against the one before it."""
    options = body.options() | body.split()
    return await shown.result(
        body, lambda data: data.call(bh.compare, body.formulas, **options), long=True
    )


def _of_formula(function: Callable[..., Any], body: Model) -> Callable[[Opened], Any]:
    return lambda data: data.call(function, body.formula, **body.options(), **body.own())


@router.post("/datasets/{id}/plot")
async def plot(call: Current, dataset_id: DatasetId, body: schemas.PlotRequest) -> Response:
    """`{title, caption, panels}`, where a panel's `data` and `layout` are for plotly.js."""
    return await call.about(
        dataset_id, body, lambda data: plots.to_plotly(data.of_fit(Fit.figure, body), call.language)
    )


@router.post("/datasets/{id}/outline")
async def read_formula(call: Current, dataset_id: DatasetId, body: Model) -> Response:
    """A formula's response and terms, without fitting it."""
    return await call.about(dataset_id, body, lambda data: outline.outline(data, body))


@router.post("/datasets/{id}/rows")
async def count_rows(call: Current, dataset_id: DatasetId, body: schemas.RowsRequest) -> Response:
    """How many rows a model would keep, and what costs the others."""
    return await call.about(
        dataset_id, body, lambda data: outline.row_counts(data, body, call.language)
    )
