"""The meat of clustered errors, in one way of clustering or in several at once."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from betahat.design.factors import Factor, Numbered
from betahat.numerics.arrays import Matrix
from betahat.numerics.linear import LinearPredictor

# An eigenvalue below zero by less than this share of the largest is rounding error.
_ROUNDING = 1e-12


def cluster_meat(ways: Sequence[Numbered], scores: Matrix) -> Matrix:
    """The sum of s s' over all pairs of `scores`' columns that share a cluster in any way.

    There is a column for each combination of clusters. Pairs that share several are counted once,
    by inclusion and exclusion (Cameron, Gelbach and Miller 2011).
    """
    meat: Matrix = (-1) ** (len(ways) + 1) * np.dot(scores, scores.T)
    for count in range(1, len(ways)):
        for chosen in combinations(ways, count):
            _, places = Factor.of(chosen)
            sums = np.array([np.bincount(places, row) for row in scores])
            meat += (-1) ** (count + 1) * np.dot(sums, sums.T)
    return meat


def without_negative_variances(meat: Matrix, linear: LinearPredictor) -> Matrix | None:
    """The meat with the covariance's negative eigenvalues at 0, as in fixest; `None` without any.

    They are counted in the meat, which has as many and does not depend on the columns' units.
    """
    values = np.linalg.eigvalsh(meat)
    if not (negative := np.count_nonzero(values < -_ROUNDING * values[-1])):
        return None
    root = linear.unshifted_root[linear.kept]
    # With the largest variances first, LAPACK keeps the digits of the smallest.
    root = root[np.argsort(-np.vecdot(root, root))]
    values, vectors = np.linalg.eigh(root @ meat @ root.T)
    lacking = np.linalg.solve(root, vectors[:, :negative] * np.abs(values[:negative]) ** 0.5)
    mended: Matrix = meat + lacking @ lacking.T
    return mended
