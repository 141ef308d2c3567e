"""How uncertain the groups' effects are, given the rows, the coefficients and the variances.

Over sigma², their covariance is N among Z2, and -G N between Z1 and Z2, for G = Psi K12.
"""

from collections.abc import Iterator

import numpy as np

from betahat.estimators.mixed.blocks import Operator, inverses, product, times, transposed
from betahat.estimators.mixed.likelihood import Deviance
from betahat.numerics.arrays import Indices, Matrix

_HELD_CELLS = 1 << 22


def within_groups(point: Deviance, grouping: int) -> Matrix:
    """Among the effects of each group."""
    count, k = point.likelihood.shapes[grouping]
    if grouping:
        return between_groups(point, (grouping, grouping), np.tile(np.arange(count), (2, 1)))
    factor = point.factors[0]
    scaled = product(point.likelihood.root, factor)
    inner = inverses(product(transposed(scaled), scaled) + np.eye(k)[..., None])[0]
    found = product(factor, product(inner, factor.T))
    for start, g, gn in _runs(point) if point.likelihood.others else ():
        for i, j in np.ndindex(k, k):
            found[i, j, start // k : (start + g.shape[0]) // k] += (g[i::k] * gn[j::k]).sum(axis=1)
    return found


def between_groups(point: Deviance, pair: tuple[int, int], numbers: Indices) -> Matrix:
    """Between the effects of each pair of groups, which `numbers` has as its columns."""
    if pair[0] > pair[1]:
        return between_groups(point, (pair[1], pair[0]), numbers[::-1]).swapaxes(0, 1)

    def places(grouping: int, groups: Indices) -> Indices:
        k, span = point.likelihood.shapes[grouping][1], point.likelihood.among_others[grouping]
        return groups * k + np.arange(k)[:, None] + int(span.start)

    rows, columns = np.broadcast_arrays(
        places(pair[0], numbers[0])[:, None], places(pair[1], numbers[1])
    )
    found = np.empty(rows.shape)
    if pair[0]:
        found[:] = point.n22[rows.flatten(), columns.flatten()].reshape(rows.shape)
    for start, _, gn in () if pair[0] else _runs(point):
        own = (rows >= start) & (rows < start + gn.shape[0])
        found[own] = -gn[rows[own] - start, columns[own]]
    return found


def _runs(point: Deviance) -> Iterator[tuple[int, Operator, Operator]]:
    """G and G N, some groups at a time, after the number of their first row."""
    (count, k), factor = point.likelihood.shapes[0], point.factors[0]
    g = times(factor @ factor.T, point.k12)
    step = k * (_HELD_CELLS // g.shape[1] if isinstance(point.n22, np.ndarray) else count)
    for start in range(0, count * k, step):
        yield start, (own := g[start : start + step]), own @ point.n22
