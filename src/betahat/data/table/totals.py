"""Rows that sum up others, found by their figures in one pass. A label adds to the evidence."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.table.derived import changes, distant_sums, second_breakdown
from betahat.data.table.panels import grids, in_first_years, spread
from betahat.data.table.stretch import Stretch
from betahat.data.table.sums import WEAKEST, Figures, RunningSums
from betahat.data.table.wording import Wording, groups_of_countries

END_ROWS = 400
"""So many rows at each end of a long table are looked at."""
_CERTAIN, _DOUBTFUL = 13, 8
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
    parts: dict[int, tuple[int, int]] = field(default_factory=dict)
    """The first and the last line that each total sums up, where its figures showed them."""
    side: int = 0
    """How many more were found below their rows than above."""

    def add(self, line: int, label: str) -> None:
        self.lines.append(line)
        if len(self.named) < _NAMED:
            self.named[line] = label

    def doubt(self, rows: Stretch, row: int | np.intp) -> None:
        self.doubtful[int(rows.lines[row])] = rows.labels[row]

    def take_out(self, rows: Stretch, found: NDArray[np.bool_]) -> Stretch:
        for line, label in zip(rows.lines[found].tolist(), rows.labels[found], strict=True):
            self.add(line, label)
        return rows.without(found)


def find_totals(stretches: Iterable[Stretch]) -> Totals:
    """The totals among all rows of a table."""
    totals, held, top, thinned = Totals(), None, None, None
    for stretch in stretches:
        for start in range(0, len(stretch), _HELD_ROWS):
            if held and len(held) > _HELD_ROWS // 2:
                # A panel this long is not held whole, so its totals are named but none is taken.
                _name_places(held, totals)
                top, thinned = (top, thinned) if top else (held, in_first_years(held, held))
                held = _settle(held, totals, ends=False)
                held = held.shortened(_HELD_ROWS // 4) if len(held) > _HELD_ROWS // 2 else held
            more = stretch[start : start + _HELD_ROWS]
            held = held + more if held else more
            if top and thinned and len(thinned) < _HELD_ROWS:
                thinned += in_first_years(more, top)
    if thinned:
        _name_places(thinned, totals)
    if held:
        held = _settle(_settle_panel(held, totals), totals, ends=True)
        if (found := _labelled_ends(held)).any():
            held = _settle(totals.take_out(held, found), totals, ends=True)
        for row in np.flatnonzero(_suggestive(held)):
            totals.doubt(held, row)
    kept = sorted(totals.doubtful.keys() - totals.lines)
    totals.doubtful = {line: totals.doubtful[line] for line in kept}
    return totals


def totals_in_memory(figures: Callable[[slice], list[Figures]], rows: int) -> list[int]:
    """The positions of the totals in a table, given its columns' figures in any slice of rows."""

    def stretch(start: int) -> Stretch:
        columns = [pl.Series(cells) for cells in figures(slice(start, start + _HELD_ROWS))]
        return Stretch.of(start + 1 + np.arange(len(columns[0])), columns, [], ".")

    found = find_totals(map(stretch, range(0, rows, _HELD_ROWS)))
    return sorted(line - 1 for line in found.lines)


def _name_places(rows: Stretch, totals: Totals) -> None:
    _settle_panel(rows, places := Totals())
    totals.doubtful |= places.named | places.doubtful


def _settle_panel(rows: Stretch, totals: Totals) -> Stretch:
    """Take out the places that are totals, each on the evidence of all its years."""
    found = np.zeros(len(rows), np.bool_)
    for grid in grids(rows) if rows.lines.all() else ():
        (wide, sizes), places = spread(rows, grid), Totals()
        left = _settle(wide, places, ends=True)
        for row in second_breakdown(left.figures):
            places.doubt(left, row)
        for line in places.lines:
            is_total = grid[line - 1] >= 0
            # A row whose year is missing or misspelled has no parts to be judged by.
            for row in grid[line - 1, is_total & ((grid >= 0).sum(0) == 1)]:
                totals.doubt(rows, row)
            if line in places.parts and not wide.wording[line - 1]:
                # In a year in which a city has no districts, it is itself the data.
                first, last = places.parts[line]
                own, parts = sizes[line - 1], sizes[first - 1 : last].sum(0)
                enough = (2 * parts >= own) | (own == 0)
                # A code is in no year the sum of its parts.
                is_total &= enough[:, enough.any(0) | ~parts.any(0)].all(1)
            found[grid[line - 1, is_total]] = True
        for line in places.doubtful.keys() - places.lines:
            totals.doubt(rows, grid[line - 1].max())
    return totals.take_out(rows, found) if found.any() else rows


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
            found[others] = [word and 1 < confirmed[word] >= left[word] / 4 for word in words]
            for row in others[[bool(word and confirmed[word]) for word in words]]:
                totals.doubt(rows, row)
        if ends and not found.any() and varying.sum() > 1:
            for row, start, stop, bits in distant_sums(rows.figures[:, varying]):
                if bits > 2 * _CERTAIN and rows.lines[row] and not found[start:stop].any():
                    found[row] = True
                    totals.parts[int(rows.lines[row])] = rows.lines[start], rows.lines[stop - 1]
                elif bits > _CERTAIN and rows.lines[row]:
                    totals.doubt(rows, row)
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
    # Indentation leaves no choice of run.
    search[means] *= rows.wording[row[means]] != Wording.DERIVED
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
    return {int(row[at]): (float(bits[at]), int(start[at])) for at in order}


def _accept(
    rows: Stretch, runs: _Runs, found: NDArray[np.bool_], totals: Totals, known: int
) -> int:
    """Mark the totals. Where each run starts after the total before, their evidence adds up.

    `known` totals stand on this side of their rows. After a few, one more is less of a surprise.
    """
    chained: dict[int, float] = {}
    strength = np.zeros(len(rows))
    strength[list(runs)] = [bits for bits, _ in runs.values()]
    same_side, known = known >= 0, known * (known > 2)
    places = max(np.count_nonzero(~rows.summed) / known, 1) / 4 if known else len(rows)
    for row, (bits, start) in sorted(runs.items()):
        beside = rows.summed[max(start - 1, 0)] or rows.summed[min(row + 1, len(rows) - 1)]
        # A first total could have been anywhere, and is seldom one of only two rows.
        first = -math.log2(places) * (start > 0) - 4 * (row - start < 3 and not known)
        own = _CERTAIN / 2 if beside and same_side and not rows.summed[row] else first
        chained[row] = bits + max(own, chained.get(start - 1, -math.inf))
    chosen, covered, proven = list[int](), found.copy(), rows.proven.copy()
    for row in sorted(runs, key=runs.__getitem__, reverse=True):
        if chained[row] < _CERTAIN or (runs[row][0] < 4 and row < len(rows) - 1):
            # Sums that reach from one end of the table to the other are named on less.
            whole = row >= max(len(rows) - 3, 4) and (runs[row][1] == 0 or runs[row][1] - 1 in runs)
            if chained[row] >= _DOUBTFUL - 4 * whole and not proven[row]:
                totals.doubt(rows, row)
            continue
        while row in runs and not proven[row] and not covered[runs[row][1] : row + 1].any():
            bits, start = runs[row]
            if strength[start:row].max() > max(bits, 0) + _CERTAIN:
                break
            covered[row] = proven[start + 1 : row] = True
            chosen.append(row)
            row = start - 1
    if not chosen:
        return 0
    # Where some rows belong to no group, one of them may join the groups beside it by chance.
    grouped = rows.summed.copy()
    for row in [*chosen, *np.flatnonzero(strength > 4).tolist()]:
        grouped[runs[row][1] : row + 1] = True
    # Those that are larger than most totals so far may be those of the next level.
    sizes = rows.sizes()
    usual = np.median([*sizes[chosen], *rows.boundary[rows.boundary > 0]])
    loose = np.count_nonzero(~grouped & (sizes < usual))
    count = 0
    for row in chosen:
        bits, start = runs[row]
        if loose > 1 + (len(chosen) + known) / 12 and bits < _CERTAIN - 1:
            totals.doubt(rows, row)
            continue
        found[row] = rows.summed[start:row] = True
        # A careless sum of a whole column includes its subtotals.
        rows.proven[start + 1 : row] |= strength[start + 1 : row] < 1.5 * _CERTAIN
        ends = rows.lines[[start, row - 1]]
        totals.parts[int(rows.lines[row])] = int(ends.min()), int(ends.max())
        count += 1
    return count


def _suggestive(rows: Stretch) -> NDArray[np.bool_]:
    """Rows whose labels or figures suggest, without proof, that they come from other rows."""
    summaries = rows.wording == Wording.SUMMARY
    found: NDArray[np.bool_] = rows.wording == Wording.TOTAL
    found |= summaries & (summaries.sum() < 3 + len(rows) / 10)
    found |= (rows.wording == Wording.DERIVED) & rows.counts.any(1)
    found &= found.mean() < 0.9
    found |= groups_of_countries(rows.labels.tolist())
    figures = np.nan_to_num(rows.figures)
    found[[*changes(figures), *second_breakdown(figures)]] = True
    for end in (0, -1) * (len(rows) > 8):
        others = np.delete(figures, end, 0)
        # A city's total may include people whose district is unknown.
        near = np.abs(others.sum(0) - figures[end]) < 0.05 * figures[end]
        found[end] |= (near & (figures[end] > 3 * others.max(0))).sum() >= min(len(near), 2)
    return found & (rows.lines > 0)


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
