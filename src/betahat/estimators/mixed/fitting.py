"""A mixed model's fit: one pass for the sums, and then algebra on the groups alone."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from betahat.design.design import Design
from betahat.design.screening import Tally
from betahat.errors import DataError, FormulaError, OptionError
from betahat.estimators.mixed.blocks import product
from betahat.estimators.mixed.conditional import between_groups, within_groups
from betahat.estimators.mixed.effects import RandomEffects
from betahat.estimators.mixed.equations import (
    Crossed,
    GroupMoments,
    Groups,
    crossings_of,
    from_orthonormal,
    group_moments,
    likelihood_of,
)
from betahat.estimators.mixed.estimate import MixedEstimate
from betahat.estimators.mixed.groups import block_sums, groupings_of
from betahat.estimators.mixed.likelihood import Deviance, Likelihood
from betahat.estimators.mixed.optimum import curvatures, maximize, start_of, unidentified
from betahat.formula.functions import function_of
from betahat.messages import Text
from betahat.model.estimator import unavailable
from betahat.model.learning import lacking_margin
from betahat.model.notes import NothingToFitError, require_rows
from betahat.model.solving import solve_design
from betahat.numerics.arrays import EPSILON, Matrix, Vector
from betahat.numerics.solution import Solution
from betahat.passes.rows import Rows
from betahat.passes.threads import blas

# Of one grouping. Their variances and correlations grow with the square of it.
MOST_EFFECTS = 12


class MixedSums(NamedTuple):
    """All that a fit needs of the rows."""

    tally: Tally
    plain: Solution
    """The least-squares fit."""
    moments: list[GroupMoments]
    order: list[int]
    """The places among `moments` of the likelihood's groupings."""
    crossings: list[Crossed]
    likelihood: Likelihood

    @classmethod
    def of(cls, rows: Rows, design: Design, *, restricted: bool) -> Self:
        _check_recipe(design)
        groupings = groupings_of(design)
        work = partial(block_sums, rows.screen, design, groupings)
        tally, sums, tables = rows.reduce_blocks(work)
        require_rows(tally, design.recipe, 1)
        assert sums
        assert tables
        rows = rows.knowing(tally)
        plain = solve_design(rows, design, sums, tally)
        if not plain.rank:
            raise NothingToFitError(Text("fitting.all_zero"))
        if not plain.rss:
            raise DataError(Text("mixed.no_residuals", group=groupings[0].group.label))
        with blas.single_threaded():
            moments = [group_moments(each, tables[i,], plain) for i, each in enumerate(groupings)]
            order = sorted(range(len(moments)), key=lambda i: -len(moments[i].data))
            crossings = list(crossings_of(moments, tables))
            found = likelihood_of(moments, order, crossings, rows, design, plain)
        return cls(tally, plain, moments, order, crossings, replace(found, restricted=restricted))


def fit_mixed(rows: Rows, design: Design, *, restricted: bool) -> tuple[MixedEstimate, Tally]:
    sums = MixedSums.of(rows, design, restricted=restricted)
    tally, plain, moments, order, crossings, likelihood = sums
    with blas.single_threaded():
        start = start_of(likelihood)
        _require_identified(start, [moments[i].groups for i in order])
        best = maximize(start)
        linear, df = _solution(plain, best), best.likelihood.df
        # The solution's orthonormal columns are those of D, up to their signs.
        signs = np.sign(linear.root[linear.kept].diagonal() * plain.root[plain.kept].diagonal())
        effects = [
            _effects(best, order.index(i), each.groups, linear.rss, signs)
            for i, each in enumerate(moments)
        ]
        for n, each in enumerate(crossings):
            pair = order.index(each.pair[0]), order.index(each.pair[1])
            crossings[n] = replace(each, blocks=between_groups(best, pair, each.numbers))

    # In the coordinates of D, the determinant of X'V^-1 X and the residuals lack these factors.
    information = -2 * np.log(np.abs(plain.root[plain.kept].diagonal())).sum()
    deviance = (
        best.value + restricted * information + df * (1 + math.log(math.tau * plain.rss / df))
    )
    spherical = sum(
        np.square(best.scores[span, -1].reshape(-1, len(factor)) @ factor).sum()
        for span, factor in zip(best.likelihood.spans, best.factors, strict=True)
    )
    weight, totals = moments[0].totals[0], moments[0].totals[1:-1]
    fixed = np.square(plain.information_root @ linear.centered).sum()
    fixed -= (totals @ linear.centered) ** 2 / weight
    constant = best.triangle[:-1, :-1] @ (totals @ plain.root) * signs
    estimate = MixedEstimate(
        linear,
        effects,
        crossings,
        _sensitivities(best) * np.outer(signs, signs),
        _column_sizes(design, plain),
        constant if constant.any() else signs,
        df_sigma=df,
        log_likelihood=float(tally.log_weight - deviance) / 2,
        fixed_variance=max(float(fixed), 0.0) / (plain.nobs - 1) * bool(design.formula.terms),
        residual_squares=linear.rss * (1 - float(spherical)),
        noise=plain.rounding + 1e3 * EPSILON * plain.rss / math.sqrt(linear.rss),
    )
    return estimate, tally


def _check_recipe(design: Design) -> None:
    recipe, formula = design.recipe, design.formula
    design.layout  # noqa: B018  (refuses a design that is too wide before any memory is taken)
    if recipe.options.has_robust_errors:
        raise unavailable(recipe, Text("inference.sandwiches"), Text("inference.own_errors"))
    if any(function_of(part).learns for v in formula.grouping for part in v.expression.walk()):
        raise FormulaError(Text("mixed.usage"))
    for grouping in groupings_of(design):
        if len(grouping.names) > MOST_EFFECTS:
            values = {"group": grouping.group.label, "count": len(grouping.names)}
            raise FormulaError(Text("mixed.too_many_effects", limit=MOST_EFFECTS, **values))
        for term, own in zip(grouping.terms, grouping.designs, strict=True):
            scaled = {v.code for v in own.recipe.numerics if recipe.options.standardize}
            if lacking_margin(own.formula, scaled):
                raise OptionError(Text("mixed.cannot_standardize", term=term.text))


def _require_identified(start: Deviance, groups: Sequence[Groups]) -> None:
    if entries := [start.likelihood.entries[a] for a in sorted(unidentified(start))]:
        terms = {
            term.text: None
            for f, i, _ in entries
            for term, span in zip(groups[f].grouping.terms, groups[f].grouping.spans, strict=True)
            if span.start <= i < span.stop
        }
        raise DataError(Text("mixed.unidentified", terms=" + ".join(terms)))


def _solution(plain: Solution, best: Deviance) -> Solution:
    """Generalized least squares."""
    # The kept columns and y make a triangle, whose rows go where those columns' diagonal is.
    whitened = np.zeros(plain.triangle.r.shape)
    whitened[np.append(plain.kept, True)] = best.triangle @ from_orthonormal(plain)
    whitened = np.triu(whitened)
    return Solution.of(replace(plain.triangle, r=whitened), plain.alias_tolerance, plain.kept)


def _effects(
    best: Deviance, place: int, groups: Groups, rss: float, signs: Vector
) -> RandomEffects:
    factor, span = best.factors[place], best.likelihood.spans[place]
    psi = factor @ factor.T
    carried = product(
        psi, best.scores[span].reshape(-1, len(psi), len(signs) + 1).transpose(1, 2, 0)
    )
    uncertainty = within_groups(best, place)
    values = carried[:, -1] * math.sqrt(rss)
    own = groups.grouping, groups.factor, groups.shift, groups.basis
    return RandomEffects(*own, factor, values, uncertainty, carried[:, :-1] * signs[:, None])


def _sensitivities(best: Deviance) -> Matrix:
    """The relative change of the coefficients' covariance along independent errors of `theta`."""
    values, vectors = curvatures(best)
    errors = best.jacobian @ vectors[:, values > 1e-8] / np.sqrt(values[values > 1e-8])
    changes = best.changes[:, :-1, :-1]
    changes = changes - best.shares[:, None, None] * np.eye(changes.shape[1])
    return np.tensordot(errors, changes, (0, 0))


def _column_sizes(design: Design, plain: Solution) -> Vector:
    """One length for all the columns of a term."""
    sizes = plain.lengths.copy()
    for span in design.spans.values():
        sizes[span] = sizes[span].max(initial=0.0)
    return sizes
