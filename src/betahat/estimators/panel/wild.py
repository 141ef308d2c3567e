"""Who fits the model once the bootstrap has written all its absorbed effects as dummies."""

from betahat.estimators.glm import Generalized
from betahat.estimators.ols import LeastSquares
from betahat.estimators.panel import PanelLeastSquares, PanelPoisson
from betahat.inference.wild import estimator_without_parts

estimator_without_parts.override(PanelLeastSquares)(lambda model: LeastSquares())
estimator_without_parts.override(PanelPoisson)(lambda model: Generalized.of(vars(model.estimator)))
