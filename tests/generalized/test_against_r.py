"""Families, links, weights, offsets and errors, crossed and compared with R (see reference.R)."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import betahat as bh

GRID = json.loads(Path(__file__).with_name("reference.json").read_text(encoding="utf-8"))["grid"]


def name(case):
    return "-".join([*case["options"].values(), *["offset"] * ("offset" in case["formula"])])


@pytest.mark.parametrize("case", GRID, ids=name)
def test_the_fit_is_r_s(case, table):
    # MASS stops at about this many digits of theta.
    rtol = 1e-6 if case["options"]["family"] == "negbin" else 1e-10
    errors = {"HC1": {"vcov": "HC1"}, "HC3": {"vcov": "HC3"}, "cluster": {"cluster": "site"}}
    # The statistics are those of the last fit, since robust errors rescale the weights.
    for kind, options in (errors | {"classical": {}}).items():
        fit = bh.fit(case["formula"], table, **case["options"], **options)
        assert_allclose(fit.coefficients["estimate"], case["estimate"], rtol=rtol)
        assert_allclose(fit.coefficients["std_error"], case[kind], rtol=rtol, err_msg=kind)
    for key, value in case["statistics"].items():
        expected = np.nan if value is None else value
        assert_allclose(fit.statistics[key], expected, rtol=rtol, err_msg=key)


def test_firth_s_estimates_and_profile_intervals_are_logistf_s(table, r):
    fit = bh.fit("rare ~ x + g", table, family="binomial", firth=True)
    expected = dict(r["firth"])
    assert_allclose(fit.statistics.lr_statistic, expected.pop("lr_statistic"), rtol=1e-8)
    for key, values in expected.items():
        assert_allclose(fit.coefficients[key], values, rtol=1e-7, atol=1e-14, err_msg=key)
