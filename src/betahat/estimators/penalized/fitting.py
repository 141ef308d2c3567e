"""From rows to a path, its error in folds, and the estimate at the chosen strength."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from betahat import progress
from betahat.analyses.validate.folds import splits_at_once
from betahat.analyses.validate.scheme import Scheme
from betahat.analyses.validate.splits import Splits, plan
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.screening import Tally
from betahat.errors import DataError, FormulaError
from betahat.estimators.glm.families import family_of
from betahat.estimators.glm.observations import Observations, Pass, survey
from betahat.estimators.glm.response import Response
from betahat.estimators.penalized import Penalized
from betahat.estimators.penalized.estimate import Path, PenalizedEstimate
from betahat.estimators.penalized.losses import Loss, RowLoss, WideLoss
from betahat.estimators.penalized.path import PenalizedLoss
from betahat.messages import Text
from betahat.model.notes import require_rows
from betahat.numerics.arrays import Indices, Mask, Matrix, Vector
from betahat.passes.rows import Rows
from betahat.passes.threads import steady_blas

# A fold's fit is one Newton step from the fit to all rows, if that gains less than this share of
# its deviance. It is tried where there are so many rows for each column.
_ONE_STEP, _MANY_ROWS = 1e-4, 2000


def penalized_fit(
    rows: Rows, design: Design, scheme: Scheme | None = None, *, in_folds: bool = False
) -> tuple[PenalizedEstimate, Tally]:
    """`scheme` has the groups or the time that the folds must respect.

    With `in_folds` the whole path is cross-validated even though its strength is given.
    """
    estimator = rows.estimator
    assert isinstance(estimator, Penalized)
    if not design.formula.intercept:
        raise FormulaError(Text("penalized.needs_intercept"))
    response, sample, tally = survey(estimator, rows, design, trusting=False)
    require_rows(tally, design.recipe, 2)
    rows, wanted, splits = rows.knowing(tally), estimator.strength, None
    if isinstance(wanted, str) or in_folds:
        splits = plan(rows, (scheme or Scheme()).suited_to(rows), tally)
    family, shift = family_of(estimator.family, estimator.link), sample.column_shift()
    visit = Pass.over_rows(rows, partial(_read, design, response, splits))
    origin, some = np.zeros(design.width), sample.blocks[0]
    if family.is_normal:
        origin[0] = np.mean(some.y if some.offsets is None else some.y - some.offsets)
    else:
        visit = visit.held_if_few(rows, design, tally.used)
    with np.errstate(all="ignore"), steady_blas(max(design.width, 33)):
        loss = _loss(RowLoss(family, visit, shift), origin, design, splits, tally.used)
        floors = np.abs(shift[1:]) * design.alias_tolerance[1:]
        whole = PenalizedLoss(loss, origin, estimator.lasso_share, floors)
        squares = np.append(whole.plain.curvature.diagonal(), whole.plain.pearson)
        if not (fine := np.abs(squares) < 1e300).all():
            name = (*design.names[1:], design.formula.response.label)[int(fine.argmin())]
            raise DataError(Text("fitting.out_of_range", name=name))
        strengths, path, at = whole.strengths(tally.used), None, -1
        if splits is None:
            strengths = np.append(strengths[strengths > float(wanted)], float(wanted))
            coefficients = np.array([b for b, _ in whole.path(strengths)])
        else:
            saturates = estimator.family == "binomial" or tally.used <= design.width
            coefficients, in_each = _paths(whole, splits, strengths, saturates)
            strengths = strengths[: len(coefficients)]
            if not (errors := list(_fold_errors(whole, splits, strengths, in_each))):
                raise DataError(Text("penalized.no_fold"))
            path = Path.of(strengths, coefficients[:, 1:] * whole.deviations, errors, splits.scheme)
            at = path.within_one_error if wanted == "1se" else path.best
        found = {"shift": shift, **whole.polished(coefficients[at], float(strengths[at]))}
    return PenalizedEstimate.of(found, family, response, path, design, tally.used), tally


def _read(design: Design, response: Response, splits: Splits | None, frame: Frame) -> Observations:
    parts = np.zeros(frame.size, np.int8) if splits is None else splits.parts_of(frame)
    if splits and splits.delayed:
        parts = parts + np.intp(len(splits) + 1) * splits.delayed.parts_of(frame)
    return replace(Observations.of(design, response, frame), parts=parts)


def _loss(loss: RowLoss, origin: Vector, design: Design, splits: Splits | None, nobs: int) -> Loss:
    """In the form that costs least. Where memory allows, one pass serves all splits."""
    count = _parts(splits).shape[1] - 1 if splits else 0
    if nobs < design.width:
        return WideLoss.of(loss)
    if count > 4 * splits_at_once(design):
        return loss
    by_part = replace(loss, parts=count + 1)
    if loss.family.is_normal:
        return by_part.moments(origin, loss.family)
    if nobs < _MANY_ROWS * design.width:
        return loss
    return replace(by_part, visit=loss.visit.by_part()) if count else loss


def _parts(splits: Splits) -> Indices:
    """For each number that `_read` gives to rows, their `known` part and below it their own."""
    own = np.arange(count := len(splits) + 1)
    return np.array(np.divmod(np.arange(count**2), count) if splits.delayed else (own, own))


def _training(splits: Splits, split: int) -> Mask:
    return splits.trains(split, _parts(splits)[0])


def _paths(
    whole: PenalizedLoss, splits: Splits, strengths: Vector, until_saturated: bool
) -> tuple[Matrix, Matrix]:
    """The coefficients of all rows; and each split's where one step gave them, or else NaN."""
    in_each = np.full((len(splits), len(strengths), len(whole.origin)), np.nan)
    found, followers = [], {}
    if not whole.is_quadratic and (moments := whole.plain.moments):
        for split in range(len(splits)):
            with suppress(DataError):
                followers[split] = whole.of_other(moments.within(_training(splits, split)))
    for i, (b, at) in enumerate(whole.path(strengths, until_saturated=until_saturated)):
        found.append(b)
        for split, follower in followers.items():
            assert at.moments
            own = at.moments.within(_training(splits, split)).expand(b)
            near, gain = follower.step(own, b, strengths[i])
            in_each[split, i] = near if gain <= _ONE_STEP * own.loss else np.nan
    return np.array(found), in_each[:, : len(found)]


def _fold_errors(
    whole: PenalizedLoss, splits: Splits, strengths: Vector, in_each: Matrix
) -> Iterator[tuple[Vector, float]]:
    for split, path in enumerate(in_each):
        progress.report(Text("penalized.choosing"), split / len(splits))
        if (missing := np.isnan(path[:, 0])).any():
            try:
                own = whole.of_other(whole.loss.within(_training(splits, split)))
            except DataError:
                # These training rows have no event, as the earliest period may not.
                continue
            path[missing] = [b for b, _ in own.path(strengths[missing])]
        yield whole.loss.within(_parts(splits)[1] == split + 1).deviances(path)
