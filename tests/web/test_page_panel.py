"""Absorbed effects and instruments, by clicks."""

import pytest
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


def test_a_column_that_takes_a_role_leaves_its_other_one(bench):
    bench.upload("panel.csv", panel(0, 40).write_csv().encode())
    bench.step("model")
    bench.control("x").click()
    expect(bench.page.locator("#toast")).to_contain_text("Choose the response first")

    def pick(control, value):
        return lambda: bench.page.locator(f"#{control}").select_option(value)

    def cross():
        for place, name in enumerate(("x", "year")):
            bench.page.locator(".crossing select").nth(place).select_option(name)
        bench.page.locator(".crossing button").click()

    for before, act, after in [
        ("y ~ x | worker | price ~ z", pick("response", "price"), "price ~ x | worker"),
        ("y ~ x | price ~ z + other", pick("response", "z"), "z ~ x | price ~ other"),
        ("y ~ z + x + (1 + x | worker)", pick("response", "x"), "x ~ z + (1 | worker)"),
        ("y ~ x | worker + year", bench.control("year").check, "y ~ x + year | worker"),
        ("y ~ x | price ~ z", bench.control("price").check, "y ~ x + price"),
        ("y ~ x | exp(price) ~ z", bench.control("price").check, "y ~ x + price"),
        ("y ~ z | price:x ~ z:x", bench.control("x").check, "y ~ z + x | price:x ~ z:x"),
        ("y ~ x + I(x / z)", pick("response", "z"), "z ~ x"),
        ("y ~ x | price ~ I(z / other)", pick("response", "z"), "z ~ x"),
        ("y ~ x | year", cross, "y ~ x + x:year | year"),
        ("y ~ z | year", pick("random_group", "worker"), "y ~ z + (1 | worker) | year"),
    ]:
        bench.type_formula(before)
        expect(bench.page.locator(".strip code")).to_have_text(before)
        bench.settle()
        act()
        bench.expect_formula(after)


@pytest.mark.parametrize(
    ("before", "after", "dropped"),
    [
        ("y ~ x | g + d", "y ~ x | g", ["d"]),
        ("y ~ x | g^d", "y ~ x", ["g^d"]),
        ("y ~ 1 | g | x ~ z + log(d)", "y ~ 1 | g | x ~ z", ["log(d)"]),
        ("y ~ z | g | x ~ d", "y ~ z | g", ["d", "x"]),
        ("y ~ x + (1 | d) + (1 | g)", "y ~ x + (1 | g)", ["(1 | d)"]),
        ("y ~ x + offset(log(d)) + offset(z) | g", "y ~ x + offset(z) | g", ["offset(log(d))"]),
        ("y~1|g|x~z", "y~1|g|x~z", []),
    ],
)
def test_a_lost_column_leaves_every_part_of_the_formula(server, before, after, dropped):
    address = server.upload(b"y,x,z,g\n1,2,3,a\n2,3,1,b\n4,4,2,a\n") + "/analysis"
    for reading in ({"derive": {"d": "z + 1"}}, {}):
        analysis = {"model": {"formula": before}, "reading": reading}
        body = {"analysis": analysis, "revision": 0, "writer": "a"}
        answer = server.api.put(address, json=body).json()
    assert (answer["analysis"]["model"]["formula"], answer["dropped"]) == (after, dropped)
