"""Orthogonal polynomials and B-splines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from betahat.numerics.arrays import Matrix, Vector


@dataclass(frozen=True, eq=False)
class Quadrature:
    """At most `size` weighted points with the first 2 `size` - 1 moments of all the values.

    They have the same orthogonal polynomials as the values, and unlike power sums they merge
    without losing digits (Gauss quadrature). Points are measured from `origin`.
    """

    points: Vector
    weights: Vector
    origin: float
    size: int

    @classmethod
    def of(cls, values: Vector, size: int) -> Self:
        origin = float(values.mean()) if len(values) else 0.0
        return cls(values - origin, np.ones(len(values)), origin, size)._compressed()

    def merge(self, other: Self) -> Self:
        if not len(self.points):
            return other
        points = np.append(self.points, other.points + (other.origin - self.origin))
        weights = np.append(self.weights, other.weights)
        return type(self)(points, weights, self.origin, self.size)._compressed()

    def recurrence(self) -> tuple[Vector, Vector]:
        """a and b in b[j+1] p[j+1] = (x - origin - a[j]) p[j] - b[j] p[j-1], p[0] = 1 / b[0].

        They are shorter than `size` where there are fewer distinct values (Lanczos).
        """
        a, b = [], [float(np.sqrt(self.weights.sum()))]
        basis = [np.sqrt(self.weights) / b[0]]
        noise = 1e-13 * np.abs(self.points).max()
        while True:
            vector = self.points * basis[-1]
            a.append(float(vector @ basis[-1]))
            if len(a) == self.size:
                break
            for earlier in basis[::-1] * 2:
                vector -= (vector @ earlier) * earlier
            length = float(np.linalg.norm(vector))
            if length <= noise:
                break
            b.append(length)
            basis.append(vector / length)
        return np.array(a), np.array(b)

    def _compressed(self) -> Self:
        if len(self.points) <= self.size:
            return self
        a, b = self.recurrence()
        points, vectors = np.linalg.eigh(np.diag(a) + np.diag(b[1:], -1))
        return type(self)(points, (vectors[0] * b[0]) ** 2, self.origin, self.size)


def orthogonal_polynomials(x: Vector, a: Sequence[float], b: Sequence[float]) -> Matrix:
    """A row for each degree from 1, by the recurrence of a `Quadrature`."""
    p = np.zeros((len(b) + 1, len(x)))
    p[1] = 1 / b[0]
    for j in range(len(b) - 1):
        p[j + 2] = ((x - a[j]) * p[j + 1] - b[j] * p[j]) / b[j + 1]
    return p[2:]


def harmonics(x: Vector, pairs: int, period: float) -> Matrix:
    """The sine and cosine of one turn a period, of two turns, and so on, as rows."""
    turns = np.outer(np.arange(1, pairs + 1), np.asarray(x, dtype=float) % period) / period
    waves = np.stack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)], axis=1)
    # The sine of whole half turns must be exactly 0, or its rounding errors would be fitted.
    waves[np.abs(waves) < 1e-12] = 0.0
    return waves.reshape(2 * pairs, -1)


def b_splines(x: Vector, knots: Sequence[float], degree: int) -> Matrix:
    """A row for each B-spline but the first, as in R; beyond the ends the last pieces go on.

    `knots` has each boundary once (de Boor's recurrence). Each may be a vector, with a knot for
    each x.
    """
    t = np.array([*[knots[0]] * degree, *knots, *[knots[-1]] * degree])
    piece = np.full(len(x), degree)
    for knot in knots[1:-1]:
        # A knot that ties with a boundary begins no piece of its own.
        piece += ((x >= knot) | (knot == knots[0])) & (knot < knots[-1])
    rows = np.arange(len(x))
    own = (rows,) * (t.ndim - 1)
    near = {step: t[piece + step, *own] for step in range(1 - degree, degree + 1)}
    values = [np.ones(len(x))]
    for order in range(1, degree + 1):
        raised = [np.zeros(len(x))]
        for i, value in enumerate(values):
            left, right = near[i + 1 - order], near[i + 1]
            share = value / (right - left)
            raised[-1] += (right - x) * share
            raised.append((x - left) * share)
        values = raised
    basis, first = np.zeros((len(t) - degree - 1, len(x))), (piece - degree) * len(x) + rows
    for i, value in enumerate(values):
        basis[i:].reshape(-1)[first] = value
    return basis[1:]
