import tracemalloc
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh

RNG = np.random.default_rng(5)
TABLE = pl.DataFrame(
    {
        "y": RNG.normal(10, 1, 40),
        "x": RNG.uniform(1, 9, 40),
        "z": RNG.uniform(1, 9, 40),
        "g": list("abcd") * 10,
        "w": RNG.uniform(1, 2, 40),
    }
)


def changed(table=TABLE, **cells):
    for name, (rows, value) in cells.items():
        table = table.with_columns(table[name].clone().scatter(rows, value))
    return table


def notes(fit):
    return {note.code: note.message for note in fit.notes}


def least_squares(y, *columns):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), *columns]), np.asarray(y))[0]


@pytest.mark.parametrize("length", [100, 3])
def test_dropped_rows_and_erased_levels_are_named(length, small_blocks):
    table = changed(x=(list(range(0, 40, 4)), None), y=([1], None))
    fit = bh.ols("y ~ x + g", small_blocks(table, length))
    assert (
        "11 of 40 rows were dropped for gaps in x (10), y (1): rows 1, 2, 5,"
        in notes(fit)["rows_dropped"]
    )
    assert "g = a" in notes(fit)["levels_lost"]
    assert list(fit.coefficients["term"]) == ["Intercept", "x", "g[T.c]", "g[T.d]"]


@pytest.mark.parametrize(
    "term", ["I(x > 5)", "I(x ** 0)", "exp(-x)", "C(I(x > 5))", "x:g", "I(not x > 5)"]
)
def test_a_gap_stays_a_gap_inside_any_expression(term):
    assert bh.ols(f"y ~ {term}", changed(x=([3, 4], None))).statistics.nobs == 38


def test_a_row_that_is_dropped_anyway_cannot_be_outside_a_domain():
    assert bh.ols("y ~ log(x)", changed(x=([3], 0), y=([3], None))).statistics.nobs == 39


def test_zero_weights_are_no_observations():
    fit = bh.ols("y ~ x", changed(w=([0, 1], 0)), weights="w")
    assert fit.statistics.df_resid == 36
    assert "2 rows have weight zero" in notes(fit)["zero_weights"]


def test_impute_uses_the_median_and_mode_of_rows_with_a_response():
    table = changed(x=([0, 1], None), g=([2, 3, 4], None), y=([39], None))
    fit = bh.ols("y ~ x + g", table, missing="impute")
    rows = table.drop_nulls("y")
    x, g = rows["x"].fill_null(rows["x"].median()), rows["g"].fill_null("b")
    assert_allclose(
        fit.coefficients["estimate"], least_squares(rows["y"], x, *(g == c for c in "bcd"))
    )
    assert "biases" in notes(fit)["imputed"]
    both = fit.predict({"x": [None, rows["x"].median()], "g": [None, "b"]})["prediction"]
    assert both[0] == both[1]


def test_standardize_scales_after_the_transform_and_before_the_interaction():
    x, z = ((v - v.mean()) / v.std() for v in (TABLE["x"], TABLE["z"].log()))
    fit = bh.ols("y ~ x * log(z)", TABLE, standardize=True)
    assert_allclose(fit.coefficients["estimate"], least_squares(TABLE["y"], x, z, x * z))


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("x > 3", pl.col("x") > 3),
        (
            'g != "a" and not (x > 7 or z < 2)',
            (pl.col("g") != "a") & (pl.col("x") <= 7) & (pl.col("z") >= 2),
        ),
        (
            "g in ('a', 'b') | z / x >= 2",
            pl.col("g").is_in(["a", "b"]) | (pl.col("z") / pl.col("x") >= 2),
        ),
        ('g not in ["c"] & g = "a"', pl.col("g") == "a"),
    ],
)
def test_the_row_filter_keeps_what_meets_it(where, kept):
    table = changed(z=([0, 1], None))
    rows = table.filter(kept)
    fit = bh.ols("y ~ x", table, where=where)
    assert_allclose(fit.coefficients["estimate"], least_squares(rows["y"], rows["x"]))
    assert f"left out {40 - len(rows)} of 40" in notes(fit)["rows_filtered"]


def test_dates_are_a_trend_in_days_and_their_parts_are_factors():
    moments = [datetime(1969, 12, 1) + timedelta(hours=29 * i + i % 2) for i in range(400)]
    table = pl.DataFrame({"t": moments, "y": RNG.normal(size=400)})
    days = (table["t"] - datetime(1970, 1, 1)).dt.total_seconds() / 86400
    assert_allclose(
        bh.ols("y ~ t", table).coefficients["estimate"], least_squares(table["y"], days)
    )
    for part in ("year", "month", "weekday", "hour"):
        values = getattr(table["t"].dt, part)()
        dummies = [values == level for level in values.unique().sort()[1:]]
        fit = bh.ols(f"y ~ {part}(t)", table)
        assert_allclose(fit.coefficients["estimate"], least_squares(table["y"], *dummies))
    assert bh.ols("y ~ weekday(t)", table).coefficients["term"][1] == "weekday(t)[T.Tue]"
    late = bh.ols("y ~ t", table, where='t >= "1970-06-01"')
    assert late.statistics.nobs == (table["t"] >= datetime(1970, 6, 1)).sum()


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([10.0, 2.0, -1.5], ["2", "10"]),
        ([2**60 + 1, 2**60, 5], [str(2**60), str(2**60 + 1)]),
        (["b", "B", "가"], None),
        (pd.Categorical(["low", "mid", "high"], ["mid", "low", "high"]), ["low", "high"]),
        (np.array([0.1, 0.2, 0.3], dtype="float32"), ["0.2", "0.3"]),
    ],
)
def test_levels_are_ordered_and_labelled_plainly(values, levels):
    table = pd.DataFrame({"g": values}).iloc[[0, 1, 2] * 4].assign(y=RNG.normal(size=12))
    terms = bh.ols("y ~ C(g)", table, case="keep").coefficients["term"]
    assert list(terms)[1:] == [f"C(g)[T.{level}]" for level in levels or ["b", "가"]]


@pytest.mark.parametrize(
    ("formula", "table", "options", "words"),
    [
        ("log(y) ~ x", changed(y=([6], 0)), {}, ["log(y)", "y = 0", "row 7", "log1p"]),
        ("y ~ I(1 / x)", changed(x=([6], 0)), {}, ["x = 0", "row 7"]),
        ("y ~ x", changed(x=([6], float("-inf"))), {}, ["'x'", "-inf", "row 7"]),
        ("y ~ x", changed(w=([6], -1.5)), {"weights": "w"}, ["'w'", "-1.5"]),
        ("y ~ x", changed(x=([6], None)), {"missing": "error"}, ["'x'", "row 7"]),
        ("y ~ x * z", TABLE[:4], {}, ["4 rows", "4 coefficients"]),
        ("y ~ x", changed(x=(list(range(40)), None)), {}, ["No row", "x (40)"]),
        ("y ~ poly(x, 2) + g", TABLE, {"where": "x > 99"}, ["No row", "filter"]),
        ("y ~ x", TABLE[:0], {}, ["row"]),
        ("y ~ x - 1", TABLE, {"standardize": True}, ["intercept"]),
        ("y ~ x + x:z", TABLE, {"standardize": True}, ["lacks z"]),
        ("y ~ C(x)", TABLE, {}, ["identifier"]),
        ("y ~ C(g, ref='e')", TABLE, {}, ["'e'", "a, b, c, d"]),
        ("y ~ poly(I(x > 5), 2)", TABLE, {}, ["distinct"]),
        ("g ~ x", TABLE, {}, ["response g"]),
        ("y ~ log(g)", TABLE, {}, ["text"]),
        ("y ~ month(x)", TABLE, {}, ["date"]),
        ("y ~ x", TABLE, {"where": "x + 1"}, ["row filter", "true or false"]),
        ("y ~ x", TABLE, {"where": "x == 'a'"}, ["cannot be compared"]),
        ("y ~ x", TABLE, {"where": "scale(x) < 2"}, ["row filter", "scale(x)"]),
        ("y ~ x", TABLE, {"weights": "ww"}, ["Did you mean w"]),
        ("y ~ x", TABLE, {"level": 95}, ["0.95"]),
        ("y ~ x", TABLE, {"vcov": "HC9"}, ["HC3"]),
        ("y ~ x", TABLE, {"vcov": "HC3", "cluster": "g"}, ["either"]),
        ("y ~ x", TABLE, {"weight": "w"}, ["weights"]),
        ("y ~ I(x * 1e200)", TABLE, {}, ["units"]),
        ("y ~ scale(x * 1e200)", TABLE, {}, ["units"]),
        ("y ~ I(x * 1e200)", TABLE, {"standardize": True}, ["units"]),
        ("y ~ I(x * 1e-200)", TABLE, {}, ["units"]),
    ],
)
def test_refusals_name_the_cause(formula, table, options, words):
    with pytest.raises(bh.BetahatError) as refusal:
        bh.ols(formula, table, **options)
    assert [word for word in words if word not in str(refusal.value)] == []


def test_a_design_past_the_limit_is_refused_before_its_memory_is_taken():
    rows = np.arange(60_000)
    table = pl.DataFrame({"y": rows % 7, "a": rows % 200, "b": rows // 300, "id": rows})
    tracemalloc.start()
    for formula in ("y ~ C(a) * C(b)", "y ~ C(id)"):
        with pytest.raises(bh.BetahatError, match="10,000"):
            bh.ols(formula, table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_a_fit_makes_no_second_copy_of_the_table():
    table = pl.DataFrame({f"x{i}": RNG.normal(size=1_500_000) for i in range(12)})
    tracemalloc.start()
    bh.ols("x0 ~ .", table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.estimated_size() / 3


def test_a_robust_error_that_is_only_rounding_is_withheld_with_a_note():
    fit = bh.ols("y ~ g", TABLE, cluster="g")
    assert fit.coefficients["std_error"].null_count() == 4
    assert "g[T.b]" in notes(fit)["no_robust_error"]


def test_too_few_rows_for_a_text_column_names_it_and_its_remedy():
    data = {"age": ["21세", "22세", "23세", "24세"], "y": [1, 3, 4, 7]}
    with pytest.raises(bh.BetahatError, match=r"text column.*: age\..*strip"):
        bh.ols("y ~ age", data)
    assert bh.ols("y ~ age", data, strip="세").coefficients["estimate"][1] == pytest.approx(1.9)


def test_korean_years_are_numbers_that_keep_their_spelling_as_levels():
    data = {"연도": ["2001년", "2002년", "2003년", "2004년"] * 2, "y": [1, 3, 4, 7] * 2}
    fit = bh.ols("y ~ 연도", data)
    assert fit.coefficients["estimate"][1] == pytest.approx(1.9)
    assert fit.forecast(horizon=1).to_dict()["predictions"][0]["연도"] == 2005
    assert fit.predict({"연도": ["2005년"]})["prediction"][0] == pytest.approx(8.5)
    assert bh.ols("y ~ C(연도, ref='2002년')", data).coefficients["estimate"][0] == pytest.approx(3)
    assert bh.ols("y ~ 1", data, where="연도 == '2004년'").statistics.nobs == 2
    for levels in (["2001년", "2002년", "2003년", "그 이후"], ["1년", "2년", "3년", "4년"]):
        assert len(bh.ols("y ~ 연도", data | {"연도": levels * 2}).coefficients) == 4
