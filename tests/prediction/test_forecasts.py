"""Models that follow a date: their validation in time, and their forecasts."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import betahat as bh
from betahat import plots

SEASONAL = "y ~ date + month(date)"


def series(seed=0, size=120, freq="MS", *, wanders=False):
    rng, t = np.random.default_rng(seed), np.arange(size)
    noise = rng.normal(size=size)
    y = 50 + t / 4 + 5 * np.sin(np.pi * t / 6) + (noise.cumsum() if wanders else noise)
    dates = pd.date_range("2001-01-01", periods=size, freq=freq)
    return pd.DataFrame({"date": dates, "y": y, "x": rng.normal(size=size)})


def codes(result):
    return [note.code for note in result.notes]


@pytest.mark.parametrize(
    ("formula", "scheme"),
    [
        (SEASONAL, "time"),
        ("y ~ .", "time"),
        ("y ~ bs(date, df=4)", "time"),
        ("y ~ x:date", "time"),
        ("y ~ month(date) + x", "folds"),
        ("y ~ harmonics(date)", "folds"),
        ("y ~ I(date > '2005-01-01')", "folds"),
        ("y ~ date + year(date)", "folds"),
    ],
)
def test_only_a_trend_is_validated_in_time(formula, scheme):
    found = bh.validate(formula, series())
    assert found.to_dict()["scheme"] == scheme
    assert ("later_periods" in codes(found)) == (scheme == "time")


def test_every_analysis_holds_out_later_periods_unless_told_otherwise():
    table = series()
    assert bh.validate(SEASONAL, table).rmse == bh.validate(SEASONAL, table, time="date").rmse
    for analyse in (
        lambda **more: bh.validate(SEASONAL, table, **more),
        lambda **more: bh.compare(["y ~ x", SEASONAL], table, **more),
        lambda **more: bh.select(SEASONAL + " + x", table, **more),
        lambda **more: bh.suggest(SEASONAL, table, **more),
    ):
        assert "later_periods" in codes(analyse())
        assert "trend_shuffled" in codes(analyse(time="none"))
    assert bh.validate(SEASONAL, table, folds="loo").n_test == 120


def yearly(name, years):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, len(years)))
    return {name: years, "x": x, "y": 0.3 * years + x + noise}


YEARS, PANEL = np.arange(1990, 2020), np.tile(np.arange(2015, 2021), 40)
MADE = 2024 - np.random.default_rng(0).poisson(6, 400)


@pytest.mark.parametrize(
    ("name", "years", "terms", "scheme", "note"),
    [
        ("year", YEARS, "year", "time", "later_periods"),
        ("year", YEARS - 1989, "year", "time", "later_periods"),
        ("연도", YEARS, "poly(연도, 2) + x", "time", "later_periods"),
        ("fiscal_year", PANEL, "fiscal_year + x", "time", "later_periods"),
        ("year", PANEL, "C(year) + x", "folds", None),
        ("year", PANEL, "I(year > 2017) + x", "folds", None),
        ("year", PANEL[PANEL > 2017], "year + x", "folds", "trend_shuffled"),
        ("year", PANEL - 2014, "year + x", "folds", "trend_shuffled"),
        ("year", MADE, "year + x", "folds", "trend_shuffled"),
        ("birth_year", PANEL, "birth_year + x", "folds", None),
        ("건축연도", PANEL, "건축연도", "folds", None),
        ("years", YEARS - 1989, "years", "folds", None),
    ],
)
def test_a_year_is_a_trend_where_rows_were_observed_in_it(name, years, terms, scheme, note):
    found = bh.validate(f"y ~ {terms}", yearly(name, years))
    assert found.to_dict()["scheme"] == scheme
    assert {"later_periods", "trend_shuffled"} & {*codes(found)} == {note} - {None}


@pytest.mark.parametrize(("trend", "degree"), [("year", 1), ("poly(year, 2)", 2)])
def test_a_panel_forecasts_whole_years_from_enough_earlier_ones(trend, degree):
    table, errors = yearly("year", PANEL), []
    x, y = np.column_stack([np.vander(PANEL - 2015, degree + 1), table["x"]]), table["y"]
    for year in range(2016 + degree, 2021):
        earlier = year > PANEL
        slopes = np.linalg.lstsq(x[earlier], y[earlier])[0]
        errors += list((y - x @ slopes)[year == PANEL])
    found = bh.validate(f"y ~ {trend} + x", table)
    assert found.n_test == len(errors)
    assert found.rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-9)


def test_years_are_held_out_only_if_all_compared_models_can_forecast():
    table = yearly("year", PANEL)
    assert codes(bh.compare(["y ~ poly(x, 3)", "y ~ poly(year, 2)"], table)) == ["later_periods"]
    assert "later_periods" in codes(bh.select("y ~ x + year", table))
    assert codes(bh.compare(["y ~ year", "y ~ C(year)"], table)) == ["trend_shuffled"]


def test_a_short_series_gets_a_longer_first_period():
    assert bh.validate(SEASONAL, series(size=36)).splits.n_train.min() > 13


def test_suggest_offers_no_curve_that_only_interpolates():
    table = series(3, wanders=True)
    assert any("bs(date" in s.formula for s in bh.suggest(SEASONAL, table, time="none").suggestions)
    assert not any("bs(date" in s.formula for s in bh.suggest(SEASONAL, table).suggestions)


def test_suggest_bends_the_trend_and_keeps_the_season():
    table = series().assign(y=lambda t: t.y + (t.index - 60) ** 2 / 50)
    best = bh.suggest("y ~ date + harmonics(date, 1)", table).suggestions[0]
    assert best.formula == "y ~ poly(date, 2) + harmonics(date, 1)"


def test_a_search_that_held_out_the_latest_rows_finds_them_again(tmp_path):
    table = series()
    path = bh.select("y ~ .", table, holdout=0.25).fit.save(tmp_path / "model.json")
    assert list(bh.load(path, table).residuals.index) == list(range(90))


def test_quarters_and_harmonics_are_what_they_say():
    table = series(size=200, freq="5D")
    angle = 2 * np.pi * (table.date - pd.Timestamp("1970-01-01")).dt.days / 365.2425
    waves = [wave(k * angle) for k in (1, 2) for wave in (np.sin, np.cos)]
    quarters = [table.date.dt.quarter == q for q in (2, 3, 4)]
    expected = sm.OLS(table.y, sm.add_constant(np.array([*waves, *quarters], float).T)).fit()
    found = bh.ols("y ~ harmonics(date, 2) + quarter(date)", table).coefficients
    assert_allclose(found.estimate, expected.params, rtol=1e-8)


def test_all_harmonics_of_a_period_are_its_levels():
    table = series().assign(hour=np.arange(120) % 6)
    waves, levels = (bh.ols(f"y ~ {t}", table) for t in ("harmonics(hour, 3, period=6)", "C(hour)"))
    assert waves.statistics.df_model == 5
    assert_allclose(waves.residuals, levels.residuals, atol=1e-10)
    with pytest.raises(bh.BetahatError, match="period=24"):
        bh.ols("y ~ harmonics(hour, 2, period=0)", table)


@pytest.mark.parametrize(
    "freq", ["MS", "ME", "QS", "QE", "YS", "W", "6D", "2D", "D", "B", "h", "15min"]
)
def test_the_horizon_continues_the_dates_across_gaps_and_repeats(freq):
    table = series(size=72, freq=freq)
    past = pd.concat([table[:60].drop([7, 30]), table[:5]])
    found = bh.ols("y ~ date", past).predict(horizon=12)
    assert list(found.date) == list(table.date[60:])
    assert found.flag.isna().all()


@pytest.mark.parametrize("days", ["Mon Wed Fri", "Tue Thu", "Mon Thu", "Sat Sun"])
def test_the_horizon_keeps_to_the_days_of_the_week_that_occur(days):
    table = series(size=40, freq=pd.offsets.CustomBusinessDay(weekmask=days))
    found = bh.ols("y ~ date + weekday(date)", table[:30].drop(7)).predict(horizon=10)
    assert list(found.date) == list(table.date[30:])
    assert found.flag.isna().all()


def test_a_forecast_is_the_prediction_of_its_dates(tmp_path):
    table = series(wanders=True)
    fit = bh.ols(SEASONAL, table[:108])
    ahead, given = fit.predict(horizon=12), fit.predict(table[108:])
    columns = ["prediction", "lower", "upper"]
    assert_allclose(ahead[columns], given[columns], rtol=1e-12)
    loaded = bh.load(fit.save(tmp_path / "model.json"))
    assert loaded.forecast(horizon=12).to_dict() == fit.forecast(horizon=12).to_dict()
    assert fit.predict({"date": ["1990-01-01"]})["flag"].to_list() == ["extrapolation"]


@pytest.mark.parametrize("wanders", [False, True])
def test_intervals_reflect_the_errors_at_each_distance(wanders):
    shares, widths = [], []
    for seed in range(20):
        table = series(seed, 132, wanders=wanders)
        fit, actual = bh.ols(SEASONAL, table[:108]), table.y[108:].to_numpy()
        both = fit.predict(horizon=24), fit.predict(horizon=24, interval="classical")
        shares.append([((p.lower <= actual) & (actual <= p.upper)).mean() for p in both])
        widths.append((both[0].upper - both[0].lower) / (both[1].upper - both[1].lower))
    (ours, textbook), widening = np.mean(shares, axis=0), np.mean(widths, axis=0)
    assert ours > 0.88
    if wanders:
        assert textbook < 0.75
        assert widening[-1] > 1.3 * widening[0]
    else:
        assert widening.max() < 1.15


def test_counts_are_forecast_above_zero():
    table = series(wanders=True).assign(y=lambda t: np.rint(np.exp(t.y / 20)))
    found = bh.fit(SEASONAL, table, family="poisson").predict(horizon=60)
    assert ((found.lower >= 0) & (found.lower < found.prediction)).all()


def test_the_command_forecasts_and_plots(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    series().to_csv("past.csv", index=False)
    cli("fit", "past.csv", "log(y) ~ date + quarter(date)", "--save", "model.json")
    found = json.loads(cli("predict", "model.json", "--horizon", "2", "--json")[1])
    assert [row["date"] for row in found["predictions"]] == ["2011-01-01", "2011-02-01"]
    files = "--plot", "ahead.svg", "-o", "ahead.csv", "--report", "ahead.md"
    assert cli("predict", "model.json", "past.csv", "--horizon", "3", *files)[0] == 0
    assert list(pd.read_csv("ahead.csv").columns[:2]) == ["date", "prediction"]
    assert "2011-03-01" in (tmp_path / "ahead.md").read_text(encoding="utf-8")
    (panel,) = bh.load("model.json", "past.csv").forecast(horizon=3).figure().panels
    assert_allclose(panel.marks[1].y, series().y)


@pytest.mark.parametrize(
    ("formula", "asked", "named"),
    [
        ("y ~ date + x", {"horizon": 3}, "also needs x"),
        ("y ~ x", {"horizon": 3}, "follows none"),
        ("y ~ date", {}, "either the new rows"),
        ("y ~ date", {"horizon": 0}, "whole number"),
        ("y ~ date", {"horizon": 99_999}, "9999"),
    ],
)
def test_what_cannot_be_forecast_is_refused(formula, asked, named):
    with pytest.raises(bh.BetahatError, match=named):
        bh.ols(formula, series()).predict(**asked)


@pytest.mark.parametrize(("name", "options"), [("Year", {}), ("연도", {}), ("t", {"time": "t"})])
def test_a_horizon_continues_years_that_are_numbers(name, options, tmp_path):
    years = np.delete(np.arange(1950, 2025, 5), 3)
    y = years * 0.3 + np.random.default_rng(0).normal(size=len(years))
    fit = bh.ols(f"y ~ {name}", {name: years, "y": y}, **options)
    expected = np.polyval(np.polyfit(years, y, 1), [2025, 2030])
    for each in (fit, bh.load(fit.save(tmp_path / "model.json"))):
        forecast = each.forecast(horizon=2)
        rows = forecast.to_dict()["predictions"]
        assert [row[name] for row in rows] == [2025, 2030]
        assert [row["prediction"] for row in rows] == pytest.approx(expected)
        assert "after 2020 are forecasts" in str(forecast.notes[-1])
        assert forecast.figure().panels[0].x.label == name


def test_a_report_of_predictions_has_the_labels_of_the_training_file(tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    data, saved, report = series()[["x", "y"]], tmp_path / "past.sav", tmp_path / "report.md"
    data["left"] = (data.y > 65).astype(float)
    pyreadstat.write_sav(data, saved, column_labels={"x": "Price paid", "left": "Left the firm"})
    bh.fit("left ~ x", saved, family="binomial").forecast({"x": [0.5]}).report(report)
    text = report.read_text(encoding="utf-8")
    assert "regression of Left the firm" in text
    assert "the probability of Left the firm = 1" in text
    assert "| Price paid " in text


@pytest.mark.parametrize(
    ("formula", "options"), [("y ~ date", {"penalty": "ridge"}), ("y ~ date | month(date)", {})]
)
def test_a_forecast_without_an_interval_is_drawn_without_a_band(formula, options):
    fit = bh.fit(formula, series(), **options)
    for horizon in (1, 3):
        figure = fit.forecast(horizon=horizon).figure()
        assert not figure.captions
        assert plots.to_bytes(figure, "png", "en")


def test_a_forecast_of_a_probability_names_its_event():
    data = series().assign(late=lambda rows: np.where(rows.x > 0, "yes", "no"))
    fit = bh.fit("late ~ date", data, family="binomial", event="no")
    (panel,) = fit.forecast(horizon=3).figure().panels
    assert panel.y.label == "P(late = no)"
    assert_allclose(panel.marks[1].y, data.late == "no")
