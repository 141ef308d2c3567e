"""Dates and times in their usual spellings, as days since 1970 by their own wall clock."""

import numpy as np
import polars as pl

from betahat.data.cells.series import encode
from betahat.data.options import DATE_ORDERS

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATE = (
    rf"^{_WEEKDAY}(?<a>[0-9]{{4}}|[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?<mark>[-/ ]|[.년] ?)"
    rf"(?<b>[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?:[-/ ]|[.,월] ?)"
    r"(?<c>[0-9]{4}|[0-9]{1,2})[.일]?(?: ?\([월화수목금토일]\)| [월화수목금토일]요일)?$"
)
_TIME = (
    r"^(?:(?:t|,? +)(?:(?<half>오전|오후) ?)?(?<hour>[0-9]{1,2})"
    r"(?::(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?|시)"
    r" ?(?<meridiem>am|pm|오전|오후)? ?(?:z|utc|gmt|kst)?"
    r"(?:[+-][0-9]{1,2}(?::?[0-9]{2})?)?)?(?<end>)$"
)
_FROM_TIME_ON = r"(?:[Tt]|,? +)(?:오[전후] ?)?[0-9]{1,2}[:시].*$"
_STATA = rf"^([0-9]{{2}})((?i:{_MONTH}))([0-9]{{4}})\b"
# Hourly records of weather and air end in the hour alone, from 1 to 24.
_BARE_HOUR = r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[ :]([0-9]{1,2})$"
_ISO = {
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$": "%Y-%m-%d",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}$": "%Y-%m-%d %H:%M:%S",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}$": "%Y-%m-%dT%H:%M:%S",
}
_MICROSECONDS_A_DAY = 86_400e6
# Points between the fields, as in 03.04.2026, are written only where the day comes first.
DAY_FIRST = r"^[0-9]{1,2}\. ?[0-9]{1,2}\. ?[0-9]{4}"


def readings(cells: pl.Series) -> dict[str, pl.Series]:
    """The days that the cells stand for in each order of day, month and year; null if none.

    A cell whose own spelling fixes the order, as 2026-04-03 does, is the same in all of them.
    """
    for pattern, layout in _ISO.items():
        if cells.str.contains(pattern).all():
            moments = cells.str.to_datetime(layout, time_unit="us", strict=False)
            return dict.fromkeys(DATE_ORDERS, _days(moments.to_physical()))
    cells = cells.str.replace(_STATA, "$1 $2 $3").str.replace(_BARE_HOUR, "$1 $2:00")
    if not cells.str.contains("[0-9][^0-9]+[0-9]").any():
        return dict.fromkeys(DATE_ORDERS, cells.clear(len(cells)).cast(pl.Float64))
    # However many moments there are, their days and their times of day are few.
    times = cells.str.extract(_FROM_TIME_ON, 0).fill_null("")
    days = _parsed(cells.str.strip_suffix(times), _DATE, {o: _in_order(o) for o in DATE_ORDERS})
    seconds = _parsed(times, _TIME, {"seconds": _seconds()}).to_series()
    return {
        order: _days(days[order] * _MICROSECONDS_A_DAY + (seconds * 1e6).round())
        for order in DATE_ORDERS
    }


def _parsed(cells: pl.Series, pattern: str, values: dict[str, pl.Expr]) -> pl.DataFrame:
    positions, distinct = encode(cells)
    fields = distinct.str.to_lowercase().str.extract_groups(pattern).struct.unnest()
    return fields.select(**values)[positions]


def _days(microseconds: pl.Series) -> pl.Series:
    """Divided as a typed column's moments are, so that both give the same double."""
    whole, rest = np.divmod(microseconds.to_numpy(), _MICROSECONDS_A_DAY)
    return pl.Series(whole + rest / _MICROSECONDS_A_DAY).fill_nan(None)


def _in_order(order: str) -> pl.Expr:
    a, b, c, mark = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("mark")
    fields = {"ymd": (a, b, c), "dmy": (c, b, a), "mdy": (c, a, b)}
    named = a.str.contains("[a-z]") | b.str.contains("[a-z]")
    year_first = (a.str.contains("^[0-9]{4}$")) | mark.str.starts_with("년")
    year, month, day = (
        pl.when(year_first)
        .then(fields["ymd"][i])
        .when(a.str.contains("[a-z]"))
        .then(fields["mdy"][i])
        .when(named)
        .then(fields["dmy"][i])
        .otherwise(fields[order][i])
        for i in range(3)
    )
    # 1.2.10 and 1-2-10 are more often versions and codes than dates.
    padded = (a.str.len_bytes() > 1) & (b.str.len_bytes() > 1)
    plausible = named | year_first | (c.str.len_bytes() == 4) | (mark == "/") | padded
    plausible &= (named | (mark != " ")) & (year.str.len_bytes() > 1)
    year = year.cast(pl.Int32, strict=False)
    year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    month = month.str.head(3).replace(list(_MONTHS), [str(n) for n in range(1, 13)])
    date = pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
    return pl.when(plausible).then(date.to_physical().cast(pl.Float64))


def _seconds() -> pl.Expr:
    hour, minute, second = (
        pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second")
    )
    half = pl.coalesce("half", "meridiem")
    afternoon = half.is_in(["pm", "오후"])
    clock = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * afternoon)
    return pl.when(pl.col("end").is_not_null() & (hour <= 24) & (minute < 60) & (second < 61)).then(
        clock * 3600 + minute * 60 + second
    )
