"""The tables and sentences of a report that rest on sums of squares."""

import math
from collections.abc import Iterator, Mapping, Sequence

from betahat.estimators.ols import LeastSquares
from betahat.estimators.ols.effect_sizes import effect_sizes
from betahat.estimators.ols.statistics import explained_sum_of_squares, solution_of
from betahat.inference.estimates import overall_test, statistics
from betahat.messages import Text, some
from betahat.model.model import Model
from betahat.model.residuals import residual_statistics
from betahat.numerics.arrays import Vector
from betahat.results.reports.effect_sentences import f_clause, standardized_columns
from betahat.results.reports.labels import Labels
from betahat.results.reports.narrative import overall_sentences, verdict_sentence
from betahat.results.reports.papers import paper_tables, references, remarks
from betahat.results.reports.summary import (
    coefficient_rows,
    level_percent,
    star_legend,
)
from betahat.tables import (
    Block,
    Cell,
    Number,
    Row,
    Symbol,
    Table,
    TableColumn,
    Words,
    count,
    estimate,
    p_value,
    percent,
    ratio,
    statistic,
    whole,
)


@paper_tables.override(LeastSquares)
def _paper_tables(model: Model, labels: Labels, style: str, stars: bool) -> Sequence[Block]:
    return (_apa_tables if style == "apa" else _spss_tables)(model, labels, stars=stars)


@standardized_columns.override(LeastSquares)
def _standardized_columns(model: Model) -> Mapping[str, Vector]:
    return vars(effect_sizes(model))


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


def _apa_tables(model: Model, labels: Labels, *, stars: bool) -> list[Table]:
    found, interval = statistics(model), Text("paper.apa_interval", level=level_percent(model))
    columns = [
        TableColumn(Text("paper.variable"), key="term"),
        TableColumn(Symbol("B"), key="estimate"),
        TableColumn(Symbol("SE"), key="std_error"),
        TableColumn("β", key="beta"),
        TableColumn(Symbol("t"), key="t_value"),
        TableColumn(Symbol("p"), key="p_value"),
        TableColumn(Symbol("LL"), span=interval, key="conf_low"),
        TableColumn(Symbol("UL"), span=interval, key="conf_high"),
    ]
    fit = Text(
        "paper.apa_fit",
        N=Symbol("N"),
        R=Symbol("R"),
        nobs=count(found["nobs"]),
        r_squared=ratio(found["r_squared"]),
        adjusted=ratio(found["adj_r_squared"]),
    )
    test = f_clause(overall_test(model))
    symbols = {letters: Symbol(letters) for letters in ("B", "SE", "LL", "UL")}
    note = [
        fit,
        *([Text("paper.sentence", words=test)] if test else []),
        Text("paper.apa_symbols", **symbols),
    ]
    footnotes = [
        [
            Text("paper.sentence", words=Symbol(Text("paper.note"))),
            *note,
            *references([model], labels),
            *remarks(model, labels),
        ]
    ]
    return [
        Table(
            columns,
            _rows(model, labels, columns, stars),
            title=Text("paper.apa_title", response=labels.variable(model.formula.response)),
            footnotes=[*footnotes, *([star_legend()] if stars else [])],
            key="coefficients",
        )
    ]


def _spss_tables(model: Model, labels: Labels, *, stars: bool) -> list[Table]:
    response = Text("paper.dependent", response=labels.variable(model.formula.response))
    raw, collinearity = Text("paper.unstandardized"), Text("paper.collinearity")
    columns = [
        TableColumn(Text("paper.variable"), key="term"),
        TableColumn("B", span=raw, key="estimate"),
        TableColumn(Text("paper.std_error"), span=raw, key="std_error"),
        TableColumn(Text("paper.beta"), span=Text("paper.standardized"), key="beta"),
        TableColumn("t", key="t_value"),
        TableColumn(Text("paper.significance"), key="p_value"),
        TableColumn(Text("paper.tolerance"), span=collinearity, key="tolerance"),
        TableColumn("VIF", span=collinearity, key="vif"),
    ]
    coefficients = Table(
        columns,
        _rows(model, labels, columns, stars),
        title=Text("paper.coefficients"),
        footnotes=[
            [response, *references([model], labels), *remarks(model, labels)],
            *([star_legend()] if stars else []),
        ],
        key="coefficients",
    )
    return [
        _model_summary(model, labels, response),
        _analysis_of_variance(model, response),
        coefficients,
    ]


def _rows(model: Model, labels: Labels, columns: list[TableColumn], stars: bool) -> list[Row]:
    sizes = effect_sizes(model)

    def chosen(place: int, cells: dict[str, Number]) -> list[Cell]:
        if place >= model.formula.intercept:
            beta, vif = float(sizes.beta[place]), float(sizes.vif[place])
            cells |= {"beta": ratio(beta), "tolerance": ratio(1 / vif), "vif": statistic(vif)}
        return [cells.get(column.key or "") for column in columns[1:]]

    return coefficient_rows(model, labels.coefficient, stars=stars, chosen=chosen)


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
        [Text("paper.model"), *(TableColumn(Text(f"paper.spss_{key}"), key=key) for key in cells)],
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
