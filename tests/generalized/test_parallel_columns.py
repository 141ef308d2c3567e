"""A year's raw powers span the same space as the centred ones, so the fits are the same."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", ["poisson", "binomial", "gamma", "negbin", "firth"])
def test_the_cube_of_a_year_by_group_is_fitted_as_the_centred_one(family, seed):
    rng, n = np.random.default_rng(seed), 400
    t, groups = rng.integers(-3, 4, n), "ab" if family == "firth" else "abcd"
    size = rng.gamma(2, np.exp(t / 10))
    y = {"gamma": size, "binomial": size > 2, "firth": size > 2}.get(family, rng.poisson(size))
    data = pl.DataFrame({"y": y, "t": t, "year": t + 2017, "g": rng.choice([*groups], n)})
    options = {"family": "binomial", "firth": True} if family == "firth" else {"family": family}
    raw, centred = (
        bh.fit(f"y ~ g * ({x} + I({x}^2) + I({x}^3))", data, **options) for x in ("year", "t")
    )
    # The cubes lie within 1e-9 of the span of the other columns, which costs that many digits.
    assert_allclose(raw.predict(data)["prediction"], centred.predict(data)["prediction"], rtol=1e-5)
    assert_allclose(raw.statistics["deviance"], centred.statistics["deviance"], rtol=1e-7)
