"""Each check finds the fault that it is for, and its remedy works."""

import numpy as np
import polars as pl
import pytest
from diagnostics.simulated import alarms, correct_model

import betahat as bh


def table(seed=0, n=300):
    random = np.random.default_rng(seed)
    return dict(zip(("a", "b", "c", "e"), random.normal(size=(4, n)), strict=True))


def checks_of(formula, data, **options):
    return bh.ols(formula, data, **options).check().checks


def codes(fit):
    return {note.code: note for note in fit.notes}


def planted(name, seed):
    d = table(seed)
    a, e = d["a"], d["e"]
    if name == "collinearity":
        d["b"] = a + d["b"] / 10
    elif name == "heteroskedasticity":
        e = e * np.exp(a / 2)
    elif name == "nonlinearity":
        e = e + a**2 / 3
    elif name == "normality":
        e = np.exp(e / 2)
    elif name == "autocorrelation":
        e = np.convolve(e, 0.4 ** np.arange(20))[:300]
    elif name == "outliers":
        e[40] = 7
    else:
        d["c"][40], e[40] = 12, 12
    return d | {"y": a + d["b"] + e}


@pytest.mark.parametrize("name", bh.ols("a ~ b", table()).check().checks)
def test_a_planted_fault_is_found(name):
    found = [checks_of("y ~ a + b + c", planted(name, seed))[name].verdict for seed in range(20)]
    assert found.count("warning") >= 17


@pytest.mark.parametrize(
    "name", ["collinearity", "heteroskedasticity", "nonlinearity", "autocorrelation"]
)
def test_the_remedy_ends_the_warning(name):
    data, formula = planted(name, 1), "y ~ a + b + c"
    remedy = checks_of(formula, data)[name].remedy
    assert checks_of(remedy.formula or formula, data, **remedy.options)[name].verdict == "ok"


@pytest.mark.parametrize(
    ("shape", "n"),
    [
        ("normal", 20),
        ("skewed", 100),
        ("factor", 100),
        ("many columns", 40),
        ("pairs", 60),
        ("weights", 50),
    ],
)
def test_correct_models_seldom_alarm(shape, n):
    counts = alarms(shape, n, 100)
    del counts["any"]
    assert max(counts.values(), default=0) <= 5


def test_faults_too_small_to_matter_raise_no_alarm_in_many_rows():
    d = table(n=400_000)
    e = np.convolve(d["e"], [1, 0.02])[:-1] * (1 + d["a"] / 50)
    checks = checks_of("y ~ a + b", d | {"y": d["a"] + (d["a"] ** 2 + d["c"] ** 2 * 8) / 80 + e})
    for name in ("heteroskedasticity", "nonlinearity", "autocorrelation"):
        assert checks[name].p_value < 1e-6
    assert {check.verdict for check in checks.values()} == {"ok"}


@pytest.mark.parametrize("shape", ["HC3", "clustered"])
def test_what_robust_errors_allow_for_is_not_taken_for_a_curve(shape):
    found = [correct_model(shape, 400, seed).check().checks["nonlinearity"] for seed in range(40)]
    assert sum(check.verdict == "warning" for check in found) <= 2


@pytest.mark.parametrize("options", [{"vcov": "HC3"}, {"vcov": "HAC"}, {"cluster": "k"}])
def test_a_real_curve_is_found_under_robust_errors(options):
    d = table(n=600)
    d |= {"y": d["a"] ** 2 + d["b"] + d["e"], "k": np.arange(600) // 10}
    assert checks_of("y ~ a + b", d, **options)["nonlinearity"].terms == ("a",)


@pytest.mark.parametrize("far", [10, 1000])
def test_rows_that_hide_each_other_are_found_together_and_refitted(far):
    d = table(n=60)
    d["a"][:3], d["e"][:3] = [far, far + 0.1, far - 0.1], far * 1.5
    data = pl.DataFrame(d)
    checks = checks_of("e ~ a + b", data)
    assert checks["influence"].details["influential"] == [1, 2, 3]
    change = checks["fragility"].details["coefficients"][-1]
    slope = np.linalg.lstsq(np.c_[d["a"], d["b"], np.ones(60)][3:], d["e"][3:])[0][0]
    assert (change.coefficient, change.cause) == ("a", "without_rows")
    assert change.new_estimate == pytest.approx(slope)
    assert change.p_value < 0.05 < change.new_p_value


def test_bostons_chas_is_fragile(shared):
    fit = bh.ols("MEDV ~ .", shared / "data" / "boston.csv")
    change = fit.check().checks["fragility"].details["coefficients"][0]
    assert (change.coefficient, change.cause) == ("CHAS", "HC3")
    assert (change.p_value, change.new_p_value) == pytest.approx((0.003, 0.082), abs=5e-4)
    assert codes(fit)["unreliable_errors"].about == ("CHAS",)


def test_the_summary_warns_of_classical_errors_only():
    d = table(n=1000)
    d["y"] = d["a"] + d["b"] + d["e"] * d["a"]
    assert codes(bh.ols("y ~ a + b", d))["unreliable_errors"].about == ("a",)
    assert codes(bh.ols("y ~ a + b", d, vcov="HC3")) == {}


@pytest.mark.parametrize(
    "formula",
    ["e ~ far + I(far**2) + b", "e ~ far * b", "e ~ far * g", "e ~ 0 + g + far", "e ~ tiny + far"],
)
def test_units_powers_and_interactions_are_not_collinearity(formula):
    d = table()
    d |= {"far": d["a"] + 2000, "tiny": d["b"] * 1e-12, "g": np.where(d["c"] > 0, "p", "q")}
    assert "collinearity" not in codes(bh.ols(formula, d))


def test_real_collinearity_names_its_columns_beside_a_harmless_square():
    d = table()
    d |= {"total": d["a"] + d["b"] + d["e"] / 20, "far": d["c"] + 100, "y": table(1)["e"]}
    fit = bh.ols("y ~ a + b + total + far + I(far**2)", d)
    assert codes(fit)["collinearity"].about == ("a", "b", "total")
    assert set(fit.check().vif[2].tied_to) == {"a", "b"}


def test_a_file_sorted_by_the_response_is_said_to_be():
    d = table()
    data = pl.DataFrame(d | {"y": d["a"] + d["e"]}).sort("y", descending=True)
    check = checks_of("y ~ a", data)["autocorrelation"]
    assert check.verdict == "skipped"
    assert "sorted by the response" in str(check.message)


@pytest.mark.parametrize("term", ["`a b`", "log(`a b`)", "I(`a b` / 2)", "scale(`a b`)", "day"])
def test_suggested_formulas_can_be_fitted(term):
    d = table()
    days = np.round(d["a"] * 100).astype(int)
    day = np.datetime64("2024-01-01") + days
    y = np.exp(2 + d["e"] / 2) + days**2 / 2000
    data = pl.DataFrame({"a b": days + 400, "day": day, "y~": y})
    checks = checks_of(f"`y~` ~ {term}", data)
    squared, logged = checks["nonlinearity"].remedy.formula, checks["normality"].remedy.formula
    assert bh.ols(squared, data).statistics.df_model == 2
    assert logged == f"log(`y~`) ~ {term}"
