"""A check's words agree with its numbers, and the summary notes what must not be missed."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from diagnostics.simulated import correct_model

import betahat as bh


def notes(fit):
    return {note.code: note.message for note in fit.notes}


def columns(seed, n, names="abe"):
    return dict(zip(names, np.random.default_rng(seed).normal(size=(len(names), n)), strict=True))


def test_a_check_that_passes_never_denies_a_small_p_value():
    denials = ("Nothing shows", "Neither the fitted", "are consistent", "unrelated residuals")
    small = set()
    for seed in range(70):
        for name, check in correct_model("small groups", 50, seed).check().checks.items():
            if check.verdict == "ok" and check.p_value < 0.05:
                small.add(name)
                assert not any(denial in str(check.message) for denial in denials)
    assert small >= {"heteroskedasticity", "nonlinearity", "normality", "autocorrelation"}


def test_a_vif_that_is_not_the_table_s_says_why():
    d = columns(0, 300)
    d["g"] = np.array(list("xyz"))[np.digitize(d["a"] + d["b"] / 2 + d["e"] / 3, [-0.5, 0.5])]
    d["h"] = np.where(d["e"] > 0.8, np.roll(d["g"], 1), d["g"])
    fit = bh.ols("b ~ g + h", d)
    per_column = fit.vif()["vif"][0] ** 0.5
    assert f"{per_column:.1f} for each of the 2 columns" in str(
        fit.check().checks["collinearity"].message
    )
    assert "Largest VIF per column" in str(fit.check())
    assert "columns centred" in str(
        bh.ols("b ~ 0 + g + a", d).check().checks["collinearity"].message
    )


def test_the_rows_that_move_the_fit_most_are_named_though_they_raise_no_warning():
    """The shape of Duncan's data: two related predictors, and two rows that break the relation."""
    d = columns(3, 45)
    d["b"] = d["a"] + 0.6 * d["b"]
    d["a"][[5, 15]], d["b"][[5, 15]], d["e"][[5, 15]] = [-1, 1.2], [1.2, -1], [2.4, -1.8]
    y, x = d["a"] + d["b"] + d["e"], sm.add_constant(np.c_[d["a"], d["b"]])
    full, rest = sm.OLS(y, x).fit(), sm.OLS(np.delete(y, [5, 15]), np.delete(x, [5, 15], 0)).fit()
    expected = dict(zip("ab", ((rest.params - full.params) / full.bse)[1:], strict=True))
    check = bh.ols("y ~ a + b", d | {"y": y}).check().checks["influence"]
    assert check.verdict == "ok"
    assert check.details["largest_shift"] == {"rows": [6, 16], "shifts": pytest.approx(expected)}
    assert "Rows 6, 16 move" in str(check.sentences)
    assert f"a by {expected['a']:+.2f}" in str(check.sentences)


def unequal(seed, spread):
    d = columns(seed, 400)
    return d | {"y": d["a"] + d["b"] + d["e"] * spread(d["a"])}


@pytest.mark.parametrize("spread", [np.exp, lambda a: np.maximum(a + 2, 0.2)])
def test_unequal_variance_alone_raises_no_warning_under_robust_errors(spread):
    warned = 0
    for seed in range(15):
        checks = bh.ols("y ~ a + b", unequal(seed, spread), vcov="HC3").check().checks
        assert checks["normality"].p_value < 0.01
        warned += any(checks[n].warns for n in ("normality", "outliers", "influence", "fragility"))
    assert warned <= 3


@pytest.mark.parametrize("spread", [np.ones_like, lambda a: np.exp(a / 2)])
def test_survey_weights_alone_raise_no_warning_under_robust_errors(spread):
    warned = 0
    for seed in range(15):
        d = unequal(seed, spread) | {"w": np.random.default_rng(seed + 99).lognormal(7, 0.8, 400)}
        checks = bh.ols("y ~ a + b", d, weights="w", vcov="HC1").check().checks
        warned += any(checks[n].warns for n in ("normality", "outliers", "influence", "fragility"))
    assert warned <= 3
    d["y"][np.abs(d["a"]).argmin()] += 12
    assert bh.ols("y ~ a + b", d, weights="w", vcov="HC1").check().checks["outliers"].warns


def test_an_outlier_is_still_found_beside_unequal_variance():
    d = unequal(0, lambda a: np.exp(a / 2))
    d["y"][np.abs(d["a"]).argmin()] += 12
    assert bh.ols("y ~ a + b", d, vcov="HC3").check().checks["outliers"].verdict == "warning"


@pytest.mark.parametrize("correlation", [0.8, -0.6])
def test_the_summary_notes_autocorrelation_unless_the_errors_allow_for_it(correlation):
    d = columns(0, 200)
    d["y"] = d["a"] + np.convolve(d["e"], correlation ** np.arange(40))[:200]
    fit = bh.ols("y ~ a", d)
    assert (
        f"Durbin-Watson {fit.residual_statistics.durbin_watson:.2f}"
        in notes(fit)["autocorrelation"]
    )
    assert "autocorrelation" not in notes(bh.ols("y ~ a", d, vcov="HAC"))
    assert "autocorrelation" not in notes(bh.ols("y ~ a", pl.DataFrame(d).sort("y")))


def test_pairs_move_durbin_watson_without_a_note():
    fit = correct_model("pairs", 200, 0)
    assert fit.residual_statistics.durbin_watson > 2.7
    assert "autocorrelation" not in notes(fit)


@pytest.mark.parametrize("options", [{}, {"vcov": "HC1"}, {"weights": "w"}])
@pytest.mark.parametrize("formula", ["y ~ x0", "y ~ x0 + x1 + g", "y ~ . - w - g", "y ~ . - w"])
def test_the_summary_names_a_row_that_decides_the_fit(formula, options, small_blocks):
    random = np.random.default_rng(0)
    d = {name: random.uniform(10, 60, 400) for name in ("y", *(f"x{j}" for j in range(12)))}
    rest = {
        "w": random.uniform(1, 2, 400),
        "g": np.char.add("g", (np.arange(400) % 30).astype(str)),
    }
    assert "deciding_row" not in notes(bh.ols(formula, d | rest, **options))
    for values in d.values():
        values[249] = values.sum() * random.uniform(0.5, 0.9)
    fit = bh.ols(formula, small_blocks(pl.DataFrame(d | rest), 90), **options)
    assert notes(fit)["deciding_row"].startswith("Row 250 ")


def test_a_level_s_only_row_is_not_named_but_the_only_row_that_gives_a_slope_is():
    d = columns(0, 30) | {"g": ["p"] * 14 + ["q"] * 15 + ["r"], "x": [8.0] * 29 + [19.0]}
    assert "deciding_row" not in notes(bh.ols("e ~ a + g", d))
    assert notes(bh.ols("e ~ a + x", d))["deciding_row"].startswith("Row 30 ")


def test_the_effects_plot_and_adjusted_means_say_why_they_differ():
    d = columns(0, 90) | {"g": ["p"] * 80 + ["q"] * 10, "h": ["u", "v"] * 45}
    fit = bh.ols("e ~ g + h", d)
    assert "Adjusted means count all levels equally" in " ".join(
        map(str, fit.figure("effects").captions)
    )
    assert "effects plot" in " ".join(str(fit.means("h")).split())
