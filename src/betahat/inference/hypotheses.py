"""Sets of linear hypotheses as subspaces of the coordinates in which the design is orthonormal."""

import numpy as np
from scipy.linalg import qr, solve_triangular

from betahat.numerics.arrays import Indices, Matrix


def dependencies(rows: Matrix, tolerance: float) -> tuple[Indices, Indices, Matrix]:
    """Independent rows, the other rows, and the weights that make each of those from these.

    A row repeats others that give it to within `tolerance` of its length.
    """
    used = rows[:, rows.any(axis=0)]
    live = np.flatnonzero(used.any(axis=1))
    if not len(live):
        return live, np.arange(len(rows)), np.zeros((len(rows), 0))
    # Neither the units of a row nor those of a column may decide what counts as a repeat.
    sizes = np.abs(used[live]).max(axis=1)
    even = used[live] / sizes[:, None]
    even /= np.abs(even).max(axis=0)
    sizes *= (again := np.abs(even).max(axis=1))
    r, order = qr((even / again[:, None]).T, mode="r", pivoting=True)
    rank = int((np.abs(r.diagonal()) > tolerance * abs(r[0, 0])).sum())
    first, rest = order[:rank], order[rank:]
    shares = solve_triangular(r[:rank, :rank], r[:rank, rank:]).T
    shares[np.abs(shares) < 1e-14] = 0.0
    weights = np.zeros((len(rows), rank))
    weights[live[rest]] = shares * sizes[rest, None] / sizes[first]
    others = np.setdiff1d(np.arange(len(rows)), live[first])
    return live[first], others, weights[others]


def estimable_part(directions: Matrix, overlaps: Matrix) -> Matrix:
    """The combinations of `directions` that cancel their `overlaps` with the null space."""
    first, others, weights = dependencies(overlaps, 1e-9)
    part: Matrix = directions[others] - weights @ directions[first]
    return part


def orthonormal(directions: Matrix) -> Matrix:
    """Orthonormal rows, of which the first few always span what the first few `directions` do."""
    basis: Matrix = np.linalg.qr(directions.T)[0].T
    return basis


def completed(directions: Matrix) -> Matrix:
    """As `orthonormal`, followed by rows for all that is orthogonal to the `directions`."""
    basis: Matrix = np.linalg.qr(directions.T, mode="complete")[0].T
    return basis
