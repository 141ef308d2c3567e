"""Rows that the model misses by more than any of so many rows should be missed (Bonferroni)."""

from functools import partial

import numpy as np
from scipy.special import stdtr, stdtrit

from betahat.messages import Text, some
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.results.checks.check import ALARM_LEVEL, Check
from betahat.results.checks.extremes import Extremes

# Outliers matter if they hold this share of the residual sum of squares, or one is this far out.
MATERIAL_SHARE, GROSS = 0.005, 10.0

OutlierSums = tuple[Extremes, int, int, float]


def outlier_sums(rows: FittedRows) -> OutlierSums:
    """The largest studentized residuals, the rows tested, the outliers and their sum of squares."""
    solution, sizes = rows.solution, np.abs(rows.studentized)
    limit = -stdtrit(solution.df_resid - 1, ALARM_LEVEL / 2 / solution.nobs)
    beyond = rows.weighted_residuals[sizes > limit]
    return Extremes.of(rows, sizes), int((rows.leverage < 1).sum()), len(beyond), beyond @ beyond


def check_outliers(model: Model, sums: OutlierSums) -> Check:
    extremes, tested, count, squares = sums
    rows, df = extremes.rows(model), model.solution.df_resid - 1
    worst, share = rows[0], float(squares) / model.solution.rss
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
    names = some([str(row.row) for row in rows[:count]], 5, count)
    found = Text("checks.outliers_found", count=count, rows=names, share=share)
    if share < MATERIAL_SHARE and size < GROSS:
        return result("ok", Text("checks.outliers_slight", found=found))
    return result("warning", found, advice=Text("checks.outliers_advice"))
