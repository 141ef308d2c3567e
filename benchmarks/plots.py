"""Plots, beside statsmodels' own. Both sides start from a fitted model.

A workload is given a folder for its files, and gives the two calls to time: betahat's and the
peer's. A drawn figure has not been rendered yet; a PNG has, at the same resolution.
"""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from matplotlib.figure import Figure

import betahat as bh

Calls = tuple[Callable[[], object], Callable[[], object]]


def grids(kind: str, rows: int, columns: int, rendered: bool, folder: Path) -> Calls:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    y = X.sum(axis=1) + random.normal(size=rows)
    ours, theirs = bh.ols(y, X), sm.OLS(y, sm.add_constant(X)).fit()
    grid = sm.graphics.plot_partregress_grid if kind == "partial" else sm.graphics.plot_ccpr_grid

    def finish(figure: Figure) -> None:
        if rendered:
            figure.savefig(io.BytesIO(), dpi=100)

    return lambda: finish(ours.plot(kind)), lambda: finish(grid(theirs, fig=Figure((10, 14))))


WORKLOADS = {
    "partial-regression grid 1000 x 10, drawn": partial(grids, "partial", 1000, 10, False),
    "partial-regression grid 1000 x 10, PNG": partial(grids, "partial", 1000, 10, True),
    "partial-regression grid 50k x 10, drawn": partial(grids, "partial", 50_000, 10, False),
    "partial-regression grid 200k x 10, PNG": partial(grids, "partial", 200_000, 10, True),
    "CCPR grid 1M x 5, PNG": partial(grids, "ccpr", 1_000_000, 5, True),
}
