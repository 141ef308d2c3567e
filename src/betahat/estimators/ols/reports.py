"""The tables and sentences of a report that rest on sums of squares."""

import math
from collections.abc import Iterator, Sequence

from betahat.estimators.ols import LeastSquares
from betahat.estimators.ols.statistics import explained_sum_of_squares, solution_of
from betahat.inference.estimates import overall_test, standardized_columns, statistics
from betahat.messages import Text, some
from betahat.model.model import Model
from betahat.model.residuals import residual_statistics
from betahat.results.reports.labels import Labels
from betahat.results.reports.narrative import overall_sentences, verdict_sentence
from betahat.results.reports.papers import apa_columns, paper_table, paper_tables
from betahat.results.reports.phrases import f_clause
from betahat.tables import (
    Block,
    Cell,
    Symbol,
    Table,
    TableColumn,
    Words,
    count,
    estimate,
    headed,
    p_value,
    percent,
    ratio,
    statistic,
    whole,
)


@paper_tables.override(LeastSquares)
def _paper_tables(model: Model, labels: Labels, style: str, stars: bool) -> Sequence[Block]:
    return (_apa_tables if style == "apa" else _spss_tables)(model, labels, stars)


@overall_sentences.override(LeastSquares)
def _explained_variance(model: Model, labels: Labels) -> Iterator[Text]:
    found = statistics(model)
    yield Text(
        "narrative.explained" if model.formula.intercept else "narrative.explained_from_zero",
        response=labels.variable(model.formula.response),
        share=percent(found["r_squared"]),
        R=Symbol("R"),
        r_squared=ratio(found["r_squared"]),
        adjusted=ratio(found["adj_r_squared"]),
    )
    yield verdict_sentence(model, overall_test(model))


def _apa_tables(model: Model, labels: Labels, stars: bool) -> list[Table]:
    found, test = statistics(model), f_clause(overall_test(model))
    note = [
        Text("paper.sentence", words=Symbol(Text("paper.note"))),
        Text(
            "paper.apa_fit",
            N=Symbol("N"),
            R=Symbol("R"),
            nobs=count(found["nobs"]),
            r_squared=ratio(found["r_squared"]),
            adjusted=ratio(found["adj_r_squared"]),
        ),
        *([Text("paper.sentence", words=test)] if test else []),
        Text("paper.apa_symbols", **{each: Symbol(each) for each in ("B", "SE", "LL", "UL")}),
    ]
    columns = apa_columns(model)
    columns.insert(2, TableColumn("β", key="beta"))
    title = Text("paper.apa_title", response=labels.variable(model.formula.response))
    return [paper_table(model, labels, stars, title, columns, note, **_standardized(model))]


def _spss_tables(model: Model, labels: Labels, stars: bool) -> list[Table]:
    response = Text("paper.dependent", response=labels.variable(model.formula.response))
    raw, collinearity = Text("paper.unstandardized"), Text("paper.collinearity")
    columns = [
        TableColumn("B", span=raw, key="estimate"),
        headed("paper.std_error", span=raw),
        TableColumn(Text("paper.beta"), span=Text("paper.standardized"), key="beta"),
        TableColumn("t", key="t_value"),
        headed("paper.significance", key="p_value"),
        headed("paper.tolerance", span=collinearity),
        TableColumn("VIF", span=collinearity, key="vif"),
    ]
    title = Text("paper.coefficients")
    return [
        _model_summary(model, labels, response),
        _analysis_of_variance(model, response),
        paper_table(model, labels, stars, title, columns, [response], **_standardized(model)),
    ]


def _standardized(model: Model) -> dict[str, list[Cell]]:
    """The intercept's cells are blank."""
    sizes, first = standardized_columns(model), int(model.formula.intercept)
    return {
        key: [*[None] * first, *map(shown, sizes[key][first:].tolist())]
        for key, shown in (("beta", ratio), ("tolerance", ratio), ("vif", statistic))
    }


def _model_summary(model: Model, labels: Labels, response: Text) -> Table:
    found = statistics(model)
    cells = {
        "r": ratio(math.sqrt(found["r_squared"])),
        "r_squared": ratio(found["r_squared"]),
        "adj_r_squared": ratio(found["adj_r_squared"]),
        "sigma": estimate(found["sigma"]),
        "durbin_watson": statistic(residual_statistics(model).durbin_watson),
        "nobs": count(found["nobs"]),
    }
    constant = [Text("report.constant")] if model.formula.intercept else []
    terms = some([*constant, *map(labels.term, model.formula.terms)], 20)
    return Table(
        [Text("paper.model"), *(headed(f"paper.spss_{key}", key=key) for key in cells)],
        [["1", *cells.values()]],
        title=Text("paper.model_summary"),
        footnotes=[[Text("paper.predictors", terms=terms), response]],
        key="statistics",
    )


def _analysis_of_variance(model: Model, response: Text) -> Table:
    found, solution = statistics(model), solution_of(model)
    explained, df = explained_sum_of_squares(model), found["df_model"]
    test = [statistic(found["f_statistic"]), p_value(found["f_p_value"])]
    rows: list[list[Cell]] = [
        [
            Text("paper.regression"),
            estimate(explained),
            whole(df),
            estimate(explained / df if df else None),
            *test,
        ],
        [
            Text("paper.residual"),
            estimate(solution.rss),
            whole(found["df_resid"]),
            estimate(solution.variance),
        ],
        [Text("paper.total"), estimate(explained + solution.rss), whole(df + found["df_resid"])],
    ]
    notes = [response]
    if model.covariance.kind != "classical":
        notes.append(Text("paper.wald", df=df, df_resid=model.covariance.df))
    headers = [Text("paper.sum_of_squares"), Text("paper.df"), Text("paper.mean_square")]
    tests = [TableColumn("F", key="f_value"), TableColumn(Text("paper.significance"))]
    columns: list[Words | TableColumn] = [Text("paper.source"), *headers, *tests]
    return Table(columns, rows, title=Text("paper.anova"), footnotes=[notes], key="overall_anova")
