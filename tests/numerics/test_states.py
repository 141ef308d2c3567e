from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from betahat.numerics.matrix import BlockMatrix, SparseColumns
from betahat.numerics.triangle import keeping_columns
from betahat.passes import quantiles as module
from betahat.passes.states import merge


@pytest.mark.parametrize("budget", [1 << 22, 1])
@given(seed=st.integers(0, 999), blocks=st.integers(1, 9))
def test_quantiles_are_exact_however_little_is_kept(monkeypatch, budget, seed, blocks):
    monkeypatch.setattr(module, "_BUDGET", budget)
    monkeypatch.setattr(module, "_LEAST_ROOM", 8)
    rng = np.random.default_rng(seed)
    columns = [
        rng.normal(size=301),
        rng.integers(0, 4, 500),
        np.sort(rng.exponential(size=77)),
        np.zeros(0),
    ]
    pieces = list(zip(*(np.array_split(column, blocks) for column in columns), strict=True))
    shares = [0, 0.25, 0.5, 0.9, 1]
    found = module.quantiles(lambda work: reduce(merge, map(work, pieces)), [shares] * 4)
    assert_allclose(found[:3], [np.quantile(column, shares) for column in columns[:3]], rtol=1e-14)
    assert np.isnan(found[3]).all()


def test_sparse_columns_act_as_the_dummies_that_they_stand_for():
    rng = np.random.default_rng(0)
    n, slots = 50, rng.integers(0, 4, 50)
    sparse = [
        SparseColumns(np.array([1, 2, 3]), slots),
        SparseColumns(np.array([4, 6, 8]), slots, rng.normal(size=n)),
        SparseColumns(np.array([5, 7]), rng.integers(0, 3, n), rng.normal(size=n)),
    ]
    block = BlockMatrix(n, 10, [np.ones(n), rng.normal(size=n)], np.array([0, 9]), sparse, True)
    x, (tile,) = block.to_array(), block.tiles()
    assert_allclose(x[:, 1:4], np.eye(4)[slots][:, 1:])
    b, v, gram = rng.normal(size=(3, 10)), rng.normal(size=(2, n)), np.zeros((10, 10))
    tile.add_gram(gram)
    assert_allclose(gram, x.T @ x, atol=1e-13)
    assert_allclose(tile.times(b), b @ x.T, atol=1e-13)
    assert_allclose(tile.crossed(v), v @ x, atol=1e-13)
    assert_allclose(tile.quadratic(b.T @ b), ((b @ x.T) ** 2).sum(axis=0), atol=1e-12)


@given(seed=st.integers(0, 999))
def test_the_triangle_of_some_columns_is_their_cholesky_factor(seed):
    x = np.random.default_rng(seed).normal(size=(30, 6))
    kept = np.arange(6) != seed % 6
    found = keeping_columns(np.linalg.qr(x, mode="r"), kept)
    assert_allclose(found, np.linalg.cholesky(x[:, kept].T @ x[:, kept]).T, atol=1e-12)
