"""How well a generalized linear model fits as a whole, by R's definitions."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import betaln, chdtrc

from betahat.estimators.glm.estimate import GeneralizedRows, estimate_of
from betahat.estimators.glm.families import Binomial, Gamma
from betahat.estimators.glm.newton import Likelihood, NoMaximum, ascend
from betahat.estimators.glm.observations import Observations, held_if_few
from betahat.estimators.glm.ranking import RankedCounts, Ranking
from betahat.estimators.glm.start import cold_start
from betahat.model.model import Model, once
from betahat.model.statistics import Statistics, shown
from betahat.numerics.arrays import Vector
from betahat.numerics.matrix import BlockMatrix


@dataclass(frozen=True)
class LikelihoodStatistics(Statistics):
    nobs: int = shown("count", headline=True)
    df_model: int = shown("whole")
    df_resid: int = shown("whole")
    deviance: float = shown("statistic", "glm", compared=True)
    null_deviance: float = shown("statistic", "glm")
    lr_statistic: float = shown("statistic", "glm", compared=True, tested_by="lr_p_value")
    lr_p_value: float = shown("p_value", "glm", compared=True)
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
    estimate, n = estimate_of(model), model.nobs
    found = {key: math.nan if value is None else value for key, value in deviances(model).items()}
    family, likelihood, df = estimate.family, found["log_likelihood"], estimate.rank
    is_negbin = estimate.response.family == "negbin"
    parameters = df + (family.has_dispersion or is_negbin)
    df -= model.formula.intercept
    gain = max(found["gain"], 0.0) / (estimate.dispersion or math.nan) if df else math.nan
    null = likelihood - found["null_gain"] / 2
    cox_snell = -math.expm1(-found["null_gain"] / found["count"])
    # Measures that set a likelihood against 1 mean nothing where it is a density.
    is_discrete = not family.has_dispersion and null < 0
    return LikelihoodStatistics(
        nobs=n,
        df_model=df,
        df_resid=estimate.df_resid,
        deviance=found["deviance"],
        null_deviance=found["null_deviance"],
        lr_statistic=gain,
        lr_p_value=float(chdtrc(df, gain)),
        log_likelihood=likelihood,
        minus_2_log_likelihood=-2 * likelihood,
        aic=2 * parameters - 2 * likelihood,
        bic=math.log(n) * parameters - 2 * likelihood,
        dispersion=estimate.dispersion,
        mcfadden_r_squared=1 - likelihood / null if is_discrete else math.nan,
        cox_snell_r_squared=cox_snell if is_discrete else math.nan,
        nagelkerke_r_squared=(
            cox_snell / -math.expm1(2 * null / found["count"]) if is_discrete else math.nan
        ),
        theta=estimate.theta if is_negbin else None,
        auc=found["auc"] if isinstance(family, Binomial) else None,
    )


@once
def deviances(model: Model) -> dict[str, float]:
    """The sums behind the statistics. `null_gain` is twice the log-likelihood above the null's."""
    estimate = estimate_of(model)
    family, is_binomial = estimate.family, isinstance(estimate.family, Binomial)
    deviance, likelihood, weight, total = map(float, model.reduce(_sums))
    if family.has_dispersion:
        scale = deviance / (weight if isinstance(family, Gamma) else model.nobs)
        is_exact = estimate.is_perfect or not scale > 0
        likelihood = math.nan if is_exact else model.reduce(partial(_log_likelihood, scale))
    null_deviance = _null_deviance(model, total / weight)
    gain = null_gain = null_deviance - deviance
    if estimate.response.family == "negbin":
        gain = null_gain = 2 * (likelihood - _null_log_likelihood(model))
    elif estimate.is_penalized:
        from betahat.estimators.glm.firth import penalized_gain

        gain = penalized_gain(model, np.arange(model.design.width) >= model.formula.intercept)
    return {
        "deviance": deviance,
        "null_deviance": null_deviance,
        "log_likelihood": likelihood,
        "gain": gain,
        "null_gain": null_gain,
        "count": model.nobs if family.has_dispersion else weight,
        "auc": ranked(model).auc if is_binomial else math.nan,
    }


@once
def ranked(model: Model) -> RankedCounts:
    return model.reduce(_ranking).counts()


REMEMBERED = (deviances,)


def _ranking(rows: Any) -> Ranking:
    return Ranking.of(rows.response, rows.fitted, rows.prior)


def _sums(rows: Any) -> Vector:
    likelihood = 0.0 if rows.estimate.family.has_dispersion else _log_likelihood(1.0, rows)
    return np.array(
        [rows.deviances.sum(), likelihood, rows.prior.sum(), rows.prior @ rows.response]
    )


def _log_likelihood(scale: float, rows: GeneralizedRows) -> float:
    y, weights, response = rows.response, rows.prior, rows.estimate.response
    each = rows.estimate.family.log_likelihood(y, rows.fitted, weights, scale)
    if response.family == "binomial" and not response.levels:
        trials = weights if response.trials is None else rows.frame.numbers(response.trials)
        ways = -betaln(trials * y + 1, trials * (1 - y) + 1) - np.log1p(trials, dtype=float)
        each += ways * weights / trials
    return float(each.sum())


@once
def likelihood_of(model: Model) -> Likelihood:
    """Of all training rows."""
    estimate, linear = estimate_of(model), model.linear
    visit = held_if_few(model.training_rows, model.design, estimate.response, model.nobs)
    return Likelihood(visit, estimate.family, linear.shift, linear.alias_tolerance, estimate.kept)


def _null_deviance(model: Model, mean: float) -> float:
    """Of the intercept and the offsets alone."""
    family, visit, predictor = estimate_of(model).family, likelihood_of(model).visit, 0.0
    with np.errstate(all="ignore"):
        if model.formula.intercept:
            predictor = float(family.link.of(np.array(mean)))
        if model.formula.intercept and model.formula.offsets:
            alone = Likelihood(
                lambda work: visit(partial(_on_intercept, work)), family, np.zeros(1), np.zeros(1)
            )
            try:
                *_, (point, _) = ascend(*cold_start(alone, mean), 1e-8)
            except NoMaximum:
                return math.nan
            predictor = float(point.b[0] + point.step[0])
    return model.reduce(partial(_deviance_at, predictor))


def _on_intercept(work: Any, rows: Observations) -> Any:
    matrix = rows.matrix
    constant = BlockMatrix(
        matrix.size, 1, matrix.dense[:1], matrix.at[:1], (), True, matrix.weights
    )
    return work(replace(rows, matrix=constant))


def _deviance_at(predictor: float, rows: Any) -> float:
    family = rows.estimate.family
    with np.errstate(all="ignore"):
        mean = family.link.mean(np.asarray(predictor + rows.offsets))
        return float(rows.prior @ family.deviance(rows.response, mean))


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
