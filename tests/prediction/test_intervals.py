"""Prediction intervals whose width follows the row, and their coverage by part."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.model_selection import KFold

import betahat as bh


def rows(seed, size, spread=lambda t: 0.1 + t.x):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.uniform(size=size), "g": rng.choice(list("abc"), size)})
    table["w"], table["skewed"] = rng.uniform(0.5, 4, size), rng.lognormal(size=size)
    return table.assign(y=table.x + spread(table) * rng.normal(size=size))


def covered(fit, new, **options):
    found = fit.predict(new, **options)
    return new.y.between(found.lower, found.upper)


def codes(result):
    return [note.code for note in result.notes]


@pytest.mark.parametrize(
    ("formula", "spread", "part", "options"),
    [
        ("y ~ x", lambda t: 0.1 + t.x, "x", {}),
        ("y ~ x", lambda t: 0.1 + t.x, "x", {"vcov": "HC3"}),
        ("y ~ x", lambda t: 0.1 + t.x, "x", {"level": 0.8}),
        ("y ~ 0 + x", lambda t: np.exp(3 * t.x), "x", {}),
        ("y ~ x + g", lambda t: t.g.map({"a": 1, "b": 3, "c": 9}), "g", {}),
        ("y ~ x + skewed", lambda t: t.skewed, "skewed", {}),
        ("y ~ x", lambda t: (0.1 + t.x) / np.sqrt(t.w), "x", {"weights": "w"}),
    ],
)
def test_they_hold_in_every_part(formula, spread, part, options):
    fit, new = bh.ols(formula, rows(1, 3000, spread), **options), rows(2, 20_000, spread)
    parts, level = new.g if part == "g" else pd.qcut(new[part], 5), options.get("level", 0.95)
    # Five standard errors of a part's share, with the noise of what 3,000 rows can teach.
    slack = 0.12 * np.sqrt(level * (1 - level))
    assert_allclose(covered(fit, new).groupby(parts, observed=True).mean(), level, atol=slack)
    textbook = covered(fit, new, interval="classical").groupby(parts, observed=True).mean()
    assert textbook.min() < level - 0.08
    assert "unequal_variance" in codes(fit.forecast(new[:2]))


def test_they_hold_on_small_samples():
    new, shares = rows(0, 2000), []
    for seed in range(1, 41):
        inside = covered(bh.ols("y ~ x", rows(seed, 80)), new)
        shares.append([inside.mean(), inside[new.x > 0.8].mean()])
    overall, noisiest = np.mean(shares, axis=0)
    assert 0.93 < overall < 0.97
    assert noisiest > 0.88


@pytest.mark.parametrize("size", [12, 40, 400])
def test_with_equal_variance_they_are_the_textbook_ones(size):
    for seed in range(10):
        table = rows(seed, size, lambda t: 1.0)
        expected = smf.ols("y ~ x", table).fit().get_prediction(table).conf_int(obs=True)
        found = bh.ols("y ~ x", table).forecast(table)
        assert_allclose(found.table[["lower", "upper"]], expected, rtol=1e-9)
        assert "unequal_variance" not in codes(found)


def test_the_model_file_keeps_them_and_a_fit_does_not_pay_for_them(tmp_path):
    fit, new = bh.ols("y ~ x + g", rows(1, 500)), rows(2, 20)
    str(fit)
    assert "error_spread" not in fit.model.known
    loaded = bh.load(fit.save(tmp_path / "model.json"))
    assert loaded.forecast(new).to_dict() == fit.forecast(new).to_dict()


def test_blocks_change_nothing_where_a_sample_is_drawn(small_blocks):
    table, new = rows(1, 25_000), rows(2, 20)
    whole, cut = (bh.ols("y ~ x + g", t).predict(new) for t in (table, small_blocks(table, 3000)))
    assert_allclose(cut.upper, whole.upper, rtol=1e-9)


@pytest.mark.parametrize("extra", ["", " + C(hour):hour_bef_temperature"])
def test_they_hold_in_every_hour_of_the_bike_data(shared, extra):
    table = pd.read_csv(shared / "data" / "bikes_train.csv").dropna().drop(columns="id")
    formula = " + ".join(["count ~ C(hour)", *table.columns[1:-1]]) + extra
    found = bh.validate(formula, table, by="hour")
    assert 0.93 <= found.coverage <= 0.97
    assert found.parts.coverage.min() >= 0.85
    worst = bh.validate(formula, table, interval="classical").to_dict()["worst"]
    assert (worst["column"], worst["beyond_chance"]) == ("hour", True)


def test_validate_gives_each_part_what_refits_give_it(cli, tmp_path):
    table = rows(3, 300).assign(site=lambda t: t.g.mask(t.index % 7 == 0))
    held = pd.concat(
        bh.ols("y ~ x", table.iloc[train]).predict(table.iloc[test])
        for train, test in KFold(10, shuffle=True, random_state=0).split(table)
    ).sort_index()
    error, inside = held.prediction - table.y, table.y.between(held.lower, held.upper)
    each = pd.DataFrame({"rmse": error**2, "mae": error.abs(), "bias": error, "coverage": inside})
    expected = each.groupby(table.site, dropna=False).mean().assign(rmse=lambda t: t.rmse**0.5)
    table.to_csv(tmp_path / "rows.csv", index=False)
    asked = "validate", str(tmp_path / "rows.csv"), "y ~ x", "--by", "site", "--by", "w"
    parts = pd.DataFrame(json.loads(cli(*asked, "--json")[1])["parts"])
    assert list(parts.value[:3]) == ["a", "b", "c"]
    assert_allclose(parts[:4][expected.columns], expected, rtol=1e-9)
    assert list(parts.n_test[4:]) == [60] * 5
    assert "site별 예측 오차" in cli(*asked, "--lang", "ko")[1]


@pytest.mark.parametrize("folds", [10, "loo"])
def test_validate_names_the_worst_part_unasked(folds):
    table = rows(4, 900, lambda t: 1 + 3 * (t.g == "b"))
    textbook = bh.validate("y ~ x + g", table, folds=folds, interval="classical")
    assert "They fall short where g is b" in " ".join(textbook.summary().split())
    found = bh.validate("y ~ x + g", table, folds=folds).to_dict()
    assert (found["worst"]["beyond_chance"], found["largest_error"]["value"]) == (False, "b")


def test_a_prediction_below_zero_is_flagged_only_where_no_response_is(tmp_path):
    table = {"x": [0, 1, 2, 3, 4, 5], "y": [0, 0, 1, 2, 8, 15]}
    fit = bh.load(bh.ols("y ~ x", table).save(tmp_path / "model.json"))
    found = fit.forecast({"x": [0, 3]})
    assert (found.table["flag"].to_list(), codes(found)[0]) == (["below_zero", None], "below_zero")
    signed = bh.ols("y ~ x", table | {"y": [-1, 0, 1, 2, 8, 15]})
    assert signed.predict({"x": [0]})["flag"].to_list() == [None]
    logged = bh.ols("log(y + 0.5) ~ x", table | {"y": [0.2, 0.3, 1, 2, 8, 15]})
    assert logged.predict({"x": [0]})["flag"].to_list() == [None]


@pytest.mark.parametrize("interval", ["classical", "confidence"])
def test_a_negative_root_is_not_squared_into_a_large_prediction(interval):
    table = rows(0, 200)
    table["y"] = (20 * table.x + 6 + 2 * np.log(table.skewed)) ** 2
    new = pd.DataFrame({"x": np.linspace(-1, 1, 81)})
    found = bh.ols("sqrt(y) ~ x", table).predict(new, interval=interval)
    theirs = smf.ols("np.sqrt(y) ~ x", table).fit()
    roots, means = theirs.predict(new), found.original_prediction
    duan = [np.mean((root + theirs.resid) ** 2) for root in roots[roots >= 0]]
    assert_allclose(means[roots >= 0], duan, rtol=1e-10)
    assert means.is_monotonic_increasing
    assert (means[roots < -theirs.resid.std()] == 0).all()
    assert means.between(found.original_lower, found.original_upper).all()


def test_an_interval_whose_inverse_passes_zero_has_no_upper_end(tmp_path):
    table = pd.DataFrame({"g": [*"aaaaaaaabb"], "y": [1, 9, 2, 0.2, 4, 0.5, 12, 1, 3, 40]})
    fit = bh.fit("y ~ g", table, family="gamma", link="inverse")
    # Each level is fitted by its mean m, and 1 / m has the variance dispersion / (n m²).
    sizes, means = np.array([8, 2]), table.groupby("g").y.mean()
    dispersion = ((table.y / table.g.map(means) - 1) ** 2).sum() / 8
    margins = stats.t.ppf(0.975, 8) * np.sqrt(dispersion / sizes)
    assert margins[0] < 1 < margins[1]
    expected = [means / (1 + margins), [means["a"] / (1 - margins[0]), np.inf]]
    found, adjusted = fit.predict(table[7:9], interval="confidence"), fit.means("g")
    assert_allclose([found.lower, found.upper], expected, rtol=1e-9)
    assert_allclose([adjusted.table.conf_low, adjusted.table.conf_high], expected, rtol=1e-9)
    assert adjusted.to_dict()["means"][1]["conf_high"] is None
    fit.plot("effects", tmp_path / "effects.svg")


def logged(seed, size, std, weights=lambda rng, size: np.tile([1.0, 100.0], size // 2)):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.uniform(size=size), "w": weights(rng, size)})
    return table.assign(y=np.exp(table.x + std(table) * rng.normal(size=size)))


VARIANCES = {
    "precision weights": ("w", lambda t: t.w**-0.5),
    "survey weights": ("w", lambda t: 0.8 + 0 * t.x),
    "unequal": (None, lambda t: np.exp(2 * t.x) / 8),
    "unequal, with precision weights": ("w", lambda t: np.exp(2 * t.x) / 8 / t.w**0.5),
    "unequal, with survey weights": ("w", lambda t: np.exp(2 * t.x) / 8),
}
CORNERS = pd.DataFrame({"x": [0.05, 0.05, 0.95, 0.95], "w": [1.0, 100.0, 1.0, 100.0]})


@pytest.mark.parametrize(("weights", "std"), VARIANCES.values(), ids=VARIANCES)
def test_the_mean_of_a_logged_response_follows_the_rows_variance(weights, std, tmp_path):
    fit = bh.ols("log(y) ~ x", logged(0, 20_000, std), weights=weights)
    found = fit.predict(CORNERS).original_prediction
    # The lognormal mean. Sampling moves it by up to 2%, and one factor for all rows by 15% or more.
    assert_allclose(found, np.exp(CORNERS.x + std(CORNERS) ** 2 / 2), rtol=0.05)
    fit.save(tmp_path / "model.json")
    for interval in ("prediction", "confidence"):
        again = bh.load(tmp_path / "model.json").predict(CORNERS.to_dict("list"), interval)
        assert_allclose(again["original_prediction"], found, rtol=1e-12)


def test_the_classical_mean_has_duans_one_factor_under_unequal_variance():
    table = logged(0, 2000, VARIANCES["unequal"][1])
    peer = smf.ols("np.log(y) ~ x", table).fit()
    found = bh.ols("log(y) ~ x", table).predict(CORNERS, "classical").original_prediction
    assert_allclose(found, np.exp(peer.predict(CORNERS)) * np.exp(peer.resid).mean(), rtol=1e-10)


def test_the_mean_of_a_rooted_response_follows_the_rows_weight():
    table = logged(1, 20_000, lambda t: t.w**-0.5).assign(y=lambda t: (5 + np.log(t.y)) ** 2)
    found = bh.ols("sqrt(y) ~ x", table, weights="w").predict(CORNERS)
    # The mean square exceeds the squared mean by the variance, which 10,000 rows fix to 1.4%.
    assert_allclose(found.original_prediction - found.prediction**2, 1 / CORNERS.w, rtol=0.05)


def test_survey_weights_smear_over_the_population():
    table = logged(2, 400, lambda t: 0.8)
    peer = smf.wls("np.log(y) ~ x", table, weights=table.w).fit()
    expected = np.exp(peer.predict(CORNERS)) * np.average(np.exp(peer.resid), weights=table.w)
    fit = bh.ols("log(y) ~ x", table, weights="w", vcov="HC3")
    for new in (CORNERS, CORNERS[["x"]]):
        assert_allclose(fit.predict(new).original_prediction, expected, rtol=1e-10)


@pytest.mark.parametrize(("weights", "std"), VARIANCES.values(), ids=VARIANCES)
def test_held_out_rows_get_the_means_that_a_refit_predicts(weights, std):
    table = logged(3, 600, std)
    for interval in ("classical", "prediction"):
        errors = []
        for train, test in KFold(3, shuffle=True, random_state=0).split(table):
            fit, new = bh.ols("log(y) ~ x", table.iloc[train], weights=weights), table.iloc[test]
            errors.append(new.y - fit.predict(new, interval).original_prediction)
        squares = pd.concat(errors).sort_index() ** 2
        expected = np.average(squares, weights=weights and table.w) ** 0.5
        found = bh.validate("log(y) ~ x", table, weights=weights, folds=3, interval=interval)
        assert_allclose(found.to_dict()["original"]["rmse"], expected, rtol=1e-9)
    compared = bh.compare(["y ~ x", "log(y) ~ x"], table, weights=weights, folds=3)
    assert_allclose(compared.models.rmse[1], expected, rtol=1e-9)


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_interval_of_a_smeared_mean_allows_for_the_error_of_the_variance(weights):
    std, hits = (lambda t: t.w**-0.5) if weights else (lambda t: 1.2), 0
    new = pd.DataFrame({"x": [0.5], "w": [1.0]})
    truth = np.exp(new.x + std(new) ** 2 / 2)
    for seed in range(150):
        fit = bh.ols("log(y) ~ x", logged(seed, 200, std), weights=weights)
        found = fit.predict(new, "confidence")
        hits += truth.between(found.original_lower, found.original_upper).item()
    # 142.5 are expected, with a standard deviation of 2.7.
    assert 134 <= hits < 150


def test_a_survey_weight_does_not_narrow_its_rows_interval():
    table = rows(4, 500, lambda t: 1.0)
    peer = smf.wls("y ~ x", table, weights=table.skewed).fit(cov_type="HC3", use_t=True)
    theirs = peer.get_prediction(table, weights=np.full(500, table.skewed.mean())).summary_frame()
    fit = bh.ols("y ~ x", table, weights="skewed", vcov="HC3")
    assert_allclose(fit.predict(table).upper, theirs.obs_ci_upper, rtol=1e-9)
    theirs = peer.get_prediction(table, weights=table.skewed).summary_frame()
    assert_allclose(fit.predict(table, "classical").upper, theirs.obs_ci_upper, rtol=1e-9)


@pytest.mark.parametrize(
    "spread", [lambda t: 1.0, lambda t: 0.1 + t.x, lambda t: t.w**-0.5, lambda t: t.x / t.w**0.5]
)
def test_with_robust_errors_light_and_heavy_rows_are_both_covered(spread):
    table, new = rows(5, 4000, spread), rows(6, 20_000, spread)
    fit = bh.ols("y ~ x", table, weights="w", vcov="HC3")
    # The quantile of 4,000 residuals fixes the coverage to 0.35 points.
    assert_allclose(covered(fit, new).groupby(pd.qcut(new.w, 3)).mean(), 0.95, atol=0.015)
    assert_allclose(bh.validate(fit, folds=3, by="w").parts.coverage, 0.95, atol=0.03)


def test_small_groups_do_not_hide_a_part_of_the_variance_from_the_mean():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(10_000, 1)) + rng.normal(size=(10_000, 2))
    table = {"y": np.exp(logs).ravel(), "g": np.repeat(np.arange(10_000), 2)}
    found = bh.fit("log(y) ~ (1 | g)", table).predict({"g": [-1]})
    # A lognormal of variance 2 has the mean e, which these rows fix to 1.7%.
    assert_allclose(found["original_prediction"], np.e, rtol=0.05)


def test_the_smearing_of_a_far_row_is_no_larger_than_the_residuals_have_shown():
    table = logged(7, 2000, lambda t: 0.2 + t.x / 2)
    found = bh.ols("log(y) ~ x", table).predict(pd.DataFrame({"x": [1.0, 10.0]}))
    # The largest standard deviation is 0.7. Sampling moves its factor by about 3%.
    factors = found.original_prediction / np.exp(found.prediction)
    assert_allclose(factors, np.exp(0.7**2 / 2), rtol=0.06)


@pytest.mark.parametrize("std", [0, 1e-14, 1e-9])
def test_residuals_of_the_size_of_rounding_smear_nothing(std):
    for seed in range(40):
        table = logged(seed, 30, lambda t: std, lambda rng, size: rng.lognormal(size=size))
        found = bh.ols("log(y) ~ x", table, weights="w").predict(table)
        assert_allclose(found.original_prediction, np.exp(table.x), rtol=1e-8)


def test_a_penalty_does_not_shrink_the_mean_of_a_logged_response():
    x, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    table = {"x": x, "y": np.exp(x + noise / 2)}
    found = bh.fit("log(y) ~ x", table, penalty="ridge", strength=1).predict(table)
    # A lognormal of variance 1.25, whose mean these rows fix to 1%.
    assert_allclose(found["original_prediction"].mean(), np.exp(1.25 / 2), rtol=0.03)


@pytest.mark.parametrize("seed", range(8))
def test_heavy_tails_leave_no_quiet_rows_mean_below_its_median(seed):
    """By Jensen's inequality, errors that average 0 cannot lower the mean."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=2000)
    errors = (0.1 + x / 2) * rng.standard_t(3, 2000)
    errors[x.argmax()] = 12
    found = bh.ols("log(y) ~ x", pd.DataFrame({"x": x, "y": np.exp(x + errors)})).predict(CORNERS)
    assert (found.original_prediction >= np.exp(found.prediction)).all()


@pytest.mark.parametrize(("spread", "terms"), [(lambda t: 1, []), (lambda t: 0.3 + t.z, [("z",)])])
def test_survey_weights_that_follow_a_predictor_are_no_unequal_variance(spread, terms):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(size=(2000, 2)), columns=["x", "z"])
    table = table.assign(w=np.exp(4 * table.x), y=table.x + spread(table) * rng.normal(size=2000))
    asked = {"formula": "y ~ x + z", "data": table, "weights": "w", "vcov": "HC1"}
    for result in (bh.ols(**asked).forecast(table), bh.validate(**asked)):
        named = [note.about for note in result.notes if note.code == "unequal_variance"]
        assert named == terms


def test_the_interval_of_a_smeared_mean_allows_for_the_error_of_the_rows_size():
    std, new, hits = (lambda t: 0.2 + t.x), pd.DataFrame({"x": [0.5, 0.95]}), 0
    truth = np.exp(new.x + std(new) ** 2 / 2)
    for seed in range(150):
        found = bh.ols("log(y) ~ x", logged(seed, 2000, std)).predict(new, "confidence")
        hits += truth.between(found.original_lower, found.original_upper)
    # 142.5 are expected, with a standard deviation of 2.7.
    assert hits.min() >= 137


@pytest.mark.parametrize(
    ("case", "named"),
    [("precision weights", []), ("survey weights", [("w",)]), ("unequal", [("x",)])],
)
def test_a_smeared_means_interval_says_when_classical_errors_fail_it(case, named):
    weights, std = VARIANCES[case]
    for vcov, expected in (("classical", named), ("HC3", [])):
        fit = bh.ols("log(y) ~ x", logged(0, 1000, std), weights=weights, vcov=vcov)
        notes = fit.forecast(CORNERS, interval="confidence").notes
        assert [note.about for note in notes if note.code == "unreliable_errors"] == expected


@pytest.mark.parametrize("interval", ["prediction", "classical", "confidence"])
@pytest.mark.parametrize(
    ("case", "flag"), [("precision weights", "extrapolation"), ("survey weights", None)]
)
def test_a_mean_that_follows_a_weight_below_all_others_is_flagged(case, flag, interval, tmp_path):
    fit = bh.ols("log(y) ~ x", logged(0, 500, VARIANCES[case][1]), weights="w")
    new = {"x": [0.5] * 4, "w": [0.01, 1, 1000, None]}
    for each in (fit, bh.load(fit.save(tmp_path / "model.json"))):
        assert each.predict(new, interval)["flag"].to_list() == [flag, None, None, None]
