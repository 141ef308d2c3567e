"""Tests of terms and of hypotheses, and effect sizes, as tables."""

from collections.abc import Sequence

from betahat.inference.anova import AnovaRow, anova_type
from betahat.messages import Text
from betahat.reports.summary import kind_of_errors
from betahat.result.model import Model
from betahat.tables import Column, Row, Table, estimate, p_value, ratio, statistic, whole


def anova_table(model: Model, rows: Sequence[AnovaRow], type: int | str = 2) -> Table:
    number, solution = anova_type(type), model.solution
    keys = ("sum_sq", "df", "f_value", "p_value", "partial_eta_squared")
    body = [
        Row(
            [
                row.term,
                estimate(row.sum_sq),
                whole(row.df),
                statistic(row.f_value),
                p_value(row.p_value),
                ratio(row.partial_eta_squared),
            ],
            term=row.term,
        )
        for row in rows
    ]
    reading = [
        Text(f"inference.type_{number}"),
        Text("inference.residual", sum_sq=estimate(solution.rss), df=whole(solution.df_resid)),
    ]
    if model.covariance.kind != "classical":
        df = whole(model.covariance.df)
        reading.append(Text("inference.wald", df=df, kind=kind_of_errors(model)))
    return Table(
        [Column(Text("summary.term"), key="term"), *map(explained, keys)],
        body,
        title=Text("inference.anova", type="I" * number),
        footnotes=[reading],
        key="anova",
    )


def explained(key: str) -> Column:
    return Column(Text(f"inference.{key}"), help=Text(f"inference.help_{key}"), key=key)
