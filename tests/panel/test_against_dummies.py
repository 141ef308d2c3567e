"""Absorbing a factor must give what its dummies give, whichever solver the levels call for."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from panel.panels import basis, by_dummies, dummies, panel, without_singletons

import betahat as bh
from betahat.design import cell_table
from betahat.estimators.panel import equations

TERMS = [
    ["worker"],
    ["worker", "year"],
    ["firm", "worker"],
    ["worker", "firm", "year"],
    ["worker", "firm", "industry"],
    ["worker", "year", "industry^year"],
    ["year", "age", "cohort"],
    ["worker", "firm", "year", "age"],
]


def absorbed(table, terms, **options):
    return bh.fit(f"y ~ x + price | {' + '.join(terms)}", table, **options)


def assert_as_dummies(table, terms, weights=None, rtol=1e-10):
    fit, used = absorbed(table, terms, weights=weights), without_singletons(table, terms)
    b, bread, _, e, _, df = by_dummies(used, ["x", "price"], terms, weights)
    assert (fit.statistics.nobs, fit.statistics.df_resid) == (len(used), df)
    assert_allclose(fit.coefficients["estimate"], b, rtol=rtol)
    assert_allclose(
        fit.coefficients["std_error"], np.sqrt(bread.diagonal() * (e @ e) / df), rtol=rtol
    )
    root = np.sqrt(used[weights].to_numpy()) if weights else 1.0
    assert_allclose(fit.residuals.to_numpy() * root, e, atol=10 * rtol)
    assert_allclose(fit.predict(used)["prediction"], fit.fitted, atol=10 * rtol)
    return fit


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    terms=st.sampled_from(TERMS),
    islands=st.integers(1, 4),
    moving=st.sampled_from([0.0, 0.05, 0.5]),
    kept=st.sampled_from([0.6, 1.0]),
    weights=st.sampled_from([None, "w"]),
)
def test_absorbed_effects_are_dummies(seed, terms, islands, moving, kept, weights):
    assert_as_dummies(panel(seed, 60, islands=islands, moving=moving, kept=kept), terms, weights)


@pytest.mark.parametrize("solver", ["factored", "iterated", "unformed"])
@pytest.mark.parametrize("terms", TERMS[2:], ids="+".join)
def test_every_solver_gives_the_same(solver, terms, monkeypatch):
    monkeypatch.setattr(equations, "DENSE_LEVELS", 0)
    if solver == "iterated":
        monkeypatch.setattr(equations, "factoring_work", lambda _: 1e15)
    if solver == "unformed":
        monkeypatch.setattr(equations.NormalEquations, "_forming_work", 1e15)
    assert_as_dummies(panel(5, 250, firms=40, islands=3, moving=0.15), terms, "w")


@pytest.mark.parametrize("forming", [0.0, 1e15])
def test_a_few_repeated_cells_need_no_adding_up(forming, monkeypatch):
    monkeypatch.setattr(equations, "DENSE_LEVELS", 0)
    monkeypatch.setattr(equations.NormalEquations, "_forming_work", forming)
    table = panel(5, 300, kept=1.0)
    firms = np.random.default_rng(0).integers(120, size=len(table))
    assert_as_dummies(table.with_columns(firm=firms), ["worker", "firm", "year"], "w")


def test_an_unconverged_fit_is_refused(monkeypatch):
    monkeypatch.setattr(equations.NormalEquations, "_forming_work", 1e15)
    monkeypatch.setattr(equations, "_MOST_STEPS", 3)
    with pytest.raises(bh.BetahatError, match="could not be solved to full precision"):
        absorbed(panel(5, 250, firms=40, moving=0.15), ["worker", "firm"])


def test_a_long_chain_of_firms_keeps_its_digits():
    """Each worker links one firm to the next, and y is exactly 2x plus effects and a contrast."""
    worker = np.repeat(np.arange(3000), 4)
    firm, random = worker + np.tile([0, 0, 1, 1], 3000), np.random.default_rng(0)
    contrast = np.tile([1.0, -1.0, 0.0, 0.0], 3000)
    x = np.tile([0.0, 0.0, 1.0, -1.0], 3000) + random.integers(1000, size=3001)[firm]
    table = {"y": 2 * x + firm * 3.0 - worker + contrast, "x": x, "worker": worker, "firm": firm}
    fit = bh.fit("y ~ x | worker + firm", pl.DataFrame(table))
    assert fit.statistics.df_resid == 12_000 - 6000 - 1
    assert_allclose(fit.coefficients["estimate"], 2, rtol=1e-13)
    assert_allclose(fit.residuals, contrast, atol=1e-9)


def test_large_means_and_effects_cost_no_digits():
    table = panel(1).with_columns((pl.col("x", "y") * 1024).round())
    moved = table.with_columns(pl.col("x", "y") + 2.0**40 + pl.col("worker") * 2.0**20)
    expected, found = (absorbed(t, ["worker", "firm"]).coefficients for t in (table, moved))
    # A swept value is rounded to about 1e-7 before the second factor's effect is taken from it.
    assert_allclose(found["estimate"], expected["estimate"], rtol=1e-10)


@pytest.mark.parametrize("kind", ["HC1", "HC2", "HC3"])
def test_robust_errors_and_leverages_are_those_of_the_dummies(kind):
    terms = ["worker", "firm", "year"]
    table = without_singletons(panel(2, islands=2), terms)
    fit = absorbed(table, terms, vcov=kind, weights="w")
    _, bread, x, e, leverage, df = by_dummies(table, ["x", "price"], terms, "w")
    room = np.where(leverage > 1 - 1e-9, np.inf, 1 - leverage)
    squares = e**2 * {"HC1": len(e) / df, "HC2": 1 / room, "HC3": 1 / room**2}[kind]
    errors = np.sqrt((bread @ (x.T * squares) @ x @ bread).diagonal())
    assert_allclose(fit.coefficients["std_error"], errors, rtol=1e-10)
    assert_allclose(fit.influence()["leverage"], leverage, rtol=1e-10)


@pytest.mark.parametrize(
    ("terms", "cluster", "nested"),
    [
        (["worker", "year"], "worker", ["worker"]),
        (["worker", "year"], "cohort", ["worker"]),
        (["worker", "year"], "firm", []),
        (["firm", "industry^year", "worker"], "industry", ["firm", "industry^year"]),
    ],
)
def test_effects_within_clusters_cost_no_degree_of_freedom(terms, cluster, nested):
    table = without_singletons(panel(3, 80), terms)
    _, bread, x, e, _, df = by_dummies(table, ["x", "price"], terms)
    scores = dummies(table, [cluster])[:, 1:].T @ (x * e[:, None])
    df += basis(dummies(table, nested)).shape[1] - 1
    factor = len(scores) / (len(scores) - 1) * (len(e) - 1) / df
    errors = np.sqrt(factor * (bread @ scores.T @ scores @ bread).diagonal())
    found = absorbed(table, terms, cluster=cluster).coefficients["std_error"]
    assert_allclose(found, errors, rtol=1e-10)


@pytest.mark.parametrize("terms", TERMS[1:6], ids="+".join)
def test_poisson_is_poisson_with_dummies(terms):
    table = panel(4, 60, islands=2)
    formula = f"visits ~ x + price + offset(log(w)) | {' + '.join(terms)}"
    fit = bh.fit(formula, table, family="poisson")
    used = table[fit.rows_used]
    x = np.hstack([used.select("x", "price").to_numpy(), basis(dummies(used, terms))])
    family, exposure = sm.families.Poisson(), used["w"].to_numpy()
    expected = sm.GLM(used["visits"].to_numpy(), x, family, exposure=exposure).fit(tol=1e-14)
    assert_allclose(fit.coefficients["estimate"], expected.params[:2], rtol=1e-9)
    # statsmodels takes its errors from before its last step.
    assert_allclose(fit.coefficients["std_error"], expected.bse[:2], rtol=1e-7)
    found = fit.statistics
    assert_allclose([found.deviance, found.aic], [expected.deviance, expected.aic], rtol=1e-10)


def test_wide_factors_and_products_among_the_predictors():
    table = panel(6, 150, firms=40, kept=1.0)
    fit = bh.fit("y ~ x * kind + firm | worker + year", table, cluster="worker")
    expected = bh.fit("y ~ C(worker) + C(year) + x * kind + firm", table).coefficients
    both = fit.coefficients.join(expected, on="term")
    assert len(both) == len(fit.coefficients) > 40
    assert_allclose(both["estimate"], both["estimate_right"], rtol=1e-9)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_pooled_cells_and_scattered_levels_change_nothing(family, small_blocks, monkeypatch):
    table = pl.concat([panel(seed, 40) for seed in range(6)]).sample(
        fraction=1, shuffle=True, seed=1
    )
    table = pl.concat([table, table[:1].with_columns(pl.col("worker") + 1)])
    options = {"family": family, "weights": "w", "cluster": "cohort"}
    expected = bh.fit("visits ~ x | worker + firm", table, **options)
    monkeypatch.setattr(cell_table, "_HELD_NUMBERS", 500)
    found = bh.fit("visits ~ x | worker + firm", small_blocks(table, 25), **options)
    assert found.statistics.nobs == expected.statistics.nobs < len(table)
    for name in ("estimate", "std_error"):
        assert_allclose(found.coefficients[name], expected.coefficients[name], rtol=1e-11)


@pytest.mark.parametrize("scale", [7919, 2**44 + 1, 0.37, -1e-200])
def test_levels_that_lie_far_apart_are_found(scale):
    table = panel(3, 600)
    far = table.with_columns(pl.col("worker") * scale)
    expected, found = (absorbed(t, ["worker", "year"], cluster="worker") for t in (table, far))
    assert_allclose(found.coefficients["std_error"], expected.coefficients["std_error"], rtol=1e-11)
    unseen = far[found.rows_used[:2]].with_columns(
        pl.col("worker") + pl.Series([0, 601 * scale], strict=False)
    )
    assert found.predict(unseen)["prediction"].is_null().to_list() == [False, True]


@pytest.mark.parametrize("seed", range(4))
def test_counts_from_zero_to_billions_solve_the_likelihood_equations(seed):
    random = np.random.default_rng(seed)
    a, b, x = (
        random.integers(200, size=1200),
        random.integers(40, size=1200),
        random.standard_t(3, 1200),
    )
    own = random.normal(size=200)[a] * 2 + random.normal(size=40)[b]
    y = random.poisson(np.exp(np.clip(2 * x + own, -50, 25)) * random.exponential(size=1200))
    table = pl.DataFrame({"y": y, "x": x, "own": own, "a": a, "b": b})
    fit = bh.fit("y ~ x + own | a + b", table, family="poisson")
    used = table[fit.rows_used]
    columns = np.column_stack([used["x"], dummies(used, ["a", "b"])])
    assert fit.coefficients["estimate"].is_null().to_list() == [False, True]
    assert_allclose(fit.fitted.to_numpy() @ columns, used["y"].to_numpy() @ columns, rtol=1e-8)


def test_poisson_recovers_from_a_first_step_that_overshoots():
    """A zero far out along x has little weight at the start, where the slope looks steep."""
    table = panel(8, 40, kept=1.0).with_columns(visits=(pl.col("x") * 2).exp().round() + 1)
    table = pl.concat([table, table[:1].with_columns(x=600.0, visits=0.0)])
    expected = bh.fit("visits ~ x + C(year)", table, family="poisson").coefficients[1]
    found = bh.fit("visits ~ x | year", table, family="poisson").coefficients
    for name in ("estimate", "std_error"):
        assert_allclose(found[name], expected[name], rtol=1e-9)


@pytest.mark.parametrize("terms", [["firm"], ["firm", "year"]], ids="+".join)
@pytest.mark.parametrize(("years", "wrong"), [(2, [0]), (3, [0]), (4, [0, 1]), (4, [0, 4])])
def test_influential_rows_move_the_slope_as_a_refit_with_dummies_does(terms, years, wrong):
    random, n = np.random.default_rng(0), 30 * years
    x, w = random.normal(size=n), random.uniform(0.5, 2, n)
    y = x + random.normal(size=n)
    x[wrong], y[wrong], w[wrong] = 4, -20, 1
    firm, year = np.divmod(np.arange(n), years)
    table = pl.DataFrame({"y": y, "x": x, "w": w, "firm": firm, "year": year})
    design = np.column_stack(
        [x, np.eye(30)[firm], *([np.eye(years)[year, 1:]] if "year" in terms else [])]
    )

    def without(rows):
        kept = np.delete(np.arange(n), np.array(rows, dtype=int) - 1)
        return sm.WLS(y[kept], design[kept], w[kept]).fit()

    check = bh.fit(f"y ~ x | {' + '.join(terms)}", table, weights="w").check().checks["influence"]
    whole, largest = without([]), check.details["largest_shift"]
    moved = without(largest["rows"]).params[0] - whole.params[0]
    assert largest["shifts"]["x"] == pytest.approx(moved / whole.bse[0], rel=1e-9)
    rest = without(check.details["influential"])
    error = whole.bse[0] * np.sqrt(rest.scale / whole.scale)
    assert check.effect == pytest.approx(abs(rest.params[0] - whole.params[0]) / error, rel=1e-9)


@pytest.mark.parametrize("terms", [["worker"], ["worker", "year"]], ids=str)
@pytest.mark.parametrize("moving", [0.9, 0.1])
def test_poisson_with_a_wide_factor_beside_the_effects(terms, moving):
    table = panel(3, 150, firms=40, years=12, moving=moving).with_columns(pl.col("visits") + 1)
    formula = f"visits ~ x + firm | {' + '.join(terms)}"
    fit = bh.fit(formula, table, family="poisson", vcov="HC0")
    matrix = np.hstack([table["x"].to_numpy()[:, None], basis(dummies(table, ["firm", *terms]))])
    model = sm.GLM(table["visits"].to_numpy(), matrix, sm.families.Poisson())
    expected = model.fit(tol=1e-11, cov_type="HC0")
    found = *fit.coefficients["estimate", "std_error"].row(0), fit.statistics.deviance
    assert_allclose(found, [expected.params[0], expected.bse[0], expected.deviance], rtol=1e-9)
