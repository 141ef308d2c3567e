"""Checks of what a family assumes: its dispersion, its zeros, its shape, and enough events."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc, gammaincc, ndtr, ndtri

from betahat.errors import Note
from betahat.estimators.glm import Generalized
from betahat.estimators.glm.estimate import estimate_of
from betahat.estimators.glm.rows import GeneralizedRows
from betahat.messages import Text, some_rows
from betahat.model.model import Model
from betahat.model.residuals import power_sums, skew_and_kurtosis
from betahat.numerics.arrays import Mask, Vector
from betahat.results.checks.check import (
    ALARM_LEVEL,
    Check,
    Diagnostic,
    Remedy,
    RowSums,
    gather,
    has_robust_errors,
    obstacle,
    passed,
    row_names,
)
from betahat.results.checks.checkup import diagnostics
from betahat.results.checks.findings import summary_findings, summary_sums
from betahat.results.checks.nonlinearity import NONLINEARITY, check_nonlinearity

# A variance this many times the family's makes the errors about a tenth too small.
_MATERIAL_DISPERSION = 1.2
_FEW_EVENTS, _AMPLE_EVENTS = 5, 10
_FEW_OUTLIERS = 5


def _is_impossible(rows: GeneralizedRows) -> Mask:
    """Whatever the variance, at most one row in k is k times its mean (Markov's inequality)."""
    y, mean, most = rows.response, rows.fitted, rows.estimate.nobs / ALARM_LEVEL
    found = y / most > mean
    return found | (1 - y > most * (1 - mean)) if rows.estimate.family.is_binomial else found


def _impossible_rows(rows: GeneralizedRows) -> list[int]:
    return rows.frame.positions[found].tolist() if (found := _is_impossible(rows)).any() else []


_IMPOSSIBLE = RowSums("impossible_rows", _impossible_rows)


def _excess_sums(rows: GeneralizedRows) -> Vector:
    """Squared residuals less what the family expects of them: the sum, and its cumulants.

    These are the score tests of Dean and Lawless (1989) and of Tarone (1979). Each row is divided
    by its variance plus 1, so that neither the largest means nor the smallest decide alone.
    """
    is_binomial, size = rows.estimate.family.is_binomial, rows.trials
    trials, share = (size, rows.fitted) if is_binomial else (math.inf, 0.0)
    residuals, variance = rows.residuals * size, rows.estimate.family.variance(rows.fitted) * size
    skew, pairs, scaled = 1 - 2 * share, 1 - 1 / trials, variance / (variance + 1)
    excess = (residuals**2 - variance - skew * residuals) / (variance + 1)
    third = pairs * scaled**2 * (8 * (1 - 2 / trials) * scaled + 4 * skew**2 / (variance + 1))
    pearson = np.where(_is_impossible(rows), 0.0, residuals**2 / np.maximum(variance, 1e-300))
    each = excess, pairs * scaled, 2 * pairs * scaled**2, third, pearson
    return np.array([values.sum() for values in each])


_EXCESS = RowSums("excess_variance", _excess_sums)


def check_overdispersion(model: Model) -> Check:
    excess, expected, second, third, pearson = _EXCESS.of(model).tolist()
    estimate = estimate_of(model)
    if not second > 0:
        return Check("skipped", Text("glm.single_trials"))
    kept = (estimate.df_resid - estimate.separated) / (model.nobs - estimate.separated)
    ratio = pearson / max(estimate.df_resid - estimate.separated, 1)
    # The tail of a gamma distribution with the same three cumulants.
    z, shape = (excess + (1 - kept) * expected) / math.sqrt(second), 4 * second**3 / (third**2 or 1)
    p_value = float(gammaincc(shape, max(shape + z * math.sqrt(shape), 0.0)))
    result = partial(Check, statistic=ratio, p_value=p_value, effect=ratio)
    if p_value >= ALARM_LEVEL:
        return result("ok", passed(Text("glm.overdispersion_ok", ratio=ratio), p_value))
    if ratio < _MATERIAL_DISPERSION:
        return result("ok", Text("glm.overdispersion_slight", ratio=ratio))
    if has_robust_errors(model):
        return result("ok", Text("glm.overdispersion_allowed", ratio=ratio))
    message = Text("glm.overdispersion_found", ratio=ratio, factor=math.sqrt(ratio))
    if estimate.family.is_binomial:
        return result("warning", message, advice=Text("glm.use_robust"), remedy=_ROBUST)
    remedy = Remedy({"family": "negbin"})
    return result("warning", message, advice=Text("glm.use_negbin"), remedy=remedy)


def _zero_sums(rows: GeneralizedRows) -> Vector:
    zeros = np.zeros(rows.frame.size)
    chances = rows.estimate.family.below(zeros, rows.fitted, zeros + 1)[1]
    return np.array([np.count_nonzero(rows.response == 0), chances.sum(), chances @ (1 - chances)])


_ZEROS = RowSums("zeros", _zero_sums)


def check_zeros(model: Model) -> Check:
    observed, expected, variance = _ZEROS.of(model).tolist()
    z = (observed - expected - 0.5) / math.sqrt(variance + 0.25)
    p_value, effect = float(ndtr(-z)), (observed - expected) / model.nobs
    values = {"observed": round(observed), "expected": expected}
    result = partial(Check, statistic=z, p_value=p_value, effect=effect, details=values)
    if p_value >= ALARM_LEVEL or effect < 0.02:
        return result("ok", Text("glm.zeros_ok", **values))
    message = Text("glm.zeros_found", **values)
    if estimate_of(model).response.family == "poisson":
        remedy = Remedy({"family": "negbin"})
        return result("warning", message, advice=Text("glm.zeros_negbin"), remedy=remedy)
    name = model.formula.response.text
    return result("warning", message, advice=Text("glm.zeros_advice", name=name))


def _residual_sums(rows: GeneralizedRows) -> tuple[Vector, Vector]:
    """The residuals' powers from 0 to 4, and the sums that relate their squares to the fit."""
    residuals = rows.normal_residuals
    if residuals is None:
        residuals = rows.weighted_residuals / math.sqrt(rows.estimate.dispersion)
    known = ~np.isnan(residuals)
    r, fit = residuals[known], (rows.predictor - rows.estimate.linear.centered[0])[known]
    return power_sums(r), np.array([fit.sum(), fit @ fit, fit @ (r * r)])


_RESIDUALS = RowSums("quantile_residuals", _residual_sums)


def check_variance(model: Model) -> Check:
    """Koenker's test of whether the residuals' spread still moves with the linear predictor."""
    (n, _, squares, _, fourth), (fit, fit_squares, crossed) = _RESIDUALS.of(model)
    spread, noise = fit_squares - fit**2 / n, fourth - squares**2 / n
    if not (spread > 1e-12 * fit_squares and noise > 0):
        return Check("skipped", Text("checks.no_predictors"))
    covariance = crossed - fit * squares / n
    statistic = float(n * covariance**2 / (spread * noise))
    # The variance's relative change over one standard deviation of the predictor.
    effect, p_value = (
        float(covariance / math.sqrt(spread / n) / squares),
        float(chdtrc(1, statistic)),
    )
    result = partial(Check, statistic=statistic, df=1, p_value=p_value, effect=abs(effect))
    if p_value >= ALARM_LEVEL or abs(effect) < 0.15:
        return result("ok", Text("glm.variance_ok"))
    if has_robust_errors(model):
        return result("ok", Text("glm.variance_allowed"))
    is_faster = effect * estimate_of(model).link.slope(np.ones(1))[0] > 0
    message = Text("glm.variance_faster" if is_faster else "glm.variance_slower")
    return result("warning", message, advice=Text("glm.use_robust"), remedy=_ROBUST)


def check_distribution(model: Model) -> Check:
    """Jarque and Bera's test, at a lower level than the others since it alarms too readily."""
    powers, _ = _RESIDUALS.of(model)
    skew, kurtosis = skew_and_kurtosis(powers)
    statistic = float(powers[0]) / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    p_value, values = math.exp(-statistic / 2), {"skew": skew, "kurtosis": kurtosis}
    result = partial(Check, statistic=statistic, df=2, p_value=p_value, effect=abs(skew))
    shape = Text("checks.shape", **values)
    if p_value >= ALARM_LEVEL / 10 or (abs(skew) < 0.4 and abs(kurtosis - 3) < 1):
        return result("ok", Text("glm.distribution_ok", shape=shape), details=values)
    message, advice = Text("glm.distribution_found", shape=shape), Text("glm.distribution_advice")
    return result("warning", message, advice=advice, details=values)


def _rarest(rows: GeneralizedRows) -> tuple[list[tuple[float, int]], int]:
    """The least chance of a row's value or a more extreme one, its position, and the outliers."""
    less, at_most = rows.chances
    tails = np.fmin(np.minimum(at_most, 1 - less), 1.0)
    count = int(np.count_nonzero(2 * rows.estimate.nobs * tails < ALARM_LEVEL))
    return [(float(tails.min()), int(rows.frame.positions[tails.argmin()]))], count


_RAREST = RowSums("rarest_row", _rarest)


def check_outliers(model: Model) -> Check:
    rarest, count = _RAREST.of(model)
    # A few gross values raise the dispersion too, and must not hide behind it.
    if count > _FEW_OUTLIERS and model.estimate.row_dispersion > model.estimate.dispersion:
        return Check("skipped", Text("glm.outliers_overdispersed"))
    chance, position = min(rarest)
    size, rows = -float(ndtri(min(max(chance, 1e-16), 0.5))), row_names(model, np.array([position]))
    p_value = min(2 * model.nobs * chance, 1.0)
    result = partial(Check, statistic=size, p_value=p_value, details={"rows": rows})
    if p_value >= ALARM_LEVEL:
        return result("ok", Text("glm.outliers_ok"))
    message = Text("glm.outliers_found", rows=some_rows(rows))
    return result("warning", message, advice=Text("glm.outliers_advice"))


def _event_sums(rows: GeneralizedRows) -> Vector:
    return np.array([(rows.trials * share).sum() for share in (rows.response, 1 - rows.response)])


_EVENTS = RowSums("events", _event_sums)


def check_events(model: Model) -> Check:
    """Faults are common below 5 events a slope, and rare from there on (Vittinghoff, 2007)."""
    estimate, fewer = estimate_of(model), round(float(_EVENTS.of(model).min()))
    if not (slopes := estimate.rank - model.formula.intercept):
        return Check("skipped", Text("checks.no_predictors"))
    each = fewer / slopes
    message = Text("glm.events_are", count=fewer, each=each)
    if each >= _FEW_EVENTS or estimate.is_firth:
        remark = Text("glm.events_modest") if each < _AMPLE_EVENTS else None
        return Check("ok", message, statistic=each, remark=remark)
    remedy = Remedy({"firth": True}) if estimate.link.name == "logit" else None
    advice = Text("glm.events_advice")
    return Check("warning", message, statistic=each, advice=advice, remedy=remedy)


def check_link(model: Model) -> Check:
    """A curve in the whole predictor that no single term explains may be a wrong link."""
    found = check_nonlinearity(model)
    return (
        replace(found, advice=Text("glm.other_link")) if found.warns and not found.terms else found
    )


def check_separation(model: Model) -> Check:
    for note in estimate_of(model).notes(model.design):
        if note.code == "separation":
            is_logit = model.estimate.link.name == "logit"
            remedy = Remedy({"firth": True}) if is_logit else None
            return Check("warning", note.text, terms=note.about, remedy=remedy)
    return Check("ok", Text("glm.separation_ok"))


def _diagnostic(name: str, judge: Any, *sums: RowSums[Any]) -> Diagnostic:
    return Diagnostic(name, judge, sums, catalogue="glm")


_ROBUST = Remedy({"vcov": "HC3"})
_SEPARATION = _diagnostic("separation", check_separation)
OVERDISPERSION = _diagnostic("overdispersion", check_overdispersion, _EXCESS)
_VARIANCE = _diagnostic("dispersion", check_variance, _RESIDUALS)
_EXCESS_ZEROS = _diagnostic("excess_zeros", check_zeros, _ZEROS)
_DISTRIBUTION = _diagnostic("distribution", check_distribution, _RESIDUALS)
_OUTLIERS = _diagnostic("outliers", check_outliers, _RAREST)
_FEW = _diagnostic("few_events", check_events, _EVENTS)
_LINK = _diagnostic("nonlinearity", check_link, *NONLINEARITY.sums)


def can_test_overdispersion(model: Model) -> bool:
    """Whether the test of overdispersion applies, which needs whole counts."""
    response = estimate_of(model).response
    is_whole = response.family == "binomial" or not response.has_fractions
    return response.has_fixed_variance and is_whole


@diagnostics.override(Generalized)
def _listed(model: Model) -> list[Diagnostic]:
    estimate = estimate_of(model)
    family, has_distribution = estimate.response.family, estimate.has_distribution
    # Weights beside robust errors may be a survey's, which say nothing about a row's variance.
    if estimate.family.has_dispersion and model.options.weights and has_robust_errors(model):
        has_distribution = False
    applies = {
        _SEPARATION: bool(estimate.separated),
        OVERDISPERSION: can_test_overdispersion(model),
        _VARIANCE: estimate.family.has_dispersion or family == "negbin",
        _EXCESS_ZEROS: has_distribution and family in ("poisson", "negbin"),
        _DISTRIBUTION: has_distribution and family in ("negbin", "gamma", "gaussian"),
        _OUTLIERS: has_distribution,
        _FEW: family == "binomial",
    }
    shared = [_LINK if each is NONLINEARITY else each for each in diagnostics.default(model)]
    return [*(each for each in applies if applies[each]), *shared]


@summary_findings.override(Generalized)
def _findings(model: Model) -> Iterator[Note]:
    return count_findings(model, check_overdispersion)


def count_findings(model: Model, overdispersion: Callable[[Model], Check]) -> Iterator[Note]:
    """A row with a mean of next to 0 has no leverage, however far it pulls the coefficients."""
    if estimate_of(model).family.ends and not obstacle(model):
        is_tested = can_test_overdispersion(model)
        gather(model, [*summary_sums(model), _IMPOSSIBLE, *[_EXCESS] * is_tested])
        if positions := _IMPOSSIBLE.of(model):
            rows = some_rows(row_names(model, np.array(positions[:5])), 5, len(positions))
            yield Note("impossible_row", Text("glm.impossible", count=len(positions), rows=rows))
        if is_tested and (found := overdispersion(model)).warns:
            yield Note("overdispersion", found.sentences)
    yield from summary_findings.default(model)
