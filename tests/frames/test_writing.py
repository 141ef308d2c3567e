"""Written tables keep the input's columns, and open safely in a spreadsheet."""

import codecs
import csv
import datetime as dt

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from frames.reading import read
from polars.testing import assert_frame_equal

import betahat as bh
from betahat.data.sources import open_source
from betahat.data.write.writing import SUFFIXES, write_beside, write_table
from betahat.errors import BetahatError

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1", "-1e"]
PLAIN = ["-5", "-1,234.5", "+3", "-2.5e-3", "-4%", "-", "007", "서울", "a=b", "<r>x</r>"]
FILE = "지역,code,n,x,day,share\n서울,007,1,-1.50,2026-01-02,5%\n부산,010,NA,2,2026-01-03,7%\n"


def fields(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def cells(path):
    return [[cell.value for cell in row] for row in openpyxl.load_workbook(path).active]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "in.csv"
    path.write_bytes(FILE.encode("cp949"))
    return path


@pytest.mark.parametrize(("suffix", "delimiter"), [(".csv", ","), (".TSV", "\t")])
def test_text_never_becomes_a_formula_and_numbers_stay_numbers(tmp_path, suffix, delimiter):
    path = write_table(
        {"=name": FORMULAS + PLAIN, "v": -np.arange(1, 19) / 3}, tmp_path / f"t{suffix}"
    )
    header, *rows = fields(path, delimiter)
    assert path.read_bytes().startswith(codecs.BOM_UTF8)
    assert header == ["'=name", "v"]
    assert [row[0] for row in rows] == [f"'{text}" for text in FORMULAS] + PLAIN
    assert [float(row[1]) for row in rows] == [-n / 3 for n in range(1, 19)]


def test_a_workbook_holds_text_as_text(tmp_path):
    path = write_table({"=name": FORMULAS + PLAIN}, tmp_path / "t.xlsx")
    column = openpyxl.load_workbook(path).active["A"]
    assert [cell.value for cell in column] == ["=name", *FORMULAS, *PLAIN]
    assert {cell.data_type for cell in column} == {"s"}


def test_a_workbook_loses_no_value_that_a_sheet_cannot_hold(tmp_path):
    columns = {
        "id": [2**60 + 1, 5],
        "x": [np.inf, np.nan],
        "single": np.array([0.1, 2], "f4"),
        "day": [dt.date(1850, 1, 1), dt.date(2026, 1, 2)],
        "yes": [True, None],
    }
    assert cells(write_table(columns, tmp_path / "t.xlsx"))[1:] == [
        [str(2**60 + 1), "inf", 0.1, "1850-01-01", True],
        [5, None, 2, dt.datetime(2026, 1, 2), None],
    ]


@pytest.mark.parametrize("sizes", [[10], [0, 1, 9, 0], [3, 3, 3, 1]])
def test_results_in_any_pieces_stand_beside_their_rows(tmp_path, sizes):
    frame = pl.DataFrame({"n": range(10), "g": pl.Series(["b"] * 10, dtype=pl.Enum(["b", "a"]))})
    pieces = np.split(np.arange(10), np.cumsum(sizes)[:-1])
    extra = ({"half": n / 2, "flag": ["odd" if i == 9 else None for i in n]} for n in pieces)
    assert write_beside(open_source(frame), extra, tmp_path / "t.parquet") == []
    expected = frame.with_columns(half=pl.col("n") / 2, flag=pl.Series([None] * 9 + ["odd"]))
    assert_frame_equal(pl.read_parquet(tmp_path / "t.parquet"), expected)
    assert [path.name for path in tmp_path.iterdir()] == ["t.parquet"]


def test_a_name_that_the_data_has_is_kept_and_the_result_renamed(tmp_path):
    source = open_source(pd.DataFrame({"lower": [1], "lower_2": [2]}))
    (note,) = write_beside(source, [{"lower": [3], "upper": [4]}], tmp_path / "t.csv")
    assert fields(tmp_path / "t.csv") == [["lower", "lower_2", "lower_3", "upper"], [*"1234"]]
    assert (note.code, note.about) == ("result_renamed", ("lower",))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_columns_of_any_type_can_be_written(tmp_path, suffix):
    moment = dt.datetime(2026, 1, 2, 3)
    frame = pl.DataFrame(
        {
            "": [[1, 2]],
            "*": [{"a": 1}],
            "wait": [dt.timedelta(hours=1)],
            "at": [dt.time(3)],
            "when": pl.Series([moment]).dt.replace_time_zone("Asia/Seoul"),
            "thing": pl.Series([range(2)], dtype=pl.Object),
            "raw": [b"x"],
            "nothing": [None],
        }
    )
    write_beside(open_source(frame), [{"r": np.ones(1)}], tmp_path / f"t{suffix}")
    written = open_source(tmp_path / f"t{suffix}")
    assert read(written, "when") == [(moment - dt.datetime(1970, 1, 1)) / dt.timedelta(1)]
    assert read(written, "r") == [1]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("rows", [1, 3])
def test_a_failure_harms_no_existing_file(tmp_path, suffix, rows):
    path = tmp_path / f"t{suffix}"
    path.write_text("kept")
    with pytest.raises(BetahatError, match="changed"):
        write_beside(open_source({"a": [1, 2]}), [{"r": np.ones(rows)}], path)
    assert ([*tmp_path.iterdir()], path.read_text()) == ([path], "kept")


@pytest.mark.parametrize(
    ("columns", "message"), [({"n": np.zeros(1 << 20)}, "at most"), ({"t": ["x" * 40_000]}, "'t'")]
)
def test_what_a_sheet_cannot_hold_is_refused(tmp_path, columns, message):
    with pytest.raises(BetahatError, match=message):
        write_table(columns, tmp_path / "t.xlsx")
    assert not [*tmp_path.iterdir()]


def test_a_table_without_rows_keeps_its_header(tmp_path):
    write_beside(open_source({"a": []}), [{"r": np.ones(0)}], tmp_path / "t.csv")
    assert fields(tmp_path / "t.csv") == [["a", "r"]]


def test_the_input_is_never_replaced(file):
    with pytest.raises(BetahatError, match="input"):
        write_beside(open_source(file), [{"r": [1, 2]}], file)


def test_a_file_keeps_the_spelling_of_its_cells(file, tmp_path):
    write_beside(open_source(file), [{"r": [0.5, None]}], tmp_path / "t.csv")
    expected = [line.split(",") for line in FILE.splitlines()]
    assert [row[:-1] for row in fields(tmp_path / "t.csv")] == expected
    again = open_source(tmp_path / "t.csv")
    assert read(again, again.column("code", as_levels=True)) == ["007", "010"]


def test_a_files_numbers_are_numbers_in_a_workbook_and_its_codes_are_not(file, tmp_path):
    write_beside(open_source(file), [{"r": [0.5, None]}], tmp_path / "t.xlsx")
    assert cells(tmp_path / "t.xlsx")[1:] == [
        ["서울", "007", 1, -1.5, dt.datetime(2026, 1, 2), "5%", 0.5],
        ["부산", "010", None, 2, dt.datetime(2026, 1, 3), "7%", None],
    ]
    write_beside(open_source(file), [{"r": [0.5, None]}], tmp_path / "t.parquet")
    types = [pl.String, pl.String, pl.Int64, pl.Float64, pl.Date, pl.String, pl.Float64]
    assert pl.read_parquet(tmp_path / "t.parquet").dtypes == types


def test_results_use_the_decimal_comma_of_their_file(tmp_path):
    (tmp_path / "in.csv").write_text("x;y\n1,234;2,5\n2,345;3\n")
    write_beside(open_source(tmp_path / "in.csv"), [{"r": [0.125, 1.5]}], tmp_path / "t.csv")
    assert fields(tmp_path / "t.csv", ";")[1] == ["1,234", "2,5", "0,125"]
    assert read(open_source(tmp_path / "t.csv"), "x") == [1.234, 2.345]


def test_a_column_that_turns_to_text_late_keeps_its_spelling(tmp_path, monkeypatch):
    monkeypatch.setattr("betahat.data.formats.delimited.BLOCK_BYTES", 4000)
    rows = [f"{i},1.50,{i},{i}" for i in range(3000)] + ["1,<0.1,007,0.5"]
    (tmp_path / "in.csv").write_text("\n".join(["x,dose,code,size", *rows]))
    bh.ols("y ~ x", {"x": [1, 2, 4], "y": [3, 1, 6]}).forecast(tmp_path / "in.csv").write(
        tmp_path / "out.parquet"
    )
    found = pl.read_parquet(tmp_path / "out.parquet")["x", "dose", "code", "size"]
    assert found.dtypes == [pl.Int64, pl.String, pl.String, pl.Float64]
    assert found[[0, -1]].rows() == [(0, "1.50", "0", 0), (1, "<0.1", "007", 0.5)]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_disk_without_room_gives_a_message_and_leaves_nothing(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    limits, columns = resource.getrlimit(resource.RLIMIT_FSIZE), {"x": np.arange(3000) / 7}
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(bh.BetahatError, match="Cannot write"):
            write_table(columns, tmp_path / f"out{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == []


KEPT = {
    "answers": ["1,2", "2", "1,3"],
    "address": ["192.168.100.200", "192.168.100.201", "172.116.254.111"],
    "telephone": ["+821012345678", "+821012345679", "+821012345670"],
    "plate": ["12E3", "1234", "45E1"],
    "item": ["1.1", "1.10", "2.1"],
    "month": ["2021.09", "2021.10", "2021.11"],
    "choice": ["(1)", "(2)", "(3)"],
    "lot": ["12-", "14", "15"],
    "born": ["45.12.30", "99.07.21", "01.01.15"],
    "zoned": ["2026-04-13 10:00:00+09:00", "2026-04-13 10:00:00+00:00", "2026-04-13 10:00:00Z"],
    "logged": [f"2026-04-13 10:00:00.12345{n}" for n in range(3)],
}
TYPED = {
    "x": (["0.5", "1.5e-3", "+2"], [0.5, 0.0015, 2]),
    "income": (["1,200.5", "950", "NA"], [1200.5, 950, None]),
    "at": (
        ["2026. 4. 13. 오후 3:30", "2026-04-14 3:30 PM", "2026-04-15 09:00:01"],
        [dt.datetime(2026, 4, *rest) for rest in [(13, 15, 30), (14, 15, 30), (15, 9, 0, 1)]],
    ),
}


@pytest.mark.parametrize("name", KEPT)
def test_cells_that_only_resemble_values_are_copied_as_they_are(tmp_path, name):
    given = {name: KEPT[name]} | {key: spelled for key, (spelled, _) in TYPED.items()}
    pl.DataFrame(given).write_csv(tmp_path / "in.csv")
    expected = {name: KEPT[name]} | {key: values for key, (_, values) in TYPED.items()}
    for suffix in (".xlsx", ".parquet"):
        write_beside(open_source(tmp_path / "in.csv"), [{"r": np.ones(3)}], tmp_path / f"t{suffix}")
    in_sheet = {key: own for key, *own in zip(*cells(tmp_path / "t.xlsx"), strict=True)}
    for found in (in_sheet, pl.read_parquet(tmp_path / "t.parquet").to_dict(as_series=False)):
        assert {key: found[key] for key in expected} == expected


def test_a_workbooks_numbers_and_dates_stay_such_beside_words(tmp_path):
    rows = [
        ["x", "income", "answers", "day"],
        [1, 1.234, 1.5, dt.datetime(2026, 1, 2)],
        [2, "-", "1,2", "미정"],
        [4, 30, "2,3", None],
    ]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    forecast = bh.ols("y ~ x", {"x": [1, 2, 4], "y": [3, 1, 6]}).forecast(tmp_path / "in.xlsx")
    for suffix in SUFFIXES:
        forecast.write(tmp_path / f"t{suffix}")
    assert [row[:4] for row in cells(tmp_path / "t.xlsx")] == rows
    assert [row[1] for row in fields(tmp_path / "t.csv")] == ["income", "1.234", "-", "30"]
    assert pl.read_parquet(tmp_path / "t.parquet")["answers"].to_list() == ["1.5", "1,2", "2,3"]


def test_decimal_commas_that_come_late_between_semicolons_are_written_as_numbers(tmp_path):
    rows = [f"{row % 7};{row * 37 % 50}" for row in range(150)]
    (tmp_path / "in.csv").write_text("\n".join(["y;x", *rows, "3;2,5"]))
    write_beside(open_source(tmp_path / "in.csv"), [{"r": np.ones(151)}], tmp_path / "t.parquet")
    assert pl.read_parquet(tmp_path / "t.parquet")["x"][-2:].to_list() == [13, 2.5]
