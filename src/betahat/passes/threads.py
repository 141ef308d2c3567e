"""Blocks on this machine's cores: a Python thread on each, with BLAS held to one thread."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Output = TypeVar("Output")

# More threads than this gain nothing against the memory's speed, and each holds a block.
_MOST_THREADS = 8

_caller = threading.local()


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


def map_in_order(work: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
    """`map` on threads, reading only as far ahead as keeps them busy."""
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
    with blas.single_threaded():
        try:
            for item in chain(head, rest):
                pending.append(pool.submit(work, item))
                if len(pending) > threads:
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


def steady_blas(width: int) -> AbstractContextManager[None]:
    """One BLAS thread for algebra on matrices of this width, unless they are tiny or huge.

    NumPy and SciPy each bring a pool of threads that spin while idle, and taking turns between
    the two can stall a millisecond's decomposition for a hundred.
    """
    return blas.single_threaded() if 32 < width <= 3000 else nullcontext()


class _Blas:
    """BLAS has one thread count for the whole process, so the last pass to end restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.passes = 0
        self.limits = ExitStack()

    @contextmanager
    def single_threaded(self) -> Iterator[None]:
        with self.lock:
            if not self.passes:
                self.limits.enter_context(_controller().limit(limits=1, user_api="blas"))
            self.passes += 1
        try:
            yield
        finally:
            with self.lock:
                self.passes -= 1
                if not self.passes:
                    self.limits.close()


@cache
def _controller() -> Any:
    return ThreadpoolController()


blas = _Blas()
