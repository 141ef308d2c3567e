"""What an estimator inherits is right for it, and not what least squares would give."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from estimators.examples import TABLE
from numpy.testing import assert_allclose
from scipy.special import expit

import betahat as bh

COMPLETE = TABLE.drop_nulls()
FORMULA = "logit ~ g + x + z"


def reference(**errors):
    return smf.logit(FORMULA, COMPLETE.to_pandas()).fit(disp=False, tol=1e-13, **errors)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"vcov": "HC0"}, {"cov_type": "HC0"}),
        (
            {"cluster": "store"},
            {"cov_type": "cluster", "cov_kwds": {"groups": COMPLETE["store"].to_numpy()}},
        ),
    ],
)
def test_a_logit_s_errors_are_statsmodels(ours, theirs):
    table, expected = bh.fit(FORMULA, TABLE, **ours).coefficients, reference(**theirs)
    assert_allclose(table["std_error"], expected.bse, rtol=1e-9)
    assert_allclose(table["z_value"], expected.tvalues, rtol=1e-9)
    assert_allclose(table["p_value"], expected.pvalues, rtol=1e-8)
    assert_allclose(table[["ratio_low", "ratio_high"]], np.exp(expected.conf_int()), rtol=1e-9)


def test_a_logit_s_joint_tests_are_chi_square():
    fit, expected = bh.fit(FORMULA, TABLE), reference().wald_test_terms(scalar=True).table
    rows = fit.anova().to_dict()["anova"]
    assert_allclose([row["chi_square"] for row in rows], expected["statistic"][1:], rtol=1e-9)
    assert_allclose([row["p_value"] for row in rows], expected["pvalue"][1:], rtol=1e-8)
    joint = reference().wald_test("x = 1, z = 0", scalar=True)
    assert fit.test("x = 1, z = 0").chi_square == pytest.approx(joint.statistic, rel=1e-9)


def test_a_logit_s_means_and_slopes_are_probabilities():
    fit, expected = bh.fit(FORMULA, TABLE), reference()
    b, covariance = expected.params.to_numpy(), expected.cov_params().to_numpy()
    rows = np.array(
        [[1, n, w, COMPLETE["x"].mean(), COMPLETE["z"].mean()] for n, w in np.eye(3)[:, 1:]]
    )
    p = expit(rows @ b)
    gradients = (p * (1 - p))[:, None] * rows

    def errors(gradients):
        return np.sqrt(np.diag(gradients @ covariance @ gradients.T))

    means = fit.means("g")
    assert_allclose(means["estimate"], p, rtol=1e-9)
    assert_allclose(means["std_error"], errors(gradients), rtol=1e-9)
    assert_allclose(means.pairs["estimate"], p[[0, 0, 1]] - p[[1, 2, 2]], rtol=1e-9)
    assert_allclose(means.pairs["std_error"], errors(gradients[[0, 0, 1]] - gradients[[1, 2, 2]]))
    slopes = fit.slopes("x", by="g")
    assert_allclose(slopes["estimate"], p * (1 - p) * b[3], rtol=1e-8)
    of_slopes = gradients * ((1 - 2 * p) * b[3])[:, None] + np.outer(p * (1 - p), np.eye(5)[3])
    assert_allclose(slopes["std_error"], errors(of_slopes), rtol=1e-8)


def test_what_only_least_squares_has_is_refused_with_what_there_is():
    with pytest.raises(bh.BetahatError, match=r"not available for a logit model.*standardize"):
        bh.fit(FORMULA, TABLE).effect_sizes()
    with pytest.raises(bh.BetahatError, match=r"not least squares.*bh\.fit"):
        bh.ols(FORMULA, TABLE)


@pytest.mark.parametrize("name", ["params", "pvalues", "rsquared"])
def test_a_name_from_statsmodels_leads_to_ours(name):
    fit = bh.fit("y ~ x", TABLE)
    with pytest.raises(AttributeError, match=r"Here it is fit\.") as refusal:
        getattr(fit, name)
    found = eval(str(refusal.value).split("Here it is ")[1].rstrip("."))
    assert_allclose(found, getattr(smf.ols("y ~ x", TABLE.to_pandas()).fit(), name))
