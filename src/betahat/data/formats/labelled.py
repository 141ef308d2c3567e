"""SPSS and Stata files, read whole, with the formats, labels and weight that they declare."""

import re
import struct
from collections.abc import Collection
from typing import IO, Any

import polars as pl

from betahat.data.cells.marks import CellOptions
from betahat.data.cells.value_labels import ValueLabels
from betahat.data.formats.columnar import TITLES, ColumnarFile, months_from
from betahat.data.formats.decoding import detected
from betahat.data.frequency import is_count
from betahat.errors import Note, import_extra
from betahat.messages import Text

_SPSS_EPOCH, _STATA_EPOCH = -141_428, -3653
"""14 October 1582 and 1 January 1960, in days since 1970."""
_MONTHS = {"m": 1, "q": 3, "h": 6}
_BEFORE_UNICODE = re.compile(rb"[\x66-\x73]|<stata_dta><header><release>117")


class LabelledFile(ColumnarFile):
    def notes(self, names: Collection[str]) -> list[Note]:
        notes = super().notes(names)
        if self._encoding and not self.reading.encoding:
            notes.append(
                Note("encoding", Text("reading.encoding", encoding=self._encoding.upper()))
            )
        if self.weights in names:
            text = Text("cells.declared_weight", column=self.weights)
            notes.append(Note("declared_weight", text, (str(self.weights),)))
        return notes

    def _whole_table(self) -> pl.DataFrame:
        with self.input.open() as file:
            start = file.read(64)
            weight = _weight_position(file) if self.format == "sav" else None
        self._encoding = self.reading.encoding
        if not self._encoding and _BEFORE_UNICODE.match(start):
            self._encoding = self._likely_encoding()
        table, about = self._read(self._encoding)
        self.labels = {n: text for n, text in about.column_names_to_labels.items() if text}
        if weight is not None and self.reading.frequency is None:
            counts = table.select(pl.selectors.numeric()).to_series(weight).drop_nulls()
            if is_count(counts.to_numpy()).all():
                self.frequency = counts.name
            else:
                self.weights = counts.name
            about.variable_value_labels.pop(counts.name, None)
        return pl.DataFrame(self._as_declared(cells, about) for cells in table.get_columns())

    def _read(self, encoding: str | None, **options: Any) -> Any:
        """The table, and what the file says about it."""
        purpose = Text("reading.reading_format", format=TITLES[self.format])
        pyreadstat = import_extra("pyreadstat", "spss", purpose)
        read = pyreadstat.read_sav if self.format == "sav" else pyreadstat.read_dta
        options |= {"output_format": "polars", "disable_datetime_conversion": True}
        with self.input.open(TITLES[self.format]) as file:
            try:
                return read(file, encoding=encoding, **options)
            except UnicodeError:
                wrong = encoding or "utf-8"
                raise self.input.error("reading.wrong_encoding", encoding=wrong) from None

    def _likely_encoding(self) -> str | None:
        """Before version 14, Stata did not record it. Latin-1 gives back the text's very bytes."""
        table, about = self._read("iso8859-1", row_limit=5000)
        texts = [*table.columns, *about.column_labels]
        texts += [text for labels in about.value_labels.values() for text in labels.values()]
        texts += [
            text for cells in table.select(pl.col(pl.String)) for text in cells.unique().sort()
        ]
        sample = "\n".join(text for text in texts if text and not text.isascii())
        return detected(sample.encode("latin-1"), self.input) if sample else None

    def _as_declared(self, cells: pl.Series, about: Any) -> pl.Series:
        name, layout = cells.name, about.original_variable_types[cells.name] or ""
        if cells.dtype.is_numeric() and CellOptions.of(self.reading, name).kind != "raw":
            value, unit = (_spss if self.format == "sav" else _stata)(pl.first(), layout)
            if unit:
                self.units[name] = unit
            if value is not None:
                return cells.to_frame().select(value.alias(name)).to_series()
        if labels := about.variable_value_labels.get(name):
            found = ValueLabels.of(cells, labels)
            if found.levels or found.example:
                self.value_labels[name] = found
            if found.levels:
                levels = pl.Enum(list(found.levels.values()))
                return cells.replace_strict(found.levels, default=None, return_dtype=levels)
        is_single = about.readstat_variable_types[name] == "float" and cells.dtype.is_float()
        return cells.cast(pl.Float32) if is_single else cells


def _spss(seconds: pl.Expr, layout: str) -> tuple[pl.Expr | None, str | None]:
    """A column's values as its format means them, and their unit."""
    match layout.rstrip("0123456789."):
        case "DATE" | "ADATE" | "EDATE" | "JDATE" | "SDATE" | "QYR" | "MOYR" | "WKYR":
            return _dates(seconds // 86_400 + _SPSS_EPOCH), None
        case "DATETIME" | "YMDHMS":
            return _moments((seconds + _SPSS_EPOCH * 86_400) * 1000), None
        case "TIME" | "MTIME":
            return seconds / 3600, "hours"
        case "DTIME":
            return seconds / 86_400, "days"
    return None, None


def _stata(count: pl.Expr, layout: str) -> tuple[pl.Expr | None, str | None]:
    found = re.match("%-?(?:t([cCdwmqh])|d)(.*)", layout)
    code, count = found and (found[1] or "d"), count.cast(pl.Float64)
    if found and code in ("c", "C"):
        if found[2] and not re.search("[DdNnYyJj]|Mon", found[2]):
            return count % 86_400_000 / 3_600_000, "hours"
        return _moments(count + _STATA_EPOCH * 86_400_000), None
    if code == "w":
        new_year = months_from(1960, count // 52 * 12)
        return _dates(new_year.to_physical() + count % 52 * 7), None
    if code in _MONTHS:
        return months_from(1960, count * _MONTHS[code]), None
    return (_dates(count + _STATA_EPOCH) if code else None), None


def _dates(days: pl.Expr) -> pl.Expr:
    return days.cast(pl.Int32, strict=False).cast(pl.Date)


def _moments(milliseconds: pl.Expr) -> pl.Expr:
    return milliseconds.round().cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))


def _weight_position(file: IO[bytes]) -> int | None:
    """Which of the numeric columns is the weight. `file` stands at byte 64 of an SPSS file.

    The header gives the number of its record, and a long string takes several records.
    """
    header = file.read(112).ljust(112)
    order = "<" if header[0] else ">"
    numeric = 0
    for _ in range(struct.unpack_from(f"{order}i", header, 12)[0]):
        record = file.read(32).ljust(32)
        kind, width, has_label, missing = struct.unpack_from(f"{order}4i", record)
        if kind != 2:
            return None
        label = struct.unpack(f"{order}i", file.read(4).ljust(4))[0] if has_label else 0
        file.read(-(-label // 4) * 4 + 8 * abs(missing))
        numeric += width == 0
    return numeric - 1 if numeric else None
