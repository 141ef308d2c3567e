"""Plots, beside statsmodels' own. Both sides start from a fitted model.

A drawn figure has not been rendered yet; a PNG has, at the same resolution.
"""

import io
from functools import partial
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from harness import Race, Workload
from matplotlib.figure import Figure

import betahat as bh


def grids(kind: str, rows: int, columns: int, rendered: bool, folder: Path) -> Race:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    y = X.sum(axis=1) + random.normal(size=rows)
    ours, theirs = bh.ols(y, X), sm.OLS(y, sm.add_constant(X)).fit()
    grid = sm.graphics.plot_partregress_grid if kind == "partial" else sm.graphics.plot_ccpr_grid

    def finish(figure: Figure) -> None:
        if rendered:
            figure.savefig(io.BytesIO(), dpi=100)

    return Race(lambda: finish(ours.plot(kind)), lambda: finish(grid(theirs, fig=Figure((10, 14)))))


WORKLOADS = [
    Workload(
        "partial-regression grid 1000 x 10, drawn",
        partial(grids, "partial", 1000, 10, False),
        "statsmodels",
        5,
    ),
    Workload(
        "partial-regression grid 1000 x 10, PNG",
        partial(grids, "partial", 1000, 10, True),
        "statsmodels",
        5,
    ),
    Workload(
        "partial-regression grid 50k x 10, drawn",
        partial(grids, "partial", 50_000, 10, False),
        "statsmodels",
        5,
    ),
    Workload(
        "partial-regression grid 200k x 10, PNG",
        partial(grids, "partial", 200_000, 10, True),
        "statsmodels",
        5,
    ),
    Workload("CCPR grid 1M x 5, PNG", partial(grids, "ccpr", 1_000_000, 5, True), "statsmodels"),
]
