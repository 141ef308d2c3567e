"""The profiled deviance of a mixed model, with its exact gradient and Hessian.

The rows have the covariance sigma² V, with V = I + Z Psi Z'. Z1 is the grouping with the most
effects, whose share of Z'Z is block-diagonal; Z2 holds all the others. D = [X y] is in coordinates
that make it orthonormal. Psi is linear in its free entries, with the derivative E along each.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from betahat.estimators.mixed.blocks import (
    Operator,
    held_like,
    inner,
    inverse_by_sets,
    inverses,
    product,
    times,
    transposed,
)
from betahat.lazy import cached_property
from betahat.numerics.arrays import Indices, Mask, Matrix, Vector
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
    def on_diagonal(self) -> Mask:
        """Which of the `entries` are variances."""
        return np.array([i == j for _, i, j in self.entries])

    @cached_property
    def units(self) -> list[tuple[int, Matrix]]:
        """Each entry's grouping, and its E for one group."""
        found = [(f, np.zeros((self.shapes[f][1],) * 2)) for f, _, _ in self.entries]
        for (_, unit), (_, i, j) in zip(found, self.entries, strict=True):
            unit[i, j] = unit[j, i] = 1.0
        return found

    @cached_property
    def among_others(self) -> list[slice]:
        """Each grouping's columns of Z2. The first has none."""
        first = self.spans[0].stop
        return [slice(max(span.start - first, 0), span.stop - first) for span in self.spans]


class Deviance:
    """-2 log likelihood at one `theta`, less a constant. K is a cross-product under Z1 alone."""

    def __init__(self, likelihood: Likelihood, theta: Vector) -> None:
        self.likelihood, self.theta, self.factors = likelihood, theta, likelihood.factors(theta)
        root, others = likelihood.root, likelihood.others
        scaled = product(root, self.factors[0])
        own = product(scaled, transposed(scaled)) + np.eye(len(root))[..., None]
        self.shrinkage, self.log_determinant = inverses(own)
        self.shrunk = times(self.shrinkage, likelihood.along)
        gram = likelihood.within + likelihood.along.T @ self.shrunk
        if others:
            self.shrunk_others = times(self.shrinkage, others.along)
            self.k22 = others.within + others.along.T @ self.shrunk_others
            self.k2d = others.with_data + others.along.T @ self.shrunk
            size = len(self.k2d)
            self.identity = sparse.eye_array(size) if sparse.issparse(self.k22) else np.eye(size)
            scaled = self._between([factor.T for factor in self.factors], self.k22)
            inverse, log_determinant = inverse_by_sets(scaled + self.identity, others.sets)
            self.n22 = self._between(self.factors, inverse)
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

    def _between(self, blocks: Sequence[Matrix], a: Operator) -> Operator:
        """B A B' among Z2, for a symmetric A and the B that has each grouping's block."""
        stack = partial(sparse.vstack, format="csr") if sparse.issparse(a) else np.vstack
        pairs = list(zip(blocks, self.likelihood.among_others, strict=True))[1:]
        half = stack([times(block, a[span]) for block, span in pairs]).T
        return stack([times(block, half[span]) for block, span in pairs])

    @cached_property
    def k11(self) -> Matrix:
        root = self.likelihood.root
        return product(transposed(root), product(self.shrinkage, root))

    @cached_property
    def k12(self) -> Operator:
        return times(transposed(self.likelihood.root), self.shrunk_others)

    @cached_property
    def j22(self) -> Operator:
        """Z'V^-1 Z2 is K J."""
        return self.identity - self.n22 @ self.k22

    @cached_property
    def scores(self) -> Matrix:
        """F = Z'V^-1 D / `triangle`. Its last column is Z'V^-1 e, for residuals e of length 1."""
        crossed = times(transposed(self.likelihood.root), self.shrunk)
        if self.likelihood.others:
            crossed -= self.k12 @ (self.n22 @ self.k2d)
            crossed = np.vstack([crossed, self.j22.T @ self.k2d])
        scores: Matrix = crossed @ invert(self.triangle)
        return scores

    def _of_effect(self, grouping: int, effect: int) -> Matrix:
        """Its rows of F, one for each group."""
        likelihood = self.likelihood
        return self.scores[likelihood.spans[grouping]][effect :: likelihood.shapes[grouping][1]]

    @cached_property
    def changes(self) -> Matrix:
        """Each F'E F. Without its last row and column, the derivative of (X'V^-1 X)^-1."""
        found = []
        for f, i, j in self.likelihood.entries:
            half = self._of_effect(f, i).T @ self._of_effect(f, j)
            found.append(half if i == j else half + half.T)
        return np.array(found)

    @cached_property
    def _carried(self) -> list[Operator]:
        """For each entry of Z1, K21 E K12. For one of Z2, its grouping's rows of E Z2'V^-1 Z2."""
        h22, spans = self.k22 @ self.j22, self.likelihood.among_others
        return [
            times(e, h22[spans[f]]) if f else held_like(h22, self.k12.T @ times(e, self.k12))
            for f, e in self.likelihood.units
        ]

    def traces(self, *, restricted: bool) -> Vector:
        """Each tr(H E) for H = Z'V^-1 Z, which is the derivative of the log determinants."""
        likelihood, total = self.likelihood, self.k11.sum(axis=-1)
        traces = np.array([0.0 if f else np.vdot(total, e) for f, e in likelihood.units])
        if likelihood.others:
            traces += [
                own.diagonal(likelihood.among_others[f].start).sum() if f else -inner(own, self.n22)
                for own, (f, _) in zip(self._carried, likelihood.units, strict=True)
            ]
        traces -= restricted * np.einsum("aii->a", self.changes[:, :-1, :-1])
        return traces

    @cached_property
    def _trace_products(self) -> Matrix:
        """Each tr(H E H E)."""
        units, spans = self.likelihood.units, self.likelihood.among_others
        first = [e for f, e in units if not f]
        turned, count = np.array([product(self.k11, e) for e in first]), len(first)
        found = np.zeros((len(units),) * 2)
        flipped = turned.swapaxes(1, 2).reshape(count, -1)
        found[:count, :count] = turned.reshape(count, -1) @ flipped.T
        if not self.likelihood.others:
            return found
        carried, moved = self._carried, [times(e, self.k12) for e in first]
        halves = [own @ self.n22 for own in carried[:count]]
        across = [own @ self.j22 for own in carried[:count]]
        for a, b in combinations_with_replacement(range(len(units)), 2):
            (f, _), (g, e) = units[a], units[b]
            if f:
                found[a, b] = inner(carried[a][:, spans[g]], carried[b][:, spans[f]].T)
            elif g:
                found[a, b] = inner(across[a][:, spans[g]].T, times(e, self.j22[:, spans[g]].T))
            else:
                found[a, b] += inner(halves[a], halves[b].T)
                found[a, b] -= 2 * inner(moved[a].T @ times(self.k11, moved[b]), self.n22)
            found[b, a] = found[a, b]
        return found

    @cached_property
    def _forms(self) -> Matrix:
        """f'E H E f for each pair of entries and each column f of F."""
        likelihood, (_, k) = self.likelihood, self.likelihood.shapes[0]
        units, spans = likelihood.units, likelihood.spans
        first = np.array([e for f, e in units if not f])
        rows, count = [self._of_effect(0, i) for i in range(k)], len(first)
        # Under Z1 alone, each is a sum of some of these: two effects' scores, weighed by K.
        weighed = np.empty((k, k, k, k, len(self.triangle)))
        for i, j in combinations_with_replacement(range(k), 2):
            weighed[i, j] = weighed[j, i] = np.tensordot(self.k11, rows[i] * rows[j], 1)
        found = np.zeros((len(units), len(units), len(self.triangle)))
        half = np.tensordot(first, weighed, ((1, 2), (0, 2)))
        found[:count, :count] = np.tensordot(first, half, ((1, 2), (1, 2)))
        if not likelihood.others:
            return found
        # K21 E F for an entry of Z1, and E F for one of Z2.
        moved = np.zeros((len(units), *self.k2d.shape))
        for own, (f, e) in zip(moved, units, strict=True):
            scores = self.scores[spans[f]]
            if f:
                own[likelihood.among_others[f]] = times(e, scores)
            else:
                own[:] = times(e, self.k12).T @ scores
        summed = partial(np.einsum, "aij,ij->aj")
        for b in range(count):
            found[:count, b] -= summed(moved[:count], self.n22 @ moved[b])
        for b in range(count, len(units)):
            carried = self.j22 @ moved[b]
            found[:count, b] = found[b, :count] = summed(moved[:count], carried)
            found[count:, b] = summed(moved[count:], self.k22 @ carried)
        return found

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
                    column = self.factors[f][:, t]
                    found[a, b] = (i == s) * column[j] + (j == s) * column[i]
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
