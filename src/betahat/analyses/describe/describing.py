"""The passes that describe a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.analyses.describe.description import (
    ColumnDescription,
    Correlations,
    Distribution,
    TableDescription,
)
from betahat.analyses.describe.likeness import likeness
from betahat.analyses.describe.shapes import PairSums, Scaling, bin_counts, bin_edges
from betahat.analyses.describe.tallies import Census, ColumnCounts, Frequencies, finite
from betahat.data.blocks import Block, Column, GapMarks, Kind, Source
from betahat.data.cells.series import spelling
from betahat.errors import DataError, Note
from betahat.formula.expressions import quote
from betahat.messages import Text, some
from betahat.numerics.summaries import Spread
from betahat.passes.engine import Dataset
from betahat.passes.quantiles import quantiles

QUARTILES = (0.25, 0.5, 0.75)
MOST_LEVELS = 50
MOST_NUMERIC_LEVELS = 31
MOST_CORRELATED = 300


@dataclass(frozen=True)
class _Readable:
    """A column that has a `problem` is read as levels where possible, so that its gaps count."""

    column: Column | None
    problem: Text | None = None


def describe_table(data: Dataset, names: Sequence[str]) -> TableDescription:
    source = data.source
    source.expect(names)
    readable = {name: _readable(source, name) for name in names}
    columns = [found.column for found in readable.values() if found.column]
    census, marks = data.reduce(columns, partial(_census, [column.name for column in columns]))

    measured = [column for column in columns if census.tallies[column.name].has_numbers]
    numeric = [column.name for column in measured if column.kind is Kind.NUMBER]
    distributions, correlations = _measure(
        data, measured, census.tallies, numeric[:MOST_CORRELATED]
    )
    found = [_described(n, readable[n], census, distributions.get(n)) for n in names]
    left_out = [note for name, note in source.left_out.items() if name in readable]
    notes = [*source.notes(columns, marks), *left_out, *_findings(found)]
    # A name that a file repeats is no further column: its columns are there, each with a number.
    held = next(source.originals()).columns if len(columns) < len(found) else source.names
    described = tuple(replace(c, label=source.labels.get(c.name)) for c in found if c.name in held)
    if len(numeric) > MOST_CORRELATED:
        text = Text("describe.correlations_limited", most=MOST_CORRELATED, count=len(numeric))
        notes.append(Note("correlations_limited", text))
    return TableDescription(
        source.name, census.rows, census.complete_rows, described, correlations, tuple(notes)
    )


def _readable(source: Source, name: str) -> _Readable:
    try:
        return _Readable(source.column(name))
    except DataError as error:
        problem = error.text
    try:
        return _Readable(source.column(name, as_levels=True), problem)
    except DataError:
        # Levels that differ only in case can still be counted as they are spelled.
        has_twins = any(mention.option == "case" for mention in problem.mentions())
        return _Readable(Column(name, Kind.TEXT) if has_twins else None, problem)


def _census(names: Sequence[str], block: Block, offset: int) -> tuple[Census, GapMarks]:
    return Census.of(names, block), block.marks


def _measure(
    data: Dataset,
    columns: Sequence[Column],
    tallies: Mapping[str, ColumnCounts],
    paired: Sequence[str],
) -> tuple[dict[str, Distribution], Correlations]:
    edges = {column.name: bin_edges(tallies[column.name]) for column in columns}
    scalings = {name: Scaling.of(tallies[name]) for name in edges}
    shapes, pairs = data.reduce(columns, partial(_shapes, edges, scalings, paired))
    quartiles = _quartiles(data, columns, tallies)
    distributions = {}
    for name, (counts, spread) in shapes.items():
        mean, std = scalings[name].mean_and_std(spread)
        q1, median, q3 = quartiles[name].tolist()
        low, high = tallies[name].range.low, tallies[name].range.high
        bins = tuple(edges[name].tolist()), tuple(counts.tolist())
        distributions[name] = Distribution(mean, std, low, q1, median, q3, high, *bins)
    return distributions, Correlations(tuple(paired), pairs.correlations())


def _shapes(
    edges: Mapping[str, NDArray[Any]],
    scalings: Mapping[str, Scaling],
    paired: Sequence[str],
    block: Block,
    offset: int,
) -> tuple[dict[str, tuple[NDArray[np.int64], Spread]], PairSums]:
    cells: Mapping[str, Any] = block.cells
    shapes = {}
    for name, scaling in scalings.items():
        values = finite(cells[name])
        shapes[name] = bin_counts(values, edges[name]), Spread.of(scaling.apply(values))
    return shapes, PairSums.of({name: scalings[name] for name in paired}, block)


def _quartiles(
    data: Dataset, columns: Sequence[Column], tallies: Mapping[str, ColumnCounts]
) -> dict[str, NDArray[np.float64]]:
    """From the counts of a column's values where those were kept, and else from its rows."""
    counted = {column.name: tallies[column.name].frequencies for column in columns}
    found = {name: kept.quantiles(QUARTILES) for name, kept in counted.items() if kept}
    if rest := [column for column in columns if column.name not in found]:
        names = [column.name for column in rest]
        searched = quantiles(
            lambda work: data.reduce(rest, partial(_on_values, names, work)),
            [QUARTILES] * len(rest),
        )
        found.update(zip(names, searched, strict=True))
    return found


def _on_values(
    names: Sequence[str], work: Callable[[Sequence[Any]], Any], block: Block, offset: int
) -> Any:
    cells: Mapping[str, Any] = block.cells
    return work([finite(cells[name]) for name in names])


def _described(
    name: str, readable: _Readable, census: Census, distribution: Distribution | None
) -> ColumnDescription:
    column, problem = readable.column, readable.problem
    if column is None:
        return ColumnDescription(name, None, problem)
    tally = census.tallies[name]
    kind = None if problem else column.kind
    if tally.infinite:
        problem = Text("describe.infinite", column=name, count=tally.infinite)
    return ColumnDescription(
        name,
        kind,
        problem,
        count=tally.count,
        gaps=census.rows - tally.count,
        rows_lost=census.rows_lost[name],
        distinct=tally.distinct,
        distribution=distribution,
        levels=_levels(column, tally.frequencies, tally.whole) if tally.frequencies else (),
        looks_like=likeness(name, kind, tally) if kind else None,
    )


def _levels(column: Column, kept: Frequencies, whole: bool) -> tuple[tuple[str, int], ...]:
    """In their own order where they have one, and else from the commonest."""
    pairs = list(zip(kept.values.tolist(), kept.counts.tolist(), strict=True))
    if column.kind is not Kind.TEXT:
        few = whole and len(pairs) <= MOST_NUMERIC_LEVELS and column.kind is not Kind.DATE
        return tuple((spelling(value, column.kind), n) for value, n in pairs) if few else ()
    if column.order and len(column.order) <= MOST_LEVELS:
        return tuple((dict.fromkeys(column.order, 0) | dict(pairs)).items())
    return tuple(sorted(pairs, key=lambda pair: -pair[1])[:MOST_LEVELS])


def _findings(columns: Sequence[ColumnDescription]) -> list[Note]:
    problems = {column.name: column.problem for column in columns if column.problem}
    notes = [Note("unusable_column", text, (name,)) for name, text in problems.items()]

    def like(what: str) -> tuple[str, ...]:
        return tuple(column.name for column in columns if column.looks_like == what)

    if names := like("identifier"):
        text = Text("describe.identifiers", columns=some(names))
        notes.append(Note("looks_like_identifier", text, names))
    if names := like("categories"):
        text = Text("describe.coded_categories", columns=some(names), term=quote(names[0]))
        notes.append(Note("looks_like_categories", text, names))
    if names := like("constant") + like("empty"):
        text = Text("describe.no_variation", columns=some(names))
        notes.append(Note("no_variation", text, names))
    return notes
