"""A derived column moves with the predictor from which it is computed."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import betahat as bh
from betahat.analyses.moderation.figures import lines_figure
from betahat.errors import OptionError
from betahat.results.reports.labels import Labels

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": RNG.uniform(1, 5, 200),
        "z": RNG.uniform(1, 3, 200),
        "k": RNG.integers(1, 6, 200),
        "q": RNG.integers(1, 6, 200),
        "g": RNG.choice(["a", "b", "c"], 200),
    }
)
DATA["y"] = DATA.x**2 / 3 + DATA.x * DATA.z + (DATA.k >= 3) + RNG.normal(size=200)
DATA["n"] = RNG.poisson(DATA.y.clip(1))
DERIVE = {
    "x2": "x**2",
    "lx": "log(x)",
    "xz": "x * z",
    "zk": "z * k",
    "xc": "x - 3",
    "xc2": "xc**2",
    "xa": "ifelse(g == 'a', x, 0)",
    "high": "k >= 3",
    "step": "ifelse(high, 1, 0)",
    "hinge": "step * (k - 3)",
    "band": "cut(k, 3)",
    "score": "mean(k, reverse(q, 1, 5))",
    "score2": "score**2",
}
# Central differences are right to about ten digits, less where large terms cancel.
RTOL = 1e-7


def effects(fit):
    return {row["term"]: row["estimate"] for row in fit.marginal_effects().to_dict()["effects"]}


def computed(data):
    step, score = 1.0 * (data.k >= 3), (data.k + 6 - data.q) / 2
    return data.assign(step=step, hinge=step * (data.k - 3), score=score)


@pytest.mark.parametrize(
    ("terms", "written", "inputs"),
    [
        ("x + x2", "x + I(x**2)", "x"),
        ("x + lx + g", "x + np.log(x) + g", "x"),
        ("x + z + xz", "x * z", "xz"),
        ("x + z + k + xz + zk", "x * z + z * k", "xzk"),
        ("x + x2:z", "x + I(x**2):z", "xz"),
        ("x + z + log(xz)", "x + z + np.log(x * z)", "xz"),
        ("lx + x2", "np.log(x) + I(x**2)", "x"),
        ("x + g + xa", "x + g + I(x * (g == 'a'))", "x"),
    ],
)
def test_slopes_means_and_marginal_effects_are_those_of_the_written_model(terms, written, inputs):
    fit, theirs = bh.ols(f"y ~ {terms}", DATA, derive=DERIVE), smf.ols(f"y ~ {written}", DATA).fit()

    def slope(rows, name):
        low, high = (theirs.predict(rows.assign(**{name: rows[name] + h})) for h in (-1e-5, 1e-5))
        return np.mean(high - low) / 2e-5

    found = effects(fit)
    assert {name for name in found if "[" not in name} == set(inputs)
    assert_allclose([found[n] for n in inputs], [slope(DATA, n) for n in inputs], rtol=RTOL)
    grid = pd.DataFrame({"x": 2.0, "z": DATA.z.mean(), "k": DATA.k.mean(), "g": ["a", "b", "c"]})
    means = fit.means("x", at={"x": 2}).to_dict()["means"]
    assert_allclose(means[0]["estimate"], theirs.predict(grid).mean(), rtol=1e-10)
    slopes = fit.slopes("x", by="x", at=2)
    assert_allclose(slopes.to_dict()["slopes"][0]["estimate"], slope(grid, "x"), rtol=RTOL)
    assert "marginal_derived" not in {
        n.code for n in (*slopes.notes, *fit.marginal_effects().notes)
    }
    fit.plot("effects")


def test_a_slope_has_the_error_of_its_combination_of_coefficients():
    test = smf.ols("y ~ x + I(x**2)", DATA).fit().t_test([0, 1, 2 * DATA.x.mean()])
    found = bh.ols("y ~ x + x2", DATA, derive=DERIVE).slopes("x").to_dict()
    row = found["slopes"][0]
    assert_allclose([row["estimate"], row["std_error"]], [test.effect[0], test.sd[0, 0]], rtol=RTOL)
    assert found["held"] == pytest.approx({"x": DATA.x.mean()})


def test_a_factor_moves_the_columns_that_are_derived_from_it():
    b = smf.ols("y ~ x + g + I(x * (g == 'a'))", DATA).fit().params.to_numpy()
    found = effects(bh.ols("y ~ x + g + xa", DATA, derive=DERIVE))
    assert_allclose(found["g[T.b]"], b[1] - b[4] * DATA.x.mean(), rtol=RTOL)


@pytest.mark.parametrize("name", ["xc", "score"])
def test_a_derived_column_is_the_variable_that_its_square_follows(name):
    data = computed(DATA).assign(xc=DATA.x - 3)
    b = smf.ols(f"y ~ {name} + I({name}**2)", data).fit().params.to_numpy()
    found = effects(bh.ols(f"y ~ {name} + {name}2", DATA, derive=DERIVE))
    assert found == pytest.approx({name: b[1] + 2 * b[2] * data[name].mean()}, rel=RTOL)


def test_columns_that_can_move_apart_stay_variables_in_their_own_right():
    assert [*effects(bh.ols("y ~ lx + xz + score", DATA, derive=DERIVE))] == ["lx", "xz", "score"]
    gappy, derive = DATA.assign(x=DATA.x.where(DATA.q > 1)), {"gap": "missing(x)"}
    fit = bh.ols("y ~ x + gap", gappy, derive=derive, missing="impute")
    assert [*effects(fit)] == ["x", "gap[T.True]"]


def test_a_jump_adds_nothing_to_the_slope_of_the_rows_that_lie_on_it():
    b = smf.ols("y ~ k + step + hinge", computed(DATA)).fit().params
    found = effects(bh.ols("y ~ k + I(1 * (k >= 3)) + hinge", DATA, derive=DERIVE))
    assert found == pytest.approx({"k": b.k + b.hinge * (DATA.k >= 3).mean()}, rel=RTOL)


@pytest.mark.parametrize("group", ["step", "high", "band"])
def test_a_group_stays_a_variable_beside_the_column_that_defines_it(group):
    b = smf.ols("y ~ x * step + k", computed(DATA)).fit().params
    slopes = bh.ols(f"y ~ x * {group} + k", DATA, derive=DERIVE).slopes("x", by=group)
    assert_allclose(slopes.table["estimate"], [b.x, b.x + b["x:step"]], rtol=1e-10)


@pytest.mark.parametrize("terms", ["k + score", "k + score + score2"])
def test_a_score_stays_a_variable_beside_one_of_its_items(terms):
    data = computed(DATA).eval("score2 = score**2")
    b = smf.ols(f"y ~ {terms}", data).fit().params
    expected = {"k": b.k, "score": b.score + 2 * b.get("score2", 0) * data.score.mean()}
    assert effects(bh.ols(f"y ~ {terms}", DATA, derive=DERIVE)) == pytest.approx(expected, rel=RTOL)


def test_a_labelled_factor_moves_what_is_computed_from_its_codes(tmp_path):
    labels = {"k": dict(enumerate("vwxyz", start=1))}
    pyreadstat.write_sav(DATA, path := tmp_path / "survey.sav", variable_value_labels=labels)
    theirs = smf.ols("y ~ C(k) + x + I(k * x)", DATA).fit()
    expected = theirs.predict(pd.DataFrame({"k": range(1, 6), "x": DATA.x.mean()}))
    means = bh.ols("y ~ k + x + kx", path, derive={"kx": "k * x"}).means("k").to_dict()["means"]
    assert_allclose([row["estimate"] for row in means], expected, rtol=1e-10)


def test_a_derived_offset_moves_with_its_exposure():
    theirs = smf.poisson("n ~ x", DATA, offset=np.log(DATA.x)).fit(disp=0)
    fit = bh.fit("n ~ x + offset(lx)", DATA, derive=DERIVE, family="poisson")
    expected = np.mean(theirs.predict() * (theirs.params.x + 1 / DATA.x))
    assert_allclose(effects(fit)["x"], expected, rtol=1e-6)


def test_moderation_and_mediation_see_the_cause_in_a_derived_column():
    with pytest.raises(OptionError, match="x2"):
        bh.moderate("y ~ x2", DATA, cause="x", moderator="z", derive=DERIVE)
    with pytest.raises(OptionError, match="x2"):
        bh.mediate("y ~ x2", DATA, cause="x", mediator="z", derive=DERIVE)


def test_a_moderator_takes_its_square_along():
    theirs = smf.ols("y ~ z * x + I(x**2)", DATA).fit()
    found = bh.moderate("y ~ x2", DATA, cause="z", moderator="x", at=[2], derive=DERIVE)
    line = lines_figure(found._found, Labels()).panels[0].marks[0]
    assert_allclose(line.y, theirs.predict(pd.DataFrame({"z": line.x, "x": 2})), rtol=1e-10)


@pytest.mark.parametrize("missing", ["drop", "impute"])
@pytest.mark.parametrize(
    "expression", ["log(x)", "mean(log(x), z)", "cut(log(x), 1)", "ifelse(z > 2, 1 / x, 0) > 0.4"]
)
def test_a_new_row_without_a_derived_value_is_flagged_alone(expression, missing):
    gappy = DATA.assign(x=DATA.x.where(DATA.q > 1), z=DATA.z.where(DATA.q > 1))
    fit = bh.ols("y ~ new", gappy, derive={"new": expression}, missing=missing)
    found = fit.predict(pd.DataFrame({"x": [2.0, 0.0, None], "z": [2.5, 2.5, None]}))
    assert found["flag"].fillna("").tolist() == ["", "inestimable", "missing" * (missing == "drop")]
    assert found["prediction"].isna().tolist() == [False, True, missing == "drop"]


def test_the_other_new_rows_have_their_predictions():
    new = pd.DataFrame({"x": [2.0, 0.0, -1.0]})
    expected = smf.ols("y ~ np.log(x)", DATA).fit().predict(new[:1])[0]
    found = bh.ols("y ~ lx", DATA, derive=DERIVE).predict(new)["prediction"]
    assert_allclose(found, [expected, np.nan, np.nan], rtol=1e-10)


def test_the_lag_of_a_derived_column_is_named_as_held_fixed():
    fit = bh.ols("y ~ lag(x) + lag(x2)", DATA.assign(t=range(200)), derive=DERIVE, time="t")
    assert "marginal_derived" in [note.code for note in fit.slopes("lag(x)").notes]
