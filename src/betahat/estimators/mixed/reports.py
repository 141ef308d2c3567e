"""The tables and sentences about random effects."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from betahat.estimators.mixed import Mixed
from betahat.estimators.mixed.estimate import effects_in
from betahat.inference.estimates import statistics
from betahat.messages import Text
from betahat.model.covariance import critical_value
from betahat.model.model import Model
from betahat.results.fit import further_content
from betahat.results.reports.group_effects import GroupEffects, group_effects
from betahat.results.reports.labels import Labels
from betahat.results.reports.narrative import overall_sentences
from betahat.results.reports.phrases import listed
from betahat.results.reports.summary import level_percent, result_blocks
from betahat.tables import (
    Block,
    Row,
    Symbol,
    Table,
    TableColumn,
    count,
    estimate,
    explained,
    headed,
    percent,
    ratio,
)


@further_content.override(Mixed)
def _content(model: Model) -> Mapping[str, Any]:
    random, correlations, groups = [], [], []
    for each in effects_in(model):
        names = each.grouping.names
        variances = each.covariance.diagonal() * model.estimate.dispersion
        random += [
            {"group": each.name, "term": name, "std_dev": math.sqrt(variance)}
            for name, variance in zip(names, variances.tolist(), strict=True)
        ]
        correlations += [
            {"group": each.name, "terms": [names[i], names[j]], "correlation": value}
            for i, j, value in each.correlations()
        ]
        groups.append({"group": each.name, "levels": each.count})
    return {"random": random, "correlations": correlations, "groups": groups}


@result_blocks.override(Mixed)
def _blocks(model: Model, stars: bool) -> list[Block]:
    coefficients, *others = result_blocks.default(model, stars)
    return [coefficients, *_random_tables(model), *others]


def _random_tables(model: Model) -> Iterator[Table]:
    found, sigma = _content(model), math.sqrt(model.estimate.dispersion)
    counts = {each["group"]: count(each["levels"]) for each in found["groups"]}
    rows = [
        Row([e["group"], e["term"], *_spread(e["std_dev"]), counts[e["group"]]])
        for e in found["random"]
    ]
    rows.append(Row([Text("mixed.residual"), "", *_spread(sigma), ""]))
    columns = list(map(_column, ("group", "term", "std_dev", "variance", "groups")))
    yield Table(columns, rows, title=Text("mixed.random"), key="random")
    if rows := [
        Row([e["group"], *e["terms"], ratio(e["correlation"])]) for e in found["correlations"]
    ]:
        columns = list(map(_column, ("group", "term", "other_term", "correlation")))
        yield Table(columns, rows, title=Text("mixed.correlations"), key="correlations")


def _spread(std_dev: float) -> tuple[Any, Any]:
    return estimate(std_dev), estimate(std_dev**2)


def _column(key: str) -> TableColumn:
    return (explained if key in ("std_dev", "correlation") else headed)(f"mixed.{key}")


@overall_sentences.override(Mixed)
def _sentences(model: Model, labels: Labels) -> Iterator[Text]:
    found = statistics(model)
    yield Text("mixed.estimated_by", method=model.estimator.method(model.design.recipe))
    for each in effects_in(model):
        group, grouping = labels.term(each.grouping.group), each.grouping
        spreads = np.sqrt(each.covariance.diagonal() * model.estimate.dispersion).tolist()
        varying = [
            Text(
                "mixed.slope_of" if c.term else "mixed.intercept_of",
                term=labels.coefficient(c),
                SD=Symbol("SD"),
                value=estimate(spread),
            )
            for c, spread in zip(grouping.coefficients, spreads, strict=True)
        ]
        yield Text("mixed.varied", group=group, count=each.count, effects=listed(varying))
    yield Text(
        "mixed.shares",
        R=Symbol("R"),
        icc=ratio(found["icc"]),
        **{k: ratio(found[f"{k}_r_squared"]) for k in ("marginal", "conditional")},
        **{f"{k}_share": percent(found[f"{k}_r_squared"]) for k in ("marginal", "conditional")},
    )
    if model.linear.rank > model.formula.intercept:
        yield from overall_sentences.default(model, labels)


@group_effects.override(Mixed)
def _group_effects(model: Model) -> GroupEffects:
    terms: list[str] = []
    levels: list[str] = []
    numbers = []
    for each in effects_in(model):
        names = each.grouping.names
        terms += [f"{name} | {each.name}" for name in names for _ in range(each.count)]
        levels += each.levels(model.design) * len(names)
        numbers.append(np.reshape(each.as_given(model.estimate.dispersion), (2, -1)))
    effect, error = np.concatenate(numbers, axis=1)
    margin = critical_value(math.inf, model.options.level) * error
    columns = {"term": terms, "level": levels, "effect": effect, "std_error": error}
    columns |= {"conf_low": effect - margin, "conf_high": effect + margin}
    return GroupEffects(columns, [Text("mixed.effects_reading", level=level_percent(model))])
