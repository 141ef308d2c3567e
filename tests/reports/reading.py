"""Each format read back, as its rows of cells and as all of its text."""

import re
from dataclasses import dataclass
from html import unescape

import docx
import lxml.html
import openpyxl
from markdown_it import MarkdownIt

READABLE = (".html", ".md", ".docx", ".xlsx", ".tex", ".svg")


@dataclass
class Contents:
    rows: list[list]
    text: str

    def row(self, name, *, index=0):
        """The cells that follow `name` in a row that has it, blanks left out."""
        found = [row[row.index(name) + 1 :] for row in self.rows if name in row]
        return [cell for cell in found[index] if cell not in ("", None)]


def read(path):
    return _READERS[path.suffix](path)


def number(cell):
    return float(re.sub(r"[,*()]", "", cell)) if isinstance(cell, str) else cell


def shows(cell, value):
    """Whether the cell is the value, correctly rounded to as many digits as it has."""
    if not isinstance(cell, str):
        return abs(cell - value) <= 1e-9 * abs(value)
    if cell.startswith("<"):
        return value < number(cell[1:])
    if cell.startswith(">"):
        return value > number(cell[1:])
    digits, _, exponent = cell.strip("*()").partition("e")
    unit = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
    return abs(number(cell) - value) <= 0.5001 * unit


def _from_html(markup):
    page = lxml.html.fromstring(markup)
    rows = [[cell.text_content() for cell in row] for row in page.xpath("//tr | //dl/div")]
    for style in page.xpath("//style"):
        style.drop_tree()
    return Contents(rows, page.text_content())


def _markdown(path):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return _from_html(f"<div>{parser.render(path.read_text(encoding='utf-8'))}</div>")


def _word(path):
    file = docx.Document(path)
    rows = [[cell.text for cell in row.cells] for table in file.tables for row in table.rows]
    return Contents(rows, "\n".join([*(p.text for p in file.paragraphs), *map(" ".join, rows)]))


def _excel(path):
    sheets = openpyxl.load_workbook(path)
    assert not any(cell.data_type == "f" for sheet in sheets for row in sheet for cell in row)
    rows = [list(row) for sheet in sheets for row in sheet.iter_rows(values_only=True)]
    return Contents(rows, "\n".join(str(cell) for row in rows for cell in row if cell is not None))


_TEX_NAMES = {
    "textbackslash": "\\",
    "textasciitilde": "~",
    "textasciicircum": "^",
    "textless": "<",
    "textgreater": ">",
    "textbar": "|",
    "textquotedbl": '"',
    "textasciigrave": "`",
    "textquotesingle": "'",
    "textsuperscript": "^",
    "beta": "β",
}


def _from_tex(source):
    source = re.sub(r"\\hphantom\{[^$]*|\\,", "", source).replace(r"{\times}10^", "e")
    pieces = re.finditer(r"\\([a-zA-Z]+)|\\(.)|[{}$^]|(.)", source, re.DOTALL)
    return "".join(_TEX_NAMES.get(p[1], "") if p[1] else p[2] or p[3] or "" for p in pieces).strip()


def _latex(path):
    body = path.read_text(encoding="utf-8").partition(r"\begin{document}")[2]
    lines = [line.removesuffix(r"\\") for line in body.splitlines() if line.endswith(r" \\")]
    return Contents([[_from_tex(c) for c in line.split(" & ")] for line in lines], _from_tex(body))


def _svg(path):
    """matplotlib draws glyphs, and names each string in a comment beside its position."""
    source = path.read_text(encoding="utf-8")
    found = re.findall(r"<!-- (.*?) -->\s*<g [^>]*translate\(\S+ (\S+)\)", source)
    lines = {}
    for text, height in found:
        lines.setdefault(height, []).append(unescape(text).replace("- -", "--"))
    return Contents(list(lines.values()), " ".join(" ".join(line) for line in lines.values()))


_READERS = {
    ".html": lambda path: _from_html(path.read_text(encoding="utf-8")),
    ".md": _markdown,
    ".docx": _word,
    ".xlsx": _excel,
    ".tex": _latex,
    ".svg": _svg,
}
