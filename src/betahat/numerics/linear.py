"""Coefficients with the geometry of their design, whichever estimator found them."""

import math
from dataclasses import dataclass

import numpy as np

from betahat.lazy import cached_property
from betahat.numerics.arrays import EPSILON, Mask, Matrix, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.triangle import column_lengths, regressions_on, unshifted_lengths

# One row may hold this many times the rounding of a typical one, as its values may be far larger.
ROW_SLACK = 100


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """Coefficients for the `kept` columns of X. Each vector has an entry for every column.

    All algebra uses Z = X - `shift`, in which a column such as Unix time is harmless: a row's value
    is `offset` + Z `centered`. W holds the weights with which the estimator last weighed the rows.
    An aliased column has zeros in `centered` and `root`, and NaN in `estimates`.
    """

    estimates: Vector
    centered: Vector
    shift: Vector
    offset: float
    kept: Mask
    alias_tolerance: Vector
    information_root: Matrix
    """Upper triangular R, with R'R = Z'WZ."""
    root: Matrix
    """(Z'WZ)^-1 = `root` `root`'. It has a column for each kept column of X."""
    effects: Vector
    """The kept coefficients in the coordinates where Z is orthonormal."""
    nobs: int

    @property
    def rank(self) -> int:
        return len(self.effects)

    def values(self, matrix: BlockMatrix) -> Vector:
        return matrix.times(self.centered, self.shift) + self.offset

    @cached_property
    def unshifted_root(self) -> Matrix:
        """The same as `root` for X itself: a row for each of `estimates`."""
        root = self.root.copy("K")
        root[0] -= self.shift @ self.root
        return root

    @cached_property
    def inverse(self) -> Matrix:
        """(Z'WZ)^-1."""
        return self.root @ self.root.T

    @cached_property
    def lengths(self) -> Vector:
        """Of the weighted columns of Z."""
        return column_lengths(self.information_root)

    @cached_property
    def inflation(self) -> float:
        """The largest variance inflation among the shifted columns."""
        return float((column_lengths(self.root.T) * self.lengths).max() ** 2)

    @cached_property
    def regressions(self) -> Matrix:
        """A row for each aliased column of Z: its weights on the kept ones."""
        weights = np.zeros((len(self.kept) - self.rank, len(self.kept)))
        if len(weights):
            weights[:, self.kept] = regressions_on(self.information_root, self.kept)
        return weights

    def _misfit(self, tolerance: Vector | float) -> Vector:
        """The length by which each of `regressions` may miss, for columns of this precision."""
        slack = tolerance * self.sizes * math.sqrt(self.nobs)
        misfit: Vector = np.abs(self.regressions) @ slack + slack[~self.kept]
        return misfit

    @cached_property
    def repeats(self) -> Matrix:
        """A row for each aliased column of X: its weights on the kept ones, with exact zeros."""
        # Among nearly parallel columns, the rounding of the data alone gives large weights.
        noise = np.outer(self._misfit(self.alias_tolerance), column_lengths(self.root.T))
        weights = np.where(np.abs(self.regressions) <= noise, 0.0, self.regressions)
        weights[:, 0] += self.shift[~self.kept] - weights @ self.shift
        shares = np.abs(weights) * self.sizes
        least = max(1e-9, 10 * self.alias_tolerance.max(), 100 * EPSILON * self.inflation**0.5)
        weights[shares <= least * shares.max(axis=1, keepdims=True)] = 0.0
        return weights

    @cached_property
    def sizes(self) -> Vector:
        """The typical magnitude in each column of X."""
        return unshifted_lengths(self.information_root, self.shift) / math.sqrt(self.nobs)

    @property
    def confounded(self) -> Mask:
        """The kept coefficients whose values depend on which columns were left out."""
        return ~self.kept if self.kept.all() else self.kept & self.repeats.any(axis=0)

    def shifted(self, contrasts: Matrix) -> Matrix:
        """Rows l that apply to `estimates`, as they apply to `centered` and `root`."""
        return contrasts - contrasts[:, :1] * self.shift

    def combine(self, contrasts: Matrix) -> Vector:
        """l'b for each row l."""
        return self.shifted(contrasts) @ self.centered + contrasts[:, 0] * self.offset

    def null_vectors(self, weights: Matrix) -> Matrix:
        """Each aliased column less the kept ones with these weights, such as its `repeats`."""
        vectors = -weights
        vectors[np.arange(len(vectors)), np.flatnonzero(~self.kept)] = 1.0
        return vectors

    def null_space(self) -> tuple[Matrix, Vector]:
        """Rows v, and a bound on each |x'v|, which a row x must keep to have a prediction.

        Among nearly parallel columns the weights keep their noise, which cancels in x'v. A weight
        too small to move any of these rows is set to zero, as a far row would multiply it.
        """
        rounding, r = self.alias_tolerance * self.sizes, self.information_root
        least = ROW_SLACK / 10 * np.abs(self.null_vectors(self.regressions)) @ rounding
        # The first column takes over a weight's share of the mean, which `shift` may be far from.
        means = r[0] / r[0, 0] if self.kept[0] else 0 * r[0]
        moves = np.abs(self.regressions) * column_lengths(r - np.outer(r[:, 0], means))
        noise = np.where(moves <= least[:, None], self.regressions, 0.0)
        vectors = self.null_vectors(self.regressions - noise)
        vectors[:, 0] -= vectors @ self.shift + noise @ means
        return vectors, ROW_SLACK * np.abs(vectors) @ rounding

    def estimable(self, contrasts: Matrix, precision: Vector | float = 0.0) -> Mask:
        """Whether each l'b is the same whichever of the aliased columns is left out.

        Then l' = c'X, so l'v is at most the length of c times that of Xv. `precision` is that of
        rows l which hold more rounding than the data does.
        """
        if self.kept.all():
            return np.ones(len(contrasts), dtype=bool)
        shifted = self.shifted(contrasts)
        misfit = self._misfit(4 * self.alias_tolerance) + np.outer(precision, self._misfit(1.0))
        bounds = column_lengths((shifted @ self.root).T)[:, None] * misfit
        overlaps = shifted @ self.null_vectors(self.regressions).T
        return np.asarray((np.abs(overlaps) <= bounds).all(axis=1))
