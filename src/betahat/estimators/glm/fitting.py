"""From rows to the maximum of their likelihood, or to its limit where rows are separated."""

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from betahat.design.design import Design
from betahat.design.screening import Tally
from betahat.errors import DataError, OptionError
from betahat.estimators.glm import Generalized
from betahat.estimators.glm.estimate import GeneralizedEstimate, separation_text
from betahat.estimators.glm.families import family_of
from betahat.estimators.glm.maximum import WhollySeparated, maximum, touches_edge
from betahat.estimators.glm.newton import GlmLikelihood, NoMaximum, Point
from betahat.estimators.glm.observations import Observations, Pass, survey
from betahat.estimators.glm.response import Response
from betahat.estimators.glm.separation import separating_columns
from betahat.estimators.glm.start import cold_start, typical_response, warm_start
from betahat.estimators.glm.theta import with_theta
from betahat.messages import Text
from betahat.model.notes import NoMaximumError, NothingToFitError, require_rows
from betahat.numerics.arrays import Mask
from betahat.numerics.solution import Solution
from betahat.passes.rows import Rows
from betahat.passes.threads import blas_for_block

# The last step is taken, and leaves an error of its square in the coefficients. Their errors are
# from before that step, so they may be off by about its size.
_TOLERANCE, _TOLERANCE_FOR_MANY_ROWS = 1e-13, 1e-9
_FIRTH_COLUMNS, _FIRTH_CELLS = 500, 100_000_000


def maximum_likelihood(
    estimator: Generalized, rows: Rows, design: Design, *, trusting: bool = True
) -> tuple[GeneralizedEstimate, Tally]:
    response, sample, tally = survey(estimator, rows, design, trusting=trusting)
    response.refuse_population_weights(rows, design, tally)
    if estimator.firth and design.recipe.options.has_robust_errors:
        raise OptionError(Text("glm.firth_not_robust"), "firth")
    if estimator.firth and design.width > min(_FIRTH_COLUMNS, _FIRTH_CELLS / tally.used):
        limits = {"columns": _FIRTH_COLUMNS, "cells": _FIRTH_CELLS}
        raise DataError(Text("glm.firth_too_large", width=design.width, nobs=tally.used, **limits))
    if is_small := sample.stride == 1:
        visit, tolerance = Pass.over_blocks(sample.blocks), _TOLERANCE
    else:
        read, tolerance = partial(Observations.of, design, response), _TOLERANCE_FOR_MANY_ROWS
        visit = Pass.over_rows(rows.knowing(tally), read).held_if_few(rows, design, tally.used)
    family = family_of(estimator.family, estimator.link)
    shift, typical = sample.column_shift(), typical_response(family, sample.blocks)
    likelihood = GlmLikelihood(visit, family, shift, design.alias_tolerance, typical)
    try:
        with np.errstate(all="ignore"), blas_for_block(tally.used, design.width):
            warm = None if is_small else warm_start(likelihood, sample.blocks, tally.used)
            start = warm or cold_start(likelihood)
            require_rows(tally, design.recipe, rank := int(start.likelihood.kept.sum()))
            if not rank:
                raise NothingToFitError(Text("fitting.all_zero"))
            if estimator.firth:
                from betahat.estimators.glm.firth import firth_estimate

                return firth_estimate(start, response), tally
            return _estimate(start, tolerance, response, design), tally
    except FloatingPointError as error:
        # A gap that the survey passed over shows here, as do values whose squares overflow.
        if trusting and not is_small:
            return maximum_likelihood(estimator, rows, design, trusting=False)
        name = design.names[int(np.isfinite(error.args[0]).argmin())]
        raise DataError(Text("fitting.out_of_range", name=name)) from None
    except WhollySeparated as error:
        kept, found, (separation,) = start.likelihood.kept, start.geometry, error.args
        refusal = _no_slope(likelihood, kept, design)
        if separation is None:
            raise NothingToFitError(refusal) from None
        # Every row is scored by its side of the separation, so any solution of rank 1 will do.
        first = np.arange(len(kept)) == kept.argmax()
        linear = replace(Solution.of(found.triangle, found.alias_tolerance, first), rss=0.0)
        parts = linear, family, response, kept, 0.0, separation, tally.used
        return GeneralizedEstimate(*parts, refusal=refusal), tally
    except NoMaximum:
        key = "no_convergence"
        if family.ends and not family.takes_any_predictor:
            key = "edge_of_probabilities" if estimator.family == "binomial" else "edge_of_means"
        raise NoMaximumError(Text(f"glm.{key}", link=Text(f"glm.link_{estimator.link}"))) from None


def _estimate(
    start: Point, tolerance: float, response: Response, design: Design
) -> GeneralizedEstimate:
    (point, separation), nobs = maximum(start, tolerance), start.sums.nobs
    if response.family == "negbin":
        point = with_theta(point, tolerance) or point
        if touches_edge(point):
            raise NoMaximum
    b, size = point.b + point.step, point.size
    if point.observed:
        point = point.likelihood.at(b, loss=False)
    linear, separated = replace(point.solution(b), nobs=nobs), nobs - point.sums.nobs
    parts = point.likelihood.family, response, start.likelihood.kept, size
    estimate = GeneralizedEstimate(linear, *parts, separation, separated)
    if separated and not (linear.kept & ~estimate.unbounded)[int(design.formula.intercept) :].any():
        return replace(estimate, refusal=_no_slope(start.likelihood, estimate.unbounded, design))
    return estimate


def _no_slope(everything: GlmLikelihood, unbounded: Mask, design: Design) -> Text:
    alone = [j for j in separating_columns(everything.visit, everything.family) if unbounded[j]]
    slopes = int(design.formula.intercept and design.width > 1)
    names = list(compress(design.names[slopes:], unbounded[slopes:]))
    return separation_text(design, [design.names[j] for j in alone] or names, None)
