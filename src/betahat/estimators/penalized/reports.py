"""What is said of a penalized fit, in place of tests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from betahat.estimators.penalized import Penalized
from betahat.estimators.penalized.estimate import estimate_of
from betahat.formula import Term
from betahat.inference.estimates import statistics
from betahat.messages import Text
from betahat.model.model import Model
from betahat.model.strict_json import records
from betahat.results.fit import further_content
from betahat.results.reports.effect_sentences import effect_sentences
from betahat.results.reports.labels import Labels
from betahat.results.reports.narrative import overall_sentences
from betahat.results.reports.phrases import listed
from betahat.results.reports.summary import coefficient_table, fit_facts, result_blocks
from betahat.tables import Block, estimate, percent

_MOST_ZEROS_SHOWN, _MOST_TOLD = 20, 5


@further_content.override(Penalized)
def _content(model: Model) -> Mapping[str, Any]:
    event, path = model.estimate.event, estimate_of(model).path
    keys = {
        "strength": "strengths",
        "nonzero": "nonzero",
        "error": "errors",
        "std_error": "std_errors",
    }
    curve = path and records({key: getattr(path, name) for key, name in keys.items()})
    return {**({} if event is None else {"event": event}), "path": curve}


@result_blocks.override(Penalized)
def _blocks(model: Model, stars: bool) -> list[Block]:
    table, dropped = coefficient_table(model), model.design.width - model.estimate.rank
    if dropped > _MOST_ZEROS_SHOWN:
        rows = [table.rows[j] for j in (0, *np.flatnonzero(model.linear.estimates[1:]) + 1)]
        table = replace(table, rows=rows, footnotes=[Text("penalized.zeros", count=dropped)])
    return [table, fit_facts(model)]


@overall_sentences.override(Penalized)
def _overall(model: Model, labels: Labels) -> Iterator[Text]:
    found, recipe = statistics(model), model.design.recipe
    method, strength = model.estimator.method(recipe), estimate(found["strength"])
    yield Text("penalized.method_is", method=method, strength=strength)
    key = "r_squared" if model.estimate.link.is_identity else "deviance_explained"
    kept = {"kept": found["nonzero"], "total": model.design.width - 1}
    yield Text(f"penalized.kept_{key}", share=percent(found[key]), **kept)
    yield Text("penalized.no_tests")


@effect_sentences.override(Penalized)
def _effects(model: Model, labels: Labels, order: Sequence[Term] = ()) -> Iterator[Text]:
    slopes = model.linear.estimates[1:]
    names = [labels.coefficient(each) for each in model.design.coefficients[1:]]
    sizes = np.abs(slopes) * estimate_of(model).found["deviations"]
    largest = [j for j in np.argsort(-sizes, kind="stable")[:_MOST_TOLD].tolist() if slopes[j]]
    if told := [Text("penalized.valued", name=names[j], b=estimate(slopes[j])) for j in largest]:
        yield Text("penalized.largest", names=listed(told))
    if dropped := [name for name, slope in zip(names, slopes, strict=True) if not slope]:
        yield Text("penalized.dropped", names=listed(dropped))
