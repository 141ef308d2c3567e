"""Nested models are tested by their likelihoods."""

import math
from dataclasses import replace
from typing import Any

from betahat.analyses.compare.nesting import (
    information_criteria,
    is_nested,
    nested_test,
    parameter_count,
    spans,
)
from betahat.estimators.glm import Generalized
from betahat.estimators.glm.estimate import estimate_of
from betahat.estimators.glm.statistics import likelihood_sums
from betahat.inference.estimates import FTest
from betahat.messages import Text
from betahat.model.model import Model
from betahat.passes.rows import Rows


class BoundaryTest(FTest):
    """One of its parameters is a variance, whose estimate is 0 half the time if it is 0."""

    @property
    def remarks(self) -> list[Text]:
        return [Text("glm.boundary_test")]

    @property
    def p_value(self) -> float:
        if not self.chi_square:
            return 1.0
        fewer = self.df - 1
        rest = FTest(self.chi_square / fewer, fewer, math.inf).p_value if fewer else 0.0
        return (super().p_value + rest) / 2


@information_criteria.override(Generalized)
def _criteria(model: Model, rows: Rows | None = None) -> dict[str, Any]:
    return model.estimate.criteria(likelihood_sums(model)[1])


def _adds_theta(large: Model, small: Model) -> bool:
    ours: Any = large.estimator
    return bool(ours.family == "negbin" and small.estimator == replace(ours, family="poisson"))


@is_nested.override(Generalized)
def _is_nested(large: Model, small: Model) -> bool:
    """Firth's penalty differs between formulas, so that their likelihoods make no test."""
    ours, theirs, is_classical = large.formula, small.formula, large.covariance.meat is None
    adds_theta = _adds_theta(large, small) and is_classical and estimate_of(large).has_distribution
    if (
        estimate_of(large).is_firth
        or not (large.estimator == small.estimator or adds_theta)
        or (ours.response, {*ours.offsets}) != (theirs.response, {*theirs.offsets})
        or parameter_count(large) <= parameter_count(small)
    ):
        return False
    if not (large.estimate.unbounded.any() or small.estimate.unbounded.any()):
        return spans(large, small)
    # Separated rows have no weight, so spans say nothing of them. The terms do.
    return is_classical and {*theirs.terms} <= {*ours.terms} and theirs.intercept <= ours.intercept


@nested_test.override(Generalized)
def _nested_test(large: Model, small: Model) -> FTest:
    """As R's `anova`: chi-square where the dispersion is known, and otherwise F."""
    if large.covariance.meat is not None:
        return nested_test.default(large, small)
    estimate, df = large.estimate, parameter_count(large) - parameter_count(small)
    (before, less, _), (after, more, _) = likelihood_sums(small), likelihood_sums(large)
    gain = max(2 * (more - less) if math.isinf(estimate.df) else before - after, 0.0)
    test = BoundaryTest if _adds_theta(large, small) else FTest
    return test(gain / df / (estimate.dispersion or math.nan), df, estimate.df)
