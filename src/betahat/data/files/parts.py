"""The parts of a file: its pieces as blocks of cells, from the cache or read afresh."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.data.blocks import Block, rows_per_block
from betahat.data.cells.conversion import Conversion
from betahat.data.cells.series import as_text
from betahat.data.files.cache import Converted
from betahat.data.formats.datafile import WHOLE, DataFile, Piece, Span


@dataclass(frozen=True, eq=False, kw_only=True)
class FileBlock(Block):
    lines: NDArray[np.int64]
    origin: int
    """Which of the source's files holds it."""


def read_pieces(
    file: DataFile, names: Sequence[str], textual: frozenset[str], span: Span = WHOLE
) -> Iterator[Piece]:
    """The file's pieces, with the columns of `textual` as text whatever type they declare."""
    for piece in file.pieces(names, textual, span):
        for name in textual:
            piece.columns[name] = as_text(name, piece.columns[name])
        yield piece


@dataclass(frozen=True, eq=False)
class FilePart:
    """A span of one file. The cache is not pickled with it, so a worker reads the file itself."""

    file: DataFile
    span: Span
    conversions: Mapping[str, Conversion]
    as_text: frozenset[str]
    origin: int
    cached: Callable[[], Iterator[Converted]] | None = None
    in_memory: bool = False

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "cached": None, "in_memory": False}

    @property
    def size(self) -> int | None:
        return self.file.sizes.get(self.span)

    def blocks(self) -> Iterator[Block]:
        if not self.in_memory:
            self.file.input.check()
        step, start, done = rows_per_block(len(self.conversions)), 0, 0.0
        for lines, columns, marks, progress in (self.cached or self._read)():
            for first in range(0, len(lines), step):
                own = lines[first : first + step]
                cells = {name: cells[first : first + step] for name, cells in columns.items()}
                share = done + (progress - done) * (first + len(own)) / len(lines)
                yield FileBlock(
                    len(own),
                    cells,
                    start,
                    marks=marks,
                    progress=share,
                    lines=own,
                    origin=self.origin,
                )
                start, marks = start + len(own), Counter()
            done = progress

    def _read(self) -> Iterator[Converted]:
        for piece in read_pieces(self.file, list(self.conversions), self.as_text, self.span):
            cells = {
                name: conversion.cells(piece.columns[name], piece.marks)
                for name, conversion in self.conversions.items()
            }
            yield piece.lines, cells, piece.marks, piece.progress
