"""From rows to the maximum of their likelihood, or to its limit where rows are separated."""

from dataclasses import replace
from itertools import compress

import numpy as np

from betahat.design.design import Design
from betahat.design.screening import Tally
from betahat.errors import DataError
from betahat.estimators.glm import Generalized
from betahat.estimators.glm.estimate import GeneralizedEstimate, separation_text
from betahat.estimators.glm.families import family_of
from betahat.estimators.glm.maximum import Maximum, WhollySeparated, maximum, touches_edge
from betahat.estimators.glm.newton import GlmLikelihood, NoMaximum
from betahat.estimators.glm.observations import held_if_few, over_held, survey
from betahat.estimators.glm.response import Response
from betahat.estimators.glm.separation import (
    separating_columns,
)
from betahat.estimators.glm.start import cold_start, column_shift, typical_response, warm_start
from betahat.messages import Text
from betahat.model.notes import NothingToFitError, require_rows
from betahat.numerics.arrays import Mask
from betahat.passes.rows import Rows

# The last step is taken, and leaves an error of its square in the coefficients. Their errors are
# from before that step, so they may be off by about its size.
_TOLERANCE, _TOLERANCE_FOR_MANY_ROWS = 1e-13, 5e-9
_HELD_CELLS = 1 << 24


class NoEstimateError(NothingToFitError):
    """The likelihood has no maximum, or it was not found."""


def maximum_likelihood(
    estimator: Generalized, rows: Rows, design: Design, *, trusting: bool = True
) -> tuple[GeneralizedEstimate, Tally]:
    response = Response(estimator.family, estimator.trials)
    response, sample, tally = survey(rows, design, response, estimator.event, trusting=trusting)
    is_held = sample.stride == 1
    visit, first = over_held(sample.blocks), sample.blocks[0].matrix
    if not is_held:
        most = _HELD_CELLS // (len(first.dense) + len(first.sparse) + 1)
        visit = held_if_few(rows.knowing(tally), design, response, tally.used, most)
    family = family_of(estimator.family, estimator.link)
    likelihood = GlmLikelihood(visit, family, column_shift(sample.blocks), design.alias_tolerance)
    typical = typical_response(family, sample.blocks)
    for at, column in zip(first.at, first.dense, strict=True):
        if abs(float(column[0])) < 1e-140 and 0 < float(np.abs(column).max()) < 1e-140:
            raise DataError(Text("fitting.out_of_range", name=design.names[at]))
    tolerance = _TOLERANCE if is_held else _TOLERANCE_FOR_MANY_ROWS
    try:
        with np.errstate(all="ignore"):
            start = None if is_held else warm_start(likelihood, typical, sample.blocks, tally.used)
            point, metric = start or cold_start(likelihood, typical)
            require_rows(tally, design.recipe, point.geometry.rank)
            if not point.geometry.rank:
                raise NothingToFitError(Text("fitting.all_zero"))
            if estimator.firth:
                from betahat.estimators.glm.firth import firth_estimate

                return firth_estimate(point, response), tally
            found = maximum(point, metric, typical, tolerance)
            return _estimate(found, tolerance, response, tally, design), tally
    except FloatingPointError as error:
        # A gap that the survey passed over shows here, as do values whose squares overflow.
        if trusting and not is_held:
            return maximum_likelihood(estimator, rows, design, trusting=False)
        name = design.names[int(np.isfinite(error.args[0]).argmin())]
        raise DataError(Text("fitting.out_of_range", name=name)) from None
    except WhollySeparated:
        raise _no_slope(point.likelihood, point.geometry.kept, design) from None
    except NoMaximum:
        key = "no_convergence"
        if family.ends and not family.takes_any_predictor:
            key = "edge_of_probabilities" if estimator.family == "binomial" else "edge_of_means"
        raise NoEstimateError(Text(f"glm.{key}", link=Text(f"glm.link_{estimator.link}"))) from None


def _estimate(
    found: Maximum, tolerance: float, response: Response, tally: Tally, design: Design
) -> GeneralizedEstimate:
    point, size = found.point, found.size
    if response.family == "negbin":
        from betahat.estimators.glm.theta import with_theta

        point, size = with_theta(point, found.metric, tolerance) or (point, size)
        if touches_edge(point):
            raise NoMaximum
    b = point.b + point.step
    if point.observed:
        point = point.likelihood.at(b, loss=False)
    linear = replace(point.solution(b), nobs=tally.used)
    separated = tally.used - point.sums.nobs
    parts = point.likelihood.family, response, found.everything.kept, size
    estimate = GeneralizedEstimate(linear, *parts, found.separation, separated)
    if separated and not (linear.kept & ~estimate.unbounded)[int(design.formula.intercept) :].any():
        raise _no_slope(found.everything, estimate.unbounded, design)
    return estimate


def _no_slope(everything: GlmLikelihood, unbounded: Mask, design: Design) -> NoEstimateError:
    alone = [j for j in separating_columns(everything.visit, everything.family) if unbounded[j]]
    slopes = int(design.formula.intercept and design.width > 1)
    names = list(compress(design.names[slopes:], unbounded[slopes:]))
    text = separation_text(design, [design.names[j] for j in alone] or names, None)
    return NoEstimateError(text)
