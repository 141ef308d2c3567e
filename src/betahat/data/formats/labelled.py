"""SPSS and Stata files, with the formats, labels and weight that they declare.

A survey may have thousands of columns, and each takes time. Only those that are asked for are read.
"""

import re
import struct
from collections.abc import Collection, Iterator, Sequence
from typing import IO, Any

import numpy as np
import polars as pl

from betahat.data.blocks import Kind
from betahat.data.cells.marks import CellOptions
from betahat.data.cells.series import spelling
from betahat.data.cells.value_labels import ValueLabels
from betahat.data.formats.columnar import months_from
from betahat.data.formats.datafile import LABEL_COLUMNS, SUMMED_COLUMNS, DataFile, Piece, Span
from betahat.data.formats.decoding import detected
from betahat.data.formats.inputs import Input
from betahat.data.frequency import is_count
from betahat.data.options import Reading
from betahat.errors import Note, import_extra
from betahat.messages import Text

_TITLES = {"sav": "SPSS", "dta": "Stata"}
_MOST_READINGS = 4
_NEAR_CODES = 10
_SPSS_EPOCH, _STATA_EPOCH = -141_428, -3653
"""14 October 1582 and 1 January 1960, in days since 1970."""
_MONTHS = {"m": 1, "q": 3, "h": 6}
_BEFORE_UNICODE = re.compile(rb"[\x66-\x73]|<stata_dta><header><release>117")


class LabelledFile(DataFile):
    def __init__(self, input: Input, reading: Reading, format: str) -> None:
        super().__init__(input, reading, format)
        with input.open() as file:
            start = file.read(64)
            weight = _weight_position(file) if format == "sav" else None
        self._encoding = reading.encoding
        if not self._encoding and _BEFORE_UNICODE.match(start):
            self._encoding = self._likely_encoding()
        about = self._read(self._encoding, metadataonly=True, user_missing=True)[1]
        self.name_columns(about.column_names)
        self._spelled = dict(zip(self.positions, about.column_names, strict=True))
        labels = zip(self.positions, about.column_labels, strict=True)
        self.labels = {name: text for name, text in labels if text}
        types, coded = about.readstat_variable_types, about.variable_value_labels
        numeric = [name for name, own in self._spelled.items() if types[own] != "string"]
        for name in numeric:
            if ranges := about.missing_ranges.get(self._spelled[name]):
                self.missing_codes[name] = tuple(_codes_within(ranges))
        self._weight = numeric[weight] if weight is not None and not reading.frequency else None
        plain = [name for name in numeric if self._spelled[name] not in coded][:SUMMED_COLUMNS]
        worded = [n for n, own in self._spelled.items() if own in coded or types[own] == "string"]
        self._searched = sorted([*plain, *worded[:LABEL_COLUMNS]], key=self.positions.__getitem__)
        self._columns: dict[str, pl.Series] = {}
        self._readings = 0
        self.load([*self._searched, *filter(None, [self._weight])])
        self._rows = max(map(len, self._columns.values()), default=0)
        self.has_rows = self._rows > 0
        if self._weight and is_count(self._columns[self._weight].drop_nulls().to_numpy()).all():
            self.frequency = self._weight
        else:
            self.weights = self._weight
        self.find_totals()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_columns": {}, "_readings": 0}

    def load(self, names: Collection[str]) -> None:
        if all(name in self._columns for name in names):
            return
        # Each reading passes over all cells, so one who keeps asking is given all columns.
        self._readings += 1
        names = names if self._readings <= _MOST_READINGS else self.positions
        wanted = {self._spelled[name]: name for name in names if name not in self._columns}
        # pyreadstat renames a repeated name only after it has chosen the columns.
        chosen = [*wanted, *(re.sub(r"_duplicated\d+$", "", own) for own in wanted)]
        table, about = self._read(self._encoding, usecols=chosen)
        for own, name in wanted.items():
            self._columns[name] = self._as_declared(name, table[own], about).alias(name)

    def declared(self, name: str) -> pl.DataType | None:
        self.load([name])
        return None if (dtype := self._columns[name].dtype) == pl.String else dtype

    def searched_for_totals(self) -> Sequence[str]:
        return self._searched

    def count_lines(self) -> int:
        return self._rows

    def read(self, names: Sequence[str], as_text: Collection[str], span: Span) -> Iterator[Piece]:
        self.load(names)
        for rows, progress in span.batches(self._rows, len(names)):
            columns = {name: self._columns[name][rows] for name in names}
            yield Piece(columns, np.arange(rows.start, rows.stop) + 1, progress)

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

    def _read(self, encoding: str | None, **options: Any) -> Any:
        """The table, and what the file says about it."""
        purpose = Text("reading.reading_format", format=_TITLES[self.format])
        pyreadstat = import_extra("pyreadstat", "spss", purpose)
        read = pyreadstat.read_sav if self.format == "sav" else pyreadstat.read_dta
        options |= {"output_format": "polars", "disable_datetime_conversion": True}
        with self.input.open(_TITLES[self.format]) as file:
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

    def _as_declared(self, name: str, cells: pl.Series, about: Any) -> pl.Series:
        layout = about.original_variable_types[cells.name] or ""
        if cells.dtype.is_numeric() and CellOptions.of(self.reading, name).kind != "raw":
            value, unit = (_spss if self.format == "sav" else _stata)(pl.first(), layout)
            if unit:
                self.units[name] = unit
            if value is not None:
                return cells.to_frame().select(value).to_series()
        if name != self._weight and (labels := about.variable_value_labels.get(cells.name)):
            found = ValueLabels.of(cells, labels)
            declared = self.missing_codes.get(name, ())
            self.missing_codes[name] = tuple(dict.fromkeys([*declared, *found.unused_gaps]))
            if found.levels or found.example:
                self.value_labels[name] = found
            if found.levels:
                levels = pl.Enum(list(found.levels.values()))
                return cells.replace_strict(found.levels, default=None, return_dtype=levels)
        is_single = about.readstat_variable_types[cells.name] == "float" and cells.dtype.is_float()
        return cells.cast(pl.Float32) if is_single else cells


def _codes_within(ranges: Sequence[dict[str, float]]) -> Iterator[str]:
    """The ends of each range of user-missing values, and the whole numbers near those."""
    for each in ranges:
        ends = [end for end in each.values() if abs(end) < 1e15]
        near = {round(end) + step for end in ends for step in range(-_NEAR_CODES, _NEAR_CODES)}
        codes = sorted(code for code in {*ends, *near} if each["lo"] <= code <= each["hi"])
        yield from (spelling(code, Kind.NUMBER) for code in codes)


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
        case "PCT":
            return None, "percent"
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
