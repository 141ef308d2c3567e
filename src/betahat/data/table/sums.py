"""The evidence that a row is the sum, or the mean, of the run of rows just above it.

Evidence is in bits: 10 bits means that figures agree as well as they would by chance once in 2¹⁰
tries. Every choice that the search was free to make, such as the run's length, is taken off again.
For totals that stand above their rows, the caller turns the table upside down.
"""

import math

import numpy as np
from numpy.typing import NDArray

Figures = NDArray[np.float64]
Positions = NDArray[np.intp]

_RELATIVE_ERROR = 2e-7
"""What single precision loses."""
_SEARCHED_COLUMNS = 12
WEAKEST = -3.0
"""A row with less evidence cannot be a total even among others that are."""
_STEPS = 10.0 ** -np.arange(10)


class RunningSums:
    """The figures of some rows, with NaN for a gap, and their sums from the first row on.

    A row may stand for many that were added up: `counts` says of how many figures each is the sum.
    """

    def __init__(self, figures: Figures, counts: Figures) -> None:
        self.figures = figures
        self.filled = np.where(counts > 0, figures, 0)
        self.sums, self.counts = _running(self.filled), _running(counts)
        self.units = _last_digit(self.filled[:: len(figures) // 40 + 1]).min(0)

    def suspects(self) -> tuple[Positions, Positions]:
        """The rows that equal a run's sum in any one column, and where each such run starts."""
        rows, starts = [], []
        # Only where figures are seldom negative are the running sums in order, to be searched.
        rising = np.flatnonzero((self.filled < 0).mean(0) < 0.1)
        digits = (self.sums[-1] / self.units)[rising]
        for column in rising[np.argsort(-digits)][:_SEARCHED_COLUMNS]:
            cells, sums, unit = self.filled[:, column], self.sums[:, column], self.units[column]
            large = (cells[2:] >= cells[1:-1] + cells[:-2] - 1.5 * unit) & (cells[2:] > 3 * unit)
            row = np.flatnonzero(large) + 2
            wanted = sums[row] - cells[row]
            above = np.minimum(np.searchsorted(sums, wanted - unit / 4), row - 2)
            # Zeros leave open where the run starts, and rounding on which side of `wanted`.
            below = np.clip(np.searchsorted(sums, wanted + unit / 4) - 1, 0, row - 2)
            for start in (above, below):
                slack = _slack(unit, row - start, cells[row])
                near = np.abs(sums[start] - wanted) <= slack
                rows.append(row[near])
                starts.append(start[near])
        pairs = np.unique(
            np.concatenate([[], *rows]) * len(self.sums) + np.concatenate([[], *starts])
        )
        return np.divmod(pairs.astype(np.intp), len(self.sums))

    def of_sums(self, rows: Positions, starts: Positions, search: Figures) -> Figures:
        """The evidence for each row and run, less the bits that its `search` cost."""
        cells, sums = self.figures[rows], self.sums[rows] - self.sums[starts]
        off = np.abs(cells - sums)
        telling = ~np.isnan(cells) & ((cells != 0) | (sums != 0))
        # A year or a code that the whole run shares says nothing either way.
        shared = (cells == self.filled[starts]) & (cells == self.filled[rows - 1])
        telling &= ~(shared & (rows - starts > 1)[:, None])
        agree = telling & (
            off <= _slack(self.units, self.counts[rows] - self.counts[starts], cells)
        )
        # Under any distribution that falls off, a figure of size v has a chance of at most 1 / v.
        size = np.where(agree, np.abs(cells), 0)
        window = self.units + 4 * np.where(agree, off, 0) + _RELATIVE_ERROR * size
        cost = search + _choosing(telling.sum(1), agree.sum(1))
        bits: Figures = _bits(size / window).sum(1) - cost
        if len(left := np.flatnonzero((bits > WEAKEST) & agree.any(1))):
            odds = self._odds(rows[left], starts[left], size[left], window[left])
            bits[left] = _bits(odds).sum(1) - cost[left]
        return np.where(agree.any(1) & (bits > WEAKEST), bits, -np.inf)

    def of_means(self, rows: Positions, starts: Positions) -> Figures:
        """The evidence that each row holds its run's means in every column in which it varies."""
        cells, counts = self.figures[rows], self.counts[rows] - self.counts[starts]
        means = (self.sums[rows] - self.sums[starts]) / np.maximum(counts, 1)
        window = _last_digit(np.nan_to_num(cells)) + _RELATIVE_ERROR * np.abs(means)
        agree = np.abs(cells - means) <= 0.501 * window
        # The first column may number the rows.
        fits = (agree | np.isnan(cells))[:, int(cells.shape[1] > 2) :].all(1) & (counts.max(1) > 2)
        if not fits.any():
            return np.full(len(rows), -np.inf)
        # The centre point of a designed experiment is the mean of a few settings, and the middle
        # of a scale is an answer like any other.
        varied = np.zeros(cells.shape, np.bool_)
        for column, figures in enumerate(self.filled[:500].T):
            values, uses = np.unique(figures, return_counts=True)
            varied[:, column] = (len(values) > 6) & ~np.isin(cells[:, column], values[uses > 3])
        apart = np.abs(self.filled[np.array([starts, (starts + rows) // 2, rows - 1])] - means)
        spread = np.median(apart, 0) * varied * np.minimum(2 * self._unexplained(), 1)
        # A row that repeats the one above it is no mean either.
        spread[(np.nan_to_num(cells) == self.filled[rows - 1]).all(1)] = 0
        return np.where(fits, _bits(agree * spread / window).sum(1), -np.inf)

    def _odds(self, rows: Positions, starts: Positions, size: Figures, window: Figures) -> Figures:
        """The odds against each agreement, allowing for round, common and dependent figures."""
        cells = self.filled[np.array([rows, starts, rows - 1])]
        whole = np.rint(np.minimum(np.abs(cells) / self.units, 2.0**62)).astype(np.int64)
        alone = (rows - starts == 1)[:, None]
        window = np.maximum(window, np.where(alone, 0, np.gcd.reduce(whole)) * self.units)
        odds: Figures = size / window
        # Unrounded figures are often ratios of small counts, with fewer digits than they show.
        odds = np.where(self.units < 1e-8, np.minimum(odds, 1000 * (rows - starts)[:, None]), odds)
        # A column in proportion to a coarser one must agree when that one does.
        part = np.abs(self.sums[starts + 1 + (rows - starts - 1) * 3 // 7] - self.sums[starts])
        shares = part / np.where((size > 0) & ~alone, size, np.nan)
        ranks = odds.argsort(1).argsort(1)
        apart = np.ones_like(odds)
        for column in range(odds.shape[1]):
            distance = 16 * np.sqrt(ranks) * np.abs(shares - shares[:, [column]])
            np.fmin(apart, distance, out=apart, where=ranks > ranks[:, [column]])
        odds *= apart
        # Nor is it news that a figure is one of the run's repeated, doubled or tripled.
        ratio = size / np.maximum(np.abs(cells[1:]), self.units / 99)
        odds[((np.abs(ratio - np.rint(ratio)) < 1e-4) & (ratio < 5)).any(0) & ~alone] = 1
        odds[(self.counts[rows] - self.counts[starts] < 2) & ~alone] = 1
        # In a series that grows, the figures after it go on growing, where a total's fall back.
        ahead = self.figures.take(rows + np.arange(4)[:, None], 0, mode="clip")
        steps = np.diff(self.figures, axis=0)
        rising = (steps > 0).sum(0) > 2.5 * (steps <= 0).sum(0)
        growing = ~(np.diff(ahead, axis=0) <= 0).any(0) & (3.1 * cells[2] > size) & rising
        odds[growing & ~alone] = 1
        if (odds > 1).any():
            for column, figures in enumerate(np.sort(self.filled, 0).T):
                own, width = cells[0, :, column], window[:, column]
                low, high = np.searchsorted(figures, [own - width / 2, own + width / 2])
                twins = np.maximum(high - low - 1 - alone[:, 0], 1e-30)
                around = figures.take(high + 1, mode="clip") - figures.take(low - 2, mode="clip")
                rarity = np.minimum(1 / twins, np.maximum(around / width / 4, 1))
                odds[:, column] = np.minimum(odds[:, column], len(figures) * rarity)
                if _is_geometric(self.filled[:500, column]):
                    odds[:, column] = 1
            odds[:, self._unexplained() < 1e-9] = 1
        return odds

    def _unexplained(self) -> Figures:
        """The share of each column's spread that the columns before it do not account for."""
        sample = self.filled[:200] - self.filled[:200].mean(0)
        if len(sample) <= 2 * sample.shape[1]:
            return np.ones(sample.shape[1])
        lengths = np.linalg.norm(sample, axis=0)
        left = np.abs(np.linalg.qr(sample).R.diagonal())
        return np.asarray(np.divide(left, lengths, out=np.ones(len(left)), where=lengths > 0))


def _is_geometric(figures: Figures) -> bool:
    """Whether figures grow by a constant factor, though some are repeated, missing or tiny.

    In a series that doubles, or one like Fibonacci's, one figure after another is a sum of others.
    """
    steps = np.abs(np.diff(np.log(figures[figures > 1e-9 * np.abs(figures).max()])))
    steps = steps[steps > 0.2]
    multiples = steps / steps[:: len(steps) // 20 + 1, None] if len(steps) > 2 else np.zeros((1, 1))
    fitting = (np.abs(multiples - np.rint(multiples)) < 0.02) & (multiples > 0.5) & (multiples < 7)
    return bool(fitting.mean(1).max() > 0.6 and fitting.sum(1).max() > 2)


def _running(figures: Figures) -> Figures:
    sums = np.zeros((len(figures) + 1, figures.shape[1]), order="F")
    np.cumsum(figures, 0, out=sums[1:])
    return sums


def _last_digit(figures: Figures) -> Figures:
    """The worth of each figure's last decimal: 0.01 for 35.27, and 1 for a whole number."""
    scaled = figures[..., None] / _STEPS
    whole = np.abs(scaled - np.rint(scaled)) <= np.minimum(1e-7 * np.abs(scaled), 1e-3)
    return np.where(whole.any(-1), _STEPS[whole.argmax(-1)], 1e-12 * np.abs(figures) + 1e-100)


def _slack(unit: Figures, addends: Figures | Positions, total: Figures) -> Figures:
    """How far rounding can move a sum: three standard deviations, and the total's own half unit."""
    return unit * (0.5 + 0.87 * np.sqrt(addends)) + _RELATIVE_ERROR * np.abs(total)


def _bits(odds: Figures) -> Figures:
    return np.log2(np.maximum(odds, 1))


def _choosing(columns: Positions, agreeing: Positions) -> Figures:
    """The bits in the choice of which columns are sums, since rates, years and codes are not."""
    logs = np.array([math.lgamma(n + 1) for n in range(columns.max(initial=0) + 1)]) / math.log(2)
    ways = logs[columns] - logs[agreeing] - logs[columns - agreeing]
    return np.where(agreeing < columns, 1 + ways + np.log2(np.maximum(columns - 1, 1)), 0)
