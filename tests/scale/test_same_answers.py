"""A cluster gives what this machine gives."""

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scale.agreeing import assert_same
from statsmodels.stats.stattools import durbin_watson

import betahat as bh
from betahat.results.figures.kinds import KINDS

FORMULA = "y ~ x + z + g"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(x, 3) + bs(z, df=5) + scale(w) * g", {}),
        (FORMULA, {"missing": "impute", "standardize": True}),
        (FORMULA, {"vcov": "HC3", "weights": "w", "where": "x > 0"}),
        ("y ~ x + I(x + 1e-7 * w) + I(2 * x) + C(store)", {}),
    ],
)
def test_a_fit_is_the_local_one(client, parts, formula, options):
    found = bh.ols(formula, parts, scheduler=client, **options)
    expected = bh.ols(formula, parts, **options)
    if "1e-7" in formula:
        # The coefficients of near twins magnify rounding; the fitted values do not.
        np.testing.assert_allclose(found.fitted, expected.fitted, atol=1e-7)
        assert found.statistics.df_resid == expected.statistics.df_resid
    else:
        assert_same(found.to_dict(), expected.to_dict())


@pytest.mark.parametrize("options", [{"cluster": "store"}, {"vcov": "HAC", "lags": 7}])
def test_what_reaches_across_parts_is_that_of_statsmodels(client, parts, table, options):
    rows = table.drop_nulls().to_pandas()
    kind, settings = "HAC", {"maxlags": 7, "use_correction": True}
    if "cluster" in options:
        kind, settings = "cluster", {"groups": rows["store"]}
    expected = smf.ols(FORMULA, rows).fit(cov_type=kind, cov_kwds=settings)
    fit = bh.ols(FORMULA, parts, scheduler=client, **options)
    terms = fit.coefficients["term"].to_list()
    assert "g[T.island]" in terms
    np.testing.assert_allclose(fit.coefficients["estimate"], expected.params[terms], rtol=1e-10)
    np.testing.assert_allclose(fit.coefficients["std_error"], expected.bse[terms], rtol=1e-10)
    assert fit.residual_statistics.durbin_watson == pytest.approx(
        durbin_watson(expected.resid), rel=1e-11
    )
    assert fit.rows_used.tolist() == table.with_row_index().drop_nulls()["index"].to_list()


def test_spans_of_a_file_know_their_lengths(client, table, tmp_path, large, monkeypatch):
    monkeypatch.setattr("betahat.data.formats.delimited.HEAD_BYTES", 12_000)
    monkeypatch.setattr("betahat.data.formats.delimited.BLOCK_BYTES", 12_000)
    monkeypatch.setattr("betahat.data.formats.delimited.SPAN_BYTES", 20_000)
    lines = table.write_csv().splitlines()
    lines[300:300] = ["", ""]
    path = tmp_path / "spans.csv"
    path.write_text("\n".join(["A title", *lines, "Source: a survey"]))
    fit = bh.ols(FORMULA, path, scheduler=client)
    sizes = [part.size for part in fit.model.rows.source.parts([])]
    assert len(sizes) > 2
    assert sum(sizes) == len(table)
    assert fit.rows_used.tolist() == table.with_row_index().drop_nulls()["index"].to_list()
    assert_same(fit.to_dict(), bh.ols(FORMULA, path).to_dict())


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "xlsx", "csv.gz", "cp949"])
def test_every_format_is_read_by_the_workers(client, table, tmp_path, large, suffix):
    table = table.with_columns(pl.col("g").replace({"east": "동쪽 지역", "west": "서쪽 지역"}))
    for number, part in enumerate(table.iter_slices(450)):
        path = tmp_path / f"{number}.{suffix}"
        if suffix == "cp949":
            path.write_text(part.write_csv(), encoding="cp949")
        elif suffix == "csv.gz":
            part.write_csv(path, compression="gzip")
        else:
            writers = {"parquet": part.write_parquet, "arrow": part.write_ipc}
            writers.get(suffix, part.write_excel)(path)
    found = bh.ols(FORMULA, tmp_path / "*", scheduler=client)
    expected = bh.ols(FORMULA, tmp_path / "*")
    assert_same(found.to_dict(), expected.to_dict())
    assert found.rows_used.tolist() == expected.rows_used.tolist()


def test_parts_of_unknown_length_are_counted(client, small_blocks):
    rows = np.arange(140_000)
    table = pl.DataFrame({"x": np.where(rows % 7, np.sin(rows), np.nan), "y": np.cos(rows)})
    for data in (table, small_blocks(table, 50_000)):
        fit = bh.ols("y ~ x", data, scheduler=client)
        np.testing.assert_array_equal(fit.rows_used, rows[rows % 7 > 0])


def test_predictions_come_in_the_order_of_the_rows(client, parts, tmp_path):
    fit = bh.ols(FORMULA, parts)
    expected = fit.predict(parts)
    assert_same(fit.predict(parts, scheduler=client).to_dicts(), expected.to_dicts())
    written = tmp_path / "out.csv"
    fit.forecast(parts, scheduler=client).write(written)
    assert_same(pl.read_csv(written)["prediction"].to_list(), expected["prediction"].to_list())


def test_plots_and_descriptions_are_the_local_ones(client, parts):
    found, expected = bh.ols(FORMULA, parts, scheduler=client), bh.ols(FORMULA, parts)
    for kind in KINDS:
        assert_same(found.figure(kind).panels, expected.figure(kind).panels, kind)
    assert_same(bh.describe(parts, scheduler=client).to_dict(), bh.describe(parts).to_dict())
