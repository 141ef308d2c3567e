"""What a single cell can show about its column, and the patterns by which it shows it."""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto

from betahat.data.cells import numerals
from betahat.messages import Text


class Trait(Enum):
    """Something that one cell shows, and that bears on how its whole column is read."""

    NOT_NUMBER = auto()
    NOT_BOOLEAN = auto()
    WORD = auto()
    """Neither a number nor a date nor a time."""
    POINT = auto()
    """A number only if the point is the decimal mark."""
    COMMA = auto()
    POINT_OR_GROUP = auto()
    """Like 1.234, a different number under each decimal mark."""
    COMMA_OR_GROUP = auto()
    LAST_ZERO = auto()
    """Like 12.500, with a zero that a decimal does not need."""
    FRACTION = auto()
    WHOLE = auto()
    UNDER_THOUSAND = auto()
    UNGROUPED = auto()
    CODE = auto()
    QUANTITY = auto()
    """A number that cannot be a questionnaire's choice, such as (2)."""
    SCALED = auto()
    NOT_MONTH = auto()
    """A number that cannot be a month in digits."""
    DATE_IN_DIGITS = auto()
    """Like 20210613 or 202106, as all the numbers near it are."""
    DAY_FIRST = auto()
    CLOCK = auto()
    DURATION = auto()


class Sort(IntEnum):
    """What one cell is, if its column does not decide otherwise."""

    GAP = 0
    DASH = 1
    NUMBER = 2
    DATE = 3
    CLOCK = 4
    WORD = 5


# What the numbers that suit either decimal mark show.
UNDER_EITHER_MARK = {
    Trait.POINT_OR_GROUP: r"\.",
    Trait.COMMA_OR_GROUP: ",",
    Trait.LAST_ZERO: r"\.[0-9]{2}0",
    Trait.WHOLE: "^[^.,]*$",
    Trait.UNDER_THOUSAND: "^[^0-9-]*[1-9][0-9]{1,2}[^0-9]*$",
    Trait.UNGROUPED: "[0-9]{4}",
    Trait.CODE: numerals.CODE,
}
# Once such a cell has been seen, more of its sort tell nothing new.
USUAL = {
    "[1-9][0-9]{3,14}": {Trait.UNGROUPED},
    r"-?[0-9]+\.[0-9]+": {Trait.POINT, Trait.FRACTION},
    "-?[1-9][0-9]{0,2},[0-9]{3}": {Trait.COMMA_OR_GROUP},
    "-?[1-9][0-9]{0,2}(?:,[0-9]{3}){2,}": {Trait.POINT},
    "-?[0-9]+,[0-9]+": {Trait.COMMA, Trait.FRACTION},
}


@dataclass(frozen=True)
class Example:
    cell: str
    place: Text | None = None
