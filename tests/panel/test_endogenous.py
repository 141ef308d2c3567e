"""Terms that are computed from an instrumented variable."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from panel.panels import panel

import betahat as bh

TABLE = panel(0, 60, kept=1.0)
OPTIONS = {
    "unit": "worker",
    "time": "year",
    "derive": {
        "squared": "price**2",
        "dear": "squared > 1",
        "ratio": "price / w",
        "unknown": "missing(price)",
    },
}


@pytest.mark.parametrize(
    ("formula", "right"),
    [
        ("y ~ w + price:w | price ~ z", "y ~ w | price + price:w ~ z + z:w"),
        ("y ~ I(price**2) | price ~ z", "y ~ 1 | price + I(price**2) ~ z + I(z**2)"),
        ("y ~ x + squared | year | price ~ z", "y ~ x | year | price + squared ~ z + I(z**2)"),
        ("y ~ I(price*w) | price ~ z", "y ~ 1 | price + I(price*w) ~ z + z:w"),
        ("y ~ dear | price ~ z", "y ~ 1 | price + dear ~ z + I(z**2)"),
        ("y ~ price | squared ~ z", "y ~ 1 | squared + price ~ z + I(z**2)"),
        ("y ~ diff(price) | price ~ z", "y ~ 1 | price + diff(price) ~ z + I(z**2)"),
        ("y ~ lag(dear) | lag(price) ~ z", "y ~ 1 | lag(price) + lag(dear) ~ z + I(z**2)"),
        ("y ~ x:w:age | x:w ~ z", "y ~ 1 | x:w + x:w:age ~ z + z:age"),
        (
            "y ~ price:x | price + x ~ z + other",
            "y ~ 1 | price + x + price:x ~ z + other + I(z**2) + I(other**2) + z:other",
        ),
    ],
)
def test_they_are_refused_with_a_formula_that_can_be_fitted(formula, right):
    with pytest.raises(bh.BetahatError, match="computed from an instrumented") as refusal:
        bh.fit(formula, TABLE, **OPTIONS)
    shown = str(refusal.value).split("For example: ")[1]
    assert sorted(shown.split()) == sorted(right.split())
    assert bh.fit(shown, TABLE, **OPTIONS).to_dict()["first_stage"]


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ lag(price) + lag(squared) + lag(price):w | price ~ z",
        "y ~ lag(diff(price)) + lag(price) | diff(price) ~ lag(price, 3)",
        "y ~ x + w | x:w ~ z",
        "y ~ w + x:w | price + price:w ~ z + z:w",
        "y ~ log(w) | ratio ~ z",
        "y ~ unknown | price ~ z",
    ],
)
def test_lags_and_single_parts_of_an_instrumented_term_are_exogenous(formula):
    assert bh.fit(formula, TABLE, **OPTIONS).to_dict()["first_stage"]


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize(
    ("formula", "roles"),
    [
        ("y ~ x | price ~ z", {"cause": "price", "moderator": "w"}),
        ("y ~ x | price ~ z", {"cause": "w", "moderator": "price"}),
        ("y ~ x + w | price + price:w ~ z + z:w", {}),
    ],
)
def test_a_moderation_instruments_the_product(formula, roles, center):
    """The estimator is (Z'X)^-1 Z'y, with the covariance s² (Z'X)^-1 Z'Z (X'Z)^-1."""
    y, x, w, price, z = TABLE.select("y", "x", "w", "price", "z").to_numpy().T
    design, instruments = (np.column_stack([x**0, x, w, v, v * w]) for v in (price, z))
    solver = np.linalg.solve(instruments.T @ design, instruments.T)
    b = solver @ y
    variance = ((y - design @ b) ** 2).sum() / (len(y) - 5) * (solver[-1] @ solver[-1])
    found = bh.moderate(formula, TABLE, center=center, **roles)
    content = found.to_dict()
    assert_allclose(content["coefficients"][-1]["estimate"], b[-1], rtol=1e-10)
    assert_allclose(content["interaction"]["f_value"], b[-1] ** 2 / variance, rtol=1e-10)
    assert content["interaction"]["r_squared_change"] is None
    own, other = (b[2], price) if roles.get("cause") == "w" else (b[3], w)
    assert_allclose(content["slopes"][1]["estimate"], own + b[-1] * other.mean(), rtol=1e-10)
    assert "ΔR²" not in str(found)


def test_a_product_of_exogenous_variables_is_not_instrumented():
    found = bh.moderate("y ~ 1 | price ~ z", TABLE, cause="x", moderator="w")
    assert found.fits[-1].formula == "y ~ x + w + x:w | price ~ z"


def test_a_block_of_a_comparison_is_refused_too():
    with pytest.raises(bh.BetahatError, match="computed from an instrumented"):
        bh.compare(["y ~ w | price ~ z", "+ price:w"], TABLE)
