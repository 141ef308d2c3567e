"""Rows and cells as options name them: `7`, `2-4`, `A5:F40`."""

import re
import sys
from collections.abc import Sequence
from typing import NamedTuple, Self

_ROWS = re.compile(r"([1-9]\d{0,11})(?: ?- ?([1-9]\d{0,11}))?")
_CORNER = r"\$?([A-Z]{0,3})\$?([1-9]\d{0,11})?"
_AREA = re.compile(f"{_CORNER}(?::{_CORNER})?")


class Area(NamedTuple):
    first_line: int = 1
    last_line: int = sys.maxsize
    columns: range = range(sys.maxsize)

    @classmethod
    def of(cls, text: str) -> Self | None:
        """What a corner leaves out is open, as in `A5:F`. A single corner is the first."""
        if not (found := _AREA.fullmatch(text.upper().replace(" ", ""))):
            return None
        left, top, right, bottom = found.groups()
        columns = range(column_number(left or "A") - 1, column_number(right or "") or sys.maxsize)
        area = cls(int(top or 1), int(bottom or sys.maxsize), columns)
        return area if columns and area.first_line <= area.last_line else None

    def __str__(self) -> str:
        left, right = _letters(self.columns.start + 1), _letters(self.columns.stop)
        return f"{left}{self.first_line}:{right}{self.last_line}".removesuffix(str(sys.maxsize))


def column_number(letters: str) -> int:
    """A is 1, and AA is 27."""
    return sum((ord(letter) - 64) * 26**i for i, letter in enumerate(reversed(letters)))


def _letters(number: int) -> str:
    rest, last = divmod(number - 1, 26)
    return (_letters(rest) if rest else "") + chr(65 + last)


def row_spans(entries: Sequence[str]) -> list[tuple[int, int]] | None:
    """The first and last row of each entry, or `None` if one names no rows."""
    found = [_ROWS.fullmatch(part.strip()) for entry in entries for part in entry.split(",")]
    spans = [(int(each[1]), int(each[2] or each[1])) for each in found if each]
    return spans if len(spans) == len(found) and all(a <= b for a, b in spans) else None
