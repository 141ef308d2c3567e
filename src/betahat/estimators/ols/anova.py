"""The analysis of variance proper: each term's test with its sum of squares."""

import math
from dataclasses import dataclass

from betahat.estimators.ols import LeastSquares
from betahat.estimators.ols.statistics import solution_of
from betahat.inference.anova import TermRow, anova, anova_reading, term_tests
from betahat.messages import Text
from betahat.model.model import Model
from betahat.model.statistics import shown
from betahat.tables import estimate, whole


@dataclass(frozen=True)
class AnovaRow(TermRow):
    """With robust errors F is a Wald test; the sum of squares and eta squared do not change."""

    sum_sq: float = shown("estimate", "inference")
    df: int = shown("whole", "inference")
    f_value: float = shown("statistic", "inference")
    p_value: float = shown("p_value", "inference")
    partial_eta_squared: float = shown("ratio", "inference")


@anova.override(LeastSquares)
def _with_sums_of_squares(model: Model, type: int | str = 2) -> list[TermRow]:
    solution = solution_of(model)
    rows: list[TermRow] = []
    for term, test, effects in term_tests(model, type):
        sum_sq = float(effects @ effects) if test.df else math.nan
        sum_sq = 0.0 if sum_sq <= solution.rounding**2 else sum_sq
        share = sum_sq / (sum_sq + solution.rss or math.nan)
        rows.append(AnovaRow(term, sum_sq, test.df, test.f_value, test.p_value, share))
    return rows


@anova_reading.override(LeastSquares)
def _residual_sum_of_squares(model: Model, type: int) -> tuple[Text, list[Text]]:
    solution = solution_of(model)
    residual = {"sum_sq": estimate(solution.rss), "df": whole(solution.df_resid)}
    reading = [Text(f"inference.type_{type}"), Text("inference.residual", **residual)]
    return Text("inference.anova", type="I" * type), reading
