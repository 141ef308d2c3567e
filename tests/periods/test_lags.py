"""lag, lead and diff, against fixest (see reference.R) and against a look-up by hand."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.errors import BetahatError

BY = {"unit": "firm", "time": "year"}
LAGS = "y ~ lag(x) + lag(x, 2) + lead(w)"


def looked_up(panel, **columns):
    """The panel with each of these expressions as it was a year before."""
    earlier = panel.select("firm", pl.col("year") + 1, **columns)
    return panel.join(earlier, ["firm", "year"], "left", maintain_order="left")


def assert_same(fit, other):
    assert fit.statistics.nobs == other.statistics.nobs
    for key in ("estimate", "std_error"):
        assert_allclose(fit.coefficients[key], other.coefficients[key], rtol=1e-10)


def test_as_fixest_has_them(panel, agrees):
    agrees(bh.fit(LAGS, panel, **BY), "lags")
    agrees(bh.fit("diff(y) ~ diff(x) + lag(y)", panel.to_pandas(), **BY), "differences")
    agrees(bh.fit("y ~ lag(x)", panel, where="year >= 2015", **BY), "filtered")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_wherever_files_end(panel, agrees, tmp_path, suffix):
    for place, rows in enumerate(panel.iter_slices(17)):
        getattr(rows, f"write_{suffix}")(tmp_path / f"{place:02}.{suffix}")
    agrees(bh.fit(LAGS, str(tmp_path / f"*.{suffix}"), **BY), "lags")


def test_wherever_blocks_end():
    rng = np.random.default_rng(0)
    places = rng.permutation(300_000)[:280_000]
    x, y = rng.normal(size=(2, len(places)))
    rows = pl.DataFrame({"firm": places // 10, "year": places % 10, "x": x, "y": y})
    assert_same(bh.fit("y ~ lag(x)", rows, **BY), bh.fit("y ~ b", looked_up(rows, b="x")))


@pytest.mark.parametrize(
    ("term", "by_hand", "earlier"),
    [
        ("diff(log(w))", "I(log(w) - b)", pl.col("w").log()),
        ("lag(region)", "b", pl.col("region")),
        ("C(lag(state))", "C(b)", pl.col("state")),
        ("poly(lag(x + w), 2)", "poly(b, 2)", pl.col("x") + pl.col("w")),
        ("lag(x > 0):w", "b:w", pl.col("x") > 0),
        ("lag(twice)", "b", 2 * pl.col("x")),
        ("x | firm | w ~ lag(w)", "x | firm | w ~ b", pl.col("w")),
    ],
)
def test_of_any_expression_and_after_saving(panel, tmp_path, term, by_hand, earlier):
    fit = bh.fit(f"y ~ {term}", panel, derive={"twice": "2 * x"}, **BY)
    other = bh.fit(f"y ~ {by_hand}", known := looked_up(panel, b=earlier))
    assert_same(fit, other)
    loaded = bh.load(fit.save(tmp_path / "model.json"))
    assert_allclose(loaded.predict(panel)["prediction"], other.predict(known)["prediction"])
    assert_allclose(bh.load(tmp_path / "model.json", panel).residuals, other.residuals, atol=1e-10)


def test_nested_in_a_filter_in_groups_and_never_imputed(panel):
    known = looked_up(looked_up(panel, b="x"), c="b")
    assert_same(bh.fit("y ~ lag(diff(x))", panel, **BY), bh.fit("y ~ I(b - c)", known))
    filtered = bh.fit("y ~ x", panel, where="lag(x) > 0", **BY)
    assert_same(filtered, bh.fit("y ~ x", known, where="b > 0"))
    assert_same(bh.fit("y ~ lag(x)", panel, missing="impute", **BY), bh.fit("y ~ b", known))
    groups, others = (
        bh.ols_by("y ~ lag(x)", panel, "region", **BY),
        bh.ols_by("y ~ b", known, "region"),
    )
    assert_same(groups.fit("a"), others.fit("a"))


@pytest.mark.parametrize(
    ("step", "moment"),
    [
        ("1 year", lambda t: date(t, 12, 31)),
        ("1 quarter", lambda t: date(t // 4 + 1500, t % 4 * 3 + 1, 1)),
        ("1 month", lambda t: date(2020, t - 2008, 1) - timedelta(1)),
        ("1 month", lambda t: date(2020, t - 2009, 28 - t % 3)),
        ("4 weeks", lambda t: date(1900, 1, 1) + timedelta(28 * t)),
        ("1 day", lambda t: date(2020, 2, 25) + timedelta(t - 2010)),
        ("15 minutes", lambda t: datetime(2020, 1, 1) + timedelta(minutes=15 * t)),
    ],
)
def test_dates_go_by_their_calendar_step(panel, agrees, step, moment):
    dated = panel.with_columns(year=pl.Series([moment(t) for t in panel["year"]]))
    agrees(fit := bh.fit(LAGS, dated, **BY), "lags")
    assert f"in steps of {step}." in next(str(n.text) for n in fit.notes if n.code == "periods")


def test_new_rows_take_their_lags_from_one_another_or_hold_them(panel):
    fit = bh.fit("y ~ lag(x)", panel, **BY)
    a, b = fit.coefficients["estimate"]
    new = fit.forecast({"firm": ["n"] * 3, "year": [2031, 2030, 2033], "x": [1.0, 2.0, 3.0]})
    assert_allclose(new.table["prediction"], [a + 2 * b, np.nan, np.nan])
    assert "among the new rows alone" in str(new)
    assert_allclose(fit.predict({"lag(x)": [2.0]})["prediction"], [a + 2 * b])
    with pytest.raises(BetahatError, match="need firm, year to compute lag"):
        fit.predict({"x": [2.0]})


def test_a_repeated_period_is_refused_with_its_rows(panel):
    firm, year = panel["firm"][4], panel["year"][4]
    with pytest.raises(
        BetahatError, match=f"row 5 and row 216 both have firm = {firm}, year = {year}"
    ):
        bh.fit("y ~ lag(x)", pl.concat([panel, panel[4]]), **BY)


@pytest.mark.parametrize(
    ("formula", "options", "said"),
    [
        ("y ~ lag(x)", {}, "needs to know the periods"),
        ("y ~ lag(x)", {"time": "year"}, "name their column with `unit"),
        ("y ~ lag(x)", {"unit": "firm"}, "needs `time"),
        ("y ~ lag(x)", {"unit": "firm", "time": "w"}, "steps of 1"),
        ("y ~ lag(x)", {"unit": "firm", "time": "region"}, "holds text"),
        ("y ~ lag(x, 30)", BY, "no value in any row"),
        ("y ~ lag(x, -1)", BY, "looks back"),
        ("y ~ lag(scale(x))", BY, "Put it outside"),
        ("y ~ diff(region)", BY, "region"),
    ],
)
def test_refusals(panel, formula, options, said):
    with pytest.raises(BetahatError, match=said):
        bh.fit(formula, panel, **options)


def test_time_also_holds_out_later_rows_where_that_suits(panel):
    def scheme(model, *data, **options):
        return bh.validate(model, *data, **options).to_dict()["scheme"]

    assert scheme("y ~ lag(x)", panel, **BY) == scheme(bh.fit("y ~ lag(x)", panel, **BY)) == "time"
    assert scheme("y ~ lag(x)", panel.filter(firm="f01"), time="year", folds=2) == "time"
    assert scheme("y ~ lag(x)", panel, group="firm", **BY) == "group"
    assert scheme("y ~ lag(x) + C(year)", panel, **BY) == "folds"
    assert scheme(bh.fit("y ~ lag(x)", panel, **BY), time="none") == "folds"


def test_a_search_keeps_its_rows(panel, tmp_path):
    fit = bh.select("y ~ x + lag(x) + w", panel, holdout=0.3, keep="lag(x)", **BY).fit
    assert_allclose(bh.load(fit.save(tmp_path / "model.json"), panel).residuals, fit.residuals)


@pytest.mark.parametrize(
    ("formula", "cluster"), [("y ~ lag(x) | firm", None), ("y ~ lag(x)", "year")]
)
def test_validation_trains_on_two_periods_where_one_cannot_be_fitted(panel, formula, cluster):
    assert bh.validate(formula, panel, cluster=cluster, **BY).to_dict()["scheme"] == "time"


def test_improve_finds_the_square_of_a_lag():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    rows = {"t": np.arange(300), "x": x, "y": np.roll(x, 1) ** 2 + noise / 4}
    assert bh.improve("y ~ lag(x)", rows, time="t").fit.formula == "y ~ poly(lag(x), 2)"


@pytest.mark.parametrize(("condition", "count"), [("lag(x) >= 0.7", 10), ("lead(x) == 0.1", 4)])
def test_a_lag_compares_in_the_precision_of_its_column(condition, count):
    x = pl.Series([0.1, 0.7, 0.9, 0.3] * 5, dtype=pl.Float32)
    table = pl.DataFrame({"t": range(20), "x": x, "y": np.sin(range(20))})
    assert bh.fit("y ~ t", table, time="t", where=condition).statistics.nobs == count
