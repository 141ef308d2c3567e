import json
from pathlib import Path

import polars as pl
import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def table():
    return pl.read_csv(HERE / "table.csv")


@pytest.fixture(scope="session")
def r():
    """What reference.R wrote."""
    return json.loads((HERE / "reference.json").read_text(encoding="utf-8"))
