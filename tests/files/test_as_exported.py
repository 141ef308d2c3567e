"""Files as statistics packages, survey forms and public portals write them."""

import pandas as pd
import pyreadstat
import pytest

import betahat as bh
from betahat.errors import BetahatError, DataError, FormulaError


@pytest.mark.parametrize(
    ("encoding", "levels"),
    [
        ("cp949", ["남", "여"]),
        ("cp949", ["예", "아니오"]),
        ("cp949", ["상", "중", "하"]),
        ("cp949", ["1학년", "2학년"]),
        ("cp932", ["男", "女"]),
        ("utf-16-le", ["서울", "부산"]),
        ("utf-16-be", ["a", "b"]),
    ],
)
def test_a_few_words_in_many_rows(read, write, encoding, levels):
    rows = "".join(f"{level},{i}\r\n" for i, level in enumerate(levels * 40))
    assert read(write("g,y\r\n" + rows, encoding=encoding)).cells["g"] == levels * 40


@pytest.mark.parametrize(("encoding", "cell"), [("cp949", "{}원"), ("cp1252", "£{}")])
def test_a_sign_of_money_as_the_only_letter(read, write, encoding, cell):
    rows = "".join(f"{cell.format(i)},1\n" for i in range(100, 160))
    assert read(write("x,y\n" + rows, encoding=encoding)).cells["x"] == list(range(100, 160))


def test_the_default_of_write_table(read, write):
    found = read(write('"g" "x"\n"1" "a, b" 1.5\n"2" "c d" NA\n"3" "e" 2\n'))
    assert found.cells == {"g": ["a, b", "c d", "e"], "x": [1.5, None, 2]}


def test_bare_spaces_name_the_option(write):
    with pytest.raises(FormulaError, match="--separator space"):
        bh.ols("y ~ x", write("x y\n1 2\n2 3\n3 5\n"))


def test_accounting_format_and_the_gap_of_spss(read, write):
    found = read(write('x,y\n" ₩1,200 ",1\n ₩- ,#NULL!\n" -₩3,400 ",2\n'))
    assert found.cells == {"x": [1200, 0, -3400], "y": [1, None, 2]}


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        ("1970/01/02 3:30:00 오후 GMT+9", 39.5),
        ("1970-01-02 15", 39),
        ("1970-01-02:24", 48),
        ("02jan1970", 24),
        ("02JAN1970 06:00:00", 30),
    ],
)
def test_dates(read, write, cell, hours):
    assert read(write(f"d,y\n{cell},1\n")).cells["d"] == [pytest.approx(hours / 24)]


def test_measurements_outnumbered_by_one_word_are_no_factor(read, write):
    path = write("x,y\n" + "".join(f"{i}.5,1\n<0.1,2\n<0.1,3\n" for i in range(10)))
    with pytest.raises(DataError, match=r"line 3 has '<0\.1'"):
        read(path)
    assert len(set(read(path, levels=["x"]).cells["x"])) == 11
    assert read(path, na=["<0.1"]).cells["x"][:2] == [0.5, None]


def test_a_hyphenated_name_is_not_a_subtraction():
    data = {"Q1": [1, 2, 3, 4], "Q1-1": [2, 1, 5, 3], "y": [1, 3, 2, 5]}
    with pytest.raises(FormulaError, match="`Q1-1`"):
        bh.ols("y ~ Q1-1", data)
    for formula, terms in [("y ~ Q1 - 1", ["Q1"]), ("y ~ `Q1-1`-1", ["`Q1-1`"])]:
        assert [row["term"] for row in bh.ols(formula, data).to_dict()["coefficients"]] == terms


@pytest.fixture
def survey(tmp_path):
    path = str(tmp_path / "survey.sav")
    answers = {
        "Q1": [1.0, 2, 3, 1, 2, 3, 9],
        "Q2": [1.0, 1, 3, 2, 3, 2, 1],
        "sex": [1.0, 2] * 3 + [1],
    }
    scale = {1: "아니다", 2: "보통", 3: "그렇다", 9: "무응답"}
    labels = {"Q1": scale, "Q2": scale, "sex": {1: "남", 2: "여"}}
    pyreadstat.write_sav(
        pd.DataFrame(answers), path, variable_value_labels=labels, missing_ranges={"Q1": [9]}
    )
    return path


def test_a_labelled_scale_as_numbers(read, survey):
    found = read(survey, codes="q*")
    assert found.cells["Q1"] == [1, 2, 3, 1, 2, 3, None]
    assert found.cells["sex"][:2] == ["남", "여"]
    with pytest.raises(BetahatError, match="--codes"):
        bh.ols("Q2 ~ sex", survey)
    with pytest.raises(DataError, match="no column 'Q3'"):
        read(survey, codes=["Q1", "Q3"])


def test_a_model_of_codes_predicts_from_codes(survey):
    predicted = bh.ols("Q2 ~ Q1", survey, codes="Q*").predict(survey)["prediction"]
    assert predicted.to_list() == pytest.approx([1.5, 2, 2.5, 1.5, 2, 2.5, None])


def test_columns_of_one_number_format_share_a_note(read, write):
    told = read(write("a;b;c;d\n1,5;2,5;3,5;1,200.5\n2,5;3,5;4,5;1,300\n")).notes["number_format"]
    assert told.count("was read as") == 2
    assert "Read in the same way: b, c." in told
