"""The one place where a column's kind is decided, for files and for tables in memory."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from betahat.data.blocks import Column, GapMarks, Kind
from betahat.data.cells import dates, levels, periods
from betahat.data.cells.conversion import IN_DIGITS, Conversion, folded
from betahat.data.cells.evidence import Evidence, Example, Place, Trait
from betahat.data.cells.marks import DASHES, CellOptions, trimmed
from betahat.data.cells.notation import (
    Surroundings,
    about_cell,
    cell_error,
    date_order,
    decimal_mark,
)
from betahat.data.cells.series import spelling, typed_column
from betahat.data.cells.value_labels import ValueLabels
from betahat.data.options import Reading
from betahat.errors import DataError
from betahat.lazy import cached_property
from betahat.messages import Mention, Text

_MOST_LEVELS_WITH_A_UNIT = 31
_MOST_FRACTIONS_WITH_A_UNIT = 5
_DIGITS_AND_MARKS = "0123456789-/:"


@dataclass(frozen=True)
class Declared:
    """What a file or a table says about a column, besides its cells."""

    dtype: pl.DataType | None = None
    unit: str | None = None
    labels: ValueLabels | None = None

    @property
    def has_categories(self) -> bool:
        return isinstance(self.dtype, pl.Enum | pl.Categorical)

    @property
    def is_typed(self) -> bool:
        return not (self.dtype is None or self.dtype == pl.String or self.has_categories)


class ColumnReader:
    """The decisions about one column. `add` its rows until it `has_enough` before asking for any.

    With `as_levels`, it also gathers what it needs to tell whether numbers are really codes.
    """

    def __init__(
        self,
        name: str,
        reading: Reading,
        declared: Declared = Declared(),
        around: Surroundings = Surroundings(),  # noqa: B008
        *,
        as_levels: bool = False,
    ) -> None:
        self.name, self.declared, self.around = name, declared, around
        self.options = options = CellOptions.of(reading, name, labelled=bool(declared.labels))
        doubts_points = bool(around.separator) and not (around.decimals or options.decimal)
        self.evidence = Evidence(options, as_levels or options.kind == "text", doubts_points)
        self._columns: dict[bool, Column] = {}

    def add(
        self, cells: pl.Series, place: Place, decimal: str = ".", marks: GapMarks | None = None
    ) -> None:
        """Take in the next rows: typed, as text, or parsed with this decimal mark and gaps."""
        if marks:
            self.evidence.counts["dashes"] += sum(marks[self.name, dash] for dash in DASHES)
        if cells.dtype == pl.String:
            self.evidence.add_text(cells, place)
        elif not self.has_enough:
            self.evidence.add_numbers(cells, place, None if self.declared.is_typed else decimal)

    @property
    def wants_text(self) -> bool:
        """Whether its rows must come as they are spelled, even where they are plain numbers."""
        declared = self.declared
        return not declared.is_typed and (self.evidence.as_levels or declared.dtype is not None)

    @property
    def has_enough(self) -> bool:
        """Whether no further row could change anything, as for most typed columns."""
        dtype: Any = self.declared.dtype
        if not self.declared.is_typed or self.options.kind == "text":
            return False
        may_be_codes = self.evidence.as_levels and dtype in (pl.Int64, pl.UInt64, pl.Int128)
        return not dtype.is_numeric() or (
            Trait.NOT_MONTH in self.evidence.first and not may_be_codes
        )

    def needs_more(self, *, as_levels: bool) -> bool:
        """Whether another reader must see the rows, as text and `as_levels`, to decide."""
        evidence, counts = self.evidence, self.evidence.counts
        if evidence.as_levels:
            return False
        if self.declared.is_typed:
            return as_levels and self.declared.dtype in (pl.Int64, pl.UInt64, pl.Int128)
        # Parsing makes 2021.10 of 2021.1, and 12.5 of 12.500.
        may_be_months = Trait.NOT_MONTH not in evidence.first and Trait.FRACTION in evidence.first
        may_be_thousands = counts["round"] > counts["numbers"] / 200
        is_text = as_levels or self._usual_kind() is Kind.TEXT
        if counts["parsed"] and (is_text or may_be_months or may_be_thousands):
            return True
        return as_levels and bool(counts["without_levels"]) and Trait.FRACTION in evidence.first

    def column(self, *, as_levels: bool = False) -> Column:
        """The column's kind, or a `DataError` where it is ambiguous or holds stray text."""
        if as_levels not in self._columns:
            self._columns[as_levels] = self._decided(as_levels)
        return self._columns[as_levels]

    def conversion(self, wanted: Column) -> Conversion:
        """How to read the cells as that column, or a `DataError` for one that does not suit it.

        Where the cells do not show how they are written, they are read as `wanted` was.
        """
        kind, typed = wanted.kind, self.declared.is_typed
        labels, options = self.declared.labels or ValueLabels(), self.options
        coded = {spelling(c, Kind.NUMBER): n for c, n in labels.levels.items() if c != str(c)}
        gaps = [*options.na]
        if kind is Kind.NUMBER and "" not in gaps and options.kind != "raw":
            gaps += labels.gaps
        options = replace(options, na=tuple(gaps + [coded[c] for c in gaps if c in coded]))
        if kind is Kind.TEXT:
            known = [*(group[0] for group in self.twins), *wanted.order] * (options.case == "merge")
            merged = dict(zip(folded(pl.Series(known, dtype=pl.String)), known, strict=True))
            merged |= {level.lower(): level for level in known}
            return Conversion(wanted, options, typed, merged=merged)
        found = Column(self.name, kind)
        if coded:
            found = replace(found, order=tuple(coded.values()), codes=tuple(map(float, coded)))
        elif kind is Kind.DATE:
            found = self._as_dates(wanted)
        elif typed:
            own = typed_column(self.name, self.declared.dtype)
            found = replace(found, unit=self.declared.unit or own.unit)
        else:
            found = self._as_numbers(wanted)
        return Conversion(found, options, typed, wanted.unit)

    @cached_property
    def levels(self) -> pl.Series:
        return self._counted["level"]

    @cached_property
    def twins(self) -> list[list[str]]:
        return levels.twins(self._counted)

    @cached_property
    def _counted(self) -> pl.DataFrame:
        gaps = self.options.gaps(text=True)
        return self.evidence.levels().filter(~pl.col("level").is_in(gaps))

    def _decided(self, as_levels: bool) -> Column:
        name, dtype, asked = self.name, self.declared.dtype, self.options.kind
        is_code = as_levels and (Trait.CODE in self.evidence.first or self._are_codes())
        if asked in ("number", "raw", "date"):
            kind = Kind.DATE if asked == "date" else Kind.NUMBER
        elif self.declared.has_categories:
            return self._categories()
        elif asked or is_code:
            order = () if self.options.case == "merge" else levels.by_value(self.levels)
            return Column(name, Kind.TEXT, self._merged_levels() or (order if asked else ()))
        elif not as_levels and self._digit_months():
            kind = Kind.DATE
        elif self.declared.is_typed:
            kind = typed_column(name, dtype).kind
        else:
            kind = self._usual_kind()
            # Periods and times that only name categories keep their spelling.
            is_moment = any(self.evidence.lengths) or self.evidence.counts["clocks"]
            kind = Kind.TEXT if as_levels and is_moment else kind
        if kind is not Kind.TEXT:
            try:
                found = self.conversion(Column(name, kind)).column
                self._refuse_dashes()
                is_single = dtype in (pl.Float32, pl.Float16)
                return replace(found, single_precision=is_single, order=(), codes=())
            except DataError:
                if asked or not as_levels:
                    raise
        if not as_levels:
            self._refuse_measurements()
        return Column(name, Kind.TEXT, self._merged_levels())

    def _usual_kind(self) -> Kind:
        """What most of the text is."""
        counts, first = self.evidence.counts, self.evidence.first
        word, half = first.get(Trait.WORD), counts["filled"] / 2
        # Beside 2019-13 or 1:100, cells like 2019-12 or 1:10 are codes too.
        has_codes = bool(word and not word.cell.strip(_DIGITS_AND_MARKS))
        if counts["numbers"] > half or not half:
            # Beside $100K+, amounts like $50K are bands.
            return Kind.TEXT if word and Trait.SCALED in first else Kind.NUMBER
        if counts["clocks"] > half:
            return Kind.TEXT if has_codes else Kind.NUMBER
        if counts["dates"] > half:
            only_periods = 0 not in self.evidence.lengths
            is_text = only_periods and (has_codes or periods.resemble_months(self.levels))
            return Kind.TEXT if is_text else Kind.DATE
        has_figures = counts["numbers"] or counts["dates"] or counts["clocks"]
        return Kind.TEXT if has_figures or Trait.NOT_BOOLEAN in first else Kind.BOOLEAN

    def _categories(self) -> Column:
        dtype, labels = self.declared.dtype, self.declared.labels or ValueLabels()
        if not isinstance(dtype, pl.Enum):
            merges = self.options.case == "merge"
            return Column(self.name, Kind.TEXT, self._merged_levels() if merges else ())
        cells: Any = self.conversion(Column(self.name, Kind.TEXT)).cells(
            dtype.categories, Counter()
        )
        known = trimmed(pl.Series(list(labels.levels.values()), dtype=pl.String)).str.normalize(
            "NFC"
        )
        codes = {n: c for n, c in zip(known, labels.levels, strict=True) if c != str(c)}
        off_scale = {} if "" in self.options.na else labels.gaps
        order = tuple(cells.labels[code] for code in dict.fromkeys(cells.codes) if code >= 0)
        numbers = [codes[level] for level in order if level in codes]
        answers = tuple(None if spelling(c, Kind.NUMBER) in off_scale else c for c in numbers)
        return Column(self.name, Kind.TEXT, order, codes=answers)

    def _are_codes(self) -> bool:
        has_fractions = Trait.FRACTION in self.evidence.first and not self.declared.is_typed
        return has_fractions and levels.are_codes(self.levels)

    def _digit_notation(self, learned: str | None = None) -> str:
        if self.levels.str.contains(r"\.[2-9]$").any():
            return "unpadded"
        is_open = learned in IN_DIGITS and not self.levels.str.contains(r"\.0[1-9]$").any()
        return str(learned) if is_open else "digits"

    def _digit_months(self) -> bool:
        """Whether numbers such as 202106 are months."""
        counts, first = self.evidence.counts, self.evidence.first
        if not counts["numbers"] or Trait.NOT_MONTH in first or Trait.NOT_NUMBER in first:
            return False
        cells = self.options.stripped(self.levels)
        return periods.is_unbroken_run(periods.from_digits(cells, self._digit_notation()))

    def _as_dates(self, wanted: Column) -> Column:
        name, evidence, first = self.name, self.evidence, self.evidence.first
        dtype = self.declared.dtype
        if isinstance(dtype, pl.Time | pl.Duration):
            raise DataError(Text("cells.times_were_dates", column=name))
        number = next(iter(evidence.signs.values()), None)
        if number and Trait.NOT_NUMBER not in first:
            return Column(name, Kind.DATE, dates=self._digit_notation(wanted.dates))
        if stray := first.get(Trait.WORD) or first.get(Trait.CLOCK) or number:
            raise cell_error("reading.stray_in_dates", name, stray)
        if len(evidence.lengths) > 1:
            one, other, *_ = evidence.lengths.values()
            raise cell_error("cells.mixed_periods", name, other, other=one.cell)
        order = date_order(name, evidence, self.around, self.options.dates, wanted.dates)
        years = evidence.short_years[order or "ymd"]
        century = (wanted.century or dates.century_of(years)) if years else None
        return Column(name, Kind.DATE, dates=order, century=century)

    def _as_numbers(self, wanted: Column) -> Column:
        name, evidence, first = self.name, self.evidence, self.evidence.first
        counts, signs = evidence.counts, evidence.signs
        if wanted.kind is Kind.NUMBER and 2 * counts["clocks"] > counts["filled"]:
            others = [first.get(Trait.WORD), *signs.values(), *evidence.lengths.values()]
            for stray in filter(None, others):
                raise cell_error("cells.stray_in_times", name, stray)
            return Column(name, Kind.NUMBER, unit="days" if Trait.DURATION in first else "hours")
        # True and false count as 1 and 0, but among numbers they are a slip like any other text.
        figures = counts["numbers"] or counts["dates"] or counts["clocks"]
        if Trait.NOT_NUMBER in first and (figures or Trait.NOT_BOOLEAN in first):
            raise self._stray(first.get(Trait.NOT_BOOLEAN, first[Trait.NOT_NUMBER]), wanted.kind)
        if len(signs) > 1:
            one, other, *_ = signs.values()
            raise cell_error("reading.mixed_signs", name, other, other=one.cell)
        decimal = decimal_mark(name, evidence, self.around, self.options.decimal, wanted.decimal)
        unit = "percent" if "%" in signs else self.declared.unit
        return Column(name, wanted.kind, unit=unit, decimal=decimal)

    def _stray(self, stray: Example, kind: Kind = Kind.NUMBER) -> DataError:
        if kind is not Kind.NUMBER:
            return cell_error("reading.stray_in_booleans", self.name, stray)
        if unit := pl.Series([stray.cell]).str.extract(levels.WITH_UNIT)[0]:
            return cell_error("cells.stray_unit", self.name, stray, strip=Mention("strip", unit))
        return cell_error("reading.stray_text", self.name, stray)

    def _merged_levels(self) -> tuple[str, ...]:
        """Merged levels are listed in the column, so that new data can be merged into them."""
        if self.options.case is None and self.twins:
            one, other, *_ = self.twins[0]
            raise DataError(Text("cells.twins", column=self.name, one=one, other=other))
        if self.options.case != "merge" or self.evidence.counts["without_levels"]:
            return ()
        rarer = {level for group in self.twins for level in group[1:]}
        return tuple(sorted(set(self.levels) - rarer))

    def _refuse_dashes(self) -> None:
        """Small counts without any 0 may have their zeros written as dashes."""
        evidence, counts = self.evidence, self.evidence.counts
        dashes, is_told = counts["dashes"], self.options.dash or "-" in self.options.na
        are_counts = evidence.least in (1, 2) and Trait.FRACTION not in evidence.first
        if are_counts and counts["numbers"] > 2 and 10 * dashes >= counts["rows"] and not is_told:
            raise DataError(Text("cells.ambiguous_dash", column=self.name, count=dashes))

    def _refuse_measurements(self) -> None:
        """Measurements must not become a factor with a level each."""
        measured = levels.with_one_unit(self.levels)
        fractions = measured.str.contains("[0-9][.,][0-9]").sum()
        if len(measured) > _MOST_LEVELS_WITH_A_UNIT or fractions > _MOST_FRACTIONS_WITH_A_UNIT:
            raise DataError(self.about_unit("cells.unit_in_cells", measured))
        stray = self.evidence.first.get(Trait.NOT_NUMBER)
        if stray and self.evidence.counts["numbers"] and levels.are_measurements(self.levels):
            raise self._stray(stray)

    def about_unit(self, key: str, measured: pl.Series) -> Text:
        strip = Mention("strip", measured.str.extract(levels.WITH_UNIT)[0])
        return about_cell(key, self.name, Example(measured[0]), strip=strip)
