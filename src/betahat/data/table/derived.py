"""Rows that were worked out from others, but are not the sum of a run beside them."""

import math
from collections.abc import Iterator

import numpy as np

from betahat.data.table.sums import Figures, Positions, RunningSums

_LARGEST_ROWS, _SEARCHED_COLUMNS, _TRIED_RUNS = 4, 5, 3
_NEAR_AN_END = 15
_SMALL_COUNT = 50
"""Up to this size, whole numbers are sums of some run by chance."""


def distant_sums(figures: Figures) -> Iterator[tuple[int, int, int, float]]:
    """Large rows that are sums in several columns, each with its run's ends and its evidence.

    Such are `65 and over` under ages in steps of five, and a year's total under all years' months.
    """
    filled = np.fmax(figures[:, :_SEARCHED_COLUMNS], 0)
    sizes = filled @ (1 / np.maximum(filled.mean(0), 1e-300))
    order = sizes.argsort()
    largest = order[: -_LARGEST_ROWS - 1 : -1]
    largest = largest[sizes[largest] > 2 * sizes[order[len(order) // 2]]]
    if len(figures) > 4 * _NEAR_AN_END:
        largest = largest[np.minimum(largest, len(figures) - largest) < _NEAR_AN_END]
    if not len(largest):
        return
    sums = np.vstack([np.zeros(filled.shape[1]), filled.cumsum(0)])
    # For each column, large row and start, the stop at which the run has the row's sum.
    own = filled[largest].T[..., None]
    slack = 2e-5 * own * ((own > _SMALL_COUNT) | (own % 1 > 0))
    wanted = sums.T[:, None] + own
    stops = np.array(list(map(np.searchsorted, sums.T, wanted - slack)))
    reached = np.array([each.take(at, mode="clip") for each, at in zip(sums.T, stops, strict=True)])
    agree = (np.abs(reached - wanted) < slack) & (stops > np.arange(len(sums)) + 1)
    stops = np.sort(np.where(agree, stops, 0), 0)
    shared = (stops[1:] * (stops[1:] == stops[:-1])).max(0)
    for row, ends in zip(largest.tolist(), shared, strict=True):
        for start in np.flatnonzero(ends)[-_TRIED_RUNS:].tolist():
            stop = int(ends[start])
            if not start <= row < stop:
                # Moved to the end of its run, the row is judged like any other total.
                moved = np.delete(np.insert(figures, stop, figures[row], 0), row + (row >= stop), 0)
                run = np.array([[stop], [start]]) - (row < start)
                search = np.array([math.log2(_LARGEST_ROWS * len(figures) ** 2)])
                evidence = RunningSums(moved, 1.0 - np.isnan(moved)).of_sums(run[0], run[1], search)
                yield row, start, stop, float(evidence[0])


def second_breakdown(figures: Figures) -> range:
    """A few rows at an end that add up to the same as all others, as town and country do."""
    sums = np.fmax(figures, 0).cumsum(0)
    # Shares and probabilities add up to the same in every group, so small sums say nothing.
    half = (np.abs(2 * sums - sums[-1]) < 2e-5 * sums[-1] * (sums[-1] > 5000)).sum(1)
    count = int(half.argmax()) + 1
    shorter = min(range(count), range(count, len(figures)), key=len)
    return shorter if half.max() > 1 and 3 * len(shorter) < len(figures) else range(0)


def changes(figures: Figures) -> Positions:
    """Rows that hold the change in per cent between the two rows above them."""
    before, after, cells = figures[:-2], figures[1:-1], figures[2:]
    change = 100 * (after / np.where(before > 0, before, np.nan) - 1)
    close = (np.abs(cells - change) < 0.051) & (cells != 0) & (3 * np.abs(cells) < after)
    # A whole number agrees more easily.
    agreeing = (close * (1.5 - (cells == np.rint(cells)) / 2)).sum(1)
    return np.flatnonzero((agreeing >= 3) & (3 * close.sum(1) > figures.shape[1])) + 2
