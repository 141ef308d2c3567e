"""What a first prediction costs: intervals that follow the row, and a forecast's refits."""

import numpy as np
import polars as pl
from harness import Race, Workload

import betahat as bh


def unequal_variance(folder, rows=200_000, columns=20):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(columns, rows))
    y = x.sum(axis=0) + np.exp(x[0] / 2) * rng.normal(size=rows)
    table = pl.DataFrame({f"x{j}": x[j] for j in range(columns)} | {"y": y})
    return Race(lambda: bh.ols("y ~ .", table).predict(table))


def forecast(folder):
    table = bh.demo_data()
    return Race(lambda: bh.ols("count ~ date + weekday(date)", table).predict(horizon=14))


WORKLOADS = [
    Workload("fit and predict under unequal variance, 200k x 20", unequal_variance),
    Workload("fit and forecast, 1,500 rows", forecast),
]
