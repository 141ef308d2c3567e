"""The generalized linear model behind a scikit-learn estimator, if it has no penalty."""

import math
from typing import Any

import numpy as np

from betahat.data.memory.stored import is_instance
from betahat.errors import DataError, OptionError
from betahat.messages import Text, some
from betahat.model.model import Model
from betahat.numerics.arrays import Vector

FAMILIES = {
    "LogisticRegression": "binomial",
    "PoissonRegressor": "poisson",
    "GammaRegressor": "gamma",
}
# A C from here on, or an alpha up to its inverse, is the customary way to ask for no penalty.
_NO_PENALTY = 1e6


def family_behind(regression: Any) -> str | None:
    """`None` for any other kind of estimator. A penalty is refused."""
    name = next((n for n in FAMILIES if is_instance(regression, "sklearn.linear_model", n)), None)
    if name is None or hasattr(regression, "Cs"):
        return None
    if name != "LogisticRegression":
        if regression.alpha > 1 / _NO_PENALTY:
            raise OptionError(Text("sklearn.default_penalty", model=name, setting="alpha=0"))
    elif getattr(regression, "penalty", "l2") is not None and regression.C < _NO_PENALTY:
        raise OptionError(Text("sklearn.default_penalty", model=name, setting="C=np.inf"))
    elif regression.class_weight is not None:
        raise OptionError(Text("sklearn.class_weight"))
    elif len(classes := getattr(regression, "classes_", ())) > 2:
        raise OptionError(Text("sklearn.many_classes", count=len(classes)))
    return FAMILIES[name]


def events(regression: Any, y: Any) -> Vector:
    """1 for the classifier's second class, which its coefficients are about, or else 0."""
    labels, classes = np.ravel(y), regression.classes_
    if not np.isin(labels, classes).all():
        raise DataError(Text("sklearn.other_classes", classes=some(list(map(str, classes)))))
    return np.asarray(labels == classes[1], dtype=float)


def audit_likelihood(model: Model, regression: Any, rows: tuple[Any, Any, Any]) -> None:
    """Refuse a `regression` whose fit to `rows`, the features, y and weights, is not the model."""
    from sklearn.base import clone

    linear = model.linear

    def coefficients(fitted: Any) -> Vector:
        intercept = np.ravel(fitted.intercept_)[: int(fitted.fit_intercept)]
        return np.concatenate([intercept, np.ravel(fitted.coef_)], dtype=float)

    def distance(b: Vector) -> float:
        """From the regression's own coefficients, in standard errors."""
        difference = coefficients(regression) - b
        difference[0] += linear.shift @ difference
        length = float(np.linalg.norm(linear.information_root @ difference))
        return length / math.sqrt(model.estimate.dispersion or 1.0)

    # scikit-learn stops at a small mean gradient, which with many rows is many standard errors.
    allowed = 0.2 + 2e-3 * math.sqrt(model.tally.weight)
    if (gap := distance(np.nan_to_num(linear.estimates))) <= allowed:
        return
    matrix, y, weights = rows
    again = clone(regression).fit(matrix, y, sample_weight=weights)
    cause = "stopped_early" if distance(coefficients(again)) <= gap / 10 else "other_rows"
    raise DataError(Text("sklearn.no_maximum", cause=Text(f"sklearn.{cause}")))
