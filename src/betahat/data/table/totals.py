"""Rows that sum up others, found by their figures in one pass. A label adds to the evidence."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.cells import numerals
from betahat.data.table.sums import Figures, RunningSums

_CERTAIN, _DOUBTFUL = 13, 9
"""Bits of evidence with which a row is left out, and with which it is only named."""
_MOST_LEVELS = 12
_HELD_ROWS = 1 << 16
_NAMED = 5


class Wording(IntEnum):
    """What a row's label says."""

    NOTHING = 0
    HINT = 1
    MAYBE_STATISTIC = 2
    STATISTIC = 3
    TOTAL = 4


_WORDINGS = {
    Wording.TOTAL: r"(?:grand|overall|sub-?)?totals?(?:result|g[eé]n[eé]ral)?|summe|(?:ins)?gesamt"
    r"(?:summe|ergebnis)?|(?:.*[합총]|소|누|전국|전체)?계(?:total)?|총합|전체|전국|[合總総小][計计]",
    Wording.STATISTIC: r"mean|평균|표준편차|std?\.?dev(?:iation)?|standarddeviation",
    Wording.MAYBE_STATISTIC: "average|avg|median|min(?:imum)?|max(?:imum)?|sd|count|중앙값|분산"
    "|최[대소댓솟]값?",
    Wording.HINT: ".*(?:total|average|mean|평균).*|.*(?:sum|계|요약|전체)|all|overall",
}
_LABEL = "|".join(f"({words})" for words in _WORDINGS.values())
_LABEL = rf"\W*(?:{_LABEL})(?:\(.*\))?\W*"
_STEMS = "tot sum gesamt mean dev av medi min max sd count all 계 총 전 평 편 값 분 최 약 計 计"
"""One of these is in every label, and looking for them is quicker than matching."""


@dataclass
class Totals:
    """The rows that were found, by their lines, and a few of them with their labels."""

    lines: list[int] = field(default_factory=list)
    named: dict[int, str] = field(default_factory=dict)
    doubtful: dict[int, str] = field(default_factory=dict)
    """Rows that may be totals, and are kept."""

    def add(self, line: int, label: str) -> None:
        self.lines.append(line)
        if len(self.named) < _NAMED:
            self.named[line] = label


@dataclass(eq=False)
class Stretch:
    """Consecutive rows, as far as they bear on totals. Every field has one entry for each."""

    lines: NDArray[np.int64]
    figures: Figures
    counts: Figures
    labels: NDArray[Any]
    wording: NDArray[np.int8]
    summed: NDArray[np.bool_]
    """Whether a total that was found includes the row, which proves it to be data."""
    boundary: Figures
    """The size of the largest total that was taken out just before the row."""

    @classmethod
    def of(
        cls,
        lines: NDArray[np.int64],
        numbers: list[pl.Series],
        texts: list[pl.Series],
        decimal: str,
    ) -> "Stretch":
        figures = np.array([_figures(cells, decimal) for cells in numbers]).T
        figures[np.isinf(figures)] = np.nan
        size = len(lines)
        labels, wording = np.full(size, "", object), np.zeros(size, np.int8)
        for position, text in enumerate(texts):
            own = _wording(cells := text.fill_null("").to_list())
            taken = (own > 0) & (own >= wording) if position else np.ones(size, np.bool_)
            labels[taken], wording[taken] = np.array(cells, object)[taken], own[taken]
        if texts and 0 < 4 * np.count_nonzero(blank := labels == "") < size:
            wording[blank] = Wording.HINT
        counts = 1.0 - np.isnan(figures)
        return cls(lines, figures, counts, labels, wording, np.zeros(size, bool), np.zeros(size))

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: Any) -> "Stretch":
        return Stretch(*(values[rows] for values in vars(self).values()))

    def __add__(self, later: "Stretch") -> "Stretch":
        return Stretch(
            *map(np.concatenate, zip(vars(self).values(), vars(later).values(), strict=True))
        )

    @property
    def sizes(self) -> Figures:
        amounts = np.abs(np.nan_to_num(self.figures))
        return np.asarray(amounts @ (self.counts.sum(0) / np.maximum(amounts.sum(0), 1e-300)))

    def shortened(self) -> "Stretch":
        """The older rows added up, but for the largest, and apart where the largest totals were."""
        old = len(self) - _HELD_ROWS // 4
        single = (self.lines > 0) & ~self.summed
        largest = np.argsort(np.maximum(self.sizes * single, self.boundary)[:old])[-1000:]
        starts = np.unique([0, 1, *largest, *largest + 1, *range(old, len(self))])
        short, merged = self[starts], np.diff(starts, append=len(self)) > 1
        short.counts = np.add.reduceat(self.counts, starts)
        sums = np.add.reduceat(np.nan_to_num(self.figures), starts)
        short.figures = np.where(short.counts > 0, sums, np.nan)
        short.summed = np.logical_and.reduceat(self.summed, starts)
        short.lines[merged], short.wording[merged] = 0, Wording.NOTHING
        return short


def find_totals(stretches: Iterable[Stretch]) -> Totals:
    """The totals among all rows of a table."""
    totals, held = Totals(), None
    for stretch in stretches:
        for start in range(0, len(stretch), _HELD_ROWS):
            if held and len(held) > _HELD_ROWS // 2:
                held = _settle(held, totals, ends=False)
                held = held.shortened() if len(held) > _HELD_ROWS // 2 else held
            more = stretch[start : start + _HELD_ROWS]
            held = held + more if held else more
    if held:
        held = _settle(held, totals, ends=True)
        for find in (_crossed, _labelled_ends):
            if (found := find(held)).any():
                held = _settle(_take_out(held, found, totals), totals, ends=True)
        for row in np.flatnonzero(held.wording == Wording.TOTAL)[:_NAMED]:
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


def is_total_label(cell: str) -> bool:
    return bool(_wording([cell])[0] == Wording.TOTAL)


def _settle(rows: Stretch, totals: Totals, *, ends: bool) -> Stretch:
    """Take out one level of totals after another: each is left out of the next level's sums."""
    proven: Counter[str] = Counter()
    tallies = [0, 0]
    for _ in range(_MOST_LEVELS):
        varying = np.fmax.reduce(rows.figures) > np.fmin.reduce(rows.figures)
        if len(rows) < 3 or not varying.any():
            break
        found = np.zeros(len(rows), np.bool_)
        for side, order in enumerate((slice(None), slice(None, None, -1))):
            view = rows[order]
            sums = RunningSums(view.figures[:, varying], view.counts[:, varying])
            usual = tallies[side] > tallies[1 - side]
            runs = _runs(view, sums, opens=ends or not side, closes=ends or bool(side), usual=usual)
            tallies[side] += _accept(view, runs, found[order], totals)
        proven.update(rows.labels[found & (rows.wording > 0)])
        if not found.any():
            # A label that is a total wherever the figures can show it is one where they cannot.
            open_rows = np.flatnonzero((rows.wording > 0) & ~rows.summed)
            left = Counter(rows.labels[open_rows])
            found[open_rows] = [n and 1 < proven[n] >= left[n] / 3 for n in rows.labels[open_rows]]
        if not found.any():
            break
        rows = _take_out(rows, found, totals)
    return rows


def _runs(
    rows: Stretch, sums: RunningSums, *, opens: bool, closes: bool, usual: bool
) -> dict[int, tuple[float, int]]:
    """For each row that may sum up a run above it, the evidence and the run's start.

    `opens` and `closes` say whether the first and the last row are the table's own, and `usual`
    that the totals found so far stand on this side.
    """
    last = len(rows) - 1
    labelled = np.flatnonzero(rows.wording > 0)
    ends = np.array([last] * (opens and closes), np.intp)
    starts = np.append(0, labelled + 1)[:-1]
    told = (
        np.concatenate([labelled, labelled, ends]),
        np.concatenate([starts, 0 * starts, 0 * ends]),
    )
    # A group of one row, which is its own total, is believed only beside groups that were found.
    beside = np.pad(rows.summed, 1)
    pairs = np.flatnonzero((beside[:-3] | beside[3:]) & ~rows.summed[:-1] & usual)
    row, start = map(np.concatenate, zip(told, sums.suspects(), (pairs + 1, pairs), strict=True))
    length = row - start
    valid = (rows.lines[row] > 0) & ~rows.summed[row] & (length > 1 - np.isin(start, pairs))
    means = np.count_nonzero(valid[: len(told[0])])
    row, start = row[valid], start[valid]
    free = np.where((row == last) & (start == 0), 0, 1 + np.log2(row - start))
    free -= np.where(rows.wording[row] == Wording.TOTAL, 12, 9 * (rows.wording[row] > 0))
    bits = sums.of_sums(row, start, free)
    if means:
        as_means = sums.of_means(row[:means], start[:means]) - np.maximum(free[:means], -7)
        bits[:means] = np.maximum(bits[:means], as_means)
    best = np.argsort(bits)[np.count_nonzero(np.isinf(bits)) :]
    runs = dict(
        zip(
            row[best].tolist(),
            zip(bits[best].tolist(), start[best].tolist(), strict=True),
            strict=True,
        )
    )
    # In a series that doubles, or one like Fibonacci's, one row after another is such a sum.
    return {
        row: (bits, start)
        for row, (bits, start) in runs.items()
        if rows.wording[row]
        or not any(
            n in runs and runs[n][0] > bits / 2 and runs[n][1] < n - 1 for n in (row - 1, row + 1)
        )
    }


def _accept(
    rows: Stretch, runs: dict[int, tuple[float, int]], found: NDArray[np.bool_], totals: Totals
) -> int:
    """Mark the totals. Where each run starts after the total before, their evidence adds up."""
    chained: dict[int, float] = {}
    anywhere = math.log2(len(rows))
    for row, (bits, start) in sorted(runs.items()):
        beside = rows.summed[max(start - 1, 0)] or rows.summed[min(row + 1, len(rows) - 1)]
        # Tables seldom have a total of only two rows unless they have many.
        own = _CERTAIN / 2 if beside else -anywhere * (start > 0) - 4 * (row - start < 3)
        chained[row] = bits + max(own, chained.get(start - 1, -math.inf))
    count = 0
    for row in sorted(chained, key=chained.__getitem__, reverse=True):
        if chained[row] < _CERTAIN or (runs[row][0] < 4 and row < len(rows) - 1):
            if min(chained[row], runs[row][0]) >= _DOUBTFUL and len(totals.doubtful) < _NAMED:
                totals.doubtful[int(rows.lines[row])] = rows.labels[row]
            continue
        while row in runs and not (rows.summed[row] or found[runs[row][1] : row + 1].any()):
            found[row], rows.summed[runs[row][1] : row] = True, True
            row, count = runs[row][1] - 1, count + 1
    return count


def _crossed(rows: Stretch) -> NDArray[np.bool_]:
    """Rows of one label that together sum up the rest, as a country's in each year its regions'."""
    labels = {rows.labels[0], rows.labels[-1], *rows.labels[rows.wording == Wording.TOTAL][:2]}
    for label in sorted(labels - {""}):
        own = (rows.labels == label) & (rows.lines > 0)
        if 1 < np.count_nonzero(own) <= rows.counts[~own].max(1).sum() / 2:
            figures = np.vstack([rows.figures[~own], np.nansum(rows.figures[own], 0)])
            sums = RunningSums(figures, np.vstack([rows.counts[~own], rows.counts[own].max(0)]))
            free = np.array([-9.0 if rows.wording[own].all() else 6.0])
            if sums.of_sums(np.array([len(figures) - 1]), np.array([0]), free)[0] >= _CERTAIN:
                return np.asarray(own)
    return np.zeros(len(rows), np.bool_)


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


def _take_out(rows: Stretch, found: NDArray[np.bool_], totals: Totals) -> Stretch:
    taken = np.flatnonzero(found)
    for line, label in zip(rows.lines[taken].tolist(), rows.labels[taken], strict=True):
        totals.add(line, label)
    left, following = rows[~found], taken - np.arange(len(taken))
    within = following < len(left)
    sizes = np.maximum(rows.sizes, rows.boundary)[taken] + 1e-9
    np.maximum.at(left.boundary, following[within], sizes[within])
    return left


def _figures(cells: pl.Series, decimal: str) -> Figures:
    if cells.dtype == pl.String:
        cells = numerals.values(cells.str.strip_chars(), decimal)
    return cells.cast(pl.Float64).to_numpy()


def _wording(labels: list[str]) -> NDArray[np.int8]:
    distinct = list(set(labels))
    text = unicodedata.normalize("NFKC", "\0".join(distinct)).lower().replace(" ", "")
    found = {}
    if any(stem in text for stem in _STEMS.split()):
        for label, squeezed in zip(distinct, text.split("\0"), strict=False):
            if len(squeezed) < 60 and (match := re.fullmatch(_LABEL, squeezed)):
                found[label] = list(_WORDINGS)[int(match.lastindex or 0) - 1]
    if not found:
        return np.zeros(len(labels), np.int8)
    return np.array([found.get(label, 0) for label in labels], np.int8)
