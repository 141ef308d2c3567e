"""Months, quarters and half-years in their usual spellings."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_YYYY = "(?P<year>(?:1[6-9]|2[01])[0-9]{2})"
_YEAR = "'?(?P<year>(?:1[6-9]|2[01])?[0-9]{2})"
_NUMBER = "(?P<nth>0?[1-9]|1[0-2])"
_QUARTER, _HALF = "(?P<nth>[1-4])", "(?P<nth>[12상하])"
# The spellings of a period of so many months.
_SPELLINGS = {
    1: (
        rf"{_YYYY}(?:[-/]|\. |[- ]?m){_NUMBER}\.?",
        rf"{_YYYY}\.{_NUMBER}\.",
        rf"{_YEAR}(?: ?년|[-/. ]) ?{_NUMBER} ?월",
        rf"{_NUMBER}[-/]{_YYYY}",
        rf"(?P<nth>{MONTH})(?:\.?,? |[-/])?{_YYYY}",
        rf"(?P<nth>{MONTH})(?:-| ?')(?P<year>[0-9]{{2}})",
        rf"{_YYYY}[-/ ]?(?P<nth>{MONTH})",
    ),
    3: (
        rf"{_YYYY}[-./: ]? ?q{_QUARTER}",
        rf"{_YEAR}(?: ?년|[-./ ]) ?{_QUARTER}(?:/4)? ?(?:q|분기)",
        rf"{_YYYY}(?:년|[. ]) ?{_QUARTER}/4",
        rf"q{_QUARTER}[-/ ]?{_YYYY}",
        rf"{_QUARTER} ?q[- ]?{_YEAR}",
    ),
    6: (
        rf"{_YYYY}[- ]?[hs]{_HALF}",
        rf"{_YEAR}(?: ?년|[-. ]) ?{_HALF}반기",
        rf"{_YYYY}(?:년|[. ]) ?{_HALF}/2",
        rf"h{_HALF}[- ]{_YYYY}",
    ),
}
_ANY = re.sub(r"\?P<\w+>", "?:", "|".join(p for group in _SPELLINGS.values() for p in group))
_NAMED = {name: nth for names in (MONTHS, "상하") for nth, name in enumerate(names, 1)}

IN_DIGITS = r"^((?:18|19|20)[0-9]{2})(?:(0[1-9]|1[0-2])(?:\.0)?|\.(0?[1-9]|1[0-2]))$"
"""A month that could be a number: 202106 or 2021.06."""


def periods_among(cells: pl.Series) -> dict[str, tuple[int, int, int]]:
    """For each cell that is a period: its length in months, its year and its first month."""
    found = {}
    for cell in cells.filter(cells.str.contains(f"(?i)^(?:{_ANY})$")).unique(maintain_order=True):
        for length, spellings in _SPELLINGS.items():
            for match in filter(None, (re.fullmatch(p, cell.lower()) for p in spellings)):
                nth = _NAMED.get(match["nth"][:3]) or int(match["nth"])
                found[cell] = length, int(match["year"]), length * (nth - 1) + 1
    return found


def could_be_month(number: float) -> bool:
    """A quick first test of `IN_DIGITS`."""
    if 1800 < number < 2100:
        # Stata keeps 2021.06 in single precision.
        return number % 1 > 0 and bool(np.float32(round(number, 2)) == np.float32(number))
    return 180000 < number < 210000 and 1 <= number % 100 <= 12


def could_be_date(number: float) -> bool:
    """A quick first test of a day such as 20210613, a month, or a quarter such as 20212."""
    is_day = 18e6 < number < 21e6 and 101 <= number % 10_000 <= 1231
    is_quarter = 19_000 < number < 21_000 and number % 10 in (1, 2, 3, 4)
    return is_day or is_quarter or could_be_month(number)


def spelled_dates(numbers: NDArray[Any]) -> NDArray[np.float64] | None:
    """The days since 1970, if all but the gaps are like 20210613, or 202106, or a quarter 20212."""
    known = ~np.isnan(numbers)
    found = numbers[known]
    if not (len(found) and 19_000 < found.min() <= found.max() < 21e6) or (found % 1).any():
        return None
    digits = found.astype(np.int64)
    if digits.max() < 21_000:
        # A count of days may lie here too, but its last digit goes past 4.
        if not np.isin(digits % 10, (1, 2, 3, 4)).all() or not (digits % 10 > 2).any():
            return None
        digits = digits // 10 * 100 + 3 * (digits % 10) - 2
    digits = digits if digits.max() > 1e6 else digits * 100 + 1
    year, month, day = digits // 10_000, digits // 100 % 100, digits % 100
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1)
    exists = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    if not (exists & (year >= 1800) & (year < 2100)).all():
        return None
    days = np.full(len(numbers), np.nan)
    days[known] = dates.astype(np.int64)
    return days


def are_unordered_months(numbers: NDArray[Any]) -> bool:
    """Whether all are months that do not sort as numbers: 2021.2 beside 2021.11, or 11.2021."""
    found = numbers[~np.isnan(numbers)].astype(float)
    if not len(found) or found.min() < 1 or found.max() > 2100:
        return False
    whole, fraction = np.divmod(np.round(found * 10_000, 3), 10_000)
    fractions = set(np.unique(fraction).tolist())
    if whole.max() <= 12:
        return len(fractions) > 1 and fractions <= set(range(1900, 2100))
    late, early = {1100, 1200}, set(range(2000, 10_000, 1000))
    has_both = not (fractions.isdisjoint(late) or fractions.isdisjoint(early))
    return bool(whole.min() >= 1800) and has_both and fractions <= {1000, *early, *late}


def from_digits(cells: pl.Series, notation: str) -> pl.Series:
    """Dates in digits as text that reads as dates. Unless `unpadded`, 2021.1 has lost its 0."""
    if notation != "unpadded":
        cells = cells.str.replace(r"^([0-9]{4}\.1)$", "${1}0")
    days = cells.str.replace(r"^([0-9]{4})([0-9]{2})([0-9]{2})(?:\.0)?$", "$1-$2-$3")
    days = days.str.replace(r"^([0-9]{4})([1-4])(?:\.0)?$", "${1}Q$2")
    return days.str.replace(IN_DIGITS, "$1-$2$3")


def is_unbroken_run(cells: pl.Series) -> bool:
    """Whether these are months that follow each other without a break, across a year's end."""
    months = {12 * year + month - 1 for _, year, month in periods_among(cells).values()}
    first, last = min(months, default=0), max(months, default=0)
    return len(months) == last - first + 1 and first // 12 < last // 12


def resemble_months(cells: Iterable[str]) -> bool:
    """Whether these are rather terms (2021-1, 2021-2), seasons (2010-11) or days (Jun-01)."""
    pairs = [re.fullmatch("([0-9]{4}|[A-Za-z]{3})[-/]([0-9]{1,2})", cell) for cell in cells]
    if not (found := [pair.groups() for pair in pairs if pair]) or len(found) < len(pairs):
        return False
    if found[0][0].isalpha():
        days = {int(day) for _, day in found}
        return min(days) == 1 and 28 <= max(days) <= 31
    is_term = all(nth in "1234" for _, nth in found) and len({year for year, _ in found}) > 1
    is_season = all(year.isdigit() and (int(year) + 1) % 100 == int(nth) for year, nth in found)
    return len(found) > 1 and (is_term or is_season)
