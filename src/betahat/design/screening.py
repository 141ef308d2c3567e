"""Which rows of a block a model uses, and the count of what cost the others."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from betahat.data.blocks import Block, Codes, GapMarks
from betahat.design.conditions import Matches, RowFilter
from betahat.design.frame import Fills, Frame, gaps
from betahat.design.recipe import Recipe
from betahat.numerics.arrays import Indices, Mask

_ROWS_NAMED = 10
_NONE = np.zeros(0, dtype=np.intp)


@dataclass(frozen=True)
class Tally:
    """Each row that was read is filtered, dropped, weightless, set aside or used, in that order."""

    read: int = 0
    filtered: int = 0
    dropped: int = 0
    weightless: int = 0
    used: int = 0
    gaps: Counter[str] = field(default_factory=Counter)
    """Gaps by column, in the rows that pass the filter."""
    imputed: Counter[str] = field(default_factory=Counter)
    first_dropped: tuple[int, ...] = ()
    weight: float = 0.0
    log_weight: float = 0.0
    marks: GapMarks = field(default_factory=Counter)
    matches: Matches = field(default_factory=Counter)

    def merge(self, other: Self) -> Self:
        later = (self.read + position for position in other.first_dropped)
        merged = {name: value + getattr(other, name) for name, value in vars(self).items()}
        merged["first_dropped"] = (*self.first_dropped, *later)[:_ROWS_NAMED]
        return type(self)(**merged)


@dataclass(frozen=True, eq=False)
class Screened:
    used: Frame
    eligible: Frame
    """The rows that would be used but for gaps and zero weights."""
    tally: Tally


def screen(
    block: Block,
    offset: int,
    recipe: Recipe,
    row_filter: RowFilter | None,
    fills: Fills,
    subset: Mask | None = None,
    whole: Collection[str] = (),
) -> Screened:
    """`subset` says which of the block's rows may be used; `whole` columns are not searched."""
    frame = Frame(block, offset)
    passing, matches = row_filter(block, offset) if row_filter else (None, Counter())
    found = {
        name: _find_gaps(frame, name, passing) for name in recipe.required if name not in whole
    }
    missing = {name: places for name, places in found.items() if len(places)}
    if missing and recipe.options.missing == "error":
        row, name = min((int(places[0]), name) for name, places in missing.items())
        raise frame.fault(row, "fitting.gap_refused", column=name)

    complete, dropped = passing, _NONE
    if unfilled := [places for name, places in missing.items() if name not in recipe.fillable]:
        has_gap = np.zeros(block.size, dtype=bool)
        has_gap[np.concatenate(unfilled)] = True
        complete, dropped = _both(passing, ~has_gap), np.flatnonzero(has_gap)
    weighted = complete
    for role in recipe.roles:
        if role.weighs:
            weighted = _both(weighted, positive_weights(frame, role.column, complete))
    used = _both(weighted, subset)

    def rows(mask: Mask | None) -> Frame:
        kept = None if mask is None or mask.all() else np.flatnonzero(mask)
        return Frame(block, offset, kept, {name: fills[name] for name in missing if name in fills})

    def count(mask: Mask | None) -> int:
        return block.size if mask is None else int(np.count_nonzero(mask))

    chosen = rows(used)
    weight, log_weight = float(chosen.size), 0.0
    if recipe.options.weights is not None:
        weights = np.asarray(chosen.numbers(recipe.options.weights), dtype=float)
        weight, log_weight = float(weights.sum()), float(np.log(weights).sum())
    tally = Tally(
        read=block.size,
        filtered=block.size - count(passing),
        dropped=count(passing) - count(complete),
        weightless=count(complete) - count(weighted),
        used=chosen.size,
        gaps=Counter({name: len(places) for name, places in missing.items()}),
        imputed=Counter({n: len(_among(p, used)) for n, p in missing.items() if n in fills}),
        first_dropped=tuple(dropped[:_ROWS_NAMED].tolist()),
        weight=weight,
        log_weight=log_weight,
        marks=block.marks,
        matches=matches,
    )
    return Screened(chosen, chosen if weighted is passing else rows(_both(passing, subset)), tally)


def _both(a: Mask | None, b: Mask | None) -> Mask | None:
    return a if b is None else b if a is None else a & b


def _among(places: Indices, rows: Mask | None) -> Indices:
    return places if rows is None else places[rows[places]]


def _find_gaps(frame: Frame, name: str, among: Mask | None) -> Indices:
    """The rows where a column has gaps. An infinite value is refused."""
    cells = frame[name]
    if isinstance(cells, Codes):
        return _among(gaps(cells).nonzero()[0], among)
    if cells.dtype.kind != "f":
        return _NONE
    places = _among((~np.isfinite(cells)).nonzero()[0], among)
    if len(places) and len(infinite := places[np.isinf(cells[places])]):
        row = int(infinite[0])
        raise frame.fault(row, "fitting.infinite", column=name, cell=frame.quote(name, row))
    return places


def positive_weights(frame: Frame, name: str | None, among: Mask | None = None) -> Mask | None:
    """The rows of positive weight, unless all have one. A negative weight is refused."""
    if name is None:
        return None
    weights = frame.numbers(name)
    positive: Mask = weights > 0
    if positive.all():
        return None
    negative = _both(among, weights < 0)
    if negative is not None and negative.any():
        row = int(negative.argmax())
        raise frame.fault(row, "fitting.negative_weight", column=name, cell=frame.quote(name, row))
    return positive
