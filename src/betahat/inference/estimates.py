"""Estimates of coefficients and of their linear combinations, with errors, tests and intervals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import lapack, solve_triangular
from scipy.special import chdtrc, fdtrc, stdtr

from betahat.formula import Term
from betahat.messages import Text
from betahat.model.covariance import NO_VARIANCE, critical_value
from betahat.model.estimator import overridable, unavailable
from betahat.model.model import Model, once
from betahat.model.statistics import Statistics
from betahat.model.strict_json import records
from betahat.numerics.arrays import Indices, Mask, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Estimates:
    estimate: Vector
    std_error: Vector
    t_value: Vector
    p_value: Vector
    conf_low: Vector
    conf_high: Vector
    df: Any = math.nan
    """One number, infinite for z tests, or one for each estimate."""

    @classmethod
    def of(cls, estimate: Vector, std_error: Vector, df: Any, level: float) -> Self:
        t_value = estimate / np.where(std_error > 0, std_error, np.nan)
        p_value = 2 * stdtr(df, -np.abs(t_value))
        margin = critical_value(df, level) * std_error
        return cls(estimate, std_error, t_value, p_value, estimate - margin, estimate + margin, df)

    def columns(self) -> dict[str, Vector]:
        """By their names in JSON. Degrees of freedom are among them where each has its own."""
        has_own_df = np.ndim(self.df) == 1
        return {
            "estimate": self.estimate,
            "std_error": self.std_error,
            **({"df": self.df} if has_own_df else {}),
            "z_value" if np.ndim(self.df) == 0 and math.isinf(self.df) else "t_value": self.t_value,
            "p_value": self.p_value,
            "conf_low": self.conf_low,
            "conf_high": self.conf_high,
        }


@dataclass(frozen=True)
class FTest:
    """With infinite `df_resid` it is a chi-square test."""

    f_value: float
    df: int
    df_resid: float

    @property
    def remarks(self) -> list[Text]:
        """What a reader of its p-value must know."""
        return []

    @property
    def is_chi_square(self) -> bool:
        return math.isinf(self.df_resid)

    @property
    def chi_square(self) -> float:
        return self.f_value * self.df

    @property
    def p_value(self) -> float:
        if self.is_chi_square:
            return float(chdtrc(self.df, self.chi_square))
        return float(fdtrc(self.df, self.df_resid, self.f_value))

    def content(self) -> dict[str, float]:
        """By their names in JSON."""
        keys = ("chi_square", "df") if self.is_chi_square else ("f_value", "df", "df_resid")
        return {key: getattr(self, key) for key in (*keys, "p_value")}


def has_errors(model: Model) -> bool:
    """Whether its coefficients have standard errors, which those of a penalized fit lack."""
    return not math.isnan(model.estimate.dispersion)


def with_errors(model: Model, use: str) -> Model:
    """The model, unless it lacks the standard errors that a `test` or a `check` rests on."""
    if not has_errors(model):
        what, instead = Text(f"inference.needs_errors_{use}"), Text("inference.no_errors")
        raise unavailable(model.design.recipe, what, instead)
    return model


@overridable("inference")
def coefficient_estimates(model: Model) -> Estimates:
    """Wald's tests and intervals."""
    linear = model.linear
    errors, df = uncertainty(model, linear.unshifted_root)
    unknown = np.where(linear.kept & ~model.estimate.unbounded, 0.0, np.nan)
    return Estimates.of(linear.estimates + unknown, errors + unknown, df, model.options.level)


@once
def coefficients(model: Model) -> Estimates:
    """An entry for each of `model.design.names`."""
    return coefficient_estimates(model)


def coefficient_columns(model: Model) -> dict[str, Vector]:
    """The numbers of the table of coefficients, by their names in JSON."""
    found = coefficients(model)
    columns = found.columns()
    if not has_errors(model):
        columns = {"estimate": found.estimate}
    if model.estimate.link.has_ratios:
        names = {"estimate": "ratio", "conf_low": "ratio_low", "conf_high": "ratio_high"}
        with np.errstate(over="ignore"):
            columns |= {new: np.exp(columns[old]) for old, new in names.items() if old in columns}
    return columns


def coefficient_records(model: Model, **more: Vector) -> list[dict[str, Any]]:
    """That table as JSON, with any `more` columns."""
    return records({"term": model.design.names, **coefficient_columns(model), **more})


@overridable("effect_sizes")
def standardized_columns(model: Model) -> Mapping[str, Vector]:
    """Each coefficient's `beta` and `vif`, if the model has them. The intercept's are NaN."""
    return {}


@once
def statistics(model: Model) -> Statistics:
    return model.estimate.statistics(model)


def unit_rows(model: Model, places: Sequence[int] | Indices) -> Matrix:
    """The contrasts that pick out these coefficients."""
    return np.asarray(np.equal.outer(places, np.arange(model.design.width)), dtype=float)


def term_rows(model: Model, *terms: Term) -> Matrix:
    """Those that pick out the coefficients of these terms."""
    return unit_rows(model, [j for j, c in enumerate(model.design.coefficients) if c.term in terms])


@np.errstate(over="ignore", invalid="ignore")
def combinations(model: Model, contrasts: Matrix, precision: Vector | float = 0.0) -> Estimates:
    """l'b for each row l, which has an entry for each coefficient; NaN if it is inestimable."""
    unknown = np.where(model.linear.estimable(contrasts, precision), 0.0, np.nan)
    estimate, errors, df = combined(model, contrasts)
    return Estimates.of(estimate + unknown, errors + unknown, df, model.options.level)


def combined(model: Model, contrasts: Matrix) -> tuple[Vector, Vector, Any]:
    """Each l'b with its `uncertainty`, taking the aliased coefficients as 0."""
    linear = model.linear
    return linear.combine(contrasts), *uncertainty(model, linear.shifted(contrasts) @ linear.root)


def uncertainty(model: Model, directions: Matrix) -> tuple[Vector, Any]:
    """The standard error and the degrees of freedom of each l'b, given as its row l'root."""
    covariance, estimate = model.covariance, model.estimate
    errors = covariance.standard_errors(estimate, directions)
    return errors, covariance.df_along(estimate, directions)


@np.errstate(over="ignore")
def mean_responses(model: Model, rows: Matrix) -> Estimates:
    """The mean at each row of the design. Tests and intervals are made on the link's scale."""
    link, (origin, value, error) = model.estimate.link, model.estimate.baseline(model.design)
    found = combinations(model, rows - origin)
    errors = np.hypot(found.std_error, error)
    found = Estimates.of(found.estimate + value, errors, found.df, model.options.level)
    low, high = link.interval(found.estimate, found.conf_low, found.conf_high)
    return replace(
        found,
        estimate=link.mean(found.estimate),
        std_error=found.std_error * np.abs(link.slope(found.estimate)),
        conf_low=low,
        conf_high=high,
    )


def smooth_functions(
    model: Model, values: Vector, gradients: Matrix, precision: Vector | float = 1e-10
) -> Estimates:
    """Functions of the coefficients, from their values and gradients, by the delta method.

    Gradients from finite differences have a lower `precision` than the data.
    """
    found = combinations(model, gradients, precision)
    values = np.where(np.isnan(found.estimate), np.nan, values)
    return Estimates.of(values, found.std_error, found.df, model.options.level)


def covariance_matrix(model: Model) -> Matrix:
    root, meat = model.linear.unshifted_root, model.covariance.meat
    matrix = root @ root.T * model.estimate.dispersion if meat is None else root @ meat @ root.T
    unknown = np.isnan(coefficients(model).std_error)
    matrix[unknown] = matrix[:, unknown] = np.nan
    return matrix


def is_unbounded(model: Model, contrasts: Matrix) -> Mask:
    """Whether each l'b lacks a finite estimate. The difference of two such coefficients may not."""
    involved = np.asarray(contrasts[:, model.estimate.unbounded].any(axis=1))
    return involved & ~model.linear.estimable(contrasts) if involved.any() else involved


def wald(model: Model, contrasts: Matrix, values: Vector | float = 0.0) -> FTest:
    """The test that each l'b has its value, for independent rows l that are not aliased."""
    linear = model.linear
    if is_unbounded(model, contrasts).any():
        return FTest(math.nan, len(contrasts), model.covariance.df)
    basis, r = np.linalg.qr((linear.shifted(contrasts) @ linear.root).T)
    distances = linear.combine(contrasts) - values
    return wald_along(model, basis.T, solve_triangular(r, distances, trans="T"))


def overall_test(model: Model) -> FTest:
    """The test of all coefficients but the intercept."""
    rank, constant = model.linear.rank, int(model.formula.intercept)
    if model.estimate.unbounded.any():
        return FTest(math.nan, model.estimate.rank - constant, model.covariance.df)
    # The identity as a view of one vector, since thousands of rows would be written for nothing.
    identity = sliding_window_view(np.eye(1, 2 * rank + 1, rank)[0], rank)[rank:0:-1]
    basis, meat = identity[constant:], model.covariance.meat
    variances = None if meat is None else meat[constant:, constant:]
    return wald_along(model, basis, model.linear.effects[constant:], variances=variances)


def wald_along(
    model: Model, basis: Matrix, effects: Vector, given: int = 0, variances: Matrix | None = None
) -> FTest:
    """The test that these `effects`, along the orthonormal rows of `basis`, are noise.

    The first `given` of them are not tested: the others are freed of their correlation with these.
    `variances` is the meat along the basis, where the caller has it without multiplying.
    """
    df, covariance = len(effects) - given, model.covariance
    if not df or model.estimate.is_perfect:
        return FTest(math.nan, df, covariance.df)
    scores = _uncorrelated(model, basis, effects, variances)[given:]
    is_own = covariance.meat is None
    df_resid = model.estimate.joint_df(basis[given:]) if is_own else covariance.df
    return FTest(float(scores @ scores) / df, df, df_resid)


def _uncorrelated(model: Model, basis: Matrix, effects: Vector, variances: Matrix | None) -> Vector:
    """The effects with unit variances and no correlation; NaN if their covariance is singular."""
    covariance, unknown = model.covariance, np.full(len(effects), np.nan)
    if covariance.meat is None:
        return effects / math.sqrt(model.estimate.dispersion)
    too_many = covariance.clusters is not None and len(effects) >= covariance.clusters
    if too_many or covariance.rests_on_one_row(basis).any():
        return unknown
    variances = basis @ covariance.meat @ basis.T if variances is None else variances
    r, failure = lapack.dpotrf(variances)
    size = max(float(np.abs(variances).sum(axis=0).max()), model.estimate.dispersion)
    if failure or lapack.dpocon(r, size)[0] <= NO_VARIANCE:
        return unknown
    scores: Vector = solve_triangular(r, effects, trans="T")
    return scores
