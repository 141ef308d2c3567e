"""Which columns repeat earlier ones, to within the rounding of the user's own numbers."""

import numpy as np
from scipy.linalg import lapack

from betahat.numerics.arrays import Mask, Matrix, Vector
from betahat.numerics.triangle import Triangle, unshifted_lengths

# How far, as a share of its length, a column may be moved and still be the user's column.
DOUBLE_TOLERANCE = 1e-13
SINGLE_TOLERANCE = 1e-7


def independent_columns(triangle: Triangle, alias_tolerance: Vector) -> Mask:
    """Keep each column of X unless the kept ones give it to within the tolerance.

    That is the smallest singular value of the unshifted unit columns against the tolerance.
    R's diagonal cannot tell: profit = revenue - cost leaves as much there as a real tenth power.
    """
    lengths = unshifted_lengths(triangle.r, triangle.shift)[:-1]
    kept = np.ones(len(lengths), dtype=bool)
    if (np.abs(triangle.r.diagonal()[:-1]) > 1e-2 * lengths).all():
        return kept
    r = triangle.unshifted()[:-1, :-1]
    slack = alias_tolerance * lengths
    done = np.zeros(r.shape, order="F")
    rank = 0
    for j in range(len(r)):
        remainder = float(np.linalg.norm(r[rank : j + 1, j]))
        if remainder <= 1e-2 * lengths[j]:
            # Given whole columns, LAPACK works on their upper square without a copy of it.
            sum_of = lapack.dtrtrs(done[:, :rank], r[:rank, j])[0] if rank else r[:0, j]
            if remainder <= np.hypot(slack[j], np.linalg.norm(sum_of * slack[:j][kept[:j]])):
                kept[j] = False
                continue
        if j > rank:
            _reflect(r[rank : j + 1, j:])
        done[: rank + 1, rank] = r[: rank + 1, j]
        rank += 1
    return kept


def _reflect(block: Matrix) -> None:
    """Householder's reflection, in place, that gathers the first column into its first row."""
    v = block[:, 0].copy()
    v[0] += np.copysign(np.linalg.norm(v), v[0])
    v /= np.linalg.norm(v)
    block -= np.outer(2 * v, v @ block)
