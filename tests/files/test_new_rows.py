"""New rows are read as the training rows were."""

import pickle

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.errors import DataError


@pytest.fixture
def trained(write, tmp_path):
    """A model of y = 2 x + 1, saved and loaded, from cells that stand for these values."""

    def trained(cells, values, **options):
        rows = [f"{cell}\t{2 * value + 1:.0f}" for cell, value in zip(cells, values, strict=True)]
        fit = bh.ols("y ~ x", write("\n".join(["x\ty", *rows]), "old.tsv"), **options)
        return bh.load(fit.save(tmp_path / "model.json"))

    return trained


def workbook(path, rows, layout):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for (cell,) in book.active["A2:A9"][: len(rows) - 1]:
        cell.number_format = layout
    book.save(path)
    return path


def x_of(fit, data, **options):
    return (np.array(fit.predict(data, **options)["prediction"]) - 1) / 2


@pytest.mark.parametrize(
    ("cells", "values", "options", "new", "value"),
    [
        (["1.000", "2.000", "3.500"], [1000, 2000, 3500], {"decimal": ","}, "1.500", 1500),
        (["1.000", "2,5", "3.500"], [1000, 2.5, 3500], {}, "1.500", 1500),
        (["1.000", "2,5", "3.500"], [1000, 2.5, 3500], {}, "1.5", 1.5),
        (["1,000", "2.5", "3,500"], [1000, 2.5, 3500], {}, "1,500", 1500),
        (["02/01/1970", "03/01/1970", "05/01/1970"], [1, 2, 4], {"dates": "dmy"}, "01/02/1970", 31),
        (["01/02/1970", "01/03/1970", "01/15/1970"], [1, 2, 14], {}, "02/01/1970", 31),
        (["1-Jan-50", "1-Jan-70", "2-Jan-70"], [-7305, 0, 1], {}, "1-Jan-30", -14610),
        (["1 kg", "2 kg", "4 kg"], [1, 2, 4], {"strip": "kg"}, "3kg", 3),
        (["1", "-", "4"], [1, 0, 4], {"dash": "zero"}, "-", 0),
        (["1", "2", "4"], [1, 2, 4], {"na": "x=-9"}, "-9", np.nan),
        (["6:00", "9:00", "12:30"], [6, 9, 12.5], {}, "30:00", 30),
        (["6:00", "9:00", "12:30"], [6, 9, 12.5], {}, "7.5", 7.5),
        (["24:00", "48:00", "96:00"], [1, 2, 4], {}, "12:00", 0.5),
    ],
)
def test_a_cell_means_what_it_meant(trained, write, cells, values, options, new, value):
    fit = trained(cells, values, **options)
    for data in (write(f"name\tx\nAnn\t{new}\n"), {"x": [new]}):
        assert_allclose(x_of(fit, data), [value], atol=1e-6)


@pytest.mark.parametrize("formula", ["y ~ C(x)", "y ~ z | x"])
def test_codes_that_lost_their_leading_zeros_are_the_same_codes(write, formula):
    rows = [
        f"{x},{y + z},{z}" for y, x in enumerate(["005930", "000660", "105560"]) for z in (-1, 0, 1)
    ]
    path = write("\n".join(["x,y,z", *rows]), "old.csv")
    fit = bh.ols(formula, path) if "C" in formula else bh.fit(formula, path)
    codes = [5930, 660, 105560]
    saved = write("x,z\n" + "".join(f"{code},0\n" for code in codes))
    for new in (saved, {"x": codes, "z": 0}, {"x": ["5930", "000660", "105560"], "z": 0}):
        assert_allclose(fit.predict(new)["prediction"], [0, 1, 2], atol=1e-12)
    assert bh.fit(formula, path, where="x != 5930").statistics.nobs == 6


def test_codes_of_several_lengths_keep_their_spelling(write):
    fit = bh.ols("y ~ C(x)", write("x,y\n007,1\n007,3\n7,5\n7,7\n"))
    assert_allclose(fit.predict({"x": ["007", "7"]})["prediction"], [2, 6])


def test_an_option_for_the_new_rows_wins(trained):
    fit = trained(["1.000", "2,5", "3.500"], [1000, 2.5, 3500], na="?")
    assert_allclose(
        x_of(fit, {"x": ["1.500", "?", "x"]}, decimal=".", na="x"), [1.5, np.nan, np.nan]
    )


def test_per_cent_is_converted_either_way(trained, write, tmp_path):
    book = workbook(tmp_path / "b.xlsx", [["x", "y"], [0.07, 1.14], [0.4, 1.8], [1, 3]], "0%")
    from_text = trained(["10%", "20%", "50%"], [10, 20, 50])
    assert_allclose(x_of(from_text, book), [7, 40, 100])
    assert "unit_converted" in [note.code for note in from_text.forecast(book).notes]
    assert_allclose(x_of(from_text, {"x": [40]}), [40])
    assert_allclose(x_of(bh.ols("y ~ x", book), write("x\n40%\n")), [0.4])


@pytest.mark.parametrize("cells", [["1", "2", "4"], ["2024-01", "2024-02", "2024-04"]])
def test_a_total_among_new_rows_is_refused_with_the_way_to_drop_it(write, cells):
    path = write(
        "x,y\n"
        + "".join(f"{x},{y}\n" for x, y in zip([*cells, "합계"], [3, 5, 8, 16], strict=True))
    )
    fit = bh.ols("y ~ x", path)
    with pytest.raises(bh.BetahatError, match=r"line 5.*합계.*--totals drop"):
        fit.predict(path)
    assert_allclose(fit.predict(path, totals="drop")["prediction"], fit.fitted)


def test_every_new_row_gets_a_prediction(trained, write):
    fit = trained(["1", "2", "4"], [1, 2, 4])
    new = write("name,x,z\nAnn,2013,17\nBo,3120,25\nCy,4207,31\nSum,9340,73\n")
    assert_allclose(x_of(fit, new), [2013, 3120, 4207, 9340])


@pytest.mark.parametrize("rows", [3, 600_000])
@pytest.mark.parametrize(
    "wrap", [np.asarray, lambda x: {"x1": x}, lambda x: pl.DataFrame({"x1": x})]
)
def test_a_forecast_keeps_the_rows_that_it_was_given(rows, wrap):
    fit, buffer = bh.ols([3, 5, 9], [1, 2, 4]), np.full(rows, 2.0)
    forecast = fit.forecast(wrap(buffer))
    buffer[:] = 100
    assert_allclose(forecast.table["prediction"][[0, -1]], 5)


def test_a_written_forecast_shows_the_rows_that_it_was_given(tmp_path):
    buffer = np.full(3, 2.0)
    forecast = bh.ols([3, 5, 9], [1, 2, 4]).forecast(buffer)
    buffer[:] = 100
    forecast.write(tmp_path / "out.csv")
    assert_allclose(pl.read_csv(tmp_path / "out.csv")["x1", "prediction"], [[2, 5]] * 3)


def test_a_fit_to_columns_of_any_type_can_be_pickled():
    columns = {
        "y": [1.0, 4, 2, 8, 5, 7, 3, 9],
        "text": list("abababab"),
        "spelled": ["1", "2", "NA", "4", "7", "3", "9", "2"],
        "nullable": pd.array([1, 5, 2, 3, 7, 4, 4, 1], "Int64"),
        "moment": pd.date_range("2021", periods=8, tz="Asia/Seoul"),
    }
    fit = bh.ols("y ~ .", pd.DataFrame(columns, index=list("stuvwxyz")))
    pd.testing.assert_series_equal(pickle.loads(pickle.dumps(fit)).residuals, fit.residuals)


def test_per_cent_is_known_beside_gaps_and_in_spss(trained, tmp_path):
    rows = [["x", "y"], [None, 1], [0.07, 1.14], [None, 2], [0.4, 1.8], [None, 3], [1, 3]]
    book = workbook(tmp_path / "b.xlsx", rows, "0%")
    table = pd.DataFrame({"x": [10.0, 20, 50], "y": [21.0, 41, 101]})
    pyreadstat.write_sav(table, sav := tmp_path / "s.sav", variable_format={"x": "PCT8.1"})
    for fit in (trained(["10%", "20%", "50%"], [10, 20, 50]), bh.ols("y ~ x", sav)):
        assert_allclose(x_of(fit, book)[1::2], [7, 40, 100])
    assert_allclose(x_of(bh.ols("y ~ x", book), sav), [0.1, 0.2, 0.5])


@pytest.mark.parametrize("in_memory", [False, True])
@pytest.mark.parametrize(
    ("term", "options"),
    [("I(x == '부산')", {}), ("d", {"derive": {"d": "ifelse(x in ('부산', '울산'), 1, 0)"}})],
)
def test_codes_are_not_compared_with_words(write, tmp_path, in_memory, term, options):
    path = write("y,x\n1,서울\n3,대구\n10,부산\n12,부산\n")
    fit = bh.ols(f"y ~ {term}", pl.read_csv(path) if in_memory else path, **options)
    fit = bh.load(fit.save(tmp_path / "model.json"))
    assert_allclose(fit.predict({"x": ["부산", "광주"]})["prediction"], [11, 2])
    for new in (write("id,x\n1,2\n2,1\n", "new.csv"), {"x": [2.0, 1.0]}):
        with pytest.raises(DataError, match=r"'x' held only words.*the number [12]"):
            fit.predict(new)


def test_numbers_that_stood_among_the_words_are_compared(write):
    fit = bh.ols("y ~ I(x == 'many')", write("y,x\n1,1\n3,none\n10,many\n12,many\n"))
    assert_allclose(fit.predict({"x": [1, 2]})["prediction"], [2, 2])


def test_codes_in_a_column_that_only_filters_cost_no_prediction(write):
    fit = bh.ols("y ~ x", write("y,x,g\n1,0,a\n3,1,a\n5,2,a\n0,3,b\n"), where="g == 'a'")
    assert_allclose(fit.forecast({"x": [1], "g": [1]}).table["prediction"], [3])
