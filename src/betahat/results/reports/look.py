"""How the user wants a report to look."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from betahat.options import OptionGroup, option
from betahat.tables import STYLES, Document, Extent, Style

if TYPE_CHECKING:
    from betahat.model.model import Model
    from betahat.results.reports.labels import Labels


@dataclass(frozen=True)
class Look(OptionGroup):
    """The user's choices for a report."""

    style: Style = option("summary", choices=STYLES, annotation=str)
    labels: "Labels" = option(
        annotation=Mapping[str, str], placeholder="NAME=LABEL", aliases=("--label",)
    )
    digits: int | None = option(limits=(0, 15))
    stars: bool = option(False)
    extent: Extent = "plots"
    in_chapter: bool = False
    """Whether the result is one of several, and so keeps to its findings and main tables."""

    def __post_init__(self) -> None:
        # Not at the top, so that the command's help loads no numerical library.
        from betahat.results.reports.labels import Labels

        super().__post_init__()
        given: Any = self.labels
        object.__setattr__(self, "labels", given if isinstance(given, Labels) else Labels(given))

    def applied(self, document: Document, models: Sequence["Model"] = ()) -> Document:
        labelled = self.labels.applied(document, () if self.style == "summary" else models)
        return replace(labelled, style=self.style, digits=self.digits)
