"""A forked process lacks the threads that Polars started in its parent, and would wait forever."""

import os
from contextlib import suppress
from pathlib import Path

from betahat.errors import BetahatError
from betahat.messages import Text

_polars_had_threads = False
_polars_lost_threads = False


def refuse_if_forked() -> None:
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
