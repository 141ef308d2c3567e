"""The tables and sentences about absorbed effects and instruments."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from betahat.estimators.panel import PanelLeastSquares, PanelPoisson
from betahat.estimators.panel.effects import effects_of
from betahat.estimators.panel.instrument_tests import Json, instrument_tests
from betahat.inference.estimates import statistics
from betahat.messages import Text
from betahat.model.model import Model
from betahat.results.fit import further_content
from betahat.results.reports.group_effects import GroupEffects, group_effects
from betahat.results.reports.labels import Labels
from betahat.results.reports.narrative import overall_sentences
from betahat.results.reports.phrases import listed
from betahat.results.reports.summary import estimate_cells, headings, level_percent, result_blocks
from betahat.tables import (
    TERM,
    Block,
    Row,
    Symbol,
    Table,
    count,
    estimate,
    explained,
    headed,
    p_value,
    percent,
    ratio,
    statistic,
    whole,
)


@further_content.override(PanelLeastSquares)
@further_content.override(PanelPoisson)
def _content(model: Model) -> Mapping[str, Any]:
    found = dict(instrument_tests(model))
    if effects := effects_of(model):
        levels = effects.levels
        found["absorbed"] = [
            {"term": term.joined, "levels": len(rows)}
            for term, rows in zip(model.formula.absorbed, levels.counts, strict=True)
        ]
        found["set_aside"] = {"singletons": levels.singletons, "zero_groups": levels.zero_rows}
    return found


@result_blocks.override(PanelLeastSquares)
@result_blocks.override(PanelPoisson)
def _blocks(model: Model, stars: bool) -> list[Block]:
    coefficients, *others = result_blocks.default(model, stars)
    return [coefficients, *_absorbed_table(model), *_instrument_tables(model), *others]


def _absorbed_table(model: Model) -> Iterator[Table]:
    if effects := effects_of(model):
        columns = [headed("panel.fewest_rows"), headed("panel.most_rows")]
        rows = [
            Row([term.joined, *map(count, (len(each), int(each.min()), int(each.max())))])
            for term, each in zip(model.formula.absorbed, effects.levels.counts, strict=True)
        ]
        columns = [TERM, explained("panel.levels"), *columns]
        yield Table(columns, rows, title=Text("panel.absorbed_title"), key="absorbed")


def _instrument_tables(model: Model) -> Iterator[Table]:
    if not (found := instrument_tests(model)):
        return
    stages, df, p = found["first_stage"], headed("panel.df"), explained("summary.p_value")
    term, rows = headed("panel.instrumented"), []
    columns = [term, explained("panel.first_f"), df, p, explained("panel.partial_r_squared")]
    further = [key for key in ("conditional_f", "effective_f") if f"{key}_value" in stages[0]]
    columns += [explained(f"panel.{key}") for key in further]
    for stage in stages:
        cells = [stage["term"], *_test_cells(stage), ratio(_number(stage["partial_r_squared"]))]
        rows.append(Row([*cells, *(statistic(_number(stage[f"{key}_value"])) for key in further)]))
    notes = list(filter(None, [anderson_rubin_text(model)]))
    yield Table(columns, rows, title=Text("panel.first_stages"), footnotes=notes, key="first_stage")

    each = [(stage["term"], own) for stage in stages for own in stage["coefficients"]]
    keys = ("estimate", "std_error", "t_value", "p_value")
    shown = estimate_cells({k: np.array([own[k] for _, own in each], dtype=float) for k in keys})
    pairs = zip(each, shown, strict=True)
    rows = [Row([name, own["term"], *numbers.values()]) for (name, own), numbers in pairs]
    columns = [term, headed("panel.instrument"), *headings(keys, model.options.level)]
    yield Table(columns, rows, title=Text("panel.first_coefficients"), key="instruments")

    rows = [Row([Text("panel.endogeneity"), *_test_cells(found["endogeneity"])])]
    if test := found["overidentification"]:
        rows.append(Row([Text(f"panel.{test['test']}"), *_test_cells(test)]))
    columns = [headed("panel.test"), headed("panel.statistic"), df, p]
    legend = [Text("panel.tests_legend")]
    yield Table(columns, rows, title=Text("panel.tests"), footnotes=legend, key="instrument_tests")


def anderson_rubin_text(model: Model) -> Text | None:
    found = instrument_tests(model)
    if found.get("anderson_rubin") is None:
        return None
    parts = [_interval(each["conf_low"], each["conf_high"]) for each in found["anderson_rubin"]]
    values = {"term": found["first_stage"][0]["term"], "set": parts or Text("panel.no_value")}
    return Text("panel.anderson_rubin", level=level_percent(model), **values)


def _interval(low: float | None, high: float | None) -> Text:
    ends = {k: estimate(end) for k, end in (("low", low), ("high", high)) if end is not None}
    key = {(): "any_value", ("low",): "from", ("high",): "up_to"}.get(tuple(ends), "between")
    return Text(f"panel.{key}", **ends)


@overall_sentences.override(PanelLeastSquares)
@overall_sentences.override(PanelPoisson)
def _sentences(model: Model, labels: Labels) -> Iterator[Text]:
    formula, found = model.formula, statistics(model)
    if effects := effects_of(model):
        yield Text("panel.with_effects", terms=listed([labels.term(t) for t in formula.absorbed]))
        if lost := effects.levels.singletons + effects.levels.zero_rows:
            yield Text("panel.set_aside", count=lost)
    if stages := instrument_tests(model).get("first_stage"):
        yield Text(
            "panel.with_instruments",
            terms=listed([labels.term(term) for term in formula.instrumented]),
            instruments=listed([labels.term(term) for term in formula.instruments]),
            F=Symbol("F"),
            values=[statistic(_number(stage["f_value"])) for stage in stages],
        )
    elif (within := _number(found["within_r_squared"])) >= 0:
        shown = {"share": percent(within), "r_squared": ratio(within)}
        yield Text("panel.within_share", R=Symbol("R"), **shown)
    yield from overall_sentences.default(model, labels)


def _test_cells(test: Json) -> list[Any]:
    value = test.get("f_value", test.get("chi_square"))
    return [statistic(_number(value)), whole(test["df"]), p_value(_number(test["p_value"]))]


def _number(value: float | None) -> float:
    return math.nan if value is None else value


@group_effects.override(PanelLeastSquares)
@group_effects.override(PanelPoisson)
def _group_effects(model: Model) -> GroupEffects:
    if (effects := effects_of(model)) is None:
        return group_effects.default(model)
    levels, values = effects.levels, effects.reported(model.linear.centered)
    terms: list[str] = []
    names: list[str] = []
    for term, factor in zip(model.formula.absorbed, levels.factors, strict=True):
        terms += [term.joined] * len(factor)
        names += factor.labels(model.design, term, "^")
    numbers = {"effect": values, "rows": np.concatenate(levels.counts)}
    reading = [Text("panel.effects_reading"), *[Text("panel.effects_apart")] * bool(levels.null)]
    return GroupEffects({"term": terms, "level": names, **numbers}, reading)
