"""Numbers such as 99 that may stand for no answer."""

import numpy as np
import polars as pl
import pytest

import betahat as bh

ANSWERS = [1, 2, 3, 4, 5, 3, 2, 4]


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        ([*ANSWERS, 9], 9),
        ([*ANSWERS, 99, 98, 88, 99], 99),
        ([*ANSWERS, -9], -9),
        ([*ANSWERS, -99, -98, -77], -99),
        ([40.1, 55.5, "", 76, 999, 999], 999),
        ([*ANSWERS, 7, 9], None),
        ([7, 8, 9, 9], None),
        ([18, 35, 64, 99], None),
        ([*ANSWERS, 90], None),
        ([9, 9, 9], None),
    ],
)
def test_nines_far_from_all_other_values_are_named(read, write, cells, code):
    path = write("g,x\n" + "".join(f"a,{cell}\n" for cell in cells))
    note = read(path, totals="keep").notes.get("gap_code")
    assert f"x={code}" in note if code else note is None


@pytest.fixture
def survey(tmp_path):
    answers = np.random.default_rng(0).integers(1, 6, (60, 4))
    answers[[5, 20, 33], [1, 2, 3]] = 99
    pl.DataFrame(answers, ["y", "q1", "q2", "q3"]).write_csv(tmp_path / "survey.csv")
    return tmp_path / "survey.csv"


def named(result):
    return [name for note in result.notes if note.code == "gap_code" for name in note.about]


def test_the_items_of_a_scale_are_named(survey):
    items, derive = ["q1", "q2", "q3"], {"score": "mean(q1:q3)"}
    assert named(bh.ols("y ~ score", survey, derive=derive)) == items
    assert named(scale := bh.reliability(items, survey)) == named(bh.describe(survey)) == items
    assert "reverse(" not in str(scale)


def test_a_code_that_is_dealt_with_is_not_named(survey):
    assert named(bh.ols("y ~ q1", survey)) == ["q1"]
    assert not named(bh.ols("y ~ q1", survey, na="q1=99"))
    assert not named(bh.ols("y ~ q1", survey, where="q1 < 99"))
    assert not named(bh.ols("y ~ C(q1)", survey))
    assert named(bh.ols("y ~ C(q1) + q2 + q3", survey, where="q3 < 99")) == ["q2"]
    assert named(bh.ols_by("y ~ q2 + q3", survey, by="q1", where="q3 < 99")) == ["q2"]


def test_filtered_codes_leave_the_advice_to_reverse_an_item(write):
    rows = [f"{a},{a},{6 - a + a % 2}\n" for a in ANSWERS]
    path = write("".join(["a,b,c\n", "99,1,2\n", *rows]))
    scale = bh.reliability(["a", "b", "c"], path, where="a < 99")
    assert [note.code for note in scale.notes] == ["rows_filtered", "item_against"]
