"""Correcting how a file is read, on the Data step."""

import pandas as pd
import pyreadstat
import pytest
from playwright.sync_api import expect

import betahat as bh

SALES = b"""Sales in May

shop,ads,sales
north,11,105
east,23,214
west,37,298
south,41,433
Total,112,1050
"""


def test_a_click_changes_what_a_row_is_taken_for(bench):
    def row(number):
        return bench.control(f"Take line {number} of the file for")

    size = bench.page.locator(".reading summary")
    bench.upload("sales.csv", SALES)
    bench.step("data", "raw")
    for number, role in ((1, "title"), (3, "heading"), (4, "data"), (8, "total")):
        expect(row(number)).to_have_value(role)
    for number, role, rows in ((8, "data", 5), (5, "skipped", 4), (5, "data", 5)):
        row(number).select_option(role)
        expect(row(number)).to_have_value(role)
        expect(size).to_contain_text(f"{rows} rows")
    row(4).select_option("further_heading")
    expect(row(4)).to_have_value("heading")
    expect(size).to_contain_text("4 rows")


def test_any_row_can_be_seen(bench):
    bench.open_demo()
    bench.control("From row").fill("1400")
    bench.button("Open row 1401").wait_for()
    bench.button("Later rows").click()
    line = bench.page.locator(".sheet tbody tr").first
    expect(line.locator("th")).to_have_text("1450")
    expect(line.locator("td").last).to_have_text(str(bh.demo_data()["count"][1449]))


def test_a_heading_sets_its_column_s_kind_and_gap_codes(bench):
    heads = bench.page.locator(".sheet thead th")
    bench.upload("a.csv", b"y,income,zip\n1,99,10\n99,20,20\n4,30,10\n3,50,20\n")
    bench.control("Gap codes of income").fill("99")
    bench.control("Gap codes of income").press("Enter")
    expect(heads.nth(1)).to_contain_text("1 gap")
    bench.control("Read zip as").select_option("text")
    expect(heads.nth(2)).to_contain_text("2 levels")
    expect(heads.nth(0).locator(".badge")).to_have_count(0)


def test_a_survey_shows_its_labels_and_its_items_can_be_numbers(bench, tmp_path):
    items = {f"q{n}": [float((i * n + i // 3) % 3 + 1) for i in range(12)] for n in range(1, 61)}
    pyreadstat.write_sav(
        pd.DataFrame(items),
        tmp_path / "survey.sav",
        column_labels={name: f"Question about {name}" for name in items},
        variable_value_labels={name: {1: "low", 2: "mid", 3: "high"} for name in items},
    )
    bench.upload("survey.sav", (tmp_path / "survey.sav").read_bytes())
    expect(bench.page.locator(".sheet thead")).to_contain_text("Question about q7")
    assert bench.page.locator(".notes li, .error, .notice").count() <= 2
    bench.button("Use them all as numbers").click()
    expect(bench.page.locator(".sheet .kind.number")).to_have_count(60)
    expect(bench.page.locator(".sheet tbody")).not_to_contain_text(".0")
    bench.step("model")
    expect(bench.page.locator(".predictors")).to_contain_text("Question about q7")
    bench.type_formula("q1 ~ q2")
    bench.expect_table(bh.ols("q1 ~ q2", items))


def test_a_labelled_item_is_offered_as_the_response(bench, tmp_path):
    answers, x = [1.0, 2, 2, 3, 9, 3, 1, 3], [1.0, 3, 2, 5, 4, 8, 2, 6]
    labels = {"q": {1: "low", 2: "mid", 3: "high", 9: "No answer"}}
    rows = pd.DataFrame({"q": answers, "x": x})
    pyreadstat.write_sav(rows, path := tmp_path / "a.sav", variable_value_labels=labels)
    bench.upload("a.sav", path.read_bytes())
    bench.step("model")
    bench.page.locator("#response").select_option("q")
    expect(bench.page.locator("#toast")).to_contain_text("q is now read as the numbers")
    bench.control("x").check()
    bench.expect_table(bh.ols("q ~ x", rows[rows.q != 9]))


@pytest.mark.parametrize("picked", [{"skip_rows": ["3"]}, {"range": "A1:B5"}])
def test_rows_picked_in_one_sheet_are_not_picked_in_another(server, tmp_path, picked):
    with pd.ExcelWriter(tmp_path / "years.xlsx") as book:
        for sheet in ("2024", "2025"):
            table = pd.DataFrame({"y": [3, 1, 4, 1, 5, 9], "x": [2, 7, 1, 8, 2, 8]})
            table.to_excel(book, sheet_name=sheet, index=False)
    address = server.upload((tmp_path / "years.xlsx").read_bytes(), "years.xlsx", **picked)

    def change_to(sheet):
        analysis = {"reading": picked | {"sheet": sheet}}
        body = {"analysis": analysis, "revision": 0, "writer": "a"}
        return server.api.put(f"{address}/analysis", json=body).json()

    assert change_to("2024")["dataset"]["rows"] < 6
    answer = change_to("2025")
    assert (answer["dataset"]["rows"], answer["analysis"]["reading"]) == (6, {"sheet": "2025"})
    assert len(answer["dropped"]) == 1


@pytest.mark.parametrize(
    ("said", "kept", "dropped"),
    [
        ({"na": ["x=7", "y=9", "8"]}, {"na": ["y=9", "8"]}, ["x=7"]),
        ({"read_as": "x=text", "strip": ["x=kg"]}, {}, ["x=kg", "x=text"]),
        ({"frequency": "x", "fill_down": ["x", "y"]}, {"fill_down": ["y"]}, ["x"]),
        ({"frequency": "y", "derive": {"d": "2 * x"}}, {"frequency": "y"}, ["d"]),
        ({"frequency": "d", "derive": {"d": "2 * x"}}, {}, ["d"]),
        (*[{"frequency": "d", "derive": {"d": "2 * y"}}] * 2, []),
        ({"codes": ["x", "y"]}, {"codes": ["y"]}, ["x"]),
        ({"frequency": "none", "na": ["x=7"], "range": "A1:B5"}, {"frequency": "none"}, None),
    ],
)
def test_what_was_said_of_a_column_goes_with_its_sheet(server, tmp_path, said, kept, dropped):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        for sheet in "xz":
            table = pd.DataFrame({"y": [3, 1, 4, 1, 5, 9], sheet: [2, 7, 1, 8, 2, 8]})
            table.to_excel(book, sheet_name=sheet, index=False)
    address = server.upload((tmp_path / "two.xlsx").read_bytes(), "two.xlsx")
    for reading in (said, said | {"sheet": "z"}):
        body = {"analysis": {"reading": reading}, "revision": 0, "writer": "a"}
        answer = server.api.put(f"{address}/analysis", json=body).json()
    assert answer["analysis"]["reading"] == kept | {"sheet": "z"}
    assert dropped in (answer["dropped"], None)
    # A column that is named anew is still a mistake.
    assert server.api.put(f"{address}/reading", json={"na": ["w=1"]}).is_client_error


@pytest.mark.parametrize(
    ("before", "after"),
    [({"range": "A1:B5"}, {"range": "C1:D5"}), ({"skip_rows": ["2"]}, {"skip_rows": ["5"]})],
)
def test_a_left_out_row_comes_back_when_as_many_other_rows_are_read(server, before, after):
    address = server.upload(b"a,b,c,d\n3,2,1,6\n1,7,4,1\n4,1,1,8\n1,8,4,9\n", **before)
    for reading in (before, after):
        analysis = {"model": {"leave_out": [2]}, "reading": reading}
        body = {"analysis": analysis, "revision": 0, "writer": "a"}
        answer = server.api.put(f"{address}/analysis", json=body).json()
    assert (answer["analysis"]["model"], answer["dropped"]) == ({}, ["row 2"])


def test_a_derived_column_has_no_controls_for_reading(bench, server):
    address = server.upload(b"y,x\n3,1\n1,2\n4,5\n")
    server.api.put(f"{address}/reading", json={"derive": {"d": "2 * x"}})
    bench.page.goto(f"{server.url}/#/{address.split('/')[-1]}/data")
    heads = bench.page.locator(".sheet thead th")
    expect(heads.nth(1).locator("select, input")).to_have_count(2)
    expect(heads.nth(2).locator("select, input")).to_have_count(0)


def test_corrections_made_while_the_file_is_read_again_all_count(bench):
    page, held = bench.page, []
    bench.upload("t.csv", b"a,b,c\n1,4,7\n2,5,8\n3,6,9\n")
    boxes = page.locator(".gap-codes")
    expect(boxes).to_have_count(3)
    page.route("**/analysis?*", lambda route: held.append(route), times=1)
    for place, code in enumerate("159"):
        boxes.nth(place).fill(code)
        boxes.nth(place).press("Enter")
    with page.expect_request(lambda sent: "c=9" in (sent.post_data or "")) as last:
        held.pop().continue_()
    assert last.value.post_data_json["analysis"]["reading"]["na"] == ["a=1", "b=5", "c=9"]
