"""A description agrees with pandas, from any source and in any number of blocks."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.cli import main
from betahat.messages import worded_for


def columns(data, **reading):
    return {column["name"]: column for column in bh.describe(data, **reading).to_dict()["columns"]}


def simulated(rows):
    random = np.random.default_rng(0)
    x = random.normal(size=rows)
    frame = pd.DataFrame(
        {
            "x": x,
            "offset": 1e9 + x + random.normal(size=rows),
            "tiny": 1e-12 * np.exp(x),
            "count": random.poisson(30, rows),
            "group": random.choice(["a", "b", "다"], rows, p=[0.2, 0.5, 0.3]),
        }
    )
    for name, share in {"offset": 0.2, "tiny": 0.05, "group": 0.1}.items():
        frame.loc[random.random(rows) < share, name] = np.nan
    return frame


@pytest.mark.parametrize(("rows", "form"), [(50, "pandas"), (50, "csv"), (300_000, "polars")])
def test_every_number_agrees_with_pandas(rows, form, tmp_path):
    frame = data = simulated(rows)
    if form == "csv":
        frame.to_csv(data := tmp_path / "data.csv", index=False)
    found = bh.describe(pl.from_pandas(frame) if form == "polars" else data).to_dict()
    gaps = frame.isna()
    assert (found["rows"], found["complete_rows"]) == (rows, len(frame.dropna()))
    assert found["costly_columns"] == [
        {"column": name, "gaps": count, "rows_lost": (gaps[name] & (gaps.sum(axis=1) == 1)).sum()}
        for name, count in gaps.sum().sort_values(ascending=False).items()
        if count
    ]
    *numeric, group = found["columns"]
    for column in numeric:
        values = frame[column["name"]].dropna()
        keys = ["count", "mean", "std", "min", "q1", "median", "q3", "max"]
        assert_allclose([column[key] for key in keys], values.describe(), rtol=1e-11)
        counts, _ = np.histogram(values, column["histogram"]["edges"])
        assert (column["histogram"]["counts"], counts.sum()) == (counts.tolist(), len(values))
    counted = frame["group"].value_counts()
    assert group["levels"] == [{"level": level, "count": n} for level, n in counted.items()]
    # The offset is taken off first, as pandas itself loses digits to it.
    expected = frame.drop(columns="group").assign(offset=frame["offset"] - 1e9).corr()
    assert found["correlations"]["columns"] == [*expected]
    assert_allclose(found["correlations"]["matrix"], expected, rtol=0, atol=1e-12)


def test_a_column_that_cannot_be_read_does_not_stop_the_rest():
    frame = pd.DataFrame({"kg": [1, "63kg", None, 3], "list": [[1]] * 4, "x": [1, np.inf, 3, 5]})
    result = bh.describe(frame)
    kg, nested, x = result.to_dict()["columns"]
    assert (kg["kind"], kg["gaps"], "63kg" in kg["problem"]) == (None, 1, True)
    assert (nested["kind"], nested["gaps"], "list" in nested["problem"]) == (None, None, True)
    assert (x["mean"], x["max"], "infinite" in x["problem"]) == (3, 5, True)
    assert [note.code for note in result.notes] == ["unusable_column"] * 3


def test_dates_truth_values_and_ordered_levels():
    found = columns(
        {
            "day": pd.to_datetime(["2026-01-01", "2026-01-03", "2026-01-05", None]),
            "yes": [True, False, True, True],
            "size": pd.Categorical(["S", "L", "L", "L"], ["S", "M", "L"]),
        }
    )
    day = found["day"]
    assert (day["min"], day["q1"], day["mean"], day["std"]) == (
        "2026-01-01",
        "2026-01-02",
        "2026-01-03",
        2,
    )
    assert found["yes"]["mean"] == 0.75
    assert [tuple(level.values()) for level in found["yes"]["levels"]] == [
        ("False", 1),
        ("True", 3),
    ]
    assert [tuple(level.values()) for level in found["size"]["levels"]] == [
        ("S", 1),
        ("M", 0),
        ("L", 3),
    ]


def test_what_columns_look_like():
    n, random = np.arange(120), np.random.default_rng(0)
    expected = {
        "row": (random.permutation(n), "identifier"),
        "userId": (n * 977, "identifier"),
        "학번": (20260000 + n * 13, "identifier"),
        "name": ([f"person {i}" for i in n], "identifier"),
        "region": (n % 5 + 1, "categories"),
        "hour": (n % 24, "categories"),
        "store_id": (n % 40, "categories"),
        "price": (n**2 * 100, None),
        "paid": (n * 977, None),
        "year": (1900 + n, None),
        "age": (20 + n % 40, None),
        "rain": (n % 2, None),
        "dose": (n % 3 / 4, None),
        "city": (["a", "b"] * 60, None),
        "one": (n * 0, "constant"),
        "blank": (n * np.nan, "empty"),
    }
    found = columns({name: values for name, (values, _) in expected.items()})
    assert {k: v["looks_like"] for k, v in found.items()} == {
        k: v for k, (_, v) in expected.items()
    }


def test_a_long_identifier_is_found_without_keeping_its_values():
    frame = pl.select(n=pl.int_range(150_000)).with_columns(key="k" + pl.col("n").cast(pl.String))
    for column in columns(frame).values():
        assert (column["looks_like"], column["distinct"], column["levels"]) == (
            "identifier",
            None,
            [],
        )


def test_a_correlation_that_does_not_exist_is_null():
    data = {"a": [1, 2, 3, None], "b": [0.1, 0.1, 0.1, 7], "c": [None, None, None, 1]}
    assert bh.describe(data).to_dict()["correlations"]["matrix"] == [
        [1, None, None],
        [None, 1, None],
        [None, None, None],
    ]


@pytest.mark.parametrize("lang", ["en", "ko"])
@pytest.mark.parametrize(
    "data",
    [
        {"x": [1.5]},
        {"g": ["<script>"]},
        {"x": [None]},
        {"x": [np.inf, -np.inf]},
        {"x": [1e308, -1e308, 0.5], "y": [1e-320, 0, 0]},
        {"x": np.array([-128, 127], "i1"), "u": np.array([0, 2**64 - 1], "u8")},
        {"x": [1.0 + 2e-16, 1.0], "h": np.array([1, 60_000], "f2")},
        {"day": np.array(["20000-01-01", "-0005-01-01"], "M8[D]")},
        pd.DataFrame([[1, 2]], columns=["a", "a"]),
        np.random.default_rng(0).normal(size=(5, 301)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_odd_tables_give_strict_json_and_a_summary(data, lang):
    result = bh.describe(data)
    found = json.loads(json.dumps(result.to_dict(lang), allow_nan=False))
    assert found["columns"][0]["name"] in str(result.summary(lang=lang))
    assert "<script>" not in result._repr_html_()


def test_reading_options_apply():
    assert columns({"x": [1, -999, 3]}, na=["-999"])["x"]["mean"] == 2


def test_the_demo_data_has_something_to_find():
    data = bh.demo_data()
    assert (data.height, data["count"].sum()) == (1500, 517_561)
    assert data["count"].min() > 0
    assert set(data["hour"]) - set(data.drop_nulls()["hour"]) == {1}
    assert [cost["column"] for cost in bh.describe(data).to_dict()["costly_columns"]] == ["ozone"]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_its_tables_come_in_the_callers_library(library):
    result = bh.describe(library({"column": [1, 2, 3], "y": [6, 4, 2], "g": ["a", None, "b"]}))
    assert isinstance(result.columns, library)
    assert (list(result.columns["gaps"]), list(result.columns["mean"])[:2]) == ([0, 0, 1], [2, 4])
    assert list(result.correlations["column_2"]) == ["column", "y"]
    assert_allclose(result.correlations["y"], [-1, 1], rtol=1e-15)


def test_the_command_prints_the_same_as_the_library(tmp_path, capsys):
    path = tmp_path / "data.csv"
    path.write_bytes("기온;지역\n1,5;서울\n2,5;부산\n?;서울\n".encode("cp949"))
    with pytest.raises(SystemExit, match="0"):
        main(["describe", str(path), "--json", "--na", "?"])
    found = json.loads(capsys.readouterr().out)
    with worded_for("command"):
        assert found == bh.describe(path, na="?").to_dict()
    assert (found["columns"][0]["mean"], found["complete_rows"]) == (2, 2)


def test_a_broken_file_is_refused_and_not_described(tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n1,2\n3,4,5\n6,7\n")
    with pytest.raises(bh.BetahatError, match="3"):
        bh.describe(tmp_path / "data.csv")


def test_an_ambiguous_column_still_shows_its_cells(tmp_path):
    (tmp_path / "data.csv").write_text("a,a,city\n1,2,Seoul\n3,4,seoul\n5,6,Seoul\n")
    result = bh.describe(tmp_path / "data.csv")
    *numbered, city = result.to_dict()["columns"]
    assert [(column["name"], column["mean"]) for column in numbered] == [("a_1", 3), ("a_2", 4)]
    assert "case=" in city["problem"]
    assert city["levels"] == [{"level": "Seoul", "count": 2}, {"level": "seoul", "count": 1}]
    assert [note.about for note in result.notes] == [("city",), ("a",)]


def test_quartiles_of_long_columns_are_exact_whatever_their_order(small_blocks):
    random, rows = np.random.default_rng(0), 60_001
    place, noise = np.arange(rows), random.normal(size=rows)
    columns = {
        "sorted": np.sort(noise),
        "periodic": place % 64 + noise / 100,
        "tied": np.where(place % 10 < 6, 0.0, noise),
        "rare": np.where(place % 9000 == 7, noise, np.nan),
        "offset": 1e9 + noise,
    }
    found = bh.describe(small_blocks(pl.DataFrame(columns), 25_000)).to_dict()["columns"]
    for own, values in zip(found, columns.values(), strict=True):
        known = values[~np.isnan(values)]
        expected = [*np.quantile(known, [0.25, 0.5, 0.75]), known.mean(), known.std(ddof=1)]
        assert_allclose([own[k] for k in ("q1", "median", "q3", "mean", "std")], expected, 1e-12)
        bins = own["histogram"]
        assert bins["counts"] == np.histogram(known, bins["edges"])[0].tolist()
