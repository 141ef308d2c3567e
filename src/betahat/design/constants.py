"""The cells that a typed value stands for: "2025-07-05" is all of that day in a column of times."""

import math
import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import numpy as np
import polars as pl

from betahat.data.blocks import Column, Kind
from betahat.data.cells import periods
from betahat.data.cells.conversion import IN_DIGITS, read_value
from betahat.design.levels import label


def as_number(text: str, kind: Kind) -> float:
    """Quoted text as a cell of a column of this kind. Raises `ValueError`."""
    if kind is Kind.DATE:
        moment = datetime.fromisoformat(text).replace(tzinfo=None)
        return (moment - datetime(1970, 1, 1)).total_seconds() / 86400
    return float(("false", "true").index(text.casefold()) if kind is Kind.BOOLEAN else text)


def is_whole_day(value: float | str) -> bool:
    """Whether a value that is compared with dates gives no time of day."""
    return isinstance(value, str) and len(value) <= len("2026-03-01")


@lru_cache(maxsize=4096)
def ends(value: float | str, column: Column) -> tuple[float, float]:
    """The least and the greatest cell that equal the value. Raises `ValueError` if none can."""
    if column.kind is Kind.DATE:
        start, days = _period(value, column)
        return start, math.nextafter(start + days, -math.inf) if days else start
    value = next((code for own, code in column.numbered.items() if own == value), value)
    if isinstance(value, str):
        time = read_value(value, column) if ":" in value else None
        value = as_number(value, column.kind) if time is None else time
    return value, value


def _period(value: float | str, column: Column) -> tuple[float, int]:
    """The start of a quarter, month, day or moment, and its length in days."""
    text = pl.Series([label(value, Kind.NUMBER)])
    if column.dates in IN_DIGITS:
        text = periods.from_digits(text, column.dates)
    elif not isinstance(value, str):
        raise ValueError(value)
    with suppress(ValueError):
        return as_number(text[0], Kind.DATE), is_whole_day(text[0])
    months = periods.periods_among(text).get(text[0], (0,))[0]
    # Unless the year comes first, the order of day and month would be a guess.
    start = read_value(text[0], column) if months or re.match(r"\d{4}", text[0]) else None
    if start is None:
        raise ValueError(value)
    if not months:
        return start, not (start % 1 or re.search("[:시]", text[0]))
    end = np.datetime64(int(start), "D").astype("datetime64[M]") + months
    return start, int(end.astype("datetime64[D]").astype(int) - start)
