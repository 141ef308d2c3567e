"""`describe`, and the description that it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from betahat.analyses.describe.describing import describe_table
from betahat.analyses.describe.description import ColumnDescription, TableDescription
from betahat.analyses.describe.document import description_document
from betahat.analyses.result import Analysis
from betahat.api.inputs import Job, prepare
from betahat.commands import COMMANDS
from betahat.data.blocks import Kind, Source
from betahat.data.cells.series import spelling
from betahat.data.memory.source import distinct_names
from betahat.formula.names import find_column, match
from betahat.keywords import DescribeKeywords
from betahat.messages import Language
from betahat.options import changed, given_among
from betahat.results.origin import Origin
from betahat.tables import Document

COUNTS = ("count", "gaps", "rows_lost", "distinct")
STATISTICS = ("mean", "std", "min", "q1", "median", "q3", "max")


def describe(data: Any, **options: Unpack[DescribeKeywords]) -> "Description":
    """What each column of a file or table holds, how they correlate, and where the gaps are."""
    job, own = prepare_table("describe", data, options)
    names = _chosen(own["columns"], job.data.source.names)
    return Description(describe_table(job.data, names), job.data.source, job.origin)


def prepare_table(
    command: str, data: Any, options: Mapping[str, Any]
) -> tuple[Job, dict[str, Any]]:
    """The job of a command that fits nothing, and the values of that command's own options."""
    known, declared = COMMANDS[command].options(), COMMANDS[command].own_options()
    given = given_among(options, known)
    own = {name: each.checked(given.pop(name, None)) for name, each in declared.items()}
    job = prepare(command, (), data, given)
    recorded = changed(own | {**job.origin.options}, known)
    return replace(job, origin=replace(job.origin, options=recorded)), own


def _chosen(typed: Sequence[str], names: Sequence[str]) -> Sequence[str]:
    """`q1:q5` is a run of columns."""
    found: list[str] = []
    for text in map(str, typed):
        ends = [text] if match(text, names)[0] else text.split(":", 1)
        places = [names.index(find_column(end, names)[0]) for end in ends]
        found += names[min(places) : max(places) + 1]
    return list(dict.fromkeys(found)) or names


class Description(Analysis):
    def __init__(self, table: TableDescription, source: Source, origin: Origin) -> None:
        super().__init__(source, origin, table.notes)
        self.table, self.rows, self.complete_rows = table, table.rows, table.complete_rows

    @property
    def columns(self) -> Any:
        """A row for each column, with the statistics of those that hold numbers or truth values."""
        rows = [_column(column) for column in self.table.columns]
        numeric = [None if c.kind is Kind.DATE else c.distribution for c in self.table.columns]
        columns: dict[str, Any] = {k: [row[k] for row in rows] for k in ("name", "kind", *COUNTS)}
        columns |= {k: np.array([getattr(own, k, np.nan) for own in numeric]) for k in STATISTICS}
        return self.source.table(columns | {"looks_like": [row["looks_like"] for row in rows]})

    @property
    def correlations(self) -> Any:
        """Pearson's r of the numeric columns, after a first column `column` with their names."""
        found = self.table.correlations
        (first,) = distinct_names(["column"], found.columns)
        columns = zip(found.columns, found.matrix.copy(), strict=True)
        return self.source.table({first: list(found.columns), **dict(columns)})

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        return {
            "rows": self.rows,
            "complete_rows": self.complete_rows,
            "columns": [_column(column) for column in self.table.columns],
            "costly_columns": [
                {"column": column.name, "gaps": column.gaps, "rows_lost": column.rows_lost}
                for column in self.table.costly_columns
            ],
            "correlations": self.table.correlations,
        }

    def document(self) -> Document:
        return description_document(self.table)


def _column(column: ColumnDescription) -> dict[str, Any]:
    found = column.distribution
    statistics = {key: getattr(found, key, np.nan) for key in STATISTICS}
    if found and column.kind is Kind.DATE:
        statistics |= {k: spelling(v, Kind.DATE) for k, v in statistics.items() if k != "std"}
    return {
        "name": column.name,
        "label": column.label,
        "kind": column.kind and column.kind.value,
        "problem": column.problem,
        **{key: getattr(column, key) for key in COUNTS},
        **statistics,
        "levels": [{"level": level, "count": count} for level, count in column.levels],
        "histogram": found and {"edges": found.edges, "counts": found.counts},
        "looks_like": column.looks_like,
    }
