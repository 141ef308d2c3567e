"""A document as GitHub's Markdown. It is one file, so it has no plots."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from betahat.messages import Language
from betahat.messages.lines import display_width
from betahat.tables.document import Block, Code, Document, Facts, Heading, Notes, Paragraph, Table
from betahat.tables.typeset import Typesetter, runs
from betahat.tables.wrapping import fit

# Only what Markdown would act on is escaped, so that g[T.b] and wind_speed stay readable.
_MARKUP = re.compile(
    r"[\\`*|$]"
    r"|(?<![^\W_])_|_(?![^\W_])"
    r"|(?<! )~|~(?! )"
    r"|(?<=\])\("
    r"|&(?=#?\w+;)"
    r"|:(?=//)"
)
_TAG = re.compile(r"<(?=[^\s.\d]|\S*@)")
_BLOCK_START = re.compile(r"^(\d*)([#>+\[-]|(?<=\d)[.)](?= ))")


def write(document: Document, path: Path, lang: Language) -> None:
    setter = Typesetter(document, lang)
    parts = [f"# {_inline(setter.words(document.title))}"] if document.title else []
    for block in document.blocks:
        parts.extend(_block(block, setter))
    path.write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def _block(block: Block, setter: Typesetter) -> Iterator[str]:
    match block:
        case Heading():
            yield f"## {_inline(setter.words(block.text))}"
        case Paragraph():
            yield _line(setter.sentences(block.text))
        case Notes() if block.notes:
            if block.title:
                yield f"**{_inline(setter.words(block.title))}**"
            yield "\n".join(f"- {_line(setter.words(note))}" for note in block.notes)
        case Facts():
            yield from _table(block.as_table(), "", setter.words(block.title), setter)
        case Table():
            yield from _table(block, *setter.caption(block), setter)
        case Code():
            longest = max(map(len, re.findall("`+", block.text)), default=0)
            fence = "`" * max(3, longest + 1)
            yield "\n".join([fence, *block.lines, fence])


def _inline(text: str) -> str:
    escaped = ((_TAG.sub("&lt;", _MARKUP.sub(r"\\\g<0>", run)), it) for run, it in runs(text))
    return "".join(f"*{run}*" if italic else run for run, italic in escaped)


def _line(text: str) -> str:
    return _BLOCK_START.sub(r"\1\\\2", _inline(text.strip()))


def _table(table: Table, number: str, title: str, setter: Typesetter) -> Iterator[str]:
    grid = setter.grid(table)
    if title:
        yield f"**{_inline(number)}** {_inline(title)}" if number else f"**{_inline(title)}**"
    head = [_inline(" ".join(pair).strip()) for pair in zip(grid.over, grid.headers, strict=True)]
    body = [
        [f"**{_inline(e.text)}**" if row.emphasis and e.text else _inline(e.text) for e in entries]
        for row, entries in grid.rows
    ]
    widths = [max(3, *map(display_width, column)) for column in zip(head, *body, strict=True)]
    shapes = list(zip(widths, grid.numeric, strict=True))
    rule = ["-" * (width - 1) + (":" if right else "-") for width, right in shapes]
    yield "\n".join(_row(cells, shapes) for cells in [head, rule, *body])
    yield from map(_line, grid.footnotes)


def _row(cells: Sequence[str], shapes: Sequence[tuple[int, bool]]) -> str:
    fitted = (fit(cell, *shape) for cell, shape in zip(cells, shapes, strict=True))
    return f"| {' | '.join(fitted)} |"
