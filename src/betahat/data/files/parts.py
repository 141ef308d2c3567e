"""The parts of a file: its pieces as blocks of cells, read afresh or kept from the survey."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.data.blocks import Block, Cells, GapMarks, rows_per_block
from betahat.data.cells.conversion import Conversion
from betahat.data.cells.series import as_text
from betahat.data.files.datafile import WHOLE, DataFile, Piece, Span


@dataclass(frozen=True, eq=False)
class FileBlock(Block):
    lines: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    origin: int = 0
    """Which of the source's files holds it."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Converted rows."""

    cells: Mapping[str, Cells]
    lines: NDArray[np.int64]
    marks: GapMarks
    progress: float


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
    """A span of one file. Pickled, it leaves what was kept behind and reads it again."""

    file: DataFile
    span: Span
    conversions: Mapping[str, Conversion]
    as_text: frozenset[str]
    origin: int
    label: str | None
    kept: Sequence[Rows] | None = None
    spooled: Iterable[Piece] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "kept": None, "spooled": None}

    @property
    def size(self) -> int | None:
        return self.file.sizes.get(self.span)

    def blocks(self) -> Iterator[Block]:
        step, start, done = rows_per_block(len(self.conversions)), 0, 0.0
        for rows in self._read() if self.kept is None else self.kept:
            for first in range(0, len(rows.lines), step):
                within = slice(first, first + step)
                lines = rows.lines[within]
                cells = {name: cells[within] for name, cells in rows.cells.items()}
                marks = Counter() if first else rows.marks.copy()
                share = done + (rows.progress - done) * (first + len(lines)) / len(rows.lines)
                yield FileBlock(
                    len(lines), cells, start, self.label, marks, share, lines, self.origin
                )
                start += len(lines)
            done = rows.progress

    def _read(self) -> Iterator[Rows]:
        self.file.input.check()
        names = list(self.conversions)
        for piece in self.spooled or read_pieces(self.file, names, self.as_text, self.span):
            cells = {
                name: conversion.cells(piece.columns[name], piece.marks)
                for name, conversion in self.conversions.items()
            }
            yield Rows(cells, piece.lines, piece.marks, piece.progress)
