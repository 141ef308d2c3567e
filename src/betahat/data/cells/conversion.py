"""From any piece of a column to its cells, once all has been decided."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import Cells, Codes, Column, GapMarks, Kind
from betahat.data.cells import dates, numerals, periods
from betahat.data.cells.evidence import LARGEST_EXACT_INTEGER
from betahat.data.cells.marks import DASHES, TRUTH, CellOptions, normalized, trimmed
from betahat.data.cells.series import Encoded, as_text, convert, encode, typed_cells, wrong_kind
from betahat.data.cells.words import plain_words
from betahat.errors import DataError
from betahat.messages import Mention, Text

IN_DIGITS = ("digits", "unpadded")
_SECONDS = {"hours": 3600, "days": 86_400}
_FACTORS = {
    ("percent", "fraction"): 0.01,
    ("fraction", "percent"): 100,
    ("hours", "days"): 1 / 24,
    ("days", "hours"): 24,
}


@dataclass(frozen=True)
class Conversion:
    """It is small to pickle. `column` says how these very cells are written."""

    column: Column
    options: CellOptions
    typed: bool = False
    """Whether the pieces have a type of their own, rather than text or numbers parsed from it."""
    unit: str | None = None
    """The unit that is wanted."""
    merged: Mapping[str, str] = field(default_factory=dict)
    """The level that stands for each of several spellings, by their lower case or `folded` form.

    Also the value label of each code, or among numbers the code of each label.
    """

    @property
    def factor(self) -> float | None:
        """What turns the unit of the cells into the one that is wanted, if they differ."""
        return _FACTORS.get((str(self.column.unit), str(self.unit)))

    def cells(self, series: pl.Series | Encoded, marks: GapMarks) -> Cells:
        """Convert the piece, and count its spellings of a gap in `marks`."""
        column = self.column
        if column.kind is Kind.TEXT:
            return self._codes(self._encoded(series), marks)
        if isinstance(series, Encoded) or series.dtype == pl.String or column.dates in IN_DIGITS:
            values: Any = self._parsed(self._encoded(series), marks)
        elif self.typed:
            values = typed_cells(series, column)
        else:
            values = series.to_numpy().astype(np.float64, copy=False)
            may_spell = series.dtype.is_float() and np.isnan(values.max(initial=0))
            if may_spell and (spelled := np.count_nonzero(np.isnan(values)) - series.null_count()):
                marks[column.name, "NaN"] += int(spelled)
        if column.kind is Kind.NUMBER:
            values = self._without_gap_codes(values, marks)
        if column.long_integers and (abs(values) >= LARGEST_EXACT_INTEGER).any():
            values = self._unrounded(self._encoded(series), values)
        if self.factor:
            # Rounded, so that 0.07 is the very 7 that a text file has.
            values = np.round(values * self.factor, 12)
        values.flags.writeable = False
        return convert(values, Kind.NUMBER, column) if column.kind is Kind.BOOLEAN else values

    def _unrounded(self, text: Encoded, rounded: NDArray[Any]) -> NDArray[Any]:
        """Rounding would turn a level into its neighbour, but integers cannot hold a gap."""
        for dtype in (pl.Int64, pl.UInt64):
            whole = trimmed(text.distinct).cast(dtype, strict=False)
            if not (whole.has_nulls() or np.isnan(rounded).any()):
                return whole.to_numpy().take(text.positions)
        name = self.column.name
        as_text = Mention("read_as", f"{name}=text")
        raise DataError(Text("frames.long_integers", column=name, as_text=as_text))

    def _encoded(self, cells: pl.Series | Encoded) -> Encoded:
        return cells if isinstance(cells, Encoded) else encode(as_text(self.column.name, cells))

    def _parsed(self, encoded: Encoded, marks: GapMarks) -> NDArray[Any]:
        text = self.options.stripped(trimmed(encoded.distinct))
        text = normalized(text).replace(dict(self.merged)) if self.merged else text
        gaps = text.is_in(self.options.gaps(text=False))
        if gaps.any():
            for mark, count in zip(
                text.filter(gaps), encoded.counts()[gaps.to_numpy()], strict=True
            ):
                marks.update({(self.column.name, mark): int(count)} if mark else {})
            text = text.set(gaps, None)
        return np.append(self._values(text).to_numpy(), np.nan).take(encoded.positions)

    def _values(self, text: pl.Series) -> pl.Series:
        column = self.column
        if codes := column.numbered:
            levels = trimmed(pl.Series(list(codes)))
            return text.replace_strict(levels, [*codes.values()], default=None).cast(pl.Float64)
        if self.options.dash == "zero":
            text = text.replace(DASHES, "0" if column.kind is Kind.NUMBER else None)
        if column.kind is Kind.DATE or column.unit in _SECONDS:
            values = _moments(filled := text.drop_nulls(), column)
            for cell in filled.filter(values.is_null()).sort()[:1]:
                raise wrong_kind(column, Kind.NUMBER, cell)
            return values.clear(len(text)).scatter(text.is_not_null().arg_true(), values)
        numbers = numerals.plain_values(text, column.decimal or ".")
        if numbers.null_count() > text.null_count():
            numbers = numerals.values(text, column.decimal or ".")
        if numbers.null_count() > text.null_count():
            truth = text.str.to_lowercase().replace_strict(TRUTH, default=None)
            numbers = numbers.zip_with(numbers.is_not_null(), truth)
        return numbers

    def _without_gap_codes(self, numbers: NDArray[Any], marks: GapMarks) -> NDArray[Any]:
        """A code such as -999 is a gap also where it is written -999.0."""
        for mark in filter(None, self.options.na):
            code = pl.Series([mark.replace(",", "." if self.column.decimal == "," else "")])
            found = numbers == code.cast(pl.Float64, strict=False).fill_null(np.nan)[0]
            if found.any():
                marks[self.column.name, mark] += int(found.sum())
                numbers = np.where(found, np.nan, numbers)
        return numbers

    def _codes(self, text: Encoded, marks: GapMarks) -> Codes:
        positions, typed = text
        if not self.merged and (words := plain_words(typed, self.options)):
            return Codes(positions, words)
        labels = normalized(trimmed(typed))
        # NA may be the code of North America.
        coded = {c for _, c in self.column.labelled if c in self.merged} - {*self.options.na}
        spellings = [each for each in self.options.gaps(text=True) if each not in coded]
        gaps = labels.is_in(
            [*spellings, *(c for c, own in self.merged.items() if own in spellings)]
        )
        for position in gaps.arg_true():
            if labels[position]:
                marks[self.column.name, labels[position]] += int((positions == position).sum())
        if width := self.column.padded_to:
            labels = labels.str.zfill(width).zip_with(labels.str.contains("^[0-9]+$"), labels)
        if self.merged:
            nearest = labels
            if self.options.case == "merge":
                nearest = folded(labels).replace_strict(self.merged, default=labels)
                nearest = labels.str.to_lowercase().replace_strict(self.merged, default=nearest)
            labels = labels.replace_strict(self.merged, default=nearest)
        if not gaps.any() and labels.equals(typed):
            return Codes(positions, labels.to_list())
        levels = labels.filter(~gaps).unique(maintain_order=True)
        codes = labels.set(gaps, None).cast(pl.Enum(levels)).to_physical().cast(pl.Int32)
        return Codes(
            np.append(codes.fill_null(-1).to_numpy(), np.int32(-1))[positions], levels.to_list()
        )


def folded(levels: pl.Series) -> pl.Series:
    """Levels without their case, their width and a final full stop."""
    return normalized(levels, "NFKC").str.to_lowercase().str.replace(r"([^.])[.。]$", "$1")


def read_value(value: str | float, column: Column) -> float | None:
    """A month, a date or a time as a cell of this column; `None` if it cannot be one."""
    if column.kind is not Kind.DATE and column.unit not in _SECONDS:
        return None
    found: float | None = _moments(pl.Series([str(value).strip()]), column)[0]
    return found


def _moments(text: pl.Series, column: Column) -> pl.Series:
    if column.kind is not Kind.DATE:
        # NumPy divides exactly, where Polars would multiply by the reciprocal.
        values = dates.seconds(text).to_numpy() / _SECONDS[str(column.unit)]
        return pl.Series(values, nan_to_null=True)
    if column.dates in IN_DIGITS:
        text = periods.from_digits(text, column.dates)
    days = dates.readings(text, column.century or 1969)
    return days.get(str(column.dates), days["ymd"])
