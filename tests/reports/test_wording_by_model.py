"""A result says only what holds for its own kind of model."""

import re

import pytest

import betahat as bh
from betahat.errors import FormulaError, OptionError

PLAIN = "count ~ temperature + wind"


@pytest.fixture(scope="module")
def data():
    return bh.demo_data().head(200)


def test_reset_is_explained_only_where_it_is_tested(data, tmp_path):
    for formula, is_tested in ((PLAIN, True), (f"{PLAIN} + (1 | hour)", False)):
        bh.fit(formula, data).report(path := tmp_path / f"{is_tested}.md")
        assert ("RESET" in path.read_text(encoding="utf-8")) == is_tested
    bh.fit(f"{PLAIN} | hour", data).report(path)
    assert "where RESET does not" not in path.read_text(encoding="utf-8")


def test_ratios_near_1_share_their_decimals_with_their_table(tmp_path):
    fit = bh.fit("I(count > 200) ~ humidity + holiday", bh.demo_data(), family="binomial")
    bh.report([fit.effect_sizes()], path := tmp_path / "ratios.md", style="apa")
    rows = [line for line in path.read_text(encoding="utf-8").splitlines() if line[:3] == "| h"]
    ratios = re.findall(r"\d\.(\d+)", " ".join(rows))
    assert (len(ratios), {*map(len, ratios)}) == (12, {3})


def test_a_mistaken_flag_for_the_report_s_file_leads_to_the_right_one(cli):
    assert "are: --report" in cli("mediate", "a.csv", "y ~ x", "-o", "a.docx")[2]
    assert "are: --output" in cli("report", "a.csv", "y ~ x", "--report", "a.docx")[2]


def test_the_report_of_improve_has_its_own_title(data, tmp_path):
    bh.improve(PLAIN, data, folds=2).report(path := tmp_path / "improved.md")
    assert path.read_text(encoding="utf-8").startswith("# An improved model of")


def test_a_chosen_penalized_fit_has_no_p_values_to_warn_of(data, tmp_path):
    fit = bh.fit(PLAIN, data, penalty="ridge", strength=1, searched={"method": "improve"})
    (note,) = (note for note in fit.notes if note.code == "selected")
    assert "too good" in str(note.text)
    fit.report(path := tmp_path / "ridge.md")
    assert "too small" not in f"{note.text} {path.read_text(encoding='utf-8')}"


def test_a_comparison_names_each_method_where_they_differ(data):
    lines = str(bh.compare([PLAIN, f"{PLAIN} + (1 | hour)"], data, folds=2)).splitlines()
    first, second = (line for line in lines if line.startswith("Method"))
    assert "least squares" in first
    assert second.startswith("Method (2)")
    assert "likelihood" in second
    assert "Method (" not in str(bh.compare([PLAIN, "count ~ wind"], data, folds=2))


@pytest.mark.parametrize(
    "other", [{"family": "poisson"}, {"family": "poisson", "penalty": "ridge"}]
)
def test_a_compared_fit_does_not_take_the_estimator_of_another(data, other):
    fits = [bh.fit(PLAIN, data), bh.fit(PLAIN, data, **other)]
    for pair in (fits, fits[::-1]):
        with pytest.raises(OptionError, match="differ in `family"):
            bh.compare(pair, folds=2)


def test_penalized_fits_side_by_side_count_their_rows_once(data):
    shown = str(bh.compare([PLAIN, "count ~ wind"], data, folds=2, penalty="ridge", strength=1))
    assert shown.count("Observations") == 1
    assert "parentheses" not in shown


def test_mediation_does_not_advise_a_family_that_it_refuses(data):
    with pytest.raises(FormulaError, match="one column of numbers") as refusal:
        bh.mediate("district ~ wind", data, cause="wind", mediator="temperature")
    assert "binomial" not in str(refusal.value)
