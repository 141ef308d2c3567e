"""The best subset, by branch and bound.

A node has terms that are in, terms that are dropped, and free ones; none of its models fits better
than the one with every free term. Terms that are aliased or nearly so are decided one node at a
time, on the triangle. What remains is well conditioned, and is searched thousands of nodes at once
on the coefficients and their covariance, where dropping a term is a sweep.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from betahat import progress
from betahat.analyses.select.coding import Terms
from betahat.analyses.select.stepwise import TIE
from betahat.errors import DataError
from betahat.estimators.ols.select.triangle import CandidateTriangle
from betahat.estimators.ols.select.updates import SubsetQR
from betahat.messages import Text
from betahat.numerics.arrays import Indices, Mask, Matrix, Vector
from betahat.numerics.triangle import column_lengths, invert, triangulate

MAX_TERMS = 50
MAX_NODES = 20_000_000
# The nodes of a batch that take as long as one node on the triangle.
_EXACT_NODE = 200
# A node counts once more for so many cells, so that wide factors reach the limit no later.
_CELLS_OF_A_NODE = 400
# Sweeps lose this factor, squared, in accuracy.
_MAX_CONDITION = 1e3
_BATCH_CELLS = 1 << 18
# A term with more columns is decided early, so that it leaves the matrices of the nodes below.
_WIDE = 12


class BestSubsets:
    """The best model yet found with each number of coefficients.

    `allowed` turns their RSS into the RSS that a model of each size must beat to be kept.
    """

    def __init__(self, candidates: CandidateTriangle, allowed: Callable[[Vector], Vector]) -> None:
        self.candidates, self._allowed = candidates, allowed
        self.rss = np.full(candidates.design.width + 1, np.inf)
        self.terms: dict[int, Terms] = {}
        self.limits = self.rss.copy()
        self.nodes = 0

    def offer(self, terms: Terms, rss: float, rank: int) -> None:
        rss = max(rss, self.candidates.floor)
        if rss < self.rss[rank] * (1 - TIE):
            self.rss[rank], self.terms[rank] = rss, self.candidates.design.closure(terms)
            limits = self._allowed(self.rss) * (1 - TIE)
            self.limits = np.where(limits > self.candidates.floor, limits, -np.inf)

    def spend(self, nodes: int, done: float) -> None:
        self.nodes += nodes
        if self.nodes > MAX_NODES:
            raise DataError(Text("selection.too_many_subsets", limit=MAX_NODES))
        progress.report(Text("selection.searching_subsets"), done)


def explore(best: BestSubsets, start: SubsetQR) -> None:
    """Offer `best` every model that holds the terms of `start` and may beat their limits."""
    needs = start.candidates.design.needs
    waiting, done = [(start, start.candidates.design.everything - start.terms, 1.0)], 0.0
    while waiting:
        inside, free, share = waiting.pop()
        best.spend(_EXACT_NODE, done)
        best.offer(inside.terms, inside.rss, inside.rank)
        found = _root_of(inside, free)
        if isinstance(found, _Nodes):
            for part in _sweep(best, found):
                best.spend(part[0], done + share * part[1])
        elif found is not None and inside.adding(free).rss < best.limits[inside.rank :].max():
            joined = needs[found] | {found}
            others = frozenset(term for term in free - {found} if found not in needs[term])
            waiting.append((inside.adding(joined), free - joined, share / 2))
            waiting.append((inside, others, share / 2))
            continue
        done += share


@dataclass(frozen=True, eq=False)
class _Term:
    """A free term. Sets of them are the bits of an integer."""

    place: int
    width: int
    bit: int
    needs: int


@dataclass(frozen=True, eq=False)
class _Nodes:
    """Nodes with the same `free` terms. Each array has a first axis for the nodes.

    `b` and `v` are the coefficients of the free columns, and their part of (X'X)^-1, in the model
    with all of them, which has `rss` and `rank`. In every node, `v` is at most `ceiling` times I.
    """

    inside: Terms
    terms: Sequence[_Term]
    free: Sequence[_Term]
    ceiling: float
    b: Matrix
    v: Matrix
    rss: Vector
    rank: Indices
    dropped: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.rss)

    def take(self, which: Mask | Indices | slice) -> Self:
        arrays = ("b", "v", "rss", "rank", "dropped")
        return replace(self, **{name: getattr(self, name)[which] for name in arrays})

    @property
    def widths(self) -> Indices:
        return np.array([term.width for term in self.free])

    @property
    def starts(self) -> Indices:
        return np.cumsum(self.widths) - self.widths


def _root_of(inside: SubsetQR, free: Terms) -> _Nodes | int | None:
    """The first node, or a term nearly collinear with others; `None` if none adds a column."""
    candidates, left = inside.candidates, inside.a[inside.rank :]
    columns = {term: inside.independent(candidates.columns([term])) for term in sorted(free)}
    bits = {term: 1 << i for i, term in enumerate(term for term in columns if columns[term])}
    if not bits:
        return None
    needs = candidates.design.needs
    terms = [
        _Term(term, len(columns[term]), bit, sum(bits.get(other, 0) for other in needs[term]))
        for term, bit in bits.items()
    ]
    owners = np.repeat(list(bits), [term.width for term in terms])
    bases = [_orthonormal(left[:, columns[term]]) for term in bits]
    r = triangulate(np.hstack([*bases, left[:, -1:]]))
    if (weak := np.abs(r.diagonal()[:-1]) < 1 / _MAX_CONDITION).any():
        return int(owners[weak.argmax()])
    root = invert(r[:-1, :-1])
    if (reach := column_lengths(root.T)).max() > _MAX_CONDITION:
        return int(owners[reach.argmax()])
    # Recoded so that each term's own coefficients are uncorrelated, with variance 1.
    root = np.vstack([_orthonormal(root[owners == term].T).T for term in bits])
    v = root @ root.T
    state = root @ r[:-1, -1], v, r[-1, -1] ** 2, inside.rank + len(v), np.int64(0)
    ceiling = float(np.linalg.eigvalsh(v)[-1])
    return _Nodes(inside.terms, terms, terms, ceiling, *(np.array([part]) for part in state))


def _orthonormal(columns: Matrix) -> Matrix:
    return columns / np.linalg.norm(columns) if columns.shape[1] == 1 else np.linalg.qr(columns)[0]


def _sweep(best: BestSubsets, root: _Nodes) -> Iterator[tuple[int, float]]:
    """Search below `root`, giving the size of each batch and the share of the work that is done."""
    waiting, done = [(root, 1.0)], 0.0
    while waiting:
        nodes, share = waiting.pop()
        yield len(nodes) * (1 + nodes.v[0].size // _CELLS_OF_A_NODE), done
        _offer(best, nodes)
        if nodes.free:
            margins, stakes = _bound(nodes, best.limits)
            alive = np.flatnonzero(margins > 0)
        if not (nodes.free and len(alive)):
            done += share
            continue
        term = _next_term(nodes, stakes[alive].mean(axis=0))
        # The most promising are searched first, as what they find prunes the others.
        alive = alive[np.argsort(margins[alive])]
        parts = np.array_split(
            alive, min(len(alive), 1 + len(alive) * nodes.v[0].size // _BATCH_CELLS)
        )
        waiting += [(_branch(nodes, part, term), share / len(parts)) for part in parts]


def _offer(best: BestSubsets, nodes: _Nodes) -> None:
    needed = np.bitwise_or.reduce([0, *(term.needs for term in nodes.free)])
    better = np.flatnonzero((nodes.rss < best.limits[nodes.rank]) & (nodes.dropped & needed == 0))
    better = better[np.argsort(nodes.rss[better])]
    for i in better[np.unique(nodes.rank[better], return_index=True)[1]]:
        terms = (term.place for term in nodes.terms if not nodes.dropped[i] & term.bit)
        best.offer(nodes.inside.union(terms), float(nodes.rss[i]), int(nodes.rank[i]))


def _bound(nodes: _Nodes, limits: Vector) -> tuple[Vector, Matrix]:
    """By how much a model below each node could beat its limit, and what each term is worth.

    Dropping the columns D adds b'V^-1 b over D to the RSS, which is at least 2t'b - t'Vt for any
    t. Taking each term's t along its own b leaves one coefficient per term, which is positive.
    The sum is then at least what the dearest term adds alone, and at least the sum of b²/c for
    any diagonal c that is no less than V for positive t. The ceiling is one such diagonal, and
    Gershgorin's sums of the positive entries are another.
    """
    widths, b = nodes.widths, nodes.b
    if len(widths) == b.shape[1]:
        squares, signs = b**2, np.copysign(1.0, b)
        v = nodes.v * signs[:, :, None] * signs[:, None]
    else:
        squares = np.add.reduceat(b**2, nodes.starts, axis=1)
        along = np.repeat(np.eye(len(widths)), widths, axis=1) * b[:, None]
        along /= np.sqrt(squares + 1e-300)[:, :, None]
        v = along @ nodes.v @ along.mT
    spread = np.sqrt(np.einsum("nii->ni", v) + 1e-300)
    stakes = alone = squares / spread**2
    sums = spread * np.matmul(np.maximum(v, 0, out=v), 1 / spread[:, :, None])[:, :, 0]
    shares = np.stack([squares / (sums + 1e-300), squares / nodes.ceiling])
    if len(widths) < b.shape[1]:
        shares, alone = np.repeat(shares / widths, widths, axis=2), np.repeat(alone, widths, axis=1)
    added = np.maximum(np.sort(shares).cumsum(axis=2).max(axis=0), np.sort(alone))
    ranks = nodes.rank[:, None] - np.arange(1, b.shape[1] + 1)
    return (limits[ranks] - added).max(axis=1) - nodes.rss, stakes


def _next_term(nodes: _Nodes, stakes: Vector) -> int:
    """The free term that is worth most, among those whose main effects are decided."""
    widths, undecided = nodes.widths, sum(term.bit for term in nodes.free)
    ready = np.array([not term.needs & undecided for term in nodes.free])
    wide = ready & (widths > _WIDE)
    return int(np.where(wide if wide.any() else ready, stakes, -1).argmax())


def _branch(nodes: _Nodes, which: Indices, index: int) -> _Nodes:
    """The children of some nodes: with the free term at `index` in, and with it dropped."""
    term, start = nodes.free[index], nodes.starts[index]
    own = slice(start, start + term.width)
    nodes = nodes.take(which)
    b, rows = np.delete(nodes.b, own, axis=1), np.delete(nodes.v, own, axis=1)
    v, across = np.delete(rows, own, axis=2), rows[:, :, own]
    if term.width == 1:
        spread = np.sqrt(nodes.v[:, own, own])
        effects, across = nodes.b[:, own] / spread[:, 0], across / spread
        swept = across * across.mT
    else:
        root = np.linalg.inv(np.linalg.cholesky(nodes.v[:, own, own]))
        effects, across = np.vecdot(root, nodes.b[:, None, own]), across @ root.mT
        swept = across @ across.mT
    may_stay = nodes.dropped & term.needs == 0
    stay = slice(None) if may_stay.all() else may_stay
    return replace(
        nodes,
        free=[other for other in nodes.free if other is not term],
        b=np.concatenate([b[stay], b - np.vecdot(across, effects[:, None])]),
        v=np.concatenate([v[stay], np.subtract(v, swept, out=swept)]),
        rss=np.concatenate([nodes.rss[stay], nodes.rss + np.vecdot(effects, effects)]),
        rank=np.concatenate([nodes.rank[stay], nodes.rank - term.width]),
        dropped=np.concatenate([nodes.dropped[stay], nodes.dropped | term.bit]),
    )
