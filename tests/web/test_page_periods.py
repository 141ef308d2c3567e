"""Lags, an event study, several clusters, the bootstrap and a paper's table, by clicking."""

from pathlib import Path

from playwright.sync_api import expect

import betahat as bh
from betahat import tables

PANEL = Path(__file__).parents[1] / "periods" / "table.csv"


def opened(bench, formula):
    bench.upload("panel.csv", PANEL.read_bytes())
    expect(bench.page.locator(".sheet")).to_be_visible()
    bench.step("model")
    bench.type_formula(formula)
    bench.expect_table(bh.fit(formula, PANEL))
    bench.page.get_by_text("Lags and event studies").click()


def test_a_lag_clustered_in_two_ways_and_its_bootstrap(bench):
    opened(bench, "y ~ x")
    bench.control("Time").select_option("year")
    bench.control("Unit").select_option("firm")
    bench.control("Use x as").select_option("lag")
    bench.expect_formula("y ~ lag(x)")
    bench.control("Standard errors").select_option("cluster")
    for column in ("firm", "year"):
        bench.control("Clusters").select_option(column)
        expect(bench.button(f"Remove {column}")).to_be_visible()
    fit = bh.fit("y ~ lag(x)", PANEL, unit="firm", time="year", cluster=["firm", "year"])
    bench.expect_table(fit)
    bench.step("check", "wild_bootstrap")
    low = fit.wild_bootstrap()["conf_low"][0]
    expect(bench.page.locator("[data-key=bootstrap]")).to_contain_text(f"{low:.4f}")
    bench.step("improve", "validate")
    expect(bench.page.locator("main")).to_contain_text("trained on earlier rows")
    bench.step("predict")
    bench.control("lag(x)").fill("0")
    intercept = tables.estimate(fit.coefficients["estimate"][0])
    expect(bench.page.locator("main")).to_contain_text(str(intercept))


def test_an_event_study_and_its_table_for_a_paper(bench):
    opened(bench, "y ~ x | firm + year")
    bench.control("Event study: periods").select_option("year")
    bench.control("Treated group").select_option("treated")
    bench.control("Reference period").select_option("2015")
    bench.button("Add the event study").click()
    bench.expect_table(bh.fit("y ~ x + i(year, treated, ref=2015) | firm + year", PANEL))
    expect(bench.page.locator("main")).to_contain_text("Before year = 2015, the coefficients")
    bench.step("check", "plots")
    bench.page.locator(".segments").get_by_text("Event study").click()
    expect(bench.page.locator("main")).to_contain_text("Joint test of the earlier periods")

    bench.step("export")
    bench.control("Stars").check()
    bench.control("Levels of the stars").select_option("0.1, 0.05, 0.01")
    bench.page.get_by_text("Coefficients in the tables").click()
    bench.control("Show only").fill("x")
    bench.control("Show only").press("Enter")
    expect(bench.page.locator("main")).to_contain_text("Estimated but not shown")
    text = bench.download(bench.button("LaTeX table alone").click).path().read_text("utf-8")
    assert r"\begin{tabular}" in text
    assert r"\documentclass" not in text
    assert "2016" not in text
