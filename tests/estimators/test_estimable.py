"""What the data determines does not depend on the origin of a column."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh

MODELS = {
    "least squares": ("", {}),
    "poisson": ("", {"family": "poisson"}),
    "absorbed": ("| g", {}),
    "absorbed poisson": ("| g", {"family": "poisson"}),
    "mixed": ("+ (1 | g)", {}),
}
# Group c is seen at as many times as the curve has slopes, which is one too few to give it.
CURVES = [
    ("(t + I(t**2)) * a", [2, 3], 2015, np.float64),
    ("(t + I(t**2)) * a", [2, 3], 19_000, np.float64),
    ("t * a", [2], 20_150_100, np.float64),
    ("t * a", [2], 2015, np.float32),
]


def table(seen, origin, dtype=np.float64):
    chance = np.random.default_rng(0)
    a, g = chance.choice(list("abc"), 300), chance.integers(10, size=300)
    t = np.where(a == "c", chance.choice(seen, 300), chance.integers(6, size=300))
    y = chance.poisson(np.exp(1 + t / 4 + np.sin(g) / 2))
    return pl.DataFrame({"a": a, "g": g, "t": (t + origin + 0.5).astype(dtype), "y": y})


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("terms", "seen", "origin", "dtype"), CURVES)
def test_a_group_has_results_only_at_the_times_that_determine_them(
    model, terms, seen, origin, dtype
):
    tail, options = MODELS[model]
    fit = bh.fit(f"y ~ {terms} {tail}", table(seen, origin, dtype), **options)
    a, t = np.repeat(list("abc"), 12), np.tile(np.arange(-3, 9), 3)
    flags = fit.predict(pl.DataFrame({"a": a, "t": t + origin + 0.5, "g": 1}))["flag"]
    lacking = (flags == "inestimable").fill_null(False)
    assert lacking.to_list() == ((a == "c") & ~np.isin(t, seen)).tolist()
    if model == "absorbed poisson":
        return  # It has no means in the response's units.
    for time in (1, 2):
        means = fit.means("a", at={"t": time + origin + 0.5}).to_dict()["means"]
        assert [row["estimate"] is None for row in means] == [False, False, time == 1]
    effects = fit.marginal_effects().to_dict()["effects"]
    assert [row["estimate"] is None for row in effects[1:]] == [False, True]


def test_a_mixed_model_keeps_its_digits_beside_an_aliased_square():
    """A change of origin gives the same columns' span, and so the same fitted values."""
    formula = "y ~ (t + I(t**2)) * a + (1 | g)"
    near, far = (bh.fit(formula, table([2, 3], origin)) for origin in (0, 2015))
    # The squares of years keep eight digits of what a line leaves of them.
    assert_allclose(far.fitted, near.fitted, rtol=1e-7)


@pytest.mark.parametrize("terms", ["x + bs(x, df=6)", "log(x) + log(2 * x)", "x * z + x:I(3 * z)"])
def test_a_slope_is_estimable_beside_terms_that_repeat_each_other(terms):
    chance = np.random.default_rng(1)
    x, z = chance.uniform(0.1, 5, 200), chance.normal(2015, 3, 200)
    data = {"x": x, "z": z, "y": np.sqrt(x) + chance.normal(size=200)}
    alone = {"x + bs(x, df=6)": "bs(x, df=6)"}.get(terms, terms.split(" + ")[0])
    both, plain = bh.fit(f"y ~ {terms}", data), bh.fit(f"y ~ {alone}", data)

    def slopes(fit):
        found = fit.slopes("x", at={"x": np.linspace(0.2, 4.9, 30).tolist()}).to_dict()["slopes"]
        return [row["estimate"] for row in (*found, *fit.marginal_effects().to_dict()["effects"])]

    # Finite differences beside a mean of 2015 keep seven digits.
    assert_allclose(slopes(both), slopes(plain), rtol=1e-6)


def test_intervals_under_unequal_variance_follow_the_cube_of_a_year():
    chance = np.random.default_rng(2)
    t = chance.integers(12, size=600) + 0.5
    y = t + chance.normal(size=600) * np.exp(t / 6 + np.sin(t / 2))
    widths = []
    for data in ({"t": t, "y": y}, {"t": t + 2015, "y": y}):
        found = bh.fit("y ~ t + I(t**2) + I(t**3)", data).predict(data)
        widths.append(found["upper"] - found["lower"])
    # The cubes of years keep eight digits of what a parabola leaves of them.
    assert_allclose(*widths, rtol=1e-6)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_far_rows_of_another_column_are_neither_separated_nor_inestimable(seed, dtype):
    """Only the shifted rows are separated, as e - 0.3 a is 0 in all others."""
    chance = np.random.default_rng(seed)
    a, z = chance.normal(size=400), chance.lognormal(sigma=4, size=400)
    is_shifted = chance.random(400) < 0.1
    y = (chance.logistic(size=400) < z - 1) & ~is_shifted
    data = pl.DataFrame({"a": a.astype(dtype), "e": (0.3 * a + is_shifted).astype(dtype), "z": z})
    fit = bh.fit("y ~ a + z + e", data.with_columns(y=y), family="binomial")
    assert fit.model.estimate.separated == is_shifted.sum()
    assert np.isnan(fit.predict(data)["prediction"].to_numpy()).tolist() == is_shifted.tolist()


@pytest.mark.parametrize("unit", [1e-16, 1e6])
@pytest.mark.parametrize(("terms", "seen", "origin", "dtype"), CURVES)
def test_what_is_estimable_does_not_depend_on_the_weights_unit(unit, terms, seen, origin, dtype):
    data = table(seen, origin, dtype).with_columns(w=unit * (1 + pl.col("g")))
    a, t = np.repeat(list("abc"), 6), np.tile(np.arange(6), 3)
    new = pl.DataFrame({"a": a, "t": t + origin + 0.5})
    found = bh.ols(f"y ~ {terms}", data, weights="w").predict(new)["prediction"].to_numpy()
    assert np.isnan(found).tolist() == ((a == "c") & ~np.isin(t, seen)).tolist()


@pytest.mark.parametrize("unit", [1e-20, 1e20])
@pytest.mark.parametrize("model", ["least squares", "poisson", "mixed"])
@pytest.mark.parametrize("terms", ["t * a", "0 + a + t + t:a"])
def test_nor_does_it_in_other_models_or_for_held_out_rows(unit, model, terms):
    tail, options = MODELS[model]
    options = options and {**options, "vcov": "HC1"}
    data = table([2], 2015).with_columns(w=unit * (1 + pl.col("g")))
    fit = bh.fit(f"y ~ {terms} {tail}", data, weights="w", **options)
    a, t = np.repeat(list("abc"), 6), np.tile(np.arange(6), 3)
    found = fit.predict(pl.DataFrame({"a": a, "t": t + 2015.5, "g": 1}))["prediction"]
    assert np.isnan(found.to_numpy()).tolist() == ((a == "c") & (t != 2)).tolist()
    # Only this row gives its group a slope, so it alone has no prediction when it is held out.
    data = pl.concat([data, data.filter(a="c")[:1].with_columns(t=2019.5)])
    held = bh.validate(f"y ~ {terms} {tail}", data, weights="w", folds=3, **options)
    assert held.to_dict()["n_unpredicted"] == 1
