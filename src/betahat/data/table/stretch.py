"""Consecutive rows of a table, reduced to what bears on totals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.cells import numerals
from betahat.data.cells.series import encode
from betahat.data.table.sums import Figures
from betahat.data.table.wording import Wording, heads_indented, wording_of

_LARGEST_KEPT = 1000


@dataclass(eq=False)
class Stretch:
    """Every field has one entry for each row."""

    lines: NDArray[np.int64]
    """0 for a row that stands for several which were added up."""
    figures: Figures
    counts: Figures
    labels: NDArray[Any]
    wording: NDArray[np.int8]
    text_keys: NDArray[np.uint64]
    """A number for the cell in each column of text, equal where the cells are."""
    summed: NDArray[np.bool_]
    """Whether a total that was found includes the row."""
    proven: NDArray[np.bool_]
    """Whether that proves it to be data. A run's first row may be the total of earlier rows."""
    boundary: Figures
    """The size of the largest total that was taken out just before the row."""

    @classmethod
    def of(
        cls, lines: NDArray[Any], numbers: list[pl.Series], texts: list[pl.Series], decimal: str
    ) -> "Stretch":
        """A row's label is its first text, unless another sounds more like a total."""
        figures = np.array([figures_of(cells, decimal) for cells in numbers]).T
        size = len(lines)
        labels, wording = np.full(size, "", object), np.zeros(size, np.int8)
        for position, text in enumerate(texts):
            # A column may be parsed as numbers in one piece, and hold a label in another.
            if text.dtype != pl.String or text.null_count() == size:
                continue
            positions, distinct = encode(text.fill_null(""))
            # A label that all rows have sets none apart.
            own = wording_of(words := distinct.to_list())[positions] * (len(words) > 1 or size < 2)
            cells = np.array(words, object)[positions]
            own[heads_indented(cells.tolist()) & (own < Wording.DERIVED)] = Wording.DERIVED
            taken = (own > 0) & (own >= wording) if position else np.ones(size, np.bool_)
            labels[taken], wording[taken] = cells[taken], own[taken]
        if texts and 0 < 4 * np.count_nonzero(blank := labels == "") < size:
            wording[blank] = Wording.HINT
        counts, (summed, proven) = 1.0 - np.isnan(figures), np.zeros((2, size), np.bool_)
        # Labels such as `0-4 years` pass for figures.
        worded, same = [*texts, *numbers[:4]], np.zeros(size, np.uint64)
        keys = np.array([c.hash().to_numpy() if c.dtype == pl.String else same for c in worded]).T
        return cls(lines, figures, counts, labels, wording, keys, summed, proven, np.zeros(size))

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: Any) -> "Stretch":
        return Stretch(*(values[rows] for values in vars(self).values()))

    def __add__(self, later: "Stretch") -> "Stretch":
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return Stretch(*map(np.concatenate, pairs))

    def without(self, totals: NDArray[np.bool_]) -> "Stretch":
        taken, left = np.flatnonzero(totals), self[~totals]
        following = taken - np.arange(len(taken))
        within = following < len(left)
        sizes = self.sizes()[taken] + 1e-9
        np.maximum.at(left.boundary, following[within], sizes[within])
        return left

    def shortened(self, recent: int) -> "Stretch":
        """Fewer rows with the same sums, so that memory stays flat.

        All but the `recent` rows are added up, except the largest, which may be totals of rows to
        come. No sum reaches across the place of a large total, where a later run may start.
        """
        old = len(self) - recent
        largest = np.argsort(self.sizes()[:old])[-min(_LARGEST_KEPT, recent // 4) :]
        starts = np.unique([0, 1, *largest, *largest + 1, *range(old, len(self))])
        short, merged = self[starts], np.diff(starts, append=len(self)) > 1
        short.counts = np.add.reduceat(self.counts, starts)
        sums = np.add.reduceat(np.nan_to_num(self.figures), starts)
        short.figures = np.where(short.counts > 0, sums, np.nan)
        short.summed = np.logical_and.reduceat(self.summed, starts)
        short.lines[merged], short.wording[merged] = 0, Wording.NOTHING
        return short

    def sizes(self) -> Figures:
        """Each row's figures in units of their columns' means, or its boundary if that is more."""
        amounts = np.abs(np.nan_to_num(self.figures))
        sizes = amounts @ (self.counts.sum(0) / np.maximum(amounts.sum(0), 1e-300))
        return np.asarray(np.maximum(sizes * (self.lines > 0), self.boundary))


def figures_of(cells: pl.Series, decimal: str) -> Figures:
    if cells.dtype == pl.String:
        cells = numerals.values(cells.str.strip_chars(), decimal)
    figures = cells.cast(pl.Float64).to_numpy()
    return np.where(np.abs(figures) < 1e100, figures, np.nan)
