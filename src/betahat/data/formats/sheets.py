"""What the XML of a workbook declares about a sheet, beyond the values of its cells."""

import re
import zipfile
from dataclasses import dataclass, field
from html import unescape
from posixpath import basename

from betahat.data.area import column_number

Cell = tuple[int, int]
"""A row and a column, from 0."""

_ATTRIBUTE = re.compile(r"""([\w-]+)=(?:"([^"]*)"|'([^']*)')""")
_FIRST_BYTES = 1 << 20
_ADDRESS = r'c r="([A-Z]{1,3})(\d{1,9})"'
_FORMULA = re.compile(
    rf"{_ADDRESS}[^>/]*><(?:\w+:)?f\b[^>]*?(?:/>|>([^<]*)</[^>]*>)(?:<(?:\w+:)?v>([^<]*))?"
)
_COLUMN_SUM = re.compile(r"(?:SUM\(|SUBTOTAL\(\d+,)\$?([A-Z]+)\$?\d+:\$?\1\$?\d+\)")
_DIMENSION = re.compile(r'dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,9})"')
_SHEET_PART = re.compile(r"sheet.*\.xml$", re.IGNORECASE)
_ODS_TAG = re.compile(r"<table:(table-row|table-cell|covered-table-cell)(?=[\s/>])([^>]*)>")


@dataclass
class Declarations:
    merged: list[tuple[Cell, Cell]] = field(default_factory=list)
    hidden: list[int] = field(default_factory=list)
    totals: set[int] = field(default_factory=set)
    uncalculated: list[Cell] = field(default_factory=list)
    per_cent: list[Cell] = field(default_factory=list)
    """In a long sheet, only the first of the cells that are shown as percentages."""
    indents: dict[Cell, int] = field(default_factory=dict)
    """How far cells are indented, by their format or by spaces."""
    corner: Cell = (0, 0)
    """How far the filled cells reach, if that was asked."""


def claimed_cells(archive: zipfile.ZipFile) -> int:
    """The size of the largest range that a sheet claims. Formatting alone also widens it."""
    sizes = [0]
    for name in filter(_SHEET_PART.search, archive.namelist()):
        with archive.open(name) as part:
            if claimed := _DIMENSION.search(part.read(1 << 14).decode(errors="replace")):
                sizes.append(column_number(claimed[1]) * int(claimed[2]))
    return max(sizes)


def is_per_cent(code: str) -> bool:
    """Whether a number format multiplies by 100, as it does not for a quoted or escaped sign."""
    return "%" in code and "%" in re.sub(r'"[^"]*"|[\\_*].', "", code)


def xlsx_declarations(archive: zipfile.ZipFile, sheet: str, with_corner: bool) -> Declarations:
    members = {basename(name).lower(): name for name in archive.namelist()}

    def part(name: str) -> str:
        member = members.get(basename(name).lower())
        return archive.read(member).decode(errors="replace") if member else ""

    book = part("workbook.xml")
    targets = {tag["Id"]: tag["Target"] for tag in _tags(part("workbook.xml.rels"), "Relationship")}
    ids = {tag.get("name"): tag.get("id", "") for tag in _tags(book, "sheet")}
    xml = part(path := targets.get(ids.get(sheet, ""), ""))
    found = Declarations()
    corners = r'mergeCell ref="([A-Z]{1,3})(\d{1,9}):([A-Z]{1,3})(\d{1,9})"'
    found.merged = [(_cell(*ends[:2]), _cell(*ends[2:])) for ends in re.findall(corners, xml)]
    # A pattern skips to its rare first letter, which is several times as quick as `in`.
    if re.search("hidden=", xml):
        rows = re.findall(r'row r="(\d+)"[^>]* hidden="(?:1|true)"', xml)
        found.hidden = [int(row) - 1 for row in rows]
    for relation in _tags(part(f"{path}.rels"), "Relationship"):
        for table in _tags(part(relation["Target"]), "table"):
            if table.get("totalsRowCount") == "1":
                found.totals.add(int(re.sub(r".*\D", "", table["ref"])) - 1)
    formulas = _FORMULA.findall(xml) if re.search("f>", xml) else []
    # A program that cannot calculate stores nothing, or stores 0 and asks Excel to calculate.
    unset = ("", "0") if re.search('fullCalcOnLoad="(?:1|true)"', book) else ("",)
    calculated = {letters for letters, *_, value in formulas if value not in unset}
    empty_text = set(re.findall(rf'{_ADDRESS}[^>]* t="str"', xml)) if formulas else set()
    for letters, row, formula, value in formulas:
        if (total := _COLUMN_SUM.fullmatch(formula)) and total[1] == letters:
            found.totals.add(int(row) - 1)
        if not (letters in calculated if value else (letters, row) in empty_text):
            found.uncalculated.append(_cell(letters, row))
    styles = part("styles.xml")
    codes = {tag["numFmtId"]: tag.get("formatCode", "") for tag in _tags(styles, "numFmt")}
    formats = ["9", "10", *(number for number, code in codes.items() if is_per_cent(code))]
    cell_styles = enumerate(_tags(styles.partition("cellXfs")[2], "xf"))
    if per_cent := "|".join(str(n) for n, tag in cell_styles if tag.get("numFmtId") in formats):
        cells = re.findall(rf'{_ADDRESS}[^>]* s="(?:{per_cent})"', xml[:_FIRST_BYTES])
        found.per_cent = [_cell(*cell) for cell in cells]
    cell_formats = re.split(r"<(?:\w+:)?xf\b", styles.partition("cellXfs")[2])[1:]
    depths = (re.search(r'indent="([1-9]\d?)"', text) for text in cell_formats)
    if indents := {str(n): int(depth[1]) for n, depth in enumerate(depths) if depth}:
        cells = re.findall(rf'{_ADDRESS}[^>]* s="({"|".join(indents)})"', xml[:_FIRST_BYTES])
        found.indents = {_cell(letters, row): indents[style] for letters, row, style in cells}
    if with_corner:
        filled = re.finditer(rf"{_ADDRESS}[^>/]*><(?!/)", xml)
        for row, column in (_cell(*cell.groups()) for cell in filled):
            found.corner = max(row, found.corner[0]), max(column, found.corner[1])
    return found


def ods_declarations(archive: zipfile.ZipFile, sheet: str) -> Declarations:
    sheets = re.split("(?=<table:table )", archive.read("content.xml").decode(errors="replace"))
    xml = next((s for s in sheets[1:] if _attributes(s[: s.find(">")]).get("name") == sheet), "")
    found = Declarations()
    thorough = any(word in xml for word in ("-spanned", "visibility", "formula"))
    row, column, height = -1, 0, 1
    for kind, text in map(
        re.Match.groups, _ODS_TAG.finditer(xml if thorough else xml[:_FIRST_BYTES])
    ):
        tag = _attributes(text)
        if kind == "table-row":
            row, column, height = row + height, 0, int(tag.get("number-rows-repeated", 1))
            if tag.get("visibility", "visible") != "visible":
                found.hidden += range(row, row + min(height, 1 << 20))
            continue
        rows, columns = (int(tag.get(f"number-{way}-spanned", 1)) for way in ("rows", "columns"))
        if rows * columns > 1:
            found.merged.append(((row, column), (row + rows - 1, column + columns - 1)))
        if "formula" in tag and "value-type" not in tag and text.endswith("/"):
            found.uncalculated.append((row, column))
        width = int(tag.get("number-columns-repeated", 1))
        if tag.get("value-type") == "percentage":
            found.per_cent += [(row, column + n) for n in range(min(width, 1 << 14))]
        column += width
    return found


def _tags(xml: str, name: str) -> list[dict[str, str]]:
    return list(map(_attributes, re.findall(rf"<(?:\w+:)?{name}\s([^>]*)>", xml)))


def _attributes(text: str) -> dict[str, str]:
    return {name: unescape(one or other) for name, one, other in _ATTRIBUTE.findall(text)}


def _cell(letters: str, row: str) -> Cell:
    return int(row) - 1, column_number(letters) - 1
