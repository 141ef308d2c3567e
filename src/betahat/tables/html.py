"""A document as HTML: a fragment, a notebook's output or a page that needs no network."""

from base64 import b64encode
from collections.abc import Iterator
from functools import cache
from html import escape
from pathlib import Path

from betahat.errors import Note
from betahat.messages import Language, Text
from betahat.messages.lines import harmless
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
from betahat.tables.typeset import TypesetCell, TypesetTable, Typesetter, is_short, plain, runs

# Longer text keeps a readable width on a phone, and wraps.
_SHORT = 12
_WIDEST_PAD = 9
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@cache
def stylesheet(name: str = "document") -> str:
    """The rules for a fragment's classes. They take the colours of the page around them."""
    return (Path(__file__).parent / f"{name}.css").read_text(encoding="utf-8")


def to_html(document: Document, lang: Language = "en", *, pictures: bool = True) -> str:
    """A fragment with no style or script of its own. Plots are `data:` images."""
    return _fragment(document, Typesetter(document, lang), pictures, top=2)


def to_notebook(document: Document, lang: Language = "en") -> str:
    return f"<style>{stylesheet()}</style>\n{to_html(document, lang)}"


def write(document: Document, path: Path, lang: Language) -> None:
    setter = Typesetter(document, lang)
    page = f"""<!DOCTYPE html>
<html lang="{lang}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{_attribute(setter.words(document.title or "betahat"))}</title>
<style>
{stylesheet()}{stylesheet("page")}</style>
</head>
<body>
<main>
{_fragment(document, setter, pictures=True, top=1)}
</main>
</body>
</html>
"""
    path.write_text(page, encoding="utf-8")


def _fragment(document: Document, setter: Typesetter, pictures: bool, top: int) -> str:
    # The last two classes keep a notebook's MathJax from reading a name such as $x$ as maths.
    classes = f"bh bh-{document.style} tex2jax_ignore mathjax_ignore"
    parts = [f'<div class="{classes}" lang="{setter.language}">']
    if document.title:
        parts.append(f'<h{top} class="bh-title">{_inline(setter.words(document.title))}</h{top}>')
    for block in document.blocks:
        if pictures or not isinstance(block, Picture):
            parts.extend(_block(block, setter, f"h{top + 1}"))
    return "\n".join([*parts, "</div>"])


def _block(block: Block, setter: Typesetter, heading: str) -> Iterator[str]:
    match block:
        case Heading():
            yield f'<{heading} class="bh-heading">{_inline(setter.words(block.text))}</{heading}>'
        case Paragraph(listed=True, text=[*sentences]):
            yield from _block(Notes(sentences, title=None), setter, heading)
        case Paragraph():
            aside = ' class="bh-aside"' if block.aside else ""
            yield f"<p{aside}>{_inline(setter.sentences(block.text))}</p>"
        case Notes() if block.notes:
            if block.title:
                yield f'<p class="bh-label">{_inline(setter.words(block.title))}</p>'
            yield '<ul class="bh-notes">'
            for note in block.notes:
                code = _data(code=note.code) if isinstance(note, Note) else ""
                yield f"<li{code}>{_inline(setter.words(note))}</li>"
            yield "</ul>"
        case Facts():
            yield from _facts(block, setter)
        case Table():
            yield from _table(block, setter)
        case Code():
            lines = "\n".join(map(_inline, block.lines))
            yield f'<pre class="bh-code"><code>{lines}</code></pre>'
        case Picture():
            yield _picture(block, setter)


def _attribute(text: str) -> str:
    return escape(plain(text))


def _inline(text: str) -> str:
    if text.isascii():
        return escape(text)
    return "".join(f"<i>{escape(run)}</i>" if italic else escape(run) for run, italic in runs(text))


def _data(**values: str | None) -> str:
    return "".join(f' data-{k}="{_attribute(harmless(v))}"' for k, v in values.items() if v)


def _tooltip(help_text: Text | None, setter: Typesetter) -> str:
    return f' title="{_attribute(setter.words(help_text))}"' if help_text else ""


def _caption(number: str, title: str) -> str:
    lead = f'<b class="bh-number">{_inline(number)}</b> ' if number else ""
    return f'<figcaption>{lead}<span class="bh-caption">{_inline(title)}</span></figcaption>'


def _facts(block: Facts, setter: Typesetter) -> Iterator[str]:
    if block.title:
        yield f'<p class="bh-label">{_inline(setter.words(block.title))}</p>'
    values = [setter.words(fact.value) for fact in block.facts]
    short = all(map(is_short, values))
    yield f'<dl class="bh-facts {"bh-short" if short else "bh-long"}"{_data(key=block.key)}>'
    for fact, value in zip(block.facts, values, strict=True):
        label = f"<dt{_tooltip(fact.help, setter)}>{_inline(setter.words(fact.label))}</dt>"
        yield f"<div{_data(key=fact.key)}>{label} <dd>{_inline(value)}</dd></div>"
    yield "</dl>"


def _table(block: Table, setter: Typesetter) -> Iterator[str]:
    grid = setter.grid(block)
    number, title = setter.caption(block)
    yield f'<figure class="bh-table"{_data(key=block.key)}>'
    if title:
        yield _caption(number, title)
    yield '<div class="bh-scroll" tabindex="0"><table>'
    yield from _head(grid, setter)
    yield "<tbody>"
    for row, entries in grid.rows:
        classes = [n for n, on in (("bh-emphasis", row.emphasis), ("bh-rule", row.rule)) if on]
        attributes = f' class="{" ".join(classes)}"' if classes else ""
        attributes += _data(term=row.term, coefficient=row.coefficient)
        cells = [_cell(entry, grid.numeric[i], i == 0) for i, entry in enumerate(entries)]
        yield f"<tr{attributes}>{' '.join(cells)}</tr>"
    yield "</tbody></table></div>"
    yield from (f'<p class="bh-aside">{_inline(footnote)}</p>' for footnote in grid.footnotes)
    yield "</figure>"


def _head(grid: TypesetTable, setter: Typesetter) -> Iterator[str]:
    yield "<thead>"
    if grid.spans:
        cells = [
            f'<th class="bh-span" colspan="{size}"><div>{_inline(header)}</div></th>'
            if header
            else "<td></td>" * size
            for header, _, size in grid.span_row()
        ]
        yield f"<tr>{' '.join(cells)}</tr>"
    cells = [
        f'<th scope="col" class="{"bh-num" if numeric else "bh-text"}"'
        f"{_data(key=column.key)}{_tooltip(column.help, setter)}>{_inline(header)}</th>"
        for column, header, numeric in zip(grid.columns, grid.headers, grid.numeric, strict=True)
    ]
    yield f"<tr>{' '.join(cells)}</tr></thead>"


def _cell(entry: TypesetCell, numeric: bool, first: bool) -> str:
    classes = "bh-num" if numeric else "bh-text"
    if not numeric and len(entry.text) > _SHORT:
        classes += " bh-wraps"
    if entry.pad:
        classes += f" bh-pad{min(len(entry.pad), _WIDEST_PAD)}"
    text = _inline(entry.text)
    if entry.number and entry.number.stars:
        text = text.replace("*", '<span class="bh-star">*</span>')
    if first and entry.text:
        return f'<th scope="row" class="{classes}">{text}</th>'
    return f'<td class="{classes}">{text}</td>'


def _picture(block: Picture, setter: Typesetter) -> str:
    from betahat import plots

    number, title = setter.caption(block)
    image = b64encode(plots.to_bytes(block.figure(), "png", setter.language)).decode()
    return (
        f'<figure class="bh-picture">{_caption(number, title)}<div class="bh-scroll">'
        f'<img alt="{_attribute(title)}" src="data:image/png;base64,{image}"></div></figure>'
    )
