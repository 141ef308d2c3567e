"""Tests, effects, predictions and the summary's extras, against R (see reference.R) and algebra."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import train_test_split

import betahat as bh

GRID = json.loads(Path(__file__).with_name("reference.json").read_text(encoding="utf-8"))["grid"]
CURVED = "count ~ x + I(x**2) + g + offset(log(t))"


@pytest.fixture(scope="module")
def logit(table):
    return bh.fit("yes ~ x * g + log(z)", table, family="binomial")


@pytest.mark.parametrize(
    "case", [c for c in GRID[3::4] if c["anova"]], ids=lambda c: str(c["options"])
)
def test_likelihood_ratio_tests_are_car_s(case, table):
    found = bh.fit(case["formula"], table, **case["options"]).anova()
    assert_allclose(found["chi_square"], case["anova"], rtol=1e-6)


@pytest.mark.parametrize("type", [1, 2, 3])
def test_each_type_of_test_with_an_interaction(logit, r, type):
    assert_allclose(logit.anova(type)["chi_square"], r["anova"][type - 1], rtol=1e-6)


def test_marginal_effects_are_those_of_marginaleffects(logit, table, r):
    counts = bh.fit(CURVED, table, family="poisson")
    for name, fit in {"logit": logit, "counts": counts}.items():
        found, expected = (
            fit.marginal_effects().table.sort("term"),
            pl.DataFrame(r["effects"][name]),
        )
        # Its derivatives are numerical.
        assert_allclose(found["estimate"], expected["estimate"], rtol=1e-5)
        assert_allclose(found["std_error"], expected["std.error"], rtol=1e-3)


def test_a_linear_model_s_marginal_effects_follow_from_its_coefficients(table):
    fit = bh.fit("cost ~ x + I(x**2) + g + yes", table)
    _, x, square, *rest = fit.coefficients["estimate"]
    found = fit.marginal_effects()
    assert_allclose(found["estimate"], [x + 2 * square * table["x"].mean(), *rest], rtol=1e-9)
    assert_allclose(found["std_error"][1:], fit.coefficients["std_error"][3:], rtol=1e-9)


def test_adjusted_means_are_rates_per_unit_of_exposure(table, r):
    found = bh.fit(CURVED, table, family="poisson").means("g")
    assert_allclose(found["estimate"], [row["rate"] for row in r["means"]], rtol=1e-9)
    assert_allclose(found["std_error"], [row["SE"] for row in r["means"]], rtol=1e-9)
    assert "per_exposure" in [note.code for note in found.notes]


def test_influence_is_r_s(logit, r):
    found = logit.influence()
    for ours, theirs in {"leverage": "leverage", "cooks_distance": "cooks"}.items():
        assert_allclose(found[ours], r["influence"][theirs], rtol=1e-9)
    (studentized,) = logit.model.reduce(lambda rows: [rows.studentized])
    assert_allclose(studentized, r["influence"]["studentized"], rtol=1e-9)


def test_auc_and_hosmer_lemeshow(logit, r):
    content = logit.to_dict()
    assert_allclose(content["statistics"]["auc"], r["auc"], rtol=1e-12)
    assert_allclose(content["hosmer_lemeshow"]["chi_square"], r["hosmer_lemeshow"], rtol=1e-8)


def test_the_classification_table_at_a_chosen_cut(logit, table, r):
    fit = bh.fit(logit.formula, table, family="binomial", cut=0.4)
    assert fit.to_dict()["classification"]["table"] == r["classified"]


def test_unadjusted_ratios_are_those_of_each_term_alone(table, r):
    fit = bh.fit("yes ~ x + g", table, family="binomial")
    found = fit.effect_sizes()
    assert_allclose(found["unadjusted_ratio"], np.exp(r["unadjusted"]), rtol=1e-9)
    assert_allclose(found["ratio"], fit.coefficients["ratio"][1:])


def test_trials_shares_and_rows_written_out_agree(table):
    grouped = bh.fit("hits ~ x + g", table, family="binomial", trials="n")
    shares = bh.fit("I(hits / n) ~ x + g", table, family="binomial", weights="n")
    sides = [
        table.with_columns(y=1, k="hits"),
        table.with_columns(y=0, k=pl.col("n") - pl.col("hits")),
    ]
    written = bh.fit("y ~ x + g", pl.concat(sides), family="binomial", frequency="k")
    assert_allclose(shares.statistics.aic, grouped.statistics.aic, rtol=1e-12)
    for other in (shares, written):
        assert_allclose(
            other.coefficients["std_error"], grouped.coefficients["std_error"], rtol=1e-10
        )
        assert_allclose(other.statistics.auc, grouped.statistics.auc, rtol=1e-12)
        assert_allclose(
            other.marginal_effects()["estimate"], grouped.marginal_effects()["estimate"], rtol=1e-8
        )


def test_a_prediction_grows_with_its_exposure(table):
    fit = bh.fit("count ~ x + offset(log(t))", table, family="negbin")
    found = fit.predict(pl.DataFrame({"x": 0.5, "t": [1.0, 3.0, None, 0.0]}))
    assert_allclose(found["prediction"][1], 3 * found["prediction"][0], rtol=1e-12)
    assert found["flag"].to_list() == [None, None, "missing", "inestimable"]


@pytest.mark.parametrize("family", ["poisson", "negbin", "gamma"])
def test_with_many_rows_the_interval_is_the_distribution_s_own(family):
    random = np.random.default_rng(2)
    truth = {"poisson": stats.poisson(7), "negbin": stats.nbinom(3, 0.3), "gamma": stats.gamma(4)}[
        family
    ]
    fit = bh.fit("y ~ 1", {"y": truth.rvs(100_000, random_state=random)}, family=family)
    found = fit.predict({"other": [1]})
    assert_allclose([found["lower"][0], found["upper"][0]], truth.interval(0.95), rtol=0.02)


def test_nested_models_are_tested_by_their_deviances(table):
    formulas = ["rare ~ x", "rare ~ x + g"]
    fits = [bh.fit(formula, table, family="binomial") for formula in formulas]
    gain = fits[0].statistics.deviance - fits[1].statistics.deviance
    assert_allclose(fits[1].anova()["chi_square"][1], gain, rtol=1e-7)
    assert f"{gain:.3f}" in str(bh.compare(formulas, table, family="binomial"))


def test_folds_keep_the_share_of_events(table):
    data = table.with_columns(y=pl.int_range(pl.len()) % 16 == 3)
    found = bh.validate("y ~ x", data, family="binomial").to_dict()
    assert all(split["auc"] is not None for split in found["splits"])


def test_odds_are_told_as_odds(table, tmp_path):
    data = table.with_columns(left=pl.col("yes").replace_strict({0: "no", 1: "yes"}))
    fit = bh.fit("left ~ x + g", data, family="binomial")
    ratio = fit.coefficients["ratio"][1]
    told = {"en": f"the odds of left = yes were {ratio:.2f} times", "ko": f"오즈는 {ratio:.2f}배"}
    for lang, words in told.items():
        path = fit.report(tmp_path / f"{lang}.md", lang=lang, style="apa")
        assert words in path.read_text(encoding="utf-8")


def test_the_mean_alone_is_a_rate_where_there_is_an_exposure():

    random = np.random.default_rng(2)
    years = random.uniform(0.1, 9, 200)
    data = {"y": random.poisson(3 * years), "x": random.normal(size=200), "years": years}
    found = bh.validate("y ~ x + offset(log(years))", data, family="poisson", holdout=0.25)
    train, test = train_test_split(np.arange(200), test_size=0.25, random_state=0)
    rate = data["y"][train].sum() / years[train].sum()
    expected = mean_poisson_deviance(data["y"][test], rate * years[test])
    assert found.to_dict()["baseline"]["deviance"] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("style", ["summary", "apa", "spss"])
def test_a_ratio_for_a_very_large_unit_shows_its_digits(table, style, tmp_path):
    fit = bh.fit("yes ~ won + z", table.with_columns(won=pl.col("x") * 1e8), family="binomial")
    text = fit.report(tmp_path / "report.md", style=style).read_text(encoding="utf-8")
    for key in ("ratio", "ratio_low", "ratio_high"):
        assert f"{fit.coefficients[key][1]:.10f}" in text


def test_count_intervals_are_the_quantiles_at_any_mean():
    x = np.linspace(-3, 6, 400)
    y = np.random.default_rng(0).poisson(np.exp(x))
    fit = bh.fit("y ~ x", {"x": x, "y": y}, family="poisson")
    found, means = fit.predict({"x": x}), fit.predict({"x": x}, interval="confidence")
    mean = found["prediction"].to_numpy()
    error = np.log(means["upper"].to_numpy() / mean) / stats.norm.ppf(0.975) * mean
    variance = mean * max(np.sum((y - mean) ** 2 / mean) / 398, 1) + error**2
    truth = stats.nbinom(mean**2 / (variance - mean), mean / variance)
    assert_allclose([found["lower"], found["upper"]], truth.interval(0.95))


def test_negative_binomial_models_are_scored_by_one_deviance(table):
    train, test = train_test_split(np.arange(160), test_size=0.25, random_state=0)
    predicted = bh.fit("count ~ x", table[train], family="negbin").predict(table[test])
    found = bh.validate("count ~ x", table, family="negbin", holdout=0.25).to_dict()["deviance"]
    assert_allclose(found, mean_poisson_deviance(table[test]["count"], predicted["prediction"]))


def test_terms_of_many_rows_are_tested_as_by_separate_fits(table):
    many = pl.concat([table] * 210).with_columns(twice=2 * pl.col("z"))
    found = bh.fit("yes ~ x + z + twice + g", many, family="binomial", link="probit").anova()
    deviances = [
        bh.fit(f"yes ~ {terms}", table, family="binomial", link="probit").statistics.deviance
        for terms in ("x + z + g", "z + g", "x + z")
    ]
    expected = 210 * (np.array(deviances[1:]) - deviances[0])
    assert_allclose(found["chi_square"].gather([0, 3]), expected, rtol=1e-9)


def test_a_predictor_that_is_also_the_exposure_moves_its_offset():
    random = np.random.default_rng(1)
    years = random.integers(1, 4, 200)
    data = {"years": years, "claims": random.poisson(2 * years**1.3)}
    # The mean is a * years ** (b + 1), whose derivative is (b + 1) * mean / years.
    fit = bh.fit("claims ~ log(years) + offset(log(years))", data, family="poisson")
    log_a, b = fit.coefficients["estimate"]
    found = fit.marginal_effects()
    assert_allclose(found["estimate"], np.mean((b + 1) * np.exp(log_a) * years**b), rtol=1e-8)
    same = bh.fit("claims ~ log(years)", data, family="poisson").marginal_effects()
    assert_allclose(found["std_error"], same["std_error"], rtol=1e-7)
    # A model with a coefficient for each level fits each level's mean.
    fit = bh.fit("claims ~ C(years) + offset(log(years))", data, family="poisson")
    means = [data["claims"][years == level].mean() for level in (1, 2, 3)]
    assert_allclose(fit.marginal_effects()["estimate"], np.subtract(means[1:], means[0]))


def test_the_note_on_the_event_names_the_response_without_backticks():
    rows = {"x": [1.0, 2, 3, 4, 5, 6], "left us": ["no", "yes", "no", "no", "yes", "yes"]}
    notes = {n.code: n.message for n in bh.fit("`left us` ~ x", rows, family="binomial").notes}
    assert notes["event"].startswith("The event is left us = yes")
