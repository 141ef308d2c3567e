"""Test rows that were cut from the end of a table differ by more than chance."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import betahat as bh


@pytest.mark.parametrize("drift", [0.5, 1, 2])
def test_the_last_rows_of_a_drifting_table_are_not_taken_for_weights(drift):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 6))
    y = X.sum(axis=1) + drift * (np.arange(400) >= 300) + random.normal(size=400)
    model = LinearRegression().fit(X[:300], y[:300])
    with pytest.raises(bh.BetahatError, match="Most likely these are not the rows"):
        bh.from_sklearn(model, X[300:], y[300:])
