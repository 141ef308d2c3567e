"""A document as plain text for a terminal."""

import shutil
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from betahat.messages import Language
from betahat.tables.model import Block, Code, Document, Facts, Heading, Notes, Paragraph, Table
from betahat.tables.typeset import Grid, Typesetter, display_width, harmless, plain
from betahat.tables.wrapping import share, wrap

_GAP = 2
_PROSE_WIDTH = 100
_LEAST_NAME_WIDTH = 14
# A Korean Windows console has no code for these.
_CONSOLE = str.maketrans({"−": "-", "–": "-", "—": "-", "•": "*", "≈": "~", "\xa0": " "})


def to_text(document: Document, lang: Language = "en", width: int | None = None) -> str:
    """The document without its plots, no wider than `width`, by default the terminal's."""
    width = max(width or shutil.get_terminal_size().columns, 20)
    setter = Typesetter(document, lang)
    parts = [_underlined(setter.words(document.title), "=", width)] if document.title else []
    parts += [list(_block(block, setter, width)) for block in document.blocks]
    text = "\n\n".join("\n".join(map(str.rstrip, lines)) for lines in parts if lines)
    return text if text.isascii() else plain(text).translate(_CONSOLE)


def _block(block: Block, setter: Typesetter, width: int) -> Iterator[str]:
    match block:
        case Heading():
            yield from _underlined(setter.words(block.text), "-", width)
        case Paragraph():
            yield from _prose(setter.paragraph(block), width)
        case Notes() if block.notes:
            if block.title:
                yield setter.words(block.title)
            for note in block.notes:
                yield from _hanging("- ", setter.words(note), min(width, _PROSE_WIDTH))
        case Facts():
            if block.title:
                yield setter.words(block.title)
            pairs = [(setter.words(f.label), setter.words(f.value)) for f in block.facts]
            yield from _facts(pairs, min(width, _PROSE_WIDTH))
        case Table():
            if block.title:
                yield from _prose(" ".join(setter.table_caption(block.title)).strip(), width)
            grid = setter.grid(block)
            yield from _table(grid, width)
            for footnote in grid.footnotes:
                yield from _prose(footnote, width)
        case Code():
            yield from ("  " + harmless(line) for line in block.text.split("\n"))


def _prose(text: str, width: int) -> list[str]:
    return wrap(text, min(width, _PROSE_WIDTH), display_width)


def _underlined(text: str, stroke: str, width: int) -> list[str]:
    lines = _prose(text, width)
    return [*lines, stroke * min(width, max(map(display_width, lines)))]


def _hanging(lead: str, text: str, width: int) -> list[str]:
    indent = display_width(lead)
    first, *rest = wrap(text, width - indent, display_width)
    return [lead + first, *(" " * indent + line for line in rest)]


def _fit(text: str, width: int, right: bool = False) -> str:
    room = " " * (width - display_width(text))
    return room + text if right else text + room


def _facts(pairs: Sequence[tuple[str, str]], width: int) -> Iterator[str]:
    if not pairs:
        return
    half = (len(pairs) + 1) // 2
    if half < len(pairs) and all(display_width(value) <= 16 for _, value in pairs):
        left, right = _fact_column(pairs[:half]), _fact_column(pairs[half:])
        if display_width(left[0] + right[0]) + 3 * _GAP <= width:
            gutter = " " * (3 * _GAP)
            yield from (a + gutter + b for a, b in zip_longest(left, right, fillvalue=""))
            return
    label_width = min(max(display_width(label) for label, _ in pairs), width // 2)
    for label, value in pairs:
        yield from _hanging(_fit(label, label_width) + " " * _GAP, value, width)


def _fact_column(pairs: Sequence[tuple[str, str]]) -> list[str]:
    width = max(display_width(label + value) for label, value in pairs) + 2 * _GAP
    return [_fit(label, width - display_width(value)) + value for label, value in pairs]


def _table(grid: Grid, width: int) -> Iterator[str]:
    """Too wide a table wraps its words, then goes on in a further panel. Nothing is cut."""
    if not grid.columns:
        return
    natural, least = _column_widths(grid, width)
    panels = [[0]]
    for column in range(1, len(grid.columns)):
        # Columns under one header move to the next panel together, if they can.
        size = next((size for _, first, size in grid.spans if first == column), 1)
        wanted = [*panels[-1], *range(column, column + size)]
        if len(panels[-1]) > 1 and sum(least[i] + _GAP for i in wanted) - _GAP > width:
            panels.append([0])
        panels[-1].append(column)
    for columns in panels:
        room = width - _GAP * (len(columns) - 1)
        widths = share([natural[i] for i in columns], [least[i] for i in columns], room)
        if columns is not panels[0]:
            yield ""
        yield from _panel(grid, dict(zip(columns, widths, strict=True)))


def _column_widths(grid: Grid, width: int) -> tuple[list[int], list[int]]:
    """What each column would like, and what it needs."""
    natural, least = [], []
    for i, entries in enumerate(grid.column_widths()):
        if grid.numeric[i]:
            needs = max(display_width(r[i].text) + r[i].pad for _, r in grid.rows if r[i].number)
            needs = max(needs, *(_longest_word(r[i].text) for _, r in grid.rows))
        elif i == 0:
            # A longer name stands on a line of its own.
            needs = min(entries, _LEAST_NAME_WIDTH)
        else:
            words = max((_longest_word(row[i].text) for _, row in grid.rows), default=0)
            needs = max(words, min(entries, width // 4))
        natural.append(max(entries, display_width(grid.headers[i])))
        least.append(max(needs, _longest_word(grid.headers[i])))
    for header, first, size in grid.spans:
        for widths, needs in ((natural, display_width(header)), (least, _longest_word(header))):
            lacking = needs - sum(widths[first : first + size]) - _GAP * (size - 1)
            widths[first] += max(lacking, 0)
    return [max(pair) for pair in zip(natural, least, strict=True)], least


def _longest_word(text: str) -> int:
    return max(map(display_width, text.split(" ")))


def _panel(grid: Grid, widths: dict[int, int]) -> Iterator[str]:
    total = sum(widths.values()) + _GAP * (len(widths) - 1)
    sizes, right = list(widths.values()), [grid.numeric[i] for i in widths]
    yield "-" * total
    yield from _span_lines(grid, widths)
    headers = [wrap(grid.headers[i], size, display_width) for i, size in widths.items()]
    yield from reversed(list(_lines([lines[::-1] for lines in headers], sizes, right)))
    yield "-" * total
    for row, entries in grid.rows:
        if row.rule:
            yield "-" * total
        cells = [
            [entries[i].text + " " * entries[i].pad]
            if entries[i].number
            else wrap(entries[i].text, size, display_width)
            for i, size in widths.items()
        ]
        if display_width(entries[0].text) > sizes[0]:
            yield from wrap(entries[0].text, total, display_width)
            cells[0] = [""]
        yield from _lines(cells, sizes, right)
    yield "-" * total


def _span_lines(grid: Grid, widths: dict[int, int]) -> Iterator[str]:
    cells: list[list[str]] = []
    sizes: list[int] = []
    covered: set[int] = set()
    for column, size in widths.items():
        if column in covered:
            continue
        lines = []
        for header, first, count in grid.spans:
            if first <= column < first + count:
                members = [i for i in widths if first <= i < first + count]
                covered.update(members)
                size = sum(widths[i] + _GAP for i in members) - _GAP
                words = wrap(header, size, display_width)
                lines = [" " * ((size - display_width(line)) // 2) + line for line in words]
                lines.append("-" * size)
        cells.append(lines[::-1])
        sizes.append(size)
    yield from reversed(list(_lines(cells, sizes, [False] * len(sizes))))


def _lines(cells: list[list[str]], sizes: list[int], right: list[bool]) -> Iterator[str]:
    for line in zip_longest(*cells, fillvalue=""):
        yield (" " * _GAP).join(map(_fit, line, sizes, right))
