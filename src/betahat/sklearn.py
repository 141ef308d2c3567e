"""A scikit-learn estimator. Only importing this module imports scikit-learn."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.utils.validation import check_is_fitted, validate_data

from betahat.api.from_sklearn import fit_features, spread_weights
from betahat.errors import DataError
from betahat.estimators.ols.scikit.features import features
from betahat.model.notes import NothingToFitError
from betahat.numerics.arrays import Matrix, Vector
from betahat.results.fit import Fit
from betahat.results.model_file import without_rows

__all__ = ["OLSRegressor"]


class OLSRegressor(LinearRegression):  # type: ignore[misc]
    """`LinearRegression` with betahat's solver, and with the full statistics in `fit_`.

    `vcov`, `lags` and `level` are those of `betahat.ols`. Where columns repeat others, `coef_` is
    the shortest solution, as scikit-learn's is.
    """

    positive = False
    copy_X = True

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        vcov: str = "classical",
        lags: int | None = None,
        level: float = 0.95,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.vcov = vcov
        self.lags = lags
        self.level = level

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        # A copy, because residuals and checks go back to the rows long after this call.
        matrix, targets = validate_data(
            self,
            X,
            y,
            accept_sparse="csc",
            dtype=(np.float64, np.float32),
            order="F",
            copy=True,
            multi_output=True,
            y_numeric=True,
        )
        made = features([], self, matrix)
        weights = spread_weights(sample_weight, len(targets))
        options = {"weights": weights, "vcov": self.vcov, "lags": self.lags, "level": self.level}
        responses = np.array(targets.T, dtype=float, ndmin=2)
        named = [y[name] for name in y.columns] if hasattr(y, "columns") else [y] * len(responses)
        self._fits: list[Fit] | DataError
        try:
            self._fits = [
                fit_features(made, response, (X, original), self.fit_intercept, options)
                for response, original in zip(responses, named, strict=True)
            ]
            found = np.array([_shortest(fit) for fit in self._fits])
        except NothingToFitError as error:
            # With solutions but no statistics, `LinearRegression` still predicts.
            self._fits = DataError(error.text)
            dense = matrix.toarray() if sparse.issparse(matrix) else matrix
            plain = LinearRegression(fit_intercept=self.fit_intercept)
            plain.fit(dense, responses.T, sample_weight=weights)
            found = np.column_stack([np.zeros(len(responses)) + plain.intercept_, plain.coef_])
        found = found[0] if targets.ndim == 1 else found
        self.intercept_, self.coef_ = found.T[0], found[..., 1:]
        return self

    @property
    def fit_(self) -> Any:
        """The `betahat.Fit`, or a list with one for each column of a wider `y`."""
        check_is_fitted(self)
        if isinstance(self._fits, DataError):
            raise _NoFit(self._fits.text)
        return self._fits[0] if len(self._fits) == 1 else self._fits

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no training rows, just as a model file holds none."""
        state = dict(super().__getstate__())
        if isinstance(state.get("_fits"), list):
            state["_fits"] = [Fit(without_rows(fit.model), fit.origin) for fit in state["_fits"]]
        return state


class _NoFit(DataError, AttributeError):
    """Also an `AttributeError`, for tools that list an estimator's attributes."""


def _shortest(fit: Fit) -> Vector:
    """The intercept, 0 if there is none, and the shortest slopes that give the fitted values."""
    linear, first = fit.model.linear, int(fit.model.formula.intercept)
    estimates = np.nan_to_num(linear.estimates)
    if not linear.kept.all():
        null: Matrix = linear.null_vectors(linear.repeats).T
        estimates -= null @ np.linalg.lstsq(null[first:], estimates[first:])[0]
    return np.concatenate([np.zeros(1 - first), estimates])
