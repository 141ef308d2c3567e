"""The API is a door to the library: it must give what the library gives for the original file."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import numpy as np
import polars as pl
import pytest
from web.serving import as_json

import betahat as bh
from betahat.messages import worded_for

FORMULA = "count ~ C(hour) + temperature * district + ozone"
OPTIONS = [
    {},
    {"vcov": "HC3", "level": 0.9},
    {"vcov": "HAC", "lags": 3},
    {"cluster": "date", "missing": "impute"},
    {"weights": "humidity", "standardize": True},
    {"where": 'hour >= 6 and district != "east"'},
]
KOREAN = (
    "대여 현황\n\n지역;기온;대여 수\n서울;1,5;10\n부산;NA;12\n서울;3,25;15\n부산;4,5;11\n"
    "서울;6;19\n부산;7,75;17\n서울;9;25\n합계;32;109\n"
)


@pytest.fixture(autouse=True)
def _labels_in_messages():
    with worded_for("page"):
        yield


@pytest.mark.parametrize("options", OPTIONS)
def test_a_fit_is_the_library_s(server, bikes, bikes_file, options):
    expected = as_json(bh.ols(FORMULA, bikes_file, **options))
    assert server.ask(f"{bikes}/fit", formula=FORMULA, **options) == expected


@pytest.mark.parametrize(
    ("route", "own"),
    [
        ("check", {}),
        ("anova", {"type": 3}),
        ("means", {"term": "district"}),
        ("slopes", {"term": "temperature", "by": "district"}),
    ],
)
def test_a_fit_s_tables_are_the_library_s(server, bikes, bikes_file, route, own):
    expected = as_json(getattr(bh.ols(FORMULA, bikes_file, vcov="HC3"), route)(**own))
    found = server.ask(f"{bikes}/{route}?view=true", formula=FORMULA, vcov="HC3", **own)
    assert any("<table" in block.get("html", "") for block in found["view"])
    assert {key: found[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("route", "own"),
    [
        ("select", {"method": "backward", "criterion": "bic", "holdout": 0.3, "seed": 37}),
        ("validate", {"folds": 5, "seed": 37}),
        ("suggest", {}),
    ],
)
def test_searches_and_validation_are_the_library_s(server, bikes, bikes_file, route, own):
    formula = "count ~ hour + wind + ozone"
    expected = as_json(getattr(bh, route)(formula, bikes_file, **own))
    assert server.ask(f"{bikes}/{route}", formula=formula, **own) == expected


def test_a_comparison_is_the_library_s(server, bikes, bikes_file):
    formulas = ["count ~ wind", "count ~ wind + ozone"]
    expected = as_json(bh.compare(formulas, bikes_file))
    assert server.ask(f"{bikes}/compare", formulas=formulas) == expected


def test_a_long_search_shows_progress_holds_up_no_fit_and_can_be_stopped(server, bikes_file):
    dataset = server.upload(bikes_file.read_bytes())
    lines = {"accept": "application/x-ndjson"}

    def search(seed):
        body = {"formula": "count ~ (. - date)**2", "stability": 10_000, "seed": seed}
        return server.api.stream("POST", f"{dataset}/select", json=body, headers=lines)

    def at_work(answer):
        """The lines after the first that shows a share of the work as done."""
        said = map(json.loads, answer.iter_lines())
        assert any(line["progress"]["fraction"] for line in said)
        return said

    # More than may run at once, so a search that outlived its client would starve the last.
    for seed in range(4):
        with search(seed) as answer:
            at_work(answer)
    with search(4) as answer:
        said = at_work(answer)
        assert server.ask(f"{dataset}/fit", formula="count ~ wind")["statistics"]["nobs"] == 1500
        server.api.delete(dataset).raise_for_status()
        assert list(said)[-1]["status"] == 409


def test_what_was_decided_in_reading_is_in_the_notes(server, tmp_path):
    path = tmp_path / "대여.csv"
    path.write_bytes(KOREAN.encode("cp949"))
    dataset, formula = server.upload(path.read_bytes(), path.name), "`대여 수` ~ 지역 + 기온"
    overview = server.api.get(f"{dataset}/overview").json()
    assert (overview["how_read"]["separator"], overview["how_read"]["decimal"]) == (";", ",")
    assert {"encoding", "missing_marks"} <= {note["code"] for note in overview["notes"]}
    found = server.ask(f"{dataset}/fit?lang=ko", formula=formula)
    assert found == as_json(bh.ols(formula, path), "ko")
    assert {"encoding", "totals_row"} <= {note["code"] for note in found["notes"]}


def test_an_ambiguous_column_is_refused_until_the_reading_settles_it(server, tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("y,g\n1,Seoul\n2,seoul\n4,Busan\n3,Busan\n7,Seoul\n")
    dataset = server.upload(path.read_bytes())
    with pytest.raises(bh.BetahatError) as refusal:
        bh.ols("y ~ g", path)
    response = server.api.post(f"{dataset}/fit", json={"formula": "y ~ g"})
    assert (response.status_code, response.json()["error"]) == (400, str(refusal.value))
    kept = server.ask(f"{dataset}/fit", formula="y ~ g", case="keep")
    assert kept == as_json(bh.ols("y ~ g", path, case="keep"))

    server.api.put(f"{dataset}/reading", json={"case": "merge"}).raise_for_status()
    assert server.api.put(f"{dataset}/reading", json={"encoding": "none"}).status_code == 400
    merged = server.ask(f"{dataset}/fit", formula="y ~ g")
    assert merged == as_json(bh.ols("y ~ g", path, case="merge"))
    assert "--case merge" in server.ask(f"{dataset}/code", formula="y ~ g")["command"]
    assert server.api.get(f"{dataset}/file").content == path.read_bytes()


@pytest.mark.parametrize("writer", ["write_parquet", "write_ipc", "write_excel"])
def test_other_formats_are_read(server, writer, tmp_path):
    getattr(bh.demo_data().head(200), writer)(path := tmp_path / "table.xlsx")
    dataset = server.upload(path.read_bytes(), path.name)
    assert len(server.api.get(f"{dataset}/overview").json()["columns"]) == 10
    formula = "count ~ date + holiday + district"
    assert server.ask(f"{dataset}/fit", formula=formula) == as_json(bh.ols(formula, path))


@pytest.mark.parametrize(
    ("body", "status", "option", "named"),
    [
        ({"formula": "count ~ temprature"}, 400, "formula", "temperature"),
        ({"formula": "count ~ wind", "where": "hour >"}, 400, "where", "hour >"),
        ({"formula": "count ~ wind", "weights": "district"}, 400, "weights", "district"),
        ({"formula": "count ~ wind", "level": 95}, 400, "level", "95"),
        ({"formula": "count ~ wind", "lags": "many"}, 422, "lags", "lags"),
        ({}, 422, "formula", "formula"),
    ],
)
def test_an_error_names_its_cause(server, bikes, body, status, option, named):
    response = server.api.post(f"{bikes}/fit", json=body)
    assert (response.status_code, response.json()["option"]) == (status, option)
    assert named in response.json()["error"]


def test_the_language_follows_the_client(server):
    response = server.api.get("/api/datasets/0", headers={"accept-language": "ko-KR,en;q=0.8"})
    assert "자료" in response.json()["error"]


def test_rows_are_counted_also_without_a_model_that_fits(server, bikes):
    data = bh.demo_data()
    late = data.filter(pl.col("hour") >= 6)
    found = server.ask(f"{bikes}/rows", formula="count ~ ozone", where="hour >= 6")
    assert (found["total"], found["kept"]) == (1500, late.drop_nulls(["count", "ozone"]).height)
    assert found["costs"][0] == {"cause": "Condition", "rows": 1500 - late.height}
    assert sum(cost["rows"] for cost in found["costs"]) == 1500 - found["kept"]
    for formula in (None, "count ~ +"):
        assert (
            server.ask(f"{bikes}/rows", formula=formula, where="hour >= 6")["kept"] == late.height
        )
    assert server.ask(f"{bikes}/rows", formula="count ~ wind", where="hour > 30")["kept"] == 0


def test_typed_values_are_predicted_as_the_library_does(server, bikes, bikes_file):
    rows = [
        {"hour": 8, "temperature": 12.125, "district": "east", "ozone": 0.03},
        {"hour": "9", "temperature": "60", "district": "north", "ozone": 0.03},
        {"hour": 8, "temperature": None, "district": "east", "ozone": 0.03},
        {"hour": 8, "temperature": 1, "district": "moon", "ozone": 0.03},
    ]
    typed = [{**rows[1], "hour": 9, "temperature": 60.0} if row is rows[1] else row for row in rows]
    expected = as_json(bh.ols(FORMULA, bikes_file).forecast(pl.DataFrame(typed)))
    found = server.ask(f"{bikes}/predict", formula=FORMULA, rows=rows)
    assert found == expected
    flags = [row["flag"] for row in found["predictions"]]
    assert flags == [None, "extrapolation", "missing", "unseen_level"]


def test_a_file_comes_back_with_its_predictions_and_is_not_kept(server, bikes, bikes_file):
    new, files = bh.demo_data().drop("count").head(60), server.files()
    response = server.api.post(
        f"{bikes}/predictions",
        files={"file": ("new.csv", new.write_csv())},
        data={"model": json.dumps({"formula": FORMULA})},
    )
    found, expected = pl.read_csv(response.content), bh.ols(FORMULA, bikes_file).predict(new)
    assert found.columns == new.columns + expected.columns
    np.testing.assert_allclose(found["upper"], expected["upper"], rtol=1e-14)
    assert "missing" in [n["code"] for n in json.loads(unquote(response.headers["betahat-notes"]))]
    assert server.files() == files


def test_the_model_file_loads(server, bikes, bikes_file, tmp_path):
    response = server.api.post(f"{bikes}/model-file", json={"formula": FORMULA, "vcov": "HC1"})
    assert str(server.folder) not in response.text
    (tmp_path / "model.json").write_bytes(response.content)
    expected = bh.ols(FORMULA, bikes_file, vcov="HC1").coefficients
    assert bh.load(tmp_path / "model.json").coefficients.equals(expected)


@pytest.mark.parametrize(
    ("suffix", "mark"),
    [
        ("html", b"<table"),
        ("docx", b"word/document.xml"),
        ("xlsx", b"xl/workbook.xml"),
        ("tex", b"\\toprule"),
        ("md", b"| wind"),
        ("png", b"\x89PNG"),
        ("svg", b"<svg"),
        ("pdf", b"%PDF"),
    ],
)
def test_every_report_format_is_written(server, bikes, suffix, mark):
    response = server.api.post(
        f"{bikes}/report", json={"formula": "count ~ wind", "format": suffix}
    )
    assert mark in response.content
    assert f"bikes-report.{suffix}" in response.headers["content-disposition"]
    assert bytes(server.folder) not in response.content


def test_eight_clients_at_once_all_get_right_answers(server):
    def client(seed):
        random = np.random.default_rng(seed)
        table = pl.DataFrame(random.normal(size=(3000, 5)), schema=["y", *"abcd"])
        table.write_csv(content := io.BytesIO())
        own = server.upload(content.getvalue())
        for terms in ["a", "ab", "abc", "abcd", "d"]:
            x = np.column_stack([np.ones(3000), table.select(*terms).to_numpy()])
            exact = np.linalg.lstsq(x, table["y"].to_numpy())[0]
            found = server.ask(f"{own}/fit", formula=f"y ~ {' + '.join(terms)}")["coefficients"]
            np.testing.assert_allclose([row["estimate"] for row in found], exact, atol=1e-13)
        return own

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(client, range(8)))) == 8


def test_a_labelled_scale_can_be_read_as_its_codes(server, tmp_path):
    import pandas as pd
    import pyreadstat

    table = pd.DataFrame({"q1": [1.0, 2, 3, 3, 1, 2], "x": [1.0, 2, 4, 3, 0, 3]})
    labels = {"q1": {1: "low", 2: "mid", 3: "high"}}
    pyreadstat.write_sav(table, tmp_path / "survey.sav", variable_value_labels=labels)
    dataset = server.upload((tmp_path / "survey.sav").read_bytes())
    assert server.api.post(f"{dataset}/fit", json={"formula": "q1 ~ x"}).status_code == 400
    server.api.put(f"{dataset}/reading", json={"codes": ["q*"]}).raise_for_status()
    slope = server.ask(f"{dataset}/fit", formula="q1 ~ x")["coefficients"][1]["estimate"]
    assert slope == pytest.approx(np.polyfit(table["x"], table["q1"], 1)[0])


@pytest.mark.parametrize(
    ("own", "other", "is_compared"),
    [
        ({"family": "poisson"}, {"family": "negbin"}, True),
        ({}, {"penalty": "ridge"}, True),
        ({}, {"where": "hour > 5"}, False),
        ({}, {"weights": "humidity"}, False),
    ],
)
def test_saved_models_may_differ_in_family_or_penalty(server, bikes, own, other, is_compared):
    model = {"formula": "count ~ temperature + wind"}
    found = server.ask(f"{bikes}/beside", **model, **own, beside=[model | other], same_rows=True)
    assert ("cross_validation" in [block.get("key") for block in found["view"]]) == is_compared


def test_whole_numbers_have_a_whole_typical_value(server):
    rows = "".join(f"{2002 + i},{i / 3},{120_000 + 10_000 * i},{i % 7}\n" for i in range(20))
    sent = server.api.post("/api/datasets", files={"file": ("a.csv", f"year,x,pay,y\n{rows}")})
    found = server.ask(f"/api/datasets/{sent.json()['id']}/inputs", formula="y ~ year + x + pay")
    typical = [float(each["typical"]) for each in found["inputs"]]
    assert typical == [2011, pytest.approx(19 / 6, rel=1e-3), 215_000]


def test_a_mean_of_two_items_is_not_offered_as_a_count(server):
    rows = "".join(f"{1 + i % 9 / 2},{i % 5}\n" for i in range(45))
    dataset = server.upload(f"score,visits\n{rows}".encode(), "a.csv")
    columns = server.api.get(f"{dataset}/overview").json()["columns"]
    assert [column["is_count"] for column in columns] == [False, True]
