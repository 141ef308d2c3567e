"""CSV and its kin: the table in a text file, parsed a few megabytes at a time."""

import codecs
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import polars as pl

from betahat.data.blocks import GapMarks
from betahat.data.cells.marks import count_marks, gap_spellings, trimmed
from betahat.data.cells.numerals import plain_values
from betahat.data.formats.clean import LARGEST_BYTES, clean_batches
from betahat.data.formats.datafile import END_ROWS, KEPT_BYTES, WHOLE, DataFile, Piece, Span
from betahat.data.formats.decoding import Decoder
from betahat.data.formats.inputs import Input
from betahat.data.formats.lines import Dialect, Records, split_records
from betahat.data.options import Reading
from betahat.data.table.rows import SAMPLED_ROWS, Body, RawRow
from betahat.errors import DataError, Note
from betahat.messages import Text
from betahat.parallel import map_in_order

HEAD_BYTES = 1 << 18
BLOCK_BYTES = 8 << 20
SPAN_BYTES = 64 << 20
_TAIL_BYTES = 1 << 15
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
        separator = reading.separator or (
            declared[1] if declared else _find_separator(head, reading.decimal)
        )
        quote = None if reading.quote == "none" else reading.quote or '"'
        self._dialect = Dialect(separator, quote, reading.quote is not None)
        self._head, rows = self._first_rows(max(reading.first_examined, 1 + bool(declared)))
        body, data = self.find_table(rows)
        self._width = self._aligned(data)
        self.name_from_headings(body, data, self._width, separator)
        self._heading_texts = [
            (row, self._head.text(index).rstrip(f" \r\n{separator}".encode()))
            for row in self.layout.headings
            for index in np.flatnonzero(self._head.lines == row.line).tolist()
        ]
        self._tail = self._last_records(body, whole=len(start) < HEAD_BYTES)
        marks = {reading.decimal} if reading.decimal else self.surroundings.decimals
        self.decimal = "," if marks == {","} and separator != "," else "."
        data = [row for row in data if row.line <= self.layout.last_line]
        columns = list(zip_longest(*(row.cells for row in data), [""] * self._width, fillvalue=""))
        cells = {name: set(columns[position]) - {""} for name, position in self.positions.items()}
        gaps = set(gap_spellings(reading, text=False))
        self._types = {name: self._likely_type(own - gaps) for name, own in cells.items()}
        self._marked = {n for n, own in cells.items() if own & gaps or self._types[n] == pl.String}
        self._likely_rows = input.size * head.count("\n") / max(len(head), 1)
        self._looks_clean = False
        self.find_totals()
        self._head = self._tail = self._head.only(self._head.lines < 0)
        self._looks_clean = (
            input.content is None
            and BLOCK_BYTES < input.size <= LARGEST_BYTES
            and self.decimal == "."
            and not self._decoder.gzipped
            and [row.line for row in data[:1]] == [self.layout.first_line]
            and not (self.layout.remarks or reading.range or reading.skip_rows)
            and head.count("\r") == head.count("\r\n")
            and len(self.positions) == self._width > 1
            and all(self._types[name] == pl.String for name in self._marked)
        )

    def read(self, names: Sequence[str], as_text: Collection[str], span: Span) -> Iterator[Piece]:
        types = {name: pl.String() if name in as_text else self._types[name] for name in names}
        batches = self._clean_batches(types) if span == WHOLE else None
        if batches is None:
            tasks = self._data(span)
            yield from map_in_order(lambda t: self._parse(*t, types), tasks, ahead=_BLOCKS_AHEAD)
            return
        line, rows = self.layout.first_line, sum(map(len, batches))
        while batches:
            batch = batches.pop(0).get_columns()
            lines = np.arange(line, line := line + len(batch[0]))
            columns = {name: batch[self.positions[name]] for name in names}
            yield Piece(columns, lines, (line - self.layout.first_line) / rows)

    def ends(self, names: Sequence[str]) -> Sequence[Piece]:
        types = {name: self._types[name] for name in names}
        head = self._checked(self._only_data(self._head))
        if self._tail is self._head and len(head) <= 5 * END_ROWS:
            return [self._parse(head, 1, types)] if head else []
        tail = head if self._tail is self._head else self._tail
        head = head.only(np.arange(len(head)) < END_ROWS)
        tail = tail.only(
            (np.arange(len(tail))[::-1] < END_ROWS // 4) & (tail.fields == self._width)
        )
        if not (head and tail):
            return super().ends(names)
        both = replace(head, data=head.data + tail.data, lines=np.append(head.lines, tail.lines))
        piece, first = self._parse(both, 1, types), np.arange(len(both.lines)) < len(head)
        return [piece.only(first), piece.only(~first)]

    def raw_rows(self, start: int, stop: int) -> list[RawRow]:
        rows: list[RawRow] = []
        span = max((s for s in self.spans if s.line <= start), key=lambda span: span.line)
        for records in self._records(4 * HEAD_BYTES, replace(span, stop=None), keep_empty=True):
            first, last = np.searchsorted(records.lines, [start, stop]).tolist()
            rows += records.rows(first, last)
            if last < len(records):
                break
        return rows

    def count_lines(self) -> int:
        [last] = deque(self._records(BLOCK_BYTES, self.spans[-1], keep_empty=True), 1)
        return int(last.lines[-1])

    def place(self, line: int) -> Text:
        return Text("reading.line", line=line)

    def notes(self, names: Collection[str]) -> list[Note]:
        notes = super().notes(names)
        if not self._decoder.is_utf8 and not self.reading.encoding:
            encoding = str(self._decoder.encoding).upper()
            notes.insert(0, Note("encoding", Text("reading.encoding", encoding=encoding)))
        return notes

    def how_read(self) -> dict[str, Any]:
        return {
            "format": "csv",
            "encoding": self._decoder.encoding or "utf-8",
            "separator": self._dialect.separator,
            **self.layout.how_read(),
        }

    def _clean_batches(self, types: dict[str, pl.DataType]) -> list[pl.DataFrame] | None:
        """The short way parses every column and holds them all, which must be worth it."""
        if not (self._looks_clean and self._decoder.is_utf8 and 3 * len(types) >= 2 * self._width):
            return None
        every = [types.get(name, dtype) for name, dtype in self._types.items()]
        row_bytes = sum(32 if dtype == pl.String else 8 for dtype in every)
        if self._likely_rows * row_bytes > KEPT_BYTES:
            return None
        batches = clean_batches(self.input, self._dialect, self.layout, every)
        self._looks_clean = batches is not None
        return batches

    def _first_rows(self, line: int) -> tuple[Records, list[RawRow]]:
        """The rows from this line on, and the block in which they begin."""
        head, rows = None, list[RawRow]()
        for records in self._records(HEAD_BYTES, WHOLE):
            first = int(np.searchsorted(records.lines, line))
            rows += records.rows(first, first + SAMPLED_ROWS - len(rows))
            head = head or (records if rows else None)
            if len(rows) >= SAMPLED_ROWS // 5:
                break
        if head is None:
            raise self.input.error("layout.empty_range" if line > 2 else "reading.empty")
        return head, rows

    def _last_records(self, body: Body, whole: bool) -> Records:
        """The last rows of data. Their lines are counted only if the table ends before the file."""
        if not (whole or self.reading.range or self._width == 1):
            with suppress(DataError, ValueError):
                [tail] = split_records([self._decoder.tail(_TAIL_BYTES)], self._dialect, self.input)
                tail = tail.without_empty()
                if len(tail) > 1 and (tail.fields[1:] == self._width).all():
                    trial = replace(self.layout, first_line=1)
                    trial.find_remarks(tail.rows(max(len(tail) - 20, 0), len(tail)), body)
                    if not trial.remarks:
                        return tail
        last: deque[Records] = deque([self._head] * whole, 2)
        for records in () if whole else self._records(4 * HEAD_BYTES, WHOLE):
            if records.lines[0] > self.layout.last_line:
                break
            last.append(records.only(records.lines <= self.layout.last_line))
        rows = [row for each in last for row in each.rows(max(len(each) - 40, 0), len(each))]
        self.layout.find_remarks(self.wanted(rows), body)
        if self._width == 1 and rows:
            # Empty lines after the last row are no gaps.
            quoted_gaps = self._records(BLOCK_BYTES, WHOLE, keep_empty=True) if whole else ()
            lines = [row.line for each in quoted_gaps for row in each.holding(b'""')]
            self.layout.last_line = min(self.layout.last_line, max([rows[-1].line, *lines]))
        return self._head if whole else self._only_data(last[-1]) or self._only_data(last[0])

    def _aligned(self, data: Sequence[RawRow]) -> int:
        """The table's number of fields, where headings and rows differ in a way that is known."""
        headings = self.layout.headings
        named = max((len(row.cells) for row in headings), default=0)
        width = Counter([*(len(row.cells) for row in data), named]).most_common(1)[0][0]
        self._beyond_header = range(0)
        if width <= named or not headings or self.reading.area.columns.stop <= named:
            return named if any(any(row.cells[width:]) for row in headings) else width
        if not any(any(row.cells[named:]) for row in data):
            self._beyond_header = range(named, width)
            return width
        # R's write.table gives the names of the rows no field in the header.
        first = [row.cells[0] for row in data]
        numbers = [int(cell) for cell in first if _INTEGER.fullmatch(cell)]
        quoted = self._head.text(len(self._head) - 1).startswith(b'"')
        in_order = numbers == sorted(numbers) and not any(
            map(_PLAIN.fullmatch, first[len(numbers) :])
        )
        if width > named + 1 or len(set(first)) < len(first) or not (quoted or in_order):
            return named
        self.layout.headings = [RawRow(row.line, ["", *row.cells]) for row in headings]
        return width

    def _likely_type(self, cells: set[str]) -> pl.DataType:
        """The type to try first. Only cells that are read the same as text ever get it."""
        if self.decimal == ",":
            cells = {cell.translate(_SWAP_MARKS) for cell in cells}
        if cells and all(map(_INTEGER.fullmatch, cells)):
            return pl.Int64()
        if not cells or not all(map(_PLAIN.fullmatch, cells)):
            return pl.String()
        if self.reading.decimal:
            certain = self.reading.decimal == self.decimal
        else:
            certain = self._dialect.separator == "," and "," not in self.surroundings.decimals
            certain |= any("." in cell and not _GROUPED.fullmatch(cell) for cell in cells)
        return pl.Float64() if certain else pl.String()

    def _records(self, size: int, span: Span, *, keep_empty: bool = False) -> Iterator[Records]:
        blocks = self._decoder.blocks(size, span)
        first = next(blocks, b"")
        mark = len(codecs.BOM_UTF8) * first.startswith(codecs.BOM_UTF8)
        blocks = chain([first[mark:]], blocks)
        found = split_records(blocks, self._dialect, self.input, span.start + mark, span.line)
        return found if keep_empty else filter(len, map(Records.without_empty, found))

    def _only_data(self, records: Records) -> Records:
        for heading, text in self._heading_texts:
            self.layout.find_repeats(records.holding(text), heading)
        return records.only(
            self.layout.is_data(records.lines, or_total=bool(self.reading.fill_down))
        )

    def _data(self, span: Span) -> Iterator[tuple[Records, float]]:
        """The records that are rows of data, each checked for its number of fields."""
        spans, sizes = [WHOLE], [0]
        size = BLOCK_BYTES * min(1 + self._width // 200, 4)
        # In a file of one column, an empty line is how a gap is written.
        for block in self._records(size, span, keep_empty=self._width == 1):
            if records := self._only_data(block):
                sizes[-1] += len(records)
                yield self._checked(records), self._decoder.progress
            if block.next_line > self.layout.last_line:
                break
            if spans[-1].start + SPAN_BYTES <= block.next_offset < self.input.size:
                spans[-1] = replace(spans[-1], stop=block.next_offset)
                spans.append(Span(block.next_offset, None, block.next_line))
                sizes.append(0)
        seekable = self._decoder.is_utf8 and not self._decoder.gzipped
        if span == WHOLE and seekable and not self.reading.fill_down:
            self.spans = spans
            self.sizes.update(zip(spans, sizes, strict=True))

    def _checked(self, records: Records) -> Records:
        for row in np.flatnonzero(records.fields != self._width)[:1]:
            raise self._ragged(int(records.lines[row]), int(records.fields[row]))
        return records

    def _ragged(self, line: int, fields: int) -> Exception:
        width = self._width - (len(self._beyond_header) if fields == self._width else 0)
        key = "layout.too_many_fields" if fields > width else "layout.too_few_fields"
        return self.input.error(
            key, line=line, found=fields, width=width, separator=self._dialect.separator
        )

    def _parse(self, records: Records, progress: float, types: dict[str, pl.DataType]) -> Piece:
        def read(as_text: Collection[str]) -> dict[str, pl.Series]:
            numbers = {self.positions[n]: t for n, t in types.items() if n not in as_text}
            wanted = sorted([*(self.positions[name] for name in types), *self._beyond_header])
            frame = pl.read_csv(
                records.data,
                has_header=False,
                separator=self._dialect.separator,
                quote_char=self._dialect.quote,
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
