"""A search among slopes absorbs the effects once: the within triangle has every subset's fit."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from betahat.analyses.select.bounds import ExactGains, GainBounds, gain_bounds
from betahat.analyses.select.coding import CandidateDesign
from betahat.estimators.panel import PanelLeastSquares
from betahat.estimators.panel.least_squares import fit_panel
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Vector
from betahat.numerics.triangle import Triangle, triangulate
from betahat.passes.rows import Rows


@gain_bounds.override(PanelLeastSquares)
def _gain_bounds(rows: Rows, design: CandidateDesign) -> GainBounds | None:
    whole = fit_panel(rows, design)[0].linear
    return _WithinGains(design, whole.kept, whole.triangle) if whole.rss else None


@dataclass(frozen=True, eq=False)
class _WithinGains(ExactGains):
    triangle: Triangle

    def log_likelihood(self, columns: Indices) -> float:
        residual_length = abs(triangulate(self.triangle.r[:, np.append(columns, -1)])[-1, -1])
        return -self.triangle.nobs * math.log(residual_length) if residual_length else math.inf

    def p_values(self, model: Model, gains: Vector, added: Indices) -> Vector:
        """Of the F tests."""
        df, df_resid = np.abs(added), model.estimate.df_resid - np.maximum(added, 0)
        excess = np.expm1(np.maximum(2 * np.sign(added) * gains, 0.0) / model.nobs)
        found: Vector = fdtrc(df, df_resid, excess * df_resid / np.maximum(df, 1))
        return found
