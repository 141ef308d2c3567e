"""Rows that sum up a table, and rows that only look as if they did."""

import pytest

X = [3, 8, 5, 9, 2, 7, 4, 6, 11, 1, 10, 12]
Y = [1200, 950, 1430, 800, 2100, 1750, 990, 1310, 1020, 1880, 760, 1640]
SUMS = f"{sum(X)},{sum(Y)}\n"


def body(times=1):
    return "".join(
        f"r{i},{x},{y}\n" for i, (x, y) in enumerate(zip(X * times, Y * times, strict=True))
    )


@pytest.mark.parametrize("label", ["전국", "소계", "서울시 합계", "합계 Total", "Total Result"])
@pytest.mark.parametrize("first", [True, False])
def test_a_label_is_enough(read, write, label, first):
    row = f"{label},6.5,1319\n"
    found = read(write("g,x,y\n" + (row + body() if first else body() + row)))
    assert (found.cells["x"], list(found.notes)) == (X, ["totals_row"])


@pytest.mark.parametrize("label", ["서울특별시", "All", ""])
@pytest.mark.parametrize("first", [True, False])
def test_sums_are_enough(read, write, label, first):
    row = f"{label},{SUMS}"
    found = read(write("g,x,y\n" + (row + body() if first else body() + row)))
    assert (found.cells["y"], list(found.notes)) == (Y, ["totals_row"])


def test_sums_are_found_in_any_spelling(read, write):
    rows = "".join(f"r{x};{x},5;{y:_} €\n".replace("_", ".") for x, y in zip(X, Y, strict=True))
    assert len(read(write(f"g;x;y\n{rows}Land;84,0;15.830 €\n")).cells["x"]) == len(X)


@pytest.mark.parametrize(("label", "left_out"), [("All", 1), ("", 1), ("Seoul", 0)])
def test_in_a_long_table_a_huge_row_needs_a_hint(read, write, label, left_out):
    found = read(write(f"g,x,y\n{body(30)}{label},{30 * sum(X)},{30 * sum(Y)}\n"))
    assert len(found.cells["x"]) == 361 - left_out


@pytest.mark.parametrize(
    "end",
    [
        "평균,6.5,1319\n",
        "Mean,6.5,1319\nSD,3.6,440\n",
        f"합계,{SUMS}평균,6.5,1319\n표준편차,3.6,440\n최대값,12,2100\n",
        f"합계,{SUMS}통계청 인구총조사,,\n",
        f"합계,{SUMS}\n자료: 통계청\n주1) 잠정치\n2) 추정치\n",
    ],
)
def test_statistics_and_remarks_below_the_table(read, write, end):
    found = read(write("g,x,y\n" + body() + end))
    assert found.cells["x"] == X
    assert "totals_row" in found.notes


@pytest.mark.parametrize(
    "last", ["All,4,900", "Max,4,900", "Average,6,1300", "월계,4,900", "z,78,1", "San Jose,,"]
)
def test_an_observation_stays(read, write, last):
    found = read(write(f"g,x,y\n{body()}{last}\n"))
    assert (len(found.cells["x"]), found.notes) == (13, {})


def test_a_series_of_dilutions_keeps_its_ends(read, write):
    rows = [f"{2**i},{3 * 2**i}\n" for i in range(14)]
    for order in (rows, rows[::-1]):
        assert len(read(write("x,y\n" + "".join(order))).cells["x"]) == 14
