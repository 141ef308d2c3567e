"""The rows that head a table, and the names that they give its columns.

Headings end where the columns take on the kinds that they keep.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from betahat.data.options import HEADING_JOINT
from betahat.data.table.rows import Body, RawRow

_MOST_HEADINGS = 6
_PERIOD = re.compile(r"(?:1[89]|20)\d\d(?:[-./ ]* ?[01]?\d(?:/[24]|[-./ ]* ?[0-3]?\d)?\.?)?")
_UNIT = re.compile(r"[(\[].*[)\]]|[%$€£¥₩℃원]")
_COLUMN_NUMBER = re.compile(r"[(\[]?-?(\d+)[)\]]?")
_SURVEY_TOOL = re.compile(r'(?:Open-Ended )?Response|\{"ImportId":.*|\{\'ImportId\':.*')
_CAPTION = re.compile(r"#.*|.*[:：]|[(\[].*[:：].*|\(?단위.*")


def find_headings(rows: Sequence[RawRow], body: Body) -> list[RawRow]:
    """The heading rows, from the top. There are none if the first row of the table is data."""
    start, stop = _above_data(rows, body)
    spaced = all(later.line > row.line + 1 for row, later in pairwise(rows[stop:]))
    blocks: list[list[int]] = []
    for index in range(start, stop):
        if not blocks or (not spaced and rows[index].line > rows[index - 1].line + 1):
            blocks.append([])
        blocks[-1].append(index)
    # The last block that spans the table holds the headings, perhaps under a title.
    tops = ([i for i in block if not _is_title(rows[i:], body)] for block in reversed(blocks))
    top = next((found[0] for found in tops if found), stop)
    if top == len(rows) or not _can_head(rows[top], body):
        return []
    headings = [rows[top]]
    for row in rows[top + 1 : min(top + _MOST_HEADINGS, len(rows) - 1)]:
        if not _continues(headings, row, body):
            break
        headings.append(row)
    return headings


def column_names(headings: Sequence[RawRow], width: int) -> tuple[list[str], list[str]]:
    """Each column's name, and its label from rows that explain the names without being them."""
    levels = [
        [
            "" if index and _SURVEY_TOOL.fullmatch(cell) else cell
            for cell in map(row.cell, range(width))
        ]
        for index, row in enumerate(headings)
        if not (index and _numbers_columns(row) and row is headings[-1] and row.cells[0])
    ]
    if len(levels) < 2:
        return (levels or [[""] * width])[0], []
    first, second, *_ = levels
    # A heading that is merged downwards is exported twice, or with a blank under it.
    stacked = first[0] == second[0] and max(map(len, second)) < 30 and len(levels) == len(headings)
    named = [name for name, *lower in zip(*levels, strict=True) if name or any(lower)]
    if not stacked and all(named[1:]) and len(set(named)) == len(named):
        return first, second
    for depth, level in enumerate(levels[:-1]):
        for at in range(1, width):
            same_parent = all(upper[at] == upper[at - 1] for upper in levels[:depth])
            if same_parent and all(
                any(lower[p] for lower in levels[depth + 1 :]) for p in (at - 1, at)
            ):
                level[at] = level[at] or level[at - 1]
    parts = (dict.fromkeys(filter(None, cells)) for cells in zip(*levels, strict=True))
    return list(map(HEADING_JOINT.join, parts)), []


def _above_data(rows: Sequence[RawRow], body: Body) -> tuple[int, int]:
    """The stretch just above the first row of data. A line such as `Year:,2026` is no such row."""
    if not body.figures:
        top = next((i for i in range(len(rows)) if not _is_title(rows[i:], body)), 0)
        return top, top + 1
    start, first, full = 0, None, 0
    for index, row in enumerate(rows):
        figures, words = body.split(row)
        if figures and len(figures) >= len(words) and not _are_labels(figures, body):
            first = index if first is None else first
            full += (
                body.spans(row) and 2 * len(figures) > len(body.figures) and ":" not in row.cells[0]
            )
            if full > 2:
                break
        elif first is not None and (words or figures) and index < len(rows) - 1:
            above = rows[:index]
            wider = len(row.filled) > max(len(other.filled) for other in above[first:])
            apart = row.line > above[-1].line + 1 or not full
            if body.spans(row) and (wider or apart) and not any(map(row.repeats, above)):
                start, first, full = index, None, 0
    stop = len(rows) if first is None else first
    while stop < len(rows) - 1 and stop == start and _is_title(rows[stop:], body):
        start = stop = stop + 1
    return start, stop


def _is_title(rows: Sequence[RawRow], body: Body) -> bool:
    """Whether the first of these rows names too few columns to be a heading of the next."""
    row, below = rows[0], rows[1:2]
    if not below:
        return False
    figures, words = body.split(below[0])
    heading_below = len(words) > len(figures) or _are_labels(figures, body) or not body.figures
    heading_below &= below[0].line == row.line + 1
    lone = len(set(row.filled)) == 1 and body.usual > 1
    if lone and heading_below:
        return (
            all(below[0].cell(p) for p, cell in enumerate(row.cells) if cell)
            or len(row.cells) < 2
            or not body.spans(below[0])
            or bool(_CAPTION.fullmatch(row.filled[0]))
            or (bool(row.cells[0]) and not below[0].cells[0] and len(row.filled[0]) > 15)
        )
    if heading_below and len(below[0].filled) >= len(row.filled):
        short = len(row.cells) < len(body.columns) - (not body.figures)
        if short or (any(map(_CAPTION.fullmatch, row.filled)) and body.usual > 1):
            return True
    if heading_below and body.figures:
        return False
    return not body.spans(row) and not (not row.cells[0] and len(row.filled) == body.usual - 1)


def _can_head(row: RawRow, body: Body) -> bool:
    """Whether the table's first row differs from the rows of data."""
    figures, words = body.split(row)
    if words or _are_labels(figures, body) or (figures and not row.cells[0]):
        return True
    if figures:
        return False
    levels = [cell in column for cell, column in zip(row.cells, body.columns, strict=False) if cell]
    repeated = row.cells in map(list, zip(*body.columns, strict=True))
    return (
        2 * sum(levels) <= len(levels)
        or (repeated and min(map(len, map(set, body.columns))) > 2)
        or len(body.columns[0]) < 3
    )


def _continues(headings: Sequence[RawRow], row: RawRow, body: Body) -> bool:
    """Whether the row under some headings is one too."""
    figures, words = body.split(row)
    signed = [p for p, cell in enumerate(row.cells) if _SURVEY_TOOL.fullmatch(cell)]
    if any(row.cells[p] not in column[-3:] for p in signed for column in body.columns[p : p + 1]):
        return len(words) >= len(figures)
    if len(headings) == 1 and any(cell.startswith('{"ImportId"') for cell in row.cells):
        return True
    if _numbers_columns(row) and (len(figures) < len(row.filled) or not row.filled[0].isdigit()):
        return True
    names = [tuple(h.cell(p) for h in headings) for p in range(len(body.columns))]
    used = [p for p, column in enumerate(body.columns) if row.cell(p) and (p or any(names[0]))]
    # A name is open if it is missing, if another column has it too, or if it is repeated below.
    is_open = any(not any(names[p]) or names.count(names[p]) > 1 for p in used)
    is_open |= any(row.cells[p] == names[p][-1] for p in used[:1])
    is_open |= len(headings) > 1 and any(not names[p][-1] for p in used if p in body.figures)
    if len(figures) >= max(len(words), 1):
        return is_open and _are_labels(figures, body)
    if is_open:
        unseen = any(row.cells[p] not in body.columns[p] and not any(names[p]) for p in used)
        return bool(words) or (unseen and not row.cells[0] and all(body.columns[0]))
    return len(words) > 1 or (len(words) == 1 and all(map(_UNIT.fullmatch, row.filled)))


def _are_labels(figures: dict[int, str], body: Body) -> bool:
    """Whether figures name their columns: years over other numbers, or steps like 5, 10, 15."""
    unlike = [
        p
        for p in figures
        if sum(map(bool, map(_PERIOD.fullmatch, body.columns[p][-9:]))) < 2
        or (len(body.columns[p]) < 4 and len(set(figures.values())) > 1)
    ]
    if not figures or (unlike and all(map(_PERIOD.fullmatch, figures.values()))):
        return bool(figures)
    try:
        values = [float(cell) for cell in figures.values()]
    except ValueError:
        return False
    steps = {round(later - value, 9) for value, later in pairwise(values)}
    common = sum(cell in body.columns[p] for p, cell in figures.items())
    rising = bool(steps) and min(steps) > 0 and 2 * common < len(values) + 2 * (values[0] == 0)
    return rising and (
        len(values) > 5 or (len(steps) == 1 and (len(values) > 2 or values == [0, 1]))
    )


def _numbers_columns(row: RawRow) -> bool:
    """Whether the row reads (1), (2), (3) and so on."""
    found = [_COLUMN_NUMBER.fullmatch(cell) for cell in row.filled]
    numbers = [int(each[1]) for each in found if each]
    return len(found) > 1 and numbers in (list(range(n, n + len(found))) for n in (1, 2))
