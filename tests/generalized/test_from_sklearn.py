import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import betahat as bh


def test_a_classifier_keeps_its_own_event(table):
    x, y = table["x", "z"].to_pandas(), np.where(table["yes"], "case", "control")
    model = make_pipeline(StandardScaler(), LogisticRegression(C=np.inf)).fit(x, y)
    fit = bh.from_sklearn(model, x, y)
    # scikit-learn stops at about four digits.
    assert_allclose(fit.predict(x)["prediction"], model.predict_proba(x)[:, 1], atol=1e-3)
    assert "class control" in " ".join(note.message for note in fit.notes)
    with pytest.raises(bh.BetahatError, match="not the rows"):
        bh.from_sklearn(model, x[:60], y[:60])


def test_a_poisson_regressor_with_weights(table):
    x, y, weights = table["x", "z"].to_numpy(), table["count"].to_numpy(), table["w"].to_numpy()
    model = PoissonRegressor(alpha=0).fit(x, y, sample_weight=weights)
    fit = bh.from_sklearn(model, x, y, sample_weight=weights)
    assert_allclose(fit.coefficients["estimate"][1:], model.coef_, atol=1e-3)


@pytest.mark.parametrize("model", [LogisticRegression(), PoissonRegressor()], ids=str)
def test_the_default_penalty_is_refused(table, model):
    x, y = table["x", "z"].to_numpy(), table["yes"].to_numpy()
    with pytest.raises(bh.BetahatError, match="penalized, as scikit-learn's is by default"):
        bh.from_sklearn(model.fit(x, y), x, y)
