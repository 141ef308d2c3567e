"""Files that declare their columns' types: Parquet and Arrow."""

import io
import json
import re
from base64 import b64decode
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from betahat.data.cells.series import by_wall_clock
from betahat.data.formats.datafile import DataFile, Piece, Span
from betahat.data.formats.inputs import Input
from betahat.data.memory.objects import label
from betahat.data.options import Reading

SPAN_ROWS = 1 << 21
_NARROW = 16
_ODD_ZONE = re.compile(rb"\x06\0\0\0[+-][0-9]{2}:(?!00)[0-9]{2}\0")
"""A time zone such as +05:30, with which Polars cannot open the file."""
_PERIOD_MONTHS = {"M": 1, "Q-DEC": 3, "Y-DEC": 12, "A-DEC": 12}
_TITLES = {"parquet": "Parquet", "arrow": "Arrow", "arrows": "Arrow"}

# Unless told of this type, Polars 1 reads pandas' periods as bare counts from 1970.
if pl.get_extension_type("pandas.period") is None:
    pl.register_extension_type("pandas.period", pl.Extension)


class ColumnarFile(DataFile):
    """Parquet and Arrow, of which only the wanted columns are read, in batches."""

    def __init__(self, input: Input, reading: Reading, format: str) -> None:
        super().__init__(input, reading, format)
        self._table: pl.DataFrame | None = None
        with self.input.parsing(_TITLES[self.format]):
            about = self._arrow_schema()
            self._is_streamed = format != "arrows" and not _ODD_ZONE.search(about)
            table = self._scan()
            schema = table.collect_schema()
            self._columns = [_readable(*each) for each in enumerate(schema.dtypes())]
            self._types = table.select(self._columns).collect_schema().dtypes()
            self._rows: int = table.select(pl.len()).collect().item()
            has_categories = pl.Categorical in self._types or b'"categorical"' in about
            if has_categories and self._rows and b"_PL_CATEGORICAL" not in about:
                self._order_categories()
        self.has_rows = self._rows > 0
        self.name_columns(schema.names())
        if self._is_streamed:
            starts = range(0, max(self._rows, 1), SPAN_ROWS)
            self.spans = [Span(start, start + SPAN_ROWS, start + 1) for start in starts]
            self.sizes = {span: min(self._rows - span.start, SPAN_ROWS) for span in self.spans}
        self.find_totals()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_table": None}

    def declared(self, name: str) -> pl.DataType | None:
        dtype = self._types[self.positions[name]]
        return None if dtype == pl.String else dtype

    def count_lines(self) -> int:
        return self._rows

    def read(self, names: Sequence[str], as_text: Collection[str], span: Span) -> Iterator[Piece]:
        with self.input.parsing(_TITLES[self.format]):
            table = self._scan().select(self._columns[self.positions[name]] for name in names)
        # Polars' own streaming reads many row groups ahead, and so takes several times the memory.
        # A slice unpacks every row group that it touches, so narrow batches share one.
        batches = list(span.batches(self._rows, len(names)))
        count = 2 if len(names) <= _NARROW else 1
        for shared in (batches[i : i + count] for i in range(0, len(batches), count)):
            start, stop = shared[0][0].start, shared[-1][0].stop
            with self.input.parsing(_TITLES[self.format]):
                held = table[start:stop].collect() if names else pl.DataFrame()
            for rows, progress in shared:
                batch = held[rows.start - start : rows.stop - start].rechunk()
                columns = {n: cells.alias(n) for n, cells in zip(names, batch, strict=True)}
                yield Piece(columns, np.arange(rows.start, rows.stop) + 1, progress)
            del held

    def _scan(self) -> pl.LazyFrame:
        if not self._is_streamed:
            self._table = self._whole_table() if self._table is None else self._table
            return self._table.lazy()
        content = self.input.content
        source = self.input.path if content is None else io.BytesIO(content)
        scan: Any = pl.scan_parquet if self.format == "parquet" else pl.scan_ipc
        table: pl.LazyFrame = scan(source, glob=False, hive_partitioning=False)
        return table

    def _whole_table(self) -> pl.DataFrame:
        table = self._by_pyarrow(whole=True)
        columns = zip(table.column_names, map(by_wall_clock, table.columns), strict=True)
        return pl.DataFrame({name: pl.Series(cells) for name, cells in columns})

    def _arrow_schema(self) -> bytes:
        """The schema as Arrow stores it. Its bytes tell whether PyArrow is worth its import."""
        with self.input.open(_TITLES[self.format]) as file:
            if self.format == "parquet":
                return b64decode(pl.read_parquet_metadata(file).get("ARROW:schema", ""))
            file.seek(12 if self.format == "arrow" else 4)
            return file.read(min(int.from_bytes(file.read(4), "little"), self.input.size))

    def _by_pyarrow(self, *, whole: bool) -> Any:
        """The table, or else its first batch of rows."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        with self.input.open(_TITLES[self.format]) as file:
            if self.format == "parquet":
                parquet = pq.ParquetFile(file)
                return parquet.read() if whole else next(parquet.iter_batches(1))
            if self.format == "arrow":
                batches = pa.ipc.open_file(file)
                return batches.read_all() if whole else batches.get_batch(0)
            stream = pa.ipc.open_stream(file)
            return stream.read_all() if whole else stream.read_next_batch()

    def _order_categories(self) -> None:
        """Polars forgets the order of categories, and that numbers can be categories at all."""
        first = self._by_pyarrow(whole=False)
        about = (first.schema.pandas_metadata or {}).get("columns", [])
        coded = {each["field_name"] for each in about if each["pandas_type"] == "categorical"}
        for position, name in enumerate(first.column_names):
            cells, dtype = first.column(position), self._types[position]
            if hasattr(cells, "dictionary") and not dtype.is_nested():
                levels = cells.dictionary.to_pylist()
            elif name in coded and dtype.is_numeric():
                # Parquet keeps the order of text alone.
                levels = self._scan().select(pl.nth(position).unique().sort()).collect().to_series()
            else:
                continue
            spelled = (label(level) for level in levels if level is not None)
            self._types[position] = pl.Enum([*dict.fromkeys(spelled)])


def months_from(year: int, months: pl.Expr) -> pl.Expr:
    """The first day of the month that is so many after the January of a year."""
    months = months.cast(pl.Int32, strict=False)
    return (
        pl.when(months.abs() < 96_000)
        .then(months)
        .pipe(lambda m: pl.date(year + m // 12, m % 12 + 1, 1))
    )


def _readable(position: int, dtype: Any) -> pl.Expr:
    """A column under the name of its position, with pandas' periods as their first days."""
    cells = pl.nth(position)
    if isinstance(dtype, pl.Extension) and dtype.ext_name() == "pandas.period":
        step = json.loads(str(dtype.ext_metadata()))["freq"]
        if step == "D":
            cells = cells.ext.storage().cast(pl.Date)
        elif step in _PERIOD_MONTHS:
            cells = months_from(1970, cells.ext.storage() * _PERIOD_MONTHS[step])
    return cells.alias(str(position))
