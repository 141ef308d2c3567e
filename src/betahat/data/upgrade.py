"""What betahat 0.1 stored about reading a table, rewritten to mean what it meant then."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from typing import Any

from betahat.data.blocks import Kind, Source
from betahat.errors import DataError, Note
from betahat.messages import Text

Json = dict[str, Any]

_UNITS = {"time_in_hours": "hours", "duration_in_days": "days"}


def reading_from_version_1(options: Mapping[str, Any]) -> Json:
    """`na` used to replace the usual marks of text columns, and could not name a column."""
    marks = options.get("na", ())
    marks = [str(mark) for mark in (marks if isinstance(marks, list | tuple) else [marks])]
    marks = [f"*={mark}" if "=" in mark else mark for mark in marks]
    return {**options, "na": [*dict.fromkeys([*marks, ""])]} if marks else {**options}


def kinds_of_version_1(source: Source, names: Iterable[str]) -> list[str]:
    """The entries of `read_as` that keep periods and times the text or numbers that they were."""
    entries = []
    for name in names:
        try:
            now, before = source.column(name), source.column(name, as_levels=True)
        except DataError:
            continue
        is_time = now.kind is Kind.DATE or now.unit in ("years", *_UNITS.values())
        if is_time and now.kind is not before.kind:
            entries.append(f"{name}={'number' if now.dates in ('digits', 'unpadded') else 'text'}")
    return entries


def model_from_version_1(content: Json) -> tuple[list[Json], Json, list[Note]]:
    """A model's columns, the options of its origin, and notes on what may have been misread."""
    options = reading_from_version_1(content["origin"]["options"])
    is_labelled = re.search(r"(?i)\.(z?sav|dta)$", content["origin"]["data_name"] or "")
    columns, notes = [], []
    for column in content["columns"]:
        name = column["name"]
        told = {n["code"]: n["message"]["en"] for n in content["notes"] if name in n["about"]}
        causes: Iterable[str] = ["hours"] if is_labelled and "time_in_hours" in told else []
        if column["kind"] == Kind.DATE:
            order = re.search(r"read as (.)\w+, (.)\w+, (.)", told.get("date_order", ""))
            order_found = order and "".join(order.groups())
            column = column | {"century": 1969, "dates": options.get("dates") or order_found}
            causes = _misread_dates(**content["ranges"][name]) if name in content["ranges"] else []
        elif column["kind"] == Kind.NUMBER:
            unit = next((unit for code, unit in _UNITS.items() if code in told), None)
            if is_labelled and not unit:
                options["read_as"] = [*options.get("read_as", ()), f"{name}=raw"]
            unit = "percent" if "sign % " in told.get("sign_dropped", "") else unit
            decimal = options.get("decimal") or _decimal(told.get("number_format", ""))
            column = column | {"unit": unit, "decimal": decimal}
        columns.append(column)
        for cause in causes:
            text = Text("cells.misread", column=name, cause=Text(f"cells.misread_{cause}"))
            notes.append(Note("misread", text, (name,)))
    return columns, options | ({"frequency": "none"} if is_labelled else {}), notes


def _decimal(note: str) -> str:
    """The decimal mark in a note such as "'1.234,5' was read as 1234.5."."""
    found = re.search(r"'[^']*([.,])[0-9]+[^']*' was read as -?[0-9]+(\.[0-9])?", note)
    if not found:
        return "."
    return found[1] if found[2] else {".": ",", ",": "."}[found[1]]


def _misread_dates(low: float | None, high: float | None) -> Iterator[str]:
    if low is None or high is None or not -700_000 < low <= high < 2_900_000:
        return
    first, last = (date(1970, 1, 1) + timedelta(days) for days in (low, high))
    if first.year in (1899, 1900) and last.year < 1903:
        yield "times"
    elif date.today().year + 20 < last.year <= 2068:
        yield "century"
    elif first < last and first.day == last.day == 4 and max(first.month, last.month) <= 4:
        yield "quarters"
