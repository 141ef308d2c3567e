"""With `time`, rows are neighbours in time, however the file orders or spells its dates."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from blocking import reblocked
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter
from statsmodels.stats.stattools import durbin_watson

import betahat as bh


def series(rows=200, freq="MS", seed=0):
    x, noise = lfilter([1], [1, -0.85], np.random.default_rng(seed).normal(size=(2, rows)))
    dates = pd.date_range("2005-01-01", periods=rows, freq=freq)
    return pd.DataFrame({"date": dates, "x": x, "y": x + noise})


def newey_west(formula, rows):
    return smf.ols(formula, rows).fit(
        cov_type="HAC", cov_kwds={"maxlags": 4, "use_correction": True}
    )


def assert_as_in_order(fit, expected):
    assert_allclose(fit.coefficients["std_error"], expected.bse, rtol=1e-10)
    assert fit.residual_statistics.durbin_watson == pytest.approx(durbin_watson(expected.resid))


@pytest.mark.parametrize(
    "arranged",
    [
        lambda rows: rows,
        lambda rows: rows[::-1],
        lambda rows: rows.sample(frac=1, random_state=0),
        lambda rows: reblocked(rows.sample(frac=1, random_state=1), 17),
    ],
)
def test_newey_west_and_durbin_watson(arranged):
    rows = series().mask(lambda rows: rows["x"] > 3)
    options = {"time": "date", "vcov": "HAC", "lags": 4, "where": "x > -3"}
    fit = bh.ols("y ~ x", arranged(rows), **options)
    assert_as_in_order(fit, newey_west("y ~ x", rows.query("x > -3")))


def test_many_blocks_of_sorted_rows():
    rows = series(300_000, "h")
    fit = bh.ols("y ~ x", rows.sample(frac=1, random_state=0), time="date", vcov="HAC", lags=4)
    assert_as_in_order(fit, newey_west("y ~ x", rows))


def test_a_panel_is_ordered_within_its_units_and_so_is_each_group():
    panel = pd.concat([series(40, seed=n).assign(firm=firm) for n, firm in enumerate("abc")])
    by_date, options = panel.sort_values("date"), {"time": "date", "vcov": "HAC", "lags": 4}
    assert_as_in_order(bh.ols("y ~ x", by_date, unit="firm", **options), newey_west("y ~ x", panel))
    fits = bh.ols_by("y ~ x", panel.sample(frac=1, random_state=0), by="firm", **options)
    expected = [newey_west("y ~ x", own) for _, own in panel.groupby("firm")]
    assert_allclose(fits.coefficients["std_error"], np.ravel([e.bse for e in expected]), rtol=1e-10)
    assert_as_in_order(fits.fit("b"), expected[1])


def uneven_panel(times=40):
    panel = pd.concat([series(times, seed=n).assign(firm=n) for n in range(4)], ignore_index=True)
    return panel.drop(panel.index[3::7]).assign(event=lambda rows: 1 * (rows["y"] > 0))


def driscoll_kraay(model, rows, lags):
    times = np.unique(rows["date"], return_inverse=True)[1]
    return model.fit(cov_type="hac-groupsum", cov_kwds={"time": times, "maxlags": lags})


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("lags", [None, 0, 6])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x | firm"])
def test_rows_that_share_a_time_have_driscoll_kraay_errors(formula, lags, seed):
    rows = uneven_panel()
    shuffled = reblocked(rows.sample(frac=1, random_state=seed), 17)
    fit = bh.fit(formula, shuffled, time="date", vcov="HAC", lags=lags)
    with_dummies = smf.ols(formula.replace("| firm", "+ C(firm)"), rows)
    # The default is floor(4 (40 / 100)^(2/9)).
    expected = driscoll_kraay(with_dummies, rows, 3 if lags is None else lags)
    slope = fit.to_dict()["coefficients"][-1]
    assert slope["std_error"] == pytest.approx(expected.bse["x"], rel=1e-10)
    # statsmodels counts its degrees of freedom from the order of the rows, so these are T - 1.
    assert_allclose(slope["p_value"], 2 * stats.t.sf(abs(expected.tvalues["x"]), 39), rtol=1e-8)
    assert "Driscoll-Kraay" in str(fit.summary())


def test_driscoll_kraay_errors_of_a_logistic_model():
    rows = uneven_panel()
    fit = bh.fit("event ~ x", rows, family="binomial", time="date", vcov="HAC", lags=2)
    logit = smf.logit("event ~ x", rows).fit(disp=0)
    sums = pd.DataFrame(logit.model.score_obs(logit.params)).groupby(rows["date"].values).sum()
    bartlett = np.maximum(1 - np.abs(np.subtract.outer(range(40), range(40))) / 3, 0)
    half = sums.to_numpy() @ logit.cov_params().to_numpy()
    expected = np.sqrt(np.diag(half.T @ bartlett @ half) * 40 / 39)
    assert_allclose(fit.coefficients["std_error"], expected, rtol=1e-7)


def test_copies_of_a_row_share_its_time():
    rows = series(40).assign(n=lambda rows: 1 + rows.index % 3)
    copies = rows.loc[rows.index.repeat(rows["n"])]
    fit = bh.ols("y ~ x", rows, time="date", vcov="HAC", lags=2, frequency="n")
    expected = driscoll_kraay(smf.ols("y ~ x", copies), copies, 2)
    assert_allclose(fit.coefficients["std_error"], expected.bse, rtol=1e-10)


@pytest.mark.parametrize("vcov", ["classical", "HAC"])
def test_no_check_depends_on_the_order_of_rows_that_share_a_time(vcov):
    rows = uneven_panel().assign(y=lambda rows: rows["y"] + rows["x"] ** 2 / 5)
    fits = [bh.ols("y ~ x", own, time="date", vcov=vcov) for own in (rows, rows.sort_values("y"))]
    first, second = (fit.check().to_dict()["checks"] for fit in fits)
    assert first["nonlinearity"]["p_value"] == pytest.approx(second["nonlinearity"]["p_value"])
    assert first["autocorrelation"] == second["autocorrelation"]
    assert first["autocorrelation"]["verdict"] == "skipped"
    assert "share a value of 'date'" in first["autocorrelation"]["message"]
    for fit in fits:
        assert fit.to_dict()["residuals"]["durbin_watson"] is None
        assert "autocorrelation" not in [note.code for note in fit.notes]


def test_few_times(tmp_path):
    rows, options = uneven_panel(6), {"time": "date", "vcov": "HAC"}
    fit = bh.load(bh.ols("y ~ x", rows, **options).save(tmp_path / "model.json"))
    assert "only 6 times" in next(str(n) for n in fit.notes if n.code == "few_clusters")
    with pytest.raises(bh.BetahatError, match="too many for 6 times"):
        bh.ols("y ~ x", rows, lags=6, **options)
    with pytest.raises(bh.BetahatError, match="same value of 'date'"):
        bh.ols("y ~ x", rows[rows["date"] == rows["date"][0]], **options)
    with pytest.raises(bh.BetahatError, match="resamples clusters"):
        bh.ols("y ~ x", rows, **options).wild_bootstrap()
    # The first split has two times, and each is held out once after that.
    assert len(bh.validate("y ~ x", rows, lags=4, **options).splits) == 4


def test_the_check_and_the_note_find_autocorrelation_in_shuffled_rows():
    rows = series()
    fit = bh.ols("y ~ x", rows.sample(frac=1, random_state=0), time="date")
    check = fit.check().to_dict()["checks"]["autocorrelation"]
    assert check["statistic"] == pytest.approx(durbin_watson(smf.ols("y ~ x", rows).fit().resid))
    assert check["verdict"] == "warning"
    assert "In the order of 'date'" in next(
        str(n) for n in fit.notes if n.code == "autocorrelation"
    )


def in_digits(freq):
    """One period is skipped, so that months are no unbroken run."""
    rows = series(60, freq).assign(earlier=lambda rows: rows["y"].shift())
    rows.loc[21, "earlier"] = np.nan
    digits = rows["date"].dt.strftime("%Y%m%d" if freq == "D" else "%Y%m").astype(int)
    return rows.assign(date=digits).drop(20)


@pytest.mark.parametrize("freq", ["D", "MS", "QS"])
def test_lags_of_dates_in_digits_reach_across_months_and_years(freq):
    rows = in_digits(freq)
    fit, expected = bh.ols("y ~ lag(y)", rows, time="date"), smf.ols("y ~ earlier", rows).fit()
    assert fit.statistics.nobs == 57
    assert_allclose(fit.coefficients["estimate"], expected.params, rtol=1e-10)
    assert_allclose(fit.predict(rows)["prediction"].dropna(), expected.fittedvalues, rtol=1e-10)
    with pytest.raises(bh.BetahatError, match="dates in digits"):
        fit.predict(rows.assign(date=range(59)))


@pytest.mark.parametrize("freq", ["D", "MS"])
@pytest.mark.parametrize("in_file", [False, True])
def test_a_trend_in_such_numbers_is_named_and_never_continued(freq, in_file, tmp_path):
    rows = in_digits(freq)
    if in_file:
        rows.to_csv(rows := tmp_path / "rows.csv", index=False)

    def codes(formula, **options):
        return [note.code for note in bh.ols(formula, rows, **options).notes]

    assert "dates_as_numbers" in codes("y ~ poly(date, 2)")
    assert "dates_as_numbers" not in codes("y ~ date", read_as="date=number")
    assert "dates_as_numbers" not in codes("y ~ x", where="date > 200502")
    with pytest.raises(bh.BetahatError, match="date=date"):
        bh.ols("y ~ date", rows, time="date").predict(horizon=2)
    dated = bh.ols("y ~ date", rows, time="date", read_as="date=date").predict(horizon=1)
    assert str(dated["date"][0]).startswith("2005-03-02" if freq == "D" else "2010-01-01")


def test_quarters_in_five_digits():
    rows = series(24, "QS")
    coded = rows.assign(date=10 * rows["date"].dt.year + rows["date"].dt.quarter)
    expected = smf.ols("y ~ earlier", rows.assign(earlier=rows["y"].shift())).fit().params
    assert_allclose(bh.ols("y ~ lag(y)", coded, time="date").coefficients["estimate"], expected)
    with pytest.raises(bh.BetahatError, match="date=date"):
        bh.ols("y ~ date", coded, time="date").predict(horizon=1)
    ahead = bh.ols("y ~ date", coded, read_as="date=date").predict(horizon=1)
    assert str(ahead["date"][0]).startswith("2011-01-01")


@pytest.mark.parametrize("spelling", ["{0.year}.{0.month}", "{0.month}.{0.year}"])
def test_months_that_do_not_sort_as_numbers_order_no_rows(spelling):
    rows = series(40).drop(20)
    rows["date"] = [float(spelling.format(date)) for date in rows["date"]]
    with pytest.raises(bh.BetahatError, match="not in the order of time"):
        bh.ols("y ~ x", rows, time="date", vcov="HAC")
    with pytest.raises(bh.BetahatError, match="not in the order of time"):
        bh.validate("y ~ x", rows, time="date")


@pytest.mark.parametrize("freq", ["BME", "BQE-DEC", "BMS", "BYE-DEC"])
def test_a_horizon_continues_the_working_days_at_the_ends_of_months(freq):
    rows = series(46, freq)
    found = bh.ols("y ~ date", rows[:40]).predict(horizon=6)["date"]
    assert pd.to_datetime(found).tolist() == rows["date"][40:].tolist()


def test_a_trend_with_a_long_hole_is_forecast():
    rows = series(120).drop(range(20, 100))
    days = (series(121)["date"] - rows["date"][0]).dt.days
    expected = np.polyval(np.polyfit(days[rows.index], rows["y"], 1), days[120])
    assert bh.ols("y ~ date", rows).predict(horizon=1)["prediction"][0] == pytest.approx(expected)


def test_a_lag_that_new_rows_hold_is_not_looked_up():
    fit = bh.ols("y ~ lag(x)", rows := series(), time="date")
    intercept, slope = smf.ols("y ~ z", rows.assign(z=rows["x"].shift())).fit().params
    found = fit.predict(rows[:2].assign(**{"lag(x)": [1, -1]}))["prediction"]
    assert_allclose(found, [intercept + slope, intercept - slope])


def test_a_slope_beside_a_difference_says_what_it_holds_fixed():
    def codes(terms):
        return [n.code for n in bh.ols(f"y ~ {terms}", series(), time="date").slopes("x").notes]

    assert "marginal_derived" in codes("x + diff(x)")
    assert "marginal_derived" not in codes("x + lag(x)")


def test_random_folds_of_a_fit_with_lags_can_be_made_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    series().to_csv("rows.csv", index=False)
    bh.validate(bh.ols("y ~ lag(x)", "rows.csv", time="date"), time="none").report("again.md")
    first = (tmp_path / "again.md").read_text(encoding="utf-8")
    (tmp_path / "again.md").unlink()
    exec(first.split("```")[-2])
    assert (tmp_path / "again.md").read_text(encoding="utf-8") == first


@pytest.mark.parametrize("spelling", ["2020-{:02}", "20{:02}Q1", "20{:02}년"])
def test_periods_in_any_spelling_have_the_diagnostics_of_numbers(spelling):
    firm, period = np.divmod(np.arange(120), 10)
    y = np.random.default_rng(0).normal(size=120)
    rows = pd.DataFrame({"firm": firm, "t": period + 1, "y": y, "treated": firm % 2})
    rows = rows.assign(on=1 * (period > 3 + firm % 3 * 2), p=rows["t"].map(spelling.format))

    def with_dummies(periods):
        terms = " + ".join(f"I(treated * (t == {t}))" for t in periods if t != 5)
        return smf.ols(f"y ~ {terms} + C(firm) + C(t)", rows).fit()

    f_value = with_dummies(range(1, 11)).compare_f_test(with_dummies(range(6, 11)))[0]
    study = f"y ~ i(p, treated, ref='{spelling.format(5)}') | firm + p"
    for options in ({}, {"unit": "firm", "time": "p"}):
        (found,) = bh.fit(study, rows, **options).to_dict()["event_study"]
        assert found["earlier_periods"]["f_value"] == pytest.approx(f_value)
    assert "staggered_treatment" in [n.code for n in bh.fit("y ~ on | firm + p", rows).notes]
    since = 2005 if "년" in spelling else f"'{spelling.format(5)}'"
    assert bh.fit("y ~ on | firm + p", rows, where=f"p >= {since}").statistics.nobs == 72


def test_amounts_of_eight_digits_are_no_dates():
    rows = series().assign(pay=lambda rows: 20_000_101 + 37 * rows.index)
    assert "dates_as_numbers" not in [note.code for note in bh.ols("y ~ pay", rows).notes]
