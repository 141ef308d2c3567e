"""The meat of clustered errors, in one way of clustering or in several at once."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from betahat.design.factors import Factor, Numbered
from betahat.numerics.arrays import Matrix
from betahat.numerics.grouped import grouped_sums
from betahat.numerics.linear import LinearPredictor
from betahat.numerics.matrix import TILE_CELLS

# An eigenvalue below zero by less than this share of the largest is rounding error.
_ROUNDING = 1e-12


def cluster_meat(
    ways: Sequence[Numbered], scores: Any, linear: LinearPredictor | None = None
) -> Matrix:
    """The sum of s s' over all pairs of `scores`' columns that share a cluster in any way.

    There is a column for each combination of clusters. Pairs that share several are counted once,
    by inclusion and exclusion (Cameron, Gelbach and Miller 2011). With `linear`, the scores are in
    its columns and may be sparse, and the meat is in its orthonormal coordinates.
    """
    meat: Matrix = (-1) ** (len(ways) + 1) * _gram(scores, linear)
    for count in range(1, len(ways)):
        for chosen in combinations(ways, count):
            factor, places = Factor.of(chosen)
            meat += (-1) ** (count + 1) * _gram(grouped_sums(places, len(factor), [scores]), linear)
    return meat


def _gram(scores: Any, linear: LinearPredictor | None) -> Any:
    if linear is None:
        return np.dot(scores, scores.T)
    # Sparse scores multiply faster as they are, but that would square the conditioning.
    (width, count), root = scores.shape, linear.root
    step = max(TILE_CELLS // width, width)
    pieces = (root.T @ scores[:, start : start + step] for start in range(0, count, step))
    return sum(np.dot(piece, piece.T) for piece in pieces)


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
