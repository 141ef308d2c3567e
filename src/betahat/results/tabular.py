"""A result that is one table: it prints as a result and is indexed as a dataframe."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.data.blocks import polars_table
from betahat.errors import Note
from betahat.lazy import cached_property
from betahat.messages import Language
from betahat.model.strict_json import records
from betahat.output import PathLike
from betahat.results.base import HasModel, Result
from betahat.results.origin import Origin

if TYPE_CHECKING:
    from betahat.tables import Block, Document


class TableResult(Result):
    """`table` is in the caller's dataframe library, whose indexing and methods work here too."""

    def __init__(
        self,
        fit: HasModel,
        origin: Origin,
        content: Mapping[str, Any],
        blocks: Callable[[], Sequence["Block"]],
        notes: Sequence[Note] = (),
    ) -> None:
        """The first entry of `content` has the table's columns, and in JSON its rows."""
        self._fit, self.origin, self._content, self._blocks = fit, origin, content, blocks
        self._key, self._columns = next(iter(content.items()))
        self._notes = [*notes, *fit.model.notes]

    @cached_property
    def table(self) -> Any:
        return self._fit._table(self._columns)

    @property
    def notes(self) -> Sequence[Note]:
        return self._notes

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        rows = records(self._columns, lang)
        return {"formula": self._fit.model.formula.text, **self._content, self._key: rows}

    def document(self) -> "Document":
        from betahat.results.reports.summary import titled

        return titled(self._fit.model, self._blocks(), self.notes)

    def write(self, path: PathLike) -> Path:
        """Write `table` as `.csv`, `.tsv`, `.xlsx` or `.parquet`."""
        from betahat.data.write.writing import write_table

        return write_table(polars_table(self._columns).to_dict(), path, self.origin.paths)

    def __getstate__(self) -> dict[str, Any]:
        """The function that lays the table out cannot be pickled, but its blocks can."""
        return vars(self) | {"_blocks": partial(list, self._blocks())}

    def __getitem__(self, key: Any) -> Any:
        return self.table[key]

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[Any]:
        yield from self.table

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.table, dtype=dtype)

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        return polars_table(self._columns).__arrow_c_stream__(requested_schema)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "table":
            raise AttributeError(name)
        return getattr(self.table, name)
