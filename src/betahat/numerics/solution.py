"""Least-squares coefficients, refined against the rows whenever rounding could reach them."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.linalg import qr_delete

from betahat.lazy import cached_property
from betahat.numerics.aliasing import independent_columns
from betahat.numerics.arrays import EPSILON, Mask, Matrix, Vector
from betahat.numerics.refinement import Gradient, two_product
from betahat.numerics.triangle import Triangle, Visit, column_lengths, invert, triangulate

# Rounding errors that the triangle's coefficients may hold before they are refined.
MAX_LOSS = 1024.0


@dataclass(frozen=True, eq=False)
class Solution:
    """The fit of y on the `kept` columns of X. Each vector has an entry for every column.

    All later algebra uses Z = X - `shift`, in which a column such as Unix time is harmless:
    the fitted value is `offset` + Z `centered`, and (Z'WZ)^-1 = `root` `root`'.
    An aliased column has zeros in `centered` and `root`, and NaN in `estimates`.
    """

    triangle: Triangle
    kept: Mask
    alias_tolerance: Vector
    estimates: Vector
    centered: Vector
    root: Matrix
    effects: Vector
    """Q'y for the kept columns in their order: the squares are the sequential sums of squares."""
    rss: float

    @classmethod
    def of(cls, triangle: Triangle, kept: Mask, alias_tolerance: Vector) -> Self:
        if kept.all():
            r = triangle.r
            # The inverse of the whole has this one in its corner, unless the fit is perfect.
            root = triangle.inverse[:-1, :-1] if r[-1, -1] else invert(r[:-1, :-1])
        else:
            r = _without(triangle.r, kept)
            root = np.zeros((len(kept), len(r) - 1))
            root[kept] = invert(r[:-1, :-1])
        effects = r[:-1, -1]
        centered = root @ effects
        estimates = np.where(kept, centered, np.nan)
        estimates[0] += triangle.shift[-1] - triangle.shift[:-1] @ centered
        return cls(
            triangle,
            kept,
            alias_tolerance,
            estimates,
            centered,
            root,
            effects,
            float(r[-1, -1] ** 2),
        )

    @property
    def nobs(self) -> int:
        return self.triangle.nobs

    @property
    def rank(self) -> int:
        return len(self.effects)

    @property
    def df_resid(self) -> int:
        return self.nobs - self.rank

    @property
    def variance(self) -> float:
        return self.rss / self.df_resid

    @property
    def shift(self) -> Vector:
        return self.triangle.shift[:-1]

    @property
    def offset(self) -> float:
        return float(self.triangle.shift[-1])

    @cached_property
    def unshifted_root(self) -> Matrix:
        """The same as `root` for X itself: a row for each of `estimates`."""
        root = self.root.copy()
        root[0] -= self.shift @ self.root
        return root

    @cached_property
    def inverse(self) -> Matrix:
        """(Z'WZ)^-1."""
        return self.root @ self.root.T

    @cached_property
    def rounding(self) -> float:
        """The length of residuals that the rounding of y, and of the terms of its fit, explains."""
        triangle = self.triangle
        sizes = triangle.lengths + np.abs(triangle.shift * triangle.r[0, 0])
        return float(2 * EPSILON * (sizes[-1] + np.abs(self.centered) @ sizes[:-1]))

    @cached_property
    def inflation(self) -> float:
        """The largest variance inflation among the shifted columns."""
        return float((column_lengths(self.root.T) * self.triangle.lengths[:-1]).max() ** 2)

    @cached_property
    def repeats(self) -> Matrix:
        """A row for each aliased column: its weights on the kept ones, free of rounding noise."""
        r = self.triangle.r[:, :-1]
        q = r @ self.root
        weights: Matrix = (r[:, ~self.kept].T @ q) @ self.root.T
        weights[:, 0] += self.shift[~self.kept] - weights @ self.shift
        shares = np.abs(weights) * self.sizes
        weights[shares <= self._tolerance * shares.max(axis=1, keepdims=True)] = 0.0
        return weights

    @cached_property
    def sizes(self) -> Vector:
        """The typical magnitude in each column of X."""
        return column_lengths(self.triangle.unshifted())[:-1] / math.sqrt(self.nobs)

    @property
    def _tolerance(self) -> float:
        return max(
            1e-9, 10 * float(self.alias_tolerance.max()), 100 * EPSILON * math.sqrt(self.inflation)
        )

    def shifted(self, contrasts: Matrix) -> Matrix:
        """Rows l that apply to `estimates`, as they apply to `centered` and `root`."""
        return contrasts - contrasts[:, :1] * self.shift

    def combine(self, contrasts: Matrix) -> Vector:
        """l'b for each row l."""
        return self.shifted(contrasts) @ self.centered + contrasts[:, 0] * self.offset

    def null_space(self) -> tuple[Matrix, Vector]:
        """Rows v, and a bound on each |x'v|, which a row x must keep to have a prediction."""
        vectors = -self.repeats
        vectors[np.arange(len(vectors)), np.flatnonzero(~self.kept)] = 1.0
        return vectors, 10 * self._tolerance * (np.abs(vectors) @ self.sizes)

    def estimable(self, contrasts: Matrix) -> Mask:
        """Whether each l'b is the same whichever of the aliased columns is left out."""
        vectors, _ = self.null_space()
        bound = 10 * self._tolerance * (np.abs(contrasts) @ np.abs(vectors).T)
        estimable: Mask = (np.abs(contrasts @ vectors.T) <= bound).all(axis=1)
        return estimable


def solve(
    triangle: Triangle, alias_tolerance: Vector, visit: Visit, allowance: float = 1.0
) -> Solution:
    """`alias_tolerance` holds, for each column of X, the precision in which the user gave it.

    `allowance` is the share of `MAX_LOSS` that may be used up.
    """
    solution = Solution.of(
        triangle, independent_columns(triangle, alias_tolerance), alias_tolerance
    )
    if solution.rank and _loss(solution) > MAX_LOSS * allowance:
        solution = _refine(solution, visit)
    return replace(solution, rss=0.0) if solution.rss <= solution.rounding**2 else solution


def _without(r: Matrix, kept: Mask) -> Matrix:
    """The R of the kept columns and y."""
    dropped = np.flatnonzero(~kept)
    if len(dropped) > 8:
        return triangulate(r[:, np.append(kept, True)])
    q = np.eye(len(r))
    for column in dropped[::-1]:
        q, r = qr_delete(q, r, column, which="col", check_finite=False)
    return r[: r.shape[1]]


def _loss(solution: Solution) -> float:
    s, triangle = solution, solution.triangle
    given = s.estimates, s.centered, s.unshifted_root, triangle.lengths, triangle.shift
    return float(rounding_loss(*given, s.inflation, s.rss))


def rounding_loss(
    estimates: Matrix,
    centered: Matrix,
    unshifted_root: Matrix,
    lengths: Matrix,
    shift: Matrix,
    inflation: Any,
    rss: Any,
) -> Any:
    """By how many roundings the worst coefficient, or the residuals, may be off.

    A coefficient that is zero but for noise has no digits to lose. It is held against the standard
    error that it would have with a hundred rows. `lengths` and `shift` are of [X y]; each argument
    may have a first axis for several fits.
    """
    reach, terms, noise = column_lengths(unshifted_root.mT), centered * lengths[..., :-1], rss**0.5
    magnitude = np.sqrt(np.vecdot(terms, terms) + lengths[..., -1] ** 2)
    errors = reach.T * (magnitude * inflation**0.5)
    errors[0] += np.abs(shift[..., -1]) + np.vecdot(np.abs(shift[..., :-1]), np.abs(centered))
    scales = np.fmax(np.abs(estimates.T), reach.T * (noise / 10))
    worst = (errors / np.maximum(scales, 1e-30 * errors + 1e-300)).max(axis=0)
    return np.maximum(worst, magnitude / np.maximum(noise, 1e-30 * magnitude + 1e-300))


def _refine(solution: Solution, visit: Visit) -> Solution:
    """Newton steps on the exact gradient, each of which gains all that the triangle is good for."""
    shift, root = solution.shift, solution.root
    reach = column_lengths(solution.unshifted_root.T)
    condition = float((reach * solution.sizes).max()) * math.sqrt(solution.nobs)
    contraction = EPSILON * max(condition * 64, min(solution.inflation, 1e4))
    estimates, previous = np.nan_to_num(solution.estimates), math.inf
    for _ in range(6):
        gradient = visit(partial(Gradient.of, estimates))
        slope = (gradient.high + gradient.low)[:-1]
        step = (slope - shift * slope[0]) @ root
        change = root @ step
        centered = estimates + change
        # The fitted value at the shift, without the cancellation that the intercept holds.
        products = np.concatenate(two_product(shift, estimates))
        centered[0] = math.fsum([estimates[0], change[0], -solution.offset, *products])
        estimates = estimates + solution.unshifted_root @ step
        size = float(np.linalg.norm(step))
        if (contraction * size * reach <= EPSILON * np.abs(estimates)).all() or size > previous / 8:
            break
        previous = size
    return replace(
        solution,
        estimates=np.where(solution.kept, estimates, np.nan),
        centered=centered,
        rss=max(gradient.rss - size**2, 0.0),
    )
