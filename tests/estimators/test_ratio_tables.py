"""What the reports of models with ratios print, in each style."""

import numpy as np
import polars as pl
import pytest
from estimators.examples import TABLE

import betahat as bh
from betahat.errors import DataError


def report(result, folder, **look):
    bh.report(result, path := folder / "report.md", **look)
    return path.read_text(encoding="utf-8")


def row_of(term, text):
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines())
    return [cell.replace("−", "-") for cell in next(r for r in rows if r[:1] == [term])]


@pytest.mark.parametrize("style", ["summary", "apa", "spss"])
@pytest.mark.parametrize("formula", ["visits ~ x", "visits ~ x | store"])
def test_ratios_stand_under_their_headings(formula, style, tmp_path):
    fit = bh.fit(formula, TABLE, family="poisson")
    own = fit.coefficients.row(-1, named=True)
    expected = np.exp([own["estimate"], own["conf_low"], own["conf_high"]])
    shown = row_of("x", report(fit, tmp_path, style=style))[-3:]
    assert list(map(float, shown)) == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("style", ["apa", "spss"])
def test_an_estimate_in_large_units_does_not_read_as_zero(style, tmp_path):
    fit = bh.fit("left ~ x", TABLE.with_columns(pl.col("x") * 1e9), family="binomial")
    shown = row_of("x", report(fit, tmp_path, style=style))[1]
    assert float(shown) == pytest.approx(fit.coefficients["estimate"][1], rel=0.01, abs=0)


def test_z_tests_under_several_clusterings_have_no_degrees_of_freedom():
    fit = bh.fit("left ~ x", TABLE, family="binomial", cluster=["store", "g"])
    assert "clustered by each of" in str(fit)
    assert "inf df" not in " ".join(str(fit).split())


@pytest.mark.parametrize(
    ("response", "family", "heading"),
    [("left", "binomial", "Odds ratio"), ("visits", "poisson", "Rate ratio")],
)
def test_groups_name_their_ratios(response, family, heading, tmp_path):
    fits = bh.ols_by(f"{response} ~ x", TABLE, by="g", family=family)
    assert heading in report(fits, tmp_path)


def test_korean_advice_is_in_the_written_register(tmp_path):
    fit = bh.fit("I(visits * 3) ~ x | store", TABLE, family="poisson")
    text = report(fit, tmp_path, style="apa", lang="ko")
    assert "유효하다" in text
    assert "과산포: 과산포" not in text


@pytest.mark.parametrize(("east", "others"), [((2, 1), (0, 1)), (("c", "b"), ("a", "b"))])
def test_groups_whose_events_would_differ_are_refused(east, others):
    own, usual = (pl.col("logit").replace_strict([0, 1], list(each)) for each in (east, others))
    table = TABLE.with_columns(left=pl.when(g="east").then(own).otherwise(usual))
    with pytest.raises(DataError, match="events would differ"):
        bh.ols_by("left ~ x", table, by="g", family="binomial")
    assert (
        len(bh.ols_by("left ~ x", table, by="g", family="binomial", event=east[1]).statistics) == 3
    )
