"""The tables of Polars, pandas and Arrow, and results in the library that the data came in."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import Cells, Codes, Kind, polars_table
from betahat.data.cells.evidence import Place
from betahat.data.memory.source import MemorySource
from betahat.data.options import Reading
from betahat.messages import Text


class FrameSource(MemorySource):
    """A Polars table. Holding its columns makes a later write in the caller's table copy first."""

    def __init__(self, frame: pl.DataFrame, reading: Reading) -> None:
        super().__init__(frame.columns, frame.height, reading)
        self._frame = frame.clone()

    def vector(self, position: int) -> pl.Series:
        return self._frame.to_series(position)

    def originals(self) -> Iterator[pl.DataFrame]:
        yield self._frame


class ArrowSource(MemorySource):
    """An Arrow table or record batch."""

    def __init__(self, table: Any, reading: Reading) -> None:
        super().__init__(table.schema.names, table.num_rows, reading)
        self._table = table

    def vector(self, position: int) -> Any:
        return self._table.column(position)

    def table(self, columns: Mapping[str, Any], rows: NDArray[np.intp] | None = None) -> Any:
        return polars_table(columns).to_arrow()


class IndexedSource(MemorySource):
    """Columns whose rows have a pandas index, which the results keep."""

    def __init__(self, names: Sequence[Any], index: Any, reading: Reading) -> None:
        super().__init__(names, len(index), reading)
        self._index = index

    def _placer(self) -> Place:
        return partial(_indexed_row, self._index)

    def row_labels(self, positions: NDArray[np.intp]) -> list[Any]:
        return list(self._index.take(positions).tolist())

    def row_index(self) -> tuple[Kind, Cells]:
        index = self._index
        if index.dtype.kind in "iuf":
            return Kind.NUMBER, index.to_numpy(dtype=float, na_value=np.nan)
        if index.dtype.kind == "M":
            moments = index.tz_localize(None).to_numpy()
            return Kind.DATE, (moments - np.datetime64(0, "D")) / np.timedelta64(1, "D")
        codes, labels = index.astype(object).map(str).factorize()
        return Kind.TEXT, Codes(codes, labels.tolist())

    def table(self, columns: Mapping[str, Any], rows: NDArray[np.intp] | None = None) -> Any:
        import pandas as pd

        vectors = {name: _for_pandas(values) for name, values in columns.items()}
        return pd.DataFrame(vectors, index=None if rows is None else self._index_at(rows))

    def series(self, name: str, values: NDArray[Any], rows: NDArray[np.intp]) -> Any:
        import pandas as pd

        return pd.Series(values, index=self._index_at(rows), name=name, copy=True)

    def _index_at(self, rows: NDArray[np.intp]) -> Any:
        everything = len(rows) == len(self._index) and (rows[1:] > rows[:-1]).all()
        return self._index.view() if everything else self._index.take(rows)


class PandasSource(IndexedSource):
    """A pandas table."""

    def __init__(self, frame: Any, reading: Reading) -> None:
        self._labels = frame.columns.tolist()
        super().__init__(self._labels, frame.index, reading)
        self._frame = snapshot(frame)
        # A Series for each column would take a third of a small fit's time.
        is_plain = self._small and {*frame.dtypes.tolist()} == {np.dtype(float)}
        self._matrix = self._frame.to_numpy() if is_plain else None

    def vector(self, position: int) -> Any:
        if self._matrix is not None:
            return self._matrix[:, position]
        # By its label, a column comes twice as fast as by its position.
        column = self._frame[self._labels[position]]
        column = column if column.ndim == 1 else self._frame.iloc[:, position]
        return column.values if isinstance(column.dtype, np.dtype) else column.array


def _indexed_row(index: Any, position: int) -> Text:
    return Text("frames.row_with_index", label=str(*index[[position]].tolist()))


def snapshot(pandas_object: Any) -> Any:
    """A shallow copy, which copy-on-write keeps apart from later changes to the original."""
    import pandas as pd

    copies_on_write = not pd.__version__.startswith(("1.", "2."))
    return pandas_object.copy(deep=not copies_on_write)


def _for_pandas(values: Any) -> Any:
    if isinstance(values, pl.Series):
        return values.to_numpy()
    if isinstance(values, list) and None in values:
        return pl.Series(values, strict=False).to_numpy()
    return values
