"""How well a generalized linear model fits as a whole, by R's definitions."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import betaln, chdtrc

from betahat.estimators.glm.estimate import estimate_of
from betahat.estimators.glm.families import Gamma
from betahat.estimators.glm.ranking import RankedCounts, Ranking
from betahat.estimators.glm.rows import GeneralizedRows
from betahat.estimators.glm.submodels import deviance_of_columns, likelihood_of
from betahat.inference.estimates import overall_test
from betahat.model.model import Model, once
from betahat.model.statistics import Statistics, shown
from betahat.numerics.arrays import Vector


@dataclass(frozen=True)
class LikelihoodStatistics(Statistics):
    nobs: int = shown("count", headline=True)
    df_model: int = shown("whole")
    df_resid: int = shown("whole")
    deviance: float = shown("statistic", "glm", compared=True)
    null_deviance: float = shown("statistic", "glm")
    lr_statistic: float | None = shown("statistic", "glm", compared=True, tested_by="lr_p_value")
    lr_p_value: float | None = shown("p_value", "glm", compared=True)
    wald_statistic: float | None = shown(
        "statistic", "glm", compared=True, tested_by="wald_p_value"
    )
    wald_p_value: float | None = shown("p_value", "glm", compared=True)
    log_likelihood: float = shown("statistic", "glm")
    minus_2_log_likelihood: float = shown("statistic", "glm")
    aic: float = shown("statistic", headline=True, compared=True)
    bic: float = shown("statistic", compared=True)
    dispersion: float = shown("estimate", "glm")
    mcfadden_r_squared: float = shown("ratio", "glm")
    cox_snell_r_squared: float = shown("ratio", "glm")
    nagelkerke_r_squared: float = shown("ratio", "glm", headline=True, compared=True)
    theta: float | None = shown("estimate", "glm", headline=True, compared=True)
    auc: float | None = shown("ratio", "glm", headline=True, compared=True)


def likelihood_statistics(model: Model) -> LikelihoodStatistics:
    estimate = estimate_of(model)
    found = {key: math.nan if value is None else value for key, value in deviances(model).items()}
    family, likelihood = estimate.family, found["log_likelihood"]
    df = estimate.rank - model.formula.intercept
    gain = max(found["gain"], 0.0) / (estimate.dispersion or math.nan) if df else math.nan
    wald = None if model.covariance.meat is None else overall_test(model)
    null = likelihood - found["log_ways"] - found["null_gain"] / 2
    # Measures that set a likelihood against 1 mean nothing where it is a density.
    is_discrete = not family.has_dispersion and null < 0
    cox_snell = -math.expm1(-found["null_gain"] / found["count"]) if is_discrete else math.nan
    return LikelihoodStatistics(
        nobs=model.nobs,
        df_model=df,
        df_resid=estimate.df_resid,
        deviance=found["deviance"],
        null_deviance=found["null_deviance"],
        lr_statistic=None if wald else gain,
        lr_p_value=None if wald else float(chdtrc(df, gain)),
        wald_statistic=wald.chi_square if wald else None,
        wald_p_value=wald.p_value if wald else None,
        minus_2_log_likelihood=-2 * likelihood,
        **estimate.criteria(likelihood),
        dispersion=estimate.dispersion,
        mcfadden_r_squared=-found["null_gain"] / 2 / null if is_discrete else math.nan,
        cox_snell_r_squared=cox_snell,
        nagelkerke_r_squared=(
            cox_snell / -math.expm1(2 * null / found["count"]) if is_discrete else math.nan
        ),
        theta=estimate.theta if estimate.response.family == "negbin" else None,
        auc=found["auc"] if family.is_binomial else None,
    )


@once
def likelihood_sums(model: Model) -> tuple[float, float, float]:
    """The deviance, the log-likelihood and the rows' weight."""
    estimate = estimate_of(model)
    deviance, likelihood, weight = map(float, model.reduce(_sums))
    if estimate.family.has_dispersion:
        scale = deviance / model.nobs
        is_exact = estimate.is_perfect or not scale > 0
        likelihood = math.nan if is_exact else model.reduce(partial(_log_likelihood, scale))
    return deviance, likelihood, weight


@once
def deviances(model: Model) -> dict[str, float]:
    """The sums behind the statistics. `null_gain` is twice the log-likelihood above the null's."""
    estimate, (deviance, likelihood, weight) = estimate_of(model), likelihood_sums(model)
    whole, is_slope = likelihood_of(model), np.arange(model.design.width) >= model.formula.intercept
    null_deviance, _ = deviance_of_columns(model, whole, ~is_slope)
    # Under the inverse link, a predictor of 0 is no model to test against.
    gain = null_gain = null_deviance - deviance if math.isfinite(null_deviance) else math.nan
    if isinstance(estimate.family, Gamma) and model.options.weights and not math.isnan(likelihood):
        likelihood = model.reduce(partial(_as_repeated_rows, deviance / weight))
    has_trials = estimate.family.is_binomial and not estimate.response.levels
    if estimate.response.family == "negbin":
        gain = null_gain = 2 * (likelihood - _null_log_likelihood(model))
    elif estimate.is_firth:
        from betahat.estimators.glm.firth import penalized_gain

        gain = penalized_gain(model, whole, is_slope)
    return {
        "deviance": deviance,
        "null_deviance": null_deviance,
        "log_likelihood": likelihood,
        # Pseudo R² leaves these out, to be the same for trials as for a row each.
        "log_ways": model.reduce(_log_ways) if has_trials else 0.0,
        "gain": gain,
        "null_gain": null_gain,
        "count": model.nobs if estimate.family.has_dispersion else weight,
        "auc": ranked(model).auc if estimate.family.is_binomial else math.nan,
    }


@once
def ranked(model: Model) -> RankedCounts:
    return model.reduce(_ranking).counts()


@once
def classification(model: Model) -> dict[str, Any]:
    """What the summary of a yes or no adds, by its keys in JSON."""
    counts, cut = ranked(model), getattr(model.estimator, "cut", None) or 0.5
    (rejected, false), (missed, found) = table = counts.classified(cut)
    sizes, events, expected = counts.groups()
    variances = expected * (1 - expected / sizes)
    chi_square = float(((events - expected) ** 2 / np.maximum(variances, 1e-12)).sum())
    df = len(sizes) - 2 if _has_independent_trials(model) else 0
    return {
        "classification": {
            "cut": cut,
            "table": table,
            "sensitivity": found / (found + missed),
            "specificity": rejected / (rejected + false),
            "accuracy": (found + rejected) / float(sizes.sum()),
        },
        "hosmer_lemeshow": {
            "chi_square": chi_square if df > 0 else None,
            "df": max(df, 0),
            "p_value": float(chdtrc(df, chi_square)) if df > 0 else None,
        },
    }


def _has_independent_trials(model: Model) -> bool:
    """Hosmer and Lemeshow assume them. Survey weights would fail half of the right models."""
    response, kind = estimate_of(model).response, model.covariance.kind
    is_single = bool(response.levels) and model.options.weights is None
    return kind == "classical" or (is_single and kind.startswith("HC"))


def _ranking(rows: Any) -> Ranking:
    return Ranking.of(rows.response, rows.fitted, rows.prior)


def _sums(rows: Any) -> Vector:
    likelihood = 0.0 if rows.estimate.family.has_dispersion else _log_likelihood(1.0, rows)
    return np.array([rows.deviances.sum(), likelihood, rows.prior.sum()])


def _log_likelihood(scale: float, rows: GeneralizedRows) -> float:
    has_trials = rows.estimate.family.is_binomial and not rows.estimate.response.levels
    return rows.log_likelihood(scale) + (_log_ways(rows) if has_trials else 0.0)


def _as_repeated_rows(scale: float, rows: GeneralizedRows) -> float:
    """R's gamma likelihood, which is reported. It grows with the weights, so no search uses it."""
    each = rows.estimate.family.saturated(rows.response, np.ones_like(rows.prior), scale)
    return float(each @ rows.prior - rows.deviances.sum() / (2 * scale))


def _log_ways(rows: Any) -> float:
    """The sum of the logarithms of the binomial coefficients."""
    y, trials = rows.response, rows.trials
    ways = -betaln(trials * y + 1, trials * (1 - y) + 1) - np.log1p(trials)
    return float(ways @ (rows.prior / trials))


def _null_log_likelihood(model: Model) -> float:
    """With a theta of its own, since at the model's theta the null is fitted too badly."""
    if not model.formula.intercept:
        return math.nan
    rows = model.training_rows
    design = replace(model.design, recipe=rows.recipe.keeping([]))
    null, _ = model.estimator.fit(rows, design)
    return rows.reduce(partial(_log_likelihood_under, design, null))


def _log_likelihood_under(design: Any, estimate: Any, frame: Any) -> float:
    return _log_likelihood(1.0, estimate.rows(design, frame)) if frame.size else 0.0
