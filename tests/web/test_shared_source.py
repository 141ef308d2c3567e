"""A file too large for memory serves many requests at once, with the answers of the file itself."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.data.files import cache
from betahat.data.files.opening import open_file
from betahat.web.recent import Recent

FORMULAS = ["y ~ x", "y ~ g + flag", "y ~ C(code) + x + day", "y ~ code + g * x", "x ~ C(g)"]


@pytest.fixture
def path(tmp_path):
    random, n = np.random.default_rng(1), 2500
    x = random.normal(size=n)
    table = {
        "y": x + random.normal(size=n),
        "x": ["NA" if i % 97 == 0 else str(value) for i, value in enumerate(x)],
        "g": random.choice(["서울", "b", ""], n).tolist(),
        "flag": random.random(n) < 0.5,
        "code": random.choice(["01", "2", "10"], n).tolist(),
        "day": [f"2025-03-{1 + i % 28:02}" for i in range(n)],
        "size": [0 if i == 2100 else 1 + i for i in range(n)],
    }
    path = tmp_path / "table.csv"
    path.write_bytes(("Title\n\n" + pl.DataFrame(table).write_csv()).encode("cp949"))
    return path


@pytest.fixture
def too_large(monkeypatch):
    monkeypatch.setattr(cache, "KEPT_BYTES", 0)


def test_fits_at_once_equal_those_of_the_file(path, too_large):
    source = open_file(path)
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda formula: bh.ols(formula, source).to_dict(), FORMULAS))
    for formula, found in zip(FORMULAS, fits, strict=True):
        expected = bh.ols(formula, path).to_dict()
        assert (found["notes"], found["rows"]) == (expected["notes"], expected["rows"])
        for row, wanted in zip(found["coefficients"], expected["coefficients"], strict=True):
            assert row.pop("term") == wanted.pop("term")
            assert row == pytest.approx(wanted, rel=1e-9)


def test_an_error_names_the_line_of_the_file(path, too_large):
    with pytest.raises(bh.BetahatError, match="line 2104"):
        bh.ols("y ~ log(size)", open_file(path))


def test_what_is_remembered_is_bounded_by_count_and_weight():
    recent, made = Recent(3, 10, len), []
    for key in ["a", "b", "a", "c", "d", "a", "b", "heavy key", "heavy key", "a"]:
        assert recent.get(key, lambda key=key: made.append(key) or key) == key
    assert made == ["a", "b", "c", "d", "b", "heavy key", "a"]
