"""Separated rows are found exactly, and the other coefficients are those of the other rows."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import betahat as bh


def separation(fit):
    return next((note for note in fit.notes if note.code == "separation"), None)


def assert_limits(fit, others, terms):
    for key in ("estimate", "std_error"):
        found, expected = (
            f.coefficients.filter(pl.col("term").is_in(terms)) for f in (fit, others)
        )
        assert_allclose(found[key], expected[key], rtol=1e-10)
    assert_allclose(fit.statistics.deviance, others.statistics.deviance, rtol=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {"family": "binomial"},
        {"family": "binomial", "link": "probit", "vcov": "HC0"},
        {"family": "binomial", "link": "cloglog", "weights": "w"},
        {"family": "poisson"},
        {"family": "negbin"},
    ],
    ids=lambda options: "-".join(options.values()),
)
@pytest.mark.parametrize("level", ["a", "c"])
def test_a_level_without_events_has_no_estimate(table, options, level):
    response = "yes" if options["family"] == "binomial" else "count"
    data = table.with_columns(y=pl.when(pl.col("g") == level).then(0).otherwise(response))
    fit = bh.fit("y ~ x + g", data, **options)
    assert_limits(fit, bh.fit("y ~ x + g", data.filter(pl.col("g") != level), **options), ["x"])
    # Without its reference, no level can be compared with anything.
    unbounded = ("Intercept", "g[T.b]", "g[T.c]") if level == "a" else ("g[T.c]",)
    assert separation(fit).about == unbounded
    assert tuple(fit.coefficients.filter(pl.col("estimate").is_null())["term"]) == unbounded
    assert ("firth" in separation(fit).message) == (response == "yes")
    assert "aliased" not in [note.code for note in fit.notes]
    assert (fit.statistics.nobs, fit.statistics.df_resid) == (160, 156)
    assert (fit.fitted.filter(data["g"] == level) == 0).all()


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-9, 0), (1e9, 0), (60, 1.7e9)])
def test_ties_on_a_threshold_are_the_rows_that_remain(table, unit, origin):
    dose = pl.col("w") - 2
    y = pl.when(dose == 0).then("yes").otherwise((dose > 0).cast(int))
    data = table.with_columns(y=y, dose=dose * unit + origin)
    fit = bh.fit("y ~ dose + x", data, family="binomial")
    assert_limits(fit, bh.fit("y ~ x", data.filter(w=2), family="binomial"), ["x"])
    assert "dose" in separation(fit).about


def test_a_combination_separates_where_no_column_does(table):
    gap = pl.col("w") - pl.col("site") % 4
    data = table.with_columns(
        v=pl.col("site") % 4, y=pl.when(gap == 1).then("yes").otherwise((gap > 1).cast(int))
    )
    fit = bh.fit("y ~ w + v + x", data, family="binomial")
    assert_limits(fit, bh.fit("y ~ v + x", data.filter(gap == 1), family="binomial"), ["x"])
    assert separation(fit).about == ("Intercept", "w", "v")


def test_complete_separation_is_refused_by_its_column(table):
    data = table.with_columns(y=pl.col("z") > 4)
    with pytest.raises(bh.BetahatError, match=r"perfectly from z,.*firth"):
        bh.fit("y ~ x + z + g", data, family="binomial")
    assert (
        bh.fit("y ~ x + z + g", data, family="binomial", firth=True).coefficients["estimate"][2] > 1
    )


def test_extreme_rows_that_overlap_are_no_separation(table):
    far = pl.DataFrame({"x": [25.0, -25.0], "g": ["d", "d"], "yes": [1, 0]})
    fit = bh.fit("yes ~ x + g", pl.concat([table[far.columns], far]), family="binomial")
    assert separation(fit) is None
    assert fit.coefficients["estimate"].is_finite().all()


@pytest.mark.parametrize("length", [11, 50_000])
def test_streamed_rows_separate_as_held_ones_do(table, small_blocks, length):
    data = pl.concat([table] * (1 if length < 100 else 300))
    fit = bh.fit("rare ~ x + g", small_blocks(data, length), family="binomial")
    assert_limits(
        fit, bh.fit("rare ~ x + g", data.filter(pl.col("g") != "a"), family="binomial"), ["x"]
    )


def test_a_fit_without_separation_never_looks_for_it(table, monkeypatch):
    monkeypatch.delattr("betahat.estimators.glm.maximum.find_separation")
    for family, response in (("binomial", "yes"), ("poisson", "count")):
        assert separation(bh.fit(f"{response} ~ x * g + z", table, family=family)) is None


def separated_rows(x, sides):
    """By one linear program over all rows."""
    n, k = x.shape
    moving, fixed = (x * sides[:, None])[sides != 0], x[sides == 0]
    m = len(moving)
    equal = (np.hstack([fixed, np.zeros((n - m, m))]), np.zeros(n - m)) if m < n else (None, None)
    bounds = [(None, None)] * k + [(0, 1)] * m
    costs, below = np.r_[np.zeros(k), -np.ones(m)], np.hstack([-moving, np.eye(m)])
    found = np.zeros(n, dtype=bool)
    found[sides != 0] = linprog(costs, below, np.zeros(m), *equal, bounds).x[k:] > 0.5
    return found


@pytest.mark.parametrize("seed", range(40))
def test_the_rows_are_those_that_a_linear_program_finds(seed):
    random = np.random.default_rng(seed)
    n, k, is_count = random.integers(12, 60), random.integers(2, 7), seed % 3 == 0
    x = random.integers(-1, 2, (n, k)) * (random.random((n, k)) < random.uniform(0.2, 1))
    x = np.column_stack([np.ones(n), x, random.normal(size=n).round(1)])
    predictor = x @ random.normal(size=k + 2) * (0.8 if is_count else 1.5) - is_count
    y = random.poisson(np.exp(predictor)) if is_count else predictor + random.logistic(size=n) > 0
    expected = separated_rows(x, -1.0 * (y == 0) if is_count else 2.0 * y - 1)
    options = {"family": "poisson"} if is_count else {"family": "binomial"}
    options |= {"link": ("logit", "probit", "cloglog")[seed // 3 % 3]} if not is_count else {}
    rest = x[~expected]
    rank = np.linalg.matrix_rank(rest) if len(rest) else 0
    has_slope = any(
        rank and np.linalg.matrix_rank(np.delete(rest, j, 1)) < rank for j in range(1, k + 2)
    )
    if not has_slope:
        with pytest.raises(bh.BetahatError, match=r"Separation|in all rows"):
            bh.fit(y * 1, x[:, 1:], **options)
        return
    model = bh.fit(y * 1, x[:, 1:], **options).model
    (weights,) = model.reduce(lambda rows: [rows.regressors.weights])
    assert ((weights == 0) == expected).all()
