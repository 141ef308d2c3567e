"""The minimum of b'Hb / 2 - c'b + l1 |b| + l2 b'b / 2, by an active set.

Once the signs of b are known, the minimum solves a linear system. So the result meets the
optimality conditions to rounding, and no loop runs over the coordinates.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from betahat.numerics.arrays import Indices, Mask, Matrix, Vector

# Added to the diagonal of a step's system, and not to the objective. Where the active columns are
# dependent, the step then runs along their null space until one of the coefficients reaches zero.
_DAMPING = 1e-13
# Of the largest gradient at b = 0: a smaller violation of the conditions is rounding.
_SLACK = 1e-12
# From this many columns on, it pays to keep their part of a factorization.
_WORTH_KEEPING = 100


@dataclass(frozen=True, eq=False)
class Curvature:
    """H itself, or if `is_root` a matrix R with H = RR', which has fewer columns than rows."""

    matrix: Matrix
    is_root: bool = False

    def times(self, b: Vector, *, everywhere: bool = True) -> Vector:
        """Hb. Unless it is wanted `everywhere`, it may be left 0 where b is."""
        if not self.is_root:
            return np.dot(self.matrix, b)  # type: ignore[no-any-return]
        active, product = b.nonzero()[0], np.zeros(len(b))
        r = self.matrix.take(active, axis=0) if len(active) < len(b) else self.matrix
        if everywhere:
            return np.dot(self.matrix, np.dot(b[active], r))  # type: ignore[no-any-return]
        product[active] = np.dot(r, np.dot(b[active], r))
        return product

    def diagonal(self) -> Vector:
        return np.vecdot(self.matrix, self.matrix) if self.is_root else self.matrix.diagonal()

    def scaled(self, factors: Vector) -> "Curvature":
        """For the columns times these factors."""
        matrix = self.matrix * factors[:, None]
        return Curvature(matrix if self.is_root else matrix * factors, self.is_root)

    def block(self, rows: Indices, columns: Indices) -> Matrix:
        own = self.matrix.take(rows, axis=0)
        if not self.is_root:
            return own.take(columns, axis=1)
        return own @ (own if rows is columns else self.matrix.take(columns, axis=0)).T

    def spectrum(self) -> tuple[Vector, Matrix]:
        """Eigenvalues, and their vectors as rows. Those left out have the eigenvalue 0."""
        if self.is_root:
            vectors, lengths, _ = np.linalg.svd(self.matrix, full_matrices=False)
            return lengths**2, vectors.T
        values, vectors = np.linalg.eigh(self.matrix)
        return np.maximum(values, 0.0), vectors.T

    def effective_df(self, active: Indices, l2: float) -> float:
        """The trace of the hat matrix of the active columns."""
        if not (l2 and len(active)):
            return float(len(active))
        part = self.matrix[active]
        values, _ = Curvature(part if self.is_root else part[:, active], self.is_root).spectrum()
        return float((values / (values + l2)).sum())


def _cholesky(square: Matrix, l2: float, damping: float) -> Matrix:
    """The lower factor of `square` + l2 I."""
    square.reshape(-1)[:: len(square) + 1] += max(l2, damping)
    factor, failure = lapack.dpotrf(square.T, lower=True, clean=False)
    return _cholesky(square, 100 * max(l2, damping), damping) if failure else factor


class Quadratic:
    """Keeps its last factorization, which serves the next system in whole or in part."""

    def __init__(self, curvature: Curvature, c: Vector) -> None:
        self.curvature, self.c = curvature, c
        self._slack = _SLACK * float(np.abs(c).max(initial=0.0))
        self._damping = _DAMPING * (float(curvature.diagonal().max(initial=0.0)) or 1.0)
        # The active set and l2 of the last system, its columns as they entered, and their factor.
        self._system, self._order, self._factor = (b"", 0.0), np.zeros(0, np.intp), np.zeros((0, 0))

    def minimum(self, start: Vector, l1: float, l2: float, *, is_close: bool) -> Vector:
        """Every step lowers the objective, so no set of signs can come twice.

        Columns enter once the active ones are at their best, or at once if the start `is_close`.
        """
        b, full_steps = start.copy(), int(is_close)
        while True:
            may_enter = bool(full_steps or not l1)
            gradient = self.c - self.curvature.times(b, everywhere=may_enter) - l2 * b
            signs, is_zero = np.sign(b), b == 0
            if may_enter:
                excess = (np.abs(gradient) - l1) * is_zero
                entering = (excess > self._slack).nonzero()[0]
                if l1 and len(entering) > (most := 10 + (len(b) - np.count_nonzero(is_zero)) // 2):
                    entering = np.argsort(-excess, kind="stable")[:most]
                signs[entering] = np.sign(gradient[entering])
            gradient -= l1 * signs
            if full_steps > 3 or (
                full_steps and abs(gradient * signs).max(initial=0) <= self._slack
            ):
                return b
            active, step = self._step(gradient, signs, is_zero if l1 else None, l2)
            now = b[active]
            after = now + step
            crossing = (after * now < 0).nonzero()[0] if l1 else ()
            if len(crossing):
                shares = -now[crossing] / step[crossing]
                after = now + shares.min() * step
                after[crossing[shares.argmin()]] = 0.0
            b[active] = after
            full_steps = 0 if len(crossing) else 1 if not now.all() else full_steps + 1

    def path(self, strengths: Vector, mix: float) -> Iterator[Vector]:
        """The minimum at each of these falling strengths."""
        if not mix:
            values, vectors = self.curvature.spectrum()
            yield from (vectors @ self.c / (values + strengths[:, None])) @ vectors
            return
        before = last = np.zeros(len(self.c))
        for strength, ratio in zip(strengths, strengths / np.roll(strengths, 1), strict=True):
            # The lasso's path is straight until a column enters or leaves, so this is often exact.
            guess = last + (last - before) * ratio
            guess[guess * last <= 0] = 0.0
            l1, l2 = strength * mix, strength * (1 - mix)
            before, last = last, self.minimum(guess, l1, l2, is_close=True)
            yield last

    def _step(
        self, gradient: Vector, signs: Vector, is_new: Mask | None, l2: float
    ) -> tuple[Indices, Vector]:
        """Newton's step, without the new columns that it would move against their signs."""
        active = signs.nonzero()[0]
        while len(active):
            step = self._solve(active, l2, gradient)
            if is_new is None or not (wrong := is_new[active] & (step * signs[active] <= 0)).any():
                return active, step
            active = active[~wrong]
        return active, np.zeros(0)

    def _solve(self, active: Indices, l2: float, v: Vector) -> Vector:
        """With the active rows and columns of H + l2 I."""
        is_new = self._system != (active.tobytes(), l2)
        if l2 and self.curvature.is_root and len(active) > self.curvature.matrix.shape[1]:
            # Woodbury's identity leaves a system with one equation for each row of the data.
            r = self.curvature.matrix.take(active, axis=0)
            if is_new:
                self._order, self._factor = active[:0], _cholesky(r.T @ r, l2, self._damping)
            solved: Vector = (
                v[active] - r @ lapack.dpotrs(self._factor, v[active] @ r, lower=True)[0]
            ) / l2
        else:
            if is_new:
                self._factorize(active, l2)
            solved = np.empty(len(active))
            places = active.searchsorted(self._order)
            solved[places] = lapack.dpotrs(self._factor, v[self._order], lower=True)[0]
        self._system = active.tobytes(), l2
        return solved

    def _factorize(self, active: Indices, l2: float) -> None:
        """The columns before the first that has left keep their part of the factor."""
        order, block, kept = self._order, self.curvature.block, 0
        if len(order) < _WORTH_KEEPING or l2 != self._system[1]:
            order = active
        else:
            is_wanted = np.zeros(len(self.c), dtype=bool)
            is_wanted[active] = True
            stays, is_wanted[order] = is_wanted[order], False
            kept = len(order) if stays.all() else int(stays.argmin())
            order = np.append(order[stays], is_wanted.nonzero()[0])
        if kept < _WORTH_KEEPING:
            self._order, self._factor = order, _cholesky(block(order, order), l2, self._damping)
            return
        factor, rest = np.empty((len(order), len(order)), order="F"), order[kept:]
        factor[:kept, :kept] = old = np.asfortranarray(self._factor[:kept, :kept])
        if len(rest):
            left = blas.dtrsm(1.0, old, block(rest, order[:kept]).T, lower=True).T
            factor[kept:, :kept] = left
            factor[kept:, kept:] = _cholesky(block(rest, rest) - left @ left.T, l2, self._damping)
        self._order, self._factor = order, factor
