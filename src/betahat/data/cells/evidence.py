"""What the cells of a column look like: the evidence from which its kind is decided."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.cells import dates, numerals, periods
from betahat.data.cells.marks import DASHES, TRUTH, CellOptions, normalized, trimmed
from betahat.data.cells.series import Encoded, as_text
from betahat.data.cells.traits import UNDER_EITHER_MARK, USUAL, Example, Sort, Trait
from betahat.data.cells.words import plain_words
from betahat.data.options import DATE_ORDERS
from betahat.messages import Text

Place = Callable[[int], Text]

LARGEST_EXACT_INTEGER = 2**53
_MOST_REMEMBERED = 10_000
_TRIED_AS_DATES = 2000
_TRIED_AS_ANSWERS = 500
_MAY_BE_NUMBER = r"^[^:/]*(?:[\d\p{Sc}\\]|(?i:inf))[^:/]*$"


Finder = Callable[[pl.Series], Example]


class CellEvidence:
    """Absorbs a column in pieces, and keeps counts and the first cell that shows each trait."""

    def __init__(self, options: CellOptions, as_levels: bool, doubts_points: bool) -> None:
        """With `doubts_points`, whole numbers are counted among parsed ones, as 987 by 12.500."""
        self._options = options
        self._doubts_points = doubts_points
        self._levels: list[pl.DataFrame] = []
        self._sorts: dict[str, int] = {}
        self.as_levels = as_levels
        self.counts: Counter[str] = Counter()
        """Of `rows`, `filled` cells, `numbers`, `dates`, `clocks`, `dashes` and so on."""
        self.least = float("inf")
        """The smallest whole number."""
        self.first: dict[Trait, Example] = {}
        self.signs: dict[str, Example] = {}
        """The signs of money or per cent on its numbers; the empty string for none."""
        self.lengths: dict[int, Example] = {}
        """The months that each of its periods lasts; 0 for a plain date."""
        self.against_order: dict[str, Example] = {}
        self.orders_differ: dict[tuple[str, str], Example] = {}
        self.short_years: dict[str, set[int]] = defaultdict(set)
        self.widths: set[int] = set()
        """Read `as_levels`, the characters in each of its numbers."""
        self.with_comma: set[str] = set()
        """The first of its distinct numbers that have a comma."""

    def add_text(self, text: Encoded, place: Place) -> None:
        """Take in cells as they are spelled. `place` locates a row of them."""
        sorts, counts = self._sorts_of(text, place), text.counts()
        rows = np.bincount(sorts, counts, len(Sort)).astype(int).tolist()
        self.counts.update(
            rows=len(text.positions),
            dashes=rows[Sort.DASH],
            filled=sum(rows[Sort.NUMBER :]),
            numbers=rows[Sort.NUMBER],
            dates=rows[Sort.DATE],
            clocks=rows[Sort.CLOCK],
        )
        if self.as_levels and rows[Sort.NUMBER]:
            numbers = trimmed(text.distinct.filter(sorts == Sort.NUMBER))
            self.widths.update(numbers.str.len_bytes().unique())
        if rows[Sort.WORD] or not any(rows[Sort.NUMBER :]) or self._needs_levels:
            self._keep_levels(text.distinct, counts)
        else:
            self.counts["without_levels"] += 1

    def add_numbers(self, cells: pl.Series, place: Place, decimal: str | None = None) -> None:
        """Take in numbers: typed ones, or those parsed from plain text with this decimal mark."""
        count = len(cells) - cells.null_count()
        self.counts.update(rows=len(cells), filled=count, numbers=count, parsed=bool(decimal))
        if not count:
            return
        row = int(cells.is_null().arg_min() or 0) if count < len(cells) else 0
        cell = np.float32(cells[row]) if cells.dtype == pl.Float32 else cells[row]
        first = Example(str(cell).replace(".", decimal or "."), place(row))
        is_first = self.signs.setdefault("", first) is first
        self.first.setdefault(Trait.QUANTITY, first)
        if cells.dtype.is_float():
            self.first.setdefault(Trait.COMMA if decimal == "," else Trait.POINT, first)
            self.first.setdefault(Trait.FRACTION, first)
            if decimal == "." and self._doubts_points:
                self.counts["round"] += int(((cells % 1 == 0) & cells.is_between(10, 999)).sum())
        elif cells.dtype.is_integer() and (decimal or self.as_levels):
            self.first.setdefault(Trait.WHOLE, first)
            ends: Any = cells.min(), cells.max() if self.as_levels else 0
            self.least = min(self.least, ends[0])
            if max(map(abs, ends)) > LARGEST_EXACT_INTEGER:
                self.first.setdefault(Trait.CODE, first)
        if is_first and _start_with_dates(cells, cells[row]):
            self.first[Trait.DATE_IN_DIGITS] = Example(f"{cells[row]:.0f}", place(row))
        head = [] if Trait.NOT_MONTH in self.first else cells[row : row + 8].to_list()
        values = (float(cell) for cell in head if cell is not None and cell == cell)
        if not all(periods.could_be_month(x) or f"{x:g}" in self._options.na for x in values):
            self.first.setdefault(Trait.NOT_MONTH, first)
        if Trait.NOT_MONTH in self.first and self._options.kind != "text":
            self.counts["without_levels"] += 1
            return
        levels = as_text("", cells.unique()).drop_nulls()
        self._see_months(levels.filter(~levels.is_in(self._options.na)), lambda _: first)
        self._keep_levels(levels, np.ones(len(levels), np.int64))

    def extend(self, later: "CellEvidence") -> None:
        """Take in the evidence of the rows that come next."""
        self.counts += later.counts
        self.least = min(self.least, later.least)
        self.widths |= later.widths
        self.with_comma |= later.with_comma
        for name in ("first", "signs", "lengths", "against_order", "orders_differ"):
            for key, example in getattr(later, name).items():
                getattr(self, name).setdefault(key, example)
        for order, years in later.short_years.items():
            self.short_years[order] |= years
        self._keep_levels(*later.levels())

    def levels(self) -> pl.DataFrame:
        """Each `level` with its `count`, but for the pieces counted as `without_levels`."""
        empty = pl.DataFrame(schema={"level": pl.String, "count": pl.Int64})
        levels, counts = pl.concat([empty, *self._levels])
        return pl.DataFrame([normalized(trimmed(levels)), counts]).group_by("level").sum()

    @property
    def padded_to(self) -> int | None:
        """The digits that all its codes have, if leading zeros fill some of them up."""
        code = self.first.get(Trait.CODE)
        return min(self.widths) if code and code.cell[0] == "0" and len(self.widths) == 1 else None

    @property
    def is_boolean(self) -> bool:
        has_figures = self.counts["numbers"] or self.counts["dates"] or self.counts["clocks"]
        return not (has_figures or Trait.NOT_BOOLEAN in self.first)

    @property
    def may_be_bands(self) -> bool:
        """Whether its numbers are levels beside a word, as $50K by $100K+ or 2020년 by 그 이전."""
        return Trait.SCALED in self.first or "년" in self.signs

    @property
    def _needs_levels(self) -> bool:
        """Whether it matters which cells occur, although all are numbers or dates."""
        may_be_months = self.counts["numbers"] and Trait.NOT_MONTH not in self.first
        may_be_codes = self.as_levels and Trait.FRACTION in self.first
        may_be_text = self._options.kind == "text" or self.may_be_bands
        return bool(may_be_months or may_be_codes or may_be_text or any(self.lengths))

    def _sorts_of(self, text: Encoded, place: Place) -> NDArray[np.intp]:
        """Cells that earlier pieces had are not examined again, unless they are many."""
        is_few = len(text.distinct) + len(self._sorts) <= _MOST_REMEMBERED
        spelled = text.distinct.to_list() if is_few else []
        if is_few and self._sorts.keys() >= set(spelled):
            return np.array([self._sorts[cell] for cell in spelled], np.intp)
        sorts = self._examine(text.distinct, lambda position: place(text.first_row(position)))
        self._sorts.update(zip(spelled, sorts.tolist(), strict=False))
        return sorts

    def _examine(self, spelled: pl.Series, place: Place) -> NDArray[np.intp]:
        """Note the traits of distinct cells, and give the `Sort` of each."""
        if plain := plain_words(spelled, self._options):
            traits = Trait.NOT_NUMBER, Trait.WORD, Trait.NOT_BOOLEAN
            self.first = dict.fromkeys(traits, Example(plain[0], place(0))) | self.first
            return np.full(len(plain), Sort.WORD)
        levels = trimmed(spelled)
        cells = self._options.stripped(levels)

        def example(among: pl.Series) -> Example:
            position = cells.index_of(among[0]) or 0
            return Example(levels[position], place(position))

        is_gap = cells.is_in([*self._options.gaps(text=False), *DASHES])
        filled = cells.filter(~is_gap)
        words = no_dates = no_numbers = self._add_numbers(filled, example)
        if len(no_numbers) and (starts_well := no_numbers.str.contains(dates.START)).any():
            no_dates = self._add_dates(no_numbers, starts_well, example)
            words = self._add_clocks(no_dates, example) if len(no_dates) else no_dates
        self._see(Trait.NOT_NUMBER, no_numbers, example)
        self._see(Trait.WORD, words, example)
        if len(words) and Trait.NOT_BOOLEAN not in self.first:
            truth = words.str.to_lowercase().is_in(list(TRUTH))
            self._see(Trait.NOT_BOOLEAN, words.filter(~truth), example)
        sorts = np.full(len(cells), Sort.GAP)
        if is_gap.any():
            sorts[cells.is_in(DASHES).to_numpy()] = Sort.DASH
        # Each of these is among those before it.
        for sort, some in enumerate((filled, no_numbers, no_dates, words), Sort.NUMBER):
            if len(some):
                chosen = ~is_gap if len(some) == len(filled) else cells.is_in(some.implode())
                sorts[chosen.to_numpy()] = sort
        return sorts

    def _see(self, trait: Trait, cells: pl.Series, example: Finder, pattern: str = "") -> None:
        if trait not in self.first:
            cells = cells.filter(cells.str.contains(pattern)) if pattern else cells
            if len(cells):
                self.first[trait] = example(cells)

    def _see_months(self, cells: pl.Series, example: Finder) -> None:
        if Trait.NOT_MONTH not in self.first:
            others = cells.filter(~cells.str.contains(periods.IN_DIGITS))
            self._see(Trait.NOT_MONTH, others, example)

    def _add_numbers(self, cells: pl.Series, example: Finder) -> pl.Series:
        """Note how the numbers among the cells are written, and give back the other cells."""
        if not cells.str.contains(_MAY_BE_NUMBER).any():
            return cells
        if len(self.with_comma) < _TRIED_AS_ANSWERS:
            with_comma = cells.filter(cells.str.contains("[0-9],[0-9]"))
            self.with_comma.update(with_comma.head(_TRIED_AS_ANSWERS))
        known = "|".join(p for p, traits in USUAL.items() if traits <= self.first.keys())
        if known and Trait.NOT_MONTH in self.first:
            for sign in map(re.escape, self.signs.keys() - {"년"}):
                cells = cells.filter(
                    ~cells.str.contains(f"^{sign}(?:{known})$|^(?:{known}){sign}$")
                )
        bare = numerals.bare(cells)
        point, comma = map(bare.str.contains, (numerals.WITH_POINT, numerals.WITH_COMMA))
        if not (point | comma).any():
            return cells
        numbers, either = cells.filter(point | comma), cells.filter(point & comma)
        self._see(Trait.POINT, cells.filter(point & ~comma), example)
        self._see(Trait.COMMA, cells.filter(comma & ~point), example)
        self._see(Trait.FRACTION, numbers, example, r"[.,]([0-9]{1,2}|[0-9]{4,})\b|\b0[.,]")
        self._see(Trait.QUANTITY, numbers, example, "^[0-9]|[0-9]{3}|[^0-9()（）]")
        self._see_months(numbers, example)
        for trait, pattern in UNDER_EITHER_MARK.items():
            self._see(trait, either, example, pattern)
        least: Any = bare.cast(pl.Int64, strict=False).min()
        self.least = self.least if least is None else min(self.least, least)
        signs = pl.Series([""])
        if bare is not cells:
            signs = numerals.unit_signs(numbers)
            self._see(Trait.SCALED, numbers, example, numerals.SCALED)
        for sign in signs.unique(maintain_order=True) if len(numbers) else ():
            if sign not in self.signs:
                self.signs[sign] = example(numbers.filter(signs == sign))
        return cells.filter(~(point | comma))

    def _add_dates(self, cells: pl.Series, starts_well: pl.Series, example: Finder) -> pl.Series:
        """Note how the dates among the cells are written, and give back the other cells."""
        distinct = cells.filter(starts_well)
        days = dates.readings(distinct)
        dated = days["dmy"].is_not_null() | days["mdy"].is_not_null() | days["ymd"].is_not_null()
        if not dated.any():
            return cells
        is_iso = days["dmy"] is days["ymd"]
        found = {} if is_iso else periods.periods_among(distinct)
        lengths = {length: pl.Series([cell]) for cell, (length, _, _) in reversed(found.items())}
        lengths[0] = distinct.filter(dated & ~distinct.is_in(list(found)) if found else dated)
        for length, among in lengths.items():
            if len(among) and length not in self.lengths:
                self.lengths[length] = example(among)
        self._see(Trait.DAY_FIRST, distinct, example, dates.DAY_FIRST)
        for order in () if is_iso else DATE_ORDERS:
            self.short_years[order] |= dates.short_years(days[order])
            if len(against := distinct.filter(dated & days[order].is_null())):
                self.against_order.setdefault(order, example(against))
            for other in DATE_ORDERS:
                if len(differing := distinct.filter(days[order] != days[other])):
                    self.orders_differ.setdefault((order, other), example(differing))
        return cells.filter(
            ~(starts_well if dated.all() else cells.is_in(distinct.filter(dated).implode()))
        )

    def _add_clocks(self, cells: pl.Series, example: Finder) -> pl.Series:
        """Note the times of day and the durations, and give back the other cells."""
        seconds = dates.seconds(cells)
        if seconds.null_count() == len(cells):
            return cells
        self._see(Trait.CLOCK, cells.filter(seconds.is_not_null()), example)
        is_duration = ~seconds.is_between(0, 86_400) | cells.str.contains("day")
        self._see(Trait.DURATION, cells.filter(is_duration & seconds.is_not_null()), example)
        return cells.filter(seconds.is_null())

    def _keep_levels(self, levels: pl.Series, counts: pl.Series | NDArray[np.int64]) -> None:
        self._levels.append(pl.DataFrame({"level": levels, "count": counts}))
        # Merging only when the new pieces outweigh the old keeps the whole linear in the rows.
        if sum(map(len, self._levels)) > 2 * len(self._levels[0]) + 4096:
            self._levels = [self.levels()]


def _start_with_dates(cells: pl.Series, first: float) -> bool:
    """A few amounts may look like dates by chance."""
    if not periods.could_be_date(first):
        return False
    numbers = cells.head(_TRIED_AS_DATES).drop_nulls().cast(pl.Float64).to_numpy()
    return len(numbers) > 4 and periods.spelled_dates(numbers) is not None
