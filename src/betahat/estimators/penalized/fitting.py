"""From rows to a path, its error in folds, and the estimate at the chosen strength."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import compress
from typing import Any

import numpy as np

from betahat import progress
from betahat.analyses.validate.folds import splits_at_once
from betahat.analyses.validate.scheme import Scheme
from betahat.analyses.validate.splits import Splits, plan
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.screening import Tally
from betahat.errors import DataError, FormulaError
from betahat.estimators.glm.families import Family, family_of
from betahat.estimators.glm.observations import Observations, over_rows
from betahat.estimators.glm.response import Response
from betahat.estimators.penalized import Penalized
from betahat.estimators.penalized.estimate import Path, PenalizedEstimate
from betahat.estimators.penalized.losses import MomentLoss, RowLoss, ShiftedRows
from betahat.estimators.penalized.path import PenalizedLoss
from betahat.messages import Text
from betahat.model.notes import require_rows
from betahat.model.solving import require_squares_in_range
from betahat.numerics.arrays import EPSILON, Mask, Matrix, Vector
from betahat.numerics.matrix import Tile
from betahat.numerics.moments import Moments
from betahat.passes.rows import Rows
from betahat.passes.states import merge
from betahat.passes.threads import steady_blas

_HELD_CELLS = 1 << 25


@dataclass(frozen=True, eq=False)
class _Losses:
    """`over(chosen)` is the loss of the rows in the parts of the splits that `chosen` marks."""

    over: Callable[[Mask], MomentLoss | RowLoss]
    shift: Vector


def penalized_fit(
    rows: Rows, design: Design, scheme: Scheme | None = None, *, in_folds: bool = False
) -> tuple[PenalizedEstimate, Tally]:
    """`scheme` has the groups or the time that the folds must respect.

    With `in_folds` the whole path is cross-validated even though its strength is given.
    """
    estimator = rows.estimator
    assert isinstance(estimator, Penalized)
    response = Response(estimator.family, estimator.trials)
    if not design.formula.intercept:
        raise FormulaError(Text("penalized.needs_intercept"))
    rows = rows.knowing(tally := rows.tally())
    require_rows(tally, design.recipe, 2)
    family = family_of(estimator.family, estimator.link)
    if type(family) is not Family:
        found = rows.reduce(partial(_check, design, response))
        response = response.knowing(design, found, tally.used, estimator.event)
    wanted, splits = estimator.strength, None
    if isinstance(wanted, str) or in_folds:
        splits = plan(rows, (scheme or Scheme()).suited_to(rows.recipe), tally)
    with np.errstate(all="ignore"), steady_blas(max(design.width, 33)):
        losses = _losses(rows, design, response, family, splits, tally.used)
        floors = np.abs(losses.shift[1:]) * design.alias_tolerance[1:]
        objective = partial(PenalizedLoss.of, mix=estimator.lasso_share, floors=floors)
        whole = objective(losses.over(np.ones(len(splits or ()) + 1, dtype=bool)))
        strengths = whole.strengths(tally.used)
        if not isinstance(wanted, str) and splits is None:
            strengths = np.append(strengths[strengths > wanted], wanted)
        saturates = estimator.family == "binomial" or tally.used <= design.width
        coefficients = whole.path(strengths, until_saturated=bool(splits) and saturates)
        strengths, path, at = strengths[: len(coefficients)], None, -1
        if splits is not None:
            errors = list(_fold_errors(losses, objective, splits, strengths))
            path = Path.of(strengths, coefficients[:, 1:] * whole.deviations, errors, splits.scheme)
            at = path.within_one_error if wanted == "1se" else path.best
        b, df = whole.polished(coefficients[at], float(strengths[at]))
        found = {"strength": float(strengths[at]), "effective_df": df, **_closeness(whole, b)}
    state = {"centered": b, "shift": losses.shift, "deviations": whole.deviations, **found}
    return PenalizedEstimate.of(state, family, response, path, design, tally.used), tally


def _check(design: Design, response: Response, frame: Frame) -> Any:
    return response.check(design, frame) if frame.size else None


def _fold_errors(
    losses: _Losses, objective: Callable[..., PenalizedLoss], splits: Splits, strengths: Vector
) -> Iterator[tuple[Vector, float]]:
    parts, tested = np.arange(len(splits) + 1), 0
    for split in range(len(splits)):
        progress.report(Text("penalized.choosing"), split / len(splits))
        try:
            training = objective(losses.over(splits.trains(split, parts)))
        except DataError:
            # These training rows have no event, as the earliest period may not.
            continue
        tested += 1
        yield losses.over(parts == split + 1).deviances(training.path(strengths))
    if not tested:
        raise DataError(Text("penalized.no_fold"))


def _closeness(whole: PenalizedLoss, b: Vector) -> dict[str, float]:
    (deviance,), _ = whole.loss.deviances(b[None])
    null, loss = 2 * whole.null.loss, whole.loss
    pearson = (
        deviance if isinstance(loss, MomentLoss) else loss.visit(partial(_pearson, loss.family, b))
    )
    # A sum of squares that comes from moments is off by roundings of the terms that cancel in it.
    size = null**0.5 + whole.weight**0.5 * float(np.abs(b[1:]) @ whole.deviations)
    doubt = 100 * EPSILON * size**2
    rounding = doubt / max(pearson, doubt, 1e-300) ** 0.5 + EPSILON * abs(b[0]) * whole.weight**0.5
    found = {"deviance": deviance, "null_deviance": null, "pearson": pearson, "rounding": rounding}
    return {
        key: float(x) for key, x in (found | {"weight": whole.weight, "mean": whole.mean}).items()
    }


def _pearson(family: Family, b: Vector, rows: ShiftedRows) -> float:
    score, information = family.scores(rows.y, rows.tile.times(b) + rows.offsets)
    return float(rows.weights @ (score**2 / np.maximum(information, 1e-280)))


def _losses(
    rows: Rows, design: Design, response: Response, family: Family, splits: Splits | None, nobs: int
) -> _Losses:
    def within(chosen: Mask) -> Rows:
        return rows if splits is None or chosen.all() else rows.within(chosen[splits.parts])

    is_wide, is_linear = nobs < design.width, type(family) is Family
    if is_wide or (not is_linear and nobs * design.width <= _HELD_CELLS):
        held, shift = _held(rows, design, response)
        parts = np.zeros(nobs, dtype=int) if splits is None else splits.parts[splits.parts >= 0]
        return _Losses(
            lambda chosen: RowLoss.holding(
                family, held if chosen.all() else held.take(chosen[parts])
            ),
            shift,
        )
    summed, by_part = partial(_moments, design, response), list[Any]()
    if is_linear and splits is not None and len(splits) <= 4 * splits_at_once(design):
        by_part = rows.reduce(partial(_moments_by_part, summed, splits))
    total = reduce(merge, by_part) if by_part else rows.reduce(summed)
    require_squares_in_range(total, design)
    grams: list[Any] = [0.0 if part is None else part.gram_about(total.shift) for part in by_part]

    def over(chosen: Mask) -> MomentLoss | RowLoss:
        if not is_linear:
            visit = over_rows(within(chosen), design, response)
            return RowLoss.passing(family, visit, total.shift[:-1])
        if grams:
            return MomentLoss(reduce(np.add, compress(grams, chosen)), total.shift)
        moments = total if chosen.all() else within(chosen).reduce(summed)
        return MomentLoss(moments.gram_about(total.shift), total.shift)

    return _Losses(over, total.shift[:-1])


def _moments(design: Design, response: Response, frame: Frame) -> Any:
    if not frame.size:
        return None
    rows = Observations.of(design, response, frame)
    with np.errstate(all="ignore"):
        return Moments.of(
            rows.matrix.beside(rows.y if rows.offsets is None else rows.y - rows.offsets)
        )


def _moments_by_part(summed: Callable[[Frame], Any], splits: Splits, frame: Frame) -> Any:
    return tuple(map(summed, splits.divide(frame, range(len(splits) + 1))[1]))


def _held(rows: Rows, design: Design, response: Response) -> tuple[ShiftedRows, Vector]:
    """All rows written out, less the columns' means; and those means."""
    blocks = over_rows(rows, design, response)(_written_out)
    dense: Matrix
    dense, y, weights, offsets = (
        np.concatenate(each, axis=-1) for each in zip(*blocks, strict=True)
    )
    shift = dense.mean(axis=1)
    shift[0] = 0.0
    for columns in filter(design.is_sparse, design.layout):
        # The linear predictor takes a wide factor's columns as they are.
        shift[columns.span] = 0.0
    dense -= shift[:, None]
    if not (fine := np.isfinite(np.einsum("ij,ij->i", dense, dense))).all():
        raise DataError(Text("fitting.out_of_range", name=design.names[int(fine.argmin())]))
    tile = Tile(slice(None), len(dense), dense, np.arange(len(dense)), ())
    return ShiftedRows(tile, y, weights, offsets), shift


def _written_out(rows: Observations) -> list[tuple[Any, ...]]:
    given = rows.y, rows.prior, 0.0 if rows.offsets is None else rows.offsets
    return [(rows.matrix.to_array().T, *(np.broadcast_to(each, len(rows.y)) for each in given))]
