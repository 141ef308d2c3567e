"""A Poisson regression with absorbed effects: its rows and its statistics."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any, Self

import numpy as np
from scipy.special import xlogy

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.errors import Note
from betahat.estimators.glm import Generalized
from betahat.estimators.glm.estimate import GeneralizedEstimate
from betahat.estimators.glm.rows import GeneralizedRows
from betahat.estimators.panel.effects import AbsorbedEffects, Absorbing, WithinRows
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.model.estimator import unavailable
from betahat.model.model import Model, once
from betahat.model.statistics import Statistics, shown
from betahat.numerics.arrays import Indices, Mask, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.solution import Solution
from betahat.passes.rows import Rows


@dataclass(frozen=True)
class PoissonStatistics(Statistics):
    nobs: int = shown("count", headline=True)
    df_model: int = shown("whole")
    df_absorbed: int = shown("whole", "panel")
    df_resid: int = shown("whole")
    deviance: float = shown("statistic", "glm", headline=True, compared=True)
    null_deviance: float = shown("statistic", "glm")
    log_likelihood: float = shown("statistic", compared=True)
    aic: float = shown("statistic", headline=True, compared=True)
    bic: float = shown("statistic", compared=True)
    dispersion: float = shown("estimate", "glm")
    mcfadden_r_squared: float = shown("ratio", "glm", headline=True, compared=True)


@dataclass(frozen=True, eq=False)
class PoissonEstimate(Absorbing, GeneralizedEstimate):
    """Separated rows are set aside, as the levels of zeros are."""

    linear: Solution
    positions: Indices = field(default_factory=lambda: np.zeros(0, dtype=np.intp))
    """Of the separated rows."""
    noise: float = 0.0
    """The rounding of the working response before the sweep, which `linear` never saw."""

    @classmethod
    def restored(
        cls, estimator: Generalized, state: Mapping[str, Any], design: Design, nobs: int
    ) -> Self:
        found = super().restored(estimator, state, design, nobs)
        linear = replace(found.linear, alias_tolerance=np.array(state["alias_tolerance"]))
        return replace(found, linear=linear, effects=AbsorbedEffects.restored(state["effects"]))

    def state(self) -> Mapping[str, Any]:
        assert self.effects
        own = {"alias_tolerance": self.linear.alias_tolerance, "effects": self.effects.state()}
        return {**super().state(), **own}

    def remembered(self) -> Sequence[Callable[[Model], Any]]:
        return (poisson_sums,)

    def notes(self, design: Design) -> Sequence[Note]:
        notes = [note for note in super().notes(design) if note.code != "separation"]
        text = Text("panel.separated", count=len(self.positions))
        names = tuple(compress(design.names, self.unbounded))
        return [Note("separation", text, names), *notes] if len(self.positions) else notes

    @property
    def rank(self) -> int:
        """The separated rows count nowhere, and nor do the coefficients that they took."""
        return self.linear.rank

    @property
    def rounding(self) -> float:
        return super().rounding + self.noise

    def used_rows(self, rows: Rows) -> Rows:
        return super().used_rows(without(rows, self.positions))

    def rows(self, design: Design, frame: Frame) -> "PoissonRows":
        return PoissonRows(design, self, frame)

    def baseline(self, design: Design) -> tuple[Vector | float, float, float]:
        raise unavailable(design.recipe, Text("panel.means"), Text("panel.read_ratios"))

    def statistics(self, model: Model) -> PoissonStatistics:
        deviance, likelihood, total, exposure, saturated = (
            math.nan if value is None else value for value in poisson_sums(model)
        )
        null_deviance = 2 * (saturated - total * math.log(total / exposure))
        return PoissonStatistics(
            nobs=self.nobs,
            df_model=self.rank,
            df_absorbed=self.absorbed_parameters,
            df_resid=self.df_resid,
            deviance=deviance,
            null_deviance=null_deviance,
            **self.criteria(likelihood),
            dispersion=self.dispersion,
            mcfadden_r_squared=1 - likelihood / (likelihood - (null_deviance - deviance) / 2),
        )


@dataclass(frozen=True, eq=False)
class PoissonRows(WithinRows, GeneralizedRows):
    estimate: PoissonEstimate

    @cached_property
    def deviations(self) -> Vector:
        assert self.estimate.effects
        return self.estimate.effects.predictor(
            self.estimate.linear.centered, self.matrix, self.levels
        )

    @cached_property
    def working(self) -> BlockMatrix:
        assert self.estimate.training
        block = replace(self.matrix, weights=self._information * self.prior)
        return self.estimate.training.sweep(
            block.beside(self.deviations + self._steps), self.levels
        )


@once
def poisson_sums(model: Model) -> list[float]:
    return model.reduce(_sums).tolist()  # type: ignore[no-any-return]


def _sums(rows: Any) -> Vector:
    y, prior, likelihood = rows.response, rows.prior, rows.log_likelihood()
    exposure, saturated = (prior * np.exp(rows.offsets)).sum(), xlogy(y, y) - y * rows.offsets
    return np.array([rows.deviances.sum(), likelihood, prior @ y, exposure, prior @ saturated])


def without(rows: Rows, positions: Indices) -> Rows:
    return rows.only(partial(_elsewhere, positions)) if len(positions) else rows


def _elsewhere(positions: Indices, frame: Frame) -> Mask:
    return np.isin(frame.positions, positions, invert=True)
