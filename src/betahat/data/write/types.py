"""A text file's numbers and dates as such, for a format that tells them from text."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from tempfile import TemporaryFile

import numpy as np
import polars as pl

from betahat.data.blocks import Cells, Codes, Column, Kind, Source
from betahat.data.cells.levels import are_codes
from betahat.data.cells.numerals import CODE
from betahat.data.cells.series import TICKS_PER_DAY, decode
from betahat.data.write.sinks import stored
from betahat.errors import DataError
from betahat.messages import Text
from betahat.parallel import map_in_order

# A telephone number, and a code such as 12E3: programs write an exponent with its sign.
_WHOLE_CODE = rf"{CODE}|^\+[0-9]{{7}}|^[0-9]+[eE][0-9]"
_MONTH = r"^(?:19|20)[0-9]{2}\.(?:0[1-9]|1[0-2])$"
_NUMBER = r"^\s*[+−-]?[0-9.,]+(?:[eE][+-][0-9]+)?\s*$"
_ZONE_OR_MICROSECONDS = r"(?i):[0-9]{2}(?:[.,][0-9]{4}|[0-9.,]*(?: ?[ap]m)? ?(?:[z+-]|\W?[a-z]{3}))"
_SAMPLED_ROWS = 1000


def with_types(
    source: Source, decimal: str | None, separator: str | None
) -> Iterator[pl.DataFrame]:
    """The source's originals. A column of whole numbers may turn to floats in a later piece.

    Plain numbers are cast as they pass. Only the other columns need the source's examination.
    """
    first = next(source.originals(), pl.DataFrame()).drop(list(source.definitions))
    if any(dtype != pl.String for dtype in first.dtypes) or not first.width:
        yield from source.originals()
        return
    free = [cells.name for cells in first[:_SAMPLED_ROWS] if not _are_labels(cells.drop_nulls())]
    plain = [name for name in free if _plain(first[name], decimal).dtype != pl.String]
    with TemporaryFile(prefix="betahat-") as file:
        # A later piece may show that a column is not plain after all. Then they are cast again.
        expected = None
        while expected != plain:
            cast = map_in_order(partial(_cast, plain, decimal), source.originals())
            schema, pieces = stored(cast, file)
            expected, plain = plain, [name for name in plain if schema[name] != pl.String]
        # Between semicolons, a decimal comma needs no proof in the first rows.
        marks = decimal or (".," if separator == ";" else ".")
        if columns := _typed_columns(source, [n for n in free if n not in plain], marks):
            pairs = in_step(pieces, typed_values(source, columns))
            pieces = (text.with_columns(values) for text, values in pairs)
        yield from pieces


def in_step(
    left: Iterable[pl.DataFrame], right: Iterable[pl.DataFrame]
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """The same rows of two tables that come in pieces of different lengths; at least one pair."""
    lefts, rights = iter(left), iter(right)
    one, other = next(lefts, pl.DataFrame()), next(rights, pl.DataFrame())
    if not (one.height or other.height):
        yield one, other
    lefts, rights = filter(len, lefts), filter(len, rights)
    while True:
        one = one if one.height else next(lefts, one)
        other = other if other.height else next(rights, other)
        if not (size := min(one.height, other.height)):
            break
        yield one[:size], other[:size]
        one, other = one[size:], other[size:]
    if one.height or other.height:
        raise DataError(Text("frames.changed_rows"))


def _cast(plain: Sequence[str], decimal: str | None, piece: pl.DataFrame) -> pl.DataFrame:
    return piece.with_columns(_plain(piece[name], decimal) for name in plain)


def _plain(cells: pl.Series, decimal: str | None) -> pl.Series:
    """The cells as numbers if all are plain ones, and otherwise as they are."""
    for dtype in (pl.Int64, pl.Float64) if decimal == "." else (pl.Int64,):
        # The first cells rule out most columns before all of their cells are tried.
        if cells[:64].cast(dtype, strict=False).null_count() == cells[:64].null_count():
            numbers = cells.cast(dtype, strict=False)
            if numbers.null_count() == cells.null_count():
                whole = cells if dtype == pl.Int64 else cells.filter(numbers == numbers.floor())
                return cells if whole.str.contains(_WHOLE_CODE).any() else numbers.fill_nan(None)
    return cells


def _are_labels(cells: pl.Series) -> bool:
    """As numbers, item 1.10 would be item 1.1, and October 2021.10 would look like January."""
    return bool(len(cells)) and (cells.str.contains(_MONTH).all() or are_codes(cells.unique()))


def _typed_columns(source: Source, names: Sequence[str], marks: str) -> list[Column]:
    """The columns that lose nothing as values: codes such as 007 and amounts such as 5% do."""
    names = [name for name in names if name in source.names]
    source.expect(names, names)
    columns = []
    for name in names:
        try:
            columns.append(source.column(name, as_levels=True))
        except DataError:
            continue
    columns = [c for c in columns if c.kind is not Kind.TEXT]
    # Under a mark of its own, 1,3 is rather two answers, and 192.168.100.200 an address.
    columns = [c for c in columns if c.decimal in (None, *marks)]
    for piece in source.originals() if columns else ():
        columns = [c for c in columns if _are_only_values(piece[c.name], c.kind)]
    return columns


def _are_only_values(cells: pl.Series, kind: Kind) -> bool:
    """A model may take (3) for -3 or guess a century, and says so in a note. A copy must not."""
    cells = cells.filter(cells.str.contains("[0-9]"))
    if kind is Kind.DATE:
        has_years = cells.str.contains("[0-9]{4}").all()
        return has_years and not cells.str.contains(_ZONE_OR_MICROSECONDS).any()
    return cells.str.contains(_NUMBER).all() and not cells.str.contains(_WHOLE_CODE).any()


def typed_values(source: Source, columns: Sequence[Column]) -> Iterator[pl.DataFrame]:
    for part in source.parts(columns):
        for block in part.blocks():
            yield pl.DataFrame(_typed(block.cells[c.name], c) for c in columns)


def _typed(cells: Cells, column: Column) -> pl.Series:
    if isinstance(cells, Codes):
        return decode(cells).alias(column.name)
    values = pl.Series(column.name, np.asarray(cells, float), nan_to_null=True)
    whole = ((values % 1 == 0) & (values.abs() < 2.0**53)).all()
    if column.kind is Kind.BOOLEAN:
        return values.cast(pl.Boolean)
    if column.kind is Kind.DATE and whole:
        return values.cast(pl.Int32).cast(pl.Date)
    if column.kind is Kind.DATE:
        return (values * TICKS_PER_DAY["ms"]).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    return values.cast(pl.Int64) if whole and not column.derivation else values
