"""Adjusted means or simple slopes, and their differences, as tables."""

from collections.abc import Iterator

from betahat.inference.means import Adjusted, short
from betahat.messages import Text, some
from betahat.model.model import Model
from betahat.results.reports.inference import estimate_columns
from betahat.results.reports.labels import Level
from betahat.results.reports.summary import estimate_cells
from betahat.tables import Block, Cell, Row, Table, TableColumn, estimate, explained, whole

_TEST = ("t_value", "z_value", "p_value")


def adjusted_blocks(model: Model, kind: str, found: Adjusted) -> list[Block]:
    """`kind` is `means` or `slopes`."""
    predictors = {**found.compared, **found.groups}
    columns = estimate_columns(model, found.estimates, kind.removesuffix("s"))
    # Whether a mean is zero is seldom a question.
    shown = [c for c in columns if kind == "slopes" or c.key not in _TEST]
    rows = [
        [
            *(_cell(name, values[row]) for name, values in predictors.items()),
            *(cells[str(c.key)] for c in shown),
        ]
        for row, cells in enumerate(estimate_cells(found.estimates.columns()))
    ]
    response, reading = model.formula.response.label, list(_conditions(found))
    table = Table(
        [*map(TableColumn, predictors), *shown],
        rows,
        title=Text(f"inference.{kind}_title", response=response, term=found.subject),
        footnotes=[reading] if reading else [],
        key=kind,
    )
    return [table, _pair_table(model, found)] if len(found.pairs.first) else [table]


def _pair_table(model: Model, found: Adjusted) -> Table:
    pairs, rows, last = found.pairs, [], None
    sides = zip(pairs.first.tolist(), pairs.second.tolist(), strict=True)
    levels = [
        [Level(short(values[row]), name) for name, values in found.compared.items()]
        for row in range(len(found.estimates.estimate))
    ]
    numbers = estimate_cells(pairs.estimates.columns())
    for (row, other), cells in zip(sides, numbers, strict=True):
        group = [_cell(name, values[row]) for name, values in found.groups.items()]
        pair = Text("inference.pair_of", first=levels[row], second=levels[other])
        rows.append(Row([*group, pair, *cells.values()], rule=last not in (None, group)))
        last = group
    columns = estimate_columns(model, pairs.estimates, "difference")
    return Table(
        [*map(TableColumn, found.groups), explained("inference.pair"), *columns],
        rows,
        title=Text("inference.pairs"),
        footnotes=[Text("inference.holm_within" if found.groups else "inference.holm")],
        key="pairs",
    )


def _conditions(found: Adjusted) -> Iterator[Text]:
    if found.is_standardized:
        yield Text("inference.per_deviation", term=found.subject)
    if found.held:
        held = [Text("inference.equals", name=n, value=_cell(n, v)) for n, v in found.held.items()]
        yield Text("inference.held", values=some(held, 20))
    if found.averaged:
        yield Text("inference.averaged", names=some(found.averaged, 20))


def _cell(column: str, value: float | str) -> Cell:
    if isinstance(value, str):
        return Level(value, column)
    return whole(value) if value.is_integer() and abs(value) < 1e15 else estimate(value)
