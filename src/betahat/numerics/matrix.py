"""A block of the design matrix, without ever building the dummy columns of a wide factor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from betahat.numerics.arrays import Indices, Matrix, Values, Vector

# Cells of one tile: enough that BLAS and not Python sets the pace, few enough for the cache.
TILE_CELLS = 1 << 20
# From here on a sparse product repays its import, at a third of the time of grouped sums.
_MANY_ROWS = 8192


@dataclass(frozen=True, eq=False)
class SparseColumns:
    """Columns of which each row touches at most one, as a factor's do.

    A row with slot s > 0 has its value (1 if `values` is None) in the column `at[s - 1]`.
    """

    at: Indices
    slots: Indices
    values: Vector | None = None

    def rows(self, rows: slice | Indices) -> Self:
        return type(self)(
            self.at, self.slots[rows], None if self.values is None else self.values[rows]
        )

    def scaled(self, vector: Vector) -> Vector:
        return vector if self.values is None else vector * self.values

    def entries(self) -> tuple[Indices, Vector]:
        """Each row's column and its value there, which is 0 in a row that touches none."""
        return self.at[self.slots - 1], self.scaled((self.slots > 0).astype(float))

    def sums(self, weights: Vector | None) -> Vector:
        """The sum of `weights` over the rows of each column."""
        return np.bincount(self.slots, weights, len(self.at) + 1)[1:].astype(float, copy=False)

    def crossed(self, rows: Matrix) -> Matrix:
        """These columns' products with those of `rows`, which has a row per row."""
        if len(rows) < _MANY_ROWS:
            sums = [self.sums(self.scaled(column)) for column in rows.T]
            return np.reshape(sums, (len(sums), len(self.at))).T
        from scipy.sparse import csc_array

        values = np.ones(len(rows)) if self.values is None else self.values
        parts, shape = (values, self.slots, np.arange(len(rows) + 1)), (len(self.at) + 1, len(rows))
        product: Matrix = csc_array(parts, shape) @ rows
        return product[1:]

    def spread(self, b: Matrix) -> Matrix:
        """For each row, the entry of `b` (along its last axis) that belongs to its column."""
        if len(self.slots) < len(self.at):
            return self.scaled(np.where(self.slots, b[..., self.at[self.slots - 1]], 0.0))
        padded = np.zeros((*b.shape[:-1], len(self.at) + 1))
        padded[..., 1:] = b[..., self.at]
        return self.scaled(padded.take(self.slots, axis=-1))


@dataclass(frozen=True, eq=False)
class Tile:
    """A few thousand rows Z, ready for BLAS. Rows run along the last axis of every array."""

    rows: slice
    width: int
    dense: Matrix
    at: Indices
    sparse: Sequence[SparseColumns]
    padded: Matrix | None = None
    """`dense` with zeros after it to a multiple of four, which BLAS squares up to twice as fast.

    It is ignored once `dense` has been replaced by another array.
    """

    def times(self, b: Matrix) -> Matrix:
        """Z b for a vector b, or one such product for each row of a matrix."""
        product = _dot(b[..., self.at], self.dense)
        for columns in self.sparse:
            product += columns.spread(b)
        return product

    def crossed(self, v: Matrix) -> Matrix:
        """Z'v for each row v of a matrix, as the rows of the result."""
        product = np.zeros((len(v), self.width))
        product[:, self.at] = _dot(v, self.dense.T)
        for columns in self.sparse:
            product[:, columns.at] = [columns.sums(columns.scaled(row)) for row in v]
        return product

    def quadratic(self, c: Matrix) -> Vector:
        """z'Cz for each row z, with C symmetric."""
        inner = np.dot(c[np.ix_(self.at, self.at)], self.dense)
        for columns in self.sparse:
            inner += columns.spread(2 * c[self.at])
        total: Vector = np.einsum("ij,ij->j", inner, self.dense)
        for i, a in enumerate(self.sparse):
            for b in self.sparse[: i + 1]:
                entries = c[a.at[a.slots - 1], b.at[b.slots - 1]] * ((a.slots > 0) & (b.slots > 0))
                total += a.scaled(b.scaled(entries if a is b else 2 * entries))
        return total

    def scale(self, factors: Vector) -> Self:
        """Each row times its factor. The dense part is scaled in place."""
        np.multiply(self.dense, factors, out=self.dense)
        return replace(self, sparse=[replace(s, values=s.scaled(factors)) for s in self.sparse])

    def take(self, rows: Indices) -> Self:
        sparse = [columns.rows(rows) for columns in self.sparse]
        return replace(self, dense=self.dense.take(rows, axis=1), sparse=sparse)

    def add_grouped(self, groups: Indices, sums: Matrix) -> None:
        """Add each row to the column of `sums` that its group names."""
        for at, column in zip(self.at, self.dense, strict=True):
            sums[at] += np.bincount(groups, column, sums.shape[1])
        for places, values in map(SparseColumns.entries, self.sparse):
            np.add.at(sums.reshape(-1), places * sums.shape[1] + groups, values)

    def to_sparse(self) -> Any:
        """Z' as SciPy's sparse matrix."""
        from scipy.sparse import csc_array

        entries = [*zip(self.at, self.dense, strict=True), *(s.entries() for s in self.sparse)]
        places, values = zip(*entries, strict=True)
        size, count = self.dense.shape[1], len(entries)
        parts = np.stack(values, 1).ravel(), np.stack(np.broadcast_arrays(*places), 1).ravel()
        return csc_array((*parts, np.arange(size + 1) * count), (self.width, size))

    def add_gram(self, gram: Matrix) -> None:
        """Add Z'Z. A factor's share of it is counts and grouped sums."""
        # np.dot, unlike @, lets other threads run when the product is this small.
        padded = self.padded
        if padded is None or padded.base is not self.dense.base:
            padded = self.dense
        square = np.dot(padded, padded.T)[: len(self.at), : len(self.at)]
        if not self.sparse:
            gram += square
            return
        gram[np.ix_(self.at, self.at)] += square
        rows = np.ascontiguousarray(self.dense.T)
        for i, a in enumerate(self.sparse):
            for b in self.sparse[: i + 1]:
                weights = b.values if a.values is None else b.scaled(a.values)
                if a.slots is b.slots or a is b:
                    diagonal = a.sums(weights)
                    gram[a.at, b.at] += diagonal
                    if a is not b:
                        gram[b.at, a.at] += diagonal
                else:
                    shape = len(a.at) + 1, len(b.at) + 1
                    table = np.bincount(a.slots * shape[1] + b.slots, weights, shape[0] * shape[1])
                    _add_both_sides(gram, a.at, b.at, table.reshape(shape)[1:, 1:])
            # Last, as `bincount` refuses a negative slot and SciPy does not look.
            _add_both_sides(gram, a.at, self.at, a.crossed(rows))


def _dot(rows: Matrix, matrix: Matrix) -> Matrix:
    """BLAS copies both sides of a matrix product first, which a few rows do not repay."""
    if rows.ndim == 2 and 1 < len(rows) < 4 and matrix.size > 1 << 14:
        return np.array([np.dot(row, matrix) for row in rows])
    product: Matrix = np.dot(rows, matrix)
    return product


def _add_both_sides(gram: Matrix, rows: Indices, columns: Indices, table: Values) -> None:
    gram[np.ix_(rows, columns)] += table
    gram[np.ix_(columns, rows)] += table.T


@dataclass(frozen=True, eq=False)
class BlockMatrix:
    """Rows of X, or of [X y]: the vectors `dense` are its columns `at`; `sparse` holds the rest.

    With `intercept`, column 0 is the constant 1.
    """

    size: int
    width: int
    dense: Sequence[Values]
    at: Indices
    sparse: Sequence[SparseColumns]
    intercept: bool
    weights: Vector | None = None

    def beside(self, column: Values) -> Self:
        """With one more column at the end."""
        at = np.concatenate((self.at, [self.width]))
        dense = [*self.dense, column]
        return type(self)(
            self.size, self.width + 1, dense, at, self.sparse, self.intercept, self.weights
        )

    def take(self, rows: Indices | slice) -> Self:
        held: Any = self.dense
        dense = held[:, rows] if isinstance(held, np.ndarray) else [c[rows] for c in held]
        return self._at(rows, dense)

    def gathered(self, rows: Indices) -> Self:
        """As `take`, with `dense` as one array, whose slices and tiles take one call each."""
        dense, cached = np.empty((len(self.dense), len(rows))), np.empty(self.size)
        for column, out in zip(self.dense, dense, strict=True):
            # Reading a column in order brings it into the cache sooner than picking from it does.
            cached[:] = column
            # With the default mode, NumPy would fill a buffer first.
            cached.take(rows, out=out, mode="clip")
        return self._at(rows, dense)

    def _at(self, rows: Indices | slice, dense: Any) -> Self:
        size = len(range(self.size)[rows] if isinstance(rows, slice) else rows)
        sparse = [columns.rows(rows) for columns in self.sparse]
        weights = None if self.weights is None else self.weights[rows]
        return type(self)(size, self.width, dense, self.at, sparse, self.intercept, weights)

    def tiles(self, shift: Vector | None = None, *, outputs: int = 0) -> Iterator[Tile]:
        """The rows less `shift`, which is 0 in sparse columns. Each tile overwrites the last.

        `outputs` is how many numbers the caller will make of each row, which shortens the tiles.
        """
        fitting = TILE_CELLS // max(len(self.dense), outputs, 1)
        length = max(2048 if outputs < 2048 else 512, min(1 << 15, 1 << fitting.bit_length() - 1))
        count, padded_count = len(self.dense), len(self.dense) + -len(self.dense) % 4
        buffer = np.empty(padded_count * min(length, self.size))
        # As NumPy scalars, these widen narrow columns before and not after the subtraction.
        offsets = np.zeros(len(self.at)) if shift is None else shift[self.at]
        for start in range(0, self.size, length):
            rows = slice(start, min(start + length, self.size))
            padded = buffer[: padded_count * (rows.stop - start)].reshape(-1, rows.stop - start)
            dense, padded[count:] = padded[:count], 0.0
            if isinstance(self.dense, np.ndarray):
                np.subtract(self.dense[:, rows], offsets[:, None], out=dense)
            else:
                for column, offset, out in zip(self.dense, offsets, dense, strict=True):
                    np.subtract(column[rows], offset, out=out)
            sparse = [columns.rows(rows) for columns in self.sparse]
            yield Tile(rows, self.width, dense, self.at, sparse, padded)

    def weighted_tiles(self, shift: Vector | None = None, *, outputs: int = 0) -> Iterator[Tile]:
        """As `tiles`, with each row multiplied by the root of its weight."""
        for tile in self.tiles(shift, outputs=outputs):
            yield tile if self.weights is None else tile.scale(np.sqrt(self.weights[tile.rows]))

    def times(self, b: Matrix, shift: Vector | None = None) -> Matrix:
        """(X - shift) b for a vector b, or one such product for each row of a matrix."""
        product = np.empty((*b.shape[:-1], self.size))
        for tile in self.tiles(shift, outputs=b[..., 0].size if b.size else 0):
            product[..., tile.rows] = tile.times(b)
        return product

    def to_array(self) -> Matrix:
        """The matrix written out, a row per row. Meant for a few rows."""
        array = np.zeros((self.size, self.width))
        for at, column in zip(self.at, self.dense, strict=True):
            array[:, at] = column
        for columns in self.sparse:
            rows = np.flatnonzero(columns.slots)
            array[rows, columns.at[columns.slots[rows] - 1]] = columns.scaled(np.ones(self.size))[
                rows
            ]
        return array
