"""The search repeated in folds and on resamples, and the fit that it leaves."""

import json
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, train_test_split

import betahat as bh
from betahat import progress
from betahat.estimators.ols.select import subsets
from betahat.results.reproduce import python_code

FORMULA = "y ~ a + b + c + d + g + h"


@pytest.fixture
def data():
    rng = np.random.default_rng(1)
    a, b, c, d, error = rng.normal(size=(5, 90))
    g, h = rng.choice(list("pqr"), 90), rng.choice(list("uv"), 90)
    y = 9 + 2 * a + 0.25 * b + (g == "q") + (h == "v") / 3 + error
    return pl.DataFrame({"a": a, "b": b, "c": c, "d": d, "g": g, "h": h, "y": y})


def with_gaps(data, column):
    return data.with_columns(pl.when(pl.int_range(pl.len()) % 6 > 0).then(column).alias(column))


def noise(rows, columns, seed=0):
    cells = np.random.default_rng(seed).normal(size=(rows, columns + 1))
    return pl.DataFrame(cells).rename({"column_0": "y"})


def codes(result):
    return [note.code for note in result.notes]


@pytest.mark.parametrize(
    ("formula", "search", "options"),
    [
        (FORMULA, {}, {}),
        (FORMULA, {"method": "best", "keep": "d"}, {}),
        (FORMULA, {"criterion": "cv"}, {}),
        ("y ~ 0 + a + g + h + c", {"method": "backward"}, {}),
        ("y ~ 0 + center(a) + g + h + c", {}, {}),
        ("y ~ bs(a, df=5) + b + c + g", {"method": "both"}, {}),
        (FORMULA, {}, {"missing": "impute"}),
    ],
)
def test_each_fold_is_predicted_by_a_search_that_never_saw_it(data, formula, search, options):
    data = with_gaps(data, "a") if options else data
    search = {**search, "folds": 5, "seed": 2}
    errors = {"search": [], "full": []}
    for train, test in KFold(5, shuffle=True, random_state=2).split(data):
        chosen = bh.select(formula, data[train], **search, **options).fit
        for name, fit in ("search", chosen), ("full", bh.ols(formula, data[train], **options)):
            errors[name] += list(data[test]["y"] - fit.predict(data[test])["prediction"])
    found = bh.select(formula, data, **search, **options).cross_validation
    assert_allclose(found["rmse"], np.sqrt(np.mean(np.square(errors["search"]))), rtol=1e-10)
    assert_allclose(found["full_model"]["mae"], np.mean(np.abs(errors["full"])), rtol=1e-10)


def test_a_hold_out_hides_its_rows_from_search_and_fit(data):
    data = with_gaps(data, "d")
    train, test = train_test_split(data.drop_nulls(), test_size=0.3, random_state=37)
    found, alone = bh.select(FORMULA, data, holdout=0.3, seed=37), bh.select(FORMULA, train)
    assert_allclose(found.fit.coefficients["estimate"], alone.fit.coefficients["estimate"])
    errors = (test["y"] - alone.fit.predict(test)["prediction"]).to_numpy()
    assert_allclose(found.holdout["rmse"], np.sqrt(np.mean(errors**2)), rtol=1e-10)
    assert found.cross_validation is None


def test_on_noise_the_significant_model_is_shown_up():
    found = bh.select("y ~ .", noise(100, 40))
    assert found.fit.statistics.f_p_value < 0.01
    assert found.cross_validation["r_squared"] < 0
    assert "worse than the mean alone" in " ".join(str(found).split())


def test_the_search_is_not_repeated_until_it_is_shown(data):
    tasks = []
    with progress.listening(lambda task, _: tasks.append(task.key)):
        found = bh.select(FORMULA, data, stability=3)
        assert len(found.fit.coefficients)
        assert not {"selection.repeating", "selection.resampling"} & set(tasks)
        json.dumps(found.to_dict(), allow_nan=False)
    assert {"selection.repeating", "selection.resampling"} <= set(tasks)


def test_a_rare_level_of_a_discarded_factor_costs_the_search_no_row(data):
    data = data.with_columns(h=pl.Series(["rare", *"uvwxz" * 17, *"uvwx"]))
    found = bh.select("y ~ a + h", data, criterion="bic")
    assert found.cross_validation["n_unpredicted"] == 0
    assert found.cross_validation["full_model"]["n_unpredicted"] == 1
    assert "h = rare" in " ".join(map(str, found.notes))


def test_a_search_that_fails_in_a_fold_still_gives_its_fit():
    found = bh.select("y ~ .", noise(12, 10), "backward", stability=4)
    assert found.to_dict()["cross_validation"] is None
    assert {"not_validated", "resamples_failed"} <= set(codes(found))


def test_stability_tells_signal_from_noise_whatever_the_blocks(data, small_blocks):
    data = with_gaps(data, "d")
    whole = bh.select(FORMULA, data, stability=40).to_dict()
    shares = {row["term"]: row["share"] for row in whole["stability"]["terms"]}
    assert shares["a"] == 1
    assert 0 < shares["b"] < 1
    assert max(shares["c"], shares["d"]) < 0.5
    blocked = bh.select(FORMULA, small_blocks(data, 17), stability=40).to_dict()
    assert blocked["stability"] == whole["stability"]
    assert_allclose(blocked["cross_validation"]["rmse"], whole["cross_validation"]["rmse"])


@pytest.mark.parametrize("missing", ["drop", "impute"])
def test_the_saved_fit_warns_and_needs_no_discarded_column(data, tmp_path, missing):
    data = with_gaps(data, "d")
    found = bh.select("y ~ a + poly(c, 2) + d + g", data, criterion="bic", missing=missing)
    assert found.selected == ["a", "g"]
    same_rows = bh.ols("y ~ a + g", data.drop_nulls() if missing == "drop" else data)
    path = found.fit.save(tmp_path / "model.json")
    for fit in (found.fit, bh.load(path), bh.load(path, data)):
        assert "optimistic" in str(fit)
        forecast = fit.forecast(data.select("a", "g"))
        assert "selected" in codes(forecast)
        upper = fit.predict(data.select("a", "g"))["upper"]
        assert_allclose(upper, same_rows.predict(data)["upper"], rtol=1e-12)


@pytest.mark.parametrize("options", [{"seed": 4}, {"time": "c"}, {"group": "h"}])
def test_a_fit_to_a_hold_outs_training_rows_loads_with_its_data(data, tmp_path, options):
    data = with_gaps(data, "d")
    fit = bh.select("y ~ a + b + d", data, holdout=0.3, **options).fit
    loaded = bh.load(fit.save(tmp_path / "model.json"), data)
    assert list(loaded.rows_used) == list(fit.rows_used)


def test_the_origin_gives_the_fit_again(data):
    found = bh.select(FORMULA, data, "both", "p", keep=["c"], enter=0.3, remove=0.4, holdout=0.2)
    names = {"data": data}
    exec(python_code(found.origin), names)
    exec(python_code(found.fit.origin), names)
    assert names["result"].to_dict() == found.to_dict()
    assert names["fit"].to_dict() == found.fit.to_dict()


def test_a_kept_interaction_keeps_its_main_effects(data):
    for method in ("forward", "backward", "both", "best"):
        found = bh.select("y ~ a + c*d + C(h)", data, method, "bic", keep=["d : c", "h"])
        assert found.selected == ["a", "c", "d", "C(h)", "c:d"]


def test_robust_errors_apply_to_the_final_fit(data):
    found = bh.select(FORMULA, data, vcov="HC3")
    expected = bh.ols(found.fit.formula, data, vcov="HC3").coefficients["std_error"]
    assert_allclose(found.fit.coefficients["std_error"], expected, rtol=1e-12)
    assert "classical_search" in codes(found)


def test_best_subset_reports_progress_and_stops_at_its_limit(monkeypatch):
    shares = []

    def listen(task, share):
        shares.extend([share] if task.key == "selection.searching_subsets" else [])

    with progress.listening(listen):
        bh.select("y ~ .", noise(200, 40), "best")
    assert len(shares) > 10
    assert shares == sorted(shares)
    monkeypatch.setattr(subsets, "MAX_NODES", 300)
    with pytest.raises(bh.BetahatError, match="limit of 300 models"):
        bh.select("y ~ .", noise(200, 40), "best")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"keep": "e"}, "'e' is not among the candidates: a, b"),
        ({"keep": "a:b"}, "'a:b' is not among"),
        ({"keep": 3}, "must be a term"),
        ({"method": "sideways"}, "sideways"),
        ({"criterion": "gcv"}, "gcv"),
        ({"holdout": 30}, "between 0 and 1.*30"),
        ({"folds": 91}, "91 folds"),
        ({"holdout": 0.3, "folds": 5}, "has no use beside"),
        ({"stability": 0}, "stability.* must"),
        ({"enter": 0.2}, "need criterion"),
        ({"criterion": "p", "remove": 2}, "remove.* between 0 and 1"),
        ({"criterion": "p", "method": "both", "enter": 0.2}, "must not exceed"),
        ({"criterion": "p", "method": "best"}, "cannot be chosen by p-values"),
    ],
)
def test_a_bad_option_is_named(data, options, named):
    with pytest.raises(bh.BetahatError, match=named):
        bh.select(FORMULA, data, **options)


@pytest.mark.parametrize(
    ("formula", "shape", "options", "named"),
    [
        ("y ~ 1", (20, 2), {}, "no terms"),
        ("y ~ .", (99, 51), {"method": "best"}, "at most 50 terms, and there are 51"),
        ("y ~ .", (10, 20), {"method": "backward"}, "21 coefficients for only 10 rows"),
        ("y ~ .", (10, 20), {"criterion": "cp"}, "Mallows"),
        ("y ~ .", (10, 20), {"keep": "."}, "kept terms alone"),
    ],
)
def test_an_impossible_search_is_refused(formula, shape, options, named):
    with pytest.raises(bh.BetahatError, match=named):
        bh.select(formula, noise(*shape), **options)


@pytest.mark.parametrize("lang", ["en", "ko"])
def test_the_command_prints_saves_plots_and_reports(cli, data, tmp_path, lang):
    data.write_csv(source := tmp_path / "data.csv")
    model, plot, report = (tmp_path / name for name in ("m.json", "path.svg", "report.md"))
    outputs = "--save", model, "--plot", plot, "--report", report
    status, out, _ = cli("select", source, FORMULA, "--stability", 5, "--lang", lang, *outputs)
    assert status == 0
    for shown in (out, report.read_text("utf-8")):
        assert {"en": "optimistic", "ko": "낙관적"}[lang] in shown
        assert {"en": "All candidates", "ko": "완전 모형"}[lang] in shown
    assert bh.load(model).formula == bh.select(FORMULA, data).fit.formula
    assert "<svg" in plot.read_text("utf-8")


def test_the_figure_shows_each_score(data):
    found = bh.select(FORMULA, data, "backward")
    (panel,) = found.figure().panels
    assert list(panel.marks[0].x[1:]) == found.steps["score"].to_list()
    assert list(panel.y.categories[1:]) == [f"- {term}" for term in found.steps["term"]]


def test_a_factor_chosen_from_many_candidates_predicts_as_its_own_fit_does():
    """Its dummies are dense columns among all the candidates, and sparse ones in the chosen fit."""
    random = np.random.default_rng(4)
    columns = {f"x{i}": random.normal(size=400) for i in range(16)}
    g = random.integers(8, size=400)
    data = pl.DataFrame({**columns, "g": g.astype(str), "y": g + random.normal(size=400)})
    found = bh.select("y ~ " + " + ".join([*columns, "C(g)"]), data, criterion="bic", folds=2)
    assert found.selected == ["x0", "C(g)"]
    x = np.column_stack([columns["x0"], np.eye(8)[g]])
    expected = x @ np.linalg.lstsq(x, data["y"].to_numpy())[0]
    assert_allclose(found.fit.predict(data)["prediction"], expected, atol=1e-12)
    assert found.cross_validation["rmse"] == pytest.approx(1, abs=0.1)


def test_a_chosen_fit_keeps_its_search_wherever_it_goes(data, cli, tmp_path):
    found = bh.select(FORMULA, data, "both", "bic")
    record = found.fit.to_dict()["options"]["searched"]
    path = ", ".join(f"+{term}" for term in found.steps["term"])
    assert record == {"method": "both", "criterion": "bic", "candidates": FORMULA, "path": path}
    loaded = bh.load(found.fit.save(tmp_path / "model.json"))
    again = bh.fit(found.fit.formula, data, searched=record)
    for fit in (loaded, again):
        assert fit.to_dict()["options"]["searched"] == record
        (note,) = (note for note in fit.notes if note.code == "selected")
        assert FORMULA in note.message
        assert path in note.message
        assert "단계적 선택법. 선택 기준: BIC" in note.text.render("ko")
    assert '"criterion": "bic"' in python_code(again.origin)
    for result in (bh.validate(found.fit), bh.compare(["y ~ a", found.fit], folds=2)):
        assert {"selected", "searched_scores"} <= {note.code for note in result.notes}
    data.write_csv(table := tmp_path / "table.csv")
    assert "took part in the search" in " ".join(
        cli("validate", table, "y ~ a", "--searched", "method=forward")[1].split()
    )


def test_the_record_of_a_search_keeps_its_rows(tmp_path):
    random = np.random.default_rng(2)
    x, noise, error = random.normal(size=(3, 80))
    noise[:15] = np.nan
    data = pl.DataFrame({"y": 3 * x + error, "x": x, "no use": noise})
    found = bh.select("y ~ x + `no use`", data, criterion="bic")
    record = found.fit.to_dict()["options"]["searched"]
    again = bh.fit("y ~ x", data, searched=record)
    expected = np.polyfit(x[15:], data["y"][15:], 1)[::-1]
    for fit in (found.fit, again, bh.load(again.save(tmp_path / "model.json"), data)):
        assert_allclose(fit.coefficients["estimate"], expected, rtol=1e-12)
    assert again.predict({"x": [1.0]})["prediction"][0] == pytest.approx(expected.sum())
    for other, missing in ((data.drop("no use"), "drop"), (data, "impute")):
        assert bh.fit("y ~ x", other, searched=record, missing=missing).statistics.nobs == 80


def weak_factors(count, levels, rows):
    random = np.random.default_rng(0)
    codes = random.integers(levels, size=(count, rows))
    y = sum(0.08 * random.normal(size=levels)[own] for own in codes) + random.normal(size=rows)
    return pl.DataFrame({f"f{j}": [f"a{c}" for c in own] for j, own in enumerate(codes)} | {"y": y})


def test_the_best_subset_of_factors_is_the_best_of_all_least_squares_fits():
    data = weak_factors(7, 5, 900)
    dummies = {
        name: data[name].to_dummies(drop_first=True).to_numpy() for name in data.columns[:-1]
    }

    def aic(names):
        x = np.hstack([np.ones((900, 1)), *map(dummies.get, names)])
        return 900 * np.log(np.linalg.lstsq(x, data["y"].to_numpy())[1][0]) + 2 * x.shape[1]

    every = (list(own) for size in range(8) for own in combinations(dummies, size))
    assert bh.select("y ~ .", data, "best").selected == min(every, key=aic) != []


def test_thirty_weak_factors_take_few_of_their_billion_subsets(monkeypatch):
    monkeypatch.setattr(subsets, "MAX_NODES", 200_000)
    data = weak_factors(30, 6, 2000)
    best, stepwise = (bh.select("y ~ .", data, method).fit for method in ("best", "both"))
    assert best.statistics.aic <= stepwise.statistics.aic + 1e-9
