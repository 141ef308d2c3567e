"""The options that say how data is read, where the data alone does not."""

import codecs
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from string import punctuation
from typing import Any

from betahat.data.area import Area, row_spans
from betahat.errors import OptionError, require_choice
from betahat.lazy import cached_property
from betahat.messages import Mention, Text
from betahat.options import OptionGroup, option

DATE_ORDERS = ("dmy", "mdy", "ymd")
KINDS = ("number", "text", "date", "raw")
HEADING_JOINT = " / "
"""What stands between stacked headings in a column's name."""
_SEPARATOR_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "bar": "|",
    "space": " ",
}


@dataclass(frozen=True)
class Reading(OptionGroup):
    """What is left as `None` is found from the data, or refused where that is ambiguous."""

    encoding: str | None = option(placeholder="NAME")
    separator: str | None = option(placeholder="CHAR")
    decimal: str | None = option(choices=(".", ","), placeholder="CHAR")
    sheet: str | int | None = option()
    case: str | None = option(choices=("merge", "keep"), placeholder="RULE")
    na: tuple[str, ...] = option((), placeholder="TEXT")
    """More spellings of a gap. As in `strip` and `read_as`, `COLUMN=` in front names a column."""
    dates: str | None = option(choices=DATE_ORDERS, placeholder="ORDER")
    codes: tuple[str, ...] = option((), placeholder="COLUMN")
    read_as: tuple[str, ...] = option((), placeholder="COLUMN=KIND")
    strip: tuple[str, ...] = option((), placeholder="TEXT")
    dash: str | None = option(choices=("gap", "zero"), placeholder="RULE")
    frequency: str | None = option(column=True)
    header: str | None = option(placeholder="ROWS")
    range: str | None = option(placeholder="CELLS")
    totals: str = option("drop", choices=("drop", "keep"), placeholder="RULE")
    skip_rows: tuple[str, ...] = option((), placeholder="ROWS")
    keep_rows: tuple[str, ...] = option((), placeholder="ROWS")
    fill_down: tuple[str, ...] = option((), column=True)
    quote: str | None = option(placeholder="CHAR")
    derive: Mapping[str, str] = option(placeholder="NAME=EXPRESSION")

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise OptionError(Text("reading.bad_decimal", value=str(self.decimal)), "decimal")
        super().__post_init__()
        if self.encoding is not None:
            object.__setattr__(self, "encoding", _codec(self.encoding))
        if self.separator is not None:
            object.__setattr__(self, "separator", _separator(str(self.separator)))
        for name in ("na", "codes", "read_as", "strip", "skip_rows", "keep_rows", "fill_down"):
            object.__setattr__(self, name, tuple(_entries(getattr(self, name))))
        object.__setattr__(self, "derive", _definitions(self.derive))
        for entry in self.read_as:
            require_choice("read_as", entry.rpartition("=")[2], KINDS)
        for name in ("header", "quote"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(value).strip().lower())
        rows = {
            "header": self.header_rows,
            "skip_rows": self.skip_rows,
            "keep_rows": self.keep_rows,
        }
        for name, entries in rows.items():
            if row_spans(entries) is None:
                raise OptionError(Text("layout.bad_rows", option=Mention(name), value=entries))
        if Area.of(str(self.range or "")) is None:
            raise OptionError(Text("layout.bad_range", value=str(self.range)))
        if self.quote not in (None, "none", *(set(punctuation) - {self.separator or ","})):
            raise OptionError(Text("layout.bad_quote", value=self.quote))

    @cached_property
    def area(self) -> Area:
        return Area.of(self.range or "") or Area()

    @property
    def header_rows(self) -> tuple[str, ...]:
        return () if self.header in (None, "none") else (str(self.header),)

    @property
    def first_examined(self) -> int:
        """The line from which the first rows of a sheet or text file are looked at."""
        return max(self.area.first_line, min(row_spans(self.header_rows) or [(1, 1)])[0] - 20)


def for_column(entries: Sequence[str], name: str | None) -> tuple[str, ...]:
    """The entries that name no column, and those that name this one, without their `COLUMN=`."""
    found = []
    for entry in entries:
        pattern, _, value = entry.partition("=")
        if pattern in (entry, ""):
            found.append(entry)
        elif name is not None and entry.startswith(f"{name}="):
            found.append(entry.removeprefix(f"{name}=").strip())
        elif name is not None and is_named(name, pattern.strip()):
            found.append(value.strip())
    return tuple(found)


def is_named(name: str, pattern: str) -> bool:
    """Whether a pattern such as `q*` covers a column or one of its headings, in any case."""
    names = (name, *name.split(HEADING_JOINT))
    return any(own == pattern or fnmatchcase(own.lower(), pattern.lower()) for own in names)


def _entries(given: Any) -> Iterator[str]:
    """A mapping's keys are columns, each with one value or several."""
    for key, values in given.items() if isinstance(given, Mapping) else [(None, given)]:
        for value in values if isinstance(values, list | tuple | set) else [values]:
            entry = str(value) if key is None else f"{key}={value}"
            yield unicodedata.normalize("NFC", entry.strip())


def _definitions(given: Any) -> dict[str, str]:
    pairs = given.items() if isinstance(given, Mapping) else [] if given is None else [("", "")]
    if not all(isinstance(text, str) and text.strip("` ") for pair in pairs for text in pair):
        raise OptionError(Text("derive.bad_option"))
    return {unicodedata.normalize("NFC", name.strip("` ")): text.strip() for name, text in pairs}


def _codec(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        raise OptionError(Text("reading.bad_encoding", value=str(name))) from None
    return codecs.lookup(name).name


def _separator(given: str) -> str:
    separator = _SEPARATOR_NAMES.get(given.lower(), given)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise OptionError(Text("reading.bad_separator", value=given))
    return separator
