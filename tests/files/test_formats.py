"""Workbooks, Parquet, Arrow, SPSS and Stata."""

import pickle
import sys
import zipfile
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from betahat.data.blocks import Column, Kind
from betahat.data.files.opening import open_file
from betahat.data.formats import books
from betahat.errors import BetahatError, DataError

DATA = Path(__file__).parent / "data"
ROWS = [["y", "x"], [1, 2], [3, 4], [5, 7]]


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return book


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_workbooks_saved_by_libreoffice(read, suffix):
    found = read(DATA / f"stores.{suffix}")
    assert found.cells == {
        "지역": ["서울", "부산", "서울"],
        "sales": [1.25, 1e-12, None],
        "opened": [19727, 19728, 19729.5],
        "large": [1, 0, 1],
    }
    assert set(found.notes) == {"rows_skipped", "totals_row"}


def test_cells_of_a_sheet_keep_every_digit_however_they_are_stored(read, book):
    cells = [0.1234567890123456, "2.5", 1e-12, " 1,234.5 ", 1e20, "-", 3]
    found = read(book(data=[[], [None, "y", "x"], *([None, 1 / 3, cell] for cell in cells)]))
    assert found.cells["x"] == [0.1234567890123456, 2.5, 1e-12, 1234.5, 1e20, None, 3]
    assert found.cells["y"] == [1 / 3] * 7
    assert str(found.source.place(found.blocks[0], 1)) == "row 4 of sheet 'data'"
    assert found.gather(list(pickle.loads(pickle.dumps(found.parts[0])).blocks())) == found.cells


def test_decimal_commas_typed_among_true_numbers(read, book):
    found = read(book(data=[["y", "x"], [1, 1.234], [2, "2,5"], [3, "1.234"]]))
    assert found.cells["x"] == [1.234, 2.5, 1234]


def test_an_empty_row_is_a_gap_in_a_sheet_of_one_column(read, book):
    assert read(book(data=[["x"], [1], [], [3]])).cells == {"x": [1, None, 3]}


def test_late_text_in_a_sheet_is_refused(read, book):
    with pytest.raises(DataError, match="row 1202 of sheet 'data' has '63kg'"):
        read(book(data=[["y", "x"], *[[1, 2]] * 1200, [1, "63kg"]]))


def test_numbers_are_levels_as_they_are_shown(read, book, tmp_path):
    text = [Column("x", Kind.TEXT)]
    sheet = book(data=[["y", "x"], [1, 1], [2, "007"], [3, 2.5]])
    assert read(sheet, columns=text).cells["x"] == ["1", "007", "2.5"]
    pl.DataFrame({"x": [1.0, None, 2.5]}).write_parquet(tmp_path / "new.parquet")
    assert read(tmp_path / "new.parquet", columns=text).cells["x"] == ["1", None, "2.5"]


def test_the_first_sheet_with_data_is_read_unless_another_is_named(read, book):
    path = book(blank=[], about=[["Read me"], ["Made by", "Kim"]], data=ROWS, more=[["z"], [9]])
    found = read(path)
    assert found.cells["x"] == [2, 4, 7]
    assert "'data'" in found.notes["other_sheets"]
    assert found.source.how_read()["sheets"] == ["blank", "about", "data", "more"]
    assert read(path, sheet="more").cells == read(path, sheet="4").cells == {"z": [9]}
    with pytest.raises(DataError, match=r"no sheet 'less'.*data, more"):
        read(path, sheet="less")
    assert read(book(new=[["x"], [8]], old=ROWS)).cells == {"x": [8]}


def test_a_sheet_is_shown_again_in_its_own_types(read, book):
    rows = [[1, True, date(2026, 1, 2), datetime(2026, 1, 2, 3), "007"]]
    source = read(book(data=[list("abcde"), *rows])).source
    assert next(source.originals()).rows() == [tuple(rows[0])]


def test_an_oversized_workbook_is_refused_before_it_is_read(read, book, monkeypatch):
    path = book(data=ROWS)
    workbook = openpyxl.load_workbook(path)
    workbook.active["XFD1048576"].number_format = "0.0"
    workbook.save(path)
    assert read(path).cells["y"] == [1, 3, 5]
    workbook.active["XFD1048576"] = 1
    workbook.save(path)
    with pytest.raises(DataError, match="row 1,048,576 and column 16,384"):
        read(path)
    monkeypatch.setattr(books, "LARGEST_UNPACKED", 100)
    with pytest.raises(DataError, match="unpacks to"):
        read(path)


def test_what_is_no_workbook_is_refused_as_what_it_is(read, book, write, tmp_path):
    with pytest.raises(DataError, match="empty"):
        read(book(data=[]))
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("data.csv", "y,x\n1,2\n")
    with pytest.raises(DataError, match="ZIP archive"):
        read(tmp_path / "data.zip")
    with pytest.raises(DataError, match="password"):
        read(DATA / "protected.xlsx")


def save(frame, path):
    {
        ".parquet": frame.write_parquet,
        ".arrow": frame.write_ipc,
        ".arrows": frame.write_ipc_stream,
        ".xlsx": frame.write_excel,
        ".sav": lambda path: pyreadstat.write_sav(frame, str(path)),
        ".dta": lambda path: pyreadstat.write_dta(frame, str(path)),
    }[path.suffix](path)
    return path


SUFFIXES = [".parquet", ".arrow", ".arrows", ".xlsx", ".sav", ".dta"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_format_is_known_by_its_bytes(read, tmp_path, suffix):
    days = [date(1970, 1, 2), date(1970, 1, 9), None]
    frame = pl.DataFrame({"y": [0.1, None, -999], "g": ["서울", "NA", "b"], "d": days})
    path = save(frame, tmp_path / f"data{suffix}").rename(tmp_path / "upload [1]")
    found = read(path, na=("-999", "NA"))
    assert found.cells == {"y": [0.1, None, None], "g": ["서울", None, "b"], "d": [1, 8, None]}
    assert [column.kind for column in found.columns.values()] == ["number", "text", "date"]


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".xls", ".ods"])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
def test_a_cut_file_is_refused(read, write, tmp_path, suffix, share):
    frame = pl.DataFrame({"y": [row / 7 for row in range(2000)]})
    whole = DATA / f"stores{suffix}"
    content = (whole if whole.exists() else save(frame, tmp_path / f"data{suffix}")).read_bytes()
    with pytest.raises(DataError, match="cut short"):
        read(write(content[: int(share * len(content))], "cut"))


def test_declared_levels_and_long_identifiers_in_parquet(read, tmp_path):
    sizes = pl.Series(["small", "large"], dtype=pl.Enum(["small", "large"]))
    codes = pl.Series(["2", "1"], dtype=pl.Categorical)
    frame = pl.DataFrame(
        {"size": sizes, "code": codes, "id": [2**53, 2**53 + 1], "all": [[1], [2]]}
    )
    found = read(save(frame, tmp_path / "a.parquet"), ["size", "code", "id"], levels=["id"])
    assert found.columns["size"].order == ("small", "large")
    assert found.cells["code"] == ["2", "1"]
    assert found.cells["id"] == [str(2**53), str(2**53 + 1)]
    assert next(found.source.originals()).equals(frame)


def test_value_labels_are_levels_and_declared_missing_values_are_gaps(read, tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"sex": [2.0, 1, 9], "age": [30.0, 99, 41], "mood": [1.0, 3, 5]}),
        str(tmp_path / "survey.sav"),
        variable_value_labels={
            "sex": {1: "여", 2: "남", 9: "무응답"},
            "age": {99: "refused"},
            "mood": {1: "bad", 5: "good"},
        },
        missing_ranges={"sex": [9], "age": [{"lo": 98, "hi": 99}]},
    )
    found = read(tmp_path / "survey.sav")
    assert found.cells == {"sex": ["남", "여", None], "age": [30, None, 41], "mood": [1, 3, 5]}
    assert found.columns["sex"].order == ("여", "남")
    assert "1 = bad" in found.notes["partly_labelled"]


def test_stata_labels_and_single_precision(read, tmp_path):
    frame = pd.DataFrame({"g": pd.Categorical(["b", "a"], ["b", "a"]), "x": [0.1, 0.2]})
    frame.astype({"x": "float32"}).to_stata(tmp_path / "a.dta", write_index=False)
    found = read(tmp_path / "a.dta")
    assert found.columns["g"].order == ("b", "a")
    assert found.columns["x"].single_precision


def test_a_missing_extra_is_named_with_its_install_line(read, tmp_path, monkeypatch):
    path = save(pl.DataFrame({"y": [1.0]}), tmp_path / "a.sav")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(BetahatError, match=r'pip install ".\[spss\]"'):
        read(path)


@pytest.mark.parametrize("suffix", [".sav", ".dta"])
def test_a_wide_survey_is_read_only_as_far_as_it_is_used(tmp_path, monkeypatch, suffix):
    frame = pl.DataFrame({f"q{j}": [j + 0.5, 2.0 * j, 7.0, -j / 4] for j in range(300)})
    path, asked = save(frame, tmp_path / f"survey{suffix}"), []
    reader = getattr(pyreadstat, name := f"read_{suffix[1:]}")

    def counting(*arguments, **options):
        asked.append(set(options.get("usecols", ())))
        return reader(*arguments, **options)

    monkeypatch.setattr(pyreadstat, name, counting)
    source = open_file(path)
    source.expect(["q200", "q299"])
    assert asked[-1] == {"q200", "q299"}
    assert len(set().union(*asked)) < 30
    for name in frame.columns:
        [block] = source.parts([source.column(name)])[0].blocks()
        assert block.cells[name].tolist() == frame[name].to_list()
    assert len(asked) < 10


@pytest.mark.filterwarnings("ignore:.*duplicated")
def test_a_name_that_a_stata_file_repeats_gives_both_columns(read, tmp_path):
    frame = pl.DataFrame({f"q{j}": [j + 0.5, 2.0 * j, 7.0] for j in range(10, 40)})
    path = save(frame, tmp_path / "survey.dta")
    path.write_bytes(path.read_bytes().replace(b"q39\0", b"q38\0"))
    assert read(path, ["q38_duplicated1"]).cells == {"q38_duplicated1": [39.5, 78, 7]}
