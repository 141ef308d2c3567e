"""Numbers such as 99 that may stand for no answer, although nothing declares them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.data.blocks import Part
from betahat.errors import Note
from betahat.messages import Mention, Text, some


def gap_code_notes(part: Part) -> list[Note]:
    """The first block shows the codes of any questionnaire, and spares a large file a pass."""
    columns: Mapping[str, Any] = next((block.cells for block in part.blocks()), {})
    return _notes({name: code for name, cells in columns.items() if (code := _gap_code(cells))})


def sparing(notes: Iterable[Note], handled: Collection[str]) -> Iterator[Note]:
    """Without the codes of columns that only name groups, or that a filter has dealt with."""
    for note in notes:
        if note.code == "gap_code":
            found = zip(note.about, note.text.values["codes"], strict=True)
            yield from _notes({name: code for name, code in found if name not in handled})
        else:
            yield note


def _notes(found: Mapping[str, int]) -> list[Note]:
    if not found:
        return []
    cells = some([f"{name} ({code})" for name, code in found.items()])
    option = Mention("na", "{}={}".format(*next(iter(found.items()))))
    text = Text("cells.gap_code", cells=cells, option=option, codes=[*found.values()])
    return [Note("gap_code", text, (*found,))]


def _gap_code(cells: NDArray[Any]) -> int | None:
    """An end of all nines, if it lies as far beyond the other values as those spread."""
    for end in (np.fmax.reduce(cells), np.fmin.reduce(cells)):
        if re.fullmatch("-?9+", f"{end:.17g}"):
            code, sign = int(end), np.sign(end)
            # Beside 99, a survey may have 98, 97, 88 and 77 for other kinds of no answer.
            others = [code - sign, code - 2 * sign, code // 9 * 8, code // 9 * 7] * (abs(code) > 9)
            rest = cells[np.isfinite(cells) & ~np.isin(cells, [code, *others])].astype(float)
            if len(rest) and np.ptp(rest) and np.abs(rest - code).min() >= max(np.ptp(rest), 4):
                return code
    return None
