"""Coefficients with the geometry of their design, whichever estimator found them."""

import math
from dataclasses import dataclass

import numpy as np

from betahat.lazy import cached_property
from betahat.numerics.arrays import EPSILON, Mask, Matrix, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.triangle import column_lengths, regressions_on, unshifted_lengths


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
    def repeats(self) -> Matrix:
        """A row for each aliased column: its weights on the kept ones, free of rounding noise."""
        weights = np.zeros((len(self.kept) - self.rank, len(self.kept)))
        if len(weights):
            weights[:, self.kept] = regressions_on(self.information_root, self.kept)
        # Among nearly parallel columns, the rounding of the data alone gives large weights.
        slack = self.alias_tolerance * self.sizes * math.sqrt(self.nobs)
        noise = np.outer(np.abs(weights) @ slack + slack[~self.kept], column_lengths(self.root.T))
        weights[np.abs(weights) <= noise] = 0.0
        weights[:, 0] += self.shift[~self.kept] - weights @ self.shift
        shares = np.abs(weights) * self.sizes
        weights[shares <= self._tolerance * shares.max(axis=1, keepdims=True)] = 0.0
        return weights

    @cached_property
    def sizes(self) -> Vector:
        """The typical magnitude in each column of X."""
        return unshifted_lengths(self.information_root, self.shift) / math.sqrt(self.nobs)

    @property
    def _tolerance(self) -> float:
        return max(
            1e-9, 10 * float(self.alias_tolerance.max()), 100 * EPSILON * math.sqrt(self.inflation)
        )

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

    def null_space(self) -> tuple[Matrix, Vector]:
        """Rows v, and a bound on each |x'v|, which a row x must keep to have a prediction."""
        vectors = -self.repeats
        vectors[np.arange(len(vectors)), np.flatnonzero(~self.kept)] = 1.0
        return vectors, 10 * self._tolerance * (np.abs(vectors) @ self.sizes)

    def estimable(self, contrasts: Matrix) -> Mask:
        """Whether each l'b is the same whichever of the aliased columns is left out."""
        if self.kept.all():
            return np.ones(len(contrasts), dtype=bool)
        vectors, sizes = self.null_space()[0], self.sizes
        # An entry that cancels to 0 keeps the rounding of the largest one in its row.
        largest = (np.abs(contrasts) / np.where(sizes > 0, sizes, np.inf)).max(axis=1)
        noise = np.outer(largest, (np.abs(vectors) * sizes).max(axis=1))
        bound = self._tolerance * (10 * np.abs(contrasts) @ np.abs(vectors).T + noise)
        estimable: Mask = (np.abs(contrasts @ vectors.T) <= bound).all(axis=1)
        return estimable
