"""The residuals divided by an estimate of each row's own standard deviation.

The regression of log |e| on the predictors gives a first estimate, which outliers hardly move. A
local mean of |e| along that estimate then corrects its shape. The weights count among the
predictors: a survey's say nothing of a row's variance, so they make that of weighted rows unequal.
"""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import fdtrc

from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.numerics.arrays import Vector
from betahat.numerics.linear import LinearPredictor
from betahat.numerics.smoothing import Trend
from betahat.results.checks.check import RESIDUAL_SUMS, RowSums, block_work
from betahat.results.checks.heteroskedasticity import (
    auxiliary_design,
    auxiliary_regression,
    check_heteroskedasticity,
)

# For a standard normal z: the mean of |z|, and the mean and variance of log |z|.
_MEAN_SIZE, _MEAN_LOG, _VARIANCE_OF_LOG = math.sqrt(2 / math.pi), -0.6352, math.pi**2 / 8
# No row counts for more than this many standard deviations, so that an outlier cannot hide itself.
_CAP = 8.0
# Both tests of unequal variance must have a p-value below this.
_SIGN = 0.05
_LOCAL_ROWS = 40


def with_equal_variance(model: Model, wanted: Sequence[RowSums[Any]]) -> Model | None:
    """A copy that has these sums of the rescaled residuals. `None` if the variance is equal."""
    if model.options.weights is None and not check_heteroskedasticity(model).p_value < _SIGN:
        return None
    logs = auxiliary_regression(model, _log_sizes, by_weight=True)
    explained, df = logs.effects[1:] @ logs.effects[1:] / _VARIANCE_OF_LOG, logs.rank - 1
    # One far row with a large residual can satisfy the test on squares, but not this one.
    if fdtrc(df, model.estimate.df_resid, explained / df) > _SIGN:
        return None
    curve = model.reduce(partial(_trend, logs)).curve(min(max(_LOCAL_ROWS / model.nobs, 0.02), 0.5))
    equal = replace(model)
    equal.known.update(model.reduce(partial(_rescaled, logs, curve, block_work(model, wanted))))
    equal.known[RESIDUAL_SUMS.name] = RESIDUAL_SUMS.of(model)
    return equal


def _sizes(rows: FittedRows) -> Vector:
    return np.abs(rows.weighted_residuals) / math.sqrt(rows.estimate.dispersion)


def _log_sizes(rows: FittedRows) -> Vector:
    # A row that is fitted exactly shows nothing of its variance.
    sizes = _sizes(rows)
    return np.log(np.where(sizes > 1e-8, sizes, math.exp(_MEAN_LOG))) - _MEAN_LOG


def _trend(logs: LinearPredictor, rows: FittedRows) -> Trend:
    index = logs.values(auxiliary_design(rows, by_weight=True))
    return Trend.of(index, np.minimum(_sizes(rows) / np.exp(index), _CAP) / _MEAN_SIZE)


def _rescaled(
    logs: LinearPredictor,
    curve: tuple[Vector, Vector],
    work: Callable[[FittedRows], dict[str, Any]],
    rows: FittedRows,
) -> dict[str, Any]:
    index = logs.values(auxiliary_design(rows, by_weight=True))
    deviations = np.exp(index) * np.maximum(np.interp(index, *curve), 1 / _CAP)
    rescaled = copy(rows)
    vars(rescaled)["weighted_residuals"] = rows.weighted_residuals / deviations
    return work(rescaled)
