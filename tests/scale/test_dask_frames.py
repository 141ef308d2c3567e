"""A Dask DataFrame is the pandas table that it would compute to."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scale.agreeing import assert_same

import betahat as bh
from betahat.errors import DataError


@pytest.fixture
def frame(table):
    frame = table.to_pandas().set_axis(np.arange(len(table)) * 10)
    return frame.assign(
        size=pd.Categorical(np.where(frame.w > 1, "large", "small"), ["small", "large"]),
        day=pd.Timestamp("2026-01-01") + pd.to_timedelta(frame.store, "D"),
        n=np.arange(len(frame)),
        busy=frame.store % 3 == 0,
        count=frame.store.astype("Int64").mask(frame.store == 3) ** 2,
        typed=frame.w.map("{:.4f}".format).mask(frame.store == 4, "NA"),
        id=frame.store + 2**60,
    )


def numbered(frame):
    """Notes name the rows of a Dask table by number, as its index may begin again in each part."""
    return frame.set_axis(np.arange(len(frame)) + 1)


def test_row_counts_on_through_the_partitions(client, frame):
    left_out = [2, len(frame) // 2, len(frame)]
    where = f"row() not in {tuple(left_out)}"
    found = bh.ols("y ~ x", dd.from_pandas(frame, npartitions=4), scheduler=client, where=where)
    expected = bh.ols("y ~ x", numbered(frame).drop(left_out))
    pd.testing.assert_frame_equal(found.coefficients, expected.coefficients)


def test_every_kind_of_column_and_the_index(client, frame):
    formula, options = "y ~ x + g + size + day + busy + count + typed", {"cluster": "id"}
    found = bh.ols(formula, dd.from_pandas(frame, npartitions=4), scheduler=client, **options)
    assert_same(found.to_dict(), bh.ols(formula, numbered(frame), **options).to_dict())
    expected = bh.ols(formula, frame, **options)
    pd.testing.assert_series_equal(found.residuals, expected.residuals, atol=1e-9)
    pd.testing.assert_frame_equal(found.coefficients, expected.coefficients)


def test_empty_partitions_and_categories_that_each_found_alone(client, frame):
    def prepared(table):
        table = table[(table.n < 200) | (table.n > 700)]
        return table.assign(g=table.g.astype("category"), store=table.store.astype("category"))

    spread = prepared(dd.from_pandas(frame, npartitions=5))
    found = bh.ols("y ~ g + store", spread, scheduler=client)
    assert_same(found.to_dict(), bh.ols("y ~ g + store", numbered(prepared(frame))).to_dict())


def test_rows_that_differ_each_time_are_computed_once(client, frame):
    def drawn(part):
        return part.sample(frac=0.5)

    fit = bh.ols("y ~ x", dd.from_pandas(frame, 3).map_partitions(drawn), scheduler=client)
    rows = frame.loc[fit.residuals.index]
    np.testing.assert_allclose(fit.coefficients.estimate[::-1], np.polyfit(rows.x, rows.y, 1))


def test_predictions_keep_the_index_and_can_be_written(client, frame, tmp_path):
    fit, spread = bh.ols("y ~ x + g + size", frame), dd.from_pandas(frame, npartitions=3)
    expected = fit.predict(frame)
    pd.testing.assert_frame_equal(fit.predict(spread, scheduler=client), expected)
    fit.forecast(spread, scheduler=client).write(tmp_path / "out.parquet")
    written = pl.read_parquet(tmp_path / "out.parquet")
    assert written.columns[: frame.shape[1]] == list(frame.columns)
    np.testing.assert_allclose(written["prediction"], expected.prediction)
    np.testing.assert_array_equal(written["x"], frame.x)


@pytest.mark.parametrize(
    ("column", "cell", "told"),
    [("typed", "many", r"row 1001.*many|many.*row 1001"), ("x", np.inf, "row 1001")],
)
def test_a_faulty_cell_is_named_by_its_row_in_the_whole(client, frame, column, cell, told):
    frame.loc[10_000, column] = cell
    with pytest.raises(DataError, match=told):
        bh.ols("y ~ x + typed", dd.from_pandas(frame, npartitions=4), scheduler=client)


def test_a_group_too_large_to_gather_is_fitted_where_its_rows_are(client, frame, monkeypatch):
    monkeypatch.setattr("betahat.analyses.groups.members._GATHERED_CELLS", 10)
    groups = bh.ols_by("y ~ x", dd.from_pandas(frame, npartitions=3), by="size", scheduler=client)
    expected = bh.ols("y ~ x", frame[frame["size"] == "large"])
    pd.testing.assert_series_equal(groups.fit("large").residuals, expected.residuals, atol=1e-9)


def test_no_rows(client, frame):
    spread = dd.from_pandas(frame, npartitions=2)
    with pytest.raises(DataError, match="no rows"):
        bh.ols("y ~ x + g", spread[spread.x > 99], scheduler=client)


def test_a_frequency_and_months_in_digits_over_partitions(client, table):
    months = np.resize([202011, 202012, 202101, 202102], len(table))
    frame = table.to_pandas().assign(n=np.arange(len(table)) % 4, month=np.sort(months))
    spread = dd.from_pandas(frame, npartitions=4)
    found = bh.ols("y ~ x + g + month", spread, frequency="n", scheduler=client)
    expected = bh.ols("y ~ x + g + month", frame.loc[frame.index.repeat(frame.n)])
    assert "periods" in [note.code for note in found.notes]
    pd.testing.assert_frame_equal(found.coefficients, expected.coefficients, rtol=1e-8)
