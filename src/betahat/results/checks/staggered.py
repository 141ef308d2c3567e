"""Whether a treatment starts at different times, where effects of units and periods can mislead.

Their estimate then also compares later starters with units that are treated already, and can have
the wrong sign if the effect changes over time (Goodman-Bacon 2021; Sun and Abraham 2021).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from betahat.data.blocks import Cells, Codes, Kind
from betahat.design.cell_table import cells_in
from betahat.design.columns import Coding
from betahat.design.design import Design
from betahat.design.factors import Numbering
from betahat.design.frame import Frame
from betahat.design.levels import count_codes, label
from betahat.design.periods import first_day
from betahat.errors import Note
from betahat.formula import Name, Term
from betahat.formula.functions import unwrapped
from betahat.inference.events import event_terms, time_of
from betahat.messages import Text
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Mask, Values, Vector


@dataclass(frozen=True)
class _Treatment:
    """A term that may be 0 or 1, with the columns that may be its units and its periods."""

    term: Term
    unit: str
    time: str


def staggered_notes(model: Model) -> Iterator[Note]:
    found: dict[_Treatment, list[Any]] = {each: [] for each in _candidates(model.design)}
    work = partial(_spans, model.design, list(found))
    for block in model.training_rows.map(work) if found else ():
        found = {each: own + block[each] for each, own in found.items() if each in block}
        if not found:
            return
    for each, pieces in found.items():
        units, *spans = zip(*pieces, strict=True)
        before, since = _by_unit(Numbering.of(units)[1], *map(np.concatenate, spans))
        switches = np.isfinite(before) & np.isfinite(since)
        # A unit that skips the period in which all others start does not start later.
        if (
            switches.any()
            and (before < since).all()
            and before[switches].max() >= since[switches].min()
        ):
            kind, starts = model.design.recipe.columns[each.time].kind, since[switches]
            kind = Kind.DATE if kind is Kind.TEXT else kind
            ends = {"first": label(starts.min(), kind), "last": label(starts.max(), kind)}
            text = Text(
                "events.staggered", term=each.term.label, unit=each.unit, time=each.time, **ends
            )
            yield Note("staggered_treatment", text, (each.term.label,))
            return


def _candidates(design: Design) -> Iterator[_Treatment]:
    recipe = design.recipe
    if not (recipe.formula.absorbed or recipe.options.unit):
        return
    variables = [*(v for term in recipe.formula.absorbed for v in term.variables), *recipe.factors]
    effects = {e.name: None for v in variables if isinstance(e := unwrapped(v.expression), Name)}
    events = [columns for columns, _ in event_terms(design)]
    terms = [columns.term for columns in design.layout if columns.width == 1 or columns in events]
    for unit, time in permutations(effects, 2):
        if recipe.columns[time].kind is not Kind.BOOLEAN and recipe.options.time in (None, time):
            yield from (_Treatment(term, unit, time) for term in terms if unit not in term.columns)


def _spans(design: Design, candidates: Sequence[_Treatment], frame: Frame) -> dict[_Treatment, Any]:
    """For those that are 0 or 1, each unit with its last untreated and its first treated period."""
    if not frame.size:
        return {each: [] for each in candidates}
    values, found = design.values(frame), {}
    treated = {term: _is_treated(design, term, values) for term in {c.term for c in candidates}}
    for each in candidates:
        rows = treated[each.term]
        if rows is not None and (times := _times(frame[each.time])) is not None:
            (units,), codes, _ = cells_in([frame[each.unit]])
            before, since = _by_unit(
                codes, np.where(rows, -np.inf, times), np.where(rows, times, np.inf)
            )
            if (before < since).all():
                found[each] = [(units, before, since)]
    return found


def _times(cells: Cells) -> Vector | None:
    """Periods such as 2020-05 are read as text where they only name effects."""
    if not isinstance(cells, Codes):
        return cells * 1.0
    days = np.zeros(len(cells.labels))
    for code in np.flatnonzero(count_codes(cells)).tolist():
        days[code] = first_day(cells.labels[code])
        if np.isnan(days[code]):
            return None
    return days.take(cells.codes)


def _is_treated(design: Design, term: Term, values: dict[str, Values]) -> Mask | None:
    """In an event study, a row is treated from the period after the reference on."""
    periods: list[Coding] = [
        coding for columns, coding in event_terms(design) if columns.term == term
    ]
    treated = np.ones(1, dtype=bool)
    for variable in term.variables:
        own = values[variable.code]
        if periods and variable == periods[0].variable:
            times = np.array([time_of(design, periods[0], i) for i in range(-1, periods[0].width)])
            own = (times > times[0])[own]
        elif not periods and not ((own == 0) | (own == 1)).all():
            return None
        treated = treated & (own != 0).reshape(-1, own.shape[-1]).any(axis=0)
    return treated


def _by_unit(units: Indices, before: Vector, since: Vector) -> tuple[Vector, Vector]:
    last, first = np.full(units.max() + 1, -np.inf), np.full(units.max() + 1, np.inf)
    np.maximum.at(last, units, before)
    np.minimum.at(first, units, since)
    return last, first
