"""Formulas, weights and covariances, crossed and compared with sandwich, car and emmeans."""

import numpy as np
import pytest
from inference.answers import DATA, REFERENCE, close, codes, options
from scipy.special import fdtrc

import betahat as bh

KINDS = ["classical", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster"]


def name(case):
    return " ".join(
        str(case[key]) for key in ("formula", "term", "by", "weighted") if case.get(key)
    )


def compare(case, kind, data):
    fit = bh.ols(case["formula"], data, **options(kind, case["weighted"]))
    expected, terms = case["kinds"][kind], fit.coefficients["term"]
    df = DATA["firm"].n_unique() - 1 if kind == "cluster" else len(DATA) - len(terms)
    close(fit.coefficients["std_error"], expected["std_error"])
    close(fit.statistics.f_statistic, expected["overall"])
    test = fit.test(f"2*{terms[-2]} - {terms[-1]} = 0.5, {terms[-1]} = -1")
    close([test.f_value, test.p_value], [expected["test"], fdtrc(2, df, expected["test"])], 1e-8)
    for type, f_values, sums in zip((1, 2, 3), expected["anova"], case["sum_sq"], strict=True):
        table = fit.anova(type)
        close(table["df"], case["df"])
        close(table["f_value"], f_values)
        close(table["p_value"], fdtrc(case["df"], df, f_values), 1e-8)
        # car takes some sums of squares as differences of large ones.
        close(table["sum_sq"], sums, atol=1e-10)
        close(table["partial_eta_squared"], sums / np.add(sums, case["rss"]), atol=1e-13)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("case", REFERENCE["grid"], ids=name)
def test_errors_tests_and_anova(case, kind):
    compare(case, kind, DATA)


@pytest.mark.parametrize("kind", KINDS[1:])
@pytest.mark.parametrize("length", [3, 71])
@pytest.mark.parametrize("formula", ["y ~ a*b + x", "y ~ x*wide + a"])
def test_block_size_changes_nothing(formula, length, kind, small_blocks):
    case = next(c for c in REFERENCE["grid"] if c["formula"] == formula and c["weighted"])
    compare(case, kind, small_blocks(DATA, length))


@pytest.mark.parametrize("type", [1, 2, 3])
@pytest.mark.parametrize("a", ["a", "C(a, ref='c')"])
@pytest.mark.parametrize("e", ["e", "C(e, ref='m')"])
def test_an_empty_cell_leaves_the_estimable_part(type, a, e):
    table, expected = (
        bh.ols(f"y ~ {a}*{e} + x", DATA).anova(type),
        REFERENCE["empty_cell"][type - 1],
    )
    close(table["df"], expected["df"])
    close(table["f_value"], expected["f_value"])
    assert "partly_tested" in codes(table)


@pytest.mark.parametrize("case", REFERENCE["means"], ids=name)
def test_means_and_slopes(case):
    given = options(case["kind"], case["weighted"])
    fit = bh.ols(case["formula"], DATA, standardize=case["standardize"], **given)
    found = getattr(fit, case["method"])(case["term"], case["by"], case["at"])
    # emtrends takes a forward difference, and a small p magnifies its error.
    digits = {"rtol": 1e-9} if case["method"] == "means" else {"rtol": 2e-5, "atol": 1e-7}
    for column, expected in case["table"].items():
        close(found[column], expected, **digits)
    for column, expected in (case["pairs"] or {"estimate": []}).items():
        close(found.pairs[column], expected, **digits)
