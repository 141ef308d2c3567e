"""The cross-table of two factors' weights, which is dense or sparse."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from betahat.numerics.arrays import Indices, Matrix, Vector

Table = Any


def plus_diagonal(table: Table, values: Vector) -> Table:
    return table + (sparse.diags_array if sparse.issparse(table) else np.diag)(values)


def dense(table: Table) -> Matrix:
    matrix: Matrix = table.toarray() if sparse.issparse(table) else table
    return matrix


def cross_table(a: Indices, b: Indices, shape: tuple[int, int], weights: Vector) -> Table:
    if shape[0] * shape[1] <= 4 * len(a) + 20_000:
        return np.bincount(a * shape[1] + b, weights, shape[0] * shape[1]).reshape(shape)
    lines = sparse.coo_array((weights, (a.astype(np.int32), b.astype(np.int32))), shape=shape)
    # Adding up the lines of equal cells takes a sort, which is spared where it would gain little.
    lines.has_canonical_format = True
    table = lines.tocsr()
    count = (sample := table[:: shape[0] // 512 + 1]).nnz
    sample.sum_duplicates()
    if sample.nnz < 0.9 * count or np.diff(table.indptr).max() > 1000:
        table.sum_duplicates()
    return table


def divided_rows(table: Table, by: Vector) -> Table:
    if not sparse.issparse(table):
        return table / by[:, None]
    shares = table.data / np.repeat(by, np.diff(table.indptr))
    return sparse.csr_array((shares, table.indices.copy(), table.indptr.copy()), table.shape)


def connected(table: Table) -> Indices:
    """A label for each column, shared by those that a chain of rows joins."""
    rows, columns = table.shape
    if not sparse.issparse(table) and table[:: rows // 64 + 1].all(axis=1).any():
        return np.zeros(columns, dtype=np.intp)
    table = sparse.csr_array(table)
    # Where a quarter of the rows connect all columns, the others cannot change that.
    for count in (rows // 4, rows) if table.nnz > 16 * columns > 1000 else (rows,):
        end = table.indptr[count]
        starts = np.append(np.zeros(columns, dtype=table.indptr.dtype), table.indptr[: count + 1])
        edges = np.ones(end), table.indices[:end].copy(), starts
        graph = sparse.csr_array(edges, shape=(columns + count,) * 2)
        labels: Indices = connected_components(graph, directed=False)[1][:columns]
        if not labels.any():
            break
    return labels
