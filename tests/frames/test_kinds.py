"""Every type of column that users have gives the kind and the cells that it means."""

import datetime as dt
import enum
import unicodedata
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from frames.reading import read

from betahat.data.blocks import Column, Kind
from betahat.data.cells.series import encode
from betahat.data.options import Reading
from betahat.data.sources import open_source
from betahat.errors import DataError

SEOUL = dt.timezone(dt.timedelta(hours=9))
NOON = dt.datetime(1970, 1, 3, 12)


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


def table(values):
    if isinstance(values, pl.Series):
        return values.alias("v").to_frame()
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return pa.table({"v": values})
    return {"v": values} if isinstance(values, list | np.ndarray) else pd.DataFrame({"v": values})


NUMBERS = [
    *(
        pd.Series([1, None, 3], dtype=dtype)
        for dtype in ("float64", "float32", "Int8", "UInt64", "Float32", "int64[pyarrow]", object)
    ),
    *(
        pl.Series([1, None, 3]).cast(dtype)
        for dtype in (pl.Int16, pl.UInt64, pl.Int128, pl.Float16, pl.Decimal(9, 2), pl.String)
    ),
    pl.concat([pl.Series([1.0]), pl.Series([None, 3.0])], rechunk=False),
    pa.chunked_array([[1], [None, 3]]),
    pa.array([Decimal(1), None, Decimal(3)]),
    pd.arrays.SparseArray([1, np.nan, 3]),
    pd.arrays.SparseArray([1, np.nan, 3], dtype=pd.SparseDtype("int64", np.nan)),
    pd.Series([1, pd.NA, " 3 "], dtype=object),
    pd.Series(["1", "NA", "3"]),
    pd.Series(["1", None, "3"], dtype="string[python]"),
    pd.Series(pd.to_timedelta([1, None, 3], unit="D")),
    pl.Series([dt.time(1), None, dt.time(3)]),
    np.ma.array([1, 9, 3], mask=[False, True, False]),
    np.ma.array([1.0, 9, 3], mask=[False, True, False]),
    np.array([1, np.nan, 3], ">f8"),
    np.array([1, np.nan, 3], np.longdouble),
    np.array([1, "NaT", 3], "m8[D]"),
    np.array(["1", "", "3"]),
    [Decimal(1), float("nan"), np.int8(3)],
    [dt.timedelta(1), None, np.timedelta64(3, "D")],
]
BOOLEANS = [
    *(pd.Series([True, None, False], dtype=d) for d in ("boolean", "bool[pyarrow]", object)),
    pl.Series([True, None, False]),
    pl.Series(["TRUE", "", "false"]),
    np.ma.array([True, True, False], mask=[False, True, False]),
    [np.True_, np.nan, False],
]
DATES = [
    *(pd.Series([NOON, None], dtype=f"datetime64[{unit}]") for unit in ("s", "us", "ns")),
    pd.Series([NOON, None]).dt.tz_localize("Asia/Seoul"),
    pd.Series([NOON, None]).dt.to_period("h"),
    pl.Series([NOON, None]).dt.replace_time_zone("America/New_York"),
    pa.array([NOON.replace(tzinfo=SEOUL), None]),
    np.array([NOON, "NaT"], "M8[h]"),
    [NOON.replace(tzinfo=SEOUL), pd.NaT],
    [pd.Timestamp(NOON), None],
    ["1970-01-03 12:00:00", None],
]
TEXTS = [
    *(
        pd.Series(["b", None, "가"], dtype=dtype)
        for dtype in ("str", "string[python]", object, "category", pd.ArrowDtype(pa.string()))
    ),
    *(pl.Series(["b", None, "가"], dtype=d) for d in (pl.Categorical, pl.Enum(["가", "z", "b"]))),
    pl.Series(["b", None, "가"], dtype=pl.Object),
    pl.Series([" b", "NA", unicodedata.normalize("NFD", "가")]),
    pa.array(["b", None, "가"]).dictionary_encode(),
    np.array([b"b", b"", "가".encode()]),
    ["b", np.nan, np.str_("가")],
]


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        *((values, Kind.NUMBER, [1, None, 3]) for values in NUMBERS),
        *((values, Kind.BOOLEAN, [1, None, 0]) for values in BOOLEANS),
        *((values, Kind.DATE, [2.5, None]) for values in DATES),
        *((values, Kind.TEXT, ["b", None, "가"]) for values in TEXTS),
        (pl.Series([NOON.date(), None]), Kind.DATE, [2, None]),
        ([NOON.date(), None], Kind.DATE, [2, None]),
        (pd.arrays.SparseArray([0, 2, 0]), Kind.NUMBER, [0, 2, 0]),
        (pd.arrays.SparseArray([False, True]), Kind.BOOLEAN, [0, 1]),
        ([None, None], Kind.NUMBER, [None, None]),
        (pl.Series([None, None]), Kind.NUMBER, [None, None]),
        ([Colour.BLUE, Colour.RED], Kind.TEXT, ["BLUE", "RED"]),
        (["a", "b", "c", 1.0], Kind.TEXT, ["a", "b", "c", "1"]),
        (["None", "some"], Kind.TEXT, ["None", "some"]),
        (pl.Series([Decimal("0.1"), Decimal("1234.567")]), Kind.NUMBER, [0.1, 1234.567]),
    ],
)
def test_kind_and_cells(values, kind, expected):
    source = open_source(table(values))
    assert source.column("v").kind is kind
    assert read(source, "v") == expected
    assert sum(map(len, source.originals())) == len(expected)


@pytest.mark.parametrize(
    ("values", "order"),
    [
        (pd.Categorical(["a", "c"], ["c", "b", "a"]), ("c", "b", "a")),
        (pd.Categorical([2, 10], [10, 2]), ("10", "2")),
        (pd.Categorical([2.0, 10.0, np.nan]), ("2", "10")),
        (pd.cut([1, 20], [0, 5, 30]), ("(0, 5]", "(5, 30]")),
        (pl.Series(["1"], dtype=pl.Enum(["2", "1"])), ("2", "1")),
        (pa.array(pd.Categorical(["a"], ["b", "a"], ordered=True)), ("b", "a")),
        (pa.array(pd.Categorical([5, 3])), ("3", "5")),
        (pl.Series(["2", "1"], dtype=pl.Categorical), ()),
        (pd.Categorical(["AA", "aa"]), ("AA", "aa")),
    ],
)
def test_categories_are_factors_in_their_own_order(values, order):
    assert open_source(table(values)).column("v") == Column("v", Kind.TEXT, order)


@pytest.mark.parametrize(
    "values",
    [np.ones(2, "f4"), pl.Series([1, None], dtype=pl.Float32), pd.array([1, None], "Float32")],
)
def test_single_precision_is_told(values):
    assert open_source(table(values)).column("v").single_precision


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ([1.0, None, 2.5], Kind.TEXT, ["1", None, "2.5"]),
        (np.array([7, 8]), Kind.TEXT, ["7", "8"]),
        (["007", "7"], Kind.TEXT, ["007", "7"]),
        ([True, False], Kind.TEXT, ["True", "False"]),
        ([NOON.date(), NOON], Kind.TEXT, ["1970-01-03", "1970-01-03 12:00:00"]),
        ([1, 0, None], Kind.BOOLEAN, [1, 0, None]),
        ([True, False], Kind.NUMBER, [1, 0]),
        (pd.Categorical([10, 2]), Kind.NUMBER, [10, 2]),
        *(([None], kind, [None]) for kind in Kind),
        *(([np.nan], kind, [None]) for kind in Kind),
    ],
)
def test_new_data_is_read_as_the_kind_that_is_asked_for(values, kind, expected):
    assert read(open_source(table(values)), Column("v", kind)) == expected


@pytest.mark.parametrize(
    ("values", "kind", "cell"),
    [([0, 2], Kind.BOOLEAN, "2"), ([5], Kind.DATE, "5"), (["hot"], Kind.NUMBER, "hot")],
)
def test_cells_that_cannot_be_of_that_kind_are_quoted(values, kind, cell):
    with pytest.raises(DataError, match=f"'v'.*'{cell}'"):
        read(open_source(table(values)), Column("v", kind))


def test_stray_text_is_refused_with_its_cell_and_index():
    source = open_source(pd.DataFrame({"kg": [61, 70.5, "63kg", 80]}, index=[*"abcd"]))
    with pytest.raises(DataError, match=r"'kg'.*index c.*'63kg'"):
        source.column("kg")
    assert source.column("kg", as_levels=True).kind is Kind.TEXT


def test_rows_and_not_distinct_labels_decide_that_a_column_is_mostly_numbers():
    with pytest.raises(DataError, match=r"row 2000[123]"):
        open_source({"v": ["0", "1"] * 10_000 + ["?", "x", "y"]}).column("v")


@pytest.mark.parametrize(
    "values", [pl.Series([[1], [2]]), pa.array([{"a": 1}]), pd.Series([[1], [2]]), np.ones(2) * 1j]
)
def test_an_unusable_column_is_refused_only_when_used(values):
    source = open_source(table(values))
    assert len(next(source.originals())) == len(values)
    with pytest.raises(DataError, match="'v' holds values of type"):
        source.column("v")


def test_spellings_of_a_gap_are_counted_by_row():
    data = {
        "x": ["1", "NA", "NA", "-", "2"],
        "g": ["a", "NA", "NA", "", "b"],
        "n": [1, -9, 2, 3, 4],
    }
    source = open_source(data, Reading(na=("NA", "-9")))
    columns = [source.column(name) for name in data]
    marks = sum(
        (block.marks for part in source.parts(columns) for block in part.blocks()), Counter()
    )
    assert marks == {("x", "NA"): 2, ("x", "-"): 1, ("g", "NA"): 2, ("n", "-9"): 1}
    assert read(source, "n") == [1, None, 2, 3, 4]
    assert {n.code for n in source.notes(columns, marks)} == {
        "missing_marks",
        "missing_marks_in_text",
    }


def test_levels_that_differ_in_case_are_settled_by_the_option():
    data = {"g": ["Seoul", "seoul", "Seoul"]}
    with pytest.raises(DataError, match="case"):
        open_source(data).column("g")
    assert read(open_source(data, Reading(case="merge")), "g") == ["Seoul"] * 3
    assert read(open_source(data, Reading(case="keep")), "g") == data["g"]


def test_long_identifiers_stay_distinct_beside_a_gap():
    source = open_source(pl.DataFrame({"id": [2**60, 2**60 + 1, None]}))
    assert read(source, source.column("id", as_levels=True)) == [str(2**60), str(2**60 + 1), None]


def test_units_of_time_are_noted():
    source = open_source({"wait": [dt.timedelta(hours=6)], "at": [dt.time(6, 30)]})
    notes = source.notes([source.column("wait"), source.column("at")], Counter())
    assert [note.code for note in notes] == ["duration_in_days", "time_in_hours"]
    assert (read(source, "wait"), read(source, "at")) == ([0.25], [6.5])


@pytest.mark.parametrize("distinct", [3, 300, 100_000])
def test_rare_levels_of_a_long_column_are_all_found(distinct):
    words = [f"w{number % distinct}" for number in range(200_000)]
    words[77_777], words[5], words[-2] = "rare", None, "rarer"
    assert read(open_source(pl.DataFrame({"g": words})), "g") == words


@pytest.mark.parametrize("last", ["b", "a late one", None])
def test_a_long_column_of_few_labels_keeps_every_cell(last):
    cells = ["c", None, "a", "b"] * 40_000 + [last]
    positions, distinct = encode(pl.Series(cells))
    assert distinct.to_list() == [cell for cell in dict.fromkeys(cells) if cell]
    assert [[*distinct, None][position] for position in positions[-9:]] == cells[-9:]
    assert np.count_nonzero(positions < 0) == cells.count(None)
