"""Scale scores and their tables, beside the same arithmetic in pandas and statsmodels."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import Race, Workload, close, in_r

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


def reliability(folder: Path) -> Race:
    """Alpha without each item in turn, which takes pingouin a call for each."""
    from pingouin import cronbach_alpha

    table = answers(200_000)

    def peer() -> object:
        complete = table.dropna()
        return [cronbach_alpha(complete.drop(columns=item))[0] for item in ITEMS]

    def ours() -> object:
        return [row["alpha_if_deleted"] for row in bh.reliability(ITEMS, table).to_dict()["items"]]

    return Race(ours, peer, close)


def loadings(folder: Path) -> Race:
    table = answers(200_000)
    job = "psych::principal(na.omit(d), scores = FALSE)$loadings"
    return Race(
        lambda: [item["loadings"][0] for item in bh.loadings(ITEMS, table).to_dict()["items"]],
        in_r(folder, pl.from_pandas(table), "library(psych)", job),
        close,
    )


def table1(folder: Path) -> Race:
    """pandas gives the groups' figures alone, without tests."""
    table = answers(200_000).assign(g=np.arange(200_000) % 4)

    def ours() -> object:
        numbers = bh.table1(ITEMS, table, by="g").to_dict()["numbers"]
        return [row["std"] for row in numbers if row["group"] is not None]

    def peer() -> object:
        found = table.groupby("g").agg(["count", "mean", "std", "min", "max"])
        return found.xs("std", axis=1, level=1).to_numpy().T.ravel()

    return Race(ours, peer, close)


def moderation(folder: Path) -> Race:
    """statsmodels gives the same three nested fits, without checks or simple slopes."""
    import statsmodels.formula.api as smf

    table = answers(200_000)
    steps = "q0 ~ q1", "q0 ~ q1 + q2 + q3", "q0 ~ q1 + q2 * q3"
    found = partial(bh.moderate, "q0 ~ q1", table, cause="q2", moderator="q3")
    return Race(
        lambda: found().to_dict()["interaction"]["f_value"],
        lambda: [smf.ols(each, table).fit().tvalues for each in steps][-1]["q2:q3"] ** 2,
        close,
    )


WORKLOADS = [
    Workload("two scale scores and a fit, 1M x 20", scores, "pandas and statsmodels"),
    Workload("correlate 200k x 20 with gaps", partial(correlations, "pearson"), "pandas"),
    Workload("Spearman 200k x 20 with gaps", partial(correlations, "spearman"), "pandas"),
    Workload("reliability 200k x 20 with gaps", reliability, "pingouin"),
    Workload("loadings 200k x 20 with gaps", loadings, "R's psych"),
    Workload("table1 200k x 20 with gaps, four groups", table1, "pandas"),
    Workload("moderate, 200k rows with gaps", moderation, "statsmodels"),
]
