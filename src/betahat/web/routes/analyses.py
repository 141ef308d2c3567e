"""The library's results, in the shapes of the command's `--json`."""

from typing import Any

from starlette.responses import Response

import betahat as bh
from betahat import plots
from betahat.commands import COMMANDS, Command
from betahat.messages import Text
from betahat.web import views
from betahat.web.routing import OfDataset, Shown, api_router
from betahat.web.schemas import REQUESTS
from betahat.web.workspace import Opened

router = api_router("analyses")


@router.get("/datasets/{id}/describe")
async def describe(shown: Shown) -> Response:
    """Each column's kind, gaps and distribution, and the correlations."""
    return await shown.result(None, lambda data: data.call(bh.describe))


_VIEWS: dict[str, Any] = {
    "fit": views.fit_view,
    "check": views.checks_view,
    "suggest": views.suggestions_view,
}


def result_of(command: Command, data: Opened, body: Any) -> Any:
    if command.name == "fit":
        return data.fit(body)
    if command.name == "plot":
        return data.of_fit(bh.Fit.picture, body)
    if command.is_method:
        return data.of_fit(getattr(bh.Fit, command.python_name), body)
    options = {name: value for name, value in body.options().items() if name != "selected"}
    arguments = [options.pop(name) for name in command.arguments if name != "data"]
    return data.call(getattr(bh, command.python_name), *arguments, **options)


def _add_route(command: Command) -> None:
    async def route(shown: Shown, body: Any) -> Response:
        view = _VIEWS.get(command.name, views.result_view)
        return await shown.result(
            body, lambda data: result_of(command, data, body), view, long=command.is_slow
        )

    route.__annotations__["body"] = REQUESTS[command.name]
    about = Text(f"commands.{command.name}.help").render()
    router.post(f"/datasets/{{id}}/{command.name}", name=command.python_name, description=about)(
        route
    )


for _command in COMMANDS.values():
    if _command.has_route:
        _add_route(_command)


PlotRequest: Any = REQUESTS["plot"]


@router.post("/datasets/{id}/plot")
async def plot(call: OfDataset, body: PlotRequest) -> Response:
    """`{title, caption, panels}`, where a panel's `data` and `layout` are for plotly.js."""
    return await call.answer(
        lambda: plots.to_plotly(call.open(body).of_fit(bh.Fit.picture, body).figure, call.language)
    )
