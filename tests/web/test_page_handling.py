"""Second clicks, the keyboard, small screens and the dark theme."""

import re

from playwright.sync_api import expect
from web.driving import Workbench

import betahat as bh

TABLE = b"y,x\n1,2\n2,3\n4,4\n3,9\n"


def test_a_second_download_does_not_cancel_the_first(bench):
    names = []
    bench.page.on("download", lambda file: names.append(file.suggested_filename))
    bench.open_demo("count ~ wind")
    bench.step("export")
    for name in ("Word", "LaTeX"):
        bench.button(f"Download the report: {name}").click()
    while len(names) < 2:
        bench.page.wait_for_event("download")
    assert sorted(names) == ["bikes-report.docx", "bikes-report.tex"]


def test_a_double_click_applies_one_remedy_which_the_keyboard_undoes(bench):
    page, formula = bench.page, "count ~ hour + temperature"
    bench.open_demo(formula)
    bench.step("check")
    remedy = page.locator(".verdicts .card > button").first
    remedy.scroll_into_view_if_needed()
    box = remedy.bounding_box()
    page.mouse.click(box["x"] + 9, box["y"] + 9)
    expect(page.locator("#toast")).to_contain_text("changed")
    bench.settle()
    assert page.evaluate("document.activeElement.closest('.answer') !== null")
    remedy.dispatch_event("click", {"detail": 2})
    page.keyboard.press("Control+z")
    bench.step("model")
    bench.expect_formula(formula)
    expect(bench.control("Standard errors")).to_have_value("classical")


def test_a_deleted_model_comes_back_in_its_place(bench):
    formulas = ["count ~ wind", "count ~ rain"]
    bench.open_demo()
    bench.step("model")
    for formula in formulas:
        bench.type_formula(formula)
        bench.button("Save model").click()
    bench.step("improve", "saved")
    bench.button("Remove (1)").dblclick()
    listed = bench.page.locator(".offers li")
    expect(listed).to_contain_text(formulas[1:])
    bench.page.locator("#toast").get_by_role("button", name="Undo").click()
    expect(listed).to_contain_text(formulas)


def test_two_files_are_both_kept_and_a_double_click_deletes_one(bench):
    page, names = bench.page, ["one of two.csv", "two of two.csv"]
    page.set_input_files("#file", [{"name": n, "mimeType": "", "buffer": TABLE} for n in names])
    expect(page.locator("#toast")).to_contain_text("2 files")
    bench.button(f"Delete {names[0]}").click()
    bench.button("Delete").dblclick()
    expect(page.locator(".datasets li", has_text="of two")).to_contain_text(names[1:])
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_column_search_belongs_to_its_data_set(bench):
    wide = ",".join("abcdefghijklmn") + "\n" + "\n".join([",".join("12345678901234")] * 3)
    for _ in range(2):
        bench.upload("wide.csv", wide.encode())
        expect(bench.control("Find a column")).to_have_value("")
        bench.control("Find a column").fill("b")
        expect(bench.page.locator(".sheet thead strong")).to_have_text(["b"])
        bench.page.locator(".brand").click()


def test_suggestions_on_different_scales_are_told_alike(bench, bikes_file):
    formula = "sqrt(count) ~ hour + temperature + wind"
    bench.open_demo(formula)
    bench.step("improve")
    found = bh.suggest(formula, bikes_file).suggestions
    shares = [f"{100 * (1 - each.rmse_after / each.rmse_before):.1f}%" for each in found]
    expect(bench.page.locator(".gain")).to_contain_text(shares)


def test_a_phone_in_korean_with_a_dark_system(browser, server):
    phone = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
    bench = Workbench(browser, server, locale="ko-KR", color_scheme="dark", **phone)
    page = bench.page
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 22, 29)")
    bench.open_demo("count ~ wind + temperature")
    expect(bench.control("wind")).to_be_checked()
    page.evaluate("scrollTo(0, 0)")
    bench.control("temperature의 쓰임").select_option("log")
    expect(page.locator("#formula-error")).not_to_be_in_viewport()
    expect(page.locator("#toast")).to_contain_text("log(temperature)")
    bench.button("보기").tap()
    expect(page.locator("#formula-error")).to_be_in_viewport()

    bench.type_formula("count ~ wind")
    bench.step("check", "plots")
    dot = page.locator(".plot .point").first
    dot.evaluate("e => e.closest('.plot').scrollIntoView({block: 'center'})")
    box = dot.bounding_box()
    page.touchscreen.tap(box["x"], box["y"])
    expect(page.get_by_role("dialog").locator("h2")).to_have_text(re.compile(r"\d+행"))
    bench.button("닫기").tap()
    titles = page.locator(".plot").first.locator(".modebar-btn")
    shown = titles.evaluate_all("all => all.map(e => e.dataset.title)")
    assert shown == ["확대", "이동", "전체 보기", "PNG로 내려받기"]
    bench.button("밝은 화면과 어두운 화면 전환").tap()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 246, 249)")
    bench.context.close()
    assert bench.errors == []
