"""Tables in which every place has a row for each year, or for each value of some other column.

A country's total is then far from its regions, and whether a place is a total is one question for
all its rows. So such a table is laid out with a row for each place and columns for each year.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from betahat.data.table.stretch import Stretch

Grid = NDArray[np.intp]
"""The position of each place's row in each year, or -1 where it has none."""

_COMPARED_COLUMNS, _FEW_YEARS = 24, 4


def grids(rows: Stretch) -> Iterator[Grid]:
    """For each cycle of values, its rounds against its values and its values against its rounds."""
    found = list(_from_the_top(rows))
    # An odd row at the top hides the cycle, which then shows from the end.
    for grid in found or [np.where(g < 0, g, len(rows) - 1 - g) for g in _from_the_top(rows[::-1])]:
        yield from (grid, grid.T)


def in_first_years(rows: Stretch, top: Stretch) -> Stretch:
    """The rows of the first few years at a table's top, in which all its places can be held."""
    keys = _keys(top)
    lengths = list(map(_cycle_length, keys.T))
    column = np.argmax(lengths)
    return rows[np.isin(_keys(rows)[:, column], keys[: min(lengths[column], _FEW_YEARS), column])]


def _keys(rows: Stretch) -> NDArray[np.uint64]:
    return np.hstack([np.nan_to_num(rows.figures[:, :3]).view(np.uint64), rows.text_keys])


def _from_the_top(rows: Stretch) -> Iterator[Grid]:
    keys = _keys(rows)
    for length in sorted(set(map(_cycle_length, keys.T)) - {0}):
        first, second = keys[:length], keys[length : 2 * length]
        few = np.array([len(np.unique(key)) <= 2 * length for key in keys.T])
        cycling = few & (first == second).all(0) & (first != first[0]).any(0)
        _, firsts, values = np.unique(keys[:, cycling], True, True, axis=0)
        values = firsts.argsort().argsort()[values.ravel()]
        # A place that came into being later starts in the middle of the cycle.
        names = np.hstack([keys[:, :1], rows.text_keys])
        changes = np.diff(names, axis=0, prepend=names[:1]) != 0
        steady = ~changes[:length].any(0) & (changes.sum(0) <= 2 * len(rows) / length)
        rounds = np.cumsum((values == 0) | changes[:, steady].any(1)) - 1
        if (rounds[-1] + 1) * len(firsts) <= 4 * len(rows):
            grid = np.full((rounds[-1] + 1, len(firsts)), -1)
            grid[rounds, values] = np.arange(len(rows))
            yield grid


def spread(rows: Stretch, grid: Grid) -> tuple[Stretch, NDArray[np.float64]]:
    """A row for each of the grid's, numbered from 1, and all figures by place, year and column."""
    cells = np.where(grid[..., None] < 0, np.nan, rows.figures[grid])
    cells = cells[..., (np.fmax.reduce(cells) > np.fmin.reduce(cells)).any(0)]
    # A place's label is one that all its rows have, whatever the year is called.
    plainest = np.where(grid < 0, 99, rows.wording[grid]).argmin(1)
    wide = rows[grid[np.arange(len(grid)), plainest]]
    years = min(grid.shape[1], max(_COMPARED_COLUMNS // max(cells.shape[2], 1), 2))
    compared = np.linspace(0, grid.shape[1] - 1, years).astype(np.intp)
    wide.lines = np.arange(len(grid)) + 1
    figures = cells[:, compared].reshape(len(grid), -1)
    # A figure that is the same in every year, such as an area, is evidence only once.
    wide.figures = figures[:, list({c.tobytes(): at for at, c in enumerate(figures.T)}.values())]
    wide.counts = 1.0 - np.isnan(wide.figures)
    wide.summed[:] = wide.proven[:] = False
    return wide, np.abs(np.nan_to_num(cells))


def _cycle_length(key: NDArray[np.uint64]) -> int:
    returns = np.flatnonzero((key[1:] == key[0]) & (key[:-1] != key[0])) + 1
    length = int(returns[0]) if len(returns) else 0
    # A few rows of a scale can repeat themselves by chance.
    start = key[: length + max(length, 24)]
    if not 0 < 2 * length <= len(key):
        return 0
    return length if (start[:-length] == start[length:]).mean() > 0.95 else 0
