"""The same table gives the same fit and predictions in whichever form it comes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import betahat as bh

FORMULA = "count ~ C(hour) + temperature + ozone + holiday * district"
BIKES = bh.demo_data()


@pytest.fixture(scope="module")
def expected():
    return smf.ols(FORMULA, BIKES.drop_nulls().to_pandas()).fit()


@pytest.mark.parametrize(
    "data",
    [
        BIKES,
        BIKES.lazy(),
        BIKES.cast(pl.String),
        BIKES.cast({"district": pl.Categorical, "hour": pl.UInt8, "count": pl.Decimal(9, 1)}),
        pl.concat([BIKES[:700], BIKES[700:]], rechunk=False),
        BIKES.to_arrow(),
        BIKES.to_dicts(),
        BIKES.to_pandas().convert_dtypes(),
        BIKES.to_pandas().astype(object),
        BIKES.to_pandas().astype({"hour": "category", "district": "category"}),
        BIKES.to_pandas(use_pyarrow_extension_array=True),
    ],
)
def test_a_table_in_any_form(data, expected):
    fit = bh.ols(FORMULA, data)
    found = {row["term"]: row["estimate"] for row in fit.to_dict()["coefficients"]}
    assert_allclose([found[term] for term in expected.params.index], expected.params, rtol=1e-9)
    predicted = np.asarray(fit.predict(data)["prediction"], float)
    assert_allclose(predicted[~np.isnan(predicted)], expected.fittedvalues, rtol=1e-9)


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Int16])
def test_nulls_keep_their_rows_across_blocks_and_chunks(dtype):
    random = np.random.default_rng(0)
    x = random.integers(-99, 99, 300_001)
    y, is_gap = x + random.normal(size=len(x)), random.random(len(x)) < 0.1
    table = pl.DataFrame({"y": y, "x": pl.Series(x, dtype=dtype).set(pl.Series(is_gap), None)})
    fit = bh.ols("y ~ x", pl.concat([table[:70_003], table[70_003:]], rechunk=False))
    expected = np.polyfit(x[~is_gap], y[~is_gap], 1)[::-1]
    assert_allclose(fit.coefficients["estimate"], expected, rtol=1e-9)
    assert fit.statistics.nobs == np.count_nonzero(~is_gap)


@pytest.mark.parametrize(
    "form", [np.asarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame, scipy.sparse.csr_array]
)
def test_arrays_predict_from_what_they_were_fitted_on(form):
    X = np.random.default_rng(0).normal(size=(20, 2))
    y = 1 + X @ [2, 3]
    assert_allclose(bh.ols(y, form(X)).predict(form(X))["prediction"], y, rtol=1e-12)


@pytest.mark.parametrize("library", ["numpy", "polars", "pandas"])
def test_residuals_never_follow_one_cell_that_changed_after_the_fit(library):
    if library == "pandas":
        pytest.importorskip("pandas", "3", reason="an older pandas table is copied")
    y, x = np.random.default_rng(0).normal(size=(2, 400_000))
    columns = {"y": y, "x": x}
    tables = {
        "numpy": dict,
        "polars": pl.DataFrame,
        "pandas": lambda c: pd.DataFrame(c, copy=False),
    }
    fit = bh.ols("y ~ x", tables[library](columns))
    y[12_345] += 1
    with pytest.raises(bh.BetahatError, match="Fit the model again"):
        np.asarray(fit.residuals)
