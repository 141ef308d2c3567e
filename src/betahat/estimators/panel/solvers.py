"""Solving S x = b for a large, singular, positive semidefinite S: to full precision, or not at all.

A residual r is measured by r'r / `diagonal`, against the `squares` that the caller gives.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from betahat.estimators.panel.tables import Table, dense
from betahat.numerics.arrays import Matrix, Vector
from betahat.numerics.triangle import invert

Operator = Callable[[Matrix], Matrix]
# Columns b, and their `squares`.
Sides = tuple[Matrix, Vector]
# `None` if it did not converge.
Solver = Callable[[Sides], Matrix | None]

DENSE_LEVELS = 400
# The share of a column's length that a residual may have. Rounding in b can put a floor above the
# first, and then a residual that no longer falls is accepted up to the second.
TOLERANCE, _FLOOR = 1e-13, 1e-10


def conjugate_gradients(
    times: Operator, diagonal: Vector, scales: Vector, steps: int, sides: Sides
) -> Matrix | None:
    """With the diagonal preconditioner `scales`, for all columns side by side."""
    right, squares = sides
    x, best, direction = np.zeros((3, *right.shape))
    residual, least, previous = right.copy(), np.full(len(squares), np.inf), np.ones(len(squares))
    for _ in range(steps + 1):
        sizes = (1 / diagonal) @ residual**2
        np.copyto(best, x, where=sizes < least)
        least = np.minimum(least, sizes)
        has_turned = (least <= _FLOOR**2 * squares) & (sizes > 1e3 * least)
        if (done := (least <= TOLERANCE**2 * squares) | has_turned).all():
            return best  # type: ignore[no-any-return]
        scaled = residual * scales[:, None]
        current = np.where(done, 1.0, np.einsum("ij,ij->j", residual, scaled))
        direction = scaled + direction * np.where(done, 0.0, current / previous)
        image = times(direction)
        bend = np.einsum("ij,ij->j", direction, image)
        length = current / np.where(done | (bend <= 0), np.inf, bend)
        x += length * direction
        residual -= length * image
        previous = current
    return None


def refined(times: Operator, diagonal: Vector, inverse: Operator, sides: Sides) -> Matrix | None:
    """Iterative refinement with an `inverse` that is nearly exact."""
    right, squares = sides
    x, previous = inverse(right), np.full(len(squares), np.inf)
    for _ in range(60):
        residual = right - times(x)
        sizes = (1 / diagonal) @ residual**2
        if ((sizes <= TOLERANCE**2 * squares) | (sizes > previous / 2)).all():
            break
        x, previous = x + inverse(residual), np.minimum(sizes, previous)
    return x if (sizes <= _FLOOR**2 * squares).all() else None


def inverse_root(matrix: Table, diagonal: Vector) -> Matrix:
    """T, such that T T' is a generalized inverse."""
    scale = 1 / np.sqrt(diagonal)
    r, order, rank, _ = lapack.dpstrf(dense(matrix) * np.outer(scale, scale), tol=1e-12)
    root = np.zeros((len(scale), rank))
    root[order[:rank] - 1] = invert(np.triu(r[:rank, :rank]))
    return root * scale[:, None]


def sparse_inverse(matrix: Table, diagonal: Vector) -> Operator:
    """A ridge keeps redundant levels from giving pivots of 0. Refinement removes its bias."""
    from scipy.sparse.linalg import splu

    ridged = sparse.csc_array(matrix + sparse.diags_array(1e-12 * diagonal))
    options = {"SymmetricMode": True}
    solve: Operator = splu(ridged, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options=options).solve
    return solve


def factoring_work(matrix: Table) -> float:
    """Multiplications within the band that reordering leaves; a good ordering needs fewer.

    Levels that meet most others, as years do, go last and widen the band by one each.
    """
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    narrow = np.diff(matrix.indptr) <= 10 * np.sqrt(matrix.shape[0])
    inner = sparse.csr_array(matrix[narrow][:, narrow] + sparse.eye_array(narrow.sum()))
    wide = len(narrow) - inner.shape[0]
    if not inner.shape[0]:
        return float(wide**3 / 3)
    places = np.argsort(reverse_cuthill_mckee(inner, symmetric_mode=True))
    widths = places - np.minimum.reduceat(places[inner.indices], inner.indptr[:-1]) + float(wide)
    return float(widths @ widths + wide**3 / 3)
