"""A document as plain values. It has no language and no format until it is shown."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING

from betahat.errors import Note
from betahat.messages import Text
from betahat.messages.lines import harmless
from betahat.tables.numbers import Number, Style

if TYPE_CHECKING:
    from betahat.plots import Figure


@dataclass(frozen=True)
class Symbol:
    """A statistical symbol such as t or SE, set in italics where the format has them."""

    letters: str | Text

    def __str__(self) -> str:
        return str(self.letters)


# A `str` is the user's own text. A `Text` may hold numbers and symbols among its values.
Words = str | Text | Symbol
Cell = Words | Number | None
# Several are joined by spaces.
Sentences = Words | Sequence[Words]


@dataclass(frozen=True)
class TableColumn:
    """Neighbours with an equal `span` stand under one header. `help` becomes a tooltip.

    A `key`, here and in the other parts, is a stable name by which a web page finds the part.
    """

    header: Words
    _: KW_ONLY
    span: Words | None = None
    help: Text | None = None
    key: str | None = None


def headed(entry: str, *, span: Words | None = None, key: str | None = None) -> TableColumn:
    """The column under an entry of the catalogue, whose last name is by default its key."""
    return TableColumn(Text(entry), span=span, key=key or entry.partition(".")[2])


def explained(entry: str, *, span: Words | None = None, key: str | None = None) -> TableColumn:
    """The same with the entry `help_<name>` as its tooltip."""
    return replace(headed(entry, span=span, key=key), help=Text(entry.replace(".", ".help_")))


TERM = headed("summary.term")


@dataclass(frozen=True)
class Row:
    """`term` and `coefficient` are what the row is about; `rule` draws a line above it."""

    cells: Sequence[Cell]
    _: KW_ONLY
    term: str | None = None
    coefficient: str | None = None
    emphasis: bool = False
    rule: bool = False


@dataclass(frozen=True)
class Table:
    """A plain column needs only its header, and a plain row only its cells."""

    columns: Sequence[TableColumn | Words]
    rows: Sequence[Row | Sequence[Cell]]
    _: KW_ONLY
    title: Words | None = None
    footnotes: Sequence[Sentences] = ()
    key: str | None = None


@dataclass(frozen=True)
class Fact:
    label: Words
    value: Cell
    help: Text | None = None
    key: str | None = None


@dataclass(frozen=True)
class Facts:
    """Labelled values, set in two columns where there is room."""

    facts: Sequence[Fact]
    _: KW_ONLY
    title: Words | None = None
    key: str | None = None

    def as_table(self) -> Table:
        columns = [Text("report.item"), Text("report.value")]
        return Table(columns, [(fact.label, fact.value) for fact in self.facts], title=self.title)


@dataclass(frozen=True)
class Heading:
    text: Words
    _: KW_ONLY
    new_page: bool = False


@dataclass(frozen=True)
class Paragraph:
    """`aside` is small print. A web page, which is skimmed, shows `listed` sentences as a list."""

    text: Sentences
    _: KW_ONLY
    aside: bool = False
    listed: bool = False


@dataclass(frozen=True)
class Notes:
    """A list under its title, or nothing at all if it is empty."""

    notes: Sequence[Note | Words]
    _: KW_ONLY
    title: Words | None = Text("report.notes")  # noqa: RUF009


@dataclass(frozen=True)
class Code:
    """A command or formula that can be copied, so its lines are never broken."""

    text: str

    @property
    def lines(self) -> list[str]:
        return [harmless(line) for line in self.text.split("\n")]


@dataclass(frozen=True)
class Picture:
    """`figure` is called only by the formats that show plots."""

    figure: Callable[[], "Figure"]
    caption: Words


Block = Heading | Paragraph | Notes | Facts | Table | Code | Picture


@dataclass(frozen=True)
class Document:
    """`style` sets how numbers and captions look; `digits` overrides its decimal places."""

    title: Words | None
    blocks: Sequence[Block]
    _: KW_ONLY
    style: Style = "summary"
    digits: int | None = None
    bare: bool = False
    """Whether LaTeX gets the main table's `tabular` alone."""
