"""The covariances of a batch: classical, or sandwiches from one more pass."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from betahat.analyses.groups.keys import Grouping, Key
from betahat.analyses.groups.rows import GroupedRows, reduce_groups
from betahat.analyses.groups.sums import PooledSums, Sums, index_of, look_up
from betahat.design.cell_table import CellTable, cells_in
from betahat.estimators.ols.groups.batch import Batch, factor_all
from betahat.estimators.ols.groups.design import GroupDesign
from betahat.estimators.ols.groups.moments import CrossProducts
from betahat.estimators.ols.groups.stacks import StackedMoments, stacks
from betahat.model.estimate import small_sample_factor
from betahat.model.sandwich import LEVERAGE_POWERS, default_lags, inflated, lagged_meat, score_maps
from betahat.numerics.arrays import Indices, Mask, Matrix, Vector

# A meat that is further than this from the classical one is left to the group's own fit.
_REGULAR = 1e6
# So is a leverage within this of 1. Only that fit has the digits to tell whether it is 1.
_LEAST_ROOM = 1e-6


@dataclass(frozen=True, eq=False)
class Covariances:
    """What `Covariance` holds, for each group of a batch."""

    df: Indices
    wald: Vector
    """The statistic of the test that all coefficients but the intercept are zero."""
    meat: Matrix | None = None


def estimate_covariances(
    products: CrossProducts, grouping: Grouping, keys: list[Key], batch: Batch
) -> tuple[Batch, Covariances]:
    """It loses groups with a leverage near 1, too few rows or clusters, or a singular meat."""
    rows, design = products.rows, products.design
    options, count = rows.recipe.options, len(batch.groups)
    constant = int(rows.recipe.formula.intercept)
    effects, variance = batch.effects[:, constant:], batch.rss / batch.df_resid
    if not (options.has_robust_errors and count):
        return batch, Covariances(batch.df_resid, np.vecdot(effects, effects) / variance)
    index = dict.fromkeys(keys, -1) | index_of([keys[group] for group in batch.groups.tolist()])
    work = partial(_sum_scores, design, index, batch.shift, score_maps(batch.root, batch.centered))
    sums, by_cluster = reduce_groups(rows, grouping, work)
    found = sums.pooled()
    order = np.argsort(found.keys)
    kept = ~found.values["unfit"][order]
    if by_cluster is None:
        kind, clusters, df, meat = options.vcov, None, batch.df_resid, found.values["meat"][order]
    else:
        ((_, groups), _), scores = by_cluster.pooled()
        meat = StackedMoments.of(list(scores), None, groups, count, intercept=False).gram
        kind, clusters = "cluster", np.bincount(groups, minlength=count)
        df = clusters - 1
        kept &= df > 0
    with np.errstate(all="ignore"):
        factor = small_sample_factor(kind, batch.nobs, batch.df_resid, clusters)
        meat = meat * np.reshape(factor, (-1, 1, 1))
        relative = meat[:, constant:, constant:] / variance[:, None, None]
        wald, is_regular = _wald(effects, relative, batch.kept[:, constant:])
        # Sums within few clusters can cancel, and leave a coefficient no variance at all.
        root = batch.unshifted_root
        classical = np.vecdot(root, root) * variance[:, None]
        kept &= (np.vecdot(root @ meat, root) >= classical / _REGULAR).all(axis=1)
    untestable = (batch.rank - constant > df) & (kind == "cluster")
    wald = np.where(untestable, np.nan, wald / variance)
    kept &= is_regular | untestable
    return batch.keeping(kept), Covariances(df[kept], wald[kept], meat[kept])


def _wald(effects: Matrix, meat: Matrix, kept: Mask) -> tuple[Vector, Mask]:
    """Also whether the meat, in units of the residual variance, is far from singular."""
    _, inverse = factor_all(meat + ~kept[:, None] * np.eye(kept.shape[1]))
    scores = np.einsum("gi,gij->gj", effects, inverse)
    condition = (inverse**2).sum(axis=(1, 2)) * np.maximum(np.linalg.trace(meat), 1)
    return np.vecdot(scores, scores), condition < _REGULAR


def _sum_scores(
    design: GroupDesign, index: Mapping[Key, int], shift: Matrix, maps: Matrix, rows: GroupedRows
) -> tuple[PooledSums, CellTable | None]:
    """The keys of the sums are places in the batch; the table crosses those with the clusters."""
    options, width = design.design.recipe.options, design.design.width
    places = look_up(index, rows.keys)
    inside = places >= 0
    rows, places = rows.within(inside), places[inside]
    columns, _ = design.columns(rows)
    values: dict[str, Any] = {"unfit": np.zeros(len(places), dtype=bool)}
    if options.cluster is None:
        values["meat"] = np.zeros((len(places), width, width))
        lags = np.full(len(places), options.lags or 0)
        if options.vcov == "HAC":
            lags = default_lags(rows.sums()).astype(int) if options.lags is None else lags
            values["unfit"] |= lags >= rows.sums()
    else:
        scores = np.zeros((width, rows.frame.size))
    for stack in stacks(columns, design.design.weights(rows.frame), rows.codes, len(places)):
        at = places[stack.groups]
        both = maps[at] @ stack.about(shift[at])
        q, residuals = both[:, :-1], both[:, -1]
        leverage = np.einsum("gir,gir->gr", q, q)
        values["unfit"][stack.groups] |= leverage.max(axis=1) > 1 - _LEAST_ROOM
        q *= inflated(residuals, leverage, LEVERAGE_POWERS.get(options.vcov, 0))[:, None]
        if options.cluster is None:
            for count in set(lags[stack.groups].clip(max=q.shape[-1]).tolist()):
                own = lags[stack.groups] == count
                values["meat"][stack.groups[own]] = lagged_meat(q if own.all() else q[own], count)
        else:
            real = stack.roots > 0
            scores[:, stack.rows[real]] = q.swapaxes(0, 1)[:, real]
    sums = PooledSums((Sums(places.tolist(), values),))
    if options.cluster is None or not rows.frame.size:
        return sums, None
    cells, codes, _ = cells_in([places[rows.codes], rows.frame[options.clusters[0]]])
    return sums, CellTable([(cells, [np.bincount(codes, score) for score in scores])])
