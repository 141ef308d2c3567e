"""All groups solved at once, from their cross-products. The first axis is always the group.

A group is `sound` only where a fit of its own would also be content with cross-products.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from betahat.design.design import Design
from betahat.estimators.ols.groups.moments import CrossProducts
from betahat.estimators.ols.groups.stacks import StackedMoments
from betahat.formula import Call
from betahat.numerics.aliasing import DOUBLE_TOLERANCE
from betahat.numerics.arrays import Indices, Mask, Matrix, Vector
from betahat.numerics.solution import MAX_LOSS, rounding_loss
from betahat.numerics.triangle import MAX_INFLATION, column_lengths


@dataclass(frozen=True, eq=False)
class Batch:
    """What `Solution` holds, for each group. A column that is not `kept` has zeros."""

    groups: Indices
    own: Mask
    """The columns that the group's levels give."""
    kept: Mask
    """Of these, the ones that are neither zero nor a repeat of the intercept."""
    nobs: Indices
    shift: Matrix
    """Of [X y]."""
    r: Matrix
    """The R of X as the user gave it."""
    root: Matrix
    unshifted_root: Matrix
    centered: Matrix
    estimates: Matrix
    effects: Matrix
    rss: Vector
    log_weight: Vector

    @property
    def rank(self) -> Indices:
        rank: Indices = self.kept.sum(axis=1)
        return rank

    @property
    def df_resid(self) -> Indices:
        return self.nobs - self.rank

    def keeping(self, chosen: Mask) -> Self:
        if chosen.all():
            return self
        return replace(self, **{f.name: getattr(self, f.name)[chosen] for f in fields(self)})


def solve_batch(products: CrossProducts, nobs: Indices) -> Batch:
    """The sound groups."""
    design = products.design.design
    own, sound = _own_columns(design, products, nobs)
    gram, shift = products.moments.gram, products.moments.shift
    with np.errstate(all="ignore"):
        kept = own & ~_constant_columns(products.moments)
        sound &= kept.any(axis=1)
        live = np.pad(kept, ((0, 0), (0, 1)), constant_values=True)
        if not kept.all():
            gram = np.where(live[:, :, None] & live[:, None], gram, np.eye(live.shape[1]))
            shift = shift * live
        r, inverse = factor_all(gram)
        lengths = np.sqrt(gram.diagonal(axis1=1, axis2=2))
        inflation = (column_lengths(inverse.mT) * lengths) ** 2
        sound &= inflation.max(axis=1) <= MAX_INFLATION
        if not kept.all():
            r, inverse, lengths = r * live[:, None], inverse * live[:, None], lengths * live

        effects, rss = r[:, :-1, -1].copy(), r[:, -1, -1] ** 2
        centered = np.einsum("gij,gj->gi", inverse[:, :-1, :-1], effects)
        estimates = centered.copy()
        estimates[:, 0] += shift[:, -1] - np.vecdot(shift[:, :-1], centered)
        unshifted = inverse.copy()
        unshifted[:, 0] -= np.einsum("gi,gij->gj", shift, inverse)
        r[:, 0] += r[:, 0, :1] * shift

        # A column of the inverse holds the regression of that column on the earlier ones. Well
        # short of what would make it aliased, or for y a perfect fit, the exact path takes over.
        sizes = column_lengths(r)
        slack = np.append(design.alias_tolerance, DOUBLE_TOLERANCE) * sizes
        sound &= column_lengths(unshifted * slack[:, :, None]).max(axis=1) < 0.1
        sound &= ((sizes < 1e140) & (lengths > 1e-130) | ~live).all(axis=1)

        root, unshifted = inverse[:, :-1, :-1], unshifted[:, :-1, :-1]
        worst = ((column_lengths(root.mT) * lengths[:, :-1]) ** 2).max(axis=1)
        loss = rounding_loss(estimates, centered, unshifted, lengths, shift, worst, rss)
        sound &= loss <= MAX_LOSS
    return Batch(
        groups=np.arange(len(nobs)),
        own=own,
        kept=kept,
        nobs=nobs,
        shift=shift,
        r=r[:, :-1, :-1],
        root=root,
        unshifted_root=unshifted,
        centered=centered,
        estimates=np.where(kept, estimates, np.nan),
        effects=effects,
        rss=rss,
        log_weight=products.log_weight,
    ).keeping(sound)


def _own_columns(design: Design, products: CrossProducts, nobs: Indices) -> tuple[Mask, Mask]:
    """The columns that each group's own levels would give, and whether it can have that design."""
    own = np.ones((len(nobs), design.width), dtype=bool)
    possible = np.ones(len(nobs), dtype=bool)
    present, contrasted = {}, {}
    for variable in design.recipe.factors:
        has = present[variable.code] = products.levels[variable.code] > 0
        # A group's reference is the first level that it has.
        contrasted[variable.code] = has & (has.cumsum(axis=1) > 1)
        if isinstance(variable.expression, Call) and "ref" in variable.expression.settings:
            possible &= has[:, 0]
        # What may be an identifier is for a group's own fit to refuse.
        possible &= has.sum(axis=1) <= 0.9 * nobs
    for column, coefficient in enumerate(design.coefficients):
        for share, index in coefficient.parts:
            if share.levels is not None:
                table = (contrasted if share.contrast else present)[share.variable.code]
                own[:, column] &= table[:, index + share.contrast]
    return own, possible & (nobs > own.sum(axis=1))


def _constant_columns(moments: StackedMoments) -> Mask:
    """Those of X that vary far less than the cut for aliasing. With no shift, those of zeros."""
    squares, shift = moments.gram.diagonal(axis1=1, axis2=2)[:, :-1], moments.shift[:, :-1]
    is_ordinary = (shift == 0) | (np.abs(np.log10(np.abs(shift))) < 100)
    constant: Mask = is_ordinary & (
        squares <= (DOUBLE_TOLERANCE / 10 * shift) ** 2 * squares[:, :1]
    )
    return constant


def factor_all(gram: Matrix) -> tuple[Matrix, Matrix]:
    """Each Cholesky factor and its inverse. One failure would stop LAPACK's; here it is NaN."""
    a = np.ascontiguousarray(np.moveaxis(gram, 0, -1))
    r, inverse = np.zeros(a.shape), np.zeros(a.shape)
    for j in range(len(a)):
        row = a[j, j:] - np.einsum("ig,ijg->jg", r[:j, j], r[:j, j:])
        r[j, j:] = row / np.sqrt(row[0])
        inverse[j, j] = 1 / r[j, j]
        inverse[:j, j] = np.einsum("ijg,jg->ig", inverse[:j, :j], r[:j, j]) / -r[j, j]
    return np.moveaxis(r, -1, 0), np.moveaxis(inverse, -1, 0)
