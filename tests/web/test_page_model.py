"""What the controls show is what is fitted."""

import io
import re

import polars as pl
import xlsxwriter
from playwright.sync_api import expect

import betahat as bh

CANDIDATES = "count ~ hour + temperature + district + wind + ozone + holiday"


def two_sheets():
    y, x = [1, 3, 2, 5, 4, 8, 7, 9], [1, 2, 4, 3, 6, 5, 8, 7]
    sheets = {
        "First": {"y": y, "x": x, "old": [5, 3, 4, 1, 2, 2, 9, 0], "g": [*"ab"] * 4},
        "Second": {"y": y[::-1], "x": x, "g": [1, 2, 3, 5] * 2},
    }
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        for name, columns in sheets.items():
            pl.DataFrame(columns).write_excel(book, name)
    return content.getvalue(), pl.DataFrame(sheets["Second"])


# A plot is drawn some time after its card.
WITHOUT_PLOTS = """card => {
  const copy = card.cloneNode(true);
  copy.querySelectorAll(".plot").forEach((plot) => plot.remove());
  return copy.textContent;
}"""


def test_a_chosen_model_keeps_its_search(bench, bikes_file):
    page, main = bench.page, bench.page.locator("main")
    search = bh.select(CANDIDATES, bikes_file, criterion="bic")
    assert search.discarded
    bench.open_demo(search.fit.formula)
    bench.button("Save model").click()
    bench.type_formula(CANDIDATES)
    bench.step("improve", "select")
    bench.control("Criterion").select_option("bic")
    expect(page.locator(".offers code")).to_have_text(search.fit.formula)
    bench.settle()
    result = page.locator(".results .card").last.evaluate(WITHOUT_PLOTS)
    bench.button("Use this model").click()
    expect(bench.button("In use")).to_be_visible()
    page.reload()
    expect(bench.button("In use")).to_be_visible()
    bench.settle()
    assert page.locator(".results .card").last.evaluate(WITHOUT_PLOTS) == result
    assert search.discarded[0] in bench.downloaded_text("Download")

    bench.step("prepare")
    bench.control("Reference level of district").select_option(label="north")
    bench.step("model")
    bench.control("hour").uncheck()
    bench.control("hour").check()
    expect(page.locator("#formula")).to_have_value(re.compile(r"\+ hour$"))
    bench.settle()
    expect(main).to_contain_text("optimistic")
    bench.step("export")
    report = bench.download(bench.button("Download the report: Markdown").click).path()
    for part in ("forward", "bic", search.discarded[0], f"+{search.steps['term'][0]}"):
        assert part in report.read_text(encoding="utf-8")

    # The same formula, saved before any search, gains no warning.
    bench.step("improve", "saved")
    bench.button("Use this model").click()
    bench.step("model")
    bench.expect_table(bh.ols(search.fit.formula, bikes_file))
    expect(main).not_to_contain_text("optimistic")


def test_a_predictor_stays_when_an_option_names_its_column(bench, bikes_file):
    bench.open_demo("count ~ . - date")
    expect(bench.control("humidity")).to_be_checked()
    bench.control("Weights").select_option("humidity")
    terms = [name for name in bh.demo_data().columns if name not in ("date", "count")]
    bench.expect_table(bh.ols(f"count ~ {' + '.join(terms)}", bikes_file, weights="humidity"))
    expect(bench.control("humidity")).to_be_checked()


def test_a_typed_form_shows_in_its_picker_and_can_be_replaced(bench):
    bench.open_demo("log10(humidity) ~ poly(wind, 3) * holiday")
    expect(bench.control("Use humidity as").locator(":checked")).to_have_text("log10(humidity)")
    expect(bench.control("Use wind as").locator(":checked")).to_have_text("poly(wind, 3)")
    bench.control("Use humidity as").select_option("log")
    bench.control("Use wind as").select_option("sqrt")
    bench.expect_formula("log(humidity) ~ sqrt(wind) + holiday + sqrt(wind):holiday")
    bench.control("holiday").uncheck()
    expect(bench.page.locator("#toast")).to_contain_text("sqrt(wind):holiday")


def test_a_click_after_a_typo_keeps_the_typed_formula(bench):
    page, typo = bench.page, "count ~ wind + hour + temprature"
    bench.open_demo("count ~ wind")
    expect(bench.control("wind")).to_be_checked()
    page.locator("#formula").fill(typo)
    bench.control("rain").click(force=True)
    expect(page.locator(".controls [inert]")).to_be_attached()
    bench.expect_formula(typo)
    bench.button("Back to the last formula that worked").click()
    bench.control("rain").check()
    bench.expect_formula("count ~ wind + rain")


def test_another_sheet_takes_the_model_along_in_every_tab(bench):
    page, (content, second) = bench.page, two_sheets()
    bench.upload("book.xlsx", content)
    bench.step("model")
    bench.type_formula(first := 'y ~ x + old + C(g, ref="b")')
    expect(bench.control("old")).to_be_checked()
    other = bench.another_tab()
    other.step("data")
    other.page.locator(".reading summary").click()
    other.control("Sheet").select_option("Second")
    expect(other.page.locator("#toast")).to_contain_text("old")
    bench.expect_table(bh.ols("y ~ x + g", second))
    expect(bench.control("old")).to_have_count(0)
    other.button("Undo").first.click()
    bench.expect_formula(first)
    bench.step("data")
    expect(page.locator(".reading summary")).to_contain_text("Sheet: First")


def test_a_change_to_a_stale_analysis_is_refused(server):
    address = server.upload(b"y,x\n1,2\n2,3\n4,4\n") + "/analysis"

    def put(writer, formula):
        body = {"analysis": {"model": {"formula": formula}}, "revision": 0, "writer": writer}
        return server.api.put(address, json=body).status_code

    assert [put("a", "y ~ 1"), put("a", "y ~ x"), put("b", "x ~ y")] == [200, 200, 409]
    assert server.api.get(address).json()["analysis"]["model"] == {"formula": "y ~ x"}


def test_a_refused_reading_does_not_stay_selected(bench):
    bench.upload("a.csv", "y,지역\n1,서울\n2,부산\n4,서울\n".encode("cp949"))
    bench.page.locator(".reading summary").click()
    bench.control("Encoding").select_option("utf-8")
    expect(bench.page.get_by_role("alert")).to_be_visible()
    expect(bench.control("Encoding")).to_have_value("")


def test_the_costs_add_up_and_what_was_filled_is_told(bench):
    rows = [f"{'' if i % 5 == 0 else i % 7},{'' if i % 10 in (0, 3) else i}" for i in range(40)]
    bench.upload("gaps.csv", "\n".join(["y,x,z", *(f"{row},1" for row in rows)]).encode())
    bench.step("model")
    bench.type_formula("y ~ x")
    strip = bench.page.locator(".strip .rows")
    expect(strip).to_have_text("28 of 40 rows kept−12 Gaps in y, x")
    bench.step("prepare")
    bench.page.get_by_label("Fill it in").check()
    expect(strip).to_have_text("32 of 40 rows kept−8 Gaps in y · 4 gaps filled in")
    expect(bench.page.locator("main")).to_contain_text("4 in x")


def test_saved_models_are_the_same_in_improve_and_in_export(bench, bikes_file):
    page, formulas = bench.page, ["count ~ wind", "count ~ wind + ozone"]
    bench.open_demo(formulas[0])
    bench.button("Save model").click()
    bench.step("prepare")
    page.get_by_label("Fill it in").check()
    page.get_by_label("Leave the row out").check()
    bench.step("model")
    bench.type_formula(formulas[1])
    bench.button("Save model").click()
    bench.step("improve", "saved")
    expect(page.locator("[data-slot=beside]")).to_contain_text("RMSE change")
    assert "ozone" in bench.downloaded_text("Download")
    bench.button("Use this model").click()

    bench.step("export")
    page.get_by_label("Set the saved model beside it").check()
    rows = f"{bh.demo_data().drop_nulls(['count', 'wind', 'ozone']).height:,}"
    table = page.locator("[data-slot=tables] table").first
    expect(page.locator("[data-slot=tables]")).to_contain_text(re.compile(rf"N\s=\s{rows}"))
    expect(table.locator("tr", has_text="ozone").first.locator("td").first).to_be_empty()


def predict_file(bench, formula, path):
    bench.open_demo(formula)
    bench.step("predict")
    bench.download(lambda: bench.page.set_input_files("#new-data", path))
    expect(bench.page.locator("main")).to_contain_text("bikes-predicted.csv")


def test_the_notes_of_a_predicted_file_go_with_their_reading(bench, bikes_file):
    page = bench.page
    predict_file(bench, "count ~ hour", bikes_file)
    bench.step("data")
    bench.control("Read hour as").select_option("text")
    bench.step("predict")
    expect(page.locator("select#input-0")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("bikes-predicted.csv")


def test_the_notes_of_a_predicted_file_go_with_their_model(bench, bikes_file):
    page = bench.page
    predict_file(bench, "count ~ ozone", bikes_file)
    bench.step("model")
    bench.type_formula("count ~ wind")
    bench.step("predict")
    expect(page.locator("#new-data")).to_be_attached()
    expect(page.locator("main")).not_to_contain_text("bikes-predicted.csv")


def test_the_search_offers_its_own_methods_and_its_numbers_stay(bench, bikes_file):
    formula = "count ~ temperature + humidity + ozone"
    search = bh.select(formula, bikes_file, "backward", "bic")
    assert search.discarded == ["ozone"]
    bench.open_demo(formula)
    bench.step("improve", "select")
    bench.page.locator("#method").select_option("backward")
    bench.control("Criterion").select_option("bic")
    expect(bench.page.locator(".offers code")).to_have_text(search.fit.formula)
    bench.button("Use this model").click()
    bench.step("model")
    bench.expect_table(search.fit)
