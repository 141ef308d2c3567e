from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.nonparametric.smoothers_lowess import lowess

from betahat.numerics.smoothing import Trend
from betahat.numerics.thinning import Cloud, highest

RANDOM = np.random.default_rng(0)
N = 30_000
X = {
    "normal": RANDOM.normal(size=N),
    "ties": RANDOM.integers(0, 24, N).astype(float),
    "sorted": np.arange(N, dtype=float),
    "unix seconds": 1.7e9 + RANDOM.uniform(0, 60, N),
}
Y = RANDOM.standard_t(3, size=N)


def blocks(size):
    return np.split(np.arange(N), range(size, N, size))


@pytest.mark.parametrize("name", X)
@pytest.mark.parametrize("count", [1, 7, 500, 2 * N])
def test_highest_is_a_stable_sort_that_skips_gaps(name, count):
    values = X[name].copy()
    values[::11] = np.nan
    order = np.argsort(-values, kind="stable")
    assert_array_equal(highest(values, count), order[~np.isnan(values[order])][:count])


@pytest.mark.parametrize("name", X)
@pytest.mark.parametrize("size", [137, 900, 8192])
def test_a_cloud_does_not_depend_on_the_blocks(name, size):
    x = X[name]
    whole = Cloud.of(np.arange(N), x, Y, np.abs(Y), most=1000)
    parts = [Cloud.of(rows, x[rows], Y[rows], np.abs(Y[rows]), most=1000) for rows in blocks(size)]
    merged = reduce(Cloud.merge, reversed(parts))
    assert_array_equal(merged.positions, whole.positions)
    assert_array_equal(merged.y, Y[whole.positions])
    assert merged.count == N
    assert 800 < len(merged.x) <= 1000


def test_a_cloud_keeps_the_extremes_and_samples_a_cycle_evenly():
    x, score = np.arange(N) % 24.0, np.zeros(N)
    score[12_345] = 1
    cloud = Cloud.of(np.arange(N), x, Y, score)
    assert {Y.argmin(), Y.argmax(), 12_345} <= set(cloud.positions)
    assert np.bincount(cloud.x.astype(int)).min() > 0.8 * len(cloud.x) / 24


def test_a_cloud_leaves_no_gap_between_its_extremes_and_its_sample():
    ranks = np.random.default_rng(1).permutation(1_000_000) + 1.0
    kept = np.sort(Cloud.of(np.arange(len(ranks)), np.zeros(len(ranks)), ranks).y)
    assert (kept[1:] / kept[:-1]).max() <= 2


def test_a_small_cloud_is_whole():
    cloud = Cloud.of(np.arange(50), X["normal"][:50], Y[:50])
    assert_array_equal(cloud.y, Y[:50])
    assert not cloud.is_thinned


@pytest.mark.parametrize("name", X)
def test_a_trend_follows_a_line_exactly_whatever_the_blocks(name):
    x = X[name]
    y, weights = 3 - 2 * (x - x[0]), np.abs(Y)
    parts = [Trend.of(x[rows], y[rows], weights[rows]) for rows in blocks(1000)]
    at, height = reduce(Trend.merge, parts).curve()
    # Sums of Unix times are rounded to about a millionth.
    assert_allclose(height, 3 - 2 * (at - x[0]), atol=1e-5)
    assert_allclose(at, Trend.of(x, y, weights).curve()[0], rtol=1e-9)


def test_a_trend_is_lowess():
    x = X["normal"][:2000]
    y = np.sin(2 * x) + Y[:2000] / 4
    at, height = Trend.of(x, y).curve(span=0.3)
    # Binning moves a row by a thousandth of the range at most.
    assert_allclose(height, lowess(y, x, frac=0.3, it=0, xvals=at), atol=2e-3)


def test_a_trend_of_two_values_joins_their_means_and_skips_gaps():
    x, y = np.array([0, 0, 1, 1, 1.0]), np.array([1, 3, 5, 9, np.nan])
    assert_allclose(Trend.of(x, y).merge(Trend.of(x[:0], y[:0])).curve(), [[0, 1], [2, 7]])
