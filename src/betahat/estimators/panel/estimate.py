"""A least-squares fit with absorbed effects or instruments: its rows and its statistics."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.estimators.ols.statistics import fit_measures
from betahat.estimators.panel.columns import JointColumns, Recombination
from betahat.estimators.panel.effects import AbsorbedEffects, Absorbing, WithinRows
from betahat.inference.estimates import overall_test
from betahat.lazy import cached_property
from betahat.model.model import Model
from betahat.model.statistics import Statistics, shown
from betahat.numerics.arrays import Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.solution import Solution
from betahat.numerics.triangle import Triangle


@dataclass(frozen=True)
class PanelStatistics(Statistics):
    nobs: int = shown("count", headline=True)
    df_model: int = shown("whole")
    df_absorbed: int | None = shown("whole", "panel")
    df_resid: int = shown("whole")
    r_squared: float = shown("ratio", headline=True, compared=True)
    adj_r_squared: float = shown("ratio", compared=True)
    within_r_squared: float | None = shown("ratio", "panel", headline=True, compared=True)
    sigma: float = shown("estimate", headline=True, compared=True)
    f_statistic: float = shown("statistic", compared=True, tested_by="f_p_value")
    f_p_value: float = shown("p_value", compared=True)
    log_likelihood: float | None = shown("statistic")
    aic: float | None = shown("statistic", headline=True, compared=True)
    bic: float | None = shown("statistic", compared=True)

    shown_order = (
        *("r_squared", "adj_r_squared", "within_r_squared", "sigma", "f_statistic", "f_p_value"),
        *("nobs", "df_model", "df_absorbed", "df_resid", "log_likelihood", "aic", "bic"),
    )


@dataclass(frozen=True, eq=False)
class PanelEstimate(Absorbing):
    """With instruments, `linear` is the second stage, and its `rss` is of the true residuals."""

    linear: Solution
    means: Vector
    """Of [X y], if effects are absorbed."""
    weight: float
    total_squares: float
    within_squares: float
    noise: float
    """The length of residuals that the rounding of the columns, before any sweep, explains."""
    columns: JointColumns | None = None
    joint: Triangle | None = None
    tolerance: Vector | None = None
    """For aliasing, of each joint column."""
    recombination: Recombination | None = None
    """From the joint columns to the working ones."""

    @classmethod
    def restored(cls, state: Mapping[str, Any], nobs: int) -> Self:
        linear = Solution.restored(state, np.array(state["alias_tolerance"]), nobs)
        effects = state["effects"] and AbsorbedEffects.restored(state["effects"])
        return cls(
            linear, np.array(state["means"]), *map(state.__getitem__, _SUMS), effects=effects
        )

    def state(self) -> Mapping[str, Any]:
        return self.linear.state() | {
            "alias_tolerance": self.linear.alias_tolerance,
            **{name: getattr(self, name) for name in ("means", *_SUMS)},
            "effects": self.effects and self.effects.state(),
        }

    def remembered(self) -> Sequence[Callable[[Model], Any]]:
        from betahat.estimators.panel.instrument_tests import instrument_tests

        return (instrument_tests,)

    @property
    def dispersion(self) -> float:
        return self.linear.rss / self.df_resid

    @property
    def residual_length(self) -> float:
        return math.sqrt(self.linear.rss)

    @property
    def rounding(self) -> float:
        return self.noise

    def rows(self, design: Design, frame: Frame) -> "PanelRows":
        return PanelRows(design, self, frame)

    def baseline(self, design: Design) -> tuple[Vector | float, float, float]:
        if self.effects is None:
            return super().baseline(design)
        return self.means[:-1], float(self.means[-1]), math.sqrt(self.dispersion / self.weight)

    def statistics(self, model: Model) -> PanelStatistics:
        formula, rss, overall = model.formula, self.linear.rss, overall_test(model)
        parts = self.nobs, self.nobs - self.df_resid, formula.has_constant, model.tally.log_weight
        found = fit_measures(self.total_squares - rss, rss, *parts)
        measures: dict[str, Any] = {name: float(value) for name, value in found.items()}
        if formula.instruments:
            measures |= dict.fromkeys(("log_likelihood", "aic", "bic"))
        within = 1 - rss / (self.within_squares or math.nan)
        return PanelStatistics(
            nobs=self.nobs,
            df_model=self.rank - formula.intercept,
            df_absorbed=self.absorbed_parameters or None,
            df_resid=self.df_resid,
            within_r_squared=within if formula.absorbed else None,
            f_statistic=overall.f_value,
            f_p_value=overall.p_value,
            **measures,
        )


_SUMS = ("weight", "total_squares", "within_squares", "noise")


@dataclass(frozen=True, eq=False)
class PanelRows(WithinRows):
    """With instruments the regressors are the first stages' fitted values."""

    estimate: PanelEstimate

    @cached_property
    def working(self) -> BlockMatrix:
        estimate = self.estimate
        assert estimate.columns
        block = estimate.columns(self.frame)
        block = estimate.training.sweep(block, self.levels) if estimate.training else block
        return estimate.recombination(block) if estimate.recombination else block

    @cached_property
    def residuals(self) -> Vector:
        linear = self.estimate.linear
        shift = np.append(linear.shift, linear.offset)
        return self.working.times(np.append(-linear.centered, 1.0), shift)

    @cached_property
    def deviations(self) -> Vector:
        return (self.response - self.estimate.linear.offset) - self.residuals
