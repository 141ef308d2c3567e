"""Firth's estimates have profile intervals and likelihood-ratio tests in place of Wald's."""

from dataclasses import replace

import numpy as np

from betahat.estimators.glm import Generalized
from betahat.estimators.glm.estimate import estimate_of
from betahat.inference.estimates import Estimates, coefficient_estimates
from betahat.model.model import Model


@coefficient_estimates.override(Generalized)
def _estimates(model: Model) -> Estimates:
    found = coefficient_estimates.default(model)
    if not estimate_of(model).is_firth:
        return found
    from betahat.estimators.glm.firth import profiles

    p_value, low, high = np.array(profiles(model), dtype=float).T
    return replace(found, p_value=p_value, conf_low=low, conf_high=high)
