"""One table, saved in generated combinations of the ways people save it, gives one fit."""

import csv
import gzip
import io
import unicodedata
from dataclasses import dataclass
from datetime import date, time, timedelta

import numpy as np
import openpyxl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import betahat as bh
from betahat.data.files.opening import open_file
from betahat.data.formats.inputs import Input
from betahat.data.formats.lines import Dialect, Splitter

ROWS = 24
WORDS = {
    "en": (
        ["price", "area", "city", "lift", "sold", "built", "opens", "cars"],
        ["Busan", "New York", "Seoul, east"],
        "Total",
    ),
    "ko": (
        ["가격", "면적", "지역", "승강기", "거래일", "준공", "개장", "주차"],
        ["대구", "부산 해운대", "서울"],
        "합계",
    ),
}
TITLES = [[], [["Sales"]], [["Sales, by store"], []], [["Report"], ["Author:", "Kim"], []]]
DATES = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y. %m. %d.", "%d %b %Y"]
DATES += ["%d-%b-%y", "%y. %m. %d.", "%Y/%m/%d 12:00:00 AM EST", "%Y년 %m월 %d일"]
QUARTERS = [
    "{y}-{m:02}",
    "{y}년 {m}월",
    "{y}M{m:02}",
    "{m}/{y}",
    "{y}Q{q}",
    "{y}. {q}/4",
    "Q{q} {y}",
]
CLOCKS = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%H시 %M분"]
SWAP_MARKS = str.maketrans(",.", ".,")


@dataclass(frozen=True)
class Way:
    seed: int
    language: str
    container: str
    encoding: str
    separator: str
    line_end: str
    quote_all: bool
    decimal_comma: bool
    thousands: bool
    sign: str
    padding: str
    title: list
    empty_rows: bool
    empty_column: bool
    index: bool
    dates: str
    truth: type
    decomposed: bool
    totals: str
    headings: str
    remarks: list
    gap: str
    quarters: str
    clock: str
    unit: str
    zero: str
    twin: bool


def one_of(*choices):
    return st.sampled_from(choices)


ways = st.builds(
    Way,
    seed=st.integers(0, 99),
    language=one_of(*WORDS),
    container=one_of("csv", "csv", "csv", "gzip", "xlsx"),
    encoding=one_of("utf-8", "utf-8-sig", "utf-16", "cp949"),
    separator=one_of(*",;\t|"),
    line_end=one_of("\n", "\r\n", "\r"),
    sign=one_of("{}", "${}", "{} %"),
    padding=one_of("{}", " {} "),
    title=one_of(*TITLES),
    dates=one_of(*DATES),
    truth=one_of(str, str.upper, str.lower),
    totals=one_of("", "first", "last", "above groups", "below groups"),
    headings=one_of("", "stacked", "merged", "numbered", "repeated"),
    remarks=one_of([], [], [["Source: a survey"]], [[], ["", "checked by Kim"]]),
    gap=one_of("", "NA", "-", ":", "..", "-999"),
    quarters=one_of(*QUARTERS),
    clock=one_of(*CLOCKS),
    unit=one_of("", " p", "평"),
    zero=one_of("0", "-"),
)


def simulate(seed):
    rng = np.random.default_rng(seed)
    price = rng.integers(50_000, 900_000, ROWS) / 100
    area = [*rng.integers(20, 3000, ROWS - 1).tolist(), 75.5]
    days = [12, *rng.integers(0, 700, ROWS - 1).tolist()]
    built = [date(2000 + i // 4, 1 + i % 4 * 3, 1) for i in rng.permutation(ROWS).tolist()]
    minutes, cars = rng.integers(0, 1440, ROWS).tolist(), rng.permutation(ROWS) % 5
    return price, area, np.arange(ROWS) % 3, rng.permutation(ROWS) % 2, days, built, minutes, cars


def spelled(way):
    def number(value):
        text = f"{value:,}" if way.thousands else str(value)
        return text.translate(SWAP_MARKS) if way.decimal_comma else text

    names, levels, total = WORDS[way.language]
    rows = [
        [
            way.sign.format(number(float(price))),
            number(area) + way.unit,
            levels[level],
            way.truth(str(bool(lift))),
            (date(2024, 1, 1) + timedelta(day)).strftime(way.dates),
            way.quarters.format(y=built.year, m=built.month, q=built.month // 3 + 1),
            time(*divmod(minutes, 60)).strftime(way.clock),
            str(cars or (0 if way.gap == "-" else way.zero)),
        ]
        for price, area, level, lift, day, built, minutes, cars in zip(
            *simulate(way.seed), strict=True
        )
    ]
    rows[0][2] += "." * way.twin
    if "groups" in way.totals:
        price, area, *_ = simulate(way.seed)
        for start in (16, 8, 0):
            sums = [float(round(sum(cells[start : start + 8]), 2)) for cells in (price, area)]
            row = [way.sign.format(number(sums[0])), number(sums[1]), f"P{start}"]
            row += [""] * (len(names) - len(row))
            rows.insert(start + 8 * ("below" in way.totals), row)
    rows.insert(5, [way.gap, way.gap, *rows[4][2:]])
    if way.totals in ("first", "last"):
        row = [way.sign.format(number(123456.78)), number(23456.5), total, *[""] * 5]
        rows.insert(0 if way.totals == "first" else len(rows), row)
    headings = {
        "stacked": [["2024", "2024", *names[2:]], names],
        "merged": [["Flat", "", *names[2:]], [*names[:2], *[""] * len(names[2:])]],
        "numbered": [names, [f"({n})" for n in range(1, len(names) + 1)]],
    }.get(way.headings, [names])
    if way.index:
        rows = [[str(position), *row] for position, row in enumerate(rows, 1)]
        headings = [["", *row] for row in headings]
    if way.headings == "repeated":
        rows.insert(14, headings[0])
    rows = [[way.padding.format(cell) for cell in row] for row in [*headings, *rows]]
    if way.empty_column:
        rows = [[*row[:2], "", *row[2:]] for row in rows]
    if way.empty_rows:
        rows = [*rows[:9], [], [""] * len(rows[0]), *rows[9:], []]
    form = "NFD" if way.decomposed and way.encoding != "cp949" else "NFC"
    return [
        [unicodedata.normalize(form, cell) for cell in row]
        for row in [*way.title, *rows, *way.remarks]
    ]


def saved(way):
    if way.container == "xlsx":
        workbook, content = openpyxl.Workbook(), io.BytesIO()
        for row in spelled(way):
            workbook.active.append(row)
        workbook.save(content)
        return content.getvalue()
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if way.quote_all else csv.QUOTE_MINIMAL
    writer = csv.writer(text, delimiter=way.separator, lineterminator=way.line_end, quoting=quoting)
    writer.writerows(spelled(way))
    content = text.getvalue().encode(way.encoding)
    return gzip.compress(content) if way.container == "gzip" else content


def options(way):
    """Only what the file leaves ambiguous."""
    price = WORDS[way.language][0][0]
    needed = {
        "strip": way.unit.strip(),
        "dash": way.zero == "-" and way.gap != "-" and "zero",
        "case": way.twin and "merge",
        "na": way.gap == "-999" and f"{price}=-999",
    }
    return {name: value for name, value in needed.items() if value}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("ways") / "table"


@settings(max_examples=200, deadline=None, derandomize=True)
@given(way=ways)
def test_the_same_table_gives_the_same_fit(path, way):
    # A few syllables among English do not show CP949.
    assume(way.language == "ko" or way.encoding != "cp949" or saved(way).isascii())
    path.write_bytes(saved(way))
    fit = bh.ols(f"{WORDS[way.language][0][0]} ~ .", path, **options(way))
    price, area, level, lift, days, built, minutes, cars = simulate(way.seed)
    design = [np.ones(ROWS), area, level == 1, level == 2, lift, np.add(days, 19723)]
    design += [np.array(built, "datetime64[D]").astype(int), np.divide(minutes, 60), cars]
    expected = np.linalg.lstsq(np.column_stack(design), price)[0]
    assert fit.statistics.nobs == ROWS
    # NumPy's answer is itself good to about nine digits with dates so far from zero.
    np.testing.assert_allclose(fit.coefficients["estimate"], expected, rtol=1e-8)


cells = st.text(alphabet='ab ,"\n', max_size=70)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(rows=st.lists(st.lists(cells, max_size=4), min_size=1, max_size=8), size=st.integers(1, 200))
def test_records_are_those_of_the_csv_module_wherever_blocks_end(path, rows, size):
    text = io.StringIO()
    rows = [["x", *row] for row in rows]
    csv.writer(text).writerows(rows)
    data = text.getvalue().encode()
    path.write_bytes(data)
    blocks = [data[start : start + size] for start in range(0, len(data), size)]
    found = list(Splitter(Dialect(",", trusted=True), Input(path, "table")).records(blocks))
    assert [int(n) for records in found for n in records.fields] == [len(row) for row in rows]
    assert [row.cells for records in found for row in records.rows(0, len(records))] == [
        [cell.strip() for cell in row] for row in rows
    ]


PIECES = [*',,,;\t\n\n\n\r"" -.\0', "1", "2.5", "1,234", "a", "NA", "Total", "서울", "3/4/26", "%"]


@settings(max_examples=400, deadline=None, derandomize=True)
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=40), encoding=one_of("utf-8", "cp949"))
def test_any_text_gives_rows_or_a_refusal(path, pieces, encoding):
    path.write_bytes("".join(pieces).encode(encoding))
    try:
        source = open_file(path)
        columns = [source.column(name) for name in source.names if name not in source.left_out]
        rows = sum(block.size for part in source.parts(columns) for block in part.blocks())
    except bh.BetahatError as refusal:
        message = str(refusal)
        assert "table" in message or "olumn" in message
    else:
        assert not columns or rows == sum(map(len, source.originals()))
