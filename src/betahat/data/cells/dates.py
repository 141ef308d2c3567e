"""Dates and times in their usual spellings: days since 1970 by their own wall clock, or hours."""

from collections.abc import Callable, Collection
from datetime import date
from functools import partial
from itertools import pairwise

import polars as pl

from betahat.data.cells.periods import MONTH, MONTHS, periods_among
from betahat.data.cells.series import TICKS_PER_DAY, encode, in_units
from betahat.data.options import DATE_ORDERS

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATE = (
    rf"^{_WEEKDAY}['’]?(?<a>[0-9]{{4}}|[0-9]{{1,2}}|{MONTH})(?:st|nd|rd|th)?(?<mark>[-/ ]|[.년] ?)"
    rf"(?<b>[0-9]{{1,2}}|{MONTH})(?:st|nd|rd|th)?(?:[-/ ]|[.,월] ?)"
    r"(?<c>[0-9]{4}|[0-9]{1,2})(?<stop>[.일])?(?: ?\([월화수목금토일]\)| [월화수목금토일]요일)?$"
)
_ZONE = r"(?: ?[(\[]?(?:z|utc|msk|wib|[a-z]{1,4}t|[a-z]+/[a-z_/]+)[)\]]?)?"
_TIME = (
    r"^(?:(?:t|,? +)(?<minus>-)?(?:(?<days>[0-9]+) days?,? )?(?:(?<half>오전|오후) ?)?"
    r"(?<hour>[0-9]{1,4})(?:(?::|시 ?)(?<minute>[0-5]?[0-9])"
    r"(?:(?::|분 ?)(?<second>[0-6]?[0-9](?:[.,][0-9]+)?)초?|분)?|시)?"
    rf" ?(?<meridiem>[ap]\.?m\.?|오전|오후)?{_ZONE}"
    rf"(?: ?[+-][0-9]{{1,2}}(?::?[0-9]{{2}})?)?{_ZONE}(?: \([^()]+\))?)?(?<end>)$"
)
_FROM_TIME_ON = r"(?:[Tt]|,? +)(?:오[전후] ?)?[0-9]{1,2}(?:[:시].*| ?[AaPp][Mm].*)$"
_CLOCK = r"[0-9](?::[0-9]{2}|시 ?[0-9]+분)|^(?:1[0-2]|0?[1-9]) ?(?i:[ap]m)$|^오[전후] ?[0-9]+시$"
_STATA = rf"^([0-9]{{2}})((?i:{MONTH}))([0-9]{{4}})\b"
# Hourly records of weather and air end in the hour alone, from 1 to 24.
_BARE_HOUR = r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[ :]([0-9]{1,2})$"
_ISO = {
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$": "%Y-%m-%d",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}$": "%Y-%m-%d %H:%M:%S",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}$": "%Y-%m-%dT%H:%M:%S",
}
START = (
    r"(?i)^(?:['’-]?[0-9]+(?:[^0-9a-f]|a[mpu.]|de|fe)|[qh][1-4상하]"
    rf"|['’-]?(?:mon|tue|wed|thu|fri|sat|sun|{'|'.join(MONTHS)}|오전|오후).*[0-9])"
)
"""How every date, period and time starts. It spares words and identifiers the long patterns."""
_UNPLACED = 400
"""Two-digit years wait in this century until theirs is known. It has the leap years of 2000's."""
_YEARS_AHEAD = 20
# Points between the fields, as in 03.04.2026, are written only where the day comes first.
DAY_FIRST = r"^[0-9]{1,2}\. ?[0-9]{1,2}\. ?[0-9]{4}"


def readings(cells: pl.Series, century: int | None = None) -> dict[str, pl.Series]:
    """The days that the cells stand for in each order of day, month and year; null if none.

    A cell whose own spelling fixes the order, as 2026-04-03 does, is the same in all of them.
    Two-digit years fall in the hundred years from `century`. A period is its first day.
    """
    for pattern, layout in _ISO.items():
        if all(some.str.contains(pattern).all() for some in (cells[:1], cells)):
            moments = cells.str.to_datetime(layout, time_unit="us", strict=False)
            return dict.fromkeys(DATE_ORDERS, _days(moments.to_physical()))
    if found := periods_among(cells):
        cells = cells.replace({cell: f"{y:02}년 {m}월 1일" for cell, (_, y, m) in found.items()})
    cells = cells.str.replace(_STATA, "$1 $2 $3").str.replace(_BARE_HOUR, "$1 $2:00")
    if not cells.str.contains("[0-9][^0-9]+[0-9]").any():
        return dict.fromkeys(DATE_ORDERS, cells.clear(len(cells)).cast(pl.Float64))
    # However many moments there are, their days and their times of day are few.
    times = cells.str.extract(_FROM_TIME_ON, 0).fill_null("")
    in_orders = partial(_in_orders, century=century or _UNPLACED)
    days = _parsed(cells.str.strip_suffix(times), _DATE, in_orders)
    seconds = _parsed(times, _TIME, partial(_seconds, most_hours=24)).to_series()
    return {
        order: _days(days[order] * TICKS_PER_DAY["us"] + (seconds * 1e6).round())
        for order in DATE_ORDERS
    }


def seconds(cells: pl.Series) -> pl.Series:
    """The seconds in a time of day or a duration, such as 3:20 PM or 36:15:00; null if none."""
    is_clock = cells.str.contains(_CLOCK)
    if not is_clock.any():
        return cells.clear(len(cells)).cast(pl.Float64)
    # In 09:00-10:00, what follows the dash is no time zone.
    is_clock &= ~cells.str.contains("[0-9] ?-")
    found = _parsed(" " + cells, _TIME, partial(_seconds, most_hours=9999)).to_series()
    return found.set(~is_clock, None)


def short_years(days: pl.Series) -> set[int]:
    """The two-digit years among days that were read without a century."""
    early = days.filter(days < (_UNPLACED + 101 - 1970) * 365.25).floor()
    years = early.cast(pl.Int32).cast(pl.Date).dt.year().unique() - _UNPLACED
    return {year for year in years if 0 <= year < 100}


def century_of(years: Collection[int]) -> int:
    """The start of the hundred years that keep two-digit years together and not far ahead."""
    today, ordered, spans = date.today().year, sorted(years), []
    for year, following in pairwise([*ordered, ordered[0] + 100]):
        last = today + _YEARS_AHEAD - (today + _YEARS_AHEAD - year) % 100
        first = last + following - year - 100
        spans.append((first < 1900, last - first + max(last - today, 0), -first, first + last))
    # The shortest span wins, where a year in the future counts twice. It lies in the middle.
    return min(spans)[-1] // 2 - 49


def _parsed(
    cells: pl.Series, pattern: str, values: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    positions, distinct = encode(cells)
    fields = distinct.str.to_lowercase().str.extract_groups(pattern).struct.unnest()
    return values(fields)[positions]


def _days(microseconds: pl.Series) -> pl.Series:
    """Divided as a typed column's moments are, so that both give the same double."""
    return pl.Series(in_units(microseconds, TICKS_PER_DAY["us"]), nan_to_null=True)


def _in_orders(fields: pl.DataFrame, century: int) -> pl.DataFrame:
    a, b, c, mark = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("mark")
    named, year_first = pl.col("named"), pl.col("year_first")
    fields = fields.with_columns(named=(a + b).str.contains("[a-z]"))
    # A full stop ends a date only where the day comes last, as in 16. 7. 1.
    day_last = pl.col("stop").is_not_null() & (c.str.len_bytes() < 3) & ~named
    fields = fields.with_columns(
        year_first=a.str.contains("^[0-9]{4}$") | mark.str.starts_with("년") | day_last,
        ymd=_day(a, b, c, century),
        dmy=_day(c, b, a, century),
        mdy=_day(c, a, b, century),
    )
    # 1.2.10 and 1-2-10 are more often versions and codes than dates.
    padded = (a.str.len_bytes() > 1) & (b.str.len_bytes() > 1)
    plausible = named | year_first | (c.str.len_bytes() == 4) | mark.is_in(["/", ". "]) | padded
    fixed = pl.when(year_first).then("ymd").when(a.str.contains("[a-z]")).then("mdy")
    days = fixed.when(named).then("dmy").otherwise
    fields = fields.with_columns(plausible=plausible & (named | (mark != " ")))
    return fields.select(pl.when("plausible").then(days(o)).alias(o) for o in DATE_ORDERS)


def _day(year: pl.Expr, month: pl.Expr, day: pl.Expr, century: int) -> pl.Expr:
    year = pl.when(year.str.len_bytes() > 1).then(year.cast(pl.Int32, strict=False))
    year = pl.when(year < 100).then(century + (year - century) % 100).otherwise(year)
    month = month.str.head(3).replace(list(MONTHS), [str(n) for n in range(1, 13)])
    day = pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
    return day.to_physical().cast(pl.Float64)


def _seconds(fields: pl.DataFrame, most_hours: int) -> pl.DataFrame:
    days, hour, minute, second = (
        pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
        for name in ("days", "hour", "minute", "second")
    )
    half = pl.coalesce("half", "meridiem")
    afternoon = half.str.contains("^(?:p|오후)")
    clock = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * afternoon)
    sign = pl.when(pl.col("minus").is_null()).then(1).otherwise(-1)
    is_time = pl.when(pl.col("end").is_not_null() & (hour <= most_hours) & (second < 61))
    return fields.select(is_time.then(sign * ((days * 24 + clock) * 3600 + minute * 60 + second)))
