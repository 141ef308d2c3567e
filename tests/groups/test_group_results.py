"""What a user gets from `ols_by` and `--by`: tables, notes, single fits and files."""

import json
import pickle
import shlex
from datetime import date, datetime
from functools import reduce

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat import progress
from betahat.analyses.groups import counts, members
from betahat.analyses.groups.fitting import fit_groups
from betahat.api.inputs import prepare
from betahat.passes.engine import Dataset
from betahat.passes.rows import Rows
from betahat.passes.states import merge
from betahat.results.fit import Fit


def lines(keys, each=6):
    """Group number i has the slope i + 1 exactly, as the noise is orthogonal to x."""
    number = np.tile(np.arange(len(keys)), each)
    x = np.repeat(np.arange(each, dtype=float), len(keys))
    noise = (x - x.mean()) ** 2
    group = keys if isinstance(keys, pl.Series) else pl.Series(keys)
    return pl.DataFrame({"y": (number + 1) * x + noise, "x": x, "g": group.gather(number)})


def slopes(result):
    table = result.coefficients.filter(term="x")
    return dict(zip(table["group"], table["estimate"].round(9), strict=True))


def note(result, code):
    (found,) = (note for note in result.notes if note.code == code)
    return found.message


@pytest.mark.parametrize(
    "keys",
    [
        ["B", 'a "1"', "강남", "서초"],
        [-3, 2, 10, 10**12],
        [0.1, 0.5, 2.0],
        [False, True],
        [date(1969, 12, 31), date(2024, 2, 29)],
        [datetime(2024, 1, 1), datetime(2024, 1, 1, 7, 20, 1)],
        pl.Series(["low", "mid", "high"], dtype=pl.Enum(["low", "mid", "high", "unused"])),
        pl.Series([0.1, 0.7], dtype=pl.Float32),
    ],
    ids=str,
)
def test_groups_keep_their_values_and_order(keys, small_blocks):
    data = lines(keys)
    result = bh.ols_by("y ~ x", small_blocks(data.reverse(), 5), by="g")
    assert list(slopes(result).items()) == [(key, i + 1) for i, key in enumerate(keys)]
    assert [key for key, _ in result.items()] == list(keys)
    for i, key in enumerate(keys):
        fit = result.fit(key)
        assert_allclose(fit.coefficients["estimate"][1], i + 1)
        again = bh.ols(*fit.origin.formulas, data, **fit.origin.options)
        assert_allclose(again.coefficients["estimate"][1], i + 1)
        assert bh.validate(fit, folds=3).n_test == 6
        assert (fit.predict(data)["flag"].is_null() == (data["g"] == data["g"][i])).all()
    json.dumps(result.to_dict(), allow_nan=False)


def test_long_identifiers_stay_apart():
    result = bh.ols_by("y ~ x", lines([2**60, 2**60 + 1]), by="g")
    assert list(slopes(result).values()) == [1, 2]
    assert_allclose(result.fit(2**60 + 1).coefficients["estimate"][1], 2)


def test_several_columns_form_the_groups(small_blocks):
    data = lines([0, 1, 2]).with_columns(
        term=pl.col("g").replace_strict({0: "a", 1: "a", 2: "b"}), year=2020 + pl.col("g") % 2
    )
    gap = data[:1].with_columns(year=None)
    data = pl.concat([data, gap]).drop("g")
    result = bh.ols_by("y ~ .", small_blocks(data, 4), by=["term", "year"])
    assert slopes(result) == {"a, 2020": 1, "a, 2021": 2, "b, 2020": 3}
    assert result.coefficients.columns[:4] == ["group", "term_2", "year", "term"]
    assert result.statistics["year"].to_list() == [2020, 2021, 2020]
    assert "year (1)" in note(result, "rows_dropped")
    assert_allclose(result.fit(("a", 2021)).coefficients["estimate"][1], 2)
    with pytest.raises(bh.BetahatError, match="no group"):
        result.fit(("b", 2021))


@pytest.mark.parametrize("cells", [10, 10**6])
def test_a_groups_fit_keeps_the_pandas_index(cells, monkeypatch):
    monkeypatch.setattr(members, "_GATHERED_CELLS", cells)
    data = lines(["a", "b"], 9).to_pandas().rename(index="r{}".format)
    data.loc["r3", "y"] = np.nan
    result = bh.ols_by("y ~ x", data, by="g")
    assert isinstance(result.coefficients, pd.DataFrame)
    assert result.statistics["nobs"].tolist() == [9, 8]
    fit, alone = result.fit("b"), bh.ols("y ~ x", data[data["g"] == "b"])
    pd.testing.assert_series_equal(fit.residuals, alone.residuals)
    assert_allclose(fit.residual_statistics.durbin_watson, alone.residual_statistics.durbin_watson)
    assert "r3" in note(fit, "rows_dropped")
    assert "g = b" in str(fit)
    originals = pl.concat(fit.model.rows.source.originals())
    assert originals["g"].to_list() == ["b"] * 9


@pytest.mark.parametrize("cells", [10, 10**6])
def test_a_bad_cell_is_named_by_its_place_in_the_data(cells, monkeypatch, tmp_path):
    monkeypatch.setattr(members, "_GATHERED_CELLS", cells)
    data = lines(["a", "b"]).with_columns(z=pl.int_range(pl.len()).sub(9).abs())
    data[:4].write_csv(tmp_path / "1.csv")
    data[4:].write_csv(tmp_path / "2.csv")
    with pytest.raises(bh.BetahatError) as alone:
        bh.ols("y ~ log(z)", tmp_path / "*.csv")
    result = bh.ols_by("y ~ log(z)", tmp_path / "*.csv", by="g")
    assert note(result, "group_not_fitted") == f"The group g = b has no fit. {alone.value}"
    with pytest.raises(bh.BetahatError, match=r"2\.csv"):
        result.fit("b")


def test_groups_that_fail_on_different_columns_get_a_note_each():
    data = lines(list("abcd")).with_columns(
        u=pl.col("x") + 1 - 9 * pl.col("g").is_in(["a", "b"]),
        v=pl.col("x") ** 2 + 1 - 9 * (pl.col("g") == "c"),
    )
    notes = bh.ols_by("y ~ log(u) + log(v)", data, by="g").notes
    first, second = (note.message for note in notes if note.code == "group_not_fitted")
    assert ("2 groups" in first, "log(u)" in first, "log(v)" in second) == (True, True, True)


def test_lost_groups_are_named_and_filtered_ones_are_not():
    data = lines(["a", "b", "c", "d"]).with_columns(
        y=pl.when(pl.col("g") != "b").then("y"), w=(pl.col("g") != "c").cast(int)
    )
    result = bh.ols_by("y ~ x", data, by="g", weights="w", where="g != 'd'")
    assert "g = b, g = c." in note(result, "groups_lost")
    assert result.statistics.select("group", "nobs", "df_resid", "notes").rows() == [
        ("a", 6, 4, None),
        ("b", 0, None, "groups_lost"),
        ("c", 0, None, "groups_lost"),
    ]


def test_a_level_that_a_group_lost_and_another_reference_are_noted():
    data = lines(list("abc"), 12).with_columns(f=pl.col("x") % 3)
    data = data.with_columns(y=pl.when((pl.col("g") != "b") | (pl.col("f") != 0)).then("y"))
    result = bh.ols_by("y ~ x + C(f)", data, by="g")
    assert "g = b: Dropping rows erased the level f = 0" in note(result, "levels_lost")
    assert "g = b has another reference level than f = 0" in note(result, "other_reference")


def test_thousands_of_groups_get_a_few_notes_and_a_short_summary():
    data = lines(range(3000)).with_columns(z=(pl.col("g") >= 300) * pl.col("x") ** 3)
    data = data.filter((pl.col("g") < 2000) | (pl.col("x") == 0))
    result = bh.ols_by("y ~ x + z", data, by="g")
    assert [note.code for note in result.notes] == ["aliased", "group_not_fitted"]
    assert "300 groups" in note(result, "aliased")
    assert "1,000 groups" in note(result, "group_not_fitted")
    for lang in ("en", "ko"):
        assert len(result.summary(lang).splitlines()) < 260
    assert "2,000 fitted of 3,000" in str(result)
    assert len(result.to_dict()["statistics"]) == 3000


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"by": "gg"}, "'gg'"),
        ({"by": []}, "`by=` must name"),
        ({"by": None}, "`by=` must name"),
        ({"by": "id"}, "No group could be fitted"),
        ({"by": "g", "where": "x > 99"}, "No row can be used"),
        ({"by": "g", "formula": "y ~ gappy", "missing": "error"}, "gap in row 1"),
        ({"by": "g", "formula": "y ~ 0 + x", "standardize": True}, "Cannot standardize"),
        ({"by": "g", "formula": "y ~ C(x, ref=9)"}, "reference level '9'"),
        ({"by": "g", "cluster": "g"}, "single cluster"),
        ({"by": "endless"}, "infinite"),
    ],
)
def test_a_fault_of_the_whole_job_is_refused(arguments, words):
    x = pl.col("x")
    data = lines(["a", "b"]).with_row_index("id")
    data = data.with_columns(gappy=pl.when(x > 0).then(x), endless=1 / x)
    with pytest.raises(bh.BetahatError, match=words):
        bh.ols_by(**{"formula": "y ~ x", "data": data, **arguments})


def test_too_many_groups_are_refused(monkeypatch, small_blocks):
    monkeypatch.setattr(counts, "MAX_GROUPS", 9)
    with pytest.raises(bh.BetahatError, match="more than 9 groups"):
        bh.ols_by("y ~ x", small_blocks(lines(range(10)), 4), by="g")


def test_single_fits_can_be_cancelled():
    def listener(task, fraction):
        if task.key == "groups.fitting" and fraction:
            raise KeyboardInterrupt

    with progress.listening(listener), pytest.raises(KeyboardInterrupt):
        bh.ols_by("y ~ scale(center(x))", lines(range(3)), by="g")


class Distant:
    """An engine that sends everything as bytes, and merges from the end."""

    def map(self, parts, work):
        offset = 0
        for part in parts:
            for block in pickle.loads(pickle.dumps(part)).blocks():
                yield pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(work))(block, offset)))
                offset += block.size

    def reduce(self, parts, work):
        states = list(self.map(parts, work))
        return reduce(lambda later, state: merge(state, later), states[::-1], None)


@pytest.mark.parametrize("cells", [10, 10**6])
@pytest.mark.parametrize("options", [{"vcov": "HC3", "standardize": True}, {"cluster": "hour"}])
def test_any_engine_gives_the_same_from_files(options, cells, tmp_path, monkeypatch):
    monkeypatch.setattr(members, "_GATHERED_CELLS", cells)
    data = bh.demo_data().with_columns(rain=pl.col("rain") * (pl.col("district") != "east"))
    for number, piece in enumerate(data.sort("district").iter_slices(500)):
        piece.write_parquet(tmp_path / f"{number}.parquet")
    formula = "count ~ center(temperature) + rain + holiday"
    rows = prepare("fit", [formula], tmp_path / "*.parquet", options).rows(formula, ["district"])
    fits = fit_groups(Rows.of(Dataset(rows.source, Distant()), rows.recipe), ["district"])
    local = bh.ols_by(formula, data, by="district", **options).coefficients
    assert list(fits.marked) == ["aliased", *["few_clusters"] * ("cluster" in options)]
    assert_allclose(fits.coefficients.columns["t_value"], local["t_value"], rtol=1e-10)


def test_the_command_prints_and_writes_all_groups(cli, tmp_path):
    lines(["a", "b"]).write_csv(data := tmp_path / "data.csv")
    table = tmp_path / "out.csv"
    status, out, _ = cli("fit", data, "y ~ x", "--by", "G", "--json", "-o", table)
    found = json.loads(out)
    assert status == 0
    assert [(row["group"], row["term"]) for row in found["coefficients"]] == [
        (group, term) for group in "ab" for term in ("Intercept", "x")
    ]
    assert_allclose(found["coefficients"][3]["estimate"], 2)
    assert [note["code"] for note in found["notes"]] == ["name_case"]
    assert pl.read_csv(table).to_dicts() == found["coefficients"]
    for wrong in (["--by", "g", "--save", table], ["-o", table], ["--by", "g", "-o", data]):
        assert cli("fit", data, "y ~ x", *wrong)[0] == 2


def test_a_report_has_every_group_and_a_command_that_makes_it_again(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines([f"shop{i:03}" for i in range(100)]).write_csv("data.csv")
    assert "shop099" not in cli("fit", "data.csv", "y ~ x", "--by", "g", "--report", "r.md")[1]
    report = (tmp_path / "r.md").read_text(encoding="utf-8")
    assert "shop099" in report
    (command,) = (line for line in report.splitlines() if line.startswith("betahat report"))
    (tmp_path / "r.md").unlink()
    assert cli(*shlex.split(command)[1:])[0] == 0
    assert (tmp_path / "r.md").read_text(encoding="utf-8") == report


def held_out_rmse(x, y):
    """Of a line under leave-one-out, from the leverages."""
    q = np.linalg.qr(np.c_[np.ones(len(x)), x])[0]
    return np.sqrt(np.mean(np.square((y - q @ (q.T @ y)) / (1 - np.square(q).sum(axis=1)))))


def alternating():
    """A series whose rows are of the groups a and b in turn."""
    x, y = np.random.default_rng(0).normal(size=(2, 40))
    return pl.DataFrame({"y": y, "x": x, "t": np.arange(40), "g": ["a", "b"] * 20}), x, y


@pytest.mark.parametrize("cells", [10, 10**6])
def test_a_groups_fit_is_fitted_again_with_its_lags_from_other_groups(cells, monkeypatch):
    monkeypatch.setattr(members, "_GATHERED_CELLS", cells)
    data, x, y = alternating()
    fit = bh.ols_by("y ~ lag(x)", data, by="g", time="t").fit("b")
    expected = held_out_rmse(x[::2], y[1::2])
    assert_allclose(bh.validate(fit, folds="loo", time="none").rmse, expected, rtol=1e-10)
    assert bh.compare([fit, "+ x"]).models["nobs"].to_list() == [20, 20]


@pytest.mark.parametrize("is_in_options", [True, False])
def test_a_groups_saved_model_keeps_to_its_rows(is_in_options, tmp_path):
    data, x, y = alternating()
    fit = bh.ols_by("y ~ x", data, by="g", where="t > 5").fit("b")
    path = fit.save(tmp_path / "b.json")
    if not is_in_options:
        Fit(members.with_filter(fit.model, "t > 5"), fit.origin).save(path)
    expected = held_out_rmse(x[7::2], y[7::2])
    for found in ([fit], [fit, data], [bh.load(path, data)], [bh.load(path), data]):
        assert_allclose(bh.validate(*found, folds="loo").rmse, expected, rtol=1e-10)
    new = {"x": [0.0, 0.0], "g": ["a", "b"]}
    for model in (fit, bh.load(path)):
        assert model.predict(new)["flag"].to_list() == ["outside_filter", None]
        assert model.predict({"x": [0.0]})["flag"].to_list() == [None]


@pytest.mark.parametrize("cells", [10, 10**6])
def test_a_group_that_a_value_label_names_is_fitted_again(cells, monkeypatch, tmp_path):
    monkeypatch.setattr(members, "_GATHERED_CELLS", cells)
    data, x, y = alternating()
    table = data.with_columns(g=pl.col("t") % 2 + 1.0).to_pandas()
    labels = {"g": {1: "low", 2: "high"}}
    pyreadstat.write_sav(table, path := tmp_path / "data.sav", variable_value_labels=labels)
    fit = bh.ols_by("y ~ x", path, by="g", where="g >= 1").fit("high")
    assert_allclose(bh.validate(fit, folds="loo").rmse, held_out_rmse(x[1::2], y[1::2]), rtol=1e-10)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ scale(center(x))"])
def test_groups_with_few_clusters_are_marked(formula):
    data = lines(["a", "b"], 60).with_columns(
        c=pl.col("x") % pl.col("g").replace_strict({"a": 30, "b": 29})
    )
    result = bh.ols_by(formula, data, by="g", cluster="c")
    assert result.statistics["notes"].to_list() == [None, "few_clusters"]
    assert "g = b: With only 29 clusters" in note(result, "few_clusters")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "classical, which assume equal variance"),
        ({"penalty": "ridge", "strength": 1}, "none"),
        ({"family": "quasipoisson"}, "classical, which assume the family's variance"),
    ],
)
def test_the_summary_names_the_errors_that_the_groups_have(options, words):
    result = bh.ols_by("y ~ x", lines(["a", "b"]), by="g", **options)
    assert f"Standard errors  {words}\n" in str(result)
