"""Some rows of a block, with their gaps filled where the model imputes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from betahat.data.blocks import Block, Cells, Codes, Kind
from betahat.design.levels import label
from betahat.lazy import cached_property
from betahat.numerics.arrays import Indices, Mask, Values

Fills = Mapping[str, float | str]


class RowFault(Exception):
    """A cell that must be refused. The pass that meets it asks the source where it stands."""

    def __init__(self, block: Block, row: int, key: str, values: dict[str, Any]) -> None:
        super().__init__(block, row, key, values)


class Frame:
    """The `rows` of a block that begins at `offset` in the source; all of them if `None`."""

    def __init__(
        self, block: Block, offset: int = 0, rows: Indices | None = None, fills: Fills | None = None
    ) -> None:
        self.block = block
        self.offset = offset
        self.rows = rows
        self.fills = fills or {}
        self.size = block.size if rows is None else len(rows)
        self._cells: dict[str, Cells] = {}

    @classmethod
    def of(cls, cells: Mapping[str, Cells], size: int) -> Self:
        """Made-up rows."""
        return cls(Block(size, cells))

    def __getitem__(self, name: str) -> Cells:
        if name not in self._cells:
            cells = self.block.cells[name]
            if self.rows is not None:
                cells = cells[self.rows] if isinstance(cells, Codes) else cells.take(self.rows)
            self._cells[name] = _filled(cells, self.fills[name]) if name in self.fills else cells
        return self._cells[name]

    def numbers(self, name: str) -> Values:
        """A column that is not text, in its own type."""
        cells = self[name]
        assert not isinstance(cells, Codes)
        return cells

    @cached_property
    def positions(self) -> Indices:
        """Where these rows stand among all rows of the source, from 0."""
        return self.offset + (np.arange(self.size) if self.rows is None else self.rows)

    def keeping(self, rows: Mask) -> Self:
        return self.take(np.flatnonzero(rows))

    def take(self, rows: Indices) -> Self:
        places = rows if self.rows is None else self.rows[rows]
        return type(self)(self.block, self.offset, places, self.fills)

    def sampled(self, share: float) -> Mask:
        """Marks that share of the rows, evenly spread and the same in any division into blocks."""
        # Multiples of the golden ratio never fall into step with a period of the data.
        places = self.positions * ((5**0.5 - 1) / 2)
        chosen: Mask = places - np.floor(places) < share
        return chosen

    def quote(self, name: str, row: int) -> str:
        cells = self[name]
        if isinstance(cells, Codes):
            return cells.labels[int(cells.codes[row])]
        return label(cells[row], Kind.NUMBER)

    def fault(self, row: int, key: str, **values: Any) -> RowFault:
        row = int(row if self.rows is None else self.rows[row])
        return RowFault(replace(self.block, cells={}), row, key, values)


def gaps(cells: Cells) -> Mask:
    return cells.codes < 0 if isinstance(cells, Codes) else np.isnan(cells)


def _filled(cells: Cells, fill: float | str) -> Cells:
    missing = gaps(cells)
    if not missing.any():
        return cells
    if not isinstance(cells, Codes):
        return np.where(missing, fill, cells)
    labels = list(cells.labels)
    if fill not in labels:
        labels.append(str(fill))
    return Codes(np.where(missing, np.intp(labels.index(str(fill))), cells.codes), labels)
