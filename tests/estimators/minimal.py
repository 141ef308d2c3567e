"""Estimators that give no more than the seam demands, and so inherit every default.

Each claims the formulas whose response has its name.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, xlogy

from betahat.inference.estimates import overall_test
from betahat.lazy import cached_property
from betahat.messages import Spoken
from betahat.model.estimate import Estimate
from betahat.model.estimator import Estimator
from betahat.model.fitted_rows import FittedRows
from betahat.model.link import Link
from betahat.model.solving import gather, solve_moments
from betahat.model.statistics import Statistics, shown
from betahat.numerics.moments import Moments
from betahat.numerics.solution import Solution


@dataclass(frozen=True)
class Likelihood(Statistics):
    nobs: int = shown("count", headline=True)
    df_model: int = shown("whole")
    df_resid: int = shown("whole")
    log_likelihood: float = shown("statistic")
    aic: float = shown("statistic", headline=True, compared=True)
    bic: float = shown("statistic", compared=True)


@dataclass(frozen=True, eq=False)
class PlainEstimate(Estimate):
    @property
    def dispersion(self):
        return self.linear.variance

    @property
    def residual_length(self):
        return self.linear.rss**0.5

    def log_likelihood(self, model):
        n = self.nobs
        return (model.tally.log_weight - n * (np.log(2 * np.pi * self.linear.rss / n) + 1)) / 2

    def statistics(self, model):
        n, k, value = self.nobs, self.linear.rank, float(self.log_likelihood(model))
        aic, bic = 2 * k - 2 * value, np.log(n) * k - 2 * value
        return Likelihood(n, overall_test(model).df, self.df_resid, value, aic, bic)

    def state(self):
        return self.linear.state()


@dataclass(frozen=True)
class Plain(Estimator):
    """Least squares without any of its shortcuts."""

    name = "plain"

    @classmethod
    def claims(cls, formula, given):
        return formula.split("~")[0].strip() == cls.name

    def fit(self, rows, design):
        moments, tally = gather(rows, design)
        solution = solve_moments(moments, design.alias_tolerance, rows.visit(design))
        return PlainEstimate(solution), tally

    def restore(self, state, design, nobs):
        return PlainEstimate(Solution.restored(state, design.alias_tolerance, nobs))

    def title(self, recipe, response):
        return self.kind(recipe)

    def kind(self, recipe):
        return Spoken(en=f"{self.name} model")

    def method(self, recipe):
        return self.kind(recipe)


class LogitLink(Link):
    name, has_ratios = "logit", True

    def mean(self, predictor):
        return expit(predictor)

    def slope(self, predictor):
        return expit(predictor) * expit(-predictor)

    def curvature(self, predictor):
        return self.slope(predictor) * (1 - 2 * expit(predictor))


class LogitRows(FittedRows):
    @cached_property
    def predictor(self):
        return self.deviations + self.estimate.linear.offset

    @property
    def fitted(self):
        return expit(self.predictor)

    @cached_property
    def residuals(self):
        return self.response - self.fitted

    @cached_property
    def regressors(self):
        prior = 1.0 if self.matrix.weights is None else self.matrix.weights
        return replace(self.matrix, weights=prior * LogitLink().slope(self.predictor))

    @cached_property
    def weighted_residuals(self):
        return self.residuals / LogitLink().slope(self.predictor) * self.regressors.weights**0.5

    @property
    def working(self):
        step = self.residuals / LogitLink().slope(self.predictor)
        return self.regressors.beside(self.predictor + step)


@dataclass(frozen=True, eq=False)
class LogitEstimate(PlainEstimate):
    likelihood: float = np.nan

    has_normal_errors = False
    dispersion, df, link = 1.0, np.inf, LogitLink()

    def rows(self, design, frame):
        return LogitRows(design, self, frame)

    def unit_deviance(self, actual, predicted):
        return -2 * (xlogy(actual, predicted) + xlogy(1 - actual, 1 - predicted))

    def log_likelihood(self, model):
        return self.likelihood

    def state(self):
        return {**self.linear.state(), "likelihood": self.likelihood}


def _working(design, estimate, work, frame):
    return work(estimate.rows(design, frame).working)


def _likelihood(design, estimate, frame):
    rows = estimate.rows(design, frame)
    each = xlogy(rows.response, rows.fitted) + xlogy(1 - rows.response, 1 - rows.fitted)
    return float(np.sum(each * (1.0 if rows.matrix.weights is None else rows.matrix.weights)))


@dataclass(frozen=True)
class Logit(Plain):
    name = "logit"

    def fit(self, rows, design):
        start, tally = super().fit(rows, design)
        estimate = LogitEstimate(start.linear)
        for _ in range(9):

            def visit(work, estimate=estimate):
                return rows.reduce(partial(_working, design, estimate, work))

            solution = solve_moments(visit(Moments.of), design.alias_tolerance, visit)
            estimate = LogitEstimate(solution)
        likelihood = rows.reduce(partial(_likelihood, design, estimate))
        return replace(estimate, likelihood=likelihood), tally

    def restore(self, state, design, nobs):
        return LogitEstimate(super().restore(state, design, nobs).linear, state["likelihood"])
