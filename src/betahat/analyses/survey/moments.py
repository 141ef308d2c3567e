"""The means, spreads and correlations of a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Self

import numpy as np

from betahat.analyses.describe.shapes import FirstLook, PairSums
from betahat.analyses.survey.sample import SurveySample
from betahat.design.levels import distinct
from betahat.design.screening import Tally
from betahat.errors import DataError
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.numerics.arrays import Indices, Matrix, Values, Vector
from betahat.numerics.summaries import Range

MOST_RANKED = 50_000_000
"""Cells. Ranks depend on all rows at once, so the columns are held in memory."""


@dataclass(frozen=True, eq=False)
class PairMoments:
    """Each column over the rows that have it, and each pair over the rows that have both."""

    means: Vector
    stds: Vector
    ranges: Sequence[Range]
    counts: Matrix
    correlations: Matrix
    tally: Tally

    @classmethod
    def of(cls, sample: SurveySample) -> Self:
        firsts, tally = sample.reduce(_first_looks)
        sample.require_rows(tally, 3)
        sums, _ = sample.reduce(partial(PairSums.of, [first.scaling for first in firsts]))
        means, stds = sums.means_and_stds()
        ranges = [first.range for first in firsts]
        return cls(means, stds, ranges, sums.counts, sums.correlations(), tally)

    @property
    def covariances(self) -> Matrix:
        return self.correlations * np.outer(self.stds, self.stds)

    def of_ranks(self, sample: SurveySample) -> Self:
        """With Spearman's correlations. Each pair's own rows are ranked, and ties share a rank."""
        if (cells := self.tally.used * len(self.means)) > MOST_RANKED:
            raise DataError(Text("survey.too_many_to_rank", count=cells, most=MOST_RANKED))
        pieces, _ = sample.reduce(_listed)
        columns = [_Ranked(np.concatenate(own, dtype=float)) for own in pieces]
        correlations = self.correlations.copy()
        for (i, one), (j, other) in combinations(enumerate(columns), 2):
            if not np.isnan(correlations[i, j]):
                correlations[i, j] = correlations[j, i] = one.beside(other) @ other.beside(one)
        return replace(self, correlations=correlations.clip(-1, 1))


def _first_looks(columns: Sequence[Values]) -> tuple[FirstLook, ...]:
    return tuple(FirstLook.of(len(columns), column) for column in columns)


def _listed(columns: Sequence[Values]) -> tuple[list[Values], ...]:
    return tuple([column] for column in columns)


class _Ranked:
    """A column's cells as places among its sorted values, from 1; a gap is 0."""

    def __init__(self, values: Values) -> None:
        self.places = distinct(values)[1] + 1
        self.gaps = np.flatnonzero(self.places == 0)
        self.counts = np.bincount(self.places)

    def beside(self, other: "_Ranked") -> Vector:
        """Its ranks among the rows that have both, centred and of length 1 there; 0 for a gap."""
        return self._without(other.gaps) if len(other.gaps) else self._whole

    @cached_property
    def _whole(self) -> Vector:
        return self._without(self.gaps)

    def _without(self, rows: Indices) -> Vector:
        counts = (self.counts - np.bincount(self.places[rows], minlength=len(self.counts)))[1:]
        centred = np.cumsum(counts) - counts / 2 - counts.sum() / 2
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.append(0, centred / np.sqrt(counts @ centred**2)).take(self.places)
