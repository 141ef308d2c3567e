"""Whether one model can fit all that another can, and the test of what the larger one adds."""

import math
from functools import partial

import numpy as np

from betahat.analyses.validate.fitted import DesignRows
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.inference.estimates import FTest, wald_along
from betahat.model.model import Model
from betahat.numerics.arrays import EPSILON, Matrix, Vector

_PROBES = 2

# A design, and the shift of its columns.
_Columns = tuple[Design, Vector]


def change_test(first: Model, second: Model) -> FTest | None:
    """For models of the same rows, in either order; `None` unless one lies within the other."""
    small, large = sorted((first, second), key=lambda model: model.solution.rank)
    df = large.solution.rank - small.solution.rank
    if not (df and small.formula.response == large.formula.response and _spans(large, small)):
        return None
    solution = large.solution
    if large.covariance.meat is None:
        gain = max(small.solution.rss - solution.rss, 0.0)
        return FTest(gain / df / (solution.variance or math.nan), df, solution.df_resid)
    inside = _coordinates(large, small, small.solution.root.T)
    added = np.linalg.qr(inside.T, mode="complete").Q[:, small.solution.rank :].T
    effects = solution.effects.copy()
    # The smaller model may lack the intercept, so the response's shift counts too.
    effects[0] += solution.offset * solution.triangle.r[0, 0]
    return wald_along(large, added, added @ effects)


def _spans(large: Model, small: Model) -> bool:
    """A random mixture of the smaller model's columns lies in a span only if all of them do."""
    mixtures = np.random.default_rng(0).normal(size=(_PROBES, small.solution.rank))
    probes = mixtures @ small.solution.root.T
    nearest = _coordinates(large, small, probes) @ large.solution.root.T
    missed = large.training_rows.reduce(
        partial(_missed, _bare(large), _bare(small), probes, nearest)
    )
    noise = max(
        max(1e3 * EPSILON * math.sqrt(s.inflation), 10 * float(s.alias_tolerance.max()))
        for s in (small.solution, large.solution)
    )
    return bool(math.sqrt(missed / (mixtures**2).sum()) <= max(noise, 1e-9))


def _coordinates(large: Model, small: Model, mixtures: Matrix) -> Matrix:
    """Mixtures of the smaller model's columns, projected on the larger one's orthonormal ones."""
    crossed = large.training_rows.reduce(partial(_crossed, _bare(large), _bare(small), mixtures))
    return crossed @ large.solution.root


def _bare(model: Model) -> _Columns:
    """What a worker needs of a model."""
    return model.design, model.solution.shift


def _mix(model: _Columns, mixtures: Matrix, frame: Frame) -> Matrix:
    """Their values, times the roots of the weights."""
    matrix = DesignRows.of(model[0], frame).matrix
    values = matrix.times(mixtures, model[1])
    return values if matrix.weights is None else values * np.sqrt(matrix.weights)


def _crossed(large: _Columns, small: _Columns, mixtures: Matrix, frame: Frame) -> Matrix:
    outer, inner = (DesignRows.of(design, frame).matrix for design, _ in (large, small))
    crossed = np.zeros((len(mixtures), outer.width))
    # Equal `outputs` give tiles of equal length, and keep them short where mixtures are many.
    outputs = max(outer.width, inner.width)
    for ours, theirs in zip(
        outer.weighted_tiles(large[1], outputs=outputs),
        inner.weighted_tiles(small[1], outputs=outputs),
        strict=True,
    ):
        crossed += ours.crossed(theirs.times(mixtures))
    return crossed


def _missed(
    large: _Columns,
    small: _Columns,
    probes: Matrix,
    nearest: Matrix,
    frame: Frame,
) -> float:
    return float(((_mix(small, probes, frame) - _mix(large, nearest, frame)) ** 2).sum())
