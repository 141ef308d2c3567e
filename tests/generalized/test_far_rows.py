"""A predictor with a code such as 9999, where a mean is too small or too large for a double."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.interpolate import make_lsq_spline
from scipy.special import digamma, expit, gammaln

import betahat as bh

N = 40_000


def table(slope, code=9999.0):
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, N))
    mean = np.exp(1 + slope * x)
    columns = {
        "count": random.poisson(mean),
        "spread": random.negative_binomial(3, 3 / (3 + mean)),
        "amount": random.gamma(20, mean / 20),
        "hits": random.binomial(5, mean / (1 + mean)),
    }
    for values in columns.values():
        values[7] = 1
    x[7] = code
    return pl.DataFrame({**columns, "x": x, "z": z, "g": np.arange(N) % 4, "trials": 5})


def predictor(fit, data):
    first, slope = fit.coefficients["estimate"]
    return first + slope * data["x"].to_numpy()


def poisson_likelihood(y, eta):
    return (y * eta - np.exp(eta) - gammaln(y + 1)).sum()


def test_poisson_likelihood_and_deviance():
    data = table(-0.5)
    fit = bh.fit("count ~ x", data, family="poisson")
    y, eta = data["count"].to_numpy(), predictor(fit, data)
    assert eta[7] < -1000
    likelihood, saturated = (poisson_likelihood(y, at) for at in (eta, np.log(y + 1e-300)))
    assert_allclose(fit.statistics.log_likelihood, likelihood, rtol=1e-11)
    assert_allclose(fit.statistics.deviance, 2 * (saturated - likelihood), rtol=1e-11)


def test_binomial_likelihood():
    data = table(-0.5, 3000.0)
    fit = bh.fit("hits ~ x", data, family="binomial", trials="trials")
    k, eta = data["hits"].to_numpy(), predictor(fit, data)
    assert eta[7] < -1000
    ways = gammaln(6) - gammaln(k + 1) - gammaln(6 - k)
    expected = (ways + k * eta - 5 * np.logaddexp(0, eta)).sum()
    assert_allclose(fit.statistics.log_likelihood, expected, rtol=1e-11)


@pytest.mark.parametrize(("slope", "code"), [(-0.5, 9999.0), (0.5, 1999.0), (0.5, 99.0)])
def test_negative_binomial_reaches_its_maximum(slope, code):
    data = table(slope, code)
    fit = bh.fit("spread ~ x", data, family="negbin")
    y, x, theta = data["spread"].to_numpy(), data["x"].to_numpy(), fit.statistics.theta
    odds = predictor(fit, data) - np.log(theta)
    assert abs(odds[7]) > 0.3 * code
    softplus, scores = np.logaddexp(0, odds), y - (y + theta) * expit(odds)
    of_theta = digamma(y + theta) - digamma(theta) - softplus - scores / theta
    assert_allclose([scores.mean(), scores @ x / N, of_theta.mean()], 0, atol=1e-9)
    each = gammaln(y + theta) - gammaln(theta) - gammaln(y + 1) + y * odds - (y + theta) * softplus
    assert_allclose(fit.statistics.log_likelihood, each.sum(), rtol=1e-11)


def test_gamma_deviance():
    data = table(0.5, 1999.0)
    fit = bh.fit("amount ~ x", data, family="gamma")
    logs = np.log(data["amount"].to_numpy()) - predictor(fit, data)
    assert logs[7] < -800
    assert_allclose(fit.statistics.deviance, 2 * (np.expm1(logs) - logs).sum(), rtol=1e-11)


@pytest.mark.parametrize(("name", "family"), [("count", "poisson"), ("spread", "negbin")])
def test_a_search_keeps_the_term(name, family):
    chosen = bh.select(f"{name} ~ x + z", table(-0.5), family=family).fit
    assert "x" in chosen.coefficients["term"]


def test_absorbed_effects_agree_with_dummies():
    absorbed, dummies = (
        bh.fit(f"count ~ x {rest}", table(-0.5), family="poisson") for rest in ("| g", "+ C(g)")
    )
    assert_allclose(absorbed.statistics.deviance, dummies.statistics.deviance, rtol=1e-10)


@pytest.mark.parametrize("formula", ["count ~ x", "count ~ x | g"])
def test_the_row_is_named(formula):
    def notes(code):
        fit = bh.fit(formula, table(-0.5, code), family="poisson")
        return {note.code: note.message for note in fit.notes}

    assert "row 8 " in notes(9999.0)["impossible_row"]
    assert "impossible_row" not in notes(3.0)


def test_intervals_of_the_other_rows_still_cover():
    data = table(-0.5)
    found = bh.fit("count ~ x", data, family="poisson").predict(data[10:2000])
    assert data["count"][10:2000].is_between(found["lower"], found["upper"]).mean() > 0.95


def harmless(code):
    """The first row lies far out, on the side where the others' fit predicts it perfectly."""
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    y = (random.random(300) < expit(-x)).astype(float)
    x[0], y[0] = code, 0.0
    return pl.DataFrame({"y": y, "x": x})


@pytest.mark.parametrize("code", [9999.0, 99_999_999.0])
@pytest.mark.parametrize("options", [{}, {"link": "probit"}, {"firth": True}])
def test_a_far_row_without_weight_changes_no_estimate(code, options):
    data = harmless(code)
    fit, plain = (bh.fit("y ~ x", d, family="binomial", **options) for d in (data, data[1:]))
    columns = "estimate", "std_error", "conf_low", "conf_high"
    assert_allclose(fit.coefficients[columns], plain.coefficients[columns], rtol=1e-7)


def test_marginal_effect_beside_a_far_row():
    data = harmless(999_999.0)
    fit = bh.fit("y ~ x", data, family="binomial")
    p, slope = expit(predictor(fit, data)), fit.coefficients["estimate"][1]
    rows = np.column_stack([np.ones(300), data["x"]])
    gradient = slope * (p * (1 - p) * (1 - 2 * p)) @ rows / 300 + [0, (p * (1 - p)).mean()]
    error = np.sqrt(gradient @ np.linalg.solve(rows.T * (p * (1 - p)) @ rows, gradient))
    (effect,) = fit.marginal_effects().to_dict()["effects"]
    expected = slope * (p * (1 - p)).mean(), error
    assert_allclose([effect["estimate"], effect["std_error"]], expected, rtol=1e-9)


def test_marginal_effect_of_a_spline_in_a_heavy_tail():
    random = np.random.default_rng(0)
    x = np.exp(4 * random.normal(size=300))
    y = np.log(x) + random.normal(size=300)
    knots = np.r_[[x.min()] * 4, np.quantile(x, [0.25, 0.5, 0.75]), [x.max()] * 4]
    spline = make_lsq_spline(np.sort(x), y[x.argsort()], knots)
    (effect,) = bh.fit("y ~ bs(x, df=6)", {"y": y, "x": x}).marginal_effects().to_dict()["effects"]
    assert_allclose(effect["estimate"], spline(x, 1).mean(), rtol=1e-6)


def test_negative_binomial_of_huge_counts_is_the_gamma():
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    data = pl.DataFrame({"y": np.round(random.gamma(3, 1e14 * np.exp(0.3 * x))), "x": x})
    fit = bh.fit("y ~ x", data, family="negbin")
    y, mean, theta = data["y"].to_numpy(), np.exp(predictor(fit, data)), fit.statistics.theta
    expected = stats.gamma.logpdf(y, theta, scale=mean / theta).sum()
    assert_allclose(fit.statistics.log_likelihood, expected, rtol=1e-11)
    deviance = 2 * theta * (y / mean - 1 - np.log(y / mean)).sum()
    assert_allclose(fit.statistics.deviance, deviance, rtol=1e-10)


def test_gamma_likelihood_of_a_nearly_constant_response_is_the_normal():
    y = 127 + 1e-5 * np.random.default_rng(0).normal(size=300)
    fit = bh.fit("y ~ 1", {"y": y}, family="gamma")
    expected = stats.norm.logpdf(y, y.mean(), y.std()).sum()
    assert_allclose(fit.statistics.log_likelihood, expected, rtol=1e-8)


def test_counts_that_absorbed_effects_fit_exactly():
    g = np.arange(300) % 7
    data = {"y": 1963 + 9 * g, "x": np.random.default_rng(0).normal(size=300), "g": g}
    fit = bh.fit("y ~ x | g", data, family="poisson")
    expected = stats.poisson.logpmf(data["y"], data["y"]).sum()
    assert_allclose(fit.statistics.log_likelihood, expected, rtol=1e-10)


@pytest.mark.parametrize("family", ["gamma", "gaussian", "negbin", "quasipoisson"])
def test_a_response_s_unit_changes_no_slope_or_is_refused(family):
    data = table(0.4, code=0.0).head(200)

    def slope(unit):
        scaled = data.with_columns(pl.col("amount") * unit)
        return bh.fit("amount ~ x", scaled, family=family, link="log").model.linear.estimates[1]

    assert_allclose(slope(1e118), slope(1e50), rtol=1e-10)
    if family in ("gamma", "gaussian"):
        assert_allclose(slope(1e-120), slope(1e-50), rtol=1e-10)
    for unit in (1e-140, 1e149):
        with pytest.raises(bh.BetahatError, match="other units"):
            slope(unit)


@pytest.mark.parametrize("is_tied", [False, True])
def test_marginal_effect_where_most_values_all_but_coincide(is_tied):
    random = np.random.default_rng(0)
    tied = random.choice([0.3, 0.1 + 0.2, 0.7 - 0.4, 2, 5], 400)
    x = tied if is_tied else random.beta(0.02, 1, 400)
    y = x + random.normal(size=400)
    (effect,) = bh.fit("y ~ exp(x)", {"y": y, "x": x}).marginal_effects().to_dict()["effects"]
    assert_allclose(effect["estimate"], np.polyfit(np.exp(x), y, 1)[0] * np.exp(x).mean(), 1e-5)
