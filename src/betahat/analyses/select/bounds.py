"""Bounds on the likelihood, with which a search fits only the submodels that could be its next."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from betahat.analyses.select.coding import CandidateDesign, Terms
from betahat.model.estimator import overridable
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Mask, Vector
from betahat.passes.rows import Rows

# Each step of a search works on the cross-products of all candidates.
MOST_COLUMNS = 1000


@dataclass(frozen=True, eq=False)
class GainBounds(ABC):
    design: CandidateDesign

    @abstractmethod
    def __call__(self, model: Model, inside: Terms, terms: Indices) -> Vector:
        """The most that adding or dropping each term adds to the log-likelihood of `inside`'s fit.

        Where that is finite, the other fit has no aliased column.
        """

    def p_values(self, model: Model, gains: Vector, added: Indices) -> Vector:
        """Of the likelihood ratio tests of `added` coefficients, which are negative for a drop."""
        found: Vector = chdtrc(np.abs(added), np.maximum(2 * np.sign(added) * gains, 0.0))
        return found


@dataclass(frozen=True, eq=False)
class ExactGains(GainBounds):
    """For a model whose sums over all candidates give the likelihood of any of their subsets."""

    kept: Mask
    """The columns that are not aliased among all candidates, and so in no subset of these."""

    @abstractmethod
    def log_likelihood(self, columns: Indices) -> float:
        """Up to a constant; infinite if it cannot be found."""

    def __call__(self, model: Model, inside: Terms, terms: Indices) -> Vector:
        own, gains = self.design.columns_of(inside), np.full(len(terms), np.inf)
        if self.kept[own].all() and math.isfinite(present := self.log_likelihood(own)):
            for i, term in enumerate(terms.tolist()):
                if self.kept[other := self.design.columns_of(inside ^ {term})].all():
                    gains[i] = self.log_likelihood(other) - present + 1e-9 * model.nobs
        return gains


@overridable("select")
def gain_bounds(rows: Rows, design: CandidateDesign) -> GainBounds | None:
    """Without them, every candidate is fitted."""
    return None
