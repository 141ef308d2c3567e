import json
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import betahat as bh
from betahat import plots
from betahat.cli import main
from betahat.plots import Annotations, Band, Intervals, Line, Points
from betahat.results.figures.kinds import KINDS, kinds_for

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error:Glyph")


def sample(n, seed=0):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "x": random.normal(5, 2, n),
            "z": random.uniform(1, 9, n),
            "d": random.integers(0, 2, n),
            "g": random.choice(["a", "b", "c"], n),
            "hour": random.integers(0, 24, n),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, n), "D"),
            "w": random.uniform(0.5, 3, n),
        }
    )
    signal = data.x * (1 + (data.g == "b")) + np.log(data.z) + np.sin(data.hour)
    return data.assign(y=signal + random.standard_t(5, n))


DATA = sample(300).set_axis([f"r{i}" for i in range(300)])
MODELS = [
    ("y ~ x + np.log(z) + C(hour)", None),
    ("y ~ x + np.log(z) + C(hour)", "w"),
    ("y ~ 0 + x + np.log(z)", "w"),
]


def both(formula, weights=None):
    theirs = smf.wls(formula, DATA, weights=DATA[weights] if weights else 1.0).fit()
    return bh.ols(formula, DATA, weights=weights), theirs


def marks(panel, kind):
    return [mark for mark in panel.marks if isinstance(mark, kind)]


def mark(panel, kind):
    return marks(panel, kind)[0]


def captions(figure):
    return " ".join(map(str, figure.captions))


@pytest.mark.parametrize(("formula", "weights"), MODELS)
def test_partial_regression_equals_a_refit_without_each_term(formula, weights):
    fit, theirs = both(formula, weights)
    X, y, names = theirs.model.wexog, theirs.model.wendog, pd.Index(theirs.model.exog_names)
    panels = fit.figure("partial").panels
    for panel, term in zip(panels, fit.model.formula.terms, strict=True):
        own = names.str.startswith(term.label)
        slope = theirs.params[own].item() if own.sum() == 1 else 1.0
        part = X[:, own] @ theirs.params[own] / slope
        points, line = mark(panel, Points), mark(panel, Line)
        assert_allclose(points.x, sm.OLS(part, X[:, ~own]).fit().resid, atol=1e-10)
        assert_allclose(points.y, sm.OLS(y, X[:, ~own]).fit().resid, atol=1e-10)
        assert_allclose(line.y, slope * line.x)
        assert list(points.rows) == list(DATA.index)


@pytest.mark.parametrize(("formula", "weights"), MODELS)
def test_ccpr_adds_the_residual_to_the_component(formula, weights):
    fit, theirs = both(formula, weights)
    points = mark(fit.figure("ccpr").panels[1], Points)
    assert_allclose(points.x, np.log(DATA.z))
    assert_allclose(points.y, theirs.params["np.log(z)"] * points.x + theirs.resid, atol=1e-10)


def test_ccpr_draws_a_curve_once_and_a_factor_by_level():
    fit, theirs = both("y ~ z + I(z ** 2) + C(hour)")
    curve, factor = fit.figure("ccpr").panels
    line, b = mark(curve, Line), theirs.params
    assert_allclose(line.y, b["z"] * line.x + b["I(z ** 2)"] * line.x**2)
    assert_allclose(mark(curve, Points).x, DATA.z)
    assert list(factor.x.categories) == [str(hour) for hour in range(24)]
    assert_allclose(mark(factor, Line).y[::3], [0, *b.filter(like="hour")], atol=1e-12)
    assert_array_equal(np.round(mark(factor, Points).x), DATA.hour)


@pytest.mark.parametrize(("formula", "weights"), MODELS)
def test_residual_and_influence_panels_match_statsmodels(formula, weights):
    fit, theirs = both(formula, weights)
    influence = sm.OLS(theirs.model.wendog, theirs.model.wexog).fit().get_influence()
    standardized, cooks = influence.resid_studentized_internal, influence.cooks_distance[0]
    panels = [*fit.figure("residuals").panels, *fit.figure("influence").panels]
    expected = [
        (theirs.fittedvalues, theirs.wresid),
        (stats.norm.ppf((stats.rankdata(standardized) - 0.5) / 300), standardized),
        (theirs.fittedvalues, np.sqrt(np.abs(standardized))),
        (influence.hat_matrix_diag, standardized),
        (influence.hat_matrix_diag, influence.resid_studentized_external),
        (np.arange(1, 301), cooks),
    ]
    for panel, xy in zip(panels, expected, strict=True):
        assert_allclose([mark(panel, Points).x, mark(panel, Points).y], xy, atol=1e-9)
    assert_allclose(mark(panels[4], Points).sizes, cooks / cooks.max())
    assert list(mark(panels[4], Annotations).texts) == list(DATA.index[np.argsort(-cooks)[:5]])


def test_cook_contours_lie_at_their_distance():
    data = DATA.iloc[:12].assign(x=lambda d: d.x.where(d.index != "r0", 40))
    panel = bh.ols("y ~ x", data).figure("residuals").panels[3]
    for line, distance in zip(marks(panel, Line), (0.5, 1), strict=True):
        drawn = np.isfinite(line.x) & (line.x < 1)
        h, r = line.x[drawn], line.y[drawn]
        assert_allclose(r**2 * h / (1 - h) / 2, distance)


def test_coefficients_use_the_fits_covariance_and_level():
    formula, data = "y ~ x + z + C(hour)", DATA.assign(z=DATA.z * 100)
    theirs = smf.ols(formula, data).fit(cov_type="HC3", use_t=True)
    figure = bh.ols(formula, data, vcov="HC3", level=0.9).figure("coefficients")
    numbers, scaled, factor = (mark(panel, Intervals) for panel in figure.panels)
    ends = theirs.conf_int(0.1)
    assert_allclose(np.c_[numbers.low, numbers.high], ends.loc[["x", "z"]])
    assert_allclose(scaled.estimate, (theirs.params * data[["x", "z"]].std())[["x", "z"]])
    assert_allclose(np.c_[factor.low, factor.high], ends.filter(like="hour", axis=0))
    assert_array_equal(factor.at, range(1, 24))
    assert "90% confidence intervals from HC3" in captions(figure)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("high ~ x + z + g", {"family": "binomial"}),
        ("hour ~ x + z", {"family": "poisson"}),
        ("y ~ z | x ~ near", {}),
        ("y ~ x + z", {"penalty": "ridge", "strength": 0.1}),
        ("high ~ x + z", {"family": "binomial", "penalty": "ridge", "strength": 0.01}),
    ],
)
def test_a_standard_deviation_is_that_of_the_data_in_every_model(formula, options):
    data = DATA.assign(z=DATA.z * 100, high=1 * (DATA.y > 8), near=DATA.x + 5 * DATA.w)
    panels = bh.fit(formula, data, **options).figure("coefficients", terms=["x", "z"]).panels
    plain, scaled = (mark(panel, Intervals).estimate for panel in panels)
    assert_allclose(sorted(scaled / plain), data[["x", "z"]].std())


def averaged(theirs, **settings):
    """The mean prediction over the rows with some columns set, and its interval."""
    formula = theirs.model.formula
    stacked = pd.concat([DATA, DATA.assign(**settings)], ignore_index=True)
    test = theirs.t_test(smf.ols(formula, stacked).exog[len(DATA) :].mean(axis=0))
    return [test.effect.item(), *test.conf_int().ravel()]


@pytest.mark.parametrize("standardize", [False, True])
def test_effects_are_average_predictions_with_a_line_for_each_level(standardize):
    formula = "y ~ x * g + np.log(z) + I(z ** 2) + C(hour) * d"
    theirs = smf.wls(formula, DATA, weights=DATA.w).fit(cov_type="HC1", use_t=True)
    fit = bh.ols(formula, DATA, weights="w", vcov="HC1", standardize=standardize)
    curve, slopes, hours = fit.figure("effects").panels
    line, band = mark(curve, Line), mark(curve, Band)
    assert_allclose([line.y[9], band.low[9], band.high[9]], averaged(theirs, z=line.x[9]))
    assert list(slopes.series) == ["g = a", "g = b", "g = c"]
    for line, band, level in zip(marks(slopes, Line), marks(slopes, Band), "abc", strict=True):
        expected = averaged(theirs, x=DATA.x.max(), g=level)
        assert_allclose([line.y[-1], band.low[-1], band.high[-1]], expected)
    assert list(hours.series) == ["d = 0", "d = 1"]
    bars = marks(hours, Intervals)[1]
    assert_allclose([bars.estimate[7], bars.low[7], bars.high[7]], averaged(theirs, hour=7, d=1))
    main_effect = mark(fit.figure("effects", terms="x").panels[0], Line)
    assert_allclose(main_effect.y[0], averaged(theirs, x=DATA.x.min())[0])


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x * z",
        "y ~ I(x / z)",
        "y ~ x * z * g",
        "y ~ x + I(x > 5)",
        "y ~ g + I(x * (g == 'b'))",
        "y ~ bs(x, df=5) * g",
        "y ~ 0 + g + poly(x, 2):g",
        "y ~ C(d) + d:x",
    ],
)
def test_every_line_of_an_effect_is_what_the_model_predicts(formula):
    fit = bh.ols(formula, DATA)
    panels = fit.figure("effects").panels
    assert len(panels) == (3 if formula == "y ~ x * z * g" else 1)
    for panel in panels:
        for line in marks(panel, Line):
            fixed = re.findall(r"(\w+) = ([\w.]+)", f"{panel.title} {line.series}")
            new = {name: value if name == "g" else float(value) for name, value in fixed}
            assert_allclose(line.y, fit.predict({"x": line.x, **new})["prediction"])


def test_a_date_is_a_straight_trend_on_a_date_axis():
    fit = bh.ols("y ~ day + weekday(day)", DATA, standardize=True)
    days = (DATA.day - pd.Timestamp(0)).dt.days
    slope = smf.ols("y ~ days + C(days % 7)", DATA.assign(days=days)).fit().params["days"]
    for kind in ("effects", "ccpr"):
        trend, weekdays = fit.figure(kind).panels
        line = mark(trend, Line)
        assert (trend.x.kind, weekdays.x.categories[0]) == ("date", "Mon")
        assert_allclose(line.x[[0, -1]], [days.min(), days.max()])
        assert_allclose(np.diff(line.y) / np.diff(line.x), slope)


def test_what_aliasing_hides_is_left_out_and_named():
    data = DATA.assign(total=DATA.x + DATA.z).query("not (g == 'c' and d == 1)")
    fit = bh.ols("y ~ x + z + total + w + g * C(d)", data)
    partial = fit.figure("partial")
    assert len(partial.panels) == 6
    assert "repeat them: total" in captions(partial)
    effects = fit.figure("effects")
    assert [panel.title for panel in effects.panels] == ["w", "g × d"]
    assert "left out of: x, z, g × d" in captions(effects)
    assert np.isnan(marks(effects.panels[1], Intervals)[1].estimate).tolist() == [
        False,
        False,
        True,
    ]


def test_many_rows_keep_the_extremes_the_ranks_and_lines_from_all_rows():
    data = sample(150_000)
    data.loc[77_777, "y"] = 500
    data.loc[:9, "x"] = np.nan
    fit, theirs = bh.ols("y ~ x + z", data), smf.ols("y ~ x + z", data).fit()
    standardized = pd.Series(theirs.get_influence().resid_studentized_internal, theirs.resid.index)
    figure = fit.figure("residuals")
    assert "149,990 rows" in captions(figure)
    qq = mark(figure.panels[1], Points)
    assert_allclose(qq.x, stats.norm.ppf((standardized.rank()[qq.rows] - 0.5) / 149_990))
    for kind in ("partial", "ccpr", "residuals", "influence"):
        for panel in fit.figure(kind).panels:
            assert len(mark(panel, Points).x) <= 4000
            assert mark(panel, Annotations).texts[0] == "77777"
    panel = fit.figure("ccpr").panels[0]
    assert {data.x.idxmin(), data.x.idxmax()} <= set(mark(panel, Points).rows)


def test_the_strongest_of_many_terms_are_drawn_and_others_on_request():
    X = np.random.default_rng(1).normal(size=(500, 201))
    fit = bh.ols(X[:, 200] + X[:, 199], X[:, :200])
    for kind in ("partial", "ccpr", "effects"):
        figure = fit.figure(kind)
        assert len(figure.panels) == 40
        assert str(figure.panels[-1].title).startswith("x200")
        assert "40 strongest of 200" in captions(figure)
        assert len(fit.figure(kind, terms=["x7", "x3"]).panels) == 2
    assert sum(len(p.y.categories) for p in fit.figure("coefficients").panels) == 200


AWKWARD = {
    "intercept alone": ("y ~ 1", DATA),
    "perfect": ("y ~ x", DATA.assign(y=2 * DATA.x + 1)),
    "constant response": ("y ~ x", DATA.assign(y=3.0)),
    "constant predictor": ("y ~ k", DATA.assign(k=3.0)),
    "constant as the intercept": ("y ~ 0 + k + x", DATA.assign(k=3.0)),
    "one degree of freedom": ("y ~ x", DATA.iloc[:3]),
    "a level of one row": ("y ~ g + x", DATA.assign(g=DATA.g.where(DATA.index != "r5", "lone"))),
    "a single level": ("y ~ g + x", DATA.assign(g="a")),
    "extreme scales": (
        "y ~ x + z",
        DATA.assign(x=DATA.x * 1e-30, z=1.7e9 + DATA.z, y=DATA.y * 1e40),
    ),
    "narrow types": ("y ~ x * d", DATA.astype({"x": "float32", "d": "int8", "y": "float32"})),
    "truth values": ("d ~ I(x * b) + b", DATA.assign(b=DATA.z > 4)),
    "many cells": ("y ~ C(hour) * g * d", DATA),
    "names": (
        "y ~ `$기온^$` * g",
        DATA.rename(columns={"x": "$기온^$"}).assign(g="_$" + DATA.g + "^$"),
    ),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_every_plot_of_an_awkward_model_draws(name):
    fit = bh.ols(*AWKWARD[name], vcov="HC3")
    for kind in kinds_for(fit.model):
        figure = fit.figure(kind)
        assert figure.panels
        assert plots.to_bytes(figure, "png", "ko", dpi=30).startswith(b"\x89PNG")
        json.dumps(plots.to_plotly(figure), allow_nan=False)


def test_rows_without_a_scaled_residual_are_counted():
    figure = bh.ols(*AWKWARD["a level of one row"]).figure("influence")
    assert "One row has no scaled residual" in captions(figure)
    assert "r5" not in mark(figure.panels[0], Points).rows


def test_labels_and_the_language_reach_the_drawing():
    drawing = bh.ols("y ~ x", DATA).plot("partial", labels={"x": "기온"}, lang="ko")
    assert drawing.axes[0].get_xlabel() == "기온 | 나머지 변수"
    assert len(drawing.axes[0].collections[0].get_offsets()) == 300


def test_a_loaded_model_plots_what_needs_no_rows(tmp_path):
    loaded = bh.load(bh.ols("y ~ x", DATA).save(tmp_path / "model.json"))
    assert len(loaded.plot("coefficients").axes) == 1
    with pytest.raises(bh.BetahatError, match="data"):
        loaded.plot("partial")


@pytest.mark.parametrize(
    ("formula", "kind", "options", "reason"),
    [
        ("y ~ x", "pie", {}, "partial, ccpr"),
        ("y ~ x", "ccpr", {"terms": "q"}, "no term 'q'.*among: x"),
        ("y ~ x", "influence", {"terms": "x"}, "about rows"),
        ("y ~ x", "effects", {"lang": "fr"}, "en, ko"),
        ("y ~ 1", "effects", {}, "has none"),
    ],
)
def test_a_bad_request_is_named(formula, kind, options, reason):
    with pytest.raises(bh.BetahatError, match=reason):
        bh.ols(formula, DATA).plot(kind, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_the_command_writes_the_plot_and_tells_of_dropped_rows(kind, tmp_path, capsys):
    data, target = tmp_path / "data.csv", tmp_path / "plot.SVG"
    DATA.assign(x=DATA.x.where(DATA.z > 2)).to_csv(data, index=False)
    with pytest.raises(SystemExit) as stop:
        main(["plot", str(data), "y ~ x", "--kind", kind, "-o", str(target), "--json"])
    answer = json.loads(capsys.readouterr().out)
    assert (stop.value.code, answer["kind"]) == (0, kind)
    assert any("x" in note["about"] for note in answer["notes"])
    assert b"<svg" in target.read_bytes()


@pytest.mark.parametrize("kind", ["effects", "ccpr"])
def test_a_penalized_fit_with_many_terms_shows_its_strongest(kind):
    random = np.random.default_rng(0)
    columns = {f"x{j}": random.normal(size=300) * (1 + j) for j in range(45)}
    # The last predictor has the smallest slope, and by its spread the largest effect.
    y = columns["x44"] / 5 + sum(columns[f"x{j}"] / (1 + j) for j in range(39))
    fit = bh.fit("y ~ .", columns | {"y": y}, penalty="lasso", strength=0.001)
    titles = [str(panel.title) for panel in fit.figure(kind).panels]
    assert titles == [f"x{j}" for j in (*range(39), 44)]


def test_guides_for_leverage_count_the_absorbed_effects():
    data = sample(48).assign(firm=np.arange(48) // 3)
    data.loc[0, ["x", "y"]] = 20, -40
    fit, dummies = bh.fit("y ~ x | firm", data), smf.ols("y ~ x + C(firm)", data).fit()
    rule = fit.figure("influence").panels[0].marks[2]
    assert rule.x == pytest.approx(2 * dummies.get_influence().hat_matrix_diag.mean(), rel=1e-12)
    contour = fit.figure("residuals").panels[3].marks[0]
    x, y = np.asarray(contour.x), np.asarray(contour.y)
    distances = (y**2 * x / len(dummies.params))[x < 1] / (1 - x[x < 1])
    assert_allclose(distances, 0.5, rtol=1e-12)
