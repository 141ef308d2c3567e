"""Separated rows are found exactly, and the other coefficients are those of the other rows."""

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from statsmodels.api import families

import betahat as bh


def separation(fit):
    return next((note for note in fit.notes if note.code == "separation"), None)


def assert_limits(fit, others, terms):
    for key in ("estimate", "std_error"):
        found, expected = (
            f.coefficients.filter(pl.col("term").is_in(terms)) for f in (fit, others)
        )
        assert_allclose(found[key], expected[key], rtol=1e-10)
    assert_allclose(fit.statistics.deviance, others.statistics.deviance, rtol=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {"family": "binomial"},
        {"family": "binomial", "link": "probit", "vcov": "HC0"},
        {"family": "binomial", "link": "cloglog", "weights": "w"},
        {"family": "poisson"},
        {"family": "negbin"},
    ],
    ids=lambda options: "-".join(options.values()),
)
@pytest.mark.parametrize("level", ["a", "c"])
def test_a_level_without_events_has_no_estimate(table, options, level):
    response = "yes" if options["family"] == "binomial" else "count"
    data = table.with_columns(y=pl.when(pl.col("g") == level).then(0).otherwise(response))
    fit = bh.fit("y ~ x + g", data, **options)
    assert_limits(fit, bh.fit("y ~ x + g", data.filter(pl.col("g") != level), **options), ["x"])
    # Without its reference, no level can be compared with anything.
    unbounded = ("Intercept", "g[T.b]", "g[T.c]") if level == "a" else ("g[T.c]",)
    assert separation(fit).about == unbounded
    assert tuple(fit.coefficients.filter(pl.col("estimate").is_null())["term"]) == unbounded
    assert ("firth" in separation(fit).message) == (response == "yes")
    assert "aliased" not in [note.code for note in fit.notes]
    assert (fit.statistics.nobs, fit.statistics.df_resid) == (160, 156)
    assert (fit.fitted.filter(data["g"] == level) == 0).all()


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-9, 0), (1e9, 0), (60, 1.7e9)])
def test_ties_on_a_threshold_are_the_rows_that_remain(table, unit, origin):
    dose = pl.col("w") - 2
    y = pl.when(dose == 0).then("yes").otherwise((dose > 0).cast(int))
    data = table.with_columns(y=y, dose=dose * unit + origin)
    fit = bh.fit("y ~ dose + x", data, family="binomial")
    assert_limits(fit, bh.fit("y ~ x", data.filter(w=2), family="binomial"), ["x"])
    assert "dose" in separation(fit).about


def test_a_combination_separates_where_no_column_does(table):
    gap = pl.col("w") - pl.col("site") % 4
    data = table.with_columns(
        v=pl.col("site") % 4, y=pl.when(gap == 1).then("yes").otherwise((gap > 1).cast(int))
    )
    fit = bh.fit("y ~ w + v + x", data, family="binomial")
    assert_limits(fit, bh.fit("y ~ v + x", data.filter(gap == 1), family="binomial"), ["x"])
    assert separation(fit).about == ("Intercept", "w", "v")


def test_complete_separation_is_refused_by_its_column(table):
    data = table.with_columns(y=pl.col("z") > 4)
    with pytest.raises(bh.BetahatError, match=r"perfectly from z,.*firth"):
        bh.fit("y ~ x + z + g", data, family="binomial")
    assert (
        bh.fit("y ~ x + z + g", data, family="binomial", firth=True).coefficients["estimate"][2] > 1
    )


def test_extreme_rows_that_overlap_are_no_separation(table):
    far = pl.DataFrame({"x": [25.0, -25.0], "g": ["d", "d"], "yes": [1, 0]})
    fit = bh.fit("yes ~ x + g", pl.concat([table[far.columns], far]), family="binomial")
    assert separation(fit) is None
    assert fit.coefficients["estimate"].is_finite().all()


@pytest.mark.parametrize("length", [11, 50_000])
def test_streamed_rows_separate_as_held_ones_do(table, small_blocks, length):
    data = pl.concat([table] * (1 if length < 100 else 300))
    fit = bh.fit("rare ~ x + g", small_blocks(data, length), family="binomial")
    assert_limits(
        fit, bh.fit("rare ~ x + g", data.filter(pl.col("g") != "a"), family="binomial"), ["x"]
    )


def test_a_fit_without_separation_never_looks_for_it(table, monkeypatch):
    monkeypatch.delattr("betahat.estimators.glm.maximum.find_separation")
    for family, response in (("binomial", "yes"), ("poisson", "count")):
        assert separation(bh.fit(f"{response} ~ x * g + z", table, family=family)) is None


def separated_rows(x, sides):
    """By one linear program over all rows."""
    n, k = x.shape
    moving, fixed = (x * sides[:, None])[sides != 0], x[sides == 0]
    m = len(moving)
    equal = (np.hstack([fixed, np.zeros((n - m, m))]), np.zeros(n - m)) if m < n else (None, None)
    bounds = [(None, None)] * k + [(0, 1)] * m
    costs, below = np.r_[np.zeros(k), -np.ones(m)], np.hstack([-moving, np.eye(m)])
    found = np.zeros(n, dtype=bool)
    found[sides != 0] = linprog(costs, below, np.zeros(m), *equal, bounds).x[k:] > 0.5
    return found


@pytest.mark.parametrize("seed", range(40))
def test_the_rows_are_those_that_a_linear_program_finds(seed):
    random = np.random.default_rng(seed)
    n, k, is_count = random.integers(12, 60), random.integers(2, 7), seed % 3 == 0
    x = random.integers(-1, 2, (n, k)) * (random.random((n, k)) < random.uniform(0.2, 1))
    x = np.column_stack([np.ones(n), x, random.normal(size=n).round(1)])
    predictor = x @ random.normal(size=k + 2) * (0.8 if is_count else 1.5) - is_count
    y = random.poisson(np.exp(predictor)) if is_count else predictor + random.logistic(size=n) > 0
    expected = separated_rows(x, -1.0 * (y == 0) if is_count else 2.0 * y - 1)
    options = {"family": "poisson"} if is_count else {"family": "binomial"}
    options |= {"link": ("logit", "probit", "cloglog")[seed // 3 % 3]} if not is_count else {}
    rest = x[~expected]
    rank = np.linalg.matrix_rank(rest) if len(rest) else 0
    has_slope = any(
        rank and np.linalg.matrix_rank(np.delete(rest, j, 1)) < rank for j in range(1, k + 2)
    )
    if not has_slope:
        with pytest.raises(bh.BetahatError, match=r"Separation|in all rows"):
            bh.fit(y * 1, x[:, 1:], **options)
        return
    model = bh.fit(y * 1, x[:, 1:], **options).model
    (weights,) = model.reduce(lambda rows: [rows.regressors.weights])
    assert ((weights == 0) == expected).all()


def without_events(table, level):
    return table.with_columns(y=pl.when(pl.col("g") == level).then(0).otherwise("yes"))


def logistic(formula, data, **options):
    return smf.glm(formula, data.to_pandas(), family=families.Binomial()).fit(tol=1e-13, **options)


@pytest.mark.parametrize("errors", [{}, {"vcov": "HC0"}], ids=str)
@pytest.mark.parametrize(("level", "hypothesis"), [("c", "g"), ("a", "g"), ("a", "g[T.b] = x")])
def test_a_hypothesis_that_needs_an_unbounded_coefficient_is_refused(
    table, errors, level, hypothesis
):
    fit = bh.fit("y ~ x + g", without_events(table, level), family="binomial", **errors)
    with pytest.raises(bh.BetahatError, match=r"no Wald test of .*g\[T.*anova.*likelihood ratio"):
        fit.test(hypothesis)


def test_a_finite_difference_of_unbounded_coefficients_is_tested(table):
    data = without_events(table, "a")
    found = bh.fit("y ~ x + g", data, family="binomial").test("g[T.b] = g[T.c]")
    expected = logistic("y ~ x + g", data.filter(pl.col("g") != "a")).pvalues["g[T.c]"]
    assert_allclose(found.p_value, expected, rtol=1e-7)


@pytest.mark.parametrize(("type", "untested"), [(1, ("x", "g")), (2, ("g",)), (3, ("g",))])
def test_robust_tests_leave_out_no_unbounded_coefficient(table, type, untested):
    data = without_events(table, "c")
    fit = bh.fit("y ~ x + g + z", data, family="binomial", vcov="HC0")
    anova = fit.anova(type)
    rows = {row["term"]: row for row in anova.to_dict()["anova"]}
    assert tuple(term for term in rows if rows[term]["p_value"] is None) == untested
    assert {note.code: note.about for note in anova.notes}["no_wald_test"] == untested
    others = logistic("y ~ x + g + z", data.filter(pl.col("g") != "c"), cov_type="HC0")
    assert_allclose(rows["z"]["p_value"], others.pvalues["z"], rtol=1e-7)
    assert np.isnan(fit.statistics.wald_p_value)


def test_a_report_gives_no_joint_test_of_the_levels_that_are_left(table, tmp_path):
    data = table.with_columns(y=pl.when(pl.col("site") == 3).then(0).otherwise("count"))
    fit = bh.fit("y ~ x + C(site)", data, family="poisson", vcov="HC0")
    text = " ".join(fit.report(tmp_path / "report.md").read_text(encoding="utf-8").split())
    assert "no joint test is given" in text
    assert "do not allow an overall test" in text


def left_out_deviance(data):
    """Of `y ~ x + g`, for each row from all others. Every level is either separated or sound."""
    deviances = []
    for i, row in enumerate(data.iter_rows(named=True)):
        training = pl.concat([data[:i], data[i + 1 :]])
        is_constant = pl.col("y").n_unique().over("g") == 1
        separated = training.filter(is_constant)
        if len(own := separated.filter(g=row["g"])):
            p = (own["y"][0] * len(separated) + training["y"].mean()) / (len(separated) + 1)
        else:
            fit = logistic("y ~ x + g", training.filter(~is_constant))
            p = fit.predict(data[i].to_pandas()).item()
        deviances.append(-2 * np.log(p if row["y"] else 1 - p))
    return np.mean(deviances)


@pytest.mark.parametrize(
    "constant",
    [{"a": [0] * 6}, {"d": [1] * 6}, {"a": [1] * 6, "d": [0] * 5}, {"d": [0, 0, 0, 0, 1]}],
    ids=str,
)
def test_separated_rows_are_scored_just_short_of_their_limit(table, constant):
    data = table.filter(pl.col("g") != "a").select("x", "g", y="yes")[:30]
    for level, y in constant.items():
        data = pl.concat([data, pl.DataFrame({"x": table["x"][: len(y)], "g": level, "y": y})])
    options, expected = {"family": "binomial", "folds": len(data)}, left_out_deviance(data)
    compared = bh.compare(["y ~ x", "y ~ x + g"], data, **options)
    before, after = compared.models["deviance"]
    assert_allclose(after, expected, rtol=1e-7)
    assert_allclose(compared.models["deviance_change"][1], after - before, rtol=1e-10)
    codes = {note.code for note in compared.notes}
    assert "separated_scores" in codes
    assert "unpredicted_rows" not in codes


def test_a_search_credits_a_term_with_the_rows_that_it_separates(table):
    found = bh.select("y ~ x + g", without_events(table, "c"), criterion="cv", family="binomial")
    assert set(found.steps["term"]) >= {"x", "g"}


def test_a_search_cannot_gain_by_losing_the_rows_of_rare_levels():
    # Each level but the first has one row, with a count that is far from all others.
    data = pl.DataFrame({"y": [4, 5, 6] * 10 + [50, 90], "g": ["a"] * 30 + ["b", "c"]})
    found = bh.select("y ~ g", data, criterion="cv", family="poisson", folds=32, keep="g")
    y = data["y"].to_numpy()
    means = np.where(y < 10, (150 - y) / 29, (y.sum() - y) / 31)
    expected = families.Poisson().deviance(y, means) / 32
    assert_allclose(found.to_dict()["start_score"], expected, rtol=1e-9)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-7])
def test_separation_across_a_narrow_gap_is_named(link, gap):
    x = np.append(np.linspace(-2, 2, 21), gap)
    with pytest.raises(bh.BetahatError, match=r"Separation: y is predicted perfectly from x"):
        bh.fit("y ~ x", {"x": x, "y": (x > 0) * 1}, family="binomial", link=link)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x * g", 'y ~ x + I(z * (g == "c"))'])
def test_component_plots_leave_out_the_separated_rows(table, formula):
    fit = bh.fit(formula, without_events(table, "c"), family="binomial")
    fit.plot("ccpr")
    captions = [str(caption.render("en")) for caption in fit.figure("ccpr").captions]
    assert f"perfectly have no residual to show: {len(table.filter(g='c'))}" in " ".join(captions)


@pytest.mark.parametrize("method", ["forward", "backward", "best"])
@pytest.mark.parametrize("criterion", ["bic", "cv"])
def test_a_search_passes_over_no_term_for_leaving_no_slope(table, method, criterion):
    options = {"family": "binomial", "method": method, "criterion": criterion, "folds": 4}
    with pytest.raises(bh.BetahatError, match=r"Separation: .* perfectly from z,"):
        bh.select("I(z > 3) ~ x + z", table, **options)


def test_a_search_takes_a_factor_first_whose_reference_level_has_no_event(table):
    data = without_events(table, "a")
    found = bh.select("y ~ x + g", data, family="binomial")
    y, share = data.select("y", share=pl.col("y").mean().over("g")).to_numpy().T
    aic = 2 * data["g"].n_unique() - 2 * np.log(np.where(y, share, 1 - share)).sum()
    assert found.steps["term"].to_list() == ["g", "x"]
    assert_allclose(found.steps["score"][0], aic, rtol=1e-10)


@pytest.mark.parametrize("errors", [{}, {"vcov": "HC3"}, {"vcov": "HAC", "lags": 9}], ids=str)
def test_a_wholly_separated_fit_is_refused_before_any_errors_are_sought(errors):
    # Six rows do not allow nine lags, but fewer lags would not help.
    data = {"x": [-3, -2, -1, 1, 2, 3], "y": [0, 0, 0, 1, 1, 1]}
    with pytest.raises(bh.BetahatError, match="predicted perfectly from x"):
        bh.fit("y ~ x", data, family="binomial", **errors)


def test_a_fold_that_is_wholly_separated_is_scored():
    # Only the rows at 1 and 2 overlap, so that the rest are separated without either of them.
    data = {"x": [-4, -3, -2, -1, 1, 2, 3, 4, 5, 6], "y": [0, 0, 0, 0, 1, 0, 1, 1, 1, 1]}
    found = bh.validate("y ~ x", data, family="binomial", folds="loo", by="x").to_dict()
    assert found["n_unpredicted"] == 0
    # Without the 0 at 2, it lies among nine separated rows of which five are events.
    expected = -2 * np.log((1 - 5 / 9) / 10)
    assert_allclose(found["parts"][5]["deviance"], expected, rtol=1e-10)


def test_a_search_without_an_intercept_goes_on_where_a_term_leaves_only_rows_of_zeros(table):
    data = without_events(table, "c").with_columns(t=(pl.col("g") == "c") * 1.0)
    assert {*bh.select("y ~ 0 + t + x", data, family="binomial").selected} == {"t", "x"}
