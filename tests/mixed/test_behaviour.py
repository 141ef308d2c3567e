"""Mixed models against dense algebra and closed forms, and what they say and refuse."""

import numpy as np
import polars as pl
import pytest
from mixed.designs import table
from numpy.testing import assert_allclose
from scipy import stats

import betahat as bh
from betahat.design import cell_table
from betahat.estimators.mixed import optimum

DATA = table(1)


def notes(result):
    return {note["code"]: note["message"] for note in result.to_dict()["notes"]}


def spreads(fit):
    return np.array([each["std_dev"] for each in fit.to_dict()["random"]])


def column(fit, key):
    return np.array([each[key] for each in fit.to_dict()["coefficients"]], dtype=float)


@pytest.mark.parametrize("spread", [2, 1e3, 1e6])
def test_a_balanced_design_has_the_analysis_of_variance(spread):
    random = np.random.default_rng(0)
    y = spread * random.normal(size=(12, 1)) + random.normal(size=(12, 5))
    fit = bh.fit("y ~ (1 | g)", {"y": y.ravel(), "g": np.repeat(np.arange(12), 5)})
    within, between = y.var(axis=1, ddof=1).mean(), 5 * y.mean(axis=1).var(ddof=1)
    assert_allclose(fit.statistics.sigma**2, within, rtol=1e-9)
    assert_allclose(spreads(fit) ** 2, (between - within) / 5, rtol=1e-9)
    assert_allclose(column(fit, "std_error") ** 2, between / 60, rtol=1e-9)
    assert_allclose(column(fit, "df"), 11, rtol=1e-8)
    assert_allclose(fit.statistics.icc, (between - within) / (between + 4 * within), rtol=1e-9)
    assert_allclose(
        fit.group_effects().to_dict()["effects"][0]["std_error"] ** 2,
        1 / (5 / within + 5 / (between - within)),
        rtol=1e-8,
    )


def test_standardizing_slopes_that_have_their_margins_changes_no_fitted_value():
    formula = "y ~ x * z + (x * z | g)"
    plain, scaled = (bh.fit(formula, DATA, standardize=each) for each in (False, True))
    assert_allclose(scaled.fitted, plain.fitted, rtol=1e-6)


def test_units_and_origins_change_nothing():
    formula = "y ~ x + z + (x | g) + (1 | h)"
    moved = DATA.with_columns(x=pl.col("x") * 1e5 + 1e10, y=pl.col("y") * 1e-7, w=pl.col("w") * 1e6)
    plain, other = (bh.fit(formula, data, weights="w") for data in (DATA, moved))
    for key in ("t_value", "df"):
        assert_allclose(column(other, key)[1:], column(plain, key)[1:], rtol=1e-8)
    for key in ("icc", "marginal_r_squared", "conditional_r_squared"):
        assert_allclose(other.statistics[key], plain.statistics[key], rtol=1e-8)
    assert_allclose(spreads(other)[1:], spreads(plain)[1:] * [1e-12, 1e-7], rtol=1e-8)


@pytest.mark.parametrize("random", [["g"], ["outer", "g"], ["h", "g", "outer"]])
def test_predictions_and_intervals_are_those_of_hendersons_equations(random, tmp_path):
    data = table(13).with_columns(y=pl.col("y") + pl.col("h") + 3 * pl.col("outer"))
    fit = bh.fit("y ~ x + " + " + ".join(f"(1 | {name})" for name in random), data, weights="w")
    assert spreads(fit).all()
    new = pl.concat([data[:20], data[:1].with_columns(g=pl.lit("stranger"))])
    levels = [data[name].unique().to_numpy() for name in random]

    def columns(rows):
        dummies = [
            rows[n].to_numpy()[:, None] == own for n, own in zip(random, levels, strict=True)
        ]
        return np.column_stack([np.ones(len(rows)), rows["x"], *dummies])

    c, w, sigma = columns(data), data["w"].to_numpy(), fit.statistics.sigma
    prior = np.r_[0, 0, np.repeat(spreads(fit) ** -2, list(map(len, levels)))]
    covariance = np.linalg.inv(c.T * w @ c / sigma**2 + np.diag(prior))
    solution = covariance @ (c.T * w @ data["y"].to_numpy()) / sigma**2
    variances = (columns(new) @ covariance * columns(new)).sum(axis=1)
    fit.save(tmp_path / "model")
    for model in (fit, bh.load(tmp_path / "model")):
        found = pl.DataFrame(
            {k: model.predict(new).to_dict()[k] for k in ("prediction", "upper", "flag")}
        )
        assert_allclose(found["prediction"], columns(new) @ solution, rtol=1e-9)
        factor = stats.t.ppf(0.975, fit.to_dict()["covariance"]["df"])
        own = ((found["upper"] - found["prediction"]) / factor) ** 2 - sigma**2 / new["w"]
        assert_allclose(own[:-1], variances[:-1], rtol=1e-8)
        assert_allclose(own[-1], variances[-1] + spreads(fit)[random.index("g")] ** 2, rtol=1e-8)
        assert found["flag"].to_list() == [None] * 20 + ["new_group"]
    fixed, between = np.var(solution[1] * c[:, 1], ddof=1), (spreads(fit) ** 2).sum()
    assert_allclose(fit.statistics.icc, between / (between + sigma**2 / w.mean()))
    assert fit.statistics.marginal_r_squared < fixed / between


def test_the_marginal_r_squared_is_the_fixed_effects_share():
    fit = bh.fit("y ~ x + (1 | g)", DATA)
    fixed = DATA["x"].var() * column(fit, "estimate")[1] ** 2
    total = fixed + spreads(fit)[0] ** 2 + fit.statistics.sigma**2
    assert_allclose(fit.statistics.marginal_r_squared, fixed / total, rtol=1e-10)


def test_a_variance_of_zero_leaves_least_squares_and_names_the_simpler_formula():
    flat = DATA.with_columns(y=pl.col("z") - pl.col("z").mean().over("g"))
    fit = bh.fit("y ~ x + (1 | g)", flat)
    assert spreads(fit) == [0]
    assert notes(fit)["singular"].endswith("y ~ x")
    assert_allclose(column(fit, "p_value"), column(bh.ols("y ~ x", flat), "p_value"), rtol=1e-9)


def test_a_new_group_s_mean_in_original_units_allows_for_its_unknown_effect():
    random = np.random.default_rng(0)
    logs = random.normal(size=(2000, 1)) + random.normal(size=(2000, 10)) / 2
    data = {"y": np.exp(logs).ravel(), "g": np.repeat(np.arange(2000), 10)}
    found = bh.fit("log(y) ~ (1 | g)", data).predict({"g": [-1]}).to_dict()
    # The geometric mean is 46% lower, and the sample's own mean is known to about 3%.
    assert_allclose(found["original_prediction"], data["y"].mean(), rtol=0.05)


def test_an_aliased_column_changes_nothing():
    plain = bh.fit("y ~ x + f + (x | g)", DATA)
    aliased = bh.fit("y ~ x + I(2 * x + 1) + f + (x | g)", DATA)
    for key in ("estimate", "std_error", "df"):
        assert_allclose(np.delete(column(aliased, key), 2), column(plain, key), rtol=1e-8)
    ends = [f.predict(DATA[:5]).to_dict()["upper"] for f in (plain, aliased)]
    assert_allclose(*ends, rtol=1e-8)


def test_sums_of_many_blocks_are_pooled(monkeypatch, small_blocks):
    data = table(1, 400)
    whole = bh.fit("y ~ x + (x | g) + (1 | h)", data)
    monkeypatch.setattr(cell_table, "_HELD_NUMBERS", 0)
    assert_allclose(
        spreads(bh.fit("y ~ x + (x | g) + (1 | h)", small_blocks(data, 100))),
        spreads(whole),
        rtol=1e-8,
    )


def test_too_many_sums_are_refused_before_all_rows_are_read(monkeypatch, small_blocks):
    monkeypatch.setattr(cell_table, "_HELD_NUMBERS", 0)
    monkeypatch.setattr("betahat.estimators.mixed.groups.MOST_SUMS", 400)
    data = pl.concat([table(1, 400)] * 5).with_columns(g=pl.int_range(pl.len()) // 2)
    with pytest.raises(bh.BetahatError, match=r"At least \d{3} groups would each need 4 sums"):
        bh.fit("y ~ x + (1 | g)", small_blocks(data, 100))


def test_compare_refits_by_ml_only_where_the_fixed_effects_differ():
    for formulas, ml, df in [
        (["y ~ x + (1 | g)", "y ~ x + f + (1 | g)"], True, 2),
        (["y ~ x + (1 | g)", "y ~ x + (x | g)"], False, 2),
        (["y ~ x + (1 | g)", "y ~ poly(x, 2) + (1 | g)"], True, 1),
        (["y ~ x", "y ~ x + (1 | g)"], True, 1),
    ]:
        found = bh.compare(formulas, DATA)
        assert ("refitted_by_ml" in notes(found)) == ml
        small, large = (bh.fit(f, DATA, ml=ml and "|" in f).statistics for f in formulas)
        first, second = found.to_dict()["models"]
        assert_allclose(second["chi_square"], 2 * (large.log_likelihood - small.log_likelihood))
        assert second["chi_square_df"] == df
        assert_allclose(first["aic"] - second["aic"], second["chi_square"] - 2 * df)


def test_validation_holds_out_whole_groups():
    formula = "y ~ x + (1 | g)"
    assert bh.validate(formula, DATA).to_dict() == bh.validate(formula, DATA, group="g").to_dict()


def test_validation_names_only_the_causes_that_cost_a_prediction():
    data = DATA.with_columns(
        day=pl.date(2020, 1, 1) + pl.duration(days=pl.col("h")),
        f=pl.when(pl.col("g") == "p01").then(pl.lit("rare")).otherwise("f"),
    )
    found = bh.validate("y ~ day + f + (1 | g)", data)
    assert "rare" in notes(found)["unpredicted_rows"]
    assert "whole groups of g" in str(found)


def test_the_checks_name_an_outlying_group():
    data = table(7, 60).with_columns(y=pl.col("z") + pl.col("between"))

    def check(rows):
        return bh.fit("y ~ x + w + (1 | g)", rows).check().to_dict()["checks"]

    assert {each["verdict"] for each in check(data).values()} == {"ok"}
    moved = data.with_columns(y=pl.col("y") + 9 * (pl.col("g") == "p07"))
    assert "p07" in check(moved)["group_effects"]["message"]
    assert check(moved)["group_effects"]["verdict"] == "warning"
    fanned = data.with_columns(y=pl.col("z") * pl.col("x").exp() + pl.col("between"))
    assert check(fanned)["heteroskedasticity"]["verdict"] == "warning"


def test_a_search_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(optimum, "MOST_STEPS", 1)
    with pytest.raises(bh.BetahatError, match="did not converge"):
        bh.fit("y ~ x + (x | g)", DATA)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + (1 | w)", {}, "only one row"),
        ("y ~ x + (1 | outer)", {"where": "outer == 3"}, "the same outer"),
        ("between ~ x + (1 | g)", {}, "one value a group"),
        ("y ~ x + g + (1 | g)", {}, "also a predictor"),
        ("y ~ x + (1 | g/outer)", {}, "the same groups"),
        ("y ~ x + (1 | g) + (x | g)", {}, "cannot determine"),
        ("y ~ x + (x + I(2 * x) | g)", {}, "repeats the others"),
        ("y ~ x + (g | h)", {}, "the limit is 12"),
        ("y ~ x + (0 | g)", {}, "for intercepts"),
        ("y ~ x * (1 | g)", {}, "for intercepts"),
        ("y ~ x + (1 | g + h)", {}, "for intercepts"),
        ("h ~ x + (1 | g)", {"family": "poisson"}, "clustered errors"),
        ("y ~ x + (1 | g)", {"cluster": "h"}, "not available"),
        ("y ~ x + (1 | g) | h", {}, "not available"),
        ("y ~ x + (x || g)", {"standardize": True}, "would change the model"),
        ("y ~ x * z + (x:z | g)", {"standardize": True}, "would change the model"),
        ("y ~ x * z + (x + x:z | g)", {"standardize": True}, "would change the model"),
        ("y ~ x + (x:I(z > 0) | g)", {"standardize": True}, "would change the model"),
        ("y ~ x", {"ml": True}, "does not apply"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(formula, options, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.fit(formula, DATA, **options)


def test_a_variable_without_a_fixed_term_has_no_slope():
    fit = bh.fit("y ~ z + (x | g)", DATA)
    for ask in (fit.slopes, fit.means):
        with pytest.raises(bh.BetahatError, match="only in a random term"):
            ask("x")


@pytest.mark.parametrize(("effects", "first"), [("1", 2), ("x", 3)])
def test_a_short_panel_is_validated_forward_from_enough_times(effects, first):
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 30, 7))
    y = x + noise + random.normal(size=(30, 1))
    g, t = np.indices(y.shape).reshape(2, -1)
    panel = {"y": y.ravel(), "x": x.ravel(), "g": g, "t": t}
    found = bh.validate(f"y ~ x + lag(x) + ({effects} | g)", panel, unit="g", time="t")
    assert list(found.splits["n_train"]) == [30 * times for times in range(first, 6)]


def test_a_row_that_has_a_level_to_itself_counts_in_no_check_whatever_its_rounding():
    lone = pl.int_range(pl.len()) < 5
    data = DATA.with_columns(own=pl.when(lone).then(pl.int_range(pl.len())).otherwise(-1))
    for scale in (1, 3, 7, 1e3):
        fit = bh.fit("y ~ x + C(own) + (1 | g)", data.with_columns(y=pl.col("y") * scale))
        outliers = fit.check().checks["outliers"]
        each = 2 * stats.t.sf(abs(outliers.statistic), outliers.df)
        assert_allclose(outliers.p_value, each * (len(data) - 5), rtol=1e-9)


def test_the_higher_of_two_maxima_is_found_where_it_has_no_variance():
    # The lone outlier gives a lower maximum inside. R: lmer(y ~ (1 | g), REML = FALSE) is singular.
    y = np.random.default_rng(3).normal(size=62) + 3.5 * (np.arange(62) == 61)
    fit = bh.fit("y ~ (1 | g)", {"y": y, "g": np.repeat(np.arange(4), [30, 30, 1, 1])}, ml=True)
    expected = stats.norm.logpdf(y, y.mean(), y.std()).sum()
    assert_allclose(fit.statistics.log_likelihood, expected, rtol=1e-12)
    assert spreads(fit) == 0


def test_intervals_do_not_depend_on_how_the_constant_is_written():
    data = DATA.with_columns(late=pl.col("z") > 0)
    plain, cells = (bh.fit(f"y ~ {k} + x + late + (1 | g)", data).predict(data[:3]) for k in (1, 0))
    assert_allclose(cells["upper"] - cells["lower"], plain["upper"] - plain["lower"], rtol=1e-8)


@pytest.mark.parametrize("row", range(8))
def test_a_row_that_alone_parts_two_columns_has_a_leverage_of_one(row):
    near = pl.col("x") + 1e-7 * (pl.int_range(pl.len()) == row)
    fit = bh.fit("y ~ x + near + (1 | g)", DATA.with_columns(near=near))
    assert fit.model.reduce(lambda rows: [rows.leverage])[0][row] == 1


@pytest.mark.parametrize(("groups", "effects"), [(15, "1"), (600, "1"), (600, "x")])
def test_the_maximum_at_the_slope_within_groups_is_found(groups, effects):
    # Towns differ far more in size than they grow, so x tells the year only within a town.
    random, year = np.random.default_rng(0), np.tile(np.arange(8.0), (groups, 1))
    size = np.exp(0.3 * random.normal(size=(groups, 1)))
    x = size * (1 + 0.002 * (year + 0.5 * random.normal(size=year.shape)))
    data = {"y": year.ravel(), "x": x.ravel(), "g": np.repeat(np.arange(groups), 8)}
    fit = bh.fit(f"y ~ x + ({effects} | g)", data, ml=True)

    # The maximum is at least the likelihood at the slope within, with its best two variances.
    dx = x - x.mean(axis=1, keepdims=True)
    rest = year - x * (dx * year).sum() / (dx**2).sum()
    covariance = rest.mean(axis=1).var() + rest.var(axis=1, ddof=1).mean() * (np.eye(8) - 1 / 8)
    least = stats.multivariate_normal.logpdf(rest - rest.mean(), cov=covariance).sum()
    assert least > stats.norm.logpdf(year, 3.5, year.std()).sum() + groups
    assert fit.statistics.log_likelihood >= least
