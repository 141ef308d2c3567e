"""Files that are read in many blocks, and globs."""

import gzip
import pickle
from collections import Counter

import numpy as np
import polars as pl
import pytest

from betahat import progress
from betahat.data.blocks import Kind
from betahat.data.files.opening import open_file
from betahat.data.formats import columnar, datafile
from betahat.errors import DataError

ROWS = 2000


def table(cell, last, header="y,x"):
    return "".join([header + "\n", *(f"{row},{cell}\n" for row in range(ROWS)), last, "\n"])


@pytest.mark.parametrize(
    ("cell", "last", "first", "final"),
    [
        ("2", "2.5", 2, 2.5),
        ("2.5", "NA", 2.5, None),
        ("2.5", "", 2.5, None),
        ("2.5", " 3 ", 2.5, 3),
        ("", "a", None, "a"),
        ("2", "99999999999999999999", 2, 1e20),
        ('"1,234"', '"2,5"', 1.234, 2.5),
        ('"1,234"', "2.5", 1234, 2.5),
        ("1/2/1970", "13/2/1970", 31, 43),
        ("1/2/1970", "2/13/1970", 1, 43),
        ("true", "maybe", "true", "maybe"),
        ('"a\n,b"', '5" c', "a\n,b", '5" c'),
    ],
)
def test_the_last_row_decides(large, read, write, cell, last, first, final):
    found = read(write(table(cell, f"{ROWS},{last}")))
    assert found.cells == {"y": list(range(ROWS + 1)), "x": [first] * ROWS + [final]}


@pytest.mark.parametrize(
    ("cell", "last", "words"),
    [("1.5", "1,63kg", f"line {ROWS + 2} has '63kg'"), ("Seoul", "1,seoul", "--case")],
)
def test_the_last_row_is_refused(large, read, write, cell, last, words):
    with pytest.raises(DataError, match=words):
        read(write(table(cell, last)))


@pytest.mark.parametrize("names", [["y"], ["y", "x"]])
@pytest.mark.parametrize("row", ["1,2,3", "1,2,", "1", '1,"2'])
def test_a_ragged_row_far_from_both_ends(large, read, write, names, row):
    rows = "7,8\n" * 80_000 if large == "kept" else "7,8\n" * 10
    with pytest.raises(DataError, match=f"line {ROWS + 2} "):
        read(write(table("2", row) + rows), names)


@pytest.mark.parametrize(
    ("header", "cell"), [("name,2024", "5"), ("name,0.5", "2.5"), ("name,g", "a"), ("name,g", "2")]
)
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_heading_repeated_far_from_both_ends(large, read, write, header, cell, mark):
    rows = f"r,{cell}\n" * 40_000
    found = read(write(f"{header}\n{rows}{mark}{header}\n{rows}"), ["name", header[5:]], header=1)
    assert found.cells["name"] == ["r"] * 80_000


@pytest.mark.parametrize(
    ("row", "cell", "line"),
    [("7,b", "b", 4), ("\n7,b", "b", 5), (" , \n7,b", "b", 5), ('7,"b\nc"', "b\nc", 5)],
)
@pytest.mark.parametrize("large", ["kept"], indirect=True)
def test_an_oddity_in_the_middle_of_a_clean_file(large, read, write, row, cell, line):
    found = read(write("Title\n" + table("a", row) + "8,c\n" * 70_000))
    assert found.cells["x"] == ["a"] * ROWS + [cell] + ["c"] * 70_000
    assert np.concatenate([block.lines for block in found.blocks])[ROWS + 1] == ROWS + line


@pytest.mark.parametrize(("last", "final"), [("1.234", 1234), ("1.234,5", 1234.5), ("NA", None)])
def test_a_late_point_among_decimal_commas_groups_thousands(large, read, write, last, final):
    found = read(write("y;x\n" + "1;2,5\n" * ROWS + f"1;{last}\n"))
    assert found.cells["x"] == [2.5] * ROWS + [final]
    assert "'2,5' was read as 2.5" in found.notes["number_format"]
    for stray in ("2.5", "1,2,3"):
        with pytest.raises(DataError, match=stray):
            read(write("y;x\n" + "1;2,5\n" * ROWS + f"1;{stray}\n"))


def test_empty_rows_and_totals_are_no_rows_and_lines_are_the_users(large, read, write):
    found = read(write("Title\n" + table("2", "\n,\n5,NA\nTotal,4000")))
    assert found.cells["y"] == [*range(ROWS), 5]
    last = found.blocks[-1]
    assert str(found.source.place(last, last.size - 1)) == f"line {ROWS + 5}"
    assert "1 × 'NA'" in found.notes["missing_marks"]
    assert f"line {ROWS + 6}" in found.notes["totals_row"]
    assert sum(map(len, found.source.originals())) == ROWS + 1


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_hangul_that_first_appears_late(large, read, write, pack, end):
    text = table("a", "1,서울특별시 강남구").replace("\n", end)
    found = read(write(pack(text.encode("cp949"))))
    assert found.cells["x"] == ["a"] * ROWS + ["서울특별시 강남구"]
    assert "CP949" in found.notes["encoding"]


@pytest.mark.parametrize("cell", ["a", '"a\nb"'])
def test_a_first_block_is_read_apart_from_its_headings(read, write, cell):
    found = read(
        write("\ufeffy,x\n" + "".join(f"{n},{cell}\n" for n in range(300_000))), ["y", "x"]
    )
    assert found.cells == {"y": list(range(300_000)), "x": [cell.strip('"')] * 300_000}
    assert found.blocks[-1].lines[-1] == 2 + 299_999 * len(cell.splitlines())


def test_parts_pickle_small_and_give_the_same_rows(large, read, write):
    found = read(write("\ufeff" + table('"a\r\nb"', "Total,").replace("\n", "\r\n")))
    shipped = [pickle.dumps(part) for part in found.parts]
    assert len(shipped) > 2
    assert max(map(len, shipped)) < 3000
    blocks = [block for part in shipped for block in pickle.loads(part).blocks()]
    assert found.gather(blocks) == found.cells
    assert found.cells["y"] == list(range(ROWS))
    lines = [line for block in blocks for line in block.lines]
    assert lines == [line for block in found.blocks for line in block.lines]


def test_a_changed_file_is_refused_unless_its_columns_were_kept(large, read, write):
    found = read(write(table("2", "1,2")))
    write(table("3", "1,33"))
    again = (block for part in found.parts for block in part.blocks())
    if large == "kept":
        assert found.gather(list(again)) == found.cells
    else:
        with pytest.raises(DataError, match=r"data\.csv has changed"):
            list(again)


def test_reading_reports_progress_and_can_be_stopped(large, write):
    def stop(task, share):
        assert "data.csv" in str(task)
        assert 0 < share < 1
        raise KeyboardInterrupt

    source = open_file(write(table("2", "1,")))
    with progress.listening(stop), pytest.raises(KeyboardInterrupt):
        source.column("x")
    assert source.column("x").kind is Kind.NUMBER


def test_parquet_is_split_by_rows(large, read, tmp_path, monkeypatch):
    monkeypatch.setattr(columnar, "SPAN_ROWS", 700)
    frame = pl.DataFrame({"y": range(ROWS), "g": ["a", "b"] * (ROWS // 2)})
    frame.write_parquet(tmp_path / "data.parquet", row_group_size=300)
    found = read(tmp_path / "data.parquet")
    assert found.cells == frame.to_dict(as_series=False)
    shipped = [list(pickle.loads(pickle.dumps(part)).blocks()) for part in found.parts]
    assert [sum(block.size for block in part) for part in shipped] == [700, 700, 600]
    assert found.gather([block for part in shipped for block in part]) == found.cells


@pytest.mark.parametrize("width", [2, 20])
def test_parquet_batches_that_share_a_slice(large, read, tmp_path, monkeypatch, width):
    monkeypatch.setattr(columnar, "SPAN_ROWS", 700)
    monkeypatch.setattr(datafile, "rows_per_block", lambda width: 75)
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(ROWS, width)))
    frame.write_parquet(tmp_path / "data.parquet", row_group_size=110)
    found = read(tmp_path / "data.parquet")
    assert found.cells == frame.to_dict(as_series=False)
    assert np.concatenate([b.lines for b in found.blocks]).tolist() == [*range(1, ROWS + 1)]


def test_a_glob_is_one_table_in_counting_order(read, write, tmp_path):
    write("y;x\n1,234;a\n", "part-2.csv")
    write("x;y\n7;2,5\nb;3\n", "part-10.csv")
    write("y;x\n", "part-3.csv")
    found = read(tmp_path / "part-*.csv")
    assert found.cells == {"y": [1.234, 2.5, 3], "x": ["a", "7", "b"]}
    assert str(found.source.place(found.blocks[1], 1)) == "line 3 of part-10.csv"


def test_files_that_disagree_are_refused_by_name(read, write, tmp_path):
    first = write("y,x\n1,2\n2,3\n", "a.csv")
    with pytest.raises(DataError, match=r"a\.csv has x, and b\.csv does not"):
        read([first, write("y,z\n1,2\n", "b.csv")])
    pl.DataFrame({"y": [1.5], "x": [4]}).write_parquet(tmp_path / "c.parquet")
    pl.DataFrame({"y": [1], "x": ["many"]}).write_parquet(tmp_path / "d.parquet")
    assert read([first, tmp_path / "c.parquet"]).cells == {"y": [1, 2, 1.5], "x": [2, 3, 4]}
    with pytest.raises(DataError, match=r"row 1 of d\.parquet has 'many'"):
        read([first, tmp_path / "c.parquet", tmp_path / "d.parquet"])


@pytest.mark.parametrize("last", ["", "NA", "id7", "2024-01-02"])
def test_a_column_of_identifiers(read, write, last):
    names = [f"id{n * 7919 % 20_000}" for n in range(20_000)]
    rows = "".join(f"{n % 5},{name}\n" for n, name in enumerate([*names, last]))
    found = read(write("y,id\n" + rows))
    assert found.cells["id"] == [*names, None if last in ("", "NA") else last]


@pytest.mark.parametrize("dress", ["{}원", "${}", "{}%", "{}"])
def test_amounts_that_seldom_repeat_keep_their_values(read, write, large, dress):
    values = [(row * 7919) % 3_000_000 + 1 for row in range(ROWS)]
    cells = [dress.format(f"{value:,}") for value in values]
    path = write("y,x\n" + "".join(f'{row},"{cell}"\n' for row, cell in enumerate(cells)))
    assert read(path, totals="keep").cells["x"] == values


@pytest.mark.parametrize("stray", ["12,345달러", "$12,345", "12,345", "1,23,4원"])
def test_a_late_stray_among_amounts_is_named(read, write, large, stray):
    rows = "".join(f'{row},"{(row * 7919) % 3_000_000 + 1000:,}원"\n' for row in range(ROWS))
    with pytest.raises(DataError, match=f"line {ROWS + 2}"):
        read(write(f'y,x\n{rows}0,"{stray}"\n'), totals="keep")


def test_cells_that_every_block_repeats_are_counted_in_each(read, write, large):
    cells = ["1,500원", "n.a.", "20원", "", "-"] * (ROWS // 5)
    path = write("y,x\n" + "".join(f'{row},"{cell}"\n' for row, cell in enumerate(cells)))
    found = read(path, totals="keep")
    assert found.cells["x"] == [1500, None, 20, None, None] * (ROWS // 5)
    marks = sum((block.marks for block in found.blocks), Counter())
    assert marks == {("x", "n.a."): ROWS // 5, ("x", "-"): ROWS // 5}


def test_whole_numbers_of_any_size_come_back_from_the_disk(read, write, large):
    values = [(-3) ** (row // 70) + row for row in range(ROWS)]
    path = write("y,x\n" + "".join(f"{row},{value}\n\n" for row, value in enumerate(values)))
    found = read(path, totals="keep")
    assert found.cells["x"] == values
    assert np.concatenate([b.lines for b in found.blocks]).tolist() == [*range(2, 2 * ROWS + 2, 2)]
