"""A typed Polars Series as a column and its cells, and cells of one kind read as another."""

from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.data.blocks import Cells, Codes, Column, Kind
from betahat.errors import DataError
from betahat.messages import Text

TICKS_PER_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
NANOSECONDS_PER_HOUR = 3_600 * 10**9
_FIRST_ROWS = 1 << 14
_NAN = {dtype: pl.Series([np.nan], dtype=dtype) for dtype in (pl.Float32, pl.Float64)}


def typed_column(name: str, dtype: Any) -> Column:
    """The kind that a type declares."""
    if isinstance(dtype, pl.Duration | pl.Time):
        return Column(name, Kind.NUMBER, unit="hours" if isinstance(dtype, pl.Time) else "days")
    if dtype.is_numeric() or isinstance(dtype, pl.Null):
        return Column(name, Kind.NUMBER, (), isinstance(dtype, pl.Float32 | pl.Float16))
    if isinstance(dtype, pl.Boolean):
        return Column(name, Kind.BOOLEAN)
    if isinstance(dtype, pl.Date | pl.Datetime):
        return Column(name, Kind.DATE)
    raise unusable_type(name, str(dtype))


def typed_cells(series: pl.Series, column: Column) -> Cells:
    """The cells of a series that is not text, as the kind that is asked for."""
    return convert(_numbers(series), typed_column(column.name, series.dtype).kind, column)


def as_text(name: str, series: pl.Series) -> pl.Series:
    """Cells of any type, spelled as levels."""
    if series.dtype.is_integer() or isinstance(series.dtype, pl.String | pl.Enum | pl.Categorical):
        return series.cast(pl.String)
    cells = typed_cells(series, Column(name, Kind.TEXT))
    assert isinstance(cells, Codes)
    return decode(cells)


def decode(cells: Codes) -> pl.Series:
    labels = pl.Series([*cells.labels, None], dtype=pl.String)
    return labels.gather(cells.codes.astype(np.int64) % len(labels))


def convert(values: NDArray[Any], kind: Kind, column: Column) -> Cells:
    """Numbers, truth values or dates as another kind, where they can mean one."""
    if column.kind is kind or (kind, column.kind) == (Kind.BOOLEAN, Kind.NUMBER):
        return values
    present = ~np.isnan(values)
    if column.kind is Kind.TEXT:
        distinct, positions = np.unique(values[present], return_inverse=True)
        codes = np.full(len(values), -1, np.int32)
        codes[present] = positions
        levels, spelled = levels_by_code(column), (spelling(value, kind) for value in distinct)
        return Codes(codes, [levels.get(each, each) for each in spelled])
    if (kind, column.kind) == (Kind.NUMBER, Kind.BOOLEAN):
        present &= (values != 0) & (values != 1)
    if present.any():
        raise wrong_kind(column, kind, spelling(values[present.argmax()], kind))
    return values


def levels_by_code(column: Column) -> dict[str, str]:
    """Each value label by its code, unless one is spelled like another's code."""
    levels = {spelling(code, Kind.NUMBER): level for level, code in column.labelled}
    # A table of numbers has dropped the zeros of a code such as 01.
    levels = {str(int(code)): own for code, own in levels.items() if code.isdecimal()} | levels
    return levels if all(levels.get(level, level) == level for level in levels.values()) else {}


def spelling(value: Any, kind: Kind) -> str:
    """A cell as a level: a whole number has no decimals, and a date is in ISO order."""
    if isinstance(value, str):
        return value
    if kind is Kind.BOOLEAN:
        return str(bool(value))
    if kind is Kind.DATE:
        # Days in a double resolve less than a microsecond.
        moment = np.datetime64(round(float(value) * TICKS_PER_DAY["ms"]), "ms")
        return str(moment).replace("T", " ").removesuffix(".000").removesuffix(" 00:00:00")
    return str(int(value)) if abs(value) < 1e21 and value % 1 == 0 else str(value)


class Encoded(NamedTuple):
    """Text as the position of each cell among the `distinct` ones, with -1 for a null."""

    positions: NDArray[np.signedinteger[Any]]
    distinct: pl.Series

    def counts(self) -> NDArray[np.intp]:
        """The rows of each distinct cell."""
        return np.bincount(self.positions.astype(np.intp) + 1, None, len(self.distinct) + 1)[1:]

    def without_unused(self) -> "Encoded":
        if (used := self.counts() > 0).all():
            return self
        return Encoded(np.append(used.cumsum() - 1, -1)[self.positions], self.distinct.filter(used))

    def first_row(self, position: int) -> int:
        return int(np.argmax(self.positions == position))


def encode(text: pl.Series) -> Encoded:
    """The distinct cells are in the order in which they first occur."""
    # A lookup gains nothing on a column of middling length.
    if not _FIRST_ROWS // 4 < len(text) <= 8 * _FIRST_ROWS and (encoded := _by_first_rows(text)):
        return encoded
    numbered = text.to_frame("cell").with_row_index("row")
    firsts = numbered.select(pl.col("row").first().over("cell")).to_series()
    rows = np.flatnonzero(((firsts == numbered["row"]) & text.is_not_null()).to_numpy())
    positions = np.full(len(text), -1, np.min_scalar_type(-len(rows) - 1))
    positions[rows] = np.arange(len(rows))
    return Encoded(positions.take(firsts.to_numpy()), text.gather(rows))


def _by_first_rows(text: pl.Series) -> Encoded | None:
    """If those hold all distinct cells, as they mostly do, a lookup takes a third of the time."""
    distinct = text[:_FIRST_ROWS].drop_nulls().unique(maintain_order=True)
    if not 0 < 8 * len(distinct) < _FIRST_ROWS or text[-1] not in [None, *distinct.to_list()]:
        return None
    if len(text) > _FIRST_ROWS:
        # The streaming engine spreads one column over all cores, where a plain cast uses one.
        cast = text.to_frame().lazy().cast(pl.Enum(distinct), strict=False)
        positions = cast.collect(engine="streaming").to_series().to_physical()
    else:
        positions = text.cast(pl.Enum(distinct), strict=False).to_physical()
    if positions.null_count() > text.null_count():
        return None
    return Encoded(signed_codes(positions, len(distinct)), distinct)


def signed_codes(positions: pl.Series, levels: int) -> NDArray[np.signedinteger[Any]]:
    """Positions in the narrowest type that also holds -1, which stands for a null."""
    dtype = np.min_scalar_type(-levels - 1)
    if positions.null_count():
        positions = positions.cast(pl.Int32).fill_null(-1)
    return positions.to_numpy().astype(dtype)


def for_python(series: pl.Series) -> pl.Series:
    """The series, as text if it has a date outside Python's years 1 to 9999."""
    is_dated = isinstance(series.dtype, pl.Date | pl.Datetime)
    is_far = is_dated and not series.dt.year().is_between(1, 9999).all()
    return series.cast(pl.String) if is_far else series


def by_wall_clock(array: Any) -> Any:
    """An Arrow array without its time zone, since Polars knows no zone such as +05:30."""
    if not getattr(array.type, "tz", None):
        return array
    import pyarrow.compute

    zone, unit = array.type.tz, array.type.unit
    if zone[0] not in "+-":
        return pyarrow.compute.local_timestamp(array)
    # In PyArrow 21 and earlier, local_timestamp knows only the zones that have a name.
    offset = pyarrow.scalar(datetime.strptime(zone, "%z").utcoffset(), pyarrow.duration(unit))
    return pyarrow.compute.add(array.cast(pyarrow.timestamp(unit)), offset)


def unusable_type(name: str, dtype: str) -> DataError:
    return DataError(Text("frames.unusable_type", column=name, type=dtype))


def _numbers(series: pl.Series) -> NDArray[Any]:
    dtype = series.dtype
    if isinstance(dtype, pl.Datetime):
        wall_clock = series.dt.replace_time_zone(None) if dtype.time_zone else series
        return in_units(wall_clock, TICKS_PER_DAY[dtype.time_unit])
    if isinstance(dtype, pl.Duration):
        return in_units(series, TICKS_PER_DAY[dtype.time_unit])
    if isinstance(dtype, pl.Time):
        return in_units(series, NANOSECONDS_PER_HOUR)
    if isinstance(dtype, pl.Decimal):
        # By way of its digits, a decimal becomes the same double as it does from a file.
        return series.cast(pl.String).cast(pl.Float64).to_numpy()
    if isinstance(dtype, pl.Date):
        series = series.to_physical()
    if isinstance(dtype, pl.Float16):
        series = series.cast(pl.Float32)
    elif isinstance(dtype, pl.Int128 | pl.UInt128 | pl.Null):
        series = series.cast(pl.Float64)
    return with_nan(series, series.is_not_null()) if series.null_count() else series.to_numpy()


def with_nan(series: pl.Series, present: pl.Series) -> NDArray[Any]:
    """Filling is four times as quick as leaving the nulls to `to_numpy`, and frees the GIL."""
    dtype = pl.Float32 if isinstance(series.dtype, pl.Float32) else pl.Float64
    floats = series if series.dtype.is_float() else series.cast(dtype)
    return floats.zip_with(present, _NAN[dtype]).to_numpy()


def in_units(series: pl.Series, ticks: int) -> NDArray[np.float64]:
    """Whole units and the rest are divided apart, as nanoseconds overflow a double's digits."""
    whole, rest = np.divmod(series.to_physical().fill_null(0).to_numpy(), ticks)
    units: NDArray[np.float64] = whole + rest / ticks
    if series.null_count():
        units[series.is_null().to_numpy()] = np.nan
    return units


def wrong_kind(column: Column, found: Kind, cell: str) -> DataError:
    return DataError(
        Text(
            "frames.wrong_kind",
            column=column.name,
            wanted=Text(f"frames.kind_{column.kind}"),
            found=Text(f"frames.kind_{found}"),
            cell=cell,
        )
    )
