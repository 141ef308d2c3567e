"""Timing betahat beside a peer, in one run, on answers that agree."""

import gc
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Race:
    """Two calls that do the same job. `agree` is given both answers, and raises if they differ.

    A side that times itself, such as an R script, returns a `Timed`.
    """

    ours: Callable[[], Any]
    peer: Callable[[], Any] | None = None
    agree: Callable[[Any, Any], None] | None = None


@dataclass(frozen=True)
class Timed:
    seconds: float
    answer: Any = None


@dataclass(frozen=True)
class Workload:
    """`prepare` makes the data, in a scratch folder if it needs one, and is not timed.

    `target` is the peer's time over ours; `limit`, in seconds, is for a job with no peer.
    """

    name: str
    prepare: Callable[[Path], Race]
    peer: str = ""
    target: float | None = None
    limit: float | None = None


def close(ours, theirs, rtol=1e-6):
    np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rtol=rtol)


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def run_betahat(*arguments):
    """The command's standard output, from a process of its own."""
    command = [sys.executable, "-m", "betahat", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def best_time(call, seconds=1.5):
    """The least time of as many calls as fit in `seconds`, and the last answer.

    There are three calls at least, unless one alone takes longer than `seconds`.
    """
    gc.collect()
    # The idle threads of the side that ran before spin for a moment.
    time.sleep(0.2)
    times, began = [], time.perf_counter()
    while True:
        start = time.perf_counter()
        answer = call()
        end = time.perf_counter()
        times.append(end - start)
        if isinstance(answer, Timed):
            times[-1], answer = answer.seconds, answer.answer
        if end - began > seconds and (len(times) >= 3 or min(times) > seconds):
            return min(times), answer
