"""Each group's cross-products, from the pass that counts its rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from betahat.analyses.groups.counts import GroupCounts, count_groups
from betahat.analyses.groups.keys import Grouping
from betahat.analyses.groups.rows import GroupedRows
from betahat.design.design import Design
from betahat.design.frame import gaps
from betahat.design.levels import GAP, UNSEEN
from betahat.estimators.ols.groups.design import GroupDesign, shared_design
from betahat.estimators.ols.groups.stacks import StackedMoments
from betahat.formula import Variable
from betahat.numerics.arrays import Indices, Mask, Values
from betahat.passes.rows import Rows


@dataclass(frozen=True, eq=False)
class CrossProducts:
    """Each group's cross-products under one design. NaN where it needs a fit of its own."""

    design: GroupDesign
    rows: Rows
    moments: StackedMoments
    log_weight: Values
    levels: Mapping[str, Indices]
    """For each factor's code, the rows that each group has of each level."""
    imputed: Mapping[str, Mask]
    """For each column, the groups in which it had gaps to fill."""


def cross_products(rows: Rows, grouping: Grouping) -> tuple[GroupCounts, CrossProducts]:
    design, rows, counts = shared_design(rows, grouping)
    own, values = count_groups(rows, grouping, partial(_sums, design), design.most_groups)
    apart, levels = values["suspect"] > 0, {}
    for variable in rows.recipe.factors:
        used, dropped = values[f"levels {variable.code}"].swapaxes(0, 1)
        # The group's own fit names a level that lost all its rows.
        apart |= ((used == 0) & (dropped > 0)).any(axis=1)
        levels[variable.code] = used[:, :-1]
    values["moments"].gram[apart] = np.nan
    imputed = {name: values[f"gaps {name}"] > 0 for name in design.imputed}
    sums = values["moments"], values["log_weight"], levels, imputed
    return counts or own, CrossProducts(design, rows, *sums)


def _sums(shared: GroupDesign, rows: GroupedRows) -> dict[str, Any]:
    design, count, (columns, levels) = shared.design, len(rows.keys), shared.columns(rows)
    weights, intercept = design.weights(rows.frame), design.formula.intercept
    values: dict[str, Any] = {
        "moments": StackedMoments.of(columns, weights, rows.codes, count, intercept=intercept),
        "log_weight": np.zeros(count) + (0.0 if weights is None else rows.sums(np.log(weights))),
    }
    for factor in design.recipe.factors:
        values[f"levels {factor.code}"] = _count_levels(design, factor, levels[factor.code], rows)
    return values | {f"gaps {name}": rows.sums(gaps(rows.frame[name])) for name in shared.imputed}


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
