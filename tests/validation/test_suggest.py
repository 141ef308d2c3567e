import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh

FORMULA = "y ~ a + b + c + k + g"


def simulate(seed, extra=lambda t: 0, n=400, noise=lambda rng, t: rng.normal(size=len(t["a"]))):
    rng = np.random.default_rng(seed)
    t = {
        "a": rng.normal(size=n),
        "b": rng.normal(size=n),
        "c": rng.lognormal(size=n),
        "k": rng.integers(0, 8, n),
        "g": rng.choice(list("pqr"), n),
    }
    y = 20 + t["a"] - t["b"] + 0.2 * t["k"] + (t["g"] == "q") + extra(t) + noise(rng, t)
    return pl.DataFrame({**t, "y": y})


PLANTED = {
    "curve": (lambda t: 0.5 * t["a"] ** 2, ("a",), "poly(a, 2)"),
    "log": (lambda t: 1.2 * np.log(t["c"]), ("c",), "log(c)"),
    "interaction": (lambda t: 0.6 * t["a"] * t["b"], ("a", "b"), "a:b"),
    "slopes": (lambda t: 1.2 * t["a"] * (t["g"] == "r"), ("a", "g"), "a:g"),
    "factor": (lambda t: 1.5 * (t["k"] % 2), ("k",), "C(k)"),
    "spline": (lambda t: 1.5 * np.sin(2.5 * t["b"]), ("b",), "bs(b, df="),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_change_comes_first(name):
    extra, columns, term = PLANTED[name]
    best = [bh.suggest(FORMULA, simulate(seed, extra)).suggestions[0] for seed in range(5)]
    assert {change.columns for change in best} == {columns}
    assert sum(term in change.formula for change in best) >= 4


@pytest.mark.parametrize(
    "noise",
    [
        lambda rng, t: rng.normal(size=400),
        lambda rng, t: rng.standard_t(3, size=400) * np.exp(t["a"] / 2) / 2,
    ],
    ids=["normal", "heavy and unequal"],
)
def test_a_right_model_is_left_alone_in_19_of_20(noise):
    tables = (simulate(seed, noise=noise) for seed in range(40))
    assert sum(bool(bh.suggest(FORMULA, table).suggestions) for table in tables) <= 2


def test_many_columns_raise_no_more_alarms_and_hide_no_interaction():
    alarms = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(500, 30))
        table = pl.DataFrame(x).with_columns(y=x.sum(axis=1) + rng.normal(size=500))
        alarms += bool(bh.suggest("y ~ .", table).suggestions)
    assert alarms <= 60 / 20
    planted = table.with_columns(y=table["y"] + 0.6 * x[:, 11] * x[:, 23])
    assert bh.suggest("y ~ .", planted).suggestions[0].columns == ("column_11", "column_23")


def test_the_errors_are_those_of_validate_and_names_are_quoted():
    table = simulate(0, lambda t: np.sin(2.5 * t["b"]) + t["a"] * t["b"]).rename({"b": "기온 (C)"})
    formula = "y ~ a + `기온 (C)` + k"
    found = bh.suggest(formula, table, seed=3).suggestions
    assert {change.columns for change in found} >= {("기온 (C)",), ("a", "기온 (C)")}
    assert [c.rmse_after for c in found] == sorted(c.rmse_after for c in found)
    for change in found:
        assert_allclose(change.rmse_before, bh.validate(formula, table, seed=3).rmse)
        assert_allclose(change.rmse_after, bh.validate(change.formula, table, seed=3).rmse)


def test_a_response_is_scored_in_its_own_units():
    table = simulate(1, n=1000).with_columns(y=((pl.col("y") - 20) / 3).exp())
    best = bh.suggest(FORMULA, table).suggestions[0]
    assert best.formula == "log(y) ~ a + b + c + k + g"
    assert_allclose(best.rmse_after, bh.validate(best.formula, table).to_dict()["original"]["rmse"])
    assert not bh.suggest(best.formula, table).suggestions


def test_a_column_that_costs_most_rows_is_dropped():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 25))
    rare = np.where(np.arange(600) < 50, rng.normal(size=600), np.nan)
    table = pl.DataFrame(x).with_columns(rare=rare, y=x.sum(axis=1) + rng.normal(size=600))
    (best,) = bh.suggest("y ~ .", table).suggestions
    assert (best.kind, best.columns) == ("drop", ("rare",))
    assert "550 of 600" in best.reason


def test_rows_gained_by_a_drop_stay_out_of_their_own_groups_training():
    rng = np.random.default_rng(0)
    site = np.arange(600) % 6
    x = rng.normal(size=600)
    rare = np.where(np.arange(600) < 60, rng.normal(size=600), np.nan)
    table = pl.DataFrame({"site": site, "x": x, "rare": rare, "y": x + 3 * site})
    (best,) = bh.suggest("y ~ x + rare", table, group="site").suggestions
    y, errors = table["y"].to_numpy(), []
    for held in range(6):
        line = np.polyfit(x[site != held], y[site != held], 1)
        errors += [*(y - np.polyval(line, x))[:60][site[:60] == held]]
    assert_allclose(best.rmse_after, np.sqrt(np.mean(np.square(errors))))


def test_a_costly_column_that_adds_nothing_gets_a_note():
    table = simulate(0, n=5000).with_columns(c=pl.when(pl.col("b") < 0.5).then("c"))
    found = bh.suggest(FORMULA, table)
    assert not found.suggestions
    assert [note.about for note in found.notes if note.code == "costly_column"] == [("c",)]


def test_many_rows_are_sampled_and_a_spline_is_given_its_knots(small_blocks):
    table = simulate(0, lambda t: np.sin(2.5 * t["b"]), n=60_000)
    (best,) = bh.suggest("y ~ a + b + k + g", small_blocks(table, 25_000)).suggestions
    assert "bs(b, knots=[" in best.formula
    assert_allclose(best.rmse_after, bh.validate(best.formula, table).rmse)


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ g", "y ~ 0 + g + a + b + k", "I(2*a) ~ a"])
def test_models_with_little_to_change(formula):
    assert "No factor, curve" in str(bh.suggest(formula, simulate(3)))


def test_hour_is_no_straight_line_in_the_bike_data(shared):
    best = bh.suggest("count ~ . - id", shared / "data" / "bikes_train.csv").suggestions[0]
    assert "C(hour)" in best.formula
    assert "hour is no straight line" in best.reason
    assert best.rmse_after < 0.82 * best.rmse_before


@pytest.mark.parametrize("command", [bh.suggest, bh.improve, bh.validate])
def test_time_beside_unit_orders_the_lags_and_leaves_the_folds_to_the_group(command):
    random = np.random.default_rng(0)
    firm, year = np.divmod(np.arange(240), 12)
    x = random.normal(size=240)
    data = pl.DataFrame({"firm": firm, "year": year, "x": x, "y": x + random.normal(size=240)})
    asked = {"unit": "firm", "time": "year"}
    fit = bh.fit("y ~ x + lag(x)", data, **asked)
    found = command("y ~ x + lag(x)", data, group="firm", folds=4, **asked).to_dict()
    assert found == command(fit, time="year", group="firm", folds=4).to_dict()


def test_a_change_that_cannot_be_fitted_is_named_with_its_cause():
    # The counts are 0 at both ends, where a curve under the identity link must fall to 0 too.
    x = np.linspace(-2, 2, 120)
    table = {"x": x, "y": np.random.default_rng(0).poisson(np.maximum(0, 6 - 3 * x * x))}
    found = bh.suggest("y ~ x", pl.DataFrame(table), family="poisson", link="identity")
    for lang, cause in [("en", "the edge of what is possible"), ("ko", "범위의 경계")]:
        notes = [n for n in found.to_dict(lang)["notes"] if n["code"] == "change_not_fitted"]
        assert notes
        assert all(n["about"] == ["x"] and cause in n["message"] for n in notes)
        assert all("y ~ bs(x" in n["message"] for n in notes)
    assert "could not be fitted" in str(found)


@pytest.mark.parametrize("command", [bh.suggest, bh.improve])
def test_a_change_that_cannot_predict_the_held_out_rows_is_named_with_its_cause(command):
    # Each dose has an effect of its own, which a fold that holds the dose out cannot learn.
    random, dose = np.random.default_rng(0), np.arange(400) % 20
    y = random.normal(size=20)[dose] + random.normal(0, 0.1, 400)
    found = command("y ~ dose", pl.DataFrame({"dose": dose, "y": y}), group="dose", folds=4)
    for lang, cause in [("en", "400 of the 400 held-out rows"), ("ko", "400행 중 400행")]:
        (note,) = [n for n in found.to_dict(lang)["notes"] if n["code"] == "change_not_judged"]
        assert note["about"] == ["dose"]
        assert "y ~ C(dose)" in note["message"]
        assert cause in note["message"]
