"""Predictions as they are flagged, printed and written."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh

HOUR = np.arange(120) % 24
DATA = pl.DataFrame(
    {
        "id": np.arange(120),
        "hour": HOUR,
        "site": ["a", "b"] * 60,
        "x": np.arange(120) % 7,
        "count": (9 + np.arange(120) % 7 + np.random.default_rng(0).normal(size=120)) ** 2,
    }
)
ROOTED = bh.fit("sqrt(count) ~ x", DATA)


def test_a_row_outside_the_filter_is_predicted_and_flagged():
    fit = bh.fit("count ~ x", DATA, where="hour >= 6 and site == 'a' and count > 0")
    new = {"x": [3] * 4, "hour": [8, 2, None, 8], "site": ["a", "a", "a", "b"], "count": ["?"] * 4}
    found = fit.forecast(new)
    assert list(found.table["flag"]) == [None, "outside_filter", None, "outside_filter"]
    assert found.table["prediction"].is_finite().all()
    assert [note.code for note in found.notes] == ["outside_filter"]
    assert list(fit.predict({"x": [3, 3], "hour": [8, 2]})["flag"]) == [None, "outside_filter"]
    assert list(fit.predict({"x": [3]})["flag"]) == [None]


def test_a_file_has_the_data_s_units_first(tmp_path):
    ROOTED.forecast(DATA.select("id", "x")).write(path := tmp_path / "out.csv")
    written, (slope, intercept) = pl.read_csv(path), np.polyfit(DATA["x"], DATA["count"] ** 0.5, 1)
    assert written.columns[2:] == [
        *("prediction", "lower", "upper", "flag"),
        *("sqrt_prediction", "sqrt_lower", "sqrt_upper"),
    ]
    roots = intercept + slope * DATA["x"].to_numpy()
    assert_allclose(written["sqrt_prediction"], roots)
    variance = np.mean((DATA["count"].to_numpy() ** 0.5 - roots) ** 2)
    assert_allclose(written["prediction"], roots**2 + variance)
    assert_allclose(written["upper"], written["sqrt_upper"] ** 2)


@pytest.mark.parametrize("new", [DATA, DATA.drop("count")], ids=["with", "without"])
def test_the_response_s_name_chooses_the_prediction(new, tmp_path):
    ROOTED.forecast(new).write(path := tmp_path / "out.csv", "id,count")
    written = pl.read_csv(path)
    assert written.columns == ["id", "count"]
    assert_allclose(written["count"], ROOTED.predict(new)["original_prediction"])


def test_beside_the_prediction_the_response_is_the_data_s_own(tmp_path):
    ROOTED.forecast(DATA).write(path := tmp_path / "out.parquet", ["prediction", "count"])
    assert pl.read_parquet(path)["count"].equals(DATA["count"])


@pytest.mark.parametrize(("columns", "named"), [("id,cuont", "cuont"), ("id", "no prediction")])
def test_a_bad_choice_of_columns_writes_nothing(columns, named, tmp_path):
    with pytest.raises(bh.BetahatError, match=named):
        ROOTED.forecast(DATA).write(tmp_path / "out.csv", columns)
    assert not list(tmp_path.iterdir())


def test_a_long_forecast_prints_its_ends_and_reports_every_row(tmp_path):
    forecast = ROOTED.forecast(DATA)
    assert len(str(forecast).splitlines()) < 35
    assert "of 120 rows" in str(forecast)
    assert forecast.report(tmp_path / "all.md").read_text(encoding="utf-8").count("\n|") > 120


def test_the_command_writes_the_chosen_columns(cli, tmp_path):
    model, out = ROOTED.save(tmp_path / "model.json"), tmp_path / "out.csv"
    DATA.drop("count").write_csv(new := tmp_path / "new.csv")
    assert cli("predict", model, new, "-o", out, "--columns", "id,count")[0] == 0
    assert pl.read_csv(out).columns == ["id", "count"]
    assert "--output" in cli("predict", model, new, "--columns", "id,count")[2]
