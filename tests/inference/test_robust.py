"""Sandwich covariances against their definitions, on shapes that the grid from R lacks."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from inference.answers import DATA, close, codes, options

import betahat as bh

KINDS = ["HC0", "HC1", "HC2", "HC3", "HAC", "cluster"]


def errors(fit):
    return fit.coefficients["std_error"]


@pytest.mark.parametrize("length", [7, 300])
@pytest.mark.parametrize("lags", [0, 1, 9, 40, 299])
@pytest.mark.parametrize("slopes", [False, True])
def test_newey_west_with_a_wide_factor(slopes, lags, length, small_blocks):
    formula = "y ~ 0 + wide + " + ("wide:x" if slopes else "x")
    fit = bh.ols(formula, small_blocks(DATA, length), vcov="HAC", lags=lags, weights="w")
    levels, x = DATA["wide"].to_dummies().to_numpy(), DATA.select("x").to_numpy()
    root = np.sqrt(DATA["w"].to_numpy())
    design = np.hstack([levels, levels * x if slopes else x]) * root[:, None]
    (n, k), y, solver = design.shape, DATA["y"].to_numpy() * root, np.linalg.pinv(design)
    pulls = solver * (y - design @ (solver @ y))
    bartlett = np.maximum(1 - np.abs(np.subtract.outer(range(n), range(n))) / (lags + 1), 0)
    close(errors(fit), np.sqrt((pulls @ bartlett @ pulls.T).diagonal() * n / (n - k)), 1e-11)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("factor", ["a", "wide"])
def test_rows_and_columns_that_are_left_out_change_nothing(factor, kind, small_blocks):
    row = pl.int_range(pl.len())
    data = DATA.with_columns(
        w=pl.when(row.is_between(40, 65)).then(0).otherwise("w"),
        x=pl.when(row % 17 != 0).then("x"),
        twice=2 * pl.col("x"),
    )
    kept, given = data.drop_nulls().filter(pl.col("w") > 0), options(kind, weighted=True)
    fit = bh.ols(f"y ~ x + twice + {factor}", small_blocks(data, 10), **given)
    close(errors(fit).drop_nulls(), errors(bh.ols(f"y ~ x + {factor}", kept, **given)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("factor", ["a", "wide"])
def test_origin_and_units_change_nothing(factor, kind):
    whole = DATA.with_columns((pl.col("x") * 100).round())
    moved = whole.with_columns(pl.col("x") + 1.7e12, pl.col("z") * 1e-40, pl.col("y") * 1e30)
    first, second = (bh.ols(f"y ~ x + z + {factor}", d, **options(kind)) for d in (moved, whole))
    close(first.coefficients["t_value"][1:], second.coefficients["t_value"][1:], 1e-10)
    close(first.statistics.f_statistic, second.statistics.f_statistic, 1e-10)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("factor", ["a", "wide"])
def test_only_what_rests_on_a_lone_row_has_no_error(factor, kind):
    lone = pl.when(pl.int_range(pl.len()) == 299).then(pl.lit("zz")).otherwise(factor)
    fit = bh.ols(f"y ~ x + {factor}", DATA.with_columns(lone.alias(factor)), **options(kind))
    assert errors(fit).is_null().arg_true().to_list() == [len(errors(fit)) - 1]
    assert fit.anova()["f_value"].is_null().to_list() == [False, True]
    means = fit.means(factor)
    assert means["std_error"].null_count() == 1
    assert "no_robust_test" in codes(means)


def test_clusters_may_be_text_or_fractions(small_blocks):
    expected = errors(bh.ols("y ~ x + wide", DATA, cluster="firm"))
    for firm in (pl.format("firm {}", "firm"), pl.col("firm") / 2, pl.col("firm") + 2**60):
        data = small_blocks(DATA.with_columns(firm=firm), 2)
        close(errors(bh.ols("y ~ x + wide", data, cluster="firm")), expected, 1e-11)


def test_thousands_of_text_clusters_that_recur_in_every_block(small_blocks):
    rng = np.random.default_rng(0)
    codes, x = np.tile(np.arange(2000), 12), rng.normal(size=24_000)
    y = x + rng.normal(size=2000)[codes] + rng.normal(size=24_000)
    table = {"y": y, "x": x, "g": [f"a{code:04}" for code in codes]}
    fit = bh.ols("y ~ x", small_blocks(table, 2000), cluster="g")
    peer = sm.OLS(y, sm.add_constant(x)).fit(cov_type="cluster", cov_kwds={"groups": codes})
    np.testing.assert_allclose(fit.coefficients["std_error"], peer.bse, rtol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("absorbed", ["firm", "firm + year"])
def test_a_row_of_leverage_one_is_found_beside_absorbed_effects(kind, absorbed):
    row, (x, y) = np.arange(200), np.random.default_rng(0).normal(size=(2, 200))
    data = pl.DataFrame({"firm": row // 20, "year": row % 20, "x": x, "y": y, "once": row == 3})
    given = {"cluster": "firm"} if kind == "cluster" else {"vcov": kind}
    fit = bh.fit(f"y ~ x + once | {absorbed}", data, **given)
    assert np.isnan(errors(fit).to_numpy()).tolist() == [False, True]
    assert "leverage_one" in codes(fit)


def test_a_row_of_leverage_one_is_found_where_leverages_are_approximate():
    chance = np.random.default_rng(0)
    (x, y), levels = chance.normal(size=(2, 30_000)), chance.integers(3000, size=(2, 30_000))
    data = pl.DataFrame({"x": x, "y": y, "worker": levels[0], "firm": levels[1]})
    data = data.with_columns(once=pl.int_range(30_000) == 3)
    fit = bh.fit("y ~ x + once | worker + firm", data, cluster="firm")
    assert np.isnan(errors(fit).to_numpy()).tolist() == [False, True]


@pytest.mark.parametrize("others", ["", "+ C(g)"])
def test_a_far_row_that_the_others_contradict_leaves_no_small_error(others):
    """Its leverage is 1 to ten digits, and its residual is still far above rounding."""
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    data = pl.DataFrame({"x": np.r_[3e6, x[1:]], "y": x + noise, "g": np.arange(400) % 40})
    assert np.isnan(errors(bh.fit(f"y ~ x {others}", data, vcov="HC3")).to_numpy()[1])
