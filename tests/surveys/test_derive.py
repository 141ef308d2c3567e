"""Derived columns, against the same columns computed by Polars or written out by hand."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.passes.opening import open_data

SURVEY = bh.demo_survey()
DERIVE = {
    "stress": "mean(stress1, stress2, reverse(stress3, 1, 5), stress4)",
    "quit": "sum(quit1:quit3, at_least=2)",
    "band": "cut(age, 30, 40)",
    "tense": "ifelse(stress > 3.5, 'yes', 'no')",
}
FORMULA = "quit ~ stress + band + tense"
STRESS = pl.mean_horizontal("stress1", "stress2", 6 - pl.col("stress3"), "stress4")
COMPUTED = SURVEY.with_columns(
    stress=STRESS,
    quit=pl.when(pl.sum_horizontal(pl.col("^quit.$").is_null()) < 2).then(
        3 * pl.mean_horizontal("^quit.$")
    ),
    band=(pl.col("age") // 10).clip(2, 4).cast(str) + "0s",
    tense=pl.when(STRESS > 3.5).then(pl.lit("a")).otherwise(pl.lit("b")),
)
SMALL = pl.DataFrame(
    {
        "a": [1, 2, None, None, 5],
        "b": [3, None, None, None, 0],
        "c": [5, 4, 2, None, 1],
        "d": [1, None, None, None, 2],
        "g": ["x", "y", None, "z", "x"],
    }
)


def derived(expression, data=SMALL, **options):
    source = open_data(data, {"derive": {"new": expression}, **options}).source
    return pl.concat(source.originals())["new"].to_list()


def estimates(fit):
    return [row["estimate"] for row in fit.to_dict()["coefficients"]]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("mean(a, b, c, d)", [2.5, 3, None, None, 2]),
        ("mean(a, b, c)", [3, 3, None, None, 2]),
        ("mean(a:d, at_least=1)", [2.5, 3, 2, None, 2]),
        ("sum(a, b, c, d)", [10, None, None, None, 8]),
        ("sum(a:d, at_least=2)", [10, 12, None, None, 8]),
        ("sum(a > 1, c > 1)", [1, 2, None, None, 1]),
        ("reverse(a, 1, 5)", [5, 4, None, None, 1]),
        ("reverse(b, -3, 3)", [-3, None, None, None, 0]),
        ("cut(c, 2, 4.5)", ["4.5+", "2-<4.5", "2-<4.5", None, "<2"]),
        ("cut(c, [4], labels=[low, 'high'])", ["high", "high", "low", None, "low"]),
        ("recode(c, (1, 2) = 0, 5 = NA)", [None, 4, 0, None, 0]),
        ("recode(c, (1, 2) = 'low', else = 'high')", ["high", "high", "low", None, "low"]),
        ("recode(c, 1 = 'one')", ["5", "4", "2", None, "one"]),
        ("recode(g, y = 'x')", ["x", "x", None, "z", "x"]),
        ("recode(g, 'x' = 1, ('y', 'z') = -1)", [1, -1, None, -1, 1]),
        ("ifelse(b > 0, log(b / 3), -1)", [0, None, None, None, -1]),
        ("ifelse(g == 'x', a, NA)", [1, None, None, None, 5]),
        ("ifelse(c > 3, g, 'rest')", ["x", "y", "rest", None, "rest"]),
        ("a > 1 and g == 'x'", [False, False, None, False, True]),
        ("ifelse(missing(a), 0, a) + missing(g)", [1, 2, 1, 0, 5]),
        ("g", ["x", "y", None, "z", "x"]),
    ],
)
def test_values(expression, expected):
    assert derived(expression) == expected


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("reverse(b, 1, 5)", "row 5 has b = 0.*from 1 to 5"),
        ("reverse(a, 5, 1)", "lowest and the highest"),
        ("reverse(a)", "lowest and the highest"),
        ("a - mean(a)", r"center\(x\)"),
        ("mean(a, c, a)", "a is given twice"),
        ("mean(a, c, at_least=3)", "how many must be answered"),
        ("mean(a, g)", "g is text"),
        ("mean(a, e)", "'new'.*no column 'e'"),
        ("mean(a, new)", "no column 'new'"),
        ("a / b", "row 5, where a = 5, b = 0"),
        ("cut(a, 4, 2, labels=['A', 'B', 'C'])", "the smallest first"),
        ("cut(a, 2, 2)", "new band begins"),
        ("cut(a, 2, labels=['one'])", "one name more"),
        ("recode(g, 'x' = 1, 'y' = 2)", "row 4 has 'z'"),
        ("recode(a, 1 = 2, 1 = 3)", "each old value once"),
        ("ifelse(a, 1, 0)", "not true or false"),
        ("scale(a)", "belongs in the formula"),
        ("ifelse(a == NA, 0, a)", r"missing\(x\)"),
        ("ifelse(a > 1, cut(3, 1), 'x')", "uses no column"),
        ("1 + 2", "uses no column"),
    ],
)
def test_refusals(expression, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.describe(SMALL, derive={"new": expression})


def test_an_item_with_a_dash_in_its_name_is_never_a_subtraction():
    table = SMALL.rename({"a": "Q1", "c": "Q1-1"})
    with pytest.raises(bh.BetahatError, match="`Q1-1`"):
        derived("mean(Q1-1, b)", table)
    assert derived("`Q1-1` + Q1 - 1", table) == [5, 5, None, None, 5]


def test_a_column_is_never_replaced_and_a_score_is_no_term():
    with pytest.raises(bh.BetahatError, match="already has a column 'a'"):
        bh.describe(SMALL, derive={"a": "a + 1"})
    with pytest.raises(bh.BetahatError, match="derive="):
        bh.ols("a ~ mean(b, c)", SMALL)


@pytest.mark.parametrize("form", ["polars", "pandas", "csv", "parquet"])
def test_a_fit_equals_that_of_the_computed_columns(form, tmp_path):
    data = SURVEY.to_pandas() if form == "pandas" else SURVEY
    if form in ("csv", "parquet"):
        getattr(SURVEY, f"write_{form}")(data := tmp_path / f"survey.{form}")
    fit = bh.ols(FORMULA, data, derive=DERIVE, where="stress > 1")
    assert_allclose(estimates(fit), estimates(bh.ols(FORMULA, COMPUTED, where="stress > 1")))
    assert [row["term"] for row in fit.to_dict()["coefficients"]][2:4] == [
        "band[T.30-<40]",
        "band[T.40+]",
    ]


def test_notes_count_skipped_items_once_and_name_a_misspelt_value():
    derive = DERIVE | {"front": "recode(team, ('sales', 'servce') = 'front')"}
    notes = bh.ols("age ~ stress + tense + front", SURVEY, derive=derive).notes
    skipped = SURVEY.select(pl.any_horizontal(pl.col("^stress.$").is_null())).sum().item()
    said = {note.code: str(note) for note in notes}
    assert f"stress: {skipped} of 320 rows skipped" in said["partly_answered"]
    assert "servce" in said["value_absent"]
    assert "sales" not in said["value_absent"]


def test_a_saved_model_needs_only_the_raw_columns_or_the_derived_ones(tmp_path):
    bh.ols(FORMULA, SURVEY, derive=DERIVE).save(path := tmp_path / "model.json")
    fit, expected = bh.load(path), bh.ols(FORMULA, COMPUTED).predict(COMPUTED)["prediction"]
    raw = SURVEY.select("age", "^stress.$").rename({"age": "AGE"})
    assert_allclose(fit.predict(raw)["prediction"], expected)
    scored = COMPUTED.select(
        "age", "stress", tense=pl.col("tense").replace(["a", "b"], ["yes", "no"])
    )
    assert_allclose(fit.predict(scored)["prediction"], expected)
    assert_allclose(fit.predict(raw.with_columns(stress=0))["prediction"], expected)
    with pytest.raises(bh.BetahatError, match="new rows lack: stress4"):
        fit.predict(raw.drop("stress4"))
    assert bh.load(path, SURVEY).check().to_dict()["checks"]
    assert json.loads(path.read_text())["origin"]["options"]["derive"] == DERIVE


def test_new_rows_are_read_as_the_raw_columns_were(tmp_path):
    days = [f"{day:02}/{month:02}/2024" for month in (1, 2, 3) for day in (5, 15, 25)]
    pl.DataFrame({"d": days, "y": [1, 2, 3, 11, 12, 13, 21, 22, 23]}).write_csv(tmp_path / "a.csv")
    fit = bh.ols("y ~ m", tmp_path / "a.csv", derive={"m": "month(d)"})
    assert_allclose(fit.predict({"d": ["01/03/2024"]})["prediction"], [22])


def test_analyses_of_a_fit_and_groups_keep_the_derived_columns(tmp_path):
    fit, plain = bh.ols(FORMULA, SURVEY, derive=DERIVE), bh.ols(FORMULA, COMPUTED)
    assert bh.validate(fit).to_dict()["rmse"] == pytest.approx(bh.validate(plain).to_dict()["rmse"])
    groups = bh.ols_by("quit ~ stress", SURVEY, by="band", derive=DERIVE)
    young = bh.ols("quit ~ stress", COMPUTED, where="age < 30")
    assert_allclose(estimates(groups.fit("<30")), estimates(young))
    assert bh.validate(groups.fit("<30")).to_dict()["rmse"] > 0
    fit.check().write(tmp_path / "rows.parquet")
    assert_allclose(pl.read_parquet(tmp_path / "rows.parquet")["stress"], COMPUTED["stress"])


def test_a_frequency_repeats_the_derived_rows():
    counted = SURVEY.with_columns(n=pl.col("age") % 3)
    fit = bh.ols(FORMULA, counted, derive=DERIVE, frequency="n")
    written_out = COMPUTED[np.arange(320).repeat(counted["n"])]
    assert_allclose(estimates(fit), estimates(bh.ols(FORMULA, written_out)))


def test_a_fault_names_its_row_wherever_the_column_is_read(tmp_path):
    derive = {"n": "reverse(age, 1, 50)"}
    with pytest.raises(bh.BetahatError, match=r"row \d+ has age"):
        bh.ols("quit1 ~ age", SURVEY, derive=derive, frequency="n")
    with pytest.raises(bh.BetahatError, match=r"row \d+ has age"):
        bh.ols("quit1 ~ age", SURVEY, derive=derive).check().write(tmp_path / "rows.csv")


def test_the_closing_line_is_a_command_with_every_definition(tmp_path):
    SURVEY.write_csv(tmp_path / "s.csv")
    derive = {"woman": 'sex == "female"', "band": "cut(age, 40)"}
    report = bh.ols("quit1 ~ woman", tmp_path / "s.csv", derive=derive).report(tmp_path / "r.md")
    assert (
        """--derive "woman=sex == 'female'" --derive "band=cut(age, 40)" """ in report.read_text()
    )


@pytest.fixture
def labelled(tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    words = {1: "never", 2: "rarely", 3: "sometimes", 4: "often", 5: "always", 9: "no answer"}
    labels = dict.fromkeys(("stress1", "stress2"), words)
    table = SURVEY.select("age", pl.col("stress1", "stress2").fill_null(9)).cast(pl.Float64)
    pyreadstat.write_sav(table.to_pandas(), tmp_path / "s.sav", variable_value_labels=labels)
    return tmp_path / "s.sav"


@pytest.mark.parametrize(
    ("formula", "expression"),
    [
        ("age ~ new", "mean(stress1, reverse(stress2, 1, 5))"),
        ("age ~ new", "recode(stress1, (1, 2) = 0, (3, 4, 5) = 1)"),
        ("age ~ new", "ifelse(stress1 >= 4, stress2, 0)"),
        ("age ~ new", "missing(stress1)"),
        ("age ~ I(stress1 + stress2)", "age"),
        ("age ~ center(stress1) + I(stress2 == 5)", "age"),
    ],
)
def test_labelled_columns_are_their_codes_and_no_answer_is_a_gap(labelled, formula, expression):
    fits = [bh.ols(formula, data, derive={"new": expression}) for data in (labelled, SURVEY)]
    assert_allclose(*map(estimates, fits))
    fits[0].save(path := labelled.with_suffix(".json"))
    without_labels = SURVEY.with_columns(pl.col("stress1", "stress2").fill_null(9))
    without_labels.write_csv(file := labelled.with_suffix(".csv"))
    expected = fits[1].predict(SURVEY)["prediction"]
    for new in (without_labels, without_labels.to_pandas(), file, labelled):
        assert_allclose(bh.load(path).predict(new)["prediction"], expected)


def test_a_labelled_column_is_both_an_item_and_a_factor(labelled):
    options = {"derive": {"new": "sum(stress1, stress2)"}}
    fit = bh.ols("age ~ new + stress1", labelled, **options)
    assert_allclose(estimates(fit), estimates(bh.ols("age ~ new + C(stress1)", SURVEY, **options)))


def test_marginal_effects_name_the_predictors_that_share_a_column():
    x, z, y = np.random.default_rng(0).normal(size=(3, 50))
    data, derive = {"x": x, "z": z, "y": y}, {"both": "x + z", "gap": "x - z"}
    notes = bh.ols("y ~ both + gap", data, derive=derive).marginal_effects().notes
    assert [note.about for note in notes if note.code == "marginal_derived"] == [("both", "gap")]


def test_a_band_holds_its_lower_end_in_single_precision():
    shares = pl.DataFrame({"share": [0.1, 0.3, 0.7, 0.9]}, schema={"share": pl.Float32})
    bands = ["<0.3", "0.3-<0.7", "0.7-<0.9", "0.9+"]
    assert derived("cut(share, 0.3, 0.7, 0.9)", shares) == bands


@pytest.mark.parametrize(
    "chosen",
    [
        "recode(share, 9 = NA)",
        "recode(share, 9 = 0.7)",
        "recode(recode(share, 0.1 = 0.2), 0.7 = 0.9)",
        "ifelse(share < 5, share, -1)",
        "ifelse(share < 5, share, 16777217)",
        "ifelse(share < 5, share, double)",
    ],
)
def test_a_chosen_value_keeps_its_place_in_single_precision(chosen):
    shares = pl.DataFrame({"share": [0.1, 0.7, 0.9]}, schema={"share": pl.Float32})
    shares = shares.with_columns(double=0.7)
    assert derived(f"cut({chosen}, 0.7)", shares) == ["<0.7", "0.7+", "0.7+"]
    table = bh.table1(["high"], shares, derive={"own": chosen, "high": "own >= 0.7"})
    assert table.levels["count"].to_list() == [1, 2]
