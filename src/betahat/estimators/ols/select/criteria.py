"""How a model's errors and its number of coefficients make its score."""

import math
from dataclasses import dataclass

import numpy as np

from betahat.errors import DataError
from betahat.estimators.ols.select.triangle import CandidateTriangle
from betahat.estimators.ols.select.updates import SubsetQR
from betahat.estimators.ols.statistics import log_likelihood
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.numerics.arrays import Indices, Vector


@dataclass(frozen=True, eq=False)
class Criterion:
    """Every criterion orders models as the cost `error * scale[k] + offset[k]` does, least first.

    The cost, unlike the score, is finite for a perfect fit and can be solved for the error.
    """

    name: str
    candidates: CandidateTriangle

    def cost(self, error: Vector | float, rank: Indices | int) -> Vector:
        scale, offset = self._weights
        cost: Vector = np.maximum(error, self.candidates.floor) * scale[rank] + offset[rank]
        return cost

    def allowed_errors(self, cost: float) -> Vector:
        """For each number of coefficients, the error at which a model has this cost."""
        scale, offset = self._weights
        return np.where(offset < np.inf, cost - np.nan_to_num(offset), -np.inf) / scale

    def score(self, error: float, rank: int) -> float:
        """NaN where there is none, as for the AIC of a perfect fit."""
        candidates, n = self.candidates, self.candidates.nobs
        error = error if error > candidates.floor else 0.0
        match self.name:
            case "aic" | "aicc" | "bic":
                likelihood = float(log_likelihood(error, n, candidates.log_weight))
                return float(self._penalties[rank]) - 2 * likelihood
            case "mse":
                return error / (n - rank)
            case "adj_r2":
                empty = SubsetQR.of(candidates, frozenset())
                total = empty.rss if empty.rss > candidates.floor else math.nan
                return 1 - error / (n - rank) / (total / (n - empty.rank))
            case "cp":
                return error / self._full_variance - n + 2 * rank
            case "cv":
                return math.sqrt(error / candidates.weight)
        return math.nan

    @cached_property
    def _ranks(self) -> Vector:
        return np.arange(self.candidates.design.width + 1, dtype=np.float64)

    @cached_property
    def _penalties(self) -> Vector:
        n, k = self.candidates.nobs, self._ranks
        if self.name == "aicc":
            # The variance counts as a parameter in the correction (Hurvich and Tsai, 1989).
            spare = np.where(n - k > 2, n - k - 2, np.nan)
            corrected: Vector = 2 * k + 2 * (k + 1) * (k + 2) / spare
            return corrected
        return k * (math.log(n) if self.name == "bic" else 2.0)

    @cached_property
    def _weights(self) -> tuple[Vector, Vector]:
        n, k = self.candidates.nobs, self._ranks
        scale, offset = np.ones_like(k), np.zeros_like(k)
        if self.name in ("mse", "adj_r2"):
            scale = n / np.maximum(n - k, 1)
        elif self.name == "cp":
            offset = 2 * self._full_variance * k
        elif self.name != "cv":
            scale = np.exp(np.minimum(self._penalties / n, 100))
        possible = (k > 0) & (k < n) & ~np.isnan(scale)
        return np.where(possible, scale, 1.0), np.where(possible, offset, np.inf)

    @cached_property
    def _full_variance(self) -> float:
        full = self.candidates.full
        if full.df_resid < 1 or full.rss <= self.candidates.floor:
            raise DataError(Text("selection.cp_needs_variance"))
        return full.variance
