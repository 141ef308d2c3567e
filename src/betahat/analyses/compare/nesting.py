"""Whether one model can fit all that another can, and the test of what the larger one adds."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.inference.estimates import FTest, has_errors, statistics, wald_along
from betahat.inference.hypotheses import completed
from betahat.model.estimate import Estimate
from betahat.model.estimator import overridable
from betahat.model.model import Model
from betahat.numerics.arrays import EPSILON, Matrix
from betahat.numerics.matrix import BlockMatrix
from betahat.passes.rows import Rows

_PROBES = 2

# What a worker needs of a model.
_Fit = tuple[Design, Estimate]


def change_test(first: Model, second: Model) -> FTest | None:
    """For models of the same rows, in either order; `None` unless one lies within the other."""
    # Only a larger model can have set aside more rows, as separated.
    small, large = sorted((first, second), key=lambda model: (-model.nobs, parameter_count(model)))
    return nested_test(large, small) if is_nested(large, small) else None


def parameter_count(model: Model) -> int:
    return model.estimate.rank + model.estimate.variance_parameters


@overridable("compare")
def information_criteria(model: Model, rows: Rows | None = None) -> Any:
    """`log_likelihood`, `aic` and `bic` by name, for a search that needs no other statistic.

    With `rows`, of which it left some out as separated, they count those too, and so does `rank`.
    """
    return statistics(model)


@overridable("compare")
def is_nested(large: Model, small: Model) -> bool:
    """Whether `large` can fit all that `small` can and more, so that a test sets them apart."""
    return (
        large.linear.rank > small.linear.rank
        and (large.estimator, large.formula.response) == (small.estimator, small.formula.response)
        and set(large.formula.offsets) == set(small.formula.offsets)
        and has_errors(large)
        and spans(large, small)
    )


@overridable("compare")
def nested_test(large: Model, small: Model) -> FTest:
    """By the likelihood ratio for a known dispersion and classical errors; else Wald's test."""
    linear, df = large.linear, large.linear.rank - small.linear.rank
    if large.covariance.meat is None and math.isinf(large.estimate.df):
        gain = statistics(large)["log_likelihood"] - statistics(small)["log_likelihood"]
        if not math.isnan(gain):
            return FTest(2 * max(gain, 0.0) / df, df, math.inf)
    inside = _coordinates(large, small, small.linear.root.T)
    added = completed(inside)[small.linear.rank :]
    effects = linear.effects.copy()
    # The smaller model may lack the intercept, so the response's shift counts too.
    effects[0] += linear.offset * linear.information_root[0, 0]
    return wald_along(large, added, added @ effects)


def spans(large: Model, small: Model) -> bool:
    """A random mixture of the smaller model's columns lies in a span only if all of them do."""
    mixtures = np.random.default_rng(0).normal(size=(_PROBES, small.linear.rank))
    probes = mixtures @ small.linear.root.T
    nearest = _coordinates(large, small, probes) @ large.linear.root.T
    missed = large.training_rows.reduce(
        partial(_missed, _bare(large), _bare(small), probes, nearest)
    )
    noise = max(
        max(1e3 * EPSILON * math.sqrt(s.inflation), 10 * float(s.alias_tolerance.max()))
        for s in (small.linear, large.linear)
    )
    return bool(math.sqrt(missed / (mixtures**2).sum()) <= max(noise, 1e-9))


def _coordinates(large: Model, small: Model, mixtures: Matrix) -> Matrix:
    """Mixtures of the smaller model's columns, projected on the larger one's orthonormal ones."""
    crossed = large.training_rows.reduce(partial(_crossed, _bare(large), _bare(small), mixtures))
    return crossed @ large.linear.root


def _bare(model: Model) -> _Fit:
    return model.design, model.estimate


def _regressors(large: _Fit, small: _Fit, frame: Frame) -> tuple[BlockMatrix, BlockMatrix]:
    """Each model's, both under the weights of the larger."""
    outer, inner = (
        estimate.rows(
            design, Frame(frame.block, frame.offset, frame.rows, design.learned.fills)
        ).regressors
        for design, estimate in (large, small)
    )
    return outer, replace(inner, weights=outer.weights)


def _crossed(large: _Fit, small: _Fit, mixtures: Matrix, frame: Frame) -> Matrix:
    outer, inner = _regressors(large, small, frame)
    crossed = np.zeros((len(mixtures), outer.width))
    # Equal `outputs` give tiles of equal length, and keep them short where mixtures are many.
    outputs = max(outer.width, inner.width)
    for ours, theirs in zip(
        outer.weighted_tiles(large[1].linear.shift, outputs=outputs),
        inner.weighted_tiles(small[1].linear.shift, outputs=outputs),
        strict=True,
    ):
        crossed += ours.crossed(theirs.times(mixtures))
    return crossed


def _missed(large: _Fit, small: _Fit, probes: Matrix, nearest: Matrix, frame: Frame) -> float:
    outer, inner = _regressors(large, small, frame)
    gaps = inner.times(probes, small[1].linear.shift) - outer.times(nearest, large[1].linear.shift)
    return float((gaps**2 * (1.0 if outer.weights is None else outer.weights)).sum())
