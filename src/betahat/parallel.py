"""Work on this machine's cores, with its results in order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

# More threads than this gain nothing against the memory's speed, and each holds a block.
_MOST_THREADS = 8

_caller = threading.local()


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
    pool: ThreadPoolExecutor = _caller.pool
    return pool
