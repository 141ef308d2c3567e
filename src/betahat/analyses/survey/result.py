"""The result that all of these analyses give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.analyses.result import Analysis
from betahat.data.blocks import Source
from betahat.errors import Note
from betahat.messages import Language
from betahat.results.origin import Origin
from betahat.tables import Block, Document, Notes, Words


@dataclass(frozen=True, eq=False)
class Findings:
    """`values` are the keys of the JSON, in which a table is a list of rows."""

    title: Words
    values: Mapping[str, Any]
    blocks: Sequence[Block]
    notes: Sequence[Note]


class SurveyTables(Analysis):
    """Each key of `to_dict()` is an attribute. A table comes in the data's dataframe library."""

    def __init__(self, findings: Findings, source: Source, origin: Origin) -> None:
        super().__init__(source, origin, findings.notes)
        self._findings = findings

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        return self._findings.values

    def document(self) -> Document:
        return Document(self._findings.title, [*self._findings.blocks, Notes(self.notes)])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._findings.values:
            raise AttributeError(name)
        rows = self._findings.values[name]
        if not isinstance(rows, list):
            return rows
        columns: dict[str, Any] = {}
        for key in rows[0] if rows else ():
            cells = [row[key] for row in rows]
            if isinstance(cells[0], np.ndarray):
                columns |= {f"{key}_{i}": own for i, own in enumerate(np.transpose(cells), 1)}
            else:
                columns[key] = np.array(cells) if isinstance(cells[0], int | float) else cells
        return self.source.table(columns)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._findings.values]
