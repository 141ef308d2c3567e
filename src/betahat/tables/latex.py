"""A document as LaTeX: booktabs tables in an article that XeLaTeX and pdfLaTeX compile."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from betahat.errors import OptionError
from betahat.messages import Language, Text
from betahat.messages.lines import display_width, harmless, wrap
from betahat.tables.document import Block, Code, Document, Facts, Heading, Notes, Paragraph, Table
from betahat.tables.typeset import TypesetCell, TypesetTable, Typesetter, runs
from betahat.tables.wrapping import TablePart, table_parts

# What fits between the margins in \small type, where a character is about half an em wide.
_PAGE_WIDTH = 92
_NAME_WIDTH = 20
_ROWS_ON_A_PAGE = 36
_LONG_WORD = re.compile(r"\S{20,}")
_BREAK = "\0"
_EAST_ASIAN = re.compile("[\u1100-\u11ff\u2e80-\ud7ff\uf900-\uffef]")
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_MATHS = {
    **{chr(ord("α") + i): name for i, name in enumerate(_GREEK.split()) if name != "-"},
    "Δ": "Delta",
    "Σ": "Sigma",
    "Ω": "Omega",
    "×": "times",
    "±": "pm",
    "∞": "infty",
    "≤": "leq",
    "≥": "geq",
    "≠": "neq",
    "≈": "approx",
    "→": "rightarrow",
    "√": "surd",
}
_ESCAPES = str.maketrans(
    {
        **{letter: "\\" + letter for letter in "&%$#_{}"},
        # After \\ or \item, a bracket or star would be read as their argument.
        **{letter: "{" + letter + "}" for letter in "[]*"},
        **{letter: f"$\\{name}$" for letter, name in _MATHS.items()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\textquotedbl{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        "²": r"\textsuperscript{2}",
        "³": r"\textsuperscript{3}",
        "−": "$-$",
        _BREAK: r"\allowbreak{}",
    }
)
_NUMBER = re.compile(r"(\(?[<>]?) ?(-?[\d,.]+)(?:e([-+]\d+))?(%?\)?)(\**)")
_PREAMBLE = r"""% !TeX program = xelatex
\documentclass[a4paper]{article}
\usepackage{iftex}
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \usepackage{lmodern}
\else
  \usepackage{fontspec}
\fi
\usepackage[margin=25mm]{geometry}
\usepackage{array,booktabs,caption,float,longtable}
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.6em}
\setlength{\emergencystretch}{3em}
\setlength{\tabcolsep}{4.5pt}
\setlength{\LTleft}{0pt}
\setlength{\LTcapwidth}{\textwidth}
\captionsetup{justification=raggedright,singlelinecheck=false,position=top,skip=4pt}"""


def write(document: Document, path: Path, lang: Language) -> None:
    setter = Typesetter(document, lang)
    if document.bare:
        path.write_text("\n".join([*_bare(document, setter), ""]), encoding="utf-8")
        return
    lines = []
    if document.title:
        lines += [rf"{{\Large\bfseries {_prose(setter.words(document.title))}\par}}", ""]
    for block in document.blocks:
        if part := list(_block(block, setter)):
            lines += [*part, ""]
    body = "\n".join([*_caption_setup(setter), r"\begin{document}", "", *lines, r"\end{document}"])
    korean = [r"\usepackage{kotex}", r"\linespread{1.15}"] if _EAST_ASIAN.search(body) else []
    path.write_text("\n".join([_PREAMBLE, *korean, body, ""]), encoding="utf-8")


def _bare(document: Document, setter: Typesetter) -> Iterator[str]:
    """The table of coefficients, or else the first. Its notes follow as comments."""
    found = [block for block in document.blocks if isinstance(block, Table)]
    if not (found := [t for t in found if t.key in ("models", "coefficients")] or found):
        raise OptionError(Text("shown.no_table"), "bare")
    grid = setter.grid(found[0])
    (part,) = table_parts(grid, sys.maxsize, _NAME_WIDTH)
    columns, head, body = _tabular(part)
    yield r"% Needs \usepackage{booktabs}."
    yield from (rf"\begin{{tabular}}{{{columns}}}", *head, *body, r"\bottomrule", r"\end{tabular}")
    said = list(map(_inline, grid.footnotes))
    for block in document.blocks:
        if isinstance(block, Notes):
            said += (_inline(setter.words(note)) for note in block.notes)
        elif isinstance(block, Code):
            said.append(block.text)
    yield from (f"% {harmless(line)}" for text in said for line in text.splitlines())


def _caption_setup(setter: Typesetter) -> Iterator[str]:
    if setter.style == "summary":
        yield r"\captionsetup{labelformat=empty,font=bf}"
        return
    label = _inline(setter.words(Text("report.table_number", number="0"))).replace("0", "#2")
    yield rf"\DeclareCaptionLabelFormat{{numbered}}{{{label}}}"
    separator = "newline" if setter.style == "apa" else "quad"
    italics = ",textfont=it" if setter.italic_captions else ""
    yield rf"\captionsetup{{labelformat=numbered,labelfont=bf,labelsep={separator}{italics}}}"


def _block(block: Block, setter: Typesetter) -> Iterator[str]:
    match block:
        case Heading():
            yield rf"\subsection*{{{_prose(setter.words(block.text))}}}"
        case Paragraph():
            text = _prose(setter.sentences(block.text))
            yield rf"{{\footnotesize {text}\par}}\nopagebreak" if block.aside else text
        case Notes() if block.notes:
            if block.title:
                yield rf"\textbf{{{_inline(setter.words(block.title))}}}\nopagebreak"
            yield r"\begin{itemize}\setlength{\itemsep}{0pt}"
            yield from (rf"\item {_prose(setter.words(note))}" for note in block.notes)
            yield r"\end{itemize}"
        case Facts():
            title = _inline(setter.words(block.title))
            yield from _table(setter.paired(block), title and rf"\caption*{{{title}}}")
        case Table():
            title = _inline(setter.words(block.title))
            yield from _table(setter.grid(block), title and rf"\caption{{{title}}}")
        case Code():
            for line in block.lines:
                yield rf"{{\small\ttfamily\raggedright {_prose(line)}\par}}"


def _inline(text: str) -> str:
    # Two hyphens would become a dash, and two commas a quotation mark.
    escaped = (
        (re.sub(r"([-,])(?=\1)", r"\1{}", run.translate(_ESCAPES)), italic)
        for run, italic in runs(text)
    )
    return "".join(rf"\textit{{{run}}}" if italic else run for run, italic in escaped)


def _prose(text: str) -> str:
    """Escaped text in which a long name may break at the end of a line."""
    return _inline(_LONG_WORD.sub(lambda word: _breakable(word[0]), text))


def _breakable(word: str) -> str:
    return re.sub(r"[:_)\]/]|[A-Za-z0-9]{16}", rf"\g<0>{_BREAK}", word)


def _entry(entry: TypesetCell, *, wrapped: bool) -> str:
    parts = _NUMBER.fullmatch(entry.text) if entry.number else None
    if parts is None:
        return _prose(entry.text) if wrapped else _inline(entry.text)
    before, digits, exponent, after, stars = parts.groups()
    shown = before.replace("<", "{<}\\,").replace(">", "{>}\\,") + digits.replace(",", "{,}")
    if exponent:
        shown += rf"{{\times}}10^{{{int(exponent)}}}"
    shown += after.replace("%", r"\%") + (f"^{{{stars}}}" if stars else "")
    room = re.sub(r"\*+", r"^{\g<0>}", re.sub(r"\d", "0", entry.pad)).replace("%", r"\%")
    return f"${shown}\\hphantom{{{room}}}$" if room else f"${shown}$"


def _table(grid: TypesetTable, caption: str) -> Iterator[str]:
    # An exponent takes more room as a power of ten than as e-07.
    powers = sum(
        any(row[i].number and "e" in row[i].text for _, row in grid.rows)
        for i in range(len(grid.columns))
    )
    parts = table_parts(grid, max(_PAGE_WIDTH - 2 * powers, 70), _NAME_WIDTH)
    for part in parts:
        footnotes = grid.footnotes if part is parts[-1] else ()
        notes = [rf"{{\footnotesize {_prose(footnote)}\par}}" for footnote in footnotes]
        yield from _part(part, caption if part is parts[0] else "", notes)


def _tabular(part: TablePart) -> tuple[str, list[str], list[str]]:
    """The columns' specification, the lines of the head, and those of the body."""
    grid = part.grid
    wrapped = [a > b for a, b in zip(grid.column_widths, part.widths, strict=True)]
    columns = "".join(
        rf">{{\raggedright\arraybackslash}}p{{{width / 2}em}}" if wraps else "r" if right else "l"
        for width, wraps, right in zip(part.widths, wrapped, grid.numeric, strict=True)
    )
    head = [r"\toprule", *_head(part), r"\midrule"] if any(grid.headers) else [r"\toprule"]
    body = []
    for row, entries in grid.rows:
        cells = [_entry(e, wrapped=wraps) for e, wraps in zip(entries, wrapped, strict=True)]
        if row.emphasis:
            cells = [rf"\textbf{{\boldmath {cell}}}" for cell in cells]
        body.append((r"\midrule " if row.rule else "") + " & ".join(cells) + r" \\")
    return columns, head, body


def _part(part: TablePart, caption: str, notes: list[str]) -> Iterator[str]:
    grid, (columns, head, body) = part.grid, _tabular(part)
    lines = sum(
        max(len(wrap(e.text, width)) for e, width in zip(entries, part.widths, strict=True))
        for _, entries in grid.rows
    )
    if lines <= _ROWS_ON_A_PAGE:
        yield r"\begin{table}[H]\small" + caption
        yield rf"\begin{{tabular}}{{{columns}}}"
        yield from (*head, *body, r"\bottomrule", r"\end{tabular}\par\smallskip")
        yield from (*notes, r"\end{table}")
    else:
        yield rf"{{\small\setlength{{\LTpost}}{{0pt}}\begin{{longtable}}{{{columns}}}"
        yield from [caption + r" \\"] if caption else []
        yield from (*head, r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot")
        yield from (*body, r"\end{longtable}}", *notes)


def _head(part: TablePart) -> Iterator[str]:
    grid = part.grid
    if grid.spans:
        cells = [
            rf"\multicolumn{{{size}}}{{c}}{{{_stacked(header, part.span(first, size), 'c')}}}"
            for header, first, size in grid.span_row()
        ]
        yield " & ".join(cells) + r" \\"
        yield " ".join(rf"\cmidrule(lr){{{at + 1}-{at + size}}}" for _, at, size in grid.spans)
    cells = [
        _stacked(header, width, "r" if right else "l")
        for header, width, right in zip(grid.headers, part.widths, grid.numeric, strict=True)
    ]
    yield " & ".join(cells) + r" \\"


def _stacked(header: str, width: int, alignment: str) -> str:
    if display_width(header) <= width:
        return _inline(header)
    lines = r"\\".join(map(_inline, wrap(header, width)))
    return rf"\begin{{tabular}}[b]{{@{{}}{alignment}@{{}}}}{lines}\end{{tabular}}"
