"""What a response may hold, which level is the event, and the way to the maximum."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh


@pytest.mark.parametrize(
    ("other", "event"),
    [("no", "yes"), ("아니오", "예"), ("없음", "있음"),
     ("유지", "이탈"), ("무", "유"), (1, 2), (False, True), ("control", "case"),
     ("not hired", "hired"), ("비가입", "가입"), ("unemployed", "employed")],
)  # fmt: skip
def test_the_event_is_the_level_that_says_yes(table, other, event):
    data = table.with_columns(y=pl.col("yes").replace_strict({0: other, 1: event}))
    expected = bh.fit("yes ~ x", table, family="binomial").coefficients["estimate"]
    fit = bh.fit("y ~ x", data, family="binomial")
    assert_allclose(fit.coefficients["estimate"], expected, rtol=1e-12)
    assert f"y = {event}".lower() in fit.notes[0].message.lower()
    turned = bh.fit("y ~ x", data, family="binomial", event=other)
    assert_allclose(turned.coefficients["estimate"], -expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("g ~ x", {"family": "binomial"}, "g has more: a, b, c"),
        ("hits ~ x", {"family": "binomial"}, "trials"),
        ("n ~ x", {"family": "binomial", "trials": "z"}, "'z' has .* in row 1"),
        ("n ~ x", {"family": "binomial", "trials": "w"}, "row 1, but it must count the successes"),
        ("yes ~ x", {"family": "binomial", "where": "yes == 1"}, "1 in all rows"),
        ("yes ~ x", {"family": "binomial", "event": "maybe"}, "levels of yes are 0, 1"),
        ("x ~ z", {"family": "poisson"}, "cannot be negative"),
        ("yes ~ x", {"family": "gamma"}, "above 0.*quasipoisson"),
        ("g ~ x", {"family": "poisson"}, "binomial"),
        ("count ~ x", {"family": "poisson", "link": "logit"}, "log, identity"),
        ("count ~ x", {"firth": True}, "binomial"),
        ("count ~ x + offset(t)", {}, r"I\(count - \(t\)\)"),
        ("count ~ x * offset(t)", {"family": "poisson"}, "term of its own"),
        ("count ~ x + offset(g)", {"family": "poisson"}, "one number"),
        ("count ~ offset(log(yes))", {"family": "poisson"}, "logarithm"),
        ("rare ~ g", {"family": "poisson", "link": "identity"}, "edge"),
        ("I(x > 0) ~ x", {"family": "binomial", "link": "identity"}, "exactly 0 or 1"),
        ("yes ~ I(x * 1e-200)", {"family": "binomial"}, "too small"),
        ("I(0 * yes) ~ x", {"family": "poisson"}, "Separation"),
    ],
)
def test_a_refusal_names_its_cause(table, formula, options, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.fit(formula, table, **options)


def test_a_row_without_trials_is_left_out(table):
    empty = pl.concat([table, table[:2].with_columns(pl.col("n", "hits") * 0)])
    fits = [bh.fit("hits ~ x", data, family="binomial", trials="n") for data in (empty, table)]
    assert fits[0].statistics == fits[1].statistics
    assert fits[0].notes[0].about == ("n",)


def test_a_fit_that_has_not_converged_is_an_error(table, monkeypatch):
    monkeypatch.setattr("betahat.estimators.glm.newton.MAX_STEPS", 2)
    with pytest.raises(bh.BetahatError, match="did not converge"):
        bh.fit("yes ~ x", table, family="binomial")


@pytest.mark.parametrize(("unit", "origin"), [(1e-12, 0), (1e12, 0), (1, 2**31)])
@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
def test_units_and_origins_cost_no_digits(table, family, unit, origin):
    formula = {"binomial": "yes", "poisson": "count", "gamma": "cost"}[family] + " ~ n + x"
    moved = bh.fit(formula, table.with_columns(n=pl.col("n") * float(unit) + origin), family=family)
    for key in ("estimate", "std_error"):
        expected = bh.fit(formula, table, family=family).coefficients[key][1:]
        assert_allclose(moved.coefficients[key][1:].to_numpy() * [unit, 1], expected, rtol=1e-11)


@pytest.mark.parametrize(
    ("family", "y"), [("binomial", "yes"), ("negbin", "count"), ("gamma", "cost")]
)
def test_many_rows_start_from_a_sample_and_end_at_the_same_maximum(table, family, y):
    """Copies of a table have its estimates. One gap lies where the sample does not look."""
    formula = f"{y} ~ x + z + I(2 * z) + C(site)"
    gap = table[:1].with_columns(x=None)
    many = bh.fit(formula, pl.concat([*[table] * 255, gap, table]), family=family)
    few = bh.fit(formula, table, family=family)
    assert many.model.tally.dropped == 1
    estimates = (fit.coefficients["estimate"].to_numpy() for fit in (many, few))
    assert_allclose(*estimates, rtol=1e-7 if family == "negbin" else 1e-11)
    if family == "binomial":
        errors = [fit.coefficients["std_error"].to_numpy() for fit in (many, few)]
        assert_allclose(errors[0] * 16, errors[1], rtol=1e-8)


def test_counts_that_vary_too_little_have_the_poisson_fit(table):
    fit = bh.fit("w ~ x", table, family="negbin")
    assert fit.statistics.theta == np.inf
    assert fit.coefficients.equals(bh.fit("w ~ x", table, family="poisson").coefficients)
    assert "theta_infinite" in [note.code for note in fit.notes]


def test_a_dot_leaves_out_the_offset_and_select_keeps_it(table):
    data = table["count", "x", "z", "t"]
    fit = bh.fit("count ~ . + offset(log(t))", data, family="poisson")
    assert fit.coefficients["term"].to_list() == ["Intercept", "x", "z"]
    assert bh.select(fit.formula, data, family="poisson").fit.formula.endswith("offset(log(t))")


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("rare ~ x + g", {"family": "binomial"}),
        ("rare ~ x + g", {"family": "binomial", "firth": True}),
        ("hits ~ x", {"family": "binomial", "trials": "n"}),
        ("w ~ x", {"family": "negbin"}),
        ("cost ~ x + g", {"family": "quasipoisson"}),
    ],
)
def test_a_saved_model_says_the_same_and_a_report_is_written(table, formula, options, tmp_path):
    fit = bh.fit(formula, table, **options)
    loaded = bh.load(fit.save(tmp_path / "model.json"))
    assert str(loaded) == str(fit)
    assert loaded.predict(table).equals(fit.predict(table))
    assert fit.report(tmp_path / "report.html", style="spss", lang="ko").stat().st_size


def test_least_squares_names_the_family_that_suits(table):
    def hints(formula):
        return [n.message for n in bh.fit(formula, table).notes if n.code == "other_family"]

    assert "binomial" in hints("yes ~ x")[0]
    assert "negbin" in hints("I(rare * count * (x > 1)) ~ x")[0]
    assert hints("count ~ x") == hints("cost ~ x") == []


def test_firth_refuses_more_coefficients_than_it_can_profile():
    data = {"y": np.arange(2000) % 3 == 0, "g": np.arange(2000) % 502}
    with pytest.raises(bh.BetahatError, match=r"limited to 500 .* has 502"):
        bh.fit("y ~ C(g)", data, family="binomial", firth=True)


@pytest.mark.parametrize("far", [30.0, 80.0, 300.0])
def test_an_extreme_row_outside_the_sample_hides_no_column(table, far):
    """Under the sample's coefficients, that row would outweigh all the others together."""
    data = table.select("count", "x", "z", "g", w=1)
    extreme = data[:1].with_columns(x=pl.lit(far))
    many = bh.fit("count ~ x + z + g", pl.concat([*[data] * 255, extreme, data]), family="poisson")
    weighted = pl.concat([data.with_columns(w=256), extreme])
    few = bh.fit("count ~ x + z + g", weighted, family="poisson", weights="w")
    for key in ("estimate", "std_error"):
        assert_allclose(many.coefficients[key], few.coefficients[key], rtol=1e-9)


@pytest.mark.parametrize(("y", "firth"), [("yes", False), ("rare", False), ("rare", True)])
def test_rows_that_are_read_in_each_pass_give_the_same_tests(table, y, firth, monkeypatch):
    def numbers():
        fit = bh.fit(f"{y} ~ x + g", table, family="binomial", firth=firth)
        columns = fit.coefficients.select("estimate", "std_error", "conf_low").to_numpy()
        return [*columns.flat, *fit.anova()["chi_square"]]

    held = numbers()
    monkeypatch.setattr("betahat.estimators.glm.observations._HELD_ROWS", 0)
    monkeypatch.setattr("betahat.estimators.glm.observations._HELD_CELLS", 0)
    assert_allclose(numbers(), held, rtol=1e-8)


def test_a_negative_binomial_whose_steps_cross_a_mean_of_0_is_refused():
    random = np.random.default_rng(268)
    x = random.random((random.integers(8, 60), 2))
    x[:, 1] = x[:, 1] < 0.3
    y = random.negative_binomial(1, 1 / (1.1 + 3 * x[:, 0]))
    with pytest.raises(bh.BetahatError, match=r"edge of what is possible.*log"):
        bh.fit(y, x, family="negbin", link="identity")


@pytest.mark.parametrize("seed", range(12))
def test_a_normal_fit_under_the_inverse_link_is_no_worse_than_the_mean(seed):
    x, z, noise = np.random.default_rng(seed).normal(size=(3, 60))
    y = np.exp(x / 2 + 1.5 * noise)
    fit = bh.fit("y ~ x + z", {"y": y, "x": x, "z": z}, family="gaussian", link="inverse")
    assert fit.statistics.deviance < 60 * y.var()
