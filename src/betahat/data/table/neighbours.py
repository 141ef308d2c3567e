"""Further tables on the same sheet, below the first or beside it."""

from collections.abc import Collection, Sequence
from itertools import groupby, pairwise

from betahat.data.area import Area
from betahat.data.table.headings import PERIOD
from betahat.data.table.rows import FIGURE, Body, RawRow


def heading_below(rows: Sequence[RawRow], headings: Sequence[RawRow], body: Body) -> RawRow | None:
    """The first of these rows of data that heads other figures, after an empty row or a title."""
    for index, (above, row) in enumerate(pairwise(rows[:-1]), 1):
        is_spaced = row.line > above.line + 1
        is_titled = len(above.filled) == 1 and not FIGURE.fullmatch(above.filled[0])
        is_titled |= any(row.cells[0] == each.cells[0] != "" for each in headings)
        if not (is_spaced or is_titled) or len(row.filled) < 2 or any(map(row.repeats, headings)):
            continue
        names = max(_names(row, below, body) for below in rows[index + 1 : index + 3])
        figures, words = body.split(row)
        if is_spaced and not figures and len(set(words)) > 1:
            names = len(words)
        # What looks like a title may be a row with gaps, so a single word under it proves nothing.
        if names > 1 - is_spaced and any(any(map(FIGURE.fullmatch, r.cells)) for r in rows[:index]):
            return row
    return None


def holds_table(titles: Sequence[RawRow]) -> bool:
    """Whether what stands above the headings is too like data to be skipped."""
    return sum(sum(map(bool, map(FIGURE.fullmatch, row.cells))) > 1 for row in titles) > 3


def _names(row: RawRow, below: RawRow, body: Body) -> int:
    """How many words or years the row has over the figures below it, if they name most."""
    columns = [p for p, cell in enumerate(below.cells) if FIGURE.fullmatch(cell)]
    over = {p: row.cell(p) for p in columns if not body.is_gap(row.cell(p))}
    names = {cell for cell in over.values() if not FIGURE.match(cell)}
    years = [cell for cell in over.values() if PERIOD.fullmatch(cell)]
    if len(set(years)) > 1 and not any(PERIOD.fullmatch(below.cells[p]) for p in over):
        steps = (abs(int(year[:4]) - int(later[:4])) for year, later in pairwise(years))
        names.update(years if max(steps) <= 10 else ())
    return len(names) if 2 * len(names) > len(over) >= len(columns) / 2 else 0


def tables_beside(
    data: Sequence[RawRow], names: Sequence[str], empty: Collection[int]
) -> list[Area]:
    """Runs of columns, set off by an empty one, that end early or have other labels for rows."""
    runs = [list(run) for gap, run in groupby(range(len(names)), empty.__contains__) if not gap]
    tables = [range(run[0], run[-1] + 1) for run in runs if len(run) > 1]
    if len(tables) < 2:
        return []
    filled = [
        [n for n, row in enumerate(data) if any(FIGURE.fullmatch(row.cell(p)) for p in table)]
        for table in tables
    ]
    longest = max(map(len, filled))
    main = next(t for t, rows in zip(tables, filled, strict=True) if len(rows) == longest)
    found = []
    for table, rows in zip(tables, filled, strict=True):
        if rows and rows[-1] - rows[0] < len(rows) + 2 and rows[0] < 4 and rows[-1] < longest - 2:
            found.append(Area(last_line=data[rows[-1]].line, columns=table))
        elif rows and _label_other_rows(data, main[0], table[0], names):
            found.append(Area(columns=table))
    return found


def _label_other_rows(data: Sequence[RawRow], left: int, right: int, names: Sequence[str]) -> bool:
    """Whether two columns each tell the rows apart, and do not agree on which row is which."""
    pairs = [pair for row in data if all(pair := (row.cell(left), row.cell(right)))]
    if len(pairs) < 3 or all(one == other for one, other in pairs):
        return False
    # Under one heading, figures such as years are labels too.
    if names[left] == names[right] != "":
        return True
    distinct = [
        {cell for cell in cells if not FIGURE.fullmatch(cell)} for cells in zip(*pairs, strict=True)
    ]
    return min(map(len, distinct)) > 0.9 * len(pairs)
