"""Files that do not fit the reader's memory budget, and a cluster, beside those who load them."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import Race, Workload, close

import betahat as bh

PREDICTORS = [f"x{number}" for number in range(10)]
FORMULA = f"y ~ {' + '.join(PREDICTORS)}"


def table(rows: int, seed: int = 0) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, len(PREDICTORS)))
    return pl.DataFrame(x, PREDICTORS).with_columns(y=x.sum(axis=1) + random.normal(size=rows))


def slopes(data, **options):
    return bh.ols(FORMULA, data, **options).coefficients["estimate"].to_numpy()[1:]


def polars_ds(scan, path):
    import polars_ds as pds

    fitted = scan(path).select(pds.lin_reg(*PREDICTORS, target="y", add_bias=True)).collect()
    return fitted.item()[:-1]


def large_csv(folder: Path) -> Race:
    path = folder / "large.csv"
    with path.open("wb") as file:
        for seed in range(20):
            table(250_000, seed).write_csv(file, include_header=not seed, float_precision=6)
    return Race(partial(slopes, path), partial(polars_ds, pl.scan_csv, path), close)


def parquet_files(folder: Path) -> str:
    for seed in range(8):
        table(1_000_000, seed).write_parquet(folder / f"part-{seed}.parquet")
    return str(folder / "*.parquet")


def parquet_here(folder: Path) -> Race:
    files = parquet_files(folder)
    return Race(partial(slopes, files), partial(polars_ds, pl.scan_parquet, files), close)


def dask_lstsq(files: str):
    import dask.array as da
    import dask.dataframe as dd

    rows = dd.read_parquet(files).assign(one=1.0)[[*PREDICTORS, "one", "y"]]
    both = rows.to_dask_array(lengths=True)
    return da.linalg.lstsq(both[:, :-1], both[:, -1])[0].compute()[:-1]


def parquet_on_dask(folder: Path) -> Race:
    files = parquet_files(folder)
    return Race(partial(slopes, files, engine="dask"), partial(dask_lstsq, files), close)


WORKLOADS = [
    Workload("streamed CSV, 5M x 10", large_csv, "Polars + polars-ds", 1),
    Workload("streamed Parquet files, 8M x 10", parquet_here, "Polars + polars-ds"),
    Workload("Parquet files on a local cluster, 8M x 10", parquet_on_dask, "Dask lstsq"),
]
