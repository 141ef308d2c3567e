"""Fisher's exact test for a table of counts of any shape.

Its p-value is the probability, given the margins, of all tables that are no likelier than this one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from betahat.numerics.arrays import Indices, Values, Vector

MOST_PATHS = 2_000_000
DRAWS = 100_000
_TIE = 1e-7


class _TooManyTablesError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class _Edges:
    """The ways to fill one column, sorted by the row totals that were left before it."""

    start: Indices
    end: Indices
    log_probability: Vector


def exact_p_value(counts: Indices) -> float | None:
    """By Mehta and Patel's (1983) network; `None` if that grows past `MOST_PATHS`."""
    counts = counts.T if len(counts) > counts.shape[1] else counts
    rows, columns = counts.sum(axis=1), np.sort(counts.sum(axis=0))
    margins = _log_factorials(rows) + _log_factorials(columns) - gammaln(counts.sum() + 1)
    try:
        stages = _network(rows, columns)
        return min(_mass(stages, margins - _log_factorials(counts.ravel()) + _TIE), 1.0)
    except _TooManyTablesError:
        return None


def simulated_p_value(counts: Indices) -> float:
    """From `DRAWS` random tables with these margins, the same ones at every call."""
    from scipy.stats import random_table

    drawn = random_table(counts.sum(axis=1), counts.sum(axis=0), seed=np.random.default_rng(0))
    least = _log_factorials(counts.ravel()) - _TIE
    batches = (drawn.rvs(1000, method="patefield").reshape(1000, -1) for _ in range(DRAWS // 1000))
    return float(1 + sum(np.sum(_log_factorials(each) >= least) for each in batches)) / (1 + DRAWS)


def _log_factorials(counts: Indices) -> Vector:
    return np.asarray(gammaln(counts + 1).sum(axis=-1))


def _branches(sizes: Indices) -> tuple[Indices, Indices]:
    """Each position as often as its size, and the numbers from 0 of these copies."""
    if sizes.sum() > MOST_PATHS:
        raise _TooManyTablesError
    parents = np.repeat(np.arange(len(sizes)), sizes)
    return parents, np.arange(len(parents)) - (np.cumsum(sizes) - sizes)[parents]


def _network(rows: Indices, columns: Indices) -> list[_Edges]:
    """A node is the sorted row totals that are left. They alone decide the last column."""
    nodes, stages, room = rows[None, :], [], MOST_PATHS
    for total in columns[:-1]:
        start, left = np.arange(len(nodes)), nodes
        needed = np.full(len(nodes), total)
        for row in range(len(rows)):
            least = np.maximum(needed - left[:, row + 1 :].sum(axis=1), 0)
            parents, more = _branches(np.minimum(needed, left[:, row]) - least + 1)
            taken = least[parents] + more
            start, left, needed = start[parents], left[parents], needed[parents] - taken
            left[:, row] -= taken
        if (room := room - len(start)) < 0:
            raise _TooManyTablesError
        ways = _log_factorials(nodes)[start] - _log_factorials(left)
        ways -= _log_factorials(nodes[start] - left)
        remaining = nodes[0].sum()
        ways -= gammaln(remaining + 1) - gammaln(total + 1) - gammaln(remaining - total + 1)
        left.sort(axis=1)
        first, end = _distinct_rows(left)
        nodes = left[first]
        stages.append(_Edges(start, end, ways))
    return stages


def _distinct_rows(table: Indices) -> tuple[Indices, Indices]:
    """A position of each distinct row, and each row's number among those."""
    order = np.lexsort(table.T)
    is_new = np.append(True, np.diff(table[order], axis=0).any(axis=1))
    numbers = np.empty_like(order)
    numbers[order] = np.cumsum(is_new) - 1
    return order[is_new], numbers


def _mass(stages: list[_Edges], limit: float) -> float:
    """The probability of the paths whose log-probability is at most `limit`."""
    bounds = [(np.zeros(stages[-1].end.max() + 1),) * 2]
    for edges in stages[:0:-1]:
        firsts = np.flatnonzero(np.diff(edges.start, prepend=-1))
        low, high = (edges.log_probability + each[edges.end] for each in bounds[0])
        bounds.insert(0, (np.minimum.reduceat(low, firsts), np.maximum.reduceat(high, firsts)))
    mass: Values = np.ones(1)
    node, past, total = np.zeros(1, np.intp), np.zeros(1), 0.0
    for edges, (low, high) in zip(stages, bounds, strict=True):
        parents, more = _branches(np.bincount(edges.start)[node])
        edge = edges.start.searchsorted(node)[parents] + more
        node, step = edges.end[edge], edges.log_probability[edge]
        past, mass = past[parents] + step, mass[parents] * np.exp(step)
        # A path is followed only while some of its ends count and others do not.
        counts = past + high[node] <= limit
        total += mass[counts].sum()
        open_ = ~counts & (past + low[node] <= limit)
        if not open_.any():
            break
        node, past, mass = node[open_], past[open_], mass[open_]
        first, same = _distinct_rows(np.column_stack([node, np.rint(past * 1e9).astype(np.intp)]))
        node, past, mass = node[first], past[first], np.bincount(same, mass)
    return float(total)
