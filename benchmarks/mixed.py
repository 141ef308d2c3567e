"""Mixed models beside GPBoost, statsmodels and lme4. betahat's times include its tests.

lme4 runs where `Rscript` is on the PATH, and times itself.
"""

from functools import partial

import numpy as np
import polars as pl
from harness import Race, Workload, close, in_r

import betahat as bh

FIXED = "y ~ x0 + x1 + x2 + x3 + x4"
LME4 = 'library(lme4); for (name in c("person", "item", "school")) d[[name]] <- factor(d[[name]])'


def table(rows=200_000, persons=5000, items=200):
    random = np.random.default_rng(0)
    person, item = random.integers(persons, size=rows), random.integers(items, size=rows)
    x, own = random.normal(size=(5, rows)), random.normal(size=(3, persons))
    y = np.linspace(1, -0.5, 5) @ x + own[0, person] + own[1, person] * x[0] / 2
    y += own[2, person // 5] + random.normal(size=items)[item] / 2 + random.normal(size=rows)
    columns = {f"x{j}": column for j, column in enumerate(x)}
    return pl.DataFrame({**columns, "y": y, "person": person, "item": item, "school": person // 5})


def race(folder, random, peer, **shape):
    data, formula, agree = table(**shape), f"{FIXED} + {random}", partial(close, rtol=1e-4)

    def ours():
        return bh.fit(formula, data).coefficients["estimate"][1]

    if peer == "statsmodels":
        from statsmodels.formula.api import mixedlm

        frame = data.to_pandas()
        return Race(ours, lambda: mixedlm(FIXED, frame, groups="person").fit().params["x0"], agree)
    if peer == "gpboost":
        from gpboost import GPModel

        x = np.column_stack([np.ones(len(data)), data[:, :5].to_numpy()])

        def boosted():
            model = GPModel(group_data=data["person"].to_numpy())
            return np.ravel(model.fit(data["y"].to_numpy(), x).get_coef())[1]

        return Race(ours, boosted, agree)
    return Race(ours, in_r(folder, data, LME4, f"fixef(lmer({formula}, d))['x0']"), agree)


def workload(name, random, peer="lme4", target=None, **shape):
    return Workload(name, partial(race, random=random, peer=peer, **shape), peer, target)


SMALL = {"rows": 200, "persons": 30, "items": 8}
WORKLOADS = [
    workload("random intercept, 200k x 5", "(1 | person)", "gpboost", 4),
    workload("random intercept, 200k x 5", "(1 | person)", "statsmodels", 60),
    workload("random slope, 200k x 5", "(x0 | person)", target=20),
    workload("nested, 200k x 5", "(1 | school/person)"),
    workload("crossed, 200k x 5", "(1 | person) + (1 | item)"),
    workload("random intercept, 200 x 5", "(1 | person)", **SMALL),
    workload("random slope, 200 x 5", "(x0 | person)", **SMALL),
    workload("crossed, 200 x 5", "(1 | person) + (1 | item)", **SMALL),
]
