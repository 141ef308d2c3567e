"""Nested models are tested by their deviances."""

import math

import numpy as np

from betahat.analyses.compare.nesting import is_nested, nested_test
from betahat.estimators.glm import Generalized
from betahat.estimators.glm.estimate import estimate_of
from betahat.inference.estimates import FTest, statistics
from betahat.model.model import Model


@is_nested.override(Generalized)
def _is_nested(large: Model, small: Model) -> bool:
    """Firth's penalty differs between formulas, so that their likelihoods make no test."""
    if estimate_of(large).is_firth:
        return False
    if not (large.estimate.unbounded.any() or small.estimate.unbounded.any()):
        return is_nested.default(large, small)
    # Separated rows have no weight, so spans say nothing of them. The terms do.
    ours, theirs = large.formula, small.formula
    return (
        (large.estimator, ours.response, {*ours.offsets})
        == (small.estimator, theirs.response, {*theirs.offsets})
        and {*theirs.terms} < {*ours.terms}
        and theirs.intercept <= ours.intercept
        and large.covariance.meat is None
        and large.estimate.rank > small.estimate.rank
    )


@nested_test.override(Generalized)
def _nested_test(large: Model, small: Model) -> FTest:
    """As R's `anova`: chi-square where the dispersion is known, and otherwise F."""
    estimate, df = large.estimate, large.estimate.rank - small.estimate.rank
    if large.covariance.meat is not None:
        return nested_test.default(large, small)
    before, after = statistics(small), statistics(large)
    key = "minus_2_log_likelihood" if math.isinf(estimate.df) else "deviance"
    gain = np.maximum(before[key] - after[key], 0.0)
    return FTest(float(gain) / df / (estimate.dispersion or math.nan), df, estimate.df)
