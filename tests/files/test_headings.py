"""Headings and remarks as portals and survey tools write them, and the options for the rest."""

import polars as pl
import pytest

import betahat as bh
from betahat.data.files.opening import open_file
from betahat.errors import DataError, OptionError

X, Y = [402, 711, 515, 418, 960, 233], [1244, 1364, 1287, 1252, 1710, 1001]
BODY = "".join(f"p{i},{x},{y}\n" for i, (x, y) in enumerate(zip(X, Y, strict=True)))


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("지역,2024,2024\n지역,장서,대출\n", ["지역", "2024 / 장서", "2024 / 대출"]),
        ("지역,인구,\n,남,여\n", ["지역", "인구 / 남", "인구 / 여"]),
        ("g,People,People\ng,2023,2024\n", ["g", "People / 2023", "People / 2024"]),
        ("g,a,a\ng,b,b\ng,c,c\ng,20대,30대\n", ["g", "a / b / c / 20대", "a / b / c / 30대"]),
        ("인구 현황,,\n,,(단위: 명)\n지역,계,\n,남,여\n", ["지역", "계 / 남", "계 / 여"]),
        ("g,2024. 1/4,2024. 2/4\n", ["g", "2024. 1/4", "2024. 2/4"]),
        ("g,x,y\n(1),(2),(3)\n", ["g", "x", "y"]),
        ("g,x,y\n1,2,3\n", ["g", "x", "y"]),
        ("ID,Q1,Q2\nRespondent,How old are you?,How calm?\n", ["ID", "Q1", "Q2"]),
        ("ID,Rate these,\n,Price,Taste\n", ["ID", "Rate these / Price", "Rate these / Taste"]),
        ("Station:,108\nHeight:,85.7\nSince:,1907\n\ng,x,y\n", ["g", "x", "y"]),
    ],
)
def test_headings_are_joined(read, write, top, names):
    found = read(write(top + BODY)).cells
    assert list(found) == names
    assert (found[names[1]], found[names[2]]) == (X, Y)


def test_a_column_answers_to_a_heading_that_is_its_alone(write):
    fit = bh.ols("대출 ~ 장서", write("지역,2024,2024\n지역,장서,대출\n" + BODY))
    assert fit.statistics.nobs == len(X)
    assert len(fit.predict({"장서": [500]})) == 1


def test_a_survey_tool_s_further_rows_are_labels(read, write):
    found = read(write('Q1,Q2\nYour city?,Cycle?\n"{""ImportId"":""1""}",\n' + "a,Yes\nb,No\n" * 3))
    assert found.cells["Q2"] == ["Yes", "No"] * 3
    assert found.source.labels == {"Q1": "Your city?", "Q2": "Cycle?"}
    assert len(read(write("ID,Q\n,Response\n" + "7,Yes\n8,No\n")).cells["Q"]) == 2


@pytest.mark.parametrize("first", [",Yes,No", "7,,", "7,Maybe,Other", "7,NA,NA"])
def test_an_odd_first_row_is_data(read, write, first):
    assert len(read(write(f"ID,a,b\n{first}\n" + "8,Yes,No\n9,No,Yes\n" * 3)).cells["a"]) == 7


@pytest.mark.parametrize("text", [BODY, "12,303\n5,343\n26,257\n", "oak,tall\nash,low\n" * 4])
def test_a_file_without_headings_names_the_option(read, write, text):
    with pytest.raises(DataError, match="--header none"):
        read(write(text))
    assert len(read(write(text), header="none").cells["column_2"]) == text.count("\n")


@pytest.mark.parametrize("again", ["g,x,y\n", "\ufeffg,x,y\n", "\ng,x,y\r\n"])
def test_exports_pasted_together(large, read, write, again):
    found = read(write("g,x,y\n" + BODY * 100 + again + BODY * 100))
    assert found.cells["x"] == X * 200
    assert "repeated" in found.notes["rows_skipped"]


def test_row_names_without_a_heading(read, write):
    assert read(write("x,y\n" + BODY)).cells == {"x": X, "y": Y}
    assert read(write("x,y\n" + BODY.replace("p", ""))).cells == {"x": X, "y": Y}


@pytest.mark.parametrize(
    "end",
    [
        "\n,checked by Kim,\n,,see the annex\n",
        "*provisional,,\n",
        "\n작성일:,2026-01-05,\n",
        "Total\n",
        "```\n",
    ],
)
@pytest.mark.parametrize("times", [1, 300])
def test_remarks_are_skipped(large, read, write, end, times):
    found = read(write("g,x,y\n" + "".join(BODY.replace("p", f"{n}p") for n in range(times)) + end))
    assert found.cells["x"] == X * times
    assert "Remarks" in found.notes["rows_skipped"]


def test_options_say_where_the_table_is(read, write):
    path = write("a,b,c,d\n1,2,3,4\n,g,x,y\n" + BODY.replace("p", "note,p") + "x\n5,6,7,8\n")
    expected = {"g": [f"p{i}" for i in range(6)], "x": X, "y": Y}
    assert read(path, range="B3:D9").cells == expected
    assert read(path, header=3, skip_rows="10-11").cells == expected
    assert list(read(path, header="none", range="c4:c9").cells.values()) == [X]
    for options in ({"header": "0"}, {"range": "F9:A1"}, {"skip_rows": "x"}, {"quote": "ab"}):
        with pytest.raises(OptionError):
            read(path, **options)
    with pytest.raises(DataError, match="nothing"):
        read(path, header=40)


def test_a_label_written_once(large, read, write):
    path = write("shop,x\n" + "".join(f"s{i},1\n" + ",2\n" * 700 for i in range(4)))
    assert "--fill-down shop" in read(path).notes["written_once"]
    assert read(path, fill_down="shop").cells["shop"] == [f"s{i // 701}" for i in range(2804)]


def test_a_label_is_filled_down_from_its_total(read, write):
    path = write(f"city,g,x,y\nSeoul,소계,{sum(X)},{sum(Y)}\n" + BODY.replace("p", ",p"))
    assert read(path).cells["city"] == read(path, fill_down="city").cells["city"] == ["Seoul"] * 6


def test_a_quote_that_swallows_rows(read, write):
    path = write('x,review\n1,"Best ever\n2,fine\n3,a 5" screen\n4,fine\n')
    with pytest.raises(DataError, match=r"line 2.*--quote none"):
        read(path)
    assert read(path, quote="none").cells["x"] == [1, 2, 3, 4]
    assert read(write('x,review\n1,"Good, but\nslow, and\nloud, too"\n2,a\n')).cells["x"] == [1, 2]
    assert read(write("x,g\n1,'a, b'\n2,c\n"), quote="'").cells["g"] == ["a, b", "c"]


def test_the_grid_says_what_each_row_was_taken_for(write):
    source = open_file(write(f"Title\n\ng,x,y\n{BODY}Total,{sum(X)},{sum(Y)}\nSource: us\n"))
    roles = ["title", "blank", "heading", *["data"] * 6, "total", "remark"]
    assert [row.role for row in source.grid(1, 50)] == roles
    assert source.grid(4, 1) == [(4, ["p0", "402", "1244"], "data")]
    assert source.last_line == 11


@pytest.mark.parametrize(
    "between", ["\ntown,rent,flats\n", "Table 2,,\ng,2023,2024\n", "\nMen,,\n,Height,\n,cm,in\n"]
)
@pytest.mark.parametrize("times", [1, 40])
def test_a_second_table_below_is_refused_with_the_range_of_the_first(read, write, between, times):
    first = "".join(BODY.replace("p", f"{n}p") for n in range(times))
    path = write("g,x,y\n" + first + between + BODY)
    with pytest.raises(DataError, match=r"more than one table.*--range") as caught:
        read(path)
    cells = str(caught.value).partition("--range ")[2].split()[0]
    assert read(path, range=cells).cells["x"] == X * times


@pytest.mark.parametrize("between", ["\nq,NA,NA\n", "\nq,2020,1300\n", "South,,\n"])
def test_an_empty_row_or_a_section_starts_no_table(read, write, between):
    assert len(read(write("g,x,y\n" + BODY + between + BODY)).cells["x"]) == 13


@pytest.mark.parametrize(
    "text",
    [
        "g,x,y\n" + BODY + "\nname,meaning,unit\nx,height,cm\ny,weight,kg\n",
        "g,2021,2022\n" + BODY + "g,2023,2024\n" + BODY,
        "g,x,y\n" + BODY + "\ntown,a,b,c,d,e\n" + BODY.replace("\n", ",5,8,1\n") * 2,
        "g,x,y\n" + BODY * 40 + "\ntown,2023,2024\n" + BODY * 40,
    ],
    ids=["codebook", "abutting", "wider", "in the middle"],
)
def test_no_table_is_taken_for_another_s_rows_or_title(read, write, text):
    with pytest.raises(DataError, match="more than one table"):
        read(write(text))


def test_a_price_under_a_row_with_gaps_is_no_year(read, write):
    assert len(read(write("g,x\n" + "a,500\nb,\nc,2000\nd,4500\n" * 3)).cells["x"]) == 12


def test_a_shorter_table_beside_is_not_paired_with_the_first(read, write, tmp_path):
    beside = [",,a,17", ",,b,25", ",,c,11", ",,,", ",,,", ",,,"]
    text = "g,x,y,,shop,staff\n" + "\n".join(map(str.__add__, BODY.split(), beside))
    pl.read_csv(write(text), has_header=False).write_excel(
        sheet := tmp_path / "two.xlsx", include_header=False
    )
    for path in (write(text), sheet):
        assert list(read(path).cells) == ["g", "x", "y"]
        with pytest.raises(DataError, match="--range E1:F4"):
            read(path, ["x", "staff"])
        assert read(path, range="E1:F4").cells == {"shop": ["a", "b", "c"], "staff": [17, 25, 11]}


def test_a_cross_table_names_its_rows_on_a_line_of_their_own(read, write):
    found = read(write(",sales,staff\n,men,women\nplace,,\n" + BODY)).cells
    assert found == {"place": [f"p{i}" for i in range(6)], "sales / men": X, "staff / women": Y}


def test_codes_head_columns_of_decimals(read, write):
    rows = "".join(f"p{x},{x}.5,{y}.25,{x}.1,{y}.7\n" for x, y in zip(X, Y, strict=True))
    assert list(read(write("ID,6394,1503,6596,2464\n" + rows)).cells)[1] == "6394"


def test_a_survey_keeps_its_first_row_s_names_though_some_repeat(read, write):
    found = read(write("StartDate,Q1,Q1\nStart Date,How old?,How calm?\n" + BODY), ["Q1_1"])
    assert found.source.labels == {
        "StartDate": "Start Date",
        "Q1_1": "How old?",
        "Q1_2": "How calm?",
    }


def test_a_title_is_no_heading_for_rows_without_one(read, write):
    with pytest.raises(DataError, match="no header"):
        read(write("Counts of 2010,,\nnorth,,\n" + BODY))


@pytest.mark.parametrize("rows", [6, 150])
def test_a_table_beside_of_equal_length_is_known_by_its_labels(read, write, rows):
    def sheet(other):
        lines = (f"p{n},{n % 7},{n * n % 11},,{other}{n},{n % 5}\n" for n in range(rows))
        return write("g,x,y,,shop,staff\n" + "".join(lines))

    with pytest.raises(DataError, match=r"--range E1:F .*--range A1 "):
        read(sheet("s"), ["x", "staff"])
    assert list(read(sheet("s")).cells) == ["g", "x", "y"]
    assert len(read(sheet("s"), range="E1:F").cells["staff"]) == rows
    assert "staff" in read(sheet("s"), range="A1").cells
    assert "staff" in read(sheet("p")).cells


def test_one_odd_spelling_among_dates_still_heads_its_column(read, write):
    dates = [f"{year}.1.1" for year in range(2010, 1999, -1)] + ["99. 1. 1"]
    rows = "".join(f"p{n}" + f",{11010 + 10 * n}" * 12 + "\n" for n in range(9))
    assert list(read(write(",".join(["name", *dates]) + "\n" + rows)).cells) == ["name", *dates]


def test_titles_over_a_table_without_headings_are_refused_as_titles(read, write):
    rows = "".join(f"p{n},a,b,{n + 3},{n * n}\n" for n in range(9))
    path = write("Towns,as of April,by kind,,\n" + rows)
    with pytest.raises(DataError, match=r"as if it were a title.*--header none and --range A2"):
        read(path)
    assert read(path, header="none", range="A2").cells["column_4"] == list(range(3, 12))
