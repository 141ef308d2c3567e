"""How the user wants a report to look."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from betahat.options import OptionGroup, option
from betahat.tables import STYLES, Document, Extent, Style

if TYPE_CHECKING:
    from betahat.model.model import Model
    from betahat.results.reports.labels import Labels


def _numbers(typed: Sequence[str]) -> list[float | str]:
    """What is no number stays as it is, to be refused with the option's limits."""
    words = [word for each in typed for word in each.replace(",", " ").split()]
    return [float(word) if re.fullmatch(r"\d*\.?\d+", word) else word for word in words]


@dataclass(frozen=True)
class Look(OptionGroup):
    """The user's choices for a report."""

    style: Style = option("summary", choices=STYLES, annotation=str)
    labels: "Labels" = option(
        annotation=Mapping[str, str], placeholder="NAME=LABEL", aliases=("--label",)
    )
    digits: int | None = option(limits=(0, 15))
    stars: bool = option(False)
    star_levels: tuple[float, ...] = option((), limits=(0, 1), placeholder="P,P,P", parse=_numbers)
    keep: tuple[str, ...] = option((), placeholder="TERM", words="shown")
    drop: tuple[str, ...] = option((), placeholder="TERM")
    bare: bool = option(False)
    extent: Extent = "plots"
    in_chapter: bool = False
    """Whether the result is one of several, and so keeps to its findings and main tables."""

    def __post_init__(self) -> None:
        # Not at the top, so that the command's help loads no numerical library.
        from betahat.results.reports.labels import Labels

        super().__post_init__()
        levels = tuple(sorted({*self.star_levels}, reverse=True))
        vars(self).update(star_levels=levels, stars=self.stars or bool(levels))
        given: Any = self.labels
        object.__setattr__(self, "labels", given if isinstance(given, Labels) else Labels(given))

    def applied(self, document: Document, models: Sequence["Model"] = ()) -> Document:
        from betahat.results.reports.shown import with_coefficients

        document = with_coefficients(document, models, self.keep, self.drop)
        labelled = self.labels.applied(document, models, readable=self.style != "summary")
        return replace(labelled, style=self.style, digits=self.digits)
