import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

import betahat as bh


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(2)
    n = 120
    table = pd.DataFrame(
        {
            "a": rng.uniform(100, 110, n),
            "b": rng.normal(size=n),
            "k": rng.integers(0, 5, n),
            "w": rng.uniform(1, 2, n),
        }
    )
    table["y"] = np.exp(0.05 * (table.a - 100) + 0.2 * table.b + rng.normal(0, 0.3, n))
    return table.assign(gappy=table.b.mask(table.index % 6 == 0))


def second(formulas, data, **options):
    return bh.compare(formulas, data, **options).to_dict()["models"][1]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("small", "large"),
    [
        ("y ~ a", "y ~ a + gappy"),
        ("y ~ k", "y ~ C(k)"),
        ("y ~ I(a + b)", "y ~ a + b"),
        ("y ~ 1", "y ~ b*C(k)"),
        ("y ~ 0 + a", "y ~ a + b"),
    ],
)
def test_nesting_is_found_by_span_and_tested_on_shared_rows(data, small, large, weights):
    rows = data.dropna() if "gappy" in large else data
    fits = [smf.wls(f, rows, weights=rows.w if weights else 1.0).fit() for f in (small, large)]
    expected = fits[1].compare_f_test(fits[0])
    for formulas in ([small, large], [large, small]):
        found = second(formulas, data, weights=weights)
        assert found["nobs"] == len(rows)
        ours = found["f_change"], found["f_change_p_value"], found["f_change_df"]
        assert_allclose(ours, expected, rtol=1e-8)


@pytest.mark.parametrize(
    "formulas",
    [
        ["y ~ a", "y ~ b + k"],
        ["y ~ log(a)", "y ~ poly(a, 3)"],
        ["y ~ a + b", "y ~ b + a"],
        ["y ~ a", "log(y) ~ a + b"],
    ],
)
def test_there_is_no_f_without_nesting(data, formulas):
    assert second(formulas, data)["f_change"] is None


@pytest.mark.parametrize(
    ("small", "hypothesis"),
    [
        ("y ~ a", "b = 0, k = 0"),
        ("y ~ I(a + b) + k", "a = b"),
        ("y ~ 0 + a + b + k", "Intercept = 0"),
    ],
)
def test_robust_errors_make_the_f_a_wald_test(data, small_blocks, small, hypothesis):
    fit = smf.ols("y ~ a + b + k", data).fit(cov_type="HC3", use_t=True)
    expected = fit.f_test(hypothesis)
    found = second([small, "y ~ a + b + k"], small_blocks(data, 50), vcov="HC3")
    ours = found["f_change"], found["f_change_p_value"]
    assert_allclose(ours, [expected.fvalue, expected.pvalue], rtol=1e-7)


def test_the_difference_in_error_is_paired_by_row(data):
    folds = KFold(10, shuffle=True, random_state=0)
    before, after = (
        (data.y - cross_val_predict(LinearRegression(), data[columns], data.y, cv=folds)) ** 2
        for columns in (["a"], ["a", "b"])
    )
    roots = np.sqrt([before.mean(), after.mean()])
    found = second(["y ~ a", "y ~ a + b"], data)
    assert_allclose([found["rmse"], found["rmse_change"]], [roots[1], roots[1] - roots[0]])
    assert_allclose(found["rmse_change_std_error"], stats.sem(after - before) / roots.sum())
    assert found["verdict"] == "better"


def test_criteria_of_different_responses_are_put_in_one_unit(data, tmp_path):
    logged = smf.ols("np.log(y) ~ a", data).fit()
    sigma = np.sqrt(logged.ssr / len(data))
    density = stats.lognorm.logpdf(data.y, sigma, scale=np.exp(logged.fittedvalues)).sum()
    result = bh.compare(["y ~ a", "log(y) ~ a", "log10(y) ~ a"], data)
    plain, natural, decimal = result.to_dict()["models"]
    assert_allclose(plain["aic"], smf.ols("y ~ a", data).fit().aic)
    assert_allclose([natural["aic"], decimal["aic"]], 4 - 2 * density)
    assert_allclose(natural["rmse"], bh.validate("log(y) ~ a", data).to_dict()["original"]["rmse"])
    assert natural["r_squared_change"] is None
    assert "different_responses" in [note.code for note in result.notes]
    report = result.report(tmp_path / "r.md").read_text(encoding="utf-8")
    assert f"{logged.aic:.3f}" not in str(result) + report
    assert report.count("Intercept") == 1


def test_unrelated_responses_are_not_set_against_each_other(data):
    models = bh.compare(["y ~ a", "b ~ a"], data).to_dict()["models"]
    assert [(m["aic"], m["rmse_change"]) for m in models] == [(None, None)] * 2


def test_imputing_models_share_their_rows_too(data):
    models = bh.compare(["y ~ gappy", "gappy ~ a"], data, missing="impute").to_dict()["models"]
    assert [model["nobs"] for model in models] == [100, 100]


def test_fits_bring_their_data_and_options(data):
    formulas = ["y ~ a", "y ~ a + gappy"]
    fits = [bh.ols(formula, data, weights="w") for formula in formulas]
    expected = bh.compare(formulas, data, weights="w").to_dict()
    assert bh.compare(fits).to_dict() == expected
    assert bh.compare([fits[0], formulas[1]]).to_dict() == expected
    with pytest.raises(bh.BetahatError, match="differ in `weights=`"):
        bh.compare([fits[0], bh.ols("y ~ b", data)])
    with pytest.raises(bh.BetahatError, match="different data"):
        bh.compare([fits[0], bh.ols("y ~ b", data.assign(y=data.y + data.a), weights="w")])


def test_too_few_rows_for_folds_leave_the_rest(data):
    result = bh.compare(["y ~ a", "y ~ a + b + w"], data.head(5))
    assert result.to_dict()["models"][1]["f_change"] > 0
    assert [note.code for note in result.notes] == ["not_cross_validated"]
    assert len(result.models) == 2


@pytest.mark.parametrize("models", ["y ~ a", ["y ~ a"], ["y ~ a", 3]])
def test_compare_needs_a_list_of_models(data, models):
    with pytest.raises(bh.BetahatError, match="list of 2"):
        bh.compare(models, data)


@pytest.mark.parametrize("unit", [1e-120, 1e120])
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"group": "g"}])
def test_the_unit_of_the_response_changes_no_verdict(unit, options):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 200))

    def last_two(unit):
        data = {"x": x, "z": z, "y": (x + noise) * unit, "w": 1 + z**2, "g": np.arange(200) % 8}
        return bh.compare(["y ~ 1", "y ~ x", "y ~ x + z"], data, **options).to_dict()["models"][1:]

    assert last_two(unit)[0]["verdict"] == "better"
    for plain, scaled in zip(last_two(1), last_two(unit), strict=True):
        assert scaled["verdict"] == plain["verdict"]
        error = scaled["rmse_change_std_error"] / unit
        assert error == pytest.approx(plain["rmse_change_std_error"], rel=1e-9)


def test_instrumented_models_have_no_change_in_r_squared(data):
    table = data.assign(z=data.b + data.w)
    assert second(["y ~ 1 | b ~ z", "y ~ a | b ~ z"], table)["r_squared_change"] is None
