"""Hierarchical regression: models that each add a block of terms, as a thesis reports them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from betahat.design.columns import Coefficient
from betahat.formula import Term
from betahat.inference.estimates import (
    FTest,
    coefficients,
    overall_test,
    standardized_columns,
    statistics,
)
from betahat.messages import Text
from betahat.model.model import Model
from betahat.results.reports.effect_sentences import effect_sentences
from betahat.results.reports.labels import Labels
from betahat.results.reports.narrative import method_sentences, overall_sentences
from betahat.results.reports.papers import references, remarks, search_remark
from betahat.results.reports.phrases import f_clause, listed
from betahat.results.reports.side_by_side import by_model, coefficient_key
from betahat.results.reports.summary import (
    coefficient_cells,
    coefficient_row,
    marked,
    star_legend,
    stars_for,
)
from betahat.tables import (
    Cell,
    Number,
    Paragraph,
    Row,
    Symbol,
    Table,
    TableColumn,
    Words,
    count,
    headed,
    p_clause,
    percent,
    ratio,
    statistic,
)

# For each model, the test against the one before it, if there is one.
Tests = Sequence[FTest | None]

_HEADERS: dict[str, Words] = {
    "estimate": Symbol("B"),
    "std_error": Symbol("SE"),
    "beta": "β",
    "t_value": Symbol("t"),
}


def has_betas(models: Sequence[Model]) -> bool:
    """Whether `blocks_table` can show these models."""
    has_one_response = len({model.formula.response for model in models}) == 1
    return has_one_response and all(map(standardized_columns, models))


def adds_blocks(models: Sequence[Model]) -> bool:
    return all({*a.formula.terms} < {*b.formula.terms} for a, b in pairwise(models))


def blocks_table(models: Sequence[Model], tests: Tests, labels: Labels, title: Text) -> Table:
    """B, SE, β and t in each model and the last one's VIF, with R², F and their changes beneath."""
    columns = [headed("paper.variable", key="term")]
    for number in range(1, len(models) + 1):
        span = Text("blocks.model", number=number)
        columns += [TableColumn(header, span=span, key=key) for key, header in _HEADERS.items()]
    said = [
        Text("blocks.size", N=Symbol("N"), nobs=count(models[0].nobs), number=len(models)),
        Text("paper.dependent", response=labels.variable(models[0].formula.response)),
        *references(models, labels),
        *(
            remarks(models[-1], labels)
            if adds_blocks(models)
            else by_model([list(remarks(model, labels)) for model in models])
        ),
    ]
    return Table(
        [*columns, TableColumn("VIF", key="vif")],
        [*_coefficient_rows(models, labels), *_statistic_rows(models, tests)],
        title=title,
        footnotes=[said, star_legend()],
        key="blocks",
    )


def blocks_paragraphs(models: Sequence[Model], tests: Tests, labels: Labels) -> list[Paragraph]:
    """Each step, then the last model's effects: the later blocks first, the controls last."""
    last, blocks = models[-1], _blocks(models)
    response = labels.variable(last.formula.response)
    steps = [Text("blocks.method", response=response, used=last.nobs, count=len(models))]
    steps += method_sentences(last, labels)
    steps += search_remark(last)
    for number, (model, block, test) in enumerate(zip(models, blocks, tests, strict=True), 1):
        if block:
            terms = listed([labels.term(term) for term in block])
            steps.append(Text("blocks.entered", number=number, terms=terms))
        if number > 1:
            steps += _step_sentences(models[number - 2], model, test)
        elif block:
            steps += overall_sentences(model, labels)
    effects = effect_sentences(last, labels, [term for block in blocks[::-1] for term in block])
    return [
        Paragraph(steps),
        Paragraph([Text("blocks.final", number=len(models)), *effects]),
        Paragraph(Text("narrative.no_causes")),
    ]


def r_squared_change(before: Model, after: Model) -> float:
    """Without an intercept R² is measured from zero, which is another quantity.

    Two-stage least squares does not maximize R², so a change in it measures nothing.
    """
    first, second = before.formula, after.formula
    is_alike = (first.response, first.intercept) == (second.response, second.intercept)
    if not is_alike or first.instruments or second.instruments:
        return math.nan
    return float(statistics(after)["r_squared"] - statistics(before)["r_squared"])


def change_clause(change: float, test: FTest) -> Text | None:
    """`ΔR² = .05, ΔF(1, 90) = 4.20, p = .043`, or the test alone in a model without R²."""
    if math.isnan(change + test.f_value) or test.is_chi_square:
        return f_clause(test)
    values = {"df": test.df, "df_resid": round(test.df_resid, 1), "p": p_clause(test.p_value)}
    numbers = {"change": ratio(change), "value": statistic(test.f_value)}
    return Text("blocks.change", R=Symbol("R"), F=Symbol("F"), **values, **numbers)


def _step_sentences(before: Model, after: Model, test: FTest | None) -> Iterator[Text]:
    if test and (clause := change_clause(r_squared_change(before, after), test)):
        verdict = "significant" if test.p_value < 1 - after.options.level else "not_significant"
        yield Text(f"blocks.{verdict}", share=percent(statistics(after)["r_squared"]), test=clause)


def _blocks(models: Sequence[Model]) -> list[list[Term]]:
    earlier = [(), *(model.formula.terms for model in models)]
    return [[term for term in own if term not in before] for before, own in pairwise(earlier)]


def _coefficient_rows(models: Sequence[Model], labels: Labels) -> Iterator[Row]:
    known: dict[object, Coefficient] = {}
    found: list[dict[object, dict[str, Number]]] = []
    confounded = set()
    for model in models:
        sizes, own = standardized_columns(model), {}
        for place, (coefficient, cells) in enumerate(coefficient_cells(model)):
            key: object = coefficient_key(coefficient)
            known.setdefault(key, coefficient)
            confounded |= {key} if model.linear.confounded[place] else set()
            stars = stars_for(coefficients(model).p_value[place])
            cells["t_value"] = replace(cells["t_value"], stars=stars)
            if coefficient.term:
                cells["beta"] = ratio(sizes["beta"][place])
                cells["vif"] = statistic(sizes["vif"][place])
            own[key] = cells
        found.append(own)
    for key, coefficient in known.items():
        name = marked(labels.coefficient(coefficient), key in confounded)
        numbers = [own.get(key, {}).get(column) for own in found for column in _HEADERS]
        yield coefficient_row(coefficient, [name, *numbers, found[-1].get(key, {}).get("vif")])


def _statistic_rows(models: Sequence[Model], tests: Tests) -> Iterator[Row]:
    def starred(test: FTest | None) -> Number | None:
        return Number(test.f_value, "statistic", stars=stars_for(test.p_value)) if test else None

    changes = [ratio(r_squared_change(*pair)) for pair in pairwise(models)]
    lines: dict[str, Sequence[Cell]] = {
        "r_squared": [ratio(statistics(model)["r_squared"]) for model in models],
        "adj_r_squared": [ratio(statistics(model)["adj_r_squared"]) for model in models],
        "r_squared_change": [None, *changes],
        "f_value": [starred(overall_test(model)) for model in models],
        "f_change": [*map(starred, tests)],
    }
    gap = [None] * (len(_HEADERS) - 1)
    for key, numbers in lines.items():
        label = Text(f"blocks.row_{key}", R=Symbol("R"), F=Symbol("F"))
        cells = [cell for number in numbers for cell in (*gap, number)]
        yield Row([label, *cells], rule=key == "r_squared")
