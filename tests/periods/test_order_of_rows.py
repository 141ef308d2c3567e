"""With `time`, rows are neighbours in time, however the file orders or spells its dates."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from blocking import reblocked
from numpy.testing import assert_allclose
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


def test_amounts_of_eight_digits_are_no_dates():
    rows = series().assign(pay=lambda rows: 20_000_101 + 37 * rows.index)
    assert "dates_as_numbers" not in [note.code for note in bh.ols("y ~ pay", rows).notes]
