"""Cholesky's decomposition of cross-products that hold a wide factor's diagonal block."""

import numpy as np
from scipy.linalg import lapack

from betahat.numerics.arrays import Matrix

# A narrower block is left to LAPACK.
_NARROWEST = 500
_COLUMNS_AT_ONCE = 48


def diagonal_block(gram: Matrix) -> slice | None:
    """Consecutive columns that share no row, if they are most of all, and few come before them."""
    if len(gram) < _NARROWEST:
        return None
    ends = np.flatnonzero(np.concatenate([[1], gram.diagonal(1), [1]]))
    start, stop = ends[np.diff(ends).argmax() :][:2].tolist()
    # Neighbours that share no row may still belong to two factors.
    is_alone = (gram[start:stop, start:stop] != 0).argmax(axis=1) == np.arange(stop - start)
    width = int(np.append(is_alone, False).argmin())
    is_wide = width >= max(_NARROWEST, 8 * start, 0.8 * len(gram))
    return slice(start, start + width) if is_wide else None


def cholesky_around(gram: Matrix, block: slice) -> tuple[Matrix, Matrix]:
    """R and its inverse, in a time that grows with the square of the block's width, not its cube.

    With k columns before the block, a column of R in it is v u above the diagonal, where u is its
    first k entries. The sums that `v` and `p` = R^-1 v carry along are those of the usual steps.
    """
    k, stop = block.start, block.stop
    r, inverse = np.zeros(gram.shape, order="F"), np.zeros(gram.shape, order="F")

    def finish(own: slice) -> None:
        above = r[: own.start, own]
        # NumPy's own routines, as taking turns with SciPy's threads costs ten times the work.
        r[own, own] = np.linalg.cholesky(gram[own, own] - above.T @ above, upper=True)
        inverse[own, own] = np.linalg.inv(r[own, own])

    v, p, u = np.eye(stop, k), np.zeros((stop, k)), gram[:k, :stop].copy()
    if k:
        finish(slice(0, k))
        p[:k], u[:] = inverse[:k, :k], np.linalg.solve(r[:k, :k].T, u)
    for i in range(k, stop, _COLUMNS_AT_ONCE):
        own = slice(i, j := min(i + _COLUMNS_AT_ONCE, stop))
        np.matmul(u[:, own].T, v[:i].T, out=r.T[own, :i])
        finish(own)
        np.matmul(-(u[:, own] @ inverse[own, own]).T, p[:i].T, out=inverse.T[own, :i])
        v[own] = -np.linalg.solve(r[own, own].T, r[:i, own].T @ v[:i])
        p[:j] += inverse[:j, own] @ v[own]
    if stop < len(gram):
        # Given whole columns, LAPACK works on their upper square without a copy of it.
        r[:stop, stop:] = lapack.dtrtrs(r[:, :stop], gram[:stop, stop:], trans=1)[0]
        finish(slice(stop, None))
        inverse[:stop, stop:] = -lapack.dtrtrs(
            r[:, :stop], r[:stop, stop:] @ inverse[stop:, stop:]
        )[0]
    return r, inverse
