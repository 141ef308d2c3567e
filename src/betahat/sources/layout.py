"""Where the table is among the rows of a sheet or text file: its header, and what is not data."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high

from betahat.errors import Note
from betahat.messages import Text
from betahat.sources.cells import Surroundings
from betahat.sources.inputs import Input
from betahat.sources.options import Reading
from betahat.sources.survey import gap_spellings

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
_HANGUL = re.compile("[가-힣]")
_TOTAL = re.compile(
    r"\W*(?:(?:grand|overall)?(?:totals?|sum)|average|mean|summe|gesamt(?:summe)?"
    r"|총?합?계|총합|전체(?:합계)?|평균|合計|合计|總計)(?:\(.*\))?\W*"
)
_FOOTNOTE = re.compile(r"[※#]|\*+ |\W?(?:sources?|notes?|자료|출처|주\d?)\s*[:：)]", re.IGNORECASE)
_SHOWN_CHARACTERS = 40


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
        return Note("totals_row", text) if self.role == "totals" else Note("rows_skipped", text)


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
        skipped = []
        for index in reversed(range(len(rows))):
            row = rows[index]
            set_apart = index > 0 and row.line > rows[index - 1].line + 1
            if total := _total_label(row, rows[:index], self.labels):
                skipped.append(Skipped.of("totals", row, total))
            elif self._is_footnote(row, set_apart and rows[1].line == rows[0].line + 1):
                skipped.append(Skipped.of("footnote", row))
            else:
                break
        return skipped[::-1]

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
    gaps = set(gap_spellings(reading, text=False))
    body = rows[len(rows) // 2 :]
    width = max(len(row.cells) for row in body)
    figures = [p for p in range(width) if _mostly_figures([row.cell(p) for row in body], gaps)]

    def words(row: Row) -> int:
        """How many cells that should be figures are not."""
        return sum(row.cell(p) not in gaps and not _FIGURE.fullmatch(row.cell(p)) for p in figures)

    def has_figure(row: Row) -> bool:
        return any(_FIGURE.fullmatch(row.cell(p)) for p in figures)

    usual = median_high(len(row.filled) for row in body)
    wide = [2 * len(row.filled) > usual or _heads_index(row, usual) for row in rows]
    start = wide.index(True)
    # The header is the fullest row above the first that is plainly data.
    end = next(
        (i for i in range(start + 1, len(rows)) if has_figure(rows[i]) and not words(rows[i])),
        start + 1,
    )
    chosen = start
    for index in range(start + 1, end):
        row, best = rows[index], rows[chosen]
        gain = sum(map(bool, row.cells[1:width])) - sum(map(bool, best.cells[1:width]))
        is_title = row.line > rows[index - 1].line + 1 or best.cells[0].endswith(":")
        is_title = is_title or best.cells[0].startswith("#") or words(best) < words(row)
        if (gain > 0 and 2 * words(row) >= len(figures)) or (
            gain == 0 and is_title and words(row) and not has_figure(row)
        ):
            chosen = index
    header, data = rows[chosen], list(rows[chosen + 1 :])
    if not data:
        raise input.error("reading.no_rows")
    if all(map(_FIGURE.fullmatch, header.filled)) and any(map(_FRACTION.fullmatch, header.filled)):
        raise input.error("reading.no_header", line=header.line, cell=header.filled[0])

    skipped = [Skipped.of("title", row) for row in rows[:chosen][:1]]
    if len(data) > 2 and words(data[0]) > 1 and not has_figure(data[0]):
        skipped.append(Skipped.of("units", data.pop(0)))
    if len(data) > 2 and (total := _total_label(data[0], data[1:-1], frozenset())):
        skipped.append(Skipped.of("totals", data.pop(0), total))
    textual = frozenset(range(width)) - frozenset(figures)
    labels = frozenset(
        (p, row.cell(p)) for p in textual for row in data[:-5] if _is_total(row.cell(p))
    )
    return Layout(header, data[0].line, tuple(skipped), labels), data


def surroundings(header: Row, data: Sequence[Row], separator: str | None) -> Surroundings:
    """What the first rows show about the way this file writes numbers."""
    columns = [[row.cell(p) for row in data] for p in range(len(data[0].cells))]
    decimals = {
        mark
        for cells in columns
        for mark, proof in _PROVES.items()
        if any(map(proof.fullmatch, cells)) and _mostly_figures(cells, {""})
    }
    korean = _HANGUL.search(unicodedata.normalize("NFC", "".join(header.cells + data[0].cells)))
    return Surroundings(frozenset(decimals), separator, bool(korean))


def empty_columns(width: int, data: Sequence[Row]) -> set[int]:
    return {p for p in range(width) if not any(row.cell(p) for row in data)}


def _heads_index(row: Row, usual: int) -> bool:
    return not row.cells[0] and len(row.filled) == usual - 1


def _mostly_figures(cells: Sequence[str], gaps: set[str]) -> bool:
    filled = [cell for cell in cells if cell not in gaps][:20]
    return 2 * sum(bool(_FIGURE.fullmatch(cell)) for cell in filled) > len(filled)


def _is_total(cell: str) -> bool:
    return bool(_TOTAL.fullmatch("".join(unicodedata.normalize("NFC", cell).lower().split())))


def _total_label(row: Row, others: Sequence[Row], levels: frozenset[tuple[int, str]]) -> str | None:
    """A word for a total labels the row, unless other rows show that it is a level."""
    for position, cell in enumerate(row.cells):
        if _is_total(cell):
            if (position, cell) in levels or any(cell == o.cell(position) for o in others):
                return None
            return cell
        if any(map(str.isalpha, cell)) and not _FIGURE.fullmatch(cell):
            return None
    return None
