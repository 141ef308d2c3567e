"""The QR decomposition of a subset of the candidates, updated as terms enter and leave.

Every update is an orthogonal transformation, so it loses no more digits than a fresh QR.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack, solve_triangular

from betahat.analyses.select.coding import Terms
from betahat.estimators.ols.select.triangle import CandidateTriangle
from betahat.lazy import cached_property
from betahat.numerics.aliasing import independent_columns
from betahat.numerics.arrays import Indices, Mask, Matrix, Vector
from betahat.numerics.triangle import Triangle, column_lengths, invert, solve_upper, triangulate


class Fits(NamedTuple):
    """For each of some models, its sum of squared errors and its number of coefficients."""

    error: Vector
    rank: Indices


@dataclass(frozen=True, eq=False)
class SubsetQR:
    """`a` is the candidates' matrix, rotated so that the columns `basis` are upper triangular.

    The basis is the columns of `terms` that are not aliased. Below its rows, `a` has what the
    model leaves unexplained of every other column, y last.
    """

    candidates: CandidateTriangle
    terms: Terms
    a: Matrix
    basis: list[int]

    @classmethod
    def of(cls, candidates: CandidateTriangle, terms: Terms) -> Self:
        constant = [0] if candidates.design.formula.intercept else []
        return cls(candidates, frozenset(), candidates.matrix, constant).adding(terms)

    @property
    def rank(self) -> int:
        return len(self.basis)

    @cached_property
    def rss(self) -> float:
        residual = self.a[self.rank :, -1]
        return float(residual @ residual)

    @property
    def error(self) -> float:
        """The sum of squared errors: on the held rows, if there are any."""
        return self.rss if self.candidates.held is None else float(np.sum(self._held[:, -1] ** 2))

    def adding(self, terms: Terms) -> Self:
        return self._extended(self.terms | terms, self.candidates.columns(terms - self.terms))

    def dropping(self, term: int) -> Self:
        terms, gone = self.terms - {term}, set(self.candidates.columns([term]))
        first = next((i for i, j in enumerate(self.basis) if j in gone), self.rank)
        rest = [j for j in (*self.basis[first:], *self._aliased) if j not in gone]
        return replace(self, basis=self.basis[:first])._extended(terms, rest)

    def additions(self, terms: Indices) -> Fits:
        """The models with one of `terms` more."""
        fits = Fits(np.full(len(terms), self.error), np.full(len(terms), self.rank))
        single = self.candidates.widths[terms] == 1
        for i in np.flatnonzero(~single).tolist():
            fits.error[i], fits.rank[i] = self._with(self.candidates.columns([terms[i]]))
        single[single] = self._stand_apart(self.candidates.starts[terms[single]])
        columns = self.candidates.starts[terms[single]]
        left = self.a[self.rank :]
        x = left[:, columns]
        slopes = (left[:, -1] @ x) / np.einsum("ij,ij->j", x, x)
        if self.candidates.held is not None:
            left, x = self._held, self._held[:, columns]
        # The residuals themselves, as RSS less the gain would cancel in a close fit.
        residuals = left[:, -1:] - x * slopes
        fits.error[single] = np.einsum("ij,ij->j", residuals, residuals)
        fits.rank[single] += 1
        return fits

    def _with(self, columns: list[int]) -> tuple[float, int]:
        """The error and the rank with these columns more, for which no other column is rotated."""
        columns = self.independent(columns)[: len(self.a) - self.rank]
        r, rank = triangulate(self.a[self.rank :, [*columns, -1]]), self.rank + len(columns)
        if self.candidates.held is None:
            return float(r[-1, -1] ** 2), rank
        fitted = self._held[:, columns] @ solve_upper(r[:-1, :-1], r[:-1, -1])
        return float(np.sum((self._held[:, -1] - fitted) ** 2)), rank

    def removals(self, terms: Indices) -> Fits:
        """The models with one of `terms` less."""
        candidates, effects = self.candidates, self.a[: self.rank, -1]
        widths = candidates.widths[terms]
        places = np.full(candidates.design.width, -1)
        places[self.basis] = np.arange(self.rank)
        # What each removal takes from the effects: their projection on its rows of the root.
        lost = np.zeros((len(terms), self.rank))
        tangled = np.array([term in self._tangled for term in terms.tolist()], dtype=bool)
        single = (widths == 1) & ~tangled
        rows = self._root[places[candidates.starts[terms[single]]]]
        lost[single] = rows * ((rows @ effects) / np.einsum("ij,ij->i", rows, rows))[:, None]
        for i in np.flatnonzero((widths > 1) & ~tangled).tolist():
            q = np.linalg.qr(self._root[places[candidates.columns([terms[i]])]].T)[0]
            lost[i] = q @ (effects @ q)
        if candidates.held is None:
            error = self.rss + np.einsum("ij,ij->i", lost, lost)
        else:
            moved = lost @ (candidates.held_matrix[:, self.basis] @ self._root).T
            error = column_lengths((self._held[:, -1] + moved).T) ** 2
        fits = Fits(error, self.rank - widths)
        for i in np.flatnonzero(tangled).tolist():
            smaller = self.dropping(int(terms[i]))
            fits.error[i], fits.rank[i] = smaller.error, smaller.rank
        return fits

    def independent(self, columns: list[int]) -> list[int]:
        """Those of `columns` that a fit would keep, if they came after the basis."""
        candidates, k = self.candidates, self.rank
        if candidates.is_independent or not columns:
            return columns
        if len(columns) == 1:
            return columns if self._stand_apart(np.array(columns))[0] else []
        places = [*self.basis, *columns, -1]
        r = np.zeros((len(places), len(places)))
        r[:k] = np.triu(self.a[:k, places])
        r[k:, k:] = triangulate(self.a[k:, places[k:]])
        triangle = Triangle(r, candidates.triangle.shift[places], candidates.nobs)
        kept = independent_columns(triangle, candidates.design.alias_tolerance[places[:-1]])[k:]
        return [j for j, is_kept in zip(columns, kept, strict=True) if is_kept]

    def _extended(self, terms: Terms, columns: list[int]) -> Self:
        a, k = self.a, self.rank
        if columns := self.independent(columns)[: len(a) - k]:
            reflectors, tau, *_ = lapack.dgeqrf(a[k:, columns], lwork=64 * len(columns))
            a = a.copy(order="F")
            a[k:] = lapack.dormqr("L", "T", reflectors, tau, a[k:], 64 * (a.shape[1] + 65))[0]
        return type(self)(self.candidates, terms, a, self.basis + columns)

    def _stand_apart(self, columns: Indices) -> Mask:
        """`independent_columns`' rule, for many columns that each come next after the basis."""
        candidates = self.candidates
        if candidates.is_independent:
            return np.ones(len(columns), dtype=bool)
        left = column_lengths(self.a[self.rank :, columns])
        apart: Mask = left > 1e-2 * candidates.sizes[columns]
        near = columns[~apart]
        moved = column_lengths(self._slopes(near) * candidates.slack[self.basis, None])
        apart[~apart] = left[~apart] > np.hypot(candidates.slack[near], moved)
        return apart

    def _slopes(self, columns: Sequence[int] | Indices | slice) -> Matrix:
        """The regression of each of `columns` on the basis."""
        top = self.a[: self.rank]
        slopes: Matrix = solve_triangular(top[:, self.basis], top[:, columns], check_finite=False)
        return slopes

    @cached_property
    def _root(self) -> Matrix:
        return invert(np.triu(self.a[: self.rank, self.basis]))

    @cached_property
    def _held(self) -> Matrix:
        """The errors that this model's basis makes in each column of the held rows."""
        held = self.candidates.held_matrix
        return held - held[:, self.basis] @ self._slopes(slice(None))

    @cached_property
    def _aliased(self) -> list[int]:
        if self.candidates.is_independent:
            return []
        return sorted(set(self.candidates.columns(self.terms)).difference(self.basis))

    @cached_property
    def _tangled(self) -> Terms:
        """The terms with a column that is aliased, or that an aliased one could stand in for."""
        if not self._aliased:
            return frozenset()
        # What is left of each aliased column once one column of the basis is gone.
        freed = np.abs(self._slopes(self._aliased)) / column_lengths(self._root.T)[:, None]
        needed = (freed > 0.1 * self.candidates.slack[self._aliased]).any(axis=1)
        columns = {*self._aliased, *np.array(self.basis, dtype=np.intp)[needed].tolist()}
        return frozenset(
            t for t in self.terms if columns.intersection(self.candidates.columns([t]))
        )
