"""Total, direct and indirect effects. An indirect one is the product of the slopes on its way."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from betahat.analyses.mediation.bootstrap import EquationColumns
from betahat.analyses.mediation.paths import PathModel, equation
from betahat.analyses.moderation.probing import (
    Moderator,
    own_coefficients,
    require_estimable,
    require_slope,
)
from betahat.design.columns import Coefficient
from betahat.errors import DataError, Note, OptionError
from betahat.formula import Formula, Term, Variable
from betahat.inference.estimates import combinations, term_rows
from betahat.inference.grid import Grid
from betahat.messages import Text
from betahat.model.fitting import fit_rows
from betahat.model.model import Model
from betahat.numerics.arrays import Matrix, Vector
from betahat.passes.rows import Rows

# A path that rests on one row or cluster is lost in 37% of the resamples, and on either of two in
# 14%. In the first case every other resample has that row's error, so the interval leaves it out.
_MOST_LOST = 0.25


@dataclass(frozen=True)
class Effect:
    """`kind` is `total`, `direct`, `indirect`, `total_indirect` or `index`."""

    kind: str
    cause: Coefficient
    route: tuple[Variable, ...]
    estimate: float
    std_error: float
    conf_low: float
    conf_high: float
    standardized: float
    statistic: float = math.nan
    """t for a total or direct effect, and Sobel's z for an indirect one."""
    p_value: float = math.nan
    at: int | None = None
    """Which value of the moderator it holds at; for an index, which of the moderator's columns."""

    @property
    def is_significant(self) -> bool:
        return self.conf_low > 0 or self.conf_high < 0


@dataclass(frozen=True, eq=False)
class MediatedModel:
    paths: PathModel
    models: dict[Variable, Model]
    """By their responses: the mediators, then the outcome."""
    total: Model | None
    """The outcome without the mediators. Under a moderator there is no one total effect."""
    moderator: Moderator | None
    effects: Sequence[Effect]
    resamples: int
    seed: int
    notes: Sequence[Note]

    @property
    def model(self) -> Model:
        return self.models[self.paths.outcome]

    @property
    def causes(self) -> Sequence[Coefficient]:
        """The cause itself, or each of its levels against the reference."""
        return own_coefficients(self.model, self.paths.cause)

    @property
    def all_models(self) -> list[Model]:
        return [*self.models.values(), *filter(None, [self.total])]


def mediated(
    rows: Rows,
    formula: Formula,
    paths: PathModel,
    at: Sequence[float | str],
    resamples: int,
    seed: int,
) -> MediatedModel:
    """`formula` is the outcome's as the user gave it; `rows` are complete for every variable."""
    recipe = rows.recipe
    if factors := [m.text for m in paths.mediators if m in recipe.factors]:
        raise OptionError(Text("mediation.mediator_is_factor", name=factors[0]), "mediator")

    def fitted(own: Formula) -> Model:
        return fit_rows(rows.with_recipe(replace(recipe, formula=own, complete=recipe.required)))

    equations = paths.equations(formula)
    outcome = fitted(equations[-1])
    for variable in (paths.cause, *paths.mediators):
        require_slope(outcome, variable)
    models = {each.response: fitted(each) for each in equations[:-1]} | {paths.outcome: outcome}
    total, moderator = None, None
    if paths.moderator:
        probed = models[paths.mediators[0] if paths.moderated == "a" else paths.outcome]
        moderator = Moderator.of(probed, paths.moderator, at)
    else:
        terms = [Term((paths.cause,)), *paths.covariates(formula)]
        total = fitted(equation(formula, paths.outcome, terms))
    found = MediatedModel(paths, models, total, moderator, (), resamples, seed, ())
    bootstrap = _Bootstrap(found)
    effects = [effect for pair in enumerate(found.causes) for effect in bootstrap.effects(*pair)]
    notes = [*bootstrap.notes(), *(moderator.notes() if moderator else ())]
    return replace(found, effects=effects, notes=notes)


class _Bootstrap:
    def __init__(self, found: MediatedModel) -> None:
        self.found, self.paths = found, found.paths
        models = list(found.models.values())
        terms = [Term((v,)) for v in (self.paths.cause, *self.paths.mediators)]
        terms += self.paths.products
        for model in models:
            for term in (term for term in terms if term in model.formula.terms):
                require_estimable(model, term_rows(model, term), term.text)
        wanted = [term_rows(model, *terms).argmax(axis=1) for model in models]
        self.sample = EquationColumns.of(models)
        slopes = self.sample.resampled(models, wanted, found.resamples, found.seed)
        self.usable = ~np.isnan(np.hstack(slopes)).any(axis=1)
        if (lost := int((~self.usable).sum())) > _MOST_LOST * found.resamples:
            raise DataError(Text("mediation.mostly_lost", count=lost, total=found.resamples))
        self.wanted = dict(zip(found.models, wanted, strict=True))
        self.slopes = {v: own[self.usable] for v, own in zip(found.models, slopes, strict=True)}

    def notes(self) -> Iterator[Note]:
        if lost := int((~self.usable).sum()):
            yield Note(
                "resamples_lost", Text("mediation.lost", count=lost, total=self.found.resamples)
            )
        for mediator in self.paths.mediators:
            if self.sample.is_two_valued(mediator.label):
                text = Text("mediation.two_valued", name=mediator.label)
                yield Note("two_valued_mediator", text, (mediator.label,))

    def effects(self, column: int, cause: Coefficient) -> Iterator[Effect]:
        found, paths = self.found, self.paths
        for kind, model in (("total", found.total), ("direct", found.model)):
            if model is not None:
                own = combinations(model, term_rows(model, Term((paths.cause,)))[[column]])
                b, error, t, p, low, high = (float(v[0]) for v in own.columns().values())
                yield Effect(kind, cause, (), b, error, low, high, self._beta(b, cause), t, p)
        draws, estimates = [], []
        for route in paths.routes():
            for kind in ("indirect", "index") if found.moderator else ("indirect",):
                estimate, z, resampled = self._product(route, column, kind)
                for i, b in enumerate(estimate.tolist()):
                    effect = self._effect(kind, cause, route, b, resampled[:, i])
                    p = float(2 * ndtr(-abs(z[i])))
                    at = i if found.moderator else None
                    yield replace(effect, statistic=float(z[i]), p_value=p, at=at)
            draws.append(resampled[:, 0])
            estimates.append(float(estimate[0]))
        if len(draws) > 1 and not found.moderator:
            yield self._effect("total_indirect", cause, (), sum(estimates), np.sum(draws, axis=0))

    def _product(
        self, route: Sequence[Variable], column: int, kind: str
    ) -> tuple[Vector, Vector, Matrix]:
        """At each value of the moderator: the product, Sobel's z, and each resample's product.

        Sobel's variance is the first-order one, in which the slopes' relative variances add up.
        """
        estimate, relative, resampled = np.ones(1), np.zeros(1), np.ones((1, 1))
        for source, target in self.paths.steps(route):
            model, own = self.found.models[target], column * (source == self.paths.cause)
            contrasts = term_rows(model, Term((source,)))[[own]]
            if (moderator := self.found.moderator) and self.paths.is_moderated(source, target):
                moderator = replace(moderator, grid=Grid(model))
                contrasts = (moderator.products if kind == "index" else moderator.slopes)(
                    source, own
                )
            slope = combinations(model, contrasts)
            with np.errstate(divide="ignore"):
                estimate, relative = estimate * slope.estimate, relative + slope.t_value**-2
            resampled = resampled * (self.slopes[target] @ contrasts[:, self.wanted[target]].T)
        return estimate, np.sign(estimate) / np.sqrt(relative), resampled

    def _effect(
        self, kind: str, cause: Coefficient, route: tuple[Variable, ...], b: float, draws: Vector
    ) -> Effect:
        tail = (1 - self.found.model.options.level) / 2
        low = high = spread = math.nan
        if len(draws) > 1:
            (low, high), spread = np.quantile(draws, [tail, 1 - tail]).tolist(), draws.std(ddof=1)
        beta = math.nan if kind == "index" else self._beta(b, cause)
        return Effect(kind, cause, route, b, float(spread), low, high, beta)

    def _beta(self, estimate: float, cause: Coefficient) -> float:
        lengths = self.sample.length_of
        return estimate * lengths(cause.name) / (lengths(self.paths.outcome.label) or math.nan)
