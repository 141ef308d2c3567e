"""A penalty and the automatic search, from the Improve step to a prediction."""

from playwright.sync_api import expect

import betahat as bh
from betahat import tables

FORMULA = "count ~ hour + temperature + wind + district"


def test_a_lasso_is_chosen_plotted_and_predicts(bench, bikes_file):
    page = bench.page
    bench.open_demo(FORMULA)
    bench.step("improve", "penalty")
    bench.control("Penalty").select_option("lasso")
    bench.control("Choose the strength").select_option("1se")
    fit = bh.fit(FORMULA, bikes_file, penalty="lasso", strength="1se")
    expect(page.locator("[data-key=statistics]")).to_contain_text(
        str(tables.estimate(fit.statistics.strength))
    )
    for kind in ("error", "path"):
        expect(page.locator(f"[data-slot=plot-{kind}] .trace").first).to_be_attached()
    bench.control("Choose the strength").select_option("given")
    expect(bench.control("Strength")).to_have_value(f"{fit.statistics.strength:.3g}")

    bench.step("model")
    expect(page.locator("[data-key=coefficients]")).to_be_visible()
    expect(page.locator("[data-key=p_value]")).to_have_count(0)
    bench.step("check")
    expect(page.locator(".plot .trace").first).to_be_attached()
    bench.step("predict")
    expect(page.locator(".forecast .large")).not_to_be_empty()


def test_the_improved_model_is_taken_with_its_family(bench, bikes_file):
    page, found = bench.page, bh.improve(FORMULA, bikes_file)
    bench.open_demo(FORMULA)
    bench.step("improve", "automatic")
    expect(page.locator(".offers code")).to_have_text(found.fit.formula, timeout=60_000)
    expect(page.locator("main")).to_contain_text("The search, repeated in each fold")
    bench.button("Use this model").click()
    bench.expect_table(found.fit)
    expect(page.locator("main")).to_contain_text("optimistic")


def test_the_table_waits_for_its_penalty_and_selection_is_by_prediction(bench):
    page, held = bench.page, []
    bench.open_demo("count ~ temperature + wind")
    bench.step("improve", "penalty")
    bench.settle()
    page.route("**/fit?*", lambda route: held.append(route))
    bench.control("Penalty").select_option("ridge")
    expect(page.locator("[data-slot=fit][aria-busy=true] [data-key=coefficients]")).to_be_visible()
    page.unroute("**/fit?*")
    page.reload()
    bench.step("improve", "select")
    expect(bench.control("Criterion")).to_have_value("cv")
    expect(page.locator(".offers code")).to_contain_text("count ~")
