"""The profiled deviance of a mixed model, with its exact gradient and Hessian.

The rows have the covariance sigma² V, with V = I + Z Psi Z'. Z1 is the grouping with the most
effects, whose share of Z'Z is block-diagonal; Z2 holds all the others. D = [X y] is in coordinates
that make it orthonormal. Psi is linear in its free entries, with the derivative E along each.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from betahat.estimators.mixed.blocks import (
    Operator,
    block_diagonal,
    inverse_by_sets,
    inverses,
    product,
    transposed,
)
from betahat.lazy import cached_property
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.numerics.triangle import invert


@dataclass(frozen=True, eq=False)
class OtherGroupings:
    """Z2 along each group's orthonormal basis of Z1, and the cross-products of what is left."""

    along: Operator
    within: Operator
    with_data: Matrix
    sets: list[Indices]
    """The columns of Z2 that shared rows or groups tie together."""


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Groupings are in the order of Z, and within one, each group's effects stand together."""

    shapes: Sequence[tuple[int, int]]
    """Each grouping's numbers of groups and of effects a group."""
    entries: Sequence[tuple[int, int, int]]
    """The free entries of Psi's lower triangle, and of its root: a grouping, a row, a column."""
    root: Matrix
    """For each group of Z1, R with R'R = Z1'Z1."""
    along: Matrix
    """D along each group's orthonormal basis of Z1."""
    within: Matrix
    """The cross-products of what is left of D."""
    others: OtherGroupings | None
    nobs: int
    restricted: bool

    @property
    def df(self) -> int:
        return self.nobs - self.restricted * (len(self.within) - 1)

    @cached_property
    def spans(self) -> list[slice]:
        ends = np.cumsum([0, *(count * k for count, k in self.shapes)]).tolist()
        return list(map(slice, ends, ends[1:]))

    def factors(self, theta: Vector) -> list[Matrix]:
        """For each grouping, the lower triangular L with LL' = Psi."""
        found = [np.zeros((k, k)) for _, k in self.shapes]
        for (grouping, i, j), value in zip(self.entries, theta.tolist(), strict=True):
            found[grouping][i, j] = value
        return found

    @cached_property
    def units(self) -> list[Matrix]:
        """Each entry's E, for one group."""
        found = [np.zeros((self.shapes[grouping][1],) * 2) for grouping, _, _ in self.entries]
        for unit, (_, i, j) in zip(found, self.entries, strict=True):
            unit[i, j] = unit[j, i] = 1.0
        return found

    @cached_property
    def directions(self) -> list[Operator]:
        """Each entry's E, for all the groups of its grouping."""
        pairs = zip(self.units, self.entries, strict=True)
        return [block_diagonal(unit, self.shapes[entry[0]][0]) for unit, entry in pairs]


class Deviance:
    """-2 log likelihood at one `theta`, less a constant. K is a cross-product under Z1 alone."""

    def __init__(self, likelihood: Likelihood, theta: Vector) -> None:
        self.likelihood, self.theta, self.factors = likelihood, theta, likelihood.factors(theta)
        root, others = likelihood.root, likelihood.others
        scaled = product(root, self.factors[0])
        inner = product(scaled, transposed(scaled)) + np.eye(len(root))[..., None]
        self.shrinkage, self.log_determinant = inverses(inner)
        shrinking = block_diagonal(self.shrinkage)
        self.shrunk = shrinking @ likelihood.along
        gram = likelihood.within + likelihood.along.T @ self.shrunk
        if others:
            shapes = zip(self.factors[1:], likelihood.shapes[1:], strict=True)
            factor = sparse.block_diag([block_diagonal(own, n) for own, (n, _) in shapes], "csr")
            self.shrunk_others = shrinking @ others.along
            self.k22 = others.within + others.along.T @ self.shrunk_others
            self.k2d = others.with_data + others.along.T @ self.shrunk
            size = len(self.k2d)
            self.identity = sparse.eye_array(size) if sparse.issparse(self.k22) else np.eye(size)
            inner = factor.T @ self.k22 @ factor + self.identity
            inverse, log_determinant = inverse_by_sets(inner, others.sets)
            self.n22 = factor @ inverse @ factor.T
            """V^-1 = V1^-1 - V1^-1 Z2 N Z2' V1^-1."""
            self.log_determinant += log_determinant
            gram -= self.k2d.T @ (self.n22 @ self.k2d)
        self.triangle = np.linalg.cholesky(gram).T
        """Of D'V^-1 D."""
        logs = 2 * np.log(self.triangle.diagonal())
        self.value = float(
            self.log_determinant
            + likelihood.restricted * logs[:-1].sum()
            + likelihood.df * logs[-1]
        )

    @cached_property
    def _root(self) -> Operator:
        return block_diagonal(transposed(self.likelihood.root))

    @cached_property
    def k11(self) -> Matrix:
        root = self.likelihood.root
        return product(transposed(root), product(self.shrinkage, root))

    @cached_property
    def k12(self) -> Operator:
        return self._root @ self.shrunk_others

    @cached_property
    def j22(self) -> Operator:
        """Z'V^-1 Z2 is K J."""
        return self.identity - self.n22 @ self.k22

    @cached_property
    def scores(self) -> Matrix:
        """F = Z'V^-1 D / `triangle`. Its last column is Z'V^-1 e, for residuals e of length 1."""
        crossed = self._root @ self.shrunk
        if self.likelihood.others:
            first = crossed - self.k12 @ (self.n22 @ self.k2d)
            crossed = np.vstack([first, self.j22.T @ self.k2d])
        scores: Matrix = crossed @ invert(self.triangle)
        return scores

    def among_others(self, grouping: int) -> slice:
        span, first = self.likelihood.spans[grouping], self.likelihood.spans[0].stop
        return slice(span.start - first, span.stop - first)

    @cached_property
    def _moved(self) -> list[Matrix]:
        """Each E F, in its own grouping's rows."""
        likelihood = self.likelihood
        pairs = zip(likelihood.directions, likelihood.entries, strict=True)
        return [e @ self.scores[likelihood.spans[entry[0]]] for e, entry in pairs]

    @cached_property
    def changes(self) -> Matrix:
        """Each F'E F. Without its last row and column, the derivative of (X'V^-1 X)^-1."""
        spans, pairs = self.likelihood.spans, zip(self._moved, self.likelihood.entries, strict=True)
        return np.array([self.scores[spans[entry[0]]].T @ moved for moved, entry in pairs])

    @cached_property
    def _carried(self) -> list[Operator]:
        """Each entry's K21 E K12, or for one of Z2 its E among all of Z2."""
        found, size = [], len(self.k2d)
        for e, (grouping, _, _) in zip(
            self.likelihood.directions, self.likelihood.entries, strict=True
        ):
            if grouping:
                rows = sparse.eye_array(size, format="csr")[self.among_others(grouping)]
            found.append(
                (rows if grouping else self.k12).T @ (e @ (rows if grouping else self.k12))
            )
        return found

    @cached_property
    def _h22(self) -> Operator:
        return self.k22 @ self.j22

    def traces(self, *, restricted: bool) -> Vector:
        """Each tr(H E), which is the derivative of the log determinants."""
        likelihood, total = self.likelihood, self.k11.sum(axis=-1)
        traces = np.zeros(len(self.theta))
        for a, (grouping, _, _) in enumerate(likelihood.entries):
            if not grouping:
                traces[a] = (total * likelihood.units[a]).sum()
            if likelihood.others:
                traces[a] += (self._carried[a] * (self._h22 if grouping else -self.n22)).sum()
        traces -= restricted * np.einsum("aii->a", self.changes[:, :-1, :-1])
        return traces

    @cached_property
    def _trace_products(self) -> Matrix:
        """Each tr(H E H E)."""
        likelihood, count = self.likelihood, len(self.theta)
        first = [a for a, entry in enumerate(likelihood.entries) if not entry[0]]
        turned = np.array([product(self.k11, likelihood.units[a]) for a in first])
        found = np.zeros((count, count))
        flipped = turned.swapaxes(1, 2).reshape(len(first), -1)
        found[np.ix_(first, first)] = turned.reshape(len(first), -1) @ flipped.T
        if not likelihood.others:
            return found
        carried, k11 = self._carried, block_diagonal(self.k11)
        moved = [likelihood.directions[a] @ self.k12 for a in first]
        halves = [(self.n22 if a in first else self._h22) @ carried[a] for a in range(count)]
        for b in range(count):
            across = None if b in first else self.j22 @ carried[b] @ self.j22.T
            for a in range(b + 1):
                if a in first and across is not None:
                    found[a, b] += (carried[a] * across).sum()
                else:
                    found[a, b] += (halves[a] * halves[b].T).sum()
                if b in first:
                    found[a, b] -= 2 * ((moved[a].T @ (k11 @ moved[b])) * self.n22).sum()
                found[b, a] = found[a, b]
        return found

    @cached_property
    def _forms(self) -> Matrix:
        """f'E H E f for each pair of entries and each column f of F."""
        likelihood, k11 = self.likelihood, block_diagonal(self.k11)
        spans, found = likelihood.spans, []
        for moved, (grouping, _, _) in zip(self._moved, likelihood.entries, strict=True):
            if grouping:
                carried = self.j22[:, self.among_others(grouping)] @ moved
                image = np.vstack([self.k12 @ carried, self.k22 @ carried])
            else:
                image = k11 @ moved
                if likelihood.others:
                    carried = self.k12.T @ moved
                    image = np.vstack(
                        [image - self.k12 @ (self.n22 @ carried), self.j22.T @ carried]
                    )
            pairs = zip(self._moved, likelihood.entries, strict=True)
            found.append([np.einsum("ij,ij->j", own, image[spans[e[0]]]) for own, e in pairs])
        return np.array(found)

    def information(self, *, restricted: bool) -> Matrix:
        """Twice the expected information about Psi's entries, were sigma known."""
        if not restricted:
            return self._trace_products
        fixed = self.changes[:, :-1, :-1].reshape(len(self.theta), -1)
        found: Matrix = self._trace_products - 2 * self._forms[..., :-1].sum(-1) + fixed @ fixed.T
        return found

    @cached_property
    def shares(self) -> Vector:
        """The relative fall of the residual sum of squares along each entry."""
        return self.changes[:, -1, -1]

    @cached_property
    def _slopes(self) -> Vector:
        likelihood = self.likelihood
        return self.traces(restricted=likelihood.restricted) - likelihood.df * self.shares

    @cached_property
    def jacobian(self) -> Matrix:
        """Of Psi's entries, a row each, by `theta`."""
        entries, found = self.likelihood.entries, np.zeros((len(self.theta),) * 2)
        for a, (f, i, j) in enumerate(entries):
            for b, (g, s, t) in enumerate(entries):
                if f == g:
                    found[a, b] = (i == s) * self.factors[f][j, t] + (j == s) * self.factors[f][
                        i, t
                    ]
        return found

    @cached_property
    def gradient(self) -> Vector:
        return self._slopes @ self.jacobian

    @cached_property
    def hessian(self) -> Matrix:
        likelihood, mixed = self.likelihood, self.changes[:, :-1, -1]
        squares = 2 * (self._forms[..., -1] - mixed @ mixed.T) - np.outer(self.shares, self.shares)
        by_psi = likelihood.df * squares - self.information(restricted=likelihood.restricted)
        found: Matrix = self.jacobian.T @ by_psi @ self.jacobian
        slopes = likelihood.factors(self._slopes)
        for a, (f, i, j) in enumerate(likelihood.entries):
            for b, (g, s, t) in enumerate(likelihood.entries):
                if (f, j) == (g, t):
                    found[a, b] += slopes[f][i, s] + slopes[f][s, i]
        return found


def deviance_at(likelihood: Likelihood, theta: Vector) -> Deviance | None:
    """`None` where rounding leaves it without a value."""
    try:
        with np.errstate(all="ignore"):
            found = Deviance(likelihood, theta)
    except np.linalg.LinAlgError:
        return None
    return found if math.isfinite(found.value) else None
