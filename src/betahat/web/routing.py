"""What every route of the API has to hand."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import Parameter, Signature
from pathlib import Path as FilePath
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Path, Query, Security
from fastapi.security import HTTPBearer
from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response

from betahat.commands import READING, declared
from betahat.messages import Language
from betahat.options import Option
from betahat.results.base import Result
from betahat.web.answers import language_of
from betahat.web.downloads import file_response, write_report
from betahat.web.filenames import download_name
from betahat.web.jobs import Jobs
from betahat.web.schemas import Problem, ReadingOptions, ReportFormat
from betahat.web.views import Json, result_view
from betahat.web.workspace import Opened, Workspace

R = TypeVar("R", bound=Result)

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

    async def answer(self, work: Callable[[], Any]) -> Response:
        return await self.jobs.answer(self.request, work)

    async def about(
        self,
        dataset_id: str,
        reading: ReadingOptions | None,
        work: Callable[[Opened], Any],
        *,
        long: bool = False,
    ) -> Response:
        """The answer of work on a data set, which is opened on the work's own thread."""
        return await self.jobs.answer(
            self.request, lambda: work(self.workspace.open(dataset_id, reading)), long=long
        )

    async def download(
        self, dataset_id: str, ending: str, write: Callable[[FilePath], Json | None], name: str = ""
    ) -> Response:
        """What `write` puts at a path, named after the file `name` or else after the data set."""
        store = self.workspace.store
        named = download_name(name or store.dataset(dataset_id).name, ending)
        work = partial(file_response, store.scratch, named, write, self.language)
        return await self.jobs.result(self.request, work, long=True)


async def _call(
    request: Request,
    lang: Annotated[Language | None, Query(description="By default, Accept-Language.")] = None,
) -> Context:
    state = request.app.state
    return Context(request, lang or language_of(request), state.workspace, state.jobs)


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
Current = Annotated[Context, Depends(_call)]
DatasetId = Annotated[str, Path(alias="id")]


@dataclass(frozen=True)
class Showing:
    """A request for one of the library's results."""

    call: Current
    dataset_id: DatasetId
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
        def work(opened: Opened) -> Json:
            result, language = make(opened), self.call.language
            return result.to_dict(language) | (lay_out(result, language) if self.view else {})

        def write(path: FilePath) -> None:
            result = make(self.call.workspace.open(self.dataset_id, reading))
            write_report(result, path, self.call.language)

        if self.format is None:
            return await self.call.about(self.dataset_id, reading, work, long=long)
        subject = self.call.request.url.path.rpartition("/")[2]
        return await self.call.download(self.dataset_id, f"-{subject}.{self.format}", write)


Shown = Annotated[Showing, Depends()]


def api_router(tag: str) -> APIRouter:
    """The guard checks the token before any route; here it is only described."""
    return APIRouter(
        prefix="/api",
        tags=[tag],
        dependencies=[Security(HTTPBearer(auto_error=False))],
        responses={code: {"model": Problem, "description": why} for code, why in _PROBLEMS.items()},
    )
