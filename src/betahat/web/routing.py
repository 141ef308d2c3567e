"""What every route of the API has to hand."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Query, Security
from fastapi.security import HTTPBearer
from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response

import betahat as bh
from betahat.commands import READING, declared
from betahat.messages import Language
from betahat.options import Option
from betahat.progress import holding
from betahat.results.base import Result
from betahat.web.answers import language_of
from betahat.web.downloads import file_response
from betahat.web.filenames import download_name
from betahat.web.jobs import Jobs
from betahat.web.schemas import Problem, ReadingOptions, ReportFormat
from betahat.web.views import Json, result_view
from betahat.web.workspace import Opened, Workspace

R = TypeVar("R", bound=Result)

# matplotlib shares its fonts among threads without a lock.
_drawing = threading.Lock()

_PROBLEMS = {
    400: "The data, the formula or an option is at fault.",
    401: "The token is missing or wrong.",
    404: "There is no such data set.",
    409: "The data set was deleted, or its analysis was changed elsewhere.",
    413: "The request is too large.",
    422: "A field is missing, unknown or of the wrong type.",
}


@dataclass(frozen=True)
class Context:
    request: Request
    language: Language
    workspace: Workspace
    jobs: Jobs
    dataset_id: str = ""

    def open(self, reading: ReadingOptions | None = None) -> Opened:
        return self.workspace.open(self.dataset_id, reading)

    async def answer(self, work: Callable[[], Any], *, long: bool = False) -> Response:
        return await self.jobs.answer(self.request, work, long=long)

    async def download(
        self, ending: str, write: Callable[[Path], Json | None], name: str = ""
    ) -> Response:
        """What `write` puts at a path, named after the file `name` or else after the data set."""
        store = self.workspace.store
        named = download_name(name or store.dataset(self.dataset_id).name, ending)
        work = partial(file_response, store.scratch, named, write, self.language)
        return await self.jobs.result(self.request, work, long=True)

    async def report(self, ending: str, results: Callable[[], Any], **look: Any) -> Response:
        def write(path: Path) -> None:
            found = results()
            with holding(_drawing):
                bh.report(found, path, lang=self.language, **look)

        return await self.download(ending, write)


async def _call(
    request: Request,
    lang: Annotated[Language | None, Query(description="By default, Accept-Language.")] = None,
) -> Context:
    state = request.app.state
    return Context(request, lang or language_of(request), state.workspace, state.jobs)


Current = Annotated[Context, Depends(_call)]


async def _of_dataset(call: Current, id: str) -> Context:
    return replace(call, dataset_id=id)


async def _reading(**given: Any) -> ReadingOptions:
    return ReadingOptions(**given)


def _in_query(each: Option) -> Parameter:
    text = Annotated[str, Field(max_length=1000)]
    kind = bool if each.is_switch else list[text] if each.is_repeatable else text
    query = Annotated[kind | None, Query(description=each.help())]  # type: ignore[valid-type]
    return Parameter(each.name, Parameter.KEYWORD_ONLY, default=None, annotation=query)


_reading.__signature__ = Signature(  # type: ignore[attr-defined]
    [_in_query(each) for each in declared(*READING).values() if each.http and not each.is_mapping]
)
Reading = Annotated[ReadingOptions, Depends(_reading)]
"""How to read an upload. It is in the query, as the body is the file."""
OfDataset = Annotated[Context, Depends(_of_dataset)]


@dataclass(frozen=True)
class Showing:
    """A request for one of the library's results."""

    call: OfDataset
    view: Annotated[bool, Query(description="Add its tables as HTML and its plots.")] = False
    format: Annotated[ReportFormat | None, Query(description="Send its report instead.")] = None

    async def result(
        self,
        reading: ReadingOptions | None,
        make: Callable[[Opened], R],
        lay_out: Callable[[R, Language], Json] = result_view,
        *,
        long: bool = False,
    ) -> Response:
        call = self.call

        def work() -> Json:
            result = make(call.open(reading))
            shown = result.to_dict(call.language)
            return shown | lay_out(result, call.language) if self.view else shown

        if self.format is None:
            return await call.answer(work, long=long)
        subject = call.request.url.path.rpartition("/")[2]
        return await call.report(f"-{subject}.{self.format}", lambda: make(call.open(reading)))


Shown = Annotated[Showing, Depends()]


def api_router(tag: str) -> APIRouter:
    """The guard checks the token before any route; here it is only described."""
    return APIRouter(
        prefix="/api",
        tags=[tag],
        dependencies=[Security(HTTPBearer(auto_error=False))],
        responses={code: {"model": Problem, "description": why} for code, why in _PROBLEMS.items()},
    )
