"""Describing a table, beside the statistics and correlations of Polars and pandas.

A workload is given a folder for its files, and gives the two calls to time: betahat's and the
peer's. The peers make no histograms and count no distinct values.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import betahat as bh

Calls = tuple[Callable[[], object], Callable[[], object]]


def numbers(rows: int, gaps: float = 0.0) -> pl.DataFrame:
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 20))
    values[random.random(values.shape) < gaps] = np.nan
    return pl.DataFrame(values).fill_nan(None)


def dense(folder: Path) -> Calls:
    table = numbers(2_000_000)
    return partial(bh.describe, table), lambda: (table.describe(), table.corr())


def with_gaps(folder: Path) -> Calls:
    table = numbers(500_000, gaps=0.02).to_pandas()
    return partial(bh.describe, table), lambda: (table.describe(), table.corr())


WORKLOADS = {
    "describe 2M x 20, beside Polars": dense,
    "describe 500k x 20 with gaps, beside pandas": with_gaps,
}
