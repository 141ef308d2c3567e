"""The vectors of Polars, NumPy, pandas, Arrow and plain Python, as stored columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.cells.series import by_wall_clock, encode, signed_codes, unusable_type
from betahat.data.memory.objects import from_objects, label
from betahat.data.memory.stored import NullableNumbers, Numbers, Stored, is_instance, with_gaps
from betahat.data.memory.text import CodedText
from betahat.data.options import Reading

PLAIN_TYPES = frozenset(
    {pl.Float64, pl.Float32}
    | {pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64}
)


class SparseColumn:
    """A column of a SciPy sparse matrix, which is made dense one block at a time."""

    def __init__(self, matrix: Any) -> None:
        self._matrix = matrix

    def __len__(self) -> int:
        return int(self._matrix.shape[0])

    def read(self, rows: slice) -> pl.Series:
        return pl.Series(self._matrix[rows].toarray()[:, 0])


def store(name: str, values: Any, reading: Reading) -> Stored:
    """No cell is copied here, except that text becomes codes and Python objects get a type."""
    if isinstance(values, pl.Series):
        return _from_polars(name, values, reading)
    if isinstance(values, np.ndarray):
        return _from_numpy(name, values, reading)
    if is_instance(values, "pandas", "Series", "Index"):
        plain = isinstance(values.dtype, np.dtype)
        return store(name, values.to_numpy() if plain else values.array, reading)
    if is_instance(values, "pandas.api.extensions", "ExtensionArray"):
        return _from_pandas(name, values, reading)
    if is_instance(values, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(name, values, reading)
    if isinstance(values, SparseColumn):
        return Stored(name, values.read, reading)
    return _from_polars(name, from_objects(name, values), reading)


def _from_polars(name: str, series: pl.Series, reading: Reading) -> Stored:
    dtype = series.dtype
    if type(dtype) in PLAIN_TYPES and series.null_count():
        return NullableNumbers(name, series, reading)
    if type(dtype) in PLAIN_TYPES and series.n_chunks() == 1:
        return Numbers(name, series.to_numpy(), reading)
    if isinstance(dtype, pl.String):
        return CodedText(name, *encode(series), reading)
    if isinstance(dtype, pl.Enum):
        codes = signed_codes(series.to_physical(), len(dtype.categories))
        return CodedText(name, codes, dtype.categories, reading, pl.Enum)
    if isinstance(dtype, pl.Categorical):
        # Its codes point into a list that all of the process's categoricals share.
        used = series.unique().drop_nulls().sort()
        physical = used.to_physical().to_numpy()
        positions = np.full(
            int(physical.max(initial=0)) + 2, -1, np.min_scalar_type(-len(used) - 1)
        )
        positions[physical] = np.arange(len(used))
        codes = positions[signed_codes(series.to_physical(), len(positions))]
        return CodedText(name, codes, used.cast(pl.String), reading, pl.Categorical)
    if isinstance(dtype, pl.Object | pl.Binary):
        return store(name, series.to_list(), reading)
    return Stored(name, series.__getitem__, reading)


def _from_numpy(name: str, values: NDArray[Any], reading: Reading) -> Stored:
    family = values.dtype.kind
    if family in "OUST":
        return store(name, values.tolist(), reading)
    if family not in "fiubmM":
        raise unusable_type(name, str(values.dtype))
    dtype = _readable(values.dtype)
    if type(values) is np.ndarray and family not in "mM" and dtype == values.dtype:
        return Numbers(name, values, reading)
    if not is_instance(values, "numpy.ma", "MaskedArray"):
        return Stored(name, lambda rows: pl.Series(np.asarray(values[rows], dtype)), reading)
    return Stored(
        name,
        lambda rows: with_gaps(np.asarray(values[rows], dtype), np.ma.getmaskarray(values[rows])),
        reading,
    )


def _readable(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The nearest type that Polars and BLAS know."""
    if dtype.kind in "mM" and np.datetime_data(dtype) not in {("ms", 1), ("us", 1), ("ns", 1)}:
        return np.dtype(f"{dtype.kind}8[ms]")
    if dtype.char == "g":
        return np.dtype(np.float64)
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def _from_pandas(name: str, array: Any, reading: Reading) -> Stored:
    import pandas as pd

    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _categories(name, np.array(array.codes), dtype.categories.tolist(), reading)
    if isinstance(dtype, pd.ArrowDtype) or getattr(dtype, "storage", None) == "pyarrow":
        return _from_arrow(name, array.__arrow_array__(), reading)
    if isinstance(dtype, pd.PeriodDtype):
        return _from_numpy(name, array.to_timestamp().to_numpy(), reading)
    if isinstance(dtype, pd.IntervalDtype):
        return _from_pandas(name, pd.Categorical(array), reading)
    if isinstance(dtype, pd.DatetimeTZDtype):
        naive = _readable(dtype.base)
        return Stored(
            name, lambda rows: pl.Series(np.asarray(array[rows].tz_localize(None), naive)), reading
        )
    if isinstance(dtype, pd.SparseDtype) and dtype.kind in "fiub":
        dense = dtype.subtype if dtype.kind == "f" or pd.notna(dtype.fill_value) else float
        return Stored(name, lambda rows: pl.Series(np.asarray(array[rows], dense)), reading)
    if dtype.kind == "f" and hasattr(dtype, "numpy_dtype"):
        floats = dtype.numpy_dtype
        return Stored(
            name, lambda rows: pl.Series(array[rows].to_numpy(floats, na_value=np.nan)), reading
        )
    if dtype.kind in "iub" and hasattr(dtype, "numpy_dtype"):
        exact = dtype.numpy_dtype
        return Stored(
            name,
            lambda rows: with_gaps(array[rows].to_numpy(exact, na_value=0), array[rows].isna()),
            reading,
        )
    return _from_numpy(name, array.to_numpy(), reading)


def _from_arrow(name: str, array: Any, reading: Reading) -> Stored:
    import pyarrow as pa

    if pa.types.is_dictionary(array.type):
        whole = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        if array.type.ordered or not _is_arrow_text(array.type.value_type):
            codes = signed_codes(pl.Series(whole.indices), len(whole.dictionary))
            return _categories(name, codes, whole.dictionary.to_pylist(), reading)
    if pa.types.is_nested(array.type):
        raise unusable_type(name, str(array.type))
    series: Any = pl.from_arrow(by_wall_clock(array), rechunk=False)
    return _from_polars(name, series, reading)


def _is_arrow_text(dtype: Any) -> bool:
    return str(dtype) in {"string", "large_string", "string_view"}


def _categories(name: str, codes: NDArray[Any], levels: Sequence[Any], reading: Reading) -> Stored:
    labels = pl.Series(["" if level is None else label(level) for level in levels], dtype=pl.String)
    return CodedText(name, codes, labels, reading, pl.Enum)
