"""The variances of highest likelihood, by Newton's method on their triangular root."""

from contextlib import suppress

import numpy as np

from betahat.estimators.mixed.likelihood import Deviance, Likelihood, deviance_at
from betahat.messages import Text
from betahat.model.notes import NoMaximumError
from betahat.numerics.arrays import Matrix, Vector

MOST_STEPS = 200
# Where a step promises less than this, the deviance's rounding cannot judge it.
_CLOSE = 1e-6
# A variance below this share of that of a group's mean residual is 0.
_NO_VARIANCE = 1e-9
# Further maxima are sought below this curvature, which is about that of ten well-measured groups,
# unless the number of effects times that of their variances and correlations is above the limit.
_FLAT, _MOST_FOR_RESTARTS = 20.0, 1500


def start_of(likelihood: Likelihood) -> Deviance:
    """Each effect varies as much as a residual does."""
    return Deviance(likelihood, likelihood.on_diagonal.astype(float))


def unidentified(point: Deviance) -> set[int]:
    """The entries of which a mixture changes nothing that the rows could show."""
    likelihood, traces = point.likelihood, point.traces(restricted=True)
    df = likelihood.nobs - len(likelihood.within) + 1
    information = point.information(restricted=True) - np.outer(traces, traces) / df
    sizes = np.sqrt(np.abs(point.information(restricted=False).diagonal())) + 1e-100
    values, vectors = np.linalg.eigh(information / np.outer(sizes, sizes))
    return set(np.nonzero(np.abs(vectors[:, values < 1e-9]) > 1e-3)[0].tolist())


def maximize(start: Deviance, enough: float = 1e-14) -> Deviance:
    """Few groups of very unequal sizes can give a second maximum, where their variances are 0.

    The last step is one that gains less than `enough`.
    """
    best, likelihood = _ascend(_rescaled(start), enough), start.likelihood
    for grouping in range(len(likelihood.shapes)):
        others = np.array([f != grouping for f, _, _ in likelihood.entries])
        without = deviance_at(likelihood, best.theta * others)
        if without and without.value < best.value - _CLOSE:
            best = _ascend(without, enough)
    for theta in [*_from_within(best), *_other_starts(best)]:
        with suppress(NoMaximumError):
            other = deviance_at(likelihood, theta)
            if other and (other := _ascend(other, 1e-5)).value < best.value - _CLOSE:
                best = _ascend(other, enough)
    return best


def _from_within(best: Deviance) -> list[Vector]:
    """Where slopes within groups differ from those between them, each kind can have a maximum.

    Huge variances give the slopes within. This is where they shrink to, unless that is at `best`.
    """
    likelihood = best.likelihood
    if (far := deviance_at(likelihood, np.where(likelihood.on_diagonal, 1000.0, 0.0))) is None:
        return []
    far = _rescaled(far)
    is_new = far.value < best.value or (far.theta > 2 * _units(best)).any()
    return [far.theta] * bool(is_new)


def _other_starts(best: Deviance) -> list[Vector]:
    """Where few groups have several effects, each way of sharing out variance can be a maximum.

    So all effects start large, then each does in turn, and last the correlations change sign.
    """
    likelihood, theta = best.likelihood, best.theta
    is_small = likelihood.spans[-1].stop * len(theta) <= _MOST_FOR_RESTARTS
    if not is_small or len(theta) == 1 or curvatures(best)[0][0] > _FLAT:
        return []
    own = likelihood.on_diagonal
    size = max(float(np.linalg.norm(theta)), 1.0)
    starts = [np.where(own, 3 * size, 0.0), *(size * np.eye(len(theta))[own] + own / 10)]
    return [*starts, np.where(own, theta, -theta)] if theta[~own].any() else starts


def _ascend(point: Deviance, enough: float) -> Deviance:
    previous = np.inf
    for _ in range(MOST_STEPS):
        values, vectors = curvatures(point)
        slopes = point.gradient @ vectors
        steps = -slopes / np.maximum(np.abs(values), 1e-10)
        gain, is_saddle = float(-slopes @ steps), values[0] < -1e-6
        if is_saddle:
            steps[0] += np.copysign(0.5, steps[0])
        elif gain < 1e-20 or previous / 2 <= gain < _CLOSE / 1000:
            return _onto_boundary(point)
        is_close = gain < _CLOSE and not is_saddle
        moved = _downhill(point, vectors @ steps, _CLOSE * is_close)
        if moved is None:
            if gain < _CLOSE:
                return _onto_boundary(point)
            break
        if gain < enough and not is_saddle:
            return _onto_boundary(moved)
        point, previous = moved, gain
    raise NoMaximumError(Text("mixed.not_converged"))


def curvatures(point: Deviance) -> tuple[Vector, Matrix]:
    """The Hessian's eigenvalues and vectors, with each row of the root in units of its length."""
    units = _units(point)
    values, vectors = np.linalg.eigh(point.hessian * np.outer(units, units))
    return values, vectors * units[:, None]


def _units(point: Deviance) -> Vector:
    likelihood = point.likelihood
    lengths = [np.linalg.norm(point.factors[f][i]) for f, i, _ in likelihood.entries]
    return np.hypot(lengths, [_noise(likelihood, f) for f, _, _ in likelihood.entries])


def _noise(likelihood: Likelihood, grouping: int) -> float:
    """The standard deviation of a typical group's mean residual, over sigma."""
    return float(np.sqrt(likelihood.shapes[grouping][0] / likelihood.nobs))


def _rescaled(point: Deviance) -> Deviance:
    """Fellner and Schall's updates, which find each variance's magnitude in a step or two."""
    likelihood = point.likelihood
    own = np.flatnonzero(likelihood.on_diagonal).tolist()
    least = [_noise(likelihood, likelihood.entries[a][0]) / 2 for a in own]
    for _ in range(12):
        traces = np.maximum(point.traces(restricted=likelihood.restricted)[own], 1e-100)
        theta = point.theta.copy()
        theta[own] = np.maximum(
            theta[own] * np.sqrt(likelihood.df * point.shares[own] / traces), least
        )
        moved = deviance_at(likelihood, theta)
        if moved is None or moved.value >= point.value:
            break
        point, ratios = moved, point.theta[own] / theta[own]
        if 0.74 < ratios.min() <= ratios.max() < 1.35:
            break
    return point


def _downhill(point: Deviance, step: Vector, slack: float) -> Deviance | None:
    for halvings in range(40):
        moved = deviance_at(point.likelihood, point.theta + step / 2**halvings)
        if moved and moved.value < point.value + slack:
            return moved
    return None


def _onto_boundary(point: Deviance) -> Deviance:
    """Newton's steps come ever closer to a variance of 0, and this sets it to 0."""
    likelihood = point.likelihood
    noise = np.array([_noise(likelihood, f) for f, _, _ in likelihood.entries])
    is_zero = point.theta**2 < _NO_VARIANCE * noise**2
    return Deviance(likelihood, np.where(is_zero, 0.0, point.theta)) if is_zero.any() else point
