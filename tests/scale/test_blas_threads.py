"""BLAS's own threads stall while another program keeps a core busy, so passes do without them."""

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import betahat as bh
from betahat.numerics.matrix import Tile


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_single_block_gets_one_thread_and_the_setting_is_restored(monkeypatch, family):
    seen, add_gram = set(), Tile.add_gram

    def watched(tile, gram):
        seen.update(blas_threads())
        add_gram(tile, gram)

    monkeypatch.setattr(Tile, "add_gram", watched)
    x = np.random.default_rng(0).normal(size=(10, 5000))
    table = {f"x{j}": column for j, column in enumerate(x)} | {"y": np.arange(5000) % 2}
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        bh.fit("y ~ .", table, family=family)
        assert (seen, blas_threads()) == ({1}, before)
