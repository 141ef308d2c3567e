"""A yes or no and a count, picked by clicks."""

from pathlib import Path

import polars as pl
import pyreadstat
from playwright.sync_api import expect

import betahat as bh
from betahat import tables

TABLE = pl.read_csv(Path(__file__).parents[1] / "generalized" / "table.csv").with_columns(
    left=pl.col("yes").replace_strict({0: "no", 1: "yes"})
)


def expect_estimates(bench, formula, **options):
    found = bh.fit(formula, TABLE, **options).coefficients["estimate"]
    expect(bench.column(2)).to_have_text([str(tables.estimate(x)) for x in found])


def test_a_response_brings_its_family(bench):
    page = bench.page
    bench.upload("table.csv", TABLE.write_csv().encode())
    expect(page.locator(".sheet")).to_be_visible()
    bench.step("model")
    page.locator("#response").select_option("left")
    bench.control("x").check()
    bench.control("g").check()
    expect(page.locator("#family")).to_have_value("binomial")
    expect_estimates(bench, "left ~ x + g", family="binomial")
    page.locator("#event").select_option("no")
    expect_estimates(bench, "left ~ x + g", family="binomial", event="no")

    bench.step("check", "marginal")
    expect(page.locator("[data-key=effects]")).to_contain_text("b against a")
    bench.step("check", "ratios")
    expect(page.locator("[data-key=effect_sizes]")).to_contain_text("Unadjusted")
    bench.step("check", "plots")
    for kind in ("ROC curve", "Coefficients"):
        page.get_by_text(kind, exact=True).click()
        expect(page.locator(".plot .main-svg").first).to_be_visible()

    bench.step("model")
    page.locator("#response").select_option("count")
    expect(page.locator("#family")).to_have_value("gaussian")
    bench.button("A count (Poisson)").click()
    page.locator("#exposure").select_option("t")
    formula = "count ~ x + g + offset(log(t))"
    bench.expect_formula(formula)
    expect_estimates(bench, formula, family="poisson")
    bench.button("Kind of response: A count (negative binomial)").click()
    expect_estimates(bench, formula, family="negbin")


def test_saved_models_of_two_families_are_tested_against_each_other(bench):
    bench.upload("table.csv", TABLE.write_csv().encode())
    expect(bench.page.locator(".sheet")).to_be_visible()
    bench.step("model")
    bench.type_formula("count ~ x + z")
    for family in ("poisson", "negbin"):
        bench.page.locator("#family").select_option(family)
        expect_estimates(bench, "count ~ x + z", family=family)
        bench.button("Save model").click()
    bench.step("improve", "saved")
    # The likelihood ratio that R gives in generalized/test_comparing.py.
    expect(bench.page.locator("[data-slot=beside]")).to_contain_text("336.161")
    assert "336.161" in bench.downloaded_text("Download")


def test_a_yes_or_no_with_non_answers_is_a_response_and_codes_are_predicted_by_label(
    bench, tmp_path
):
    page, rows = bench.page, TABLE.select("yes", "x").to_pandas()
    rows = rows.assign(yes=rows["yes"].mask(rows.index % 7 == 0, 9), edu=rows.index % 3 + 1)
    labels = {"yes": {0: "no", 1: "yes", 9: "no answer"}, "edu": {1: "low", 2: "mid", 3: "high"}}
    pyreadstat.write_sav(rows, path := tmp_path / "a.sav", variable_value_labels=labels)
    bench.upload("a.sav", path.read_bytes())
    expect(page.locator(".sheet")).to_be_visible()
    bench.step("model")
    page.locator("#response").select_option("yes")
    bench.control("x").check()
    expect(page.locator("#family")).to_have_value("binomial")
    expect(page.locator("#event")).not_to_contain_text("no answer")
    found = bh.fit("yes ~ x", rows[rows["yes"] < 9], family="binomial").coefficients["estimate"]
    expect(bench.column(2)).to_have_text([str(tables.estimate(x)) for x in found])

    page.get_by_role("textbox", name="Formula").fill("yes ~ I(edu >= 2)")
    page.keyboard.press("Enter")
    expect(bench.column(2)).to_have_count(2)
    bench.step("predict")
    page.get_by_role("combobox", name="edu").select_option("high")
    share = rows.query("yes < 9 and edu >= 2")["yes"].mean()
    expect(page.locator("main")).to_contain_text(str(tables.estimate(share)))


def test_the_exposure_goes_with_the_count_family(bench, bikes_file):
    bench.open_demo("count ~ hour")
    bench.page.locator("#family").select_option("poisson")
    bench.page.locator("#exposure").select_option("humidity")
    bench.expect_formula("count ~ hour + offset(log(humidity))")
    bench.page.locator("#family").select_option("gaussian")
    bench.expect_formula("count ~ hour")
    bench.expect_table(bh.fit("count ~ hour", bikes_file))


def test_counts_with_absorbed_effects_have_no_tabs_that_need_means(bench):
    bench.open_demo("count ~ hour | district")
    bench.page.locator("#family").select_option("poisson")
    bench.settle()
    bench.step("check", "group_effects")
    for tab in ("marginal", "means", "slopes", "moderation"):
        expect(bench.page.locator(f"nav a[href$='/{tab}']")).to_have_count(0)
    bench.step("model")
    bench.page.locator("#family").select_option("gaussian")
    bench.step("check", "slopes")
