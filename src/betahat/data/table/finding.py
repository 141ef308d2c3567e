"""Where the table is among the rows of a sheet or text file: its header, and what is not data."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from betahat.data.cells.marks import gap_spellings
from betahat.data.cells.notation import Surroundings
from betahat.data.files.inputs import Input
from betahat.data.options import Reading
from betahat.data.table import totals
from betahat.data.table.totals import Cells
from betahat.errors import Note
from betahat.messages import Text

SAMPLED_ROWS = 100
"""So many rows at each end of a file show its layout."""

_FIGURE = re.compile(r"[^\w\s]{0,3} ?\d[\d.,:/'\s+eET-]*[^\w\s]{0,2}원?")
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_PROVES = {
    mark: re.compile(
        rf"[^\w\s.,]{{0,2}}(?:(?:0|\d{{4,}})\{mark}\d+|\d+\{mark}(?:\d\d?|\d{{4,}})"
        rf"|\d{{1,3}}(?:\{other}\d{{3}})+(?:\{mark}\d+|\{other}\d{{3}}))"
        r"(?:[eE][+-]?\d+)? ?[^\w\s.,]?"
    )
    for mark, other in (".,", ",.")
}
_UNIT = re.compile(r"[(\[].*[)\]]|[%$€£¥₩℃원]")
_HANGUL = re.compile("[가-힣\u1100-\u11ff]")
_FOOTNOTE = re.compile(r"※|[*#]+ |\W?(?:sources?|notes?|자료|출처|주\d?)\s*[:：)]", re.IGNORECASE)
_SHOWN_CHARACTERS = 40
_MANY_ROWS = 10
"""Among so many, a level called Mean would hardly stand in the last row alone."""


@dataclass(frozen=True)
class Row:
    """A row that is not empty, with its cells trimmed."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""


@dataclass(frozen=True)
class Skipped:
    """A row that is not data: a title, units, totals or a footnote."""

    role: str
    line: int
    label: str

    @classmethod
    def of(cls, role: str, row: Row, label: str | None = None) -> "Skipped":
        return cls(role, row.line, (label or row.filled[0])[:_SHOWN_CHARACTERS])

    def note(self, place: Text) -> Note:
        text = Text(f"reading.skipped_{self.role}", place=place, cell=self.label)
        is_total = self.role in ("totals", "sums")
        return Note("totals_row", text) if is_total else Note("rows_skipped", text)


@dataclass(frozen=True)
class Layout:
    header: Row
    first_line: int
    """No row before this line is data."""
    skipped: tuple[Skipped, ...]
    labels: frozenset[tuple[int, str]]
    """The words for a total that are levels of a column, since they stand in rows of data."""

    def skipped_at_end(self, rows: Sequence[Row]) -> list[Skipped]:
        """The totals and footnotes among the last rows of the file."""
        skipped: list[Skipped] = []
        # Rows that might be data are skipped only beside one that is not.
        certain = 0
        cells = [row.cells for row in rows]
        for index in reversed(range(len(rows))):
            row, others = rows[index], cells[:index]
            set_apart = index > 0 and row.line > rows[index - 1].line + 1
            if total := _totals(row, others, self.labels):
                skipped.append(total)
                certain = len(skipped)
            elif word := totals.label(totals.STATISTIC, row.cells, others):
                skipped.append(Skipped.of("totals", row, word))
                certain = len(skipped) if index >= _MANY_ROWS or certain else 0
            elif word := totals.label(totals.LIKE_A_STATISTIC, row.cells, others):
                follows = certain and certain == len(skipped) and skipped[-1].role != "footnote"
                skipped.append(Skipped.of("totals", row, word))
                certain += bool(follows)
            elif self._is_footnote(row, set_apart and rows[1].line == rows[0].line + 1):
                skipped.append(Skipped.of("footnote", row))
                certain = len(skipped)
            elif self._is_footnote(row, set_apart=True):
                skipped.append(Skipped.of("footnote", row))
            else:
                break
        return skipped[:certain][::-1]

    def notes(self, at_end: Sequence[Skipped], place: Callable[[int], Text]) -> list[Note]:
        notes = [row.note(place(row.line)) for row in (*self.skipped, *at_end)]
        if self.labels:
            text = Text("reading.totals_among_rows", cell=min(self.labels)[1])
            notes.append(Note("totals_among_rows", text))
        return notes

    def _is_footnote(self, row: Row, set_apart: bool) -> bool:
        first = row.cells[0]
        if len(self.header.filled) < 2 or not first or any(map(_FIGURE.fullmatch, row.filled)):
            return False
        alone = len(row.filled) == 1
        return bool((set_apart and alone and " " in first) or _FOOTNOTE.match(first))


def find_layout(rows: Sequence[Row], input: Input, reading: Reading) -> tuple[Layout, list[Row]]:
    """The layout that the first rows show, and those of them that are data."""
    if not rows:
        raise input.error("reading.empty")
    body = _Body(rows[len(rows) // 2 :], reading)
    position = _header_position(rows, body)
    header, data = rows[position], list(rows[position + 1 :])
    if all(map(_FIGURE.fullmatch, header.filled)) and any(map(_FRACTION.fullmatch, header.filled)):
        raise input.error("reading.no_header", line=header.line, cell=header.filled[0])
    skipped = [Skipped.of("title", row) for row in rows[:position][:1]]
    if len(data) > 2 and body.is_units(data[0]):
        skipped.append(Skipped.of("units", data.pop(0)))
    if len(data) > 2 and (total := _first_totals(data)):
        skipped.append(total)
        del data[0]
    cells = {
        (p, row.cell(p)) for p in range(body.width) if p not in body.figures for row in data[:-5]
    }
    levels = frozenset(pair for pair in cells if totals.TOTAL.fullmatch(totals.squeezed(pair[1])))
    first_line = max([header.line, *(row.line for row in skipped)]) + 1
    return Layout(header, first_line, tuple(skipped), levels), data


def _first_totals(data: Sequence[Row]) -> Skipped | None:
    """A table may have its totals at both ends, which does not make their label a level."""
    last = totals.label(totals.TOTAL, data[-1].cells, ())
    return _totals(data[0], [row.cells for row in data[1 : -1 if last else None]])


class _Body:
    """What rows of data look like in this file."""

    def __init__(self, rows: Sequence[Row], reading: Reading) -> None:
        self._gaps = set(gap_spellings(reading, text=False))
        self.width = max(len(row.cells) for row in rows)
        self.usual = sorted(len(row.filled) for row in rows)[len(rows) // 2]
        self.figures = {
            position
            for position in range(self.width)
            if _mostly_figures((row.cell(position) for row in rows), self._gaps)
        }

    def words(self, row: Row) -> int:
        """How many cells that should be figures are not."""
        cells = map(row.cell, self.figures)
        return sum(cell not in self._gaps and not _FIGURE.fullmatch(cell) for cell in cells)

    def has_figure(self, row: Row) -> bool:
        return any(_FIGURE.fullmatch(row.cell(position)) for position in self.figures)

    def is_units(self, row: Row) -> bool:
        """Words over several columns of figures, or nothing but signs and brackets."""
        words = 0 if self.has_figure(row) else self.words(row)
        return words > 1 or (words == 1 and all(map(_UNIT.fullmatch, row.filled)))

    def names(self, row: Row) -> int:
        """How many columns the row would name, but for the first, which may be an index."""
        return sum(map(bool, row.cells[1 : self.width]))


def _header_position(rows: Sequence[Row], body: _Body) -> int:
    """The first row that spans the table, unless a later one of words names more columns.

    Where both name as many, the later is the header only if the earlier looks like a title.
    """
    chosen = next(
        index
        for index, row in enumerate(rows)
        if 2 * len(row.filled) > body.usual
        or (not row.cells[0] and body.names(row) == body.usual - 1)
    )
    data_seen = False
    for index in range(chosen + 1, len(rows) // 2 + 1):
        row, best = rows[index], rows[chosen]
        gain = body.names(row) - body.names(best)
        if data_seen and gain <= 0:
            continue
        words, has_figure = body.words(row), body.has_figure(row)
        if gain > 0:
            is_header = words == len(body.figures) or (
                2 * words >= len(body.figures) and not data_seen
            )
        else:
            set_apart = row.line > rows[index - 1].line + 1
            is_title = best.cells[0].endswith(":") or best.cells[0].startswith("#")
            is_title = is_title or set_apart or body.words(best) < words
            is_header = gain == 0 and is_title and not has_figure
        if words and is_header:
            chosen = index
        data_seen = data_seen or (has_figure and not words)
    return chosen


def surroundings(header: Row, data: Sequence[Row], separator: str | None) -> Surroundings:
    """What the first rows show about the way this file writes numbers."""
    decimals = {
        mark
        for cells in zip_longest(*(row.cells for row in data), fillvalue="")
        for mark, proof in _PROVES.items()
        if any(map(proof.fullmatch, cells)) and _mostly_figures(cells, {""})
    }
    korean = any(_HANGUL.search("".join(row.cells)) for row in (header, *data[:1]))
    return Surroundings(frozenset(decimals), separator, korean)


def empty_columns(width: int, data: Sequence[Row]) -> set[int]:
    return {p for p in range(width) if not any(row.cell(p) for row in data)}


def _mostly_figures(cells: Iterable[str], gaps: set[str]) -> bool:
    filled = list(islice((cell for cell in cells if cell not in gaps), 20))
    return 2 * sum(bool(_FIGURE.fullmatch(cell)) for cell in filled) > len(filled)


def _totals(
    row: Row, others: Sequence[Cells], levels: Collection[tuple[int, str]] = ()
) -> Skipped | None:
    if word := totals.label(totals.TOTAL, row.cells, others, levels):
        return Skipped.of("totals", row, word)
    return Skipped.of("sums", row) if totals.adds_up(row.cells, others) else None
