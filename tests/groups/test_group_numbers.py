"""Each group's numbers are those of a fit to its rows alone, whichever way it was fitted."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import betahat as bh
from betahat.analyses.groups import fitting, members, sums
from betahat.estimators.ols.groups import design

NUMBERS = ["estimate", "std_error", "t_value", "p_value", "conf_low", "conf_high"]


def stores(rows=600, groups=8, seed=1):
    random = np.random.default_rng(seed)
    store = random.integers(groups, size=rows)
    x, z = random.normal(size=rows) + store, random.uniform(1, 5, size=rows)
    kind = random.choice(list("abcd"), size=rows)
    # Stores 1 and 2 lack a level, store 1 the reference, and store 3 has a single one.
    kind[(store == 1) & (kind == "a")] = "c"
    kind[(store == 2) & (kind == "c")] = "d"
    kind[store == 3] = "b"
    return pl.DataFrame(
        {
            "y": 20 + store * x / 4 - z + (kind == "b") + random.normal(size=rows) * z,
            "x": x,
            "z": z,
            "kind": kind,
            "flag": random.random(rows) < 0.5,
            "shelf": random.integers(9, size=rows),
            "w": random.integers(0, 6, size=rows) * 10.0 ** (store % 4),
            "gappy": np.where((random.random(rows) < 0.2) & (store % 2 == 0), np.nan, z**2),
            "store_size": store,
            "store": store,
        }
    )


def assert_like_single_fits(formula, data, source=None, **options):
    result = bh.ols_by(formula, data if source is None else source, by="store", **options)
    coefficients, statistics = result.coefficients, result.statistics
    for (store,), rows in data.group_by("store"):
        ours, found = (
            coefficients.filter(group=store),
            statistics.filter(group=store).row(0, named=True),
        )
        codes = set((found["notes"] or "").split())
        try:
            alone = bh.ols(formula, rows.drop("store"), **options)
        except bh.BetahatError:
            assert ours.is_empty()
            assert codes & {"group_not_fitted", "groups_lost"}
            continue
        assert ours["term"].to_list() == alone.coefficients["term"].to_list()
        # Two orders of summation, and a p-value's exponent multiplies the error of its t.
        # A slope that is exactly zero comes out of refinement as noise near 1e-32.
        assert_allclose(ours[NUMBERS], alone.coefficients[NUMBERS], rtol=1e-9, atol=1e-28)
        for name, value in vars(alone.statistics).items():
            assert_allclose(np.array(found[name], float), value, 1e-9, 1e-14, err_msg=name)
        own = {"aliased", "single_level", "perfect_fit", "leverage_one", "too_few_clusters"}
        own |= {"levels_lost", "imputed"}
        assert codes & own == {note.code for note in alone.model.notes} & own
    return result


@pytest.fixture
def single_fits(monkeypatch):
    """The rows of each fit that was made for one group alone."""
    made, fit_rows = [], fitting.fit_rows
    monkeypatch.setattr(fitting, "fit_rows", lambda rows: made.append(rows) or fit_rows(rows))
    return made


OPTIONS = [
    {},
    {"weights": "w", "level": 0.9},
    {"vcov": "HC0"},
    {"vcov": "HC1", "weights": "w"},
    {"vcov": "HC2"},
    {"vcov": "HC3", "weights": "w", "where": "z < 4.5"},
    {"cluster": "shelf", "weights": "w"},
    {"cluster": "flag"},
]
TOGETHER = [
    "y ~ 1",
    "y ~ x + z + gappy",
    "y ~ 0 + x + log(z)",
    "y ~ x * kind",
    "y ~ 0 + kind + x:flag",
    "y ~ C(shelf) + x",
    "y ~ I(store_size * 0.1) + x + I(z * (store_size > 2))",
    "scale(y) ~ center(x) * scale(z)",
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("formula", TOGETHER)
def test_groups_equal_their_own_fits(formula, options, small_blocks):
    data = stores()
    assert_like_single_fits(formula, data, small_blocks(data, 170), **options)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(x, 2) + bs(z, df=4)", {"weights": "w"}),
        ("y ~ scale(log(scale(z) + 5))", {}),
        ("y ~ x + I(center(z) > 0)", {}),
        ("y ~ C(kind, ref='c') + x", {}),
        ("y ~ kind:flag + x", {}),
        ("y ~ x + kind", {"vcov": "HAC"}),
        ("y ~ x", {"vcov": "HAC", "lags": 2, "weights": "w"}),
        ("y ~ x + gappy + kind", {"missing": "impute"}),
        ("y ~ x + center(gappy)", {"missing": "impute", "standardize": True}),
        ("y ~ x * z + kind", {"standardize": True, "weights": "w", "vcov": "HC3"}),
        ("y ~ .", {"standardize": True}),
        ("y ~ harmonics(z, 1, period=3)", {"standardize": True}),
    ],
)
def test_what_is_learned_is_learned_within_each_group(formula, options, small_blocks):
    data = stores()
    assert_like_single_fits(formula, data, small_blocks(data, 170), **options)


@pytest.mark.parametrize(
    "options", [{}, {"vcov": "HC3"}, {"cluster": "shelf"}, {"standardize": True}]
)
def test_common_groups_need_no_fit_of_their_own(options, single_fits):
    bh.ols_by("y ~ center(x) + log(z) + gappy + kind", stores(), by="store", weights="w", **options)
    assert not single_fits


@pytest.mark.parametrize("room", [1 << 25, 1500])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(x, 3) * flag + scale(z)", {"weights": "w", "vcov": "HC3"}),
        ("y ~ bs(x, df=5) + bs(shelf, df=3, degree=1)", {"where": "z < 4.5"}),
        ("y ~ bs(z, knots=(2, 3), degree=2) + x", {"cluster": "shelf"}),
        ("y ~ x + z", {"vcov": "HAC", "weights": "w"}),
        ("y ~ poly(gappy, 2) + tag", {"vcov": "HAC", "lags": 3, "missing": "impute"}),
        ("y ~ gappy + C(grade)", {"missing": "impute", "standardize": True, "where": "z < 4.5"}),
    ],
)
def test_bases_lags_and_fills_are_found_for_all_groups_at_once(
    formula, options, room, small_blocks, single_fits, monkeypatch
):
    monkeypatch.setattr(members, "_GATHERED_CELLS", room)
    known = pl.int_range(pl.len()) % 7 > 0
    tag, grade = pl.col("kind").replace({"a": "d"}), pl.col("shelf") % 3
    data = stores(800).with_columns(tag=pl.when(known).then(tag), grade=pl.when(known).then(grade))
    assert_like_single_fits(formula, data, small_blocks(data, 170), **options)
    assert not single_fits


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(round, 3)", {}),
        ("y ~ bs(round, df=5)", {}),
        ("y ~ bs(x, knots=3)", {}),
        ("y ~ x", {"vcov": "HAC", "lags": 12}),
        ("y ~ x + rare", {"missing": "impute"}),
    ],
)
def test_a_group_with_too_little_to_learn_from_stops_no_other(formula, options):
    data = stores(400, 30).with_columns(
        round=pl.col("z").round(), rare=pl.when(pl.col("z") > 4.5).then(pl.col("w"))
    )
    assert_like_single_fits(formula, data, **options)


def test_a_column_that_is_constant_in_each_group_needs_no_fit_of_its_own(single_fits):
    result = bh.ols_by("y ~ store_size + x", stores(), by="store")
    assert result.coefficients.filter(term="store_size")["estimate"].null_count() == 8
    assert "store_size has no coefficient" in result.notes[0].message
    assert not single_fits


def test_groups_agree_with_statsmodels():
    data = stores().filter(pl.col("w") > 0)
    result = bh.ols_by("y ~ x + kind", data, by="store", weights="w", vcov="HC3")
    for (store,), rows in data.group_by("store"):
        model = smf.wls("y ~ x + kind", rows.to_pandas(), weights=rows["w"].to_numpy())
        theirs = model.fit(cov_type="HC3", use_t=True)
        ours = result.coefficients.filter(group=store)
        terms = ours["term"].to_list()
        assert_allclose(ours["estimate"], theirs.params[terms], rtol=1e-10)
        assert_allclose(ours["p_value"], theirs.pvalues[terms], rtol=1e-9)
        statistics = result.statistics.filter(group=store)
        for name, value in [("r_squared", theirs.rsquared), ("aic", theirs.aic)]:
            assert_allclose(statistics[name], value, rtol=1e-10)
        assert_allclose(statistics["f_statistic"], theirs.fvalue, rtol=1e-9)


@pytest.mark.parametrize("length", [7, 1000])
def test_no_digit_is_lost_between_groups_of_very_different_means(length, small_blocks, single_fits):
    random = np.random.default_rng(2)
    store = random.integers(6, size=300)
    noise = random.normal(size=(2, 300))
    x, y = noise[0] + 50.0**store, 2 * noise[0] + noise[1] - 40.0**store
    data = pl.DataFrame({"x": x, "y": y, "store": store})
    table = bh.ols_by("y ~ x", small_blocks(data, length), by="store").coefficients
    assert not single_fits
    for (group,), rows in data.group_by("store"):
        xs, ys = (np.array([Fraction(v) for v in rows[name]]) for name in "xy")
        dx = xs - xs.sum() / len(xs)
        slope = (dx @ ys) / (dx @ dx)
        exact = [float((ys - slope * xs).sum() / len(xs)), float(slope)]
        assert_allclose(table.filter(group=group)["estimate"], exact, rtol=1e-14)


def troubled():
    data = stores(900, 14)
    store, x, z = map(pl.col, ("store", "x", "z"))
    row = pl.int_range(pl.len()).over("store")

    def change(name, *cases):
        column = pl.col(name)
        for condition, value in cases:
            column = pl.when(condition).then(value).otherwise(column)
        return column.alias(name)

    return data.with_columns(
        change(
            "x",
            (store == 0, 0.1),
            (store == 1, 2 * z.log() + 1),
            (store == 2, z.log() + 1e-6 * x),
            ((store == 3) & (row == 5), np.inf),
            (store == 4, x * 1e152),
            (store == 5, (row == 0) * 1.0),
        ),
        change("y", (store == 6, 3 * x - 1), (store == 7, 0.7), (store == 8, None)),
        change("z", ((store == 9) & (row == 2), 0.0)),
        change("w", ((store == 10) & (row == 3), -1.0)),
    ).filter(~((store == 11) & (row >= 3)) & ~((store == 12) & (row >= 1)))


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"vcov": "HC3"}, {"standardize": True}])
@pytest.mark.parametrize("formula", ["y ~ x + log(z)", "y ~ x + log(z) + flag"])
def test_a_troubled_group_spoils_no_other(formula, options, small_blocks):
    data = troubled()
    result = assert_like_single_fits(formula, data, small_blocks(data, 111), **options)
    assert result.statistics.filter(group=13)["notes"].item() is None


def test_troubled_groups_share_one_pass(small_blocks, single_fits):
    source, passes = small_blocks(troubled(), 100), []
    parts = source.parts
    source.parts = lambda columns: passes.append(columns) or parts(columns)
    bh.ols_by("y ~ x + log(z)", source, by="store")
    assert len(single_fits) >= 6
    assert len(passes) == 2


@pytest.mark.parametrize("cells", [100, 1200])
def test_groups_beyond_the_memory_for_gathering_are_read_in_turns(cells, monkeypatch, small_blocks):
    monkeypatch.setattr(members, "_GATHERED_CELLS", cells)
    data = troubled()
    assert_like_single_fits("y ~ x + log(z) + kind", data, small_blocks(data, 300))


def test_sums_that_are_pooled_early_are_the_same(monkeypatch, small_blocks):
    monkeypatch.setattr(sums, "_LOOSE_CELLS", 0)
    for data in (stores(), stores().sort("store")):
        assert_like_single_fits("y ~ x + kind", data, small_blocks(data, 23), cluster="shelf")


def test_too_many_moments_give_way_to_single_fits(monkeypatch, single_fits):
    monkeypatch.setattr(design, "_MAX_MOMENT_CELLS", 50)
    assert_like_single_fits("y ~ x + z", stores())
    assert len(single_fits) == 8


def test_a_factor_nested_in_the_groups_may_have_many_levels_in_all():
    data = stores(3000, 50).with_columns(unit=pl.format("{}-{}", "store", "kind"))
    assert_like_single_fits("y ~ x + unit", data)


def test_a_variance_that_cancels_within_clusters_is_not_reported():
    result = assert_like_single_fits("y ~ flag + x:flag", stores(), cluster="flag")
    assert result.coefficients["std_error"].is_null().all()


def test_float32_columns_are_aliased_at_their_own_precision():
    data = stores().with_columns(x=(pl.col("x") * 1e-4 + 4000).cast(pl.Float32))
    result = assert_like_single_fits("y ~ x + z", data)
    assert "aliased" in [note.code for note in result.notes]


@given(
    seed=st.integers(0, 1000),
    length=st.integers(5, 80),
    formula=st.sampled_from([*TOGETHER, "y ~ kind * flag", "y ~ C(kind, ref='b') + gappy"]),
    options=st.sampled_from([*OPTIONS, {"missing": "impute"}]),
)
def test_tiny_groups_equal_their_own_fits(seed, length, formula, options, small_blocks):
    data = stores(80, 7, seed)
    try:
        assert_like_single_fits(formula, data, small_blocks(data, length), **options)
    except bh.BetahatError:
        for rows in data.partition_by("store"):
            with pytest.raises(bh.BetahatError):
                bh.ols(formula, rows, **options)


@pytest.mark.parametrize("blur", [0.0, 1e-7, 1e-5, 1e-4])
@pytest.mark.parametrize("options", OPTIONS[:-1], ids=str)
def test_rows_at_or_near_a_leverage_of_one_are_judged_as_in_single_fits(blur, options):
    lone = (pl.int_range(pl.len()).over("store") == 2) + blur * pl.col("z").sin()
    assert_like_single_fits("y ~ x + lone", stores().with_columns(lone=lone), **options)


def test_a_row_of_leverage_one_adds_nothing_to_the_robust_error_of_another_slope():
    data = stores().with_columns(lone=1.0 * (pl.int_range(pl.len()).over("store") == 2))
    found = bh.ols_by("y ~ x + lone", data, by="store", vcov="HC3").coefficients
    for (store,), rows in data.filter(lone=0).group_by("store"):
        expected = smf.ols("y ~ x", rows.to_pandas()).fit(cov_type="HC3").bse["x"]
        errors = found.filter(group=store)["std_error"].to_numpy()
        assert_allclose(errors[1:], [expected, np.nan], rtol=1e-9)
