"""The one place where a column's kind is decided, for files and for tables in memory."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from betahat.data.blocks import Column, GapMarks, Kind
from betahat.data.cells import levels, periods
from betahat.data.cells.conversion import Conversion, folded
from betahat.data.cells.evidence import CellEvidence, Place
from betahat.data.cells.marks import DASHES, CellOptions
from betahat.data.cells.notation import (
    Notation,
    Surroundings,
    about_unit,
    not_a_number,
    text_or_number,
)
from betahat.data.cells.series import Encoded, encode, levels_by_code, spelling, typed_column
from betahat.data.cells.traits import Trait
from betahat.data.cells.value_labels import ValueLabels
from betahat.data.cells.words import plain_words
from betahat.data.options import Reading
from betahat.errors import DataError
from betahat.lazy import cached_property
from betahat.messages import Text

_MOST_LEVELS_WITH_A_UNIT = 31
_MOST_FRACTIONS_WITH_A_UNIT = 5
_ROUND_BY_CHANCE = 0.005
"""Of numbers with three decimals, one in a thousand is whole."""
_LONG_INTEGERS = (pl.Int64, pl.UInt64, pl.Int128)
_NO_LABELS = ValueLabels()
_DIGITS_AND_MARKS = "0123456789-/:"


@dataclass(frozen=True)
class Declared:
    """What a file or a table says about a column, besides its cells."""

    dtype: pl.DataType | None = None
    unit: str | None = None
    labels: ValueLabels | None = None
    missing: tuple[str, ...] = ()
    """The codes that it gave as gaps already."""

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
        self.name, self.declared = name, declared
        self.options = options = CellOptions.of(reading, name, labelled=bool(declared.labels))
        doubts_points = bool(around.separator) and not (around.decimals or options.decimal)
        self.evidence = CellEvidence(options, as_levels or options.kind == "text", doubts_points)
        self._notation = Notation(name, self.evidence, options, around)
        self._columns: dict[bool, Column] = {}

    def add(
        self, cells: pl.Series, place: Place, decimal: str = ".", marks: GapMarks | None = None
    ) -> pl.Series | Encoded:
        """Take in the next rows: typed, as text, or parsed with this decimal mark and gaps.

        They come back in the form in which they are cheapest to keep and to convert.
        """
        if marks:
            self.evidence.counts["dashes"] += sum(marks[self.name, dash] for dash in DASHES)
        if cells.dtype == pl.String:
            self.evidence.add_text(text := encode(cells), place)
            return text
        if not self.has_enough:
            self.evidence.add_numbers(cells, place, None if self.declared.is_typed else decimal)
        return cells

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
        may_be_months = dtype.is_numeric() and Trait.NOT_MONTH not in self.evidence.first
        return not (may_be_months or (self.evidence.as_levels and dtype in _LONG_INTEGERS))

    def needs_more(self, *, as_levels: bool) -> bool:
        """Whether another reader must see the rows, as text and `as_levels`, to decide."""
        first, counts = self.evidence.first, self.evidence.counts
        if self.evidence.as_levels:
            return False
        if self.declared.is_typed:
            return as_levels and self.declared.dtype in _LONG_INTEGERS
        if not counts["parsed"]:
            return as_levels and bool(counts["without_levels"]) and Trait.FRACTION in first
        # Parsing makes 2021.1 of 2021.10, and 12.5 of 12.500.
        may_be_months = Trait.NOT_MONTH not in first and Trait.FRACTION in first
        may_be_thousands = counts["round"] > _ROUND_BY_CHANCE * counts["numbers"]
        return as_levels or may_be_months or may_be_thousands or self._usual_kind() is Kind.TEXT

    def column(self, *, as_levels: bool = False) -> Column:
        """The column's kind, or a `DataError` where it is ambiguous or holds stray text."""
        if as_levels not in self._columns:
            found = self._decided(as_levels)
            non_answers = *self.non_answers, *self.declared.missing
            kept = non_answers if found.kind is Kind.TEXT else ()
            counts = self.evidence.counts
            if found.kind is Kind.TEXT and counts["filled"] and not counts["numbers"]:
                found = replace(found, only_words=True)
            self._columns[as_levels] = replace(
                found, labelled=self._labels.labelled, non_answers=non_answers, kept=kept
            )
        return self._columns[as_levels]

    def conversion(self, wanted: Column) -> Conversion:
        """How to read the cells as that column, or a `DataError` for one that does not suit it.

        Where the cells do not show how they are written, they are read as `wanted` was.
        """
        kind, declared, numbered = wanted.kind, self.declared, self._labels.numbered
        # What the cells' own labels say of a code counts for more than what a model learned.
        learned = [code for code in wanted.non_answers if code not in numbered]
        non_answers = [code for code in (*self.non_answers, *learned) if code not in wanted.kept]
        gaps = [*self.options.na, *(non_answers if kind is Kind.NUMBER else ())]
        if wanted.answers_only:
            gaps += [*non_answers, *(f"{code}.0" for code in non_answers), *wanted.omitted]
        options = replace(self.options, na=(*gaps, *(numbered[c] for c in gaps if c in numbered)))
        if kind is Kind.TEXT:
            return Conversion(wanted, options, declared.is_typed, merged=self._merges(wanted))
        known = {label.lower(): code for label, code in wanted.numbered.items()}
        if numbered:
            # Where a new file gives a known label to another code, the label counts.
            codes = ((own, known.get(own.lower(), float(c))) for c, own in numbered.items())
            found = Column(self.name, kind, labelled=tuple(codes))
        elif spelled := self._spelled_out(known):
            return Conversion(Column(self.name, kind), options, merged=spelled)
        elif kind is Kind.DATE:
            if isinstance(declared.dtype, pl.Time | pl.Duration):
                raise DataError(Text("cells.times_were_dates", column=self.name))
            found = self._notation.as_dates(wanted)
        elif declared.is_typed:
            found = Column(self.name, kind, unit=typed_column(self.name, declared.dtype).unit)
        else:
            found = self._notation.as_numbers(wanted)
        found = replace(found, unit=found.unit or declared.unit, long_integers=wanted.long_integers)
        return Conversion(found, options, declared.is_typed, wanted.unit)

    def _spelled_out(self, codes: Mapping[str, float]) -> dict[str, str]:
        """The code of each cell that is no number, if all of those are labels."""
        if not (codes and Trait.NOT_NUMBER in self.evidence.first):
            return {}
        words = self.levels.filter(self.levels.cast(pl.Float64, strict=False).is_null()).to_list()
        if not all(word.lower() in codes for word in words):
            return {}
        return {word: spelling(codes[word.lower()], Kind.NUMBER) for word in words}

    @property
    def non_answers(self) -> Mapping[str, str]:
        """The labelled codes that are gaps where the column is read as numbers."""
        keeps_all = "" in self.options.na or self.options.kind == "raw"
        return {} if keeps_all else self._labels.gaps

    @property
    def _labels(self) -> ValueLabels:
        return self.declared.labels or _NO_LABELS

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
            order = self._merged_levels() or (order if asked else ())
            return Column(name, Kind.TEXT, order, padded_to=self.evidence.padded_to)
        elif not as_levels and self._notation.has_months_in_digits():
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
            except DataError:
                if asked or not as_levels:
                    raise
            else:
                self._refuse_dashes()
                if kind is Kind.NUMBER and not (asked or as_levels):
                    self._refuse_choices()
                is_single = dtype in (pl.Float32, pl.Float16)
                return replace(found, single_precision=is_single)
        if plain_words(self.levels, self.options):
            return Column(name, Kind.TEXT)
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
            return Kind.TEXT if word and self.evidence.may_be_bands else Kind.NUMBER
        if counts["clocks"] > half:
            return Kind.TEXT if has_codes else Kind.NUMBER
        if counts["dates"] > half:
            only_periods = 0 not in self.evidence.lengths
            is_text = only_periods and (has_codes or periods.resemble_months(self.levels))
            return Kind.TEXT if is_text else Kind.DATE
        return Kind.BOOLEAN if self.evidence.is_boolean else Kind.TEXT

    def _categories(self) -> Column:
        dtype, column = self.declared.dtype, Column(self.name, Kind.TEXT)
        if not isinstance(dtype, pl.Enum):
            return replace(column, order=self._merged_levels()) if self.options.case else column
        cells: Any = self.conversion(column).cells(dtype.categories, Counter())
        order = tuple(cells.labels[code] for code in dict.fromkeys(cells.codes) if code >= 0)
        return replace(column, order=order)

    def _are_codes(self) -> bool:
        has_fractions = Trait.FRACTION in self.evidence.first and not self.declared.is_typed
        return has_fractions and levels.are_codes(self.levels)

    def _merged_levels(self) -> tuple[str, ...]:
        """Merged levels are listed in the column, so that new data can be merged into them."""
        if self.options.case is None and self.twins:
            one, other, *_ = self.twins[0]
            raise DataError(Text("cells.twins", column=self.name, one=one, other=other))
        if self.options.case != "merge" or self.evidence.counts["without_levels"]:
            return ()
        rarer = {level for group in self.twins for level in group[1:]}
        return tuple(sorted(set(self.levels) - rarer))

    def _merges(self, wanted: Column) -> dict[str, str]:
        coded = {} if self.declared.labels else levels_by_code(wanted)
        coded |= {f"{code}.0": level for code, level in coded.items()}
        if self.options.case != "merge":
            return coded
        known = [*(group[0] for group in self.twins), *wanted.order]
        nearest = dict(zip(folded(pl.Series(known, dtype=pl.String)), known, strict=True))
        return coded | nearest | {level.lower(): level for level in known}

    def _refuse_dashes(self) -> None:
        """Small counts without any 0 may have their zeros written as dashes."""
        evidence, counts = self.evidence, self.evidence.counts
        dashes, is_told = counts["dashes"], self.options.dash or "-" in self.options.na
        are_counts = evidence.least in (1, 2) and Trait.FRACTION not in evidence.first
        if are_counts and counts["numbers"] > 2 and 10 * dashes >= counts["rows"] and not is_told:
            raise DataError(Text("cells.ambiguous_dash", column=self.name, count=dashes))

    def _refuse_choices(self) -> None:
        """An accountant's (1) and (2) are negative, but a questionnaire numbers its choices so."""
        if self.evidence.counts["numbers"] > 2 and Trait.QUANTITY not in self.evidence.first:
            raise text_or_number("cells.choices", self.name, self.evidence.signs[""])

    def _refuse_measurements(self) -> None:
        """Measurements must not become a factor with a level each."""
        measured = levels.with_one_unit(self.levels)
        fractions = measured.str.contains("[0-9][.,][0-9]").sum()
        if len(measured) > _MOST_LEVELS_WITH_A_UNIT or fractions > _MOST_FRACTIONS_WITH_A_UNIT:
            raise DataError(about_unit("cells.unit_in_cells", self.name, measured))
        stray = self.evidence.first.get(Trait.NOT_NUMBER)
        if stray and self.evidence.counts["numbers"] and levels.are_measurements(self.levels):
            raise not_a_number(self.name, stray)
