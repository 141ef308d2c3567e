"""Absorbed effects and instruments, by clicks."""

from panel.panels import panel
from playwright.sync_api import expect

import betahat as bh


def test_effects_and_instruments_are_chosen_by_clicks(bench):
    table = panel(0, 40)
    bench.upload("panel.csv", table.write_csv().encode())
    expect(bench.page.locator(".sheet")).to_be_visible()
    bench.step("model")
    bench.type_formula("y ~ x + price + C(year)")
    bench.expect_table(bh.fit("y ~ x + price + C(year)", table))
    if not bench.control("Instruments").is_visible():
        bench.page.get_by_text("Fixed effects and instruments").click()
    bench.control("A separate intercept for each").select_option(label="worker")
    bench.expect_formula("y ~ x + price + C(year) | worker")
    bench.control("A separate intercept for each").select_option(label="year")
    bench.expect_formula("y ~ x + price | worker + year")
    bench.control("Instrumented predictors").select_option(label="price")
    bench.control("Instruments").select_option(label="z")
    bench.expect_formula(formula := "y ~ x | worker + year | price ~ z")
    bench.expect_table(bh.fit(formula, table))
    expect(bench.page.locator("main")).to_contain_text("Anderson-Rubin")

    bench.step("check")
    bench.settle()
    bench.step("check", "group_effects")
    expect(bench.page.locator("main")).to_contain_text("Effects of the groups")
    bench.step("predict")
    expect(bench.page.locator("main")).to_contain_text("These predictions have no interval")

    bench.step("model")
    bench.control("other").check()
    bench.expect_formula("y ~ x + other | worker + year | price ~ z")
    bench.button("Remove z").click()
    bench.expect_formula("y ~ x + other | worker + year")
