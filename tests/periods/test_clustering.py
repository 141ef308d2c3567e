"""Clustering in several ways, against fixest and sandwich (see reference.R)."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from blocking import reblocked
from numpy.testing import assert_allclose

import betahat as bh
from betahat.errors import DataError

WAYS = ["firm", "year"]


def test_two_ways_with_weights(panel, agrees):
    fit = bh.fit("y ~ x + treated", panel, cluster=WAYS, weights="w")
    agrees(fit, "two")
    assert "firm (24 clusters), year (10 clusters)" in str(fit)


def test_three_ways_over_several_files(panel, agrees, tmp_path):
    for place, rows in enumerate(panel.iter_slices(25)):
        rows.write_csv(tmp_path / f"{place}.csv")
    agrees(bh.fit("y ~ x", str(tmp_path / "*.csv"), cluster=[*WAYS, "region"]), "three")


def test_negative_variances_are_set_to_zero_with_a_note(panel, agrees):
    fit = bh.fit("y ~ x + C(year)", panel, cluster=WAYS)
    agrees(fit, "negative", rtol=1e-7)  # fixest puts 1e-16 for 0, and p-values magnify that.
    assert "negative_variance" in [note.code for note in fit.notes]


def test_a_generalized_model(panel, reference):
    fit = bh.fit("count ~ x", panel, family="poisson", cluster=WAYS)
    assert_allclose(fit.coefficients["std_error"], reference["poisson"], rtol=1e-9)


@pytest.mark.parametrize("cluster", [["state"], ["state", "state"], ["firm", "state"]])
def test_a_repeated_or_nested_way_changes_nothing(panel, cluster):
    one, several = (bh.fit("y ~ x", panel, cluster=c) for c in ("state", cluster))
    assert_allclose(several.coefficients["p_value"], one.coefficients["p_value"], rtol=1e-10)
    assert one.to_dict()["options"]["cluster"] == "state"


def test_it_is_saved_and_holds_in_each_group(panel, tmp_path):
    fit = bh.fit("y ~ x", panel.filter(treated=1), cluster=WAYS)
    assert str(bh.load(fit.save(tmp_path / "model.json"))) == str(fit)
    groups = bh.ols_by("y ~ x", panel, by="treated", cluster=WAYS).coefficients
    assert_allclose(groups.filter(group=1)["std_error"], fit.coefficients["std_error"])


def test_a_way_with_one_cluster_is_named(panel):
    with pytest.raises(DataError, match="'one' has a single cluster"):
        bh.fit("y ~ x", panel.with_columns(one=pl.lit(1)), cluster=["firm", "one"])


def test_arrays_have_a_column_for_each_way(panel, agrees):
    ways = panel.select("firm", "year", "region")
    for cluster in (ways, ways.to_pandas(), ways.to_numpy()):
        agrees(bh.fit(panel["y"].to_numpy(), panel["x"].to_numpy(), cluster=cluster), "three")


@pytest.fixture(scope="module")
def industries():
    """So many firms and industries that nearly all sums of their scores are 0."""
    chance, firm = np.random.default_rng(0), np.arange(24_000) // 3
    x, z, noise = chance.normal(size=(3, len(firm)))
    table = {"firm": firm, "year": chance.integers(900, size=len(firm)), "x": x, "z": z}
    table |= {"industry": chance.integers(200, size=len(firm)), "w": np.exp(noise / 4)}
    return pl.DataFrame(table | {"y": x + np.sin(firm) + chance.normal(size=len(firm))})


@pytest.mark.parametrize("ways", [["firm"], WAYS])
@pytest.mark.parametrize("closeness", [1.0, 1e-3])
@pytest.mark.parametrize("length", [11_000, 24_000])
def test_a_wide_factor_among_small_clusters(industries, ways, closeness, length):
    data = industries.with_columns(z=pl.col("x") + closeness * pl.col("z"))
    fit = bh.fit("y ~ x + z + C(industry)", reblocked(data, length), cluster=ways, weights="w")
    dummies, root = np.eye(200)[data["industry"], 1:], data["w"].sqrt().to_numpy()
    q, r = np.linalg.qr(np.column_stack([root**0, data["x", "z"], dummies]) * root[:, None])
    y = data["y"].to_numpy() * root
    shares = pd.DataFrame(np.linalg.solve(r, q.T * (y - q @ (y @ q))).T)

    def variances(*by):
        return (shares.groupby([data[name].to_numpy() for name in by]).sum() ** 2).sum()

    both = variances("firm") + variances("year") - variances(*WAYS)
    count, n = data[ways[-1]].n_unique(), len(y)
    factor = count / (count - 1) * (n - 1) / (n - 202)
    expected = np.sqrt((both if ways == WAYS else variances("firm")) * factor)
    assert_allclose(fit.coefficients["std_error"], expected, rtol=1e-10)


def test_small_clusters_take_no_memory_for_the_levels_that_they_lack(industries):
    data = pl.concat(industries.with_columns(pl.col("firm") + 8000 * i) for i in range(4))
    tracemalloc.start()
    bh.fit("y ~ x + C(industry)", data, cluster=WAYS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(data) * 200 / 2
