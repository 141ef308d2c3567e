"""A column with value labels gives the same model by its codes and by its labels, in any role."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import betahat as bh

LABELS = {
    "edu": {1: "primary", 2: "secondary", 3: "college", 4: "graduate"},
    "smoke": {1: "예", 2: "아니오", 8: "모름", 9: "무응답"},
    "pay": {-9: "Refused"},
}


@pytest.fixture(scope="module")
def codes():
    rng = np.random.default_rng(0)
    edu, smoke = rng.integers(1, 5, 400), rng.choice([1, 2, 8, 9], 400)
    age = rng.integers(20, 70, 400)
    y = 2 * (edu == 4) + (smoke == 1) + age / 20 + rng.normal(size=400)
    columns = {"edu": edu, "smoke": smoke, "age": age, "pay": np.where(age < 25, -9, 2 * age % 37)}
    return pd.DataFrame({**columns, "y": y, "wave": np.arange(400)})


@pytest.fixture(scope="module")
def path(codes, tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "survey.sav"
    pyreadstat.write_sav(codes, path, variable_value_labels=LABELS)
    return path


@pytest.mark.parametrize(
    ("terms", "options", "theirs", "rows"),
    [
        ("I(edu == 4 or age > 60)", {"where": "edu != 'primary'"}, None, "edu != 1"),
        ("age + I(edu == 4)", {"cluster": "edu"}, None, "edu > 0"),
        ("edu + I(edu == 4):age", {}, "C(edu) + I(edu == 4):age", "edu > 0"),
        ("edu + I(edu >= 3):age", {}, "C(edu) + I(edu >= 3):age", "edu > 0"),
        ("I(edu in (3, 'graduate'))", {}, "I(edu >= 3)", "edu > 0"),
        ("edu", {"where": "edu != 1"}, "C(edu)", "edu != 1"),
        ("edu", {"where": "2 <= edu < 4"}, "C(edu)", "2 <= edu < 4"),
        ("age", {"where": "edu >= 3"}, None, "edu >= 3"),
        ("I(smoke == 1)", {}, None, "smoke < 8"),
        ("I(smoke == '예')", {}, "I(smoke == 1)", "smoke < 8"),
        ("I(smoke == 1)", {"cluster": "smoke"}, None, "smoke < 8"),
        ("age", {"where": "smoke != '예'"}, None, "smoke == 2"),
        ("age", {"where": "smoke != 1"}, None, "smoke == 2"),
        ("s", {"derive": {"s": "ifelse(smoke == '예', 1, 0)"}}, "I(smoke == 1)", "smoke < 8"),
        ("s + smoke", {"derive": {"s": "smoke == '예'"}}, "C(smoke)", "smoke < 8"),
        ("I(smoke == 9)", {}, None, "smoke != 8"),
        ("I(smoke == '무응답')", {}, "I(smoke == 9)", "smoke != 8"),
        ("age", {"where": "smoke == 9 or smoke < 2"}, None, "smoke in (1, 9)"),
        ("s", {"derive": {"s": "ifelse(smoke == 9, 0, smoke)"}}, "I(smoke % 9)", "smoke != 8"),
        ("s", {"derive": {"s": "recode(smoke, 9 = NA)"}}, "smoke", "smoke < 8"),
        ("s", {"derive": {"s": "recode(edu, 1 = 2, else = edu)"}}, "edu.clip(2)", "edu > 0"),
        ("s + center(smoke)", {"derive": {"s": "smoke == 9"}}, "smoke", "smoke < 8"),
        ("s", {"derive": {"s": "ifelse(pay == -9, 0, pay)"}}, "pay.clip(0)", "edu > 0"),
        (
            "s",
            {"derive": {"s": "ifelse(smoke == 9 and age > 99, 0, 2 * smoke)"}},
            "smoke",
            "smoke < 8",
        ),
        (
            "s",
            {"derive": {"s": "ifelse(pay < 9, 1, ifelse(pay == -9, NA, 0))"}},
            "I(pay < 9)",
            "pay > -9",
        ),
        ("pay", {"where": "not (pay == -9 and age > 22)"}, None, "pay > -9"),
        ("s", {"derive": {"s": "recode(smoke, '아니오' = '예')"}}, "C(smoke.clip(2))", "smoke > 0"),
        ("s", {"derive": {"s": "ifelse(smoke == '예', smoke, 'other')"}}, "smoke", "smoke < 8"),
        ("age", {"where": "edu != 'doctor'"}, None, "edu > 0"),
        ("smoke", {"where": "smoke != 9"}, "C(smoke)", "smoke != 9"),
        ("smoke", {"where": "smoke != 9", "na": "smoke=8"}, "C(smoke)", "smoke < 8"),
        ("I(smoke == '예')", {"na": "smoke="}, "I(smoke == 1)", "smoke > 0"),
    ],
)
def test_as_statsmodels_on_the_codes(codes, path, terms, options, theirs, rows):
    fit = bh.ols(f"y ~ {terms}", path, **options)
    theirs = theirs or terms.replace("edu == 4 or age > 60", "(edu == 4) | (age > 60)")
    expected = smf.ols(f"y ~ {theirs}", codes.query(rows)).fit()
    assert fit.statistics.nobs == expected.nobs
    assert_allclose(fit.fitted, expected.fittedvalues, rtol=1e-10)


def test_non_answers_are_no_third_outcome(codes, path):
    fit = bh.fit("smoke ~ age", path, family="binomial", event="예")
    answered = codes.query("smoke < 8").assign(yes=lambda rows: 2 - rows["smoke"])
    expected = smf.logit("yes ~ age", answered).fit(disp=0, tol=1e-12)
    assert_allclose(fit.coefficients["estimate"], expected.params, rtol=1e-9)
    assert "무응답" in next(str(note) for note in fit.notes if note.code == "labelled_gaps")


def test_a_saved_model_predicts_no_row_that_gave_no_answer(codes, path, tmp_path):
    bh.ols("y ~ I(smoke == '예')", path).save(tmp_path / "model.json")
    means = codes.groupby("smoke")["y"].mean()
    for cells in (["예", "아니오", "무응답"], ["1", "2", "9"], ["예", "2.0", "9.0"], [1, 2, 9]):
        found = bh.load(tmp_path / "model.json").predict({"smoke": cells})
        assert found["flag"].to_list() == [None, None, "missing"]
        assert_allclose(found["prediction"][:2], means[[1, 2]], rtol=1e-12)


def test_new_rows_may_spell_or_label_the_codes_otherwise(codes, path, tmp_path):
    means, new = codes.groupby("smoke")["y"].mean(), tmp_path / "new.sav"
    swapped = {"smoke": {1: "아니오", 2: "예"}}
    pyreadstat.write_sav(pd.DataFrame({"smoke": [2, 1]}), new, variable_value_labels=swapped)
    for terms in ("smoke", "I(smoke == 1)", "I(smoke == '예')", "center(smoke)"):
        assert_allclose(bh.ols(f"y ~ {terms}", path).predict(new)["prediction"], means[[1, 2]])
    found = bh.ols("y ~ smoke", path).predict({"smoke": [9, 1]})
    assert_allclose(found["prediction"], means[[9, 1]])


def test_a_model_remembers_the_codes_that_were_declared_missing(codes, tmp_path):
    path = tmp_path / "declared.sav"
    pyreadstat.write_sav(codes, path, missing_ranges={"smoke": [{"lo": 7, "hi": 9}]})
    found = bh.ols("y ~ smoke", path).predict({"smoke": [2, 8, 9]})
    assert found["flag"].to_list() == [None, "missing", "missing"]


def test_a_non_answer_that_no_training_row_gave_is_a_gap_in_new_rows(codes, tmp_path):
    pyreadstat.write_sav(
        codes.query("pay > 0"), path := tmp_path / "a.sav", variable_value_labels=LABELS
    )
    assert bh.ols("y ~ pay", path).predict({"pay": [5, -9]})["flag"].to_list() == [None, "missing"]


def test_each_of_several_files_brings_its_non_answers(codes, path, tmp_path):
    other = codes.assign(pay=codes["pay"].replace(-9, 999), smoke=codes["smoke"].replace(9, 99))
    labels = {**LABELS, "pay": {999: "Refused"}, "smoke": {**LABELS["smoke"], 99: "무응답"}}
    pyreadstat.write_sav(other, tmp_path / "b.sav", variable_value_labels=labels)
    found = bh.ols("y ~ pay + I(smoke + 0)", [path, tmp_path / "b.sav"]).coefficients["estimate"]
    expected = smf.ols("y ~ pay + smoke", codes.query("pay > -9 and smoke < 8")).fit()
    assert_allclose(found, expected.params, rtol=1e-10)


def test_labels_that_are_other_numbers_than_their_codes(codes, tmp_path):
    labels = {"edu": {code: str(code - 1) for code in range(1, 5)}}
    pyreadstat.write_sav(codes, path := tmp_path / "a.sav", variable_value_labels=labels)
    assert bh.ols("y ~ age", path, where="edu == 2").statistics.nobs == (codes["edu"] == 3).sum()
    with pytest.raises(bh.BetahatError, match="no order"):
        bh.ols("y ~ age", path, where="edu >= 2")


def test_a_code_names_the_reference_level(codes, path):
    intercept = bh.ols("y ~ C(edu, ref=3)", path).coefficients["estimate"][0]
    assert intercept == pytest.approx(codes.query("edu == 3")["y"].mean())


@pytest.mark.parametrize("options", [{"where": "edu != 'graduate'"}, {"cluster": "edu"}])
def test_codes_in_arithmetic_have_their_slope_whatever_else_the_column_does(codes, path, options):
    rows = codes.query("edu != 4") if "where" in options else codes
    slope = smf.ols("y ~ age + edu", rows).fit().params["edu"]
    fit = bh.ols("y ~ age + center(edu)", path, **options)
    assert fit.marginal_effects().table["estimate"][1] == pytest.approx(slope)
    assert fit.slopes("edu").table["estimate"][0] == pytest.approx(slope)


@pytest.mark.parametrize("term", ["lag(smoke == 1)", "I(lag(smoke) == '예')", "I(lag(smoke) == 1)"])
def test_an_earlier_non_answer_is_a_gap(codes, path, term):
    rows = codes.assign(earlier=codes["smoke"].shift()).query("earlier < 8")
    found = bh.ols(f"y ~ {term}", path, time="wave").coefficients["estimate"]
    assert_allclose(found, smf.ols("y ~ I(earlier == 1)", rows).fit().params, rtol=1e-10)


@pytest.mark.parametrize(("term", "rows"), [("I(smoke == 1)", "smoke < 8"), ("smoke", "smoke > 0")])
def test_the_record_of_a_search_drops_the_rows_that_it_dropped(codes, tmp_path, term, rows):
    codes = codes.assign(y=codes["age"] + np.sin(codes["wave"]), smoke=codes["smoke"].shift())
    pyreadstat.write_sav(codes, path := tmp_path / "a.sav", variable_value_labels=LABELS)
    fit = bh.select(f"y ~ age + {term}", path, criterion="bic").fit
    again = bh.ols("y ~ age", path, searched=fit.to_dict()["options"]["searched"])
    assert fit.statistics.nobs == again.statistics.nobs == len(codes.query(rows))


def test_compared_fits_keep_their_own_reading_or_are_refused(codes, path):
    trend = bh.ols("y ~ age + edu", path, codes="edu")
    slopes = bh.compare([bh.ols("y ~ age", path), trend]).fits[1].coefficients["estimate"]
    assert_allclose(slopes, smf.ols("y ~ age + edu", codes).fit().params, rtol=1e-10)
    with pytest.raises(bh.BetahatError, match="'edu' as different kinds"):
        bh.compare([bh.ols("y ~ age + edu", path), trend])


def test_the_order_of_a_non_answer_is_refused_where_it_is_a_level(path):
    with pytest.raises(bh.BetahatError, match=r"smoke = (모름|무응답)"):
        bh.ols("y ~ smoke + I(smoke > 1):age", path)


@pytest.mark.parametrize("order", [1, -1])
def test_a_factor_stays_one_beside_a_model_of_its_codes(codes, path, order):
    formulas = {
        "y ~ edu": "y ~ C(edu)",
        "y ~ log(edu) + I(smoke == 1)": "y ~ np.log(edu) + C(smoke)",
    }
    compared = bh.compare([*formulas][::order], path).to_dict()["models"][::order]
    for found, theirs in zip(compared, formulas.values(), strict=True):
        expected = smf.ols(theirs, codes.query("smoke < 8")).fit()
        assert found["r_squared"] == pytest.approx(expected.rsquared, rel=1e-10)


def test_a_survey_table_filters_as_a_model_does(codes, path):
    found = bh.correlate(["age", "y"], path, where="smoke != '예'")
    assert f"{(codes['smoke'] == 2).sum()}" in found.summary()
    assert f"{(codes['smoke'] != 2).sum()} of 400" in found.summary()


REGIONS = [
    {"E": "East", "W": "West", "S": "South"},
    {"a": "B", "A": "West", "NA": "North America"},
    {"01": "East", "02": "West", "10": "South"},
]


@pytest.mark.parametrize("labels", REGIONS)
@pytest.mark.parametrize(
    ("term", "options"),
    [
        ("I(region == 'West')", {}),
        ("west", {"derive": {"west": "region == 'West'"}}),
        ("west", {"derive": {"west": "recode(region, 'West' = 1, else = 0)"}}),
        ("region", {}),
    ],
)
def test_new_rows_may_hold_the_codes_of_a_string_variable(codes, tmp_path, labels, term, options):
    data = codes.assign(region=np.array(list(labels))[codes.edu % 3])
    pyreadstat.write_sav(data, path := tmp_path / "a.sav", variable_value_labels={"region": labels})
    west = list(labels)[1]
    theirs = smf.ols("y ~ " + (term if term == "region" else f"I(region == '{west}')"), data)
    bh.ols(f"y ~ {term}", path, **options).save(saved := tmp_path / "model.json")
    data.to_csv(file := tmp_path / "new.csv", index=False)
    tables = [
        data,
        data.astype({"region": "category"}),
        data.replace({"region": labels}),
        file,
        path,
    ]
    tables += [data.astype({"region": int})] if west.isdecimal() else []
    for new in tables:
        assert_allclose(
            bh.load(saved).predict(new)["prediction"], theirs.fit().predict(), rtol=1e-10
        )


@pytest.mark.parametrize("value", ["West", "W"])
def test_a_filter_knows_a_string_variable_by_label_and_by_code(codes, tmp_path, value):
    data, labels = codes.assign(region=np.where(codes.edu > 2, "W", "E")), {"region": REGIONS[0]}
    pyreadstat.write_sav(data, path := tmp_path / "a.sav", variable_value_labels=labels)
    fit = bh.ols("y ~ age", path, where=f"region == '{value}'")
    assert (fit.predict(data)["flag"] == "outside_filter").tolist() == (data.region == "E").tolist()


@pytest.mark.parametrize("level", ["college", 3, 3.0, "3"])
def test_a_level_is_set_by_its_code_too(codes, path, level):
    means = bh.ols("y ~ edu + age", path).means("age", at={"edu": level, "age": 40})
    theirs = smf.ols("y ~ C(edu) + age", codes).fit().predict(codes[:1].assign(edu=3, age=40))
    assert_allclose(list(means.table["estimate"]), theirs, rtol=1e-10)
