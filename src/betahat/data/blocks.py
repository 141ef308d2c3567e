"""What every source of data gives to the layers above: typed columns, in blocks of rows."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from betahat.errors import Note
from betahat.messages import Text

if TYPE_CHECKING:
    import polars as pl

# How often each spelling of a gap (NA, -, ...) stood in each column, by (column, spelling).
GapMarks = Counter[tuple[str, str]]


class Kind(StrEnum):
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    TEXT = "text"


@dataclass(frozen=True)
class Derivation:
    """How a column is computed: names and expressions in order, of which its own is the last."""

    steps: tuple[tuple[str, str], ...]
    inputs: tuple["Column", ...]
    renamed: tuple[tuple[str, str], ...] = ()
    """What new rows call the inputs."""


class Step(NamedTuple):
    """From one period to the next. `unit` is `months`, `milliseconds`, or empty for a number."""

    length: int
    unit: str


@dataclass(frozen=True)
class Lag:
    """What a column such as `lag(x, 2)` is computed from."""

    inputs: tuple["Column", ...]
    unit: "Column | None"
    time: "Column"
    step: Step


@dataclass(frozen=True)
class Column:
    """How a column is read. A model keeps these, so that new data is read the same way."""

    name: str
    kind: Kind
    order: tuple[str, ...] = ()
    """The levels of a text column, where the data declares their order."""
    single_precision: bool = False
    unit: str | None = None
    """`hours`, `days` or `years`; `percent` where 40% is 40, and `fraction` where it is 0.4."""
    decimal: str | None = None
    dates: str | None = None
    """The order of day, month and year; `digits` for 202106 or 2021.06; `unpadded` for 2021.6."""
    century: int | None = None
    """The first of the hundred years in which two-digit years fall."""
    derivation: Derivation | None = None
    lag: Lag | None = None
    padded_to: int | None = None
    """The digits of codes such as 005930, whose zeros a spreadsheet drops when it saves them."""
    labelled: tuple[tuple[str, float | str], ...] = ()
    """Each value label with its code, whichever of the two is read."""
    non_answers: tuple[str, ...] = ()
    """The codes that the file declares missing, or whose labels make them gaps among numbers.

    They are gaps also in new rows that have no labels.
    """
    kept: tuple[str, ...] = ()
    """The non-answers that stay in its cells: all of a factor's, or those that a test names."""
    long_integers: bool = False
    """Whether its numbers are levels with more digits than a double holds."""
    only_words: bool = field(default=False, compare=False)
    """Whether it is text in which no number stood, so that one in new rows is an unknown code."""

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def numbered(self) -> dict[str, float]:
        """The code of each label, unless the codes are text."""
        return {label: code for label, code in self.labelled if not isinstance(code, str)}

    @property
    def codes(self) -> tuple[float | None, ...]:
        """The number behind each level, if the levels are labels; `None` for a non-answer."""
        answers = self.numbered | dict.fromkeys(self.unanswered)
        return () if answers.keys().isdisjoint(self.order) else tuple(map(answers.get, self.order))

    @property
    def unanswered(self) -> list[str]:
        """The labels of the non-answers."""
        gaps = set(map(float, self.non_answers))
        return [label for label, code in self.labelled if code in gaps]

    @property
    def omitted(self) -> list[str]:
        """The labels of the non-answers that are not `kept`."""
        kept = set(map(float, self.kept))
        return [label for label in self.unanswered if self.numbered[label] not in kept]

    @property
    def answers_only(self) -> bool:
        """Whether non-answers are gaps although the column is read as levels."""
        return self.kind is Kind.TEXT and bool(self.omitted)

    @property
    def compares_codes(self) -> bool:
        """Not if the label of the code 1 is 10: x == 10 then means the label."""
        numerals = ((int(label), code) for label, code in self.labelled if label.isdecimal())
        return bool(self.numbered) and all(number == code for number, code in numerals)


def underlying(columns: Iterable[Column], *, periods: bool = True) -> list[Column]:
    """The columns, with each lag's inputs in its place; `periods` adds its unit and time."""
    found: list[Column] = []
    for column in columns:
        if lag := column.lag:
            inputs = (*lag.inputs, *filter(None, (lag.unit, lag.time) if periods else ()))
            found += underlying(inputs, periods=periods)
        else:
            found.append(column)
    return found


@dataclass(frozen=True, eq=False)
class Codes:
    """Cells as positions in `labels`, with -1 for a gap. A label may have no cell."""

    codes: NDArray[np.signedinteger[Any]]
    labels: Sequence[str]

    def __getitem__(self, rows: Any) -> "Codes":
        return Codes(self.codes[rows], self.labels)


# Text is Codes. The other kinds are read-only vectors of any real or boolean type, with NaN for
# a gap: true is 1, and a date is the days since 1970-01-01 by its own wall clock.
Cells = NDArray[Any] | Codes


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive rows of some columns. `cells` may convert a column when it is first asked for."""

    size: int
    cells: Mapping[str, Cells]
    start: int = 0
    """The position of the first row, as `Source.place` counts."""
    marks: GapMarks = field(default_factory=Counter)
    progress: float | None = None
    """The share of its part that is read with this block, where that is known."""
    undefined: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)
    """The gaps of a derived column that stand for a value such as log(0)."""
    unmoved: Mapping[str, Cells] = field(default_factory=dict)
    """The cells before the step of a derivative. Comparisons take these, as a jump has no slope."""

    def at_rest(self) -> "Block":
        return Block(self.size, {**self.cells, **self.unmoved})


@dataclass(frozen=True, eq=False, kw_only=True)
class Excerpt(Block):
    """The `rows` of a `whole` block, which is kept without its cells to say where they stand."""

    whole: Block
    rows: NDArray[np.intp]

    @classmethod
    def of(cls, block: Block, rows: NDArray[np.intp]) -> Self:
        cells = {name: block.cells[name][rows] for name in block.cells}
        whole = replace(block, cells={})
        return cls(len(rows), cells, progress=block.progress, whole=whole, rows=rows)


class Part(Protocol):
    """Rows that one worker can read on its own. It can be pickled and read any number of times.

    A part that knows its number of rows has it in `size`, so that a cluster need not count them.
    """

    def blocks(self) -> Iterator[Block]: ...


def rows_per_block(width: int) -> int:
    """A block of about 64 MiB at most. It depends on the data alone, never on the machine."""
    return max(4096, min(1 << 17, 1 << ((1 << 23) // max(width, 1)).bit_length() - 1))


class Source(ABC):
    """A table, in memory or in files.

    Every pass sees the same rows. If the data has changed since the first pass, the source raises
    an error that names it.
    """

    name: str | None = None
    """What to call it in a report: the file's name, or `None` for a table in memory."""
    paths: tuple[Path, ...] = ()
    """The files behind it, which no output may replace."""
    is_subset = False
    """Whether it holds only some of the user's rows, such as one group's."""
    is_repeated = False
    """Whether a frequency has been applied to its rows."""
    frequency: str | None = None
    weights: str | None = None
    """The column that the data declares as its weight: a `frequency` if it holds counts."""
    definitions: Mapping[str, str] = {}
    """The expression of each derived column."""

    @property
    def innermost(self) -> "Source":
        """The table or file itself, without any `Wrapper`."""
        return self

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """The columns' names, in order, with Hangul composed."""

    @property
    def left_out(self) -> Mapping[str, Note]:
        """The columns that `.` does not stand for, such as an unnamed index, and why."""
        return {}

    @property
    def labels(self) -> Mapping[str, str]:
        """What the data says each column is, such as the question behind `q1`."""
        return {}

    def expect(self, names: Sequence[str], as_levels: Collection[str] = ()) -> None:
        """Learn of all the columns that a job will ask about, to examine them in one reading."""
        return

    @abstractmethod
    def column(self, name: str, *, as_levels: bool = False) -> Column:
        """The kind of a column, or a `DataError` where it is ambiguous or holds stray text.

        With `as_levels` its cells only name categories, so numbers mixed with text are text.
        """

    @abstractmethod
    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        """All rows in order, with these columns, each read as the kind that is asked for."""

    @abstractmethod
    def originals(self) -> Iterator["pl.DataFrame"]:
        """All columns of the same rows, as the user had them, in pieces of any length."""

    def notes(self, columns: Sequence[Column], marks: GapMarks) -> list[Note]:
        """What was decided in reading these columns; `marks` is the sum over their blocks."""
        return []

    def place(self, block: Block, row: int) -> Text:
        """Where a row of a part's block is, for an error message."""
        return Text("common.row", row=block.start + row + 1)

    def row_labels(self, positions: NDArray[np.intp]) -> list[Any]:
        """What the user calls these rows: their pandas index, or else their number from 1."""
        return [int(position) + 1 for position in positions]

    def row_index(self) -> tuple[Kind, Cells] | None:
        """The labels of all rows as a column, unless they are the numbers from 1."""
        return None

    def table(self, columns: Mapping[str, Any], rows: NDArray[np.intp] | None = None) -> Any:
        """Results in the caller's dataframe library, with NaN as its missing value.

        With `rows`, each row is about the data's row at that position, and keeps its pandas index.
        """
        return polars_table(columns)

    def series(self, name: str, values: NDArray[Any], rows: NDArray[np.intp]) -> Any:
        """One result per row at these positions, in the caller's dataframe library."""
        return self.table({name: values}, rows)[name]


class Wrapper(Source):
    """A source that is another one in all that it does not override."""

    def __init__(self, source: Source) -> None:
        self.source, self.name, self.paths = source, source.name, source.paths
        self.frequency, self.weights = source.frequency, source.weights
        self.is_subset, self.is_repeated = source.is_subset, source.is_repeated
        self.definitions = source.definitions

    @property
    def innermost(self) -> Source:
        return self.source.innermost

    @property
    def names(self) -> Sequence[str]:
        return self.source.names

    @property
    def left_out(self) -> Mapping[str, Note]:
        return self.source.left_out

    @property
    def labels(self) -> Mapping[str, str]:
        return self.source.labels

    def expect(self, names: Sequence[str], as_levels: Collection[str] = ()) -> None:
        self.source.expect(names, as_levels)

    def place(self, block: Block, row: int) -> Text:
        return self.source.place(block, row)

    def row_labels(self, positions: NDArray[np.intp]) -> list[Any]:
        return self.source.row_labels(positions)

    def row_index(self) -> tuple[Kind, Cells] | None:
        return self.source.row_index()

    def table(self, columns: Mapping[str, Any], rows: NDArray[np.intp] | None = None) -> Any:
        return self.source.table(columns, rows)

    def series(self, name: str, values: NDArray[Any], rows: NDArray[np.intp]) -> Any:
        return self.source.series(name, values, rows)


def polars_table(columns: Mapping[str, Any]) -> Any:
    import polars as pl

    return pl.DataFrame([pl.Series(k, cells, nan_to_null=True) for k, cells in columns.items()])
