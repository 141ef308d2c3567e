"""Absorbed effects and instruments beside fixest and pyfixest, with errors clustered by unit.

fixest runs where `Rscript` is on the PATH, and times itself.
"""

from functools import partial

import numpy as np
import polars as pl
from harness import FIXEST, Race, Workload, close, in_r

import betahat as bh

SLOPES = "y ~ x0 + x1 + x2 + x3 + x4"


def table(workers=100_000, years=10, *, moving=1.0, nearby=False, shuffled=False, counts=False):
    """Twenty workers to a firm. Each year a share is `moving`, to any firm or to one `nearby`."""
    random, firms, rows = np.random.default_rng(0), workers // 20, workers * years
    reach = 5 if nearby else firms
    steps = random.integers(-reach, reach + 1, (workers, years))
    steps *= random.random((workers, years)) < moving
    firm = (random.integers(firms, size=(workers, 1)) + steps.cumsum(axis=1)).ravel() % firms
    worker, year = np.divmod(np.arange(rows), years)
    effect = random.normal(size=workers)[worker] + random.normal(size=firms)[firm] + year / 10
    x, z = random.normal(size=(5, rows)) + effect / 4, random.normal(size=rows)
    x[4] += z
    y = np.linspace(1, -0.5, 5) @ x + effect
    y = random.poisson(np.exp(1 + y / 4)) if counts else y + random.normal(size=rows)
    columns = {f"x{j}": column for j, column in enumerate(x)}
    data = pl.DataFrame({**columns, "z": z, "y": y, "worker": worker, "firm": firm, "year": year})
    return data.sample(fraction=1, shuffle=True, seed=0) if shuffled else data


def trade(countries=150, years=20, *, counts=True):
    """Very unequal flows between all pairs of countries, with many zeros and gaps."""
    random = np.random.default_rng(0)
    origin, target, year = np.nonzero(random.random((countries, countries, years)) < 0.9)
    levels = {
        "pair": origin * countries + target,
        "exporter": origin * years + year,
        "importer": target * years + year,
    }
    sizes, x1 = random.normal(size=countries) * 1.5, random.normal(size=len(year))
    x0 = (year >= random.integers(4 * years, size=countries**2)[levels["pair"]]) * 1.0
    effect = sum(random.normal(size=own.max() + 1)[own] for own in levels.values())
    mean = np.exp(sizes[origin] + sizes[target] + effect + 0.3 * x0 + 0.1 * x1)
    y = random.poisson(mean * random.gamma(2, 0.5, len(year)))
    return pl.DataFrame({"y": y, "x0": x0, "x1": x1, **levels})


def race(folder, formula, peer, *, demeaner=None, make=table, unit="worker", **shape):
    data, counts = make(**shape), shape.get("counts", False)
    options = {"cluster": unit, "family": "poisson" if counts else None}

    def ours():
        return bh.fit(formula, data, **options).coefficients["estimate"][0]

    if peer == "pyfixest":
        import pyfixest as pf

        frame, more = data.to_pandas(), {"demeaner": getattr(pf, demeaner)()} if demeaner else {}
        fit = partial(pf.feols, formula, frame, vcov={"CRV1": unit}, **more)
        return Race(ours, lambda: fit().tidy()["Estimate"]["x0"], close)
    job = f"coeftable({'fepois' if counts else 'feols'}({formula}, d, cluster = ~{unit}))['x0', 1]"
    # Where workers seldom move, fixest stops at about five digits.
    return Race(ours, in_r(folder, data, FIXEST, job), partial(close, rtol=1e-4))


def workload(name, formula, peer="fixest", target=None, **shape):
    return Workload(name, partial(race, formula=formula, peer=peer, **shape), peer, target)


TWO, THREE = f"{SLOPES} | worker + year", f"{SLOPES} | worker + firm + year"
SELDOM = {"moving": 0.05, "nearby": True}
WORKLOADS = [
    workload("workers and years, 1M x 5", TWO, target=2),
    workload("workers and years, 1M x 5", TWO, "pyfixest", 6),
    workload("workers and years, shuffled", TWO, target=2, shuffled=True),
    workload("workers and years, 1,000 x 5", TWO, workers=100),
    workload("workers and years, 10M x 5", TWO, target=2, workers=1_000_000),
    workload("workers, firms and years, free movement", THREE, target=2),
    workload("workers, firms and years, seldom moving", THREE, target=30, **SELDOM),
    workload(
        "workers, firms and years, seldom moving",
        THREE,
        "pyfixest",
        5,
        demeaner="LsmrDemeaner",
        **SELDOM,
    ),
    workload("workers and years, an instrument", "y ~ x0 + x1 + x2 + x3 | worker + year | x4 ~ z"),
    workload("workers and years, Poisson", TWO, counts=True),
    workload(
        "three-way gravity, Poisson, 400k x 2",
        "y ~ x0 + x1 | pair + exporter + importer",
        make=trade,
        unit="pair",
        counts=True,
    ),
]
