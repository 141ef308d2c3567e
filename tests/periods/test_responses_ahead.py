"""A split in time trains only on rows whose response is known before its period begins."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from blocking import reblocked
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import betahat as bh
from betahat.model.horizon import forecast_errors


def series(size=188, seed=0):
    x, w, noise = np.random.default_rng(seed).normal(size=(3, size))
    y = np.exp(3 + 0.3 * np.roll(x, 8) + 0.03 * noise.cumsum()).round()
    return pd.DataFrame({"t": np.arange(size), "x": x, "w": w, "y": y})


def by_hand(rows, response, gap, terms="x", fit=smf.ols):
    """Each split's training rows and errors, with scikit-learn's gap before each period."""
    rows = rows.assign(z=response).dropna()
    for train, test in TimeSeriesSplit(5, gap=gap).split(rows):
        fitted = fit(f"z ~ {terms}", rows.iloc[train]).fit()
        yield len(train), rows["z"].iloc[test] - fitted.predict(rows.iloc[test])


def rmse(splits):
    return np.sqrt(np.mean(np.concatenate([errors for _, errors in splits]) ** 2))


@pytest.mark.parametrize(
    ("response", "values", "gap"),
    [
        ("lead(y, 8)", lambda y: y.shift(-8), 8),
        ("lead(y)", lambda y: y.shift(-1), 1),
        ("log(lead(y, 8))", lambda y: np.log(y.shift(-8)), 8),
        ("I(lead(y, 2) + lead(y, 8) - y)", lambda y: y.shift(-2) + y.shift(-8) - y, 8),
        ("lead(double, 8)", lambda y: 2 * y.shift(-8), 8),
        ("diff(lead(y, 8))", lambda y: y.shift(-8).diff(), 8),
        ("lead(2 * lag(y, 3), 8)", lambda y: 2 * y.shift(3).shift(-8), 5),
        ("lag(y, 8)", lambda y: y.shift(8), 0),
    ],
)
def test_the_gap_is_as_long_as_the_response_lies_ahead(response, values, gap):
    rows = series()
    shuffled = reblocked(rows.sample(frac=1, random_state=0), 17)
    found = bh.validate(f"{response} ~ x", shuffled, time="t", derive={"double": "2 * y"})
    expected = list(by_hand(rows, values(rows["y"]), gap))
    assert [split["n_train"] for split in found.to_dict()["splits"]] == [n for n, _ in expected]
    assert found.rmse == pytest.approx(rmse(expected), rel=1e-10)


@pytest.mark.parametrize(
    "spelled",
    [
        lambda dates: dates,
        lambda dates: dates.strftime("%Y-%m"),
        lambda dates: dates.strftime("%Y%m%d").astype(int),
    ],
)
def test_the_gap_is_counted_in_periods_of_the_calendar(spelled):
    rows = series()
    rows["the month"] = spelled(pd.date_range("2005-01-31", periods=188, freq="ME"))
    found = bh.validate(bh.ols("lead(y, 8) ~ x", rows, time="the month"))
    assert found.rmse == pytest.approx(rmse(by_hand(rows, rows["y"].shift(-8), 8)), rel=1e-10)


def test_a_model_that_is_fitted_again_for_each_split():
    def poisson(formula, rows):
        return smf.glm(formula, rows, family=sm.families.Poisson())

    found = bh.validate("lead(y, 8) ~ x", rows := series(), time="t", family="poisson")
    assert found.rmse == pytest.approx(rmse(by_hand(rows, rows["y"].shift(-8), 8, fit=poisson)))


def test_smearing_takes_the_same_rows():
    rows = series().assign(z=lambda rows: rows["y"].shift(-8)).dropna()
    fitted, held = smf.ols("np.log(z) ~ x", rows[:127]).fit(), rows[135:]
    errors = held["z"] - np.exp(fitted.predict(held)) * np.exp(fitted.resid).mean()
    found = bh.validate("log(lead(y, 8)) ~ x", series(), time="t", holdout=0.25).to_dict()
    assert found["original"]["rmse"] == pytest.approx(rmse([(127, errors)]))


def test_a_panel_with_skipped_years(panel):
    rows = panel.to_pandas()
    later = rows[["firm", "year", "y"]].assign(year=rows["year"] - 2).rename(columns={"y": "z"})
    rows = rows.merge(later).dropna(subset=["x", "z"])
    found = bh.validate("lead(y, 2) ~ x", panel, unit="firm", time="year", holdout=0.25)
    first = np.sort(rows["year"])[-found.n_test]
    train, test = rows[rows["year"] + 2 < first], rows[rows["year"] >= first]
    errors = test["z"] - smf.ols("z ~ x", train).fit().predict(test)
    assert (found.n_train, found.rmse) == (len(train), pytest.approx(rmse([(0, errors)])))


def test_compared_models_wait_for_the_furthest_response():
    rows = series()
    found = bh.compare(["y ~ x + w", "lead(y, 8) ~ x"], rows, time="t").to_dict()["models"]
    expected = by_hand(rows[:-8], rows["y"], 8, "x + w"), by_hand(rows, rows["y"].shift(-8), 8)
    assert_allclose([model["rmse"] for model in found], list(map(rmse, expected)), rtol=1e-10)


def test_searches_and_suggestions():
    rows, formula = series(), "lead(y, 8) ~ x"
    expected = rmse(by_hand(rows, rows["y"].shift(-8), 8))
    kept = bh.select(formula, rows, time="t", keep=["x"], criterion="cv").to_dict()
    assert kept["cross_validation"]["rmse"] == pytest.approx(expected)
    assert bh.select(formula, rows, time="t", holdout=0.25).fit.statistics.nobs == 135 - 8
    assert bh.suggest(formula, rows, time="t").to_dict()["rmse"] == pytest.approx(expected)
    improvement = bh.improve(formula, rows, time="t")
    assert improvement.cross_validation
    improved = improvement.to_dict()
    assert improved["cross_validation"]["n_train"] == np.mean([22, 52, 82, 112, 142])


def test_the_folds_of_a_penalty():
    rows = series().assign(z=lambda rows: rows["y"].shift(-8)).dropna()
    x, z = rows[["x", "w"]].to_numpy(), rows["z"].to_numpy()
    path = bh.fit("lead(y, 8) ~ x + w", series(), time="t", penalty="ridge").to_dict()["path"]
    for point in path[::20]:
        errors = []
        for train, test in TimeSeriesSplit(5, gap=8).split(x):
            ridge = make_pipeline(StandardScaler(), Ridge(point["strength"] * len(train)))
            errors += list(z[test] - ridge.fit(x[train], z[train]).predict(x[test]))
        assert point["error"] == pytest.approx(np.mean(np.square(errors)), rel=1e-9)


def test_the_earlier_forecasts_that_widen_an_interval():
    def forecasts(formula, rows):
        return forecast_errors(bh.ols(formula, rows, time="t").model).forecasts

    # Of 40 rows, the forecasts would start from rows 13 to 38. Row 30 is the first to know any.
    rows = series(70).assign(z=lambda rows: rows["y"].shift(-30))
    assert forecasts("lead(y, 30) ~ t", rows) <= 8 < forecasts("z ~ t", rows)


@pytest.mark.parametrize("penalty", [None, "lasso"])
def test_the_first_period_grows_until_enough_responses_are_known(penalty):
    # Periods of 10 rows leave 0, 8, 18, 28 and 38 to train, of which 1.5 (12 + 2) are too few.
    found = bh.validate("lead(y, 12) ~ x", series(72), time="t", penalty=penalty).to_dict()
    assert [split["n_train"] for split in found["splits"]] == [28, 38]


def test_no_response_is_known_in_time():
    with pytest.raises(bh.BetahatError, match="12 periods ahead"):
        bh.validate("lead(y, 12) ~ x", series(24), time="t")
    found = bh.compare(["lead(y, 12) ~ x", "lead(y, 12) ~ w"], series(24), time="t")
    assert "not_cross_validated" in [note.code for note in found.notes]


def test_a_search_in_time_averages_its_error_over_the_rows_that_were_held_out():
    rows = series(180)
    search = bh.select("y ~ x", rows, criterion="cv", time="t", keep="x")
    errors = np.concatenate([errors for _, errors in by_hand(rows, rows["y"], 0)])
    assert_allclose(search.to_dict()["score"], np.sqrt(np.mean(errors**2)), rtol=1e-10)
