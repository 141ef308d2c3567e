"""Each term's ratios when it stands alone, beside those that are adjusted for the other terms."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from betahat import progress
from betahat.design.design import Design
from betahat.errors import DataError
from betahat.estimators.glm import Generalized
from betahat.formula import Term
from betahat.inference.estimates import coefficient_columns
from betahat.messages import Text
from betahat.model.estimator import unavailable
from betahat.model.fitting import model_of
from betahat.model.model import Model, once
from betahat.numerics.arrays import Vector
from betahat.results.reports.inference import effect_size_table
from betahat.results.reports.labels import Labels
from betahat.results.reports.outcome import ratio_name
from betahat.results.reports.summary import (
    coefficient_rows,
    estimate_cells,
    headings,
    level_percent,
)
from betahat.tables import Cell, Number, Table, TableColumn

_SHOWN = ("ratio", "ratio_low", "ratio_high", "p_value")


@effect_size_table.override(Generalized)
def _both_ratios(model: Model) -> tuple[Mapping[str, Any], Table]:
    if not model.estimate.link.has_ratios:
        raise unavailable(model.design.recipe, Text("glm.both_ratios"), Text("glm.ratios_instead"))
    adjusted, first = coefficient_columns(model), int(model.formula.intercept)
    columns = {f"unadjusted_{key}": values[first:] for key, values in unadjusted(model).items()}
    columns |= {key: adjusted[key][first:] for key in _SHOWN}
    return {"term": list(model.design.names[first:]), **columns}, ratio_table(model)


def ratio_table(model: Model, labels: Labels | None = None) -> Table:
    alone = list(estimate_cells(unadjusted(model)))
    name, level = ratio_name(model), level_percent(model)

    def chosen(place: int, cells: dict[str, Number]) -> list[Cell]:
        return [each[key] for each in (alone[place], cells) for key in _SHOWN]

    columns = [TableColumn(Text("summary.term"), key="term")]
    for prefix, span in (("unadjusted_", "glm.unadjusted"), ("", "glm.adjusted")):
        ratio, *rest = headings(_SHOWN, model.options.level)
        for column in (replace(ratio, header=name), *rest):
            columns.append(replace(column, span=Text(span), key=f"{prefix}{column.key}"))
    rows = coefficient_rows(
        model, labels.coefficient if labels else lambda c: c.name, chosen=chosen
    )
    return Table(
        columns,
        rows[model.formula.intercept :],
        title=Text("glm.both_ratios"),
        footnotes=[[Text("glm.both_ratios_reading", level=level)]],
        key="effect_sizes",
    )


@once
def unadjusted(model: Model) -> dict[str, Vector]:
    """From a fit to the same rows for each variable's own terms, such as x with I(x**2)."""
    found = {key: np.full(model.design.width, np.nan) for key in _SHOWN}
    groups: dict[frozenset[str], list[Term]] = {}
    for term in model.formula.terms:
        if len(term.variables) == 1:
            groups.setdefault(frozenset(term.columns), []).append(term)
    places = {name: place for place, name in enumerate(model.design.names)}
    for done, terms in enumerate(groups.values()):
        progress.report(Text("inference.testing_terms"), done / len(groups))
        recipe = model.design.recipe.keeping(terms)
        recipe = replace(recipe, formula=replace(recipe.formula, intercept=True))
        design, rows = Design(recipe, model.design.learned), model.training_rows
        try:
            own = coefficient_columns(model_of(rows, design, *model.estimator.fit(rows, design)))
        except DataError:
            # Separation can leave a term no estimate of its own.
            continue
        for place, name in enumerate(design.names):
            for key in _SHOWN if place and name in places else ():
                found[key][places[name]] = own[key][place]
    return found
