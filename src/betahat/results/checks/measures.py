"""Each row's residual, leverage and influence, by R's definitions."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from betahat.messages import Text
from betahat.model.estimator import unavailable
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.numerics.linear import LinearPredictor
from betahat.numerics.triangle import column_lengths

# A term with more columns than this would turn one column of the data into as many of DFBETAS.
WIDEST_TERM = 50
_NAMES = ("fitted", "residual", "leverage", "studentized", "cooks_distance", "dffits")
_CELLS = 1 << 22


def coefficient_maps(linear: LinearPredictor, columns: Indices) -> Matrix:
    """Rows that take a weighted row of Z to its weight in each estimate, scaled to length 1."""
    directions = linear.unshifted_root[columns]
    maps: Matrix = (directions / column_lengths(directions.T)[:, None]) @ linear.root.T
    return maps


def narrow_columns(model: Model) -> Indices:
    """The estimated coefficients, but for those of wide terms."""
    wanted = model.linear.kept.copy()
    for columns in model.design.layout:
        if columns.width > WIDEST_TERM:
            wanted[columns.span] = False
    return np.flatnonzero(wanted)


class InfluenceMeasures:
    """DFBETAS are given for the `narrow_columns`, unless `dfbetas` asks for all or none."""

    def __init__(self, model: Model, dfbetas: bool | None = None) -> None:
        if not model.estimate.has_scores:
            what, instead = Text("checks.influence_measures"), Text("checks.influence_instead")
            raise unavailable(model.design.recipe, what, instead)
        asked = np.flatnonzero(model.linear.kept & bool(dfbetas))
        self.model, columns = model, narrow_columns(model) if dfbetas is None else asked
        self.names = [*_NAMES, *(f"dfbetas_{model.design.names[j]}" for j in columns)]
        self._work = partial(_measures, coefficient_maps(model.linear, columns))

    def of_used_rows(self) -> tuple[Indices, dict[str, Vector]]:
        positions, blocks = zip(*self.model.map(self._work), strict=True)
        return np.concatenate(positions), dict(zip(self.names, np.hstack(blocks), strict=True))

    def of_all_rows(self) -> Iterator[dict[str, Vector]]:
        """Piece by piece, with NaN for the rows that the fit did not use."""
        done = 0
        for positions, block in self.model.map(self._work):
            yield from self._pieces(done, int(positions[-1]) + 1, positions, block)
            done = int(positions[-1]) + 1
        nothing = np.zeros(0, dtype=np.intp), np.zeros((len(self.names), 0))
        yield from self._pieces(done, self.model.tally.read, *nothing)

    def _pieces(
        self, start: int, stop: int, positions: Indices, block: Matrix
    ) -> Iterator[dict[str, Vector]]:
        length = _CELLS // len(self.names)
        for first in range(start, stop, length):
            piece = np.full((len(self.names), min(length, stop - first)), np.nan)
            inside = slice(*np.searchsorted(positions, [first, first + length]))
            piece[:, positions[inside] - first] = block[:, inside]
            yield dict(zip(self.names, piece, strict=True))


def _measures(maps: Matrix, rows: FittedRows) -> tuple[Indices, Matrix]:
    table = np.empty((len(_NAMES) + len(maps), rows.frame.size))
    with np.errstate(divide="ignore", invalid="ignore"):
        pull = rows.studentized / np.sqrt(1 - rows.leverage)
        table[:4] = rows.fitted, rows.residuals, rows.leverage, rows.studentized
        table[4:6] = rows.cooks_distance, pull * np.sqrt(rows.leverage)
        for tile in rows.regressors.weighted_tiles(rows.estimate.linear.shift, outputs=len(maps)):
            np.multiply(tile.times(maps), pull[tile.rows], out=table[len(_NAMES) :, tile.rows])
    return rows.frame.positions, table
