"""Where Newton's method starts, which columns it keeps, and how it measures its steps."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import lapack

from betahat.estimators.glm.families import Family
from betahat.estimators.glm.newton import GlmLikelihood, NewtonSums, NoMaximum, Point
from betahat.estimators.glm.observations import Observations, over_held
from betahat.numerics.arrays import Matrix, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.passes.threads import steady_blas


def typical_response(family: Family, sample: Sequence[Observations]) -> float:
    """A rough mean, which the family's mean can take."""
    size, total = sum(len(block.y) for block in sample), sum(block.y.sum() for block in sample)
    if family.ends:
        return float(total + 0.5) / (size + 1)
    return float(total / size) if total > 0 or not family.link.limits else 1.0


def column_shift(sample: Sequence[Observations]) -> Vector:
    """A rough mean of each dense column, as `Moments` has it."""
    matrices = [block.matrix for block in sample]
    shift = np.zeros(matrices[0].width)
    if matrices[0].intercept:
        few = np.hstack([[c[:: m.size // 32 + 1] for c in m.dense] for m in matrices], dtype=float)
        shift[matrices[0].at[1:]] = few[1:].mean(axis=1)
    return shift


def cold_start(likelihood: GlmLikelihood, typical: float) -> tuple[Point, Matrix]:
    """The regression of the response, drawn towards its mean, on the link's scale; and `metric`.

    If that gives an impossible mean, it is drawn on towards the fit that is the same in all rows.
    """
    family, shift = likelihood.family, likelihood.shift
    sums, flat, weight = likelihood.visit(partial(_first_sums, family, shift, typical))
    if not math.isfinite(sums.information.trace()):
        raise FloatingPointError(sums.information.diagonal())
    geometry = likelihood.geometry(sums, partial(_first_weighed, family, typical))
    likelihood = replace(likelihood, kept=geometry.kept)
    b, safe = (geometry.root @ (each @ geometry.root) for each in (sums.score, flat))
    for share in (1.0, 0.5, 0.1, 0.0):
        point = likelihood.at(safe + share * (b - safe))
        if math.isfinite(point.sums.loss):
            return point, _metric(family, geometry.information_root, weight, typical)
    raise NoMaximum


def warm_start(
    likelihood: GlmLikelihood, typical: float, sample: Sequence[Observations], nobs: int
) -> tuple[Point, Matrix] | None:
    """From the fit to a sample and one step on all rows' score, unless the sample misleads.

    A weak prior keeps the coefficient of a level that is rare in the sample near 0.
    """
    family, shift = likelihood.family, likelihood.shift
    if not family.takes_any_predictor:
        return None
    on_sample, reach = replace(likelihood, visit=over_held(sample)), _reach(sample[0].matrix, shift)
    sums, _, weight = on_sample.visit(partial(_first_sums, family, shift, typical))
    prior, b = reach**2 * (0.25 * min(weight / sums.nobs, 1.0)), np.zeros(len(shift))
    prior[0] *= 1e-6 if sample[0].matrix.intercept else 1.0
    for _ in range(10):
        with steady_blas(len(b)):
            r, failed = lapack.dpotrf(sums.information + np.diag(prior))
        step = lapack.dpotrs(r, sums.score - prior * b)[0]
        if failed or not np.isfinite(step).all():
            return None
        b = b + step
        if step @ sums.information @ step < 1e-3 * weight:
            break
        sums = on_sample.at(b, loss=False).sums
    share = sums.nobs / nobs
    b += np.clip(lapack.dpotrs(r, likelihood.score_at(b))[0] * share, -1 / reach, 1 / reach)
    point = likelihood.at(b, loss=False)
    if math.isinf(point.sums.loss):
        return None
    geometry = point.geometry
    metric = geometry.information_root / math.sqrt(weight / share)
    if not np.linalg.norm(metric @ point.step) < 1:
        return None
    # The prior spread the fit over aliased columns too; the kept ones take over their share.
    if not geometry.kept.all():
        r = geometry.information_root
        b = geometry.root @ ((r @ b) @ (r @ geometry.root))
    return replace(point, likelihood=replace(likelihood, kept=geometry.kept), b=b), metric


def _reach(matrix: BlockMatrix, shift: Vector) -> Vector:
    """How far each column's values lie from its shift."""
    reach = np.ones(len(shift))
    for at, column in zip(matrix.at, matrix.dense, strict=True):
        reach[at] = np.abs(column - shift[at]).max() or 1.0
    for columns in matrix.sparse:
        reach[columns.at] = np.abs(columns.scaled(np.ones(1))).max() or 1.0
    return reach


def _metric(family: Family, root: Matrix, weight: float, typical: float) -> Matrix:
    """Under an identity or inverse link the predictor has units, and its size is the measure."""
    unit = 1.0 if family.link.limits else abs(float(family.link.of(np.array(typical or 1.0))))
    return root / (math.sqrt(weight) * unit)


def _first_rows(family: Family, typical: float, rows: Observations) -> tuple[Vector, Vector]:
    """Each row's working response and working weight."""
    mean = (rows.y + typical) / 2
    if not family.link.is_identity:
        mean = np.where(mean * typical > 0, mean, typical)
    predictor = family.link.of(mean)
    scores, weights = family.scores(rows.y, predictor)
    working = predictor + scores / weights
    return working, weights if rows.matrix.weights is None else weights * rows.matrix.weights


def _first_sums(
    family: Family, shift: Vector, typical: float, rows: Observations
) -> tuple[NewtonSums, Vector, float]:
    gram, crossed = np.zeros((len(shift), len(shift))), np.zeros((2, len(shift)))
    with np.errstate(all="ignore"):
        working, weights = _first_rows(family, typical, rows)
        targets = np.array([working, np.full(len(working), family.link.of(np.array(typical)))])
        targets = (targets if rows.offsets is None else targets - rows.offsets) * weights
        for tile in rows.matrix.tiles(shift):
            crossed += tile.crossed(targets[:, tile.rows])
            tile.scale(np.sqrt(weights[tile.rows])).add_gram(gram)
    return NewtonSums(gram, crossed[0], 0.0, 0.0, len(working)), crossed[1], float(weights.sum())


def _first_weighed(family: Family, typical: float, rows: Observations) -> BlockMatrix:
    return replace(rows.matrix, weights=_first_rows(family, typical, rows)[1])
