"""Residuals that are too large for chance, given how many rows there are (Bonferroni)."""

from functools import partial

import numpy as np
from scipy.special import stdtr, stdtrit

from betahat.messages import Text, some_rows
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.results.checks.check import ALARM_LEVEL, Check, Diagnostic, RowSums
from betahat.results.checks.extremes import Extremes

# Outliers matter if they hold this share of the residual sum of squares, or one is this far out.
MATERIAL_SHARE, GROSS = 0.005, 10.0


def _sums(rows: FittedRows) -> tuple[Extremes, int, int, float]:
    """The largest studentized residuals, the rows tested, the outliers and their sum of squares."""
    estimate, sizes = rows.estimate, np.abs(rows.studentized)
    limit = -stdtrit(estimate.df_resid - 1, ALARM_LEVEL / 2 / estimate.nobs)
    beyond = rows.weighted_residuals[sizes > limit]
    return Extremes.of(rows, sizes), int((rows.leverage < 1).sum()), len(beyond), beyond @ beyond


_SUMS = RowSums("outlier_sums", _sums)


def check_outliers(model: Model) -> Check:
    extremes, tested, count, squares = _SUMS.of(model)
    rows, df = extremes.rows(model), model.estimate.df_resid - 1
    worst, share = rows[0], float(squares) / model.estimate.residual_length**2
    size = abs(worst.studentized)
    result = partial(
        Check,
        statistic=worst.studentized,
        df=df,
        p_value=min(1.0, tested * 2 * float(stdtr(df, -size))),
        effect=share,
        details={"count": count, "rows": rows[:count]},
    )
    if not count:
        return result("ok", Text("checks.outliers_ok", row=str(worst.row), size=size))
    names = some_rows([row.row for row in rows[:count]], 5, count)
    found = Text("checks.outliers_found", count=count, rows=names, share=share)
    if share < MATERIAL_SHARE and size < GROSS:
        return result("ok", Text("checks.outliers_slight", found=found))
    return result("warning", found, advice=Text("checks.outliers_advice"))


OUTLIERS = Diagnostic("outliers", check_outliers, (_SUMS,), assumes_one_variance=True)
