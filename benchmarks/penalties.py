"""Penalized fits whose strength ten folds choose, beside scikit-learn."""

import numpy as np
import polars as pl
from harness import Race, Workload
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold

import betahat as bh


def lasso(rows, columns):
    """Every tenth column matters. Both sides get columns of unit variance, and the same folds."""

    def prepare(folder):
        rng = np.random.default_rng(0)
        x = rng.normal(size=(rows, columns))
        x = (x - x.mean(axis=0)) / x.std(axis=0)
        y = x[:, :100:10] @ rng.uniform(0.1, 1, 10) + rng.normal(size=rows)
        table = pl.DataFrame({**{f"x{j}": column for j, column in enumerate(x.T)}, "y": y})
        peer = LassoCV(cv=KFold(10, shuffle=True, random_state=0))

        def agree(ours, theirs):
            # The two grids of strengths differ, so each picks a neighbour of the same minimum.
            np.testing.assert_allclose(ours, theirs, atol=0.5 / rows**0.5)

        return Race(
            lambda: bh.fit("y ~ .", table, penalty="lasso").coefficients["estimate"][1:],
            lambda: peer.fit(x, y).coef_,
            agree,
        )

    return prepare


WORKLOADS = [
    Workload("lasso with 10 folds, 200k x 100", lasso(200_000, 100), "LassoCV", 15),
    Workload("lasso with 10 folds, 200 x 2,000", lasso(200, 2000), "LassoCV"),
]
