"""Cells as the levels of a factor: their labels and their order."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from betahat.data.blocks import Cells, Codes, Kind
from betahat.data.cells.series import spelling
from betahat.numerics.arrays import Indices, Values

GAP, UNSEEN = -1, -2


def distinct(values: Values, span: int = 1 << 16) -> tuple[Values, Indices]:
    """Sorted values, and each cell's place among them or `GAP`. Some values may have no cell.

    Whole numbers need no sorting if they lie within `span`, and are not far more than the cells.
    """
    if values.dtype.kind == "f" and np.isnan(values.sum()):
        present = np.flatnonzero(np.isfinite(values))
        found, places = distinct(values[present])
        codes = np.full(len(values), GAP, dtype=np.intp)
        codes[present] = places
        return found, codes
    if len(values):
        low, high = values.min().item(), values.max().item()
        if high - low < min(8 * len(values), span) and max(-low, high) < 2**53:
            codes = values.astype(np.intp)
            if values.dtype.kind != "f" or (codes == values).all():
                codes -= int(low)
                return np.arange(int(low), int(high) + 1), codes
    return np.unique(values, return_inverse=True)


def occurring(values: Values) -> tuple[Values, Indices]:
    """As `distinct`, for cells without gaps, and with no value that has no cell."""
    keys, codes = distinct(values, 1 << 27)
    present = np.zeros(len(keys), dtype=bool)
    present[codes] = True
    if present.all():
        return keys, codes
    at, places = np.flatnonzero(present), np.empty(len(keys), dtype=np.intp)
    places[at] = np.arange(len(at))
    return keys[at], places.take(codes)


def label(value: Any, kind: Kind) -> str:
    """Any value as a level."""
    return spelling(value, kind)


class _Labels(Sequence[str]):
    """Labels that are spelled when asked for, as a column may hold very many values."""

    def __init__(self, values: Values, kind: Kind) -> None:
        self.values = values
        self.kind = kind

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        return label(self.values[index], self.kind)


def as_codes(cells: Cells, kind: Kind) -> Codes:
    if isinstance(cells, Codes):
        return cells
    values, codes = distinct(cells)
    return Codes(codes, _Labels(values, kind))


def count_codes(cells: Codes) -> Indices:
    """The number of rows with each label."""
    return np.bincount(np.add(cells.codes, 1, dtype=np.intp), minlength=len(cells.labels) + 1)[1:]


def level_numbers(cells: Codes, levels: Sequence[str]) -> Indices:
    """Each cell's place among `levels`, or `GAP`, or `UNSEEN`."""
    places = {level: place for place, level in enumerate(levels)}
    lookup = np.full(len(cells.labels) + 1, UNSEEN, dtype=np.intp)
    few = len(cells.labels) <= 2 * len(levels) + 64
    for code in range(len(cells.labels)) if few else np.flatnonzero(count_codes(cells)).tolist():
        lookup[code] = places.get(cells.labels[code], UNSEEN)
    lookup[GAP] = GAP
    return lookup.take(cells.codes)


def in_order(labels: Collection[str], kind: Kind, declared: Sequence[Any] = ()) -> list[str]:
    """Sort levels: numbers by value, text in its `declared` order and then by code point."""
    if kind is Kind.NUMBER:
        return sorted(labels, key=lambda text: int(text) if text.isdigit() else float(text))
    places = {level: place for place, level in enumerate(declared)}
    return sorted(labels, key=lambda text: (places.get(text, len(places)), text))


def joined(pieces: Sequence[Any]) -> Cells:
    """The cells of several blocks as one column."""
    if not isinstance(pieces[0], Codes):
        return np.concatenate(pieces)
    places: dict[str, int] = {}
    codes = []
    for piece in pieces:
        present = np.flatnonzero(count_codes(piece)).tolist()
        lookup = np.full(len(piece.labels) + 1, GAP)
        lookup[present] = [places.setdefault(piece.labels[code], len(places)) for code in present]
        codes.append(lookup[piece.codes])
    return Codes(np.concatenate(codes), list(places))
