"""BLAS held to one thread, while Python's own threads keep the cores busy."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


def steady_blas(width: int) -> AbstractContextManager[None]:
    """One BLAS thread for algebra on matrices of this width, unless they are tiny or huge.

    NumPy and SciPy each bring a pool of threads that spin while idle, and taking turns between
    the two can stall a millisecond's decomposition for a hundred.
    """
    return blas.single_threaded() if 32 < width <= 3000 else nullcontext()


def blas_for_block(rows: int, columns: int) -> AbstractContextManager[None]:
    """One BLAS thread for a table's only block too, unless it is tiny or very wide.

    BLAS's threads gain a sixth at most there, and take two to ten times as long as one thread
    while another program keeps a core busy.
    """
    return blas.single_threaded() if rows * columns > 1 << 15 and columns <= 1000 else nullcontext()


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
