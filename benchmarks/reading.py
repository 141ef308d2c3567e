"""Reading files, beside Polars reading the same table."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import Race, Workload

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


def clean_csv(folder: Path) -> Race:
    path = folder / "clean.csv"
    numbers(1_000_000, 21).write_csv(path)
    return Race(partial(read, path), partial(pl.read_csv, path))


def decimal_commas(folder: Path) -> Race:
    path = folder / "commas.csv"
    numbers(1_000_000, 6).write_csv(path, separator=";", decimal_comma=True)
    return Race(partial(read, path), partial(pl.read_csv, path, separator=";", decimal_comma=True))


def cp949(rows: int, folder: Path) -> Race:
    path = folder / f"cp949-{rows}.csv"
    path.write_bytes(korean(rows).write_csv().encode("cp949"))
    return Race(partial(read, path), partial(pl.read_csv, path, encoding="cp949"))


def workbook(rows: int, folder: Path) -> Race:
    path = folder / f"workbook-{rows}.xlsx"
    korean(rows).write_excel(path)
    return Race(partial(read, path), partial(pl.read_excel, path))


WORKLOADS = [
    Workload("read a clean CSV, 1M x 21", clean_csv, "Polars", 1 / 1.2),
    Workload("read decimal commas, 1M x 6", decimal_commas, "Polars"),
    Workload("read CP949, 100,000 x 7", partial(cp949, 100_000), "Polars"),
    Workload("read CP949, 1M x 7", partial(cp949, 1_000_000), "Polars"),
    Workload("read a workbook, 10,000 x 7", partial(workbook, 10_000), "Polars"),
    Workload("read a workbook, 100,000 x 7", partial(workbook, 100_000), "Polars"),
]
