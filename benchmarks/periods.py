"""Lags, clustering in two ways and the wild cluster bootstrap, on a panel of 1M rows."""

from functools import partial

from harness import Race, Workload
from panel import table

import betahat as bh


def fitting(folder, formula, **options):
    data = table(shuffled=True)
    return Race(lambda: bh.fit(formula, data, **options).coefficients["std_error"][0])


def bootstrap(folder):
    data = table()
    data = data.with_columns(state=data["worker"] % 20)
    return Race(bh.fit("y ~ x0 + x1 | worker + year", data, cluster="state").wild_bootstrap)


LAGS = partial(fitting, formula="y ~ x0 + lag(x0) + lag(x0, 2)", unit="worker", time="year")
TWO_WAYS = partial(fitting, formula="y ~ x0 + x1", cluster=["worker", "year"])
WORKLOADS = [
    Workload("two lags, 1M shuffled rows", LAGS),
    Workload("clustered by worker and year, 1M x 2", TWO_WAYS),
    Workload("wild cluster bootstrap, 20 clusters, 1M x 2", bootstrap),
]
