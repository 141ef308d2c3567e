"""The same estimates as lmerTest, or a higher likelihood. reference.R has its calls."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from mixed.designs import SEEDS, model, table
from numpy.testing import assert_allclose

import betahat as bh

ANSWERS = json.loads(Path(__file__).with_name("reference.json").read_text())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_design(seed):
    asked, theirs = model(seed), ANSWERS[SEEDS.index(seed)]
    del asked["seed"]
    fit = bh.fit(asked.pop("formula"), table(seed), **asked)
    ours = fit.to_dict()
    gain = ours["statistics"]["log_likelihood"] - theirs["log_likelihood"]
    assert gain > -1e-8
    if gain > 1e-7:
        return
    # A search without derivatives finds the variances to half the digits of the likelihood.
    close = {"rtol": 1e-4, "atol": 2e-5}
    for key in ("estimate", "std_error"):
        assert_allclose([each[key] for each in ours["coefficients"]], theirs[key], **close)
    for key in ("sigma", "aic"):
        assert_allclose(ours["statistics"][key], theirs[key], rtol=1e-5)
    assert_allclose(sorted(each["std_dev"] for each in ours["random"]), theirs["std_dev"], **close)
    assert any(note["code"] == "singular" for note in ours["notes"]) == theirs["singular"]
    if not theirs["singular"]:
        found = sorted(each["correlation"] for each in ours["correlations"])
        assert_allclose(found, theirs["correlation"], **close)
    # lmerTest differentiates numerically.
    assert_allclose([each["df"] for each in ours["coefficients"]], theirs["df"], rtol=1e-3)
    test = next(row for row in fit.anova().to_dict()["anova"] if row["term"] == "f")
    assert_allclose([test["f_value"], test["df_resid"]], theirs["f_test"], rtol=1e-3)
    mean = fit.means("f").to_dict()["means"][1]
    if seed < 30:  # With weights, betahat holds the other predictors at their weighted means.
        assert_allclose(
            [mean[k] for k in ("estimate", "std_error", "df")], theirs["mean"], rtol=1e-3
        )
    assert_allclose(np.asarray(fit.fitted)[:3], theirs["fitted"], **close)
    if "||" not in model(seed)["formula"]:
        first = [e for e in fit.group_effects().to_dict()["effects"] if e["level"].endswith("p00")]
        assert_allclose([each["effect"] for each in first], theirs["effect"], **close)
        assert_allclose([each["std_error"] for each in first], theirs["effect_error"], **close)


# logLik(lmer(formula, d[d$case == case, ], REML = !ml)), with nloptwrap's tolerances at 1e-12.
@pytest.mark.parametrize(
    ("case", "random", "ml", "expected"),
    [
        (0, "(x + z | g)", True, -180.0619883421),
        (1, "(x || g)", False, -49.88040487147),
        (2, "(x | g) + (1 | h)", False, -27.98523125649),
        (3, "(x | g)", False, -122.3190601561),
    ],
)
def test_the_highest_of_several_maxima_is_found_among_few_groups(case, random, ml, expected):
    data = pl.read_csv(Path(__file__).with_name("several_maxima.csv")).filter(case=case)
    fit = bh.fit(f"y ~ x + z + {random}", data, ml=ml)
    assert_allclose(fit.statistics.log_likelihood, expected, rtol=1e-9)


def test_dummies_beside_slopes_and_a_crossed_grouping():
    # coef(summary(lmer(y ~ x + firm + kind + (price | worker) + (1 | year), d)))[2:3, 1:3]
    data = pl.read_csv(Path(__file__).parents[1] / "panel" / "table.csv")
    fit = bh.fit("y ~ x + firm + kind + (price | worker) + (1 | year)", data)
    assert_allclose(fit.statistics.log_likelihood, -375.3054390037, rtol=1e-10)
    expected = [
        [1.5449999554, 0.09476000625, 108.86196842],
        [0.5155205766, 0.3745953255, 96.683518],
    ]
    # lmerTest searches without derivatives, and then differentiates numerically.
    assert_allclose(fit.coefficients["estimate", "std_error", "df"][1:3], expected, rtol=1e-4)
