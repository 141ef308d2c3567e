"""The bytes of a text file, gzipped or not, as blocks of UTF-8."""

import codecs
import gzip
import re
from collections import deque
from collections.abc import Iterator
from typing import IO, cast

import numpy as np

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


class Decoder:
    """Reads a text file. Its encoding is open until the first block that is not ASCII."""

    def __init__(self, input: Input, encoding: str | None) -> None:
        self.input = input
        self.encoding = encoding
        self.gzipped = False
        self.progress = 0.0

    @property
    def is_utf8(self) -> bool:
        return self.encoding in (None, "utf-8", "utf-8-sig")

    def blocks(self, size: int, span: Span = WHOLE) -> Iterator[bytes]:
        """Blocks of about `size` bytes. Only a plain file in UTF-8 can be read from its middle."""
        decoder = None
        for index, block in enumerate(self._raw(size, span)):
            if self.encoding is None and (
                _highest(block) > 0x7F or (index == 0 and b"\0" in block)
            ):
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
        with self.input.open() as file:
            self.gzipped = file.read(2) == GZIP
            file.seek(span.start)
            stream = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if self.gzipped else file
            stop = span.stop or self.input.size
            while block := self._read(
                stream, size if self.gzipped else min(size, stop - file.tell()), stop
            ):
                self.input.check()
                self.progress = (file.tell() - span.start) / (stop - span.start)
                yield block

    def _read(self, stream: IO[bytes], size: int, stop: int) -> bytes:
        """So many bytes and the rest of their line. Looking ahead saves copying them again."""
        if self.gzipped:
            return stream.read(size) + stream.readline(_LONGEST_LINE)
        start = stream.tell()
        stream.seek(start + size)
        size += len(stream.readline(min(_LONGEST_LINE, stop - start - size)))
        stream.seek(start)
        return stream.read(size)

    def _transcode(self, block: bytes, decoder: codecs.IncrementalDecoder) -> bytes:
        try:
            return decoder.decode(block, final=not block).encode()
        except UnicodeError:
            raise self.input.error("reading.wrong_encoding", encoding=self.encoding) from None


def detected(text: bytes, input: Input) -> str:
    import chardet

    # Each word once: chardet takes a column that repeats 남 and 여 for a one-byte encoding.
    sample = b"".join(filter(_NOT_ASCII.search, dict.fromkeys(_WORDS.findall(text))))
    encoding = chardet.detect(sample, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise input.error("reading.binary")
    return codecs.lookup(encoding).name


def _highest(block: bytes) -> int:
    """Three times as fast as `bytes.isascii`."""
    return int(np.frombuffer(block, np.uint8).max())
