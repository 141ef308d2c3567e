"""What a model says wherever it is shown, if a search on its own rows chose its terms."""

import math

from betahat.design.options import Options
from betahat.errors import Note
from betahat.messages import Text, catalogue
from betahat.model.estimate import Estimate

_TOLD = ("method", "criterion", "candidates", "path")


def search_notes(options: Options, estimate: Estimate, *, in_full: bool = True) -> list[Note]:
    """The warning that the fit is optimistic; `in_full`, with the record of the search."""
    if (record := options.searched) is None:
        return []
    has_tests = not math.isnan(estimate.dispersion)
    text = Text("selection.selected" if has_tests else "selection.selected_untested")
    for part in _TOLD if in_full else ():
        if record.get(part) not in (None, "", "unknown"):
            value = record[part].replace("`", "")
            is_named = (key := f"{part}_{value}") in catalogue("en", "selection")
            shown = Text(f"selection.{key}") if is_named else value
            text = Text(f"selection.searched_{part}", before=text, value=shown)
    return [Note("selected", text)]
