"""Labels for levels, and names as a reader should see them."""

import re

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.errors import OptionError

LEVELS = {"g": "Region", "g[e]": "East", "g[w]": "West", "sex[1]": "Men", "sex[2]": "Women"}


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(3)
    x, g, sex = random.normal(size=200), random.choice(["e", "w"], 200), random.integers(1, 3, 200)
    y = x + x**2 + (g == "w") + sex + random.normal(size=200)
    left = np.where(x + random.logistic(size=200) > 0, "y", "n")
    columns = {"y": y, "x": x, "g": g, "sex": sex, "left": left, "the noise": random.random(200)}
    return pl.DataFrame(columns | {"sale price": y, "floor area": x})


@pytest.fixture
def written(tmp_path):
    return lambda result, **look: result.report(tmp_path / "r.md", **look).read_text("utf-8")


def test_levels_are_labelled_in_tables_and_sentences(table, written):
    fit = bh.ols("y ~ x * g + sex", table)
    paper = written(fit, labels=LEVELS, style="apa")
    for words in ("Region = West", "Region = East", "sex = Women", "sex = Men"):
        assert words in paper
    assert "Region = w" not in paper
    assert "Region = e" not in paper
    assert "| x:Region[T.West] " in written(fit, labels=LEVELS)
    means = written(fit.means("g"), labels=LEVELS)
    assert "| East " in means
    assert "| East - West " in means
    assert "| East " in written(fit.slopes("x"), labels=LEVELS)


def test_the_levels_of_a_response_and_of_marginal_effects_are_labelled(table, written):
    fit = bh.fit("left ~ x + g", table, family="binomial")
    labels = LEVELS | {"left[y]": "Quit"}
    assert "left = Quit" in written(fit, labels=labels, style="spss")
    effects = written(fit.marginal_effects(), labels=labels)
    assert all(words in effects for words in ("left = Quit", "West", "East"))


def test_levels_are_labelled_in_plots_and_in_table_1(table, written):
    fit = bh.ols("y ~ g + C(sex)", table)
    for kind in ("effects", "ccpr"):
        shown = [list(panel.x.categories) for panel in fit.figure(kind, labels=LEVELS).panels]
        assert shown == [["East", "West"], ["Men", "Women"]]
    first = written(bh.table1(["g"], table, by="left"), labels=LEVELS | {"left[y]": "Quit"})
    assert "| West " in first
    assert "Quit" in first


def test_a_misspelled_level_is_refused(table, written):
    with pytest.raises(OptionError, match=r"g\[west\].*g\[w\]"):
        written(bh.ols("y ~ g", table), labels={"g[west]": "West"})


def test_names_lose_their_backticks_but_a_formula_to_type_keeps_them(table):
    search = bh.select("`sale price` ~ `floor area` + log(`the noise`)", table)
    printed = search.summary(width=200)
    assert printed.startswith("Selection of terms for sale price\n")
    assert "log(the noise)" in next(line for line in printed.split("\n") if "Left out" in line)
    assert not any("`" in note["message"] for note in search.fit.to_dict()["notes"])
    checks = bh.ols("`sale price` ~ `floor area`", table).check()
    remedy = checks.checks["nonlinearity"].remedy.formula
    assert any(note.message.endswith(remedy) for note in checks.notes)
    assert bh.ols(remedy, table).statistics.df_model == 2


def test_predictions_name_the_event_whose_probability_they_are(table):
    printed = bh.fit("left ~ x", table, family="binomial").forecast(table[:2]).summary(width=100)
    assert "the probability of left = y" in printed
    assert "95% confidence interval" in printed


@pytest.mark.parametrize(
    ("result", "shown"),
    [
        (lambda t: bh.ols_by("y ~ x * C(sex)", t, by="g"), r"\| West +\| x:C\(sex\)\\?\[T.Women"),
        (lambda t: bh.ols_by("y ~ x + I(2 * x)", t, by=["g", "sex"]), "Region = East & sex = Men"),
        (lambda t: bh.moderate("y ~ x * g", t), "Region = West"),
        (lambda t: bh.validate("y ~ x", t, by="g"), r"\| West "),
        (lambda t: bh.describe(t), r"West \(\d+\)"),
        (lambda t: bh.fit("y ~ x | g", t).group_effects(), r"\| West "),
        (lambda t: bh.fit("y ~ x + (1 | g)", t).group_effects(), r"\| West "),
        (lambda t: bh.ols("y ~ g", t).forecast({"g": ["w"]}), r"\| West "),
    ],
)
def test_every_kind_of_result_labels_its_levels(table, written, result, shown):
    text = written(result(table), labels=LEVELS)
    assert re.search(shown, text)
    assert not re.search(r"\| [ew] |= [ew]\b", text)


def test_the_letter_of_a_path_is_not_taken_for_a_column(table, written):
    data = table.rename({"the noise": "a"})
    found = bh.mediate("y ~ 1", data, cause="x", mediator="sex", resamples=100)
    assert "| x (a) " in written(found, labels={"a": "First item"})


def test_groups_and_instruments_are_named_like_predictors(table, written):
    fit = bh.fit("y ~ 1 | `the sex` | x ~ g + exp(`the noise`)", table.rename({"sex": "the sex"}))
    paper = written(fit, labels={"g": "Region", "g[w]": "West"}, style="apa")
    for cell in ("the sex", "Region = West", "exp(the noise)"):
        assert f"| {cell} " in paper


def test_means_and_slopes_of_a_yes_or_no_name_the_event(table, written):
    fit = bh.fit("left ~ x * g", table, family="binomial")
    for result in (fit.means("g"), fit.slopes("x")):
        assert "of the probability of left = Quit" in written(result, labels={"left[y]": "Quit"})


def test_the_terms_that_a_vif_is_tied_to_are_labelled(table, written):
    report = written(bh.ols("y ~ x * g", table.with_columns(pl.col("x") + 9)), labels=LEVELS)
    assert "x:Region, x" in report
