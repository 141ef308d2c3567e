"""CSV and its kin: the table in a text file, parsed a few megabytes at a time."""

import codecs
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from betahat.data.blocks import GapMarks
from betahat.data.cells.marks import count_marks, gap_spellings, trimmed
from betahat.data.cells.numerals import plain_values
from betahat.data.files.datafile import WHOLE, DataFile, Piece, Span
from betahat.data.files.inputs import Input
from betahat.data.files.kept import KEPT_BYTES
from betahat.data.formats.clean import LARGEST_BYTES, clean_batches
from betahat.data.formats.decoding import Decoder
from betahat.data.formats.lines import Records, split_records
from betahat.data.options import Reading
from betahat.data.table.finding import (
    SAMPLED_ROWS,
    Row,
    Skipped,
    empty_columns,
    find_layout,
    surroundings,
)
from betahat.errors import Note
from betahat.messages import Text
from betahat.parallel import map_in_order

HEAD_BYTES = 1 << 18
BLOCK_BYTES = 8 << 20
SPAN_BYTES = 64 << 20
_BLOCKS_AHEAD = 2
_SAMPLED_CHARACTERS = 8000
_SEPARATORS = ",;\t|"
_DECLARED_SEPARATOR = re.compile(r'"?sep=([\t -~])"?[\r\n]')
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")
_MARKUP = re.compile(r'\s*(?:<[?!a-zA-Z][^,;\t]*>\s*[<\n]|\{\s*"|\[\s*\{|%PDF-)')
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_SWAP_MARKS = str.maketrans(",.", ".,")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}")


class DelimitedFile(DataFile):
    def __init__(self, input: Input, reading: Reading) -> None:
        super().__init__(input, reading, "csv")
        self._decoder = Decoder(input, reading.encoding)
        self._skipped_at_end: list[Skipped] = []
        start = next(self._decoder.blocks(HEAD_BYTES), b"")
        try:
            head = codecs.getincrementaldecoder("utf-8-sig")().decode(start)
        except UnicodeError:
            raise input.error("reading.wrong_encoding", encoding="utf-8") from None
        if 50 * len(_CONTROL.findall(head[:4096])) > len(head[:4096]):
            raise input.error("reading.binary")
        if _MARKUP.match(head):
            raise input.error("reading.not_a_table")
        declared = _DECLARED_SEPARATOR.match(head)
        self.separator = reading.separator or (
            declared[1] if declared else _find_separator(head, reading.decimal)
        )
        rows: list[Row] = []
        for records in self._records(HEAD_BYTES, WHOLE):
            if not rows:
                quoted_start = records.data.startswith(b'"') and b'\n"' in records.data
            rows += records.rows(0, SAMPLED_ROWS - len(rows))
            if len(rows) >= SAMPLED_ROWS // 5:
                break
        self._layout, data = find_layout(rows[bool(declared) :], input, reading)
        header = self._aligned(self._layout.header.cells, data, bool(rows) and quoted_start)
        self._width = len(header)
        self.has_rows = bool(data)
        self.name_columns(header, empty_columns(self._width, data))
        self.surroundings = surroundings(self._layout.header, data, self.separator)
        marks = {reading.decimal} if reading.decimal else self.surroundings.decimals
        self.decimal = "," if marks == {","} and self.separator != "," else "."
        body = data[: len(data) - len(self._layout.skipped_at_end(data))]
        self._types = {name: self._likely_type(body, p) for name, p in self.positions.items()}
        self._marked = {
            name
            for name, position in self.positions.items()
            if not all(
                _PLAIN.fullmatch(row.cell(position).replace(self.decimal, ".") or "0")
                for row in body
            )
        }
        self._likely_rows = input.size * head.count("\n") / max(len(head), 1)
        self._looks_clean = (
            input.content is None
            and BLOCK_BYTES < input.size <= LARGEST_BYTES
            and self.decimal == "."
            and not self._decoder.gzipped
            and [row.line for row in data[:1]] == [self._layout.first_line]
            and head.count("\r") == head.count("\r\n")
            and len(self.positions) == self._width > 1
            and all(self._types[name] == pl.String for name in self._marked)
        )

    def pieces(
        self, names: Sequence[str], as_text: Collection[str], span: Span = WHOLE
    ) -> Iterator[Piece]:
        types = {name: pl.String() if name in as_text else self._types[name] for name in names}
        batches = self._clean_batches(types) if span == WHOLE else None
        if batches is None:
            tasks = self._data(span)
            yield from map_in_order(lambda t: self._parse(*t, types), tasks, ahead=_BLOCKS_AHEAD)
            return
        line, rows = self._layout.first_line, sum(map(len, batches))
        self.sizes[WHOLE] = rows
        while batches:
            batch = batches.pop(0).get_columns()
            lines = np.arange(line, line := line + len(batch[0]))
            columns = {name: batch[self.positions[name]] for name in names}
            yield Piece(columns, lines, (line - self._layout.first_line) / rows)

    def place(self, line: int) -> Text:
        return Text("reading.line", line=line)

    def notes(self, names: Collection[str]) -> list[Note]:
        notes = self._layout.notes(self._skipped_at_end, self.place)
        if not self._decoder.is_utf8 and not self.reading.encoding:
            encoding = str(self._decoder.encoding).upper()
            notes.insert(0, Note("encoding", Text("reading.encoding", encoding=encoding)))
        return notes

    def how_read(self) -> dict[str, Any]:
        return {
            "format": "csv",
            "encoding": self._decoder.encoding or "utf-8",
            "separator": self.separator,
            "header_line": self._layout.header.line,
        }

    def _clean_batches(self, types: dict[str, pl.DataType]) -> list[pl.DataFrame] | None:
        """The short way parses every column and holds them all, which must be worth it."""
        if not (self._looks_clean and self._decoder.is_utf8 and 3 * len(types) >= 2 * self._width):
            return None
        every = [types.get(name, dtype) for name, dtype in self._types.items()]
        row_bytes = sum(32 if dtype == pl.String else 8 for dtype in every)
        if self._likely_rows * row_bytes > KEPT_BYTES:
            return None
        batches = clean_batches(self.input, self.separator, self._layout, every)
        self._looks_clean = batches is not None
        return batches

    def _aligned(self, header: list[str], data: Sequence[Row], quoted_start: bool) -> list[str]:
        """The header with as many fields as the rows, where they differ in a way that is known."""
        width = Counter([*(len(row.cells) for row in data), len(header)]).most_common(1)[0][0]
        self._beyond_header = range(0)
        if width <= len(header):
            return header if any(header[width:]) else header[:width]
        if not any(any(row.cells[len(header) :]) for row in data):
            self._beyond_header = range(len(header), width)
            return header + [""] * len(self._beyond_header)
        # R's write.table gives the quoted names of the rows no field in the header.
        named_rows = quoted_start and len({row.cells[0] for row in data}) == len(data)
        return ["", *header] if width == len(header) + 1 and named_rows else header

    def _likely_type(self, data: Sequence[Row], position: int) -> pl.DataType:
        """The type to try first. Only cells that are read the same as text ever get it."""
        cells = {row.cell(position) for row in data} - {*gap_spellings(self.reading, text=False)}
        if self.decimal == ",":
            cells = {cell.translate(_SWAP_MARKS) for cell in cells}
        if not cells or not all(map(_PLAIN.fullmatch, cells)):
            return pl.String()
        if all(map(_INTEGER.fullmatch, cells)):
            return pl.Int64()
        if self.reading.decimal:
            certain = self.reading.decimal == self.decimal
        else:
            certain = self.separator == "," and "," not in self.surroundings.decimals
            certain |= any("." in cell and not _GROUPED.fullmatch(cell) for cell in cells)
        return pl.Float64() if certain else pl.String()

    def _records(self, size: int, span: Span, *, keep_empty: bool = False) -> Iterator[Records]:
        blocks = self._decoder.blocks(size, span)
        first = next(blocks, b"")
        mark = len(codecs.BOM_UTF8) * first.startswith(codecs.BOM_UTF8)
        blocks = chain([first[mark:]], blocks)
        found = split_records(blocks, self.separator, self.input, span.start + mark, span.line)
        return found if keep_empty else filter(len, map(Records.without_empty, found))

    def _data(self, span: Span) -> Iterator[tuple[Records, float]]:
        """The records that are rows of data, each checked for its number of fields."""
        spans, sizes = [WHOLE], [0]
        held: list[Records] = []
        size = BLOCK_BYTES * min(1 + self._width // 200, 4)
        # In a file of one column, an empty line is how a gap is written.
        for records in self._records(size, span, keep_empty=self._width == 1):
            records = records.only(records.lines >= self._layout.first_line)
            # Totals and footnotes may be split between the last two blocks.
            while held and len(records) and (len(held) > 1 or len(records) >= SAMPLED_ROWS):
                done = held.pop(0)
                sizes[-1] += len(done)
                if (
                    not held
                    and done.next_offset - spans[-1].start >= SPAN_BYTES
                    and len(records) >= SAMPLED_ROWS
                ):
                    spans[-1] = replace(spans[-1], stop=done.next_offset)
                    spans.append(Span(done.next_offset, None, done.next_line))
                    sizes.append(0)
                yield self._checked(done), self._decoder.progress
            held += [records] if len(records) else []
        if span.stop is None:
            ends = (part.rows(max(len(part) - SAMPLED_ROWS, 0), len(part)) for part in held)
            rows = [row for row in chain.from_iterable(ends) if row.filled]
            self._skipped_at_end = self._layout.skipped_at_end(rows)
            held[-1:] = map(Records.without_blank_end, held[-1:])
            for skipped in self._skipped_at_end[:1]:
                held = [records.only(records.lines < skipped.line) for records in held]
        yield from ((self._checked(records), 1.0) for records in held if len(records))
        sizes[-1] += sum(map(len, held))
        self.sizes[span] = sum(sizes)
        if span == WHOLE and self._decoder.is_utf8 and not self._decoder.gzipped:
            self.spans = spans
            self.sizes.update(zip(spans, sizes, strict=True))

    def _checked(self, records: Records) -> Records:
        for row in np.flatnonzero(records.fields != self._width)[:1]:
            raise self._ragged(int(records.lines[row]), int(records.fields[row]))
        return records

    def _ragged(self, line: int, fields: int) -> Exception:
        width = self._width - (len(self._beyond_header) if fields == self._width else 0)
        key = "reading.too_many_fields" if fields > width else "reading.too_few_fields"
        return self.input.error(key, line=line, found=fields, width=width, separator=self.separator)

    def _parse(self, records: Records, progress: float, types: dict[str, pl.DataType]) -> Piece:
        def read(as_text: Collection[str]) -> dict[str, pl.Series]:
            numbers = {self.positions[n]: t for n, t in types.items() if n not in as_text}
            wanted = sorted([*(self.positions[name] for name in types), *self._beyond_header])
            frame = pl.read_csv(
                records.data,
                has_header=False,
                separator=self.separator,
                decimal_comma=self.decimal == ",",
                schema={str(p): numbers.get(p, pl.String()) for p in range(self._width)},
                columns=wanted if len(wanted) < self._width else None,
            )
            for position in self._beyond_header:
                for row in (trimmed(frame[str(position)]) != "").arg_true()[:1]:
                    raise self._ragged(int(records.lines[row]), self._width)
            found = frame.rechunk().to_dict()
            return {name: found[str(self.positions[name])] for name in types}

        if not types:
            return Piece({}, records.lines, progress)
        failed = False
        try:
            try:
                columns = read(self._marked | self._with_points(records, types))
            except pl.exceptions.ComputeError:
                columns, failed = read(types), True
        except pl.exceptions.PolarsError as error:
            self.input.check()
            if "utf" in str(error).lower() or "\ufffd" in str(error):
                raise self.input.error("reading.wrong_encoding", encoding="utf-8") from None
            raise self.input.damaged("CSV", error) from None
        marks: GapMarks = Counter()
        for name, cells in columns.items():
            if cells.dtype != types[name]:
                columns[name] = self._as_numbers(name, cells, types[name], marks, failed)
        return Piece(columns, records.lines, progress, marks)

    def _with_points(self, records: Records, types: dict[str, pl.DataType]) -> set[str]:
        """Told of decimal commas, Polars still takes the point of 1.234 for a decimal one."""
        doubtful = self.decimal == "," and b"." in records.data
        return {name for name, dtype in types.items() if doubtful and dtype.is_float()}

    def _as_numbers(
        self, name: str, text: pl.Series, dtype: pl.DataType, marks: GapMarks, failed: bool
    ) -> pl.Series:
        """The cells as numbers if all others are gaps, since numbers are cheaper to keep."""
        numbers = (
            plain_values(text, self.decimal) if dtype.is_float() else text.cast(dtype, strict=False)
        )
        if numbers.null_count() == text.null_count():
            return numbers
        if failed:
            self._marked.add(name)
        others = trimmed(text.filter(numbers.is_null()).drop_nulls())
        if not others.is_in(gap_spellings(self.reading, text=False)).all():
            return text
        count_marks(name, others, marks)
        return numbers


def _find_separator(head: str, decimal: str | None) -> str:
    # The sample ends with a line, and is shorter in lines where they are long.
    lines = head.replace("\0", "").splitlines()[:SAMPLED_ROWS]
    sample = "\n".join(
        lines[: max(8, _SAMPLED_CHARACTERS * len(lines) // max(sum(map(len, lines)), 1))]
    )
    candidates = [separator for separator in _SEPARATORS if separator in sample]
    # R's write.table puts spaces between quoted names.
    candidates += [" "] * ('" "' in "".join(lines[:1]))
    if decimal in candidates and decimal not in lines[0]:
        candidates = [c for c in candidates if c != decimal] or [";"]
    if len(candidates) < 2:
        return (candidates or [","])[0]
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=candidates)
    return str((dialect and dialect.delimiter) or ",")
