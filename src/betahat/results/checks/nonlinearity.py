"""Curvature: Ramsey's RESET, and the square of each numeric predictor, all without a refit."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from betahat.data.blocks import Kind
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.formula import Call, Variable
from betahat.formula.functions import BASES
from betahat.inference.estimates import FTest
from betahat.messages import Text, some
from betahat.model.estimate import Estimate
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.model.residuals import chronological
from betahat.model.sandwich import variance_of_sum
from betahat.numerics.arrays import EPSILON, Indices, Matrix, Vector
from betahat.numerics.matrix import Tile
from betahat.numerics.triangle import column_lengths
from betahat.results.checks.centering import column_means, constant_vector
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

# The share of the residual variance that a curve must explain.
MATERIAL = 0.01
_MOST_SUSPECTS, _MOST_SUGGESTED = 20, 3

CurveSums = tuple[Matrix, Vector, Vector, float]


@dataclass(frozen=True)
class Curve:
    """The F test of added columns, and the `share` of the residual variance that they explain."""

    term: str | None
    f_value: float
    df: int
    p_value: float
    share: float


@dataclass(frozen=True, eq=False)
class Powers:
    """Columns to add: the linear predictor squared and cubed, and some predictors squared.

    Each is first centred and scaled; `centers` and `scales` begin with the linear predictor's.
    """

    variables: tuple[Variable, ...]
    columns: Indices
    centers: Vector
    scales: Vector

    @classmethod
    def of(cls, model: Model) -> Self:
        linear, straight = model.linear, _straight(model)
        columns = np.array(list(straight.values()), dtype=np.intp)
        r, means = linear.information_root, column_means(model)
        vectors = np.column_stack([r @ linear.centered, r[:, columns]])
        centers = np.append(means @ linear.centered, means[columns])
        constant = constant_vector(model)
        lengths = column_lengths(vectors - np.outer(constant, centers))
        if lengths[0] <= 1e3 * model.estimate.rounding:
            lengths[0] = math.inf
        scales = lengths / math.sqrt(constant @ constant or linear.nobs)
        return cls(tuple(straight), columns, centers, np.where(scales > 0, scales, np.inf))

    def added(self, tile: Tile, deviations: Vector) -> Matrix:
        added = np.empty((len(self.columns) + 2, len(deviations)))
        added[1] = deviations
        tile.dense.take(np.searchsorted(tile.at, self.columns), axis=0, out=added[2:], mode="clip")
        added[1:] -= self.centers[:, None]
        added[1:] *= 1 / self.scales[:, None]
        added[0] = added[1] ** 2
        added[1] *= added[0]
        added[2:] *= added[2:]
        return added

    def sums(self, rows: FittedRows) -> CurveSums:
        """A'WZ, A'We, the diagonal of A'WA, and its entry for the square and the cube."""
        count, matrix = len(self.columns) + 2, rows.regressors
        crossed, products, squares = np.zeros((count, matrix.width)), *np.zeros((2, count))
        mixed, pulls = 0.0, _weight_times_residual(rows)
        for tile in matrix.tiles(rows.estimate.linear.shift):
            added = self.added(tile, rows.deviations[tile.rows])
            weighted = added if matrix.weights is None else added * matrix.weights[tile.rows]
            crossed += tile.crossed(weighted)
            products += np.dot(added, pulls[tile.rows])
            squares += np.einsum("ij,ij->i", weighted, added)
            mixed += float(np.dot(weighted[0], added[1]))
        return crossed, products, squares, mixed


def _straight(model: Model) -> dict[Variable, int]:
    """The numeric main effects and their columns, but for those that are a curve already."""
    numerics, found = model.design.recipe.numerics, {}
    for columns in model.design.layout:
        if len(columns.codings) > 1 or columns.codings[0].levels is not None:
            continue
        variable = columns.codings[0].variable
        function = variable.expression.function if isinstance(variable.expression, Call) else None
        own = set(variable.expression.columns)
        is_power = function == "I" and sum(own == set(v.expression.columns) for v in numerics) > 1
        if not (is_power or function in BASES) and model.linear.kept[columns.start]:
            found[variable] = columns.start
    return found


@dataclass(frozen=True, eq=False)
class _Additions:
    """The added columns less their fit on the model, each of length 1 or, if nothing is left, 0.

    Column i is `scales[i]` (A_i - Z `slopes[i]`), once the cube has lost `overlap` squares.
    """

    powers: Powers
    overlap: float
    scales: Vector
    slopes: Matrix
    effects: Vector
    """Their products with the residuals of length 1."""

    @classmethod
    def of(cls, estimate: Estimate, powers: Powers, sums: CurveSums) -> Self:
        linear, (crossed, products, squares, mixed) = estimate.linear, sums
        inside, products = crossed @ linear.root, products.copy()
        left = squares - np.einsum("ij,ij->i", inside, inside)
        floor = squares * max(1e-11, 1e3 * EPSILON * math.sqrt(linear.inflation))
        overlap = (mixed - inside[0] @ inside[1]) / left[0] if left[0] > floor[0] else 0.0
        left[1] -= overlap**2 * left[0]
        floor[1] += overlap**2 * floor[0]
        inside[1] -= overlap * inside[0]
        products[1] -= overlap * products[0]
        scales = np.where(left > floor, left, np.inf) ** -0.5
        effects = products * scales / estimate.residual_length
        return cls(powers, overlap, scales, inside @ linear.root.T, effects)


def _scores(
    design: Design, estimate: Estimate, additions: _Additions, chosen: Indices, frame: Frame
) -> Matrix:
    """For each chosen addition, its product with each row's residual and weight."""
    rows, columns = estimate.rows(design, frame), np.empty((len(chosen), frame.size))
    for tile in rows.regressors.tiles(estimate.linear.shift):
        added = additions.powers.added(tile, rows.deviations[tile.rows])
        added[1] -= additions.overlap * added[0]
        columns[:, tile.rows] = added[chosen] - tile.times(additions.slopes[chosen])
    columns *= additions.scales[chosen, None]
    columns *= _weight_times_residual(rows) / estimate.residual_length
    return columns


def _weight_times_residual(rows: FittedRows) -> Vector:
    weights = rows.regressors.weights
    return rows.weighted_residuals * (1.0 if weights is None else np.sqrt(weights))


def _robust_p_values(model: Model, additions: _Additions, tests: list[Indices]) -> list[float]:
    """Score tests with the model's own kind of errors, in one more pass."""
    chosen, estimate = np.concatenate(tests), model.estimate
    scores = partial(_scores, model.design, estimate, additions, chosen)
    rows = (chronological(model) if model.covariance.lags else model).training_rows
    meat = variance_of_sum(rows, model.covariance, scores)
    meat, p_values = meat * (model.nobs / estimate.df_resid), []
    for test in tests:
        at, effects = np.flatnonzero(np.isin(chosen, test)), additions.effects[test]
        score = float(effects @ np.linalg.pinv(meat[np.ix_(at, at)]) @ effects)
        p_values.append(FTest(score / len(at), len(at), estimate.df).p_value)
    return p_values


def _curve(term: str | None, effects: Vector, estimate: Estimate) -> Curve:
    """Where the dispersion is known, this is the score test, as its chi-square over `df`."""
    df, share = len(effects), min(float(effects @ effects), 1.0)
    if math.isinf(df_resid := estimate.df - df):
        variance = estimate.dispersion / estimate.residual_length**2
        # Rows that vary well beyond what their family allows would otherwise pass for a curve.
        variance = variance if 1.2 * variance * estimate.df_resid > 1 else 1 / estimate.df_resid
    else:
        variance = max(1 - share, EPSILON) / df_resid
    test = FTest(share / df / variance, df, df_resid)
    return Curve(term, test.f_value, df, test.p_value, share)


_SUMS = RowSums("curve_sums", Powers.sums, Powers.of)


def check_nonlinearity(model: Model) -> Check:
    powers = Powers.of(model)
    additions = _Additions.of(model.estimate, powers, _SUMS.of(model))
    live, labels = np.flatnonzero(additions.scales), [v.label for v in powers.variables]
    tests: dict[str | None, Indices] = {None: live[live < 2]} if (live < 2).any() else {}
    tests |= {labels[place - 2]: np.array([place]) for place in live[live >= 2]}
    if not tests:
        return Check("skipped", Text("checks.nonlinearity_impossible"))
    curves = {
        term: _curve(term, additions.effects[at], model.estimate) for term, at in tests.items()
    }
    predictors = [curve for curve in curves.values() if curve.term is not None]
    levels = {term: ALARM_LEVEL / (1 if term is None else len(predictors)) for term in curves}
    detected = [curve for curve in curves.values() if curve.p_value < levels[curve.term]]
    detected.sort(key=lambda curve: -curve.share)
    found = [curve for curve in detected if curve.share >= MATERIAL][:_MOST_SUSPECTS]
    reset = curves.get(None, Curve(None, math.nan, 0, math.nan, math.nan))
    result = partial(
        Check,
        statistic=reset.f_value,
        df=reset.df,
        p_value=reset.p_value,
        effect=max(curve.share for curve in curves.values()),
        details={"predictors": predictors},
    )
    if not detected:
        return result("ok", passed(Text("checks.nonlinearity_ok"), reset.p_value))
    if not found:
        return result("ok", Text("checks.nonlinearity_slight", share=detected[0].share))
    if has_robust_errors(model):
        robust = _robust_p_values(model, additions, [tests[curve.term] for curve in found])
        found = [c for c, p in zip(found, robust, strict=True) if p < 2 * levels[c.term]]
        if not found:
            return result("ok", Text("checks.nonlinearity_not_robust"))
    terms = tuple(curve.term for curve in found if curve.term is not None)
    if not terms:
        message = Text("checks.nonlinearity_overall", share=reset.share)
        check = result("warning", message, advice=Text("checks.nonlinearity_search"))
        if (logged := logged_formula(model)) is None:
            return check
        advice = Text("checks.or_log", advice=check.advice, formula=logged)
        return replace(check, advice=advice, remedy=Remedy(formula=logged))
    curved = [powers.variables[labels.index(term)] for term in terms[:_MOST_SUGGESTED]]
    formula = " + ".join([model.formula.text, *(_square(model, variable) for variable in curved)])
    share = curves[terms[0]].share
    message = Text("checks.nonlinearity_found", terms=some(terms, 5), term=terms[0], share=share)
    advice = Text("checks.try_formula", formula=formula)
    return result("warning", message, advice=advice, remedy=Remedy(formula=formula), terms=terms)


NONLINEARITY = Diagnostic("nonlinearity", check_nonlinearity, (_SUMS, *LOG_SUMS))


def _square(model: Model, variable: Variable) -> str:
    """A date's own square would be all but a straight line."""
    kinds = {model.design.recipe.columns[name].kind for name in variable.expression.columns}
    base = f"center({variable.text})" if Kind.DATE in kinds else variable.text
    return f"I({base}**2)"
