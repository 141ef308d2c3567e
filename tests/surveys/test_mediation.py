"""Blocks, moderation and mediation against R: tests/reference/mediation.R has the calls."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import betahat as bh

R = json.loads((Path(__file__).parents[1] / "reference" / "mediation.json").read_text())
DATA = pl.DataFrame(R["data"], strict=False)


def column(records, key):
    return [record[key] for record in records]


def test_blocks_have_betas_and_changes_in_the_table_that_theses_print(tmp_path):
    found = bh.compare(["y ~ age", "+ x + w", " +m1"], DATA)
    models, expected = found.to_dict()["models"], R["blocks"]
    for key, name in (("beta", "beta"), ("t_value", "t"), ("vif", "vif")):
        assert_allclose(column(models[2]["coefficients"][1:], key), expected[name], rtol=1e-10)
    assert_allclose(column(models[1:], "f_change"), expected["f_change"], rtol=1e-10)
    text = found.report(tmp_path / "a.md", style="spss").read_text(encoding="utf-8")
    shown = [expected["beta"][3], expected["t"][3], expected["vif"][3], expected["f_change"][1]]
    for value in [*shown, np.diff(expected["r_squared"])[1]]:
        assert f"{value:.3f}".replace("0.", ".", int(abs(value) < 1)) in text
    assert text.index("m1 was a") < text.index("x was") < text.index("age was")
    assert "ΔF" in found.summary()


def test_the_first_model_cannot_be_a_block():
    with pytest.raises(bh.BetahatError, match="whole formula"):
        bh.compare(["+ x", "+ w"], DATA)


def test_the_terms_left_out_are_tested_as_if_added():
    search = bh.select(
        "y ~ m1 + m2 + noise + g", DATA, "forward", "p", enter=1e-9, keep=["m1", "m2"]
    )
    left, expected = search.to_dict()["left_out"], R["left_out"]
    assert_allclose(column(left, "f_value"), expected["f"], rtol=1e-9)
    assert_allclose(column(left, "p_value"), expected["p"], rtol=1e-9)
    assert left[0]["partial_correlation"] == pytest.approx(expected["partial"], rel=1e-9)
    assert left[0]["tolerance"] == pytest.approx(expected["tolerance"], rel=1e-9)
    assert "Terms left out" in search.summary()


@pytest.mark.parametrize(
    ("formula", "roles"),
    [
        ("m1 ~ age + x*w", {}),
        ("m1 ~ age + x*center(w)", {"center": True}),
        ("m1 ~ age + w*x", {"moderator": "w"}),
        ("m1 ~ age", {"cause": "x", "moderator": "w"}),
        ("m1 ~ age + center(x) + scale(w)", {"cause": "x", "moderator": "w"}),
    ],
)
def test_a_moderation_is_the_same_however_it_is_written(formula, roles):
    found, expected = bh.moderate(formula, DATA, **roles).to_dict(), R["moderation"]
    assert found["interaction"]["r_squared_change"] == pytest.approx(expected["change"], rel=1e-10)
    assert found["interaction"]["f_value"] == pytest.approx(expected["f"], rel=1e-10)
    # emmeans takes slopes by finite differences.
    assert_allclose(column(found["slopes"], "estimate"), expected["slope"], rtol=1e-8)
    assert_allclose(column(found["slopes"], "std_error"), expected["std_error"], rtol=1e-8)
    assert_allclose(column(found["regions"][1:], "low"), expected["boundaries"], rtol=1e-10)
    assert column(found["regions"], "sign") == [1, 0, -1]
    assert found["regions"][0]["share"] == (DATA["w"] < expected["boundaries"][0]).mean()


def test_centering_makes_the_cause_s_coefficient_its_slope_at_the_moderator_s_mean():
    found = bh.moderate("m1 ~ age", DATA, cause="x", moderator="w", center=True)
    slope = found.fits[-1].coefficients.filter(term="center(x)")["estimate"].item()
    assert slope == pytest.approx(R["moderation"]["slope"][1], rel=1e-8)


def test_a_moderator_with_levels_has_each_level_s_own_slope():
    found = bh.moderate("y ~ x*g", DATA)
    own = [np.polyfit(*DATA.filter(g=level)["x", "y"], 1)[0] for level in "abc"]
    assert_allclose(found.slopes["estimate"], own, rtol=1e-10)
    assert found.regions == []


def test_the_lines_of_a_moderation_differ_without_their_colours():
    axes = bh.moderate("m1 ~ x*w", DATA).plot().axes[0]
    assert [t.get_text() for t in axes.get_legend().texts] == ["w: -1 SD", "w: mean", "w: +1 SD"]
    assert len({str(line._unscaled_dash_pattern) for line in axes.lines}) == 3


def test_parallel_mediators_split_the_total_effect():
    found = bh.mediate("y ~ x + m1 + m2 + age", DATA, cause="x", mediator=["m1", "m2"]).to_dict()
    effects = found["effects"]
    assert column(effects, "effect") == ["total", "direct", "indirect", "indirect"]
    assert_allclose(column(effects, "estimate"), R["parallel"]["estimate"], rtol=1e-10)
    assert_allclose(column(effects[2:], "sobel_z"), R["parallel"]["sobel"], rtol=1e-10)
    whole = effects[1]["estimate"] + found["total_indirect"][0]["estimate"]
    assert whole == pytest.approx(effects[0]["estimate"], rel=1e-12)
    assert "causal_order" in column(found["notes"], "code")


@pytest.mark.parametrize(
    ("name", "number", "formula", "roles"),
    [
        ("serial", 6, "y ~ age", {"mediator": ["m1", "m2"], "serial": True}),
        ("first", 7, "y ~ x + m1 + age", {"moderator": "w", "moderates": "a"}),
        (
            "first",
            7,
            "y ~ center(x) + center(m1) + age",
            {"moderator": "center(w)", "moderates": "a"},
        ),
        ("second", 14, "y ~ x + m1*w + age", {"moderator": "w"}),
        ("second", 14, "y ~ age", {"moderator": "w", "moderates": "b"}),
        ("second", 14, "y ~ x + m1*w + age", {"moderator": "w", "center": True}),
        ("weighted", 4, "y ~ g + m1", {"cause": "g", "weights": "k"}),
    ],
)
def test_products_and_their_bootstrap_match_loops_of_lm(name, number, formula, roles):
    result = bh.mediate(formula, DATA, **{"cause": "x", "mediator": "m1"} | roles, resamples=20_000)
    found, expected = result.to_dict(), R[name]
    rows = [row for row in found["effects"] if row["mediator"]] + found["moderated_mediation"]
    assert found["process_model"] == number
    assert_allclose(column(rows, "estimate"), expected["estimate"], rtol=1e-10)
    # Both sides are random: about four Monte Carlo errors of a spread and of a 2.5% quantile.
    assert_allclose(column(rows, "std_error"), expected["std_error"], rtol=0.04)
    for end in ("conf_low", "conf_high"):
        gaps = np.subtract(column(rows, end), expected[end]) / expected["std_error"]
        assert abs(gaps).max() < 0.18
    for lang in ("en", "ko"):
        assert "PROCESS" in result.summary(lang)
    assert result.plot().axes[0].texts


def test_the_seed_decides_the_interval_and_the_units_do_not():
    def interval(data, seed):
        found = bh.mediate("y ~ age", data, cause="x", mediator="m1", seed=seed, resamples=500)
        return found.effects["conf_low", "conf_high"].row(2)

    moved = DATA.with_columns(pl.col("m1") * 1e6 + 1e9, pl.col("age") + 1e7)
    assert_allclose(interval(moved, 1), interval(DATA, 1), rtol=1e-8)
    assert interval(DATA, 1) != interval(DATA, 2)


def test_whole_clusters_are_resampled():
    """Five copies of each row, as one cluster, are resampled just as the rows themselves are."""
    copies = pl.concat([DATA.with_columns(id=pl.int_range(100, 190))] * 5)
    once = bh.mediate("y ~ age", DATA, cause="x", mediator="m1")
    clustered = bh.mediate("y ~ age", copies, cause="x", mediator="m1", cluster="id")
    assert clustered.effects["conf_low"][2] == pytest.approx(once.effects["conf_low"][2], rel=1e-9)


def test_a_rare_level_costs_resamples_only_if_it_is_the_cause():
    data = DATA.with_columns(rare=pl.int_range(90) < 2)
    as_covariate = bh.mediate("y ~ rare", data, cause="x", mediator="m1")
    assert "resamples_lost" not in [note.code for note in as_covariate.notes]
    as_cause = bh.mediate("y ~ x", data, cause="rare", mediator="m1")
    (lost,) = (
        note.text.values["count"] for note in as_cause.notes if note.code == "resamples_lost"
    )
    assert lost / 5000 == pytest.approx((88 / 90) ** 90, abs=0.02)


def test_all_equations_share_the_rows_that_are_complete_for_any():
    gap = pl.when(pl.int_range(90) >= 5)
    data = DATA.with_columns(gap.then("w"))
    found = bh.mediate("y ~ age", data, cause="x", mediator="m1", moderator="w", moderates="a")
    assert [fit.statistics.nobs for fit in found.fits] == [85, 85]


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x", {"mediator": None}, "one or more mediators"),
        ("y ~ x", {"mediator": "x"}, "two roles"),
        ("y ~ x", {"mediator": "g"}, "must be a number"),
        ("y ~ x", {"mediator": "absent"}, "absent"),
        ("y ~ x*w", {}, "depends on the term x:w"),
        ("y ~ x + I(m1**2) + m1", {}, "depends on the term"),
        ("y ~ x + I(m1**2)", {}, "effect of m1 also depends"),
        ("y ~ I(x > 4)", {}, "effect of x also depends"),
        ("y ~ x", {"mediator": "I(x + 1)"}, "cannot be estimated"),
        ("y ~ poly(x, 2)", {}, "no single slope"),
        ("y ~ 0 + x", {}, "intercept"),
        ("y ~ x", {"moderator": "w"}, "which path"),
        ("y ~ x", {"moderates": "a"}, "applies to a moderator"),
        ("y ~ x", {"standardize": True}, "cannot use"),
        ("age ~ x", {"family": "poisson"}, "linear regression"),
    ],
)
def test_what_would_be_wrong_is_refused(formula, options, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.mediate(formula, DATA, **{"cause": "x", "mediator": "m1"} | options)


@pytest.mark.parametrize("cluster", [None, "c"])
def test_the_bootstrap_of_thousands_of_rows_nears_the_delta_method(cluster):
    """Spreads grow along the rows, so that every run of rows must get its share of the draws."""
    rng, n = np.random.default_rng(0), 6000
    c, spread = np.arange(n) % 3000, np.linspace(0.2, 3, n)
    x = rng.normal(size=3000)[c]
    m = x + spread * rng.normal(size=3000)[c]
    data = pl.DataFrame({"x": x, "m": m, "y": m + rng.normal(size=n) * spread[::-1], "c": c})
    found = bh.mediate("y ~ x", data, cause="x", mediator="m", cluster=cluster, resamples=4000)
    # Each row's influence on the product of the slopes a and b.
    first, second = (np.linalg.pinv(np.c_[np.ones(n), *own]) for own in ([x], [x, m]))
    a, b = first @ m, second @ (y := data["y"].to_numpy())
    influence = b[2] * first[1] * (m - a[0] - a[1] * x)
    influence += a[1] * second[2] * (y - b[0] - b[1] * x - b[2] * m)
    expected = np.linalg.norm(np.bincount(c, influence) if cluster else influence)
    # Four times the Monte Carlo error of a standard deviation from 4,000 draws.
    assert found.effects["std_error"][-1] == pytest.approx(expected, rel=0.045)


@pytest.mark.parametrize("event", ["quit", "stay"])
def test_a_yes_or_no_names_the_event_on_which_every_sign_depends(event, tmp_path):
    left = pl.when(pl.col("y") > pl.col("y").median()).then(pl.lit("quit"))
    data = DATA.with_columns(left=left.otherwise(pl.lit("stay")))
    options = {"family": "binomial", "event": event}
    found = bh.moderate("left ~ x*w", data, at=0, **options)
    coded = data.with_columns(one=(pl.col("left") == event).cast(int)).to_pandas()
    expected = smf.logit("one ~ x*w", coded).fit(disp=0).params["x"]
    assert found.slopes["estimate"][0] == pytest.approx(expected, rel=1e-6)
    assert f"The event was left = {event}." in " ".join(str(found).split())
    assert found.figure().panels[0].y.label == f"left = {event}"
    compared = bh.compare(["left ~ age", "+ x"], data, **options)
    assert f"left = {event}" in str(compared)
    table = bh.report(list(compared.fits), tmp_path / "a.md").read_text(encoding="utf-8")
    assert f"left = {event} (1)" in table


@pytest.mark.parametrize(
    ("controls", "whole"),
    [
        ("I(w**2)", "I(w**2) + x*w"),
        ("I(w*w) + center(w)", "I(w**2) + x*w"),
        ("I(w > 5)", "I(w > 5) + x*w"),
        ("sqrt(w**2 + 1) + x*center(w)", "np.sqrt(w**2 + 1) + x*w"),
        ("x*I(w**2)", "x*I(w**2)"),
    ],
)
def test_a_square_among_the_controls_is_not_taken_for_the_moderator(controls, whole):
    found = bh.moderate(f"m1 ~ {controls}", DATA, cause="x", moderator="w")
    expected = smf.ols(f"m1 ~ {whole}", DATA.to_pandas()).fit().tvalues.iloc[-1] ** 2
    assert found.to_dict()["interaction"]["f_value"] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("center", [False, True])
def test_the_terms_of_a_second_stage_moderator_stay_out_of_the_mediator_s_equation(center):
    roles = {"cause": "x", "mediator": "m1", "moderator": "w", "moderates": "b", "at": 5}
    found = bh.mediate("y ~ age*w", DATA, center=center, resamples=100, **roles)
    a = smf.ols("m1 ~ x + age", DATA.to_pandas()).fit().params["x"]
    b = smf.ols("y ~ x + m1*w + age*w", DATA.to_pandas()).fit().params
    assert found.effects["estimate"][1] == pytest.approx(a * (b["m1"] + 5 * b["m1:w"]), rel=1e-9)


def test_centering_is_refused_where_it_would_make_another_model():
    """`age:center(w)` is `age:w` less a multiple of `age`, which these models lack."""
    roles = {"cause": "x", "moderator": "w", "center": True}
    with pytest.raises(bh.BetahatError, match=r"Centering w .* lacks age"):
        bh.moderate("m1 ~ age:w", DATA, **roles)
    with pytest.raises(bh.BetahatError, match=r"Centering w .* lacks age"):
        bh.mediate("y ~ age:w", DATA, mediator="m1", moderates="b", **roles)
    b = smf.ols("m1 ~ x*w + g*w", DATA.to_pandas()).fit().params
    found = bh.moderate("m1 ~ g:w | g", DATA, at=5, **roles)
    assert found.slopes["estimate"][0] == pytest.approx(b["x"] + 5 * b["x:w"], rel=1e-9)


@pytest.mark.parametrize("degree", [3, 4])
@pytest.mark.parametrize("options", [{}, {"weights": "w", "cluster": "year"}])
def test_the_bootstrap_depends_only_on_the_span_of_the_covariates(degree, options):
    rng = np.random.default_rng(0)
    year, (x, m, y) = rng.integers(2000, 2021, 200), rng.normal(size=(3, 200))
    trend = ((year - 2010) / 6) ** degree
    table = {"year": year, "x": x + trend, "m": m + x + 3 * trend, "y": y + m + 4 * trend}
    table["w"] = rng.uniform(1, 3, 200)
    roles = {"cause": "x", "mediator": "m", "resamples": 200, **options}
    raw = " + ".join(f"I(year**{power})" for power in range(1, degree + 1))
    ours, orthogonal = (
        bh.mediate(f"y ~ {terms}", table, **roles).to_dict()["effects"][2]
        for terms in (raw, f"poly(year, {degree})")
    )
    # The fourth power of a year holds its own part to about six digits.
    for key in ("estimate", "std_error", "conf_low", "conf_high"):
        assert ours[key] == pytest.approx(orthogonal[key], rel=1e-5)


def test_a_cause_that_repeats_its_moderator_is_refused():
    roles = {"cause": "x", "mediator": "m1", "moderator": "twice", "moderates": "a"}
    with pytest.raises(bh.BetahatError, match="effect of x cannot be estimated"):
        bh.mediate("y ~ age", DATA.with_columns(twice=2 * pl.col("x")), **roles)


def test_slopes_of_a_standardized_cause_are_said_to_be_per_deviation():
    found = bh.moderate("m1 ~ x*w", DATA, at=5, standardize=True)
    b = smf.ols("m1 ~ x*w", DATA.to_pandas()).fit().params
    expected = (b["x"] + 5 * b["x:w"]) * DATA["x"].std()
    assert found.slopes["estimate"][0] == pytest.approx(expected, rel=1e-9)
    assert "slopes are per standard deviation" in " ".join(str(found).split())
    assert "Simple slopes are per" not in str(bh.moderate("m1 ~ g*w", DATA, standardize=True))


def test_mediators_that_carry_an_effect_only_together_are_no_lack_of_mediation():
    # Two near copies share one path: neither slope is certain, but their sum is.
    x, m, one, other, error = np.random.default_rng(1).normal(size=(5, 200))
    m = m + x
    data = {"x": x, "a": m + one / 50, "b": m + other / 50, "y": m + error}
    found = bh.mediate("y ~ x", data, cause="x", mediator=["a", "b"], resamples=500)
    each, (together,) = found.to_dict()["effects"][2:], found.to_dict()["total_indirect"]
    assert all(effect["conf_low"] < 0 < effect["conf_high"] for effect in each)
    assert 0 < together["conf_low"] < 1 < together["conf_high"]
    assert "full mediation" in " ".join(str(found).split())


def test_too_few_clusters_to_resample_are_refused():
    def mediation(clusters):
        data = DATA.with_columns(id=pl.int_range(90) % clusters)
        return bh.mediate("y ~ x", data, cause="x", mediator="m1", cluster="id", resamples=100)

    with pytest.raises(bh.BetahatError, match="at least 10 clusters, and these rows have 9"):
        mediation(9)
    assert mediation(10).effects["std_error"][2] > 0


def with_rare_level(rows):
    rare = pl.when(pl.int_range(90) < rows).then(pl.lit("z"))
    return DATA.with_columns(g=rare.otherwise(pl.lit("a")))


def test_an_effect_without_a_standard_error_is_not_called_insignificant():
    # HC3 divides by one less the leverage, which is 1 where a level's rows are fitted exactly.
    found = bh.moderate("y ~ x*g", with_rare_level(2), vcov="HC3")
    assert "At g = z, the effect of x could not be tested" in " ".join(str(found).split())
    assert "검정할 수 없었다" in " ".join(found.summary("ko").split())
    exact = DATA.with_columns(y=pl.col("x") + pl.col("m1"))
    text = " ".join(str(bh.mediate("y ~ x", exact, cause="x", mediator="m1")).split())
    assert "The path from m1 to y could not be tested" in text
    assert "The direct effect of x was 1.0000, and could not be tested" in text
    assert "the pattern is" not in text


@pytest.mark.parametrize(
    ("rows", "roles"),
    [(1, {"cause": "g"}), (2, {"cause": "x", "moderator": "g", "moderates": "a"})],
)
def test_a_path_through_rows_that_are_fitted_exactly_gets_no_bootstrap(rows, roles):
    with pytest.raises(bh.BetahatError, match="too few rows or clusters"):
        bh.mediate("y ~ age", with_rare_level(rows), mediator="m1", **roles)


def test_a_date_beyond_the_data_is_told_with_the_first_and_last_date():
    days = np.datetime64("2020-01-01") + np.arange(len(DATA)) % 31
    found = bh.moderate("y ~ x * day", DATA.with_columns(day=days), at="2023-01-01")
    (note,) = [note for note in found.notes if note.code == "extrapolation"]
    assert "from 2020-01-01 to 2020-01-31" in note.message


@pytest.mark.parametrize(("moderator", "path"), [("I(x > 0)", "a"), ("I(m1 > 0)", "b")])
def test_a_moderator_that_moves_with_the_cause_or_a_mediator_is_refused(moderator, path):
    with pytest.raises(bh.BetahatError, match="also depends on the term I"):
        bh.mediate("y ~ age", DATA, cause="x", mediator="m1", moderator=moderator, moderates=path)


@pytest.mark.parametrize(
    ("controls", "absorbed"),
    [("w * g", ""), ("w * z * g", ""), ("w:v + w:u + w:v:u", "k"), ("z:v + z:u + z:v:u", "k")],
)
def test_the_lines_average_the_controls_over_the_rows_in_every_term(controls, absorbed):
    random, k = np.random.default_rng(0), np.arange(200) // 10
    x, w, z, noise = random.normal(size=(4, 200))
    columns = {"x": x, "w": w + 100, "z": z + (k < 2), "k": k, "v": k % 7, "u": (k % 7) ** 2}
    table = pl.DataFrame({**columns, "g": np.where(k < 2, "b", "a"), "y": x * w + z * w + noise})
    formula, rows = f"y ~ x * w + {controls}", table.to_pandas()
    ours, theirs = (f"{formula} | k", f"{formula} + C(k)") if absorbed else (formula, formula)
    found = bh.moderate(ours, table, cause="x", moderator="w", at=100)
    (line,), expected = found.figure().panels[0].marks, smf.ols(theirs, rows).fit()
    assert_allclose(line.y[0], expected.predict(rows.assign(x=x.min(), w=100)).mean(), rtol=1e-9)


def test_lines_that_the_absorbed_effects_hide_are_named():
    unit = np.arange(len(DATA)) % 10
    table = DATA.with_columns(unit=unit, kind=np.where(unit < 5, "a", "b"))
    (caption,) = bh.moderate("y ~ x * kind | unit", table).figure().captions
    assert "cannot estimate is left out of: kind = a, kind = b" in str(caption)
