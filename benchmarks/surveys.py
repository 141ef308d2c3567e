"""Scale scores and their tables, beside the same arithmetic in pandas and statsmodels."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Race, Workload

import betahat as bh

ITEMS = [f"q{number}" for number in range(20)]


def answers(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    values = np.rint(3 + random.normal(size=(rows, 1)) + random.normal(size=(rows, 20))).clip(1, 5)
    values[random.random(values.shape) < 0.01] = np.nan
    return pd.DataFrame(np.asfortranarray(values), columns=ITEMS)


def scores(folder: Path) -> Race:
    import statsmodels.formula.api as smf

    table, derive = answers(1_000_000), {"x": "mean(q0:q9)", "y": "mean(q10:q19)"}

    def peer() -> object:
        scored = {"x": table[ITEMS[:10]].mean(axis=1), "y": table[ITEMS[10:]].mean(axis=1)}
        return smf.ols("y ~ x", pd.DataFrame(scored)).fit().bse

    return Race(lambda: bh.ols("y ~ x", table, derive=derive).coefficients, peer)


def correlations(method: str, folder: Path) -> Race:
    table = answers(200_000)
    return Race(partial(bh.correlate, ITEMS, table, method=method), partial(table.corr, method))


WORKLOADS = [
    Workload("two scale scores and a fit, 1M x 20", scores, "pandas and statsmodels"),
    Workload("correlate 200k x 20 with gaps", partial(correlations, "pearson"), "pandas"),
    Workload("Spearman 200k x 20 with gaps", partial(correlations, "spearman"), "pandas"),
]
