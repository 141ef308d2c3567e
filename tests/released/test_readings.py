"""Models of release 0.1.0 read a table as they learned it. `write_readings.py` made them."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.data.files.opening import open_file
from betahat.data.upgrade import kinds_of_version_1, reading_from_version_1

FOLDER = Path(__file__).with_name("readings")
GIVEN = json.loads((FOLDER / "given.json").read_text(encoding="utf-8"))
MISREAD = {"century.tsv", "quarters.tsv", "times.xlsx", "TIME8.sav", "DTIME11.sav"}


def model(name):
    return (FOLDER / name).with_suffix(".json")


@pytest.mark.parametrize("name", sorted(GIVEN.keys() - {"quarters.tsv", "times.xlsx"}))
def test_it_predicts_the_same_and_finds_its_rows(name, tmp_path):
    fit, expected = bh.load(model(name)), np.array(GIVEN[name], float)
    for each in (fit, bh.load(fit.save(tmp_path / "again.json"))):
        assert_allclose(each.predict(FOLDER / name)["prediction"], expected, rtol=1e-12)
    assert_allclose(bh.load(model(name), FOLDER / name).fitted, expected[~np.isnan(expected)])


@pytest.mark.parametrize("name", GIVEN)
def test_it_asks_for_a_new_fit_where_the_old_reading_may_be_wrong(name):
    fit = bh.load(model(name))
    assert any("fit the model again" in str(note) for note in fit.notes) == (name in MISREAD)


def test_its_predictions_say_so_too():
    forecast = bh.load(model("quarters.tsv")).forecast(FOLDER / "quarters.tsv")
    assert "misread" in [note.code for note in forecast.notes]
    with pytest.raises(bh.BetahatError, match="fit it again"):
        bh.load(model("times.xlsx")).predict(FOLDER / "times.xlsx")


def test_per_cent_is_known_from_its_notes():
    assert bh.load(model("percent.tsv")).model.design.recipe.columns["x"].unit == "percent"


@pytest.mark.parametrize("name", ["months.tsv", "digits.tsv", "clock.tsv", "marks.tsv"])
def test_a_stored_reading_means_what_it_meant(name):
    stored = json.loads(model(name).read_text("utf-8"))["origin"]["options"]
    kinds = kinds_of_version_1(open_file(FOLDER / name), ["x", "y"])
    fit = bh.ols("y ~ x", FOLDER / name, **reading_from_version_1(stored), read_as=kinds)
    assert_allclose(fit.fitted, [value for value in GIVEN[name] if value is not None])
