"""A search that skips candidates by bounds on their likelihood, against one that fits them all."""

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from statsmodels.api import families

import betahat as bh
from betahat.analyses.select.refits import Refits

TERMS = ["a", "b", "c", "far", "g", "rare"]
LINKS = {
    ("binomial", "logit"): families.links.Logit,
    ("binomial", "probit"): families.links.Probit,
    ("binomial", "cloglog"): families.links.CLogLog,
    ("poisson", "log"): families.links.Log,
    ("gamma", "log"): families.links.Log,
}


def table(seed, family, rows=400):
    """`far` has an outlier that hides its effect from the score test. `rare` may separate."""
    rng = np.random.default_rng(seed)
    a, b, c, far = rng.normal(size=(4, rows))
    g, rare = rng.integers(4, size=rows), np.arange(rows) < 3
    eta = rng.normal(size=5) / 3 @ [a, b / 3, far, g == 1, a * (g == 2)] - seed % 3
    y = eta + rng.logistic(size=rows) > 0 if family == "binomial" else rng.poisson(np.exp(eta))
    if family == "gamma":
        y = rng.gamma((0.5, 2, 20)[seed % 3], np.exp(eta))
    far[5] = 300 * (-1) ** seed
    columns = {
        "a": a + 50,
        "b": b + a,
        "c": c,
        "far": far,
        "g": np.array([*"pqrs"])[g],
        "rare": rare * 1.0,
    }
    return pl.DataFrame({**columns, "y": y * 1, "w": rng.integers(1, 4, rows)})


@pytest.mark.parametrize(("family", "link"), LINKS)
@pytest.mark.parametrize(
    ("seed", "formula", "method", "criterion", "weights"),
    [
        (0, " + ".join(TERMS), "forward", "aic", None),
        (1, "a * g + b + c + far + rare", "both", "p", None),
        (2, "a * g + b + c + far", "backward", "p", "w"),
        (3, "a * g + b + c + far + I(a - b)", "backward", "bic", None),
        (4, "0 + g + a + b + c + far", "both", "aicc", "w"),
        (5, "a * g + b + c + far", "best", "aic", None),
    ],
)
def test_the_steps_are_those_of_fitting_every_candidate(
    monkeypatch, family, link, seed, formula, method, criterion, weights
):
    def steps():
        data, options = table(seed, family), {"family": family, "link": link, "weights": weights}
        return bh.select(f"y ~ {formula}", data, method, criterion, **options).steps

    found = steps()
    monkeypatch.setattr(Refits, "bounds", None)
    assert found.equals(steps())


@pytest.mark.parametrize(("family", "link"), LINKS)
@pytest.mark.parametrize("seed", range(3))
def test_no_fit_gains_more_than_its_bound(family, link, seed):
    data, inside = table(seed, family), frozenset({0, 1, 3})
    refits = bh.select(
        "y ~ " + " + ".join(TERMS[:5]), data, family=family, link=link
    )._search._refits
    theirs = getattr(families, family.title())(LINKS[family, link]())

    def likelihood(terms):
        formula = "y ~ " + " + ".join(TERMS[term] for term in terms)
        model = smf.glm(formula, data.to_pandas(), family=theirs)
        if family != "gamma":
            return model.fit().llf
        # Scoring does not converge beside the outlier.
        fit = model.fit(method="newton", maxiter=200, max_start_irls=0, start_params=start(model))
        return theirs.loglike(model.endog, fit.mu, scale=fit.deviance / len(data))

    def start(model):
        return np.linalg.lstsq(model.exog, np.log(model.endog))[0]

    sides = [2, 4], [0, 1, 3]
    bounds = np.hstack([refits.bounds(refits(inside).model, inside, np.array(s)) for s in sides])
    gains = [likelihood(inside ^ {term}) - likelihood(inside) for term in np.hstack(sides)]
    assert np.isfinite(bounds).sum() >= 2
    assert (gains <= bounds).all()


def test_a_factor_alone_without_an_intercept_gives_the_logs_of_its_means():
    data = table(0, "poisson")
    found = bh.fit("y ~ 0 + g", data, family="poisson").coefficients["estimate"]
    means = data.group_by("g").agg(pl.col("y").mean()).sort("g")["y"]
    np.testing.assert_allclose(found, np.log(means), rtol=1e-12)


@pytest.mark.parametrize(
    ("options", "criterion", "available"),
    [
        ({"family": "poisson"}, "cp", "aic, aicc, bic, cv, p"),
        ({"family": "quasipoisson"}, "mse", "cv, p"),
        ({"family": "quasipoisson"}, "aic", "cv, p"),
        ({"penalty": "ridge"}, "cp", "cv"),
        ({"penalty": "ridge"}, "p", "cv"),
    ],
)
def test_a_refused_criterion_lists_those_that_work(options, criterion, available):
    with pytest.raises(bh.BetahatError, match=f"one of: {available}\\.$"):
        bh.select("y ~ a + c", table(0, "poisson"), criterion=criterion, **options)


@pytest.mark.parametrize("method", ["forward", "best"])
@pytest.mark.parametrize("criterion", ["aic", "cv"])
def test_a_candidate_without_a_maximum_is_not_passed_over(method, criterion):
    """Counts that grow so fast with x leave a straight line's best fit at a mean of 0."""
    x, z = (chance := np.random.default_rng(0)).normal(size=(2, 300))
    data = {"x": x, "z": z, "y": chance.poisson(np.exp(1.2 * x))}
    options = {"method": method, "criterion": criterion}
    with pytest.raises(bh.BetahatError, match=r'candidate y ~ x.*link="log"'):
        bh.select("y ~ x + z", data, family="poisson", link="identity", **options)
