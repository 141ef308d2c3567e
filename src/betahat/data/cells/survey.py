"""What the cells of a column look like: the evidence from which its kind is decided."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import polars as pl

from betahat.data.cells import dates, numerals
from betahat.data.options import DATE_ORDERS, Reading
from betahat.messages import Text

Place = Callable[[int], Text]

_TEXT_GAPS = ("NA", "N/A", "NaN", "null", "n/a", "nan", "NULL", "#N/A", "#NULL!")
_NUMERIC_GAPS = (*_TEXT_GAPS, "na", "Na", "N/a", "NAN", "Nan", "-nan", "Null", "<NA>", "-", ".")
_PADDING = " \0\t\r\n\xa0\u2009\u202f\u3000\u200b\ufeff"
TRUTH = {"true": 1.0, "false": 0.0}


def gap_spellings(reading: Reading, *, text: bool) -> list[str]:
    """What stands for a gap in a text column, or in any other."""
    return ["", *((reading.na or _TEXT_GAPS) if text else (*_NUMERIC_GAPS, *reading.na))]


def trimmed(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars(_PADDING)


class Trait(Enum):
    """Something that one cell shows, and that bears on how its whole column is read."""

    NOT_NUMBER = auto()
    NOT_BOOLEAN = auto()
    NOT_DATE = auto()
    POINT = auto()
    """A number only if the point is the decimal mark."""
    COMMA = auto()
    POINT_OR_GROUP = auto()
    """Like 1.234, a different number under each decimal mark."""
    COMMA_OR_GROUP = auto()
    WHOLE = auto()
    CODE = auto()
    DAY_FIRST = auto()


# Once such a cell has been seen, more of its sort tell nothing new.
_USUAL = {
    Trait.WHOLE: "0|[1-9][0-9]{0,14}",
    Trait.POINT: r"[0-9]+\.[0-9]+",
    Trait.COMMA: "[0-9]+,[0-9]+",
}


@dataclass(frozen=True)
class Example:
    cell: str
    place: Text


class Survey:
    """Absorbs a column in pieces, and keeps counts and the first cell that shows each trait."""

    def __init__(self, reading: Reading) -> None:
        self._gaps = gap_spellings(reading, text=False)
        self._levels: list[pl.DataFrame] = []
        self.filled = self.numbers = self.dates = 0
        self.has_all_levels = True
        self.has_parsed = False
        """Whether some pieces came as numbers, without their spelling."""
        self.first: dict[Trait, Example] = {}
        self.signs: dict[str, Example] = {}
        """The signs of money or per cent on its numbers; the empty string for none."""
        self.against_order: dict[str, Example] = {}
        self.orders_differ: dict[tuple[str, str], Example] = {}

    def add(self, cells: pl.Series, place: Place, counts: pl.Series | None = None) -> None:
        """Take in text.

        `place` locates a position in `cells`, and `counts` says how many rows each stands for.
        """
        typed = cells
        if counts is None and cells.head(512).n_unique() < 256:
            cells, counts = cells.unique(maintain_order=True), cells.unique_counts()
        cells = trimmed(cells)

        def example(among: pl.Series) -> Example:
            return Example(among[0], place(trimmed(typed).index_of(among[0]) or 0))

        def rows(among: pl.Series) -> int:
            if counts is None or not len(among):
                return len(among)
            return int(counts.filter(cells.is_in(among.implode())).sum())

        filled = cells.filter(~cells.is_in(self._gaps))
        no_numbers = self._add_numbers(filled, example)
        rest = self._add_dates(no_numbers, example) if len(no_numbers) else no_numbers
        self.filled += rows(filled)
        self.numbers += rows(filled) - rows(no_numbers)
        self.dates += rows(no_numbers) - rows(rest)
        self._see(Trait.NOT_NUMBER, no_numbers, example)
        if len(rest):
            self._see(Trait.NOT_DATE, rest, example)
            truth = rest.str.to_lowercase().is_in(list(TRUTH))
            self._see(Trait.NOT_BOOLEAN, rest.filter(~truth), example)
        if len(rest) or not len(filled):
            self._add_levels(cells, counts)
        else:
            self.has_all_levels = False

    def extend(self, later: "Survey") -> None:
        """Take in the survey of the rows that come next."""
        self.filled += later.filled
        self.numbers += later.numbers
        self.dates += later.dates
        self.has_all_levels &= later.has_all_levels
        self.has_parsed |= later.has_parsed
        _keep_earlier(self.first, later.first)
        _keep_earlier(self.signs, later.signs)
        _keep_earlier(self.against_order, later.against_order)
        _keep_earlier(self.orders_differ, later.orders_differ)
        self._keep_levels(later.levels())

    def levels(self) -> pl.DataFrame:
        """Each `level` with its `count`, but for pieces that held only numbers or dates."""
        empty = pl.DataFrame(schema={"level": pl.String, "count": pl.Int64})
        return pl.concat([empty, *self._levels]).group_by("level").sum()

    def _see(self, trait: Trait, cells: pl.Series, example: Callable[[pl.Series], Example]) -> None:
        if len(cells) and trait not in self.first:
            self.first[trait] = example(cells)

    def add_parsed(self, cells: pl.Series, place: Place, decimal: str) -> None:
        """Take in numbers that were parsed from plain text with this decimal mark."""
        count = len(cells) - cells.null_count()
        self.filled += count
        self.numbers += count
        self.has_all_levels, self.has_parsed = False, True
        fraction = Trait.POINT if decimal == "." else Trait.COMMA
        trait = fraction if cells.dtype.is_float() else Trait.WHOLE
        if count and trait not in self.first:
            row = int(cells.is_null().arg_min() or 0) if cells.has_nulls() else 0
            self.first[trait] = Example(str(cells[row]).replace(".", decimal), place(row))
            self.signs.setdefault("", self.first[trait])

    def _add_numbers(self, cells: pl.Series, example: Callable[[pl.Series], Example]) -> pl.Series:
        """Note how the numbers among the cells are written, and give back the other cells."""
        if not cells.str.contains(r"[\d\p{Sc}\\]|(?i:inf)").any():
            return cells
        known = [pattern for trait, pattern in _USUAL.items() if trait in self.first]
        if known and "" in self.signs:
            cells = cells.filter(~cells.str.contains(f"^-?(?:{'|'.join(known)})$"))
        bare = numerals.bare(cells)
        point, comma = map(bare.str.contains, (numerals.WITH_POINT, numerals.WITH_COMMA))
        numbers, either = cells.filter(point | comma), cells.filter(point & comma)
        self._see(Trait.POINT, cells.filter(point & ~comma), example)
        self._see(Trait.COMMA, cells.filter(comma & ~point), example)
        self._see(Trait.POINT_OR_GROUP, either.filter(either.str.contains(r"\.")), example)
        self._see(Trait.COMMA_OR_GROUP, either.filter(either.str.contains(",")), example)
        self._see(Trait.WHOLE, either.filter(~either.str.contains("[.,]")), example)
        self._see(Trait.CODE, either.filter(either.str.contains(numerals.CODE)), example)
        signs = numerals.unit_signs(numbers) if bare is not cells else pl.Series([""])
        for sign in signs.unique(maintain_order=True) if len(numbers) else ():
            if sign not in self.signs:
                self.signs[sign] = example(numbers.filter(signs == sign))
        return cells.filter(~(point | comma))

    def _add_dates(self, cells: pl.Series, example: Callable[[pl.Series], Example]) -> pl.Series:
        """Note how the dates among the cells are written, and give back the other cells."""
        distinct = cells.unique(maintain_order=True)
        days = dates.readings(distinct)
        dated = days["dmy"].is_not_null() | days["mdy"].is_not_null() | days["ymd"].is_not_null()
        if not dated.any():
            return cells
        self._see(Trait.DAY_FIRST, distinct.filter(distinct.str.contains(dates.DAY_FIRST)), example)
        for order in DATE_ORDERS:
            if len(against := distinct.filter(dated & days[order].is_null())):
                self.against_order.setdefault(order, example(against))
            for other in DATE_ORDERS:
                if len(differing := distinct.filter(days[order] != days[other])):
                    self.orders_differ.setdefault((order, other), example(differing))
        return cells.filter(~cells.is_in(distinct.filter(dated).implode()))

    def _add_levels(self, cells: pl.Series, counts: pl.Series | None) -> None:
        levels = pl.DataFrame({"level": cells.str.normalize("NFC")})
        count = pl.lit(1 if counts is None else counts).cast(pl.Int64)
        self._keep_levels(levels.with_columns(count=count).drop_nulls())

    def _keep_levels(self, counted: pl.DataFrame) -> None:
        self._levels.append(counted)
        # Merging only when the new pieces outweigh the old keeps the whole linear in the rows.
        if sum(map(len, self._levels)) > 2 * len(self._levels[0]) + 4096:
            self._levels = [self.levels()]


def _keep_earlier(examples: dict[Any, Example], later: dict[Any, Example]) -> None:
    for key, example in later.items():
        examples.setdefault(key, example)
