"""Each term that a search left out, tested as if it alone were added: SPSS's excluded variables."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from betahat.analyses.select.coding import Terms
from betahat.analyses.select.search import Search
from betahat.errors import DataError
from betahat.inference.estimates import (
    coefficients,
    has_errors,
    standardized_columns,
    term_rows,
    wald,
)
from betahat.messages import Text
from betahat.tables import Number, Row, Table, headed
from betahat.tables.numbers import Kind

# Each takes a fit.
_MOST_TESTED = 100
_KINDS: dict[str, Kind] = {
    "beta": "ratio",
    "t_value": "statistic",
    "f_value": "statistic",
    "chi_square": "statistic",
    "df": "whole",
    "p_value": "p_value",
    "partial_correlation": "ratio",
    "tolerance": "ratio",
}


def left_out_tests(search: Search, chosen: Terms) -> Iterator[dict[str, Any]]:
    """A term that needs another which was left out, as an interaction does, cannot be added."""
    design = search.design
    free = [term for term in sorted(design.everything - chosen) if design.needs[term] <= chosen]
    for term in free[:_MOST_TESTED]:
        try:
            model = search.fit(chosen | {term}, {})
        except DataError:
            continue
        if not has_errors(model):
            return
        rows = term_rows(model, design.formula.terms[term])
        if not (len(rows) and model.linear.estimable(rows).all()):
            continue
        found: dict[str, Any] = {"term": design.formula.terms[term].label}
        found |= wald(model, rows).content()
        if sizes := standardized_columns(model):
            sizes = {**sizes, "t_value": coefficients(model).t_value}
            own = (key for key in _KINDS if key in sizes)
            found |= {key: sizes[key][rows.argmax()] if len(rows) == 1 else math.nan for key in own}
        yield found


def left_out_table(tests: Sequence[dict[str, Any]]) -> Table:
    keys = [key for key in _KINDS if key in tests[0]]
    if "t_value" in keys and all(test["df"] == 1 for test in tests):
        keys = [key for key in keys if key not in ("f_value", "df")]
    columns = [headed(f"blocks.left_out_{key}", key=key) for key in ("term", *keys)]
    rows = [
        Row([test["term"], *(Number(test[key], _KINDS[key]) for key in keys)], term=test["term"])
        for test in tests
    ]
    footnotes = [Text("blocks.left_out_reading", limit=_MOST_TESTED)]
    return Table(columns, rows, title=Text("blocks.left_out"), footnotes=footnotes, key="left_out")
