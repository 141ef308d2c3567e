"""Survey weights and trials: a row's size must not pass for evidence. Values are statsmodels'."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import betahat as bh


@pytest.fixture(scope="module")
def sample():
    random, rows = np.random.default_rng(0), 400
    table = pd.DataFrame(random.normal(size=(rows, 2)), columns=["a", "b"])
    return table.assign(
        y=random.integers(0, 2, rows), w=random.uniform(300, 3000, rows), g=np.arange(rows) % 20
    )


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("errors", [{"vcov": "HC0"}, {"cluster": "g"}], ids=str)
def test_robust_statistics_are_those_of_weights_with_a_mean_of_1(sample, family, errors, tmp_path):
    fit = bh.fit("y ~ a + b", sample, family=family, weights="w", **errors)
    theirs = getattr(sm.families, family.title())()
    scaled = sample["w"] / sample["w"].mean()
    expected = smf.glm("y ~ a + b", sample, family=theirs, var_weights=scaled).fit(tol=1e-13)
    assert_allclose(fit.coefficients["estimate"], expected.params, rtol=1e-9)
    assert_allclose(fit.statistics.deviance, expected.deviance, rtol=1e-10)
    loaded = bh.load(fit.save(tmp_path / "model.json"), sample)
    assert_allclose(
        loaded.influence()["cooks_distance"], fit.influence()["cooks_distance"], rtol=1e-10
    )
    assert fit.influence()["cooks_distance"].max() < 0.1


def test_every_overall_test_is_wald_s_under_robust_errors(sample, tmp_path):
    fit = bh.fit("y ~ a + b", sample, family="binomial", weights="w", vcov="HC0")
    model = smf.glm("y ~ a + b", sample, family=sm.families.Binomial(), var_weights=sample["w"])
    expected = model.fit(tol=1e-13, cov_type="HC0").wald_test("a = 0, b = 0", scalar=True)
    assert fit.statistics.lr_p_value is None
    assert_allclose(fit.statistics.wald_p_value, expected.pvalue, rtol=1e-7)
    assert "Likelihood-ratio" not in str(fit)
    report = fit.report(tmp_path / "report.md", style="spss").read_text(encoding="utf-8")
    assert report.count(f"{expected.statistic:.3f}") == 2


def test_a_search_does_not_depend_on_the_total_of_survey_weights(sample):
    options = {"family": "binomial", "weights": "w", "vcov": "HC3"}
    scaled = sample.assign(w=sample["w"] / sample["w"].mean())
    family, formulas = sm.families.Binomial(), ["y ~ 1", "y ~ a", "y ~ b", "y ~ a + b"]
    aic = {
        f: smf.glm(f, scaled, family=family, var_weights=scaled["w"]).fit().aic for f in formulas
    }
    assert bh.select("y ~ a + b", sample, **options).fit.formula == min(aic, key=aic.get)


@pytest.mark.parametrize(
    ("formula", "family"), [("y ~ a", "binomial"), ("y ~ a", "negbin"), ("y ~ a | g", "poisson")]
)
def test_classical_errors_refuse_population_weights_and_name_counts(sample, formula, family):
    calibrated = sample.assign(w=sample["w"] / sample["w"].sum() * 1e6)
    with pytest.raises(bh.BetahatError, match=r"'w'.*400 rows.*HC3"):
        bh.fit(formula, calibrated, family=family, weights="w")
    fit = bh.fit(formula, sample.round({"w": 0}), family=family, weights="w")
    assert "weights_as_counts" in [note.code for note in fit.notes]


def test_absorbed_effects_scale_the_weights_too(sample):
    fit = bh.fit("y ~ a | g", sample, family="poisson", weights="w", vcov="HC1")
    scaled = sample["w"] / sample["w"].mean()
    expected = smf.glm("y ~ a + C(g)", sample, family=sm.families.Poisson(), var_weights=scaled)
    assert_allclose(fit.statistics.aic, expected.fit(tol=1e-13).aic, rtol=1e-10)
    assert fit.influence()["cooks_distance"].max() < 0.2
    assert "precision" not in str(fit)


def test_rates_keep_their_exposures_as_weights(sample):
    rates = sample.assign(y=sample["g"] / sample["w"])
    fit = bh.fit("y ~ a", rates, family="poisson", weights="w")
    expected = smf.glm("g ~ a", sample, family=sm.families.Poisson(), exposure=sample["w"]).fit()
    assert_allclose(fit.coefficients["std_error"], expected.bse, rtol=1e-6)


@pytest.mark.parametrize(
    ("response", "options"), [("hits", {"trials": "n"}), ("share", {"weights": "n"})]
)
def test_pseudo_r_squared_of_trials_is_that_of_a_row_each(response, options):
    doses = pd.DataFrame({"x": range(5), "hits": [20, 35, 50, 66, 81], "n": 100})
    each = pd.DataFrame([(x, int(i < k)) for x, k, n in doses.values for i in range(n)])
    expected = sm.Logit(each[1], sm.add_constant(each[0])).fit(disp=0)
    found = bh.fit(
        f"{response} ~ x", doses.assign(share=doses["hits"] / 100), family="binomial", **options
    ).statistics
    nagelkerke = np.expm1(-expected.llr / 500) / np.expm1(2 * expected.llnull / 500)
    assert_allclose(found.mcfadden_r_squared, expected.prsquared, rtol=1e-7)
    assert_allclose(found.nagelkerke_r_squared, nagelkerke, rtol=1e-7)


@pytest.mark.parametrize(
    "answers",
    [("1. 예", "2. 아니오"), ("① 예", "② 아니오"), ("1) 흡연", "2) 비흡연"), ("(1) Yes", "(2) No")],
)
def test_the_event_is_the_yes_of_numbered_answers(sample, answers):
    table = sample.assign(y=np.array(answers)[sample["y"]])
    assert bh.fit("y ~ a", table, family="binomial").to_dict()["event"] == answers[0]


@pytest.mark.parametrize("family", ["gamma", "gaussian"])
@pytest.mark.parametrize("factor", [1e-3, 1, 10])
def test_a_search_does_not_depend_on_the_scale_of_precision_weights(table, family, factor):
    data, theirs = table.to_pandas(), getattr(sm.families, family.title())(sm.families.links.Log())
    found = smf.glm("cost ~ x + z", data, family=theirs, var_weights=data["w"]).fit(tol=1e-13)
    expected = theirs.loglike(data["cost"], found.mu, data["w"], scale=found.deviance / len(data))
    scaled = data.assign(w=data["w"] * factor)
    options = {"family": family, "link": "log", "weights": "w"}
    search = bh.select("cost ~ x + z", scaled, **options)
    assert_allclose(list(search.steps["score"])[-1], 2 * 4 - 2 * expected, rtol=1e-10)


@pytest.mark.parametrize("response", ["one_fraction", "amounts"])
def test_fractions_that_are_no_rates_leave_survey_weights_what_they_are(sample, response):
    one_fraction = sample["g"].where(sample.index != 7, 2.5)
    data = sample.assign(y={"one_fraction": one_fraction, "amounts": np.exp(sample["b"])}[response])
    with pytest.raises(bh.BetahatError, match=r"'w'.*400 rows.*HC3"):
        bh.fit("y ~ a", data, family="poisson", weights="w")
    with pytest.raises(bh.BetahatError, match=r"'w'.*HC3"):
        bh.fit("y ~ a | g", data.assign(g=data.index % 7), family="poisson", weights="w")
    for weights in (data["w"], data["w"].round(-1)):
        fit = bh.fit("y ~ a", data.assign(w=weights), family="poisson", weights="w", vcov="HC0")
        scaled = weights / weights.mean()
        expected = smf.glm("y ~ a", data, family=sm.families.Poisson(), var_weights=scaled)
        assert_allclose(fit.statistics.deviance, expected.fit(tol=1e-13).deviance, rtol=1e-10)


@pytest.mark.parametrize("errors", [{}, {"vcov": "HC0"}], ids=str)
def test_rounded_rates_keep_their_exposures_too(sample, errors):
    rates = sample.assign(y=(sample["g"] / sample["w"]).round(5))
    fit = bh.fit("y ~ a", rates, family="poisson", weights="w", **errors)
    expected = smf.glm("y ~ a", rates, family=sm.families.Poisson(), var_weights=rates["w"])
    assert_allclose(fit.statistics.deviance, expected.fit(tol=1e-13).deviance, rtol=1e-10)


@pytest.mark.parametrize("exposures", [[1, 1, 1, 0.37, 0.81], [1, 2], [1, 2, 3], [1, 0.5, 0.75]])
@pytest.mark.parametrize("errors", [{}, {"vcov": "HC0"}], ids=str)
def test_rates_are_rates_where_most_of_them_are_whole(sample, exposures, errors):
    random = np.random.default_rng(1)
    exposure = random.choice(exposures, len(sample))
    counts = random.poisson(2 * exposure)
    data = sample.assign(count=counts, y=counts / exposure, w=exposure)
    fit = bh.fit("y ~ a", data, family="poisson", weights="w", **errors)
    expected = smf.glm("count ~ a", data, family=sm.families.Poisson(), exposure=exposure)
    assert_allclose(fit.statistics.deviance, expected.fit(tol=1e-13).deviance, rtol=1e-10)
    assert "weights_as_counts" not in [note.code for note in fit.notes]


@pytest.mark.parametrize(("errors", "mean"), [({}, 9.99), ({"vcov": "HC0"}, 500)], ids=str)
def test_held_out_rows_keep_the_weights_of_the_data(sample, errors, mean):
    """The weights' mean is above that of all rows in one split, and below it in the other."""
    data = sample.assign(half=sample["w"] > 1500, w=sample["w"] / sample["w"].mean() * mean)
    family, total = sm.families.Binomial(), 0.0
    for half, held in data.groupby("half"):
        rest = data[data["half"] != half]
        fit = smf.glm("y ~ a", rest, family=family, var_weights=rest["w"]).fit(tol=1e-13)
        total += family.deviance(held["y"], fit.predict(held), var_weights=held["w"])
    options = {"family": "binomial", "weights": "w", "group": "half", "folds": 2}
    found = bh.validate("y ~ a", data, **options, **errors).to_dict()
    assert_allclose(found["deviance"], total / data["w"].sum(), rtol=1e-9)


def test_the_criteria_of_weighted_gamma_fits_come_with_a_warning(table):
    options = {"family": "gamma", "weights": "w"}
    compared = bh.compare(["cost ~ x", "cost ~ x + z"], table, **options)
    for result in (compared, bh.select("cost ~ x + z", table, **options)):
        assert [note.code for note in result.notes].count("weights_in_likelihood") == 1
    assert "As in R" not in str(bh.fit("cost ~ x", table, family="gamma"))


@pytest.mark.parametrize(
    ("options", "is_given"),
    [({"vcov": "HC1"}, True), ({"vcov": "HC1", "weights": "w"}, False), ({"cluster": "g"}, False)],
)
def test_hosmer_and_lemeshow_test_only_independent_trials(sample, options, is_given):
    fit = bh.fit("y ~ a + b", sample, family="binomial", **options)
    assert (fit.to_dict()["hosmer_lemeshow"]["p_value"] is not None) == is_given
    assert ("Hosmer" in str(fit)) == is_given


def test_survey_weights_raise_no_alarm_about_a_gamma_distribution(sample):
    random = np.random.default_rng(1)
    data = sample.assign(y=random.gamma(3, np.exp(sample["a"])), w=random.lognormal(7, 1, 400))
    checks = bh.fit("y ~ a", data, family="gamma", weights="w", vcov="HC1").check().to_dict()
    assert not {"distribution", "outliers"} & checks["checks"].keys()
