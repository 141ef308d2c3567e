"""A document as a Word file, with tables that can be edited and the plots."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm, Pt, RGBColor

from betahat import plots
from betahat.messages import Language
from betahat.tables.document import (
    Block,
    Code,
    Document,
    Facts,
    Heading,
    Notes,
    Paragraph,
    Picture,
    Table,
)
from betahat.tables.typeset import TypesetTable, Typesetter, plain, runs
from betahat.tables.wrapping import GAP, TablePart, table_parts

_TEXT_WIDTH = Mm(160)
_PICTURE_HEIGHT = Mm(215)
_TABLE_POINTS = 9
# Widths in Times, in ems, where they are not a digit's half.
_EMS = {".": 0.25, ")": 0.333, "%": 0.833}
# A table's style by its greatest width in characters. Each keeps numbers whole even where a wider
# font stands in for Times.
_TABLE_STYLES = {
    80: "Table Text",
    96: "Table Text Small",
    112: "Table Text Smaller",
    124: "Table Text Tiny",
}
_MINUS = re.compile(r"(?<=[\s\[(])-(?=\.?\d)")
_NAME_WIDTH = 18
_ROWS_KEPT_TOGETHER = 30
# Size in points, bold, and the points of space before and after.
_STYLES = {
    "Normal": (10.5, False, 0, 7),
    "Title": (17, True, 0, 10),
    "Heading 1": (13, True, 16, 6),
    "Caption": (10.5, True, 10, 4),
    "List Bullet": (10.5, False, 0, 3),
    "Table Text": (_TABLE_POINTS, False, 2, 2),
    "Table Text Small": (_TABLE_POINTS - 1, False, 2, 2),
    "Table Text Smaller": (_TABLE_POINTS - 1.5, False, 2, 2),
    "Table Text Tiny": (_TABLE_POINTS - 2, False, 2, 2),
    "Table Note": (9, False, 3, 3),
    "Command": (9, False, 0, 3),
}


def write(document: Document, path: Path, lang: Language) -> None:
    setter = Typesetter(document, lang)
    file = _blank()
    if document.title:
        title = setter.words(document.title)
        file.core_properties.title = plain(title)[:255]
        _paragraph(file, title, "Title")
    for block in document.blocks:
        _block(file, block, setter)
    # In memory first: a zip file that fails on a full disk fails again when it is collected.
    file.save(content := BytesIO())
    path.write_bytes(content.getvalue())


def _blank() -> Any:
    file = docx.Document()
    about = file.core_properties
    about.author = about.comments = ""
    about.created = about.modified = datetime.now(UTC)
    page = file.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(25)
    for name, (points, bold, before, after) in _STYLES.items():
        if name not in file.styles:
            file.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = file.styles["Normal"]
        style = file.styles[name]
        # The template's own fonts, colours and borders belong to its theme, not to a paper.
        for inherited in style.element.xpath("w:rPr | w:pPr/w:pBdr | w:pPr/w:contextualSpacing"):
            inherited.getparent().remove(inherited)
        style.font.name = "Courier New" if name == "Command" else "Times New Roman"
        style.font.size, style.font.bold, style.font.color.rgb = Pt(points), bold, RGBColor(0, 0, 0)
        style.element.rPr.rFonts.set(qn("w:eastAsia"), "Batang")
        style.element.rPr.append(
            parse_xml(f'<w:lang {nsdecls("w")} w:val="en-US" w:eastAsia="ko-KR"/>')
        )
        spacing = style.paragraph_format
        spacing.space_before, spacing.space_after = Pt(before), Pt(after)
        spacing.line_spacing = 1.0 if name.startswith("Table Text") else 1.15
        # Word would put a gap between a digit and the Hangul that follows it.
        distance = style.element.pPr.find(qn("w:spacing"))
        for setting in ("autoSpaceDE", "autoSpaceDN"):
            distance.addprevious(parse_xml(f'<w:{setting} {nsdecls("w")} w:val="0"/>'))
    return file


def _block(file: Any, block: Block, setter: Typesetter) -> None:
    match block:
        case Heading():
            heading = _paragraph(file, setter.words(block.text), "Heading 1")
            heading.paragraph_format.page_break_before = block.new_page or None
        case Paragraph():
            _paragraph(
                file, setter.sentences(block.text), "Table Note" if block.aside else "Normal"
            )
        case Notes() if block.notes:
            _caption(file, "", setter.words(block.title), setter)
            for note in block.notes:
                _paragraph(file, setter.words(note), "List Bullet")
        case Facts():
            _caption(file, "", setter.words(block.title), setter)
            _table(file, setter.paired(block))
        case Table():
            _caption(file, *setter.caption(block), setter)
            _table(file, setter.grid(block))
        case Code():
            for line in block.lines:
                _paragraph(file, line, "Command")
        case Picture():
            number, title = setter.caption(block)
            _caption(file, number, title, setter)
            _picture(file, plots.to_bytes(block.figure(), "png", setter.language), plain(title))


def _paragraph(file: Any, text: str, style: str) -> Any:
    paragraph = file.add_paragraph(style=style)
    for run, italic in runs(text):
        # Word would break a line between a minus sign and its number.
        first, *numbers = [run] if style == "Command" else _MINUS.split(run)
        added = paragraph.add_run(first)
        added.italic = italic or None
        for number in numbers:
            added.element.append(parse_xml(f"<w:noBreakHyphen {nsdecls('w')}/>"))
            added.add_text(number)
    return paragraph


def _caption(file: Any, number: str, title: str, setter: Typesetter) -> None:
    if not title:
        return
    paragraph = _paragraph(file, number or title, "Caption")
    paragraph.paragraph_format.keep_with_next = True
    if number:
        run = paragraph.add_run(("\n" if setter.style == "apa" else " ") + plain(title))
        run.bold, run.italic = False, setter.italic_captions


def _picture(file: Any, image: bytes, description: str) -> None:
    """In its caption's paragraph, as LibreOffice may part two that are to be kept together."""
    caption = file.paragraphs[-1]
    caption.paragraph_format.keep_together, caption.paragraph_format.keep_with_next = True, False
    shape = caption.add_run("\n").add_picture(BytesIO(image), width=_TEXT_WIDTH)
    if shape.height > _PICTURE_HEIGHT:
        shape.width = int(shape.width * _PICTURE_HEIGHT / shape.height)
        shape.height = _PICTURE_HEIGHT
    file.element.xpath("//wp:docPr")[-1].set("descr", description)


def _table(file: Any, grid: TypesetTable) -> None:
    # Names wrap before the type gets small, and the type gets small before the table is split.
    parts = min((table_parts(grid, width, _NAME_WIDTH) for width in [*_TABLE_STYLES][1:]), key=len)
    for part in parts:
        # Cell by cell through python-docx, a long table would take minutes.
        file.element.body.sectPr.addprevious(parse_xml("".join(_table_xml(part))))
        # Word joins tables that no paragraph separates.
        notes = (grid.footnotes if part is parts[-1] else ()) or [""]
        for following, note in enumerate(notes, 1):
            lines = _paragraph(file, note, "Table Note").paragraph_format
            lines.keep_together, lines.keep_with_next = True, following < len(notes) or None
            lines.space_after = None if following < len(notes) else Pt(9)


def _table_xml(part: TablePart) -> Iterator[str]:
    grid = part.grid
    widths = [_TEXT_WIDTH.twips * (w + GAP) // (part.width + GAP) for w in part.widths]
    yield f'<w:tbl {nsdecls("w")}><w:tblPr><w:tblW w:w="{sum(widths)}" w:type="dxa"/>'
    yield f"<w:tblBorders>{_border('top', 10)}{_border('bottom', 10)}</w:tblBorders>"
    yield '<w:tblLayout w:type="fixed"/><w:tblCellMar>'
    yield '<w:left w:w="40" w:type="dxa"/><w:right w:w="40" w:type="dxa"/></w:tblCellMar></w:tblPr>'
    yield "<w:tblGrid>" + "".join(f'<w:gridCol w:w="{w}"/>' for w in widths) + "</w:tblGrid>"
    fitting = (name for most, name in _TABLE_STYLES.items() if part.width <= most)
    cell = partial(_cell, style=next(fitting, "Table Text Tiny"))
    sides = ["right" if numeric else "left" for numeric in grid.numeric]
    if grid.spans:
        spans = [
            cell(text, widths[first : first + size], "center", border="bottom" if text else "")
            for text, first, size in grid.span_row()
        ]
        yield _row(spans, header=True)
    headers = zip(grid.headers, widths, sides, strict=True)
    if any(grid.headers):
        yield _row([cell(t, [w], side, border="bottom") for t, w, side in headers], header=True)
    for row, entries in grid.rows:
        border, keep = "top" if row.rule else "", len(grid.rows) <= _ROWS_KEPT_TOGETHER
        cells = [
            cell(entry.text, [w], side, pad=entry.pad, border=border, bold=row.emphasis, keep=keep)
            for entry, w, side in zip(entries, widths, sides, strict=True)
        ]
        yield _row(cells, header=False)
    yield "</w:tbl>"


def _room(pad: str, style: str) -> int:
    """In twentieths of a point."""
    return round(20 * _STYLES[style][0] * sum(_EMS.get(letter, 0.5) for letter in pad))


def _border(side: str, eighths: int) -> str:
    return f'<w:{side} w:val="single" w:sz="{eighths}" w:space="0" w:color="000000"/>'


def _row(cells: Sequence[str], *, header: bool) -> str:
    repeated = "<w:tblHeader/>" if header else ""
    return f"<w:tr><w:trPr><w:cantSplit/>{repeated}</w:trPr>{''.join(cells)}</w:tr>"


def _cell(
    text: str,
    widths: Sequence[int],
    side: str,
    *,
    style: str,
    border: str,
    pad: str = "",
    bold: bool = False,
    keep: bool = True,
) -> str:
    cell = f'<w:tcW w:w="{sum(widths)}" w:type="dxa"/>'
    cell += f'<w:gridSpan w:val="{len(widths)}"/>' if len(widths) > 1 else ""
    cell += f"<w:tcBorders>{_border(border, 4)}</w:tcBorders>" if border else ""
    cell += f'<w:vAlign w:val="{"bottom" if border == "bottom" else "center"}"/>'
    paragraph = f'<w:pStyle w:val="{style.replace(" ", "")}"/>' + ("<w:keepNext/>" if keep else "")
    paragraph += f'<w:ind w:right="{_room(pad, style)}"/>' if pad else ""
    paragraph += f'<w:jc w:val="{side}"/>'
    content = "".join(
        f"<w:r><w:rPr>{'<w:b/>' if bold else ''}{'<w:i/>' if italic else ''}</w:rPr>"
        f'<w:t xml:space="preserve">{escape(run)}</w:t></w:r>'
        for run, italic in runs(text)
    )
    return f"<w:tc><w:tcPr>{cell}</w:tcPr><w:p><w:pPr>{paragraph}</w:pPr>{content}</w:p></w:tc>"
