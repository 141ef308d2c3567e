"""The normal equations D'WD a = D'Wz of the dummies D of several factors, on their cross-tables.

The largest factor's block is diagonal, so it is eliminated exactly. What remains for the other
factors' levels is the Schur complement S, whose null space holds the redundant levels.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import accumulate, combinations, combinations_with_replacement, pairwise
from operator import iadd
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from betahat.errors import DataError
from betahat.estimators.panel.solvers import (
    DENSE_LEVELS,
    TOLERANCE,
    Solver,
    conjugate_gradients,
    factoring_work,
    inverse_root,
    refined,
    sparse_inverse,
)
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.parallel import map_in_order

# A matrix, which is dense or sparse.
Table = Any

_MOST_STEPS = 20_000
# In multiplications: past these, S is not formed, or not factored.
_MOST_FORMING, _MOST_FACTORING = 2e8, 3e12
_COLUMNS_AT_ONCE = 8
_MOST_PROBES = 512
_NARROW_LEVELS = 32


class NormalEquations:
    """`levels` has each factor's level in each line of a table, and every level has a line."""

    def __init__(self, levels: Sequence[Indices], weights: Vector):
        self.lines = len(levels[0])
        self.totals: list[Any] = [np.bincount(own, weights) for own in levels]
        sizes = list(map(len, self.totals))
        self.first = int(np.argmax(sizes))
        self.others = [j for j in range(len(sizes)) if j != self.first]
        ends = list(accumulate((sizes[j] for j in self.others), initial=0))
        self.spans, self.size = [slice(*pair) for pair in pairwise(ends)], ends[-1]
        self.diagonal: Vector = np.concatenate(
            [np.zeros(0), *(self.totals[j] for j in self.others)]
        )

        def table(a: int, b: int) -> Table:
            return _cross_table(levels[a], levels[b], (sizes[a], sizes[b]), weights)

        self.tables = list(map_in_order(partial(table, self.first), self.others))
        self.crossings = {
            (a, b): table(self.others[a], self.others[b])
            for a, b in combinations(range(len(self.others)), 2)
        }

    def reweighted(self, levels: Sequence[Indices], weights: Vector) -> Self:
        """For the same cells, whose connections need no new search."""
        found = type(self)(levels, weights)
        vars(found)["_groups"] = self._groups
        return found

    def solve(
        self, sums: Sequence[Matrix], squares: Vector, roughly: float = 0.0
    ) -> tuple[list[Matrix], Matrix]:
        """The effects of columns z with these `sums` by level, a row for each, and their z'Pz.

        `squares` are the z'Wz, in proportion to which the sums were rounded. An iteration may stop
        once its residual has fallen to the share `roughly`.
        """
        means = sums[self.first] / self.totals[self.first]
        explained = np.dot(means, sums[self.first].T)
        if not self.others:
            return [means], explained
        pairs = zip(self.others, self.tables, strict=True)
        right = np.vstack([sums[j].T - table.T @ means.T for j, table in pairs])
        allowed = (roughly / TOLERANCE) ** 2 * (1 / self.diagonal) @ right**2
        x = self._solve_reduced(right, squares + allowed)
        effects = self._completed(x)
        effects[self.first] += means
        explained += right.T @ x
        return effects, (explained + explained.T) / 2

    def redundancy(self) -> tuple[int, list[Vector] | None]:
        """How many levels are redundant, and random effects that sum to 0 in every line.

        Those are left out where they sum to 0 for all other combinations of levels too.
        """
        groups, references = self._groups
        random = np.random.default_rng(0)
        null, further = random.normal(size=len(references))[groups], 0
        probes = np.zeros((self.size, 0))
        # Two factors have no other redundancy than their connected groups. With more, the part of
        # a random vector that S cannot recover lies in the rest of its null space.
        while len(self.others) > 1 and further == probes.shape[1] < _MOST_PROBES:
            lost = random.normal(size=(self.size, min(max(further // 2, 8), 64) if further else 2))
            # A rough solution that recovers the vector settles the matter as well.
            for squares in np.outer([1e-2] if further else [1e10, 1e-2], self.diagonal @ lost**2):
                lost -= lost[references[groups]] + self._solve_reduced(self._reduced(lost), squares)
                if np.linalg.norm(lost) < 1e-4:
                    break
            probes = np.hstack([probes, lost])
            further = int(np.linalg.matrix_rank(probes, tol=1e-4))
        if len(references) + further == len(self.others):
            return len(self.others), None
        null = null + probes[:, 0] if further else null
        return len(references) + further, [each[0] for each in self._completed(null[:, None])]

    @property
    def has_leverages(self) -> bool:
        """Whether `leverage_roots` and their use cost no more than a few fits."""
        is_small = self.size <= 2000 and len(self.totals[self.first]) * self.size <= 2e7
        return is_small and self.size * self.lines <= max(3e8, 64 * self.lines)

    def leverage_roots(self) -> list[Matrix]:
        """A row for each level. Summed over a line's levels and squared, they give its leverage.

        That is at weight 1, and beyond the first factor's own share.
        """
        root = inverse_root(self._grounded, self.diagonal) if self.others else np.zeros((0, 0))
        return [np.ascontiguousarray(each.T) for each in self._completed(root)]

    def _completed(self, x: Matrix) -> list[Matrix]:
        """With the first factor's effects that take back each of its levels' mean of the others."""
        effects = [np.ascontiguousarray(x[span].T) for span in self.spans]
        effects.insert(self.first, np.negative(self._means(x, range(len(effects))).T, order="C"))
        return effects

    def _means(self, x: Matrix, chosen: Sequence[int]) -> Matrix:
        totals = self.totals[self.first][:, None]
        products = (self.tables[a] @ x[self.spans[a]] for a in chosen)
        sums: Matrix = reduce(iadd, products) if chosen else np.zeros((len(totals), 0))
        sums /= totals
        return sums

    def _reduced(self, x: Matrix) -> Matrix:
        """S x, without forming the products of the wide tables."""
        product: Matrix = self.diagonal[:, None] * x
        for (a, b), block in self._narrow_blocks.items():
            product[self.spans[a]] += block @ x[self.spans[b]]
        means = self._means(x, list(self._wide))
        for a, transposed in self._wide.items():
            product[self.spans[a]] -= transposed @ means
        return product

    def _solve_reduced(self, right: Matrix, squares: Vector) -> Matrix:
        """The solution in which the first level of each connected group has the effect 0."""
        groups, references = self._groups
        # The equations of a group sum to 0 but for rounding, which no solution could remove.
        shares = self.diagonal / np.bincount(groups, self.diagonal)[groups]
        right = right - np.array([np.bincount(groups, b)[groups] * shares for b in right.T]).T
        # SciPy multiplies by two or three columns no faster at once than one by one.
        width = 1 if len(squares) <= 4 else min(-(-len(squares) // 2), _COLUMNS_AT_ONCE)
        count = -(-len(squares) // width) if self.size > DENSE_LEVELS else 1
        parts = np.array_split(np.arange(len(squares)), count)
        sides = [(right.take(part, axis=1), self.diagonal, squares[part]) for part in parts]
        for solver in self._solvers():
            found = list(map_in_order(partial(_applied, solver), sides))
            if all(each is not None for each in found):
                x = np.hstack(found)
                return x - x[references[groups]]  # type: ignore[no-any-return]
        raise DataError(Text("panel.not_converged"))

    def _solvers(self) -> Iterator[Solver]:
        """Each gets about as much work as it would take to prepare the next.

        Iteration is quick where levels are well connected, and factoring where they are not.
        """
        entries = sum(table.size for table in self.tables)
        if (forming := self._forming_work) > 4 * entries + 1e6:
            steps = 20 + 10 * forming / entries if forming <= _MOST_FORMING else _MOST_STEPS
            yield partial(conjugate_gradients, self._reduced, self._scales, int(steps))
            if forming > _MOST_FORMING:
                return
        schur = self._schur
        work = factoring_work(schur) if sparse.issparse(schur) else 0.0
        if (steps := min(work / (20 * schur.size), _MOST_STEPS)) >= 30:
            yield partial(conjugate_gradients, schur.__matmul__, self._scales, int(steps))
        if work <= _MOST_FACTORING:
            yield partial(refined, schur.__matmul__, self._inverse)

    @cached_property
    def _forming_work(self) -> float:
        dense = sum(table.shape[1] for table in self.tables if not sparse.issparse(table))
        counts = np.zeros(len(self.totals[self.first]))
        for table in filter(sparse.issparse, self.tables):
            counts += np.diff(table.indptr)
        return float(counts @ (counts + dense / 8)) + len(counts) * dense**2 / 100

    @cached_property
    def _wide(self) -> dict[int, Table]:
        """The tables of many columns, transposed."""
        return {a: t.T for a, t in enumerate(self.tables) if t.shape[1] > _NARROW_LEVELS}

    @cached_property
    def _scales(self) -> Vector:
        """The reciprocals of S's diagonal, or of a level's weight where little of that is left."""
        shares = [(1 / self.totals[self.first]) @ (table * table) for table in self.tables]
        own = self.diagonal - np.concatenate(shares)
        return 1 / np.where(own > 1e-6 * self.diagonal, own, self.diagonal)

    @cached_property
    def _narrow_blocks(self) -> dict[tuple[int, int], Table]:
        """Of S less `diagonal`, but for the products among the wide tables."""
        blocks: dict[tuple[int, int], Table] = {}
        for a, b in combinations_with_replacement(range(len(self.tables)), 2):
            if a not in self._wide or b not in self._wide:
                blocks[a, b] = self._block(a, b)
            elif a != b:
                blocks[a, b] = self.crossings[a, b]
        return blocks | {(b, a): block.T for (a, b), block in blocks.items()}

    @cached_property
    def _schur(self) -> Table:
        is_dense, count = self.size <= DENSE_LEVELS, len(self.tables)
        blocks: list[list[Table]] = [[None] * count for _ in range(count)]
        for a, b in combinations_with_replacement(range(count), 2):
            block = (_dense if is_dense else sparse.csr_array)(self._block(a, b))
            blocks[b][a], blocks[a][b] = block.T, block
        whole = np.block(blocks) if is_dense else sparse.block_array(blocks, format="csr")
        return _plus_diagonal(whole, self.diagonal)

    def _block(self, a: int, b: int) -> Table:
        """Of S less `diagonal`."""
        scale, right = -1 / self.totals[self.first], self.tables[b]
        is_sparse = sparse.issparse(right)
        right = sparse.diags_array(scale) @ right if is_sparse else right * scale[:, None]
        block = self.tables[a].T @ right
        return block if a == b else block + self.crossings[a, b]

    @property
    def _grounded(self) -> Table:
        """S with each group's first level tied to 0, which leaves the solutions as they are."""
        ties, references = np.zeros(self.size), self._groups[1]
        ties[references] = self.diagonal[references]
        return _plus_diagonal(self._schur, ties)

    @cached_property
    def _inverse(self) -> Callable[[Matrix], Matrix]:
        if sparse.issparse(self._schur):
            return sparse_inverse(self._grounded, self.diagonal)
        root = inverse_root(self._grounded, self.diagonal)
        return lambda right: root @ (root.T @ right)

    @cached_property
    def _groups(self) -> tuple[Indices, Indices]:
        """The levels of one factor that the first connects: each one's group, and each's first."""
        found = [
            _connected(t) + span.start for t, span in zip(self.tables, self.spans, strict=True)
        ]
        labels = np.concatenate([np.zeros(0, dtype=np.intp), *found])
        _, references, groups = np.unique(labels, return_index=True, return_inverse=True)
        return groups, references


def _applied(solver: Solver, side: tuple[Matrix, Vector, Vector]) -> Any:
    return solver(*side)


def _plus_diagonal(table: Table, values: Vector) -> Table:
    return table + (sparse.diags_array if sparse.issparse(table) else np.diag)(values)


def _dense(table: Table) -> Matrix:
    matrix: Matrix = table.toarray() if sparse.issparse(table) else table
    return matrix


def _cross_table(a: Indices, b: Indices, shape: tuple[int, int], weights: Vector) -> Table:
    if shape[0] * shape[1] <= 4 * len(a) + 20_000:
        return np.bincount(a * shape[1] + b, weights, shape[0] * shape[1]).reshape(shape)
    places = a.astype(np.int32), b.astype(np.int32)
    return sparse.csr_array((weights, places), shape=shape)


def _connected(table: Table) -> Indices:
    """A label for each column, shared by those that a chain of rows joins."""
    rows, columns = table.shape
    if not sparse.issparse(table) and table[:: rows // 64 + 1].all(axis=1).any():
        return np.zeros(columns, dtype=np.intp)
    table = sparse.csr_array(table)
    # Where a quarter of the rows connect all columns, the others cannot change that.
    for count in (rows // 4, rows) if table.nnz > 16 * columns > 1000 else (rows,):
        end = table.indptr[count]
        starts = np.append(np.zeros(columns, dtype=table.indptr.dtype), table.indptr[: count + 1])
        edges = table.data[:end], table.indices[:end], starts
        graph = sparse.csr_array(edges, shape=(columns + count,) * 2)
        labels: Indices = connected_components(graph, directed=False)[1][:columns]
        if not labels.any():
            break
    return labels
