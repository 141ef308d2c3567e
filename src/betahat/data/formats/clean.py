"""The short way through a large CSV file in which nothing is out of the ordinary.

Polars reads such a file fastest when it is given the path. Reading every column, it refuses a long
row itself, and a short or empty row leaves a null in the last column. At the first doubt the result
is dropped, and the file is read record by record.
"""

from collections.abc import Sequence

import polars as pl

from betahat.data.files.inputs import Input
from betahat.data.formats.lines import split_records
from betahat.data.table.finding import SAMPLED_ROWS, Layout

LARGEST_BYTES = 400 << 20
"""The file is mapped into memory, so a larger one would not be read in bounded space."""

_TAIL_BYTES = 1 << 18
_BATCH_CELLS = 1 << 20


def clean_batches(
    input: Input, separator: str, layout: Layout, types: Sequence[pl.DataType]
) -> list[pl.DataFrame] | None:
    """All rows, one on each line from the layout's first, or `None` if that is not certain."""
    if not _ends_plainly(input, separator, layout, len(types)):
        return None
    table = pl.scan_csv(
        input.path,
        glob=False,
        has_header=False,
        skip_lines=layout.first_line - 1,
        separator=separator,
        schema={str(position): dtype for position, dtype in enumerate(types)},
    )
    texts = [position for position, dtype in enumerate(types) if dtype == pl.String]
    batches = []
    with input.unchanged():
        try:
            for batch in table.collect_batches(chunk_size=max(_BATCH_CELLS // len(types), 4096)):
                last = batch.to_series(-1)
                if last.has_nulls() or (last.dtype == pl.String and _has_blank(last)):
                    return None
                if any(batch.to_series(p).str.contains('["\r\n]').any() for p in texts):
                    return None
                batches.append(batch.rechunk())
        except pl.exceptions.PolarsError:
            return None
    return batches


def _has_blank(cells: pl.Series) -> bool:
    return bool((cells.str.strip_chars() == "").any())


def _ends_plainly(input: Input, separator: str, layout: Layout, width: int) -> bool:
    with input.open() as file:
        file.seek(max(input.size - _TAIL_BYTES, 0))
        tail = file.read().partition(b"\n")[2]
    try:
        [found] = split_records([tail], separator, input)
    except ValueError:
        return False
    records = found.without_empty()
    rows = records.rows(max(len(records) - SAMPLED_ROWS, 0), len(records))
    complete = len(records) == found.next_line - 1 and (records.fields == width).all()
    return bool(complete) and not layout.skipped_at_end(rows)
