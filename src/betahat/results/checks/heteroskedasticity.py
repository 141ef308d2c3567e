"""Unequal variance: Koenker's studentized Breusch-Pagan test on the model's predictors."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import chdtrc

from betahat.design.design import Design
from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.model.solving import solve_moments
from betahat.numerics.aliasing import DOUBLE_TOLERANCE
from betahat.numerics.arrays import Matrix, Vector
from betahat.numerics.linear import LinearPredictor
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.moments import Moments
from betahat.numerics.summaries import Spread
from betahat.numerics.triangle import Visit, column_lengths
from betahat.passes.states import State
from betahat.results.checks.check import (
    ALARM_LEVEL,
    Check,
    Diagnostic,
    Remedy,
    RowSums,
    has_robust_errors,
    passed,
)
from betahat.results.checks.log_response import LOG_SUMS, logged_formula

# The least coefficient of variation, across the rows, of the variance that the predictors explain.
MATERIAL = 0.2

Response = Callable[[FittedRows], Vector]


def _sums(rows: FittedRows) -> tuple[Spread, Vector | Moments]:
    """Where the fit has no weights and a constant, its own decomposition serves for the squares."""
    squares, matrix = _squares(rows), rows.regressors
    if matrix.weights is not None or not matrix.intercept:
        return Spread.of(squares), _on_auxiliary(_squares, Moments.of, rows)
    crossed = np.zeros(matrix.width)
    for tile in matrix.tiles(rows.estimate.linear.shift):
        crossed += tile.crossed(squares[None, tile.rows] - 1)[0]
    return Spread.of(squares), crossed


VARIANCE_SUMS = RowSums("variance_sums", _sums)


def _squares(rows: FittedRows) -> Vector:
    return rows.weighted_residuals**2 / rows.estimate.dispersion


def auxiliary_design(rows: FittedRows, *, by_weight: bool = False) -> BlockMatrix:
    """The model's columns with a constant, unweighted. `by_weight` adds the log of the weights."""
    x, weights = with_constant(replace(rows.regressors, weights=None)), rows.weights
    return x.beside(np.log(weights)) if by_weight and weights is not None else x


def with_constant(x: BlockMatrix) -> BlockMatrix:
    if x.intercept:
        return x
    dense, at = [np.ones(x.size, dtype=bool), *x.dense], np.append(0, x.at + 1)
    sparse = [replace(columns, at=columns.at + 1) for columns in x.sparse]
    return BlockMatrix(x.size, x.width + 1, dense, at, sparse, intercept=True)


def auxiliary_regression(
    model: Model, response: Response, moments: Moments | None = None, *, by_weight: bool = False
) -> LinearPredictor:
    """Of `response` on the `auxiliary_design`."""

    def visit(work: Callable[[BlockMatrix], State], /) -> State:
        return model.reduce(partial(_on_auxiliary, response, work, by_weight=by_weight))

    further = by_weight and model.options.weights is not None
    return solve_auxiliary(moments or visit(Moments.of), model.design, visit, further)


def solve_auxiliary(
    moments: Moments, design: Design, visit: Visit, further: int = 0
) -> LinearPredictor:
    """A regression on the design's columns `with_constant`, and so many `further` ones."""
    own = np.append(design.alias_tolerance, [DOUBLE_TOLERANCE] * further)
    alias_tolerance = np.append([DOUBLE_TOLERANCE] * (len(moments.shift) - 1 - len(own)), own)
    return solve_moments(moments, alias_tolerance, visit, refined=False)


def _on_auxiliary(
    response: Response,
    work: Callable[[BlockMatrix], State],
    rows: FittedRows,
    by_weight: bool = False,
) -> State:
    return work(auxiliary_design(rows, by_weight=by_weight).beside(response(rows)))


def check_heteroskedasticity(model: Model) -> Check:
    found = find_unequal_variance(model)
    if not found.warns:
        return found
    if has_robust_errors(model):
        message = Text("checks.heteroskedasticity_allowed", found=found.message)
        return replace(found, verdict="ok", message=message)
    advice = Text("checks.use_hc3")
    if logged := logged_formula(model):
        advice = Text("checks.or_log", advice=advice, formula=logged)
    message = Text("checks.errors_wrong", found=found.message)
    return replace(found, message=message, advice=advice, remedy=Remedy({"vcov": "HC3"}))


def find_unequal_variance(model: Model) -> Check:
    """The test alone, which warns whichever standard errors the model has."""
    (squares, sums), n = VARIANCE_SUMS.of(model), model.nobs
    if isinstance(sums, Moments):
        fitted = auxiliary_regression(model, _squares, sums)
        root, effects = fitted.root[-model.design.width :], fitted.effects
    else:
        root, effects = model.linear.root, sums @ model.linear.root
    if not (df := len(effects) - 1):
        return Check("skipped", Text("checks.no_predictors"))
    if (noise := squares.squares / n) <= 1e-16:
        return Check("ok", Text("checks.heteroskedasticity_ok"))
    statistic = float(effects[1:] @ effects[1:]) / noise
    # The residuals of a small group are tied to each other, which alone raises the statistic.
    discounted = statistic * model.estimate.df_resid / n
    effect = math.sqrt(max(discounted - df, 0.0) * noise / n) / squares.mean
    p_value, allowed = float(chdtrc(df, statistic)), float(chdtrc(df, discounted))
    result = partial(Check, statistic=statistic, df=df, p_value=p_value, effect=effect)
    if allowed >= ALARM_LEVEL / 2 > p_value:
        return result("ok", Text("checks.heteroskedasticity_few_rows", p=allowed))
    if allowed >= ALARM_LEVEL / 2:
        return result("ok", passed(Text("checks.heteroskedasticity_ok"), p_value))
    if effect < MATERIAL:
        return result("ok", Text("checks.heteroskedasticity_slight", effect=effect))
    terms = drivers(model.design, root, root[:, 1:] @ effects[1:])
    found = Text("checks.heteroskedasticity_found", terms=list(terms), effect=effect)
    return result("warning", found, terms=terms)


HETEROSKEDASTICITY = Diagnostic(
    "heteroskedasticity", check_heteroskedasticity, (VARIANCE_SUMS, *LOG_SUMS)
)


def drivers(design: Design, root: Matrix, slopes: Vector) -> tuple[str, ...]:
    """The terms with the largest t values in a regression of the residuals' sizes."""
    reach = column_lengths(root.T)
    t = np.abs(slopes) / np.where(reach > 0, reach, np.inf)
    sizes = {term.label: t[span].max(initial=0.0) for term, span in design.spans.items()}
    ranked = sorted(sizes, key=lambda label: -sizes[label])[:3]
    return tuple(label for label in ranked if sizes[label] >= sizes[ranked[0]] / 2)
