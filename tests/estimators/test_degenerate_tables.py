"""Tables that leave next to nothing to fit."""

import math

import pytest

import betahat as bh

TABLE = {
    "y": [1, 2, 4, 3, 5, 9],
    "x": [0.3, 1.1, 0.7, 2.9, 1.3, 2.2],
    "z": [5.0, 1.0, 4.0, 4.5, 2.0, 8.0],
    "one": ["u"] * 6,
    "g": [1, 1, 1, 2, 2, 2],
}


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_single_level_beside_absorbed_effects(family):
    with pytest.raises(bh.BetahatError, match="variation of one"):
        bh.fit("y ~ one | g", TABLE, family=family)


def test_folds_with_as_many_rows_as_coefficients():
    with pytest.raises(bh.BetahatError, match="3 training rows"):
        bh.validate("log(y) ~ x + z", TABLE, folds=2)


def test_mediation_of_a_constant_outcome():
    found = bh.mediate("y ~ x", TABLE | {"y": [1] * 6}, cause="x", mediator="z", resamples=100)
    assert all(math.isclose(e["estimate"], 0, abs_tol=1e-12) for e in found.to_dict()["effects"])


def test_imputation_invents_no_level_of_a_column_that_is_also_a_number():
    table = TABLE | {"k": [2, 2, 10, 10, None, None]}
    fit = bh.ols("y ~ C(k) + k:z", table, missing="impute")
    assert list(fit.coefficients["term"]) == ["Intercept", "C(k)[T.10]", "k:z"]
