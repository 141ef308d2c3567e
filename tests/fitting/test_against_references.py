import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.stattools import durbin_watson, jarque_bera, omni_normtest

import betahat as bh

R = json.loads((Path(__file__).parents[1] / "reference" / "fitting.json").read_text())
DATA = pl.DataFrame(R["data"], strict=False)
NEW = pl.DataFrame(R["new"], strict=False)


def floats(values):
    return np.array(list(values), dtype=float)


@pytest.fixture(params=["polars", "pandas", "arrow", "csv", "blocks"])
def source(request, tmp_path, small_blocks):
    DATA.write_csv(tmp_path / "data.csv")
    return {
        "polars": DATA,
        "pandas": DATA.to_pandas(),
        "arrow": DATA.to_arrow(),
        "csv": tmp_path / "data.csv",
        "blocks": small_blocks(DATA, 17),
    }[request.param]


@pytest.mark.parametrize("r", R["fits"], ids=lambda r: f"{r['formula']}{' w' * r['weighted']}")
def test_fits_and_predictions_equal_r(r, source, tmp_path):
    fit = bh.ols(r["formula"], source, weights="w" if r["weighted"] else None)
    result = fit.to_dict()
    for key in ("estimate", "std_error", "conf_low"):
        assert_allclose(floats(c[key] for c in result["coefficients"]), floats(r[key]), rtol=1e-10)
    for key in ("r_squared", "adj_r_squared", "sigma", "f_statistic", "log_likelihood"):
        assert_allclose(floats([result["statistics"][key]]), floats([r[key]]), 1e-11, 1e-14)
    loaded = bh.load(fit.save(tmp_path / "model.json"))
    assert loaded.to_dict() == result
    for interval in ("prediction", "confidence"):
        for model in (fit, loaded):
            assert_allclose(model.predict(NEW, interval)[:, :3].to_numpy(), r[interval], rtol=1e-9)


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ x * g + C(k)", "y ~ x + z - 1"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_the_rest_of_the_summary_equals_statsmodels(formula, weights, source):
    table = DATA.to_pandas().dropna()
    theirs = smf.wls(formula, table, weights=table[weights] if weights else 1.0).fit()
    fit = bh.ols(formula, source, weights=weights)
    result = fit.to_dict()
    ours = {c["term"]: c["p_value"] for c in result["coefficients"]}
    assert_allclose([ours[name] for name in theirs.pvalues.index], theirs.pvalues, rtol=1e-8)
    keys = ("aic", "bic", "f_p_value", "condition_number", "df_model", "df_resid")
    expected = [theirs.aic, theirs.bic, theirs.f_pvalue, theirs.condition_number]
    assert_allclose(
        [result["statistics"][key] for key in keys],
        [*expected, theirs.df_model, theirs.df_resid],
        rtol=1e-8,
    )
    e = theirs.wresid
    shape = [durbin_watson(e), *omni_normtest(e), *jarque_bera(e)]
    assert_allclose(list(result["residuals"].values()), shape, rtol=1e-9)
    assert_allclose(np.asarray(fit.residuals), theirs.resid, atol=1e-11)
    assert_allclose(np.asarray(fit.fitted), theirs.fittedvalues, rtol=1e-12)


def test_tables_come_in_the_callers_library_with_its_index():
    table = DATA.to_pandas().set_index(pd.Index([f"r{i}" for i in range(len(DATA))]))
    fit = bh.ols("y ~ x + z", table)
    theirs = smf.ols("y ~ x + z", table).fit()
    assert list(fit.residuals.index) == list(theirs.resid.index)
    assert list(fit.predict(table).index) == list(table.index)
    assert_allclose(fit.covariance.iloc[:, 1:], theirs.cov_params(), rtol=1e-10)
    assert isinstance(bh.ols("y ~ x", DATA).coefficients, pl.DataFrame)


def test_arrays_get_an_intercept_and_take_weights():
    rows = DATA.drop_nulls()
    fit = bh.ols(rows["y"].to_numpy(), rows["x", "z"].to_numpy(), weights=rows["w"].to_numpy())
    r = next(r for r in R["fits"] if r["formula"] == "y ~ x + z" and r["weighted"])
    assert list(fit.coefficients["term"]) == ["Intercept", "x1", "x2"]
    assert_allclose(fit.coefficients["estimate"], r["estimate"], rtol=1e-10)
    assert_allclose(
        fit.predict(NEW["x", "z"].to_numpy())["prediction"], np.array(r["prediction"])[:, 0]
    )
