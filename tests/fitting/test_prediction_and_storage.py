import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import betahat as bh

RNG = np.random.default_rng(6)
TABLE = pl.DataFrame(
    {
        "y": RNG.uniform(5, 9, 60),
        "x": RNG.uniform(1, 9, 60),
        "기온 차": RNG.normal(size=60),
        "g": ["007", "1", "가", "나", "다"] * 12,
    }
)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    fit = bh.ols("log(y) ~ . - x + bs(x, df=4)", TABLE, vcov="HC3", where="y > 5.1")
    return fit, fit.save(tmp_path_factory.mktemp("model") / "model.json")


def test_each_row_gets_a_prediction_or_the_reason_why_not():
    new = {"x": [2.0, None, 2.0, 50.0, -1.0], "g": ["1", "1", "ferry", "007", "1"]}
    forecast = bh.ols("y ~ log(x) + g", TABLE).forecast(new)
    assert list(forecast.table["flag"]) == [
        None,
        "missing",
        "unseen_level",
        "extrapolation",
        "inestimable",
    ]
    assert list(forecast.table["prediction"].is_null()) == [False, True, True, False, True]
    assert "g = ferry" in str(forecast)


def test_a_prediction_file_is_read_by_the_kinds_that_were_learned(tmp_path):
    (tmp_path / "new.csv").write_text("g\n007\n1\n7\n")
    predicted = bh.ols("y ~ g", TABLE).predict(tmp_path / "new.csv")["prediction"]
    assert_allclose(predicted[:2], [TABLE["y"][0::5].mean(), TABLE["y"][1::5].mean()])
    assert predicted[2] is None


def test_no_rows_in_give_no_rows_out_and_an_absent_column_is_named():
    fit = bh.ols("y ~ x + g", TABLE)
    assert len(fit.predict(TABLE[:0])) == 0
    assert len(bh.ols("y ~ 1", TABLE).predict(TABLE)) == 60
    with pytest.raises(bh.BetahatError, match="needs the column x"):
        fit.predict(TABLE.drop("x"))


@pytest.mark.parametrize(
    ("response", "inverse"),
    [
        ("log(y)", np.exp),
        ("log10(y + 1)", lambda v: 10**v - 1),
        ("sqrt(y)", np.square),
        ("log1p(y)", np.expm1),
    ],
)
def test_original_units_use_duans_smearing(response, inverse):
    fit = bh.ols(f"{response} ~ x", TABLE)
    row = fit.predict({"x": [4.0]}).row(0, named=True)
    assert_allclose(
        row["original_prediction"], inverse(row["prediction"] + fit.residuals.to_numpy()).mean()
    )
    assert_allclose(row["original_upper"], inverse(row["upper"]))


def test_without_its_weights_a_prediction_interval_uses_the_mean_weight():
    fit = bh.ols("y ~ g", TABLE, weights="x")
    forecast = fit.forecast({"g": ["1"]})
    assert_allclose(
        forecast.table["upper"], fit.predict({"g": ["1"], "x": [TABLE["x"].mean()]})["upper"]
    )
    assert [note.code for note in forecast.notes] == ["mean_weight"]


def test_a_loaded_model_prints_and_predicts_the_same(saved):
    fit, path = saved
    loaded = bh.load(path)
    assert loaded.summary("ko") == fit.summary("ko")
    assert loaded.predict(TABLE).equals(fit.predict(TABLE))
    with pytest.raises(bh.BetahatError, match=r"load\(path, data"):
        loaded.residuals  # noqa: B018
    assert_allclose(bh.load(path, TABLE).residuals, fit.residuals)
    with pytest.raises(bh.BetahatError, match="not what the model"):
        bh.load(path, TABLE.with_columns(pl.col("x").reverse()))


def test_the_file_holds_no_training_row(saved):
    text = saved[1].read_text(encoding="utf-8")
    assert not [y for y in [*TABLE["y"], *TABLE["y"].log()] if repr(y)[:12] in text]


def test_a_file_of_format_version_1_opens():
    fit = bh.load(Path(__file__).with_name("model-version-1.json"))
    r = json.loads((Path(__file__).parents[1] / "reference" / "fitting.json").read_text())
    expected = next(f for f in r["fits"] if f["formula"] == fit.formula and f["weighted"])
    assert_allclose(fit.predict(r["new"])[:, :3], expected["prediction"], rtol=1e-9)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: "y,x\n1,2\n", "not a betahat model"),
        (lambda text: '{"coefficients": []}', "not a betahat model"),
        (lambda text: text.replace('"format_version": 2', '"format_version": 3'), "newer"),
        (lambda text: text.replace('"rss": ', '"rss": 1'), "changed or damaged"),
    ],
)
def test_a_spoiled_file_is_refused_as_what_it_is(saved, tmp_path, spoil, words):
    (tmp_path / "m.json").write_text(spoil(saved[1].read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(bh.BetahatError, match=words):
        bh.load(tmp_path / "m.json")


@given(at=st.floats(0, 1), length=st.integers(0, 40), insert=st.binary(max_size=6))
def test_a_fuzzed_file_gives_the_same_model_or_an_error(saved, tmp_path, at, length, insert):
    data = saved[1].read_bytes()
    start = int(at * len(data))
    (tmp_path / "m.json").write_bytes(data[:start] + insert + data[start + length :])
    try:
        loaded = bh.load(tmp_path / "m.json")
    except bh.BetahatError:
        return
    assert loaded.to_dict() == saved[0].to_dict()


def test_the_commands_fit_save_and_predict(cli, tmp_path):
    data, model, out = (tmp_path / name for name in ("자료.csv", "model.json", "out.csv"))
    TABLE.write_csv(data)
    status, printed, _ = cli("fit", data, "y ~ x + g", "--save", model, "--json")
    assert (status, json.loads(printed)["statistics"]["nobs"]) == (0, 60)
    assert cli("predict", model, data, "-o", out)[0] == 0
    written = pl.read_csv(out)
    assert written.columns == [*TABLE.columns, "prediction", "lower", "upper", "flag"]
    assert_allclose(written["prediction"].mean(), TABLE["y"].mean())


def test_a_failed_command_harms_no_file(cli, tmp_path):
    data, model = tmp_path / "data.csv", tmp_path / "model.json"
    TABLE.write_csv(data)
    model.write_text("precious")
    before = data.read_bytes()
    for formula, target in (
        ("y ~ nothing", model),
        ("y ~ x", data),
        ("y ~ x", tmp_path / "no" / "m.json"),
    ):
        status, printed, error = cli("fit", data, formula, "--save", target)
        assert (status, printed, error.count("\n")) == (2, "", 1)
    assert (model.read_text(), data.read_bytes()) == ("precious", before)
    assert sorted(tmp_path.iterdir()) == [data, model]


@pytest.mark.parametrize("encoding", ["cp949", "cp1252"])
def test_a_narrow_console_gets_no_traceback(tmp_path, encoding):
    TABLE.rename({"x": "é😀"}).write_csv(tmp_path / "data.csv")
    command = [sys.executable, "-m", "betahat", "fit", tmp_path / "data.csv", "y ~ ."]
    environment = {**os.environ, "PYTHONIOENCODING": encoding}
    for extra in ([], ["--json"]):
        done = subprocess.run([*command, *extra], capture_output=True, env=environment)
        assert (done.returncode, done.stderr) == (0, b"")
    assert json.loads(done.stdout)["coefficients"][1]["term"] == "é😀"


@pytest.mark.skipif(os.name == "nt", reason="Windows passes arguments as text")
def test_a_hangul_formula_survives_an_ascii_locale(tmp_path):
    TABLE.write_csv(tmp_path / "data.csv")
    command = [sys.executable, "-m", "betahat", "fit", "data.csv", "y ~ `기온 차`", "--json"]
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(command, capture_output=True, env=environment, cwd=tmp_path)
    assert json.loads(done.stdout)["coefficients"][1]["term"] == "`기온 차`"
