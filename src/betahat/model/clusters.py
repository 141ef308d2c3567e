"""Sums of scores within clusters, in one way of clustering or in several at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from betahat.data.blocks import Cells, Codes
from betahat.design.frame import Frame
from betahat.design.levels import occurring
from betahat.numerics.arrays import Indices, Matrix, Values
from betahat.numerics.linear import LinearPredictor

# An eigenvalue below zero by less than this share of the largest is rounding error.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Crossing:
    """The combinations of clusters that occur. With a single way, these are its clusters."""

    labels: list[Values]
    """For each way, its clusters."""
    codes: list[Indices]
    """For each way, the cluster of each combination."""

    @classmethod
    def of(cls, ways: Sequence[tuple[Values, Indices]]) -> tuple[Self, Indices]:
        """From each way's clusters and each row's place among them. Also each row's combination."""
        places, size = _combined([(len(labels), codes) for labels, codes in ways])
        if len(ways) == 1:
            return cls([ways[0][0]], [np.arange(size)]), places
        rows = np.empty(size, dtype=np.intp)
        rows[places] = np.arange(len(places))
        return cls([labels for labels, _ in ways], [codes[rows] for _, codes in ways]), places

    @classmethod
    def in_frame(cls, frame: Frame, columns: Sequence[str]) -> tuple[Self, Indices]:
        return cls.of([numbered_cells(frame[column]) for column in columns])

    def __len__(self) -> int:
        return len(self.codes[0])


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """For each run of rows, its combinations of clusters, and a column of sums for each."""

    crossings: list[Crossing]
    sums: list[Matrix]

    def merge(self, other: Self) -> Self:
        both = type(self)(self.crossings + other.crossings, self.sums + other.sums)
        # Pooling at every block would take as many steps as clusters times blocks.
        is_due = sum(map(len, both.crossings)) > 3 * len(both.crossings[0])
        return both.pooled() if is_due else both

    def pooled(self) -> Self:
        """As one run."""
        if len(self.sums) == 1:
            return self
        ways = []
        for way in range(len(self.crossings[0].labels)):
            own = [crossing.labels[way] for crossing in self.crossings]
            labels, places = numbered(np.concatenate(own))
            runs = np.split(places, np.cumsum([len(each) for each in own[:-1]]))
            codes = [run[each.codes[way]] for run, each in zip(runs, self.crossings, strict=True)]
            ways.append((labels, np.concatenate(codes)))
        crossing, places = Crossing.of(ways)
        sums = [np.bincount(places, np.concatenate(row)) for row in zip(*self.sums, strict=True)]
        return type(self)([crossing], [np.array(sums)])


def cluster_meat(crossing: Crossing, scores: Matrix) -> Matrix:
    """The sum of s s' over all pairs of `scores`' columns that share a cluster in any way.

    Pairs that share several are counted once, by inclusion and exclusion (Cameron, Gelbach and
    Miller 2011).
    """
    ways = list(zip(map(len, crossing.labels), crossing.codes, strict=True))
    meat: Matrix = (-1) ** (len(ways) + 1) * np.dot(scores, scores.T)
    for count in range(1, len(ways)):
        for chosen in combinations(ways, count):
            places, _ = _combined(chosen)
            sums = np.array([np.bincount(places, row) for row in scores])
            meat += (-1) ** (count + 1) * np.dot(sums, sums.T)
    return meat


def without_negative_variances(meat: Matrix, linear: LinearPredictor) -> Matrix | None:
    """The meat with the covariance's negative eigenvalues at 0, as in fixest; `None` without any.

    They are counted in the meat, which has as many and does not depend on the columns' units.
    """
    values = np.linalg.eigvalsh(meat)
    if not (negative := np.count_nonzero(values < -_ROUNDING * values[-1])):
        return None
    root = linear.unshifted_root[linear.kept]
    # With the largest variances first, LAPACK keeps the digits of the smallest.
    root = root[np.argsort(-np.vecdot(root, root))]
    values, vectors = np.linalg.eigh(root @ meat @ root.T)
    lacking = np.linalg.solve(root, vectors[:, :negative] * np.abs(values[:negative]) ** 0.5)
    mended: Matrix = meat + lacking @ lacking.T
    return mended


def numbered(values: Values) -> tuple[Values, Indices]:
    """The distinct values, and each value's place among them."""
    if values.dtype != object:
        return occurring(values)
    # Not NumPy's own strings: sorting those can crash the process when they come in sorted runs.
    places: dict[str, int] = {}
    codes = [places.setdefault(text, len(places)) for text in values.tolist()]
    return np.array(list(places), dtype=object), np.array(codes, dtype=np.intp)


def numbered_cells(cells: Cells) -> tuple[Values, Indices]:
    if not isinstance(cells, Codes):
        return numbered(cells)
    present, codes = numbered(cells.codes)
    return np.array([cells.labels[code] for code in present.tolist()], dtype=object), codes


def _combined(ways: Sequence[tuple[int, Indices]]) -> tuple[Indices, int]:
    """Each row's place among the combinations that occur, and their number."""
    size, places = ways[0]
    for count, codes in ways[1:]:
        found, places = occurring(places * count + codes)
        size = len(found)
    return places, size
