"""Penalized fits against their optimality conditions, glmnet and scikit-learn."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import betahat as bh

MIXES = {"lasso": 1, "elastic": 0.5, "ridge": 0}
MEANS = {"gaussian": lambda x: x, "binomial": expit, "poisson": np.exp}
FOLDS = KFold(10, shuffle=True, random_state=0)


def simulated(rows, columns, family="gaussian", seed=0):
    """Correlated columns in units far apart, of which three matter."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    signal = x[:, :3] @ [1, -1, 0.5]
    y = {
        "gaussian": signal + rng.normal(size=rows),
        "binomial": signal + rng.logistic(size=rows) > 0,
        "poisson": rng.poisson(np.exp(signal / 2)),
    }[family]
    return x * 10.0 ** rng.integers(-3, 4, columns), y.astype(float)


def estimates(fit):
    return np.asarray(fit.coefficients["estimate"])


def violation(x, y, fit, family, mix):
    """The largest breach of the optimality conditions, on columns of unit variance."""
    b, strength, sd = estimates(fit), fit.statistics.strength, x.std(axis=0)
    residuals = y - MEANS[family](b[0] + x @ b[1:])
    gradient = residuals @ (x - x.mean(axis=0)) / sd / len(y) - strength * (1 - mix) * b[1:] * sd
    kept, dropped = abs(gradient - strength * mix * np.sign(b[1:])), abs(gradient) - strength * mix
    return max(np.where(b[1:] != 0, kept, dropped).max(), abs(residuals.mean()))


@pytest.mark.parametrize("shape", [(120, 12), (30, 90)], ids=["tall", "wide"])
@pytest.mark.parametrize("family", MEANS)
@pytest.mark.parametrize("penalty", MIXES)
@pytest.mark.parametrize("strength", ["cv", 1e-4])
def test_the_conditions_hold_even_with_dependent_columns(shape, family, penalty, strength):
    x, y = simulated(*shape, family)
    x[:, 5], x[:, 6] = x[:, 0], x[:, 1] / x[:, 1].std() + x[:, 2] / x[:, 2].std()
    fit = bh.fit(y, x, family=family, penalty=penalty, strength=strength)
    assert violation(x, y, fit, family, MIXES[penalty]) < 1e-10
    assert_allclose(fit.fitted, MEANS[family](estimates(fit)[0] + x @ estimates(fit)[1:]), 1e-8)


ROW = np.arange(1, 61)
WAVES = pl.DataFrame(
    {
        "a": np.sin(ROW),
        "b": np.cos(2 * ROW) * 10,
        "c": ROW % 7,
        "w": 1 + ROW % 3,
        "count": np.floor(np.exp(1 + np.sin(ROW)) * (1 + ROW % 4) / 2),
        "yes": (np.sin(ROW) + np.cos(5 * ROW) > 0).astype(int),
    }
)


# i <- 1:60; x <- cbind(sin(i), cos(2*i)*10, i %% 7); w <- 1 + i %% 3
# count <- floor(exp(1 + sin(i)) * (1 + i %% 4) / 2); yes <- sin(i) + cos(5*i) > 0
# coef(glmnet(x, count, "poisson", w, log(w), alpha = 0.3, lambda = 0.4, thresh = 1e-24))
# coef(glmnet(x, yes, "binomial", w, lambda = 0.03, thresh = 1e-24))
@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        (
            "count ~ a + b + c + offset(log(w))",
            {"family": "poisson", "penalty": "elastic", "mix": 0.3, "strength": 0.4},
            [0.316754338, 0.8851221092, 0, 0],
        ),
        (
            "yes ~ a + b + c",
            {"family": "binomial", "penalty": "lasso", "strength": 0.03},
            [0.3068774517, 1.462489032, -0.02672401034, -0.0383513465],
        ),
    ],
)
def test_weights_and_offsets_are_glmnet_s(formula, options, expected):
    assert_allclose(estimates(bh.fit(formula, WAVES, weights="w", **options)), expected, rtol=1e-7)


@pytest.mark.parametrize("shape", [(150, 8), (30, 50)], ids=["tall", "wide"])
def test_each_fold_scales_its_own_rows(shape):
    x, y = simulated(*shape)
    fit = bh.fit(y, x, penalty="lasso")
    path = pl.DataFrame(fit.to_dict()["path"])[:60:12]
    search = GridSearchCV(
        make_pipeline(StandardScaler(), Lasso(tol=1e-12, max_iter=10**6)),
        {"lasso__alpha": path["strength"].to_list()},
        scoring="neg_mean_squared_error",
        cv=FOLDS,
    ).fit(x, y)
    assert_allclose(path["error"], -search.cv_results_["mean_test_score"], rtol=1e-7)
    assert_allclose(path["std_error"], search.cv_results_["std_test_score"] / 3, rtol=1e-6)


def test_the_two_rules_choose_from_the_path():
    x, y = simulated(150, 8)
    best, simplest = (bh.fit(y, x, penalty="lasso", strength=rule) for rule in ("cv", "1se"))
    path = pl.DataFrame(best.to_dict()["path"])
    least = path.sort("error").row(0, named=True)
    near = path.filter(pl.col("error") <= least["error"] + least["std_error"])
    assert best.statistics.strength == least["strength"]
    assert simplest.statistics.strength == near["strength"].max() > least["strength"]


def test_an_elastic_net_suits_a_response_in_large_units():
    x, y = simulated(200, 5)
    fit = bh.fit(y * 1e6, x, penalty="elastic")
    assert fit.statistics.r_squared > 0.98 * bh.ols(y, x).statistics.r_squared


def table_of(x, y):
    return pl.DataFrame(x, orient="row").with_columns(y=y)


def test_validation_chooses_the_strength_again_in_each_fold():
    table, errors = table_of(*simulated(40, 60)), []
    for train, test in KFold(4, shuffle=True, random_state=0).split(table):
        own = bh.fit("y ~ .", table[train], penalty="lasso")
        errors += [*(own.predict(table[test])["prediction"] - table[test]["y"])]
    found = bh.validate("y ~ .", table, penalty="lasso", folds=4).to_dict()["rmse"]
    assert found == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-10)


def test_a_trend_is_followed_forward_in_time():
    x, y = simulated(120, 4)
    days = [date(2020, 1, 1) + timedelta(day) for day in range(120)]
    fit = bh.fit("y ~ .", table_of(x, y).with_columns(day=pl.Series(days)), penalty="lasso")
    assert "strength_folds" in [note.code for note in fit.notes]
    point, x = fit.to_dict()["path"][20], np.column_stack([x, np.arange(120)])
    lasso = make_pipeline(StandardScaler(), Lasso(point["strength"], tol=1e-13, max_iter=10**6))
    errors = [lasso.fit(x[a], y[a]).predict(x[b]) - y[b] for a, b in TimeSeriesSplit().split(x)]
    assert point["error"] == pytest.approx(np.mean(np.square(errors)), rel=1e-7)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_rows_that_are_not_held_give_the_same_fit(family, monkeypatch, small_blocks):
    table = table_of(*simulated(150, 3, family)).with_columns(g=pl.int_range(150) % 9)
    options = {"family": family, "penalty": "lasso"}
    held = bh.fit("y ~ . - g + C(g)", table, **options)
    monkeypatch.setattr("betahat.estimators.glm.observations._HELD_CELLS", 0)
    monkeypatch.setattr("betahat.analyses.validate.folds._MOST_CELLS", 1)
    passed = bh.fit("y ~ . - g + C(g)", small_blocks(table, 100), **options)
    assert_allclose(estimates(passed), estimates(held), rtol=1e-8)
    assert_allclose(passed.fitted, held.fitted, rtol=1e-8)


def test_a_constant_column_is_dropped_and_a_large_mean_is_harmless():
    x, y = simulated(80, 3)
    x = x / x.std(axis=0)
    moved = np.column_stack([x + 1e8, np.full(80, 0.1)])
    expected, found = (
        estimates(bh.fit(y, each, penalty="ridge", strength=0.1)) for each in (x, moved)
    )
    assert found[-1] == 0
    # Adding 1e8 rounds the values to eight decimals.
    assert_allclose(found[1:-1], expected[1:], rtol=1e-6)


def test_a_penalty_gives_separated_rows_an_estimate():
    x = np.column_stack([np.arange(40.0), np.arange(40.0) % 3])
    fit = bh.fit((x[:, 0] > 19) * 1.0, x, family="binomial", penalty="lasso")
    assert violation(x, x[:, 0] > 19, fit, "binomial", 1) < 1e-10


@pytest.mark.parametrize("style", ["summary", "apa", "spss"])
def test_no_p_value_is_given_anywhere(style, tmp_path):
    fit = bh.fit("yes ~ a + b + c", WAVES, family="binomial", penalty="lasso")
    assert "p_value" not in json.dumps(fit.to_dict())
    text = fit.report(tmp_path / "report.md", style=style).read_text(encoding="utf-8")
    assert not [word for word in ("*p*", "| p ", "significan", "Sig.") if word in text]
    calls = [fit.anova, fit.check, fit.vif, fit.marginal_effects, lambda: fit.test("a = 0")]
    for call in [*calls, lambda: fit.means("a"), lambda: fit.slopes("a")]:
        with pytest.raises(bh.BetahatError, match="no standard errors"):
            call()


def test_a_saved_model_keeps_its_plots(tmp_path):
    fit = bh.fit("count ~ a + b + c", WAVES, penalty="lasso")
    loaded = bh.load(fit.save(tmp_path / "model.json"))
    assert loaded.to_dict() == fit.to_dict()
    (line, *_), (expected, *_) = (each.figure("path").panels[0].marks for each in (loaded, fit))
    assert_allclose(line.y, expected.y)
    assert line.series == "a"


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("count ~ a", {"strength": 0}, "above 0"),
        ("count ~ a", {"strength": "best"}, "cv or 1se"),
        ("count ~ a", {"mix": 0.3}, "elastic"),
        ("count ~ a", {"family": "negbin"}, "linear, logistic and Poisson"),
        ("count ~ 0 + a", {}, "intercept"),
        ("count ~ a + (1 | c)", {}, "cannot be combined with random effects"),
        ("I(0 * count) ~ a", {"family": "poisson"}, "0 in every row"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.fit(formula, WAVES, penalty="lasso", **options)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_one_step_from_all_rows_gives_the_folds_errors(family, monkeypatch):
    x, y = simulated(10_000, 3, family)
    near = bh.fit(y, x, family=family, penalty="lasso").to_dict()["path"]
    monkeypatch.setattr("betahat.estimators.penalized.fitting._MANY_ROWS", np.inf)
    exact = bh.fit(y, x, family=family, penalty="lasso").to_dict()["path"]
    # A step that gains 1e-4 of the deviance misses the fold's minimum by a small part of that.
    assert_allclose(*(pl.DataFrame(path)["error"] for path in (near, exact)), rtol=1e-5)


def test_blocks_that_are_dealt_out_by_fold_give_the_same_path(monkeypatch, small_blocks):
    monkeypatch.setattr("betahat.estimators.penalized.fitting._MANY_ROWS", 1)
    row = pl.int_range(600)
    table = table_of(*simulated(600, 3, "poisson")).with_columns(g=row % 9, w=row % 4 + 1)
    formula = "y ~ . - g + w * C(g) + offset(log(w))"
    options = {"family": "poisson", "penalty": "lasso", "weights": "w"}
    fits = (bh.fit(formula, each, **options) for each in (table, small_blocks(table, 250)))
    assert_allclose(*(pl.DataFrame(fit.to_dict()["path"])["error"] for fit in fits), rtol=1e-9)


def test_the_baseline_of_validation_allows_for_the_exposure():
    formula, options = "count ~ a + offset(log(w))", {"family": "poisson", "folds": 3}
    plain, shrunk = (
        bh.validate(formula, WAVES, **options, **own).to_dict()["baseline"]
        for own in ({}, {"penalty": "ridge", "strength": 0.1})
    )
    assert shrunk == pytest.approx(plain)


def test_a_search_among_penalized_fits_takes_only_cross_validation():
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(60, 3)), ["a", "b", "e"])
    table = table.with_columns(y=3 * pl.col("a") + pl.col("e"), b=(pl.col("b") * 3).exp())
    options = {"penalty": "ridge", "strength": 0.01, "folds": 3}
    search = bh.select("y ~ a + b", table, criterion="cv", **options)
    assert search.fit.formula == "y ~ a"
    assert "Terms left out" not in str(search)
    for criterion in ("aic", "p"):
        with pytest.raises(bh.BetahatError, match="cv"):
            bh.select("y ~ a + b", table, criterion=criterion, **options)
