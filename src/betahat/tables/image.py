"""A document as one tightly cropped PNG, SVG or PDF, without its plots. Lengths are in points."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from io import BytesIO
from itertools import accumulate
from math import sqrt
from pathlib import Path

from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patheffects import PathEffectRenderer, withStroke
from matplotlib.transforms import Affine2D
from PIL import Image

from betahat.errors import OptionError
from betahat.messages import Language, Text
from betahat.messages.lines import wrap
from betahat.plots.drawing import Drawing
from betahat.plots.fonts import font, text_width
from betahat.plots.style import FAINT_INK, FRAME, INK
from betahat.tables.document import Block, Code, Document, Facts, Heading, Notes, Paragraph, Table
from betahat.tables.typeset import TypesetTable, Typesetter, is_short, plain, runs
from betahat.tables.wrapping import TablePart, table_parts

_TITLE, _HEADING, _BODY, _SMALL = 13.0, 10.5, 9.0, 7.5
_LEADING = 1.55
_MARGIN = 12.0
_GAP = 14.0
_SPACE = 8.0
_LEAST_WIDTH = 400.0
_MOST_CHARACTERS = 140
_NAME_WIDTH = 70
# PDF viewers stop at 200 inches.
_MOST_LINES = 1000
_DPI = 220
_MOST_PIXELS = 50e6


@dataclass(frozen=True)
class _Label:
    text: str
    x: float
    y: float
    size: float
    colour: str
    bold: bool
    italic: bool


@dataclass
class _Page:
    """What has been set so far, from the top down to `y`."""

    width: float
    y: float = 0.0
    labels: list[_Label] = field(default_factory=list)
    rules: list[tuple[float, float, float, float, str]] = field(default_factory=list)

    def put(
        self, text: str, x: float, size: float = _BODY, colour: str = INK, *, bold: bool = False
    ) -> None:
        if text:
            italic = all(is_italic for _, is_italic in runs(text))
            baseline = self.y + 1.15 * size
            self.labels.append(_Label(plain(text), x, baseline, size, colour, bold, italic))

    def prose(
        self, text: str, x: float = 0, size: float = _BODY, colour: str = INK, *, bold: bool = False
    ) -> None:
        for line in _broken(plain(text), self.width - x, size):
            self.put(line, x, size, colour, bold=bold)
            self.y += _LEADING * size

    def rule(self, weight: float, colour: str = INK) -> None:
        self.rules.append((0, self.width, self.y + 2, weight, colour))
        self.y += 4


def write(document: Document, path: Path, lang: Language) -> None:
    setter = Typesetter(document, lang)
    tables = [block for block in document.blocks if isinstance(block, Table)]
    _refuse_if_long(sum(len(table.rows) for table in tables))
    fitted = {id(t): table_parts(setter.grid(t), _MOST_CHARACTERS, _NAME_WIDTH) for t in tables}
    widths = [sum(_column_widths(part)) - _GAP for parts in fitted.values() for part in parts]
    page = _Page(max([_LEAST_WIDTH, *widths]))
    if document.title:
        page.prose(setter.words(document.title), size=_TITLE, bold=True)
    for block in document.blocks:
        _block(page, block, setter, fitted.get(id(block), ()))
    _refuse_if_long(round(page.y / (_LEADING * _BODY)))
    path.write_bytes(_drawn(page, path.suffix.lower()[1:]))


def _refuse_if_long(lines: int) -> None:
    if lines > _MOST_LINES:
        raise OptionError(Text("report.too_long_for_image", count=lines, most=_MOST_LINES))


def _measure(text: str, size: float = _BODY) -> float:
    return text_width(plain(text), size)


def _broken(text: str, room: float, size: float) -> list[str]:
    """Lines that stay inside the picture, even where a word is longer than a line."""
    lines = []
    for line in wrap(text, room, lambda words: text_width(words, size)):
        start, used = 0, 0.0
        for position, letter in enumerate(line):
            used += text_width(letter, size)
            if used > room + 1:
                lines.append(line[start:position])
                start, used = position, text_width(letter, size)
        lines.append(line[start:])
    return lines


def _block(page: _Page, block: Block, setter: Typesetter, parts: Sequence[TablePart]) -> None:
    def open_with(title: str, size: float = _BODY) -> None:
        page.y += _SPACE
        if title:
            page.prose(title, size=size, bold=True)

    match block:
        case Heading():
            open_with(setter.words(block.text), _HEADING)
            page.y -= _SPACE / 2
        case Paragraph():
            open_with("")
            look = (_SMALL, FAINT_INK) if block.aside else (_BODY, INK)
            page.prose(setter.sentences(block.text), 0, *look)
        case Notes() if block.notes:
            open_with(setter.words(block.title))
            for note in block.notes:
                page.put("•", 0, _SMALL)
                page.prose(setter.words(note), 9, _SMALL)
        case Facts():
            open_with(setter.words(block.title))
            _facts(page, setter.facts(block))
        case Table():
            number, title = setter.caption(block)
            if number and setter.style == "apa":
                open_with(number)
                page.prose(title)
            else:
                open_with(f"{number} {title}".strip())
            for part in parts:
                _table(page, part)
            for footnote in parts[0].grid.footnotes:
                page.prose(footnote, 0, _SMALL, FAINT_INK)
        case Code():
            page.y += _SPACE / 2
            for line in block.lines:
                page.prose(line, 0, _SMALL, FAINT_INK)


def _facts(page: _Page, pairs: Sequence[tuple[str, str]]) -> None:
    column = (page.width - 2 * _GAP) / 2
    if all(is_short(value) and _measure(label + value) < column - 8 for label, value in pairs):
        half = (len(pairs) + 1) // 2
        for line in range(half):
            for left, (label, value) in zip(
                (0, column + 2 * _GAP), pairs[line::half], strict=False
            ):
                page.put(label, left, colour=FAINT_INK)
                page.put(value, left + column - _measure(value))
            page.y += _LEADING * _BODY
        return
    indent = min(max(_measure(label) for label, _ in pairs) + _GAP, column)
    for label, value in pairs:
        if _measure(label) > indent:
            page.prose(label, colour=FAINT_INK)
        else:
            page.put(label, 0, colour=FAINT_INK)
        page.prose(value, indent)


def _column_widths(part: TablePart) -> list[float]:
    """Each column's width with the gap after it."""
    grid, widths = part.grid, []
    for i, characters in enumerate(part.widths):
        lines = wrap(grid.headers[i], characters)
        for _, row in grid.rows:
            entry = row[i]
            lines += [entry.text + entry.pad] if entry.number else wrap(entry.text, characters)
        widths.append(min(max(map(_measure, lines)), characters * _BODY) + _GAP)
    for header, first, size in grid.spans:
        lacking = _measure(header) + _GAP - sum(widths[first : first + size])
        for i in range(first, first + size):
            widths[i] += max(lacking, 0) / size
    return widths


def _table(page: _Page, part: TablePart) -> None:
    grid, widths = part.grid, _column_widths(part)
    spare = (page.width + _GAP - sum(widths)) / len(widths)
    lefts = [0.0, *accumulate(width + spare for width in widths)]
    edges = [(lefts[i], lefts[i + 1] - _GAP) for i in range(len(widths))]
    page.rule(1.0)
    if grid.spans:
        for header, first, size in grid.spans:
            left, right = edges[first][0] + min(spare, _GAP), edges[first + size - 1][1]
            page.put(header, (left + right - _measure(header)) / 2)
            page.rules.append((left, right, page.y + _LEADING * _BODY + 1, 0.4, INK))
        page.y += _LEADING * _BODY + 2
    _row(page, grid, edges, [(header, "") for header in grid.headers], bold=False)
    page.rule(0.5)
    for row, entries in grid.rows:
        if row.rule:
            page.rule(0.5, FRAME)
        _row(page, grid, edges, [(e.text, e.pad) for e in entries], bold=row.emphasis)
    page.rule(1.0)


def _row(
    page: _Page,
    grid: TypesetTable,
    edges: Sequence[tuple[float, float]],
    cells: Sequence[tuple[str, str]],
    *,
    bold: bool,
) -> None:
    top = bottom = page.y
    for (text, pad), (left, right), numeric in zip(cells, edges, grid.numeric, strict=True):
        page.y = top
        lines = _broken(plain(text), right - left + 1, _BODY)
        for line in lines if len(lines) > 1 else [text]:
            page.put(line, right - _measure(line + pad) if numeric else left, bold=bold)
            page.y += _LEADING * _BODY
        bottom = max(bottom, page.y)
    page.y = bottom


def _drawn(page: _Page, form: str) -> bytes:
    width, height = page.width + 2 * _MARGIN, page.y + 2 * _MARGIN
    drawing = Drawing(figsize=(width / 72, height / 72), facecolor="white")
    drawing.set_layout_engine("none")
    downwards = Affine2D().translate(_MARGIN, _MARGIN - height).scale(1 / width, -1 / height)
    place = downwards + drawing.transFigure
    rules = LineCollection(
        [[(left, y), (right, y)] for left, right, y, _, _ in page.rules],
        linewidths=[weight for *_, weight, _ in page.rules],
        colors=[colour for *_, colour in page.rules],
    )
    for artist in rules, _Lines(page.labels):
        drawing.add_artist(artist).set_transform(place)
    dpi = min(_DPI, 72 * sqrt(_MOST_PIXELS / (width * height)))
    if form != "png":
        return drawing.to_bytes(form, dpi)
    # Sixteen greys keep lettering smooth, in a fraction of the size.
    greys, png = Image.open(BytesIO(drawing.to_bytes("tiff", dpi))).convert("L"), BytesIO()
    greys.point(lambda grey: round(grey / 17) * 17).save(png, "png", dpi=(dpi, dpi))
    return png.getvalue()


class _Lines(Artist):
    """All the labels. A matplotlib `Text` for each would measure what has been placed already."""

    def __init__(self, labels: Sequence[_Label]) -> None:
        super().__init__()
        self.labels = labels

    def draw(self, renderer: RendererBase) -> None:
        pen, height = renderer.new_gc(), renderer.get_canvas_width_height()[1]
        for label in self.labels:
            x, y = self.get_transform().transform((label.x, label.y))
            face = font(label.size)
            if label.italic:
                face = FontProperties(family="DejaVu Sans", style="oblique", size=0.95 * label.size)
            placed = pen, x, height - y if renderer.flipy() else y, label.text, face, 0
            pen.set_alpha(1)
            pen.set_foreground(label.colour)
            # The font has no bold face. An outline is not text, so an unseen copy serves searches.
            if label.bold:
                outline = withStroke(linewidth=label.size / 26, foreground=label.colour)
                PathEffectRenderer([outline], renderer).draw_text(*placed)
                pen.set_alpha(0)
            renderer.draw_text(*placed)
        pen.restore()
