"""A document as plain text for a terminal."""

import shutil
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from betahat.messages import Language
from betahat.messages.lines import display_width, wrap
from betahat.tables.document import Block, Code, Document, Facts, Heading, Notes, Paragraph, Table
from betahat.tables.typeset import TypesetTable, Typesetter, is_short, plain
from betahat.tables.wrapping import GAP, TablePart, fit, table_parts

_PROSE_WIDTH = 100
# With no terminal to ask: the usual width, and what a table may take before its rows break.
_UNKNOWN_WIDTHS = (80, 100)
_LEAST_NAME_WIDTH = 14
# A Korean Windows console has no code for these.
_CONSOLE = str.maketrans({"−": "-", "–": "-", "—": "-", "•": "*", "≈": "~", "\xa0": " "})


def to_text(document: Document, lang: Language = "en", width: int | None = None) -> str:
    """The document without its plots, no wider than `width`, by default the terminal's."""
    known = width or shutil.get_terminal_size((0, 0)).columns
    width, widest = (max(known, 20),) * 2 if known else _UNKNOWN_WIDTHS
    setter = Typesetter(document, lang)
    parts = [_underlined(setter.words(document.title), "=", width)] if document.title else []
    parts += [list(_block(block, setter, width, widest)) for block in document.blocks]
    text = "\n\n".join("\n".join(map(str.rstrip, lines)) for lines in parts if lines)
    return text if text.isascii() else plain(text).translate(_CONSOLE)


def _block(block: Block, setter: Typesetter, width: int, widest: int) -> Iterator[str]:
    match block:
        case Heading():
            yield from _underlined(setter.words(block.text), "-", width)
        case Paragraph():
            yield from _prose(setter.sentences(block.text), width)
        case Notes() if block.notes:
            if block.title:
                yield setter.words(block.title)
            for note in block.notes:
                yield from _hanging("- ", setter.words(note), min(width, _PROSE_WIDTH))
        case Facts():
            if block.title:
                yield setter.words(block.title)
            yield from _facts(setter.facts(block), min(width, _PROSE_WIDTH))
        case Table():
            if block.title:
                yield from _prose(" ".join(setter.caption(block)).strip(), width)
            grid = setter.grid(block)
            for index, part in enumerate(_fitted(grid, width, widest)):
                yield from [""] if index else []
                yield from _part(part)
            for footnote in grid.footnotes:
                yield from _prose(footnote, width)
        case Code():
            yield from ("  " + line for line in block.lines)


def _prose(text: str, width: int) -> list[str]:
    return wrap(text, min(width, _PROSE_WIDTH))


def _underlined(text: str, stroke: str, width: int) -> list[str]:
    lines = _prose(text, width)
    return [*lines, stroke * min(width, max(map(display_width, lines)))]


def _hanging(lead: str, text: str, width: int) -> list[str]:
    indent = display_width(lead)
    first, *rest = wrap(text, width - indent)
    return [lead + first, *(" " * indent + line for line in rest)]


def _facts(pairs: Sequence[tuple[str, str]], width: int) -> Iterator[str]:
    if not pairs:
        return
    half = (len(pairs) + 1) // 2
    if half < len(pairs) and all(is_short(value) for _, value in pairs):
        left, right = _fact_column(pairs[:half]), _fact_column(pairs[half:])
        if display_width(left[0] + right[0]) + 3 * GAP <= width:
            gutter = " " * (3 * GAP)
            yield from (a + gutter + b for a, b in zip_longest(left, right, fillvalue=""))
            return
    label_width = min(max(display_width(label) for label, _ in pairs), width // 2)
    for label, value in pairs:
        yield from _hanging(fit(label, label_width) + " " * GAP, value, width)


def _fact_column(pairs: Sequence[tuple[str, str]]) -> list[str]:
    width = max(display_width(label + value) for label, value in pairs) + 2 * GAP
    return [fit(label, width - display_width(value)) + value for label, value in pairs]


def _fitted(grid: TypesetTable, width: int, widest: int) -> list[TablePart]:
    unbroken = table_parts(grid, width, name_width=widest)
    if len(unbroken) == 1 and unbroken[0].width <= width:
        return unbroken
    return table_parts(grid, widest, _LEAST_NAME_WIDTH)


def _part(part: TablePart) -> Iterator[str]:
    grid, widths = part.grid, part.widths
    rule = "-" * part.width
    yield rule
    yield from _span_lines(part)
    headers = [wrap(header, size)[::-1] for header, size in zip(grid.headers, widths, strict=True)]
    yield from reversed(list(_lines(headers, widths, grid.numeric)))
    yield rule
    for row, entries in grid.rows:
        if row.rule:
            yield rule
        cells = [
            [entry.text + " " * len(entry.pad)] if entry.number else wrap(entry.text, size)
            for entry, size in zip(entries, widths, strict=True)
        ]
        if display_width(entries[0].text) > widths[0]:
            # A long name stands on a line of its own, above its numbers.
            yield from wrap(entries[0].text, part.width)
            cells[0] = [""]
        yield from _lines(cells, widths, grid.numeric)
    yield rule


def _span_lines(part: TablePart) -> Iterator[str]:
    cells, sizes = [], []
    for header, first, count in part.grid.span_row():
        size = part.span(first, count)
        lines = [" " * ((size - display_width(line)) // 2) + line for line in wrap(header, size)]
        cells.append(["-" * size, *lines[::-1]] if header else [])
        sizes.append(size)
    yield from reversed(list(_lines(cells, sizes, [False] * len(sizes))))


def _lines(cells: list[list[str]], sizes: Sequence[int], right: Sequence[bool]) -> Iterator[str]:
    for line in zip_longest(*cells, fillvalue=""):
        yield (" " * GAP).join(map(fit, line, sizes, right))
