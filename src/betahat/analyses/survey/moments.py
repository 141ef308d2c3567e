"""The means, spreads and correlations of a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, Self

import numpy as np

from betahat.analyses.describe.shapes import PairSums, Scaling
from betahat.analyses.survey.sample import Sample
from betahat.data.blocks import Block
from betahat.design.levels import distinct
from betahat.design.screening import Tally
from betahat.errors import DataError
from betahat.messages import Text, some
from betahat.numerics.arrays import Matrix, Values, Vector
from betahat.numerics.summaries import Range, Spread

MOST_RANKED = 100_000_000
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
    def of(cls, sample: Sample) -> Self:
        summaries, tally = sample.reduce(_summaries)
        sample.require_rows(tally, 3)
        spreads, ranges = zip(*summaries, strict=True)
        means = np.array([spread.mean if spread.count else np.nan for spread in spreads])
        stds = np.array([spread.std for spread in spreads])
        factors = np.ldexp(1.0, -np.frexp(stds)[1])
        scalings = [*map(Scaling, factors, means * factors)]
        sums, _ = sample.reduce(partial(_pair_sums, scalings))
        return cls(means, stds, ranges, sums.sums[0], sums.correlations(), tally)

    @classmethod
    def of_items(cls, sample: Sample) -> Self:
        """Refuses an item that does not vary."""
        moments = cls.of(sample)
        pairs = zip(sample.measures, moments.ranges, strict=True)
        if constant := [item.name for item, ends in pairs if ends.low == ends.high]:
            raise DataError(Text("survey.constant_items", items=some(constant)))
        return moments

    def of_ranks(self, sample: Sample) -> Self:
        """With Spearman's correlations. Each pair's own rows are ranked, and ties share a rank."""
        if (cells := self.tally.used * len(self.means)) > MOST_RANKED:
            raise DataError(Text("survey.too_many_to_rank", count=cells, most=MOST_RANKED))
        pieces, _ = sample.reduce(_listed)
        places = [distinct(np.concatenate(own, dtype=float))[1] for own in pieces]
        ranks = {i: _unit_ranks(own) for i, own in enumerate(places) if own.min() >= 0}
        correlations = self.correlations.copy()
        for i, j in combinations(range(len(places)), 2):
            if i in ranks and j in ranks:
                r = ranks[i] @ ranks[j]
            else:
                both = (places[i] >= 0) & (places[j] >= 0)
                r = _unit_ranks(places[i][both]) @ _unit_ranks(places[j][both])
            correlations[i, j] = correlations[j, i] = r if self.counts[i, j] else np.nan
        return replace(self, correlations=correlations.clip(-1, 1))


def answered(cells: Values) -> Values:
    return cells[~np.isnan(cells)]


def _summaries(columns: Sequence[Values]) -> tuple[tuple[Spread, Range], ...]:
    return tuple((Spread.of(values), Range.of(values)) for values in map(answered, columns))


def _pair_sums(scalings: Sequence[Scaling], columns: Sequence[Values]) -> PairSums:
    places: Any = range(len(columns))
    block = Block(len(columns[0]), dict(zip(places, columns, strict=True)))
    return PairSums.of(dict(zip(places, scalings, strict=True)), block)


def _listed(columns: Sequence[Values]) -> tuple[list[Values], ...]:
    return tuple([column] for column in columns)


def _unit_ranks(places: Values) -> Vector:
    """Centred ranks of length 1, from each cell's place among the sorted values."""
    counts = np.bincount(places)
    centred = np.cumsum(counts) - counts / 2 - len(places) / 2
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.take(centred / np.sqrt(counts @ centred**2), places)
