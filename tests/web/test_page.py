"""The page in Chromium. The `bench` fixture fails a test that leaves an error in the console."""

import os
import re
import shlex
import subprocess
import sys

import polars as pl
import pytest
from playwright.sync_api import expect
from web.driving import Workbench
from web.serving import COMMAND

import betahat as bh
from betahat import tables

CLICKED = "count ~ C(hour, ref=8) + log(humidity) + C(district, ref='east') + ozone"


def test_clicks_build_the_fit_that_the_exported_code_gives(bench, bikes_file):
    page = bench.page
    bench.upload("bikes.csv", bikes_file.read_bytes())
    expect(page.locator(".reading summary")).to_contain_text("1,500 rows × 10 columns")
    expect(page.get_by_role("img", name="Histogram of wind")).to_be_visible()

    bench.step("prepare")
    bench.control("Use hour as").select_option("category")
    bench.control("Reference level of hour").select_option(label="8")
    bench.control("Use humidity as").select_option("log")
    bench.control("Reference level of district").select_option(label="east")
    bench.control("Keep only rows where").select_option("hour")
    bench.control("Value").fill("6")
    bench.button("Add the condition").click()
    page.get_by_label("Fill it in").check()

    bench.step("model")
    bench.control("Response").select_option("count")
    for name in ("hour", "humidity", "wind", "district", "ozone"):
        bench.control(name).check()
    bench.control("wind").uncheck()
    bench.control("Standard errors").select_option("HC3")
    expect(page.locator("#formula")).to_have_value(CLICKED)
    fit = bh.ols(CLICKED, bikes_file, where="hour >= 6", missing="impute", vcov="HC3")
    bench.expect_table(fit)
    expect(page.locator(".strip")).to_contain_text(f"{fit.statistics.nobs:,} of 1,500 rows kept")

    bench.step("export", "code")
    python, command = (page.locator(f"#{name}").inner_text() for name in ("python", "command"))
    for program in ([sys.executable, "-c", python], [*COMMAND, *shlex.split(command)[1:]]):
        environment = {**os.environ, "PYTHONUTF8": "1"}
        printed = subprocess.check_output(program, cwd=bikes_file.parent, env=environment).decode()
        for term, estimate, error, t in fit.coefficients[:, :4].iter_rows():
            cells = [term, tables.estimate(estimate), tables.margin(error), tables.statistic(t)]
            assert re.search(r"\s+".join(re.escape(str(cell)) for cell in cells), printed)


def test_the_pickers_follow_a_typed_formula(bench, bikes_file):
    bench.open_demo("log1p(count) ~ C(hour) + wind * holiday + I(wind**2)")
    expect(bench.control("Use count as")).to_have_value("log1p")
    expect(bench.control("Use hour as")).to_have_value("category")
    expect(bench.control("holiday")).to_be_checked()
    bench.button("Remove wind:holiday").click()
    bench.control("First column of the interaction").select_option("rain")
    bench.control("Second column of the interaction").select_option("holiday")
    bench.button("Add the interaction").click()
    formula = "log1p(count) ~ C(hour) + wind + holiday + I(wind**2) + rain + rain:holiday"
    bench.expect_table(bh.ols(formula, bikes_file))
    bench.button("Undo").click()
    expect(bench.control("rain")).not_to_be_checked()


def test_notes_and_meanings_stand_beside_what_they_concern(bench):
    page = bench.page
    bench.open_demo("count ~ wind + I(2 * wind) + rain")
    below = page.locator("tr[data-coefficient='I(2 * wind)'] + tr")
    expect(below.locator(".note")).to_contain_text("wind")
    page.locator("th[data-key=std_error] [data-tip]").focus()
    expect(page.get_by_role("tooltip")).to_contain_text("from sample to sample")


def test_an_error_stands_beside_its_cause_and_keeps_the_choices(bench, bikes_file):
    page = bench.page
    bench.open_demo("count ~ wind")
    expect(bench.control("wind")).to_be_checked()
    bench.type_formula("count ~ wind + temprature")
    expect(page.locator("#formula-error")).to_contain_text("temperature")
    expect(page.locator("#formula")).to_have_value("count ~ wind + temprature")
    bench.type_formula("count ~ wind + rain")
    bench.expect_table(bh.ols("count ~ wind + rain", bikes_file))
    bench.control("Weights").select_option("temperature")
    expect(page.locator("#weights-error")).to_contain_text("negative")
    bench.step("prepare")
    page.locator("#where").fill("hour >")
    expect(page.locator("#where-error")).to_be_visible()


def test_a_slow_earlier_answer_never_replaces_a_newer_one(bench, bikes_file):
    # The first answer is held back, and delivered even though the page has given it up.
    bench.page.evaluate(
        """() => {
          const send = fetch;
          const held = new Promise((resolve) => (window.deliver = resolve));
          window.fetch = async (address, options) => {
            if (!options.body?.includes?.('"count ~ wind"')) return send(address, options);
            const answer = await send(address, { ...options, signal: null });
            if (address.includes("/fit")) await held;
            return answer;
          };
        }"""
    )
    with bench.page.expect_response(re.compile("/fit")):
        bench.open_demo("count ~ wind")
    bench.control("rain").check()
    newer = bh.ols("count ~ wind + rain", bikes_file)
    bench.expect_table(newer)
    bench.page.evaluate("() => new Promise((done) => (deliver(), setTimeout(done, 200)))")
    assert bench.column(1).count() == 3


def test_predictions_and_exports(bench, bikes_file):
    page, fit = bench.page, bh.ols("count ~ wind + district", bikes_file)
    bench.open_demo(fit.formula)
    bench.step("predict")
    bench.control("wind").fill("2.5")
    bench.control("district").select_option("north")
    value, low, high, _ = fit.predict({"wind": [2.5], "district": ["north"]}).row(0)
    shown = [str(tables.estimate(x)) for x in (value, low, high)]
    expect(page.locator(".forecast dd")).to_have_text(
        [shown[0], "95% interval: {1} to {2}".format(*shown)]
    )
    file = bench.download(lambda: page.set_input_files("#new-data", bikes_file))
    assert file.suggested_filename == "bikes-predicted.csv"
    expected = fit.predict(bikes_file)["prediction"].to_list()
    assert pl.read_csv(file.path())["prediction"].to_list() == pytest.approx(expected)

    bench.step("export")
    report = bench.download(bench.button("Download the report: Markdown").click)
    assert f"{fit.coefficients['estimate'][1]:.2f}" in report.path().read_text(encoding="utf-8")
    model = bench.download(bench.button("Model file").click)
    assert bh.load(model.path()).coefficients.equals(fit.coefficients)
    page.locator(".bh-table button").first.click()
    expect(page.locator("#toast")).to_contain_text("Word")
    page.evaluate(
        "() => (document.onpaste = (e) => (pasted = e.clipboardData.getData('text/html'))) && 0"
    )
    page.keyboard.press("ControlOrMeta+V")
    copied = page.evaluate("() => pasted")
    assert re.search(r"<table.*border-top.*>wind</td>", copied)


def test_reload_back_and_restart_bring_back_the_analysis(browser, own_server, bikes_file):
    bench = Workbench(browser, own_server)
    page, fit = bench.page, bh.ols("count ~ wind + rain", bikes_file, vcov="HC1")
    bench.open_demo(fit.formula)
    bench.control("Standard errors").select_option("HC1")
    page.reload()
    bench.expect_table(fit)
    assert own_server.token not in page.url
    bench.step("prepare")
    page.go_back()
    bench.expect_table(fit)

    own_server.kill()
    bench.control("holiday").check()
    expect(page.locator("main")).to_contain_text("not answering")
    with page.expect_response(lambda answer: answer.url.count("/analysis") and answer.ok):
        own_server.start()
    larger = bh.ols("count ~ wind + rain + holiday", bikes_file, vcov="HC1")
    bench.expect_table(larger)

    other = Workbench(browser, own_server)
    other.page.locator(".datasets a").click()
    other.step("model")
    other.expect_table(larger)
    other.page.locator(".brand").click()
    other.button("Delete bikes.csv").click()
    other.button("Delete").click()
    expect(other.page.locator(".datasets")).to_have_count(0)
    assert other.errors == []
    for each in (bench, other):
        each.context.close()


def test_a_file_s_reading_can_be_corrected(bench):
    page = bench.page
    bench.upload("ragged.csv", b"y,x\n1,2\n3,4,5\n6,7\n")
    expect(page.get_by_role("alert")).to_contain_text("ine 3")
    bench.upload("cities.csv", b"y,g\n1,Seoul\n2,seoul\n4,Busan\n3,Busan\n7,Seoul\n")
    expect(page.get_by_role("alert")).to_contain_text("seoul")
    page.locator(".reading summary").click()
    bench.control("Letter case").select_option("merge")
    expect(page.locator(".sheet thead")).to_contain_text("2 levels")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_names_and_cells_stay_text(bench):
    page, name, level = bench.page, "<img src=x> `a` $x$", '<b>"50%" & \\</b>'
    table = pl.DataFrame(
        {"y": [1, 3, 2, 5, 4, 8], name: [level, "=1+1"] * 3, "__proto__": range(6)}
    )
    bench.upload("<i>.csv", table.write_csv().encode())
    expect(page.locator(".sheet thead strong")).to_have_text(table.columns)
    expect(page.locator(".file")).to_have_text("<i>.csv")
    bench.step("prepare")
    bench.control(f"Reference level of {name}").select_option(label=level)
    bench.step("model")
    bench.control("Response").select_option("y")
    bench.control(name).check()
    bench.control("__proto__").check()
    expect(bench.column(1)).to_contain_text(["Intercept", "[T.=1+1]", "__proto__"])
    for step in ("predict", "export"):
        bench.step(step)
        expect(page.locator("main")).to_contain_text(name)
        bench.settle()
        expect(page.locator("main img, main b:not([class])")).to_have_count(0)
