"""How the user wants a report to look."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from betahat.errors import OptionError, require_choice
from betahat.messages import Text
from betahat.model.model import Model
from betahat.results.reports.labels import Labels
from betahat.tables import STYLES, Document, Extent, Style

_MOST_DIGITS = 15


@dataclass(frozen=True)
class Look:
    """The user's choices for a report."""

    style: Style = "summary"
    labels: Labels = field(default_factory=Labels)
    digits: int | None = None
    stars: bool = False
    extent: Extent = "plots"

    def __post_init__(self) -> None:
        require_choice("style", self.style, STYLES)
        require_choice("stars", self.stars, (True, False))
        if self.digits is not None and (
            type(self.digits) is not int or not 0 <= self.digits <= _MOST_DIGITS
        ):
            raise OptionError(Text("report.bad_digits", value=str(self.digits), most=_MOST_DIGITS))

    def applied(self, document: Document, models: Sequence[Model] = ()) -> Document:
        blocks = self.labels.applied(document, () if self.style == "summary" else models).blocks
        return Document(document.title, blocks, style=self.style, digits=self.digits)
