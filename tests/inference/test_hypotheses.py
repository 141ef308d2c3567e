"""How hypotheses are read, and those that repeat, contradict or cannot be tested."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inference.answers import DATA, close, codes

import betahat as bh

FIT = bh.ols("y ~ x*C(a) + z + I(z**2)", DATA)


def by_algebra(fit, *equations):
    names = fit.coefficients["term"].to_list()
    rows = np.array([[weights.get(name, 0) for name in names] for weights, _ in equations])
    gaps = rows @ fit.coefficients["estimate"].to_numpy() - [value for _, value in equations]
    covariance = fit.covariance.drop("term").to_numpy()
    return gaps @ np.linalg.solve(rows @ covariance @ rows.T, gaps) / len(rows)


@pytest.mark.parametrize(
    ("text", "equations"),
    [
        ("x", [({"x": 1}, 0)]),
        ("x == z", [({"x": 1, "z": -1}, 0)]),
        ("x=z=1", [({"x": 1}, 1), ({"z": 1}, 1)]),
        ("x = 1;\n z = 0,", [({"x": 1}, 1), ({"z": 1}, 0)]),
        (["x = 1", "z"], [({"x": 1}, 1), ({"z": 1}, 0)]),
        ("2x + 1 = -(z - 3)/4", [({"x": 2, "z": 0.25}, -0.25)]),
        ("x*2e-1 − z = 2(1 + z)", [({"x": 0.2, "z": -3}, 2)]),
        ("C(a)[T.b]-x:C(a)[T.c]=1", [({"C(a)[T.b]": 1, "x:C(a)[T.c]": -1}, 1)]),
        ("C(a)[c]:X = 0", [({"x:C(a)[T.c]": 1}, 0)]),
        ("I(z ** 2) = (Intercept)", [({"I(z**2)": 1, "Intercept": -1}, 0)]),
        ("C(a) = 0, z", [({"C(a)[T.b]": 1}, 0), ({"C(a)[T.c]": 1}, 0), ({"z": 1}, 0)]),
        ("x:C(a)", [({"x:C(a)[T.b]": 1}, 0), ({"x:C(a)[T.c]": 1}, 0)]),
    ],
)
def test_spellings(text, equations):
    found = FIT.test(text)
    close(found.f_value, by_algebra(FIT, *equations))
    assert found.df == len(equations)


@pytest.mark.parametrize(
    "name", ["기온 (°C)", "a-b", "pm2.5", "x z", "2nd", "a = b, c", "x + z", "a:b", "50%", "x (m)"]
)
def test_any_printed_name_can_be_typed(name):
    levels = {"a": "(0, 5]", "b": "서울, 경기", "c": "x=1"}
    data = DATA.with_columns(pl.col("p").alias(name), pl.col("a").replace(levels))
    fit = bh.ols(f"y ~ x + z + `{name}` + a", data)
    names = fit.coefficients["term"].to_list()
    expected = by_algebra(fit, ({names[3]: 2, names[4]: -1}, 0), ({names[5]: 1}, 1))
    for typed in (names[3], f"`{name}`"):
        close(fit.test(f"2*{typed} = {names[4]}, {names[5]} = 1").f_value, expected)


def test_one_restriction_is_a_t_test_against_its_value():
    found, x = FIT.test("x = 2"), FIT.coefficients.row(1, named=True)
    row = found.row(0, named=True)
    close([row["estimate"], row["conf_low"]], [x["estimate"], x["conf_low"]])
    close(row["t_value"], (x["estimate"] - 2) / x["std_error"])
    close([found.f_value, found.p_value], [row["t_value"] ** 2, row["p_value"]])


@pytest.mark.parametrize("more", ["x - z = 1", "x = 1", "3x + z/3 = 3", "1e9*x = 1e9 - 1e-9*z"])
def test_what_follows_from_the_rest_adds_nothing(more):
    found = FIT.test(f"{more}, x = 1, z = 0")
    close([found.f_value, found.df], [FIT.test("x = 1, z = 0").f_value, 2])
    assert "redundant_restrictions" in codes(found)


def test_two_late_moments_are_two_restrictions():
    whole = DATA.with_columns((pl.col("x") * 100).round())
    late = bh.ols("y ~ x", whole.with_columns(pl.col("x") + 1.7e9))
    found = late.test("Intercept + 1700000000 x = 3, Intercept + 1700000001 x = 3.01")
    close(found.f_value, bh.ols("y ~ x", whole).test("Intercept = 3, x = 0.01").f_value, 1e-7)


def test_aliased_coefficients():
    fit = bh.ols("y ~ x + twice + z", DATA.with_columns(twice=2 * pl.col("x")))
    expected = bh.ols("y ~ x + z", DATA).test("x = 1").f_value
    close([fit.test("x + 2*twice = 1").f_value, fit.test("x = 1").f_value], [expected] * 2)
    assert "without_aliased" in codes(fit.test("x = 1"))
    assert "without_aliased" not in codes(fit.test("z = 1"))
    for text in ("twice = 0", "x = twice", "x + 2*twice = 0, x = 0"):
        with pytest.raises(bh.BetahatError, match="aliased: twice"):
            fit.test(text)


def test_more_restrictions_than_the_clusters_carry_have_no_test():
    found = bh.ols("y ~ x + z + p", DATA, cluster="k").test("x, z, p")
    assert found.to_dict()["f_value"] is None
    assert "no_robust_test" in codes(found)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1, z = 0, x + z = 2", "cannot all hold: x = 1, z = 0, x \\+ z = 2"),
        ("x = 0, x = 1e-20", "cannot all hold"),
        ("x = x", "no coefficient left"),
        ("1 = 2", "no coefficient left"),
        ("x*z = 0", "not linear"),
        ("1/x = 2", "not linear"),
        ("x/0 = 2", "divides by zero"),
        ("x = 1e999", "too large"),
        ("x > 0", "equations"),
        ("x != 0", "equations"),
        ("x = ", "ends too early"),
        ("(x = 1", "position 4"),
        ("C(a)[T.bb] = 0", r"Did you mean C\(a\)\[T.b\]"),
        ("C(a)[T.a] = 0", "reference level"),
        ("C(a) = x", "several coefficients"),
        ("__import__('os').getcwd() = 0", "no coefficient"),
        ("", "Give the hypothesis"),
        (None, "Give the hypothesis"),
        (np.eye(2), "Give the hypothesis"),
        pytest.param("(" * 5000 + "x", "position", id="deep"),
        pytest.param("x = 0," * 20_000, "more than 10,000", id="many"),
        pytest.param("x + " * 100_000, "longer than", id="long"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(bh.BetahatError, match=message):
        FIT.test(text)


@given(st.lists(st.sampled_from([*"xz012.e+-*/=,()[]`: \n!", "C(a)", "[T.b]"]), max_size=8))
def test_any_text_is_answered_or_refused(pieces):
    try:
        found = FIT.test("".join(pieces))
    except bh.BetahatError:
        return
    assert found.f_value >= 0
