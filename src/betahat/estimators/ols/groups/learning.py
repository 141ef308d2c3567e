"""Fills, knots and polynomials of all groups at once, from a block that holds each group whole.

A single fit learns these from states that merge over blocks, which for many groups is far slower.
What a group cannot learn is NaN, which shows in its sums and leaves it to a fit of its own.
"""

from typing import Any

import numpy as np
import polars as pl

from betahat.analyses.groups.rows import GroupedRows
from betahat.data.blocks import Cells, Codes
from betahat.design.frame import gaps
from betahat.formula import Call
from betahat.formula.transforms import knot_probabilities
from betahat.numerics.arrays import Matrix, Values, Vector

_X = pl.col("x")
_FIRST_MODE = _X.mode().min()


def filled(cells: Cells, rows: GroupedRows, *, is_factor: bool) -> Cells:
    """With each gap filled by its group's median, or by its group's first mode."""
    if not (missing := gaps(cells)).any():
        return cells
    if isinstance(cells, Codes):
        order = np.argsort(np.array(cells.labels, dtype=object))
        ranks = np.append(np.argsort(order), np.nan)[cells.codes]
        places = np.nan_to_num(_by_group(ranks, rows, _FIRST_MODE)[0], nan=-1).astype(np.intp)
        fills = np.append(order, -1)[places]
        return Codes(np.where(missing, fills[rows.codes], cells.codes), cells.labels)
    fills = _by_group(cells, rows, _FIRST_MODE if is_factor else _X.quantile(0.5, "linear"))[0]
    return np.where(missing, fills.astype(cells.dtype)[rows.codes], cells)


def learn_basis(call: Call, x: Vector, rows: GroupedRows) -> dict[str, Any]:
    """What `poly` or `bs` learns, with a last axis for the rows."""
    settings: Any = call.settings
    if call.function == "poly":
        found = _recurrence(x, rows, int(settings["degree"]))
        return {name: np.take(values, rows.codes, axis=-1) for name, values in found.items()}
    probabilities = 0, *knot_probabilities(call), 1
    knots = _by_group(x, rows, *(_X.quantile(p, "linear") for p in probabilities))
    if given := settings.get("knots"):
        knots = np.insert(knots, 1, np.array(given)[:, None], axis=0)
        knots[:, (knots[0] >= min(given)) | (knots[-1] <= max(given))] = np.nan
    return {"knots": knots.take(rows.codes, axis=1)}


def _recurrence(x: Vector, rows: GroupedRows, degree: int) -> dict[str, Any]:
    """As `Quadrature.recurrence`. A group with barely enough distinct values has none."""
    origin = rows.sums(x) / (sizes := rows.sums())
    x = x - origin[rows.codes]
    least = np.maximum(1e-4 * np.sqrt(rows.sums(x * x) / sizes), 1e-100)
    a, b = [], [np.sqrt(sizes)]
    basis = [1 / b[0][rows.codes]]
    for _ in range(degree):
        vector = x * basis[-1]
        a.append(rows.sums(vector * basis[-1]))
        for earlier in basis[::-1]:
            vector -= rows.sums(vector * earlier)[rows.codes] * earlier
        length = np.sqrt(rows.sums(vector * vector))
        b.append(np.where(length > least, length, np.nan))
        basis.append(vector / b[-1][rows.codes])
    return {"origin": origin, "a": a, "b": b}


def _by_group(values: Values, rows: GroupedRows, *summaries: pl.Expr) -> Matrix:
    """A row for each summary of the values that are no gaps, and a column for each group."""
    table = pl.DataFrame({"group": rows.codes, "x": values.astype(float)}).drop_nans()
    own = table.group_by("group").agg(each.alias(str(i)) for i, each in enumerate(summaries))
    found = np.full((len(summaries), len(rows.keys)), np.nan)
    found[:, own["group"].to_numpy()] = own.drop("group").to_numpy().T
    return found
