"""A bounded number of points that stand for any number of rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

# Multiples of the golden ratio spread evenly, and never fall into step with a period of the data.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_TIERS, _TIER_RATIO = 4, 5


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points with the positions of their rows: all of them, or an even sample and the extremes.

    The extremes are the lowest and highest in `x` and in `y`, and the highest in `score`. Alone,
    they would look like clusters apart from the sample, so the extremes of ever sparser samples
    bridge the gap. Which rows are kept does not depend on how they were split into blocks.
    """

    positions: NDArray[np.intp]
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    score: NDArray[np.float64]
    count: int
    """The number of rows that it stands for."""
    most: int

    @classmethod
    def of(
        cls,
        positions: NDArray[np.intp],
        x: NDArray[Any],
        y: NDArray[Any],
        score: NDArray[Any] | None = None,
        *,
        most: int = 4000,
    ) -> Self:
        """`positions` ascend and number the rows in the whole data.

        A row whose `x` or `y` is not finite is left out, and not counted.
        """
        score = np.zeros(len(x)) if score is None else score
        if not (known := np.isfinite(x) & np.isfinite(y)).all():
            positions, x, y, score = positions[known], x[known], y[known], score[known]
        return cls(positions, x, y, score, len(x), most)._thinned()

    def merge(self, other: Self) -> Self:
        order = np.argsort(np.r_[self.positions, other.positions], kind="stable")
        both = zip(self._columns, other._columns, strict=True)
        positions, x, y, score = (np.concatenate(pair)[order] for pair in both)
        return type(self)(positions, x, y, score, self.count + other.count, self.most)._thinned()

    @property
    def is_thinned(self) -> bool:
        return self.count > len(self.x)

    @property
    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.positions, self.x, self.y, self.score

    def _thinned(self) -> Self:
        kept: NDArray[np.intp] = np.arange(len(self.x))
        if self.count > self.most:
            lots = (self.positions.astype(np.uint64) + np.uint64(1)) * _GOLDEN
            tails = [max(1, self.most // 100), *[max(1, self.most // 200)] * _TIERS]
            chosen = [highest(lots, self.most - 5 * sum(tails))]
            x, y, score, cut = self.x, self.y, self.score, 2**64
            for tail in tails:
                chosen += [kept[highest(values, tail)] for values in (x, -x, y, -y, score)]
                cut //= _TIER_RATIO
                drawn = np.flatnonzero(lots < cut)
                kept, lots = kept[drawn], lots[drawn]
                x, y, score = x[drawn], y[drawn], score[drawn]
            kept = np.sort(np.concatenate(chosen))
            kept = kept[np.diff(kept, prepend=-1) > 0]
        positions, x, y, score = (column[kept] for column in self._columns)
        return type(self)(positions, x, y, score, self.count, self.most)


def highest(values: NDArray[Any], count: int) -> NDArray[np.intp]:
    """The positions of the highest values, highest first. The earlier wins a tie."""
    # The cut of a sparse sample is no higher than the true cut, and rules out most of the rows.
    sample = values[:: max(1, int(np.sqrt(len(values) / count)))]
    sample = sample[sample == sample]
    if len(sample) <= count:
        candidates = np.flatnonzero(values == values)
    else:
        cut = np.partition(sample, -count)[-count]
        candidates = np.flatnonzero(values > cut)
        if len(candidates) < count:
            candidates = np.r_[candidates, np.flatnonzero(values == cut)[:count]]
        elif len(candidates) > 2 * count:
            above = values[candidates]
            candidates = candidates[above >= np.partition(above, -count)[-count]]
    backwards = candidates[::-1]
    return backwards[np.argsort(values[backwards], kind="stable")[::-1][:count]]
