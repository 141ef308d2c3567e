"""Unequal variance: Koenker's studentized Breusch-Pagan test on the model's predictors."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc

from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.numerics.aliasing import DOUBLE_TOLERANCE
from betahat.numerics.arrays import Matrix, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.moments import Moments
from betahat.numerics.solution import Solution
from betahat.numerics.summaries import Spread
from betahat.numerics.triangle import column_lengths, decompose
from betahat.results.checks.check import ALARM_LEVEL, Check, Remedy, has_robust_errors

# The standard deviation, over the rows, of the variance that the predictors explain, over its mean.
MATERIAL = 0.2

VarianceSums = tuple[Spread, Vector | Moments]


def variance_sums(rows: FittedRows) -> VarianceSums:
    """The regression of the squares is unweighted and has a constant, as the fit's may not."""
    squares, matrix = _squares(rows), rows.matrix
    if matrix.weights is not None or not matrix.intercept:
        return Spread.of(squares), Moments.of(_auxiliary(rows))
    crossed = np.zeros(matrix.width)
    for tile in matrix.tiles(rows.solution.shift):
        crossed += tile.crossed(squares[None, tile.rows] - 1)[0]
    return Spread.of(squares), crossed


def _squares(rows: FittedRows) -> Vector:
    return rows.weighted_residuals**2 / rows.solution.variance


def _auxiliary(rows: FittedRows) -> BlockMatrix:
    x = replace(rows.matrix, weights=None)
    if not x.intercept:
        dense, at = [np.ones(x.size, dtype=bool), *x.dense], np.append(0, x.at + 1)
        sparse = [replace(columns, at=columns.at + 1) for columns in x.sparse]
        x = BlockMatrix(x.size, x.width + 1, dense, at, sparse, intercept=True)
    return x.beside(_squares(rows))


def _on_auxiliary(work: Callable[[BlockMatrix], Any], rows: FittedRows) -> Any:
    return work(_auxiliary(rows))


def _regression(model: Model, sums: Vector | Moments) -> tuple[Matrix, Vector]:
    """The root's rows for the model's columns, and the effects, the constant's first."""
    if not isinstance(sums, Moments):
        return model.solution.root, sums @ model.solution.root
    triangle = decompose(sums, lambda work: model.reduce(partial(_on_auxiliary, work)))
    added = int(not model.formula.intercept)
    alias_tolerance = np.append([DOUBLE_TOLERANCE] * added, model.design.alias_tolerance)
    solution = Solution.of(triangle, alias_tolerance)
    return solution.root[added:], solution.effects


def check_heteroskedasticity(model: Model, sums: VarianceSums, logged: str | None) -> Check:
    """`logged` is the formula with a logged response, where that is worth trying."""
    squares, n = sums[0], model.solution.nobs
    root, effects = _regression(model, sums[1])
    if not (df := len(effects) - 1):
        return Check("skipped", Text("checks.no_predictors"))
    if (noise := squares.squares / n) <= 1e-16:
        return Check("ok", Text("checks.heteroskedasticity_ok"))
    statistic = float(effects[1:] @ effects[1:]) / noise
    # The residuals of a small group are tied to each other, which alone raises the statistic.
    discounted = statistic * model.solution.df_resid / n
    effect = math.sqrt(max(discounted - df, 0.0) * noise / n) / squares.mean
    result = partial(
        Check, statistic=statistic, df=df, p_value=float(chdtrc(df, statistic)), effect=effect
    )
    if chdtrc(df, discounted) >= ALARM_LEVEL / 2:
        return result("ok", Text("checks.heteroskedasticity_ok"))
    if effect < MATERIAL:
        return result("ok", Text("checks.heteroskedasticity_slight", effect=effect))
    terms = _drivers(model, root, effects)
    found = Text("checks.heteroskedasticity_found", terms=list(terms), effect=effect)
    if has_robust_errors(model):
        return result("ok", Text("checks.heteroskedasticity_allowed", found=found), terms=terms)
    advice = Text("checks.use_hc3")
    if logged:
        advice = Text("checks.or_log", advice=advice, formula=logged)
    message = Text("checks.errors_wrong", found=found)
    return result("warning", message, advice=advice, remedy=Remedy({"vcov": "HC3"}), terms=terms)


def _drivers(model: Model, root: Matrix, effects: Vector) -> tuple[str, ...]:
    """The terms with the largest t values in the regression of the squares."""
    reach = column_lengths(root.T)
    t = np.abs(root[:, 1:] @ effects[1:]) / np.where(reach > 0, reach, np.inf)
    sizes = {term.label: t[span].max(initial=0.0) for term, span in model.design.spans.items()}
    ranked = sorted(sizes, key=lambda label: -sizes[label])[:3]
    return tuple(label for label in ranked if sizes[label] >= sizes[ranked[0]] / 2)
