"""From the text of a column to its kind, and from its text to cells of that kind."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import Cells, Codes, Column, GapMarks, Kind
from betahat.data.cells import dates, numerals
from betahat.data.cells.series import convert
from betahat.data.cells.survey import TRUTH, Example, Place, Survey, Trait, gap_spellings, trimmed
from betahat.data.options import DATE_ORDERS, Reading
from betahat.errors import DataError, Note
from betahat.messages import Mention, Text, some

_LONGEST_QUOTE = 60
_MOST_LEVELS_WITH_A_UNIT = 31
_MOST_NUMBERS_AMONG_WORDS = 7
_WITH_UNIT = r"^[+-]?[0-9]+(?:[.,][0-9]+)* ?([^0-9\s.,+~<>-][^0-9]{0,7}[23]?)$"


@dataclass(frozen=True)
class Spelling:
    """All that is needed to turn any piece of one column into cells. It is small to pickle."""

    name: str
    kind: Kind
    reading: Reading
    decimal: str = "."
    date_order: str = "ymd"
    merged: Mapping[str, str] = field(default_factory=dict)
    """The level that stands for each case-folded spelling."""

    def cells(self, text: pl.Series, marks: GapMarks) -> Cells:
        """Convert the piece, and count its spellings of a gap in `marks`."""
        if self.kind is Kind.TEXT:
            return self._codes(text, marks)
        if text.dtype == pl.String:
            text = trimmed(text)
            gaps = text.is_in(gap_spellings(self.reading, text=False))
            if gaps.any():
                count_marks(self.name, text.filter(gaps), marks)
                text = text.set(gaps, None)
            numbers = self._numbers(text)
            return self.without_gap_codes(numbers.to_numpy(), marks)
        values = text.to_numpy().astype(np.float64, copy=False)
        if spelled := np.count_nonzero(np.isnan(values)) - text.null_count():
            marks[self.name, "NaN"] += int(spelled)
        return self.without_gap_codes(values, marks)

    def _numbers(self, text: pl.Series) -> pl.Series:
        if self.kind is Kind.DATE:
            distinct = text.drop_nulls().unique()
            days = dates.readings(distinct)[self.date_order]
            return text.replace_strict(distinct, days, default=None, return_dtype=pl.Float64)
        numbers = numerals.plain_values(text, self.decimal)
        if numbers.null_count() > text.null_count():
            numbers = numerals.values(text, self.decimal)
        if numbers.null_count() > text.null_count():
            truth = text.str.to_lowercase().replace_strict(TRUTH, default=None)
            numbers = numbers.zip_with(numbers.is_not_null(), truth)
        return numbers

    def without_gap_codes(self, numbers: NDArray[Any], marks: GapMarks) -> Cells:
        """A code such as -999 is a gap also where it is written -999.0."""
        for mark in self.reading.na if self.kind is Kind.NUMBER else ():
            code = pl.Series([mark.replace(",", "." if self.decimal == "," else "")])
            found = numbers == code.cast(pl.Float64, strict=False).fill_null(np.nan)[0]
            if found.any():
                marks[self.name, mark] += int(found.sum())
                numbers = np.where(found, np.nan, numbers)
        numbers.flags.writeable = False
        if self.kind is Kind.BOOLEAN:
            return convert(numbers, Kind.NUMBER, Column(self.name, self.kind))
        return numbers

    def _codes(self, text: pl.Series, marks: GapMarks) -> Codes:
        typed = text.drop_nulls().unique(maintain_order=True)
        positions = text.cast(pl.Enum(typed)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        labels = trimmed(typed).str.normalize("NFC")
        gaps = labels.is_in(gap_spellings(self.reading, text=True))
        for position in gaps.arg_true():
            if labels[position]:
                marks[self.name, labels[position]] += int((positions == position).sum())
        if self.merged:
            labels = labels.str.to_lowercase().replace_strict(self.merged, default=labels)
        levels = labels.filter(~gaps).unique(maintain_order=True)
        codes = labels.set(gaps, None).cast(pl.Enum(levels)).to_physical().cast(pl.Int32)
        return Codes(
            np.append(codes.fill_null(-1).to_numpy(), np.int32(-1))[positions], levels.to_list()
        )


@dataclass(frozen=True)
class Surroundings:
    """What the rest of a table says about a number such as 1,234."""

    decimals: frozenset[str] = frozenset()
    """The decimal marks that its other cells are certain to use."""
    separator: str | None = None
    korean: bool = False


class TextColumn:
    """The decisions about one column. `add` all of its rows before asking for any."""

    def __init__(self, name: str, reading: Reading) -> None:
        self.name = name
        self.reading = reading
        self.survey = Survey(reading)
        self.surroundings = Surroundings()

    def add(self, text: pl.Series, place: Place, counts: pl.Series | None = None) -> None:
        """Take in the next rows, or their distinct cells with `counts`; see `Survey.add`."""
        self.survey.add(text, place, counts)

    def column(self, *, as_levels: bool = False) -> Column:
        """The column's kind, or a `DataError` where it is ambiguous or holds stray text."""
        survey = self.survey
        if 2 * survey.numbers > survey.filled or not survey.filled:
            kind = Kind.TEXT if as_levels and Trait.CODE in survey.first else Kind.NUMBER
        elif 2 * survey.dates > survey.filled:
            kind = Kind.DATE
        elif survey.numbers or survey.dates or Trait.NOT_BOOLEAN in survey.first:
            kind = Kind.TEXT
        else:
            kind = Kind.BOOLEAN
        if kind is not Kind.TEXT:
            try:
                self.spelling(Column(self.name, kind))
                return Column(self.name, kind)
            except DataError:
                if not as_levels:
                    raise
        if not as_levels:
            self._refuse_units()
            self._refuse_measurements()
        return Column(self.name, Kind.TEXT, self._merged_levels())

    def spelling(self, column: Column) -> Spelling:
        """How to read the column as this kind, or a `DataError` for a cell that is not of it."""
        first, kind = self.survey.first, column.kind
        if kind is Kind.TEXT:
            return Spelling(self.name, kind, self.reading, merged=self._merges(column))
        if kind is Kind.DATE:
            if stray := first.get(Trait.NOT_DATE) or next(iter(self.survey.signs.values()), None):
                raise self._error("reading.stray_in_dates", stray)
            return Spelling(self.name, kind, self.reading, date_order=self._date_order())
        # True and false count as 1 and 0, but among numbers they are a slip like any other text.
        if self.survey.dates or Trait.NOT_BOOLEAN in first or self.survey.numbers:
            key = "reading.stray_text" if kind is Kind.NUMBER else "reading.stray_in_booleans"
            if Trait.NOT_NUMBER in first:
                raise self._error(key, first.get(Trait.NOT_BOOLEAN, first[Trait.NOT_NUMBER]))
        if len(self.survey.signs) > 1:
            one, other, *_ = self.survey.signs.values()
            raise self._error("reading.mixed_signs", other, other=one.cell)
        return Spelling(self.name, kind, self.reading, decimal=self._decimal())

    def notes(self, column: Column) -> list[Note]:
        """What was decided without asking. Gaps are told by `gap_notes`."""
        name, first, about = self.name, self.survey.first, (self.name,)
        spelling = self.spelling(column)
        notes = []
        if column.kind is Kind.NUMBER:
            marked = [Trait.COMMA, Trait.COMMA_OR_GROUP]
            if spelling.decimal == ",":
                marked.append(Trait.POINT_OR_GROUP)
            shown = next((first[trait] for trait in marked if trait in first), None)
            if shown and not self.reading.decimal:
                read = _read_as(shown, spelling)
                text = Text("reading.number_format", column=name, decimal=spelling.decimal, **read)
                notes.append(Note("number_format", text, about))
            for sign, shown in self.survey.signs.items():
                if sign:
                    read = _read_as(shown, spelling)
                    text = Text("reading.sign_dropped", column=name, sign=sign, **read)
                    notes.append(Note("sign_dropped", text, about))
        order_matters = self.survey.against_order or self.survey.orders_differ
        if column.kind is Kind.DATE and order_matters and not self.reading.dates:
            order = Text(f"reading.order_{spelling.date_order}")
            text = Text("reading.date_order", column=name, order=order)
            notes.append(Note("date_order", text, about))
        if spelling.merged and (twins := self._twins()):
            shown_twins = some([" = ".join(group) for group in twins], 5)
            text = Text("reading.case_merged", column=name, levels=shown_twins)
            notes.append(Note("case_merged", text, about))
        return notes

    def _error(self, key: str, example: Example, **values: object) -> DataError:
        cell = example.cell[:_LONGEST_QUOTE] + "…" * (len(example.cell) > _LONGEST_QUOTE)
        term = self.name if self.name.replace(".", "_").isidentifier() else f"`{self.name}`"
        return DataError(
            Text(key, column=self.name, term=term, cell=cell, place=example.place, **values)
        )

    def _decimal(self) -> str:
        first, around = self.survey.first, self.surroundings
        point, comma = first.get(Trait.POINT), first.get(Trait.COMMA)
        if given := self.reading.decimal:
            if against := comma if given == "." else point:
                raise self._error("reading.against_decimal", against, decimal=given)
            return given
        if point and comma:
            raise self._error("reading.mixed_decimals", comma, other=point.cell)
        if point or comma:
            return "." if point else ","
        grouped = first.get(Trait.COMMA_OR_GROUP)
        doubtful = grouped or first.get(Trait.POINT_OR_GROUP)
        if not doubtful:
            return "."
        if len(around.decimals) == 1:
            return min(around.decimals)
        if not around.decimals and around.separator != ";":
            # Decimals written to three places would not stand beside 987 in a file of commas.
            beside_whole = around.separator == "," and Trait.WHOLE in first
            money = not {"$", "£", "₩", "\\", "원", "¥"}.isdisjoint(self.survey.signs)
            if not grouped or beside_whole or money or around.korean:
                return "."
        if not grouped and around.separator == ",":
            return "."
        raise self._error("reading.ambiguous_number", doubtful)

    def _date_order(self) -> str:
        against, differ = self.survey.against_order, self.survey.orders_differ
        if given := self.reading.dates:
            if given in against:
                raise self._error("reading.against_order", against[given], order=given)
            return given
        orders = [order for order in DATE_ORDERS if order not in against]
        if not orders:
            other = against["mdy"].cell
            raise self._error("reading.mixed_dates", against["dmy"], other=other)
        if orders[0] == "dmy" and Trait.DAY_FIRST in self.survey.first:
            return "dmy"
        for other in orders[1:]:
            if example := differ.get((orders[0], other)):
                options = [Mention("dates", order) for order in orders]
                raise self._error("reading.ambiguous_date", example, orders=options)
        return orders[0]

    def _levels(self) -> pl.DataFrame:
        gaps = gap_spellings(self.reading, text=True)
        return self.survey.levels().filter(~pl.col("level").is_in(gaps))

    def _twins(self) -> list[list[str]]:
        """The sets of levels that differ only in case, each with its commonest spelling first."""
        levels = self._levels().with_columns(folded=pl.col("level").str.to_lowercase())
        twins = levels.filter(pl.col("folded").is_duplicated())
        ranked = twins.sort("folded", "count", "level", descending=[False, True, False])
        return ranked.group_by("folded", maintain_order=True).agg("level")["level"].to_list()

    def _merged_levels(self) -> tuple[str, ...]:
        """Merged levels are listed in the column, so that new data can be merged into them."""
        if self.reading.case == "keep":
            return ()
        twins = self._twins()
        if twins and self.reading.case is None:
            one, other, *_ = twins[0]
            raise DataError(Text("reading.case_twins", column=self.name, one=one, other=other))
        if self.reading.case is None or not self.survey.has_all_levels:
            return ()
        rarer = {level for group in twins for level in group[1:]}
        return tuple(sorted(set(self._levels()["level"]) - rarer))

    def _merges(self, column: Column) -> dict[str, str]:
        if self.reading.case != "merge":
            return {}
        levels = (*(group[0] for group in self._twins()), *column.order)
        return {level.lower(): level for level in levels}

    def _refuse_units(self) -> None:
        """Measurements with their unit typed in must not become a factor with a level each."""
        levels = self._levels()["level"]
        measured = levels.filter(levels.str.contains(_WITH_UNIT)).sort()
        if 2 * len(measured) <= len(levels) or measured.str.extract(_WITH_UNIT).n_unique() > 1:
            return
        fractions = measured.str.contains("[0-9][.,][0-9]").sum()
        if len(measured) > _MOST_LEVELS_WITH_A_UNIT or fractions > 5:
            raise self._error(
                "reading.unit_in_cells", Example(measured[0], Text("common.row", row=0))
            )

    def _refuse_measurements(self) -> None:
        """Many different numbers are no factor, however often a word like `<0.1` stands by them."""
        stray = self.survey.first.get(Trait.NOT_NUMBER)
        if not (self.survey.numbers and stray):
            return
        levels = numerals.bare(self._levels()["level"])
        numbers = int(levels.str.contains(f"{numerals.WITH_POINT}|{numerals.WITH_COMMA}").sum())
        if numbers > max(_MOST_NUMBERS_AMONG_WORDS, 2 * (len(levels) - numbers)):
            raise self._error("reading.stray_text", stray)


def count_marks(name: str, gaps: pl.Series, marks: GapMarks) -> None:
    for mark, count in gaps.filter(gaps != "").alias("mark").value_counts().iter_rows():
        marks[name, mark] += count


def _read_as(example: Example, spelling: Spelling) -> dict[str, str]:
    value = numerals.values(pl.Series([example.cell]), spelling.decimal)[0]
    return {"cell": example.cell, "value": f"{value:.15g}"}


def formats_told_once(notes: Sequence[Note]) -> list[Note]:
    """One note for all the columns in which the marks within numbers mean the same."""
    told: dict[object, list[Note]] = {}
    for position, note in enumerate(notes):
        is_format = note.code == "number_format"
        told.setdefault(note.text.values["decimal"] if is_format else position, []).append(note)
    merged = []
    for first, *later in told.values():
        others = [name for note in later for name in note.about]
        text = Text("reading.same_format", note=first.text, columns=some(others))
        merged.append(Note(first.code, text, (*first.about, *others)) if later else first)
    return merged


def gap_notes(columns: Sequence[Column], marks: GapMarks) -> list[Note]:
    """How often each spelling of a gap stood in these columns."""
    found: dict[str, Counter[str]] = {}
    for (name, mark), count in sorted(marks.items()):
        found.setdefault(name, Counter())[mark] = count
    notes, counted = [], {}
    for column in columns:
        if counts := found.get(column.name):
            listed = [Text("reading.mark_count", mark=m, count=n) for m, n in counts.items()]
            text = Text("reading.marks_in_column", column=column.name, marks=listed)
            if column.kind is Kind.TEXT:
                told = Text("reading.missing_marks_in_text", marks=text)
                notes.append(Note("missing_marks_in_text", told, (column.name,)))
            else:
                counted[column.name] = text
    if counted:
        told = Text("reading.missing_marks", marks=some(list(counted.values())))
        notes.insert(0, Note("missing_marks", told, tuple(counted)))
    return notes
