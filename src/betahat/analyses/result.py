"""What the results of all analyses share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from betahat.data.blocks import Source
from betahat.errors import Note
from betahat.model.model import Model
from betahat.results.base import Result
from betahat.results.fit import Fit
from betahat.results.origin import Origin


class Analysis(Result):
    """Its tables come in the dataframe library that its data came in."""

    def __init__(self, source: Source, origin: Origin, notes: Iterable[Note] = ()) -> None:
        self.source, self.origin, self._notes = source, origin, tuple(notes)

    @property
    def notes(self) -> Sequence[Note]:
        return list(self._notes)

    def _table(self, rows: Sequence[Mapping[str, Any]], names: Iterable[str] = ()) -> Any:
        """`names` are the columns of a table that may have no rows."""
        return self.source.table({n: [row[n] for row in rows] for n in names or rows[0]})


def held_fits(origin: Origin, *models: Model) -> list[Fit]:
    """The models that an analysis made, as fits that know how to ask for it again."""
    held = replace(origin, command="fit", holder=origin.command)
    return [Fit(model, replace(held, position=i)) for i, model in enumerate(models)]
