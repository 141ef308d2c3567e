"""Writing results as a table of their own, or beside the columns of the data they are about."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from betahat.data.blocks import Source
from betahat.data.files.source import FileSource
from betahat.data.frequency import RepeatedSource
from betahat.data.memory.source import distinct_names
from betahat.data.memory.stored import ALL
from betahat.data.memory.vectors import store
from betahat.data.options import Reading
from betahat.data.write.sinks import system_errors, write_delimited, write_parquet, write_workbook
from betahat.data.write.types import in_step, with_types
from betahat.errors import Note, import_extra
from betahat.messages import Text
from betahat.output import PathLike, check_output, replacing

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")


def check_table_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse, before any work is done, a table that could not or must not be written."""
    target = check_output(path, suffixes=SUFFIXES, inputs=inputs)
    if target.suffix.lower() == ".xlsx":
        import_extra("xlsxwriter", "office", Text("frames.writing_workbooks"))
    return target


def write_table(
    columns: Mapping[str, Any], path: PathLike, inputs: Iterable[PathLike] = ()
) -> Path:
    """Write equally long vectors as one table, in the format that the file's name gives."""
    target = check_table_output(path, inputs)
    _write([_frame(columns)], target, ".")
    return target


def write_beside(
    source: Source, extra: Iterable[Mapping[str, Any]], path: PathLike, only: Sequence[str] = ()
) -> list[Note]:
    """Write all of the source's columns, and after them those of `extra`.

    `extra` covers all rows in order, in pieces of any length. A result whose name the data already
    has gets a number after it, and a note. If `only` lists the columns to write, such a result
    takes the place of the data's column.
    """
    target = check_table_output(path, source.paths)
    results: Iterable[pl.DataFrame] = map(_frame, extra)
    if isinstance(source, RepeatedSource):
        results, source = source.once(results), source.source
    # A file's cells keep their spelling, so the results must be written with its decimal mark.
    file = source.innermost
    how = file.how_read() if isinstance(file, FileSource) else {}
    decimal, separator = how.get("decimal"), how.get("separator")
    is_typed = target.suffix.lower() in (".xlsx", ".parquet") and source.paths
    originals = with_types(source, decimal, separator) if is_typed else source.originals()
    renamed: dict[str, str] = {}

    def chunks() -> Iterator[pl.DataFrame]:
        for data, piece in in_step(originals, results):
            if only:
                yield pl.DataFrame([(piece if n in piece else data)[n] for n in only])
                continue
            names = distinct_names(piece.columns, data.columns)
            renamed.update(zip(piece.columns, names, strict=True))
            yield data.hstack(piece.rename(renamed))

    _write(chunks(), target, decimal or ".")
    return [
        Note("result_renamed", Text("frames.result_renamed", column=name, renamed=new), (name,))
        for name, new in renamed.items()
        if new != name
    ]


def _write(chunks: Iterable[pl.DataFrame], target: Path, decimal: str) -> None:
    with replacing(target) as draft, system_errors():
        match target.suffix.lower():
            case ".xlsx":
                write_workbook(chunks, draft)
            case ".parquet":
                write_parquet(chunks, draft)
            case ".tsv":
                write_delimited(chunks, draft, "\t", decimal)
            case _:
                write_delimited(chunks, draft, ";" if decimal == "," else ",", decimal)


def _frame(columns: Mapping[str, Any]) -> pl.DataFrame:
    def series(name: str, values: Any) -> pl.Series:
        return (
            values
            if isinstance(values, pl.Series)
            else store(name, values, Reading()).original(ALL)
        )

    return pl.DataFrame({name: series(name, values) for name, values in columns.items()})
