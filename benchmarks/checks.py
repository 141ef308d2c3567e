"""VIF beside statsmodels', and all of `check` on a million rows. Our side includes the fit."""

from pathlib import Path

import numpy as np
import statsmodels.api as sm
from harness import Race, Workload, close
from statsmodels.stats.outliers_influence import variance_inflation_factor

import betahat as bh


def simulated(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns)) + random.normal(size=(rows, 1))
    return X.sum(axis=1) + random.normal(size=rows), X


def vif(folder: Path) -> Race:
    y, X = simulated(50_000, 40)
    design = sm.add_constant(X)
    return Race(
        lambda: bh.ols(y, X).vif()["vif"],
        lambda: [variance_inflation_factor(design, j) for j in range(1, design.shape[1])],
        close,
    )


def check(folder: Path) -> Race:
    y, X = simulated(1_000_000, 20)
    return Race(lambda: bh.ols(y, X).check().to_dict())


WORKLOADS = [
    Workload("VIF 50k x 40", vif, "statsmodels", 300),
    Workload("all of check 1M x 20", check),
]
