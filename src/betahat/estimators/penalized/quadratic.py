"""The minimum of b'Hb / 2 - c'b + l1 |b| + l2 b'b / 2, by an active set.

Once the signs of b are known, the minimum solves a linear system. So the result meets the
optimality conditions to rounding, and no loop runs over the coordinates.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from betahat.numerics.arrays import Indices, Mask, Matrix, Vector

# Added to the diagonal of a step's system, and not to the objective. Where the active columns are
# dependent, the step then runs along their null space until one of the coefficients reaches zero.
_DAMPING = 1e-13
# Of the largest gradient at b = 0: a smaller violation of the conditions is rounding.
_SLACK = 1e-12

Solver = Callable[[Vector], Vector]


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

    def solver(self, active: Indices, l2: float) -> Solver:
        """Solves with the active rows and columns of H + l2 I."""
        r = self.matrix.take(active, axis=0)
        if not self.is_root:
            return _cholesky(r.take(active, axis=1), l2)
        if len(active) <= r.shape[1] or not l2:
            return _cholesky(r @ r.T, l2)
        # Woodbury's identity leaves a system with one equation for each row of the data.
        inner = _cholesky(r.T @ r, l2)
        return lambda v: (v - r @ inner(v @ r)) / l2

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


def _cholesky(square: Matrix, l2: float) -> Solver:
    diagonal = square.reshape(-1)[:: len(square) + 1]
    damping = _DAMPING * (float(diagonal.max()) or 1.0)
    diagonal += max(l2, damping)
    factor, failure = lapack.dpotrf(square.T, lower=True, clean=False)
    if failure:
        return _cholesky(square, 100 * max(l2, damping))
    return lambda v: lapack.dpotrs(factor, v, lower=True)[0]


class Quadratic:
    """Keeps its last factorization, which serves until the active set or l2 changes."""

    def __init__(self, curvature: Curvature, c: Vector) -> None:
        self.curvature, self.c = curvature, c
        self._slack = _SLACK * float(np.abs(c).max(initial=0.0))
        self._last: tuple[tuple[bytes, float], Solver] | None = None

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
            if not self._last or self._last[0] != (active.tobytes(), l2):
                self._last = (active.tobytes(), l2), self.curvature.solver(active, l2)
            step = self._last[1](gradient[active])
            if is_new is None or not (wrong := is_new[active] & (step * signs[active] <= 0)).any():
                return active, step
            active = active[~wrong]
        return active, np.zeros(0)
