"""Rows that sum up others, found by their figures in one pass. A label adds to the evidence."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.table.stretch import Stretch
from betahat.data.table.sums import WEAKEST, Figures, RunningSums
from betahat.data.table.wording import Wording

END_ROWS = 400
"""So many rows at each end of a long table show whether it may have totals."""
_CERTAIN, _DOUBTFUL = 13, 9
"""Bits of evidence with which a row is left out, and with which it is only named."""
_MOST_LEVELS = 12
_HELD_ROWS = 1 << 16
_NAMED = 5

_Runs = dict[int, tuple[float, int]]
"""For each row that may sum up a run above it, the evidence and the run's start."""


@dataclass
class Totals:
    """The rows that were found, by their lines, and a few of them with their labels."""

    lines: list[int] = field(default_factory=list)
    named: dict[int, str] = field(default_factory=dict)
    doubtful: dict[int, str] = field(default_factory=dict)
    """Rows that may be totals, and are kept."""
    side: int = 0
    """How many more were found below their rows than above."""

    def add(self, line: int, label: str) -> None:
        self.lines.append(line)
        if len(self.named) < _NAMED:
            self.named[line] = label

    def take_out(self, rows: Stretch, found: NDArray[np.bool_]) -> Stretch:
        for line, label in zip(rows.lines[found].tolist(), rows.labels[found], strict=True):
            self.add(line, label)
        return rows.without(found)


def find_totals(stretches: Iterable[Stretch]) -> Totals:
    """The totals among all rows of a table."""
    totals, held = Totals(), None
    for stretch in stretches:
        for start in range(0, len(stretch), _HELD_ROWS):
            if held and len(held) > _HELD_ROWS // 2:
                held = _settle(held, totals, ends=False)
                held = held.shortened(_HELD_ROWS // 4) if len(held) > _HELD_ROWS // 2 else held
            more = stretch[start : start + _HELD_ROWS]
            held = held + more if held else more
    if held:
        held = _settle(held, totals, ends=True)
        if (order := _by_period(held)) is not None:
            held = _settle(held[order], totals, ends=True)
            held = held[np.argsort(held.lines)]
        if (found := _labelled_ends(held)).any():
            held = _settle(totals.take_out(held, found), totals, ends=True)
        labelled = np.flatnonzero(held.wording == Wording.TOTAL)
        for row in labelled[: _NAMED * (len(labelled) < 0.9 * len(held))]:
            totals.doubtful[int(held.lines[row])] = held.labels[row]
    totals.doubtful = {n: label for n, label in totals.doubtful.items() if n not in totals.lines}
    return totals


def may_have_totals(head: Stretch, tail: Stretch) -> bool:
    """Whether a long table needs a pass. Totals stand above or below, so one is at an end."""
    both = head + tail
    if len(both) < 3 or both.wording[[0, -1]].any() or (both.wording == Wording.TOTAL).any():
        return True
    figures = np.nan_to_num(both.figures)
    ends, others = figures[[0, -1]], figures[1:-1]
    central = np.abs(ends - others.mean(0)) <= others.std(0) / 8
    if (np.abs(ends) > 2 * np.abs(others).max(0)).any() or central.all(1).any():
        return True
    return len(_settle(both, Totals(), ends=False)) < len(both)


def totals_in_memory(figures: Callable[[slice], list[Figures]], rows: int) -> list[int]:
    """The positions of the totals in a table, given its columns' figures in any slice of rows."""

    def stretch(start: int, size: int = END_ROWS) -> Stretch:
        columns = [pl.Series(cells) for cells in figures(slice(start, start + size))]
        return Stretch.of(start + 1 + np.arange(len(columns[0])), columns, [], ".")

    if rows > 5 * END_ROWS and not may_have_totals(stretch(0), stretch(rows - END_ROWS)):
        return []
    found = find_totals(stretch(start, _HELD_ROWS) for start in range(0, rows, _HELD_ROWS))
    return sorted(line - 1 for line in found.lines)


def _settle(rows: Stretch, totals: Totals, *, ends: bool) -> Stretch:
    """Take out one level of totals after another: each is left out of the next level's sums.

    `ends` says whether the last row is the table's last.
    """
    confirmed: Counter[str] = Counter()
    for _ in range(_MOST_LEVELS):
        if len(rows) < 3:
            break
        varying = np.fmax.reduce(rows.figures) > np.fmin.reduce(rows.figures)
        found = np.zeros(len(rows), np.bool_)
        # Rows that will be looked at again wait, since their own total may be yet to come.
        stop = len(rows) - _HELD_ROWS // 16 * (not ends and len(rows) > _HELD_ROWS // 2)
        sides = []
        for way in (1, -1) * bool(varying.any()):
            view = rows[::way]
            sums = RunningSums(view.figures[:, varying], view.counts[:, varying])
            runs = _runs(view, sums, whole=ends, usual_side=totals.side * way > 0)
            runs = {row: run for row, run in runs.items() if range(len(rows))[::way][row] < stop}
            sides.append((max(runs.values(), default=(0,))[0], way, view, runs))
        # The side with the strongest evidence goes first, and proves the rows of its runs.
        for _, way, view, runs in sorted(sides, key=lambda side: -side[0]):
            totals.side += way * _accept(view, runs, found[::way], totals, totals.side * way)
        confirmed.update(map(_last_word, rows.labels[found & (rows.wording > 0)]))
        if confirmed and not found.any():
            # A label that is a total wherever the figures can show it is one where they cannot.
            others = np.flatnonzero((rows.wording > 0) & ~rows.summed)
            left = Counter(words := list(map(_last_word, rows.labels[others])))
            found[others] = [word and 1 < confirmed[word] >= left[word] / 3 for word in words]
        if not found.any():
            break
        rows = totals.take_out(rows, found)
    return rows


def _last_word(label: str) -> str:
    return label.strip().rpartition(" ")[2]


def _runs(rows: Stretch, sums: RunningSums, *, whole: bool, usual_side: bool) -> _Runs:
    last, labelled = len(rows) - 1, np.flatnonzero(rows.wording)
    # Labelled rows and the table's last may also be means, of their group or of all rows above.
    told = np.concatenate([labelled, labelled, [last] * whole]).astype(np.intp)
    told_starts = np.zeros_like(told)
    told_starts[1 : len(labelled)] = labelled[:-1] + 1
    # A group of one row, which is its own total, is believed only beside groups that were found.
    beside = np.pad(rows.summed, 1)
    free_pair = ~(rows.summed[:-1] | rows.summed[1:]) & usual_side
    pairs = np.flatnonzero((beside[:-3] | beside[3:]) & free_pair)
    candidates = zip((told, told_starts), sums.suspects(), (pairs + 1, pairs), strict=True)
    row, start = map(np.concatenate, candidates)
    valid = (rows.lines[row] > 0) & ~rows.proven[row] & (row - start > 1 - np.isin(start, pairs))
    row, start, means = row[valid], start[valid], slice(np.count_nonzero(valid[: len(told)]))
    search = np.where((row == last) & (start == 0), 0, 1 + np.log2(row - start))
    word = np.where(rows.wording[row] == Wording.TOTAL, 12, 9 * (rows.wording[row] > 0))
    bits = sums.of_sums(row, start, search - word)
    of_sums = bits.copy()
    if means.stop:
        as_means = sums.of_means(row[means], start[means]) - search[means] + word[means]
        bits[means] = np.maximum(bits[means], as_means)
    if len(labelled):
        # A label counts only if the figures bear it out in most rows: `Average` may be a level.
        uses = Counter(rows.labels[labelled])
        borne_out = Counter(rows.labels[np.unique(row[(bits > word) & (word > 0)])])
        idle = [n in uses and 2 * borne_out[n] <= uses[n] for n in rows.labels[row]]
        bits = np.where(idle, of_sums - word, bits)
    # Of a row's runs, the one with the most evidence comes last, and so stays.
    order = np.argsort(bits)[np.count_nonzero(bits <= WEAKEST) :]
    runs = {int(row[at]): (float(bits[at]), int(start[at])) for at in order}

    def rivals(row: int, other: int) -> bool:
        if other not in runs or rows.wording[[row, other]].max() > Wording.HINT:
            return False
        return runs[other][0] > runs[row][0] / 2 and runs[other][1] < other - 1

    # In a series that doubles, or one like Fibonacci's, one row after another is such a sum.
    return {
        row: run
        for row, run in runs.items()
        if beside[run[1]] or not (rivals(row, row - 1) or rivals(row, row + 1))
    }


def _accept(
    rows: Stretch, runs: _Runs, found: NDArray[np.bool_], totals: Totals, known: int
) -> int:
    """Mark the totals. Where each run starts after the total before, their evidence adds up.

    `known` totals stand on this side of their rows. After a few, one more is less of a surprise.
    """
    chained: dict[int, float] = {}
    same_side, known = known >= 0, known * (known > 2)
    places = max(np.count_nonzero(~rows.summed) / known, 1) / 4 if known else len(rows)
    for row, (bits, start) in sorted(runs.items()):
        beside = rows.summed[max(start - 1, 0)] or rows.summed[min(row + 1, len(rows) - 1)]
        # A first total could have been anywhere, and is seldom one of only two rows.
        first = -math.log2(places) * (start > 0) - 4 * (row - start < 3 and not known)
        own = _CERTAIN / 2 if beside and same_side and not rows.summed[row] else first
        chained[row] = bits + max(own, chained.get(start - 1, -math.inf))
    count = 0
    for row in sorted(runs, key=runs.__getitem__, reverse=True):
        if chained[row] < _CERTAIN or (runs[row][0] < 4 and row < len(rows) - 1):
            if min(chained[row], runs[row][0]) >= _DOUBTFUL and len(totals.doubtful) < _NAMED:
                totals.doubtful[int(rows.lines[row])] = rows.labels[row]
            continue
        while row in runs and not rows.proven[row] and not found[runs[row][1] : row + 1].any():
            start = runs[row][1]
            found[row] = rows.summed[start:row] = rows.proven[start + 1 : row] = True
            row, count = start - 1, count + 1
    return count


def _by_period(rows: Stretch) -> NDArray[np.intp] | None:
    """The order that puts a total beside its parts, where each place has a row for every year."""
    keys, longest = list[NDArray[np.generic]](), 0
    for key in (*np.nan_to_num(rows.figures[:, :3]).T, *rows.text_keys.T):
        returns = np.flatnonzero((key[1:] == key[0]) & (key[:-1] != key[0])) + 1
        period = int(returns[0]) if len(returns) > 1 else 0
        if period and np.array_equal(key[:period], key[period : 2 * period]):
            keys, longest = [*keys, key], max(longest, period)
    if not (keys and rows.lines.all()):
        return None
    sizes = np.abs(np.nan_to_num(rows.figures))
    ends = (sizes[::way][: 2 * longest].reshape(2, longest, -1).sum(1) for way in (1, -1))
    return np.lexsort(keys) if any((end > 1.2 * next).any() for end, next in ends) else None


def _labelled_ends(rows: Stretch) -> NDArray[np.bool_]:
    """Rows at the ends that are labelled as no other row is: they may hold rates, or nothing."""
    alone, labelled = rows.wording * ~rows.summed, np.flatnonzero(rows.wording)
    # A table may have the same total at both ends.
    uses = Counter(rows.labels[labelled[labelled > 0]])
    alone[labelled] *= np.array([uses[label] < 2 for label in rows.labels[labelled]], np.bool_)
    alone[0] *= not uses[rows.labels[0]] or rows.labels[0] == rows.labels[-1]
    found = np.zeros(len(rows), np.bool_)
    stop = len(rows)
    while stop > 1 and alone[stop - 1] >= Wording.MAYBE_STATISTIC:
        stop -= 1
    # Mean, Max and the like are also common levels, so they need a long table or a total nearby.
    sure = Wording.STATISTIC if len(rows) > 10 else Wording.TOTAL
    found[stop:] = (alone[stop:] >= sure).any() or rows.boundary[stop:].any()
    found[0] = len(rows) > 2 and alone[0] == Wording.TOTAL
    return found
