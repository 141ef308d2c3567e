"""Event studies, against fixest (see reference.R)."""

import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.errors import BetahatError
from betahat.results.figures.kinds import figure_of
from betahat.results.reports.labels import Labels

STUDY = "y ~ x + i(year, treated, ref=2015) | firm + year"
FIRM = pl.col("firm").str.slice(1).cast(int)


def codes(fit):
    return [note.code for note in fit.notes]


def test_as_fixest_has_it(panel, agrees, reference, tmp_path):
    agrees(bh.fit(STUDY.split("|")[0], panel), "pooled_study")
    agrees(fit := bh.fit(STUDY, panel, cluster="firm"), "study")
    for each in (fit, bh.load(fit.save(tmp_path / "model.json"))):
        (study,) = each.to_dict()["event_study"]
        found = [study["earlier_periods"][key] for key in ("f_value", "p_value", "df", "df_resid")]
        assert_allclose(found, list(reference["earlier"].values()), rtol=1e-9)
        assert "Joint test of the periods before the reference" in str(each)
    assert "staggered_treatment" not in codes(fit)


@pytest.mark.parametrize(
    "term",
    [
        "i(year, treated == 1, 2015)",
        "i(year, arm, ref=2015)",
        "i(year, ref=2015):treated",
        "i(day, treated, ref='2015-07-01')",
        "i(since, ref=c(-1, -1000))",
    ],
)
def test_other_ways_to_write_it(panel, agrees, reference, term):
    treated = pl.col("treated") == 1
    rows = panel.with_columns(
        arm=pl.when(treated).then(pl.lit("pilot")).otherwise(pl.lit("control")),
        day=pl.date("year", 7, 1),
        since=pl.when(treated).then(pl.col("year") - 2016).otherwise(-1000),
    )
    agrees(fit := bh.fit(f"y ~ x + {term} | firm + year", rows, cluster="firm"), "study")
    test = fit.to_dict()["event_study"][0]["earlier_periods"]
    assert test["f_value"] == pytest.approx(reference["earlier"]["stat"])
    agrees(bh.fit(fit.model.formula.expanded, rows, cluster="firm"), "study")


def test_it_keeps_its_place_among_the_terms(panel):
    assert bh.fit("y ~ i(year, treated, ref=2015) + x", panel).coefficients["term"][-1] == "x"


def test_the_plot_has_each_period_and_the_reference_at_zero(panel, reference):
    figure = figure_of(bh.fit(STUDY, panel, cluster="firm").model, "event", Labels())
    *_, intervals, point = figure.panels[0].marks
    assert list(intervals.at) == [year for year in range(2010, 2020) if year != 2015]
    assert_allclose(intervals.estimate, reference["study"]["estimate"][1:])
    assert (point.x, point.y) == ([2015], [0])
    with pytest.raises(BetahatError, match=r"needs a term such as i\("):
        bh.fit("y ~ x", panel).plot("event")


@pytest.mark.parametrize("term", ["on", "treated:post", "i(since, treated, ref=-1)", "C(on)"])
@pytest.mark.parametrize("spread", [1, 3])
def test_a_warning_only_where_treatment_starts_at_different_times(panel, term, spread):
    rows = panel.with_columns(since=pl.col("year") - 2013 - FIRM % spread)
    rows = rows.with_columns(post=(pl.col("since") >= 0).cast(int))
    rows = rows.with_columns(on=pl.col("post") * pl.col("treated"), firm=FIRM)
    fit = bh.fit(f"y ~ x + {term} | year + firm", rows)
    assert ("staggered_treatment" in codes(fit)) == (spread > 1)


def test_no_warning_for_an_indicator_that_comes_and_goes(panel):
    assert "staggered_treatment" not in codes(bh.fit("y ~ I(x > 0) | firm + year", panel))
