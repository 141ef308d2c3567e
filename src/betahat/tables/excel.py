"""A document as a workbook: a sheet for each table, then one for its words."""

import math
import re
from collections.abc import Iterator
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import xlsxwriter

from betahat.messages import Language, Text
from betahat.messages.lines import wrap
from betahat.tables.document import Block, Code, Document, Facts, Heading, Notes, Paragraph, Table
from betahat.tables.typeset import TypesetCell, TypesetTable, Typesetter, plain
from betahat.tables.wrapping import width_limits

_PROSE_WIDTH = 110
_WIDEST_COLUMN = 60
_LINE_HEIGHT = 15
# A row is at most 409 points high, so a longer paragraph goes on in the next one.
_LINES_IN_A_CELL = 25
_LONGEST_SHEET_NAME = 31
_SHOWN = re.compile(r"\(?-?([\d,]*)(\.\d+)?(e[-+]\d+)?(%?)\)?\**")


def write(document: Document, path: Path, lang: Language) -> None:
    setter = Typesetter(document, lang)
    content = BytesIO()
    first_titled = next((b for b in document.blocks if isinstance(b, Table) and b.title), None)
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        book = _Book(workbook)
        heading = document.title
        for block in document.blocks:
            if isinstance(block, Heading):
                heading = block.text
            elif isinstance(block, Table | Facts):
                table = block.as_table() if isinstance(block, Facts) else block
                sheet = _table(book, setter.words(table.title or heading), setter.grid(table))
                if block is first_titled:
                    sheet.activate()
        _prose(book, document, setter)
    path.write_bytes(content.getvalue())


class _Book:
    """A workbook whose sheets get lawful names, and whose text never becomes a formula."""

    def __init__(self, workbook: Any) -> None:
        self._workbook = workbook
        # Excel keeps this name for itself.
        self._taken = {"history"}
        self.style = cache(lambda **properties: workbook.add_format(properties))

    def sheet(self, title: str) -> Any:
        stem = " ".join(re.sub(r"[\[\]:*?/\\']", " ", plain(title)).split()) or "betahat"
        name, copy = stem[:_LONGEST_SHEET_NAME].strip(), 1
        while name.lower() in self._taken:
            copy += 1
            name = f"{stem[: _LONGEST_SHEET_NAME - 4].strip()} {copy}"
        self._taken.add(name.lower())
        sheet = self._workbook.add_worksheet(name)
        sheet.hide_gridlines(2)
        sheet.set_paper(9)
        sheet.fit_to_pages(1, 0)
        return sheet

    def text(self, sheet: Any, row: int, column: int, text: str, **properties: Any) -> None:
        text = plain(text)
        style = self.style(quote_prefix=text.startswith(("=", "+", "-", "@")), **properties)
        if text.startswith("<r>"):
            # XlsxWriter would take this for its own markup and write it unescaped.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
        elif text:
            sheet.write_string(row, column, text, style)
        else:
            sheet.write_blank(row, column, None, style)


def _table(book: _Book, title: str, grid: TypesetTable) -> Any:
    sheet = book.sheet(title)
    book.text(sheet, 0, 0, title, bold=True, font_size=12)
    for text, first, size in grid.span_row():
        look = {"bold": True, "top": 2, "bottom": 1 if text else 0, "align": "center_across"}
        for column in range(first, first + size):
            book.text(sheet, 1, column, text if column == first else "", **look)
    top = 2 if grid.spans else 1
    sides = ["right" if numeric else "left" for numeric in grid.numeric]
    widths = [min(width + 4, _WIDEST_COLUMN) for width in width_limits(grid)[0]]
    for column, header in enumerate(grid.headers):
        look = {"bold": True, "top": 0 if grid.spans else 2, "bottom": 1, "align": sides[column]}
        book.text(sheet, top, column, header, **look)
        sheet.set_column(column, column, widths[column])
    last = top + len(grid.rows)
    for line, (row, entries) in enumerate(grid.rows, top + 1):
        for column, entry in enumerate(entries):
            look = {"bold": row.emphasis, "top": int(row.rule), "bottom": 2 * (line == last)}
            look |= {"align": sides[column], "valign": "top"}
            value = entry.number.value if entry.number else None
            if value is not None and math.isfinite(value):
                style = book.style(num_format=_number_format(entry), **look)
                sheet.write_number(line, column, value, style)
            else:
                text = "" if entry.number and not entry.number.exists else entry.text
                book.text(sheet, line, column, text, text_wrap=True, **look)
    notes = [line for note in grid.footnotes for line in wrap(note, max(sum(widths), 60))]
    for line, text in enumerate(notes, last + 1):
        book.text(sheet, line, 0, text, font_size=9)
    sheet.freeze_panes(top + 1, 1)
    return sheet


def _number_format(entry: TypesetCell) -> str:
    """The format under which Excel shows the full value as the other formats print it."""
    shown = _SHOWN.fullmatch(entry.text)
    if shown is None:
        # A bound such as < .001: the cell keeps the p-value itself.
        if entry.text.endswith(".001"):
            return f'[<0.001]"{plain(entry.text)}";.000'
        return "0.0E+00" if "e" in entry.text else "0.000"
    units, decimals, exponent, percent = shown.groups()
    pattern = "#,##0" if "," in units else "0" if units else "#"
    pattern += "." + "0" * (len(decimals) - 1) if decimals else ""
    pattern += ("E+00" if exponent else "") + percent
    if entry.text.startswith("("):
        pattern = f"\\({pattern}\\)"
    return pattern + "\\*" * entry.text.count("*") + "".join(f"_{letter}" for letter in entry.pad)


def _prose(book: _Book, document: Document, setter: Typesetter) -> None:
    sheet = book.sheet(setter.words(Text("report.sheet")))
    sheet.set_column(0, 0, _PROSE_WIDTH)
    book.text(sheet, 0, 0, setter.words(document.title), bold=True, font_size=14)
    row, heading = 0, None
    for block in document.blocks:
        if isinstance(block, Heading):
            heading = block.text
        elif isinstance(block, Notes) and block.notes:
            heading = block.title or heading
        for text in _texts(block, setter):
            if heading:
                row += 2
                book.text(sheet, row, 0, setter.words(heading), bold=True)
                heading = None
            lines = wrap(text, _PROSE_WIDTH - 5)
            for start in range(0, len(lines), _LINES_IN_A_CELL):
                part = lines[start : start + _LINES_IN_A_CELL]
                row += 1
                book.text(sheet, row, 0, " ".join(part), text_wrap=True, valign="top")
                sheet.set_row(row, _LINE_HEIGHT * len(part) + 4)


def _texts(block: Block, setter: Typesetter) -> Iterator[str]:
    match block:
        case Paragraph():
            yield setter.sentences(block.text)
        case Notes():
            yield from map(setter.words, block.notes)
        case Code():
            yield from block.lines
