"""With a frequency, the results are those of the rows written out."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.errors import DataError

FORMULA = "y ~ x + z + g"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(3)
    x, z = rng.normal(size=(2, 60))
    columns = {"x": x, "z": z, "g": rng.choice(list("abc"), 60), "w": rng.uniform(1, 2, 60)}
    columns |= {"y": x + rng.normal(size=60), "firm": np.arange(60) % 9}
    counts = [0, *rng.integers(0, 6, 58), 0]
    return pl.DataFrame(columns | {"n": counts}).with_columns(pl.col("z").replace(z[5], None))


@pytest.fixture(scope="module")
def written_out(table):
    return table[np.repeat(np.arange(len(table)), table["n"])]


def numbers(content):
    """All the figures of a result, but for its notes and the rows that it names."""
    if isinstance(content, dict):
        skipped = ("notes", "row", "rows", "about")
        return [x for key, value in content.items() if key not in skipped for x in numbers(value)]
    if isinstance(content, list):
        return [x for value in content for x in numbers(value)]
    return [content] if isinstance(content, int | float) else []


ANALYSES = {
    "fit": lambda data, **o: bh.ols(FORMULA, data, **o),
    "weights": lambda data, **o: bh.ols(FORMULA, data, weights="w", vcov="HC3", **o),
    "cluster": lambda data, **o: bh.ols(FORMULA, data, cluster="firm", where="x > -1", **o),
    "hac": lambda data, **o: bh.ols(FORMULA, data, vcov="HAC", missing="impute", **o),
    "anova": lambda data, **o: bh.ols(FORMULA, data, **o).anova(),
    "means": lambda data, **o: bh.ols(FORMULA, data, **o).means("g"),
    "check": lambda data, **o: bh.ols(FORMULA, data, **o).check(),
    "select": lambda data, **o: bh.select(FORMULA, data, **o),
    "validate": lambda data, **o: bh.validate(FORMULA, data, **o),
    "compare": lambda data, **o: bh.compare(["y ~ x", FORMULA], data, **o),
    "compare fits": lambda data, **o: bh.compare(
        [bh.ols(f, data, **o) for f in ("y ~ x", FORMULA)]
    ),
    "validate a fit": lambda data, **o: bh.validate(bh.ols(FORMULA, data, **o)),
    "validate a group": lambda data, **o: bh.validate(bh.ols_by("y ~ x", data, "g", **o).fit("a")),
    "suggest": lambda data, **o: bh.suggest(bh.ols("y ~ I(x > 0)", data, **o)),
    "derive": lambda data, **o: bh.validate(bh.ols("y ~ s", data, derive={"s": "x + z"}, **o)),
    "groups": lambda data, **o: bh.ols_by("y ~ x", data, "g", **o),
    "describe": bh.describe,
}


@pytest.mark.parametrize("analysis", ANALYSES)
def test_results_equal_those_of_the_rows_written_out(table, written_out, analysis):
    found = numbers(ANALYSES[analysis](table, frequency="n").to_dict())
    assert len(found) > 2
    assert_allclose(
        found, numbers(ANALYSES[analysis](written_out).to_dict()), rtol=1e-9, atol=1e-12
    )


def test_a_file_and_its_saved_model(table, written_out, tmp_path):
    table.drop("w", "firm").write_csv(path := tmp_path / "data.csv")
    fit = bh.ols("y ~ .", path, frequency="n")
    expected = bh.ols(FORMULA, written_out)
    assert_allclose(fit.coefficients["std_error"], expected.coefficients["std_error"])
    loaded = bh.load(fit.save(tmp_path / "model.json"), path)
    assert_allclose(loaded.residuals, fit.residuals)
    assert len(loaded.predict(path)) == len(table)


def test_results_for_each_row_are_given_once_under_its_own_name(table, tmp_path):
    frame = table.to_pandas().set_axis([f"r{i}" for i in range(len(table))])
    fit = bh.ols("y ~ x", frame, frequency="n")
    expected = frame.y - np.polyval(np.polyfit(frame.x, frame.y, 1, w=frame.n**0.5), frame.x)
    pd.testing.assert_series_equal(fit.residuals, expected[frame.n > 0], check_names=False)
    fit.check().write(tmp_path / "rows.csv")
    written = pl.read_csv(tmp_path / "rows.csv")
    assert_allclose(written["residual"], expected.where(frame.n > 0))


def test_a_filter_and_an_error_name_the_row_of_the_data():
    data = {"x": [1, 2, 0, 4, 5], "y": [2, 1, 9, 5, 4], "n": [5, 4, 3, 2, 1]}
    assert bh.ols("y ~ x", data, frequency="n", where="row() != 3").statistics.nobs == 12
    with pytest.raises(bh.BetahatError, match="row 3"):
        bh.ols("y ~ log(x)", data, frequency="n")


def test_large_counts_take_little_memory():
    x, y, counts = np.array([1.0, 2, 4]), np.array([3.0, 1, 6]), np.array([9_000_000, 1, 3_000_000])
    tracemalloc.start()
    fit = bh.ols(y, x, frequency=counts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (fit.statistics.nobs, peak < 60e6) == (counts.sum(), True)
    assert_allclose(fit.coefficients["estimate"], np.polyfit(x, y, 1, w=counts**0.5)[::-1])


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ([1, 2.5, 3], "row 2.*2.5.*weights"),
        ([1, 2, -1], "row 3"),
        ([1, 1e12, 1], "500,000,000"),
        ([0, 0, 0], "between"),
        (list("abc"), "holds text"),
    ],
)
def test_what_is_no_count_is_refused(counts, words):
    with pytest.raises(DataError, match=words):
        bh.ols("y ~ x", {"x": [1, 2, 4], "y": [3, 1, 6], "n": counts}, frequency="n")


def test_a_row_without_a_frequency_is_left_out_with_a_note():
    fit = bh.ols("y ~ x", {"x": [1, 2, 4], "y": [3, 1, 6], "n": [2, None, 3]}, frequency="n")
    assert fit.statistics.nobs == 5
    assert "no frequency in column 'n': 1" in " ".join(map(str, fit.notes))


def test_copies_are_named_once_and_are_no_sign_of_autocorrelation(table):
    outlying = table.clone()
    outlying[3, "y"], outlying[3, "n"] = 50, 2
    fit = bh.ols("y ~ x", outlying, frequency="n")
    assert "4 (×2)" in fit.check().summary(width=400)
    assert fit.to_dict()["residuals"]["durbin_watson"] < 1.3
    assert "autocorrelation" not in [note.code for note in fit.notes]
