"""Clustering in several ways, against fixest and sandwich (see reference.R)."""

import polars as pl
import pytest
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
