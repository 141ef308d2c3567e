"""The R of [X y] = QR: from the moments where that loses nothing, else from the rows again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self, TypeVar

import numpy as np
from scipy.linalg import cholesky, lapack, qr_insert, solve_triangular

from betahat.lazy import cached_property
from betahat.numerics.arrays import Indices, Mask, Matrix, Vector
from betahat.numerics.diagonal import cholesky_around, diagonal_block
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.moments import Moments

# Cross-products lose this factor in accuracy; past it, the rows are read again.
MAX_INFLATION = 4096.0

State = TypeVar("State")


class Visit(Protocol):
    """A pass: the merged states of all blocks of [X y]."""

    def __call__(self, reduce: Callable[[BlockMatrix], State], /) -> State: ...


@dataclass(frozen=True, eq=False)
class Triangle:
    """Upper triangular `r`, with r'r = Z'WZ for Z = [X y] - `shift`."""

    r: Matrix
    shift: Vector
    nobs: int

    @cached_property
    def lengths(self) -> Vector:
        return column_lengths(self.r)

    @cached_property
    def inverse(self) -> Matrix:
        return invert(self.r)

    def unshifted(self) -> Matrix:
        """The R of [X y] as the user gave it."""
        r = self.r.copy("K")
        r[0] += r[0, 0] * self.shift
        return r


def column_lengths(matrix: Matrix) -> Vector:
    lengths: Vector = np.sqrt(np.einsum("...ij,...ij->...j", matrix, matrix))
    return lengths


def unshifted_lengths(r: Matrix, shift: Vector) -> Vector:
    """Of the columns as the user gave them, from the R of the shifted ones."""
    lengths: Vector = np.hypot(r[0] + r[0, 0] * shift, column_lengths(r[1:]))
    return lengths


def invert(r: Matrix) -> Matrix:
    """X with R X nearest the identity, so that Z X is orthonormal.

    LAPACK's inverse is that accurate from the left only, so it is given the transpose.
    """
    inverse: Matrix = np.asfortranarray(lapack.dtrtri(r.T, lower=True)[0].T) if len(r) else r
    return inverse


def solve_upper(r: Matrix, b: Matrix, trans: str = "N") -> Matrix:
    """SciPy 1.13 refuses an `r` without rows."""
    solved: Matrix = solve_triangular(r, b, trans, check_finite=False) if len(r) else b
    return solved


def triangulate(matrix: Matrix) -> Matrix:
    """The square R of a matrix's QR decomposition, however few its rows."""
    r = np.zeros((matrix.shape[1], matrix.shape[1]))
    r[: min(matrix.shape)] = np.linalg.qr(matrix, mode="r")
    return r


def keeping_columns(r: Matrix, kept: Mask) -> Matrix:
    """The R of some of a triangle's columns: the rows of the others are reflected into theirs.

    Its diagonal is then made positive. A model file has covariances in these coordinates, and the
    sign of a reflection may depend on the machine's rounding.
    """
    own, others = r.T[np.ix_(kept, kept)].T, r[~kept][:, kept]
    if not others.size:
        return own
    reflected: Matrix = lapack.dtpqrt(0, min(len(own), 32), own, others, overwrite_a=True)[0]
    reflected *= np.copysign(1.0, reflected.diagonal())[:, None]
    return reflected


def regressions_on(r: Matrix, kept: Mask) -> Matrix:
    """A row for each of a triangle's other columns: its coefficients on the `kept` ones.

    They come from reflections, as the normal equations would square the condition number.
    """
    order, rank = np.argsort(~kept, kind="stable"), int(kept.sum())
    r = r.T[np.ix_(order, order)].T
    others, r[rank:] = r[rank:].copy("F"), 0.0
    r = lapack.dtpqrt(0, min(len(r), 32), r, others, overwrite_a=True, overwrite_b=True)[0]
    return solve_upper(r[:rank, :rank], r[:rank, rank:]).T


def decompose(moments: Moments, visit: Visit, allowance: float = 1.0) -> Triangle:
    """The triangle by Cholesky if each column, y too, is far from the span of the others.

    `allowance` is the share of `MAX_INFLATION` that may be used up.
    """
    limit = max(MAX_INFLATION * allowance, 16)
    triangle, split = _cholesky(moments), None
    if triangle is not None:
        if (column_lengths(triangle.inverse.T) * triangle.lengths).max() ** 2 <= limit:
            return triangle
        split = _split_off_few(triangle, limit)
    del triangle
    # In LAPACK's order on either path, as sums round by the order of the memory.
    r = np.asfortranarray(_from_rows(moments, visit, *(split or _split(moments.gram, limit))))
    return Triangle(r, moments.shift, moments.nobs)


def _cholesky(moments: Moments) -> Triangle | None:
    if (block := diagonal_block(moments.gram)) is None:
        r, failure = lapack.dpotrf(moments.gram.T)
        return None if failure else Triangle(r, moments.shift, moments.nobs)
    try:
        r, inverse = cholesky_around(moments.gram, block)
    except np.linalg.LinAlgError:
        return None
    triangle = Triangle(r, moments.shift, moments.nobs)
    vars(triangle)["inverse"] = inverse
    return triangle


@dataclass(frozen=True, eq=False)
class _Remainder:
    """The R of E = Z B, and Z'E."""

    r: Matrix
    crossed: Matrix

    @classmethod
    def of(cls, b: Matrix, shift: Vector, block: BlockMatrix) -> Self:
        state = cls(np.zeros((len(b), len(b))), np.zeros(b.shape))
        for tile in block.weighted_tiles(shift, outputs=len(b)):
            remainder = tile.times(b)
            state = state.merge(cls(_short_triangle(remainder), tile.crossed(remainder)))
        return state

    def merge(self, other: Self) -> Self:
        # Stacking keeps the condition number, where summing cross-products squares it.
        return type(self)(triangulate(np.vstack([self.r, other.r])), self.crossed + other.crossed)


def _short_triangle(columns: Matrix) -> Matrix:
    """The R of a tall matrix that is given transposed; the recursive QR is the quick one."""
    count = min(columns.shape)
    factored: Matrix = lapack.dgeqrt(min(count, 32), columns.T)[0]
    return np.triu(factored[:count])


def _from_rows(
    moments: Moments, visit: Visit, strong: Indices, weak: Indices, r_strong: Matrix
) -> Matrix:
    """Householder QR for the weak columns alone, so that a wide factor stays cheap.

    The strong columns S are those that cross-products serve well. From each weak one its
    regression on S is subtracted row by row, and the remainders E are decomposed.
    """
    width = len(moments.gram)
    solve = partial(solve_upper, r_strong)
    b = np.zeros((len(weak), width))
    b[np.arange(len(weak)), weak] = 1.0
    left = solve(moments.gram[np.ix_(strong, weak)], trans="T")
    lengths = np.sqrt(moments.gram.diagonal()[weak])
    for _ in range(3):
        b[:, strong] -= solve(left).T
        remainder = visit(partial(_Remainder.of, b, moments.shift))
        # What E still holds of S goes into R whole, but also errs in E's own R, to second order.
        left = solve(remainder.crossed[:, strong].T, trans="T")
        harmless = np.maximum(1e-8 * np.abs(remainder.r.diagonal()), 1e-14 * lengths)
        if (column_lengths(left) <= harmless).all():
            break
    r = np.zeros((width, width), order="F")
    r[: len(strong), strong] = r_strong
    r[: len(strong), weak] = left - r_strong @ b[:, strong].T
    r[len(strong) : len(strong) + len(weak), weak] = remainder.r
    others = np.setdiff1d(np.arange(width), strong)
    if others[0] == len(strong) and len(others) == len(weak):
        return r
    if 100 * len(others) > width:
        return triangulate(r)
    # Rotating a few columns into place takes width squared each, where a new QR takes its cube.
    q, upper = np.eye(width, order="F"), r[:, strong]
    for j in others:
        q, upper = qr_insert(q, upper, r[:, j], j, "col", overwrite_qru=True, check_finite=False)
    return upper


def _split_off_few(triangle: Triangle, limit: float) -> tuple[Indices, Indices, Matrix] | None:
    """As `_split`, without its four decompositions, if under one column in a hundred is weak.

    So it is with a factor of thousands of levels, whose dummies nearly add up to the intercept.
    """
    root, squares = triangle.inverse[:-1, :-1], triangle.lengths[:-1] ** 2
    variances, taken = column_lengths(root.T) ** 2, np.zeros((0, len(root)))
    is_strong = np.append(np.ones(len(root), dtype=bool), False)
    for _ in range(len(root) // 100):
        worst = int((inflations := variances * squares).argmax())
        if inflations[worst] <= limit:
            r = keeping_columns(triangle.r, is_strong)
            return np.flatnonzero(is_strong), np.flatnonzero(~is_strong), r
        if not inflations[worst] < 1e10:
            # The subtraction below would leave too few digits.
            break
        # A step of Cholesky's on the inverse gives the variances without that column.
        covariances = root @ root[worst] - taken[:, worst] @ taken
        taken = np.vstack([taken, covariances / np.sqrt(covariances[worst])])
        variances, is_strong[worst] = variances - taken[-1] ** 2, False
    return None


def _split(gram: Matrix, limit: float) -> tuple[Indices, Indices, Matrix]:
    """The strong columns, the weak ones with y, and the strong ones' R. Zeros are neither."""
    lengths = np.sqrt(gram.diagonal()[:-1])
    live = np.flatnonzero(lengths)
    unit = gram[np.ix_(live, live)]
    unit /= lengths[live]
    unit /= lengths[live, None]
    strong = np.sort(live[_well_conditioned(unit.T, limit)]) if len(live) else live
    weak = np.append(np.setdiff1d(live, strong), len(lengths))
    r = cholesky(gram[np.ix_(strong, strong)].T, overwrite_a=True, check_finite=False)
    return strong, weak, r


def _well_conditioned(unit: Matrix, limit: float) -> Indices:
    """Columns of length 1, none of which the others inflate past the limit. Overwrites `unit`."""
    r, order, rank, _ = lapack.dpstrf(unit, tol=4 / limit, overwrite_a=True)
    chosen: Indices = order[:rank] - 1
    # Pivots miss a column that many others nearly add up to, as dummies do to the intercept
    # when the reference level is rare. Pivoting on the inverse takes out the most inflated.
    inverse = lapack.dpotri(r[:rank, :rank], overwrite_c=True)[0]
    if inverse.diagonal().max() <= limit:
        return chosen
    _, worst, count, _ = lapack.dpstrf(inverse, tol=limit, overwrite_a=True)
    return np.delete(chosen, worst[:count] - 1)
