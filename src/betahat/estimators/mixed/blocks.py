"""Algebra on very many small matrices at once. The last axis of each array runs over the groups."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from betahat.numerics.arrays import Indices, Matrix

# A sparse or a dense matrix. Both have `@`, `*` and `.T`.
Operator = Any


def product(a: Matrix, b: Matrix) -> Matrix:
    found: Matrix = np.einsum("ij...,jk...->ik...", a, b)
    return found


def transposed(a: Matrix) -> Matrix:
    return a.swapaxes(0, 1)


def roots(a: Matrix) -> tuple[Matrix, Matrix]:
    """R with R'R = A, and S with S Z' an orthonormal basis of a group's Z, for A = Z'Z.

    Both have a row of zeros for a column that repeats earlier ones, as in a group of one row.
    """
    k = len(a)
    both = np.concatenate([a, repeated(np.eye(k), a.shape[-1])], axis=1)
    for j in range(k):
        is_new = both[j, j] > 1e-13 * a[j, j]
        both[j] *= is_new / np.sqrt(np.where(is_new, both[j, j], 1.0))
        both[j + 1 :] -= both[j, j + 1 : k, None] * both[j]
    return both[:, :k] * np.triu(np.ones((k, k)))[..., None], both[:, k:]


def inverses(a: Matrix) -> tuple[Matrix, float]:
    """Of positive definite matrices, with the sum of their log determinants."""
    a, log_determinant = a.copy(), 0.0
    for j in range(len(a)):
        pivot, column = a[j, j].copy(), a[:, j].copy()
        log_determinant += float(np.log(pivot).sum())
        a[:, j], a[j, j], column[j] = 0.0, 1.0, 0.0
        a[j] /= pivot
        a -= column[:, None] * a[j]
    return a, log_determinant


def placed(blocks: Matrix, places: Indices, shape: tuple[int, int]) -> Operator:
    """The sparse matrix with these blocks, each at its row and column among the blocks."""
    (k, m), (rows, columns) = blocks.shape[:2], places
    at = np.broadcast_arrays(
        rows * k + np.arange(k)[:, None, None], columns * m + np.arange(m)[:, None]
    )
    size = shape[0] * k, shape[1] * m
    return sparse.csr_array((blocks.ravel(), (at[0].flatten(), at[1].flatten())), size)


def block_diagonal(blocks: Matrix) -> Operator:
    k, size = len(blocks), len(blocks) * blocks.shape[-1]
    columns = np.repeat(np.arange(size, dtype=np.int32).reshape(-1, k), k, axis=0)
    starts = np.arange(0, size * k + 1, k, dtype=np.int32)
    return sparse.csr_array(
        (blocks.transpose(2, 0, 1).ravel(), columns.ravel(), starts), (size, size)
    )


def repeated(block: Matrix, count: int) -> Matrix:
    return np.broadcast_to(block[..., None], (*block.shape, count))


def times(blocks: Matrix, a: Operator) -> Operator:
    """`block_diagonal(blocks) @ a`. A single matrix stands for the same block in every group."""
    (size, width), k, is_dense = a.shape, len(blocks), not sparse.issparse(a)
    if is_dense and k == 1:
        return blocks[0].T * a
    if is_dense and size <= 1000:
        stacked = blocks if blocks.ndim == 2 else blocks.transpose(2, 0, 1)
        return (stacked @ a.reshape(-1, k, width)).reshape(a.shape)
    if is_dense and blocks.ndim == 2 and k * width <= 64:
        return (a.reshape(-1, k * width) @ np.kron(blocks.T, np.eye(width))).reshape(a.shape)
    blocks = repeated(blocks, size // k) if blocks.ndim == 2 else blocks
    return block_diagonal(blocks) @ a


def held_like(other: Operator, a: Operator) -> Operator:
    """Dense beside a dense `other`, unless it is so empty that it multiplies faster as it is."""
    is_full = sparse.issparse(a) and not sparse.issparse(other) and 30 * a.nnz > other.size
    return a.toarray() if is_full else a


def inner(a: Operator, b: Operator) -> float:
    """tr(A'B)."""
    if sparse.issparse(a) or sparse.issparse(b):
        return float((a * b).data.sum())
    return float(np.einsum("ij,ij->", a, b))


def connected_sets(pattern: Operator) -> list[Indices]:
    """The rows that a symmetric matrix ties together: for each size, an array with a set a row."""
    labels = connected_components(pattern, directed=False)[1]
    order = np.argsort(labels, kind="stable")
    sizes = np.bincount(labels)[labels[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]


def inverse_by_sets(a: Operator, sets: list[Indices]) -> tuple[Operator, float]:
    """Of a positive definite matrix, with its log determinant. A sparse one gives a sparse one."""
    if not sparse.issparse(a):
        root, failure = lapack.dpotrf(a)
        if failure:
            raise np.linalg.LinAlgError
        upper = lapack.dpotri(root)[0]
        return upper + np.triu(upper, 1).T, 2 * float(np.log(root.diagonal()).sum())
    parts, log_determinant = [], 0.0
    for members in sets:
        rows, columns = np.broadcast_arrays(members[:, :, None], members[:, None])
        blocks = a[rows.flatten(), columns.flatten()].reshape(rows.shape)
        log_determinant += float(np.linalg.slogdet(blocks)[1].sum())
        parts.append((np.linalg.inv(blocks).ravel(), rows.flatten(), columns.flatten()))
    values, *at = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_array((values, tuple(at)), a.shape), log_determinant
