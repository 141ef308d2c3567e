"""Loose vectors as a source: a dict of columns, a list of records, or the arrays `y` and `X`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import Source
from betahat.data.memory.frames import IndexedSource, PandasSource, snapshot
from betahat.data.memory.objects import is_scalar
from betahat.data.memory.source import MemorySource, column_name, distinct_names
from betahat.data.memory.stored import is_instance
from betahat.data.memory.vectors import SparseColumn
from betahat.data.options import Reading
from betahat.errors import DataError
from betahat.messages import Text

Named = list[tuple[Any, Any]]


class VectorSource(MemorySource):
    """Vectors of any library, side by side."""

    def __init__(self, named: Named, rows: int, reading: Reading) -> None:
        super().__init__([name for name, _ in named], rows, reading)
        self._vectors = [values for _, values in named]
        self.writable = _any_writable(self._vectors)

    def vector(self, position: int) -> Any:
        return self._vectors[position]


class ArraySource(VectorSource):
    """Vectors of NumPy or plain Python, whose results per row are NumPy vectors."""

    def series(self, name: str, values: NDArray[Any], rows: NDArray[np.intp]) -> Any:
        return np.array(values)


class IndexedVectorSource(IndexedSource):
    """Vectors of which some came with a pandas index."""

    def __init__(self, named: Named, index: Any, reading: Reading, owners: Sequence[Any]) -> None:
        super().__init__([name for name, _ in named], index, reading)
        self._vectors = [values for _, values in named]
        # pandas copies before a write only while another of its objects refers to the cells.
        self._owners = owners
        self.writable = _any_writable(owners)

    def vector(self, position: int) -> Any:
        return self._vectors[position]


def array_source(
    y: Any, X: Any, reading: Reading | None = None, /, **extra_columns: Any
) -> tuple[Source, str | None, list[str]]:
    """The source of `ols(y, X)`, with the names of its response and its predictors.

    Series and tables keep their names; other vectors are `y` and `x1`, `x2`, ... Without `y`, the
    source serves prediction. An extra column that is `None` is left out, and the others have the
    names that they are given here: a predictor or response of such a name gets `_2` after it.
    """
    reading = reading or Reading()
    extras = {name: _held(values) for name, values in extra_columns.items() if values is not None}
    y, X = _held(y), _held(X)
    predictors = matrix_columns(X, reading)
    names = [column_name(name) for name, _ in predictors]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise DataError(Text("frames.duplicate_name", column=repeated))
    names = distinct_names(names, [*extras])
    named = [(name, values) for name, (_, values) in zip(names, predictors, strict=True)]
    response = None
    if y is not None:
        own_name, values = _vector("y", y, reading)
        (response,) = distinct_names([own_name], [*names, *extras])
        named.insert(0, (response, values))
    named += [(name, _vector(name, values, reading)[1]) for name, values in extras.items()]
    given = {"y": y, "X": X, **extras}
    source = _side_by_side(named, given, reading, ArraySource)
    source.is_matrix = True
    return source, response, names


def from_columns(columns: Mapping[Any, Any], reading: Reading) -> Source:
    """A dict of vectors. A single value stands for all rows, so a dict of them is one row."""
    given = {name: _held(values) for name, values in columns.items() if not is_scalar(values)}
    vectors = {name: _vector(str(name), values, reading)[1] for name, values in given.items()}
    rows = len(next(iter(vectors.values()), [None]))
    named = [(n, vectors[n] if n in vectors else [value] * rows) for n, value in columns.items()]
    return _side_by_side(named, given, reading, VectorSource)


def from_rows(rows: Any, reading: Reading) -> Source:
    """A matrix, or a list of rows, each a dict or a sequence."""
    if isinstance(rows, list | tuple) and rows and isinstance(rows[0], Mapping):
        return _side_by_side(_record_columns(rows), {}, reading, VectorSource)
    return array_source(None, rows, reading)[0]


def matrix_columns(X: Any, reading: Reading) -> Named:
    """The columns of anything that has one or two dimensions, with their names."""
    if isinstance(X, pl.DataFrame):
        return [*zip(X.columns, X.get_columns(), strict=True)]
    if is_instance(X, "pandas", "DataFrame"):
        table = PandasSource(X, reading)
        return [(name, table.vector(position)) for position, name in enumerate(table.names)]
    if is_instance(X, "pyarrow", "Table", "RecordBatch"):
        return [*zip(X.schema.names, X.columns, strict=True)]
    if isinstance(X, Mapping):
        return [(name, _vector(str(name), values, reading)[1]) for name, values in X.items()]
    if is_instance(X, "scipy.sparse", "sparray", "spmatrix"):
        X = X.reshape(X.shape[0], -1).tocsc()
        return [(name, SparseColumn(X[:, [j]])) for j, name in enumerate(_numbered(X.shape[1]))]
    if _is_series(X):
        name = getattr(X, "name", None)
        return [("x1" if name in (None, "") else name, X)]
    if isinstance(X, list):
        return _list_columns(X)
    if not isinstance(X, np.ndarray) or X.ndim not in (1, 2):
        raise _not_an_array(X)
    if X.dtype.names:
        return [(name, X[name]) for name in X.dtype.names]
    columns = [X] if X.ndim == 1 else [*X.T]
    return [*zip(_numbered(len(columns)), columns, strict=True)]


def _list_columns(rows: list[Any]) -> Named:
    if not rows or is_scalar(rows[0]):
        return [("x1", rows)]
    if isinstance(rows[0], Mapping):
        return _record_columns(rows)
    widths = [len(row) if hasattr(row, "__len__") and not is_scalar(row) else 1 for row in rows]
    for number, width in enumerate(widths, 1):
        if width != widths[0] or is_scalar(rows[number - 1]):
            raise DataError(Text("frames.ragged", row=number, found=width, expected=widths[0]))
    names = getattr(rows[0], "_fields", None) or _numbered(widths[0])
    return [*zip(names, map(list, zip(*rows, strict=True)), strict=True)]


def _record_columns(records: Sequence[Any]) -> Named:
    """A name that a record lacks is a gap."""
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise DataError(Text("frames.not_a_record", row=number, type=type(record).__name__))
    names = dict.fromkeys(name for record in records for name in record)
    return [(name, [record.get(name) for record in records]) for name in names]


def _vector(role: str, values: Any, reading: Reading) -> tuple[str, Any]:
    """The one column of a vector or of a table that has no other, and its name."""
    if is_instance(values, "pandas", "DataFrame") and values.shape[1] == 1:
        name = values.columns[0]
        return (role if name == 0 else column_name(name)), values.iloc[:, 0]
    columns = matrix_columns(values, reading)
    if len(columns) != 1:
        raise DataError(Text("frames.not_a_vector", name=role, columns=len(columns)))
    ((name, vector),) = columns
    unnamed = name == "x1" and not (hasattr(values, "columns") or getattr(values, "name", None))
    return (role if unnamed else column_name(name)), vector


def _side_by_side(
    named: Named, given: Mapping[Any, Any], reading: Reading, plain: type[VectorSource]
) -> MemorySource:
    if not named:
        raise DataError(Text("frames.no_columns"))
    first, rows = named[0][0], len(named[0][1])
    for name, values in named:
        if len(values) != rows:
            lengths = {"rows": rows, "other_rows": len(values)}
            raise DataError(Text("frames.lengths_differ", name=first, other=name, **lengths))
    indexes = {
        n: v.index for n, v in given.items() if is_instance(v, "pandas", "Series", "DataFrame")
    }
    if indexes:
        first, index = next(iter(indexes.items()))
        for name, other in indexes.items():
            if not index.equals(other):
                raise DataError(Text("frames.indexes_differ", name=first, other=name))
        return IndexedVectorSource(named, index, reading, [*given.values()])
    if any(isinstance(values, pl.Series) for _, values in named):
        return VectorSource(named, rows, reading)
    return plain(named, rows, reading)


def _held(values: Any) -> Any:
    """The values in a form that the caller's later changes do not reach, NumPy's aside."""
    if isinstance(values, pl.LazyFrame):
        return collect(values)
    if isinstance(values, pl.Series | pl.DataFrame):
        return values.clone()
    if is_instance(values, "pandas", "Series", "DataFrame"):
        return snapshot(values)
    if isinstance(values, np.ndarray):
        return values if is_instance(values, "numpy.ma", "MaskedArray") else np.asarray(values)
    if isinstance(values, Mapping):
        return {name: _held(column) for name, column in values.items()}
    if _is_series(values) or is_scalar(values) or isinstance(values, set | frozenset):
        return values
    if is_instance(values, "pyarrow", "Table", "RecordBatch") or hasattr(values, "tocsc"):
        return values
    if hasattr(values, "__array__"):
        return np.asarray(values)
    return list(values) if isinstance(values, Iterable) else values


def copy_arrays(data: Any) -> Any:
    """The same data, with copies of NumPy's arrays. Other libraries copy before they write."""
    if isinstance(data, Mapping):
        return {name: copy_arrays(values) for name, values in data.items()}
    return data.copy() if isinstance(data, np.ndarray) else data


def collect(query: pl.LazyFrame) -> pl.DataFrame:
    """Run once and whole: a second run of a join or a grouping may order its rows differently."""
    try:
        return query.collect()
    except (pl.exceptions.PolarsError, OSError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise DataError(Text("frames.query_failed", reason=reason)) from error


def _is_series(values: Any) -> bool:
    return (
        isinstance(values, pl.Series)
        or is_instance(values, "pandas", "Series", "Index")
        or is_instance(values, "pandas.api.extensions", "ExtensionArray")
        or is_instance(values, "pyarrow", "Array", "ChunkedArray")
    )


def _any_writable(vectors: Sequence[Any]) -> bool:
    return any(isinstance(values, np.ndarray) for values in vectors)


def _numbered(count: int) -> list[str]:
    return [f"x{number}" for number in range(1, count + 1)]


def _not_an_array(values: Any) -> DataError:
    if isinstance(values, np.ndarray):
        return DataError(Text("frames.dimensions", dimensions=values.ndim))
    return DataError(Text("frames.not_an_array", type=type(values).__name__))
