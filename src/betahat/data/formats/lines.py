"""Delimited text cut into whole records, with the line and the number of fields of each.

Polars pads a short row and, when it reads only some columns, lets a long one pass. So the fields
are counted here, on one bit per byte, which costs a small share of parsing them.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from betahat.data.formats.inputs import Input
from betahat.data.table.rows import FIGURE, RawRow

LONGEST_RECORD = 32 << 20
_CACHED_BYTES = 1 << 19
_LF, _CR = b"\n\r"
_Bits = NDArray[np.uint64]


class Dialect(NamedTuple):
    separator: str
    quote: str | None = '"'
    trusted: bool = False
    """Whether the user named the quote, so that no use of it is in doubt."""

    def occurs_in(self, data: bytes) -> bool:
        return self.quote is not None and self.quote.encode() in data


@dataclass(frozen=True, eq=False)
class Records:
    """Whole records in UTF-8, quoted in the strict way."""

    data: bytes
    dialect: Dialect
    ends: NDArray[np.int64]
    fields: NDArray[np.int64]
    lines: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.ends)

    def rows(self, start: int, stop: int) -> list[RawRow]:
        texts = (
            self.text(index).decode(errors="replace") for index in range(len(self))[start:stop]
        )
        return [
            RawRow(line, list(map(str.strip, self._split(text))))
            for line, text in zip(self.lines[start:stop].tolist(), texts, strict=True)
        ]

    def _split(self, text: str) -> list[str]:
        separator, quote, _ = self.dialect
        if not quote or quote not in text or len(text) > csv.field_size_limit():
            return text.split(separator)
        return next(csv.reader([text], delimiter=separator, quotechar=quote))

    def text(self, index: int) -> bytes:
        return self.data[self.ends[index - 1] if index else 0 : self.ends[index]]

    def starting_with(self, text: bytes) -> Iterator[RawRow]:
        """All records that start so, even after a pasted file's BOM, and a few that do not."""
        octets, starts = np.frombuffer(self.data, np.uint8), np.append(0, self.ends[:-1])
        first = octets.take(starts, mode="clip") if len(self) else octets
        for wanted in (text, codecs.BOM_UTF8 + text) if text else ():
            found = np.flatnonzero(first == wanted[0])
            for step, octet in enumerate(wanted[1:200], 1):
                if len(found) < 4:
                    break
                found = found[octets.take(starts[found] + step, mode="clip") == octet]
            for index in found.tolist():
                yield from self.rows(index, index + 1)

    def swallowing(self, next_line: int) -> int | None:
        """The line of a record whose quotes enclose further lines that look like rows."""
        heights = np.diff(self.lines, append=next_line)
        tall = np.flatnonzero((heights > 1) & (self.fields > 1))
        if len(tall):
            # Only a record with the separators of two rows can hold two.
            separators = _bits(np.frombuffer(self.data, np.uint8), ord(self.dialect.separator))
            counts = np.diff(_count_before(separators, self.ends - 1), prepend=0)
            tall = tall[counts[tall] >= 2 * (self.fields[tall] - 1)]
        for index in tall.tolist():
            text, width = self.text(index).decode(errors="replace"), self.fields[index]
            first, *others = (line.split(self.dialect.separator) for line in text.splitlines())
            figures = [p for p, cell in enumerate(first[:width]) if FIGURE.fullmatch(cell)]
            like = sum(
                len(cells) >= width and any(FIGURE.fullmatch(cells[p]) for p in figures)
                if figures
                else len(cells) == len(first) == width and len(others) > 2
                for cells in others
            )
            if len(first) >= width and 2 * like > len(others):
                return int(self.lines[index])
        return None

    def only(self, kept: NDArray[np.bool_]) -> "Records":
        if kept.all():
            return self
        bounds = np.append(0, self.ends)
        runs = bounds[np.flatnonzero(np.diff(kept, prepend=False, append=False))].reshape(-1, 2)
        view = memoryview(self.data)
        data = b"".join(view[a:b] for a, b in runs.tolist())
        ends = np.cumsum(np.diff(bounds)[kept])
        return replace(self, data=data, ends=ends, fields=self.fields[kept], lines=self.lines[kept])

    def without_empty(self) -> "Records":
        filler = b' \t\r\n"' + self.dialect.separator.encode()
        octets, is_filler = np.frombuffer(self.data, np.uint8), np.zeros(256, np.bool_)
        is_filler[list(filler)] = True
        starts = np.append(0, self.ends)[:-1]
        doubtful = np.flatnonzero(is_filler.take(octets.take(starts)))
        # A few bytes clear nearly every record, and only the others are looked at in full.
        for step in range(1, 4):
            at = np.minimum(starts[doubtful] + step, self.ends[doubtful] - 1)
            doubtful = doubtful[is_filler[octets[at]]]
        content = re.compile(b"[^" + re.escape(filler) + b"]").search
        kept = np.ones(len(self), np.bool_)
        bounds = zip(starts[doubtful].tolist(), self.ends[doubtful].tolist(), strict=True)
        kept[doubtful] = [content(self.data, a, b) is not None for a, b in bounds]
        return self.only(kept)


@dataclass
class Splitter:
    """Cuts consecutive blocks of UTF-8 into records, and knows where the next record begins."""

    dialect: Dialect
    input: Input
    offset: int = 0
    line: int = 1
    rest: bytes = b""
    """The start of a record that the last block left open."""

    def records(self, blocks: Iterable[bytes]) -> Iterator[Records]:
        yield from filter(len, map(self.cut, terminated(blocks)))
        self.finish()

    def cut(self, block: bytes) -> Records:
        """The records that end in this block."""
        data = _unix_lines(self.rest + block)
        records, used, lines = _cut(data, self.dialect, self.line)
        self.rest, self.offset, self.line = data[used:], self.offset + used, self.line + lines
        is_doubtful = len(records) < lines and not self.dialect.trusted
        if is_doubtful and (stray := records.swallowing(self.line)):
            raise self.input.error("layout.stray_quote", line=stray)
        if len(self.rest) > LONGEST_RECORD:
            key = "layout.open_quote" if self.dialect.occurs_in(self.rest) else "reading.long_line"
            raise self.input.error(key, line=self.line)
        return records

    def skip(self, block: bytes, lines: int) -> None:
        """Pass over a block of so many whole lines."""
        self.offset, self.line = self.offset + len(block), self.line + lines

    def finish(self) -> None:
        if self.rest:
            raise self.input.error("layout.open_quote", line=self.line)


def terminated(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The blocks, with a line end after the last and none of them ending within one."""
    previous = b""
    for block in filter(None, blocks):
        if previous.endswith(b"\r") and block.startswith(b"\n"):
            previous, block = previous + b"\n", block[1:]
        if previous and block:
            yield previous
        previous = block or previous
    # DOS programs close a file with Ctrl-Z.
    previous = previous.removesuffix(b"\x1a")
    yield previous if previous.endswith(b"\n") else previous + b"\n"


def _unix_lines(data: bytes) -> bytes:
    """A carriage return without its line feed becomes one, so that offsets stay the same."""
    if b"\r" not in data:
        return data
    octets = np.frombuffer(data, np.uint8)
    returns = _positions(_bits(octets, _CR))
    lone = returns[octets[np.minimum(returns + 1, len(data) - 1)] != _LF]
    if not len(lone):
        return data
    octets = octets.copy()
    octets[lone] = _LF
    return octets.tobytes()


def _cut(
    data: bytes, dialect: Dialect, line: int, strict: bool = False
) -> tuple[Records, int, int]:
    """The whole records at the start of the data, and the bytes and lines that they take."""
    octets = np.frombuffer(data, np.uint8)
    line_feeds, separators = _bits(octets, _LF), _bits(octets, ord(dialect.separator))
    breaks = ends = _positions(line_feeds)
    if dialect.occurs_in(data):
        quotes = _bits(octets, ord(str(dialect.quote)))
        inside = _running_parity(quotes)
        edges = quotes | separators | line_feeds | _bits(octets, _CR)
        if not strict and _has_loose_quote(quotes, inside, edges, len(data)):
            requoted, used = _requoted(data, dialect)
            records, _, lines = _cut(requoted, dialect, line, strict=True)
            return records, used, lines
        separators &= ~inside
        ends = breaks[(inside[breaks >> 6] >> (breaks & 63).astype(np.uint64)) & 1 == 0]
    if not len(ends):
        return Records(b"", dialect, ends, ends, ends), 0, 0
    fields = np.diff(_count_before(separators, ends), prepend=0) + 1
    passed = np.arange(len(ends)) if len(ends) == len(breaks) else np.searchsorted(breaks, ends)
    lines = line + np.append(0, passed[:-1] + 1)
    used = int(ends[-1]) + 1
    return Records(data[:used], dialect, ends + 1, fields, lines), used, int(passed[-1]) + 1


def _bits(octets: NDArray[np.uint8], value: int) -> _Bits:
    packed = np.zeros((len(octets) // 64 + 1) * 8, np.uint8)
    for start in range(0, len(octets), _CACHED_BYTES):
        some = np.packbits(octets[start : start + _CACHED_BYTES] == value, bitorder="little")
        packed[start // 8 : start // 8 + len(some)] = some
    return packed.view("<u8")


def _positions(bits: _Bits) -> NDArray[np.int64]:
    words = np.flatnonzero(bits != 0)
    # Leaving out the empty words pays only where they are many.
    dense = 2 * len(words) > len(bits)
    packed = (bits if dense else bits[words]).view(np.uint8)
    within = np.unpackbits(packed, bitorder="little").view(np.bool_).nonzero()[0]
    positions: NDArray[np.int64] = within if dense else words[within >> 6] << 6 | within & 63
    return positions


def _count_before(bits: _Bits, positions: NDArray[np.int64]) -> NDArray[np.int64]:
    words, shifts = positions >> 6, (positions & 63).astype(np.uint64)
    through_word: NDArray[np.int64] = np.cumsum(np.bitwise_count(bits), dtype=np.int64)[words]
    through_word -= np.bitwise_count(bits[words] >> shifts)
    return through_word


def _running_parity(bits: _Bits) -> _Bits:
    """Set from each opening quote up to, but not at, its closing one."""
    parity = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        parity ^= parity << np.uint64(shift)
    odd_before = np.bitwise_xor.accumulate(parity >> np.uint64(63))[:-1]
    parity[1:] ^= -odd_before
    return parity


def _has_loose_quote(quotes: _Bits, inside: _Bits, edges: _Bits, size: int) -> bool:
    """Whether a quote opens or closes in the middle of a field, as in `5" pipe` or `a, "b"`."""
    one, last = np.uint64(1), np.uint64(63)
    edges[size >> 6] |= one << np.uint64(size & 63)
    after_edge = edges << one | np.append(one, edges[:-1] >> last)
    before_edge = edges >> one | np.append(edges[1:] << last, np.uint64(0))
    return bool((quotes & ((inside & ~after_edge) | (~inside & ~before_edge))).any())


def _requoted(data: bytes, dialect: Dialect) -> tuple[bytes, int]:
    """The whole records as a lenient reader takes them, quoted strictly, and the bytes taken."""
    lines = data[: data.rfind(b"\n") + 1].splitlines(keepends=True)
    # A record that is still open swallows the extra line, and is left for the next block.
    texts = [*(line.decode("latin-1") for line in lines), "\n"]
    separator, quote, _ = dialect
    reader = csv.reader(
        texts, delimiter=separator, quotechar=quote, skipinitialspace=separator != " "
    )
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, quotechar=quote)
    taken = 0
    with suppress(csv.Error):
        for row in reader:
            if reader.line_num <= len(lines):
                writer.writerow(row)
                taken = reader.line_num
    return out.getvalue().encode("latin-1"), sum(map(len, lines[:taken]))
