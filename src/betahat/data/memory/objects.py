"""Python objects of any mix of types, as one typed Polars Series."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

from betahat.data.blocks import Kind
from betahat.data.cells.series import spelling, unusable_type

# The gaps of pandas and of masked arrays, known by name so that neither has to be imported.
GAP_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}
TRUTH = (bool, np.bool_)
NUMBERS = (Real, Decimal, np.bool_)
DATES = (date, np.datetime64)
DURATIONS = (timedelta, np.timedelta64)
SCALARS = (str, bytes, Enum, UUID, time, *NUMBERS, *DATES, *DURATIONS)


def is_scalar(value: object) -> bool:
    return isinstance(value, SCALARS) or type(value).__name__ in GAP_TYPES


def from_objects(name: str, values: Sequence[Any]) -> pl.Series:
    """The type that all values share; text where they share none, to be examined like a file's."""
    types = set(map(type, values))
    if types <= {str, type(None)}:
        return pl.Series(name, values, pl.String)
    if types <= {float, type(None)}:
        return pl.Series(name, values, pl.Float64)
    gaps = {found for found in types if found.__name__ in GAP_TYPES}
    if strange := [found.__name__ for found in types - gaps if not issubclass(found, SCALARS)]:
        raise unusable_type(name, min(strange))
    values = [None if type(value) in gaps or value != value else value for value in values]
    types = set(map(type, values)) - {type(None)}
    if types == {str}:
        return pl.Series(name, values, pl.String)

    def all_are(family: Any) -> bool:
        return all(issubclass(found, family) for found in types)

    def each(read: Any, dtype: Any) -> pl.Series:
        return pl.Series(name, [None if value is None else read(value) for value in values], dtype)

    if all_are(TRUTH):
        return each(bool, pl.Boolean if types else pl.Null)
    if all_are(DURATIONS):
        return each(_duration, pl.Duration("us"))
    if all_are(Integral) and all(abs(int(value or 0)) < 2**63 for value in values):
        return each(int, pl.Int64)
    if all_are(NUMBERS) and not all_are(Integral):
        return each(float, pl.Float32 if all_are(np.float32) else pl.Float64)
    if all_are(DATES):
        moments = each(_wall_clock, pl.Datetime("us"))
        return moments.cast(pl.Date) if types == {date} else moments
    if all_are(time):
        return each(lambda value: value.replace(tzinfo=None), pl.Time)
    return each(label, pl.String)


def label(value: Any) -> str:
    """Any value as the text of a level."""
    if isinstance(value, Enum):
        return str(value.value) if isinstance(value, str) else value.name
    if isinstance(value, float | np.floating):
        return spelling(value, Kind.NUMBER)
    if isinstance(value, DATES):
        return str(_wall_clock(value)).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def _wall_clock(value: Any) -> datetime:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, datetime):
        return datetime.combine(value.date(), value.time())
    return datetime.combine(value, time())


def _duration(value: Any) -> Any:
    return value.astype("timedelta64[us]").item() if isinstance(value, np.timedelta64) else value
