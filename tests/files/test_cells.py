"""Is this column a number, and is this cell a gap?"""

import unicodedata
from datetime import datetime

import numpy as np
import pytest

import betahat as bh
from betahat.data.blocks import Column, Kind
from betahat.data.options import Reading
from betahat.errors import DataError, OptionError


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1", " 2.5 ", "-3e2", "+.5"], [1, 2.5, -300, 0.5]),
        (["1,5", "1.234,25", "1.234"], [1.5, 1234.25, 1234]),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1,234", "0,123"], [1.234, 0.123]),
        (["1,234", "987"], [1234, 987]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1 234,5", "1\xa0000", "2\u202f000"], [1234.5, 1000, 2000]),
        (["1'234.5", "2’000"], [1234.5, 2000]),
        (["−1", "(2.5)", "3-", "１２"], [-1, -2.5, -3, 12]),
        (["$1,200", "-$3", "$-4", "($5.50)"], [1200, -3, -4, -5.5]),
        (["1,200원", "3,000 원"], [1200, 3000]),
        (["₩1,200", "₩3,000"], [1200, 3000]),
        (["2019년", "2020 년", "2021년도"], [2019, 2020, 2021]),
        (["1,5 €", "-2 €"], [1.5, -2]),
        (["12.5%", "7 %", ""], [12.5, 7, None]),
        (["1", "NA", "N/A", "NaN", "null", "-", ".", " "], [1] + [None] * 7),
        (["1", "inf", "-Inf"], [1, np.inf, -np.inf]),
        (["", "NA"], [None, None]),
    ],
)
def test_numbers_in_their_spellings(column, cells, numbers):
    found = column(cells)
    assert (found.columns["x"].kind, found.cells["x"]) == (Kind.NUMBER, numbers)


@pytest.mark.parametrize("comma", [False, True])
def test_floats_are_correctly_rounded(column, comma):
    rng = np.random.default_rng(1)
    cells = [
        f"{value:.25e}" for value in rng.normal(size=300) * 10.0 ** rng.integers(-300, 300, 300)
    ]
    cells += [
        "9007199254740993.0",
        "2.2250738585072011e-308",
        "0.500000000000000166533453693773481",
    ]
    typed = [cell.replace(".", ",") if comma else cell for cell in cells]
    for separator in ",;":
        assert column(typed, separator).cells["x"] == [float(cell) for cell in cells]


@pytest.mark.parametrize(
    ("cells", "separator", "words"),
    [
        (["1", "2", "63kg"], ",", ["'x'", "'63kg'", "line 4", "C(x)"]),
        (["1", "2", "10²"], ",", ["'10²'"]),
        (["1", "2", "TRUE"], ",", ["'TRUE'"]),
        (["1", "2", "2024-01-05"], ",", ["'2024-01-05'"]),
        (["1,234", "2,345"], ",", ["'1,234'", "--decimal"]),
        (["1,234", "987"], ";", ["'1,234'", "--decimal"]),
        (["1.234", "987"], ";", ["'1.234'", "--decimal"]),
        (["1.5", "2.5", "3,5"], ";", ["'3,5'", "'1.5'", "line 4"]),
        (["5%", "6%", "0.07"], ",", ["'0.07'", "'5%'"]),
        (["$5", "€6"], ",", ["'$5'", "'€6'"]),
        ([f"{n}.5 kg" for n in range(9)], ",", ["kg", "C(x)"]),
        (["03/04/2026", "04/04/2026"], ",", ["'03/04/2026'", "--dates"]),
        (["13/04/2026", "04/14/2026"], ",", ["'13/04/2026'", "'04/14/2026'"]),
        (["2026-02-27", "2026-02-28", "2026-02-30"], ",", ["'2026-02-30'", "line 4"]),
        (["Seoul", "seoul", "Busan"], ",", ["'Seoul'", "'seoul'", "--case"]),
    ],
)
def test_a_doubtful_column_is_refused_by_its_cell(column, cells, separator, words):
    with pytest.raises(DataError) as refusal:
        column(cells, separator)
    assert [word for word in words if word not in str(refusal.value)] == []
    assert words[0] in refusal.value.text.render("ko")


def test_a_doubtful_column_does_not_matter_unless_it_is_used(read, write):
    path = write("y;a;b;c;d;d\n1;1,234;03/04/2026;aa;1;2\n2;63kg;04/04/2026;AA;1;2\n3;1;;b;1;2\n")
    assert read(path, ["y"]).cells == {"y": [1, 2, 3]}


def test_the_decimal_mark_is_settled_by_the_option_or_by_other_columns(column, read, write):
    assert column(["1,234"], decimal=",").cells["x"] == [1.234]
    assert column(["1,234"], decimal=".").cells["x"] == [1234]
    assert column(["1.234"], decimal=",").cells["x"] == [1234]
    german = read(write("x;y\n1.234;2,5\n987;3\n"), ["x"])
    assert german.cells["x"] == [1234, 987]
    assert "'1.234' was read as 1234" in german.notes["number_format"]
    assert read(write("x\ty\n1,234\t2.5\n"), ["x"]).cells["x"] == [1234]
    with pytest.raises(DataError, match=r"'2\.5'.*--decimal"):
        column(["2.5"], decimal=",")


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        *(
            (cell, datetime(2026, 4, 13))
            for cell in (
                *("2026-04-13", "2026/4/13", "2026.04.13", "2026. 4. 13.", "2026년 4월 13일"),
                *("13/04/2026", "4/13/2026", "13.04.2026", "4/13/26", "13-Apr-26", "13 April 2026"),
                *("Apr 13, 2026", "Monday, April 13th, 2026", "2026-04-13(월)"),
            )
        ),
        ("03.04.2026", datetime(2026, 4, 3)),
        *(
            (cell, datetime(2026, 4, 13, 15))
            for cell in (
                *("2026-04-13 15:00:00", "2026-04-13T15:00:00.000+09:00", "2026-04-13T15:00Z"),
                *("2026-04-13 오후 3:00:00", "4/13/2026 3:00 PM"),
            )
        ),
        ("2026-04-13 12:00 AM", datetime(2026, 4, 13)),
        ("2026-04-12 24:00", datetime(2026, 4, 13)),
    ],
)
def test_dates_in_their_spellings(column, cell, moment):
    found = column([cell, "NA"])
    days = (moment - datetime(1970, 1, 1)).total_seconds() / 86400
    assert (found.columns["x"].kind, found.cells["x"]) == (Kind.DATE, [days, None])


def test_the_order_of_a_date_is_settled_by_the_option(column):
    days = [column(["03/04/05"], dates=order).cells["x"][0] for order in ("dmy", "mdy", "ymd")]
    dates = np.array(["2005-04-03", "2005-03-04", "2003-04-05"], "datetime64[D]")
    assert days == dates.astype(int).tolist()


@pytest.mark.parametrize(
    "cells", [["1.2.3", "1.2.10"], ["10-19", "20-29"], ["20대", "30대"], ["None", "-", "Na", "."]]
)
def test_text_that_resembles_something_else_stays_text(column, cells):
    assert column(cells).cells["x"] == cells


def test_truth_values_in_any_case(column):
    found = column(["TRUE", "True", "false", "NA"])
    assert (found.columns["x"].kind, found.cells["x"]) == (Kind.BOOLEAN, [1, 1, 0, None])


def test_padded_and_decomposed_levels_are_one(column):
    assert (
        column(["서울", unicodedata.normalize("NFD", "서울"), " 서울\xa0"]).cells["x"]
        == ["서울"] * 3
    )


def test_gaps_are_counted_by_spelling(column):
    assert "2 × 'NA'" in column(["1", "NA", "-", "NA"]).notes["missing_marks"]
    assert "--na" in column(["EU", "NA"]).notes["missing_marks_in_text"]


def test_na_adds_to_the_gaps_of_every_column(column):
    assert column(["1", "NA", "?", "-999.0"], na=("?", "-999")).cells["x"] == [1, None, None, None]
    assert column(["EU", "NA", "?", ""], na=("?",)).cells["x"] == ["EU", None, None, None]
    assert column(["EU", "NA"], na=("",)).cells["x"] == ["EU", "NA"]


def test_case_twins_are_merged_into_the_commonest_also_in_new_data(column):
    merged = column(["seoul", "Seoul", "Seoul", "b"], case="merge")
    assert merged.cells["x"] == ["Seoul", "Seoul", "Seoul", "b"]
    assert "Seoul = seoul" in merged.notes["case_merged"]
    new = column(["SEOUL", "B"], case="merge", columns=[merged.columns["x"]])
    assert new.cells["x"] == ["Seoul", "b"]
    assert column(["AA", "aa"], case="keep").cells["x"] == ["AA", "aa"]


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["1", "1.0", "10"], [1, 1, 10]),
        (["007", "7"], ["007", "7"]),
        (["9007199254740993", "9007199254740992"], ["9007199254740993", "9007199254740992"]),
        (["1", "2", "4+"], ["1", "2", "4+"]),
    ],
)
def test_levels_keep_their_identity(column, cells, levels):
    assert column(cells, levels=["x"]).cells["x"] == levels


def test_new_data_is_read_by_the_kinds_that_were_learned(column):
    assert column(["007", "1"], columns=[Column("x", Kind.TEXT)]).cells["x"] == ["007", "1"]
    assert column(["1", "0"], columns=[Column("x", Kind.BOOLEAN)]).cells["x"] == [1, 0]
    for kind in Kind:
        assert column(["", ""], columns=[Column("x", kind)]).cells["x"] == [None, None]
    for kind in (Kind.NUMBER, Kind.DATE, Kind.BOOLEAN):
        with pytest.raises(DataError, match="'warm'"):
            column(["warm"], columns=[Column("x", kind)])
    with pytest.raises(DataError, match="'2'"):
        column(["1", "2"], columns=[Column("x", Kind.BOOLEAN)])


@pytest.mark.parametrize(
    "option",
    [{"encoding": "hex"}, {"separator": "ab"}, {"decimal": ";"}, {"case": "no"}, {"dates": "dym"}],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(OptionError, match=repr(*option.values())):
        Reading(**option)


@pytest.mark.parametrize("separator", ",;\t")
def test_points_before_three_digits_beside_whole_numbers_are_ambiguous(column, separator):
    cells = [f"{n}.500" for n in range(150, 1, -1)] + ["987", "650"]
    with pytest.raises(DataError, match="--decimal"):
        column(cells, separator)
    assert column(cells, separator, decimal=",").cells["x"][-3:] == [2500, 987, 650]
    assert column([*cells, "2.25"], separator).cells["x"][-4:] == [2.5, 987, 650, 2.25]


def test_three_decimals_beside_a_zero_or_a_number_of_four_digits_are_decimals(column):
    assert column(["12.500", "0", "1.250"]).cells["x"] == [12.5, 0, 1.25]
    assert column(["12.500", "987", "1200"]).cells["x"] == [12.5, 987, 1200]


@pytest.mark.parametrize("dash", "-–－")
def test_a_dash_among_small_counts_without_a_zero_is_ambiguous(column, dash):
    with pytest.raises(DataError, match=r"--dash zero.*--dash gap"):
        column(["1", "1,200", dash, "7"])
    with pytest.raises(DataError, match="--dash"):
        column(["1", "3", dash, "7"], levels=["x"])
    assert column(["1", "3", dash, "7"], dash="zero").cells["x"] == [1, 3, 0, 7]
    assert column(["1", "3", dash, "7"], dash="gap").cells["x"] == [1, 3, None, 7]
    for cells in ("1 0 7", "3 4 7", "1 2.5 7", "1 -3 7", "1 2 3 4 5 6 7 8 9 10"):
        assert column([*cells.split(), dash]).cells["x"][-1] is None
    assert column(["a", dash, dash], dash="zero").cells["x"] == ["a", dash, dash]


def test_the_gaps_of_statistics_offices(column):
    assert column(["1.5", ":", "..", "...", "…"]).cells["x"] == [1.5, None, None, None, None]


def test_flags_and_units_are_stripped_when_asked(column):
    with pytest.raises(DataError, match="--strip p"):
        column(["887", "822 p", "416"])
    found = column(["887", "822 p", "1,416.5 (e)", ": p"], strip=["p", "x=(e)"])
    assert found.cells["x"] == [887, 822, 1416.5, None]
    assert column(["pop", "up"], strip="p").cells["x"] == ["pop", "up"]
    ages = [f"{age}세" for age in range(20, 60)]
    assert "--strip 세" in column(ages[:12]).notes["unit_in_levels"]
    assert column(ages[:5]).notes == {}
    with pytest.raises(DataError, match="--strip 세"):
        column(ages)
    assert column(ages, strip="세").cells["x"] == list(range(20, 60))


def test_amounts_of_money_are_written_out(column):
    assert column(["$4.2M", "$950K", "-$1.1 bn", "$12"]).cells["x"] == [4.2e6, 95e4, -1.1e9, 12]
    assert column(["3만원", "1.5억 원", "1,200만원"]).cells["x"] == [3e4, 1.5e8, 1.2e7]
    assert column(["$4.2M", "$3M"], strip="M").cells["x"] == [4.2, 3]
    for words in (["$50K", "$75K", "$100K+"], ["4M", "5M"]):
        assert column(words).cells["x"] == words


def test_codes_that_differ_in_a_last_zero_are_two_levels(column):
    assert column(["1.1", "1.10", "1.2"], levels=["x"]).cells["x"] == ["1.1", "1.10", "1.2"]
    assert column(["1.50", "2.25", "10"], levels=["x"]).cells["x"] == [1.5, 2.25, 10]


@pytest.mark.parametrize("twin", ["Ｓｅｏｕｌ", "Seoul.", "seoul。"])
def test_levels_that_differ_in_width_or_a_full_stop_are_twins(column, twin):
    with pytest.raises(DataError, match="--case"):
        column(["Seoul", "Seoul", twin])
    assert column(["Seoul", "Seoul", twin], case="merge").cells["x"] == ["Seoul"] * 3


@pytest.mark.parametrize("na", [["a=9", "g*="], {"a": [9], "group": ""}])
def test_a_gap_code_can_name_its_column(read, write, na):
    found = read(write("a,b,group,h\n9,9,NA,NA\n1,2,EU,EU\n"), na=na)
    assert found.cells == {"a": [None, 1], "b": [9, 2], "group": ["NA", "EU"], "h": [None, "EU"]}
    with pytest.raises(DataError, match="no column 'incme'"):
        read(write("income\n1\n"), na="incme=-999")


def test_a_column_is_read_as_the_kind_that_is_asked_for(column):
    found = column(["10", "2", "1"], read_as="x=text")
    assert (found.cells["x"], found.columns["x"].order) == (["10", "2", "1"], ("1", "2", "10"))
    assert column(["202012", "202101"], read_as="x=number").cells["x"] == [202012, 202101]
    assert column(["19700103", "19700201"], read_as="x=date").cells["x"] == [2, 31]
    for cells, kind in ((["45123"], "date"), (["a", "b"], "number")):
        with pytest.raises(DataError, match=cells[0]):
            column(cells, read_as=f"x={kind}")


@pytest.mark.parametrize(
    ("terms", "is_noted"), [("x + g", True), ("x + C(g)", False), ("x | g", False)]
)
def test_levels_that_look_like_measurements_are_noted_only_as_a_plain_term(write, terms, is_noted):
    rows = (f"{row * 37 % 11},{row * 7 % 13},{row % 12 + 1}호점\n" for row in range(60))
    fit = bh.fit(f"y ~ {terms}", write("y,x,g\n" + "".join(rows)))
    assert ("unit_in_levels" in {note.code for note in fit.notes}) == is_noted


@pytest.mark.parametrize(
    ("heading", "answers"),
    [
        ("y,income,media", ["1,2", "2", "1,13", "2,4"]),
        ("y,income,매체", ["2,1", "2", "1,3", "4,2"]),
    ],
)
def test_lists_of_answers_prove_no_decimal_comma(read, write, tmp_path, heading, answers):
    incomes = ["1,200", "950", "2,300", "3,100"]
    rows = [
        f'{y},"{income}","{own}"' for y, income, own in zip("3425", incomes, answers, strict=True)
    ]
    path = write("\n".join([heading, *rows]))
    assert read(path, ["income"]).cells["income"] == [1200, 950, 2300, 3100]
    bh.ols("y ~ income", path).forecast(path).write(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8-sig").startswith(f"{heading},prediction")


def test_beside_lists_of_answers_a_doubtful_comma_is_refused(read, write):
    rows = [("income", "media"), ("1,200", "1,2"), ("950", "2"), ("2,300", "1,3")]
    with pytest.raises(DataError, match="--decimal"):
        read(write("\n".join(map("\t".join, rows))), ["income"])


def test_quoted_decimal_commas_still_settle_their_neighbours(read, write):
    path = write('dose,weight\n"1,5","1,200"\n"0,25",950\n"3,1","2,300"\n')
    assert read(path).cells["weight"] == [1.2, 950, 2.3]


@pytest.mark.parametrize("option", [{"na": "d=4"}, {"read_as": "d=text"}, {"strip": "d=kg"}])
def test_an_option_for_a_derived_column_is_refused_rather_than_ignored(write, option):
    path = write("y,x\n3,1\n1,2\n4,2\n1,5\n")
    with pytest.raises(DataError, match="derived column 'd'"):
        bh.ols("y ~ d", path, derive={"d": "2 * x"}, **option)


@pytest.mark.parametrize("separator", [",", "\t"])
def test_lists_of_answers_are_no_decimals(column, separator):
    cells = ["1", "3"] * 80 + ["1,3", "2,4"]
    with pytest.raises(DataError, match=r"'1,3' \(line 162\).*several answers.*x=text.*x=number"):
        column(cells, separator)
    assert column(cells, separator, levels=["x"]).cells["x"] == cells
    assert column(cells, separator, read_as=["x=text"]).cells["x"] == cells
    for settled in ({"read_as": ["x=number"]}, {"decimal": ","}):
        assert column(cells, separator, **settled).cells["x"][-2:] == [1.3, 2.4]


def test_choices_in_brackets_are_not_taken_for_negative_amounts(column):
    cells = ["(1)", "(2)", "(10)", "(2)"]
    with pytest.raises(DataError, match=r"in brackets, as '\(1\)'.*x=text.*x=number"):
        column(cells)
    assert column(cells, read_as=["x=number"]).cells["x"] == [-1, -2, -10, -2]
    assert column(cells, read_as=["x=text"]).cells["x"] == cells
    for other, value in (("7", 7), ("(250)", -250)):
        assert column([*cells, other]).cells["x"] == [-1, -2, -10, -2, value]
    assert column(["(5%)", "(2%)", "(3%)"]).cells["x"] == [-5, -2, -3]
    fit = bh.ols("y ~ x", {"y": [-1, 7, -3, 2], "x": ["(1)", "7", "(3)", "2"]})
    assert fit.predict({"x": cells})["prediction"].to_list() == pytest.approx([-1, -2, -10, -2])


def test_lists_of_answers_in_memory_are_no_decimals():
    with pytest.raises(DataError, match="several answers"):
        bh.ols("y ~ x", {"y": [3, 1, 4, 1], "x": ["1", "1,3", "2,4", "3"]})


@pytest.mark.parametrize(
    "cells", [["1,72", "1,8", "1,65"], ["1,5", "2", "3,5"], ["1,3", "2,4", "3,1"]]
)
def test_few_decimals_are_no_lists_of_answers(read, write, cells):
    rows = [
        f"{cell}\t{other}" for cell, other in zip(cells, ["1,200", "950", "2,300"], strict=True)
    ]
    found = read(write("\n".join(["x\tweight", *rows]))).cells
    assert found == {"x": [float(c.replace(",", ".")) for c in cells], "weight": [1.2, 950, 2.3]}


@pytest.mark.parametrize("text", ["x;z\n1,3;7\n2,4;8\n", "x\tz\n1,3\t0,7\n2,4\t8\n"])
def test_another_sign_of_a_decimal_comma_rules_out_answers(read, write, text):
    assert read(write(text)).cells["x"] == [1.3, 2.4]


@pytest.mark.parametrize("answers", [["01,03", "02", "02,11"], ["1,3", "2, 4", "1,2,"]])
def test_padded_and_untidy_lists_of_answers_prove_no_decimal_comma(read, write, answers):
    rows = map('"{}","{}","{}"'.format, ["1,200", "950", "2,300"], answers, ["01", "01,02", "03"])
    path = write("\n".join(["income,media,reasons", *rows]))
    assert read(path, ["income"]).cells["income"] == [1200, 950, 2300]
    with pytest.raises(DataError, match="several answers"):
        read(path, ["reasons"])


@pytest.mark.parametrize("cell", ["1;3", "1|2"])
def test_a_second_answer_is_no_unit_to_strip(column, cell):
    with pytest.raises(DataError, match=r"C\(x\)") as refusal:
        column(["1", cell, "2", "3"])
    assert "--strip" not in str(refusal.value)
