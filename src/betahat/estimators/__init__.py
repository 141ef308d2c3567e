"""The estimators, and the choice among them."""

from collections.abc import Mapping
from typing import Any

from betahat.errors import OptionError
from betahat.estimators.glm import Generalized
from betahat.estimators.mixed import Mixed
from betahat.estimators.ols import LeastSquares
from betahat.estimators.panel import PanelLeastSquares, PanelPoisson
from betahat.estimators.penalized import Penalized
from betahat.messages import Mention, Text
from betahat.model.estimator import Estimator
from betahat.options import options_of

# The first that claims a formula and its options fits them.
ESTIMATORS: list[type[Estimator]] = [
    Mixed,
    Penalized,
    PanelPoisson,
    PanelLeastSquares,
    Generalized,
    LeastSquares,
]


def choose(formula: str, given: Mapping[str, Any]) -> Estimator:
    """The estimator that is asked for. An option that only another one has is refused."""
    chosen = next(each for each in ESTIMATORS if each.claims(formula, given))
    for name, option in options_of(*ESTIMATORS).items():
        if name not in options_of(chosen) and option.checked(given.get(name)) != option.default:
            raise OptionError(Text("fitting.foreign_option", option=Mention(name)))
    return chosen.of(given)
