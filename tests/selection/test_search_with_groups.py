"""Searches beside absorbed or random effects, which rank their candidates from one pass."""

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import betahat as bh
from betahat.analyses.select.refits import Refits

TERMS = ["a", "b", "c", "g", "size"]


def table(seed, rows=240):
    """`size` is constant within a firm, and `c` has gaps."""
    rng = np.random.default_rng(seed)
    a, b, c, noise = rng.normal(size=(4, rows))
    firm, year, g = rng.integers(20, size=rows), rng.integers(6, size=rows), np.arange(rows) % 3
    size, own, slope = rng.normal(size=(3, 20))[:, firm]
    signal = rng.normal(size=5) / 3 @ [a, b / 3, size, g == 1, a * (g == 2)]
    columns = {"a": a + 50, "b": b + a, "c": np.where(c > 2, np.nan, c), "size": size}
    columns |= {"g": np.array([*"pqr"])[g], "firm": firm, "year": year, "w": 1 + np.abs(b)}
    return pl.DataFrame({**columns, "y": signal + own + slope * b / 2 + np.sin(year) + noise})


@pytest.mark.parametrize(
    "groups", ["| firm", "| firm + year", "+ (1 | firm)", "+ (b | firm) + (1 | year)"]
)
@pytest.mark.parametrize(
    ("seed", "formula", "method", "criterion", "weights"),
    [
        (0, " + ".join(TERMS), "forward", "aic", None),
        (1, "a * g + b + c + size", "both", "p", None),
        (2, "a * g + b + c", "backward", "p", "w"),
        (3, "a * g + b + c + I(a - b)", "backward", "bic", None),
        (4, "0 + g + a + b + c", "both", "aicc", "w"),
        (5, "a * g + b + c", "best", "aic", None),
    ],
)
def test_the_steps_are_those_of_fitting_every_candidate(
    monkeypatch, groups, seed, formula, method, criterion, weights
):
    def steps():
        asked = f"y ~ {formula} {groups}", table(seed), method, criterion
        return bh.select(*asked, weights=weights).steps

    found = steps()
    monkeypatch.setattr(Refits, "bounds", None)
    assert found.equals(steps())


def with_dummies(formula, data):
    return smf.ols(f"{formula} + C(firm)", data).fit()


def with_random_intercepts(formula, data):
    return smf.mixedlm(formula, data, groups="firm").fit(reml=False, method="bfgs", gtol=1e-8)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("groups", "peer"), [("| firm", with_dummies), ("+ (1 | firm)", with_random_intercepts)]
)
def test_the_gains_are_those_of_statsmodels(groups, peer):
    data, inside = table(0).drop_nans(), frozenset({0, 1})
    refits = bh.select(f"y ~ {' + '.join(TERMS[:4])} {groups}", data)._search._refits

    def likelihood(terms):
        return peer("y ~ " + " + ".join(TERMS[term] for term in terms), data.to_pandas()).llf

    for terms in ([2, 3], [0, 1]):
        expected = [likelihood(inside ^ {term}) - likelihood(inside) for term in terms]
        # The gains hold a margin of 1e-9 a row, so that rounding rules out no candidate.
        found = refits.bounds(refits(inside).model, inside, np.array(terms))
        assert_allclose(found, expected, atol=1e-6)


def test_the_p_values_beside_absorbed_effects_are_those_of_f_tests():
    data, inside = table(0).drop_nans(), frozenset({0, 3})
    refits = bh.select("y ~ a + b + c + g | firm", data, criterion="p")._search._refits
    formulas = "y ~ a", "y ~ a + g", "y ~ a + g + c"
    less, own, more = (with_dummies(formula, data.to_pandas()) for formula in formulas)
    gains = np.array([less.llf, more.llf]) - own.llf
    found = refits.bounds.p_values(refits(inside).model, gains, np.array([-2, 1]))
    assert_allclose(found, [own.compare_f_test(less)[1], more.compare_f_test(own)[1]], rtol=1e-9)


def test_a_chosen_fit_leaves_singletons_out_of_its_rows_and_loads(tmp_path):
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(53, 3)), ["x", "z", "e"]).with_columns(
        firm=pl.Series([*range(10)] * 5 + [97, 98, 99]), y=pl.col("x") + pl.col("e")
    )
    fit = bh.select("y ~ x + z | firm", table).fit
    assert fit.to_dict()["rows"]["used"] == 50
    assert len(bh.load(fit.save(tmp_path / "model.json"), table).fitted) == 50
    held = bh.select("y ~ x + z | firm", table, holdout=0.1).fit
    assert "3 rows" in next(note.message for note in held.notes if note.code == "singletons")
    assert len(bh.load(held.save(tmp_path / "model.json"), table).fitted) == 45
