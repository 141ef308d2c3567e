"""The tables before a regression, against tests/reference/survey.R."""

import itertools
import json
import math
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from blocking import reblocked
from numpy.testing import assert_allclose

import betahat as bh
from betahat.numerics.contingency import exact_p_value, simulated_p_value

R = json.loads((Path(__file__).parents[1] / "reference" / "survey.json").read_text())
DATA = pl.DataFrame(R["data"])
SCALE = ["q1", "reverse(q2, 1, 5)", "q3", "q4"]
DERIVE = {"score": f"mean({', '.join(SCALE)})"}


@pytest.fixture(params=["whole", "in blocks"])
def data(request):
    return DATA if request.param == "whole" else reblocked(DATA, 7)


def close(actual, expected, rtol=1e-10):
    assert_allclose(np.array(actual, float), expected, rtol=rtol)


def codes(result):
    return {note.code: note.about for note in result.notes}


@pytest.mark.parametrize("items", [SCALE, "score"])
def test_reliability(data, items):
    found = bh.reliability(items, data, derive=DERIVE)
    for key, expected in R["reliability"].items():
        close(found.items[key] if isinstance(expected, list) else getattr(found, key), expected)
    assert "item_against" not in codes(found)
    assert str(found).startswith("Reliability of score")
    assert "of score" not in str(bh.reliability(SCALE[:3], data, derive=DERIVE))


def test_notes_name_an_item_that_runs_against_the_rest_or_off_the_scale():
    against = bh.reliability("q1:q3", DATA)
    assert codes(against)["item_against"] == ("q2",)
    assert "reverse(q2, 1, 5)" in str(against)
    twice = bh.reliability([*SCALE[:2], "reverse(q3, 1, 5)"], DATA)
    assert "reversed already" in " ".join(str(twice).split())
    coded = bh.reliability("q4:q6", DATA.with_columns(pl.col("q5").fill_null(99)))
    assert codes(coded)["item_range"] == ("q5",)


def test_two_items_have_no_alpha_if_deleted():
    found = bh.reliability(["q1", "q3"], DATA).to_dict()
    r = DATA.select(pl.corr("q1", "q3")).item()
    close([found["standardized_alpha"], found["items"][0]["item_total"]], [2 * r / (1 + r), r])
    assert found["items"][0]["alpha_if_deleted"] is None


@pytest.mark.parametrize("components", [None, 1, 2, 4])
def test_loadings(data, components):
    found, expected = bh.loadings("q1:q9", data, components=components).to_dict(), R["loadings"]
    count = components or sum(value > 1 for value in expected["eigenvalues"])
    rotated = np.reshape(expected["rotated"][count - 1], (9, -1))
    # R stops on the change in the criterion, which leaves half of the digits in the loadings.
    assert_allclose([item["loadings"] for item in found["items"]], rotated, atol=1e-6)
    close([each["variance"] for each in found["components"]], np.sum(rotated**2, axis=0), 1e-6)
    close([item["communality"] for item in found["items"]], np.sum(rotated**2, axis=1))
    close([item["kmo"] for item in found["items"]], expected["own_kmo"])
    close([found[f"bartlett_{k}"] for k in ("chi_square", "p_value", "df")], expected["bartlett"])
    close([found["kmo"], *found["eigenvalues"]], [expected["kmo"], *expected["eigenvalues"]])


def test_a_repeated_item_has_loadings_but_no_kmo():
    found = bh.loadings(["q1", "q3", "q4", "q1 + 1"], DATA)
    assert found.to_dict()["kmo"] is None
    assert "singular_correlations" in codes(found)
    assert found.items["loadings_1"][0] == pytest.approx(found.items["loadings_1"][3])


@pytest.mark.parametrize("case", ["pearson", "spearman", "listwise"])
def test_correlations(data, case):
    options = {"method": "spearman", "listwise": True} if case == "listwise" else {"method": case}
    found = bh.correlate(["q1", "q2", "q7", "pay"], data, **options)
    close(found.pairs.select("r", "p_value", "nobs").rows(), R[case])


def test_an_offset_costs_no_digits_and_a_scale_has_its_alpha():
    shifted = DATA.with_columns(pl.col("pay") + 1e12)
    found = bh.correlate(["q1", "pay", "score"], shifted, derive=DERIVE)
    close(found.pairs["r"][0], R["pearson"][2][0])
    assert found.columns["alpha"].to_list() == [
        None,
        None,
        pytest.approx(R["reliability"]["alpha"]),
    ]


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_a_pair_without_a_correlation_is_named(method):
    table = {
        "a": [1, 2, 3, None],
        "b": [2, 2, 2, 5],
        "c": [None, None, None, 1.0],
        "d": [1, 2, 3, 4],
    }
    found = bh.correlate("a:d", table, method=method)
    assert [pair["r"] for pair in found.to_dict()["pairs"]][:3] == [None, None, pytest.approx(1)]
    assert "a and b" in str(found.notes[-1])


def test_no_unit_is_too_large_or_too_small():
    extreme = DATA.with_columns(pl.col("pay") * 1e200, pl.col("q1") * 1e-200)
    found = bh.correlate(["q1", "pay"], extreme)
    close(
        [found.pairs["r"][0], found.columns["std"][1]], [R["pearson"][2][0], R["shape"][2] * 1e200]
    )


def test_table1(data):
    found = bh.table1(["pay", "team", "C(q1)"], data, by="sex")
    close(found.numbers.drop("column", "group").row(0), R["shape"])
    close(found.tests.select("statistic", "df", "p_value")[:2], [R["welch_t"], R["chi_square"]])
    counted = DATA.drop_nulls("team").filter(sex="m")["team"].value_counts().sort("team")["count"]
    levels = found.levels.filter(column="team", group="m")
    close(levels.select("count", "share"), np.transpose([counted, counted / counted.sum()]))
    assert found.levels.filter(column="q1")["level"].unique(maintain_order=True).to_list() == [
        *"12345"
    ]

    by_team = bh.table1(["pay", "rank"], data, by="team")
    assert (by_team.nobs, by_team.tests["test"].to_list()) == (118, ["welch_f", "fisher"])
    close(by_team.tests.select("statistic", "df", "df_resid", "p_value").row(0), R["welch_f"])
    close(by_team.tests["p_value"][1], R["fisher"], 1e-8)


def test_groups_that_cannot_be_compared_have_no_test():
    table = {"g": [*"aab"], "x": [1, 2, 3], "none": [math.nan] * 3, "same": [*"kkk"]}
    found = bh.table1(["x", "none", "same"], table, by="g")
    assert codes(found)["no_test"] == ("x", "none", "same")
    assert "1.5000 ± 0.7071" in str(found)


@pytest.mark.parametrize("case", R["tables"])
def test_fishers_test(case):
    # R sums the logarithms of factorials as large as these with about nine digits.
    close(exact_p_value(np.array(case["counts"])), case["p_value"], 1e-8)


def test_fishers_test_counts_every_table():
    for counts in np.random.default_rng(0).integers(1, 4, (5, 3, 3)):
        rows, columns, weights = counts.sum(axis=1), counts.sum(axis=0), []
        for a, b, c, d in itertools.product(range(10), repeat=4):
            top = [a, b, rows[0] - a - b], [c, d, rows[1] - c - d]
            if min(cells := [*top[0], *top[1], *(columns - np.sum(top, axis=0))]) >= 0:
                weights.append(math.prod(map(math.factorial, cells)))
        own = math.prod(map(math.factorial, counts.ravel()))
        expected = sum(1 / w for w in weights if w >= own) / sum(1 / w for w in weights)
        close(exact_p_value(counts), expected)


def test_a_large_table_is_simulated():
    counts = np.array(R["large"]["counts"])
    assert exact_p_value(counts) is None
    # Four standard errors of the two simulations, at worst.
    assert simulated_p_value(counts) == pytest.approx(R["large"]["p_value"], abs=0.007)


JOBS = {
    "reliability": (SCALE, {}),
    "loadings": (["q1:q9"], {}),
    "correlate": (["score", "q7", "pay"], {"method": "spearman"}),
    "table1": (["score", "rank", "cut(pay, 3000)"], {"by": "sex"}),
}


def numbers(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [number for item in items for number in numbers(item)]
    return [value] if isinstance(value, int | float) else []


@pytest.mark.parametrize("name", JOBS)
def test_a_filter_and_a_frequency_equal_the_rows_written_out(name):
    columns, options = JOBS[name]
    counted = DATA.with_columns(n=pl.int_range(120) % 3)
    rows = counted[np.arange(120).repeat(counted["n"])].filter(pl.col("team") != "a")
    results = [
        getattr(bh, name)(columns, table, derive=DERIVE, **options, **more).to_dict()
        for table, more in [(counted, {"frequency": "n", "where": "team != 'a'"}), (rows, {})]
    ]
    close(*map(numbers, results))


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("language", ["en", "ko"])
def test_a_report_ends_with_the_command_that_makes_it_again(
    name, language, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    DATA.write_csv("d.csv")
    columns, options = JOBS[name]
    result = getattr(bh, name)(columns, "d.csv", derive=DERIVE, where="pay > 1000", **options)
    first = result.report("r.md", lang=language, style="apa").read_text(encoding="utf-8")
    Path("r.md").unlink()
    assert cli(*shlex.split(first.split("```")[-2])[1:])[0] == 0
    assert Path("r.md").read_text(encoding="utf-8") == first


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: bh.reliability(DATA, SCALE), "and then the data"),
        (lambda: bh.reliability(["q1-q3", "q4"], DATA), "write q1:q3"),
        (lambda: bh.reliability("q1", DATA), "two columns or more"),
        (lambda: bh.reliability(["q1", "q1:q2"], DATA), "q1 is given twice"),
        (lambda: bh.reliability(["q1", "sex"], DATA), "'sex' does not hold numbers"),
        (lambda: bh.reliability(["q1", "q10"], DATA), "no column 'q10'"),
        (lambda: bh.reliability(SCALE, DATA, where="q3 == 2"), "same answer to: q3"),
        (lambda: bh.reliability(SCALE, DATA, where="sex == 'x'"), "Too few rows.*no row has"),
        (lambda: bh.loadings("q1:q3", DATA, components=4), "3 or fewer"),
        (lambda: bh.correlate("a:b", {"a": [1, 2, math.inf], "b": [1, 2, 4]}), "row 3"),
        (lambda: bh.correlate("q1:q2", DATA, weights="pay"), "weights"),
        (lambda: bh.table1(["q1", "C(q1)"], DATA, by="sex"), "q1 is given twice"),
        (lambda: bh.table1("sex", DATA, by="pay"), "more than 20 different"),
        (lambda: bh.describe(DATA, columns="q10"), "no column 'q10'"),
    ],
)
def test_refusals(make, words):
    with pytest.raises(bh.BetahatError, match=words):
        make()


def test_describe_takes_a_choice_of_columns(cli, tmp_path):
    DATA.write_csv(tmp_path / "d.csv")
    found = json.loads(cli("describe", tmp_path / "d.csv", "sex", "q2:q4", "--json")[1])
    assert [column["name"] for column in found["columns"]] == ["sex", "q2", "q3", "q4"]
    assert found["complete_rows"] == DATA.select("q2", "q3", "q4").drop_nulls().height


@pytest.fixture
def labelled(tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    table = {"w": [0.5, 1.5] * 5, "q": [1.0, 2, 3, 9, 1, 2, 3, 9, 1, 3], "y": np.arange(10.0)}
    labels = {"q": {1: "low", 2: "middle", 3: "high", 9: "No answer"}}
    path = tmp_path / "labelled.sav"
    pyreadstat.write_sav(pl.DataFrame(table).to_pandas(), path, variable_value_labels=labels)
    return path


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("q != 2", [0, 2, 4, 6, 8, 9]),
        ("q != 'middle'", [0, 2, 4, 6, 8, 9]),
        ("q == 9 or q == 1", [0, 3, 4, 7, 8]),
    ],
)
def test_a_filter_keeps_the_same_rows_whether_or_not_its_column_is_correlated(
    labelled, where, rows
):
    for other in ("q", "w"):
        found = bh.correlate(["y", other], labelled, where=where).columns
        assert found["nobs"][0] == len(rows)
        close(found["mean"][0], np.mean(rows))
    if "9" in where:
        assert bh.correlate(["y", "q"], labelled, where=where).columns["mean"][1] == 1


def test_every_table_says_that_it_ignores_a_file_s_weight(labelled):
    content = bytearray(labelled.read_bytes())
    content[76] = 1  # The header's place for the number of the weight's column.
    labelled.write_bytes(content)
    for found in (bh.describe(labelled), bh.table1("y", labelled)):
        assert codes(found)["unweighted"] == ("w",)
