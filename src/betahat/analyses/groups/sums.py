"""Sums for each group, as a state that merges although each block meets other groups."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np

from betahat.analyses.groups.keys import Key
from betahat.errors import DataError
from betahat.messages import Text
from betahat.numerics.arrays import Indices

# Pieces smaller than this in all are not worth pooling before the end.
_LOOSE_CELLS = 1 << 23


@dataclass(frozen=True, eq=False)
class Sums:
    """Each of the `values` is an array with an entry for each of the `keys`.

    One that cannot simply be added is an object with a `size` and a class method `pooled`.
    """

    keys: list[Key]
    values: Mapping[str, Any]

    @property
    def cells(self) -> int:
        return sum(int(value.size) for value in self.values.values()) + 16 * len(self.keys)


@dataclass(frozen=True, eq=False)
class PooledSums:
    """Pieces are pooled once they outweigh the first, so a merge costs no more than its block.

    `guard` is shown the number of keys whenever that is known, and may raise.
    """

    pieces: tuple[Sums, ...]
    guard: Callable[[int], None] | None = None

    def merge(self, other: Self) -> Self:
        merged = type(self)(self.pieces + other.pieces, self.guard)
        first, *rest = (piece.cells for piece in merged.pieces)
        if sum(rest) < max(first, _LOOSE_CELLS):
            return merged
        return type(self)((merged.pooled(),), self.guard)

    def pooled(self, order: Callable[[Sequence[Key]], list[int]] | None = None) -> Sums:
        keys = list(dict.fromkeys(chain.from_iterable(piece.keys for piece in self.pieces)))
        if self.guard:
            self.guard(len(keys))
        if order and keys:
            keys = [keys[place] for place in order(keys)]
        index = index_of(keys)
        places = [look_up(index, piece.keys) for piece in self.pieces]
        with np.errstate(all="ignore"):
            values = {
                name: _pooled([piece.values[name] for piece in self.pieces], places, len(keys))
                for name in self.pieces[0].values
            }
        return Sums(keys, values)


def index_of(keys: Sequence[Key]) -> dict[Key, int]:
    return dict(zip(keys, range(len(keys)), strict=True))


def look_up(index: Mapping[Key, int], keys: Sequence[Key]) -> Indices:
    try:
        return np.fromiter(map(index.__getitem__, keys), np.intp, len(keys))
    except KeyError:
        raise DataError(Text("groups.changed")) from None


def _pooled(pieces: Sequence[Any], places: Sequence[Indices], count: int) -> Any:
    if not isinstance(pieces[0], np.ndarray):
        return pieces[0].pooled(pieces, places, count)
    total = np.zeros((count, *pieces[0].shape[1:]), dtype=pieces[0].dtype)
    for piece, at in zip(pieces, places, strict=True):
        total[at] += piece
    return total
