import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso, LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)

import betahat as bh


def sample(seed=0, n=400, k=3):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, k)) * np.arange(1, k + 1) + 10
    return X, X.sum(axis=1) + random.normal(size=n), random.uniform(0.2, 3, n)


ARRAY, Y, W = sample()
TABLE = pd.DataFrame(
    ARRAY, columns=["a", "기온 (°C)", "Unnamed: 0"], index=np.arange(400)[::-1] * 2
)
MIXED = TABLE.assign(g=np.arange(400) % 12).astype({"g": str})


def column(fit, name):
    return np.array([row[name] for row in fit.to_dict()["coefficients"]], dtype=float)


def terms(fit):
    return [row["term"] for row in fit.to_dict()["coefficients"]]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [None, W, 2.0])
@pytest.mark.parametrize("y", [Y, Y[:, None], pd.DataFrame({"price": Y}), list(Y)])
@pytest.mark.parametrize("X", [ARRAY, TABLE, pl.from_pandas(TABLE)], ids=type)
def test_the_table_is_that_of_statsmodels(X, y, weights, intercept):
    model = LinearRegression(fit_intercept=intercept).fit(X, y, sample_weight=weights)
    fit = bh.from_sklearn(model, X, y, sample_weight=weights)
    design = sm.add_constant(ARRAY) if intercept else ARRAY
    expected = sm.WLS(Y, design, weights=1.0 if weights is None else weights).fit()
    assert_allclose(column(fit, "estimate"), expected.params, rtol=1e-10)
    assert_allclose(column(fit, "std_error"), expected.bse, rtol=1e-10)
    names = ["x1", "x2", "x3"] if X is ARRAY else list(TABLE.columns)
    assert terms(fit) == ["Intercept"] * intercept + names
    assert_allclose(fit.predict(X)["prediction"], np.ravel(model.predict(X)))


def test_boston_intercept_has_the_textbook_error(shared):
    data = pd.read_csv(shared / "data/boston.csv")
    X, y = data.drop(columns="MEDV"), data["MEDV"]
    fit = bh.from_sklearn(LinearRegression().fit(X, y), X, y)
    assert column(fit, "std_error")[0] == pytest.approx(5.681, abs=5e-4)


def test_robust_and_clustered_errors_and_the_index_carry_over():
    model, plain = LinearRegression().fit(TABLE, Y), sm.OLS(Y, sm.add_constant(ARRAY))
    fit = bh.from_sklearn(model, TABLE[TABLE.columns[::-1]], Y, vcov="HC3")
    assert_allclose(column(fit, "std_error"), plain.fit(cov_type="HC3").bse)
    assert fit.residuals.index.equals(TABLE.index)
    assert_allclose(fit.predict(ARRAY[:3])["prediction"], plain.fit().fittedvalues[:3])
    expected = plain.fit(cov_type="cluster", cov_kwds={"groups": np.arange(400) % 12})
    clustered = bh.from_sklearn(model, TABLE, Y, cluster=MIXED["g"])
    assert_allclose(column(clustered, "std_error"), expected.bse)


@pytest.mark.parametrize("threshold", [0, 1], ids=["dense", "sparse"])
def test_a_full_one_hot_encoding_is_aliasing(threshold):
    steps = make_column_transformer(
        (OneHotEncoder(), ["g"]), remainder=StandardScaler(), sparse_threshold=threshold
    )
    model = make_pipeline(steps, LinearRegression()).fit(MIXED, Y)
    fit = bh.from_sklearn(model, MIXED, Y)
    assert terms(fit)[1:] == list(model[:-1].get_feature_names_out())
    assert np.flatnonzero(np.isnan(column(fit, "estimate"))).tolist() == [12]
    design = np.column_stack([pd.get_dummies(MIXED["g"]), ARRAY]).astype(float)
    expected = sm.OLS(Y, design).fit()
    assert_allclose(column(fit, "t_value")[-3:], expected.tvalues[-3:])
    predicted = fit.predict(MIXED.iloc[:5])
    assert_allclose(predicted["prediction"], expected.fittedvalues[:5])
    assert predicted.index.equals(MIXED.index[:5])
    assert {"sklearn_aliased", "sklearn_transformed"} <= {note.code for note in fit.notes}


def test_names_pass_through_nested_and_nameless_steps():
    inner = Pipeline(
        [("skip", "passthrough"), ("scale", StandardScaler()), ("m", LinearRegression())]
    )
    model = make_pipeline(FunctionTransformer(np.square), inner).fit(TABLE, Y)
    assert terms(bh.from_sklearn(model, TABLE, Y))[1:] == list(TABLE.columns)
    model = make_pipeline(PolynomialFeatures(2), LinearRegression()).fit(ARRAY[:, :1], Y)
    assert terms(bh.from_sklearn(model, ARRAY[:, :1], Y)) == ["Intercept", "1", "x1", "x1^2"]


def test_raw_values_are_never_taken_for_scaled_ones(tmp_path):
    model = make_pipeline(StandardScaler(), LinearRegression()).fit(TABLE, Y)
    fit, expected = bh.from_sklearn(model, TABLE, Y), model.predict(TABLE)
    model.fit(TABLE * 2, Y)
    assert_allclose(fit.predict(TABLE)["prediction"], expected)
    loaded = bh.load(fit.save(tmp_path / "model.json"))
    assert terms(loaded) == terms(fit)
    with pytest.raises(bh.BetahatError, match=r"a \(transformed\)"):
        loaded.predict(TABLE)


def test_single_precision_passes():
    X, y = ARRAY.astype(np.float32), Y.astype(np.float32)
    fit = bh.from_sklearn(LinearRegression().fit(X, y), X, y)
    expected = sm.OLS(y.astype(float), sm.add_constant(X.astype(float))).fit()
    assert_allclose(column(fit, "estimate"), expected.params, rtol=1e-9)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Ridge().fit(ARRAY, Y), "Ridge is not ordinary least squares"),
        (RidgeCV().fit(ARRAY, Y), "penalty"),
        (make_pipeline(StandardScaler(), Lasso()).fit(ARRAY, Y), "Lasso .* penalty"),
        (LinearRegression(positive=True).fit(ARRAY, Y), "positive=True"),
        (LinearRegression(), "not fitted"),
        (make_pipeline(StandardScaler(), LinearRegression()), "not fitted"),
        (RandomForestRegressor(), "RandomForestRegressor is none of these"),
        (None, "NoneType is none of these"),
        (GridSearchCV(LinearRegression(), {}, cv=2).fit(ARRAY, Y), "best_estimator_"),
        (LinearRegression().fit(ARRAY, np.c_[Y, Y]), "2 responses"),
        (LinearRegression().fit(ARRAY[:, :2], Y), "3 features, .* on 2"),
    ],
)
def test_other_models_are_refused_with_the_reason(model, reason):
    with pytest.raises(bh.BetahatError, match=reason):
        bh.from_sklearn(model, ARRAY, Y)


@pytest.mark.parametrize(
    ("X", "y", "weights", "reason"),
    [
        (TABLE, Y, W, "without weights"),
        (TABLE, np.log(Y), None, "most likely y is not"),
        (TABLE, np.sort(Y), None, "most likely y is not"),
        (TABLE.iloc[1:], Y[1:], None, "training rows"),
        (TABLE.iloc[:, :2], Y, None, "lacks .* Unnamed: 0"),
        (TABLE.where(TABLE > 9), Y, None, "NaN"),
        (TABLE, Y[1:], None, "399"),
        (TABLE, np.c_[Y, Y], None, "2 columns"),
        (TABLE, Y, -W, "negative"),
        ("rows.csv", Y, None, "cannot use this X"),
    ],
)
def test_other_data_is_refused_with_the_cause(X, y, weights, reason):
    with pytest.raises(bh.BetahatError, match=reason):
        bh.from_sklearn(LinearRegression().fit(TABLE, Y), X, y, sample_weight=weights)


def test_a_scaler_tells_test_rows_from_forgotten_weights():
    model = make_pipeline(StandardScaler(), LinearRegression())
    with pytest.raises(bh.BetahatError, match="fitted on 300 rows, and 100 were passed"):
        bh.from_sklearn(model.fit(ARRAY[:300], Y[:300]), ARRAY[300:], Y[300:])
    model.fit(ARRAY, Y, linearregression__sample_weight=W**4)
    with pytest.raises(bh.BetahatError, match="Most likely it was fitted with weights"):
        bh.from_sklearn(model, ARRAY, Y)


def test_the_likely_cause_is_mostly_the_true_one():
    causes = {"test rows": [], "weights": []}
    for seed in range(40):
        X, y, weights = sample(seed, k=8)
        split = LinearRegression().fit(X[:300], y[:300]), X[300:], y[300:]
        weighted = LinearRegression().fit(X, y, weights), X, y
        for found, arguments in zip(causes.values(), (split, weighted), strict=True):
            with pytest.raises(bh.BetahatError) as refusal:
                bh.from_sklearn(*arguments)
            found.append(refusal.value.text.values["cause"].key)
    assert causes["test rows"].count("sklearn.other_rows") >= 34
    assert causes["weights"].count("sklearn.forgotten_weights") >= 34


def test_lost_digits_are_told_from_wrong_rows():
    pytest.importorskip("sklearn", "1.7", reason="LinearRegression has no tol")
    x = np.linspace(1e5, 3e6, 40)
    X, y = np.c_[x, x**2], 1 + 1e-6 * x + 1e-15 * x**2 + Y[:40] / 1e4
    with pytest.raises(bh.BetahatError, match=r"lost digits.* only 1 of their 2"):
        bh.from_sklearn(LinearRegression(tol=1e-6).fit(X, y), X, y)


def test_fitting_never_imports_scikit_learn():
    script = """
import sys, betahat as bh
bh.from_sklearn
str(bh.ols("count ~ hour", bh.demo_data()))
assert "sklearn" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
