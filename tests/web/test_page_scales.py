"""From a survey's items to a scale, its tables and a model, by clicks."""

from playwright.sync_api import expect

import betahat as bh

ITEMS = ["stress1", "stress2", "stress3", "stress4"]
STRESS = "mean(stress1, stress2, reverse(stress3, 1, 5), stress4)"


def open_survey(bench):
    bench.button("Try a survey").click()
    expect(bench.page.locator(".sheet")).to_be_visible()
    bench.step("data", "scales")


def add_column(bench, name, expression):
    bench.control("Expression").fill(expression)
    bench.control("Name of the column").fill(name)
    bench.button("Add the column").click()


def test_a_scale_is_ticked_named_and_modelled(bench):
    open_survey(bench)
    for item in ITEMS:
        bench.control(item).check()
    alpha = bench.page.locator(".tally")
    expect(alpha).to_have_text(f"α = {bh.reliability(ITEMS, bh.demo_survey()).alpha:.3f}")
    expect(bench.page.get_by_text("run against the rest: stress3")).to_be_visible()
    bench.control("Reversed: stress3").check()
    found = bh.reliability("stress", bh.demo_survey(), derive={"stress": STRESS})
    expect(alpha).to_have_text(f"α = {found.alpha:.3f}")
    bench.control("Name of the scale").fill("stress")
    bench.button("Add the scale").click()
    expect(bench.page.locator("#derived-0")).to_have_value(STRESS)
    expect(bench.control("stress1")).not_to_be_checked()

    add_column(bench, "band", "cut(age, 30, 40)")
    expect(bench.page.locator("#derived-1")).to_be_visible()
    bench.step("model")
    bench.type_formula("quit1 ~ stress + band")
    derive = {"stress": STRESS, "band": "cut(age, 30, 40)"}
    bench.expect_table(bh.ols("quit1 ~ stress + band", bh.demo_survey(), derive=derive))
    bench.step("predict")
    bench.settle()
    assert bench.page.get_by_role("alert").all_inner_texts() == []

    bench.step("data", "scales")
    bench.button("Remove band").click()
    bench.step("model")
    bench.expect_formula("quit1 ~ stress")


def test_a_column_that_cannot_be_derived_changes_nothing(bench):
    open_survey(bench)
    add_column(bench, "turned", "reverse(stress1, 1, 4)")
    expect(bench.page.locator("main [role=alert]")).to_contain_text("stress1 = 5")
    expect(bench.control("Expression")).to_have_value("reverse(stress1, 1, 4)")
    expect(bench.page.locator("#derived-0")).to_have_count(0)


def test_each_table_is_shown_and_downloaded(bench):
    open_survey(bench)
    bench.step("data", "survey")
    for item in ("age", "stress1"):
        bench.control(item).check()
    bench.control("Category: stress1").check()
    bench.control("Compare groups by").select_option("sex")
    expect(bench.page.locator("main")).to_contain_text("χ²(4)")
    assert '"C(stress1)" --by sex' in bench.downloaded_text("Download")
    shown = {"reliability": "α if", "loadings": "KMO", "correlate": "***", "describe": "Quartiles"}
    for command, words in shown.items():
        bench.control("Table").select_option(command)
        for item in ITEMS:
            bench.control(item).check()
        expect(bench.page.locator(".results")).to_contain_text("stress4")
        expect(bench.page.locator(".results")).to_contain_text(words)


def test_another_heading_drops_the_columns_that_cannot_be_derived(server):
    address = server.upload(b"a,b\nc,d\n1,2\n3,5\n4,4\n", header="2")
    derive = {"s": "sum(c, d)"}
    assert server.api.put(f"{address}/reading", json={"header": "2", "derive": derive}).is_success
    fit = server.api.post(f"{address}/fit", json={"formula": "s ~ c"}).json()
    assert fit["statistics"]["nobs"] == 3
    reread = server.api.put(f"{address}/reading", json={"header": "none", "derive": derive})
    assert reread.json()["reading"] == {"header": "none"}


def test_no_command_is_offered_that_would_derive_another_column(server):
    address = server.upload(b"y,x\n3,1\n1,2\n4,5\n1,7\n")
    code = server.ask(f"{address}/code", formula="y ~ `high=1`", derive={"high=1": "x > 3"})
    assert code["command"] == ""
    assert 'derive={"high=1": "x > 3"}' in code["python"]
