"""The analysis of variance on designs that are short of rank, badly scaled or wide."""

import json

import numpy as np
import polars as pl
import pytest
from inference.answers import DATA, close, codes

import betahat as bh

TYPES = pytest.mark.parametrize("type", [1, 2, 3])


def dummies(*columns, data=DATA):
    labels = data.select(pl.concat_str(columns, separator="|")).to_series().to_numpy()
    return (labels[:, None] == np.unique(labels)).astype(float)


def added(smaller, more, data=DATA):
    """The sum of squares and the rank that `more` columns add."""
    y, found = data["y"].to_numpy(), []
    for columns in (smaller, [*smaller, *more]):
        x = np.column_stack(columns)
        b, _, rank, _ = np.linalg.lstsq(x, y, rcond=1e-10)
        found.append([-((y - x @ b) ** 2).sum(), rank])
    return np.subtract(found[1], found[0])


def row(table, term):
    return table.filter(pl.col("term") == term).row(0, named=True)


@TYPES
@pytest.mark.parametrize("vcov", ["classical", "HC3"])
@pytest.mark.parametrize("extra", ["twice", "constant", "single", "copy"])
def test_a_term_that_adds_nothing_keeps_its_row_and_changes_no_other(type, vcov, extra):
    data = DATA.with_columns(
        twice=2 * pl.col("x") + 1, constant=7.0, single=pl.lit("only"), copy=pl.col("a")
    )
    table = bh.ols(f"y ~ x*a + b + {extra}", data, vcov=vcov).anova(type)
    without = bh.ols("y ~ x*a + b", data, vcov=vcov).anova(type)
    # As in R's drop1, a term has nothing of its own to test where another can stand in for it.
    repeated = {"twice": "x", "copy": "a"}.get(extra, "") if type > 1 else ""
    others = ~pl.col("term").is_in([extra, repeated])
    close(table.filter(others)["f_value"], without.filter(others)["f_value"])
    assert not repeated or row(table, repeated)["df"] == 0
    assert [row(table, extra)[key] for key in ("df", "f_value", "sum_sq")] == [0, None, None]


@pytest.mark.parametrize("type", [2, 3])
def test_a_factor_is_not_tested_beside_one_that_is_nested_in_it(type):
    data = DATA.with_columns(region=(pl.col("wide") > "w08").cast(pl.String))
    table = bh.ols("y ~ region + wide + x", data).anova(type)
    x = data["x"].to_numpy()
    assert row(table, "region")["df"] == 0
    expected = added([dummies("region", data=data), x], [dummies("wide")])
    close([row(table, "wide")[key] for key in ("sum_sq", "df")], expected)


@pytest.mark.parametrize("type", [2, 3])
def test_an_interaction_without_its_margins_compares_the_cells(type):
    table = bh.ols("y ~ a:b + x", DATA).anova(type)
    expected = added([np.ones(len(DATA)), DATA["x"].to_numpy()], [dummies("a", "b")])
    close([row(table, "a:b")[key] for key in ("sum_sq", "df")], expected)


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_levels_with_one_row_have_no_slope_of_their_own(unit):
    lonely = pl.when(pl.int_range(pl.len()) < 2).then(pl.lit("A") + pl.col("firm").cast(str))
    data = DATA.with_columns(a=lonely.otherwise("a"))
    fit = bh.ols("y ~ x*a", data.with_columns(pl.col("x") * unit))
    x, levels = data["x"].to_numpy(), dummies("a", data=data)
    expected = [
        added([levels], [x], data),
        added([np.ones(len(x)), x], [levels], data),
        added([levels, x], [levels * x[:, None]], data),
    ]
    close(fit.anova().select("sum_sq", "df").to_numpy(), expected)
    # At x = 0 only the three levels that have slopes can be compared.
    close(fit.anova(3)["df"], [0, 2, 2])


@TYPES
@pytest.mark.parametrize("vcov", ["classical", "HC2"])
@pytest.mark.parametrize("formula", ["y ~ x*a + z*b", "y ~ x*z + a*e", "y ~ x*a*e"])
def test_units_change_nothing(type, vcov, formula):
    scaled = DATA.with_columns(pl.col("x") * 1e14, pl.col("z") * 1e-13, pl.col("y") * 1e-30)
    table, expected = (bh.ols(formula, d, vcov=vcov).anova(type) for d in (scaled, DATA))
    close(table["f_value"], expected["f_value"])


@TYPES
def test_a_large_origin_changes_nothing(type):
    whole = DATA.with_columns((pl.col("x") * 100).round())
    late = whole.with_columns(pl.col("x") + 1.7e12)
    table, expected = (bh.ols("y ~ x + a*b", d).anova(type) for d in (late, whole))
    close(table["f_value"], expected["f_value"], 1e-11)


@pytest.mark.parametrize("vcov", ["classical", "HC3"])
@pytest.mark.parametrize("formula", ["{a}*{b}*x", "{a}*{b}*k", "{a} + {a}:{b}", "{a}*e*{b}"])
def test_type_three_does_not_depend_on_the_reference(formula, vcov):
    first, second = (
        bh.ols("y ~ " + formula.format(a=a, b=b), DATA, vcov=vcov).anova("III")
        for a, b in (("a", "b"), ("C(a, ref='c')", "C(b, ref='v')"))
    )
    close(first["f_value"], second["f_value"])
    close(first["df"], second["df"])


def test_a_wide_factor_is_its_within_and_between_sums():
    random = np.random.default_rng(1)
    g = np.arange(3000) % 600
    x, y = random.normal(size=(2, 3000))
    table = bh.ols("y ~ C(g) + x", {"y": y, "x": x, "g": g}).anova()
    xw, yw = (v - np.bincount(g, v)[g] / 5 for v in (x, y))
    of_x = (xw @ yw) ** 2 / (xw @ xw)
    without_g = y.var() * 3000 * (1 - np.corrcoef(x, y)[0, 1] ** 2)
    close(table["sum_sq"], [without_g - (yw @ yw - of_x), of_x], 1e-11)


def test_a_test_that_the_clusters_cannot_carry_is_missing():
    table = bh.ols("y ~ x*wide + z", DATA, cluster="k").anova()
    assert table["f_value"].is_null().to_list() == [False, True, False, True]
    assert "no_robust_test" in codes(table)


def test_a_factor_that_is_the_cluster_has_no_errors():
    fit = bh.ols("y ~ a", DATA, cluster="a")
    assert fit.coefficients["std_error"].is_null().all()
    assert fit.anova()["f_value"].is_null().all()


def test_a_perfect_fit_has_sums_but_no_tests():
    table = bh.ols("I(2*x) ~ x + z", DATA).anova()
    assert table["f_value"].is_null().all()
    assert table["sum_sq"][1] == 0


def test_a_model_without_terms_has_an_empty_table():
    fit = bh.ols("y ~ 1", DATA)
    assert fit.anova().to_dict()["anova"] == fit.effect_sizes().to_dict()["effect_sizes"] == []
    assert "Analysis of variance" in str(fit.anova())


def test_it_is_a_table_in_the_callers_library():
    table = bh.ols("y ~ a*b", DATA.to_pandas()).anova()
    assert table.set_index("term").loc["a:b", "df"] == 2
    assert (len(table), "p_value" in table, next(iter(table))) == (3, True, "term")
    assert type(table.table).__module__.startswith("pandas")
    assert pl.DataFrame(table).shape == np.asarray(table).shape == (3, 6)
    assert json.dumps(table.to_dict(), allow_nan=False)


@pytest.mark.parametrize("type", [0, 4, "IV", None, True, 2.5])
def test_an_unknown_type_is_refused(type):
    with pytest.raises(bh.BetahatError, match="1, 2, 3"):
        bh.ols("y ~ x", DATA).anova(type)


@pytest.mark.parametrize("weights", [None, "w"])
def test_effect_sizes_are_correlations_of_residuals(weights):
    data = DATA.with_columns(pl.col("x") + 1e6, twice=2 * pl.col("z"))
    table = bh.ols("y ~ x + z + b + twice", data, weights=weights).effect_sizes()
    w = data["w"].to_numpy() if weights else np.ones(len(data))
    columns = DATA.select("x", "z", pl.col("b") == "v", "y").to_numpy().astype(float)
    covariance = np.cov(columns.T, aweights=w)
    r = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    precision, vif = np.linalg.inv(r), np.linalg.inv(r[:3, :3]).diagonal()
    beta = np.linalg.solve(r[:3, :3], r[:3, 3])
    expected = {
        "beta": beta,
        "correlation": r[:3, 3],
        "partial_correlation": -precision[:3, 3]
        / np.sqrt(precision.diagonal()[:3] * precision[3, 3]),
        "semipartial_correlation": beta / np.sqrt(vif),
        "tolerance": 1 / vif,
        "vif": vif,
    }
    for name, values in expected.items():
        close(table[name], [*values, np.nan])


@pytest.mark.parametrize("origin", [2015, 100_000])
def test_a_level_seen_in_one_year_is_aliased_alike_wherever_the_years_start(origin):
    chance = np.random.default_rng(0)
    a, b = chance.choice(list("abc"), 120), chance.choice(list("uv"), 120)
    year = np.where(a == "c", 4.0, chance.integers(5, size=120))
    data = pl.DataFrame({"a": a, "b": b, "year": year + origin, "y": chance.normal(size=120)})
    fit, cells = bh.ols("y ~ year*a*b", data), dummies("a", "b", data=data)
    by_a, by_b = dummies("a", data=data), dummies("b", data=data)
    lower = [cells, by_a * year[:, None], by_b * year[:, None]]
    for term, smaller, more in [
        ("b", [by_a, lower[1]], [by_b]),
        ("year:a", [cells, lower[2]], [lower[1]]),
        ("year:a:b", lower, [cells * year[:, None]]),
    ]:
        found = row(fit.anova().table, term)
        # The columns are nearly parallel, which costs up to ten digits at the larger origin.
        close([found["sum_sq"], found["df"]], added(smaller, more, data), rtol=1e-7)
    assert not np.isnan(fit.predict(data)["prediction"].to_numpy()).any()
