"""A search on the triangle must choose what fitting every model afresh would."""

import math
from functools import cache
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.model_selection import KFold

import betahat as bh


def table(seed, n=70):
    rng = np.random.default_rng(seed)
    a, b, c, d, e = rng.normal(size=(5, n)) + rng.normal(size=n)
    g, h = rng.choice(list("pqrs"), n), rng.choice(list("uvw"), n)
    t = rng.uniform(-9, -3, n)
    effects = rng.choice([0, 0.3, 1], 7) @ [a, b, c, g == "q", (h == "v") * a, a * b, np.sin(t)]
    columns = {"a": a, "b": b, "c": c, "d": d, "e": e, "g": g, "h": h, "t": t}
    columns |= {"total": a + b, "twin": c, "near": c + 1e-9 * effects + 1e-9 * e, "one": ["k"] * n}
    columns |= {"unix": 1.7e9 + d, "flat": np.full(n, 0.1), "coarse": np.where(g < "r", "x", "y")}
    return pl.DataFrame(
        columns | {"w": rng.uniform(0.1, 5, n), "y": 1 + effects + rng.normal(size=n)}
    )


SHAPES = {
    "plain": ("1", "a b c d e g h"),
    "interactions": ("1", "a b g h a:b a:h b:h a:b:h"),
    "aliased": ("1", "a b total c twin flat g coarse"),
    "ill-conditioned": ("1", "c near unix t I(t**2) I(t**3) I(t**5) I(t**8)"),
    "no intercept": ("0", "a g h b coarse a:h"),
    "no main effects": ("1", "b c a:g a:h b:c"),
    "one level": ("1", "a one g poly(t,3) a:one"),
}


class Refits:
    def __init__(self, shape, data, criterion, **options):
        self.constant, terms = SHAPES[shape]
        self.terms, self.data, self.criterion = terms.split(), data, criterion
        self.fit = cache(lambda terms: bh.ols(self.formula(terms), data, **options).statistics)

    def formula(self, terms):
        return "y ~ " + " + ".join([self.constant, *(t for t in self.terms if t in terms)])

    def is_allowed(self, terms):
        parts = {term: set(term.split(":")) for term in self.terms}
        lacks = any(parts[m] < parts[t] and m not in terms for t in terms for m in self.terms)
        return not lacks and bool(terms or self.constant == "1")

    def score(self, terms):
        if not self.is_allowed(terms):
            return math.inf
        fit = self.fit(frozenset(terms))
        k = fit.nobs - fit.df_resid
        aicc = fit.aic + 2 * (k + 1) * (k + 2) / (fit.nobs - k - 2)
        return {"aic": fit.aic, "bic": fit.bic, "aicc": aicc, "mse": fit.sigma**2}[self.criterion]

    def p_value(self, terms, term):
        if not (self.is_allowed(terms | {term}) and self.is_allowed(terms - {term})):
            return math.nan
        small, large = self.fit(frozenset(terms - {term})), self.fit(frozenset(terms | {term}))
        df = small.df_resid - large.df_resid
        gain = small.sigma**2 * small.df_resid - large.sigma**2 * large.df_resid
        return stats.f.sf(gain / df / large.sigma**2, df, large.df_resid) if df else math.nan


# A column that differs from another in its tenth digit leaves six digits of its own.
def tolerance(shape):
    return 1e-6 if shape == "ill-conditioned" else 1e-10


@pytest.mark.parametrize(
    ("seed", "criterion", "weights"),
    [(0, "aic", None), (1, "bic", "w"), (2, "aicc", None), (3, "mse", "w")],
)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_method_chooses_as_refits_do(shape, seed, criterion, weights):
    refits, rtol = Refits(shape, table(seed), criterion, weights=weights), tolerance(shape)
    everything = set(refits.terms)
    for method in ("forward", "backward", "both", "best"):
        found = bh.select(
            refits.formula(everything), refits.data, method, criterion, weights=weights
        )
        terms = everything if method == "backward" else set()

        def best_move(terms, method=method):
            moves = {"forward": everything - terms, "backward": terms}.get(method, everything)
            return min((refits.score(terms ^ {term}) for term in moves), default=math.inf)

        for _, term, score, _ in found.steps.rows():
            before, terms = terms, terms ^ {term}
            assert_allclose(score, refits.score(terms), rtol=rtol)
            if method != "best" and score != pytest.approx(refits.score(before), rel=1e-12):
                assert_allclose(score, best_move(before), rtol=rtol)
        assert terms == set(found.selected)
        assert refits.score(terms) <= best_move(terms) * (1 + rtol)
        assert_allclose(found.fit.statistics.aic, refits.fit(frozenset(terms)).aic, rtol=rtol)
    subsets = (s for k in range(len(everything) + 1) for s in combinations(everything, k))
    assert_allclose(refits.score(terms), min(map(refits.score, subsets)), rtol=rtol)


@pytest.mark.parametrize("shape", ["plain", "interactions", "aliased"])
@pytest.mark.parametrize("method", ["forward", "backward", "both"])
def test_p_values_enter_and_remove(shape, method):
    refits = Refits(shape, table(4), "aic")
    everything = set(refits.terms)
    found = bh.select(refits.formula(everything), refits.data, method, "p", enter=0.2, remove=0.3)
    terms = everything if method == "backward" else set()

    def limits():
        entering = np.fmin.reduce([1, *(refits.p_value(terms, t) for t in everything - terms)])
        return entering, np.fmax.reduce([0, *(refits.p_value(terms, t) for t in terms)])

    for action, term, p, _ in found.steps.rows():
        assert_allclose(p, refits.p_value(terms, term), rtol=1e-8)
        if p is not None and p == p:
            assert_allclose(p, limits()[action == "drop"], rtol=1e-8)
            assert p < 0.2 if action == "add" else p > 0.3
        terms = terms ^ {term}
    assert method == "backward" or limits()[0] >= 0.2
    assert method == "forward" or limits()[1] <= 0.3


@pytest.mark.parametrize("method", ["forward", "backward", "both", "best"])
@pytest.mark.parametrize("extra", ["total + g", "bs(t, df=5) + h"])
def test_the_criterion_cv_is_the_error_of_refitted_folds(method, extra):
    data = table(6).with_columns(pl.when(pl.col("e") < 1.5).then("c").alias("c"))
    options = {"weights": "w", "missing": "impute" if "bs" in extra else "drop"}
    data = data if "bs" in extra else data.drop_nulls()
    found = bh.select(f"y ~ a + b + c + {extra}", data, method, "cv", folds=4, seed=3, **options)
    squares = 0
    for train, test in KFold(4, shuffle=True, random_state=3).split(data):
        predicted = bh.ols(found.fit.formula, data[train], **options).predict(data[test])
        squares += (data[test]["w"] * (data[test]["y"] - predicted["prediction"]) ** 2).sum()
    assert_allclose(found.to_dict()["score"], math.sqrt(squares / data["w"].sum()), rtol=1e-10)


@pytest.mark.parametrize("seed", range(6))
def test_the_bounds_cut_off_no_best_subset(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(30, 11)) @ (np.eye(11) + rng.normal(size=(11, 11)) * seed / 4)
    y = x @ rng.choice([0, 0.2], 11) + rng.normal(size=30)
    least = [
        min(
            np.linalg.lstsq(np.column_stack([np.ones(30), x[:, list(subset)]]), y)[1][0]
            for subset in combinations(range(11), size)
        )
        for size in range(12)
    ]
    found = bh.select("y ~ .", pl.DataFrame(x).with_columns(y=y), "best")
    assert_allclose(found.subsets()["rss"], least, rtol=1e-10)
    size = np.argmin(30 * np.log(least) + 2 * np.arange(12))
    assert_allclose(found.fit.statistics.sigma**2 * (29 - size), least[size], rtol=1e-10)


def test_a_term_waits_for_the_one_that_its_coding_rests_on():
    data = table(0).with_columns(y=pl.col("y") + 9 * pl.col("c") * (pl.col("g") == "p"))
    found = bh.select("y ~ c:d + c:g + e", data, "best")
    assert_allclose(found.steps["score"][-1], found.fit.statistics.aic, rtol=1e-12)


@pytest.mark.parametrize("method", ["forward", "backward", "both", "best"])
@pytest.mark.parametrize("criterion", ["aic", "mse", "cv"])
def test_a_perfect_fit_takes_no_further_term(method, criterion):
    data = table(1).with_columns(y=3 + 2 * pl.col("b") - pl.col("d"))
    assert bh.select("y ~ a + b + c + d + e + g", data, method, criterion).selected == ["b", "d"]


@pytest.mark.parametrize("method", ["forward", "backward", "both", "best"])
def test_of_two_equal_columns_the_earlier_is_chosen(method):
    data = table(1).with_columns(y=pl.col("y") + 5 * pl.col("c"))
    assert bh.select("y ~ c + twin + flat + one", data, method).selected == ["c"]


def test_more_candidates_than_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(25, 60))
    y = 4 * x[:, 7] - 3 * x[:, 40] + rng.normal(size=25)
    found = bh.select("y ~ .", pl.DataFrame(x).with_columns(y=y))
    chosen = []
    for term in found.steps["term"][:15]:
        rss = {
            j: np.linalg.lstsq(np.column_stack([np.ones(25), x[:, [*chosen, j]]]), y)[1][0]
            for j in set(range(60)) - set(chosen)
        }
        chosen.append(min(rss, key=rss.get))
        assert term == f"column_{chosen[-1]}"
    assert found.fit.statistics.df_resid >= 1
    assert {"saturated", "no_full_model"} <= {note.code for note in found.notes}
    assert found.cross_validation["full_model"] is None


@pytest.mark.parametrize("method", ["forward", "backward", "best"])
def test_factors_of_hundreds_of_levels_move_whole(method):
    rng = np.random.default_rng(0)
    store, noise, x = (
        rng.integers(200, size=3000),
        rng.integers(120, size=3000),
        rng.normal(size=3000),
    )
    y = rng.normal(size=200)[store] + x + rng.normal(size=3000)
    data = pl.DataFrame({"store": store, "region": store // 20, "noise": noise, "x": x, "y": y})
    found = bh.select("y ~ C(store) + C(region) + C(noise) + x", data, method)
    assert found.selected == ["C(store)", "x"]
    assert_allclose(found.steps["score"][-1], bh.ols("y ~ C(store) + x", data).statistics.aic)
