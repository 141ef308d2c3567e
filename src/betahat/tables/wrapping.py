"""Fitting words and tables into a width without cutting a name or a number."""

from collections.abc import Sequence
from dataclasses import dataclass

from betahat.messages.lines import display_width
from betahat.tables.typeset import TypesetTable

GAP = 2


@dataclass(frozen=True)
class TablePart:
    """Columns that fit side by side, with their widths in characters."""

    grid: TypesetTable
    widths: Sequence[int]

    @property
    def width(self) -> int:
        return self.span(0, len(self.widths))

    def span(self, first: int, size: int) -> int:
        return sum(self.widths[first : first + size]) + GAP * (size - 1)


def fit(text: str, width: int, right: bool = False) -> str:
    room = " " * (width - display_width(text))
    return room + text if right else text + room


def table_parts(grid: TypesetTable, width: int, name_width: int) -> list[TablePart]:
    """Too wide a table wraps its words, then goes on in further parts that repeat its names.

    The first column may shrink to `name_width`; the format decides what becomes of longer names.
    """
    natural, least = width_limits(grid, width, name_width)
    groups = [[0]]
    for column in range(1, len(grid.columns)):
        # Columns under one header move to the next part together, if they can.
        size = next((size for _, first, size in grid.spans if first == column), 1)
        wanted = [*groups[-1], *range(column, column + size)]
        if len(groups[-1]) > 1 and sum(least[i] + GAP for i in wanted) - GAP > width:
            groups.append([0])
        groups[-1].append(column)
    fitted = []
    for columns in groups:
        room = width - GAP * (len(columns) - 1)
        widths = _share([natural[i] for i in columns], [least[i] for i in columns], room)
        fitted.append(TablePart(grid if len(groups) == 1 else grid.only(columns), widths))
    return fitted


def width_limits(
    grid: TypesetTable, width: int = 0, name_width: int = 0
) -> tuple[list[int], list[int]]:
    """Each column's width if nothing in it wraps, and the least that it needs."""
    natural, least = [], []
    for i, longest in enumerate(grid.column_widths):
        entries = [row[i] for _, row in grid.rows]
        if grid.numeric[i]:
            needs = max(len(e.text + e.pad) if e.number else _longest_word(e.text) for e in entries)
        elif i == 0:
            needs = min(longest, name_width)
        else:
            words = max((_longest_word(entry.text) for entry in entries), default=0)
            needs = max(min(words, width // 2), min(longest, width // 4))
        natural.append(max(longest, display_width(grid.headers[i])))
        least.append(max(needs, min(_longest_word(grid.headers[i]), width // 2)))
    for header, first, size in grid.spans:
        for widths, needs in ((natural, display_width(header)), (least, _longest_word(header))):
            lacking = max(needs - sum(widths[first : first + size]) - GAP * (size - 1), 0)
            for offset in range(size):
                widths[first + offset] += (lacking + offset) // size
    return [max(pair) for pair in zip(natural, least, strict=True)], least


def _longest_word(text: str) -> int:
    return max(map(display_width, text.split(" ")))


def _share(natural: Sequence[int], least: Sequence[int], room: int) -> list[int]:
    """Widths that fit `room` if they can. The names get theirs first, then the narrowest."""
    spare = max(room - sum(least), 0)
    first = min(natural[0], least[0] + spare)
    others = list(zip(natural[1:], least[1:], strict=True))
    for cap in range(min(max(natural), room), 0, -1):
        widths = [first, *(min(most, max(cap, floor)) for most, floor in others)]
        if sum(widths) <= room:
            return widths
    return [first, *least[1:]]
