"""Each coefficient on scales that have no units, as SPSS gives them. None of it needs the rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from betahat.estimators.ols import LeastSquares
from betahat.estimators.ols.statistics import solution_of
from betahat.inference.estimates import standardized_columns
from betahat.messages import Text
from betahat.model.model import Model
from betahat.numerics.arrays import Vector
from betahat.numerics.triangle import column_lengths
from betahat.results.reports.inference import effect_size_table
from betahat.results.reports.summary import coefficient_row
from betahat.tables import TERM, Table, estimate, explained, ratio, statistic


@standardized_columns.override(LeastSquares)
def _effect_sizes(model: Model) -> Mapping[str, Vector]:
    """Each dummy and each product counts as a variable of its own.

    Spreads are weighted, and are about zero where the model has no intercept.
    """
    solution, constant = solution_of(model), int(model.formula.intercept)
    # Below the intercept's row, the triangle is that of the centred columns.
    centred = solution.triangle.r[constant:]
    shown = solution.kept & (np.arange(len(solution.kept)) >= constant)
    lengths = column_lengths(centred)
    spreads = np.where(shown, lengths[:-1], np.nan)
    total = lengths[-1] if lengths[-1] > solution.rounding else np.nan
    reach = np.where(shown, column_lengths(solution.root.T), np.nan)
    unique = solution.estimates / reach
    unique[np.abs(unique) <= solution.rounding] = 0.0
    unexplained = np.hypot(unique, np.sqrt(solution.rss))
    vif = np.maximum((spreads * reach) ** 2, 1.0)
    return {
        "beta": solution.estimates * spreads / total,
        "correlation": np.clip(centred[:, -1] @ centred[:, :-1] / spreads / total, -1, 1),
        "partial_correlation": unique / np.where(unexplained > 0, unexplained, np.nan),
        "semipartial_correlation": unique / total,
        "tolerance": 1 / vif,
        "vif": vif,
    }


@effect_size_table.override(LeastSquares)
def _table(model: Model) -> tuple[Mapping[str, Any], Table]:
    sizes, first = _effect_sizes(model), int(model.formula.intercept)
    keys = ("correlation", "partial_correlation", "semipartial_correlation")
    span = Text("inference.correlations")
    columns = [
        TERM,
        explained("inference.beta"),
        *(explained(f"inference.{key}", span=span) for key in keys),
        explained("inference.tolerance"),
        explained("inference.vif"),
    ]
    numbers = zip(*(values.tolist() for values in sizes.values()), strict=True)
    rows = [
        coefficient_row(c, [c.name, *map(ratio, ratios), estimate(tolerance), statistic(vif)])
        for c, (*ratios, tolerance, vif) in zip(model.design.coefficients, numbers, strict=True)
        if c.term is not None
    ]
    reading = [Text("inference.each_column")]
    reading += [] if model.formula.intercept else [Text("inference.about_zero")]
    title = Text("inference.effect_sizes")
    table = Table(columns, rows, title=title, footnotes=[reading], key="effect_sizes")
    named: dict[str, Any] = {"term": list(model.design.names), **sizes}
    return {name: values[first:] for name, values in named.items()}, table
