"""Work on threads, whose progress a client can follow and which stops when the client leaves."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from betahat import progress
from betahat.messages import Text, worded_for
from betahat.web.answers import LINES, encode, error_body, json_response, language_of, wants_lines
from betahat.web.refusals import Refusal

T = TypeVar("T")

_TICK = 0.2


class Cancelled(BaseException):
    """Not an `Exception`, so that nothing in the library mistakes it for a fault of the data."""


class Work:
    def __init__(self, dataset_id: str | None) -> None:
        self.dataset_id = dataset_id
        self.cancelled = False
        self.task = Text("web.waiting")
        self.fraction: float | None = None

    def hear(self, task: Text, fraction: float | None) -> None:
        if self.cancelled:
            raise Cancelled
        self.task, self.fraction = task, fraction


class Jobs:
    """Searches queue in a lane of their own, so that they never take the threads of the fits."""

    def __init__(self) -> None:
        self._quick = ThreadPoolExecutor(16, "quick")
        self._long = ThreadPoolExecutor(4, "long")
        self._running: set[Work] = set()
        self._quick_since: dict[Work, float] = {}

    def cancel(self, dataset_id: str) -> None:
        for job in [*self._running]:
            job.cancelled |= job.dataset_id == dataset_id

    def close(self) -> None:
        for job in [*self._running]:
            job.cancelled = True
        self._quick.shutdown(wait=False)
        self._long.shutdown(wait=False)

    async def answer(
        self, request: Request, work: Callable[[], Any], *, long: bool = False
    ) -> Response:
        """The result of `work` as JSON, after lines of progress if the client accepts those."""
        if wants_lines(request):
            return StreamingResponse(self._lines(request, work, long), media_type=LINES)
        return json_response(await self.result(request, work, long=long))

    async def result(self, request: Request, work: Callable[[], T], *, long: bool = False) -> T:
        job = Work(request.path_params.get("id"))
        future = self._start(job, work, long)
        try:
            while not (await asyncio.wait([future], timeout=_TICK))[0]:
                job.cancelled |= await request.is_disconnected()
        finally:
            job.cancelled = True
        return future.result()

    async def _lines(
        self, request: Request, work: Callable[[], Any], long: bool
    ) -> AsyncIterator[bytes]:
        job = Work(request.path_params.get("id"))
        future = self._start(job, work, long)
        try:
            while not (await asyncio.wait([future], timeout=_TICK))[0]:
                task = job.task.render(language_of(request))
                yield encode({"progress": {"task": task, "fraction": job.fraction}}) + b"\n"
            yield encode({"result": future.result()}) + b"\n"
        except Exception as error:
            status, body = error_body(request, error)
            yield encode({**body, "status": status}) + b"\n"
        finally:
            job.cancelled = True

    def _start(self, job: Work, work: Callable[[], T], long: bool) -> asyncio.Future[T]:
        def hear(task: Text, fraction: float | None) -> None:
            job.hear(task, fraction)
            if long:
                self._give_way()

        def run() -> T:
            if not long:
                self._quick_since[job] = time.monotonic()
            try:
                with progress.listening(hear), worded_for("page"):
                    job.hear(Text("web.working"), None)
                    return work()
            except (Cancelled, OSError):
                if job.cancelled:
                    # Its client left, or its data set was deleted under it.
                    raise Refusal(409, Text("web.cancelled")) from None
                raise
            finally:
                self._running.discard(job)
                self._quick_since.pop(job, None)

        self._running.add(job)
        future = asyncio.wrap_future((self._long if long else self._quick).submit(run))
        # Nobody reads the error of work whose client has left, and asyncio would log that.
        future.add_done_callback(lambda done: done.cancelled() or done.exception())
        return future

    def _give_way(self) -> None:
        """Python runs one thread at a time, so a search rests for the first second of a fit."""
        if any(time.monotonic() - since < 1 for since in self._quick_since.copy().values()):
            time.sleep(0.02)
