"""CSV and its kin: the table in a text file, parsed a few megabytes at a time."""

import codecs
import operator
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from betahat.data.formats.datafile import KEPT_BYTES, WHOLE, DataFile, Piece, Span
from betahat.data.formats.decoding import Decoder
from betahat.data.formats.inputs import Input
from betahat.data.formats.lines import Dialect, Records, Splitter, terminated
from betahat.data.formats.parsing import INTEGER, PLAIN, Parser, Types
from betahat.data.options import Reading
from betahat.data.table.rows import SAMPLED_ROWS, Body, RawRow
from betahat.data.table.totals import END_ROWS
from betahat.errors import DataError, Note
from betahat.messages import Text
from betahat.parallel import map_in_order

HEAD_BYTES = 1 << 18
BLOCK_BYTES = 8 << 20
SPAN_BYTES = 64 << 20
MAPPED_BYTES = 400 << 20
"""A file that is read at once is mapped into memory, so a larger one is read in blocks."""
_TAIL_BYTES, _SEARCHED_BYTES = 1 << 15, 1 << 21
_BLOCKS_AHEAD = 2
_SAMPLED_CHARACTERS = 8000
_SEPARATORS = ",;\t|"
_DECLARED_SEPARATOR = re.compile(r'"?sep=([\t -~])"?[\r\n]')
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")
_MARKUP = re.compile(r'\s*(?:<[?!a-zA-Z][^,;\t]*>\s*[<\n]|\{\s*"|\[\s*\{|%PDF-)')


class DelimitedFile(DataFile):
    _short: Piece | None = None
    """All rows of a short file, if the search for totals has parsed them."""
    _clean_rows = 0.0
    """About how many rows it has, while it looks clean enough to be read at once."""

    def __init__(self, input: Input, reading: Reading) -> None:
        super().__init__(input, reading, "csv")
        self._decoder = Decoder(input, reading.encoding)
        blocks = self._decoder.blocks(HEAD_BYTES)
        start = next(blocks, b"")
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
        self._width, beyond_header = self._aligned(data)
        self.name_from_headings(body, data, self._width, separator)
        self._heading_texts = [
            (row, self._head.text(index).rstrip(f" \r\n{separator}".encode()))
            for row in self.layout.headings
            for index in np.flatnonzero(self._head.lines == row.line).tolist()
        ]
        self._tail = self._last_records(body, whole=not next(blocks, b""))
        marks = {reading.decimal} if reading.decimal else self.surroundings.decimals
        self.decimal = "," if marks == {","} and separator != "," else "."
        data = [row for row in data if row.line <= self.layout.last_line]
        self._parser = Parser(self, self._dialect, data, self._width, beyond_header)
        # Each column of each piece has a fixed cost, so many or long cells get larger blocks.
        cell_bytes = len(self._head.data) // int(self._head.fields.sum())
        self._block_bytes = BLOCK_BYTES * min(1 + self._width // 200 + (cell_bytes > 15), 4)
        self.find_totals()
        if (
            input.content is None
            and BLOCK_BYTES < input.size <= MAPPED_BYTES
            and not (self._decoder.gzipped or self.layout.remarks or reading.range)
            and [row.line for row in data[:1]] == [self.layout.first_line]
            and head.count("\r") == head.count("\r\n")
            and not self._decoder.tail(_TAIL_BYTES).endswith((b"\n\n", b"\n\r\n", b"\x1a"))
        ):
            self._clean_rows = input.size * head.count("\n") / len(head)
        if self.layout.totals.lines or self._width == 1:
            self._short = None
        del self._head, self._tail

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_short", "_clean_rows")}

    def read(self, names: Sequence[str], as_text: Collection[str], span: Span) -> Iterator[Piece]:
        types = {
            name: pl.String() if name in as_text else self._parser.types[name] for name in names
        }
        short = self._short
        if short and types.items() <= {n: c.dtype for n, c in short.columns.items()}.items():
            columns = {name: short.columns[name] for name in names}
            yield replace(short, columns=columns, marks=short.marks.copy())
            return
        if span == WHOLE and (pieces := self._at_once(types)):
            count = len(pieces)
            yield from (replace(pieces.pop(0), progress=(i + 1) / count) for i in range(count))
            return
        tasks = self._tasks(types, span)
        yield from map(operator.call, self._while_regular(tasks, types))
        yield from map_in_order(operator.call, tasks, ahead=_BLOCKS_AHEAD)

    def ends(self, names: Sequence[str]) -> Sequence[Piece]:
        types = {name: self._parser.types[name] for name in names}
        head = self._parser.checked(self._only_data(self._head))
        if self._tail is self._head and len(head) <= 5 * END_ROWS:
            self._short = self._parser.parse(head, 1, types) if head else None
            return [self._short] if self._short else []
        tail = head if self._tail is self._head else self._tail
        head = head.only(np.arange(len(head)) < END_ROWS)
        tail = tail.only(
            (np.arange(len(tail))[::-1] < END_ROWS // 4) & (tail.fields == self._width)
        )
        if not (head and tail):
            return list(self.read(names, (), WHOLE))
        both = replace(head, data=head.data + tail.data, lines=np.append(head.lines, tail.lines))
        piece, first = self._parser.parse(both, 1, types), np.arange(len(both.lines)) < len(head)
        return [piece.only(first), piece.only(~first)]

    def last_text(self, names: Sequence[str]) -> bytes:
        return self._decoder.tail(_SEARCHED_BYTES)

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
        text = {"encoding": self._decoder.encoding or "utf-8", "separator": self._dialect.separator}
        return {"format": self.format, **text, **self.layout.how_read()}

    def _at_once(self, types: Types) -> list[Piece] | None:
        """All rows of a clean file whose columns fit in memory. A doubt ends such tries."""
        every = (self._parser.types | types).values()
        size = self._clean_rows * sum(32 if dtype == pl.String else 8 for dtype in every)
        if 0 < size <= KEPT_BYTES and self._decoder.is_utf8 and self._parser.may_be_regular(types):
            if pieces := self._parser.parse_file(self.layout.first_line, types):
                return pieces
            self._clean_rows = 0.0
        return None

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
                blocks = [self._decoder.tail(_TAIL_BYTES)]
                [tail] = Splitter(self._dialect, self.input).records(blocks)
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
            lines = [row.line for each in quoted_gaps for row in each.starting_with(b'""')]
            self.layout.last_line = min(self.layout.last_line, max([rows[-1].line, *lines]))
        return self._head if whole else self._only_data(last[-1]) or self._only_data(last[0])

    def _aligned(self, data: Sequence[RawRow]) -> tuple[int, range]:
        """The table's number of fields, and those that only a trailing separator makes."""
        headings = self.layout.headings
        named = max((len(row.cells) for row in headings), default=0)
        width = Counter([*(len(row.cells) for row in data), named]).most_common(1)[0][0]
        if width <= named or not headings or self.reading.area.columns.stop <= named:
            return named if any(any(row.cells[width:]) for row in headings) else width, range(0)
        if not any(any(row.cells[named:]) for row in data):
            return width, range(named, width)
        # R's write.table gives the names of the rows no field in the header.
        first = [row.cells[0] for row in data]
        numbers = [int(cell) for cell in first if INTEGER.fullmatch(cell)]
        quoted = self._head.text(len(self._head) - 1).startswith(b'"')
        in_order = numbers == sorted(numbers) and not any(
            map(PLAIN.fullmatch, first[len(numbers) :])
        )
        if width > named + 1 or len(set(first)) < len(first) or not (quoted or in_order):
            return named, range(0)
        self.layout.headings = [RawRow(row.line, ["", *row.cells]) for row in headings]
        return width, range(0)

    def _open(self, size: int, span: Span) -> tuple[Splitter, Iterator[bytes]]:
        blocks = self._decoder.blocks(size, span)
        first = next(blocks, b"")
        mark = len(codecs.BOM_UTF8) * first.startswith(codecs.BOM_UTF8)
        # Apart from its headings, a large first block may be regular.
        top = first.find(b"\n", _TAIL_BYTES) + 1 if len(first) > 8 * HEAD_BYTES else len(first)
        splitter = Splitter(self._dialect, self.input, span.start + mark, span.line)
        return splitter, chain(iter([first[mark:top], first[max(mark, top) :]]), blocks)

    def _records(self, size: int, span: Span, *, keep_empty: bool = False) -> Iterator[Records]:
        found = Splitter.records(*self._open(size, span))
        return found if keep_empty else filter(len, map(Records.without_empty, found))

    def _only_data(self, records: Records) -> Records:
        for heading, text in self._heading_texts:
            self.layout.find_repeats(records.starting_with(text), heading)
        return records.only(self.layout.is_data(records.lines, or_total=bool(self.filled_down)))

    def _tried(
        self, blocks: Iterator[bytes], types: Types
    ) -> Iterator[tuple[bytes, float, Piece | None]]:
        """Each block, the share that is read with it, and its rows if it proves to be regular."""
        jobs = ((block, self._decoder.progress) for block in terminated(blocks))
        yield *next(jobs), None
        yield from map_in_order(
            lambda job: (job[0], job[1], self._parser.parse_regular(job[0], types)),
            self._while_regular(jobs, types),
            ahead=_BLOCKS_AHEAD,
        )
        yield from ((*job, None) for job in jobs)

    def _while_regular(self, items: Iterator[Any], types: Types) -> Iterator[Any]:
        while self._parser.may_be_regular(types) and (item := next(items, None)):
            yield item

    def _tasks(self, types: Types, span: Span) -> Iterator[Callable[[], Piece]]:
        """For each block, what gives its rows of data, each checked for its number of fields."""
        spans, sizes = [WHOLE], [0]
        splitter, blocks = self._open(self._block_bytes, span)
        for block, progress, piece in self._tried(blocks, types):
            if spans[-1].start + SPAN_BYTES <= splitter.offset:
                spans[-1] = replace(spans[-1], stop=splitter.offset)
                spans.append(Span(splitter.offset, None, splitter.line))
                sizes.append(0)
            lines = splitter.line + np.arange(len(piece.lines) if piece else 0)
            if piece and not splitter.rest and self.layout.is_data(lines).all():
                splitter.skip(block, len(lines))
                sizes[-1] += len(lines)
                yield partial(replace, piece, lines=lines, progress=progress)
            else:
                records = splitter.cut(block)
                # In a file of one column, an empty line is how a gap is written.
                records = self._only_data(records.without_empty() if self._width > 1 else records)
                sizes[-1] += len(self._parser.checked(records))
                if records:
                    yield partial(self._parser.parse, records, progress, types)
            if splitter.line > self.layout.last_line:
                break
        else:
            splitter.finish()
        seekable = self._decoder.is_utf8 and not self._decoder.gzipped
        if span == WHOLE and seekable and not self.filled_down:
            self.spans = spans
            self.sizes.update(zip(spans, sizes, strict=True))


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
    # Decimal commas are no rival to a separator that every line has equally often.
    if len(candidates) == 2 and candidates[0] == "," and "," not in lines[0]:
        candidates = candidates[len({line.count(candidates[1]) for line in lines}) == 1 :]
    if len(candidates) < 2:
        return (candidates or [","])[0]
    from clevercsv import Detector

    # It examines each distinct cell, and numbers of one shape are alike to it.
    dialect = Detector().detect(re.sub("[0-9]", "1", sample), delimiters=candidates)
    return str((dialect and dialect.delimiter) or ",")
