"""The wild cluster bootstrap, against refitting every resample in R (see reference.R)."""

import json
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.errors import OptionError

EXPECTED = json.loads(Path(__file__).with_name("wild.json").read_text(encoding="utf-8"))


@pytest.fixture
def grouped(panel):
    firm = pl.col("firm").str.slice(1).cast(int)
    return panel.with_columns(five=(firm - 1) // 5, twelve=(firm + 1) // 2)


@pytest.mark.parametrize(
    ("name", "terms", "cluster"),
    [
        ("webb", "x + treated", "five"),
        ("signs", "x | firm + year", "twelve"),
        ("crossing", "x | year", "twelve"),
        ("two_ways", "x | firm", ["year", "region"]),
    ],
)
def test_p_values_and_the_interval_that_inverts_them(grouped, name, terms, cluster):
    def tested(null):
        fit = bh.fit(f"I(y - {null} * x) ~ {terms}", grouped, weights="w", cluster=cluster)
        return fit.wild_bootstrap("x").row(0, named=True)

    found = tested(0)
    assert_allclose([found["p_value"], tested(0.8)["p_value"]], EXPECTED[name], rtol=1e-12)
    for end, outwards in ((found["conf_low"], -1e-6), (found["conf_high"], 1e-6)):
        assert tested(end + outwards)["p_value"] <= 0.05 < tested(end - outwards)["p_value"]


def test_the_seed_decides_and_the_order_of_the_rows_does_not(panel):
    def low(rows, **options):
        return bh.fit("y ~ x", rows, cluster="firm").wild_bootstrap(**options)["conf_low"][0]

    assert low(panel) == pytest.approx(low(panel.reverse()), rel=1e-9)
    assert low(panel) != low(panel, seed=1)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("count ~ x | year", {"family": "poisson"}), ("y ~ treated | year | x ~ I(x + w)", {})],
)
def test_other_models_resample_their_scores(panel, formula, options):
    absorbed = bh.fit(formula, panel, cluster="firm", **options).wild_bootstrap("x")
    dummies = bh.fit(formula.replace("| year", "+ C(year)"), panel, cluster="firm", **options)
    assert_allclose(absorbed["conf_low"], dummies.wild_bootstrap("x")["conf_low"], rtol=1e-6)
    assert "one linear step" in str(absorbed)


def test_the_summary_points_to_it_and_it_needs_clusters(panel):
    assert "fit.wild_bootstrap()" in str(bh.fit("y ~ x", panel, cluster="state"))
    assert "bootstrap" not in str(bh.fit("y ~ x", panel, cluster="x"))
    with pytest.raises(OptionError, match="Name their column"):
        bh.fit("y ~ x", panel).wild_bootstrap()
