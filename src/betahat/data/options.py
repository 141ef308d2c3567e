"""The options that say how data is read, where the data alone does not."""

import codecs
from dataclasses import dataclass

from betahat.errors import OptionError
from betahat.messages import Text
from betahat.options import OptionGroup, option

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
class Reading(OptionGroup):
    """What is left as `None` is found from the data, or refused where that is ambiguous."""

    encoding: str | None = option(placeholder="NAME")
    separator: str | None = option(placeholder="CHAR")
    decimal: str | None = option(choices=(".", ","), placeholder="CHAR")
    sheet: str | int | None = option()
    case: str | None = option(choices=("merge", "keep"), placeholder="RULE")
    na: tuple[str, ...] = option((), placeholder="TEXT")
    """Spellings of a gap: more of them in a numeric column, the only ones in a text column."""
    dates: str | None = option(choices=DATE_ORDERS, placeholder="ORDER")
    codes: tuple[str, ...] = option((), placeholder="COLUMN")

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise OptionError(Text("reading.bad_decimal", value=str(self.decimal)), "decimal")
        super().__post_init__()
        if self.encoding is not None:
            object.__setattr__(self, "encoding", _codec(self.encoding))
        if self.separator is not None:
            object.__setattr__(self, "separator", _separator(str(self.separator)))
        for name in ("na", "codes"):
            object.__setattr__(self, name, tuple(str(text).strip() for text in getattr(self, name)))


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
