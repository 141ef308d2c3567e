"""All that a search by least squares needs of the rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from betahat.analyses.select.coding import CandidateDesign
from betahat.lazy import cached_property
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.numerics.solution import Solution
from betahat.numerics.triangle import Triangle, column_lengths, invert


@dataclass(frozen=True, eq=False)
class CandidateTriangle:
    """The triangle of every term's columns and y; in a fold, also that of the rows `held` out."""

    design: CandidateDesign
    triangle: Triangle
    weight: float = np.nan
    log_weight: float = np.nan
    """The sums of the weights and of their logs, which only the scores that are shown need."""
    held: Triangle | None = None

    @property
    def nobs(self) -> int:
        return self.triangle.nobs

    @cached_property
    def starts(self) -> Indices:
        return np.array([columns.start for columns in self.design.layout], dtype=np.intp)

    @cached_property
    def widths(self) -> Indices:
        return np.array([columns.width for columns in self.design.layout], dtype=np.intp)

    def columns(self, terms: Iterable[int]) -> list[int]:
        laid = (self.design.layout[term] for term in sorted(terms))
        return [j for own in laid for j in range(own.start, own.start + own.width)]

    @cached_property
    def matrix(self) -> Matrix:
        """The triangle, less the rows of rounding noise that it has when wider than the data."""
        r = self.triangle.r
        if self.nobs < len(r) and (column_lengths(r[self.nobs :]) <= 1e-14 * self.sizes).all():
            return r[: self.nobs]
        return r

    @cached_property
    def held_matrix(self) -> Matrix:
        """The triangle of the held rows, under the same shift as `matrix`."""
        assert self.held is not None
        return Triangle(self.held.r, self.held.shift - self.triangle.shift, 0).unshifted()

    @cached_property
    def sizes(self) -> Vector:
        """The length of each column as the user gave it."""
        return column_lengths(self.triangle.unshifted())

    @cached_property
    def slack(self) -> Vector:
        """How far each column of X may be moved and still be the user's column."""
        return self.design.alias_tolerance * self.sizes[:-1]

    @cached_property
    def is_independent(self) -> bool:
        """Whether no column is aliased in any model, in any order."""
        r = self.triangle.r[:-1, :-1]
        if not (np.abs(r.diagonal()) > self.slack).all():
            return False
        with np.errstate(all="ignore"):
            return bool(np.linalg.norm(invert(r) * self.slack[:, None]) < 0.1)

    @cached_property
    def full(self) -> Solution:
        return Solution.of(self.triangle, self.design.alias_tolerance)

    @cached_property
    def floor(self) -> float:
        """The RSS below which a fit is perfect, and one model is no better than another."""
        if abs(self.triangle.r[-1, -1]) > 1e-6 * self.sizes[-1] or not self.slack.any():
            return 0.0
        return (4 * self.full.rounding) ** 2
