"""The table that describes a sample: n (%) and M ± SD, overall and by group, with tests."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from betahat.analyses.describe.shapes import finite
from betahat.analyses.survey.characteristics_document import characteristics_blocks
from betahat.analyses.survey.differences import independence, welch
from betahat.analyses.survey.result import Findings
from betahat.analyses.survey.sample import Measure, SurveySample
from betahat.data.blocks import Codes, Column, Kind
from betahat.design.levels import as_codes, count_codes, in_order
from betahat.errors import DataError, Note
from betahat.messages import Text, some
from betahat.model.residuals import power_sums
from betahat.numerics.arrays import Vector
from betahat.numerics.summaries import Range, Spread
from betahat.passes.engine import Dataset

MOST_LEVELS = 100
MOST_GROUPS = 20

Json = dict[str, Any]


def characteristics(
    data: Dataset, measures: Sequence[Measure], where: str | None, by: Measure | None
) -> Findings:
    """In the rows of the result, the group `None` is all rows."""
    measures = [each for each in measures if not by or each.name != by.name]
    every = [*measures, *([replace(by, as_levels=True)] if by else [])]
    sample = SurveySample.of(data, every, where, complete=[-1] if by else [], numeric=False)
    columns = sample.screen.columns
    is_factor = [
        m.as_levels or c.kind in (Kind.TEXT, Kind.BOOLEAN)
        for m, c in zip(every, columns, strict=True)
    ]
    for column, has_levels in zip(columns, is_factor, strict=True):
        if column.kind is Kind.DATE and not has_levels:
            raise DataError(Text("survey.date_column", column=column.name))
    states, tally = sample.reduce(partial(_by_group, columns, is_factor, bool(by)))
    sample.require_rows(tally, 1)
    whole = states[None]
    sizes = {g: whole[-1][g] for g in _levels(columns[-1], whole[-1], MOST_GROUPS)} if by else {}
    spreads = {i: whole[i][0] for i in range(len(measures)) if not is_factor[i]}
    powers, _ = sample.reduce(partial(_powers, spreads)) if spreads else ({}, None)

    numbers, levels, tests = list[Json](), list[Json](), list[Json]()
    for i, column in enumerate(columns[: len(measures)]):
        own = {group: states[group][i] for group in (None, *sizes)}
        if is_factor[i]:
            order = _levels(column, own[None], MOST_LEVELS)
            levels += [
                _level(column.name, level, group, counts)
                for level in order
                for group, counts in own.items()
            ]
            crossed = [[own[group][level] for group in sizes] for level in order]
            found = by and independence(np.array(crossed, np.intp).reshape(-1, len(sizes)))
        else:
            overall, *grouped = (_number(column.name, group, *own[group]) for group in own)
            overall["skewness"], overall["kurtosis"] = shape(spreads[i].count, powers[i])
            numbers += [overall, *grouped]
            found = by and welch([own[g][0] for g in sizes if own[g][0].count] or [Spread()])
        tests += [{"column": column.name, **asdict(found)}] if found else []

    notes = sample.notes(tally)
    if names := tuple(each["column"] for each in tests if each["test"] is None):
        notes.append(Note("no_test", Text("survey.no_test", columns=some(names)), names))
    values = {
        "nobs": tally.used,
        "by": by and by.name,
        "groups": [{"group": group, "nobs": size} for group, size in sizes.items()],
        "numbers": numbers,
        "levels": levels,
        "tests": tests,
    }
    return Findings(Text("survey.sample"), values, characteristics_blocks(measures, values), notes)


def shape(n: int, powers: Vector) -> tuple[float, float]:
    """Skewness and excess kurtosis as SPSS has them, from the sums of z³ and z⁴."""
    skewness = n * powers[0] / ((n - 1) * (n - 2)) if n > 2 else np.nan
    if n < 4:
        return skewness, np.nan
    return skewness, (n * (n + 1) * powers[1] / (n - 1) - 3 * (n - 1) ** 2) / ((n - 2) * (n - 3))


def _levels(column: Column, counts: Counter[str], most: int) -> list[str]:
    _require_few(column, len(counts), most)
    return in_order(counts, column.kind, column.order)


def _require_few(column: Column, levels: int, most: int) -> None:
    if levels > most:
        raise DataError(Text("survey.too_many_levels", column=column.name, most=most))


def _level(name: str, level: str, group: str | None, counts: Counter[str]) -> Json:
    share = counts[level] / counts.total() if counts else np.nan
    return {"column": name, "level": level, "group": group, "count": counts[level], "share": share}


def _number(name: str, group: str | None, spread: Spread, ends: Range) -> Json:
    found = {"mean": spread.mean, "std": spread.std, "min": ends.low, "max": ends.high}
    found = found if spread.count else dict.fromkeys(found, np.nan)
    found |= {"skewness": np.nan, "kurtosis": np.nan}
    return {"column": name, "group": group, "nobs": spread.count, **found}


def _by_group(
    columns: Sequence[Column], is_factor: Sequence[bool], is_grouped: bool, cells: Sequence[Any]
) -> dict[str | None, tuple[Any, ...]]:
    """Each column's counts of levels, or its spread and range. The last column has the groups."""
    cells = [
        as_codes(x, c.kind) if f else x for x, c, f in zip(cells, columns, is_factor, strict=True)
    ]
    groups = np.flatnonzero(count_codes(cells[-1])).tolist() if is_grouped else []
    _require_few(columns[-1], len(groups), MOST_GROUPS)
    states: dict[str | None, tuple[Any, ...]] = {None: tuple(map(_summary, columns, cells))}
    for code in groups:
        rows = np.flatnonzero(cells[-1].codes == code)
        own = tuple(_summary(c, x[rows]) for c, x in zip(columns, cells, strict=True))
        states[cells[-1].labels[code]] = own
    return states


def _summary(column: Column, cells: Any) -> Counter[str] | tuple[Spread, Range]:
    if not isinstance(cells, Codes):
        return Spread.of(values := finite(cells)), Range.of(values)
    counts = count_codes(cells)
    present = np.flatnonzero(counts).tolist()
    _require_few(column, len(present), MOST_LEVELS)
    return Counter({cells.labels[code]: int(counts[code]) for code in present})


def _powers(spreads: Mapping[int, Spread], cells: Sequence[Any]) -> dict[int, Vector]:
    return {
        i: power_sums((finite(cells[i]).astype(float) - spread.mean) / (spread.std or np.nan))[3:]
        for i, spread in spreads.items()
    }
