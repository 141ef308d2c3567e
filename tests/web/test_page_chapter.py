"""Blocks, moderation and mediation by clicks, gathered into one Word file."""

import docx
from playwright.sync_api import expect
from web.test_page_model import two_sheets

import betahat as bh
from betahat import tables


def add_to_report(bench):
    bench.button("Add to report").click()
    expect(bench.button("In the report")).to_be_disabled()


def test_results_are_gathered_reordered_and_downloaded(bench):
    page, survey = bench.page, bh.demo_survey()
    bench.button("Try a survey").click()
    expect(page.locator(".sheet")).to_be_visible()
    bench.step("data", "summary")
    add_to_report(bench)
    bench.step("model")
    bench.type_formula("quit1 ~ age + stress1")
    bench.expect_table(bh.fit("quit1 ~ age + stress1", survey))
    add_to_report(bench)

    bench.step("improve", "blocks")
    bench.control("stress1").select_option("2")
    change = bh.compare(["quit1 ~ age", "+ stress1"], survey).models["f_change"][1]
    expect(page.locator("[data-key=blocks]")).to_contain_text(str(tables.statistic(change)))
    add_to_report(bench)

    bench.step("check", "moderation")
    bench.control("Predictor (X)").select_option("stress1")
    bench.control("Moderator (W)").select_option("support1")
    slope = bh.moderate("quit1 ~ age", survey, cause="stress1", moderator="support1").slopes
    shown = str(tables.estimate(slope["estimate"][0]))
    expect(page.locator("[data-key=slopes]")).to_contain_text(shown)
    expect(page.locator(".plot .trace").first).to_be_attached()
    add_to_report(bench)

    bench.step("check", "mediation")
    bench.control("Predictor (X)").select_option("stress1")
    bench.control("Mediators (M)").select_option("burnout1")
    low = bh.mediate("quit1 ~ age", survey, cause="stress1", mediator="burnout1").effects[
        "conf_low"
    ]
    expect(page.locator("[data-key=effects]")).to_contain_text(str(tables.margin(low[2])))
    bench.control("Moderator (W)").select_option("support1")
    expect(page.locator("[data-key=effects]")).to_contain_text("Index of moderated mediation")
    expect(page.locator(".plot .annotation").last).to_contain_text("support1")
    add_to_report(bench)

    bench.step("export", "chapter")
    bench.button("Move 5. Mediation up").click()
    bench.button("Remove 2. Fit").click()
    page.get_by_text("Names to show for the columns").click()
    bench.control("burnout1").fill("Burnout")
    bench.control("burnout1").press("Enter")
    page.reload()
    names = ["1. Describe", "2. Compare", "3. Mediation", "4. Moderation"]
    expect(page.locator("ol.offers strong")).to_have_text(names)
    file = bench.download(bench.button("Download the gathered results as Word").click)
    with file.path().open("rb") as content:
        paragraphs = docx.Document(content).paragraphs
    assert [p.text for p in paragraphs if p.style.name == "Heading 1"][1:4] == [
        "2. Hierarchical regression of quit1",
        "3. Moderated mediation by Burnout",
        "4. The moderating effect of support1",
    ]


def test_a_plot_suggestions_and_a_typed_prediction_join_the_report(bench):
    bench.open_demo("count ~ hour + temperature")
    for place in [("check", "plots"), ("improve", "suggest"), ("predict",)]:
        bench.step(*place)
        add_to_report(bench)
    bench.step("export", "chapter")
    expect(bench.page.locator("ol.offers li")).to_have_count(3)
    expect(bench.page.locator("ol.offers")).to_contain_text("temperature = ")
    html = bench.download(bench.page.locator(".results .formats button").nth(1).click)
    text = html.path().read_text(encoding="utf-8")
    assert all(
        part in text
        for part in ("Figure 1", "poly(temperature", "Values of the predictors", ".picture(")
    )


def test_the_code_of_a_chapter_writes_it_again(server, bikes, bikes_file, monkeypatch):
    model = {"formula": "count ~ temperature"}
    parts = [{"command": command, "request": model} for command in ("fit", "anova", "vif")]
    parts.append({"command": "predict", "request": model | {"rows": [{"temperature": "20.5"}]}})
    text = server.api.post(f"{bikes}/chapter", json={"parts": parts, "format": "md"}).text
    monkeypatch.chdir(bikes_file.parent)
    exec(text.split("```")[-2], {})
    again = bikes_file.with_name("bikes-results.md").read_text("utf-8")
    assert again.split("```")[:-2] == text.split("```")[:-2]


def test_gathered_results_follow_another_sheet_and_an_undo(bench):
    page, (content, second) = bench.page, two_sheets()
    listed = page.locator("ol.offers small")
    bench.upload("book.xlsx", content)
    page.locator(".sheet tbody th button").nth(2).click()
    page.locator("dialog footer button").click()
    bench.step("model")
    for formula in ("y ~ x", "y ~ old"):
        bench.type_formula(formula)
        add_to_report(bench)
    bench.step("prepare")
    page.locator(".chips li button").last.click()
    bench.step("data")
    page.locator(".reading summary").click()
    bench.control("Sheet").select_option("Second")
    expect(page.locator("#toast")).to_contain_text("row 3")
    bench.step("export", "chapter")
    expect(listed).to_have_text(["y ~ x", "y ~ old"])
    expect(page.locator(".formats")).to_have_count(1)

    bench.button("Download the gathered results as Markdown").click()
    expect(page.get_by_role("alert")).to_contain_text("Result 2 of the list")
    assert "400" in bench.errors.pop()
    bench.button("Remove 2. Fit").click()
    file = bench.download(bench.button("Download the gathered results as Markdown").click)
    assert f"fitted to {len(second)} rows" in file.path().read_text(encoding="utf-8")

    bench.button("Undo").first.click()
    expect(listed).to_have_count(2)
    bench.button("Undo").first.click()
    expect(page.locator(".strip code")).to_have_text("y ~ old")
    bench.step("data")
    expect(page.locator(".reading summary")).to_contain_text("Sheet: First")
    bench.step("export", "chapter")
    expect(listed).to_contain_text(["3", "3"])


def test_gathered_results_are_written_while_the_present_model_has_a_fault(bench):
    bench.open_demo("count ~ hour")
    add_to_report(bench)
    bench.type_formula("count ~ nothing")
    bench.step("export")
    expect(bench.page.locator(".empty")).to_contain_text("nothing")
    bench.download(bench.button("Download the gathered results as Markdown").click)


def test_a_gathered_comparison_lists_all_its_models(bench):
    bench.open_demo()
    bench.step("model")
    for formula in ("count ~ hour", "count ~ wind"):
        bench.type_formula(formula)
        bench.button("Save model").click()
    bench.step("improve", "saved")
    add_to_report(bench)
    bench.step("export", "chapter")
    expect(bench.page.locator("ol.offers small")).to_have_text("count ~ hour; count ~ wind")
