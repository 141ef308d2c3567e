"""Further tables on the same sheet, below the first or beside it."""

from collections.abc import Collection, Sequence
from itertools import groupby, pairwise

from betahat.data.area import Area
from betahat.data.table.headings import PERIOD
from betahat.data.table.rows import FIGURE, Body, RawRow


def heading_below(rows: Sequence[RawRow], headings: Sequence[RawRow], body: Body) -> RawRow | None:
    """The first of these rows of data that heads other figures, after an empty row or a title."""
    for index, (above, row) in enumerate(pairwise(rows[:-1]), 1):
        apart = row.line > above.line + 1 or len(above.filled) == 1
        if not apart or len(row.filled) < 2 or any(map(row.repeats, headings)):
            continue
        if any(_heads(row, below, body) for below in rows[index + 1 : index + 3]):
            earlier = (each for each in rows[:index] if any(map(FIGURE.fullmatch, each.cells)))
            if next(earlier, None):
                return row
    return None


def _heads(row: RawRow, below: RawRow, body: Body) -> bool:
    pairs = [(row.cell(p), cell) for p, cell in enumerate(below.cells) if FIGURE.fullmatch(cell)]
    over = [(name, cell) for name, cell in pairs if not body.is_gap(name)]
    years = {name for name, cell in over if PERIOD.fullmatch(name) and not PERIOD.fullmatch(cell)}
    names = years | {name for name, _ in over if not FIGURE.match(name)}
    return 2 * len(names) > len(over) >= len(pairs) / 2


def tables_beside(data: Sequence[RawRow], width: int, empty: Collection[int]) -> list[Area]:
    """Runs of columns, set off by an empty one, whose rows end before those of the longest."""
    runs = [list(run) for gap, run in groupby(range(width), empty.__contains__) if not gap]
    tables = [range(run[0], run[-1] + 1) for run in runs if len(run) > 1]
    if len(tables) < 2:
        return []
    filled = [
        [n for n, row in enumerate(data) if any(FIGURE.fullmatch(row.cell(p)) for p in table)]
        for table in tables
    ]
    longest = max(map(len, filled))
    return [
        Area(data[rows[0]].line, data[rows[-1]].line, table)
        for table, rows in zip(tables, filled, strict=True)
        if rows and rows[-1] - rows[0] < len(rows) + 2 and rows[0] < 4 and rows[-1] < longest - 2
    ]
