"""A data folder that release 0.1.0 wrote, as its page was used on simulated sales."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from playwright.sync_api import expect
from web.driving import Workbench
from web.serving import Server

import betahat as bh
from betahat.api.upgrade import upgraded

RELEASED = Path(__file__).parents[1] / "released" / "data_folder"
GIVEN = json.loads(RELEASED.with_name("uploads.json").read_text(encoding="utf-8"))
# 0.1 misread these, or merged fewer spellings than `case="merge"` now does.
CORRECTED = {"century.tsv", "quarters.tsv", "times.xlsx", "DTIME11.sav", "stops.tsv"}


@pytest.fixture(scope="module")
def migrated(tmp_path_factory):
    server = Server(shutil.copytree(RELEASED, tmp_path_factory.mktemp("old") / "data"))
    server.restart()
    yield server
    server.kill()


def test_its_data_sets_and_saved_models_keep_their_rows_and_numbers(migrated):
    sales, untouched = migrated.api.get("/api/datasets").json()["datasets"]
    assert (sales["name"], sales["rows"], untouched["name"]) == ("sales.csv", 48, "untouched.csv")
    assert migrated.api.get(f"/api/datasets/{untouched['id']}/analysis").json()["analysis"]

    # The filter was time <= '2025-07-07', which ended at that day's first moment.
    table = pl.read_csv(next(RELEASED.rglob("sales.csv")), separator=";")
    table = table.filter(pl.col("time") <= "2025-07-07 00:00:00", pl.col("price") != -99)
    shops = [table["shop"] == "east", table["shop"] == "north"]
    address = f"/api/datasets/{sales['id']}"
    models = migrated.api.get(address).json()["models"]
    for model, more, is_searched in zip(models, [shops, []], [False, True], strict=True):
        fit = migrated.ask(f"{address}/fit", **{k: v for k, v in model.items() if k != "id"})
        x = np.column_stack([np.ones(table.height), table["price"], *more])
        exact = np.linalg.lstsq(x, table["sales"].to_numpy())[0]
        assert [row["estimate"] for row in fit["coefficients"]] == pytest.approx(exact, rel=1e-12)
        assert (fit["statistics"]["nobs"], fit["covariance"]["kind"]) == (36, "HC3")
        assert any(note["code"] == "selected" for note in fit["notes"]) == is_searched


def test_the_page_shows_the_analysis_as_it_was_left(browser, migrated):
    bench = Workbench(browser, migrated)
    bench.page.get_by_text("sales.csv").click()
    bench.step("model")
    expect(bench.control("price")).to_be_checked()
    expect(bench.button("Saved")).to_be_visible()
    expect(bench.page.locator("main")).to_contain_text("optimistic")
    expect(bench.page.locator(".strip")).to_contain_text("36 of 48 rows")
    for name in ("shop", "noise"):
        bench.control(name).check()
    bench.expect_formula("sales ~ price + C(shop, ref='west') + poly(noise, 2)")
    bench.step("improve", "select")
    expect(bench.control("Criterion")).to_have_value("bic")
    bench.context.close()
    assert bench.errors == []


@pytest.fixture(scope="module")
def uploads(tmp_path_factory):
    folder = RELEASED.with_name("uploads")
    server = Server(shutil.copytree(folder, tmp_path_factory.mktemp("old") / "data"))
    yield server
    server.kill()


@pytest.mark.parametrize("name", sorted(GIVEN.keys() - CORRECTED))
def test_a_data_set_without_a_model_gives_the_fit_that_it_gave(uploads, name):
    ids = {each["name"]: each["id"] for each in uploads.api.get("/api/datasets").json()["datasets"]}
    fit = uploads.ask(f"/api/datasets/{ids[name]}/fit", formula="y ~ x")
    found = {row["term"]: row["estimate"] for row in fit["coefficients"]}
    assert found == pytest.approx(GIVEN[name], rel=1e-9, abs=1e-12)


def test_a_labelled_item_that_was_read_as_numbers_keeps_every_code(tmp_path):
    table = pd.DataFrame({"q1": [1.0, 2, 3, 9, 1, 2, 3, 2], "x": [1.0, 2, 4, 3, 0, 3, 5, 1]})
    labels = {"q1": {1: "low", 2: "mid", 3: "high", 9: "no answer"}}
    pyreadstat.write_sav(table, path := tmp_path / "survey.sav", variable_value_labels=labels)
    reading = upgraded(path, {"codes": ["q*"]}, path.name, [{"formula": "q1 ~ x"}])
    slope = bh.ols("q1 ~ x", path, **reading).coefficients["estimate"][1]
    assert slope == pytest.approx(np.polyfit(table["x"], table["q1"], 1)[0])


@pytest.mark.parametrize(
    ("model", "rows"),
    [({"formula": "x ~ I(q1 == 'low')"}, 8), ({"formula": "x ~ 1", "where": "q1 != 'low'"}, 6)],
)
def test_a_non_answer_that_was_compared_keeps_its_row(tmp_path, model, rows):
    table = pd.DataFrame({"q1": [1.0, 2, 3, 9, 1, 2, 3, 2], "x": [1.0, 2, 4, 3, 0, 3, 5, 1]})
    labels = {"q1": {1: "low", 2: "mid", 3: "high", 9: "no answer"}}
    pyreadstat.write_sav(table, path := tmp_path / "survey.sav", variable_value_labels=labels)
    reading = upgraded(path, {}, path.name, [model])
    assert bh.ols(data=path, **model).statistics.nobs == rows - 1
    assert bh.ols(data=path, **model, **reading).statistics.nobs == rows


X, Y = [1, 2, 4, 3, 7, 3, 5, 1, 6, 2, 8, 4], [9, 3, 8, 2, 7, 5, 6, 4, 9, 1, 7, 3]
ROWS = "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True))
NOTED = ROWS.replace("\n", ",a\n")


@pytest.mark.parametrize(
    ("text", "formula", "kept"),
    [
        ("3,6\n" + ROWS, "`6` ~ `3`", slice(None)),
        ("x,y\n" + ROWS + "-,4\n-,5\n", "y ~ x", slice(None)),
        ('x,y,z\n1,9,"a\n2,3,a\n4,8,a"\n' + NOTED[18:], "y ~ x", [0, *range(3, 12)]),
    ],
    ids=["headings", "dash", "quote"],
)
def test_an_upload_that_is_now_ambiguous_is_read_as_it_was(tmp_path, text, formula, kept):
    (path := tmp_path / "data.csv").write_text(text)
    with pytest.raises(bh.BetahatError):
        bh.ols(formula, path)
    fit = bh.ols(formula, path, **upgraded(path, {}, path.name, []))
    expected = np.polyfit(np.array(X)[kept], np.array(Y)[kept], 1)
    assert fit.coefficients["estimate"].to_list() == pytest.approx(expected[::-1])


def test_a_sheet_of_several_tables_is_read_as_it_was(tmp_path):
    given = json.loads(RELEASED.with_name("sheets.json").read_text(encoding="utf-8"))
    server = Server(shutil.copytree(RELEASED.with_name("sheets"), tmp_path / "data"))
    try:
        uploads = {
            each["name"]: each for each in server.api.get("/api/datasets").json()["datasets"]
        }
        for name, before in given.items():
            address = f"/api/datasets/{uploads[name]['id']}"
            fit = server.ask(f"{address}/fit", formula=before["formula"])
            found = {row["term"]: row["estimate"] for row in fit["coefficients"]}
            assert found == pytest.approx(before["estimates"], rel=1e-9), name
            assert server.api.get(address).json()["rows"] == before["rows"], name
    finally:
        server.kill()


@pytest.mark.parametrize("name", ["a.csv", "a.sav"])
@pytest.mark.parametrize("spelling", ["202{}년", "2020년 1{}월"])
def test_years_and_months_that_were_levels_stay_levels(tmp_path, name, spelling):
    table = pd.DataFrame({"x": [spelling.format(i % 3) for i in range(12)], "y": Y})
    table.to_csv(tmp_path / "a.csv", index=False)
    pyreadstat.write_sav(table, tmp_path / "a.sav")
    fit = bh.ols("y ~ x", tmp_path / name, **upgraded(tmp_path / name, {}, name, []))
    assert fit.fitted.to_list() == pytest.approx(table.groupby("x")["y"].transform("mean").tolist())
