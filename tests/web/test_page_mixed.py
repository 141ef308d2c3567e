"""Random intercepts and slopes, by clicks."""

import re

from mixed.designs import table
from playwright.sync_api import expect

import betahat as bh


def test_groups_and_slopes_are_chosen_by_clicks(bench):
    data = table(1)
    bench.upload("visits.csv", data.write_csv().encode())
    expect(bench.page.locator(".sheet")).to_be_visible()
    bench.step("model")
    bench.type_formula("y ~ x + C(h)")
    bench.expect_table(bh.fit("y ~ x + C(h)", data))
    if not bench.control("Column that names the groups").is_visible():
        bench.page.get_by_text("Rows belong to groups").click()
    bench.control("Column that names the groups").select_option(label="g")
    bench.expect_formula("y ~ x + C(h) + (1 | g)")
    bench.control("Column that names the groups").select_option(label="h")
    bench.expect_formula("y ~ x + (1 | g) + (1 | h)")
    bench.control("The slope of x varies by g").check()
    bench.expect_formula(formula := "y ~ x + (1 + x | g) + (1 | h)")
    df = bh.fit(formula, data).coefficients["df"]
    expect(bench.column(4)).to_have_text([f"{each:.3f}" for each in df])
    expect(bench.page.locator("main")).to_contain_text("Correlations of the random effects")

    bench.step("check")
    bench.settle()
    bench.step("check", "group_effects")
    expect(bench.page.locator("main")).to_contain_text("Effects of the groups")
    bench.step("predict")
    bench.settle()

    bench.step("model")
    bench.button("Remove (1 | h)").click()
    bench.control("z").check()
    bench.expect_formula("y ~ x + z + (1 + x | g)")
    bench.page.locator(".predictors li", has=bench.control("x")).locator("select").select_option(
        "sqrt"
    )
    bench.expect_formula("y ~ sqrt(x) + z + (1 + sqrt(x) | g)")
    bench.control("x").uncheck()
    bench.expect_formula("y ~ z + (1 | g)")


def test_a_refusal_does_not_offer_what_is_set_already(bench):
    bench.open_demo("count ~ temperature + (1 | district)")
    bench.page.locator("#family").select_option("poisson")
    refusal = bench.page.locator(".editor").get_by_role("alert")
    expect(refusal.get_by_role("button")).to_have_count(1)


def test_names_keep_their_backticks_only_in_the_formula(bench):
    bench.upload("visits.csv", table(1).rename({"x": "키 (cm)"}).write_csv().encode())
    bench.step("model")
    bench.type_formula("y ~ `키 (cm)` + (1 + `키 (cm)` | g)")
    expect(bench.page.locator("td", has_text="키 (cm)").first).to_have_text("키 (cm)")
    bench.step("check", "plots")
    tick = bench.page.locator(".plot .xtick text").first
    expect(tick).to_have_css("font-family", re.compile("^Hangul"))
