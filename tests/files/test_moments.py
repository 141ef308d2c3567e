"""Months, quarters, clock times and two-digit years."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.data.blocks import Kind
from betahat.errors import DataError


def days(*dates):
    return [(date(*each) - date(1970, 1, 1)).days for each in dates]


@pytest.mark.parametrize(
    ("cell", "month"),
    [
        *((cell, 6) for cell in ("2021-06", "2021/6", "2021. 06", "2021. 6.", "2021.06.")),
        *((cell, 6) for cell in ("2021년 6월", "2021년06월", "21년 6월", "2021.06월", "2021M06")),
        *((cell, 6) for cell in ("2021m6", "Jun 2021", "June, 2021", "Jun-21", "2021 JUN")),
        *((cell, 6) for cell in ("06/2021", "2021-M06", "Jun '21")),
        *((cell, 7) for cell in ("2021Q3", "2021-Q3", "2021 q3", "Q3 2021", "3Q21", "3 Q 2021")),
        *((cell, 7) for cell in ("2021. 3/4", "2021.3/4", "2021년 3분기", "2021년 3/4분기")),
        *((cell, 7) for cell in ("2021.3Q", "2021 하반기", "2021. 2/2", "2021H2", "2021-S2")),
    ],
)
def test_a_period_is_its_first_day(column, cell, month):
    found = column([cell, "NA"])
    assert (found.columns["x"].kind, found.cells["x"]) == (
        Kind.DATE,
        [*days((2021, month, 1)), None],
    )
    assert "C(x)" in found.notes["periods"]
    assert column([cell], levels=["x"]).cells["x"] == [cell]


@pytest.mark.parametrize(
    "cells",
    [
        ["2020-1", "2020-2", "2021-1", "2021-2"],
        ["2008-09", "2009-10", "2010-11", "2011-12"],
        ["2009-10", "2010-11", "2011-12", "2012-13"],
        ["2019-01", "2019-02", "2019-03", "2019-14"],
        ["Jun-01", "Jun-15", "Jun-30", "Jul-01"],
        ["1:10", "1:20", "1:50", "1:100"],
        ["Q1", "Q2", "Q1-10", "9시"],
        ["09:00-10:00", "10:00-11:00"],
    ],
)
def test_terms_seasons_and_ratios_stay_text(column, cells):
    assert column(cells).cells["x"] == cells


@pytest.mark.parametrize("layout", ["{}{:02}", "{}.{:02}", "{}.{}"])
def test_numbers_are_months_only_in_an_unbroken_run_across_a_year_s_end(column, layout):
    months = [(2020, 9), (2020, 10), (2020, 11), (2020, 12), (2021, 1), (2021, 2)]
    cells = [layout.format(*month) for month in months]
    assert column(cells).cells["x"] == days(*((*month, 1) for month in months))
    for others in (cells[:4], cells[:2] + cells[3:], [*cells, layout.format(2021, 13)]):
        assert column(others).cells["x"] == list(map(float, others))


@pytest.mark.parametrize(
    "months", [[202011, 202012, 202101, 202102], [2020.1, 2020.11, 2020.12, 2021.01]]
)
@pytest.mark.parametrize("container", ["csv", "parquet", "polars", "pandas"])
def test_months_in_digits_are_read_alike_from_every_source(tmp_path, months, container):
    first = (2020, 11, 1) if months[0] > 1e4 else (2020, 10, 1)
    trend = [
        d.toordinal() - date(*first).toordinal()
        for d in pd.date_range(date(*first), periods=4, freq="MS")
    ]
    table = pl.DataFrame({"t": months, "y": [3 + 2 * day for day in trend]})
    data = {"polars": table, "pandas": table.to_pandas()}.get(container, tmp_path / "data")
    if container in ("csv", "parquet"):
        getattr(table, f"write_{container}")(data)
    fit = bh.ols("y ~ t", data)
    assert_allclose(list(fit.coefficients["estimate"])[1], 2)
    assert_allclose(list(fit.predict({"t": months[1]})["prediction"]), 3 + 2 * trend[1])


def test_months_in_single_precision_are_months(tmp_path):
    days = np.array([0, 31, 61, 92])
    table = pd.DataFrame({"t": np.float32([2020.1, 2020.11, 2020.12, 2021.01]), "y": 3 + 2 * days})
    table.to_stata(tmp_path / "data.dta", write_index=False)
    for data in table, tmp_path / "data.dta":
        assert_allclose(list(bh.ols("y ~ t", data).coefficients["estimate"])[1], 2)


def test_a_matrix_holds_no_months():
    x = [202011, 202012, 202101, 202102]
    assert_allclose(bh.ols([2 * value + 1 for value in x], x).coefficients["estimate"][1], 2)


@pytest.mark.parametrize(
    ("cells", "values", "note"),
    [
        (["06:20", "9:00:36", "24:00"], [6 + 1 / 3, 9.01, 24], "time_in_hours"),
        (["3:30 PM", "12:00 am", "7 pm", "4:15 p.m."], [15.5, 0, 19, 16.25], "time_in_hours"),
        (["오후 3:30", "9시 30분", "오전 12시", "10:00 KST"], [15.5, 9.5, 0, 10], "time_in_hours"),
        (["6:00:00", "36:00:00", "-3:00"], [0.25, 1.5, -0.125], "duration_in_days"),
        (["0 days 06:00:00", "1 day, 12:00:00"], [0.25, 1.5], "duration_in_days"),
    ],
)
def test_a_time_is_in_hours_and_a_duration_in_days(column, cells, values, note):
    found = column(cells)
    assert_allclose(found.cells["x"], values, rtol=1e-15)
    assert "C(x)" in found.notes[note]
    assert column(cells, levels=["x"]).cells["x"] == cells


@pytest.mark.parametrize(
    "time",
    [
        *("3:00:00 PM EST", "오후 3:00:00 GMT+9", "15:00 (KST)", "15:00:00 +0900 JST", "3 PM"),
        *("15:00:00+09:00[Asia/Seoul]", "15:00:00 GMT+0900 (Korean Standard Time)", "15시 00분"),
    ],
)
def test_a_named_zone_leaves_the_wall_clock(column, time):
    assert column([f"2024/05/01 {time}"]).cells["x"] == [days((2024, 5, 1))[0] + 15 / 24]


@pytest.mark.parametrize(
    "years", [[1950, 1968, 1988], [1931, 1960, 1999, 2005], [1998, 2000, 2024], [2020, 2035]]
)
def test_two_digit_years_stay_together(column, years):
    found = column([f"14-Mar-{year % 100:02}" for year in years])
    assert found.cells["x"] == days(*((year, 3, 14) for year in years))
    assert f"{years[0]} to {years[-1]}" in found.notes["two_digit_years"]


def test_a_full_stop_after_a_date_puts_its_year_first(column, read, write):
    assert column(["16. 7. 1.", "'16.12.31."]).cells["x"] == days((2016, 7, 1), (2016, 12, 31))
    assert (
        read(write("날짜,값\n21.07.01,1\n21.07.02,2\n")).cells["날짜"][0] == days((2021, 7, 1))[0]
    )


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["2021-05", "2021-06", "미상"], "'미상'"),
        (["2021-05", "2021-06", "2021Q3"], "different lengths"),
        (["2021-05-01", "2021-05-02", "2021-06"], "different lengths"),
        (["9:00", "9:30", "noon"], "'noon'"),
        (["9:00", "9:30", "10"], "'10'"),
    ],
)
def test_a_stray_among_periods_or_times_is_refused(column, cells, words):
    with pytest.raises(DataError, match=words):
        column(cells)
