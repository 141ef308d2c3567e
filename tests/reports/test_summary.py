import re

import pytest
import statsmodels.formula.api as smf
from reports.reading import shows
from statsmodels.stats.stattools import durbin_watson, jarque_bera, omni_normtest

import betahat as bh

FORMULA = "count ~ temperature + ozone + district"


def test_the_printed_summary_has_all_that_statsmodels_prints(bikes):
    text = bh.ols(FORMULA, bikes).summary(width=80)
    known = smf.ols(FORMULA, bikes.to_pandas()).fit()
    for name, row in known.summary2().tables[1].iterrows():
        cells = re.search(rf"^{re.escape(name)}\s+(.*)", text, re.MULTILINE)[1].split()
        assert all(shows(cell, value) for cell, value in zip(cells, row, strict=True))
    jb, jb_p, skew, kurtosis = jarque_bera(known.resid)
    omnibus, omnibus_p = omni_normtest(known.resid)
    expected = {
        "R-squared": known.rsquared,
        "Adjusted R-squared": known.rsquared_adj,
        "F-statistic": known.fvalue,
        "p-value of F": known.f_pvalue,
        "Observations": known.nobs,
        "Model df": known.df_model,
        "Residual df": known.df_resid,
        "Log-likelihood": known.llf,
        "AIC": known.aic,
        "BIC": known.bic,
        "Condition number": known.condition_number,
        "Omnibus": omnibus,
        "p-value of omnibus": omnibus_p,
        "Jarque-Bera": jb,
        "p-value of Jarque-Bera": jb_p,
        "Skew": skew,
        "Kurtosis": kurtosis,
        "Durbin-Watson": durbin_watson(known.resid),
    }
    for label, value in expected.items():
        assert shows(re.search(rf"(?:^|  ){label}  +(\S+)", text, re.MULTILINE)[1], value), label
    assert text.index("Notes") > text.index("Durbin-Watson")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "classical"),
        ({"weights": "humidity"}, "humidity, as precision weights (survey weights need HC3"),
        ({"vcov": "HC3"}, "HC3, robust"),
        ({"vcov": "HAC", "lags": 3}, "with 3 lags"),
        ({"cluster": "hour"}, "clustered by hour (CR1; 23 clusters, tests on 22 df)"),
        ({"standardize": True}, "standardized"),
        ({"level": 0.995}, "99.5% interval"),
        ({"where": "hour > 5"}, "hour > 5"),
    ],
)
def test_the_summary_says_how_the_model_was_fitted(bikes, options, words):
    fit = bh.ols(FORMULA, bikes, **options)
    assert words in " ".join(fit.summary().split())
    assert "표준오차".encode("cp949") in fit.summary("ko").encode("cp949")


def test_a_notebook_gets_tables_with_explanations(bikes):
    html = bh.ols(FORMULA, bikes)._repr_html_()
    assert 'data-coefficient="district[T.east]"' in html
    assert re.search('data-key="p_value" title="The chance', html)
