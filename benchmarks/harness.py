"""Timing betahat beside a peer, in one run, on answers that agree."""

import gc
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

TIMED_IN_R = """
given <- commandArgs(TRUE); names <- strsplit(given[2], ",")[[1]]
cells <- readBin(given[1], "double", file.size(given[1]) / 8)
d <- setNames(as.data.frame(matrix(cells, ncol = length(names))), names)
for (name in strsplit(given[3], ",")[[1]][-1]) d[[name]] <- as.integer(d[[name]])
invisible(suppressMessages(eval(parse(text = given[4]))))
job <- parse(text = given[5]); times <- c()
while (sum(times) < 1.5) {
  start <- Sys.time(); found <- suppressMessages(eval(job))
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat("[", toString(sprintf("%.17g", c(min(times), found))), "]")
"""
FIXEST = "library(fixest); setFixest_nthreads(0); setFixest_notes(FALSE)"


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


def in_r(folder, table, setup, job):
    """A peer that gives the numbers of `job`, R code on the table `d`. `None` without `Rscript`."""
    if not shutil.which("Rscript"):
        return None
    table.to_numpy().astype(float).T.tofile(path := folder / "table.bin")
    (script := folder / "job.R").write_text(TIMED_IN_R)
    whole = [name for name, kind in table.schema.items() if not kind.is_float()]
    command = ["Rscript", script, path, ",".join(table.columns), ",".join(["", *whole]), setup, job]

    def peer():
        seconds, *found = json.loads(
            subprocess.run(command, check=True, capture_output=True).stdout
        )
        return Timed(seconds, found)

    return peer


def median_times(*calls, seconds=1.0):
    """For each call, its median time and its last answer. The calls take turns.

    The first turn only warms up. A side stops after three more once it has had `seconds`, and
    after one if that alone took as long. A side that times itself is called once.
    """
    gc.collect()
    answers = [call() for call in calls]
    times = [[answer.seconds] if isinstance(answer, Timed) else [] for answer in answers]
    running = [side for side, own in enumerate(times) if not own]
    while running:
        for side in running:
            start = time.perf_counter()
            answers[side] = calls[side]()
            times[side].append(time.perf_counter() - start)
        slowest = max(running, key=lambda side: sum(times[side]))
        if sum(times[slowest]) > seconds:
            running = [s for s in running if len(times[s]) < 3 and sum(times[s][:1]) < seconds]
    answers = [answer.answer if isinstance(answer, Timed) else answer for answer in answers]
    return list(zip(map(median, times), answers, strict=True))
