"""What a description of a table holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from betahat.data.blocks import Kind
from betahat.errors import Note
from betahat.messages import Text

Likeness = Literal["identifier", "categories", "constant", "empty"]


@dataclass(frozen=True)
class Distribution:
    """Over a column's finite cells; dates are days since 1970. A bin holds its left edge."""

    mean: float
    std: float
    min: float
    q1: float
    median: float
    q3: float
    max: float
    edges: Sequence[float]
    counts: Sequence[int]


@dataclass(frozen=True)
class ColumnDescription:
    """A column that cannot be read has a `problem` and no `kind`."""

    name: str
    kind: Kind | None
    problem: Text | None = None
    count: int | None = None
    gaps: int | None = None
    rows_lost: int | None = None
    """The rows that are complete but for this column."""
    distinct: int | None = None
    """`None` where there are too many to count."""
    distribution: Distribution | None = None
    levels: tuple[tuple[str, int], ...] = ()
    looks_like: Likeness | None = None
    label: str | None = None
    """What the file says that it is, such as a survey's question."""


@dataclass(frozen=True, eq=False)
class Correlations:
    """Pearson's r of each pair of columns, over the rows that have both; NaN where it has none."""

    columns: tuple[str, ...]
    matrix: NDArray[np.float64]

    def strongest(self, most: int) -> list[tuple[str, str, float]]:
        rows, columns = np.nonzero(np.triu(~np.isnan(self.matrix), 1))
        values = self.matrix[rows, columns]
        order = np.argsort(-np.abs(values), kind="stable")[:most]
        return [(self.columns[rows[i]], self.columns[columns[i]], float(values[i])) for i in order]


@dataclass(frozen=True, eq=False)
class TableDescription:
    name: str | None
    rows: int
    complete_rows: int
    columns: Sequence[ColumnDescription]
    correlations: Correlations
    notes: Sequence[Note]

    @property
    def costly_columns(self) -> list[ColumnDescription]:
        """The columns with gaps, from the one that has most."""
        gapped = [column for column in self.columns if column.gaps]
        return sorted(gapped, key=lambda column: (column.gaps, column.rows_lost), reverse=True)
