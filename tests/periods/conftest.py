import json
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text(encoding="utf-8"))


@pytest.fixture
def panel():
    """24 firms in 10 years, shuffled, with some years skipped."""
    return pl.read_csv(Path(__file__).with_name("table.csv"))


@pytest.fixture
def reference():
    return REFERENCE


@pytest.fixture
def agrees():
    def with_r(fit, name, rtol=1e-9):
        assert fit.statistics.nobs == REFERENCE[name]["nobs"]
        for key in ("estimate", "std_error", "p_value"):
            assert_allclose(fit.coefficients[key], REFERENCE[name][key], rtol=rtol, err_msg=key)

    return with_r
