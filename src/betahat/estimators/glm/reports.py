"""The tables and sentences that a reader of SPSS or of a medical journal expects."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from betahat.estimators.glm import Generalized
from betahat.estimators.glm.effect_sizes import ratio_table
from betahat.estimators.glm.estimate import estimate_of
from betahat.estimators.glm.statistics import classification
from betahat.inference.estimates import FTest, coefficients, overall_test, statistics
from betahat.messages import Text
from betahat.model.model import Model
from betahat.results.fit import further_content
from betahat.results.reports import summary
from betahat.results.reports.labels import Labels
from betahat.results.reports.narrative import overall_sentences, verdict_sentence
from betahat.results.reports.papers import apa_columns, interval_columns, paper_table, paper_tables
from betahat.results.reports.phrases import f_clause
from betahat.tables import (
    Block,
    Number,
    Row,
    Symbol,
    Table,
    TableColumn,
    Words,
    count,
    headed,
    p_value,
    percent,
    ratio,
    statistic,
    whole,
)

# Each unadjusted ratio takes a fit of its own.
_MOST_UNADJUSTED = 30


def _is_binomial(model: Model) -> bool:
    return estimate_of(model).family.is_binomial


@further_content.override(Generalized)
def _content(model: Model) -> Mapping[str, Any]:
    return {"event": model.estimate.event, **classification(model)} if _is_binomial(model) else {}


@summary.result_blocks.override(Generalized)
def _blocks(model: Model, stars: bool) -> list[Block]:
    return [*summary.result_blocks.default(model, stars), *_binary_tables(model)]


def _binary_tables(model: Model) -> list[Table]:
    if not _is_binomial(model):
        return []
    found = classification(model)["classification"]
    levels: Sequence[Words] = estimate_of(model).response.levels
    levels = levels or (Text("glm.failure"), Text("glm.success"))
    rates = found["specificity"], found["sensitivity"]
    rows = [
        Row([level, *(count(round(each)) for each in counts), percent(rate)])
        for level, counts, rate in zip(levels, found["table"], rates, strict=True)
    ]
    rows.append(Row([Text("glm.overall"), None, None, percent(found["accuracy"])]))
    predicted = [TableColumn(level, span=Text("glm.predicted")) for level in levels]
    classified = Table(
        [Text("glm.observed"), *predicted, Text("glm.correct")],
        rows,
        title=Text("glm.classification"),
        footnotes=[[Text("glm.classification_reading", cut=found["cut"], event=levels[1])]],
        key="classification",
    )
    test, reading = classification(model)["hosmer_lemeshow"], Text("glm.hosmer_lemeshow_reading")
    numbers = test["chi_square"], test["df"], test["p_value"]
    tests = [_test_table("hosmer_lemeshow", *numbers, reading)] if test["df"] else []
    return [*tests, classified]


def _test_table(key: str, chi_square: float, df: int, p: float, *reading: Text) -> Table:
    columns = [Text("glm.chi_square"), Text("paper.df"), Text("summary.p_value")]
    cells, footnotes = [statistic(chi_square), whole(df), p_value(p)], [*reading]
    return Table(columns, [cells], title=Text(f"glm.{key}"), footnotes=footnotes, key=key)


def _overall_test(model: Model) -> FTest:
    """The likelihood ratio's, unless the errors are robust."""
    found = statistics(model)
    if model.covariance.kind != "classical" or not found["df_model"]:
        return overall_test(model)
    return FTest(found["lr_statistic"] / found["df_model"], found["df_model"], math.inf)


@overall_sentences.override(Generalized)
def _overall(model: Model, labels: Labels) -> Iterator[Text]:
    found = statistics(model)
    if offsets := [labels.variable(offset) for offset in model.formula.offsets]:
        yield Text("glm.offset_is", offsets=offsets)
    yield Text("glm.method_is", method=model.estimator.method(model.design.recipe))
    yield verdict_sentence(model, _overall_test(model))
    if _is_binomial(model):
        values = {key: ratio(found[key]) for key in ("nagelkerke_r_squared", "auc")}
        yield Text("glm.binary_fit", R=Symbol("R"), **values)
    elif found["null_deviance"] > 0:
        yield Text("glm.explained", share=percent(1 - found["deviance"] / found["null_deviance"]))


@paper_tables.override(Generalized)
def _paper_tables(model: Model, labels: Labels, style: str, stars: bool) -> Sequence[Block]:
    return (_apa_tables if style == "apa" else _spss_tables)(model, labels, stars)


def _apa_tables(model: Model, labels: Labels, stars: bool) -> list[Table]:
    found, symbols = statistics(model), {each: Symbol(each) for each in ("B", "SE", "LL", "UL")}
    note = [Text("paper.sentence", words=Symbol(Text("paper.note")))]
    note.append(Text("glm.apa_rows", N=Symbol("N"), nobs=count(model.nobs)))
    if clause := f_clause(_overall_test(model)):
        note.append(Text("paper.sentence", words=clause))
    if _is_binomial(model):
        value = ratio(found["nagelkerke_r_squared"])
        note.append(Text("glm.apa_nagelkerke", R=Symbol("R"), value=value))
    note.append(
        Text("glm.apa_symbols", link=Text(f"glm.link_{model.estimate.link.name}"), **symbols)
    )
    title = Text("paper.apa_title", response=labels.event(model))
    tables = [_coefficients(model, labels, stars, apa_columns(model), title, note)]
    is_adjusted = 1 < len(model.formula.variables) <= _MOST_UNADJUSTED
    if model.estimate.link.has_ratios and model.rows is not None and is_adjusted:
        tables.append(ratio_table(model, labels))
    return tables


def _spss_tables(model: Model, labels: Labels, stars: bool) -> list[Table]:
    found, has_ratios = statistics(model), model.estimate.link.has_ratios
    interval = Text(
        "glm.spss_interval" if has_ratios else "summary.interval",
        level=summary.level_percent(model),
    )
    test = [TableColumn("Wald", key="wald"), headed("paper.df", key="one")]
    columns = [
        TableColumn("B", key="estimate"),
        headed("paper.std_error"),
        *(test if math.isinf(model.covariance.df) else [TableColumn("t", key="t_value")]),
        headed("paper.significance", key="p_value"),
        *interval_columns(
            model, "Exp(B)", Text("summary.conf_low"), Text("summary.conf_high"), interval
        ),
    ]
    said = [Text("paper.dependent", response=labels.event(model))]
    overall = _overall_test(model)
    omnibus = _test_table("omnibus", overall.chi_square, overall.df, overall.p_value)
    keys = ["deviance", "df_resid", "log_likelihood", "aic", "bic", "dispersion", "theta"]
    if _is_binomial(model):
        keys = ["minus_2_log_likelihood", "cox_snell_r_squared", "nagelkerke_r_squared", "auc"]
    listed = [found.listed()[key] for key in (*keys, "nobs") if key in found.listed()]
    fit = Table(
        [TableColumn(each.label, key=each.key) for each in listed],
        [[Number(each.value, each.kind) for each in listed]],
        title=Text("paper.model_summary"),
        key="statistics",
    )
    coefficients = _coefficients(model, labels, stars, columns, Text("glm.spss_title"), said)
    return [omnibus, fit, *_binary_tables(model), coefficients]


def _coefficients(
    model: Model,
    labels: Labels,
    stars: bool,
    columns: list[TableColumn],
    title: Text,
    said: list[Text],
) -> Table:
    squares = coefficients(model).t_value ** 2
    wald = [None if math.isnan(square) else statistic(square) for square in squares.tolist()]
    one = [cell and whole(1) for cell in wald]
    said += [Text("glm.profile")] * estimate_of(model).is_firth
    return paper_table(model, labels, stars, title, columns, said, wald=wald, one=one)
