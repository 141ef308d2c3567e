"""What a model with bars says, predicts and refuses."""

import json
import math

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from panel.panels import basis, by_dummies, dummies, panel, without_singletons

import betahat as bh

TABLE = panel(0, 40, kept=1.0)


def notes(result):
    return {note.code: note.message for note in result.notes}


def test_singletons_are_dropped_until_none_is_left():
    chain = TABLE[:3].with_columns(worker=pl.Series([1, 2, 2]), firm=pl.Series(["p", "p", "f0"]))
    fit = bh.fit("y ~ x | worker + firm", pl.concat([chain, TABLE]))
    assert notes(fit)["singletons"].startswith("3 rows")
    assert fit.rows_used.tolist() == list(range(3, len(TABLE) + 3))


def test_absorbed_and_repeated_predictors_are_named():
    table = TABLE.with_columns(fixed=pl.col("cohort") * 0.1, twin=pl.col("x") + pl.col("year") / 3)
    fit = bh.fit("y ~ x + fixed + age + twin | worker + year", table)
    assert fit.coefficients["estimate"].is_null().to_list() == [False, True, True, True]
    assert notes(fit)["absorbed"].startswith("fixed, age have no coefficients")
    assert notes(fit)["aliased"].startswith("twin repeats x")
    changed = pl.concat([table[:1], table[:1].with_columns(pl.col("fixed") + 1)])
    assert fit.predict(changed)["flag"].to_list()[:2] == [None, "inestimable"]


def test_a_perfect_fit_is_seen_through_the_effects():
    table = TABLE.with_columns(y=pl.col("x") * 0.3 + pl.col("worker") * 1.7 + pl.col("year"))
    assert "perfect_fit" in notes(bh.fit("y ~ x | worker + year", table))


def test_only_known_and_connected_levels_are_predicted(tmp_path):
    table = panel(1, 40, islands=2, kept=1.0)
    fit = bh.load(bh.fit("y ~ x | worker + firm", table).save(tmp_path / "model.json"))
    new = {"x": [0.0] * 4, "worker": [1000, 1000, 5, None], "firm": ["f1", "f7", "f1", "f1"]}
    found = fit.forecast(pl.DataFrame(new))
    flags = fit.predict(pl.DataFrame(new))["flag"].to_list()
    assert flags == [None, "inestimable", "unseen_level", "missing"]
    assert "worker = 5" in notes(found)["unseen_level"]
    assert "no_interval" in notes(found)


def test_the_effects_and_slopes_add_up_to_the_fitted_values(cli, tmp_path):
    formula = "y ~ x | year + worker + kind^industry"
    fit = bh.fit(formula, TABLE)
    effect = {(term, level): value for term, level, value, _ in fit.group_effects().rows()}
    slope = fit.coefficients["estimate"][0]
    expected = [
        slope * x
        + effect["year", str(t)]
        + effect["worker", str(i)]
        + effect["kind^industry", f"{k}^{j}"]
        for x, t, i, k, j in TABLE.select("x", "year", "worker", "kind", "industry").rows()
    ]
    assert_allclose(fit.fitted, expected, atol=1e-11)
    assert effect["worker", "1000"] == 0
    TABLE.write_csv(data := tmp_path / "panel.csv")
    status, printed, _ = cli("group-effects", data, formula, "-o", tmp_path / "out.csv", "--json")
    assert (status, len(json.loads(printed)["effects"])) == (0, len(effect))
    assert len(pl.read_csv(tmp_path / "out.csv")) == len(effect)


def test_adjusted_means_are_those_of_the_dummies_in_a_balanced_panel():
    found = bh.fit("y ~ x + kind | worker + year", TABLE).means("kind")
    expected = bh.fit("y ~ x + kind + C(worker) + C(year)", TABLE).means("kind")
    for name in ("estimate", "std_error"):
        assert_allclose(found[name], expected[name], rtol=1e-10)


@pytest.mark.parametrize("absorbed", ["cohort", "C(cohort)", "C(cohort) * I(cohort % 2)"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_a_term_that_the_effects_absorb_changes_no_adjusted_mean(absorbed, weights):
    found = bh.fit(f"y ~ x + kind + {absorbed} | worker", TABLE, weights=weights)
    expected = bh.fit("y ~ x + kind | worker", TABLE, weights=weights).means("kind")
    for name in ("estimate", "std_error"):
        assert_allclose(found.means("kind")[name], expected[name], rtol=1e-10)
    with pytest.raises(bh.BetahatError, match="part of the absorbed effects"):
        found.means("cohort")


@pytest.mark.parametrize("trend", ["t:C(worker)", "t:C(cohort)", "t:cohort", "t * cohort * odd"])
@pytest.mark.parametrize("origin", [0, 2000])
def test_adjusted_means_average_absorbed_moderators_over_the_rows(trend, origin):
    table = TABLE.with_columns(t=pl.col("z") + origin, odd=(pl.col("worker") % 2).cast(pl.String))
    table = table.filter((pl.col("worker") % 3 > 0) | (pl.col("year") % 3 > 0))
    fit = bh.fit(f"y ~ kind + t + {trend} | worker", table, weights="w")
    each = (table.with_columns(kind=pl.lit(k), t=pl.col("t").mean()) for k in ("a", "b"))
    expected = [np.average(fit.predict(own)["prediction"], weights=table["w"]) for own in each]
    assert_allclose(fit.means("kind")["estimate"][:2], expected, rtol=1e-9)


def test_poisson_sets_aside_groups_of_zeros_and_separated_rows():
    zeros = pl.when(pl.col("worker") == 1000).then(0).otherwise(pl.col("visits") + 1)
    table = TABLE.with_columns(visits=zeros, closed=(pl.int_range(pl.len()) % 50 == 17) * 1.0)
    table = table.with_columns(visits=pl.col("visits") * (1 - pl.col("closed")))
    fit = bh.fit("visits ~ x + closed | worker + year", table, family="poisson")
    assert "levels: 1; rows: 5" in notes(fit)["zero_groups"]
    assert notes(fit)["separation"].startswith("4 rows")
    limit = bh.fit(
        "visits ~ x + C(worker) + C(year)", table.filter(pl.col("visits") > 0), family="poisson"
    )
    slope = pytest.approx(limit.coefficients["estimate"][1], rel=1e-10)
    assert fit.coefficients["estimate"].to_list() == [slope, None]


@pytest.mark.parametrize(
    ("level", "unbounded"), [("c", ["kind[T.c]"]), ("a", ["kind[T.b]", "kind[T.c]"])]
)
def test_poisson_has_no_estimate_or_test_that_rests_on_separated_rows(level, unbounded, tmp_path):
    table = TABLE.with_columns(visits=(pl.col("visits") + 1) * (pl.col("kind") != level))
    fit = bh.fit("visits ~ x + kind | year", table, family="poisson")
    assert {"absorbed", "aliased"}.isdisjoint(notes(fit))
    assert fit.statistics.df_resid == (table["kind"] != level).sum() - 2 - table["year"].n_unique()
    for each in (fit, bh.load(fit.save(tmp_path / "model.json"))):
        assert each.coefficients.filter(pl.col("estimate").is_null())["term"].to_list() == unbounded
        assert each.anova()["p_value"].is_null().to_list() == [False, True]
        with pytest.raises(bh.BetahatError, match="no Wald test"):
            each.test("kind")


def test_poisson_tells_separated_columns_from_absorbed_and_aliased_ones():
    closed = pl.int_range(pl.len()) % 13 == 5
    table = TABLE.with_columns(closed=1.0 * closed, visits=(pl.col("visits") + 1) * ~closed)
    formula = "visits ~ x + I(2 * x) + closed + cohort + age | worker + year"
    fit = bh.fit(formula, table, family="poisson")
    about = {note.code: note.about for note in fit.notes}
    assert (about["separation"], about["absorbed"]) == (("closed",), ("cohort", "age"))
    assert about["aliased"] == ("I(2 * x)",)
    rest = table.filter(pl.col("closed") == 0)
    matrix = np.hstack([rest["x"].to_numpy()[:, None], basis(dummies(rest, ["worker", "year"]))])
    expected = sm.GLM(rest["visits"].to_numpy(), matrix, sm.families.Poisson()).fit(tol=1e-11)
    assert_allclose(fit.coefficients["estimate"][0], expected.params[0], rtol=1e-9)


def test_dummies_that_are_also_the_clusters_point_to_the_bar():
    fit = bh.fit("y ~ x + C(worker) + C(year)", TABLE, cluster="worker")
    assert "y ~ x + C(year) | worker" in notes(fit)["absorb_instead"]
    assert "absorb_instead" not in notes(bh.fit("y ~ x + C(worker)", TABLE))


def test_compared_models_lose_each_other_s_singletons():
    table = pl.concat([TABLE, TABLE[:1].with_columns(pl.col("worker") + 1)])
    found = bh.compare(["y ~ x", "y ~ x | worker", "+ price"], table, folds=2)
    assert "set_aside" in notes(found)
    t = bh.fit("y ~ x + price | worker", table).coefficients["t_value"][1]
    tests = [model["f_change"] for model in found.to_dict()["models"]]
    assert tests == [None, None, pytest.approx(t**2)]


def test_a_dot_leaves_out_what_follows_the_bars():
    table = TABLE.select("y", "x", "worker", "price", "z")
    fit = bh.fit("y ~ . | worker | price ~ z", table)
    assert fit.coefficients["term"].to_list() == ["x", "price"]


@pytest.mark.parametrize(
    ("formula", "options", "said"),
    [
        ("y ~ x + price | x + z", {}, "For instruments, write"),
        ("y ~ price | z", {}, "has a level of z to itself"),
        ("y ~ 1 | worker", {}, "no predictor"),
        ("y ~ cohort | worker", {}, "absorb all the variation of cohort"),
        ("y ~ x | worker | year", {}, "for absorbed effects"),
        ("y ~ x | worker * year", {}, "each get an intercept"),
        ("y ~ x | price ~ z | worker", {}, "for both"),
        ("y ~ x ~ z", {}, "for instruments"),
        ("y ~ price | price ~ z", {}, "is instrumented"),
        ("y ~ x | price ~ x", {}, "too few instruments"),
        ("y ~ x | worker | price ~ cohort", {}, "cohort does not count"),
        ("y ~ x | price ~ z", {"vcov": "HC3"}, "not available"),
        ("visits ~ x | worker", {"family": "negbin"}, "write the factor as C"),
        ("visits ~ x | price ~ z", {"family": "poisson"}, "only for least squares"),
        ("y ~ x | worker", {"family": "poisson"}, "negative"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, said):
    with pytest.raises(bh.BetahatError, match=said):
        bh.fit(formula, TABLE, **options)


def test_an_instrument_at_right_angles_identifies_nothing():
    z, price = np.tile([1.0, -1, 1, -1], 10), np.tile([1.0, 1, -1, -1], 10)
    with pytest.raises(bh.BetahatError, match="do not identify price"):
        bh.fit("y ~ 1 | price ~ z", pl.DataFrame({"y": np.arange(40.0), "z": z, "price": price}))


def test_checks_that_absorbed_effects_rule_out_are_listed_as_skipped():
    checks = bh.fit("y ~ x | worker", TABLE).check().checks
    for name in ("nonlinearity", "autocorrelation"):
        assert checks[name].verdict == "skipped"
        assert "fixed effects" in str(checks[name].message)


def test_a_nearly_singular_covariance_does_not_hide_weak_instruments():
    """The instruments are noise. The effective F is π'Z'Zπ over the trace of V Z'Z."""
    for seed in (30, 45, 92):
        random = np.random.default_rng(seed)
        table = pl.DataFrame(random.normal(size=(500, 4)), ["y", "m", "z1", "z2"])
        table = table.with_columns(firm=np.arange(500) // 10, year=np.arange(500) % 10)
        fit = bh.fit("y ~ 1 | m ~ z1 + z2", table, cluster=["firm", "year"])
        [stage] = fit.to_dict()["first_stage"]
        assert stage["f_value"] > 10
        assert "weak_instruments" in [note.code for note in fit.notes]
    first = sm.OLS(table["m"].to_numpy(), sm.add_constant(z := table["z1", "z2"].to_numpy()))
    first, spread = first.fit(cov_type="HC1"), np.cov(z.T)
    expected = first.params[1:] @ spread @ first.params[1:]
    expected /= np.trace(first.cov_params()[1:, 1:] @ spread)
    [stage] = bh.fit("y ~ 1 | m ~ z1 + z2", table, vcov="HC1").to_dict()["first_stage"]
    assert_allclose(stage["effective_f_value"], expected, rtol=1e-10)


@pytest.mark.parametrize("vcov", ["classical", "HC1"])
def test_one_residual_degree_of_freedom_leaves_no_test_of_endogeneity(vcov):
    y, price, z = TABLE[:3].select("y", "price", "z").to_numpy().T
    fit = bh.fit("y ~ 1 | price ~ z", TABLE[:3], vcov=vcov)
    slope = np.cov(z, y)[0, 1] / np.cov(z, price)[0, 1]
    assert_allclose(fit.coefficients["estimate"][1], slope, rtol=1e-10)
    assert fit.to_dict()["endogeneity"]["p_value"] is None
    assert "Wu-Hausman" in str(fit)


def test_a_search_says_so_if_a_fold_can_score_no_term():
    table = panel(0, 4, years=4, kept=1.0)
    formula = "visits ~ x + z + other | worker + year"
    found = bh.select(formula, table, family="poisson", criterion="cv", folds=3)
    assert "could score none of the terms" in notes(found)["not_validated"]


SPARSE = panel(3, 90, years=4, kept=0.62)
PAIRED = without_singletons(SPARSE, ["worker"])


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ x | worker", {"standardize": True}), ("y ~ scale(x) | worker", {})],
)
def test_spreads_are_those_of_the_rows_that_are_fitted(formula, options):
    slope = by_dummies(PAIRED, ["x"], ["worker"])[0][0]
    fit = bh.fit(formula, SPARSE, **options)
    assert_allclose(fit.coefficients["estimate"], [slope * PAIRED["x"].std()], rtol=1e-10)
    assert notes(fit)["singletons"].startswith(f"{len(SPARSE) - len(PAIRED)} rows")


def test_a_singleton_beyond_the_knots_changes_no_curve():
    far = TABLE[:1].with_columns(pl.col("worker") + 1, x=1e3, kind=pl.lit("d"))
    formula = "y ~ bs(x, df=5) + kind | worker | price ~ z"
    fits = [bh.fit(formula, table) for table in (pl.concat([far, TABLE]), TABLE)]
    assert_allclose(*(fit.coefficients["estimate"].drop_nulls() for fit in fits), rtol=1e-9)


@pytest.mark.parametrize("scheme", [{"folds": 3}, {"holdout": 0.2}])
def test_a_search_holds_out_the_rows_that_validation_does(scheme, tmp_path):
    formula = "y ~ x + price | worker"
    search = bh.select(formula, SPARSE, keep=["x", "price"], stability=2, **scheme)
    found = search.holdout or search.cross_validation
    assert found["n_test"] == math.ceil(len(PAIRED) * scheme.get("holdout", 1))
    assert_allclose(found["rmse"], bh.validate(formula, SPARSE, **scheme).to_dict()["rmse"])
    loaded = bh.load(search.fit.save(tmp_path / "model.json"), SPARSE)
    assert loaded.rows_used.tolist() == search.fit.rows_used.tolist()


def test_the_chosen_fit_has_the_aic_of_the_dummies():
    search = bh.select("y ~ x + price | worker", SPARSE)
    matrix = np.hstack([PAIRED["x", "price"].to_numpy(), dummies(PAIRED, ["worker"])[:, 1:]])
    expected = sm.OLS(PAIRED["y"].to_numpy(), matrix).fit().aic
    assert_allclose([search.fit.statistics.aic, search.steps["score"][-1]], expected, rtol=1e-10)
    assert "singletons" in notes(search)


@pytest.mark.parametrize(("added", "df"), [("C(closed)", 1), ("kind", 3)])
def test_a_comparison_keeps_the_rows_that_one_model_separates(added, df):
    """Worker 1000 is left with one row, which its effect then fits exactly."""
    row = pl.int_range(pl.len())
    closed = (row % 13 == 5) | (row < 4)
    table = TABLE.with_columns(
        closed=closed,
        kind=pl.when(closed).then(pl.lit("shut")).otherwise("kind"),
        visits=(pl.col("visits") + 1) * ~closed,
    )
    matrix = np.hstack([table["x"].to_numpy()[:, None], dummies(table, ["worker"])[:, 1:]])
    further = dummies(table, [added.strip("C()")])[:, 2:]
    small, large = (
        sm.GLM(table["visits"].to_numpy(), each, sm.families.Poisson()).fit(tol=1e-11)
        for each in (matrix, np.hstack([matrix, further]))
    )
    formulas = ["visits ~ x | worker", f"visits ~ x + {added} | worker"]
    for order in (formulas, formulas[::-1]):
        found = bh.compare(order, table, family="poisson")
        last = found.to_dict()["models"][1]
        gain, own = small.deviance - large.deviance, large if order == formulas else small
        assert_allclose([last["chi_square"], last["chi_square_df"]], [gain, df], rtol=1e-9)
        assert_allclose([last["aic"], last["bic"]], [own.aic, own.bic_llf], rtol=1e-9)
        assert "separated_rows" in notes(found)
        assert "predicts" not in str(found)
    robust = bh.compare(formulas, table, family="poisson", cluster="worker")
    assert robust.to_dict()["models"][1]["chi_square"] is None


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        ("y ~ x + x:C(cohort) | worker", "cohort"),
        ("y ~ x + x:cohort | worker", "cohort"),
        ("y ~ x + x:kind | worker + kind", "kind"),
        ("y ~ x + x:age | worker + year", "age"),
        ("y ~ x + I(age**2) | worker + year | price ~ z", "age"),
    ],
)
def test_an_absorbed_variable_has_no_effect_of_its_own(formula, name):
    fit = bh.fit(formula, TABLE, weights="w")
    is_number = name in ("age", "cohort") and "C(" not in formula
    for ask in (fit.means, *[fit.slopes] * is_number):
        with pytest.raises(bh.BetahatError, match="part of the absorbed effects"):
            ask(name)
    found = fit.marginal_effects()
    pairs = zip(found["term"], found["estimate"], strict=True)
    assert all(np.isnan(estimate or np.nan) == (name in term) for term, estimate in pairs)
    assert "part of the absorbed effects" in notes(found)["inestimable"]


def test_an_absorbed_variable_still_moderates():
    table = TABLE.with_columns(v=pl.col("cohort") % 2).with_columns(xv=pl.col("x") * pl.col("v"))
    b = by_dummies(table, ["x", "xv"], ["worker"])[0]
    fit = bh.fit("y ~ x + x:v | worker", table)
    assert_allclose(fit.slopes("x", by="v")["estimate"], b.cumsum(), rtol=1e-9)
    means = fit.means("x", by="v", at={"x": [1, 0]}).to_dict()
    assert {row["estimate"] for row in means["means"]} == {None}
    assert_allclose([row["estimate"] for row in means["pairs"]], b.cumsum(), rtol=1e-10)
    # Under other effects v varies, and the formula says that it acts through x alone.
    b = by_dummies(table, ["x", "xv"], ["year"])[0]
    found = bh.fit("y ~ x + x:v | year", table).marginal_effects()
    assert_allclose(found["estimate"][1], b[1] * table["x"].mean(), rtol=1e-10)


def test_a_search_does_not_take_a_separating_term_for_an_idle_one():
    closed = pl.int_range(pl.len()) % 13 == 5
    table = TABLE.with_columns(closed=closed, visits=(pl.col("visits") + 1) * ~closed)
    with pytest.raises(bh.BetahatError, match=r"closed.*separates"):
        bh.select("visits ~ x + closed | worker", table, family="poisson", criterion="cv")
    with pytest.raises(bh.BetahatError, match=r"closed.*separate rows"):
        bh.fit("visits ~ closed | worker", table, family="poisson")


@pytest.mark.parametrize("search", [{}, {"keep": "x"}, {"method": "best"}], ids=str)
@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize("weights", [{}, {"weights": "size", "vcov": "HC1"}], ids=str)
def test_a_search_scores_a_separating_term_as_dummies_would(search, criterion, weights):
    """Worker 1000 is left with one row, which its effect then fits exactly."""
    row = pl.int_range(pl.len())
    closed = (row % 13 == 5) | (row < 4)
    visits = (pl.col("visits") + 1) * ~closed
    table = TABLE.with_columns(closed=closed, visits=visits, size=100 + 50 * closed + row % 7)
    matrix = np.hstack([table["x", "closed"].to_numpy(), dummies(table, ["worker"])[:, 1:]])
    size = (table["size"] / table["size"].mean()).to_numpy() if weights else None
    expected = sm.GLM(table["visits"].to_numpy(), matrix, sm.families.Poisson(), var_weights=size)
    expected = expected.fit(tol=1e-11)
    options = {"family": "poisson", "criterion": criterion, "folds": 2, **search, **weights}
    found = bh.select("visits ~ x + C(closed) | worker", table, **options)
    score = expected.aic if criterion == "aic" else expected.bic_llf
    assert_allclose(found.steps["score"][-1], score, rtol=1e-9)
    assert "not_validated" not in notes(found)


def test_refusals_fit_the_case():
    table = TABLE.with_columns(treated=pl.col("worker") % 2, post=pl.col("year") % 2)
    with pytest.raises(bh.BetahatError, match="read the interaction's coefficient"):
        bh.fit("y ~ treated:post | worker + year", table).slopes("post", by="treated")
    with pytest.raises(bh.BetahatError, match=r"^x is .* or from the same columns"):
        bh.fit("y ~ x | I(x**2) ~ price", table)


def test_a_held_out_row_that_alone_connects_its_levels_is_counted_as_unpredicted():
    # Two squares of workers and firms, and last the one row that joins them.
    worker, firm = [0, 0, 1, 1, 2, 2, 3, 3] * 2 + [0], [0, 1, 0, 1, 2, 3, 2, 3] * 2 + [2]
    data = {"y": TABLE["y"][:17], "x": TABLE["x"][:17], "worker": worker, "firm": firm}
    found = bh.compare(["y ~ x | worker + firm"] * 2, pl.DataFrame(data), folds="loo")
    assert "worker + firm that the training rows do not connect (1)" in str(notes(found))
    assert "연결되지" in found.summary("ko")
