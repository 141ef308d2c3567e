"""Whether rows that are neighbours in time, or else in the file, have correlated residuals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Self

import numpy as np
from scipy.special import ndtr

from betahat.errors import Note
from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.model.residuals import chronological, residual_statistics, rows_in_time
from betahat.numerics.arrays import Vector
from betahat.numerics.matrix import Tile
from betahat.numerics.projection import stays_sparse
from betahat.results.checks.check import (
    ALARM_LEVEL,
    RESIDUAL_SUMS,
    Check,
    Diagnostic,
    Remedy,
    RowSums,
    joined,
    passed,
)

# The correlation of neighbours from which the check warns, and from which the summary has a note.
MATERIAL, _NOTED = 0.1, 0.25
# A response that moves against its main direction in fewer of its steps than this is sorted.
_SORTED = 0.05


@dataclass(frozen=True)
class _Order:
    """How often the response rises and falls from one row to the next, in a run of rows."""

    rises: int
    falls: int
    first: float
    last: float

    @classmethod
    def of(cls, rows: FittedRows) -> Self:
        y = rows.response
        rises, falls = np.count_nonzero(y[1:] > y[:-1]), np.count_nonzero(y[1:] < y[:-1])
        return cls(int(rises), int(falls), y[0], y[-1])

    def merge(self, other: Self) -> Self:
        rises = self.rises + other.rises + int(other.first > self.last)
        falls = self.falls + other.falls + int(other.first < self.last)
        return type(self)(rises, falls, self.first, other.last)


@dataclass(frozen=True, eq=False)
class _Distances:
    """The sum of squared distances between the orthonormal rows q of neighbours, and the end q."""

    total: float
    first: Vector
    last: Vector

    @classmethod
    def of(cls, rows: FittedRows) -> Self:
        tiles = rows.regressors.weighted_tiles(rows.estimate.linear.shift)
        return reduce(cls.merge, (cls._of_tile(rows, tile) for tile in tiles))

    @classmethod
    def _of_tile(cls, rows: FittedRows, tile: Tile) -> Self:
        linear, last = rows.estimate.linear, tile.dense.shape[1] - 1
        later = [columns.rows(slice(1, None)) for columns in tile.sparse]
        earlier = [columns.rows(slice(-1)) for columns in tile.sparse]
        earlier = [replace(s, values=s.scaled(np.full(last, -1.0))) for s in earlier]
        steps = replace(tile, dense=np.diff(tile.dense), sparse=[*later, *earlier])
        if stays_sparse(rows.regressors, linear):
            total = steps.quadratic(linear.inverse).sum()
        else:
            q = steps.times(linear.root.T).ravel()
            total = np.dot(q, q)
        return cls(float(total), *tile.take(np.array([0, last])).times(linear.root.T).T)

    def merge(self, other: Self) -> Self:
        step = other.first - self.last
        return type(self)(self.total + other.total + float(step @ step), self.first, other.last)


RESPONSE_ORDER = RowSums("response_order", _Order.of)
_DISTANCES = RowSums("neighbour_distances", _Distances.of)


def check_autocorrelation(model: Model) -> Check:
    """Durbin and Watson's statistic against its exact mean, which small groups move far from 2."""
    if rows_in_time(model) is None:
        return Check("skipped", Text("checks.autocorrelation_shared", column=model.options.time))
    return _judged(model, _DISTANCES.of(chronological(model)).total)


AUTOCORRELATION = Diagnostic(
    "autocorrelation", check_autocorrelation, (RESIDUAL_SUMS, RESPONSE_ORDER, _DISTANCES)
)


def autocorrelation_notes(model: Model) -> Iterator[Note]:
    """The distances lie between 0 and 4 for each column, which mostly settles it without them."""

    def direction(check: Check) -> float:
        return math.copysign(check.warns and abs(check.effect) >= _NOTED, check.effect)

    if rows_in_time(model) is None:
        return
    low, high = (direction(_judged(model, total)) for total in (0, 4 * model.linear.rank))
    if low if low == high else direction(check_autocorrelation(model)):
        statistic = residual_statistics(model).durbin_watson
        found = Text("checks.autocorrelation_noted", statistic=statistic, order=_order(model))
        yield Note("autocorrelation", joined(found, Text("checks.autocorrelation_advice")))


def _order(model: Model) -> Text:
    time = model.options.time
    return Text("checks.in_time_order", column=time) if time else Text("checks.in_file_order")


def _judged(model: Model, distances: float) -> Check:
    n, df, order = model.nobs, model.estimate.df_resid, RESPONSE_ORDER.of(chronological(model))
    statistic = residual_statistics(model).durbin_watson
    expected = (2 * (n - 1) - distances) / df
    correlation = min(max((expected - statistic) / 2, -1.0), 1.0)
    p_value = float(2 * ndtr(-abs(correlation) * math.sqrt(df + 2)))
    is_sorted = bool(min(order.rises, order.falls) < _SORTED * (order.rises + order.falls))
    result = partial(
        Check,
        statistic=statistic,
        p_value=p_value,
        effect=correlation,
        details={"expected": expected, "sorted_by_response": is_sorted},
    )
    if any(note.code == "frequency" for note in model.notes):
        return result("skipped", Text("cells.copies_are_neighbours"))
    if p_value >= ALARM_LEVEL:
        return result("ok", passed(Text("checks.autocorrelation_ok", order=_order(model)), p_value))
    said = {"correlation": correlation, "order": _order(model)}
    if abs(correlation) < MATERIAL:
        return result("ok", Text("checks.autocorrelation_slight", **said))
    found = Text("checks.autocorrelation_found", **said)
    if model.covariance.kind == "HAC":
        return result("ok", Text("checks.autocorrelation_hac", found=found))
    if model.covariance.kind == "cluster":
        return result("ok", Text("checks.autocorrelation_clustered", found=found))
    advice = Text("checks.autocorrelation_advice")
    if is_sorted and not model.options.time:
        return result("skipped", Text("checks.autocorrelation_sorted"), advice=advice)
    message = Text("checks.errors_wrong", found=found)
    return result("warning", message, advice=advice, remedy=Remedy({"vcov": "HAC"}))
