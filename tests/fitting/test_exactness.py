"""Digits against exact rational arithmetic on the same doubles."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import betahat as bh


def exact(x, y, w=None):
    """Coefficients and standard errors, by Gauss-Jordan on the normal equations."""
    rows = np.array([[Fraction(v) for v in row] for row in np.column_stack([x, y]).tolist()])
    weights = np.array([Fraction(v) for v in (np.ones(len(y)) if w is None else w).tolist()])
    gram, k = (rows.T * weights) @ rows, x.shape[1]
    table = np.hstack([gram[:k], np.eye(k, dtype=int).astype(object)])
    for j in range(k):
        table[j] = table[j] / table[j, j]
        for i in set(range(k)) - {j}:
            table[i] = table[i] - table[i, j] * table[j]
    variance = (gram[k, k] - gram[k, :k] @ table[:, k]) / (len(y) - k)
    return table[:, k].astype(float), np.sqrt(
        (table[:, k + 1 :].diagonal() * variance).astype(float)
    )


def problems():
    rng = np.random.default_rng(3)
    n = 60
    noise, t = rng.normal(size=n), np.arange(n, dtype=float)
    base = rng.normal(size=(n, 3))
    near = base[:, :1] + 1e-6 * base
    powers = np.vander(t / 3 + 1, 8, increasing=True)[:, 1:]
    return {
        "plain": (base, base @ [1, 2, 3] + 5 + noise),
        "near twins": (near, near @ [1, 2, 3] + noise),
        "powers, large residuals": (powers, powers.sum(axis=1) + 1e7 * noise),
        "powers, small residuals": (powers, powers.sum(axis=1) + 1e-2 * noise),
        "unix seconds": (1767225600 + 3 * t[:, None], 20 + t / 10 + noise),
        "nearly perfect": (base, base @ [1, 2, 3] + 5 + 1e-9 * noise),
        "small intercept, large means": (base + 1e4, (base + 1e4) @ [1, 2, 3] + 0.3 + noise / 1e4),
        "mixed units": (base * [1e-12, 1, 1e12], base @ [1, 2, 3] + 5 + noise),
    }


@pytest.mark.parametrize("name", problems())
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("length", [1000, 7])
def test_thirteen_digits_in_every_coefficient(name, weighted, intercept, length, small_blocks):
    x, y = problems()[name]
    w = np.random.default_rng(0).uniform(0.1, 5, len(y))
    table = pl.DataFrame(x).with_columns(y=y, w=w)
    formula = f"y ~ . {'' if weighted else '- w'} {'' if intercept else '- 1'}"
    fit = bh.ols(formula, small_blocks(table, length), weights="w" if weighted else None)
    design = np.column_stack([np.ones(len(y)), x]) if intercept else x
    estimates, errors = exact(design, y, w if weighted else None)
    assert_allclose(fit.coefficients["estimate"], estimates, rtol=1e-13)
    # A standard error comes from R, whose error grows with the condition number.
    condition = np.linalg.cond(design / np.linalg.norm(design, axis=0))
    assert_allclose(fit.coefficients["std_error"], errors, rtol=max(1e-12, 2e-15 * condition))


def test_a_wide_factor_is_exact_beside_columns_that_are_nearly_twins():
    rng = np.random.default_rng(1)
    g, a = np.arange(120) % 12, rng.normal(size=120) + 1000
    b, y = a + 1e-5 * rng.normal(size=120), rng.normal(size=120) + g
    table = pl.DataFrame({"y": y, "g": g, "a": a, "b": b})
    dummies = np.eye(12)[g][:, 1:]
    design = np.column_stack([np.ones(120), dummies, a, b, dummies * a[:, None]])
    fit = bh.ols("y ~ C(g) * a + b", table)
    assert_allclose(fit.coefficients["estimate"], exact(design, y)[0], rtol=1e-13)


def test_whole_powers_of_whole_numbers_give_their_coefficients_back():
    x = np.arange(21)
    # Sixth differences are orthogonal to every polynomial of degree five.
    residuals = np.convolve(np.arange(15) % 4 * 1e6, [1, -6, 15, -20, 15, -6, 1])
    table = pl.DataFrame({"x": x, "y": sum(x**p for p in range(6)) + residuals})
    fit = bh.ols("y ~ x + I(x^2) + I(x^3) + I(x^4) + I(x^5)", table)
    assert_allclose(fit.coefficients["estimate"], 1, rtol=1e-14)


def sample(n=200):
    rng = np.random.default_rng(2)
    x, z, g = rng.normal(50, 4, n), rng.uniform(1, 9, n), rng.integers(0, 9, n)
    z[::13] = np.nan
    return pl.DataFrame({"y": x + g + rng.normal(size=n), "x": x, "z": z, "g": g})


@given(seed=st.integers(0, 1000), length=st.integers(3, 200))
def test_row_order_and_block_size_do_not_matter(small_blocks, seed, length):
    formula, table = "y ~ poly(x, 2) + bs(z, df=4) + C(g)", sample()
    shuffled = small_blocks(table.sample(fraction=1, shuffle=True, seed=seed), length)
    ours, whole = bh.ols(formula, shuffled).coefficients, bh.ols(formula, table).coefficients
    assert_allclose(ours[:, 1:3], whole[:, 1:3], rtol=1e-10)


@given(powers=st.tuples(*[st.integers(-100, 100)] * 3))
def test_units_do_not_matter(powers):
    table = sample()
    scaled = table.with_columns(
        pl.col(n) * 10.0 ** (p / 2) for n, p in zip("yxz", powers, strict=True)
    )
    ours, plain = (bh.ols("y ~ x * z + C(g)", data) for data in (scaled, table))
    assert_allclose(ours.coefficients["t_value"], plain.coefficients["t_value"], rtol=1e-10)
    assert [note.code for note in ours.notes] == [note.code for note in plain.notes]


def test_the_thread_count_changes_no_digit(small_blocks, monkeypatch):
    results = []
    for count in (1, 2, 5):
        monkeypatch.setattr("betahat.parallel.thread_count", lambda count=count: count)
        results.append(bh.ols("y ~ x * z + C(g)", small_blocks(sample(), 9)).coefficients[:, 1:])
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])


def aliased(formula, **columns):
    fit = bh.ols(formula, pl.DataFrame(columns))
    return list(fit.coefficients.filter(pl.col("estimate").is_null())["term"]), fit


@pytest.mark.parametrize("n", [30, 300_000])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_rounded_sum_or_difference_is_aliased(n, dtype):
    rng = np.random.default_rng(n)
    revenue = rng.uniform(1e3, 2e3, n).round(2) * (1000 if dtype is np.float64 else 1)
    profit = rng.uniform(1, 50, n).round(2)
    columns = {"revenue": revenue, "cost": (revenue - profit).round(2), "profit": profit}
    columns = {name: values.astype(dtype) for name, values in columns.items()}
    names, fit = aliased("y ~ .", y=rng.normal(size=n), **columns, x=rng.normal(size=n))
    assert names == ["profit"]
    assert "profit repeats revenue, cost," in next(
        n.message for n in fit.notes if n.code == "aliased"
    )


@pytest.mark.parametrize(("years", "degree"), [(3, 2), (20, 3)])
def test_the_powers_of_a_year_in_single_precision_are_not_aliased(years, degree):
    """Stata stores a year so by default."""
    rng = np.random.default_rng(0)
    year, y = 2000.0 + rng.integers(years, size=60), rng.normal(size=60)
    formula = "y ~ year" + "".join(f" + I(year**{power})" for power in range(2, degree + 1))
    fit = bh.ols(formula, {"year": year.astype(np.float32), "y": y})
    expected, _ = exact(np.vander(year, degree + 1, increasing=True), y)
    assert_allclose(fit.coefficients["estimate"], expected, rtol=1e-12)


def test_many_aliased_columns_leave_the_fit_of_the_others():
    rng = np.random.default_rng(4)
    fine = rng.integers(0, 60, 900)
    columns = {"y": rng.normal(size=900), "fine": fine, "coarse": fine // 3, "size": np.sqrt(fine)}
    names, fit = aliased("y ~ C(fine) + C(coarse) + size", **columns)
    assert len(names) == 20
    means = np.bincount(fine, columns["y"]) / np.bincount(fine)
    assert_allclose(fit.fitted, means[fine], atol=1e-13)
    assert fit.predict(pl.DataFrame(columns))["flag"].null_count() == 900
    off = {"fine": [3, 3, 3], "coarse": [1, 2, 1], "size": [3**0.5, 3**0.5, 2.0]}
    assert list(fit.predict(off)["flag"]) == [None, "inestimable", "inestimable"]


def test_a_column_that_varies_only_by_rounding_is_constant():
    x = np.where(np.arange(20) % 2, 0.3, 0.1 + 0.2)
    names, fit = aliased("y ~ x", y=np.arange(20.0), x=x)
    assert names == ["x"]
    assert "same in all rows" in fit.notes[0].message


@pytest.mark.parametrize("y", [lambda x: 0.1 + 0.3 * x, lambda x: 0 * x + 2.7, lambda x: 0 * x])
def test_a_perfect_fit_has_a_note_and_no_tests(y):
    x = np.arange(25) / 7
    result = bh.ols("y ~ x", pl.DataFrame({"x": x, "y": y(x)})).to_dict()
    assert [note["code"] for note in result["notes"]] == ["perfect_fit"]
    assert [c["p_value"] for c in result["coefficients"]] == [None, None]
    assert_allclose(result["coefficients"][0]["estimate"], y(0.0), atol=1e-15)


@pytest.mark.parametrize("formula", ["x + C(g) + C(h)", "C(g) + x", "0 + C(g) + x", "C(g) + z + x"])
@pytest.mark.parametrize("rare", [False, True])
def test_hundreds_of_levels_give_the_slope_and_error_within_them(formula, rare):
    """By Frisch and Waugh. `z` is constant within the levels, and so aliased."""
    rng = np.random.default_rng(0)
    g = np.append(0, rng.integers(rare, 600, 12_000))
    h, x = rng.integers(3, size=len(g)), rng.normal(size=len(g)) + g % 5
    y = x + np.sin(g) + rng.normal(size=len(g))
    columns = [x, *[h == 1, h == 2] * ("h" in formula), y]
    within = np.array([c - (np.bincount(g, c) / np.bincount(g))[g] for c in columns]).T
    slopes, (rss,), rank, _ = np.linalg.lstsq(within[:, :-1], within[:, -1])
    variance = np.linalg.inv(within[:, :-1].T @ within[:, :-1])[0, 0] * rss / (len(g) - 600 - rank)
    fit = bh.ols(f"y ~ {formula}", pl.DataFrame({"y": y, "x": x, "g": g, "h": h, "z": g % 7}))
    found = fit.coefficients.filter(pl.col("term") == "x").select("estimate", "std_error").row(0)
    np.testing.assert_allclose(found, [slopes[0], variance**0.5], rtol=1e-12)
    assert fit.influence()["leverage"].sum() == pytest.approx(600 + rank, rel=1e-11)


def test_a_wide_factor_with_a_rare_reference_level_gives_the_differences_of_means():
    """The intercept is then so near the sum of the dummies that the rows are read again."""
    random, levels, each = np.random.default_rng(8), 400, 50
    y = random.normal(size=(levels, each))
    table = {"y": np.r_[3.0, y.ravel()], "g": np.r_[0, np.repeat(np.arange(levels) + 1, each)]}
    found = bh.ols("y ~ C(g)", table).coefficients
    sigma = np.sqrt(y.var(axis=1, ddof=1).mean())
    assert_allclose(found["estimate"], np.r_[3.0, y.mean(axis=1) - 3], rtol=1e-13)
    errors = sigma * np.sqrt(np.r_[1, np.full(levels, 1 + 1 / each)])
    assert_allclose(found["std_error"], errors, rtol=1e-12)


def far_from_zero(origin, rows=90):
    """A time that varies little for its size, beside a factor whose last level has two rows."""
    chance = np.random.default_rng(3)
    x, y = chance.normal(size=(2, rows))
    time, level = chance.integers(6, size=rows) + origin, np.r_[3, 3, np.arange(rows - 2) % 3]
    time[:2] = origin, origin + 3
    return pl.DataFrame({"x": x, "y": y, "time": time, "level": level})


@pytest.mark.parametrize("origin", [2015, 1_000_000])
def test_leverages_keep_their_digits_beside_products_with_a_large_mean(origin):
    data = far_from_zero(origin)
    found = bh.ols("y ~ time * x * C(level)", data).influence()["leverage"].to_numpy()
    t, x = (data["time"] - origin).to_numpy(), data["x"].to_numpy()
    columns, expected = np.column_stack([x**0, t, x, t * x]), np.ones(len(x))
    for level in range(3):
        own = data["level"].to_numpy() == level
        expected[own] = (np.linalg.qr(columns[own])[0] ** 2).sum(axis=1)
    # The products themselves are rounded to this share of their spread.
    assert_allclose(found, expected, rtol=1e-14 * origin)
    assert found[:2].tolist() == [1, 1]


@pytest.mark.parametrize("origin", [2015, 19_000])
def test_a_repeated_column_is_not_blamed_on_the_powers_of_a_year(origin):
    data = far_from_zero(origin).with_columns(copy=(pl.col("level") == 1) * 1.0)
    powers = "time + I(time**2)" + " + I(time**3)" * (origin == 2015)
    fit = bh.ols(f"y ~ {powers} + C(level) + copy", data)
    (note,) = (note for note in fit.notes if note.code == "aliased")
    assert "copy repeats C(level)[T.1], so" in note.message
    assert fit.anova().table["df"].to_list()[:2] == [1, 1]
