"""Cross-validation beside scikit-learn, and the search for suggestions."""

import numpy as np
import polars as pl
from harness import Race, Workload, close

import betahat as bh


def ten_folds(folder, rows=200_000, columns=20):
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import KFold, cross_val_score

    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    y = x @ rng.normal(size=columns) + 3 * rng.normal(size=rows)
    table = pl.DataFrame({f"x{j}": x[:, j].copy() for j in range(columns)} | {"y": y})
    folds = KFold(10, shuffle=True, random_state=0)

    def peer():
        scoring = "neg_root_mean_squared_error"
        return -cross_val_score(LinearRegression(), x, y, cv=folds, scoring=scoring)

    return Race(lambda: bh.validate("y ~ .", table, folds=10).splits["rmse"], peer, close)


def suggestions(folder):
    table = bh.demo_data().head(1500)
    formula = "count ~ hour + temperature + humidity + wind + rain + ozone + holiday + district"
    return Race(lambda: bh.suggest(formula, table).to_dict())


WORKLOADS = [
    Workload("10-fold validation, 200k x 20", ten_folds, "cross_val_score", target=20),
    Workload("suggest, 1,500 rows x 8", suggestions, limit=1.0),
]
