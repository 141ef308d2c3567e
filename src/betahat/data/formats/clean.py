"""The short way through a large CSV file in which nothing is out of the ordinary.

Polars reads such a file fastest when it is given the path. Reading every column, it refuses a long
row itself, and a short or empty row leaves a null in the last column. At the first doubt the result
is dropped, and the file is read record by record.
"""

from collections.abc import Sequence

import polars as pl

from betahat.data.formats.inputs import Input
from betahat.data.formats.lines import Dialect
from betahat.data.table.layout import Layout

LARGEST_BYTES = 400 << 20
"""The file is mapped into memory, so a larger one would not be read in bounded space."""

_BATCH_CELLS = 1 << 20


def clean_batches(
    input: Input, dialect: Dialect, layout: Layout, types: Sequence[pl.DataType]
) -> list[pl.DataFrame] | None:
    """All rows, one on each line from the layout's first, or `None` if that is not certain."""
    table = pl.scan_csv(
        input.path,
        glob=False,
        has_header=False,
        skip_lines=layout.first_line - 1,
        separator=dialect.separator,
        quote_char=dialect.quote,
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
                if len(texts) == len(types) and any(
                    row.cells[0] in batch["0"] for row in layout.headings
                ):
                    return None
                batches.append(batch.rechunk())
        except pl.exceptions.PolarsError:
            return None
    return batches


def _has_blank(cells: pl.Series) -> bool:
    return bool((cells.str.strip_chars() == "").any())
