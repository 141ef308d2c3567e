"""Reading files, beside Polars reading the same table."""

import gzip
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from harness import Race, Workload, close

import betahat as bh
from betahat.data.sources import open_source


def read(path: Path) -> int:
    """Everything before the first sum: the layout, the ragged check, kinds and cells."""
    source = open_source(path)
    source.expect(source.names)
    parts = source.parts([source.column(name) for name in source.names])
    return sum(block.size for part in parts for block in part.blocks())


def numbers(rows: int, columns: int) -> pl.DataFrame:
    return pl.DataFrame(np.random.default_rng(0).normal(size=(rows, columns)).round(14))


def korean(rows: int) -> pl.DataFrame:
    regions = np.random.default_rng(1).choice(["서울", "부산", "대구 중구"], rows)
    return numbers(rows, 6).with_columns(pl.Series("지역", regions))


def clean_csv(rows: int, columns: int, folder: Path) -> Race:
    path = folder / "clean.csv"
    numbers(rows, columns).write_csv(path)
    return Race(partial(read, path), partial(pl.read_csv, path))


def decimal_commas(folder: Path) -> Race:
    path = folder / "commas.csv"
    numbers(1_000_000, 6).write_csv(path, separator=";", decimal_comma=True)
    return Race(partial(read, path), partial(pl.read_csv, path, separator=";", decimal_comma=True))


def cp949(rows: int, folder: Path) -> Race:
    path = folder / f"cp949-{rows}.csv"
    path.write_bytes(korean(rows).write_csv().encode("cp949"))
    return Race(partial(read, path), partial(pl.read_csv, path, encoding="cp949"))


def gzipped(folder: Path) -> Race:
    path = folder / "packed.csv.gz"
    path.write_bytes(gzip.compress(korean(500_000).write_csv().encode(), 4))
    return Race(partial(read, path), partial(pl.read_csv, path))


def ledger(folder: Path) -> Race:
    """Polars is told which columns hold dates, categories and amounts, and how they are written."""
    random, rows, path = np.random.default_rng(0), 500_000, folder / "ledger.csv"
    korean(rows).select(pl.nth(0, 1).round(2), "지역").with_columns(
        day=np.datetime64("2019-01-01") + random.integers(0, 1500, rows),
        amount=pl.Series([f"{value:,.0f}원" for value in random.lognormal(10, 1, rows)]),
    ).write_csv(path)
    types = {"day": pl.Date, "지역": pl.Categorical}
    amount = pl.col("amount").str.replace_all("[,원]", "").cast(pl.Float64)
    return Race(
        partial(read, path), lambda: pl.read_csv(path, schema_overrides=types).with_columns(amount)
    )


def spss_survey(folder: Path) -> Race:
    import pandas as pd
    import pyreadstat
    import statsmodels.formula.api as smf

    answers = np.random.default_rng(0).integers(1, 6, (15_000, 600))
    table, path = pd.DataFrame(answers, dtype=float).add_prefix("q"), folder / "survey.sav"
    labels = {name: dict(enumerate("abcde", 1)) for name in table}
    pyreadstat.write_sav(table, path, row_compress=True, variable_value_labels=labels)
    formula = "q1 ~ q200 + q400"
    return Race(
        lambda: bh.ols(formula, path, codes="q*").coefficients["std_error"],
        lambda: smf.ols(formula, pyreadstat.read_sav(path)[0]).fit().bse,
        close,
    )


def identifier(folder: Path) -> Race:
    path = folder / "customers.csv"
    names = [f"C-{number:07x}" for number in np.random.default_rng(0).permutation(1_000_000)]
    numbers(1_000_000, 2).with_columns(id=pl.Series(names)).write_csv(path)

    def refuse() -> None:
        with pytest.raises(bh.BetahatError, match="levels"):
            bh.ols("column_0 ~ .", path)

    return Race(refuse)


def predictions_to_parquet(folder: Path) -> Race:
    path, demo = folder / "new.csv", bh.demo_data()
    demo.sample(2_000_000, with_replacement=True, seed=0).write_csv(path)
    fit = bh.ols("count ~ temperature + C(hour) + district", demo, case="merge")
    return Race(lambda: fit.forecast(path).write(folder / "predictions.parquet"))


def workbook(rows: int, folder: Path) -> Race:
    path = folder / f"workbook-{rows}.xlsx"
    korean(rows).write_excel(path)
    return Race(partial(read, path), partial(pl.read_excel, path))


WORKLOADS = [
    Workload("read a clean CSV, 1M x 21", partial(clean_csv, 1_000_000, 21), "Polars", 1 / 1.2),
    Workload("read a short CSV, 1000 x 11", partial(clean_csv, 1000, 11), "Polars"),
    Workload("read a gzipped CSV, 500,000 x 7", gzipped, "Polars"),
    Workload("read decimal commas, 1M x 6", decimal_commas, "Polars", 0.8),
    Workload("read CP949, 100,000 x 7", partial(cp949, 100_000), "Polars", 0.8),
    Workload("read CP949, 1M x 7", partial(cp949, 1_000_000), "Polars", 0.8),
    Workload("read a workbook, 10,000 x 7", partial(workbook, 10_000), "Polars", 0.8),
    Workload("read a workbook, 100,000 x 7", partial(workbook, 100_000), "Polars", 0.8),
    Workload("read dates, categories and amounts, 500,000 x 5", ledger, "Polars"),
    Workload("SPSS file of 15,000 x 600 to coefficients", spss_survey, "pyreadstat + statsmodels"),
    Workload("refuse an identifier in a CSV, 1M rows", identifier),
    Workload("predictions from CSV to Parquet, 2M rows", predictions_to_parquet),
]
