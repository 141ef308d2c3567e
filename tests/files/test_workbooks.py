"""What a workbook declares beyond the values of its cells."""

import zipfile
from datetime import time, timedelta

import pytest
import xlsxwriter

import betahat as bh
from betahat.errors import DataError

ROWS = [["a", 3, 12], [None, 8, 31], [None, 5, 18], ["b", 9, 40], [None, 2, 7]]


@pytest.fixture
def book(tmp_path):
    def book(change, rows=ROWS):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
            sheet = workbook.add_worksheet("data & more")
            for number, row in enumerate([["shop", "x", "y"], *rows]):
                sheet.write_row(number, 0, row)
            change(sheet, lambda code: workbook.add_format({"num_format": code}))
        return tmp_path / "book.xlsx"

    return book


def test_merged_and_hidden_rows(read, book):
    def change(sheet, _):
        sheet.merge_range("A2:A4", "a")
        sheet.merge_range("A5:A6", "b")
        sheet.set_row(2, options={"hidden": True})

    found = read(book(change))
    assert found.cells["shop"] == list("aaabb")
    assert found.notes["hidden_rows"].startswith("Row 3 ")


def test_a_declared_total_needs_neither_label_nor_result(read, book):
    columns = [{"header": "shop"}, {"header": "x", "total_function": "max"}, {"header": "y"}]
    for change in (
        lambda sheet, _: sheet.add_table("A1:C7", {"total_row": True, "columns": columns}),
        lambda sheet, _: sheet.write_row("A7", ["c", "=SUM(B2:B6)", 4]),
    ):
        found = read(book(change))
        assert (found.cells["x"], "row 7" in found.notes["totals_row"]) == ([3, 8, 5, 9, 2], True)


@pytest.mark.parametrize("stored", [0, ""])
def test_only_a_used_column_of_uncalculated_formulas_is_refused(read, book, stored):
    def change(sheet, _):
        for row in range(2, 7):
            sheet.write_formula(f"C{row}", f"=B{row}*2", None, stored)

    with pytest.raises(DataError, match=r"'y' holds formulas.*row 2"):
        read(book(change))
    assert read(book(change), ["x"]).cells["x"] == [3, 8, 5, 9, 2]


def test_a_calculated_zero_is_a_number(read, book):
    def change(sheet, _):
        sheet.write_formula("C2", "=B2-3", None, 0)
        sheet.write_formula("C3", "=B3-3", None, 5)

    assert read(book(change)).cells["y"][:2] == [0, 5]


def test_times_are_hours_and_durations_days(read, book):
    def change(sheet, style):
        sheet.write_column("B2", [time(6, 30), time(23)], style("hh:mm"))
        sheet.write_column("C2", [timedelta(hours=36), timedelta(hours=6)], style("[h]:mm"))

    found = read(book(change, ROWS[:2]))
    assert (found.cells["x"], found.cells["y"]) == ([6.5, 23], [1.5, 0.25])


def test_a_percentage_means_the_same_in_new_rows(book, write):
    shares = [0.03, 0.08, 0.05, 0.09, 0.02]
    path = book(lambda sheet, style: sheet.write_column("B2", shares, style("0.0%")))
    fit = bh.ols("y ~ x", path)
    predicted = fit.predict(write("x\n3%\n8%\n"))["prediction"]
    assert predicted.to_list() == pytest.approx(list(fit.fitted[:2]))


def test_what_an_opendocument_sheet_declares(read, tmp_path):
    def cell(kind, value, more=""):
        key = "time-value" if kind == "time" else "value"
        return f'<table:table-cell office:value-type="{kind}" office:{key}="{value}"{more}/>'

    def text(value, more=""):
        kind = 'office:value-type="string"'
        return f"<table:table-cell {kind}{more}><text:p>{value}</text:p></table:table-cell>"

    rows = [
        ("", "".join(map(text, ["shop", "at", "took", "share"]))),
        ("", text("a", ' table:number-rows-spanned="2"') + cell("time", "PT06H30M00S")),
        (
            ' table:visibility="collapse"',
            "<table:covered-table-cell/>" + cell("time", "PT23H00M00S"),
        ),
    ]
    ends = ["", *(cell("time", f"PT{h:02}H00M00S") + cell("percentage", 0.4) for h in (36, 6))]
    table = "".join(
        f"<table:table-row{how}>{cells}{end}</table:table-row>"
        for (how, cells), end in zip(rows, ends, strict=True)
    )
    with zipfile.ZipFile(path := tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="s">{table}</table:table>')
    found = read(path)
    assert found.cells == {
        "shop": ["a", "a"],
        "at": [6.5, 23],
        "took": [1.5, 0.25],
        "share": [0.4] * 2,
    }
    assert "hidden_rows" in found.notes
    assert found.columns["share"].unit == "fraction"


def with_first_sheet(path, name, rows):
    with xlsxwriter.Workbook(path) as workbook:
        table = [["shop", "x", "y"], *ROWS]
        for title, cells in {name: rows, "North": table, "South": table}.items():
            sheet = workbook.add_worksheet(title)
            for number, row in enumerate(cells):
                sheet.write_row(number, 0, row)
    return path


@pytest.mark.parametrize("name", ["Contents", "목 차", "Sisältö"])
@pytest.mark.parametrize("numbers", [[1, 2, 3, 4], [1.1, 1.2, 2.1, 2.2]])
def test_a_sheet_of_contents_is_passed_over(read, tmp_path, name, numbers):
    rows = [["no", "table"], *zip(numbers, ["North", "South", "Notes", "Terms"], strict=True)]
    assert read(with_first_sheet(tmp_path / "b.xlsx", name, rows)).cells["x"] == [3, 8, 5, 9, 2]


def test_an_index_with_figures_is_refused_unless_they_are_measurements(read, tmp_path):
    def book(name, figures):
        rows = [["series", "n"], *zip(["North", "South", "East"], figures, strict=True)]
        return with_first_sheet(tmp_path / "b.xlsx", name, rows)

    with pytest.raises(DataError, match=r"'Index'.*contents.*--sheet.*North"):
        read(book("Index", [148, 96, 148]))
    assert read(book("Index", [148, 96, 148]), sheet="Index").cells["n"] == [148, 96, 148]
    assert read(book("Index", [101.5, 99.2, 103.1])).cells["n"] == [101.5, 99.2, 103.1]
    assert read(book("Summary", [148, 96, 148])).cells["n"] == [148, 96, 148]
