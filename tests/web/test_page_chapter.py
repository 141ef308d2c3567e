"""Blocks, moderation and mediation by clicks, gathered into one Word file."""

import docx
from playwright.sync_api import expect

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
