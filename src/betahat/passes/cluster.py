"""Blocks on a Dask cluster: each worker reads whole parts, and sends back their states."""

import io
import operator
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import partial, reduce
from itertools import accumulate, islice
from typing import Any

from betahat import progress
from betahat.data.blocks import Part
from betahat.data.workers import Output
from betahat.design.frame import RowFault
from betahat.errors import BetahatError, FileAccessError, SourceError
from betahat.messages import Text
from betahat.passes.connection import connect, is_open
from betahat.passes.engine import Work
from betahat.passes.states import State, merge
from betahat.passes.threads import blas
from betahat.version import __version__

WORKERLESS_SECONDS = 60
_POLL_SECONDS = 0.2
_TASK = Text("fitting.reading_rows")


class ClusterEngine:
    """An `Engine`, and the `Workers` of its source."""

    def __init__(self, scheduler: Any = None) -> None:
        self._client = connect(scheduler)
        self._address = scheduler if isinstance(scheduler, str) else None

    def map(self, parts: Sequence[Part], work: Work[State]) -> Iterator[State]:
        for states in self._visit(parts, work, list):
            yield from states

    def reduce(self, parts: Sequence[Part], work: Work[State]) -> State | None:
        return _merged(self._visit(parts, work, _merged))

    def each(
        self, task: Text, function: Callable[[Any], Output], items: Sequence[Any]
    ) -> Iterator[Output]:
        return self._run(task, function, [(item,) for item in items])

    def hold(self, delayed: Sequence[Any]) -> list[Any]:
        return list(self._running().compute(delayed))

    def holds(self, future: Any) -> bool:
        return future.client is self._running()

    def _running(self) -> Any:
        """The client, connected anew if it was closed, as it is after `with Client():`."""
        if not is_open(self._client):
            self._client = connect(self._address)
        return self._client

    def _visit(
        self, parts: Sequence[Part], work: Work[Any], gather: Callable[[Iterator[Any]], Any]
    ) -> Iterator[Any]:
        sizes: list[Any] = [getattr(part, "size", None) for part in parts]
        # No offset depends on the last part's length.
        unknown = [index for index, size in enumerate(sizes[:-1]) if size is None]
        counted = self.each(_TASK, _length, [parts[index] for index in unknown]) if unknown else ()
        for index, size in zip(unknown, counted, strict=True):
            sizes[index] = size
        jobs = list(zip(parts, accumulate(sizes[:-1], initial=0), sizes, strict=False))
        return self._run(_TASK, partial(_visit_part, work, gather), jobs)

    def _run(
        self, task: Text, function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]
    ) -> Iterator[Any]:
        """Each job's result in order, with only as many under way as keep the workers busy."""
        client = self._running()
        pending: deque[Any] = deque()
        with _explaining():
            # Tasks hold bytes and the standard library's functions, so the scheduler needs no
            # betahat. Unlike scattered data, a task's result outlives the worker that held it.
            call = pickle.dumps(partial(_call, __version__, _packed(function)))
            shared = _submit(client, pickle.loads, call)
            waiting, waiter = iter(jobs), _Waiter(client)
            try:
                for done in range(len(jobs)):
                    room = max(2 * waiter.threads() + 2 - len(pending), 0)
                    pending += [_submit_job(client, shared, job) for job in islice(waiting, room)]
                    waiter.wait(pending[0], task, done / len(jobs) if len(jobs) > 1 else None)
                    result, fault = pending[0].result()
                    # A timeout's traceback can keep the future alive, and with it the result.
                    pending.popleft().release()
                    if fault is not None:
                        raise fault
                    yield result
            finally:
                for future in (shared, *pending):
                    future.release()


class _Waiter:
    """Waits for a task, reports progress meanwhile, and gives up if the cluster has no workers."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._threads = 0
        self._asked = -1.0
        self._last_worker_seen = time.monotonic()

    def threads(self) -> int:
        if self._asked < 0 or time.monotonic() - self._asked > 1:
            self._threads, self._asked = sum(self._client.nthreads().values()), time.monotonic()
        return self._threads

    def wait(self, future: Any, task: Text, fraction: float | None) -> None:
        while True:
            if self.threads():
                self._last_worker_seen = time.monotonic()
            elif time.monotonic() - self._last_worker_seen > WORKERLESS_SECONDS:
                raise BetahatError(Text("cluster.no_workers", seconds=WORKERLESS_SECONDS))
            progress.report(task if self._threads else Text("cluster.waiting"), fraction)
            with suppress(TimeoutError):
                future.exception(timeout=_POLL_SECONDS)
                return


@contextmanager
def _explaining() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker:
        raise BetahatError(Text("cluster.workers_died")) from None
    except (CancelledError, CommClosedError, ConnectionError):
        raise BetahatError(Text("cluster.lost")) from None
    except ModuleNotFoundError as error:
        raise BetahatError(Text("cluster.not_installed", package=error.name)) from None


def _packed(value: Any) -> bytes:
    from distributed.protocol.pickle import dumps

    return bytes(dumps(value))


def _submit(client: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    import dask

    # Dask would advise scattering the cells of a table in memory.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        return client.submit(function, *arguments, pure=False)


def _submit_job(client: Any, shared: Any, job: tuple[Any, ...]) -> Any:
    packer = _Packer(packed := io.BytesIO())
    packer.dump(job)
    return _submit(client, operator.call, shared, packed.getvalue(), *packer.futures)


class _Packer(pickle.Pickler):
    """Takes the futures out of a job, so that Dask sends the job to where their results lie."""

    def __init__(self, file: io.BytesIO) -> None:
        from distributed import Future

        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.futures: list[Any] = []
        self._kind = Future

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, self._kind):
            return None
        self.futures.append(value)
        return len(self.futures) - 1


class _Unpacker(pickle.Unpickler):
    def __init__(self, job: bytes, results: Sequence[Any]) -> None:
        super().__init__(io.BytesIO(job))
        self._results = results

    def persistent_load(self, position: int) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(self._results[position])
        return future


def _call(version: str, function: bytes, job: bytes, *held: Any) -> tuple[Any, Exception | None]:
    """On a worker. A refusal is returned, since Dask would log a raised one as a crash."""
    if version != __version__:
        return None, BetahatError(Text("cluster.other_version", ours=version, theirs=__version__))
    arguments = _Unpacker(job, held).load()
    try:
        with blas.single_threaded():
            return pickle.loads(function)(*arguments), None
    except FileAccessError as error:
        return None, SourceError(Text("cluster.file_on_worker", message=error.text))
    except (RowFault, BetahatError) as error:
        return None, error


def _visit_part(
    work: Work[Any],
    gather: Callable[[Iterator[Any]], Any],
    part: Part,
    start: int,
    size: int | None,
) -> Any:
    def states() -> Iterator[Any]:
        offset = start
        for block in part.blocks():
            yield work(block, offset)
            offset += block.size
        if size is not None and offset - start != size:
            raise SourceError(Text("cluster.rows_changed"))

    return gather(states())


def _merged(states: Iterator[State]) -> State | None:
    return reduce(merge, states, None)


def _length(part: Part) -> int:
    return sum(block.size for block in part.blocks())
