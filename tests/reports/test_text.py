import re
import unicodedata

import pytest
from rich.cells import cell_len

from betahat import tables
from betahat.tables import (
    Document,
    Fact,
    Facts,
    Notes,
    Table,
    TableColumn,
    estimate,
    p_value,
    to_text,
)

NAMES = ["Intercept", "기온", "C(자치구)[T.영등포구]:시간당_강수량", "C(district)[T.a]:wind_speed"]
VALUES = [-1234.5, 3e-7, 4e9, 0.00123]
WIDE = Table(
    [
        "",
        "Estimate",
        "표준오차",
        "p",
        TableColumn("lower", span="95%"),
        TableColumn("upper", span="95%"),
    ],
    [
        [name, estimate(x), estimate(x / 7), p_value(1e-20), estimate(x / 2), estimate(x * 2)]
        for name, x in zip(NAMES, VALUES, strict=True)
    ],
)


def test_hangul_names_leave_the_decimal_points_in_line():
    table = Table(
        ["", "B"], [["x", estimate(1.5)], ["기온", estimate(-120)], ["ｘ습도", estimate(0.001)]]
    )
    lines = [line for line in to_text(Document(None, [table])).splitlines() if "." in line]
    assert len(lines) == 3
    assert len({cell_len(line.partition(".")[0]) for line in lines}) == 1


@pytest.mark.parametrize("width", [40, 50, 60, 72, 80, 120])
def test_a_narrow_terminal_loses_no_digit_and_no_name(width):
    blocks = [
        Facts([Fact("Formula", " + ".join(NAMES[:2] * 9))]),
        WIDE,
        Notes(["긴 문장입니다. " * 20]),
    ]
    text = to_text(Document("제목", blocks), "ko", width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert all(name in text for name in NAMES)
    numbers = re.findall(r"-?\d+\.\d+\S*", to_text(Document(None, [WIDE]), width=500))
    assert sorted(re.findall(r"-?\d+\.\d+\S*", text)) == sorted(numbers)


def test_the_width_is_the_terminals(monkeypatch):
    monkeypatch.setenv("COLUMNS", "55")
    assert max(map(cell_len, to_text(Document(None, [WIDE])).splitlines())) <= 55


def test_control_characters_are_spelled_out():
    name = "a\x1b[2Jb\nc\u202ed\x9b"
    text = to_text(Document(name, [Table([name], [[name]]), Notes([name]), tables.Code("\x07")]))
    assert text.count(r"a\x1b[2Jb\nc\u202ed\x9b") == 4
    assert all(line.isprintable() for line in text.split("\n"))


def test_decomposed_hangul_is_composed():
    assert (
        to_text(Document(None, [tables.Paragraph(unicodedata.normalize("NFD", "기온"))])) == "기온"
    )


def test_text_never_builds_a_plot():
    picture = tables.Picture(lambda: pytest.fail("the plot was built"), "plot")
    assert to_text(Document(None, [picture, tables.Paragraph("words"), Notes([])])) == "words"


def test_a_later_part_of_a_wide_table_leaves_out_the_rows_that_are_empty_in_it():
    rows = [["both", *[estimate(1234.5)] * 4], ["early", estimate(1234.5)]]
    text = to_text(Document(None, [Table(["", "a", "b", "c", "d"], rows)]), width=32)
    assert (text.count("both"), text.count("early")) == (2, 1)
