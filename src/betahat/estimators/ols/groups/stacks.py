"""Groups of like size stacked, so that one call of NumPy does the same algebra for all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from betahat.numerics.arrays import Indices, Matrix, Values, Vector

# Cells of one stack: few enough to stay in the cache between its steps.
_STACK_CELLS = 1 << 17


@dataclass(frozen=True, eq=False)
class Stack:
    """`values` has an axis for the `groups`, one for the columns and one for the rows.

    A short group is padded with copies of its last row, whose `roots` of the weight are 0.
    """

    groups: Indices
    rows: Indices
    values: Matrix
    roots: Matrix

    def about(self, shift: Matrix) -> Matrix:
        """The values less each group's shift, times the roots. They are changed in place."""
        np.subtract(self.values, shift[:, :, None], out=self.values)
        return np.multiply(self.values, self.roots[:, None], out=self.values)


def stacks(
    columns: Sequence[Values], weights: Vector | None, codes: Indices, count: int
) -> Iterator[Stack]:
    """All rows, by their `codes`, which name one of `count` groups."""
    sizes = np.bincount(codes, minlength=count)
    ends = np.cumsum(sizes)
    # NumPy sorts narrow integers by radix, in linear time.
    order = np.argsort(codes.astype(np.min_scalar_type(count)), kind="stable")
    by_size = np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 0) :]
    classes = np.floor(3 * np.log2(sizes[by_size]))
    edges = [*np.flatnonzero(np.diff(classes, prepend=-1)).tolist(), len(by_size)]
    for first, last in pairwise(edges):
        step = _STACK_CELLS // (len(columns) * int(sizes[by_size[last - 1]])) + 1
        for start in range(first, last, step):
            groups = by_size[start : min(start + step, last)]
            end = ends[groups, None]
            places = (end - sizes[groups, None]) + np.arange(sizes[groups[-1]])
            rows = order.take(np.minimum(places, end - 1))
            values = np.empty((len(columns), *rows.shape))
            for column, out in zip(columns, values, strict=True):
                if column.dtype == out.dtype:
                    # With the default mode, NumPy would fill a buffer first.
                    column.take(rows, out=out, mode="clip")
                else:
                    out[...] = column.take(rows)
            roots = (places < end) * (1.0 if weights is None else np.sqrt(weights.take(rows)))
            yield Stack(groups, rows, values.swapaxes(0, 1), roots)


@dataclass(frozen=True, eq=False)
class StackedMoments:
    """For each group what `Moments` is for one fit, each about a rough mean of its own."""

    gram: Matrix
    shift: Matrix

    @property
    def size(self) -> int:
        return self.gram.size

    @classmethod
    def of(
        cls,
        columns: Sequence[Values],
        weights: Vector | None,
        codes: Indices,
        count: int,
        *,
        intercept: bool,
    ) -> Self:
        width = len(columns)
        gram, shift = np.zeros((count, width, width)), np.zeros((count, width))
        for stack in stacks(columns, weights, codes, count):
            if intercept:
                shares = stack.roots**2
                totals = np.einsum("gjr,gr->gj", stack.values, shares)
                shift[stack.groups, 1:] = totals[:, 1:] / totals[:, :1]
            z = stack.about(shift[stack.groups])
            gram[stack.groups] = z @ z.mT
        return cls(gram, shift)

    @classmethod
    def pooled(cls, pieces: Sequence[Self], places: Sequence[Indices], count: int) -> Self:
        """`places` says which of `count` groups each piece's are."""
        width = pieces[0].shift.shape[1]
        totals, shift = np.zeros((count, 1)), np.zeros((count, width))
        for piece, at in zip(pieces, places, strict=True):
            totals[at] += piece.gram[:, 0, :1]
            shift[at] += piece.gram[:, 0, :1] * piece.shift
        shift /= np.where(totals > 0, totals, 1.0)
        # Moving the shift adds an update and its transpose, so the halves are summed first.
        half = np.zeros((count, width, width))
        for piece, at in zip(pieces, places, strict=True):
            step, sums = piece.shift - shift[at], piece.gram[:, 0]
            update = np.einsum("gi,gj->gij", 2 * step, sums + step * (sums[:, :1] / 2))
            update += piece.gram
            update += half[at]
            half[at] = update
        return cls((half + half.mT) / 2, shift)
