"""A search among fixed terms reads the rows once: any subset's sums are a rotation of the whole."""

import math
from dataclasses import dataclass, replace

import numpy as np

from betahat.analyses.select.bounds import ExactGains, GainBounds, gain_bounds
from betahat.analyses.select.coding import CandidateDesign
from betahat.errors import DataError
from betahat.estimators.mixed import Mixed
from betahat.estimators.mixed.equations import from_orthonormal
from betahat.estimators.mixed.fitting import MixedSums
from betahat.estimators.mixed.likelihood import Deviance
from betahat.estimators.mixed.optimum import maximize, start_of
from betahat.numerics.arrays import Indices, Matrix
from betahat.passes.rows import Rows

# The gain of the last step, which leaves about its square in the likelihood.
_ROUGHLY = 1e-5


@gain_bounds.override(Mixed)
def _gain_bounds(rows: Rows, design: CandidateDesign) -> GainBounds:
    sums = MixedSums.of(rows, design, restricted=False)
    whole = maximize(start_of(sums.likelihood), _ROUGHLY)
    return _MixedGains(design, sums.plain.kept, whole, from_orthonormal(sums.plain))


@dataclass(frozen=True, eq=False)
class _MixedGains(ExactGains):
    whole: Deviance
    """The maximum with all candidates, from which that of each subset is sought."""
    coordinates: Matrix
    """Of each column of [X y], in the orthonormal ones of `whole`."""

    def log_likelihood(self, columns: Indices) -> float:
        whole, others = self.whole.likelihood, self.whole.likelihood.others
        q, r = np.linalg.qr(self.coordinates[:, np.append(columns, -1)])
        others = others and replace(others, with_data=others.with_data @ q)
        own = replace(whole, along=whole.along @ q, within=q.T @ whole.within @ q, others=others)
        try:
            best = maximize(Deviance(own, self.whole.theta), _ROUGHLY)
            return -best.value / 2 - whole.nobs * math.log(abs(r[-1, -1]))
        except (DataError, np.linalg.LinAlgError):
            return math.inf
