"""Writing results as a table of their own, or beside the columns of the data they are about."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from betahat.data.blocks import Codes, Column, GapMarks, Kind, Source
from betahat.data.cells.series import TICKS_PER_DAY
from betahat.data.files.source import FileSource
from betahat.data.memory.source import distinct_names
from betahat.data.memory.stored import ALL
from betahat.data.memory.vectors import store
from betahat.data.options import Reading
from betahat.data.write.sinks import write_delimited, write_parquet, write_workbook
from betahat.errors import DataError, Note, import_extra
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


def write_beside(source: Source, extra: Iterable[Mapping[str, Any]], path: PathLike) -> list[Note]:
    """Write all of the source's columns, and after them those of `extra`.

    `extra` covers all rows in order, in pieces of any length. A result whose name the data already
    has gets a number after it, and a note.
    """
    target = check_table_output(path, source.paths)
    originals = source.originals()
    if target.suffix.lower() in (".xlsx", ".parquet") and source.paths:
        originals = _with_types(source, originals)
    renamed: dict[str, str] = {}

    def chunks() -> Iterator[pl.DataFrame]:
        for data, results in _in_step(originals, map(_frame, extra)):
            names = distinct_names(results.columns, data.columns)
            renamed.update(zip(results.columns, names, strict=True))
            yield data.hstack(results.rename(renamed))

    _write(chunks(), target, _decimal_mark(source))
    return [
        Note("result_renamed", Text("frames.result_renamed", column=name, renamed=new), (name,))
        for name, new in renamed.items()
        if new != name
    ]


def _decimal_mark(source: Source) -> str:
    """A file's cells keep their spelling, so the results must be written as they are."""
    found = source.how_read()["decimal"] if isinstance(source, FileSource) else None
    return found or "."


def _write(chunks: Iterable[pl.DataFrame], target: Path, decimal: str) -> None:
    with replacing(target) as draft:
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


def _in_step(
    left: Iterable[pl.DataFrame], right: Iterable[pl.DataFrame]
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """The same rows of two tables that come in pieces of different lengths; at least one pair."""
    lefts, rights = iter(left), iter(right)
    one, other = next(lefts, pl.DataFrame()), next(rights, pl.DataFrame())
    if not (one.height or other.height):
        yield one, other
    while True:
        if not one.height:
            one = next((piece for piece in lefts if piece.height), one)
        if not other.height:
            other = next((piece for piece in rights if piece.height), other)
        size = min(one.height, other.height)
        if not size:
            break
        yield one[:size], other[:size]
        one, other = one[size:], other[size:]
    if one.height or other.height:
        raise DataError(Text("frames.changed_rows"))


def _with_types(source: Source, originals: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """A text file's numbers and dates as such, for a format that tells them from text."""
    first = next(originals, pl.DataFrame())
    untyped = all(dtype == pl.String for dtype in first.dtypes)
    columns = _typed_columns(source, first.columns) if untyped else []
    pieces = (piece for group in ([first], originals) for piece in group)
    if not columns:
        yield from pieces
        return
    fractional = {
        name
        for numbers in _numbers(source, columns)
        for name, values in numbers.to_dict().items()
        if ((values % 1 != 0) | (values.abs() >= 2.0**53)).any()
    }
    typed = [_typed(column, column.name not in fractional) for column in columns]
    for text, numbers in _in_step(pieces, _numbers(source, columns)):
        yield text.with_columns(numbers.select(typed))


def _typed_columns(source: Source, names: Sequence[str]) -> list[Column]:
    """The columns that lose nothing as values: codes such as 007 and amounts such as 5% do."""
    names = [name for name in names if name in source.names]
    source.expect(names, names)
    columns = []
    for name in names:
        try:
            column = source.column(name, as_levels=True)
        except DataError:
            continue
        if column.kind is not Kind.TEXT:
            columns.append(column)
    notes = source.notes(columns, GapMarks())
    signed = {name for note in notes if note.code == "sign_dropped" for name in note.about}
    return [column for column in columns if column.name not in signed]


def _numbers(source: Source, columns: Sequence[Column]) -> Iterator[pl.DataFrame]:
    for part in source.parts(columns):
        for block in part.blocks():
            cells = {
                n: np.asarray(c, float) for n, c in block.cells.items() if not isinstance(c, Codes)
            }
            yield pl.DataFrame(cells, nan_to_null=True)


def _typed(column: Column, whole: bool) -> pl.Expr:
    values = pl.selectors.by_name(column.name).as_expr()
    if column.kind is Kind.BOOLEAN:
        return values.cast(pl.Boolean)
    if column.kind is Kind.DATE and whole:
        return values.cast(pl.Int32).cast(pl.Date)
    if column.kind is Kind.DATE:
        return (values * TICKS_PER_DAY["ms"]).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    return values.cast(pl.Int64) if whole else values
