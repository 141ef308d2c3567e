"""The fit of each split: from one pass for all of them, unless that would leak."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, islice
from typing import Any

import numpy as np

from betahat import progress
from betahat.analyses.validate.fitted import DesignRows, Fitted
from betahat.analyses.validate.splits import Splits
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.errors import BetahatError
from betahat.estimators.ols.estimate import LeastSquaresEstimate
from betahat.formula import Call, Expression
from betahat.formula.functions import LEARNED
from betahat.messages import Text
from betahat.model.covariance import Covariance
from betahat.model.learning import learn
from betahat.model.sandwich import estimate_covariance
from betahat.model.scale import ResponseScale, response_scale
from betahat.numerics.arrays import Indices, Mask, Vector
from betahat.numerics.moments import Moments
from betahat.numerics.solution import Solution
from betahat.numerics.triangle import Visit, decompose
from betahat.passes.rows import Rows
from betahat.passes.states import merge
from betahat.passes.threads import steady_blas

# The cells of the square matrices, one for each split, that may be held at once.
_MOST_CELLS = 1 << 23

# The moments, the rows of each level, and the sums of w and of w y.
_Summary = tuple[Moments, dict[str, Indices], Vector]


def shares_design(rows: Rows) -> bool:
    """Whether what is learned from all the rows changes no prediction of any split.

    Means, scales and orthogonal polynomials only recombine columns that the model has anyway.
    Knots and imputed values change what it can fit.
    """
    formula = rows.recipe.formula
    if set(rows.recipe.fillable) - rows.screen.whole or _learns(formula.response.expression):
        return False
    present = {term.codes for term in formula.terms}
    if formula.intercept:
        present.add(frozenset())
    for variable in formula.variables:
        call = variable.expression
        if not (isinstance(call, Call) and _learns(call)):
            continue
        if _learns(call.operands[0]) or "df" in call.settings:
            return False
        margins = (t.codes - {variable.code} for t in formula.terms if variable.code in t.codes)
        if not present.issuperset(margins):
            return False
    return True


def _learns(expression: Expression) -> bool:
    return any(isinstance(part, Call) and part.function in LEARNED for part in expression.walk())


def splits_at_once(design: Design) -> int:
    return max(1, _MOST_CELLS // (design.width + 1) ** 2)


def fit_splits(rows: Rows, splits: Splits, design: Design | None = None) -> Iterator[Fitted]:
    """Each split's fit in turn. `design`, where the caller has it, was learned from all `rows`."""
    summaries: Sequence[_Summary] = ()
    if shares_design(rows):
        if design is None:
            design, rows, _ = learn(rows)
        if len(splits) <= splits_at_once(design):
            summaries = _training_summaries(rows, splits, design)
    for split in range(len(splits)):
        progress.report(Text("validation.fitting_splits"), split / len(splits))
        if design is not None and summaries:
            yield _solve(rows, design, summaries[split], partial(splits.training, split))
        else:
            yield _refit_split(rows, splits, split)


def refit(rows: Rows) -> Fitted:
    """The fit to these rows, with everything learned from them alone."""
    design, rows, _ = learn(rows.filled({}))
    return _solve(rows, design, rows.reduce(partial(_summarize_frame, design)))


def _refit_split(rows: Rows, splits: Splits, split: int) -> Fitted:
    try:
        return refit(rows.within(splits.training(split)))
    except BetahatError as error:
        text = Text("validation.in_split", split=split + 1, problem=error.text)
        raise type(error)(text) from None


def _training_summaries(rows: Rows, splits: Splits, design: Design) -> list[_Summary]:
    """Sums of the parts before and after each. Taking a part from the whole would lose digits."""
    parts: Any = rows.reduce(partial(_summarize_parts, design, splits))
    before = list(accumulate(parts[:-1], merge))
    if splits.is_forward:
        return before
    after: list[Any] = [*reversed(list(accumulate(parts[:1:-1], merge))), None]
    return list(map(merge, before, after))


def held_out_moments(rows: Rows, splits: Splits, design: Design) -> list[Moments]:
    """Those of each split's held-out rows, in one pass."""
    parts = rows.reduce(partial(_summarize_parts, design, splits))
    return [part[0] for part in parts[1:] if part is not None]


def _summarize_parts(design: Design, splits: Splits, frame: Frame) -> tuple[_Summary | None, ...]:
    frame, parts = splits.sort(frame, range(len(splits) + 1))
    rows = DesignRows.of(design, frame, strict=True)
    return tuple(_summarize(design, rows[p]) if p.stop > p.start else None for p in parts)


def _summarize_frame(design: Design, frame: Frame) -> _Summary:
    return _summarize(design, DesignRows.of(design, frame, strict=True))


def _summarize(design: Design, rows: DesignRows) -> _Summary:
    y, w = rows.response, rows.matrix.weights
    counts = {
        code: np.bincount(rows.values[code], minlength=len(levels))
        for code, levels in design.learned.levels.items()
    }
    sums = [len(y), y.sum()] if w is None else [w.sum(), np.dot(w, y)]
    return Moments.of(rows.matrix.beside(y)), counts, np.array(sums, dtype=float)


def _solve(
    rows: Rows, design: Design, summary: _Summary, subset: partial[Mask] | None = None
) -> Fitted:
    moments, counts, (weight, total) = summary
    solution = solve_plainly(
        moments,
        design.alias_tolerance,
        lambda work: (rows.within(subset()) if subset else rows).visit(design)(work),
    )
    return Fitted(design, solution, float(total / weight), counts)


def solve_plainly(moments: Moments, alias_tolerance: Vector, visit: Visit) -> Solution:
    """Coefficients are not refined: a stable triangle predicts as well as they can be applied."""
    with steady_blas(len(alias_tolerance)):
        triangle = decompose(moments, visit)
        return Solution.of(triangle, alias_tolerance)


def with_covariance(rows: Rows, splits: Splits, split: int, fitted: Fitted) -> Fitted:
    """The same fit, able to give prediction intervals. Robust errors cost a pass."""
    design, solution = fitted.design, fitted.solution
    options = design.recipe.options
    kind = options.vcov if options.cluster is None else "cluster"
    if kind == "classical":
        return replace(fitted, covariance=Covariance(kind, solution.df_resid))
    training = rows.within(splits.training(split)).filled(design.learned.fills)
    covariance = estimate_covariance(
        training, design, LeastSquaresEstimate(solution), kind, options.lags
    )
    return replace(fitted, covariance=covariance)


def _in_batches(fits: Iterable[Fitted]) -> Iterator[tuple[Fitted, ...]]:
    """As many fits at a time as memory allows."""
    rest = iter(fits)
    for first in rest:
        yield first, *islice(rest, splits_at_once(first.design) - 1)


def with_smearing(rows: Rows, splits: Splits, fits: Iterable[Fitted]) -> Iterator[Fitted]:
    """The same fits, able to predict in the original units if the response is logged or rooted."""
    scale, first = response_scale(rows.recipe.formula), 0
    if scale is None:
        yield from fits
        return
    for batch in _in_batches(fits):
        sums = rows.reduce(partial(_smear, scale, splits, first, batch))
        first += len(batch)
        for fitted, total in zip(batch, sums, strict=True):
            yield replace(fitted, smearing=total / fitted.solution.nobs)


def _smear(
    scale: ResponseScale, splits: Splits, first: int, fits: Sequence[Fitted], frame: Frame
) -> tuple[Vector, ...]:
    parts, sums, design = splits.parts_of(frame), [], None
    for split, fitted in enumerate(fits, first):
        if fitted.design is not design:
            design, rows = fitted.design, DesignRows.of(fitted.design, frame)
        residuals = rows.response - fitted.values(rows.matrix)
        sums.append(scale.smear(residuals[splits.trains(split, parts)]))
    return tuple(sums)
