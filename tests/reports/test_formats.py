"""What holds for any document, in every format."""

import shutil
import subprocess
from dataclasses import replace

import lxml.html
import numpy as np
import openpyxl
import pytest
from PIL import Image
from reports.reading import READABLE, read, shows

from betahat import tables
from betahat.errors import BetahatError
from betahat.tables import (
    Document,
    Fact,
    Facts,
    Notes,
    Number,
    Paragraph,
    Row,
    Table,
    TableColumn,
    estimate,
)

AWKWARD = [
    "<script>",
    "=1+1",
    "50% & more_",
    "a|b",
    "$x$",
    "기온",
    r"\input{x}",
    "[a](b)",
    "*a* _b_ `c`",
    "# 1. ~a~ ^",
    "&amp; \"q\" 'r'",
    "<r>a</r>",
    "@SUM(A1)",
    "http://a.example",
]


@pytest.fixture
def awkward():
    rows = [Row([name, estimate(i + 0.123456789)], term=name) for i, name in enumerate(AWKWARD)]
    table = Table(
        ["name", TableColumn("B", span="a&b")], rows, title="x/y: [z]?", footnotes=["#1 50%"]
    )
    return Document(
        "<b>T</b>", [table, Notes(AWKWARD), Facts([Fact("$x$", "=1+1")]), tables.Code("a<b")]
    )


def long_table(size):
    rows = [[f"x{i}", estimate(i / 7), Number(0.25, "estimate", stars=2)] for i in range(size)]
    return Document("Long", [Table(["", "a", "b"], rows, title="Rows")])


@pytest.mark.parametrize("suffix", READABLE)
def test_awkward_names_stay_text(awkward, suffix, tmp_path):
    contents = read(tables.write(awkward, tmp_path / f"a{suffix}"))
    for i, name in enumerate(AWKWARD):
        assert shows(contents.row(name)[0], i + 0.123456789)
        assert contents.text.count(name) >= 2


@pytest.mark.parametrize("suffix", tables.SUFFIXES)
def test_control_characters_and_empty_tables_break_no_format(suffix, tmp_path):
    name = "a\x00\x0b\ud800\uffffb"
    blocks = [
        Table([name], [[name]], title=name),
        Table(["a", "b"], []),
        Facts([]),
        Paragraph(name),
    ]
    path = tables.write(Document(name, blocks), tmp_path / f"a{suffix}")
    assert path.stat().st_size > 0
    if suffix in READABLE:
        assert r"a\x00\x0b\ud800\uffffb" in read(path).text


def test_a_fragment_suits_a_strict_content_security_policy(awkward):
    fragment = lxml.html.fromstring(tables.to_html(awkward))
    assert fragment.xpath("//script | //style | //*[@style] | //a | //b[not(@class)]") == []
    assert fragment.xpath("//tr/@data-term") == AWKWARD
    assert tables.to_notebook(awkward).startswith("<style>")


def test_a_workbook_has_a_sheet_for_each_table_and_keeps_numbers(tmp_path):
    cells = [
        estimate(1 / 3),
        Number(-2 / 3, "estimate", stars=2),
        Number(1e-7 / 3, "estimate", parenthesized=True),
        tables.p_value(1e-200),
        tables.percent(0.125),
        estimate(None),
    ]
    table = Table(list("abcdef"), [cells], title="A title of more than thirty-one letters: [1]")
    path = tables.write(Document("T", [table, table], style="apa"), tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(path)
    assert len(book.sheetnames) == 3
    row = book.worksheets[1][3]
    assert [cell.value for cell in row[:5]] == pytest.approx([c.value for c in cells[:5]], 1e-15, 0)
    assert row[5].value is None
    assert [cell.number_format for cell in row[:3]] == ["0.00", r"0.00\*\*", r"\(0.00E+00\)"]


@pytest.mark.parametrize("size", [2, 100])
def test_a_picture_is_cropped_to_its_table(size, tmp_path):
    with Image.open(tables.write(long_table(size), tmp_path / "a.png")) as image:
        ink = np.asarray(image.convert("L")) < 200
    for axis in (0, 1):
        inked = np.flatnonzero(ink.any(axis=axis))
        assert 10 < inked[0] < 70
        assert 10 < ink.shape[1 - axis] - inked[-1] < 70
    assert ink.shape[0] > 35 * size


def test_too_long_a_picture_is_refused_and_harms_nothing(tmp_path):
    path = tmp_path / "a.png"
    path.write_text("before")
    with pytest.raises(BetahatError, match=r"1,000.*\.xlsx"):
        tables.write(long_table(1500), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["before"]


@pytest.mark.parametrize("suffix", [".docx", ".tex"])
def test_a_table_wider_than_the_page_goes_on_in_a_second_panel(suffix, tmp_path):
    values = [1000.0 + i for i in range(14)]
    table = Table(["", *"abcdefghijklmn"], [["x", *map(estimate, values)]])
    contents = read(tables.write(Document(None, [table]), tmp_path / f"a{suffix}"))
    assert [float(cell) for i in (0, 1) for cell in contents.row("x", index=i)] == values


@pytest.mark.parametrize("engine", ["xelatex", "pdflatex"])
def test_latex_compiles(awkward, engine, tmp_path):
    if not (shutil.which(engine) and shutil.which("kpsewhich")):
        pytest.skip(f"{engine} is not installed")
    if subprocess.run(["kpsewhich", "kotex.sty"], capture_output=True).returncode:
        pytest.skip("kotex is not installed")
    blocks = [*awkward.blocks, *long_table(80).blocks, Paragraph("β χ² R² ≤ −1")]
    tables.write(replace(awkward, blocks=blocks, style="apa"), tmp_path / "a.tex", "ko")
    command = [engine, "-interaction=nonstopmode", "-halt-on-error", "a.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True)
    log = (tmp_path / "a.log").read_text(errors="replace")
    assert run.returncode == 0, log[-2000:]
    assert "Missing character" not in log
    assert "Overfull" not in log
