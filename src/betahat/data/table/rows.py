"""The rows of a sheet or text file as text, and what its rows of data look like."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from betahat.data.cells.marks import gap_spellings
from betahat.data.cells.notation import Surroundings
from betahat.data.options import Reading

SAMPLED_ROWS = 100
"""So many rows at each end of a file show its headings and its remarks."""

FIGURE = re.compile(r"[^\w\s]{0,3} ?\d[\d.,:/'\s+]*(?:[eE][+-]?\d+|-\d\d?-\d.*)?[^\w\s]{0,2}원?")
_STARTS_WITH_DIGIT = re.compile(r"[^\w\s]{0,3} ?\d.{0,30}")
_PROVES = {
    mark: re.compile(
        rf"[^\w\s.,]{{0,2}}(?:(?:0|\d{{4,}})\{mark}\d+|\d+\{mark}(?:\d\d?|\d{{4,}})"
        rf"|\d{{1,3}}(?:\{other}\d{{3}})+(?:\{mark}\d+|\{other}\d{{3}}))"
        r"(?:[eE][+-]?\d+)? ?[^\w\s.,]?"
    )
    for mark, other in (".,", ",.")
}
_HANGUL = re.compile("[가-힣\u1100-\u11ff]")


class RawRow(NamedTuple):
    """A row with its number in the file, and its cells trimmed."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells)) if "" in self.cells else self.cells

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""

    def repeats(self, heading: "RawRow") -> bool:
        """Whether it has all of a heading's cells, as where two exports were pasted together."""
        if len(self.cells) > 1 and heading.cell(1) not in ("", self.cells[1]):
            return False
        pairs = zip_longest(self.cells, heading.cells, fillvalue="")
        return all(own.lstrip('\ufeff"').rstrip('"') == other for own, other in pairs if other)


class Body:
    """The kinds that the columns keep, judged by rows well below any headings."""

    def __init__(self, rows: Sequence[RawRow], reading: Reading) -> None:
        first, later = [row.cells for row in rows[:3]], rows[len(rows) // 3 :]
        rows = [row for row in later if row.cells not in first or len(rows) < 10] or later
        counts = sorted(len(row.filled) for row in rows)
        self.usual = counts[len(counts) * 2 // 3]
        """How many cells a row fills."""
        self.has_sections = counts[0] == 1
        """Whether some row holds only a label for the rows below it."""
        rows = [row for row in rows if self.spans(row)][-30:]
        self.columns = list(zip_longest(*(row.cells for row in rows), fillvalue=""))
        self.gaps = set(gap_spellings(reading))
        self.figures: dict[int, set[str]] = {}
        """The columns of numbers, dates or amounts with a unit, each with its cells' shapes."""
        for position, cells in enumerate(self.columns):
            if "".join(cells).replace(".", "").replace("-", "").isdigit():
                self.figures[position] = set()
                continue
            filled = [cell for cell in cells if not self.is_gap(cell)]
            figures = list(filter(_STARTS_WITH_DIGIT.fullmatch, filled))
            if 2 * len(figures) > len(filled) or (
                figures and len(rows) < 7 and filled[-1] in figures
            ):
                dressed = [cell for cell in figures if not FIGURE.fullmatch(cell)]
                self.figures[position] = set(
                    map(_shape, dressed * (2 * len(dressed) > len(figures)))
                )
                # A word that recurs among figures, such as "n.d.", marks a gap.
                words = Counter(cell for cell in filled if cell not in figures)
                self.gaps.update(word for word, count in words.items() if count > 3)

    def spans(self, row: RawRow) -> bool:
        return 2 * len(row.filled) > self.usual

    def split(self, row: RawRow) -> tuple[dict[int, str], list[str]]:
        """The figures, by position, and the words that a row has in the columns of figures."""
        figures, words = {}, []
        for position, shapes in self.figures.items():
            if self.is_gap(cell := row.cell(position)):
                continue
            if FIGURE.fullmatch(cell) or (shapes and _shape(cell) in shapes):
                figures[position] = cell
            else:
                words.append(cell)
        return figures, words

    def is_gap(self, cell: str) -> bool:
        return cell in self.gaps or not cell.strip(".:…*-–—?")


def _shape(cell: str) -> str:
    """`25세` and `31세` have one shape, and so have `3 Apr 2026` and `13 May 2026`."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d[\d.,]*", "0", cell))


def surroundings(rows: Sequence[RawRow], separator: str | None) -> Surroundings:
    """What a heading and the first rows of data show about the way this file writes numbers."""
    decimals: set[str] = set()
    korean = any(_HANGUL.search("".join(row.cells)) for row in rows[:2])
    around = Surroundings(separator=separator, korean=korean)
    for cells in zip_longest(*(row.cells for row in rows[1:]), fillvalue=""):
        for mark in filter("".join(cells).__contains__, {".", ","} - decimals):
            first = [cell for cell in cells if cell][:20]
            is_figures = 2 * sum(bool(FIGURE.fullmatch(cell)) for cell in first) > len(first)
            proofs = list(filter(_PROVES[mark].fullmatch, cells if is_figures else ()))
            if proofs and not around.are_answers(proofs):
                decimals.add(mark)
    return replace(around, decimals=frozenset(decimals))
