"""A fitted generalized linear model, and its rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
from scipy.special import gammaincinv, nbdtrik, ndtr, stdtrit

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.errors import Note
from betahat.estimators.glm import Generalized
from betahat.estimators.glm.families import TINY, Family, Gamma, Poisson, family_of
from betahat.estimators.glm.links import Identity
from betahat.estimators.glm.response import Response
from betahat.estimators.glm.rows import GeneralizedRows
from betahat.estimators.glm.separation import Separation
from betahat.lazy import cached_property
from betahat.messages import Text, some
from betahat.model.estimate import Estimate
from betahat.model.model import Model
from betahat.model.statistics import Statistics
from betahat.numerics.arrays import Mask, Matrix, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.solution import Solution


@dataclass(frozen=True, eq=False)
class GeneralizedEstimate(Estimate):
    """`linear` is the fit to the rows that are not separated, and its `rss` is Pearson's sum."""

    linear: Solution
    family: Family
    response: Response
    kept: Mask
    """The columns that all rows together do not alias."""
    last_step: float = 0.0
    separation: Separation | None = None
    separated: int = 0
    """The number of rows that are fitted perfectly in the limit."""
    is_firth: bool = False

    has_normal_errors = False
    leading_notes = ("separation", "overdispersion")

    @classmethod
    def restored(
        cls, estimator: Generalized, state: Mapping[str, Any], design: Design, nobs: int
    ) -> Self:
        found = state["separation"]
        return cls(
            Solution.restored(state, design.alias_tolerance, nobs),
            family_of(estimator.family, estimator.link, state["theta"]),
            Response(**{**state["response"], "levels": tuple(state["response"]["levels"])}),
            np.array(state["kept"], dtype=bool),
            state["last_step"],
            found and Separation(np.array(found["vectors"]), np.array(found["bounds"])),
            state["separated"],
            estimator.firth,
        )

    def state(self) -> Mapping[str, Any]:
        own = {name: getattr(self, name) for name in ("kept", "last_step", "separated", "theta")}
        separation = self.separation and asdict(self.separation)
        return self.linear.state() | own | {"response": self.response, "separation": separation}

    def remembered(self) -> Sequence[Callable[[Model], Any]]:
        from betahat.estimators.glm.firth import profiles
        from betahat.estimators.glm.statistics import classification, deviances

        return [deviances, *[classification] * self.family.is_binomial, *[profiles] * self.is_firth]

    def statistics(self, model: Model) -> Statistics:
        from betahat.estimators.glm.statistics import likelihood_statistics

        return likelihood_statistics(model)

    @property
    def link(self) -> Identity:
        return self.family.link

    @property
    def has_scores(self) -> bool:
        return not self.is_firth

    @property
    def has_distribution(self) -> bool:
        """Whether each value has a probability under the model."""
        family = self.response.family
        return family == "binomial" or not (family == "quasipoisson" or self.response.has_fractions)

    @property
    def event(self) -> str | None:
        return self.response.levels[1] if self.response.levels else None

    def mean_is(self, design: Design) -> str:
        if self.family.is_binomial:
            return "probability"
        is_count = self.family.ends and not self.response.has_fractions
        return "rate" if is_count and self.link.has_ratios else "mean"

    @property
    def theta(self) -> float:
        return getattr(self.family, "theta", math.inf)

    @property
    def rank(self) -> int:
        return int(self.kept.sum())

    @property
    def unit_weight(self) -> float:
        return self.response.unit_weight

    @property
    def variance_parameters(self) -> int:
        return int(self.response.family in ("gaussian", "gamma", "negbin"))

    @property
    def dispersion(self) -> float:
        return self._pearson_dispersion if self.family.has_dispersion else 1.0

    @property
    def row_dispersion(self) -> float:
        """Under classical errors, counts are judged by the family's own variance, as in R."""
        is_free = self.response.is_robust or self.response.has_amounts
        return self._observed_dispersion if is_free else self.dispersion

    @property
    def _observed_dispersion(self) -> float:
        """That of the quasi family. Counts are never taken to vary less than their own says."""
        response = self.response
        if response.has_amounts:
            return self._pearson_dispersion
        if not response.has_fixed_variance:
            return self.dispersion
        copies = response.mean_weight / response.unit_weight if response.counts_weights else 1.0
        return max(self._pearson_dispersion / copies, 1.0)

    @property
    def _pearson_dispersion(self) -> float:
        return self.linear.rss / self.df_resid if self.linear.rss > self._noise**2 else 0.0

    @property
    def likelihood_follows_unit(self) -> bool:
        return self.response.has_amounts

    @property
    def df(self) -> float:
        return self.df_resid if self.family.has_dispersion else math.inf

    @property
    def residual_length(self) -> float:
        return math.sqrt(self.linear.rss)

    @property
    def rounding(self) -> float:
        return (1e-10 + self.last_step) * self.residual_length + self._noise

    @property
    def _noise(self) -> float:
        return 50 * self.linear.rounding

    @cached_property
    def unbounded(self) -> Mask:
        lost = self.kept & ~self.linear.kept
        return (
            lost | self.linear.repeats[lost[~self.linear.kept]].any(axis=0) if lost.any() else lost
        )

    def small_sample_factor(self, kind: str, clusters: int | None) -> float:
        return clusters / (clusters - 1) if clusters else super().small_sample_factor(kind, None)

    def notes(self, design: Design) -> Sequence[Note]:
        notes = self.response.notes(design)
        if column := self.response.inflating_weights(design):
            text = Text("glm.weights_as_counts", column=column)
            notes.append(Note("weights_as_counts", text, (column,)))
        if self.response.family == "gamma" and (column := design.recipe.options.weights):
            text = Text("glm.weights_in_likelihood", column=column)
            notes.append(Note("weights_in_likelihood", text, (column,)))
        if self.is_firth:
            notes.append(Note("firth", Text("glm.profile")))
        if names := tuple(compress(design.names, self.unbounded)):
            notes.insert(
                0, Note("separation", separation_text(design, names, self.separated), names)
            )
        if self.response.family == "negbin" and math.isinf(self.theta):
            notes.append(Note("theta_infinite", Text("glm.theta_infinite")))
        return notes

    def rows(self, design: Design, frame: Frame) -> GeneralizedRows:
        return GeneralizedRows(design, self, frame)

    def predictor(self, design: Design, frame: Frame, matrix: BlockMatrix) -> Vector:
        """A mean that the family cannot have, as under an identity link, is no prediction."""
        predictor, offsets = self.linear.values(matrix), design.offsets(frame, strict=False)
        predictor = predictor if offsets is None else predictor + offsets
        return np.where(self.family.variance(self.link.mean(predictor)) < 0, np.nan, predictor)

    def separated_means(self, matrix: BlockMatrix, mean: Vector | float) -> Vector | None:
        """The limit, as if one row at the `mean` were among the separated ones.

        At the limit itself, a single exception would have an infinite deviance.
        """
        if self.separation is None:
            return None
        sides = self.separation.sides(matrix)
        limits = np.where(sides == 0, np.nan, (sides > 0) & (1 in self.family.separable))
        return limits + (mean - limits) / (self.separated + 1)

    def unit_deviance(self, actual: Vector, predicted: Vector | float) -> Vector | None:
        """Of counts it is Poisson's, since deviances under different thetas cannot be compared."""
        family = Poisson(self.link) if isinstance(self.family, Poisson) else self.family
        return None if family.is_normal else family.deviance(actual, predicted)

    @property
    def has_prediction_interval(self) -> bool:
        return not self.family.is_binomial

    def prediction_limits(
        self, predictor: Vector, variances: Vector, weights: Vector | float, df: float, level: float
    ) -> tuple[Vector, Vector]:
        """Quantiles of the distribution that has a new value's variance plus that of its mean."""
        mean, response = self.link.mean(predictor), self.response
        # A count's weight says how many such rows there are, and nothing about its variance.
        if response.counts_weights and (response.is_robust or not response.has_amounts):
            weights = 1.0
        variance = self.family.variance(mean) * self._observed_dispersion / weights
        variance = variance + variances * self.link.slope(predictor) ** 2
        if self.family.ends:
            # One impossible row can raise the dispersion until the whole interval lies at 0.
            variance = np.minimum(variance, mean + 100 * mean**2)
        # Student's quantile in place of the normal one allows for the estimated dispersion.
        critical = stdtrit(df, (1 - level) / 2) * np.array([[1.0], [-1.0]])
        with np.errstate(all="ignore"):
            if isinstance(self.family, Gamma):
                ends = gammaincinv(mean**2 / variance, ndtr(critical)) * variance / mean
            elif self.family.ends:
                # Counts that vary less than Poisson's are a multiple of such counts.
                unit = np.minimum(variance / mean / (1 + 1e-7), 1.0)
                size = mean**2 / (variance - unit * mean)
                ends = _count_quantiles(ndtr(critical), size, unit * mean / variance)
                ends = np.where(mean < TINY, 0.0, ends * unit)
            else:
                ends = mean + critical * np.sqrt(variance)
        return ends[0], ends[1]


def _count_quantiles(levels: Matrix, size: Vector, share: Vector) -> Matrix:
    """The negative binomial's. Adding up chances finds small ones far sooner than a search does."""
    chance, rest = share**size, 1 - share
    total, ends = chance.copy(), np.zeros((len(levels), len(size)))
    for count in range(1, 40):
        ends += total < levels
        chance *= rest * (size + (count - 1)) / count
        total += chance
    large = np.flatnonzero(~(total >= levels.max()))
    ends[:, large] = np.ceil(nbdtrik(levels, size[large], share[large]) - 1e-9) + 0.0
    return ends


def estimate_of(model: Model) -> GeneralizedEstimate:
    assert isinstance(model.estimate, GeneralizedEstimate)
    return model.estimate


def separation_text(design: Design, names: Sequence[str], rows: int | None) -> Text:
    """Without a count of `rows`, for the refusal of a fit that has no slope left."""
    is_binomial = getattr(design.recipe.estimator, "family", None) == "binomial"
    remedy = Text("glm.use_firth" if is_binomial else "glm.merge_levels")
    values = {"terms": some(names), "response": design.formula.response.label, "remedy": remedy}
    if rows is None:
        return Text("glm.separated_wholly", **values)
    return Text("glm.separated", count=rows, **values)
