"""Run the benchmarks: all of them, or those whose subject or name holds one of the given words."""

import importlib
import logging
import os
import platform
import sys
import tempfile
from pathlib import Path

import scipy.linalg  # noqa: F401  (loads the second BLAS, so that it is listed)
from harness import duration, median_times
from threadpoolctl import threadpool_info


def measure(workload):
    with tempfile.TemporaryDirectory() as folder:
        race = workload.prepare(Path(folder))
        (ours, answer), *other = median_times(*filter(None, (race.ours, race.peer)))
        if race.peer is None:
            if workload.limit is None:
                return [duration(ours), "", "", ""]
            missed = " (missed)" * (ours > workload.limit)
            return [duration(ours), "", "", duration(workload.limit) + missed]
        ((theirs, expected),) = other
        if race.agree:
            race.agree(answer, expected)
    ratio, target = theirs / ours, workload.target
    goal = "" if target is None else f"{target:.3g}x" + " (missed)" * (ratio < target)
    shown = f"{ratio:.3g}x" if ratio < 1000 else f"{ratio:.0f}x"
    return [duration(ours), f"{workload.peer} {duration(theirs)}", shown, goal]


def main(words):
    # Importing pyfixest turns on the logs of every library.
    logging.disable(logging.INFO)
    blas = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    kernels = sorted({f"{pool['internal_api']} {pool.get('architecture', '')}" for pool in blas})
    print(f"{os.cpu_count()} cores, {platform.machine()}, BLAS kernel: {', '.join(kernels)}\n")
    print("| workload | betahat | peer | ratio | target |\n|---|--:|--:|--:|--:|")
    for file in sorted(Path(__file__).parent.glob("*.py")):
        for workload in getattr(importlib.import_module(file.stem), "WORKLOADS", ()):
            if not words or any(word == file.stem or word in workload.name for word in words):
                print("|", " | ".join([workload.name, *measure(workload)]), "|", flush=True)
    if not words or "interfaces" in words:
        importlib.import_module("interfaces").main()


if __name__ == "__main__":
    main(sys.argv[1:])
