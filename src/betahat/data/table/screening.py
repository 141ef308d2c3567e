"""A quick look at a few rows, which spares a table without totals the search for them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.table.panels import grids, spread
from betahat.data.table.stretch import Stretch, figures_of
from betahat.data.table.sums import RunningSums
from betahat.data.table.totals import END_ROWS
from betahat.data.table.wording import WHOLES, Wording, wording_of

_SHORT_BYTES = 1 << 22
"""Up to this size, a panel of named places is searched without any sign of totals."""
_MANY_PLACES = 20
_END_BITS, _PEAK_BITS = 5, 12
"""The evidence that is worth a search. A long table has two ends, but many peaks."""


def may_start_with_total(columns: Sequence[NDArray[Any]], agreeing: int = 1) -> bool:
    """Whether the first row seems to be the sum of later ones in `agreeing` columns or more."""
    # Every small fit in memory comes here, and most get no further than this test.
    if sum(map(_outweighs, columns)) < agreeing:
        return False
    figures = np.array(columns, float).T
    # The run may be longer than the rows in sight.
    towers = (figures[0] > 2 * np.fmax.reduce(figures[1:])) & (figures.size > 50)
    return bool(towers.sum() >= agreeing) or _evidence(figures, agreeing) > _END_BITS


def may_have_totals(head: Stretch, tail: Stretch, size: int, ending: Callable[[], bytes]) -> bool:
    """Whether the ends of a long table show a sum, a mean or the label of either.

    `size` is that of its file, or 0 if the file is too large to be held in memory.
    """
    both = head + tail
    if len(both) < 3 or both.wording[[0, -1]].any() or (both.wording == Wording.TOTAL).any():
        return True
    # Among places in alphabetical order, each with its years, the whole is at neither end.
    is_panel = both.labels[0] and (both.labels[1:] == both.labels[:-1]).mean() > 0.5
    if is_panel and size and any(map(ending().__contains__, map(str.encode, WHOLES))):
        return True
    recur = is_panel or len(set(head.labels) & set(tail.labels)) > _MANY_PLACES
    if recur and 0 < size <= _SHORT_BYTES and _are_names(set(both.labels)):
        return True
    figures = np.nan_to_num(both.figures)
    if (np.abs(figures[[0, -1]] - figures.mean(0)) <= figures.std(0) / 8).all(1).any():
        return True
    if any(may_start_with_total(list(np.abs(end.T))) for end in (figures, figures[::-1])):
        return True
    if any(_place_towers(figures, both.labels == label) for label in both.labels[[0, -1]]):
        return True
    panels = (spread(end, grid)[0].figures for end in (head, tail[::-1]) for grid in grids(end))
    return any(
        may_start_with_total(list(wide.T), wide.shape[1] // 2 + 1)
        for wide in panels
        if len(wide) > 2
    )


def _are_names(labels: set[str]) -> bool:
    """Whether most are without digits, unlike the identifiers of people and firms, or dates."""
    return 2 * sum(any(map(str.isdigit, label)) for label in labels) < len(labels)


def _place_towers(figures: NDArray[np.float64], own: NDArray[np.bool_]) -> bool:
    """Whether a place is far above all others, where too few rows are in sight to show a cycle."""
    if not 1 < np.count_nonzero(own) < len(own):
        return False
    others = figures[~own].max(0)
    return bool(((figures[own].min(0) > 4 * others) & (others > 0)).any())


class Peaks:
    """The largest figures of a long table's pieces. A total in its middle is likely to be one."""

    def __init__(self, columns: Collection[str], decimal: str) -> None:
        self._earlier: dict[str, list[float]] = {name: [] for name in columns}
        self._decimal = decimal

    def suspect(self, columns: Mapping[str, pl.Series]) -> int | None:
        """The row of a piece whose label or figures suggest a total."""
        numbers = [name for name in columns if name in self._earlier][:4]
        texts = [c for n, c in columns.items() if c.dtype == pl.String and n not in self._earlier]
        for name in numbers[:3]:
            row, earlier = _peak(cells := columns[name]), self._earlier[name]
            near = figures_of(cells[max(row - 20, 0) : row + 20], self._decimal)
            earlier.append(peak := near[min(row, 20)])
            if len(earlier) > 1 and not peak > 1.25 * np.median(earlier[-20:-1]):
                continue
            if any(_is_rare_label(labels, row) for labels in texts[:4]):
                return row
            # The more a figure towers over its neighbours, the more of them it may sum up.
            usual = np.median(np.abs(np.nan_to_num(near))) or np.inf
            reach = 20 + int(min(4 * np.nan_to_num(abs(peak) / usual), len(cells)))
            start = max(row - reach, 0)
            around = (figures_of(columns[n][start : row + reach], self._decimal) for n in numbers)
            figures = np.array(list(around)).T
            for side in figures[row - start :], figures[row - start :: -1]:
                # A total of totals is no sum of the rows beside it, but the last of those is.
                while len(side) > 2 and _outweighs(side[:, numbers.index(name)]):
                    if _evidence(side, 1) > _PEAK_BITS:
                        return row
                    side = side[1:]
        return None


def _is_rare_label(labels: pl.Series, row: int) -> bool:
    label = labels[row]
    return bool(label and wording_of([label])[0] and 20 * (labels == label).sum() < len(labels))


def _outweighs(cells: NDArray[Any]) -> bool:
    first, second, third = cells[:3].tolist()
    return bool(first >= 0.99 * (second + third) > 0 <= min(second, third))


def _peak(cells: pl.Series) -> int:
    if cells.dtype == pl.String:
        # Of figures such as 1,234 the largest is the last in order among the longest.
        lengths = cells.str.len_bytes()
        longest = (lengths == lengths.max()).arg_true()
        return int(longest[cells[longest].arg_max() or 0]) if len(longest) else 0
    return cells.arg_max() or 0


def _evidence(figures: NDArray[np.float64], agreeing: int) -> float:
    """The bits of evidence that the first row is the sum of a run of the others."""
    figures = np.where(np.abs(figures) < 1e100, figures, 0)
    off = np.abs(figures[1:].cumsum(0)[1:] - figures[0])
    near = off < np.abs(figures[0]) / 200
    if near.sum(1).max() < agreeing:
        return 0
    lengths = np.unique(off.argmin(0)[near.any(0)]) + 2
    upwards = figures[lengths[-1] + END_ROWS :: -1]
    last = np.full(len(lengths), len(upwards) - 1)
    sums = RunningSums(upwards, np.ones_like(upwards))
    return float(sums.of_sums(last, last - lengths, np.log2(lengths)).max())
