"""Records of statistics that say how each is shown, so that no table has to know them."""

import math
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar

from betahat.messages import Text

if TYPE_CHECKING:
    from betahat.tables.numbers import Kind


@dataclass(frozen=True)
class Statistic:
    """Its words are the entries `key` and `help_<key>` of the catalogue `subject`."""

    key: str
    value: Any
    kind: "Kind"
    subject: str = "summary"
    headline: bool = False
    """Whether it is among the few that the page shows large."""
    compared: bool = False
    """Whether it stands beneath models that are set side by side."""
    tested_by: str | None = None
    """The key of its p-value."""

    @property
    def label(self) -> Text:
        return Text(f"{self.subject}.{self.key}")

    @property
    def help(self) -> Text:
        return Text(f"{self.subject}.help_{self.key}")


def shown(kind: "Kind", subject: str = "summary", **how: Any) -> Any:
    """A field of `Statistics`, with the arguments of its `Statistic`."""
    return field(default=math.nan, metadata={"kind": kind, "subject": subject, **how})


@dataclass(frozen=True)
class Statistics:
    """A subclass declares its fields with `shown`, in the order of its JSON."""

    shown_order: ClassVar[tuple[str, ...]] = ()
    """The keys in the order of a table, if that is another."""

    def listed(self) -> dict[str, Statistic]:
        """By their keys. One whose value is `None` does not apply to this model."""
        found = {
            f.name: Statistic(f.name, value, **f.metadata)
            for f in fields(self)
            if f.metadata and (value := getattr(self, f.name)) is not None
        }
        return {key: found[key] for key in self.shown_order or found if key in found}

    def __getitem__(self, key: str) -> Any:
        """NaN for one that this kind of model lacks."""
        return math.nan if (value := getattr(self, key, None)) is None else value
