"""How a column's numbers and dates are written: what its cells prove, or else what is likely."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from betahat.data.blocks import Column, Kind
from betahat.data.cells import dates, periods
from betahat.data.cells.evidence import CellEvidence
from betahat.data.cells.levels import WITH_UNIT
from betahat.data.cells.marks import CellOptions
from betahat.data.cells.traits import Example, Trait
from betahat.data.options import DATE_ORDERS
from betahat.data.table.wording import is_total_label
from betahat.errors import DataError
from betahat.messages import Mention, Text

_LONGEST_QUOTE = 60
_MONEY = frozenset("$£₩\\원¥")
_ANSWERS = re.compile("[1-9][0-9]?(?:,[1-9][0-9]?)+|[0-9]{2}(?:,[0-9]{2})+")
_MOST_CHOICES = 30


@dataclass(frozen=True)
class Surroundings:
    """What the rest of a table says about a number such as 1,234."""

    decimals: frozenset[str] = frozenset()
    """The decimal marks that its other cells are certain to use."""
    separator: str | None = None
    korean: bool = False

    def are_answers(self, cells: Collection[str]) -> bool:
        """Whether a column's cells with a comma may list the answers to a question, as 1,3 does."""
        if self.separator == ";" or "," in self.decimals or not all(map(_ANSWERS.fullmatch, cells)):
            return False
        pairs = [tuple(map(int, cell.split(",")[:2])) for cell in cells]
        if self.korean:
            # Ranked answers need not rise, and Korean has no decimal comma to mistake them for.
            return bool(pairs) and all(one != other for one, other in pairs)
        # Heights such as 1,72 rise too, and so do halves.
        are_halves = all(other == 5 for _, other in pairs)
        return not are_halves and all(one < other <= _MOST_CHOICES for one, other in pairs)


@dataclass(frozen=True)
class Notation:
    """Reads a column as numbers or as dates, and refuses a cell that does not suit.

    An option comes first, then what the cells prove, then how the `wanted` column was written.
    """

    name: str
    evidence: CellEvidence
    options: CellOptions
    around: Surroundings

    def as_numbers(self, wanted: Column) -> Column:
        name, evidence, first = self.name, self.evidence, self.evidence.first
        counts, signs = evidence.counts, evidence.signs
        if wanted.kind is Kind.NUMBER and 2 * counts["clocks"] > counts["filled"]:
            others = [first.get(Trait.WORD), *signs.values(), *evidence.lengths.values()]
            for stray in filter(None, others):
                raise cell_error("cells.stray_in_times", name, stray)
            return Column(name, Kind.NUMBER, unit="days" if Trait.DURATION in first else "hours")
        # True and false count as 1 and 0, but among numbers they are a slip like any other text.
        if Trait.NOT_NUMBER in first and not evidence.is_boolean:
            stray = first.get(Trait.NOT_BOOLEAN, first[Trait.NOT_NUMBER])
            if wanted.kind is Kind.BOOLEAN:
                raise cell_error("reading.stray_in_booleans", name, stray)
            raise not_a_number(name, stray)
        if len(signs) > 1:
            one, other, *_ = signs.values()
            raise cell_error("reading.mixed_signs", name, other, other=one.cell)
        unit = "percent" if "%" in signs else "years" if "년" in signs else None
        return Column(name, wanted.kind, unit=unit, decimal=self._decimal(wanted.decimal))

    def as_dates(self, wanted: Column) -> Column:
        name, evidence, first = self.name, self.evidence, self.evidence.first
        number = next(iter(evidence.signs.values()), None)
        if number and Trait.NOT_NUMBER not in first:
            return Column(name, Kind.DATE, dates=self._digits(wanted.dates))
        if stray := first.get(Trait.WORD) or first.get(Trait.CLOCK) or number:
            key = "stray_total" if is_total_label(stray.cell) else "stray_in_dates"
            raise cell_error(f"reading.{key}", name, stray)
        if len(evidence.lengths) > 1:
            one, other, *_ = evidence.lengths.values()
            raise cell_error("cells.mixed_periods", name, other, other=one.cell)
        order = self._date_order(wanted.dates)
        years = evidence.short_years[order or "ymd"]
        century = (wanted.century or dates.century_of(years)) if years else None
        return Column(name, Kind.DATE, dates=order, century=century)

    def has_months_in_digits(self) -> bool:
        """Whether numbers such as 202106 are months."""
        counts, first = self.evidence.counts, self.evidence.first
        if not counts["numbers"] or Trait.NOT_MONTH in first or Trait.NOT_NUMBER in first:
            return False
        cells = self.options.stripped(self.evidence.levels()["level"])
        return periods.is_unbroken_run(periods.from_digits(cells, self._digits(None)))

    def _digits(self, learned: str | None) -> str:
        """Whether 2021.1 is January, as beside 2021.2, or October, as beside 2021.09."""
        cells = self.evidence.levels()["level"]
        if cells.str.contains(r"\.[2-9]$").any():
            return "unpadded"
        is_open = learned == "unpadded" and not cells.str.contains(r"\.0[1-9]$").any()
        return "unpadded" if is_open else "digits"

    def _decimal(self, learned: str | None) -> str | None:
        """`None` where nothing shows one."""
        first, around = self.evidence.first, self.around
        point, comma = first.get(Trait.POINT), first.get(Trait.COMMA)
        if given := self.options.decimal:
            if against := comma if given == "." else point:
                raise cell_error("reading.against_decimal", self.name, against, decimal=given)
            return given
        if point and comma:
            raise cell_error("reading.mixed_decimals", self.name, comma, other=point.cell)
        is_settled = learned == "," or self.options.kind
        if comma and not is_settled and around.are_answers(self.evidence.with_comma):
            raise text_or_number("cells.lists_answers", self.name, comma)
        if point or comma:
            return "." if point else ","
        if len(around.decimals) == 1:
            return min(around.decimals)
        doubtful = first.get(Trait.COMMA_OR_GROUP) or first.get(Trait.POINT_OR_GROUP)
        if learned or not doubtful:
            return learned
        if not self._is_point_likely():
            raise cell_error("reading.ambiguous_number", self.name, doubtful)
        return "."

    def _is_point_likely(self) -> bool:
        first, around = self.evidence.first, self.around
        is_usual = not around.decimals and around.separator != ";"
        if Trait.COMMA_OR_GROUP in first:
            # Decimals written to three places would not stand beside 987 in a file of commas.
            beside_whole = around.separator == "," and Trait.WHOLE in first
            has_money = not _MONEY.isdisjoint(self.evidence.signs)
            return is_usual and (beside_whole or has_money or around.korean)
        # A workbook's own numbers may well be 1.234 and 987, but never 12.500.
        is_spelled = bool(around.separator) or Trait.LAST_ZERO in first
        beside_small = Trait.UNDER_THOUSAND in first and Trait.UNGROUPED not in first
        like_thousands = is_spelled and beside_small and not around.korean
        return (is_usual or around.separator == ",") and not like_thousands

    def _date_order(self, learned: str | None) -> str | None:
        """`None` where every cell's own spelling fixes the order."""
        name, given = self.name, self.options.dates
        against, differ = self.evidence.against_order, self.evidence.orders_differ
        if given and given in against:
            raise cell_error("reading.against_order", name, against[given], order=given)
        if given or not (against or differ):
            return given
        orders = [order for order in DATE_ORDERS if order not in against]
        if not orders:
            raise cell_error("reading.mixed_dates", name, against["dmy"], other=against["mdy"].cell)
        usual = "dmy" if Trait.DAY_FIRST in self.evidence.first else "ymd" * self.around.korean
        if likely := next((order for order in (learned, usual) if order in orders), None):
            return likely
        for other in orders[1:]:
            if example := differ.get((orders[0], other)):
                choices = [Mention("dates", order) for order in orders]
                raise cell_error("reading.ambiguous_date", name, example, orders=choices)
        return orders[0]


def not_a_number(name: str, stray: Example) -> DataError:
    if is_total_label(stray.cell):
        return cell_error("reading.stray_total", name, stray)
    if unit := pl.Series([stray.cell]).str.extract(WITH_UNIT)[0]:
        return cell_error("cells.stray_unit", name, stray, strip=Mention("strip", unit))
    return cell_error("reading.stray_text", name, stray)


def about_unit(key: str, name: str, measured: pl.Series) -> Text:
    strip = Mention("strip", measured.str.extract(WITH_UNIT)[0])
    return about_cell(key, name, Example(measured[0]), strip=strip)


def text_or_number(key: str, name: str, example: Example) -> DataError:
    """The refusal of a column that may be either, with the option that settles it each way."""
    ways = {kind: Mention("read_as", f"{name}={kind}") for kind in ("text", "number")}
    return cell_error(key, name, example, **ways)


def cell_error(key: str, name: str, example: Example, **values: object) -> DataError:
    return DataError(about_cell(key, name, example, **values))


def about_cell(key: str, name: str, example: Example, **values: object) -> Text:
    cell = example.cell[:_LONGEST_QUOTE] + "…" * (len(example.cell) > _LONGEST_QUOTE)
    term = name if name.replace(".", "_").isidentifier() else f"`{name}`"
    return Text(key, column=name, term=term, cell=cell, place=example.place, **values)
