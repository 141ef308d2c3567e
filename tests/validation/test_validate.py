"""Held-out scores against scikit-learn's splits and statsmodels' refits."""

import json
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import model_selection as sk

import betahat as bh
from betahat.passes.engine import LocalEngine


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    n = 143
    table = pd.DataFrame(
        {
            "x": rng.normal(5, 2, n),
            "z": rng.uniform(1, 9, n),
            "g": rng.choice(list("abcdefgh"), n),
            "site": rng.choice([f"s{i}" for i in range(17)], n),
            "day": rng.permutation(n).astype(float),
            "w": rng.uniform(0.5, 3, n),
        }
    )
    table["y"] = np.exp(1 + 0.1 * table.x + np.sin(table.z) / 3 + rng.normal(0, 0.2, n))
    return table


def refits(formula, data, splits, weights=None):
    """Each held-out row with its prediction, interval, training mean and smearing factor."""
    found = []
    for train, test in splits:
        train, test = data.iloc[train], data.iloc[test]
        w, new_w = (part[weights] if weights else 1.0 for part in (train, test))
        fit = smf.wls(formula, train, weights=w).fit()
        frame = fit.get_prediction(test, weights=1.0).summary_frame()
        spread = np.sqrt(frame.mean_se.to_numpy() ** 2 + fit.scale / np.asarray(new_w))
        predicted, margin = frame["mean"].to_numpy(), stats.t.ppf(0.975, fit.df_resid) * spread
        found.append(
            test.assign(
                predicted=predicted,
                low=predicted - margin,
                high=predicted + margin,
                mean=np.average(train.y, weights=w if weights else None),
                smearing=np.exp(fit.resid).mean(),
            )
        )
    return pd.concat(found)


def scores(actual, predicted, w=None):
    mse = np.average((actual - predicted) ** 2, weights=w)
    variance = np.average((actual - np.average(actual, weights=w)) ** 2, weights=w)
    return [np.sqrt(mse), np.average(abs(actual - predicted), weights=w), 1 - mse / variance]


def three(found):
    return [found["rmse"], found["mae"], found["r_squared"]]


def by_time(data, folds):
    order = np.argsort(data.day.to_numpy())
    return [(order[a], order[b]) for a, b in sk.TimeSeriesSplit(folds).split(order)]


SCHEMES = {
    "holdout": (
        {"holdout": 0.3, "seed": 37},
        lambda d: [sk.train_test_split(np.arange(len(d)), test_size=0.3, random_state=37)],
    ),
    "repeated": (
        {"holdout": 0.25, "repeats": 3, "seed": 2},
        lambda d: sk.ShuffleSplit(3, test_size=0.25, random_state=2).split(d),
    ),
    "folds": (
        {"folds": 4, "seed": 5},
        lambda d: sk.KFold(4, shuffle=True, random_state=5).split(d),
    ),
    "default": ({}, lambda d: sk.KFold(10, shuffle=True, random_state=0).split(d)),
    "loo": ({"folds": "loo"}, lambda d: sk.LeaveOneOut().split(d)),
    "group": ({"group": "site", "folds": 4}, lambda d: sk.GroupKFold(4).split(d, groups=d.site)),
    "shuffled groups": (
        {"group": "site", "folds": 3, "seed": 4},
        lambda d: sk.GroupKFold(3, shuffle=True, random_state=4).split(d, groups=d.site),
    ),
    "held-out groups": (
        {"group": "site", "holdout": 0.3, "seed": 4},
        lambda d: sk.GroupShuffleSplit(1, test_size=0.3, random_state=4).split(d, groups=d.site),
    ),
    "each group": (
        {"group": "site", "folds": "loo"},
        lambda d: sk.LeaveOneGroupOut().split(d, groups=d.site),
    ),
    "time": ({"time": "day", "folds": 2}, lambda d: by_time(d, 2)),
}


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("name", SCHEMES)
def test_every_scheme_equals_refits_on_scikit_learns_rows(data, small_blocks, name, weights):
    options, splitter = SCHEMES[name]
    formula = "y ~ x + z" if name == "loo" else "y ~ x + z + g"
    held = refits(formula, data, splitter(data), weights)
    w = held[weights] if weights else None
    for source in (data, small_blocks(data, 13)):
        found = bh.validate(
            formula, source, weights=weights, **options, interval="classical"
        ).to_dict()
        assert found["n_test"] == len(held)
        assert_allclose(three(found), scores(held.y, held.predicted, w), rtol=1e-10)
        assert_allclose(three(found["baseline"]), scores(held.y, held["mean"], w), rtol=1e-9)
        assert found["coverage"] == held.y.between(held.low, held.high).mean()


def test_training_scores_and_spread(data):
    train, _ = sk.train_test_split(data, test_size=0.3, random_state=1)
    fitted = smf.ols("y ~ x", train).fit().fittedvalues
    found = bh.validate("y ~ x", data, holdout=0.3, seed=1).to_dict()
    assert found["n_train"] == len(train)
    assert_allclose(three(found["training"]), scores(train.y, fitted), rtol=1e-11)
    folds = list(sk.KFold(5, shuffle=True, random_state=0).split(data))
    each = [scores(h.y, h.predicted)[0] for h in (refits("y ~ x", data, [f]) for f in folds)]
    found = bh.validate("y ~ x", data, folds=5).to_dict()
    assert_allclose([split["rmse"] for split in found["splits"]], each, rtol=1e-11)
    assert_allclose([found["spread"][f"rmse_{k}"] for k in ("low", "high")], [min(each), max(each)])


def test_splits_are_over_the_rows_that_the_model_uses(data):
    gappy = data.assign(x=data.x.mask(data.index % 9 == 0))
    used = gappy[gappy.z > 2].dropna()
    held = refits("y ~ x", used, sk.KFold(3, shuffle=True, random_state=0).split(used))
    found = bh.validate("y ~ x", gappy, folds=3, where="z > 2").to_dict()
    assert_allclose(three(found), scores(held.y, held.predicted), rtol=1e-11)


def test_blocks_without_a_usable_row_change_nothing(data, small_blocks):
    table = data.assign(x=data.x.mask(data.index.isin(range(20, 70)) | (data.index < 10)))
    formula, blocked = "log(y) ~ x + bs(z, df=4) + g", small_blocks(table, 10)
    for options in ({}, {"group": "site"}, {"time": "day", "folds": 2}):
        ours, whole = (bh.validate(formula, source, **options) for source in (blocked, table))
        assert_allclose(ours.rmse, whole.rmse)
    for source in (blocked, table):
        assert bh.validate("log(y) ~ x + g", source, folds="loo").n_test == 83
        assert bh.suggest("y ~ x + z + g", source).suggestions[0].columns == ("z",)
        assert bh.compare(["y ~ x", "y ~ x + g"], source).to_dict()["models"][1]["f_change_df"] == 7


def test_a_logged_response_is_also_scored_in_its_own_units(data):
    held = refits("np.log(y) ~ x", data, sk.KFold(5, shuffle=True, random_state=0).split(data))
    found = bh.validate("log(y) ~ x", data, folds=5).to_dict()
    assert_allclose(three(found), scores(np.log(held.y), held.predicted), rtol=1e-11)
    smeared = np.exp(held.predicted) * held.smearing
    assert_allclose(three(found["original"]), scores(held.y, smeared), rtol=1e-11)


@pytest.mark.parametrize("response", ["log(y)", "sqrt(y)"])
def test_leave_one_out_smears_almost_as_refits_do(data, response):
    quick = bh.validate(f"{response} ~ x", data, folds="loo").to_dict()
    exact = bh.validate(f"{response} ~ x", data, folds="loo", group="day").to_dict()
    assert_allclose(three(quick), three(exact), rtol=1e-10)
    # The other rows' residuals are followed to first order, which errs by order 1/n².
    assert_allclose(three(quick["original"]), three(exact["original"]), rtol=1e-4)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ bs(z, df=5) + x", {}),
        ("y ~ bs(z, knots=[4, 6]) + poly(x, 2)*g", {}),
        ("y ~ 0 + center(x)", {}),
        ("y ~ scale(x):z", {}),
        ("y ~ I(center(x)**2)", {}),
        ("y ~ x*z", {"standardize": True}),
        ("y ~ gappy + mood", {"missing": "impute"}),
        ("y ~ gappy", {"missing": "impute", "vcov": "HC3", "level": 0.5}),
        ("y ~ x + g", {"cluster": "site", "level": 0.5}),
        ("y ~ x + rare", {}),
        ("y ~ x*rare", {"vcov": "HC1"}),
        ("y ~ x + I(2*x) + spike", {}),
    ],
)
def test_nothing_is_learned_from_the_held_out_rows(data, formula, options):
    table = data.assign(
        gappy=data.x.mask(data.index % 4 == 0),
        mood=data.g.mask(data.index % 5 == 0),
        rare=["a", "y", "z", "z", *["m", "n"] * 69, "n"],
        spike=(data.index == 7) * 1.0,
    )
    held = pd.concat(
        bh.ols(formula, table.iloc[train], **options).predict(table.iloc[test])
        for train, test in sk.KFold(5, shuffle=True, random_state=3).split(table)
    )
    known, bounded = held.dropna(subset="prediction"), held.dropna(subset="lower")
    found = bh.validate(formula, table, folds=5, seed=3, **options).to_dict()
    assert (found["n_test"], found["n_unpredicted"]) == (len(held), len(held) - len(known))
    assert_allclose(three(found), scores(table.y[known.index], known.prediction), rtol=1e-9)
    assert found["coverage"] == table.y[bounded.index].between(bounded.lower, bounded.upper).mean()


@pytest.mark.parametrize("folds", [5, "loo"])
def test_rows_without_a_prediction_are_counted_and_named(data, folds):
    table = data.assign(g=["alone", *data.g[1:]], spike=(data.index == 7) * 1.0)
    result = bh.validate("y ~ g + spike", table, folds=folds)
    (note,) = [note for note in result.notes if note.code == "unpredicted_rows"]
    assert (result.n_test, result.n_unpredicted) == (143, 2)
    assert "g = alone" in note.message


def test_leave_one_out_refits_a_row_of_extreme_leverage(data):
    table = data.assign(x=[1e8, *data.x[1:]])
    held = refits("y ~ x", table, sk.LeaveOneOut().split(table))
    assert_allclose(
        bh.validate("y ~ x", table, folds="loo").rmse, scores(held.y, held.predicted)[0]
    )


def exact_fit(rows, y):
    """Least squares in fractions."""
    width = len(rows[0])
    both = [[*row, value] for row, value in zip(rows, y, strict=True)]
    a = [[sum(r[i] * r[j] for r in both) for j in range(width + 1)] for i in range(width)]
    for i in range(width):
        a[i] = [value / a[i][i] for value in a[i]]
        for k in set(range(width)) - {i}:
            a[k] = [value - a[k][i] * pivot for value, pivot in zip(a[k], a[i], strict=True)]
    return [row[-1] for row in a]


def test_badly_conditioned_folds_equal_exact_arithmetic():
    rng = np.random.default_rng(0)
    a = rng.normal(size=60)
    table = pd.DataFrame({"t": 1.7e9 + rng.uniform(0, 50, 60), "a": a})
    table["b"] = a + 1e-7 * rng.normal(size=60)
    table["y"] = table.t - 1.7e9 + 1e7 * (table.b - a) + rng.normal(0, 0.1, 60)
    rows = [[Fraction(1), *map(Fraction, row)] for row in table[["t", "a", "b"]].to_numpy()]
    y, predicted = list(map(Fraction, table.y)), np.zeros(60)
    for train, test in sk.KFold(4, shuffle=True, random_state=0).split(table):
        b = exact_fit([rows[i] for i in train], [y[i] for i in train])
        predicted[test] = [float(np.dot(rows[i], b)) for i in test]
    # Terms of 1e7 cancel in each prediction, which leaves it nine digits.
    found = bh.validate("y ~ t + a + b", table, folds=4).to_dict()
    assert_allclose(three(found), scores(table.y, predicted), rtol=1e-7)


def test_rows_of_one_moment_stay_together(data):
    table = data.assign(day=pd.Timestamp("2026-01-01") + pd.to_timedelta(data.day // 40, "D"))
    splits = bh.validate("y ~ x", table, time="day", folds=9).to_dict()["splits"]
    assert [(s["n_train"], s["n_test"]) for s in splits] == [(40, 40), (80, 40), (120, 23)]
    latest = bh.validate("y ~ x", data, time="day", holdout=0.2)
    held = refits(
        "y ~ x", data, [(np.flatnonzero(data.day < 114), np.flatnonzero(data.day >= 114))]
    )
    assert_allclose(latest.rmse, scores(held.y, held.predicted)[0])


def test_a_group_is_left_out_of_the_dot_and_never_imputed(data):
    table = data[["y", "x", "site"]].assign(site=data.site.mask(data.index < 3))
    dot = bh.validate("y ~ .", table, group="site")
    assert (dot.n_test, dot.rmse) == (140, bh.validate("y ~ x", table, group="site").rmse)
    named = bh.validate("y ~ x + site", table, group="site", missing="impute")
    assert (named.n_test, named.n_unpredicted) == (140, 140)
    assert "No held-out row" in str(named)


def test_splits_that_do_not_fit_in_memory_together_give_the_same(data, monkeypatch):
    whole = bh.validate("log(y) ~ x + g", data).to_dict()
    monkeypatch.setattr("betahat.analyses.validate.folds._MOST_CELLS", 300)
    batched = bh.validate("log(y) ~ x + g", data).to_dict()
    assert_allclose(three(batched["original"]), three(whole["original"]), rtol=1e-11)


def test_every_pass_can_be_sent_to_another_machine(data, monkeypatch):
    visit = LocalEngine.map
    monkeypatch.setattr(
        LocalEngine,
        "map",
        lambda self, parts, work: visit(self, parts, pickle.loads(pickle.dumps(work))),
    )
    for options in ({"group": "site"}, {"time": "day", "folds": 2}, {"folds": "loo"}):
        assert bh.validate("log(y) ~ x + g", data, **options).rmse > 0
    assert bh.compare(["y ~ x", "y ~ x + z", "log(y) ~ x"], data, vcov="HC3").fits
    assert bh.suggest("y ~ x + z", data).suggestions


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"holdout": 1.5}, "between 0 and 1.*1.5"),
        ({"holdout": 0.999}, "0.999 takes all 143"),
        ({"holdout": 0.97}, "4 training rows|3 training rows"),
        ({"folds": 200}, "200 folds.*143"),
        ({"folds": 1}, "2 or more"),
        ({"folds": 2.5}, "2.5"),
        ({"folds": 20, "group": "site"}, "17 groups in 'site'"),
        ({"folds": 3, "holdout": 0.2}, "`holdout=` and `folds=`"),
        ({"group": "site", "time": "day"}, "`group=` and `time=`"),
        ({"repeats": 3}, "holdout=0.3"),
        ({"seed": -1}, "seed.*-1"),
        ({"time": "site"}, "'site' holds text"),
        ({"group": "sight"}, "sight"),
    ],
)
def test_bad_input_is_named(data, options, named):
    with pytest.raises(bh.BetahatError, match=named):
        bh.validate("y ~ x*z + day", data, **options)


def test_the_commands_print_plot_and_report(data, cli, tmp_path):
    path, plot, report = (tmp_path / name for name in ("d.csv", "p.svg", "r.md"))
    data.to_csv(path, index=False)
    status, out, _ = cli("validate", path, "y ~ x", "--folds", "5", "--json", "--plot", plot)
    assert (status, plot.exists()) == (0, True)
    assert_allclose(json.loads(out)["rmse"], bh.validate("y ~ x", data, folds=5).rmse)
    for command in (["validate"], ["compare", "log(y) ~ x"], ["suggest"]):
        arguments = command[0], path, "y ~ x + z", *command[1:], "--group", "site"
        status, out, _ = cli(*arguments, "--lang", "ko", "--report", report)
        assert status == 0
        assert "교차검증" in out
        assert f"betahat {command[0]} d.csv" in report.read_text(encoding="utf-8")


def test_the_plot_holds_each_rows_held_out_prediction(data):
    held = refits("y ~ x", data, sk.KFold(10, shuffle=True, random_state=0).split(data))
    points = bh.validate("y ~ x", data).figure().panels[0].marks[-1]
    assert_allclose(points.x, held.y[points.rows])
    assert_allclose(points.y, held.predicted[points.rows])


@pytest.mark.parametrize(
    ("command", "levels", "limit"),
    [(bh.validate, 6000, "5,000"), (bh.suggest, 2000, "1,581"), (bh.improve, 1200, "1,000")],
)
def test_thousands_of_levels_are_refused_before_any_fit(command, levels, limit, monkeypatch):
    monkeypatch.delattr("betahat.estimators.ols.estimate.least_squares")
    data = pl.DataFrame({"firm": np.arange(3 * levels) % levels, "y": np.arange(3.0 * levels)})
    with pytest.raises(bh.BetahatError, match=rf"{levels - 1:,} .* limit is {limit}.*C\(firm\)"):
        command("y ~ C(firm)", data)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("folds", "years"), [(5, 2), (11, 1)])
def test_the_periods_of_a_nearly_balanced_panel_have_equally_many_years(seed, folds, years):
    random = np.random.default_rng(seed)
    sizes = random.integers(28, 33, 12)
    x, y = random.normal(size=(2, sizes.sum()))
    data = pl.DataFrame({"year": np.repeat(np.arange(2008, 2020), sizes), "x": x, "y": y})
    found = bh.validate("y ~ x", data, time="year", folds=folds)
    assert found.splits["n_test"].to_list() == sizes.reshape(-1, years).sum(axis=1)[1:].tolist()


def test_a_row_alone_in_its_level_takes_no_part_in_the_smearing():
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    data = pd.DataFrame(
        {"firm": np.arange(30) % 5, "t": np.arange(30) // 5, "x": x, "y": np.exp(y)}
    )
    data.loc[0, "firm"] = 9
    data.loc[29, "firm"] = 9
    training, later = data[1:20], data[20:29]
    fit = smf.ols("np.log(y) ~ x + C(firm)", training).fit()
    errors = np.exp(fit.predict(later)) * np.exp(fit.resid).mean() - later["y"]
    found = bh.validate("log(y) ~ x | firm", data, time="t", holdout=0.33)
    assert found.to_dict()["original"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
