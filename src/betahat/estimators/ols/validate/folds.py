"""The fits of all splits from the moments of one pass, unless that would leak held-out rows."""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from betahat import progress
from betahat.analyses.validate.folds import SplitFit, refit_splits, response_sums, splits_at_once
from betahat.analyses.validate.splits import Splits
from betahat.design.design import Design, VariableValues
from betahat.design.frame import Frame
from betahat.estimators.ols.estimate import LeastSquaresEstimate
from betahat.formula import Call
from betahat.messages import Text
from betahat.model.learning import lacking_margin, learn, learning_calls
from betahat.model.solving import solve_moments
from betahat.numerics.arrays import Indices, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.moments import Moments
from betahat.numerics.triangle import Visit
from betahat.passes.rows import Rows
from betahat.passes.states import merge

# The moments, the rows of each level, and the sums of w and of w y.
_Sums = tuple[Moments, dict[str, Indices], Vector]


def shares_design(rows: Rows) -> bool:
    """Whether what is learned from all the rows changes no prediction of any split.

    Means, scales and orthogonal polynomials only recombine columns that the model has anyway.
    Knots and imputed values change what it can fit.
    """
    formula = rows.recipe.formula
    if set(rows.recipe.fillable) - rows.screen.whole or learning_calls(formula.response.expression):
        return False
    calls = {
        v.code: v.expression
        for v in formula.variables
        if isinstance(v.expression, Call) and learning_calls(v.expression)
    }
    if any(learning_calls(call.operands[0]) or "df" in call.settings for call in calls.values()):
        return False
    return lacking_margin(formula, calls) is None


def solve_splits(rows: Rows, splits: Splits, design: Design | None = None) -> Iterator[SplitFit]:
    """Fits that cannot share `design` get their own, of its class."""
    shared = shares_design(rows)
    if shared and design is None:
        design, rows, _ = learn(rows)
    if not (shared and design and len(splits) <= splits_at_once(design)):
        yield from refit_splits(
            rows, splits, partial(solve_anew, kind=type(design) if design else Design)
        )
        return
    # Each split sums the parts before and after its own, as a subtraction would lose digits.
    parts: Any = rows.reduce(partial(_sum_parts, design, splits.known))
    training = list(accumulate(parts[:-1], merge))
    if not splits.is_forward:
        after: list[Any] = [*reversed(list(accumulate(parts[:1:-1], merge))), None]
        training = list(map(merge, training, after))
    for split, sums in enumerate(training):
        progress.report(Text("validation.fitting_splits"), split / len(splits))
        yield _solve(design, sums, partial(_visit_training, rows, design, splits, split))


def solve_anew(rows: Rows, kind: type[Design] = Design) -> SplitFit:
    """The fit to these rows, with everything learned from them alone."""
    design, rows, _ = learn(rows.filled({}))
    return solve_rows(rows, kind(design.recipe, design.learned))


def solve_rows(rows: Rows, design: Design) -> SplitFit:
    """Unlike a model's own fit, this one may have more columns than rows."""
    return _solve(design, rows.reduce(partial(_sum_frame, design)), rows.visit(design))


def held_out_moments(rows: Rows, splits: Splits, design: Design) -> list[Moments]:
    """Those of each split's held-out rows, in one pass."""
    parts = rows.reduce(partial(_sum_parts, design, splits))
    return [part[0] for part in parts[1:] if part is not None]


def _sum_parts(design: Design, splits: Splits, frame: Frame) -> tuple[_Sums | None, ...]:
    order, parts = splits.divide(frame, range(len(splits) + 1))
    matrix, levels = _evaluate(design, frame)
    matrix, levels = matrix.gathered(order), {code: own[order] for code, own in levels.items()}
    return tuple(
        _sum(design, matrix.take(part), {code: own[part] for code, own in levels.items()})
        if part.start < part.stop
        else None
        for part in parts
    )


def _sum_frame(design: Design, frame: Frame) -> _Sums:
    return _sum(design, *_evaluate(design, frame))


def _evaluate(design: Design, frame: Frame) -> tuple[BlockMatrix, VariableValues]:
    """[X y], and each factor's level numbers."""
    values = design.values(frame)
    matrix = design.assemble(values, frame.size, design.weights(frame))
    return matrix.beside(design.response(frame)), {c: values[c] for c in design.learned.levels}


def _sum(design: Design, matrix: BlockMatrix, levels: VariableValues) -> _Sums:
    counts = {c: np.bincount(levels[c], minlength=len(design.learned.levels[c])) for c in levels}
    y = np.asarray(matrix.dense[-1], dtype=float)
    return Moments.of(matrix), counts, response_sums(y, matrix.weights)


def _visit_training(rows: Rows, design: Design, splits: Splits, split: int, work: Any) -> Any:
    return rows.within(splits.training(split)).visit(design)(work)


def _solve(design: Design, sums: _Sums, visit: Visit) -> SplitFit:
    moments, counts, (weight, total) = sums
    solution = solve_moments(moments, design.alias_tolerance, visit, refined=False)
    absent = {code: rows == 0 for code, rows in counts.items()}
    return SplitFit(design, LeastSquaresEstimate(solution), float(total / weight), absent)
