"""Whatever the page advises can be done on the page."""

import io
import re

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from playwright.sync_api import expect

import betahat as bh
from betahat import tables


def with_outlier():
    random = np.random.default_rng(1)
    x = np.linspace(0, 10, 300).round(3)
    y = (1 + 2 * x + random.normal(size=300)).round(3)
    y[286] = 123.5
    return pl.DataFrame({"y": y, "x": x})


def test_a_row_is_opened_left_out_and_brought_back(bench):
    page, table = bench.page, with_outlier()
    dialog, others = page.get_by_role("dialog"), table.filter(pl.col("y") != 123.5)
    bench.upload("far.csv", table.write_csv().encode())
    bench.step("model")
    bench.type_formula("y ~ x")
    bench.step("check")
    for place in ("[data-check=outliers]", "[data-key=influential]"):
        page.locator(place).get_by_role("button", name="Open row 287").click()
        expect(dialog.locator(".cells")).to_contain_text("123.5")
        page.keyboard.press("Escape")
        expect(dialog).to_have_count(0)

    bench.step("check", "plots")
    dot = page.locator(".plot").first.locator(".point")
    expect(dot.first).to_be_visible()
    box = min(dot.evaluate_all("d => d.map(e => e.getBoundingClientRect())"), key=lambda b: b["y"])
    page.mouse.click(box["x"] + 6, box["y"] + 6)
    expect(dialog.locator("h2")).to_have_text("Row 287")
    for rows in (table, others):
        slope = np.polyfit(rows["x"], rows["y"], 1)[0]
        expect(dialog).to_contain_text(str(tables.estimate(slope)))
    bench.button("Leave this row out").click()
    bench.step("model")
    bench.expect_table(bh.ols("y ~ x", others))
    bench.step("export", "code")
    expect(page.locator("#command")).to_contain_text("287")
    bench.step("prepare")
    bench.button("Bring back row 287").click()
    expect(page.locator(".strip")).to_contain_text("300 of 300")


def test_the_labels_of_dots_do_not_overprint(bench):
    table = with_outlier()
    table[285, "y"], table[284, "y"] = 123.4, 123.3
    bench.upload("far.csv", table.write_csv().encode())
    bench.step("model")
    bench.type_formula("y ~ x")
    bench.step("check", "plots")
    bench.page.wait_for_selector(".plot >> nth=1 >> .point")
    labels = bench.page.locator(".plot").first.locator(".annotation text")
    tops = sorted(labels.evaluate_all("all => all.map(e => e.getBoundingClientRect().top)"))
    assert len(tops) >= 2
    assert min(np.diff(tops)) > 10


def test_a_message_names_a_control_and_offers_to_set_it(bench):
    page = bench.page
    bench.upload("cities.csv", b"y,g\n1,Seoul\n2,seoul\n4,Busan\n3,Busan\n7,Seoul\n")
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text("Letter case")
    assert "--" not in alert.inner_text()
    alert.get_by_role("button", name="one level").click()
    expect(page.locator(".sheet thead")).to_contain_text("2 levels")


def test_a_number_is_refused_in_the_units_of_its_box(bench):
    page = bench.page
    bench.open_demo("count ~ wind")
    bench.step("improve", "validate")
    bench.control("Hold out").select_option("folds")
    bench.control("Folds").fill("2.5")
    expect(page.locator("#folds-error")).to_have_text("Type a whole number from 2 to 1,500.")
    bench.control("Hold out").select_option("holdout")
    bench.control("Per cent held out").fill("0.3")
    expect(page.locator("#percent-error")).to_have_text("Type a whole number from 1 to 99.")
    bench.control("Per cent held out").fill("20")
    expect(page.locator("[data-slot=validate]")).to_contain_text("20.0%")
    assert "RMSE" in bench.downloaded_text("Download")


def test_slopes_at_chosen_values_of_two_moderators(bench, bikes_file):
    formula = "count ~ wind * temperature * district"
    bench.open_demo(formula)
    bench.step("check", "slopes")
    bench.control("And by").select_option("district")
    bench.control("At values: temperature").fill("0, 25")
    b = dict(bh.ols(formula, bikes_file).coefficients[:, :2].iter_rows())
    first = b["wind"] + 25 * b["wind:temperature"]
    north = first + b["wind:district[T.north]"] + 25 * b["wind:temperature:district[T.north]"]
    for slope in (first, north):
        expect(bench.page.locator("[data-slot=slopes]")).to_contain_text(
            str(tables.estimate(slope))
        )


@pytest.mark.parametrize(
    "levels",
    [
        [f"{hour:02}" for hour in range(6, 12)],
        ["0.1", "0.25", "2.5", "10.5"],
        [str(number) for number in range(1, 61)],
    ],
)
def test_any_level_can_be_the_reference(bench, levels):
    rows = [f"{i * i % 17},{level}" for i, level in enumerate(levels * 3)]
    bench.upload("levels.csv", "\n".join(["y,g", *rows]).encode())
    bench.step("model")
    bench.type_formula("y ~ C(g)")
    bench.step("prepare")
    picker = bench.control("Reference level of g")
    shown = picker.locator("option")
    expect(shown).to_have_count(len(levels) + 1)
    assert list(map(float, shown.all_inner_texts()[1:])) == list(map(float, levels))
    picker.select_option(index=3)
    expect(shown).to_have_count(len(levels) + 1)
    bench.step("model")
    others = [f"{float(level):g}]" for level in levels if level != levels[2]]
    expect(bench.column(1)).to_contain_text(others)
    expect(bench.column(1)).to_have_count(len(levels))


def test_conditions_are_joined_by_or_and_by_and(bench):
    bench.open_demo()
    bench.step("prepare")
    steps = [("hour", "20", "Add the condition"), ("wind", "4", "Add with “or”")]
    for column, value, add in [*steps, ("temperature", "5", "Add with “and”")]:
        bench.control("Keep only rows where").select_option(column)
        bench.control("Value").fill(value)
        bench.button(add).click()
    either = (pl.col("hour") >= 20) | (pl.col("wind") >= 4)
    kept = bh.demo_data().filter(either, pl.col("temperature") >= 5).height
    expect(bench.page.locator(".tally")).to_have_text(f"{kept} of 1,500 rows kept")


def test_the_file_to_predict_can_be_read_from_another_sheet(bench):
    page = bench.page
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        for name, wind in (("May", [1.0, 2.0]), ("June", [3.0, 4.0, 5.0])):
            pl.DataFrame({"wind": wind, "day": wind}).write_excel(book, name)
    bench.open_demo("count ~ wind")
    bench.step("predict")
    file = {"name": "new.xlsx", "mimeType": "", "buffer": content.getvalue()}
    bench.download(lambda: page.set_input_files("#new-data", file))
    page.get_by_text("Read new.xlsx another way").click()
    again = bench.download(lambda: bench.control("Sheet").select_option("June"))
    assert pl.read_csv(again.path())["wind"].to_list() == [3, 4, 5]


def test_no_label_has_backticks(bench):
    table = bh.demo_data().select(pl.col("count").alias("bikes out"), pl.col("wind").alias("a b"))
    bench.upload("names.csv", table.write_csv().encode())
    bench.step("model")
    bench.type_formula("`bikes out` ~ `a b`")
    expect(bench.column(1)).to_have_text(["Intercept", "a b"])
    bench.step("predict")
    expect(bench.page.locator(".forecast dt")).to_have_text(re.compile("Predicted bikes out"))


def test_a_message_leads_to_a_control_on_another_step(bench):
    bench.open_demo("count ~ log(temperature)")
    bench.page.locator("#formula-error").get_by_role("button", name="Row filter").click()
    expect(bench.control("Row filter")).to_be_focused()


def test_rows_that_were_left_out_come_back_when_the_rows_are_numbered_anew(bench):
    bench.upload("far.csv", with_outlier().write_csv().encode())
    bench.button("Open row 7").click()
    bench.button("Leave this row out").click()
    expect(bench.page.locator(".strip")).to_contain_text("299 of 300")
    bench.step("data", "raw")
    bench.control("Take line 3 of the file for").select_option("skipped")
    expect(bench.page.locator("#toast")).to_contain_text("no longer names: row 7")
    expect(bench.page.locator(".strip")).to_contain_text("299 of 299")


def test_a_note_under_a_result_table_has_its_button(bench):
    table, file = with_outlier().rename({"x": "wind speed"}), io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for sheet in ("first", "second"):
            table.write_excel(book, sheet)
    bench.upload("two.xlsx", file.getvalue())
    bench.step("model")
    bench.type_formula("y ~ `wind speed`")
    bench.step("export", "code")
    expect(bench.page.locator("#command")).to_contain_text("y ~ Q('wind speed')")
    bench.step("check", "anova")
    bench.page.locator("[data-slot=anova]").get_by_role("button", name="Sheet").click()
    expect(bench.page.locator("#reading-sheet")).to_be_focused()


def test_routine_notes_are_folded_and_random_folds_are_a_click_away(bench):
    page, random = bench.page, np.random.default_rng(0)
    rows = [f"{2001 + i // 10},{i + 9 * random.normal():.2f}\n" for i in range(120)]
    bench.upload("sales.csv", "".join(["매출\n\n연도,매출\n", *rows, "2012,\n"]).encode("cp949"))
    expect(page.get_by_text("read as CP949")).to_be_visible()
    bench.step("model")
    bench.type_formula("매출 ~ 연도")
    expect(page.locator(".notes").get_by_text("dropped for a gap in 매출")).to_be_visible()
    expect(page.get_by_text("read as CP949")).to_be_hidden()
    page.get_by_text("How the file was read (2)").click()
    expect(page.get_by_text("read as CP949")).to_be_visible()

    bench.step("improve", "validate")
    bench.button("Time: None").click()
    expect(page.locator("main")).not_to_contain_text("later periods were held out")
    expect(page.locator("[data-key=scores]")).to_be_visible()
