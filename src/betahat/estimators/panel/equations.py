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
from betahat.estimators.panel.tables import (
    Table,
    connected,
    cross_table,
    dense,
    divided_rows,
    plus_diagonal,
)
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.parallel import map_in_order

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
            return cross_table(levels[a], levels[b], (sizes[a], sizes[b]), weights)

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

    def rank(self) -> tuple[int, list[Vector] | None]:
        """That of the dummies, and random effects that sum to 0 in every line.

        Those are left out where they sum to 0 for all other combinations of levels too.
        """
        groups, references = self._groups, self._references
        random, probes = np.random.default_rng(0), self._paired_contrasts()
        probes -= probes[references[groups]]
        further, count = _rank(probes), 2 * (len(self.others) > 1)
        # Two factors have no other redundancy than their connected groups. With more, the part of
        # a random vector that S cannot recover lies in the rest of its null space.
        while count and further < _MOST_PROBES:
            lost = random.normal(size=(self.size, count))
            # A rough solution that finds nothing new settles the matter as well.
            for squares in np.outer([1e10, 1e-2], self.diagonal @ lost**2):
                lost -= lost[references[groups]] + self._solve_reduced(self._reduced(lost), squares)
                if not (new := _rank(both := np.hstack([probes, lost])) - further):
                    break
            probes, further = both if new else probes, further + new
            count = min(4 * count, 64) if new == count else 0
        rank = len(self.totals[self.first]) + self.size - len(references) - further
        if len(references) + further == len(self.others):
            return rank, None
        null = random.normal(size=len(references))[groups]
        null += probes @ random.normal(size=probes.shape[1]) / max(further, 1) ** 0.5
        return rank, [each[0] for each in self._completed(null[:, None])]

    def _paired_contrasts(self) -> Matrix:
        """For each connected group of two other factors: 1 at one's levels, -1 at the other's."""
        found = [np.zeros((self.size, 0))]
        for (a, b), table in self.crossings.items():
            labels = connected(table)
            members = labels[:, None] == np.unique(labels)[1:_MOST_PROBES]
            found.append(np.zeros((self.size, members.shape[1])))
            found[-1][self.spans[a]], found[-1][self.spans[b]] = table @ members > 0, -1.0 * members
        return np.hstack(found)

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
        products = (self._shares[a] @ x[self.spans[a]] for a in chosen)
        return reduce(iadd, products) if chosen else np.zeros((len(self.totals[self.first]), 0))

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
        """The solution in which the reference of each connected group has the effect 0."""
        groups, references = self._groups, self._references
        # The equations of a group sum to 0 but for rounding, which no solution could remove.
        shares = self.diagonal / np.bincount(groups, self.diagonal)[groups]
        right = right - np.array([np.bincount(groups, b)[groups] * shares for b in right.T]).T
        # SciPy multiplies by two or three columns no faster at once than one by one.
        width = 1 if len(squares) <= 4 else min(-(-len(squares) // 2), _COLUMNS_AT_ONCE)
        count = -(-len(squares) // width) if self.size > DENSE_LEVELS else 1
        parts = np.array_split(np.arange(len(squares)), count)
        sides = [(right.take(part, axis=1), squares[part]) for part in parts]
        for solver in self._solvers():
            found: list[Any] = list(map_in_order(solver, sides))
            if all(each is not None for each in found):
                x = np.hstack(found)
                return x - x[references[groups]]  # type: ignore[no-any-return]
        raise DataError(Text("panel.not_converged"))

    def _solvers(self) -> Iterator[Solver]:
        """Each gets about as much work as it would take to prepare the next.

        Iteration is quick where levels are well connected, and factoring where they are not.
        """
        entries = sum(table.size for table in self.tables)
        wide = sum(table.size for table in self._wide.values())
        if (forming := self._forming_work) > 4 * wide + 1e6:
            steps = 20 + 10 * forming / entries if forming <= _MOST_FORMING else _MOST_STEPS
            yield partial(
                conjugate_gradients, self._reduced, self.diagonal, self._scales, int(steps)
            )
            if forming > _MOST_FORMING:
                return
        schur = self._schur
        work = factoring_work(schur) if sparse.issparse(schur) else 0.0
        if (steps := min(work / (20 * schur.size), _MOST_STEPS)) >= 30:
            yield partial(
                conjugate_gradients, schur.__matmul__, self.diagonal, self._scales, int(steps)
            )
        if work <= _MOST_FACTORING:
            yield partial(refined, schur.__matmul__, self.diagonal, self._inverse)

    @cached_property
    def _forming_work(self) -> float:
        full = sum(table.shape[1] for table in self.tables if not sparse.issparse(table))
        counts = np.zeros(len(self.totals[self.first]))
        for table in filter(sparse.issparse, self.tables):
            counts += np.diff(table.indptr)
        return float(counts @ (counts + full / 8)) + len(counts) * full**2 / 100

    @cached_property
    def _wide(self) -> dict[int, Table]:
        """The tables of many columns, transposed."""
        return {a: t.T for a, t in enumerate(self.tables) if t.shape[1] > _NARROW_LEVELS}

    @cached_property
    def _shares(self) -> list[Table]:
        """The tables, with each row divided by its sum."""
        return [divided_rows(table, self.totals[self.first]) for table in self.tables]

    @cached_property
    def _scales(self) -> Vector:
        """The preconditioner: S's diagonal, which is far below `diagonal` where units stay put."""
        own = self.diagonal.copy()
        for a in self._wide:
            if getattr(table := self.tables[a], "has_canonical_format", True):
                own[self.spans[a]] -= (1 / self.totals[self.first]) @ table**2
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
            block = (dense if is_dense else sparse.csr_array)(self._block(a, b))
            blocks[b][a], blocks[a][b] = block.T, block
        whole = np.block(blocks) if is_dense else sparse.block_array(blocks, format="csr")
        return plus_diagonal(whole, self.diagonal)

    def _block(self, a: int, b: int) -> Table:
        """Of S less `diagonal`."""
        block = self.tables[a].T @ self._shares[b]
        return -block if a == b else self.crossings[a, b] - block

    @property
    def _grounded(self) -> Table:
        """S with each group's reference tied to 0, which leaves the solutions as they are."""
        ties, references = np.zeros(self.size), self._references
        ties[references] = self.diagonal[references]
        return plus_diagonal(self._schur, ties)

    @cached_property
    def _inverse(self) -> Callable[[Matrix], Matrix]:
        if sparse.issparse(self._schur):
            return sparse_inverse(self._grounded, self.diagonal)
        root = inverse_root(self._grounded, self.diagonal)
        return lambda right: root @ (root.T @ right)

    @cached_property
    def _groups(self) -> Indices:
        """For each level, its group: those of its factor that the first factor joins to it."""
        found = [connected(t) + span.start for t, span in zip(self.tables, self.spans, strict=True)]
        labels = np.concatenate([np.zeros(0, dtype=np.intp), *found])
        return np.unique(labels, return_inverse=True)[1]

    @cached_property
    def _references(self) -> Indices:
        """Each group's heaviest level, on which the rounding of the whole group weighs least."""
        order = np.argsort(-self.diagonal, kind="stable")
        return order[np.unique(self._groups[order], return_index=True)[1]]


def _rank(probes: Matrix) -> int:
    return int(np.linalg.matrix_rank(probes, tol=1e-4)) if probes.size else 0
