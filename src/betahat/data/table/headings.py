"""The rows that head a table, and the names that they give its columns.

Headings end where the columns take on the kinds that they keep.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, takewhile

from betahat.data.options import HEADING_JOINT
from betahat.data.table.rows import FIGURE, Body, RawRow

_MOST_HEADINGS = 6
PERIOD = re.compile(r"(?:1[89]|20)\d\d(?:[-./ ]* ?[01]?\d(?:/[24]|[-./ ]* ?[0-3]?\d)?\.?)?")
_UNIT = re.compile(r"[(\[].*[)\]]|[%$€£¥₩℃원]")
_COLUMN_NUMBER = re.compile(r"[(\[]?-?(\d+)[)\]]?")
_SURVEY_TOOL = re.compile(r'(?:Open-Ended )?Response|\{"ImportId":.*|\{\'ImportId\':.*')
_CAPTION = re.compile(r"#.*|.*[:：]|[(\[].*[:：].*|\(?단위.*")


def find_headings(rows: Sequence[RawRow], body: Body) -> list[RawRow]:
    """The heading rows, from the top. There are none if the first row of the table is data."""
    top = _top(rows, body)
    if not _can_head(rows[top], body):
        return []
    # Qualtrics has its questions in the second row, which only the third gives away.
    qualtrics = any(row.cells[0].startswith('{"ImportId"') for row in rows[top + 2 : top + 3])
    headings = list(rows[top : top + 1 + 2 * qualtrics])
    for row in rows[top + len(headings) : min(top + _MOST_HEADINGS, len(rows) - 1)]:
        if not _continues(headings, row, body):
            break
        headings.append(row)
    names_figures = any(row.cell(p) for row in headings for p in body.figures)
    return headings if names_figures or len(body.figures) < 2 else []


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
    spelled_out = first[0] != second[0] and first[0] == second[0].replace(" ", "")
    if not stacked and all(named[1:]) and (spelled_out or len(set(named)) == len(named)):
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


def _top(rows: Sequence[RawRow], body: Body) -> int:
    """Where the table begins: below any titles, and a few lines such as `Year:,2026`."""

    def below_titles(start: int) -> int:
        pairs = enumerate(pairwise(rows[start:]), start)
        return next((i for i, pair in pairs if not _is_title(*pair, body)), len(rows) - 1)

    top = below_titles(0)
    spaced = all(later.line > row.line + 1 for row, later in pairwise(rows))
    for index in range(top + 1, len(rows) - 1):
        above, row = rows[top:index], rows[index]
        counts = [len(body.split(each)[0]) for each in above if not each.cells[0].endswith(":")]
        data = sum(2 * count > len(body.figures) for count in counts)
        if data > 2 or sum(body.spans(each) and len(each.filled) > 3 for each in above) > 2:
            break
        if not above or any(map(row.repeats, above)):
            continue
        widest = max(len(each.filled) for each in above)
        if row.line > above[-1].line + 1 and not spaced:
            first = below_titles(index)
            block = takewhile(lambda each: _names_figures(each, body), rows[first:])
            wider = len(rows[first].filled) > widest
            if any(_names_most(each, body) for each in block) if body.figures else wider:
                top = first if wider or not data else top
        elif widest < min(len(row.filled), 4) and any(map(FIGURE.fullmatch, above[-1].filled)):
            top = index if _names_most(row, body) else top
    return top


def _names_figures(row: RawRow, body: Body) -> bool:
    figures, words = body.split(row)
    return len(words) > len(figures) or _are_labels(figures, body)


def _names_most(row: RawRow, body: Body) -> bool:
    figures, words = body.split(row)
    names = len(words) + len(figures) * _are_labels(figures, body)
    return body.spans(row) and 3 * names > 2 * len(body.figures) > 0


def _is_title(row: RawRow, below: RawRow, body: Body) -> bool:
    """Whether a row says too little to be a heading, even one that is merged over the next."""
    merged = _names_figures(below, body) or any(map(_SURVEY_TOOL.fullmatch, below.cells))
    caption = any(map(_CAPTION.fullmatch, row.filled)) and len(row.filled) < 4
    if not merged or below.line > row.line + 1:
        # The headings of the columns that label the rows may be missing.
        figures, words = body.split(row)
        whole = body.spans(row) or (not row.cells[0] and len(row.filled) == body.usual - 1)
        whole |= bool(words) and below.line == row.line + 1 and not (row.cells[0] or figures)
        return not whole or (caption and len(row.filled) < body.usual)
    if len(set(row.filled)) == 1 and body.usual > 1:
        named_below = all(below.cell(p) for p, cell in enumerate(row.cells) if cell)
        if named_below or row.cells[0] or len(row.filled[0]) > 12 or not body.spans(below):
            return True
    short = len(row.filled) < 4 and len(row.cells) < len(body.columns)
    return short or (caption and (len(row.filled) <= len(below.filled) > 1 or ":" in row.cells[0]))


def _can_head(row: RawRow, body: Body) -> bool:
    """Whether the table's first row differs from the rows of data."""
    figures, words = body.split(row)
    if figures:
        return bool(words) or not row.cells[0] or _are_labels(figures, body)
    pairs = zip(row.cells, body.columns, strict=False)
    levels = sum(column.count(cell) > 1 for cell, column in pairs if cell)
    return bool(words) or 2 * levels <= len(row.filled)


def _continues(headings: Sequence[RawRow], row: RawRow, body: Body) -> bool:
    """Whether the row under some headings is one too."""
    figures, words = body.split(row)
    columns = dict(enumerate(body.columns))
    unseen = [p for p, column in columns.items() if row.cell(p) and column.count(row.cell(p)) < 2]
    if any(_SURVEY_TOOL.fullmatch(row.cells[p]) for p in unseen):
        return 0 not in figures
    if _numbers_columns(row) and (len(figures) < len(row.filled) or not row.filled[0].isdigit()):
        return True
    names = [tuple(heading.cell(p) for heading in headings) for p in columns]
    used, uses = [p for p in columns if row.cell(p) and (p or any(names[0]))], Counter(names)
    # A name is unfinished if it is missing or shared, or if its heading is merged downwards.
    unfinished = (
        any(not any(names[p]) or uses[names[p]] > 1 for p in used)
        or any(row.cells[p] == names[p][-1] for p in used[:1])
        or (len(headings) > 1 and any(not names[p][-1] for p in used if p in body.figures))
    )
    # A cross-table may name its rows' labels on a line of their own, as pandas does.
    if len(headings) > 1 and row.cells[0] and not (any(names[0]) or figures or words):
        return bool(body.figures) and not (body.has_sections or any(map(row.cell, body.figures)))
    if figures:
        return unfinished and _names_figures(row, body)
    if unfinished and not words:
        return not row.cells[0] and all(columns[0]) and any(not any(names[p]) for p in unseen)
    return unfinished or len(words) > 1 or bool(words and all(map(_UNIT.fullmatch, row.filled)))


def _are_labels(figures: dict[int, str], body: Body) -> bool:
    """Whether figures name columns: years or codes over other numbers, or steps like 5, 10, 15."""
    # Among many dates, an odd one may be spelled in another way.
    if sum(map(bool, map(PERIOD.fullmatch, figures.values()))) > 0.9 * len(figures):
        periods = (sum(map(bool, map(PERIOD.fullmatch, body.columns[p][-4:]))) for p in figures)
        return any(2 * count <= len(body.columns[0][-4:]) for count in periods)
    codes = {cell for cell in figures.values() if cell.isdigit() and len(cell) > 3}
    if len(codes) == len(figures) > 3:
        below = [cell for p in figures for cell in body.columns[p] if cell]
        if sum("." in cell for cell in below) > 0.9 * len(below):
            return True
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
