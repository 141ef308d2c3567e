"""Least-squares coefficients, refined against the rows whenever rounding could reach them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack

from betahat.lazy import cached_property
from betahat.numerics.aliasing import independent_columns
from betahat.numerics.arrays import EPSILON, Mask, Matrix, Vector
from betahat.numerics.linear import LinearPredictor
from betahat.numerics.refinement import Gradient, two_product
from betahat.numerics.triangle import Triangle, Visit, column_lengths, invert, keeping_columns

# Rounding errors that the triangle's coefficients may hold before they are refined.
MAX_LOSS = 1024.0


@dataclass(frozen=True, eq=False)
class Solution(LinearPredictor):
    """The least-squares fit of y on X. The squares of `effects` are sequential sums of squares."""

    triangle: Triangle
    rss: float

    @classmethod
    def of(cls, triangle: Triangle, alias_tolerance: Vector, kept: Mask | None = None) -> Self:
        """Unless `kept` says otherwise, every column is kept that does not repeat earlier ones."""
        kept = independent_columns(triangle, alias_tolerance) if kept is None else kept
        if kept.all():
            r = triangle.r
            # The inverse of the whole has this one in its corner, unless the fit is perfect.
            root = triangle.inverse[:-1, :-1] if r[-1, -1] else invert(r[:-1, :-1])
        else:
            r = keeping_columns(triangle.r, np.append(kept, True))
            root = np.zeros((len(kept), len(r) - 1))
            root[kept] = invert(r[:-1, :-1])
        effects, shift, offset = r[:-1, -1], triangle.shift[:-1], float(triangle.shift[-1])
        centered = root @ effects
        estimates = np.where(kept, centered, np.nan)
        estimates[:1] += offset - shift @ centered
        coefficients = estimates, centered, shift, offset, kept, alias_tolerance
        geometry = triangle.r[:, :-1], root, effects, triangle.nobs
        return cls(*coefficients, *geometry, triangle, float(r[-1, -1] ** 2))

    @classmethod
    def restored(cls, state: Mapping[str, Any], alias_tolerance: Vector, nobs: int) -> Self:
        """The solution whose `state` this is."""
        estimates, centered, shift = (
            np.array(state[key], dtype=float) for key in ("estimates", "centered", "shift")
        )
        r = np.zeros((len(alias_tolerance) + 1,) * 2, order="F")
        for i, row in zip(range(len(r)), state["triangle"], strict=True):
            r[i, i:] = row
        solution = cls.of(Triangle(r, shift, nobs), alias_tolerance, ~np.isnan(estimates))
        return replace(solution, estimates=estimates, centered=centered, rss=state["rss"])

    def state(self) -> dict[str, Any]:
        """What the model file keeps of it."""
        return {
            "estimates": self.estimates,
            "centered": self.centered,
            "shift": self.triangle.shift,
            "rss": self.rss,
            "triangle": [row[i:] for i, row in enumerate(self.triangle.r)],
        }

    @property
    def df_resid(self) -> int:
        return self.nobs - self.rank

    @property
    def variance(self) -> float:
        return self.rss / (self.df_resid or math.nan)

    @cached_property
    def inverse(self) -> Matrix:
        """The root is a triangle, whose square takes a third of the time of another matrix's."""
        if len(self.kept) < 500 or not self.kept.all():
            return self.root @ self.root.T
        upper = lapack.dlauum(self.root)[0]
        for j in range(0, len(upper), 64):
            upper[j:, j : j + 64] += np.triu(upper[j : j + 64, j:], 1).T
        symmetric: Matrix = upper.T
        return symmetric

    @cached_property
    def lengths(self) -> Vector:
        return self.triangle.lengths[:-1]

    @cached_property
    def rounding(self) -> float:
        """The length of residuals that the rounding of y, and of the terms of its fit, explains."""
        triangle = self.triangle
        sizes = triangle.lengths + np.abs(triangle.shift * triangle.r[0, 0])
        return float(2 * EPSILON * (sizes[-1] + np.abs(self.centered) @ sizes[:-1]))


def solve(
    triangle: Triangle, alias_tolerance: Vector, visit: Visit, allowance: float = 1.0
) -> Solution:
    """`alias_tolerance` holds, for each column of X, the precision in which the user gave it.

    `allowance` is the share of `MAX_LOSS` that may be used up.
    """
    solution = Solution.of(triangle, alias_tolerance)
    if solution.rank and _loss(solution) > MAX_LOSS * allowance:
        solution = _refine(solution, visit)
    return replace(solution, rss=0.0) if solution.rss <= solution.rounding**2 else solution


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
