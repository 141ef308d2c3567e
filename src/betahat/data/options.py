"""The options that say how data is read, where the data alone does not."""

import codecs
from dataclasses import dataclass

from betahat.errors import OptionError, require_choice
from betahat.messages import Text

DATE_ORDERS = ("dmy", "mdy", "ymd")
_SEPARATOR_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "bar": "|",
    "space": " ",
}


@dataclass(frozen=True)
class Reading:
    """What is left as `None` is found from the data, or refused where that is ambiguous."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    """A sheet's name, or else its number from 1."""
    case: str | None = None
    na: tuple[str, ...] = ()
    """Spellings of a gap: more of them in a numeric column, the only ones in a text column."""
    dates: str | None = None
    codes: tuple[str, ...] = ()
    """The columns of an SPSS or Stata file that are read as their codes, not their value labels."""

    def __post_init__(self) -> None:
        if self.encoding is not None:
            object.__setattr__(self, "encoding", _codec(self.encoding))
        if self.separator is not None:
            object.__setattr__(self, "separator", _separator(str(self.separator)))
        if self.decimal not in (None, ".", ","):
            raise OptionError(Text("reading.bad_decimal", value=str(self.decimal)))
        if self.case is not None:
            require_choice("case", self.case, ("merge", "keep"))
        if self.dates is not None:
            require_choice("dates", self.dates, DATE_ORDERS)
        object.__setattr__(self, "na", _texts(self.na))
        object.__setattr__(self, "codes", _texts(self.codes))


def _texts(given: object) -> tuple[str, ...]:
    if given is None:
        return ()
    each = given if isinstance(given, list | tuple | set | frozenset) else (given,)
    return tuple(str(text).strip() for text in each)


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
