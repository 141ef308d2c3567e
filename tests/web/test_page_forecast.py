"""Forecasts and validation in time, on the page."""

import docx
from playwright.sync_api import expect

import betahat as bh
from betahat import tables

FORMULA = "sales ~ month + quarter(month)"
MONTHS = [f"{2018 + i // 12}-{i % 12 + 1:02}-01,{100 + 2 * i + i * i % 17}" for i in range(60)]


def test_a_series_is_validated_in_time_and_forecast(bench, tmp_path):
    (path := tmp_path / "sales.csv").write_text("\n".join(["month,sales", *MONTHS]))
    bench.upload("sales.csv", path.read_bytes())
    expect(bench.page.locator(".sheet")).to_be_visible()
    bench.step("model")
    bench.type_formula(FORMULA)
    bench.step("improve", "validate")
    scores = bench.page.locator("[data-slot=validate]")
    expect(scores).to_contain_text("later periods were held out")
    bench.control("Break down by").select_option("month")
    expect(scores).to_contain_text("Prediction error by month")
    bench.control("Hold out").select_option("folds")
    expect(scores).to_contain_text("10 random folds")
    bench.step("predict")
    ahead = bench.page.locator("[data-slot=forecast]")
    expect(ahead).to_contain_text("2023-12-01")
    expect(ahead.locator(".js-plotly-plot")).to_be_visible()
    bench.control("Periods ahead").fill("14")
    last = bh.ols(FORMULA, path).predict(horizon=14)["upper"][-1]
    expect(ahead).to_contain_text(str(tables.estimate(last)))
    assert bench.download(bench.button("Download").click).suggested_filename.endswith(".docx")
    bench.button("Add to report").last.click()
    bench.step("export", "chapter")
    file = bench.download(bench.button("Download the gathered results as Word").click)
    with file.path().open("rb") as content:
        assert "2024-02-01" in docx.Document(content).element.xml
    bench.step("improve", "suggest")
    bench.page.locator("[data-slot=suggest]").get_by_role("button", name="none").click()
    expect(bench.page.locator("[data-slot=suggest]")).to_contain_text("from all periods")


def test_a_column_with_times_of_day_is_asked_for_the_time(bench):
    hours = [(day, hour) for day in range(1, 6) for hour in (0, 9, 18)]
    rows = [f"2026-03-0{day} {hour:02}:00,{10 * hour + day}" for day, hour in hours]
    bench.upload("hourly.csv", "\n".join(["at,count", *rows]).encode())
    bench.step("model")
    bench.type_formula("count ~ hour(at)")
    bench.step("predict")
    bench.control("at").fill("2026-03-03T09:00")
    expect(bench.page.locator(".forecast .large")).to_have_text("93.0000")
    bench.step("prepare")
    bench.control("Comparison").select_option("<=")
    bench.control("Value").fill("2026-03-04")
    bench.page.locator(".builder button").click()
    expect(bench.page.locator(".strip .rows")).to_contain_text("12 of 15 rows")
