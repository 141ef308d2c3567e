"""The effects of the levels that a model fits beside its coefficients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.messages import Text
from betahat.model.estimator import overridable, unavailable
from betahat.model.model import Model
from betahat.results.reports.labels import Level
from betahat.tables import Cell, Table, count, estimate, headed

_MOST_PRINTED, _EACH_END = 60, 10


@dataclass(frozen=True, eq=False)
class GroupEffects:
    columns: Mapping[str, Any]
    """Lists `term` and `level`, then the vector `effect` and any of `std_error` and `rows`."""
    reading: Sequence[Text]


@overridable("reports")
def group_effects(model: Model) -> GroupEffects:
    instead = Text("levels.coefficients_instead")
    raise unavailable(model.design.recipe, Text("levels.title"), instead)


def group_effect_table(found: GroupEffects) -> Table:
    columns, shown = found.columns, []
    terms = np.array(columns["term"], dtype=object)
    for term in dict.fromkeys(columns["term"]):
        own = np.flatnonzero(terms == term)
        if len(own) > _MOST_PRINTED:
            own = own[np.argsort(columns["effect"][own])][np.r_[:_EACH_END, -_EACH_END:0]]
        shown += own.tolist()
    rows = [[_cell(key, columns[key][i], terms[i]) for key in columns] for i in shown]
    cut = [Text("levels.abridged", shown=_EACH_END, total=len(terms))] * (len(shown) < len(terms))
    heads = [headed(f"levels.{key}") for key in columns]
    notes = [*found.reading, *cut]
    return Table(heads, rows, title=Text("levels.title"), footnotes=notes, key="group_effects")


def _cell(key: str, value: Any, term: str) -> Cell:
    if key == "level":
        return Level(value, term.rpartition(" | ")[2].strip("`"))
    return term if key == "term" else count(int(value)) if key == "rows" else estimate(value)
