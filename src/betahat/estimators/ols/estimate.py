"""The least-squares fit: one pass for the cross-products, and more where digits need them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from betahat.design.design import Design
from betahat.design.screening import Tally
from betahat.estimators.ols.statistics import LeastSquaresStatistics, fit_statistics
from betahat.model.estimate import Estimate
from betahat.model.model import Model
from betahat.model.solving import gather, solve_design
from betahat.numerics.moments import Moments
from betahat.numerics.solution import Solution
from betahat.passes.rows import Rows


@dataclass(frozen=True, eq=False)
class LeastSquaresEstimate(Estimate):
    linear: Solution

    @classmethod
    def of(cls, rows: Rows, design: Design, moments: Moments, tally: Tally) -> Self:
        """`moments` and `tally` are those of `rows`."""
        return cls(solve_design(rows, design, moments, tally))

    @classmethod
    def restored(cls, state: Mapping[str, Any], design: Design, nobs: int) -> Self:
        return cls(Solution.restored(state, design.alias_tolerance, nobs))

    @property
    def dispersion(self) -> float:
        return self.linear.variance

    @property
    def residual_length(self) -> float:
        return math.sqrt(self.linear.rss)

    @property
    def rounding(self) -> float:
        return self.linear.rounding

    def statistics(self, model: Model) -> LeastSquaresStatistics:
        return fit_statistics(model)

    def state(self) -> Mapping[str, Any]:
        return self.linear.state()


def least_squares(rows: Rows, design: Design) -> tuple[LeastSquaresEstimate, Tally]:
    moments, tally = gather(rows, design)
    return LeastSquaresEstimate.of(rows.knowing(tally), design, moments, tally), tally
