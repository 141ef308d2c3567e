"""The description of a table as a document."""

import math
from collections.abc import Sequence

from betahat import tables
from betahat.analyses.describe.description import (
    ColumnDescription,
    Correlations,
    Distribution,
    TableDescription,
)
from betahat.data.blocks import Kind
from betahat.data.cells.series import spelling
from betahat.messages import Text, some
from betahat.results.reports.labels import Level
from betahat.tables import Block, Cell, Document, Fact, Facts, Notes, Row, Table

BARS = "▁▂▃▄▅▆▇█"
EMPTY_BAR = "·"
SHOWN_LEVELS = 8
LONGEST_LEVEL = 30
MOST_IN_A_MATRIX = 8
STRONGEST_PAIRS = 15
COSTLIEST_COLUMNS = 10
ORDER_STATISTICS = ("min", "q1", "median", "q3", "max")


def description_document(table: TableDescription) -> Document:
    title = Text("describe.title_of", name=table.name) if table.name else Text("describe.title")
    blocks: list[Block] = [
        _size(table),
        _overview(table.columns),
        _numbers(_of_kind(table, Kind.NUMBER)),
        _quartiles(_of_kind(table, Kind.NUMBER)),
        _dates(_of_kind(table, Kind.DATE)),
        _levels(table.columns),
        _gaps(table),
        _correlations(table.correlations),
        Notes(table.notes),
    ]
    return Document(title, [b for b in blocks if not isinstance(b, Table) or b.rows])


def histogram(counts: Sequence[int]) -> str:
    """A bin with few rows still shows, so that an outlier is not hidden."""
    tallest = max(counts)
    return "".join(BARS[math.ceil(n / tallest * len(BARS)) - 1] if n else EMPTY_BAR for n in counts)


def _of_kind(table: TableDescription, kind: Kind) -> dict[str, Distribution]:
    return {c.name: c.distribution for c in table.columns if c.kind is kind and c.distribution}


def _table(key: str, headers: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Table:
    """Each row is about the column that its first cell names."""
    return Table(
        [tables.headed(f"describe.{header}") for header in ("column", *headers)],
        [Row(cells, term=str(cells[0])) for cells in rows],
        title=Text(f"describe.table_{key}"),
        key=key,
    )


def _size(table: TableDescription) -> Facts:
    facts = {
        "rows": tables.count(table.rows),
        "columns": tables.count(len(table.columns)),
        "complete_rows": tables.count(table.complete_rows),
        "complete_share": tables.percent(table.complete_rows / table.rows),
    }
    return Facts([Fact(Text(f"describe.{k}"), value, key=k) for k, value in facts.items()])


def _overview(columns: Sequence[ColumnDescription]) -> Table:
    rows: list[list[Cell]] = [
        [
            column.name,
            Text(f"describe.kind_{column.kind or 'unreadable'}"),
            tables.count(column.gaps),
            tables.count(column.distinct),
            Text(f"describe.like_{column.looks_like}") if column.looks_like else None,
        ]
        for column in columns
    ]
    headers = ["kind", "gaps", "distinct", "looks_like"]
    if any(column.label for column in columns):
        headers.append("label")
        rows = [[*row, column.label] for row, column in zip(rows, columns, strict=True)]
    return _table("columns", headers, rows)


def _numbers(columns: dict[str, Distribution]) -> Table:
    rows: list[list[Cell]] = [
        [name, tables.estimate(found.mean), tables.estimate(found.std), histogram(found.counts)]
        for name, found in columns.items()
    ]
    return _table("numbers", ["mean", "std", "histogram"], rows)


def _quartiles(columns: dict[str, Distribution]) -> Table:
    rows: list[list[Cell]] = []
    for name, found in columns.items():
        values = [getattr(found, key) for key in ORDER_STATISTICS]
        # The quartiles of whole numbers fall on quarters, which two decimals show in full.
        whole = not (found.min % 1 or found.max % 1) and all(
            value % 0.25 == 0 and abs(value) < 1e15 for value in values
        )
        rows.append([name, *map(tables.whole if whole else tables.estimate, values)])
    return _table("quartiles", ORDER_STATISTICS, rows)


def _dates(columns: dict[str, Distribution]) -> Table:
    rows: list[list[Cell]] = [
        [name, *(spelling(math.floor(getattr(found, key)), Kind.DATE) for key in ORDER_STATISTICS)]
        for name, found in columns.items()
    ]
    return _table("dates", ORDER_STATISTICS, rows)


def _levels(columns: Sequence[ColumnDescription]) -> Table:
    def listed(column: ColumnDescription) -> Text:
        levels = [
            Text("describe.level_count", level=_short(level, column), rows=tables.count(count))
            for level, count in column.levels
        ]
        total = max(column.distinct or 0, len(levels))
        return Text("describe.level_list", levels=some(levels, SHOWN_LEVELS, total))

    rows: list[list[Cell]] = [
        [column.name, listed(column)]
        for column in columns
        if column.levels
        and column.looks_like != "identifier"
        and (column.kind is not Kind.NUMBER or column.looks_like or column.distinct == 2)
    ]
    return _table("levels", ["levels"], rows)


def _short(level: str, column: ColumnDescription) -> str:
    is_long = len(level) > LONGEST_LEVEL
    return Level(level[: LONGEST_LEVEL - 1] + "…" if is_long else level, column.name)


def _gaps(table: TableDescription) -> Table:
    rows: list[list[Cell]] = [
        [
            column.name,
            tables.count(column.gaps),
            tables.percent((column.gaps or 0) / table.rows),
            tables.count(column.rows_lost),
        ]
        for column in table.costly_columns[:COSTLIEST_COLUMNS]
    ]
    return _table("gaps", ["gaps", "gap_share", "rows_lost"], rows)


def _correlations(correlations: Correlations) -> Table:
    """The lower triangle while it fits a page, and else the strongest pairs."""
    names = correlations.columns
    footnotes = [Text("describe.pairwise")]
    if len(names) > MOST_IN_A_MATRIX:
        return Table(
            [Text("describe.column"), Text("describe.other_column"), tables.Symbol("r")],
            [(a, b, tables.ratio(r)) for a, b, r in correlations.strongest(STRONGEST_PAIRS)],
            title=Text("describe.table_strongest"),
            footnotes=[*footnotes, Text("describe.all_pairs")],
            key="correlations",
        )
    rows = [
        Row(
            [name, *(tables.ratio(r) if j < i else None for j, r in enumerate(row[:-1]))], term=name
        )
        for i, (name, row) in enumerate(zip(names, correlations.matrix.tolist(), strict=True))
        if i
    ]
    return Table(
        [Text("describe.column"), *names[:-1]],
        rows,
        title=Text("describe.table_correlations"),
        footnotes=footnotes,
        key="correlations",
    )
