"""Several results in one document, and what makes a report fit to hand in."""

import re

import docx
import numpy as np
import polars as pl
import pyreadstat
import pytest

import betahat as bh

SCALES = {name: f"mean({name}1, {name}2)" for name in ("stress", "burnout", "support", "quit")}
LABELS = {
    "stress": "스트레스",
    "burnout": "소진",
    "support": "지지",
    "quit": "이직의도",
    "age": "연령",
}


def body_and_appendix(path):
    document = docx.Document(path)
    parts = [
        "".join(node.text or "" for node in paragraph.xpath(".//w:t"))
        for paragraph in document.element.xpath("//w:p")
    ]
    start = next(i for i, part in enumerate(parts) if part.startswith(("부록", "Appendix")))
    return "\n".join(parts[:start]), "\n".join(parts[start:])


@pytest.fixture(scope="module")
def chapter(tmp_path_factory):
    data, given = bh.demo_survey(), {"derive": SCALES}
    results = [
        bh.correlate(["stress", "quit"], data, **given),
        bh.compare(["quit ~ age", "+ stress + burnout"], data, **given),
        bh.moderate("burnout ~ age + center(stress)*center(support)", data, **given),
        bh.mediate("quit ~ age", data, cause="stress", mediator="burnout", **given),
        bh.fit("quit ~ center(stress) + I(age**2)", data, **given),
    ]
    return bh.report(
        results, tmp_path_factory.mktemp("chapter") / "a.docx", lang="ko", labels=LABELS
    )


def test_tables_and_figures_are_numbered_throughout(chapter):
    body, _ = body_and_appendix(chapter)
    assert re.findall(r"^<표 (\d)>", body, re.MULTILINE) == list("1234567")
    assert re.findall(r"^\[그림 (\d)\]", body, re.MULTILINE) == list("123")


def test_the_body_has_labels_and_one_register_but_no_code(chapter):
    body, appendix = body_and_appendix(chapter)
    assert re.findall(rf"{'|'.join(LABELS)}|center|\*\*2|--|bh\.| ~ ", body) == []
    assert re.findall(r"니다|세요|\((?:는|가|를|과|으)\)", body + appendix) == []
    assert re.search(
        r"스트레스는 이직의도에 유의한 정\(\+\)의 영향을 미쳤다\(β = \.\d+, p < \.001\)", body
    )
    assert "인과관계를 뜻하지는 않는다" in body
    assert "bh.mediate(" in appendix


def test_labels_reach_a_search_its_filter_and_the_notes_on_its_rows(tmp_path):
    search = bh.select("quit1 ~ stress1*age + sex", bh.demo_survey(), where="age > 25")
    labels = {"stress1": "Strain", "age": "Years", "quit1": "Leaving"}
    body, _ = body_and_appendix(search.report(tmp_path / "a.docx", style="apa", labels=labels))
    assert re.findall(rf"\b({'|'.join(labels)})\b", body) == []
    assert "Years > 25" in body


def test_labels_reach_the_validation_of_a_logged_response(tmp_path):
    found = bh.validate("log(quit1) ~ age", bh.demo_survey(), folds=2)
    body, _ = body_and_appendix(
        found.report(tmp_path / "a.docx", style="apa", labels={"quit1": "Leaving"})
    )
    assert "the model of log(Leaving)" in body


def test_a_questionnaire_s_wording_stands_only_for_numbered_names_and_in_no_note(tmp_path):
    table = bh.demo_survey().select("age", q1="stress1", q2="stress2", y="quit1").to_pandas()
    table.loc[0, ["age", "q1", "q2"]] = None
    labels = {
        "age": "How old are you?",
        "q1": "Are you tense?",
        "q2": "I often lie awake at night.",
    }
    pyreadstat.write_sav(table, tmp_path / "a.sav", column_labels=labels)
    fit = bh.fit("y ~ age + q1 + q2", tmp_path / "a.sav")
    body, _ = body_and_appendix(bh.report(fit, tmp_path / "a.docx", style="apa"))
    assert {"age", labels["q1"], labels["q2"]} <= {*body.split("\n")}
    assert labels["age"] not in body
    note = next(line for line in body.split("\n") if "dropped for gaps" in line)
    assert {*re.findall(r"(\w+) \(\d+\)", note)} == {"age", "q1", "q2", "y"}


def test_labels_reach_the_title_of_the_checks(tmp_path):
    checks = bh.fit("quit1 ~ age", bh.demo_survey()).check()
    path = checks.report(tmp_path / "a.md", labels={"quit1": "Leaving"})
    assert "Checks of the model of Leaving" in path.read_text(encoding="utf-8")


def test_a_table_and_a_caption_are_kept_with_what_follows(chapter):
    document = docx.Document(chapter)
    captions = [p for p in document.paragraphs if p.style.name == "Caption"]
    figures = [p for p in captions if p.text.startswith("[그림")]
    assert all(p.paragraph_format.keep_together and p._p.xpath(".//w:drawing") for p in figures)
    assert all(p.paragraph_format.keep_with_next for p in captions if p not in figures)
    assert document.element.xpath("//w:tc/w:p[not(w:pPr/w:keepNext)]") == []
    assert len(document.element.xpath("//w:pageBreakBefore")) == 1


def test_advice_stands_in_the_appendix_and_its_warning_in_the_body(tmp_path, bikes):
    fit = bh.fit("count ~ temperature + hour", bikes)
    body, appendix = body_and_appendix(fit.report(tmp_path / "a.docx", style="apa"))
    advice = [check.advice for check in fit.check().checks.values() if check.warns]
    assert any(advice)
    assert "Non-linearity: " in body
    assert " ~ " not in body
    assert "Try: " in appendix


def test_a_file_s_variable_labels_are_the_default_and_the_user_s_overrule_them(tmp_path):
    table = bh.demo_survey().select("age", t="stress1", B="quit1").to_pandas()
    labels = {"age": "Age in years", "t": "Tension", "B": "Wish to quit"}
    pyreadstat.write_sav(table, tmp_path / "a.sav", column_labels=labels)
    fit = bh.fit("B ~ age + t", tmp_path / "a.sav")
    body, _ = body_and_appendix(fit.report(tmp_path / "a.docx", style="spss", labels={"age": "t"}))
    assert "of Wish to quit on t and Tension" in body
    assert "\nB\nStd. Error\nBeta\nt\nSig." in body
    assert "Age in years" not in body


@pytest.mark.parametrize("style", ["apa", "spss"])
def test_a_column_has_one_number_of_decimals(tmp_path, style):
    x = np.random.default_rng(0).normal(size=(4, 200))
    y = x.sum(axis=0)
    data = pl.DataFrame({"a": x[0] * 5e4, "b": x[1] * 300, "c": x[2] / 20, "y": y})
    fits = [bh.fit("y ~ a + b", data), bh.fit("y ~ a + b + c", data)]
    for results in (fits, fits[1]):
        path = bh.report(results, tmp_path / "a.docx", style=style)
        for table in docx.Document(path).tables[:4]:
            for cells in table.columns if len(table.columns) != 5 else ():
                found = [re.fullmatch(r"\(?-?\d*\.([\de-]+)\)?", cell.text) for cell in cells.cells]
                assert len({len(match[1]) for match in found if match}) <= 1
                assert not any("e" in match[1] for match in found if match)


@pytest.mark.parametrize("count", [1, 2])
def test_an_income_has_exponents_and_leaves_the_other_rows_their_decimals(tmp_path, count):
    x = np.random.default_rng(0).normal(size=(3, 200))
    data = pl.DataFrame({"income": x[0] * 4e5, "b": x[1], "y": x.sum(axis=0)})
    _, income, b = np.linalg.lstsq(np.c_[np.ones(200), x[0] * 4e5, x[1]], x.sum(axis=0))[0]
    fits = [bh.fit("y ~ income + b", data)] * count
    cells = bh.report(fits, tmp_path / "a.md", style="spss").read_text("utf-8").split("|")
    assert {f"{income:.2e}", f"{b:.3f}".removeprefix("0")} <= {*map(str.strip, cells)}


def test_scale_scores_are_told_before_the_controls(tmp_path):
    fit = bh.fit("quit ~ age + stress", bh.demo_survey(), derive=SCALES)
    text = fit.report(tmp_path / "a.md").read_text("utf-8")
    assert text.index("stress was a significant") < text.index("age was a significant")


def test_a_predictor_of_0_and_1_is_told_as_a_difference(tmp_path):
    data = bh.demo_survey().with_columns(senior=(pl.col("age") > 40).cast(int)).drop_nulls("quit1")
    means = data.group_by("senior").agg(pl.col("quit1").mean()).sort("senior")["quit1"]
    text = bh.fit("quit1 ~ senior", data).report(tmp_path / "a.md", style="apa").read_text("utf-8")
    assert (
        f"compared with senior = 0, the mean of quit1 was {means[0] - means[1]:.2f} lower" in text
    )
    assert "additional unit" not in text


def test_a_plot_and_a_forecast_stay_in_the_section_of_their_own_model(tmp_path):
    data = bh.demo_data()
    first, second = bh.fit("count ~ wind", data), bh.fit("count ~ rain", data)
    parts = [first, first.picture(), first.forecast({"wind": [2.5]}), second.picture("effects")]
    text = bh.report(parts, tmp_path / "chapter.md").read_text(encoding="utf-8")
    headings = [line[:5] for line in text.splitlines() if line.startswith("## ")]
    assert headings == ["## 1.", "## 2.", "## Ap"]
    assert "| wind | 2.5" in text


def test_the_tables_of_one_model_share_a_heading(tmp_path):
    first, second = (bh.fit(f"count ~ {x} + rain", bh.demo_data()) for x in ("wind", "hour"))
    parts = [first, first.anova(), first.check(), first.picture(), first.vif(), first.anova()]
    text = bh.report([*parts, second.anova()], tmp_path / "chapter.md").read_text(encoding="utf-8")
    headings = [line[6:12] for line in text.splitlines() if line[:3] == "## " and line[3].isdigit()]
    assert [heading == "Linear" for heading in headings] == [True, False, True, True]
    assert text.count("| Rows ") == 2
