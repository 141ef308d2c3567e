"""A document's values as strings in one language: the step that every format shares."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, zip_longest
from typing import Any, TypeVar

from betahat.errors import Note, require_choice
from betahat.lazy import cached_property
from betahat.messages import LANGUAGES, Language, Text
from betahat.messages.lines import display_width, harmless
from betahat.tables.document import (
    Cell,
    Document,
    Facts,
    Picture,
    Row,
    Sentences,
    Symbol,
    Table,
    TableColumn,
    Words,
)
from betahat.tables.numbers import Number, format_number, is_tiny, shared_places

T = TypeVar("T")

# Unicode keeps these two for a program's own use. They enclose italics in a typeset string.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_ITALICS = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}")
_AFTER_UNITS = re.compile(r"(?<=\d)(?![\d,]).*|\..*")


def runs(text: str) -> Iterator[tuple[str, bool]]:
    """The stretches of a typeset string, each with whether it is in italics."""
    for index, stretch in enumerate(_ITALICS.split(text)):
        if stretch:
            yield stretch, index % 2 == 1


def plain(text: str) -> str:
    return text if text.isascii() else _ITALICS.sub(r"\1", text)


@dataclass(frozen=True, slots=True)
class TypesetCell:
    """A typeset cell. Set flush right with room for `pad` after it, its units line up."""

    text: str
    number: Number | None = None
    pad: str = ""


@dataclass(frozen=True)
class TypesetTable:
    """A typeset table. `over` is each column's spanning header, or empty."""

    columns: Sequence[TableColumn]
    headers: Sequence[str]
    over: Sequence[str]
    numeric: Sequence[bool]
    rows: Sequence[tuple[Row, Sequence[TypesetCell]]]
    footnotes: Sequence[str]

    @cached_property
    def spans(self) -> list[tuple[str, int, int]]:
        """Each spanning header, its first column and its number of columns."""
        return [span for span in self.span_row() if span[0]]

    def span_row(self) -> list[tuple[str, int, int]]:
        """The spans with the gaps between them, or nothing if the table has none."""
        row, first = [], 0
        for header, members in groupby(self.over):
            size = len(list(members))
            row.append((header, first, size))
            first += size
        return row if any(self.over) else []

    def only(self, columns: Sequence[int]) -> "TypesetTable":
        """These columns, without the rows that have all their entries in the others."""

        def pick(values: Sequence[T]) -> list[T]:
            return [values[i] for i in columns]

        def is_filled(entries: Sequence[TypesetCell]) -> bool:
            return any(entry.text for entry in entries[1:])

        rows = [
            (row, pick(entries))
            for row, entries in self.rows
            if row.rule or is_filled(pick(entries)) or not is_filled(entries)
        ]
        headers, over, numeric = pick(self.headers), pick(self.over), pick(self.numeric)
        return TypesetTable(pick(self.columns), headers, over, numeric, rows, self.footnotes)

    @cached_property
    def column_widths(self) -> list[int]:
        """The longest entry of each column, in terminal cells."""
        return [
            max((display_width(row[i].text + row[i].pad) for _, row in self.rows), default=0)
            for i in range(len(self.columns))
        ]


class Typesetter:
    """Words and numbers for one pass over one document, whose tables it numbers."""

    def __init__(self, document: Document, language: Language) -> None:
        require_choice("lang", language, LANGUAGES)
        self.language = language
        self.style = document.style
        self.digits = document.digits
        # Hangul has no italics.
        self.italic_captions = document.style == "apa" and language == "en"
        self._numbers = Counter[str]()

    def words(self, cell: Cell | Note) -> str:
        match cell:
            case None:
                return ""
            case Number():
                return self._number(cell)
            case Symbol():
                letters = self.words(cell.letters)
                return f"{_OPEN}{letters}{_CLOSE}" if letters.isascii() else letters
            case Note():
                return self.words(cell.text)
            case Text():
                return harmless(self._filled(cell.unquoted()).render(self.language))
        return harmless(str(cell))

    def sentences(self, text: Sentences) -> str:
        return " ".join(map(self.words, [text] if isinstance(text, Words) else text))

    def caption(self, block: Table | Picture) -> tuple[str, str]:
        """The number and the title. Only the styles for papers number their tables and figures."""
        title = block.title if isinstance(block, Table) else block.caption
        if title is None or self.style == "summary":
            return "", self.words(title)
        key = "report.table_number" if isinstance(block, Table) else "report.figure_number"
        self._numbers[key] += 1
        return self.words(Text(key, number=self._numbers[key])), self.words(title)

    def grid(self, table: Table) -> TypesetTable:
        columns = [c if isinstance(c, TableColumn) else TableColumn(c) for c in table.columns]
        rows = [row if isinstance(row, Row) else Row(row) for row in table.rows]
        cells = [
            [row.cells[i] if i < len(row.cells) else None for row in rows]
            for i in range(len(columns))
        ]
        if self.style != "summary":
            cells = self._evenly_rounded(columns, cells)
        by_column = [self._aligned(column) for column in cells]
        return TypesetTable(
            columns=columns,
            headers=[self.words(column.header) for column in columns],
            over=[self.words(column.span) for column in columns],
            numeric=[_is_numeric(entries) for entries in by_column],
            rows=list(zip(rows, zip(*by_column, strict=True), strict=True)),
            footnotes=[self.sentences(footnote) for footnote in table.footnotes],
        )

    def facts(self, block: Facts) -> list[tuple[str, str]]:
        return [(self.words(fact.label), self.words(fact.value)) for fact in block.facts]

    def paired(self, block: Facts) -> TypesetTable:
        """Facts as a table without headers, two to a row if their values are short."""
        pairs = [[TypesetCell(self.words(f.label)), *self._aligned([f.value])] for f in block.facts]
        numeric = [False, False]
        if pairs and all(is_short(value.text) for _, value in pairs):
            half = (len(pairs) + 1) // 2
            halves = zip_longest(pairs[:half], pairs[half:], fillvalue=[TypesetCell("")] * 2)
            pairs = [[*left, TypesetCell(""), *right] for left, right in halves]
            numeric = [False, True, False, False, True]
        blank = [""] * len(numeric)
        rows = [(Row(()), entries) for entries in pairs]
        return TypesetTable([TableColumn("")] * len(numeric), blank, blank, numeric, rows, ())

    def _evenly_rounded(
        self, columns: Sequence[TableColumn], cells: list[list[Cell]]
    ) -> list[list[Cell]]:
        """One number of decimals for all estimates, and for the statistics that stand beneath them.

        It shows every standard error, a ratio's step and the largest estimate of each row. Any
        other may be near zero by chance, which says nothing about the table's scale.
        """
        rows = list(zip(*cells, strict=True))
        errors = [
            [_size(cell) for c, cell in zip(columns, row, strict=True) if _is_error(c, cell)]
            for row in rows
        ]
        sizes = [
            [*own, max(map(_size, row)), *(cell.step for cell in row if isinstance(cell, Number))]
            for own, row in zip(errors, rows, strict=True)
        ]
        # An income has exponents in its row, with the errors beneath it, but a ratio near 1.
        beneath = [[] if own else below for own, below in pairwise([*errors, []])]
        tiny = [any(map(is_tiny, a + b)) for a, b in zip(sizes, beneath, strict=True)]
        usual = [size for own, t in zip(sizes, tiny, strict=True) if not t for size in own]
        places = shared_places(usual, self.style, self.digits)
        return [
            [
                replace(cell, places=places)
                if isinstance(cell, Number) and not (is_apart and 0 < _size(cell) < 0.1)
                else cell
                for cell, is_apart in zip(own, tiny, strict=True)
            ]
            if any(map(_is_estimate, own))
            else own
            for own in cells
        ]

    def _aligned(self, cells: Sequence[Cell]) -> list[TypesetCell]:
        texts = [self.words(cell) for cell in cells]
        numbers = [cell if isinstance(cell, Number) else None for cell in cells]
        tails = [_tail(text, number) for text, number in zip(texts, numbers, strict=True)]
        # Among exponents, p-values are read by their ends.
        if any(n and n.kind == "p_value" and "e" in t for t, n in zip(texts, numbers, strict=True)):
            tails = [
                None if n and n.kind == "p_value" else t
                for t, n in zip(tails, numbers, strict=True)
            ]
        longest = max((tail for tail in tails if tail is not None), key=len, default="")
        return [
            TypesetCell(text, number, "" if tail is None else longest[len(tail) :])
            for text, number, tail in zip(texts, numbers, tails, strict=True)
        ]

    def _number(self, number: Number) -> str:
        shown = format_number(number, self.style, self.digits)
        if not number.exists:
            return shown
        if number.kind in ("p_clause", "threshold"):
            return self.words(Symbol("p")) + shown.removeprefix("p")
        return (f"({shown})" if number.parenthesized else shown) + "*" * number.stars

    def _filled(self, value: Any) -> Any:
        # A subclass, such as a message from a model file, comes ready made.
        if type(value) is Text:
            return Text(value.key, **{k: self._filled(v) for k, v in value.values.items()})
        if isinstance(value, list | tuple):
            return [self._filled(item) for item in value]
        return self.words(value) if isinstance(value, Number | Symbol) else value


def is_short(text: str) -> bool:
    """Whether the text can stand flush right among numbers."""
    return display_width(text) <= 20


def _is_estimate(cell: Cell) -> bool:
    return isinstance(cell, Number) and cell.kind in ("estimate", "margin")


def _is_error(column: TableColumn, cell: Cell) -> bool:
    return isinstance(cell, Number) and (cell.parenthesized or "std_error" in (column.key or ""))


def _size(cell: Cell) -> float:
    value = cell.value if isinstance(cell, Number) and _is_estimate(cell) else None
    return abs(value) if value and math.isfinite(value) else 0.0


def _is_numeric(entries: Sequence[TypesetCell]) -> bool:
    return any(e.number for e in entries) and all(e.number or is_short(e.text) for e in entries)


def _tail(text: str, number: Number | None) -> str | None:
    """What follows the units digit, where the entry lines up on it."""
    # A number with an exponent stands flush right, or it would widen the column.
    if number is None or not number.exists or "e" in text:
        return None
    found = _AFTER_UNITS.search(text)
    return found[0] if found else ""
