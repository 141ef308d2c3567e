"""Rows so far out among the numeric predictors that each decides the fit alone, as a total does."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betainc

from betahat.errors import Note
from betahat.lazy import cached_property
from betahat.messages import Text, some_rows
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.numerics.linear import LinearPredictor
from betahat.numerics.matrix import Tile
from betahat.numerics.triangle import column_lengths
from betahat.results.checks.check import ALARM_LEVEL, RowSums, row_names

# A row's leverage is the share of its fitted value that comes from its own response.
DECIDING = 0.9
# The least of it that must be due to the slopes, as the only row of a level also has leverage 1.
_ON_SLOPES = 0.5
# Up to this many slopes, their share of each leverage is as quick to compute as to bound.
_FEW = 8


@dataclass(frozen=True, eq=False)
class _Slopes:
    """The estimated `columns` of the terms that have a numeric variable."""

    linear: LinearPredictor
    columns: Indices

    @classmethod
    def of(cls, model: Model) -> Self:
        is_slope = np.zeros(model.design.width, dtype=bool)
        for columns in model.design.layout:
            is_slope[columns.span] = any(share.levels is None for share in columns.codings)
        return cls(model.linear, np.flatnonzero(is_slope & model.linear.kept))

    @cached_property
    def maps(self) -> Matrix:
        """The slopes add |`maps` z|^2 to the leverage of a weighted row z."""
        basis = np.linalg.qr(self.linear.root[self.columns].T)[0]
        maps: Matrix = (self.linear.root @ basis).T
        return maps

    @cached_property
    def bounds(self) -> Vector:
        """A leverage is at most sum(`bounds` z^2), since 2 |a b| is at most a^2 + b^2."""
        reach = np.where(self.linear.kept, column_lengths(self.linear.root.T), 1.0)
        bounds: Vector = np.abs(self.linear.inverse) @ (1 / reach) * reach
        return bounds

    def deciding(self, rows: FittedRows) -> list[tuple[int, float, float]]:
        """Each such row's position, its leverage, and the part of that which the slopes add."""
        if not len(self.columns):
            return []
        block, positions, found = rows.regressors, rows.frame.positions, []
        # The leverages rule out most rows. They are used if another sum of this pass has computed
        # them, or if a wide factor's slopes make them the cheaper.
        if "leverage" in vars(rows) or (block.sparse and len(self.columns) > _FEW):
            suspects = np.flatnonzero(rows.leverage >= DECIDING)
            block, positions = block.take(suspects), positions[suspects]
        for tile in block.weighted_tiles(self.linear.shift, outputs=len(self.columns)):
            for at, on_slopes in self._far_rows(tile):
                q = tile.take(np.array([at])).times(self.linear.root.T)
                position = int(positions[tile.rows][at])
                found.append((position, min(float(np.sum(q * q)), 1.0), on_slopes))
        return [row for row in found if row[1] >= DECIDING]

    def _far_rows(self, tile: Tile) -> Iterator[tuple[int, float]]:
        suspects = np.arange(tile.dense.shape[1])
        if not tile.sparse and len(self.columns) > _FEW:
            most = np.einsum("j,ji,ji->i", self.bounds[tile.at], tile.dense, tile.dense)
            if not len(suspects := np.flatnonzero(most >= DECIDING)):
                return
            tile = tile.take(suspects)
        q = tile.times(self.maps)
        on_slopes = np.einsum("ij,ij->j", q, q)
        for at in np.flatnonzero(on_slopes >= _ON_SLOPES).tolist():
            yield int(suspects[at]), float(on_slopes[at])


DECIDING_ROWS = RowSums("deciding_rows", _Slopes.deciding, _Slopes.of)


def leverage_notes(model: Model) -> Iterator[Note]:
    """With few rows for each slope, such leverages are common, and so no row stands out."""
    count, df, named = len(_Slopes.of(model).columns), model.estimate.df_resid, {}
    for position, leverage, on_slopes in DECIDING_ROWS.of(model):
        # With normal predictors, the share that the slopes take of the rest is beta distributed.
        left = (1 - leverage) / (1 - leverage + on_slopes)
        if betainc(df / 2, count / 2, left) * model.nobs < ALARM_LEVEL:
            named[position] = leverage
    if named:
        rows = some_rows(row_names(model, np.array(list(named))), 5)
        text = Text("checks.deciding", count=len(named), rows=rows, leverage=min(named.values()))
        yield Note("deciding_row", text)
