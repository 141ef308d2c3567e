"""A column keeps the precision in which it was given, whatever a formula makes of it."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh


def aliased(fit):
    return fit.coefficients["estimate"].is_null().to_list()


@pytest.mark.parametrize(("dtype", "mean"), [(np.float32, 0), (np.float32, 1e3), (float, 1e9)])
@pytest.mark.parametrize("form", ["scale", "center", "I", "standardize"])
def test_a_rounded_sum_is_aliased_in_any_unit(form, dtype, mean):
    a, b, y = np.random.default_rng(0).normal(size=(3, 200))
    columns = {"a": a + mean, "b": b + mean, "c": a + b + 2 * mean}
    data = pl.DataFrame({name: x.astype(dtype) for name, x in columns.items()} | {"y": y})
    if form == "standardize":
        fit = bh.ols("y ~ a + b + c", data, standardize=True)
    else:
        fit = bh.ols(f"y ~ {form}(a) + {form}(b) + {form}(c)", data)
    assert aliased(fit) == [False, False, False, True]
    assert np.isfinite(fit.predict(data)["prediction"].to_numpy()).all()


def test_the_log_of_a_rounded_product_is_aliased():
    a, b, y = np.random.default_rng(0).lognormal(3, size=(3, 200))
    data = pl.DataFrame({"a": a, "b": b, "c": a * b, "y": y}).cast(pl.Float32)
    assert aliased(bh.ols("y ~ log(a) + log(b) + log(c)", data)) == [False, False, False, True]


def test_the_derived_square_of_a_year_in_single_precision_is_not_aliased():
    year, y = np.tile(np.float32([2019, 2020, 2021]), 4), np.arange(12.0) ** 2
    data = pl.DataFrame({"year": year, "y": y})
    fit = bh.ols("y ~ year + square", data, derive={"square": "year**2"})
    means = y.reshape(4, 3).mean(axis=0)
    assert_allclose(fit.coefficients["estimate"][2], np.diff(means, 2)[0] / 2, rtol=1e-10)


@pytest.mark.parametrize("term", ["I(share >= 0.7)", "C(share)"])
def test_a_gap_is_filled_alike_in_new_rows_of_either_precision(term):
    shares = pl.Series([0.1, 0.1, 0.7, 0.7, 0.7, None], dtype=pl.Float32)
    data = pl.DataFrame({"share": shares, "y": [0.0, 1, 2, 3, 4, 5]})
    fit = bh.ols(f"y ~ {term}", data, missing="impute")
    for rows in (data[5:], data[5:].cast(pl.Float64)):
        assert_allclose(fit.predict(rows)["prediction"], 3.5, rtol=1e-12)
