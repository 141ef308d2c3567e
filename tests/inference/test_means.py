"""Adjusted means and slopes beyond the grid that is compared with R, and the commands."""

import json
import shlex
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from inference.answers import DATA, close, codes

import betahat as bh
from betahat.results.reproduce import command_line, python_code

FIT = bh.ols("y ~ x*a + C(d) + log(p)*z", DATA)


def estimates(fit):
    return dict(fit.coefficients.select("term", "estimate").rows())


def test_the_means_of_one_factor_are_its_groups_means():
    found = bh.ols("y ~ a", DATA).means("a")
    close(found["estimate"], DATA.group_by("a").agg(pl.col("y").mean()).sort("a")["y"], 1e-13)
    assert found.pairs.select("first", "second").rows() == [("a", "b"), ("a", "c"), ("b", "c")]


@pytest.mark.parametrize("term", ["d", "C(d)", "c( D )", ["d"]])
def test_a_factor_goes_by_its_column_or_its_label(term):
    found = FIT.means(term)
    assert found["d"].to_list() == ["0", "1"]
    close(found.pairs["estimate"], -estimates(FIT)["C(d)[T.1]"])


def test_at_chooses_levels_and_holds_values():
    found = FIT.means("a", at={"a": ["c", "a"], "d": 1.0, "x": 0, "z": 1, "p": 1})
    b = estimates(FIT)
    close(found["estimate"], b["Intercept"] + b["C(d)[T.1]"] + b["z"] + np.array([b["a[T.c]"], 0]))
    assert found.to_dict()["held"] == {"d": "1", "x": 0, "z": 1, "p": 1}


@pytest.mark.parametrize("p", [1e-4, 0.3, 50.0])
def test_the_slope_of_a_curve_is_its_derivative(p):
    fit = bh.ols("y ~ log(p) + sqrt(p) + I(p**3) + sin(p)", DATA)
    expected = fit.coefficients["estimate"].to_numpy() @ [
        0,
        1 / p,
        0.5 / p**0.5,
        3 * p * p,
        np.cos(p),
    ]
    close(fit.slopes("p", at=p)["estimate"], expected, 1e-9)


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-20, 0), (1e20, 0), (1, 1.7e9)])
def test_the_slope_of_a_line_is_its_coefficient(unit, origin):
    fit = bh.ols("y ~ x*b", DATA.with_columns(pl.col("x") * unit + origin))
    b = estimates(fit)
    close(fit.slopes("x")["estimate"], [b["x"], b["x"] + b["x:b[T.v]"]], 1e-13)


def test_standardizing_gives_slopes_per_deviation_at_the_same_points():
    plain, scaled = (bh.ols("y ~ x*z", DATA, standardize=s).slopes("x") for s in (False, True))
    close(scaled["estimate"], plain["estimate"] * DATA["x"].std())
    close(scaled["z"], DATA["z"].mean() + DATA["z"].std() * np.array([-1, 0, 1]))
    assert "per standard deviation" in str(scaled)


def test_a_slope_is_missing_at_a_jump_and_outside_a_transforms_domain():
    found = bh.ols("y ~ I(x * (x > 2))", DATA).slopes("x", at=[1, 2, 3])
    assert found["estimate"].is_null().to_list() == [False, True, False]
    found = FIT.slopes("z", "p", [-1, 1])
    assert found["estimate"].is_null().to_list() == [True, False]
    assert {"inestimable", "extrapolation"} <= set(codes(found))


def test_a_date_moderates_and_has_a_slope_per_day():
    days = [date(2026, 1, 1) + timedelta(i) for i in range(len(DATA))]
    data = DATA.with_columns(day=pl.Series(days), t=pl.int_range(pl.len()))
    dated, counted = (bh.ols(f"y ~ x*{t} + weekday(day)", data) for t in ("day", "t"))
    close(dated.slopes("x", at="2026-01-11")["estimate"], counted.slopes("x", at=10)["estimate"])
    close(dated.slopes("day")["estimate"], counted.slopes("t")["estimate"])
    close(dated.means("weekday(day)")["estimate"], counted.means("weekday(day)")["estimate"])


def test_a_column_with_one_wild_value_is_still_held_at_its_mean():
    data = DATA.with_columns(
        pl.when(pl.int_range(pl.len()) == 0).then(1e14).otherwise("x").alias("x")
    )
    close(bh.ols("y ~ a + x", data).means("a").to_dict()["held"]["x"], data["x"].mean())


def test_a_hidden_interaction_is_pointed_out():
    assert "averaged_interaction" in codes(FIT.means("a"))
    assert "averaged_interaction" not in codes(FIT.means("a", "x")) + codes(FIT.means("d"))


def test_very_many_levels_have_means_but_no_pairs():
    g = np.arange(900) % 300
    found = bh.ols("y ~ C(g)", {"g": g, "y": np.arange(900.0)}).means("g")
    close(found["estimate"], np.arange(300) + 300, 1e-12)
    assert (len(found.pairs), codes(found)) == (0, ["too_many_pairs"])


def test_a_predictor_may_have_the_name_of_a_result():
    found = bh.ols("y ~ estimate", DATA.rename({"a": "estimate"})).means("estimate")
    assert found["(estimate)"].to_list() == ["a", "b", "c"]


def test_a_saved_model_needs_its_rows_only_for_the_means_of_columns(tmp_path):
    fit = bh.ols("y ~ a*b + x", DATA, vcov="HC3")
    loaded = bh.load(fit.save(tmp_path / "model.json"))
    close(loaded.anova(3)["f_value"], fit.anova(3)["f_value"])
    close(loaded.test("x = 1").f_value, fit.test("x = 1").f_value)
    close(loaded.effect_sizes()["beta"], fit.effect_sizes()["beta"])
    with pytest.raises(bh.BetahatError, match="data"):
        loaded.means("a")


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("means", ["k"], "no predictor 'k'.*x, a, C"),
        ("means", [None], "no predictor"),
        ("means", ["a", "a"], "both the term"),
        ("means", ["a", None, {"d": 2}], "no level '2'"),
        ("means", ["a", None, {"x": "high"}], "finite number"),
        ("means", ["a", None, {"x": float("nan")}], "finite number"),
        ("means", ["a", None, {"x": []}], "no value for x"),
        ("means", ["a", None, {"log(p)": 1}], "own units"),
        ("means", ["a", None, {"x": range(200), "z": range(200)}], "too many"),
        ("slopes", ["a"], "is a factor"),
        ("slopes", ["d"], "is a factor"),
        ("slopes", ["x", ["a", "z"], [1, 2]], "which predictor"),
    ],
)
def test_refusals(method, arguments, message):
    with pytest.raises(bh.BetahatError, match=message):
        getattr(FIT, method)(*arguments)


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.anova(3),
        lambda fit: fit.test("-x = z, a"),
        lambda fit: fit.effect_sizes(),
        lambda fit: fit.means(["a", "b"], "z", {"z": [-1, 2.5], "b": "u"}),
        lambda fit: fit.slopes("x", "z", [0, 1]),
    ],
)
def test_the_command_and_the_code_of_a_report_give_the_result_again(
    ask, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    DATA.write_csv("data.csv")
    result = ask(bh.ols("y ~ x*z + a*b", "data.csv", vcov="HC1", level=0.9))
    arguments = shlex.split(command_line(result.origin))[1:]
    status, out, _ = cli(*arguments, "--json")
    assert (status, json.loads(out)) == (0, result.to_dict())
    names = {}
    exec(python_code(result.origin), names)
    assert names["result"].to_dict() == result.to_dict()
    status, out, _ = cli(*arguments, "--lang", "ko", "--report", "report.html")
    assert status == 0
    assert "표준오차" in out
    assert "<table" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_level_of_one_row_leaves_the_other_levels_their_marginal_effects():
    chance = np.random.default_rng(0)
    x, y, a = chance.normal(size=80), chance.poisson(3, 80) + 1, np.array(["c", *"ab" * 40][:80])
    fit = bh.fit("y ~ x*a", {"x": x, "y": y, "a": a}, family="poisson")
    lines = [sm.GLM(y[a == k], sm.add_constant(x[a == k]), sm.families.Poisson()) for k in "ab"]
    first, second = (line.fit(tol=1e-13).predict(sm.add_constant(x)).mean() for line in lines)
    found = fit.marginal_effects().to_dict()["effects"]
    close(found[1]["estimate"], second - first)
    assert found[2]["estimate"] is None


def test_a_marginal_effect_keeps_its_digits_beside_a_response_far_from_zero():
    fit = bh.ols("I(y + 1e9) ~ x + z", DATA)
    close(fit.marginal_effects()["estimate"], fit.coefficients["estimate"][1:], 1e-9)


@pytest.mark.parametrize("origin", [2015, 19_000])
def test_the_marginal_effect_of_a_year_and_its_square(origin):
    chance = np.random.default_rng(0)
    time, y = chance.integers(6, size=100) + 0.3, chance.normal(size=100)
    y += time + time**2 / 4
    fit = bh.fit("y ~ year + I(year**2)", {"year": time + origin, "y": y})
    expected = sm.OLS(y, np.vander(time, 3)).fit().t_test([2 * time.mean(), 1, 0])
    (found,) = fit.marginal_effects().to_dict()["effects"]
    # The squares are rounded to 1e-16 of themselves, and differ by a hundredth of a year.
    close([found["estimate"], found["std_error"]], [*expected.effect, *expected.sd[0]], rtol=1e-6)
