import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import betahat as bh
from betahat.data.formats.delimited import DelimitedFile
from betahat.data.sources import open_source


def test_columns_from_two_readings_are_not_parsed_again_in_every_pass(tmp_path, monkeypatch):
    monkeypatch.setattr("betahat.data.formats.delimited.BLOCK_BYTES", 1_000_000)
    values = np.random.default_rng(0).normal(size=(700_000, 6)).round(6)
    pl.DataFrame(values, list("yabcde")).write_csv(tmp_path / "data.csv")
    source = open_source(tmp_path / "data.csv")
    source.expect(["y"])
    fit = bh.ols("y ~ .", source)
    monkeypatch.delattr(DelimitedFile, "read")
    design = np.column_stack([np.ones(len(values)), values[:, 1:]])
    expected = values[:, 0] - design @ np.linalg.lstsq(design, values[:, 0])[0]
    assert_allclose(fit.residuals, expected, atol=1e-12)
