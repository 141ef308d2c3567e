"""What every format of file gives: its columns' names, and its rows in pieces."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import GapMarks
from betahat.data.cells.notation import Surroundings
from betahat.data.files.inputs import Input
from betahat.data.options import Reading
from betahat.errors import Note
from betahat.messages import Text

_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|\.\.\.1|__index_level_\d+__")


@dataclass(frozen=True)
class Span:
    """A stretch of a file that can be read on its own, in the file's own measure."""

    start: int = 0
    stop: int | None = None
    line: int = 1
    """The number of its first line."""


WHOLE = Span()


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive rows of some columns, before any kind is known."""

    columns: dict[str, pl.Series]
    lines: NDArray[np.int64]
    """The number that the user sees beside each row."""
    progress: float = 1.0
    marks: GapMarks = field(default_factory=Counter)
    """The spellings of a gap that are null in a column given as numbers."""


class DataFile(ABC):
    """One table in one file. It pickles small, and reads its rows again wherever it arrives."""

    def __init__(self, input: Input, reading: Reading, format: str) -> None:
        self.input = input
        self.reading = reading
        self.format = format
        self.has_rows = True
        self.decimal = "."
        """The decimal mark of the text that its pieces give as numbers."""
        self.positions: dict[str, int] = {}
        self.repeated: dict[str, list[str]] = {}
        """Each name that several columns have, and the names that tell them apart."""
        self.left_out: dict[str, Note] = {}
        self.maybe_empty: set[str] = set()
        self.surroundings = Surroundings()
        self.spans = [WHOLE]
        """Complete only when the file has been read through, unless it declares its types."""
        self.sizes: dict[Span, int] = {}
        """The number of rows in each span, once it is known."""

    @abstractmethod
    def pieces(
        self, names: Sequence[str], as_text: Collection[str], span: Span = WHOLE
    ) -> Iterator[Piece]:
        """The rows. Where no type is declared, a column is text or, unless `as_text`, numbers."""

    def declared(self, name: str) -> pl.DataType | None:
        """The column's type, unless its kind must be found from its cells."""
        return None

    def originals(self) -> Iterator[Piece]:
        return self.pieces(list(self.positions), self.positions)

    def place(self, line: int) -> Text:
        return Text("common.row", row=line)

    def notes(self, names: Collection[str]) -> list[Note]:
        """What was decided in reading the file, or these columns of it."""
        return []

    def how_read(self) -> dict[str, Any]:
        return {"format": self.format}

    def name_columns(self, header: Sequence[str], empty: Collection[int] = ()) -> None:
        """Give every column a name of its own. One with neither name nor cells is no column."""
        typed = [unicodedata.normalize("NFC", " ".join(_lines(name))) for name in header]
        counts, taken = Counter(typed), set(typed)
        for position, name in enumerate(typed):
            if not name and position in empty:
                continue
            own = name
            if not name or counts[name] > 1:
                twins = self.repeated.setdefault(name, []) if name else []
                own = f"{name}_{len(twins) + 1}" if name else f"column_{position + 1}"
                while own in taken:
                    own += "_"
                taken.add(own)
                twins.append(own)
            if _INDEX.fullmatch(name) or not (name or self.positions):
                text = Text("reading.index_column", column=own)
                self.left_out[own] = Note("index_column", text, (own,))
            elif not name:
                text = Text("reading.unnamed_column", column=own)
                self.left_out[own] = Note("unnamed_column", text, (own,))
            elif position in empty:
                self.maybe_empty.add(own)
            self.positions[own] = position


def _lines(name: str) -> list[str]:
    """A name that was wrapped within its cell could not be typed in a formula."""
    lines = name.replace("\xa0", " ").replace("\ufeff", "").replace("\u200b", "").splitlines()
    return [line.strip() for line in lines if line.strip()]
