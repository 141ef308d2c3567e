"""The computations of the functions that derive a column from a survey's items."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from betahat.data.blocks import Codes
from betahat.formula.expressions import literal
from betahat.numerics.arrays import Vector


def item_mean(*items: Vector, at_least: float | None = None) -> Vector:
    total, answered = _totals(items, at_least or len(items) / 2)
    return total / answered


def item_sum(*items: Vector, at_least: float | None = None) -> Vector:
    """Prorated: a skipped item counts as the mean of the answered ones."""
    total, answered = _totals(items, at_least or len(items))
    return np.where(answered == len(items), total, total * len(items) / answered)


def _totals(items: Sequence[Vector], at_least: float) -> tuple[Vector, Vector]:
    """The sum of each row's answers, and their number: NaN where they are too few."""
    total = sum(np.where(np.isnan(item), 0, item) for item in items)
    answered = sum(~np.isnan(item) for item in items)
    return np.asarray(total), np.where(answered >= at_least, answered, np.nan)


def reverse(x: Vector, low: float, high: float) -> Vector:
    return np.where((low <= x) & (x <= high), low + high - x, np.nan)


def band_labels(breaks: Sequence[float], labels: Sequence[str] = ()) -> tuple[str, ...]:
    ends = [*map(literal, breaks)]
    inner = (f"{low}-<{high}" for low, high in pairwise(ends))
    return tuple(labels) or (f"<{ends[0]}", *inner, f"{ends[-1]}+")


def cut(x: Vector, breaks: Sequence[float], labels: Sequence[str] = ()) -> Codes:
    """A band holds its lower end, which is taken in the column's precision as in a comparison."""
    bands = np.searchsorted(np.array(breaks, np.result_type(x, 0.0)), x, "right")
    return Codes(np.where(np.isnan(x), -1, bands), band_labels(breaks, labels))


def are_bands(breaks: Sequence[float] = (), labels: Sequence[str] = ()) -> bool:
    has_labels = len({*labels} - {""}) == len(labels) == len(breaks) + 1
    return 0 < len(breaks) == len({*breaks}) and (has_labels or not labels)
