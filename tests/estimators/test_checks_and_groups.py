"""Checks, influence, plots and a fit per group, for every estimator."""

import json
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from estimators.examples import TABLE
from estimators.minimal import PlainEstimate
from numpy.testing import assert_allclose
from scale.agreeing import assert_same
from statsmodels.stats.outliers_influence import GLMInfluence

import betahat as bh
from betahat import plots
from betahat.results.figures.kinds import kinds_for
from betahat.results.fit import Fit

COMPLETE = TABLE.drop_nulls()


def test_checks_do_not_depend_on_the_blocks(example, small_blocks):
    if "check" in example.refused:
        with pytest.raises(bh.BetahatError, match="not available"):
            example.fit().check()
        return
    found, expected = example.fit(small_blocks(TABLE, 37)).check(), example.fit().check()
    assert_same(found.to_dict("ko"), expected.to_dict("ko"), rel=1000 * example.tolerance)
    assert "VIF" in str(found)


def test_every_plot_is_described(example):
    fit = example.fit()
    for kind in kinds_for(fit.model):
        assert json.loads(json.dumps(plots.to_plotly(fit.figure(kind), "ko"), allow_nan=False))[
            "panels"
        ]


def test_each_group_has_the_numbers_of_its_own_fit(example, tmp_path):
    table = TABLE.with_columns(half=pl.int_range(pl.len()) // 120)
    grouped = bh.ols_by(example.formula, table, by="half", **example.options)
    own = example.fit(table, where="half == 1")
    found = grouped.coefficients.filter(group=1).drop("group")
    assert_same(found.to_dicts(), own.coefficients.to_dicts(), rel=example.tolerance)
    statistics, expected = grouped.to_dict()["statistics"][1], own.to_dict()["statistics"]
    shared = statistics.keys() & expected.keys()
    assert "nobs" in shared
    assert_same(
        {k: statistics[k] for k in shared}, {k: expected[k] for k in shared}, rel=example.tolerance
    )
    assert "half" in str(grouped)
    loaded = bh.load(grouped.fit(1).save(tmp_path / "group.json"), table)
    assert_allclose(loaded.fitted, own.fitted, rtol=1000 * example.tolerance)
    if "check" in example.refused:
        return
    assert_same(
        loaded.check().to_dict()["checks"],
        own.check().to_dict()["checks"],
        rel=1000 * example.tolerance,
    )


def test_least_squares_without_its_shortcuts_has_the_same_checks():
    plain, ols = (bh.fit(f"{y} ~ x + z + g", TABLE, weights="w") for y in ("plain", "y"))
    assert_same(plain.check().to_dict()["checks"], ols.check().to_dict()["checks"], rel=1e-9)


def test_a_logit_s_checks_are_those_of_its_working_rows():
    fit, frame = bh.fit("logit ~ x + z + g", TABLE), COMPLETE.to_pandas()
    expected = smf.glm("logit ~ x + z + g", frame, family=sm.families.Binomial()).fit(tol=1e-13)
    checks, influence = fit.check().checks, GLMInfluence(expected)
    assert list(checks) == ["collinearity", "nonlinearity", "influence", "fragility"]
    assert_allclose(fit.influence()["leverage"], influence.hat_matrix_diag, rtol=1e-6)
    assert_allclose(fit.influence()["cooks_distance"], influence.cooks_distance[0], rtol=1e-6)
    predictor = expected.predict(which="linear")
    score = expected.score_test(exog_extra=np.c_[predictor**2, predictor**3])
    assert checks["nonlinearity"].p_value == pytest.approx(score[1], rel=1e-6)
    covariance = expected.cov_params()
    deviations = np.sqrt(np.diag(covariance))[1:]
    correlations = covariance.iloc[1:, 1:].to_numpy() / np.outer(deviations, deviations)
    assert fit.vif()["vif"][0] == pytest.approx(np.linalg.inv(correlations)[2, 2], rel=1e-6)
    assert len(fit.figure("residuals").panels) == 2


@dataclass(frozen=True, eq=False)
class WithoutCovariance(PlainEstimate):
    dispersion, has_scores = np.nan, False


def test_a_model_without_a_covariance_has_what_needs_none_and_refuses_the_rest():
    plain = bh.fit("plain ~ x + z + g", TABLE)
    fit = Fit(replace(plain.model, estimate=WithoutCovariance(plain.model.linear)), plain.origin)
    assert kinds_for(fit.model) == ["coefficients", "effects", "ccpr", "residuals"]
    for kind in kinds_for(fit.model):
        assert "confidence" not in plots.to_plotly(fit.figure(kind))["caption"]
        assert plots.to_bytes(fit.figure(kind), "svg")
    for refused in (fit.check, fit.vif, fit.influence, lambda: fit.figure("partial")):
        with pytest.raises(bh.BetahatError, match="not available for a plain model"):
            refused()
