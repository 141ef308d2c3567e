import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.results.checks.robust_errors import ErrorComparison

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "checks.json").read_text())
DATA = pl.DataFrame(REFERENCE["data"], strict=False)


@pytest.fixture(params=REFERENCE["cases"], ids=lambda c: f"{c['formula']} {c['weighted']}")
def case(request):
    return request.param


@pytest.fixture(params=[90, 7])
def fit(request, case, small_blocks):
    weights = "w" if case["weighted"] else None
    return bh.ols(case["formula"], small_blocks(DATA, request.param), weights=weights)


def test_vif_is_cars(fit, case):
    assert list(fit.vif()["vif"]) == pytest.approx(case["vif"], rel=1e-10)


def test_statistics(fit, case):
    checks = fit.check().to_dict()["checks"]
    assert checks["heteroskedasticity"]["statistic"] == pytest.approx(
        case["breusch_pagan"], rel=1e-10
    )
    assert checks["heteroskedasticity"]["df"] == case["breusch_pagan_df"]
    assert checks["nonlinearity"]["statistic"] == pytest.approx(case["reset"], rel=1e-9)
    squares = {row["term"]: row["f_value"] for row in checks["nonlinearity"]["predictors"]}
    assert squares["a"] == pytest.approx(case["square_of_a"], rel=1e-10)
    assert checks["autocorrelation"]["statistic"] == pytest.approx(case["durbin_watson"], rel=1e-10)
    assert checks["autocorrelation"]["expected"] == pytest.approx(
        case["durbin_watson_mean"], rel=1e-10
    )
    assert checks["outliers"]["statistic"] == pytest.approx(case["outlier"], rel=1e-10)
    assert checks["outliers"]["p_value"] == pytest.approx(case["outlier_p"], rel=1e-9)


def test_influence_measures(fit, case):
    table = fit.influence()
    assert table["row"].to_list() == list(range(1, 91))
    np.testing.assert_allclose(table.drop("row")[:12], case["influence"], rtol=1e-9, atol=1e-12)


def test_the_comparison_uses_true_hc3_errors(fit, case):
    comparison = ErrorComparison.of(fit.model, np.arange(len(case["hc3"])), 100)
    ratios = np.sqrt(fit.model.reduce(comparison.sums)[0][1])
    errors = fit.coefficients["std_error"].to_numpy()[comparison.columns] * ratios
    assert errors == pytest.approx(np.array(case["hc3"])[comparison.columns], rel=1e-10)
