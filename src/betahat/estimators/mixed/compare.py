"""Mixed models are nested in their fixed and their random terms, and tested by likelihood."""

import math
from dataclasses import replace

from betahat.analyses.compare.nesting import is_nested, nested_test, parameter_count, spans
from betahat.estimators.mixed import Mixed
from betahat.estimators.ols.estimate import least_squares
from betahat.inference.estimates import FTest, statistics
from betahat.model.model import Model


@is_nested.override(Mixed)
def _is_nested(large: Model, small: Model) -> bool:
    """The smaller model may be one of least squares."""
    outer, inner = large.formula, small.formula
    is_within = all(
        any(
            ours.group == theirs.group
            and ours.intercept >= theirs.intercept
            and set(ours.slopes) >= set(theirs.slopes)
            for ours in outer.random
        )
        for theirs in inner.random
    )
    is_alike = small.estimator.name in ("ols", "mixed") and outer.response == inner.response
    return is_alike and is_within and _added(large, small) > 0 and _has_fixed_terms(large, small)


@nested_test.override(Mixed)
def _likelihood_ratio(large: Model, small: Model) -> FTest:
    gain = statistics(large)["log_likelihood"] - statistics(small)["log_likelihood"]
    return FTest(2 * max(gain, 0.0) / _added(large, small), _added(large, small), math.inf)


def _has_fixed_terms(large: Model, small: Model) -> bool:
    outer, inner = large.formula, small.formula
    if set(inner.terms) <= set(outer.terms) and inner.intercept == outer.intercept:
        return True
    plain = least_squares(large.training_rows, large.design)[0]
    return spans(replace(large, estimate=plain), small)


def _added(large: Model, small: Model) -> int:
    return parameter_count(large) - small.estimate.rank - max(small.estimate.variance_parameters, 1)
