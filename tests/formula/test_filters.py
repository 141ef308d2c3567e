"""Each filter's rows are given by a Polars expression, and found again from the fitted mean."""

from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.data.sources import open_source
from betahat.design.upgrade import from_version_1
from betahat.formula import read_formula
from betahat.formula.forms import FORMS, form_of

RNG = np.random.default_rng(3)
TABLE = pl.DataFrame(
    {
        "t": [datetime(2025, 7, 1) + timedelta(hours=6 * i) for i in range(60)],
        "x": RNG.integers(0, 12, 60),
        "g": ["east", "west", "north"] * 20,
        "size": ["few", "2", "3+", "many"] * 15,
        "flag": [True, False] * 30,
        "y": RNG.normal(size=60),
    }
).with_columns(start=pl.lit(date(2025, 7, 2)))
T, X, G = pl.col("t"), pl.col("x"), pl.col("g")
DAY, ROW, FIFTH = T.dt.date(), pl.int_range(1, 61), date(2025, 7, 5)


def assert_keeps(fit, kept):
    rows = TABLE.filter(kept)
    assert fit.statistics.nobs == len(rows)
    assert_allclose(np.asarray(fit.coefficients["estimate"]), rows["y"].mean())


def absent(fit):
    return " ".join(note.message for note in fit.notes if note.code == "value_absent")


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("t <= '2025-07-05'", DAY <= FIFTH),
        ("t < '2025-07-05'", DAY < FIFTH),
        ("t > '2025-07-05'", DAY > FIFTH),
        ("'2025-07-05' >= t", DAY <= FIFTH),
        ("t == '2025-07-05'", DAY == FIFTH),
        ("t != '2025-07-05'", DAY != FIFTH),
        ("t <= '2025-07-05 06:00'", datetime(2025, 7, 5, 6) >= T),
        ("t in ('2025-07-05', '2025-07-01 00:00')", (DAY == FIFTH) | (ROW == 1)),
        ("'2025-07-03' ≤ t ≤ '2025-07-05'", DAY.is_between(date(2025, 7, 3), FIFTH)),
        ("t >= start + 3", DAY >= FIFTH),
        ("t - start < 3", DAY < FIFTH),
        ("6 <= x <= 9", X.is_between(6, 9)),
        ("9 > x ≥ 2 AND g <> 'east'", X.is_between(2, 8) & (G != "east")),
        ("NOT (x ≠ 3 And x > 1) OR g NOT IN ('east',)", (X == 3) | (X <= 1) | (G != "east")),
        ("weekday(t) not in ('Sat', 'Sun')", T.dt.weekday() < 6),
        ("0 < hour(t) < 24", T.dt.hour() > 0),
        ("size != 2", pl.col("size") != "2"),
        ("row() not in (3, 6)", ~ROW.is_in([3, 6])),
        (f"row() in {tuple(range(1, 60, 3))}", ROW % 3 == 1),
        ("row() > 10 and x > 3", (ROW > 10) & (X > 3)),
    ],
)
def test_a_filter_keeps_the_rows_that_it_says(where, kept):
    fit = bh.ols("y ~ 1", TABLE, where=where)
    assert_keeps(fit, kept)
    assert not absent(fit)


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("t >= 2025-07-05", "in quotes"),
        ("t >= 2025/7/5", "in quotes"),
        ("t >= 2025.07.05", "in quotes"),
        ("t >= 7/5/2025", "in quotes"),
        ("t in (2025-07-05, 2025-07-06)", "in quotes"),
        ("x >= 2025-07", "in quotes"),
        ("t >= 2025 - 07 - 05", "cannot be compared"),
        ("t > '05/07/25'", "cannot be compared"),
        ("t > 20250705", "cannot be compared"),
        ("t > -1", "cannot be compared"),
        ("t > x", "cannot be compared"),
        ("t > t - start", "cannot be compared"),
        ("weekday(t) not in ('Saturday', 'Sunday')", '"Sat", "Sun"'),
        ("weekday(t) not in (5, 6)", '"Sat", "Sun"'),
        ("month(t) != 0", "from 1 to 12"),
        ("month(t) >= 202507", "from 1 to 12"),
        ("hour(t) != 24", "from 0 to 23"),
        ("flag != 2", "from 0 to 1"),
        ("g != 1", "holds words"),
        ("g == 1", "holds words"),
        ("g = east", 'in quotes: "east"'),
        ("g == 'East'", 'no row has: g == "East"'),
        ("1 < x > 3", "mixes"),
        ("row(x) > 3", "no argument"),
        ("row() != 'a'", "cannot be compared"),
        ("row_number() > 3", "row()"),
    ],
)
def test_a_filter_that_cannot_mean_what_it_says_is_refused(where, words):
    with pytest.raises(bh.BetahatError) as refusal:
        bh.ols("y ~ 1", TABLE, where=where)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("where", "named"),
    [
        ("g not in ('east', 'West')", 'g == "West".'),
        ("size != 3", "size == 3."),
        ("row() not in (60, 61)", "row() == 61."),
        (f"row() not in {tuple(range(50, 62))}", "row() == 61."),
        ("month(t) in (7, 8)", "month(t) == 8."),
    ],
)
def test_a_value_that_no_row_has_gets_a_note(where, named):
    assert f"no row has: {named}" in absent(bh.ols("y ~ 1", TABLE, where=where))


@pytest.mark.parametrize(
    ("where", "first", "last"),
    [
        ("m <= '2021-06'", 0, 5),
        ("m > '2021Q1' and m != '2022-12'", 3, 22),
        ("'2021-03' <= m < '2022년 1분기'", 2, 11),
        ("m == '2021-06'", 5, 5),
        ("ym >= 202106", 5, 23),
        ("ym in (202112, 202201)", 11, 12),
        ("ym < '2021-06-02'", 0, 5),
        ("day <= '2021-06'", 0, 5),
        ("day <= '2021/6/20'", 0, 5),
        ("day == '2022Q1'", 12, 14),
        ("clock < '09:30'", 0, 8),
        ("clock <= '9:30'", 0, 9),
        ("clock > 9.5", 10, 23),
    ],
)
def test_months_quarters_and_times_are_compared_as_they_are_written(tmp_path, where, first, last):
    months = [(2021 + i // 12, i % 12 + 1) for i in range(24)]
    lines = [
        f"{y}-{m:02},{y}{m:02},{y}-{m:02}-20 13:00,{i:02}:30,{i + noise}"
        for i, (y, m) in enumerate(months)
        for noise in (-1, 1)
    ]
    (tmp_path / "d.csv").write_text("\n".join(["m,ym,day,clock,y", *lines]))
    fit = bh.ols("y ~ 1", tmp_path / "d.csv", where=where)
    assert fit.statistics.nobs == 2 * (last - first + 1)
    assert_allclose(fit.coefficients["estimate"], (first + last) / 2)


def test_row_runs_on_through_several_files(tmp_path):
    paths = [tmp_path / name for name in ("a.csv", "b.csv", "c.csv")]
    for path, part in zip(paths, TABLE.iter_slices(20), strict=True):
        part.write_csv(path)
    fit = bh.ols("y ~ 1", paths, where="row() not in (3, 21, 60) and x != 99")
    assert_keeps(fit, ~ROW.is_in([3, 21, 60]))
    assert "no row has: x == 99." in absent(fit)


@pytest.mark.parametrize(
    ("index", "values"),
    [
        (range(60), "2, 5"),
        (range(160, 100, -1), "158, 155"),
        ([f"job {i}" for i in range(1, 61)], "'job 3', 'job 6'"),
        (pd.date_range("2020-01-01", periods=60, tz="Asia/Seoul"), "'2020-01-03', '2020-01-06'"),
        (pd.MultiIndex.from_product([[1, 2], range(30)]), "'(1, 2)', '(1, 5)'"),
    ],
)
def test_row_is_the_index_of_a_pandas_table(index, values):
    table = pd.DataFrame({"y": TABLE["y"].to_numpy()}, index=index)
    assert_keeps(bh.ols("y ~ 1", table, where=f"row() not in ({values})"), ~ROW.is_in([3, 6]))


def test_row_leaves_out_all_that_a_row_with_a_frequency_stands_for():
    table = {"y": [1.0, 2.0, 4.0, 8.0], "n": [2, 3, 1, 2]}
    fit = bh.ols("y ~ 1", table, frequency="n", where="row() != 2")
    assert_allclose(fit.coefficients["estimate"], (2 * 1 + 4 + 2 * 8) / 5)


def test_a_group_keeps_the_row_numbers_of_the_whole_table():
    fits = bh.ols_by("y ~ 1", TABLE, by="size", where="row() not in (3, 6) and size != 1")
    assert_keeps(fits.fit("3+"), (pl.col("size") == "3+") & (ROW != 3))
    assert not absent(fits.fit("3+"))


def test_a_saved_model_with_row_finds_its_rows_again_and_predicts_any(tmp_path):
    bh.ols("y ~ x", TABLE, where="row() > 10").save(tmp_path / "model.json")
    assert len(bh.load(tmp_path / "model.json", data=TABLE).residuals) == 50
    assert bh.load(tmp_path / "model.json").predict(TABLE)["prediction"].null_count() == 0


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ("factor(x)", "C(x)"),
        ("as.factor(g)", "C(g)"),
        ("LOG(x)", "log(x)"),
        ("ns(x, 3)", "bs(x, df=5)"),
        ("I(x * row())", "only in the row filter"),
        ("I(weekday(t) == 'Sunday')", '"Sun"'),
        ("log()", "one argument"),
    ],
)
def test_a_misnamed_or_misplaced_function_says_what_to_write(right, words):
    with pytest.raises(bh.BetahatError) as refusal:
        bh.ols(f"y ~ {right}", TABLE)
    assert words in str(refusal.value)


def test_each_form_of_the_page_is_recognized_in_what_it_writes():
    def form(text):
        return form_of(read_formula(f"y ~ {text}", ("y", "x")).variables[0].expression)

    assert [form(entry["template"].format("x")) for entry in FORMS.values()] == list(FORMS)
    assert [form("poly(x, 3)"), form("log(x + 1)"), form("C(x, ref=2)")] == [None, None, "category"]


# The rows that betahat 0.1.0 keeps under each filter.
MIDNIGHT = datetime(2025, 7, 5)
VERSION_1 = [
    ("t <= '2025-07-05'", T <= MIDNIGHT),
    ("'2025-07-05' < t & x > 2", (T > MIDNIGHT) & (X > 2)),
    ("t not in ('2025-07-05', '2025-07-01 06:00')", (T != MIDNIGHT) & (ROW != 2)),
    ("not (t = '2025-07-05')", T != MIDNIGHT),
    ("x > 2 and t >= 2025-07-05", X > 2),
    ("x > 2 and t >= (2025/07/05)", X > 2),
    ("x < 2025-07-05 and t > x", ROW > 0),
    ("weekday(t) not in ('Saturday', 'Sun')", T.dt.weekday() != 7),
    ("weekday(t) not in (5, 6)", ROW > 0),
    ("'Sunday' == weekday(t) or x > 2", X > 2),
    ("month(t) in (7, 13) and hour(t) < 600 and (x > 2) != 2", ROW > 0),
    ("g != 1 and size != 2", pl.col("size") != "2"),
]


@pytest.mark.parametrize(("where", "kept"), VERSION_1)
def test_a_filter_of_version_1_keeps_the_rows_that_it_kept(where, kept):
    source = open_source(TABLE)
    upgraded = from_version_1(where, source.names, source.column)
    assert_keeps(bh.ols("y ~ 1", TABLE, where=upgraded), kept)


def test_terms_that_differed_in_version_1_still_differ():
    source = open_source(TABLE)
    old = "y ~ x:I(weekday(t) == 'Saturday') + x:I(weekday(t) == 'Sunday')"
    new = from_version_1(old, source.names, source.column)
    assert len(read_formula(new, tuple(source.names)).terms) == 2


def test_a_model_file_of_version_1_keeps_its_rows_and_its_terms():
    """Written by betahat 0.1.0, for TABLE. It compares with '2025-07-05' in two terms, and its
    filter has t <= '2025-07-12', an unquoted date and 'Saturday'."""
    fit = bh.load(Path(__file__).with_name("filtered-version-1.json"), data=TABLE)
    rows = TABLE.filter(datetime(2025, 7, 12) >= T)
    late = (rows["t"] > MIDNIGHT).to_numpy()
    product = late * rows["x"].to_numpy()
    x = np.column_stack([np.ones(len(rows)), late, product - product.mean()])
    fitted = x @ np.linalg.lstsq(x, rows["y"].to_numpy())[0]
    assert_allclose(fit.residuals, rows["y"] - fitted, atol=1e-12)
    assert_allclose(fit.predict(rows)["prediction"], fitted, atol=1e-12)
    assert fit.coefficients["term"][1] == "I(t > '2025-07-05')[T.True]"


@pytest.mark.parametrize(
    "text", [" x >  2", "t >= '2025-07-05'", "g != '2025-07-05'", "t > 5", "x >", "y ~ bs(x, g=5)"]
)
def test_other_text_of_version_1_stays_as_it_was_typed(text):
    source = open_source(TABLE)
    assert from_version_1(text, source.names, source.column) == text
