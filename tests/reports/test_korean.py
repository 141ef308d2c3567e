"""Particles suit the name before them, and a report keeps to the written register."""

import re
from pathlib import Path

import pytest

from betahat import messages
from betahat.messages import Text, catalogue, korean, worded_for


@pytest.mark.parametrize(
    "expected",
    [
        "이직준비는",
        "소진은",
        "기온(°C)은",
        "나이 (년)는",
        "(동기 = 중) × (성별 = 여)는",
        "'소득'은",
        "stress는",
        "burnout은",
        "income은",
        "support는",
        "x1은",
        "x2는",
        "BMI는",
        "R²은",
        "12.5%는",
        "年齢은(는)",
    ],
)
def test_a_particle_follows_the_sound_of_the_name(expected):
    name = re.sub(r"(은\(는\)|은|는)$", "", expected)
    assert Text("common.output_is_folder", path=name).render("ko").startswith(f"{expected} ")


@pytest.mark.parametrize(
    ("template", "name", "expected"),
    [
        ("{}(으)로", "서울", "서울로"),
        ("{}로", "부산", "부산으로"),
        ("{}으로", "7", "7로"),
        ("{}와(과)", "소진", "소진과"),
        ("{}을 ", "지지", "지지를 "),
        ("{}이며", "지지", "지지이며"),
        ("{}", "값은(는)", "값은(는)"),
    ],
)
def test_every_spelling_of_a_particle_is_resolved_but_none_in_a_name(template, name, expected):
    assert korean.with_particles(korean.marked(template).format(name)) == expected


@pytest.mark.parametrize(
    ("polite", "plain"),
    [
        ("제외했습니다.", "제외하였다."),
        ("{x}입니다.", "{x}이다."),
        ("벗어나 보입니다.", "벗어나 보인다."),
        ("정보입니다.", "정보이다."),
        ("달라집니다(1).", "달라진다(1)."),
        ("필요합니다.", "필요하다."),
        ("설명합니다.", "설명한다."),
        ("따르지 않습니다.", "따르지 않는다."),
        ("낫지 않습니다.", "낫지 않다."),
        ("깁니다.", "길다."),
        ("아닙니다.", "아니다."),
        ("아니다.", "아니다."),
        ("빼지는 마세요.", "빼지는 않는 것이 좋다."),
        ("묶으세요.", "묶는 것이 좋다."),
    ],
)
def test_polite_endings_become_written_ones(polite, plain):
    assert korean.written(polite) == plain


def test_no_catalogue_has_a_polite_ending_that_a_report_would_keep():
    subjects = [path.stem for path in (Path(messages.__file__).parent / "ko").glob("*.toml")]
    words = " ".join(str(entry) for name in subjects for entry in catalogue("ko", name).values())
    assert re.findall(r"\w*(?:(?<!아)니다|세요|십시오)\b", korean.written(words)) == []


def test_only_a_report_changes_the_register():
    text = Text("fitting.weightless", column="w", count=2)
    with worded_for("report"):
        assert text.render("ko").endswith("않았다.")
    assert text.render("ko").endswith("않았습니다.")
