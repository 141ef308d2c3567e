"""Describing a table, beside the statistics and correlations of Polars and pandas.

The peers make no histograms and count no distinct values.
"""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import Race, Workload

import betahat as bh


def numbers(rows: int, gaps: float = 0.0) -> pl.DataFrame:
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 20))
    values[random.random(values.shape) < gaps] = np.nan
    return pl.DataFrame(values).fill_nan(None)


def dense(folder: Path) -> Race:
    table = numbers(2_000_000)
    return Race(partial(bh.describe, table), lambda: (table.describe(), table.corr()))


def with_gaps(folder: Path) -> Race:
    table = numbers(500_000, gaps=0.02).to_pandas()
    return Race(partial(bh.describe, table), lambda: (table.describe(), table.corr()))


WORKLOADS = [
    Workload("describe 2M x 20", dense, "Polars", target=1.5),
    Workload("describe 500k x 20 with gaps", with_gaps, "pandas"),
]
