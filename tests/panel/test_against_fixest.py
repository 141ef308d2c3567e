"""The numbers of reference.R. fixest stops iterating early, which limits the agreement to 1e-8."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import f as fisher

import betahat as bh

TABLE = pl.read_csv(Path(__file__).with_name("table.csv"))
R = json.loads(Path(__file__).with_name("reference.json").read_text())


def assert_agrees(fit, expected):
    for key, value in expected.items():
        is_column = key in fit.coefficients.columns
        found = fit.coefficients[key] if is_column else fit.statistics[key]
        assert_allclose(found, value, rtol=1e-8 if key != "p_value" else 1e-6, err_msg=key)


def test_three_weighted_effects_with_clusters():
    fit = bh.fit("y ~ x + price | worker + firm + year", TABLE, weights="w", cluster="worker")
    assert_agrees(fit, R["within"])


def test_poisson_with_clusters():
    fit = bh.fit("visits ~ x + price | worker + year", TABLE, family="poisson", cluster="worker")
    assert_agrees(fit, R["counts"])


@pytest.mark.parametrize(
    ("case", "exogenous", "options"),
    [
        ("classical", "x", {}),
        ("robust", "x + kind", {"weights": "w", "vcov": "HC1"}),
        ("clustered", "x | worker + year", {"weights": "w", "cluster": "worker"}),
    ],
)
def test_two_stages_and_their_tests(case, exogenous, options):
    fit = bh.fit(f"y ~ {exogenous} | price ~ z + other", TABLE, **options)
    expected, found = R[case], fit.to_dict()
    assert_agrees(fit, {key: expected[key] for key in ("estimate", "std_error", "r_squared")})
    (interval,) = found["anderson_rubin"]
    assert_allclose(list(interval.values()), expected["anderson_rubin"], rtol=1e-8)
    assert_allclose(found["first_stage"][0]["f_value"], expected["first_f"], rtol=1e-8)
    assert_allclose(found["endogeneity"]["f_value"], expected["endogeneity"], rtol=1e-8)


@pytest.mark.parametrize("order", ["worker", "price", "z"])
def test_endogeneity_under_a_mended_covariance_in_any_row_order(order):
    # d$v <- resid(lm(price ~ x + kind + z + other, d))
    # coeftable(feols(y ~ x + kind + price + v, d, cluster = ~firm + year))["v", 3]^2
    fit = bh.fit("y ~ x + kind | price ~ z + other", TABLE.sort(order), cluster=["firm", "year"])
    assert_allclose(fit.to_dict()["endogeneity"]["f_value"], 130.3203979167, rtol=1e-8)


@pytest.mark.parametrize(("test", "cluster"), [("sargan", None), ("hansen", "worker")])
def test_overidentification(test, cluster):
    found = bh.fit("y ~ x | price ~ z + other", TABLE, cluster=cluster).to_dict()
    assert found["overidentification"]["test"] == test
    assert_allclose(found["overidentification"]["chi_square"], R[test], rtol=1e-10)


def test_the_conditional_f_of_several_instrumented_terms():
    fit = bh.fit("y ~ x | price + I(price**2 / 4 + other) ~ z + other + I(z**2)", TABLE)
    found = fit.to_dict()["first_stage"][0]["conditional_f_value"]
    assert_allclose(found, R["conditional_f"], rtol=1e-10)


@pytest.mark.parametrize("seed", range(8))
def test_a_weak_instrument_warns_and_its_set_holds_the_values_that_are_not_rejected(seed):
    noise = np.random.default_rng(seed).normal(size=len(TABLE))
    table = TABLE.with_columns(weak=TABLE["z"].to_numpy() / 8 + noise)
    fit = bh.fit("y ~ x | price ~ weak", table)
    found = fit.to_dict()
    warning = [note.message for note in fit.notes if note.code == "weak_instruments"]
    assert bool(warning) == (found["first_stage"][0]["f_value"] < 10)
    assert all("Anderson-Rubin" in message for message in warning)
    ends = [(i["conf_low"] or -np.inf, i["conf_high"] or np.inf) for i in found["anderson_rubin"]]
    z = np.column_stack([np.ones(len(table)), table["x"], table["weak"]])
    for b in np.linspace(-8, 8, 81):
        u = (table["y"] - b * table["price"]).to_numpy()
        small, large = (np.linalg.lstsq(z[:, :k], u)[1][0] for k in (2, 3))
        is_kept = fisher.sf((small / large - 1) * (len(u) - 3), 1, len(u) - 3) > 0.05
        assert is_kept == any(low <= b <= high for low, high in ends)
