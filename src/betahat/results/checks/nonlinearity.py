"""Curvature: Ramsey's RESET, and the square of each numeric predictor, all without a refit."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import fdtrc

from betahat.data.blocks import Kind
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.estimators.ols.estimate import LeastSquaresEstimate
from betahat.formula import Call, Variable
from betahat.formula.functions import BASES
from betahat.messages import Text, some
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.model.sandwich import estimate_covariance
from betahat.numerics.arrays import EPSILON, Indices, Matrix, Vector
from betahat.numerics.matrix import BlockMatrix, Tile
from betahat.numerics.solution import Solution
from betahat.numerics.triangle import Triangle, column_lengths
from betahat.results.checks.centering import column_means, constant_vector
from betahat.results.checks.check import ALARM_LEVEL, Check, Remedy, has_robust_errors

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
    """Columns to add: the fitted value squared and cubed, and the squares of some predictors.

    Each is first centred and scaled; `centers` and `scales` begin with the fitted value's.
    """

    variables: tuple[Variable, ...]
    columns: Indices
    centers: Vector
    scales: Vector

    @classmethod
    def of(cls, model: Model) -> Self:
        solution, straight = model.solution, _straight(model)
        columns = np.array(list(straight.values()), dtype=np.intp)
        r, means = solution.triangle.r, column_means(model)
        vectors = np.column_stack([r[:, :-1] @ solution.centered, r[:, columns]])
        centers = np.append(means[-1], means[columns])
        constant = constant_vector(model)
        lengths = column_lengths(vectors - np.outer(constant, centers))
        if lengths[0] <= 1e3 * solution.rounding:
            lengths[0] = math.inf
        scales = lengths / math.sqrt(constant @ constant or solution.nobs)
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
        count, matrix = len(self.columns) + 2, rows.matrix
        crossed, products, squares = np.zeros((count, matrix.width)), *np.zeros((2, count))
        mixed = 0.0
        for tile in matrix.tiles(rows.solution.shift):
            added = self.added(tile, rows.deviations[tile.rows])
            weighted = added if matrix.weights is None else added * matrix.weights[tile.rows]
            crossed += tile.crossed(weighted)
            products += np.dot(weighted, rows.residuals[tile.rows])
            squares += np.einsum("ij,ij->i", weighted, added)
            mixed += float(np.dot(weighted[0], added[1]))
        return crossed, products, squares, mixed


def _straight(model: Model) -> dict[Variable, int]:
    """The numeric main effects and their columns, but for those that are a curve already."""
    numerics, found = model.design.recipe.numerics, {}
    for columns in model.design.layout:
        if len(columns.shares) > 1 or columns.shares[0].levels is not None:
            continue
        variable = columns.shares[0].variable
        function = variable.expression.function if isinstance(variable.expression, Call) else None
        own = set(variable.expression.columns)
        is_power = function == "I" and sum(own == set(v.expression.columns) for v in numerics) > 1
        if not (is_power or function in BASES) and model.solution.kept[columns.start]:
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
    def of(cls, solution: Solution, powers: Powers, sums: CurveSums) -> Self:
        crossed, products, squares, mixed = sums
        inside, products = crossed @ solution.root, products.copy()
        left = squares - np.einsum("ij,ij->i", inside, inside)
        floor = squares * max(1e-11, 1e3 * EPSILON * math.sqrt(solution.inflation))
        overlap = (mixed - inside[0] @ inside[1]) / left[0] if left[0] > floor[0] else 0.0
        left[1] -= overlap**2 * left[0]
        floor[1] += overlap**2 * floor[0]
        inside[1] -= overlap * inside[0]
        products[1] -= overlap * products[0]
        scales = np.where(left > floor, left, np.inf) ** -0.5
        effects = products * scales / math.sqrt(solution.rss)
        return cls(powers, overlap, scales, inside @ solution.root.T, effects)


@dataclass(frozen=True, eq=False)
class _Scores(Design):
    """The design whose columns are some of the additions, and whose response is the residual."""

    solution: Solution
    additions: _Additions
    chosen: Indices

    def augmented(self, frame: Frame) -> BlockMatrix:
        rows, additions, chosen = (
            FittedRows(self, LeastSquaresEstimate(self.solution), frame),
            self.additions,
            self.chosen,
        )
        columns = np.empty((len(chosen), frame.size))
        for tile in rows.matrix.tiles(self.solution.shift):
            added = additions.powers.added(tile, rows.deviations[tile.rows])
            added[1] -= additions.overlap * added[0]
            columns[:, tile.rows] = added[chosen] - tile.times(additions.slopes[chosen])
        columns *= additions.scales[chosen, None]
        at, weights = np.arange(len(chosen)), rows.matrix.weights
        matrix = BlockMatrix(frame.size, len(chosen), list(columns), at, [], False, weights)
        return matrix.beside(rows.residuals / math.sqrt(self.solution.rss))


def _robust_p_values(model: Model, additions: _Additions, tests: list[Indices]) -> list[float]:
    """Score tests with the model's own kind of errors, in one more pass."""
    chosen, solution = np.concatenate(tests), model.solution
    design = _Scores(model.design.recipe, model.design.learned, solution, additions, chosen)
    # With the identity for a triangle every coefficient is zero, as the hypothesis has it.
    unit = Triangle(np.eye(len(chosen) + 1), np.zeros(len(chosen) + 1), solution.nobs)
    null = Solution.of(unit, np.zeros(len(chosen)))
    kind = "HC0" if model.covariance.kind.startswith("HC") else model.covariance.kind
    covariance = estimate_covariance(
        model.training_rows, design, LeastSquaresEstimate(null), kind, model.covariance.lags
    )
    assert covariance.meat is not None
    meat, p_values = covariance.meat * (solution.nobs / solution.df_resid), []
    for test in tests:
        at, effects = np.flatnonzero(np.isin(chosen, test)), additions.effects[test]
        score = effects @ np.linalg.pinv(meat[np.ix_(at, at)]) @ effects
        p_values.append(float(fdtrc(len(at), solution.df_resid, score / len(at))))
    return p_values


def _curve(term: str | None, effects: Vector, df_resid: int) -> Curve:
    df, share = len(effects), min(float(effects @ effects), 1.0)
    f_value = share / df / (max(1 - share, EPSILON) / (df_resid - df))
    return Curve(term, f_value, df, float(fdtrc(df, df_resid - df, f_value)), share)


def check_nonlinearity(model: Model, powers: Powers, sums: CurveSums, logged: str | None) -> Check:
    """`logged` is the formula with a logged response, where that is worth trying."""
    additions = _Additions.of(model.solution, powers, sums)
    live, labels = np.flatnonzero(additions.scales), [v.label for v in powers.variables]
    tests: dict[str | None, Indices] = {None: live[live < 2]} if (live < 2).any() else {}
    tests |= {labels[place - 2]: np.array([place]) for place in live[live >= 2]}
    if not tests:
        return Check("skipped", Text("checks.nonlinearity_impossible"))
    df_resid = model.solution.df_resid
    curves = {term: _curve(term, additions.effects[at], df_resid) for term, at in tests.items()}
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
        return result("ok", Text("checks.nonlinearity_ok"))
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
        if logged is None:
            return check
        advice = Text("checks.or_log", advice=check.advice, formula=logged)
        return replace(check, advice=advice, remedy=Remedy(formula=logged))
    curved = [powers.variables[labels.index(term)] for term in terms[:_MOST_SUGGESTED]]
    formula = " + ".join([model.formula.text, *(_square(model, variable) for variable in curved)])
    share = curves[terms[0]].share
    message = Text("checks.nonlinearity_found", terms=some(terms, 5), term=terms[0], share=share)
    advice = Text("checks.try_formula", formula=formula)
    return result("warning", message, advice=advice, remedy=Remedy(formula=formula), terms=terms)


def _square(model: Model, variable: Variable) -> str:
    """A date's own square would be all but a straight line."""
    kinds = {model.design.recipe.columns[name].kind for name in variable.expression.columns}
    base = f"center({variable.text})" if Kind.DATE in kinds else variable.text
    return f"I({base}**2)"
