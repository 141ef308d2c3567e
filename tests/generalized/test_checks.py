"""Each check finds its own fault, and right models pass."""

import numpy as np
import pytest

import betahat as bh

N = 1500
X = np.random.default_rng(0).normal(size=N)
MEAN = np.exp(1 + X / 2)
FAULTS = {
    "overdispersion": ("poisson", lambda r: r.poisson(MEAN * r.gamma(3, 1 / 3, N))),
    "excess_zeros": ("poisson", lambda r: r.poisson(MEAN) * (r.random(N) > 0.15)),
    "outliers": ("poisson", lambda r: r.poisson(MEAN) + 30 * (np.arange(N) == 7)),
    "dispersion": ("gamma", lambda r: r.gamma(3 * MEAN)),
    "distribution": ("gamma", lambda r: MEAN * r.uniform(0.05, 1, N)),
    "nonlinearity": ("binomial", lambda r: X**2 + r.logistic(size=N) > 1),
    "few_events": ("binomial", lambda r: np.arange(N) % 500 == 0),
}
RIGHT = {
    "binomial": lambda r: X + r.logistic(size=N) > 0,
    "poisson": lambda r: r.poisson(MEAN),
    "negbin": lambda r: r.poisson(MEAN * r.gamma(2, 1 / 2, N)),
    "gamma": lambda r: MEAN * r.gamma(3, size=N),
}


def warnings(family, draw):
    fit = bh.fit("y ~ x", {"x": X, "y": draw(np.random.default_rng(1))}, family=family)
    return [
        name for name, c in fit.check().to_dict()["checks"].items() if c["verdict"] == "warning"
    ]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found(fault):
    assert fault in warnings(*FAULTS[fault])


@pytest.mark.parametrize("family", RIGHT)
def test_a_right_model_passes(family):
    assert warnings(family, RIGHT[family]) == []


def test_overdispersion_leads_the_summary_unless_the_errors_allow_for_it(table):
    summary = str(bh.fit("count ~ x", table, family="poisson"))
    assert summary.index("negbin") < summary.index("Coefficients")
    assert "overdispersion" not in str(bh.fit("count ~ x", table, family="poisson", vcov="HC3"))
