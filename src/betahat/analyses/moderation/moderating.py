"""The test of an interaction, its simple slopes, and the Johnson-Neyman regions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.optimize import brentq

from betahat.analyses.compare.blocks import r_squared_change
from betahat.analyses.moderation.probing import (
    Moderator,
    own_coefficients,
    refuse_other_terms,
    require_estimable,
    require_slope,
)
from betahat.data.blocks import Kind
from betahat.design.columns import Coefficient
from betahat.formula import Term, Variable
from betahat.inference.estimates import Estimates, FTest, combinations, has_errors, term_rows, wald
from betahat.messages import Text
from betahat.model.estimator import unavailable
from betahat.model.fitted_rows import FittedRows
from betahat.model.fitting import fit_rows
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Vector
from betahat.passes.rows import Rows

_SCANNED = 1001


@dataclass(frozen=True)
class Region:
    """A stretch of the moderator's observed range, and the share of the rows that lie in it."""

    low: float
    high: float
    sign: int
    """Of the slope, or 0 where it is not significant."""
    share: float


@dataclass(frozen=True, eq=False)
class SimpleSlopes:
    """Of one column of the cause: a number, or one level against the reference."""

    column: int
    cause: Coefficient
    estimates: Estimates
    regions: Sequence[Region]
    """None for a moderator that has only levels."""


@dataclass(frozen=True, eq=False)
class ModeratedModel:
    """`models` are the controls, if there are any; then all but the interaction; then all.

    An instrumented interaction has only the last: the steps would not share their instruments.
    """

    models: Sequence[Model]
    tests: Sequence[FTest | None]
    cause: Variable
    moderator: Moderator
    slopes: Sequence[SimpleSlopes]

    @property
    def model(self) -> Model:
        return self.models[-1]

    @property
    def test(self) -> FTest:
        assert self.tests[-1] is not None
        return self.tests[-1]

    @property
    def r_squared_change(self) -> float:
        return r_squared_change(*self.models[-2:]) if len(self.models) > 1 else math.nan


def moderated(
    rows: Rows, cause: Variable, moderator: Variable, at: Sequence[float | str]
) -> ModeratedModel:
    terms, ties, product = rows.recipe.formula.terms, rows.recipe.ties, Term((cause, moderator))
    refuse_other_terms(terms, cause, [Term((cause,)), product], ties)
    model = fit_rows(rows)
    if not has_errors(model):
        raise unavailable(rows.recipe, Text("moderation.what"), Text("moderation.instead"))
    require_slope(model, cause)
    require_estimable(model, term_rows(model, product), product.text)
    own = set(ties.behind(cause, moderator))
    controls = [t for t in terms if own.isdisjoint(ties.behind(*t.variables))]
    is_instrumented = product in model.formula.instrumented
    steps = [] if is_instrumented else [controls, [t for t in terms if t != product]]
    smaller = (rows.with_recipe(rows.recipe.keeping(step)) for step in steps if step)
    models = [*map(fit_rows, smaller), model]
    probed = Moderator.of(model, moderator, at)
    slopes = [
        SimpleSlopes(i, c, combinations(model, probed.slopes(cause, i)), _regions(probed, cause, i))
        for i, c in enumerate(own_coefficients(model, cause))
    ]
    tests = [None, *(_added_test(*pair) for pair in pairwise(models))]
    if is_instrumented:
        tests = [wald(model, term_rows(model, product))]
    return ModeratedModel(models, tests, cause, probed, slopes)


def _added_test(before: Model, after: Model) -> FTest:
    added = term_rows(after, *({*after.formula.terms} - {*before.formula.terms}))
    return wald(after, added[added @ after.linear.kept > 0])


def _regions(moderator: Moderator, cause: Variable, column: int) -> list[Region]:
    """Johnson and Neyman's: the slope's interval ends at zero on each boundary.

    The boundaries are searched for, not solved for, so the moderator may enter through a function.
    """
    model, name = moderator.grid.model, moderator.setting.source
    if not isinstance(name, str) or moderator.setting.is_discrete:
        return []
    if moderator.grid.ties.columns[name].kind is not Kind.NUMBER:
        return []

    def slopes(values: Vector) -> Estimates:
        return combinations(model, moderator.slopes(cause, column, values))

    def limit(side: str, value: float) -> float:
        return float(getattr(slopes(np.array([value])), side)[0])

    ends = moderator.grid.summary(name)[0]
    values = np.linspace(ends.low, ends.high, _SCANNED)
    scanned, precision = slopes(values), 1e-14 * (ends.high - ends.low)
    if np.isnan(scanned.conf_low).any():
        return []
    boundaries = sorted(
        brentq(partial(limit, side), values[i], values[i + 1], xtol=precision)
        for side in ("conf_low", "conf_high")
        for i in np.flatnonzero(np.diff(getattr(scanned, side) > 0))
    )
    edges = np.array([ends.low, *boundaries, ends.high])
    middles = slopes((edges[1:] + edges[:-1]) / 2)
    signs = (middles.conf_low > 0).astype(int) - (middles.conf_high < 0)
    shares = moderator.grid.reduce(partial(_counts, name, boundaries)) / model.nobs
    parts = zip(edges.tolist(), edges[1:].tolist(), signs.tolist(), shares.tolist(), strict=False)
    return [Region(*part) for part in parts]


def _counts(column: str, boundaries: Sequence[float], rows: FittedRows) -> Indices:
    places = np.searchsorted(boundaries, rows.frame.numbers(column))
    return np.bincount(places, minlength=len(boundaries) + 1)
