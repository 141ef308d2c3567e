"""The wild cluster bootstrap of t, with the null imposed (Cameron, Gelbach and Miller 2008).

A resample multiplies each cluster's restricted residuals by a random v. Its estimate is linear in v
and its variance quadratic, so one pass over the rows serves all resamples and all null values
(Roodman, Nielsen, MacKinnon and Webb 2019).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from betahat import progress
from betahat.design.cell_table import CellTable, cells_in
from betahat.design.design import Design
from betahat.design.factors import Factor, Numbered, term_cells
from betahat.design.frame import Frame
from betahat.errors import OptionError
from betahat.formula import Call, Term, Variable
from betahat.formula.functions import unwrapped
from betahat.inference.estimates import coefficients
from betahat.messages import Text, some
from betahat.model.clusters import cluster_meat
from betahat.model.fitted_rows import FittedRows
from betahat.model.fitting import fit_rows
from betahat.model.model import Model
from betahat.model.sandwich import orthonormal_rows
from betahat.numerics.arrays import Matrix, Vector

MOST_CLUSTERS = 500
# Below this many clusters, signs alone make too few different resamples (Webb 2023).
_FEWEST_FOR_SIGNS = 12
_WEBB = np.sqrt([0.5, 1.0, 1.5] * 2) * np.repeat([-1, 1], 3)
_MOST_DUMMIES, _MOST_NUMBERS = 2000, 10**8


@dataclass(frozen=True, eq=False)
class WildBootstrap:
    places: list[int]
    """Of the coefficients."""
    p_value: Vector
    conf_low: Vector
    conf_high: Vector
    cluster: str
    """The column whose clusters were resampled: of several, that with the fewest."""
    multipliers: str
    resamples: int
    is_complete: bool
    """Whether every possible resample was taken once."""


def wild_bootstrap(model: Model, terms: Sequence[str], resamples: int, seed: int) -> WildBootstrap:
    covariance = model.covariance
    if (size := covariance.clusters) is None or not model.options.clusters:
        raise OptionError(Text("clustering.needs_clusters"), "cluster")
    if size > MOST_CLUSTERS:
        raise OptionError(Text("clustering.many_clusters", count=size, most=MOST_CLUSTERS))
    way = list(covariance.cluster_counts or [size]).index(size)
    cluster, places = model.options.clusters[way], _chosen(model, terms)
    full = _with_crossing_effects_as_terms(model, cluster)
    own = [full.design.names.index(model.design.names[place]) for place in places]
    directions = full.linear.unshifted_root[own]
    lengths = np.linalg.norm(directions, axis=1)
    directions = directions / lengths[:, None]
    cells = min(math.prod(covariance.cluster_counts or [size]), model.nobs)
    if cells * max(full.linear.rank * (len(own) + 1), 2 * size) > _MOST_NUMBERS:
        raise OptionError(Text("clustering.too_large"))
    ways, sums = full.reduce(partial(_cluster_sums, directions)).pooled()
    scores, *informations = sums.reshape(len(own) + 1, -1, sums.shape[1])

    multipliers = _WEBB if size < _FEWEST_FOR_SIGNS else np.array([-1.0, 1.0])
    if is_complete := len(multipliers) ** size <= resamples:
        draws = np.array([*product(multipliers, repeat=size)])
    else:
        draws = np.random.default_rng(seed).choice(multipliers, (resamples, size))
    draws = np.vstack([np.ones(size), draws])

    found, estimates = [], coefficients(model).estimate[places]
    parts = zip(estimates, lengths, directions, informations, strict=True)
    for done, (estimate, length, direction, information) in enumerate(parts):
        progress.report(Text("clustering.resampling"), done / len(places))
        p_value, error = _test(ways, way, direction, scores, information, draws, is_complete)
        ends = (_end(p_value, side * error, 1 - model.options.level) for side in (1, -1))
        found.append([p_value(estimate / length), *(estimate - end * length for end in ends)])
    name = "webb" if multipliers is _WEBB else "rademacher"
    p, low, high = np.array(found).T
    return WildBootstrap(places, p, low, high, cluster, name, len(draws) - 1, is_complete)


def _chosen(model: Model, terms: Sequence[str]) -> list[int]:
    """By default, all but the intercept. One without a clustered error has no t to resample."""
    design = model.design
    names = [
        {c.name, *((c.term.label, c.term.text) if c.term else ())} for c in design.coefficients
    ]
    for term in terms:
        if not any(term in own for own in names):
            raise OptionError(Text("plots.unknown_term", name=term, terms=some(design.names, 30)))
    first = design.formula.intercept and design.width > 1
    wanted = [j for j, own in enumerate(names) if (own & {*terms} if terms else j >= first)]
    if not (places := [j for j in wanted if coefficients(model).std_error[j] > 0]):
        raise OptionError(Text("clustering.nothing_to_resample"))
    return places


def _cluster_sums(directions: Matrix, rows: FittedRows) -> CellTable:
    """Within each combination of clusters: the sum of q e, then of q q'a for each direction a."""
    cells, codes, count = cells_in([rows.frame[c] for c in rows.design.recipe.options.clusters])
    linear, start = rows.estimate.linear, 0
    sums = np.zeros((count, len(directions) + 1, linear.rank))
    for q, residuals in orthonormal_rows(rows.working, linear):
        own = codes[start : (start := start + len(residuals))]
        order, factors = own.argsort(kind="stable"), np.vstack([residuals, directions @ q])
        for members in np.split(order, np.flatnonzero(np.diff(own[order])) + 1):
            sums[own[members[0]]] += factors[:, members] @ q[:, members].T
    return CellTable([(cells, sums.reshape(count, -1).T)])


def _test(
    ways: Sequence[Numbered],
    way: int,
    direction: Vector,
    scores: Matrix,
    information: Matrix,
    draws: Matrix,
    is_complete: bool,
) -> tuple[Callable[[float], float], float]:
    """The p-value at each distance d of the estimate from its null value, and a typical distance.

    Under that null the clusters' scores are `scores` + d `information`. The first draw is the data.
    """
    clusters, effects, left = ways[way][1], [], []
    for part in (scores, information):
        totals = np.array([np.bincount(clusters, row) for row in part])
        effects.append(draws @ (direction @ totals))
        # What each cluster's v adds to each combination's score, once the resample is refitted.
        left.append(-totals.T @ information)
        left[-1][clusters, np.arange(len(clusters))] += direction @ part
    (a, b), (_, c) = (
        np.hsplit(half, 2) for half in np.vsplit(cluster_meat(ways, np.vstack(left)), 2)
    )
    constant, linear, square = (np.vecdot(draws @ form, draws) for form in (a, 2 * b, c))

    def p_value(d: float) -> float:
        variances = constant + d * (linear + d * square)
        # Clustering in several ways can give a resample a negative variance, and then no t.
        squares = (effects[0] + d * effects[1]) ** 2 / np.where(variances > 0, variances, np.nan)
        # The data count as one of the resamples, unless they are among them for certain.
        counted = squares[is_complete:][~np.isnan(squares[is_complete:])]
        return float(np.mean(counted >= squares[0] * (1 - 1e-9))) if squares[0] >= 0 else math.nan

    return p_value, math.sqrt(abs(constant[0]))


def _end(p_value: Callable[[float], float], step: float, alpha: float) -> float:
    """The distance at which the test starts to reject, on the side of `step`."""
    if math.isnan(p_value(step)):
        return math.nan
    inside, outside = 0.0, step
    while p_value(outside) > alpha + 1e-12:
        inside, outside = outside, 2 * outside
        if outside / step > 1e4:
            return math.inf * step
    for _ in range(40):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if p_value(middle) > alpha + 1e-12 else (inside, middle)
    return outside


def _with_crossing_effects_as_terms(model: Model, cluster: str) -> Model:
    """The same fit. A resample must estimate anew each effect that spans several clusters."""
    formula, rows = model.formula, model.training_rows
    levels = {}
    for term in formula.absorbed:
        ways, _ = rows.reduce(partial(_levels_by_cluster, model.design, cluster, term)).pooled()
        own, cells = Factor.of(ways[1:])
        if len(own) < len(cells):
            levels[term] = math.prod(map(len, own.columns))
    if not levels:
        return model
    if sum(levels.values()) > _MOST_DUMMIES:
        names = [term.joined for term in levels]
        raise OptionError(
            Text("clustering.crossing_effects", terms=names, cluster=cluster, most=_MOST_DUMMIES)
        )
    nested = tuple(term for term in formula.absorbed if term not in levels)
    dummies = [Term(tuple(map(_as_factor, term.variables))) for term in levels]
    terms = tuple(dict.fromkeys([*formula.exogenous, *dummies, *formula.instrumented]))
    written = replace(formula, terms=terms, absorbed=nested, intercept=not nested)
    used = np.zeros(model.tally.read, dtype=bool)
    used[rows.positions()] = True
    return fit_rows(rows.with_recipe(replace(rows.recipe, formula=written)).within(used))


def _as_factor(variable: Variable) -> Variable:
    return replace(variable, expression=Call("C", (unwrapped(variable.expression),), (0, 0)))


def _levels_by_cluster(design: Design, cluster: str, term: Term, frame: Frame) -> Any:
    if not frame.size:
        return None
    cells, _, count = cells_in([frame[cluster], *term_cells(design, frame, term)])
    return CellTable([(cells, np.zeros((1, count)))])
