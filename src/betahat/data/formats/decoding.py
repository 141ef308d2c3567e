"""The bytes of a text file, gzipped or not, as blocks of UTF-8."""

import codecs
import re
from collections import deque
from collections.abc import Iterator
from io import BytesIO
from typing import IO

import numpy as np
from isal import igzip

from betahat.data.formats.datafile import WHOLE, Span
from betahat.data.formats.inputs import Input

GZIP = b"\x1f\x8b"
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp949", "cp1252", "cp932", "cp1250", "cp1251"),
)
_NOT_ASCII = re.compile(rb"[^\x01-\x7f]")
_WORDS = re.compile(rb"[^,;\t|\n0-9]+.?", re.DOTALL)
_LONGEST_LINE = 1 << 20
_STEP = 1 << 15


class Decoder:
    """Reads a text file. Its encoding is open until the first block that is not ASCII."""

    def __init__(self, input: Input, encoding: str | None) -> None:
        self.input = input
        self.encoding = encoding
        self.progress = 0.0
        with input.open() as file:
            self.gzipped = file.read(2) == GZIP

    @property
    def is_utf8(self) -> bool:
        return self.encoding in (None, "utf-8", "utf-8-sig")

    def blocks(self, size: int, span: Span = WHOLE) -> Iterator[bytes]:
        """Blocks of about `size` bytes. Only a plain file in UTF-8 can be read from its middle."""
        decoder = None
        for index, block in enumerate(self._raw(size, span)):
            # UTF-16 is full of NULs, where an export of fixed width leaves one here and there.
            is_wide = index == 0 and 50 * block.count(0, 0, _STEP) > min(len(block), _STEP)
            if self.encoding is None and (is_wide or np.frombuffer(block, np.uint8).max() > 0x7F):
                self.encoding = detected(block, self.input)
            if not self.is_utf8:
                decoder = decoder or codecs.getincrementaldecoder(str(self.encoding))()
                block = self._transcode(block, decoder)
            yield block
        if decoder:
            yield self._transcode(b"", decoder)

    def tail(self, size: int) -> bytes:
        """The whole lines in about the last `size` bytes. What is not text in them is replaced."""
        if self.gzipped:
            blocks = self._raw(1 << 22, WHOLE)
            first = next(blocks)
            data = first[:2] + b"".join(deque(blocks, 2) or [first])[-size:]
        else:
            with self.input.open() as file:
                data = file.read(2)
                file.seek(max(self.input.size - size, 0) & ~1)
                data += file.read()
        # The first two bytes may tell UTF-16's byte order.
        text = data.decode(self.encoding or "utf-8", errors="replace")
        return re.sub(r"^[^\r\n]*", "", text).encode()

    def _raw(self, size: int, span: Span) -> Iterator[bytes]:
        """So many bytes at a time, and the rest of their line."""
        stop = span.stop or self.input.size
        with self.input.open("gzip" if self.gzipped else None) as file:
            file.seek(span.start)
            for block in _unpacked(file, size) if self.gzipped else _plain(file, size, stop):
                self.input.check()
                self.progress = (file.tell() - span.start) / (stop - span.start)
                yield block

    def _transcode(self, block: bytes, decoder: codecs.IncrementalDecoder) -> bytes:
        # A little at a time into one buffer, as text takes several times the room of its bytes.
        steps, text = (block[i : i + _STEP] for i in range(0, len(block) or 1, _STEP)), BytesIO()
        try:
            text.writelines(decoder.decode(step, final=not step).encode() for step in steps)
        except UnicodeError:
            raise self.input.error("reading.wrong_encoding", encoding=self.encoding) from None
        return text.getvalue()


def detected(text: bytes, input: Input) -> str:
    import chardet

    # Each word once: chardet takes a column that repeats 남 and 여 for a one-byte encoding.
    sample = b"".join(filter(_NOT_ASCII.search, dict.fromkeys(_WORDS.findall(text))))
    encoding = chardet.detect(sample, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise input.error("reading.binary")
    return codecs.lookup(encoding).name


def _unpacked(file: IO[bytes], size: int) -> Iterator[bytes]:
    # Twice as fast as `gzip`, which matters as the file's end is looked at before it is read.
    stream: IO[bytes] = igzip.open(file)  # type: ignore[no-untyped-call]
    return iter(lambda: stream.read(size) + stream.readline(_LONGEST_LINE), b"")


def _plain(file: IO[bytes], size: int, stop: int) -> Iterator[bytes]:
    while (start := file.tell()) < stop:
        # Looking ahead for the line's end saves copying the block again.
        end = file.seek(min(start + size, stop))
        end += len(file.readline(min(_LONGEST_LINE, stop - end)))
        file.seek(start)
        yield file.read(end - start)
