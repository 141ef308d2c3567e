"""A predictor with a code such as 9999, where a mean is too small or too large for a double."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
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
