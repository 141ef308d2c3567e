"""Text files: their layout, their encoding, and the ways in which they are broken."""

import gzip
import io
import os
import sys

import pytest

from betahat.data.files.opening import open_file
from betahat.errors import DataError

TABLE = {"g": ["a", "b", "a", "b"], "y": [1, 2.5, 4, 3], "x": [10, 20, 30, 40]}
BODY = "a,1,10\nb,2.5,20\na,4,30\nb,3,40\n"
CLEAN = "g,y,x\n" + BODY


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        (CLEAN.rstrip(), []),
        ("\ufeff" + CLEAN, []),
        *(
            (CLEAN.replace("\n", end), [])
            for end in ("\r\n", "\r", "\r\r\n", ",\n", "\n\n", "\n,,\n")
        ),
        (CLEAN + "\n \n\x1a", []),
        ("g,y,x\n" + BODY.replace("\n", ",\n"), []),
        ("g,y,x,\n" + BODY, []),
        (CLEAN.replace(",", " , "), []),
        (CLEAN.replace(",", ",,"), []),
        (CLEAN.replace(",", "|"), []),
        (CLEAN.replace("a,", ' "a" ,'), []),
        ("sep=;\n" + CLEAN.replace(",", ";"), []),
        ("Sales, by store\n\n" + CLEAN, ["rows_skipped"]),
        ("Sales,,\nYear:,2026,\n,,\n" + CLEAN, ["rows_skipped"]),
        ("Report\nAuthor,Kim\nExported,2026-01-05\n" + CLEAN, ["rows_skipped"]),
        ("# made by hand\n" + CLEAN, ["rows_skipped"]),
        (",Measures,\n" + CLEAN, ["rows_skipped"]),
        ("g,y,x\n,$,\n" + BODY, ["rows_skipped"]),
        ("g,y,x\n,kg,cm\n" + BODY, ["rows_skipped"]),
        (CLEAN + "\nSource: the city\n", ["rows_skipped"]),
        (CLEAN + "※ 잠정치,,\n", ["rows_skipped"]),
        (CLEAN + "Total,10.5,100\n", ["totals_row"]),
        (CLEAN + "\n합 계,10.5,100\n평균,2.6,25\n\n", ["totals_row"]),
        ("g,y,x\n계,10.5,100\n" + BODY, ["totals_row"]),
    ],
)
def test_the_table_is_found(read, write, text, notes):
    found = read(write(text))
    assert (found.cells, list(found.notes)) == (TABLE, notes)


def test_a_total_in_a_column_of_numbers_is_left_out(read, write):
    found = read(write("y,x\n1,2\n3,4\n5,6\nTotal,12\n"))
    assert found.cells == {"y": [1, 3, 5], "x": [2, 4, 6]}
    assert "line 5" in found.notes["totals_row"]


def test_total_is_a_level_where_it_recurs(read, write):
    found = read(write("brand,y\nTotal,1\nShell,2\nTotal,3\nShell,4\nTotal,5\n"))
    assert found.cells["y"] == [1, 2, 3, 4, 5]
    assert read(write("quality,y\nPoor,1\nGood,2\nAverage,3\n")).cells["y"] == [1, 2, 3]


def test_subtotals_among_the_rows_are_pointed_out(read, write):
    assert "--where" in read(write("g,y\n" + "남,7\n여,2\n소계,4\n" * 4)).notes["totals_among_rows"]


def test_an_empty_line_is_a_gap_in_a_file_of_one_column(read, write):
    assert read(write('x\n\n1\n\n3\n""\n\n')).cells == {"x": [None, 1, None, 3, None]}
    assert read(write("x\r\n\r\na\r\n\r\nb\r\n")).cells == {"x": [None, "a", None, "b"]}
    assert read(write("x\n1,5\n"), decimal=",").cells == {"x": [1.5]}


def test_a_first_row_of_gaps_or_stray_text_is_not_taken_for_the_header(read, write):
    assert read(write(",y,x\n0,NA,NA\n1,2,3\n2,3,4\n")).cells["y"] == [None, 2, 3]
    with pytest.raises(DataError, match=r"line 2.*'63kg'"):
        read(write("y,x\n63kg,1\n2,3\n3,4\n4,5\n"))


def test_years_can_be_names(read, write):
    assert read(write("Title\ng,2025,2026\na,1,2\nb,3,4\n")).cells["2026"] == [2, 4]


@pytest.mark.parametrize("header", [",y,x", '"","y","x"', "Unnamed: 0,y,x", '"y","x"'])
def test_an_index_is_left_out_of_the_dot(read, write, header):
    found = read(write(header + '\n"1",5,6\n"2",7,8\n'))
    assert found.cells == {"y": [5, 7], "x": [6, 8]}
    assert [note.code for note in found.source.left_out.values()] == ["index_column"]


def test_only_a_wholly_empty_column_is_left_out_of_the_dot(write):
    source = open_file(write("y,memo,late\n" + "1,,\n" * 300 + "2,,3\n"))
    assert list(source.left_out) == ["memo"]


def test_columns_of_one_name_are_told_apart(read, write):
    path = write("y,x,x\n1,2,3\n")
    with pytest.raises(DataError, match=r"'x'.*x_1, x_2"):
        read(path)
    assert read(path, ["x_2"]).cells == {"x_2": [3]}


def test_quotes_hold_separators_and_lines_and_a_loose_one_is_text(read, write):
    found = read(write('y,"the\nname"\n1,"a,\n""b"""\n2,5" pipe\n3,c\n4,6" pipe\n'))
    assert found.cells == {"y": [1, 2, 3, 4], "the name": ['a,\n"b"', '5" pipe', "c", '6" pipe']}
    assert str(found.source.place(found.blocks[0], 2)) == "line 6"


def test_one_column_is_not_split_at_a_space(read, write):
    assert read(write("body mass\n1\n2\n")).cells == {"body mass": [1, 2]}


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *(
            (e, ["지역", "서울", "똠방"])
            for e in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp949")
        ),
        ("cp1252", ["Größe", "München", "Köln"]),
    ],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_encodings(read, write, encoding, names, pack):
    found = read(write(pack("{},y\n{},1\n{},2\n".format(*names).encode(encoding))))
    assert found.cells == {names[0]: names[1:], "y": [1, 2]}
    assert ("encoding" in found.notes) == ("utf-8" not in encoding)


@pytest.mark.parametrize("cut", [4, 10, 16])
def test_a_gzipped_file_of_several_parts(read, write, cut):
    text = b"y,x\n1,2\n3,5\n4,9\n"
    found = read(write(gzip.compress(text[:cut]) + gzip.compress(text[cut:])))
    assert found.cells == {"y": [1, 3, 4], "x": [2, 5, 9]}


def test_a_nul_that_pads_a_cell_does_not_make_the_file_binary(read, write):
    found = read(write("y,g\n1,retail\0\n" + "2,online\n3,retail\n" * 5))
    assert found.cells["g"] == ["retail", *["online", "retail"] * 5]


def test_how_a_file_was_read(write):
    source = open_file(write("제목\n가격;면적\n1,5;2\n2,5;3\n", encoding="cp949"), name="집.csv")
    assert source.name == "집.csv"
    assert source.how_read() == {
        "format": "csv",
        "encoding": "cp949",
        "separator": ";",
        "decimal": ",",
        "sheet": None,
        "sheets": None,
        "header": "2",
        "header_line": 2,
    }


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN + "a,1,2,3\n", "line 6 has 4 fields"),
        (CLEAN + "a,1,2,", "line 6 has 4 fields"),
        (CLEAN + "a,1", "line 6 has only 2"),
        (CLEAN + "a", "line 6 has only 1"),
        ("g,y,x\na,1\nb,2,3,4\n" + BODY, "line 2 has only 2"),
        ("g,y,x\na,1,2,3\n" + BODY, "line 2 has 4"),
        ("g,y\n" + BODY, "line 2 has 3"),
        ("g,y,x\n" + "a,1,2,\n" * 200 + "a,1,2,3\n", "line 202 has 4"),
        (CLEAN + '"a,1,2\nb,1,2\n', "line 6 is never closed"),
        ("", "empty"),
        (" \n\n,,\n", "empty"),
        ("g,y,x\n", "no rows"),
        ("1.5,2\n2.5,3\n", "no header"),
        (bytes(range(256)) * 8, "binary"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(50), "binary"),
        ("<html>\n<table><tr><td>1</td></tr></table>", "HTML"),
        ('[{"y": 1, "x": 2}]', "JSON"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
    ],
)
def test_a_broken_file_is_refused_as_what_it_is(read, write, content, words):
    with pytest.raises(DataError, match=words) as refusal:
        read(write(content), ["y"])
    assert "data.csv" in refusal.value.text.render("ko")


def test_a_wrong_encoding_is_named(read, write):
    with pytest.raises(DataError, match="--encoding"):
        read(write("g,y\n서울,1\n", encoding="cp949"), encoding="utf-8")
    with pytest.raises(DataError, match="--encoding"):
        read(write("지역,y\na,1\n", encoding="cp949"), encoding="utf-8")


def test_a_path_that_is_no_file(tmp_path):
    for path, words in (("none.csv", "no file"), ("*.csv", "No file matches"), ("", "folder")):
        with pytest.raises(DataError, match=words):
            open_file(tmp_path / path)


def test_brackets_in_a_name_are_not_a_pattern(read, write):
    assert read(write(CLEAN, "sales [1].csv")).cells == TABLE


def test_standard_input_is_spooled_and_removed(read, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    found = read("-")
    assert found.cells == TABLE
    assert next(found.source.originals())["y"].to_list() == ["1", "2.5", "4", "3"]
    [spool] = found.source.paths
    del found
    assert not os.path.exists(spool)


def test_a_small_file_can_change_without_effect(write):
    source = open_file(write(CLEAN))
    write("g,y,x\n")
    [block] = source.parts([source.column("x")])[0].blocks()
    assert block.cells["x"].tolist() == TABLE["x"]
