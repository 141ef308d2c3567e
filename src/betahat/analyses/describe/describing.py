"""The passes that describe a table: a first look at its numbers, and one that sorts each block."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from betahat.analyses.describe.description import (
    ColumnDescription,
    Correlations,
    Distribution,
    TableDescription,
)
from betahat.analyses.describe.likeness import likeness
from betahat.analyses.describe.shapes import FirstLook, PairSums, Scaling, finite
from betahat.analyses.describe.tallies import ColumnCounts, Frequencies, count_rows
from betahat.data.blocks import Block, Column, Kind, Source
from betahat.data.cells.series import spelling
from betahat.design.frame import gaps
from betahat.errors import DataError, Note
from betahat.formula.expressions import quote
from betahat.messages import Text, some
from betahat.numerics.arrays import Values, Vector
from betahat.passes.engine import Dataset
from betahat.passes.quantiles import QuantileSearch, finish

QUARTILES = (0.25, 0.5, 0.75)
MOST_LEVELS = 50
MOST_NUMERIC_LEVELS = 31
MOST_CORRELATED = 300


def describe_table(data: Dataset, names: Sequence[str]) -> TableDescription:
    source = data.source
    source.expect(names)
    readable = {name: _readable(source, name) for name in names}
    columns = [column for column, _ in readable.values() if column]
    measured = [column for column in columns if column.kind is not Kind.TEXT]
    own = [column.name for column in measured]
    firsts = data.reduce(measured, partial(_first_looks, own)) if own else {}
    numeric = [c.name for c in measured if c.kind is Kind.NUMBER and firsts[c.name].sample.count]
    paired = numeric[:MOST_CORRELATED]
    # A column that is not correlated with others has its mean and spread from sums of its own.
    batches = [paired, *([name] for name in own if name not in paired)]
    scalings = [{name: firsts[name].scaling for name in batch} for batch in batches]
    plans = {n: (look.bin_edges(), look.search(QUARTILES, len(own))) for n, look in firsts.items()}
    work = partial(_second_look, [column.name for column in columns], plans, scalings)
    (rows, complete, lost), states, sums, marks = data.reduce(columns, work)

    searches = [search.narrowed(states[name][2]) for name, (_, search) in plans.items()]
    quartiles = finish(lambda work: data.reduce(measured, partial(_on_values, own, work)), searches)
    spreads = {
        name: pair
        for batch, each in zip(batches, sums, strict=True)
        for name, pair in zip(batch, np.transpose(each.means_and_stds()).tolist(), strict=True)
    }
    distributions = {}
    for (name, first), inner in zip(firsts.items(), quartiles, strict=True):
        if first.sample.count:
            ranked = first.range.low, *inner.tolist(), first.range.high
            bins = plans[name][0], np.diff(states[name][1], append=first.sample.count)
            distributions[name] = Distribution(*spreads[name], *ranked, *(b.tolist() for b in bins))

    def described(name: str, column: Column | None, problem: Text | None) -> ColumnDescription:
        if column is None:
            return ColumnDescription(name, None, problem)
        tally, first, kind = states[name][0], firsts.get(name), None if problem else column.kind
        if tally.infinite:
            problem = Text("describe.infinite", column=name, count=tally.infinite)
        return ColumnDescription(
            name,
            kind,
            problem,
            count=tally.count,
            gaps=rows - tally.count,
            rows_lost=lost[name],
            distinct=tally.distinct,
            distribution=distributions.get(name),
            levels=_levels(column, tally.frequencies, first) if tally.frequencies else (),
            looks_like=likeness(name, kind, tally, first) if kind else None,
        )

    found = [described(name, *readable[name]) for name in names]
    left_out = [note for name, note in source.left_out.items() if name in readable]
    notes = [*source.notes(columns, marks), *left_out, *_findings(found)]
    # A name that a file repeats is no further column: its columns are there, each with a number.
    held = next(source.originals()).columns if len(columns) < len(found) else source.names
    found = [replace(c, label=source.labels.get(c.name)) for c in found if c.name in held]
    if len(numeric) > MOST_CORRELATED:
        text = Text("describe.correlations_limited", most=MOST_CORRELATED, count=len(numeric))
        notes.append(Note("correlations_limited", text))
    notes += unweighted_notes(source)
    correlations = Correlations(tuple(paired), sums[0].correlations())
    return TableDescription(source.name, rows, complete, found, correlations, notes)


def unweighted_notes(source: Source) -> list[Note]:
    if not source.weights:
        return []
    return [Note("unweighted", Text("survey.unweighted", column=source.weights), (source.weights,))]


def _readable(source: Source, name: str) -> tuple[Column | None, Text | None]:
    """A column that has a problem is read as levels where possible, so that its gaps count."""
    try:
        return source.column(name), None
    except DataError as error:
        problem = error.text
    try:
        return source.column(name, as_levels=True), problem
    except DataError:
        # Levels that differ only in case can still be counted as they are spelled.
        has_twins = any(mention.option == "case" for mention in problem.mentions())
        return Column(name, Kind.TEXT) if has_twins else None, problem


def _first_looks(names: Sequence[str], block: Block, offset: int) -> dict[str, FirstLook]:
    cells: Mapping[str, Any] = block.cells
    return {name: FirstLook.of(len(names), cells[name]) for name in names}


def _second_look(
    names: Sequence[str],
    plans: Mapping[str, tuple[Vector, QuantileSearch]],
    scalings: Sequence[Mapping[str, Scaling]],
    block: Block,
    offset: int,
) -> tuple[Any, ...]:
    cells: Mapping[str, Any] = block.cells
    states = {
        n: _sorted_look(cells[n], *plans[n]) if n in plans else (ColumnCounts.of_codes(cells[n]),)
        for n in names
    }
    gapped = {name: gaps(cells[name]) for name in names if states[name][0].count < block.size}
    sums = tuple(PairSums.of([*own.values()], [cells[name] for name in own]) for own in scalings)
    return count_rows(block.size, gapped), states, sums, block.marks


def _sorted_look(cells: Values, edges: Vector, search: QuantileSearch) -> tuple[Any, ...]:
    """The counts, the number of values below each bin, and the search's state."""
    # NumPy's vectorized sort needs at least 32 bits.
    ordered = np.sort(cells.astype(np.int32) if cells.dtype.char in "?bBhH" else cells)
    numbers = np.asarray(ordered, dtype=float)
    start, end, present = numbers.searchsorted([-np.finfo(float).max, np.inf, np.nan]).tolist()
    tally = ColumnCounts.of_numbers(ordered[start:end], present - (end - start))
    numbers = numbers[start:end]
    return tally, numbers.searchsorted(edges[:-1]), search.look(numbers, is_sorted=True)


def _on_values(
    names: Sequence[str], work: Callable[[Sequence[Any]], Any], block: Block, offset: int
) -> Any:
    cells: Mapping[str, Any] = block.cells
    return work([finite(cells[name]) for name in names])


def _levels(
    column: Column, kept: Frequencies, first: FirstLook | None
) -> tuple[tuple[str, int], ...]:
    """In their own order where they have one, and else from the commonest."""
    pairs = list(zip(kept.values.tolist(), kept.counts.tolist(), strict=True))
    if first:
        few = first.whole and len(pairs) <= MOST_NUMERIC_LEVELS and column.kind is not Kind.DATE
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
