"""The sheets of a workbook as grids of cells, from the library that reads its format."""

import io
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.data.formats.inputs import Input
from betahat.data.formats.sheets import (
    Cell,
    Declarations,
    claimed_cells,
    is_per_cent,
    ods_declarations,
    xlsx_declarations,
)

LARGEST_UNPACKED = 1 << 30
LARGEST_RANGE = 100_000_000
"""The reader keeps every cell of the rectangle that the filled ones span."""

_INDENTED_ROWS = 2100
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")
_ODS_DURATION = re.compile(r"(-?)PT(\d{1,9})H(\d\d?)M(\d\d?(?:\.\d+)?)S")
_ELAPSED = re.compile(r"\[[hms]+\]", re.IGNORECASE)
_TEXT, _NUMBER, _DATE, _BOOLEAN = 1, 2, 3, 4
"""xlrd's types of cell."""

Grid = NDArray[np.object_]
"""The cells from A1 on, as Python's own values, with `None` for an empty one."""


def open_book(input: Input, format: str) -> "_ZippedBook | _BinaryBook":
    with input.parsing(format):
        return _BinaryBook(input) if format == "xls" else _ZippedBook(input, format)


class _ZippedBook:
    """`.xlsx`, `.xlsb` and `.ods`."""

    def __init__(self, input: Input, format: str) -> None:
        from python_calamine import CalamineWorkbook, SheetVisibleEnum

        self._input, self._format, content = input, format, input.read()
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        members = self._archive.infolist()
        if (size := sum(member.file_size for member in members)) > LARGEST_UNPACKED:
            limit = LARGEST_UNPACKED >> 20
            raise input.error("reading.workbook_too_large", size=size >> 20, limit=limit)
        if format == "xlsx" and not any("workbook." in member.filename for member in members):
            raise input.error("reading.archive")
        if any(member.flag_bits & 1 for member in members):
            raise input.error("reading.protected")
        self._may_be_huge = claimed_cells(self._archive) > LARGEST_RANGE
        self._book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = self._book.sheets_metadata
        self.visible = {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in sheets}

    def load(self, name: str) -> tuple[Grid, Declarations]:
        # The XML is searched on another thread while calamine reads the cells.
        with self._input.parsing(self._format), ThreadPoolExecutor(1) as pool:
            if self._format == "ods":
                declared = pool.submit(ods_declarations, self._archive, name)
            else:
                declared = pool.submit(xlsx_declarations, self._archive, name, self._may_be_huge)
            if self._may_be_huge:
                row, column = (n + 1 for n in declared.result().corner)
                if row * column > LARGEST_RANGE:
                    corner = {"row": row, "column": column, "limit": LARGEST_RANGE}
                    raise self._input.error("layout.far_cell", **corner)
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=False)
            grid = np.empty(np.add(sheet.end or (0, 0), 1), object)
            if sheet.end:
                cells = chain.from_iterable(sheet.iter_rows(empty_as_none=True))
                filled = np.fromiter(cells, object).reshape(-1, sheet.width)
                grid[-len(filled) :, -sheet.width :] = filled
            grid, spaces = _tidied(grid)
            declared.result().indents |= spaces
            return grid, declared.result()


class _BinaryBook:
    """`.xls`. Calamine refuses some that portals write, for the order of their parts."""

    def __init__(self, input: Input) -> None:
        import xlrd

        if _ENCRYPTED_PACKAGE in (content := input.read()):
            raise input.error("reading.protected")
        self._input, log = input, io.StringIO()
        self._book = xlrd.open_workbook(file_contents=content, formatting_info=True, logfile=log)
        self.visible = {sheet.name: not sheet.visibility for sheet in self._book.sheets()}
        formats = [self._book.format_map.get(style.format_key) for style in self._book.xf_list]
        self._codes = [(format and format.format_str) or "" for format in formats]

    def load(self, name: str) -> tuple[Grid, Declarations]:
        sheet = self._book.sheet_by_name(name)
        with self._input.parsing("xls"):
            rows = [list(map(self._value, row)) for row in sheet.get_rows()]
        grid, spaces = _tidied(np.array(rows or [[None]], object))
        depths = [style.alignment.indent_level for style in self._book.xf_list]
        cells = np.ndindex(min(sheet.nrows, _INDENTED_ROWS) * any(depths), min(sheet.ncols, 4))
        return grid, Declarations(
            indents={(r, c): n for r, c in cells if (n := depths[sheet.cell_xf_index(r, c)])}
            | spaces,
            merged=[((a, c), (b - 1, d - 1)) for a, b, c, d in sheet.merged_cells],
            hidden=sorted(row for row, info in sheet.rowinfo_map.items() if info.hidden),
            per_cent=[
                (row, column)
                for row in range(min(sheet.nrows, 200))
                for column, cell in enumerate(sheet.row(row))
                if type(cell.value) is float and is_per_cent(self._codes[cell.xf_index])
            ],
        )

    def _value(self, cell: Any) -> Any:
        if cell.ctype in (_TEXT, _NUMBER):
            return cell.value
        if cell.ctype != _DATE:
            return bool(cell.value) if cell.ctype == _BOOLEAN else None
        from xlrd import xldate_as_datetime

        if _ELAPSED.search(self._codes[cell.xf_index]):
            return timedelta(milliseconds=round(cell.value * 86_400_000))
        if not 0 <= cell.value < 2_900_000:
            return cell.value
        moment = xldate_as_datetime(cell.value, self._book.datemode)
        return moment.time() if cell.value < 1 else moment if cell.value % 1 else moment.date()


def _tidied(grid: Grid) -> tuple[Grid, dict[Cell, int]]:
    """The cells trimmed, and how many spaces led those of the first columns."""
    cells: Any = grid.ravel()
    texts, spaces = {cell for cell in cells if type(cell) is str}, {}
    if changed := {text: tidy for text in texts if (tidy := _tidy(text)) != text}:
        for (row, column), cell in np.ndenumerate(grid[:_INDENTED_ROWS, :4]):
            if changed.get(cell) and cell[0].isspace():
                spaces[row, column] = len(cell) - len(cell.lstrip())
        cells[:] = [changed.get(cell, cell) if type(cell) is str else cell for cell in cells.flat]
    return grid, spaces


def _tidy(cell: str) -> str | timedelta | None:
    if cell.startswith(("PT", "-PT")) and (found := _ODS_DURATION.fullmatch(cell)):
        length = timedelta(hours=int(found[2]), minutes=int(found[3]), seconds=float(found[4]))
        return -length if found[1] else length
    return cell.strip() or None
