"""The most that a binomial, Poisson or gamma log-likelihood can gain from a change of one term.

By duality, any means m with X'(y - m) = 0 bound the likelihood of the columns X. A Newton step d
from the fitted means gives such: m = mean + w d. The divergence of m from the mean is at most
h(D) w d² / 2, where D is the largest share of its distance to 0 or 1 by which a mean moves there,
and h(D) = 1 + D/3 + 2D²/3 for D up to 1. The sum of w d² is the score statistic, or Wald's.
Under the probit and cloglog links this holds of each row's score, with the observed information.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
from scipy.linalg import lapack

from betahat.analyses.select.bounds import GainBounds, gain_bounds
from betahat.analyses.select.coding import CandidateDesign, Terms
from betahat.estimators.glm import Generalized
from betahat.estimators.glm.estimate import estimate_of
from betahat.estimators.glm.families import Family, Gamma, family_of
from betahat.estimators.glm.newton import GlmLikelihood, sound_factor
from betahat.estimators.glm.observations import Observations, Pass, survey
from betahat.estimators.glm.statistics import likelihood_sums
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.passes.rows import Rows


@gain_bounds.override(Generalized)
def _gain_bounds(rows: Rows, design: CandidateDesign) -> GainBounds | None:
    estimator = rows.estimator
    assert isinstance(estimator, Generalized)
    family = family_of(estimator.family, estimator.link)
    is_bounded = estimator.family in ("binomial", "poisson", "gamma")
    if not (is_bounded and family.takes_any_predictor) or estimator.firth:
        return None
    response, sample, tally = survey(estimator, rows, design, trusting=False)
    visit = Pass.over_rows(rows, partial(Observations.of, design, response))
    visit = visit.held_if_few(rows, design, tally.used)
    parts = sample.column_shift(), design.alias_tolerance, 0.5
    if isinstance(family, Gamma):
        counts = GlmLikelihood(visit.changed(_as_counts), family_of("poisson", "log"), *parts)
        return _GammaBounds(design, counts)
    return _Bounds(design, GlmLikelihood(visit, family, *parts))


@dataclass(frozen=True, eq=False)
class _Bounds(GainBounds):
    likelihood: GlmLikelihood
    """Of all candidates."""
    sign: ClassVar[int] = 1
    """Of the model's coefficients in that likelihood."""

    @np.errstate(all="ignore")
    def __call__(self, model: Model, inside: Terms, terms: Indices) -> Vector:
        design, of, linear = self.design, self.likelihood, model.linear
        own, gains = design.columns_of(inside), np.full(len(terms), np.inf)
        is_whole = linear.kept.all() and not estimate_of(model).separated
        if not is_whole or model.design.names != tuple(design.names[j] for j in own):
            return gains
        b, steps = np.zeros(design.width), np.zeros((len(terms), design.width))
        b[own] = linear.centered
        b[0] += (of.shift[own] - linear.shift) @ linear.centered
        b *= self.sign
        sums, is_sound = of.at(b, observed=True, loss=False).sums, np.zeros(len(terms), dtype=bool)
        for i, term in enumerate(terms.tolist()):
            other = design.columns_of(inside ^ {term})
            steps[i] = -b
            steps[i, other] = 0.0
            slope = (sums.score - sums.information @ steps[i])[other]
            # Columns that are nearly dependent have no bound, since a fit might alias one.
            if (r := sound_factor(sums.information[np.ix_(other, other)])) is not None:
                steps[i, other], is_sound[i] = lapack.dpotrs(r, slope)[0], True
        squares = np.vecdot(steps @ sums.information, steps)
        moves = np.max(of.visit(partial(_moves, of.family, of.shift, b, steps)), axis=0, initial=0)
        if terms[0] in inside:
            # The fitted means meet the condition too, and so does any share of the step.
            share = 0.5 / np.maximum(moves, 0.5)
            found = squares * share * (share * _excess(share * moves) / 2 - 1)
        else:
            found, is_sound = squares * _excess(moves) / 2, is_sound & (moves < 1)
        return np.where(is_sound, found + 1e-3 * np.abs(found), gains)


class _GammaBounds(_Bounds):
    """Under the log link, gamma's deviance is Poisson's for a count of 1 whose mean is y / mean.

    That bounds the other fit's deviance, of which its log-likelihood is a falling function.
    """

    sign = -1

    def __call__(self, model: Model, inside: Terms, terms: Indices) -> Vector:
        deviance = likelihood_sums(model)[0]
        least = deviance - 2 * super().__call__(model, inside, terms)
        gains, is_bounded = np.full(len(terms), np.inf), least > 1e-9 * deviance
        if is_bounded.any() and not model.estimate.is_perfect:
            scales = np.append(deviance, least[is_bounded]) / model.nobs
            heights = self.likelihood.visit(partial(_peaks, scales))
            gains[is_bounded] = heights[1:] - heights[0]
        return gains

    def p_values(self, model: Model, gains: Vector, added: Indices) -> Vector:
        """The F test divides by Pearson's dispersion, which nothing bounds."""
        return np.full(len(gains), np.nan)


def _as_counts(rows: Observations) -> Observations:
    offsets = np.log(rows.y) - (0.0 if rows.offsets is None else rows.offsets)
    return replace(rows, y=np.ones(len(offsets)), offsets=offsets)


def _peaks(scales: Vector, rows: Observations) -> Vector:
    """The part of gamma's log-likelihood that differs between fits, for each of their scales."""
    weights, counts = np.unique(rows.prior, return_counts=True)
    return np.array([counts @ Gamma.peak(weights / scale) for scale in scales])


def _excess(moves: Vector) -> Vector:
    return 1 + moves * (1 + 2 * moves) / 3


def _moves(
    family: Family, shift: Vector, b: Vector, steps: Matrix, rows: Observations
) -> list[Vector]:
    """D for each step, in each tile."""
    predictor, found = rows.predictor(shift, b), []
    for tile in rows.matrix.tiles(shift, outputs=4 * len(steps)):
        d = tile.times(steps)
        if family.is_binomial:
            up, down = family.link.hazards(predictor[tile.rows])
            bend = family.link.bend(predictor[tile.rows])
            found.append(np.maximum(d * (up - bend), -d * (down + bend)).max(axis=1))
        else:
            found.append(-d.min(axis=1))
    return found
