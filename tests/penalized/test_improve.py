"""The search that applies changes: what it finds, what it leaves alone, and what it is worth."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import KFold

import betahat as bh

BIKES = Path(__file__).parents[3] / "shared" / "data" / "bikes_train.csv"


def simulated(mean, rows=300, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, rows))
    return pl.DataFrame({"a": a, "b": b, "c": c, "y": mean(a, b) + noise * rng.normal(size=rows)})


def test_it_finds_a_curve_and_an_interaction():
    found = bh.improve("y ~ a + b + c", simulated(lambda a, b: a * a + a * b, seed=2))
    assert found.fit.formula == "y ~ poly(a, 2) + b + c + a:b"
    assert (found.steps["gain"] > 0.1).all()
    assert found.cross_validation["rmse"] == pytest.approx(1, abs=0.1)
    assert "selected" in [note.code for note in found.fit.notes]


def test_it_leaves_right_models_alone():
    tables = (simulated(lambda a, b: 10 + a - b, 100, seed) for seed in range(40))
    assert sum(len(bh.improve("y ~ .", table).steps) > 0 for table in tables) <= 2


def counts():
    table = simulated(lambda a, b: np.exp(1 + a - b / 2), noise=0)
    return table.with_columns(y=np.random.default_rng(1).poisson(table["y"]))


def test_effects_that_multiply_get_a_family():
    found = bh.improve("y ~ a + b", counts())
    assert (found.fit.formula, found.options) == ("y ~ a + b", {"family": "quasipoisson"})


def test_a_family_that_was_given_stays():
    found = bh.improve("y ~ a + b", counts(), family="poisson")
    assert found.to_dict()["steps"] == []
    assert found.cross_validation["deviance"] == found.cross_validation["full_model"]["deviance"]


@pytest.mark.parametrize("columns", [35, 80])
def test_many_columns_get_a_penalty(columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, columns))
    table = pl.DataFrame(x, orient="row").with_columns(y=2 * x[:, 0] + rng.normal(size=60))
    assert bh.improve("y ~ .", table).options == {"penalty": "lasso"}


def test_its_error_is_that_of_the_search_on_each_fold_s_training_rows():
    table, errors = (
        simulated(lambda a, b: a + b, 200, noise=0.3).with_columns(pl.col("y").exp()),
        [],
    )
    for train, test in KFold(3, shuffle=True, random_state=0).split(table):
        predicted = bh.improve("y ~ a + b", table[train]).fit.predict(table[test])
        column = "original_prediction" if "original_prediction" in predicted else "prediction"
        errors += [*(predicted[column] - table[test]["y"])]
    found = bh.improve("y ~ a + b", table, folds=3).cross_validation
    assert found["rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-9)
    assert found["full_model"]["rmse"] == pytest.approx(
        bh.validate("y ~ a + b", table, folds=3).to_dict()["rmse"]
    )


def test_a_wandering_trend_gets_no_curve_that_only_interpolates():
    days = pl.date_range(date(2010, 1, 1), date(2024, 12, 1), "1mo", eager=True)
    step = np.arange(len(days))
    noise = np.random.default_rng(0).normal(size=len(days))
    table = pl.DataFrame({"day": days, "y": step - 90 + 8 * np.sin(step / 7) + noise})
    forward, shuffled = (bh.improve("y ~ day", table, time=time) for time in (None, "none"))
    assert (forward.cross_validation["scheme"], forward.fit.formula) == ("time", "y ~ day")
    assert "bs(day" in shuffled.fit.formula


def test_the_command_saves_the_final_model_and_reports(cli, tmp_path):
    counts().write_csv(data := tmp_path / "counts.csv")
    files = "--save", tmp_path / "model.json", "--report", tmp_path / "report.md"
    status, printed, error = cli("improve", data, "y ~ a + b", "--folds", 3, *files, "--json")
    assert status == 0, error
    saved = bh.load(tmp_path / "model.json", data).to_dict()
    assert saved["coefficients"] == json.loads(printed)["fit"]["coefficients"]
    assert "quasi-Poisson" in (tmp_path / "report.md").read_text(encoding="utf-8")


@pytest.mark.skipif(not BIKES.exists(), reason="the public bike data is not at hand")
def test_it_comes_near_gradient_boosting_on_real_bike_rentals():
    """`HistGradientBoostingRegressor()` has an RMSE of 39.27 in the same folds."""
    assert bh.improve("count ~ . - id", BIKES).cross_validation["rmse"] < 1.03 * 39.27


def test_a_change_that_cannot_be_fitted_is_named_once_with_its_cause():
    # A parabola in a separates the events from the rest.
    table = simulated(lambda a, b: 1.0 * (np.abs(a - 0.3) > 1), noise=0)
    found = bh.improve("y ~ a + b", table, family="binomial")
    (note,) = [note for note in found.notes if "y ~ poly(a, 2) + b." in note.message]
    assert (note.code, note.about) == ("change_not_fitted", ("a",))
    assert "Separation" in note.message
    assert note.to_dict("ko") in found.to_dict("ko")["notes"]
    assert "could not be fitted" in str(found)


def test_a_change_that_the_options_rule_out_goes_unmentioned():
    table = simulated(lambda a, b: np.exp(a / 9), rows=25, noise=0.1)
    found = bh.improve("y ~ a + b + c", table, family="gamma")
    assert "change_not_fitted" not in [note.code for note in found.notes]
