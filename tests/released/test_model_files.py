"""Model files that release 0.1.0 wrote open whole. `write_models.py` made them."""

import json
from pathlib import Path

import pytest
from scale.agreeing import assert_same

import betahat as bh

FOLDER = Path(__file__).with_name("models")
GIVEN = json.loads((FOLDER / "given.json").read_text(encoding="utf-8"))


def assert_whole(fit, name):
    found, given = fit.to_dict(), GIVEN[name]["fit"]
    found["options"] = {key: found["options"][key] for key in given["options"]}
    assert_same({key: found[key] for key in given}, given, rel=1e-13)
    predicted = fit.predict(bh.demo_data()[:3]).to_dicts()
    for row, expected in zip(predicted, GIVEN[name]["predictions"], strict=True):
        assert_same({key: row[key] for key in expected}, expected, rel=1e-13)


@pytest.mark.parametrize("name", GIVEN)
def test_it_gives_what_it_gave_also_when_saved_anew(name, tmp_path):
    assert json.loads((FOLDER / f"{name}.json").read_text("utf-8"))["format_version"] == 1
    fit = bh.load(FOLDER / f"{name}.json")
    assert_whole(fit, name)
    assert_whole(bh.load(fit.save(tmp_path / "again.json")), name)


@pytest.mark.parametrize("name", GIVEN)
def test_it_finds_its_rows_in_its_data(name, tmp_path):
    fit = bh.load(FOLDER / f"{name}.json", FOLDER / "bikes.csv")
    assert len(fit.residuals) == GIVEN[name]["fit"]["statistics"]["nobs"]
    assert fit.report(tmp_path / "report.md", lang="ko").stat().st_size > 1000
