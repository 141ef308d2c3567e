"""R's `step` and `leaps`; tests/reference/selection.R made the answers."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh

R = json.loads((Path(__file__).parents[1] / "reference" / "selection.json").read_text("utf-8"))
DATA = pl.DataFrame(R["data"], strict=False)
LEAPS = R["subsets"]
NUMBERS = "y ~ " + " + ".join(LEAPS["candidates"])


@pytest.mark.parametrize("case", R["steps"], ids=lambda c: f"{c['method']}-{c['criterion']}")
def test_the_path_is_that_of_step(case):
    weights = "w" if case["weighted"] else None
    found = bh.select(case["formula"], DATA, case["method"], case["criterion"], weights=weights)
    steps = found.steps.rows()
    theirs = [(step[0], set(step[2:].split(":"))) for step in case["steps"]]
    assert [("+" if s[0] == "add" else "-", set(s[1].split(":"))) for s in steps] == theirs
    assert_allclose([s[2] for s in steps], case["scores"][1:], rtol=1e-10)
    statistics = found.fit.statistics
    assert_allclose(statistics.sigma**2 * statistics.df_resid, case["rss"], rtol=1e-10)


def test_the_best_of_each_size_is_that_of_leaps():
    subsets = bh.select(NUMBERS, DATA, criterion="cp").subsets()[1:]
    assert [terms.split(" + ") for terms in subsets["terms"]] == LEAPS["terms"]
    assert_allclose(subsets["rss"], LEAPS["rss"], rtol=1e-10)
    assert_allclose(subsets["score"], LEAPS["cp"], rtol=1e-10)


@pytest.mark.parametrize(
    ("criterion", "theirs", "sign"), [("cp", "cp", 1), ("bic", "bic", 1), ("adj_r2", "adjr2", -1)]
)
def test_the_best_subset_is_that_of_leaps(criterion, theirs, sign):
    found = bh.select(NUMBERS, DATA, "best", criterion)
    size = np.argmin(sign * np.array(LEAPS[theirs]))
    assert found.selected == LEAPS["terms"][size]
    if criterion != "bic":
        assert_allclose(found.steps["score"][-1], LEAPS[theirs][size], rtol=1e-10)
