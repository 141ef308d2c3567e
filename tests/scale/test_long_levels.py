"""Levels with more digits than a double holds are told apart in new rows from any source."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh

GROUP = np.arange(24) % 4
Y = 10.0 * GROUP + np.random.default_rng(0).normal(size=24)
MEANS = np.bincount(GROUP, Y)[GROUP] / 6


def table(first):
    return pl.DataFrame({"id": np.array([first + k for k in GROUP.tolist()]), "y": Y})


def in_every_form(data, folder):
    data.write_csv(folder / "new.csv")
    data.write_parquet(folder / "new.parquet")
    return data, data.cast({"id": pl.String}), folder / "new.csv", folder / "new.parquet"


@pytest.mark.parametrize("first", [2**53, -(2**60), 2**63])
def test_each_row_is_predicted_by_the_mean_of_its_own_level(first, tmp_path):
    fit = bh.load(bh.ols("y ~ C(id)", table(first)).save(tmp_path / "model.json"))
    for new in in_every_form(table(first), tmp_path):
        assert_allclose(fit.predict(new)["prediction"], MEANS, rtol=0, atol=1e-12)


def test_a_gap_beside_them_is_refused_with_a_way_out(tmp_path):
    data = table(2**60)
    gapped = data.with_columns(id=data["id"].clone().scatter(0, None))
    as_numbers, as_text = (bh.ols("y ~ C(id)", data, read_as=kind) for kind in (None, "id=text"))
    for new in in_every_form(gapped, tmp_path):
        with pytest.raises(bh.BetahatError, match="id=text"):
            as_numbers.predict(new)
        assert_allclose(as_text.predict(new)["prediction"][1:], MEANS[1:], rtol=0, atol=1e-12)


def test_read_as_text_they_stay_apart_beside_a_gap():
    data = pl.concat([table(2**60), pl.DataFrame({"id": [None], "y": [0.0]})])
    assert_allclose(bh.ols("y ~ id", data, read_as="id=text").fitted, MEANS, rtol=0, atol=1e-12)
