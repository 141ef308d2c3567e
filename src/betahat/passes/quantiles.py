"""Exact quantiles in bounded memory: one pass over few values, and mostly two over many.

A sample says between which values each quantile should lie. The next pass counts the values below
those and keeps the ones between them. If these are too many, or the sample misled, it goes on.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from betahat.lazy import cached_property
from betahat.numerics.arrays import Indices, Values, Vector

# Values kept in all, shared among the columns; and at least, between two edges.
_BUDGET, _LEAST_ROOM = 1 << 23, 1 << 10
# Multiples of the golden ratio spread evenly, and never fall into step with a period of the data.
_SAMPLED = np.arange(4096) * ((5**0.5 - 1) / 2) % 1

# A pass that gives a function each block's finite values, and merges what it returns.
VisitValues = Callable[[Callable[[Sequence[Values]], Any]], Any]


def quantiles(visit: VisitValues, probabilities: Sequence[Sequence[float]]) -> list[Vector]:
    """For each vector its own quantiles, by R's default rule; NaN where it has no values."""
    return finish(visit, [QuantileSearch(own, len(probabilities)) for own in probabilities])


def finish(visit: VisitValues, searches: Sequence["QuantileSearch"]) -> list[Vector]:
    while any(search.result is None for search in searches):
        states = visit(partial(_look, searches))
        searches = list(map(QuantileSearch.narrowed, searches, states))
    return [search.result for search in searches if search.result is not None]


def _look(searches: Sequence["QuantileSearch"], vectors: Sequence[Values]) -> tuple[Any, ...]:
    return tuple(map(QuantileSearch.look, searches, vectors))


@dataclass(frozen=True, eq=False)
class ValueSample:
    """One in `stride` of `count` values, and about `room` of them at most."""

    pieces: list[Vector]
    stride: int
    count: int
    room: int

    @classmethod
    def of(cls, values: Values, room: int, *, is_whole: bool) -> Self:
        count = len(values)
        stride = 1 if is_whole else 1 << (count // len(_SAMPLED)).bit_length()
        if stride > 1:
            values = values.take((_SAMPLED[: count // stride] * count).astype(np.intp))
        return cls([values.astype(float)], stride, count, room)

    def merge(self, other: Self) -> Self:
        stride, count = max(self.stride, other.stride), self.count + other.count
        while count > self.room * stride:
            stride *= 2
        return type(self)(self._thinned(stride) + other._thinned(stride), stride, count, self.room)

    def _thinned(self, stride: int) -> list[Vector]:
        step = stride // self.stride
        return self.pieces if step == 1 else [np.concatenate(self.pieces)[::step].copy()]

    @cached_property
    def ordered(self) -> Vector:
        return np.sort(np.concatenate(self.pieces))

    def around(self, rank: int) -> tuple[float, float]:
        """Two of the values, four standard errors to either side of the one that has this rank."""
        size = len(self.ordered)
        place, margin = rank * size // self.count, min(int(2 * size**0.5), size // 4)
        return self.ordered[max(place - margin, 0)], self.ordered[min(place + margin, size - 1)]


@dataclass(frozen=True, eq=False)
class QuantileSearch:
    """`sharing` searches share the memory. `edges` cut the values into stretches."""

    probabilities: Sequence[float]
    sharing: int
    edges: Vector = field(default_factory=lambda: np.zeros(0))
    wanted: frozenset[int] = frozenset({0})
    """The stretches whose values are all kept. The others are sampled."""
    found: dict[int, float] = field(default_factory=dict)
    """The value of each rank that is settled."""
    result: Vector | None = None

    def look(
        self, values: Values, *, is_sorted: bool = False
    ) -> tuple[tuple[ValueSample, ...], Indices] | None:
        """A block's state: the values in each stretch, and how many equal each edge."""
        if self.result is not None:
            return None
        starts = ends = np.zeros(0, dtype=np.intp)
        if len(self.edges):
            values = np.asarray(values if is_sorted else np.sort(values), dtype=float)
            ends, starts = values.searchsorted(self.edges), values.searchsorted(self.edges, "right")
        room = max(_BUDGET // (self.sharing * (len(self.wanted) or 1)), _LEAST_ROOM)
        samples = (
            ValueSample.of(values[start:end], room, is_whole=i in self.wanted)
            for i, (start, end) in enumerate(zip([0, *starts], [*ends, None], strict=True))
        )
        return tuple(samples), starts - ends

    def narrowed(self, state: tuple[tuple[ValueSample, ...], Indices] | None) -> Self:
        """The search after a pass whose `look`s merged to this state."""
        if state is None:
            return self
        samples, ties = state
        # Stretches and edges take turns, and each holds the ranks from its first on.
        sizes = np.column_stack([[sample.count for sample in samples], [*ties, 0]])
        firsts, count = np.append(0, sizes.cumsum()), sizes.sum()
        if not count:
            return replace(self, result=np.full(len(self.probabilities), np.nan))
        places = np.multiply(self.probabilities, count - 1)
        ranks, found, windows = np.array([places // 1, -(-places // 1)], int), dict(self.found), []
        for rank in set(ranks.ravel().tolist()) - found.keys():
            i, is_edge = divmod(turn := int(firsts.searchsorted(rank, "right")) - 1, 2)
            if is_edge or samples[i].stride == 1:
                found[rank] = self.edges[i] if is_edge else samples[i].ordered[rank - firsts[turn]]
            else:
                windows.append(samples[i].around(rank - firsts[turn]))
        if not windows:
            low, high = (np.array([found[rank] for rank in own]) for own in ranks.tolist())
            return replace(self, result=low + (high - low) * (places % 1))
        edges = np.union1d(self.edges, windows)
        wanted = (i for first, last in edges.searchsorted(windows) for i in range(first, last))
        return replace(self, edges=edges, wanted=frozenset(i + 1 for i in wanted), found=found)
