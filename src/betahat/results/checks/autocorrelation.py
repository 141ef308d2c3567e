"""Whether rows that are neighbours in the file have like residuals."""

import math
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Self

import numpy as np
from scipy.special import ndtr

from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.model.residuals import residual_statistics
from betahat.numerics.arrays import Vector
from betahat.numerics.matrix import Tile
from betahat.numerics.projection import stays_sparse
from betahat.results.checks.check import ALARM_LEVEL, Check, Remedy

MATERIAL = 0.1
# A response that moves against its main direction in fewer of its steps than this is sorted.
_SORTED = 0.05


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A run of rows. `first` and `last` are its end rows: the orthonormal q, and then y."""

    distances: float
    """The sum of squared distances between neighbouring q."""
    rises: int
    falls: int
    first: Vector
    last: Vector

    @classmethod
    def of(cls, rows: FittedRows) -> Self:
        tiles = rows.matrix.weighted_tiles(rows.solution.shift)
        return reduce(cls.merge, (cls._of_tile(rows, tile) for tile in tiles))

    @classmethod
    def _of_tile(cls, rows: FittedRows, tile: Tile) -> Self:
        solution, y = rows.solution, rows.response[tile.rows]
        later = [columns.rows(slice(1, None)) for columns in tile.sparse]
        earlier = [columns.rows(slice(-1)) for columns in tile.sparse]
        earlier = [replace(s, values=s.scaled(np.full(len(y) - 1, -1.0))) for s in earlier]
        steps = replace(tile, dense=np.diff(tile.dense), sparse=[*later, *earlier])
        if stays_sparse(rows.matrix, solution):
            distances = steps.quadratic(solution.inverse).sum()
        else:
            q = steps.times(solution.root.T).ravel()
            distances = np.dot(q, q)
        ends = np.array([0, len(y) - 1])
        first, last = np.vstack([tile.take(ends).times(solution.root.T), y[ends]]).T
        moves = np.diff(y)
        return cls(float(distances), int((moves > 0).sum()), int((moves < 0).sum()), first, last)

    def merge(self, other: Self) -> Self:
        step = other.first - self.last
        return type(self)(
            self.distances + other.distances + float(step[:-1] @ step[:-1]),
            self.rises + other.rises + int(step[-1] > 0),
            self.falls + other.falls + int(step[-1] < 0),
            self.first,
            other.last,
        )


def check_autocorrelation(model: Model, sums: Neighbours) -> Check:
    """Durbin and Watson's statistic against its exact mean, which small groups move far from 2."""
    n, df = model.solution.nobs, model.solution.df_resid
    statistic = residual_statistics(model).durbin_watson
    expected = (2 * (n - 1) - sums.distances) / df
    correlation = min(max((expected - statistic) / 2, -1.0), 1.0)
    p_value = float(2 * ndtr(-abs(correlation) * math.sqrt(df + 2)))
    is_sorted = min(sums.rises, sums.falls) < _SORTED * (sums.rises + sums.falls)
    result = partial(
        Check,
        statistic=statistic,
        p_value=p_value,
        effect=correlation,
        details={"expected": expected, "sorted_by_response": is_sorted},
    )
    if p_value >= ALARM_LEVEL:
        return result("ok", Text("checks.autocorrelation_ok"))
    if abs(correlation) < MATERIAL:
        return result("ok", Text("checks.autocorrelation_slight", correlation=correlation))
    found = Text("checks.autocorrelation_found", correlation=correlation)
    if model.covariance.kind == "HAC":
        return result("ok", Text("checks.autocorrelation_hac", found=found))
    if model.covariance.kind == "cluster":
        return result("ok", Text("checks.autocorrelation_clustered", found=found))
    advice = Text("checks.autocorrelation_advice")
    if is_sorted:
        return result("skipped", Text("checks.autocorrelation_sorted"), advice=advice)
    message = Text("checks.errors_wrong", found=found)
    return result("warning", message, advice=advice, remedy=Remedy({"vcov": "HAC"}))
