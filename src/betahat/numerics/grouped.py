"""Sums by group of a matrix that has a column per row, and is NumPy's or sparse."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from betahat.numerics.arrays import Indices


def is_sparse(matrix: Any) -> bool:
    """Without importing SciPy's sparse matrices to find out."""
    return hasattr(matrix, "nnz")


def grouped_sums(groups: Indices, count: int, pieces: Sequence[Any]) -> Any:
    """The columns of the pieces, side by side, summed by their group. Sparse if any piece is."""
    if not any(map(is_sparse, pieces)):
        sums = np.empty((len(pieces[0]), count))
        for total, own in zip(sums, zip(*pieces, strict=True), strict=True):
            total[:] = np.bincount(groups, np.concatenate(own), count)
        return sums
    from scipy.sparse import csc_array, hstack

    size = len(groups)
    members = csc_array((np.ones(size), (np.arange(size), groups)), (size, count))
    return hstack([csc_array(piece) for piece in pieces], "csc") @ members
