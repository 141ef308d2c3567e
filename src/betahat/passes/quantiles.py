"""Exact quantiles in bounded memory: one pass over few values, three over many."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from betahat.numerics.arrays import Indices, Values, Vector

# Values kept in all, shared among the columns.
_BUDGET = 1 << 22
_EDGES = 1 << 13

# A pass that gives a function each block's vectors, free of gaps, and merges what it returns.
VisitValues = Callable[[Callable[[Sequence[Values]], Any]], Any]


def quantiles(visit: VisitValues, probabilities: Sequence[Sequence[float]]) -> list[Vector]:
    """For each vector its own quantiles, by R's default rule; NaN where it has no values."""
    room = max(_BUDGET // max(len(probabilities), 1), _EDGES)
    samples: Sequence[_Sample] = visit(partial(_samples, room))
    places = [
        np.array(p) * max(s.count - 1, 0) for s, p in zip(samples, probabilities, strict=True)
    ]
    ranks = [np.array([np.floor(p), np.ceil(p)], dtype=np.intp) for p in places]
    if all(sample.stride == 1 for sample in samples):
        found = [
            np.sort(sample.values)[rank] if sample.count else np.full(rank.shape, np.nan)
            for sample, rank in zip(samples, ranks, strict=True)
        ]
    else:
        found = _order_statistics(visit, samples, ranks)
    return [low + (high - low) * (p % 1) for (low, high), p in zip(found, places, strict=True)]


@dataclass(frozen=True, eq=False)
class _Sample:
    """Every `stride`-th value."""

    values: Vector
    stride: int
    count: int
    room: int

    def merge(self, other: Self) -> Self:
        stride = max(self.stride, other.stride)
        values = np.concatenate([s.values[:: stride // s.stride] for s in (self, other)])
        while len(values) > self.room:
            values, stride = values[::2], stride * 2
        return type(self)(values, stride, self.count + other.count, self.room)


def _samples(room: int, vectors: Sequence[Values]) -> tuple[_Sample, ...]:
    return tuple(_Sample(np.asarray(v, dtype=float), 1, len(v), room) for v in vectors)


def _order_statistics(
    visit: VisitValues, samples: Sequence[_Sample], ranks: Sequence[Indices]
) -> list[Vector]:
    """Count the values at and between sampled edges, then fetch those between the right ones."""
    edges = [
        np.unique([-np.inf, *sample.values[:: len(sample.values) // _EDGES + 1], np.inf])
        for sample in samples
    ]
    counts = visit(partial(_count_up_to, edges))
    # The first edge that is not below the wanted value.
    uppers = [c[1, :-1].searchsorted(r, side="right") for c, r in zip(counts, ranks, strict=True)]
    bounds = [
        {int(u): (e[u - 1], e[u]) for u in us.flat} for e, us in zip(edges, uppers, strict=True)
    ]
    between = visit(partial(_between, bounds))
    found = []
    for edge, count, upper, rank, inside in zip(edges, counts, uppers, ranks, between, strict=True):
        values = edge[upper] if count[1, -1] else np.full(rank.shape, np.nan)
        for index in np.ndindex(rank.shape):
            if rank[index] < count[0, upper[index]]:
                ordered = np.sort(np.concatenate(inside[upper[index]]))
                values[index] = ordered[rank[index] - count[1, upper[index] - 1]]
        found.append(values)
    return found


def _count_up_to(edges: Sequence[Vector], vectors: Sequence[Values]) -> tuple[Indices, ...]:
    """For each edge, how many values lie below it, and how many not above it."""
    ordered = (np.sort(np.asarray(vector, dtype=float)) for vector in vectors)
    return tuple(
        np.array([v.searchsorted(e, "left"), v.searchsorted(e, "right")])
        for v, e in zip(ordered, edges, strict=True)
    )


def _between(
    bounds: Sequence[dict[int, tuple[float, float]]], vectors: Sequence[Values]
) -> tuple[dict[int, list[Values]], ...]:
    return tuple(
        {key: [v[(v > low) & (v < high)]] for key, (low, high) in wanted.items()}
        for v, wanted in zip(vectors, bounds, strict=True)
    )
