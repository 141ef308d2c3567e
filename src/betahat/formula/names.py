"""Matching what was typed to the data's columns."""

import re
import unicodedata
from collections.abc import Collection

from betahat.data.options import HEADING_JOINT
from betahat.errors import Note, OptionError
from betahat.formula.expressions import quote
from betahat.messages import Text, some


def match(name: str, names: Collection[str]) -> tuple[str | None, list[Note]]:
    """The column of this name, or else the only one with such a heading, or in another case."""
    if name in names:
        return name, []
    lowest = name.rpartition(HEADING_JOINT)[2]
    for headed in (
        [other for other in names if other.endswith(HEADING_JOINT + name) or other == lowest],
        [other for other in names if name in other.split(HEADING_JOINT)],
    ):
        if len(headed) == 1:
            return headed[0], []
    twins = [other for other in names if other.casefold() == name.casefold()]
    if len(twins) != 1:
        return None, []
    text = Text("formula.name_case", typed=name, column=twins[0])
    return twins[0], [Note("name_case", text, (twins[0],))]


def unknown_column(name: str, names: Collection[str]) -> Text:
    from difflib import get_close_matches

    if len(names) == 1 and name in re.split(r"[\s\"':]+", only := min(names)):
        return Text("formula.one_column", name=name, column=only[:100])
    folded = {other.casefold(): other for other in names}
    typed = name.casefold()[:100]
    close = get_close_matches(typed, folded, n=1) or [n for n in folded if n.startswith(typed)]
    if close:
        return Text("formula.unknown_column_close", name=name, closest=quote(folded[close[0]]))
    return Text("formula.unknown_column", name=name, columns=some([quote(n) for n in names], 20))


def find_column(name: str, names: Collection[str]) -> tuple[str, list[Note]]:
    """The column that an option such as `weights` names, with a note if its case differs."""
    typed = unicodedata.normalize("NFC", str(name))
    for spelling in (typed, typed.strip().strip("`")):
        found, notes = match(spelling, names)
        if found is not None:
            return found, notes
    raise OptionError(unknown_column(typed, names))
