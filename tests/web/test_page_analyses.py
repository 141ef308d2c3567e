"""The steps that check and improve a model, and every step in Korean on a phone."""

import re

import pytest
from playwright.sync_api import expect
from web.driving import Workbench

import betahat as bh
from betahat import tables
from betahat.results.figures.kinds import KINDS

FORMULA = "count ~ hour + temperature * district + wind + ozone"
TABS = {
    "data": ["preview", "summary", "raw", "scales", "survey"],
    "prepare": [None],
    "model": [None],
    "check": ["checks", "plots", "vif", "anova", "means", "slopes", "moderation", "mediation"],
    "improve": ["suggest", "automatic", "select", "penalty", "validate", "blocks", "saved"],
    "predict": [None],
    "export": ["tables", "chapter", "code"],
}
UNLABELLED = """() => [...document.querySelectorAll("input, select, textarea, button, a[href]")]
  .filter((e) => !e.closest(".plot") && !e.labels?.length && !e.ariaLabel)
  .filter((e) => e.labels && e.localName !== "button" || !e.textContent.trim())
  .map((e) => e.outerHTML)"""


def test_checks_tables_and_plots(bench, bikes_file):
    page, fit = bench.page, bh.ols(FORMULA, bikes_file)
    bench.open_demo(FORMULA)
    bench.step("check")
    unequal = page.locator("[data-check=heteroskedasticity]")
    expect(unequal).to_contain_text(
        fit.check().to_dict()["checks"]["heteroskedasticity"]["message"]
    )

    bench.step("check", "anova")
    page.get_by_text("Type III").click()
    f_value = fit.anova(type=3).to_dict()["anova"][1]["f_value"]
    expect(page.locator("[data-key=anova]")).to_contain_text(str(tables.statistic(f_value)))
    for tab in ("vif", "means", "slopes"):
        bench.step("check", tab)
        expect(page.locator("[data-slot] .bh-table").first).to_be_visible()

    bench.step("check", "plots")
    box = page.locator(".plot .point").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator(".hovertext")).to_contain_text(re.compile(r"row \d+"))
    assert page.locator(".segments label").count() == len(KINDS)
    for kind, label in zip(KINDS, page.locator(".segments label").all(), strict=True):
        label.click()
        expect(page.locator(f"[data-slot=plot-{kind}] .trace").first).to_be_attached()

    bench.step("check", "checks")
    unequal.get_by_role("button").click()
    bench.step("model")
    expect(bench.control("Standard errors")).to_have_value("HC3")


def test_suggest_select_validate_and_compare(bench, bikes_file):
    page = bench.page
    bench.open_demo(FORMULA)
    bench.button("Save model").click()
    bench.step("improve")
    suggested = bh.suggest(FORMULA, bikes_file).to_dict()["suggestions"][0]["formula"]
    bench.button("Apply").first.click()
    expect(page.locator(".strip code")).to_have_text(suggested)

    bench.step("improve", "select")
    bench.control("Criterion").select_option("bic")
    chosen = bh.select(suggested, bikes_file, criterion="bic").fit
    expect(page.locator(".offers code")).to_have_text(chosen.formula)
    expect(page.locator(".plot .trace").first).to_be_attached()
    bench.button("Use this model").click()
    bench.step("model")
    bench.expect_table(chosen)
    expect(page.locator("main")).to_contain_text("optimistic")
    bench.button("Save model").click()

    bench.step("improve", "validate")
    rmse = bh.validate(chosen, folds=10).to_dict()["rmse"]
    expect(page.locator("[data-slot=validate]")).to_contain_text(str(tables.estimate(rmse)))
    bench.step("improve", "saved")
    for model in bh.compare([FORMULA, chosen], bikes_file).to_dict()["models"]:
        expect(page.locator("[data-slot=beside]")).to_contain_text(
            str(tables.statistic(model["aic"]))
        )
    bench.button("Use this model").click()
    expect(page.locator(".strip code")).to_have_text(FORMULA)


def test_long_work_shows_progress_and_can_be_cancelled(bench):
    page = bench.page
    bench.open_demo("count ~ (C(hour) + temperature + humidity + wind + district + holiday)**2")
    bench.step("improve", "select")
    page.get_by_label("Show how stable").check()
    expect(page.get_by_role("progressbar")).to_be_visible()
    with page.expect_event("requestfailed", lambda request: 'stability":200' in request.post_data):
        bench.button("Cancel").click()
    expect(bench.button("Run again")).to_be_visible()


def test_every_step_in_korean_on_a_phone(browser, server):
    bench = Workbench(browser, server, locale="ko-KR", viewport={"width": 360, "height": 740})
    page = bench.page
    bench.open_demo(FORMULA)
    for step, tabs in TABS.items():
        for tab in tabs:
            bench.step(step, tab)
            bench.settle()
            expect(page.locator("h1")).to_have_text(re.compile("^[가-힣]+$"))
            assert page.get_by_role("alert").all_inner_texts() == []
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, (step, tab)
            assert page.evaluate(UNLABELLED) == []
    bench.context.close()
    assert bench.errors == []


def test_a_model_can_be_built_by_keyboard(bench, bikes_file):
    page = bench.page
    bench.open_demo()
    page.locator(".steps a[href$='/model']").press("Enter")
    expect(page.locator("h1")).to_be_focused()
    for key in ("Tab", "Tab", "End"):
        page.keyboard.press(key)
    for name in ("hour", "temperature"):
        bench.settle()
        for _ in range(12):
            page.keyboard.press("Tab")
            if bench.control(name).evaluate("box => box === document.activeElement"):
                break
        page.keyboard.press("Space")
    bench.expect_table(bh.ols("count ~ hour + temperature", bikes_file))
    expect(bench.control("temperature")).to_be_focused()


def test_slopes_are_shown_along_a_curve(bench, bikes_file):
    page, derive = bench.page, {"squared": "temperature**2"}
    bench.open_demo()
    bench.step("data", "scales")
    page.locator("#derive").fill(derive["squared"])
    page.locator("#expression-name").fill("squared")
    page.locator(".results button.primary").click()
    expect(page.locator("#derived-0")).to_be_visible()
    for formula in ("count ~ temperature + squared", "count ~ wind + bs(temperature, df=4)"):
        bench.step("model")
        bench.type_formula(formula)
        bench.step("check", "slopes")
        page.locator("#values-0").fill("5, 25")
        fit = bh.fit(formula, bikes_file, derive=derive)
        for row in fit.slopes("temperature", at=[5, 25]).to_dict()["slopes"]:
            shown = str(tables.estimate(row["estimate"]))
            expect(page.locator("[data-slot=slopes]")).to_contain_text(shown)


def test_a_filter_reaches_the_alpha_of_a_scale_and_a_typed_prediction(bench, bikes_file):
    page, where = bench.page, 'district != "east"'
    bench.open_demo("count ~ district")
    bench.step("predict")
    bench.control("district").select_option("east")
    bench.step("prepare")
    page.locator("#where").fill(where)
    bench.step("predict")
    expect(bench.control("district")).not_to_contain_text("east")
    row = {"district": [bench.control("district").input_value()]}
    predicted = bh.fit("count ~ district", bikes_file, where=where).predict(row)["prediction"][0]
    expect(page.locator(".forecast .large")).to_have_text(str(tables.estimate(predicted)))

    bench.step("data", "scales")
    for name in (items := ["hour", "count"]):
        bench.control(name).first.check()
    alphas = [bh.reliability(items, bikes_file, where=each).alpha for each in (where, None)]
    assert f"{alphas[0]:.3f}" != f"{alphas[1]:.3f}"
    expect(page.locator(".tally")).to_contain_text(f"= {alphas[0]:.3f}")


def test_a_mediator_that_becomes_the_response_is_no_mediator(bench):
    bench.open_demo("count ~ temperature")
    bench.step("check", "mediation")
    bench.control("Mediators (M)").select_option("ozone")
    bench.step("model")
    bench.page.locator("#response").select_option("ozone")
    bench.step("check", "mediation")
    bench.control("Predictor (X)").select_option("temperature")
    bench.settle()
    expect(bench.button("Remove ozone")).to_have_count(0)
    expect(bench.page.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize(
    ("terms", "curved"),
    [
        ("center(wind) + scale(temperature)", []),
        ("scale(wind) + poly(temperature, 2)", ["temperature"]),
        ("center(wind) + I(center(wind)**2)", ["wind"]),
    ],
)
def test_a_centered_or_scaled_column_is_no_curve(server, bikes, terms, curved):
    variables = server.ask(f"{bikes}/fit?view=true", formula=f"count ~ {terms}")["variables"]
    assert [each["label"] for each in variables if each["crossed_with"]] == curved
