"""What SPSS, Stata, Parquet and Arrow files declare about their columns."""

import struct
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import betahat as bh

SPSS_EPOCH = datetime(1582, 10, 14)


def day(*fields):
    return (date(*fields) - date(1970, 1, 1)).days


@pytest.fixture
def labelled(tmp_path):
    def labelled(columns, suffix="sav", **options):
        path = tmp_path / f"data.{suffix}"
        getattr(pyreadstat, f"write_{suffix}")(pd.DataFrame(columns), str(path), **options)
        return path

    return labelled


def weighted_by(path, record):
    content = bytearray(path.read_bytes())
    struct.pack_into("<i", content, 76, record)
    path.write_bytes(content)
    return path


JULY = (datetime(2021, 7, 1) - SPSS_EPOCH).total_seconds()


@pytest.mark.parametrize(
    ("suffix", "layout", "stored", "value"),
    [
        *(("sav", layout, 129_600, 36) for layout in ("TIME8", "TIME10", "TIME11.2")),
        ("sav", "DTIME11", 129_600, 1.5),
        *(("sav", f, JULY, day(2021, 7, 1)) for f in ("QYR8", "MOYR8", "SDATE10", "ADATE8")),
        ("sav", "DATETIME22.2", JULY + 21_600, day(2021, 7, 1) + 0.25),
        ("dta", "%tm", 738, day(2021, 7, 1)),
        ("dta", "%tq", 246, day(2021, 7, 1)),
        ("dta", "%th", -1, day(1959, 7, 1)),
        ("dta", "%tw", 53, day(1961, 1, 8)),
        ("dta", "%tdDD/NN/CCYY", 366, day(1961, 1, 1)),
        ("dta", "%tc", 21_600_000, day(1960, 1, 1) + 0.25),
        ("dta", "%tcHH:MM", 21_600_000, 6),
        ("dta", "%ty", 2021, 2021),
    ],
)
def test_a_format_says_what_a_number_means(read, labelled, suffix, layout, stored, value):
    path = labelled(
        {"t": [float(stored), np.nan], "y": [1, 2]}, suffix, variable_format={"t": layout}
    )
    assert read(path).cells["t"] == [value, None]
    assert read(path, read_as="t=raw").cells["t"] == [stored, None]


def test_variable_labels_are_offered(read, labelled):
    path = labelled({"q1": [1.0], "q2": [2.0]}, column_labels=["직무 만족도", None])
    assert read(path).source.labels == {"q1": "직무 만족도"}
    assert [column["label"] for column in bh.describe(path).to_dict()["columns"]] == [
        "직무 만족도",
        None,
    ]
    assert "직무 만족도" in bh.describe(path).summary("ko")


SCALE = {1: "전혀 아니다", 2: "아니다", 3: "잘 모르겠다", 4: "그렇다", 5: "매우 그렇다"}


@pytest.mark.parametrize("labels", [SCALE, {1: "low", 5: "high"}, {}])
@pytest.mark.parametrize(("code", "label"), [(9, "무응답"), (-1, "Don't know"), (99, "Refused")])
def test_a_labelled_non_answer_is_not_averaged_in(read, labelled, labels, code, label):
    answers = [1.0, 2, 3, 4, 5, code]
    path = labelled({"q": answers}, variable_value_labels={"q": labels | {code: label}})
    found = read(path, codes="q")
    assert found.cells["q"] == [1, 2, 3, 4, 5, None]
    assert f"{code} = {label}" in found.notes["labelled_gaps"]
    assert read(path, read_as="q=raw").cells["q"] == answers


@pytest.mark.parametrize(("code", "label"), [(6, "모름"), (99, "기타")])
def test_a_code_that_may_be_a_non_answer_is_announced(read, labelled, code, label):
    path = labelled({"q": [1.0, 5, code]}, variable_value_labels={"q": SCALE | {code: label}})
    found = read(path, codes="q")
    assert found.cells["q"] == [1, 5, code]
    assert f"{code} = {label}" in found.notes["labelled_codes"]
    assert read(path, na=f"q={code}").cells["q"] == ["전혀 아니다", "매우 그렇다", None]


def test_labelled_columns_share_a_note_and_know_their_codes(read, labelled):
    labels = dict.fromkeys(["q1", "q2"], SCALE | {9: "무응답"})
    found = read(labelled({"q1": [1.0, 9], "q2": [5.0, 4]}, variable_value_labels=labels))
    assert found.notes["value_labels"].count("value labels") == 1
    assert [column.codes for column in found.columns.values()] == [(1, None), (4, 5)]


def test_stata_13_in_cp949(read, labelled):
    words = {
        "AAAA": "서울",
        "BBBB": "부산",
        "CCCC": "남자",
        "DDDD": "여자",
        "E" * 11: "응답자 성별",
    }
    path = labelled(
        {"city": ["AAAA", "BBBB"], "sex": [1, 2]},
        "dta",
        version=13,
        column_labels=[None, "E" * 11],
        variable_value_labels={"sex": {1: "CCCC", 2: "DDDD"}},
    )
    content = path.read_bytes()
    for stand_in, word in words.items():
        content = content.replace(stand_in.encode(), word.encode("cp949"))
    path.write_bytes(content)
    for options in ({}, {"encoding": "cp949"}):
        found = read(path, **options)
        assert found.cells == {"city": ["서울", "부산"], "sex": ["남자", "여자"]}
        assert found.source.labels == {"sex": "응답자 성별"}


@pytest.mark.parametrize(("weights", "nobs"), [([2.0, 1, 3, 4], 10), ([0.5, 1, 1.5, 2], 4)])
def test_the_declared_weight_applies_once(labelled, weights, nobs):
    x, y = np.array([1.0, 2, 4, 7]), np.array([3.0, 1, 6, 5])
    # The name takes three records, so the weight's is the fifth.
    columns = {"name": ["a name of 20 letters"] * 4, "x": x, "w": weights, "y": y}
    path = weighted_by(labelled(columns, column_labels=["Name", "An x", None, None]), 5)
    fit, expected = bh.ols("y ~ x", path), np.polyfit(x, y, 1, w=np.sqrt(weights))[::-1]
    assert_allclose(fit.coefficients["estimate"], expected)
    assert fit.statistics.nobs == nobs
    assert "declares" in str(fit.notes)
    assert_allclose(bh.ols("y ~ x", path, weights="w").coefficients["estimate"], expected)
    ignored = bh.ols("y ~ x", path, frequency="none")
    assert_allclose(ignored.coefficients["estimate"], np.polyfit(x, y, 1)[::-1])


@pytest.fixture(params=["to_parquet", "to_feather"])
def stored(request, tmp_path):
    def stored(columns):
        getattr(pd.DataFrame(columns), request.param)(tmp_path / "data")
        return tmp_path / "data"

    return stored


@pytest.mark.parametrize("ordered", [False, True])
def test_categories_keep_their_order(read, stored, ordered):
    words = pd.Categorical(["high", "low", "mid"], ["low", "mid", "high"], ordered)
    found = read(stored({"word": words, "code": pd.Categorical([10, 2, 1], ordered=ordered)}))
    assert [c.order for c in found.columns.values()] == [("low", "mid", "high"), ("1", "2", "10")]
    assert found.cells == {"word": ["high", "low", "mid"], "code": ["10", "2", "1"]}


def test_periods_of_pandas_are_their_first_days(read, stored):
    path = stored({step: pd.period_range("2021-07-01", periods=1, freq=step) for step in "DMQY"})
    assert [*read(path).cells.values()] == [[day(2021, 7, 1)]] * 3 + [[day(2021, 1, 1)]]


def test_an_odd_column_does_not_refuse_the_file(read, stored, tmp_path):
    columns = {
        "x": [1.0, 2, 4],
        "y": [3.0, 5, 9],
        "india": pd.date_range("2021-07-01 06:00", periods=3, tz="+05:30"),
        "far": np.array(["2021", "20210", "-300"], "datetime64[s]"),
        "lists": [[1], [], [2, 3]],
        "bytes": [b"\xff", b"", None],
    }
    for path in (stored(columns), stored({k: v for k, v in columns.items() if k != "india"})):
        fit = bh.ols("y ~ x", path)
        assert_allclose(fit.coefficients["estimate"], [1, 2])
        assert bh.describe(path).to_dict()["rows"] == 3
        for suffix in ("csv", "xlsx", "parquet"):
            assert fit.forecast(path).write(tmp_path / f"out.{suffix}").rows == 3
    assert read(stored(columns), ["india"]).cells["india"][0] == day(2021, 7, 1) + 0.25
    assert bh.ols("y ~ india", pa.table(pd.DataFrame(columns))).statistics.nobs == 3


def test_a_far_date_in_spss_does_not_refuse_the_file(labelled):
    path = labelled(
        {"x": [1.0, 2, 4], "y": [3.0, 5, 9], "t": [0, 9e11, 1e300]}, variable_format={"t": "DATE11"}
    )
    assert_allclose(bh.ols("y ~ x", path).coefficients["estimate"], [1, 2])


def labelled_fit(path, labels):
    table = pd.DataFrame({"g": [1.0, 2.0, 3.0] * 2, "y": [9.0, 19.0, 29.0, 11.0, 21.0, 31.0]})
    pyreadstat.write_sav(
        table, path / "a.sav", variable_value_labels={"g": dict(enumerate(labels, 1))}
    )
    return bh.load(bh.fit("y ~ g", path / "a.sav").save(path / "model.json"))


@pytest.mark.parametrize(
    "cells",
    [[3, 1, -1], [3.0, 1.0, 1.5], ["3", "1", "4"], ["3.0", "1.0", "10"], ["high", "1", "x"]],
)
def test_new_rows_may_hold_the_codes_of_value_labels(tmp_path, cells):
    fit = labelled_fit(tmp_path, ["low", "mid", "high"])
    pd.DataFrame({"g": cells}).to_csv(tmp_path / "new.csv", index=False)
    for new in ({"g": cells}, tmp_path / "new.csv"):
        assert_allclose(np.array(fit.predict(new)["prediction"], float), [30, 10, np.nan])


def test_a_number_is_a_label_where_labels_are_spelled_like_other_codes(tmp_path):
    found = labelled_fit(tmp_path, "012").predict({"g": [0, 2, 3]})
    assert_allclose(np.array(found["prediction"], float), [10, 30, np.nan])
