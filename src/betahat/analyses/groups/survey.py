"""The passes that serve all groups at once: what they learn, and their cross-products."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from betahat.analyses.groups.keys import Grouping, Key
from betahat.analyses.groups.rows import GroupDesign, GroupedRows, Spreads, reduce_groups
from betahat.analyses.groups.stacks import GroupMoments
from betahat.analyses.groups.sums import GroupSums, Sums, index_of
from betahat.design.design import Design, Learned
from betahat.design.levels import GAP, UNSEEN
from betahat.design.screening import Tally
from betahat.errors import DataError
from betahat.formula import Expression, Term, Variable
from betahat.formula.functions import BASES
from betahat.messages import Text
from betahat.model.learning import learn, learning_calls, require_centring_harmless
from betahat.model.notes import require_rows
from betahat.numerics.arrays import Indices, Values
from betahat.passes.rows import Rows

MAX_GROUPS = 1_000_000
# Past either of these, each group is fitted on its own: a wide factor is then never written out.
_MAX_WIDTH = 128
_MAX_MOMENT_CELLS = 1 << 25


@dataclass(frozen=True, eq=False)
class Survey:
    """The groups in order, with all their rows, those that pass the filter and those used."""

    keys: list[Key]
    read: Indices
    eligible: Indices
    used: Indices
    tally: Tally


@dataclass(frozen=True, eq=False)
class Products:
    """Each group's cross-products under one design. NaN where it needs a fit of its own."""

    design: GroupDesign
    moments: GroupMoments
    log_weight: Values
    levels: Mapping[str, Indices]
    """For each factor's code, the rows that each group has of each level."""


class _TooManyMoments(Exception):
    pass


def survey_groups(rows: Rows, grouping: Grouping) -> tuple[Survey, Products | None]:
    """There are no products where the groups cannot share a design."""
    if rows.recipe.options.standardize:
        require_centring_harmless(rows.recipe)
    try:
        design = _shared_design(rows, grouping)
        tally, sums = reduce_groups(rows, grouping, partial(_sum_up, grouping, design))
        found = sums.pooled(grouping.order)
    except _TooManyMoments:
        design = None
        tally, sums = reduce_groups(rows, grouping, partial(_sum_up, grouping, None))
        found = sums.pooled(grouping.order)
    require_rows(tally, rows.recipe, 1)
    values = found.values
    survey = Survey(found.keys, values["read"], values["eligible"], values["used"], tally)
    if design is None:
        return survey, None
    apart, levels = values["suspect"] > 0, {}
    for variable in rows.recipe.factors:
        used, dropped = values[f"levels {variable.code}"].swapaxes(0, 1)
        # The group's own fit names a level that lost all its rows.
        apart |= ((used == 0) & (dropped > 0)).any(axis=1)
        levels[variable.code] = used[:, :-1]
    values["moments"].gram[apart] = np.nan
    return survey, Products(design, values["moments"], values["log_weight"], levels)


def _sum_up(
    grouping: Grouping, design: GroupDesign | None, rows: GroupedRows
) -> tuple[Tally, GroupSums]:
    count, width = len(rows.keys), 0 if design is None else design.design.width + 1
    guard = partial(_require_room, grouping, width)
    guard(count)
    values: dict[str, Any] = {**rows.counts, "used": rows.sums()}
    if design is not None:
        columns, levels = design.columns(rows)
        weights, intercept = design.design.weights(rows.frame), design.design.formula.intercept
        values["moments"] = GroupMoments.of(
            columns, weights, rows.codes, count, intercept=intercept
        )
        values["log_weight"] = np.zeros(count)
        if weights is not None:
            values["log_weight"] += rows.sums(np.log(weights))
        for variable in design.design.recipe.factors:
            counts = _count_levels(design.design, variable, levels[variable.code], rows)
            values[f"levels {variable.code}"] = counts
    return rows.tally, GroupSums((Sums(rows.keys, values),), guard)


def _count_levels(design: Design, factor: Variable, numbers: Indices, rows: GroupedRows) -> Indices:
    """By group and level, the used rows and the dropped ones. The last level is any unknown one."""
    size = len(design.learned.levels[factor.code]) + 1
    cells = rows.codes * (2 * size) + numbers
    if rows.dropped is not None:
        frame, codes = rows.dropped
        found = design.value(factor, design.evaluator(frame, strict=False))
        lost = codes * (2 * size) + size + np.where(found == UNSEEN, size - 1, found)
        cells = np.append(cells, lost[found != GAP])
    return np.bincount(cells, minlength=len(rows.keys) * 2 * size).reshape(-1, 2, size)


def _require_room(grouping: Grouping, width: int, count: int) -> None:
    if count > MAX_GROUPS:
        raise DataError(Text("groups.too_many", by=grouping.names, limit=MAX_GROUPS))
    if count * width**2 > _MAX_MOMENT_CELLS:
        raise _TooManyMoments


def _shared_design(rows: Rows, grouping: Grouping) -> GroupDesign | None:
    recipe = rows.recipe
    formula, options = recipe.formula, recipe.options
    calls = [
        call
        for variable in (formula.response, *formula.variables)
        for call in learning_calls(variable.expression)
    ]
    if (
        options.vcov == "HAC"
        or any(call.function in BASES or learning_calls(call.operands[0]) for call in calls)
        or any(learning_calls(factor.expression) for factor in recipe.factors)
    ):
        return None
    design = Design(recipe, Learned(levels=_all_levels(rows)))
    if len(design.learned.levels) < len(recipe.factors) or not _is_narrow(design):
        return None
    shared = GroupDesign(design)
    if calls:
        index, spreads = _spreads(rows, grouping, shared, {c.code: c.operands[0] for c in calls})
        shared = replace(shared, index=index, transforms=spreads)
    if options.standardize and recipe.numerics:
        numerics = {variable.code: variable.expression for variable in recipe.numerics}
        index, spreads = _spreads(rows, grouping, shared, numerics)
        shared = replace(shared, index=index, scales=spreads)
    return shared


def _all_levels(rows: Rows) -> Mapping[str, Mapping[str, int]]:
    """Each factor's levels over all groups; none if some group's cells stand in the way."""
    recipe = rows.recipe
    if not recipe.factors:
        return {}
    factors = replace(recipe.formula, terms=tuple(Term((v,)) for v in recipe.factors))
    options = replace(recipe.options, missing="drop", standardize=False)
    bare = replace(recipe, formula=factors, options=options, complete=recipe.required)
    try:
        return learn(rows.with_recipe(bare))[0].learned.levels
    except DataError:
        return {}


def _is_narrow(design: Design) -> bool:
    try:
        return 0 < design.width <= _MAX_WIDTH
    except DataError:
        return False


def _spreads(
    rows: Rows, grouping: Grouping, design: GroupDesign, expressions: Mapping[str, Expression]
) -> tuple[dict[Key, int], Spreads]:
    """A deviation near rounding or overflow is NaN, which leaves its group to the exact path."""
    work = partial(_sum_spreads, grouping, design, expressions)
    found = reduce_groups(rows, grouping, work).pooled(grouping.order)
    spreads = {}
    with np.errstate(all="ignore"):
        for code in expressions:
            moments = found.values[code]
            count, total, squares = (moments.gram[:, i, j] for i, j in ((0, 0), (0, 1), (1, 1)))
            mean = moments.shift[:, 1] + total / count
            std = np.sqrt((squares - total**2 / count) / (count - 1))
            is_ordinary = (std > 1e-12 * np.abs(mean)) & (np.abs(np.log10(std)) < 100)
            spreads[code] = mean, np.where(is_ordinary, std, np.nan)
    return index_of(found.keys), spreads


def _sum_spreads(
    grouping: Grouping,
    design: GroupDesign,
    expressions: Mapping[str, Expression],
    rows: GroupedRows,
) -> GroupSums:
    guard = partial(_require_room, grouping, design.design.width + 1)
    guard(len(rows.keys))
    evaluator, ones = design.evaluator(rows), np.ones(rows.frame.size, dtype=bool)
    values = {
        code: GroupMoments.of(
            [ones, evaluator.numbers(expression)], None, rows.codes, len(rows.keys), intercept=True
        )
        for code, expression in expressions.items()
    }
    return GroupSums((Sums(rows.keys, values),), guard)
