"""Validation, comparison, selection and suggestions, for every estimator."""

import json
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from estimators.examples import TABLE
from estimators.minimal import Logit
from numpy.testing import assert_allclose
from scale.agreeing import assert_same
from scipy.stats import chi2
from sklearn.metrics import brier_score_loss, log_loss
from sklearn.model_selection import KFold

import betahat as bh
from betahat.analyses.validate.scores import own_scores
from betahat.analyses.validate.splits import strata
from betahat.estimators import ESTIMATORS

COMPLETE = TABLE.drop_nulls()
NOISY = COMPLETE.with_columns(noise=np.random.default_rng(2).normal(size=len(COMPLETE)))


def both(analysis, *terms, data=NOISY, **options):
    """The JSON of least squares by its shortcuts, and by the general path."""
    for response in ("y", "plain"):
        formulas = [f"{response} ~ {each}" for each in terms]
        yield analysis(formulas if len(terms) > 1 else formulas[0], data, **options).to_dict()


def without(content, *keys):
    return {key: value for key, value in content.items() if key not in ("formula", "notes", *keys)}


def logit(terms, data=COMPLETE):
    return smf.logit(f"logit ~ {terms}", data.to_pandas()).fit(disp=False, tol=1e-13)


def held_out_probabilities(terms, folds):
    found = np.empty(len(COMPLETE))
    for train, test in KFold(folds, shuffle=True, random_state=0).split(found):
        found[test] = logit(terms, COMPLETE[train]).predict(COMPLETE[test].to_pandas())
    return found


@pytest.mark.parametrize("analysis", ["validate", "compare", "select", "suggest"])
def test_blocks_change_no_analysis_and_it_prints(example, analysis, small_blocks):
    formula = [example.formula, "+ w"] if analysis == "compare" else None
    if analysis in example.refused:
        with pytest.raises(bh.BetahatError, match="not available"):
            getattr(bh, analysis)(example.formula, TABLE, **example.options)
        return
    whole, cut = (
        getattr(bh, analysis)(formula or example.formula, data, folds=2, **example.options)
        for data in (TABLE, small_blocks(TABLE, 150))
    )
    assert_same(cut.to_dict(), whole.to_dict(), rel=max(example.tolerance, 1e-7))
    assert json.dumps(whole.to_dict(), allow_nan=False)
    assert whole.summary("ko") != whole.summary("en")


@pytest.mark.parametrize(
    "options",
    [
        {"folds": 4, "weights": "w"},
        {"holdout": 0.3, "repeats": 2, "vcov": "HC3"},
        {"group": "store", "folds": 3, "missing": "impute"},
        {"time": "w", "folds": 3},
        {"folds": "loo", "where": "store < 3"},
    ],
)
def test_refits_validate_as_the_shortcuts_do(options):
    quick, general = both(bh.validate, "x * g + z", data=TABLE, **options)
    assert_same(without(general), without(quick), rel=1e-9)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cluster": "store"}])
def test_wald_s_test_compares_as_sums_of_squares_do(options):
    quick, general = both(bh.compare, "x", "x + g", "x + z", folds=3, **options)
    for ours, expected in zip(general["models"], quick["models"], strict=True):
        # Standardized coefficients belong to least squares alone.
        expected["coefficients"] = [without(row, "beta", "vif") for row in expected["coefficients"]]
        assert_same(without(ours), {key: expected[key] for key in without(ours)}, rel=1e-9)
    assert [model["f_change"] is not None for model in general["models"]] == [False, True, False]


@pytest.mark.parametrize(
    ("method", "criterion", "more"),
    [
        ("forward", "aic", {"stability": 3}),
        ("backward", "bic", {"weights": "w"}),
        ("both", "p", {}),
        ("best", "aicc", {"keep": "noise"}),
        ("forward", "cv", {"holdout": 0.3}),
    ],
)
def test_refits_select_as_the_triangle_does(method, criterion, more):
    options = {"method": method, "criterion": criterion, "folds": 3, **more}
    quick, general = both(bh.select, "x * g + z + noise", **options)
    # Standardized coefficients belong to least squares alone.
    own = "beta", "t_value", "partial_correlation", "tolerance"
    quick["left_out"] = [without(row, *own) for row in quick["left_out"]]
    assert_same(without(general, "fit"), without(quick, "fit"), rel=1e-8)
    assert_same(general["fit"]["coefficients"], quick["fit"]["coefficients"], rel=1e-9)


@pytest.mark.parametrize("response", ["plain", "logit"])
def test_a_missing_curve_is_suggested(response):
    random = np.random.default_rng(5)
    x = random.uniform(-2, 2, 1500)
    signal = x + x * x - 1 + random.logistic(size=1500)
    data = pl.DataFrame({"x": x, response: signal if response == "plain" else 1 * (signal > 0)})
    best, *others = bh.suggest(f"{response} ~ x", data, folds=3).suggestions
    assert (best.kind, best.columns) == ("curve", ("x",))
    assert not others


def test_a_logit_is_validated_by_its_deviance():
    found = bh.validate("logit ~ x + g", COMPLETE, folds=4)
    expected = 2 * log_loss(COMPLETE["logit"], held_out_probabilities("x + g", 4))
    assert found.deviance == pytest.approx(expected, rel=1e-9)
    assert "r_squared" not in found.to_dict()
    assert np.isnan(found.coverage)
    assert "the mean deviance is" in " ".join(str(found).split())


def test_logits_are_compared_and_selected_by_their_likelihoods():
    small, large = logit("x"), logit("x + g")
    ratio = 2 * (large.llf - small.llf)
    row = bh.compare(["logit ~ x", "logit ~ x + g"], COMPLETE, folds=2).to_dict()["models"][1]
    assert_allclose([row["chi_square"], row["aic"]], [ratio, large.aic], rtol=1e-9)
    assert row["chi_square_p_value"] == pytest.approx(chi2.sf(ratio, 2), rel=1e-8)
    assert not {"r_squared", "f_change", "rmse_change"} & row.keys()
    by_aic, by_p = (bh.select("logit ~ x + g", COMPLETE, "forward", c) for c in ("aic", "p"))
    assert_allclose(by_aic.steps["score"], [small.aic, large.aic], rtol=1e-9)
    assert by_p.steps["score"][0] == pytest.approx(small.llr_pvalue, rel=1e-6)


@pytest.mark.parametrize("criterion", ["cp", "adj_r2", "mse"])
def test_a_criterion_of_least_squares_is_refused_with_the_others(criterion):
    with pytest.raises(bh.BetahatError, match=r"not available for a logit model.*aic"):
        bh.select("logit ~ x + g", TABLE, criterion=criterion)


@dataclass(frozen=True)
class Stratified(Logit):
    """With the scores and the folds that suit events."""


@dataclass(frozen=True)
class Grouped(Logit):
    def held_out_group(self, recipe):
        return "store"


@dataclass(frozen=True)
class Brier:
    squares: float
    count: int

    def merge(self, other):
        return Brier(self.squares + other.squares, self.count + other.count)

    def content(self):
        return {"brier": self.squares / self.count}


@own_scores.override(Stratified)
def _brier(fitted, actual, predicted, weights):
    return Brier(((actual - predicted) ** 2).sum(), len(actual))


@strata.override(Stratified)
def _events(rows):
    return np.concatenate(rows.reduce(lambda frame: [frame.numbers("logit")]))


def test_an_estimator_brings_its_own_scores_and_strata():
    ESTIMATORS.insert(0, Stratified)
    events = np.arange(100) < 10
    found = bh.validate("logit ~ 1", pl.DataFrame({"logit": 1 * events}), folds=5)
    # With two events in each fold, every fit predicts a tenth.
    assert found.brier == pytest.approx(brier_score_loss(events, np.full(100, 0.1)), rel=1e-9)
    assert found.splits.columns == ["n_train", "n_test", "deviance", "brier"]


def test_an_estimator_names_the_groups_that_are_held_out():
    expected = bh.validate("logit ~ x", TABLE, group="store", cluster="store", folds=3).to_dict()
    ESTIMATORS.insert(0, Grouped)
    assert bh.validate("logit ~ x", TABLE, cluster="store", folds=3).to_dict() == expected
