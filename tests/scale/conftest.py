import logging

import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="package")
def client():
    """A scheduler and two worker processes on loopback. It is nobody's default client."""
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="package")
def table():
    """Errors that follow one another, gaps, stores in every part and a level in the last alone."""
    random, n = np.random.default_rng(5), 1200
    x, z = random.normal(size=n) + np.linspace(0, 3, n), random.uniform(1, 9, size=n)
    g = random.choice(["east", "north", "west"], n).astype(object)
    g[-40::3] = "island"
    noise = np.convolve(random.normal(size=n + 2), [1, 0.6, 0.3], "valid")
    y = 3 + 2 * x - 0.2 * z**2 + (g == "west") + noise * (1 + z / 9)
    z[random.choice(n, 30, replace=False)] = np.nan
    g[random.choice(n - 40, 20, replace=False)] = None
    columns = {"y": y, "x": x, "z": z, "g": g.tolist(), "w": random.uniform(0.5, 2, n)}
    return pl.DataFrame({**columns, "store": random.integers(0, 25, n)}, nan_to_null=True)


@pytest.fixture
def large(monkeypatch):
    """Small files are treated as large ones are: never held in memory."""
    monkeypatch.setattr("betahat.data.formats.inputs.HELD_BYTES", 0)


@pytest.fixture
def parts(table, tmp_path, large):
    """The table as four CSV files of unequal length, one with no rows."""
    for number, (start, stop) in enumerate([(0, 500), (500, 500), (500, 830), (830, 1200)]):
        table[start:stop].write_csv(tmp_path / f"part-{number}.csv")
    return str(tmp_path / "part-*.csv")
