"""A penalized fit: coefficients without errors, and the path on which their strength was chosen."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from betahat.analyses.validate.scheme import Scheme
from betahat.design.design import Design
from betahat.errors import Note
from betahat.estimators.glm import Generalized
from betahat.estimators.glm.estimate import GeneralizedEstimate
from betahat.estimators.glm.families import Family, family_of
from betahat.estimators.glm.response import Response
from betahat.messages import Text
from betahat.model.model import Model
from betahat.model.statistics import Statistics, shown
from betahat.numerics.arrays import Matrix, Values, Vector
from betahat.numerics.linear import LinearPredictor

_MOST_TRACED = 60


@dataclass(frozen=True, eq=False)
class Path:
    """An entry for each strength, the largest first. `errors` are mean deviances in the folds."""

    strengths: Vector
    nonzero: Values
    errors: Vector
    std_errors: Vector
    columns: Values
    """Those of the design that are traced, the largest at the best strength first."""
    traces: Matrix
    """A row for each of them: its coefficient per standard deviation."""
    folds: int
    time: str | None
    group: str | None

    @classmethod
    def of(
        cls, strengths: Vector, slopes: Matrix, folds: Sequence[tuple[Vector, float]], by: Scheme
    ) -> Self:
        sums, weights = (np.array(each) for each in zip(*folds, strict=True))
        errors = np.nan_to_num(sums.sum(axis=0) / weights.sum(), nan=1e300, posinf=1e300)
        spread = np.average((sums / weights[:, None] - errors) ** 2, axis=0, weights=weights)
        std_errors = np.sqrt(np.nan_to_num(spread) / max(len(folds) - 1, 1))
        sizes = np.abs(slopes)
        order = np.lexsort((-sizes.sum(axis=0), -sizes[errors.argmin()]))[:_MOST_TRACED]
        curve = strengths, np.count_nonzero(slopes, axis=1), errors, std_errors
        return cls(*curve, order + 1, slopes.T[order], len(folds), by.time, by.group)

    @property
    def best(self) -> int:
        return int(self.errors.argmin())

    @property
    def within_one_error(self) -> int:
        return int((self.errors <= self.errors[self.best] + self.std_errors[self.best]).argmax())


@dataclass(frozen=True)
class PenalizedStatistics(Statistics):
    nobs: int = shown("count", headline=True)
    strength: float = shown("estimate", "penalized", headline=True, compared=True)
    nonzero: int = shown("count", "penalized", headline=True, compared=True)
    effective_df: float = shown("statistic", "penalized")
    r_squared: float | None = shown("ratio", headline=True, compared=True)
    deviance: float | None = shown("estimate", "glm")
    null_deviance: float | None = shown("estimate", "glm")
    deviance_explained: float | None = shown("ratio", "penalized", headline=True, compared=True)
    fold_rmse: float | None = shown("estimate", "penalized")
    fold_deviance: float | None = shown("estimate", "penalized")


@dataclass(frozen=True, eq=False)
class PenalizedEstimate(GeneralizedEstimate):
    """A coefficient that the penalty drops is an estimate of 0, and not an aliased column."""

    found: Mapping[str, Any] = field(default_factory=dict)
    """The numbers of the fit, as the model file has them."""
    path: Path | None = None
    """`None` where the strength was given."""

    @classmethod
    def of(
        cls,
        found: Mapping[str, Any],
        family: Family,
        response: Response,
        path: Path | None,
        design: Design,
        nobs: int,
    ) -> Self:
        b, shift, deviations = (np.array(found[k]) for k in ("centered", "shift", "deviations"))
        estimates, kept = np.append(b[0] - shift @ b, b[1:]), np.ones(len(b), dtype=bool)
        # With no covariance to give, it keeps the lengths of its columns and not their products.
        lengths = np.array([np.eye(1, len(b))[0], np.append(0.0, deviations)])
        geometry = lengths * found["weight"] ** 0.5, np.zeros((len(b), 1)), np.zeros(len(b))
        linear: Any = LinearPredictor(
            estimates, b, shift, 0.0, kept, design.alias_tolerance, *geometry, nobs
        )
        return cls(linear, family, response, kept, found=found, path=path)

    @classmethod
    def restored(
        cls, estimator: Generalized, state: Mapping[str, Any], design: Design, nobs: int
    ) -> Self:
        response = Response(**{**state["response"], "levels": tuple(state["response"]["levels"])})
        if path := state["path"]:
            arrays = {key: np.array(each) for key, each in path.items() if isinstance(each, list)}
            path = Path(**path | arrays)
        family = family_of(estimator.family, estimator.link)
        return cls.of(state["found"], family, response, path, design, nobs)

    def state(self) -> Mapping[str, Any]:
        return {"found": self.found, "response": self.response, "path": self.path}

    def remembered(self) -> Sequence[Callable[[Model], Any]]:
        return ()

    def statistics(self, model: Model) -> PenalizedStatistics:
        found, error = self.found, None
        share = 1 - found["deviance"] / (found["null_deviance"] or math.nan)
        if self.path is not None:
            error = float(self.path.errors[self.path.strengths == found["strength"]][0])
        common = self.nobs, found["strength"], self.rank - 1, found["effective_df"]
        if self.family.is_normal:
            return PenalizedStatistics(*common, share, None, None, None, error and error**0.5, None)
        deviances = found["deviance"], found["null_deviance"], share
        return PenalizedStatistics(*common, None, *deviances, None, error)

    def notes(self, design: Design) -> Sequence[Note]:
        notes, path = (
            [*self.response.notes(design), Note("penalized", Text("penalized.note"))],
            self.path,
        )
        if path is not None and (column := path.time or path.group):
            text = Text(f"penalized.by_{'time' if path.time else 'group'}", column=column)
            notes.append(Note("strength_folds", text, (column,)))
        if self.rank == 1:
            notes.append(Note("all_dropped", Text("penalized.all_dropped")))
        elif path is not None and self.found["strength"] == path.strengths[-1]:
            notes.append(Note("weakest_strength", Text("penalized.weakest")))
        return notes

    @property
    def rank(self) -> int:
        return 1 + int(np.count_nonzero(self.linear.centered[1:]))

    @property
    def df_resid(self) -> int:
        return max(self.nobs - 1 - round(float(self.found["effective_df"])), 1)

    @property
    def residual_length(self) -> float:
        return math.sqrt(self.found["pearson"])

    @property
    def rounding(self) -> float:
        return float(self.found["rounding"]) + 1e-10 * self.residual_length

    @property
    def dispersion(self) -> float:
        return math.nan

    def error_squares(self, residuals: Vector, weights: Vector, means: Vector) -> float:
        """The variance that the residuals share with the shrunken means raises the mean too."""
        shared = np.dot(weights * residuals, means - np.average(means, weights=weights))
        return super().error_squares(residuals, weights, means) + 2 * max(float(shared), 0.0)

    is_shrunk = True
    has_scores = has_distribution = has_prediction_interval = False
    variance_parameters = 0


def estimate_of(model: Model) -> PenalizedEstimate:
    assert isinstance(model.estimate, PenalizedEstimate)
    return model.estimate
