"""Work on this machine's cores, with its results in order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from betahat.errors import BetahatError
from betahat.messages import Text

Item = TypeVar("Item")
Output = TypeVar("Output")

# More threads than this gain nothing against the memory's speed, and each holds a block.
_MOST_THREADS = 8

_caller = threading.local()
_polars_had_threads = False
_polars_lost_threads = False


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


def map_in_order(
    work: Callable[[Item], Output],
    items: Iterable[Item],
    *,
    ahead: int | None = None,
    within: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> Iterator[Output]:
    """`map` on threads, `ahead` items in advance, or else as many as keep the threads busy.

    A single item is done on the calling thread, without entering the context `within`.
    """
    refuse_if_forked()
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    threads = thread_count()
    pending: deque[Future[Output]] = deque()
    # Given away one by one, so that this frame does not keep the first blocks alive.
    head = (first.pop(0) for _ in range(2))
    pool = _pool(threads)
    with within():
        try:
            for item in chain(head, rest):
                pending.append(pool.submit(work, item))
                if len(pending) > (ahead or threads):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            wait([future for future in pending if not future.cancel()])


def _pool(threads: int) -> ThreadPoolExecutor:
    """The calling thread's own, kept because new threads take milliseconds to find their cores.

    A forked process has none of its parent's threads, so it starts anew.
    """
    if getattr(_caller, "owner", None) != (os.getpid(), threads):
        _caller.owner, _caller.pool = (os.getpid(), threads), ThreadPoolExecutor(threads)
        _keep_freed_memory()
    pool: ThreadPoolExecutor = _caller.pool
    return pool


def _keep_freed_memory() -> None:
    """Let each block reuse the memory of the one before, which is several times faster than new.

    glibc hands back to the system what is freed beyond twice the largest array that it has freed,
    up to one of 32 MiB. An array that is never written to costs nothing.
    """
    np.empty(31 << 20, dtype=np.uint8)


def refuse_if_forked() -> None:
    """A forked process lacks the threads that Polars had started, and would wait forever."""
    if _polars_lost_threads:
        raise BetahatError(Text("common.forked"))


def _before_fork() -> None:
    """Only Linux lists a process's threads. Elsewhere Polars is assumed to have started its own."""
    global _polars_had_threads
    threads = list(Path("/proc/self/task").glob("*/comm"))
    _polars_had_threads = not threads
    for thread in threads:
        with suppress(OSError):
            _polars_had_threads |= thread.read_bytes() == b"polars-0\n"


def _in_child() -> None:
    global _polars_lost_threads
    _polars_lost_threads |= _polars_had_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
