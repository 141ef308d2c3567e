"""The checks of the conditional residuals, and of the groups' effects."""

import math
from functools import partial

import numpy as np
from scipy.special import chdtrc, ndtr

from betahat.estimators.mixed import Mixed
from betahat.estimators.mixed.estimate import effects_in
from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.model.residuals import power_sums, skew_and_kurtosis
from betahat.numerics.arrays import Vector
from betahat.numerics.moments import Moments
from betahat.numerics.summaries import Spread
from betahat.results.checks.check import ALARM_LEVEL, Check, Diagnostic, RowSums, passed
from betahat.results.checks.checkup import diagnostics
from betahat.results.checks.collinearity import COLLINEARITY
from betahat.results.checks.heteroskedasticity import (
    MATERIAL,
    auxiliary_design,
    auxiliary_regression,
)
from betahat.results.checks.log_response import MATERIAL_SKEW
from betahat.results.checks.normality import MATERIAL_KURTOSIS, NORMALITY
from betahat.results.checks.outliers import OUTLIERS
from betahat.results.reports.labels import Level

_FEWEST_GROUPS = 8


def _squares(rows: FittedRows) -> Vector:
    """Standardized, as random slopes leave smaller residuals at the ends of a predictor."""
    return np.nan_to_num(rows.standardized**2, nan=1.0)


def _sums(rows: FittedRows) -> tuple[Spread, Moments, float]:
    squares = _squares(rows)
    moments = Moments.of(auxiliary_design(rows).beside(squares))
    return Spread.of(squares), moments, float(rows.leverage.sum())


_SUMS = RowSums("conditional_variance_sums", _sums)


def check_equal_variance(model: Model) -> Check:
    """Koenker's test. A group's residuals are tied, so only their degrees of freedom count."""
    (squares, moments, parameters), n = _SUMS.of(model), model.nobs
    effects = auxiliary_regression(model, _squares, moments).effects[1:]
    if not (df := len(effects)):
        return Check("skipped", Text("checks.no_predictors"))
    statistic = (n - parameters) * float(effects @ effects) / (squares.squares or math.inf)
    effect = math.sqrt(max(statistic - df, 0.0) * squares.squares / n / (n - parameters))
    effect, p_value = effect / squares.mean, float(chdtrc(df, statistic))
    result = partial(Check, statistic=statistic, df=df, p_value=p_value, effect=effect)
    if p_value >= ALARM_LEVEL / 2:
        return result("ok", passed(Text("checks.heteroskedasticity_ok"), p_value))
    if effect < MATERIAL:
        return result("ok", Text("checks.heteroskedasticity_slight", effect=effect))
    message = Text("mixed.unequal_variance", effect=effect)
    return result("warning", message, advice=Text("mixed.unequal_advice"))


def check_group_effects(model: Model) -> Check:
    """The most extreme group by Bonferroni, then the shape of each effect by Jarque and Bera."""
    found = [
        (f"({name} | {each.name})", each, values)
        for each in effects_in(model)
        for name, values in zip(
            each.grouping.names, each.standardized(model.estimate.dispersion), strict=True
        )
        if np.isfinite(values).sum() >= _FEWEST_GROUPS
    ]
    if not found:
        return Check("skipped", Text("mixed.effects_untested", least=_FEWEST_GROUPS))
    # Perfectly correlated effects tie, and rounding errors must not choose between them.
    term, each, values = max(found, key=lambda own: round(np.nanmax(np.abs(own[2])), 4))
    worst = int(np.nanargmax(np.abs(values)))
    size, tested = abs(float(values[worst])), sum(len(own) for _, _, own in found)
    p_value = min(2 * tested * float(ndtr(-size)), 1.0)
    level = Level(each.levels(model.design, [worst])[0], each.name.strip("`"))
    extreme = {"level": level, "term": term, "size": size}
    result = partial(Check, statistic=float(values[worst]), p_value=p_value)
    warning = partial(result, "warning", advice=Text("mixed.effects_advice"))
    if p_value < ALARM_LEVEL:
        return warning(Text("mixed.effects_outlying", **extreme))
    for term, _, values in found:
        skew, kurtosis = skew_and_kurtosis(power_sums(z := values[np.isfinite(values)]))
        excess = kurtosis - 3
        # With few groups the test rejects too often, so it is held to a stricter level.
        is_clear = math.exp(-len(z) / 12 * (skew**2 + excess**2 / 4)) < ALARM_LEVEL / 20
        if is_clear and (abs(skew) > MATERIAL_SKEW or abs(excess) > MATERIAL_KURTOSIS):
            shape = Text("checks.shape", skew=skew, kurtosis=kurtosis)
            return warning(Text("mixed.effects_not_normal", term=term, shape=shape))
    return result("ok", passed(Text("mixed.effects_ok", **extreme), p_value))


_EQUAL_VARIANCE = Diagnostic("heteroskedasticity", check_equal_variance, (_SUMS,))
_GROUP_EFFECTS = Diagnostic("group_effects", check_group_effects, catalogue="mixed")


@diagnostics.override(Mixed)
def _listed(model: Model) -> list[Diagnostic]:
    return [COLLINEARITY, _EQUAL_VARIANCE, NORMALITY, OUTLIERS, _GROUP_EFFECTS]
