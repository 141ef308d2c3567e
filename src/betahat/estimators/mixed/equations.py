"""From the groups' sums to the likelihood, in coordinates that no column's units can affect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from betahat.design.design import Design
from betahat.design.factors import Factor, Numbering
from betahat.design.frame import Frame
from betahat.errors import DataError
from betahat.estimators.mixed.blocks import (
    Operator,
    block_diagonal,
    connected_sets,
    placed,
    product,
    roots,
    times,
    transposed,
)
from betahat.estimators.mixed.groups import GroupSums, RandomFactor, Tables
from betahat.estimators.mixed.likelihood import Likelihood, OtherGroupings
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.numerics.solution import Solution
from betahat.numerics.triangle import keeping_columns, triangulate
from betahat.passes.rows import Rows

# The effects beside the largest grouping's that rows may tie together: their algebra is dense.
MOST_CROSSED = 5000
# Where less than this share of the residuals lies within groups, subtraction would lose digits.
_LITTLE_WITHIN = 1e-4


@dataclass(frozen=True, eq=False)
class Groups:
    """A grouping's levels. Its working columns Z are `basis`' (columns - `shift`)."""

    grouping: RandomFactor
    factor: Factor
    shift: Vector
    basis: Matrix

    def numbers(self, frame: Frame) -> Indices:
        """Each row's group, or -1 for a new one."""
        return self.factor(self.grouping.cells(frame, strict=False))

    def working(self, frame: Frame) -> Matrix:
        """Z, with a row for each effect."""
        columns = self.grouping.columns(frame, strict=False)
        return self.basis.T @ (columns - self.shift[:, None])

    @property
    def to_given(self) -> Matrix:
        """Turns effects of the working columns into those of the columns as they were given."""
        given = self.basis[self.grouping.places]
        for term, span in zip(self.grouping.terms, self.grouping.spans, strict=True):
            if term.intercept:
                given[span.start] -= self.shift @ self.basis
            given[span, : span.start] = given[span, span.stop :] = 0.0
        return given


@dataclass(frozen=True, eq=False)
class Crossed:
    """For two groupings, a matrix for each pair of their groups that shares rows."""

    pair: tuple[int, int]
    numbers: Indices
    """Two rows: each pair's group in the first grouping, and in the second."""
    blocks: Matrix

    @cached_property
    def _cells(self) -> tuple[Numbering, Indices]:
        numbering, places = Numbering.of([self.numbers[0] << 32 | self.numbers[1]])
        return numbering, np.argsort(places)

    def at(self, first: Indices, second: Indices) -> Matrix:
        """Zeros for groups that share no rows."""
        numbering, order = self._cells
        cells = numbering(first << 32 | second)
        return np.where(cells >= 0, self.blocks[..., order[cells]], 0.0)


@dataclass(frozen=True, eq=False)
class GroupMoments:
    groups: Groups
    own: Matrix
    """Each group's Z'WZ."""
    data: Matrix
    """Z'WD, with each group's effects in adjacent rows."""
    totals: Vector
    """The sum of the weights, then the weighted sums of the shifted [X y]."""


def to_orthonormal(plain: Solution) -> Matrix:
    """Turns the shifted [X y] into D: an orthonormal basis of X, then the residuals at length 1."""
    residuals = np.append(-plain.centered, 1.0) / np.sqrt(plain.rss)
    return np.column_stack([np.vstack([plain.root, np.zeros(plain.rank)]), residuals])


def from_orthonormal(plain: Solution) -> Matrix:
    """Turns D into the shifted [X y], with aliased columns as mixtures of the kept ones."""
    kept = np.append(plain.kept, True)
    coordinates = np.zeros((plain.rank + 1, len(kept)))
    coordinates[:, kept] = keeping_columns(plain.triangle.r, kept)
    coordinates[:, ~kept] = coordinates[:, :-1] @ plain.regressions.T
    coordinates[-1, -1] = np.sqrt(plain.rss)
    return coordinates


def group_moments(grouping: RandomFactor, table: GroupSums, plain: Solution) -> GroupMoments:
    """Each term's working columns have a mean square of 1, and are uncorrelated."""
    shift, places = table.left, grouping.places
    columns, sums = table.pooled(shift, np.append(shift, plain.triangle.shift))
    factor, own, data = Factor.of(columns)[0], sums[:, : len(shift)], sums[:, len(shift) :]
    if len(factor) < 2 or len(factor) >= plain.nobs:
        key = "one_group" if len(factor) < 2 else "one_row_each"
        raise DataError(Text(f"mixed.{key}", group=grouping.group.label))
    root = roots(own.sum(axis=-1, keepdims=True) / plain.nobs)[0][..., 0]
    basis = np.eye(len(shift))[:, places]
    for term, span in zip(grouping.terms, grouping.spans, strict=True):
        if not term.intercept:
            basis[0, span] += shift[places[span]]
        r = triangulate(root @ basis[:, span])
        sizes = np.linalg.norm(r, axis=0) * 1e-7 + np.abs(shift[places[span]]) * root[0, 0] * 1e-13
        if span.start == span.stop or not (np.abs(r.diagonal()) > sizes).all():
            raise DataError(Text("mixed.repeated_slope", term=term.text))
        basis[:, span] = solve_triangular(r, basis[:, span].T, trans="T").T
    crossed = np.tensordot(data, basis, (0, 0)).reshape(data.shape[1], -1).T @ to_orthonormal(plain)
    totals = np.append(own[0, 0].sum(), data[0].sum(axis=-1))
    groups = Groups(grouping, factor, shift, basis)
    return GroupMoments(groups, product(basis.T, product(own, basis)), crossed, totals)


def likelihood_of(
    moments: Sequence[GroupMoments],
    order: Sequence[int],
    crossings: Sequence[Crossed],
    rows: Rows,
    design: Design,
    plain: Solution,
) -> Likelihood:
    """The restricted one. `order` has the places of the groupings, that of Z1 first."""
    first, each = moments[order[0]], [moments[i].groups for i in order]
    root, to_basis = roots(first.own)
    along = times(to_basis, first.data)
    within = np.eye(plain.rank + 1) - along.T @ along
    if _left_of_response(within) < _LITTLE_WITHIN:
        fits = times(transposed(to_basis), along)
        within = rows.reduce(partial(_within, design, plain, first.groups, fits))
        if _left_of_response(within) < 1e-20 + (10 * plain.rounding) ** 2 / plain.rss:
            raise DataError(Text("mixed.no_residuals", group=first.groups.grouping.group.label))
    shapes = [(len(groups.factor), groups.basis.shape[1]) for groups in each]
    entries = [
        (f, i, j)
        for f, groups in enumerate(each)
        for span in groups.grouping.spans
        for i in range(span.start, span.stop)
        for j in range(span.start, i + 1)
    ]
    others = _others(moments, order, crossings, to_basis, along) if len(order) > 1 else None
    return Likelihood(shapes, entries, root, along, within, others, plain.nobs, True)


def _others(
    moments: Sequence[GroupMoments],
    order: Sequence[int],
    crossings: Sequence[Crossed],
    to_basis: Matrix,
    along: Matrix,
) -> OtherGroupings:
    def assembled(own: Sequence[Matrix], between: Sequence[Matrix]) -> Operator:
        grid = {(i, i): block_diagonal(blocks) for i, blocks in enumerate(own)}
        for each, blocks in zip(crossings, between, strict=True):
            i, j = each.pair
            grid[i, j] = placed(blocks, each.numbers, (own[i].shape[-1], own[j].shape[-1]))
            grid[j, i] = grid[i, j].T
        return sparse.block_array([[grid[i, j] for j in order[1:]] for i in order], format="csr")

    own, between, first = [m.own for m in moments], [c.blocks for c in crossings], len(along)
    ties = assembled(list(map(np.ones_like, own)), list(map(np.ones_like, between)))
    sets = connected_sets(ties.T @ ties)
    if sets[-1].shape[1] > MOST_CROSSED:
        names = [moments[i].groups.grouping.group.label for i in order[1:]]
        raise DataError(Text("mixed.too_many_crossed", groups=names, limit=MOST_CROSSED))
    whole = assembled(own, between)
    shared = times(to_basis, whole[:first])
    data = np.vstack([moments[i].data for i in order[1:]]) - shared.T @ along
    # A matrix that is small, or a good part full, is quicker held dense.
    is_dense = len(data) < 100 or 4 * sum(s.size * s.shape[1] for s in sets) > len(data) ** 2
    if is_dense and first * len(data) < max(12 * shared.nnz, 1 << 16):
        shared = shared.toarray()
    within = (whole[first:].toarray() if is_dense else whole[first:]) - shared.T @ shared
    return OtherGroupings(shared, within, data, sets)


def crossings_of(moments: Sequence[GroupMoments], tables: Tables) -> Iterator[Crossed]:
    """Z'WZ between each two groupings."""
    for i, j in combinations(range(len(moments)), 2):
        left, right = moments[i].groups, moments[j].groups
        columns, sums = tables[i, j].pooled(left.shift, right.shift)
        split = len(left.factor.columns)
        numbers = np.array([Factor.of(own)[1] for own in (columns[:split], columns[split:])])
        yield Crossed((i, j), numbers, product(left.basis.T, product(sums, right.basis)))


def _left_of_response(within: Matrix) -> float:
    """The residual sum of squares of the model that fits every group's effects freely."""
    values, vectors = np.linalg.eigh(within[:-1, :-1])
    explained = (within[-1, :-1] @ vectors)[values > 1e-12] ** 2 / values[values > 1e-12]
    return float(within[-1, -1] - explained.sum() * (1 + 1e-14))


def _within(design: Design, plain: Solution, groups: Groups, fits: Matrix, frame: Frame) -> Matrix:
    """The cross-products of D's residuals from each group's own least-squares fit."""
    matrix, numbers, z = design.augmented(frame), groups.numbers(frame), groups.working(frame)
    left = matrix.times(to_orthonormal(plain).T, plain.triangle.shift)
    for j, column in enumerate(z):
        left -= fits[numbers * len(z) + j].T * column
    return (left if matrix.weights is None else left * matrix.weights) @ left.T
