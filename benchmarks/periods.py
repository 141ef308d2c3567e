"""Lags, clustering in two ways and the wild cluster bootstrap, on a panel of 1M rows."""

from functools import partial

from harness import FIXEST, Race, Workload, close, in_r
from panel import table

import betahat as bh


def fitting(folder, formula, job, **options):
    data = table(shuffled=True)
    peer = in_r(folder, data, FIXEST, f"se({job})")
    return Race(lambda: bh.fit(formula, data, **options).coefficients["std_error"], peer, close)


def bootstrap(folder):
    data = table()
    data = data.with_columns(state=data["worker"] % 20)
    return Race(bh.fit("y ~ x0 + x1 | worker + year", data, cluster="state").wild_bootstrap)


LAGS = partial(
    fitting,
    formula="y ~ x0 + lag(x0) + lag(x0, 2)",
    job="feols(y ~ l(x0, 0:2), d, 'iid', panel.id = ~ worker + year)",
    unit="worker",
    time="year",
)
TWO_WAYS = partial(
    fitting,
    formula="y ~ x0 + x1",
    job="feols(y ~ x0 + x1, d, ~ worker + year)",
    cluster=["worker", "year"],
)
WORKLOADS = [
    Workload("two lags, 1M shuffled rows", LAGS, "fixest"),
    Workload("clustered by worker and year, 1M x 2", TWO_WAYS, "fixest"),
    Workload("wild cluster bootstrap, 20 clusters, 1M x 2", bootstrap),
]
