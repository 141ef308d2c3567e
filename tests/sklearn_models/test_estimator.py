import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import betahat as bh
from betahat.sklearn import OLSRegressor

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(60, 3)), columns=["a", "b", "c"])
Y = (X["a"] + RANDOM.normal(size=60)).rename("price")
W = RANDOM.integers(0, 4, 60)


@parametrize_with_checks([OLSRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("y", [Y, Y.to_frame(), np.c_[Y, Y**2]], ids=["flat", "column", "two"])
@pytest.mark.parametrize(
    "data", [X, X.assign(d=X["a"] - X["b"] + 1), X.iloc[:3]], ids=["full", "aliased", "short"]
)
def test_it_is_a_drop_in(data, y, intercept):
    arguments = data, y[: len(data)], W[: len(data)] + 1
    ours = OLSRegressor(fit_intercept=intercept).fit(*arguments)
    theirs = LinearRegression(fit_intercept=intercept).fit(*arguments)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-12, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-12)
    assert_allclose(ours.predict(data + 1), theirs.predict(data + 1), strict=True)


def test_it_carries_its_fit():
    data = X.copy()
    fit = OLSRegressor(vcov="HC1").fit(data, Y, W).fit_
    data.iloc[:] = 0
    expected = sm.WLS(Y[W > 0], sm.add_constant(X[W > 0]), W[W > 0]).fit(cov_type="HC1")
    assert list(fit.coefficients["term"]) == ["Intercept", "a", "b", "c"]
    assert_allclose(fit.coefficients["std_error"], expected.bse)
    assert_allclose(fit.residuals, expected.resid)
    assert fit.formula.startswith("price ~")


def test_too_few_rows_predict_but_have_no_statistics():
    model = OLSRegressor().fit(X[:3], Y[:3])
    with pytest.raises(bh.BetahatError, match="3 rows"):
        model.fit_  # noqa: B018
    assert "OLSRegressor" in model._repr_html_()


def test_a_pickle_keeps_the_summary_and_none_of_the_rows():
    model = OLSRegressor().fit(X, Y)
    contents = pickle.dumps(model)
    assert X["a"].sort_values().iloc[30].tobytes() not in contents
    assert pickle.loads(contents).fit_.to_dict() == model.fit_.to_dict()
    assert len(model.fit_.residuals) == 60


def test_from_sklearn_names_its_features_in_a_pipeline():
    model = make_pipeline(StandardScaler(), OLSRegressor()).fit(X, Y)
    assert list(bh.from_sklearn(model, X, Y).coefficients["term"]) == ["Intercept", "a", "b", "c"]
