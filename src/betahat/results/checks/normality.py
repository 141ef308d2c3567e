"""The shape of the residuals: the summary's omnibus test, weighed by skew and kurtosis."""

import math
from functools import partial

from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.model.residuals import power_sums, residual_statistics, skew_and_kurtosis
from betahat.numerics.arrays import Vector
from betahat.results.checks.check import ALARM_LEVEL, Check, Diagnostic, Remedy, RowSums, passed
from betahat.results.checks.log_response import LOG_SUMS, MATERIAL_SKEW, logged_formula

MATERIAL_KURTOSIS = 1.0
# From about this many degrees of freedom, the estimates are normal whatever the errors are.
_AMPLE = 100


def _powers(rows: FittedRows) -> Vector:
    """Powers 0 to 4 of the standardized residuals: unequal leverage gives raw ones heavy tails."""
    return power_sums(rows.standardized[rows.leverage < 1])


_POWERS = RowSums("shape_sums", _powers)


def check_normality(model: Model) -> Check:
    skew, kurtosis = skew_and_kurtosis(_POWERS.of(model))
    raw, df, excess = residual_statistics(model), model.estimate.df_resid, kurtosis - 3
    if math.isnan(raw.omnibus + skew):
        return Check("skipped", Text("checks.too_few_rows"))
    result = partial(
        Check,
        statistic=raw.omnibus,
        df=2,
        p_value=raw.omnibus_p_value,
        effect=max(abs(skew), abs(excess) / 2),
        details={"skew": skew, "kurtosis": kurtosis},
    )
    shape = Text("checks.shape", skew=skew, kurtosis=kurtosis)
    # Jarque and Bera's test, in which only the degrees of freedom count as independent rows.
    confirmed = math.exp(-df / 12 * (skew**2 + excess**2 / 4)) < 5 * ALARM_LEVEL
    if raw.omnibus_p_value >= ALARM_LEVEL:
        return result("ok", passed(Text("checks.normality_ok", shape=shape), raw.omnibus_p_value))
    if not confirmed:
        return result("ok", Text("checks.normality_unconfirmed", shape=shape))
    if abs(skew) < MATERIAL_SKEW and abs(excess) < MATERIAL_KURTOSIS:
        return result("ok", Text("checks.normality_slight", shape=shape))
    key = "checks.normality_many_rows" if df >= _AMPLE else "checks.normality_few_rows"
    message = Text(key, shape=shape)
    if logged := logged_formula(model):
        advice = Text("checks.try_formula", formula=logged)
        return result("warning", message, advice=advice, remedy=Remedy(formula=logged))
    return result("warning", message, advice=Text("checks.normality_advice"))


NORMALITY = Diagnostic(
    "normality", check_normality, (_POWERS, *LOG_SUMS), assumes_one_variance=True
)
