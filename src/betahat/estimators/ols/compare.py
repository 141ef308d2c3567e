"""The F test of nested models, from their sums of squares."""

import math

from betahat.analyses.compare.nesting import nested_test
from betahat.estimators.ols import LeastSquares
from betahat.estimators.ols.statistics import solution_of
from betahat.inference.estimates import FTest
from betahat.model.model import Model


@nested_test.override(LeastSquares)
def _by_sums_of_squares(large: Model, small: Model) -> FTest:
    if large.covariance.meat is not None:
        return nested_test.default(large, small)
    full, reduced = solution_of(large), solution_of(small)
    df, gain = full.rank - reduced.rank, max(reduced.rss - full.rss, 0.0)
    return FTest(gain / df / (full.variance or math.nan), df, full.df_resid)
