"""A regression for each of 10,000 groups, beside the grouped `lin_reg_report` of polars-ds.

Both sides give estimates, standard errors, t, p and intervals for every group.
"""

from functools import partial

import numpy as np
import polars as pl
from harness import Race, Workload, close

import betahat as bh

PREDICTORS = [f"x{i}" for i in range(5)]
FORMULA = "y ~ " + " + ".join(PREDICTORS)


def table(*, shuffled=True, text=False, rows=1_000_000, groups=10_000):
    random = np.random.default_rng(0)
    x = random.normal(size=(len(PREDICTORS), rows))
    group = random.integers(groups, size=rows)
    y = np.arange(1, 6) @ x + random.normal(size=groups)[group] + random.normal(size=rows)
    data = pl.DataFrame({**dict(zip(PREDICTORS, x, strict=True)), "y": y, "store": group})
    if text:
        data = data.with_columns(store=pl.format("store {}", "store"))
    return data if shuffled else data.sort("store")


def race(folder, **shape):
    import polars_ds as pds

    data = table(**shape)
    report = pds.lin_reg_report(*PREDICTORS, target="y", add_bias=True)

    def agree(ours, theirs):
        theirs = theirs.sort("store").explode("report").unnest("report")
        ours, theirs = ours.filter(term="x0"), theirs.filter(features="x0")
        close(ours["estimate"], theirs["beta"])
        close(ours["std_error"], theirs["std_err"])

    return Race(
        lambda: bh.ols_by(FORMULA, data, by="store").coefficients,
        lambda: data.group_by("store").agg(report=report),
        agree,
    )


def alone(folder, formula=FORMULA, **options):
    """For what polars-ds does not give within `group_by`."""
    data = table().with_columns(gappy=pl.when(pl.col("x4") < 1.5).then("x3"))
    return Race(lambda: bh.ols_by(formula, data, by="store", **options).coefficients)


WORKLOADS = [
    Workload("10,000 groups, 1M x 5, shuffled", race, "polars-ds", 3),
    Workload("10,000 groups, 1M x 5, sorted", partial(race, shuffled=False), "polars-ds", 3),
    Workload("10,000 groups named by text", partial(race, text=True), "polars-ds"),
    Workload("10,000 groups with HC3 errors", partial(alone, vcov="HC3")),
    Workload("10,000 groups with HAC errors", partial(alone, vcov="HAC")),
    Workload("10,000 groups, a polynomial", partial(alone, formula="y ~ poly(x0, 2) + x1")),
    Workload("10,000 groups, a spline", partial(alone, formula="y ~ bs(x0, df=5) + x1")),
    Workload("10,000 groups, imputed", partial(alone, formula="y ~ x0 + gappy", missing="impute")),
]
