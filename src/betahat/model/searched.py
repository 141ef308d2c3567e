"""What a model says wherever it is shown, if a search on its own rows chose its terms."""

from betahat.design.options import SEARCH_PARTS, Options
from betahat.errors import Note
from betahat.messages import Text


def search_notes(options: Options, *, in_full: bool = True) -> list[Note]:
    """The warning that the p-values are optimistic; `in_full`, with the record of the search."""
    if (record := options.searched) is None:
        return []
    text = Text("selection.selected")
    for part in SEARCH_PARTS if in_full else ():
        if record.get(part) not in (None, "", "unknown"):
            text = Text(f"selection.searched_{part}", before=text, value=record[part])
    return [Note("selected", text)]
