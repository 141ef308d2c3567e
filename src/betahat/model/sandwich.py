"""Sandwich covariances, each as one pass. A row's score is its orthonormal row q times its e."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from typing import Any, Self

import numpy as np

from betahat.design.cell_table import CellTable, cells_in
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.errors import DataError, OptionError
from betahat.messages import Text
from betahat.model.clusters import cluster_meat, without_negative_variances
from betahat.model.covariance import Covariance
from betahat.model.estimate import Estimate
from betahat.model.estimator import unavailable
from betahat.model.fitted_rows import FittedRows, exact_at_one
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.numerics.grouped import grouped_sums
from betahat.numerics.linear import LinearPredictor
from betahat.numerics.matrix import TILE_CELLS, BlockMatrix, Tile
from betahat.numerics.projection import LEVERAGE_SLACK, is_one, stays_sparse
from betahat.passes.chronology import in_time_order
from betahat.passes.rows import Rows
from betahat.passes.states import merge
from betahat.passes.threads import blas

# The power of 1 - leverage by which a kind divides each squared residual.
LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}


def estimate_covariance(
    rows: Rows, design: Design, estimate: Estimate, kind: str, lags: int | None = None
) -> Covariance:
    """`kind` is one of the `vcov` choices, or `cluster` for the recipe's cluster columns."""
    n, df, linear, clusters = estimate.nobs, estimate.df, estimate.linear, None
    if kind == "classical":
        return Covariance(kind, df)
    if not estimate.has_scores:
        raise unavailable(design.recipe, Text("inference.sandwiches"), Text("inference.own_errors"))
    options, ways = design.recipe.options, dict[str, Any]()
    if kind == "cluster":
        sums, blind = rows.reduce(partial(_clustered, design, estimate, options.clusters))
        columns, sums = sums.pooled()
        counts = tuple(len(numbering) for numbering, _ in columns)
        if (clusters := min(counts)) < 2:
            column = options.clusters[counts.index(clusters)]
            raise DataError(Text("fitting.one_cluster", column=column))
        # BLAS's own threads would spin for longer after these thin products than the fit took.
        with blas.single_threaded():
            meat = cluster_meat(columns, sums[:-1], linear)
        if len(counts) > 1:
            mended = without_negative_variances(meat, linear)
            meat = meat if mended is None else mended
            ways = {"cluster_counts": counts, "is_mended": mended is not None}
        df = estimate.cluster_df(clusters)
    elif kind == "HAC" and (ordered := in_time_order(rows)):
        lags = int(default_lags(n) if lags is None else lags)
        if lags >= n:
            raise OptionError(Text("fitting.too_many_lags", lags=lags, rows=n))
        lagged, blind = ordered.reduce(partial(_newey_west, design, estimate, lags))
        meat = _rotated(lagged.meat, linear) if lagged.is_raw else lagged.meat
    elif kind == "HAC":
        # Driscoll and Kraay (1998): each time is a cluster, and the lags run over their sums.
        sums, blind = rows.reduce(partial(_clustered, design, estimate, [str(options.time)]))
        sums = sums.pooled()[1]
        clusters = sums.shape[1]
        lags = int(default_lags(clusters) if lags is None else lags)
        if clusters < 2:
            raise DataError(Text("periods.one_time", column=options.time))
        # The lags were chosen for all rows, and the first splits of a validation have few times.
        if lags >= clusters and rows.screen.subset is None:
            said = {"lags": lags, "count": clusters, "column": options.time}
            raise OptionError(Text("periods.too_many_lags", **said), "lags")
        meat, df = lagged_meat(linear.root.T @ sums[:-1], lags), estimate.cluster_df(clusters)
    else:
        power = LEVERAGE_POWERS.get(kind, 0)
        meat, blind = rows.reduce(partial(_heteroskedastic, design, estimate, power))
        if isinstance(meat, _Raw):
            meat = _rotated(meat.gram, linear)
    meat = meat * (0.0 if estimate.is_perfect else estimate.small_sample_factor(kind, clusters))
    return Covariance(kind, df, meat, np.vstack(blind) if blind else None, lags, clusters, **ways)


def default_lags(nobs: Any) -> Any:
    """Newey and West's rule, for one fit or for an array of them."""
    return np.floor(4 * (nobs / 100) ** (2 / 9))


def variance_of_sum(
    rows: Rows, covariance: Covariance, scores: Callable[[Frame], Matrix]
) -> Matrix:
    """The meat for any other `scores`, a column for each row, with this kind of dependence.

    Lags follow the order in which `rows` are visited.
    """
    options, lags = rows.recipe.options, covariance.lags
    if (clusters := covariance.clusters) is None:
        meat: Matrix = rows.reduce(partial(_summed, scores, (), lags)).meat
        return meat
    by = options.clusters or [str(options.time)]
    columns, sums = rows.reduce(partial(_summed, scores, by, lags)).pooled()
    meat = lagged_meat(sums, lags) if lags else cluster_meat(columns, sums)
    return meat * (clusters / (clusters - 1))


def _summed(
    scores: Callable[[Frame], Matrix], clusters: Sequence[str], lags: int | None, frame: Frame
) -> Any:
    if not frame.size:
        return None
    if not clusters:
        return _Lagged.of(scores(frame), lags or 0)
    cells, codes, _ = cells_in([frame[name] for name in clusters])
    return CellTable([(cells, [np.bincount(codes, row) for row in scores(frame)])])


@dataclass(frozen=True, eq=False)
class _Raw:
    """A meat in the columns of [Z y], not yet in orthonormal coordinates."""

    gram: Matrix

    def merge(self, other: Self) -> Self:
        return type(self)(self.gram + other.gram)


def _rotated(gram: Matrix, linear: LinearPredictor) -> Matrix:
    return linear.root.T @ gram[:-1, :-1] @ linear.root


def score_maps(root: Matrix, centered: Matrix) -> Matrix:
    """Rows that take a row of [Z y] to its q, and last to its residual; for one fit or a stack."""
    *fits, width, rank = root.shape
    maps = np.zeros((*fits, rank + 1, width + 1))
    maps[..., :-1, :-1], maps[..., -1, :-1], maps[..., -1, -1] = root.mT, -centered, 1.0
    return maps


def orthonormal_rows(
    block: BlockMatrix, linear: LinearPredictor
) -> Iterator[tuple[Matrix, Vector]]:
    """Each weighted tile's q, a column per row, and its residuals."""
    maps = score_maps(linear.root, linear.centered)
    for tile in block.weighted_tiles(np.append(linear.shift, linear.offset), outputs=len(maps)):
        both = tile.times(maps)
        yield both[:-1], both[-1]


def _residuals(
    block: BlockMatrix, rows: FittedRows, power: int = 0
) -> Iterator[tuple[Tile, Vector, list[Matrix]]]:
    """Each weighted tile of the `rows`' working block, its residuals and its rows of leverage 1."""
    estimate, linear = rows.estimate, rows.estimate.linear
    # A row of leverage 1 has next to no residual, which spares the others' leverages. Where
    # residuals are to be inflated by a `power`, the bound holds for the wildest outlier too.
    spread = estimate.residual_length if power else math.sqrt(estimate.dispersion)
    bound = math.sqrt(LEVERAGE_SLACK) * spread + 100 * estimate.rounding
    maps = cache(lambda: score_maps(linear.root, linear.centered)[:-1])
    for tile in block.weighted_tiles(np.append(linear.shift, linear.offset)):
        residuals, blind = tile.times(np.append(-linear.centered, 1.0)), []
        if len(small := np.flatnonzero(np.abs(residuals) <= bound)):
            q = tile.take(small).times(maps())
            blind = _leverages(rows, tile.rows.start + small, q, residuals[small])[1]
        yield tile, residuals, blind


def _orthonormal(
    block: BlockMatrix, rows: FittedRows, power: int = 0
) -> Iterator[tuple[Matrix, Vector, list[Matrix]]]:
    """As `_residuals`, with q in place of each tile, and the residuals inflated by the `power`."""
    absorbed, start = np.broadcast_to(rows.absorbed_leverage if power else 0.0, block.size), 0
    for q, residuals in orthonormal_rows(block, rows.estimate.linear):
        own = slice(start, start + len(residuals))
        leverage, blind = _leverages(rows, own, q, residuals)
        if power:
            leverage = exact_at_one(leverage + absorbed[own], rows.estimate.linear)
            residuals = inflated(residuals, leverage, power)
        yield q, residuals, blind
        start = own.stop


def _leverages(
    rows: FittedRows, places: Indices | slice, q: Matrix, residuals: Vector
) -> tuple[Vector, list[Matrix]]:
    """The regressors' share of these rows' leverages, and the q of those whose leverage is 1."""
    leverage, estimate = np.einsum("ij,ij->j", q, q), rows.estimate
    alone = is_one(leverage, estimate.linear)
    if rows.design.formula.absorbed:
        # The absorbed share may be known only roughly, so the residual must vanish as well.
        noise = 1e-6 * math.sqrt(estimate.dispersion) + 100 * estimate.rounding
        if (exact := (np.abs(residuals) <= noise) & (leverage > 1e-4)).any():
            absorbed = np.broadcast_to(rows.absorbed_leverage, rows.frame.size)[places]
            alone |= exact & (leverage > 0.8 * (1 - absorbed))
    return leverage, [q[:, alone].T] if alone.any() else []


def inflated(residuals: Vector, leverage: Vector, power: int) -> Vector:
    """0 in a row of leverage 1. The leverages must be `exact_at_one`."""
    room = np.where(leverage >= 1, np.inf, 1 - leverage)
    return residuals / room ** (power / 2) if power else residuals


def _heteroskedastic(
    design: Design, estimate: Estimate, power: int, frame: Frame
) -> tuple[Any, list[Matrix]]:
    if not frame.size:
        return None, []
    rows, linear = estimate.rows(design, frame), estimate.linear
    block = rows.working
    blind: list[Matrix] = []
    if stays_sparse(block, linear):
        gram, inverse = np.zeros((block.width, block.width)), np.pad(linear.inverse, (0, 1))
        for tile, residuals, alone in _residuals(block, rows, power):
            blind += alone
            if power:
                leverage = exact_at_one(tile.quadratic(inverse), linear)
                residuals = inflated(residuals, leverage, power)
            tile.scale(residuals).add_gram(gram)
        return _Raw(gram), blind
    meat = np.zeros((linear.rank, linear.rank))
    for q, residuals, alone in _orthonormal(block, rows, power):
        blind += alone
        q *= residuals
        meat += np.dot(q, q.T)
    return meat, blind


@dataclass(frozen=True, eq=False)
class _Lagged:
    """Newey and West's sum over a run of rows, with the scores at its ends that reach beyond it."""

    meat: Matrix
    head: Matrix
    tail: Matrix
    lags: int
    is_raw: bool = False

    @classmethod
    def of(cls, scores: Matrix, lags: int) -> Self:
        head, tail = scores[:, :lags].copy(), scores[:, ::-1][:, :lags].copy()
        return cls(lagged_meat(scores, lags), head, tail, lags)

    @classmethod
    def of_sparse(cls, scores: Tile, lags: int) -> Self:
        """The same in the columns of [Z y]. A wide factor's share is summed lag by lag."""
        size, meat = scores.dense.shape[1], np.zeros((scores.width, scores.width))
        cells = [columns.entries() for columns in scores.sparse]
        for (rows, a), (columns, b), lag in product(cells, cells, range(min(lags + 1, size))):
            weight = 1 - lag / (lags + 1) if lag else 0.5
            places = rows[lag:] * scores.width + columns[: size - lag]
            np.add.at(meat.reshape(-1), places, weight * a[lag:] * b[: size - lag])
        meat = meat + meat.T
        smoothed = _moving_sums(_moving_sums(scores.dense, lags), lags)[:, lags : lags + size]
        crossed = scores.crossed(smoothed) / (lags + 1)
        meat[scores.at], meat[:, scores.at] = crossed, crossed.T
        ends = np.arange(min(lags + 1, size))
        head, tail = (scores.take(r).crossed(np.eye(len(r))).T for r in (ends, size - 1 - ends))
        return cls(meat, head[:, :lags], tail[:, :lags], lags, is_raw=True)

    def merge(self, other: Self) -> Self:
        """`tail` runs backwards from the last row."""
        lags = self.lags
        distance = np.add.outer(np.arange(self.tail.shape[1]), np.arange(other.head.shape[1])) + 1
        across = self.tail @ np.maximum(1 - distance / (lags + 1), 0) @ other.head.T
        head = np.hstack([self.head, other.head])[:, :lags]
        tail = np.hstack([other.tail, self.tail])[:, :lags]
        meat = self.meat + other.meat + across + across.T
        return replace(self, meat=meat, head=head, tail=tail)


def lagged_meat(scores: Matrix, lags: int) -> Matrix:
    """Newey and West's sum for scores with a column per row; for one fit or a stack."""
    windows = _moving_sums(scores, lags) if lags else scores
    meat: Matrix = windows @ windows.mT / (lags + 1)
    return meat


def _moving_sums(scores: Matrix, lags: int) -> Matrix:
    """Over each window of lags + 1 rows that holds any. Their overlaps are Bartlett's weights."""
    running = np.cumsum(np.pad(scores, [(0, 0)] * (scores.ndim - 1) + [(lags + 1, lags)]), axis=-1)
    return running[..., lags + 1 :] - running[..., : -lags - 1]


def _newey_west(
    design: Design, estimate: Estimate, lags: int, frame: Frame
) -> tuple[Any, list[Matrix]]:
    state: tuple[Any, list[Matrix]] = None, []
    if not frame.size:
        return state
    rows = estimate.rows(design, frame)
    block = rows.working
    if stays_sparse(block, estimate.linear) and lags * len(block.sparse) ** 2 < block.width:
        for tile, residuals, blind in _residuals(block, rows):
            state = merge(state, (_Lagged.of_sparse(tile.scale(residuals), lags), blind))
        return state
    for q, residuals, blind in _orthonormal(block, rows):
        state = merge(state, (_Lagged.of(q * residuals, lags), blind))
    return state


def _clustered(
    design: Design, estimate: Estimate, by: Sequence[str], frame: Frame
) -> tuple[Any, list[Matrix]]:
    """The sums are of e [z y]."""
    if not frame.size:
        return None, []
    cells, codes, count = cells_in([frame[name] for name in by])
    block, blind = (rows := estimate.rows(design, frame)).working, []
    # A small cluster meets few of a wide factor's levels, so most of its sums are 0.
    most = max(4 * block.size * (len(block.at) + len(block.sparse)), TILE_CELLS)
    is_thin = count * block.width > most
    scores: Any = [] if is_thin else np.zeros((block.width, count))
    for tile, residuals, alone in _residuals(block, rows):
        blind += alone
        if is_thin:
            scores.append(tile.scale(residuals).to_sparse())
        else:
            tile.scale(residuals).add_grouped(codes[tile.rows], scores)
    return CellTable([(cells, grouped_sums(codes, count, scores) if is_thin else scores)]), blind
