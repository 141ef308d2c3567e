"""A scikit-learn model taken apart: its regression, and the features that its steps make."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.data.memory.source import column_name, distinct_names
from betahat.data.memory.stored import is_instance
from betahat.errors import BetahatError, DataError, OptionError
from betahat.messages import Text, some


@dataclass(frozen=True, eq=False)
class Features:
    """The dense or sparse matrix that the regression sees, and its columns' names."""

    matrix: Any
    names: list[str]

    def columns(self) -> list[Any]:
        if isinstance(self.matrix, np.ndarray):
            return list(self.matrix.T)
        by_column = self.matrix.tocsc()
        return [by_column[:, [j]] for j in range(len(self.names))]


def take_apart(model: Any, is_known: Callable[[Any], Any]) -> tuple[list[Any], Any]:
    """The transformers, and the fitted `LinearRegression` or known model that they lead to."""
    *steps, last = _flattened(model)
    name = type(last).__name__
    if not (is_instance(last, "sklearn.linear_model", "LinearRegression") or is_known(last)):
        if hasattr(last, "best_estimator_"):
            raise OptionError(Text("sklearn.search", model=name))
        is_penalized = any(hasattr(last, each) for each in ("alpha", "alpha_", "alphas", "Cs"))
        is_penalized &= type(last).__module__.startswith("sklearn.linear_model")
        key = "sklearn.penalized" if is_penalized else "sklearn.other"
        raise OptionError(Text(key, model=name))
    if getattr(last, "positive", False):
        raise OptionError(Text("sklearn.positive"))
    if not hasattr(last, "coef_"):
        raise OptionError(Text("sklearn.unfitted", model=name))
    if (targets := len(np.atleast_2d(last.coef_))) > 1:
        raise OptionError(Text("sklearn.several_targets", count=targets))
    return [step for step in steps if step is not None and step != "passthrough"], last


def features(steps: Sequence[Any], regression: Any, X: Any, *, gaps: bool = False) -> Features:
    """What the steps make of `X`. Columns without names are `x1`, `x2`, ..."""
    from sklearn.utils import check_array

    names = getattr([*steps, regression][0], "feature_names_in_", None)
    if names is not None and (present := _names_of(X)):
        if absent := [name for name in names if name not in present]:
            raise DataError(Text("sklearn.absent_features", names=some(absent)))
        X = X[list(names)]
    with refusing("X"):
        names = _names_of(X) or names
        for step in steps:
            names = _names_out(step, names)
            X = step.transform(X)
            names = _names_of(X) or names
        kinds = (np.float64, np.float32)
        matrix = check_array(X, ("csr", "csc", "coo"), dtype=kinds, ensure_all_finite=not gaps)
    if (width := matrix.shape[1]) != regression.n_features_in_:
        raise DataError(Text("sklearn.other_width", found=width, fitted=regression.n_features_in_))
    if names is None or len(names) != width:
        names = _numbered(width)
    return Features(matrix, distinct_names([column_name(name) for name in names]))


@contextmanager
def refusing(argument: str) -> Iterator[None]:
    """scikit-learn's complaint about an argument, as one of ours."""
    try:
        yield
    except BetahatError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise DataError(Text("sklearn.refused", argument=argument, reason=reason)) from error


def _flattened(model: Any) -> list[Any]:
    if is_instance(model, "sklearn.pipeline", "Pipeline"):
        return [part for _, step in model.steps for part in _flattened(step)]
    return [model]


def _names_of(X: Any) -> list[str] | None:
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def _names_out(step: Any, names: Sequence[str] | None) -> list[str] | None:
    if hasattr(step, "feature_names_in_"):
        names = step.feature_names_in_
    elif names is None and hasattr(step, "n_features_in_"):
        names = _numbered(step.n_features_in_)
    try:
        return list(step.get_feature_names_out(names))
    except (AttributeError, ValueError):
        # A function or a user's own transformer need not say what its columns are.
        return None


def _numbered(count: int) -> list[str]:
    return [f"x{number}" for number in range(1, count + 1)]
