"""Files that declare their columns' types: Parquet and Arrow, SPSS and Stata."""

import io
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import polars as pl

from betahat.data.blocks import Kind, rows_per_block
from betahat.data.cells.series import spelling
from betahat.data.formats.datafile import WHOLE, DataFile, Piece, Span
from betahat.data.formats.inputs import Input
from betahat.data.options import Reading
from betahat.errors import Note, import_extra
from betahat.messages import Text, some

SPAN_ROWS = 1 << 21
END_ROWS = 2000
TITLES = {"parquet": "Parquet", "arrow": "Arrow", "arrows": "Arrow", "sav": "SPSS", "dta": "Stata"}


class ColumnarFile(DataFile):
    """Parquet and Arrow, of which only the wanted columns are read, in batches."""

    def __init__(self, input: Input, reading: Reading, format: str) -> None:
        super().__init__(input, reading, format)
        with self._reading():
            table = self._scan()
            self._schema = list(table.collect_schema().items())
            self._rows: int = table.select(pl.len()).collect().item()
        self.has_rows = self._rows > 0
        self.name_columns([name for name, _ in self._schema])
        if format in ("parquet", "arrow"):
            starts = range(0, max(self._rows, 1), SPAN_ROWS)
            self.spans = [Span(start, start + SPAN_ROWS, start + 1) for start in starts]
            self.sizes = {span: min(self._rows - span.start, SPAN_ROWS) for span in self.spans}
        self.find_totals()

    def declared(self, name: str) -> pl.DataType | None:
        dtype = self._schema[self.positions[name]][1]
        return None if dtype == pl.String else dtype

    def count_lines(self) -> int:
        return self._rows

    def ends(self, names: Sequence[str]) -> Sequence[Piece]:
        long = self._rows > 5 * END_ROWS
        spans = [Span(0, END_ROWS), Span(self._rows - END_ROWS)] if long else [WHOLE]
        return [piece for span in spans for piece in self.read(names, (), span)]

    def read(self, names: Sequence[str], as_text: Collection[str], span: Span) -> Iterator[Piece]:
        stop = min(span.stop or self._rows, self._rows)
        if not names:
            yield Piece({}, np.arange(span.start, stop) + 1, 1.0)
            return
        wanted = [pl.nth(self.positions[name]).alias(str(i)) for i, name in enumerate(names)]
        step = 2 * rows_per_block(len(names))
        with self._reading():
            table = self._scan().select(wanted)
        # Polars' own streaming reads many row groups ahead, and so takes several times the memory.
        for start in range(span.start, stop, step):
            end = min(start + step, stop)
            with self._reading():
                batch = table.slice(start, end - start).collect().rechunk()
            columns = {name: cells.alias(name) for name, cells in zip(names, batch, strict=True)}
            yield Piece(
                columns, np.arange(start, end) + 1, (end - span.start) / (stop - span.start)
            )

    def _scan(self) -> pl.LazyFrame:
        content = self.input.content
        source = self.input.path if content is None else io.BytesIO(content)
        if self.format == "parquet":
            return pl.scan_parquet(source, glob=False, hive_partitioning=False)
        if self.format == "arrow":
            return pl.scan_ipc(source, glob=False, hive_partitioning=False)
        return pl.read_ipc_stream(source).lazy()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self.input.unchanged():
            try:
                yield
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
                raise self.input.damaged(TITLES[self.format], error) from None


class LabelledFile(ColumnarFile):
    """SPSS and Stata, read whole. Value labels are levels, and declared missing values are gaps."""

    def __init__(self, input: Input, reading: Reading, format: str) -> None:
        self._table: pl.DataFrame | None = None
        self._notes: list[Note] = []
        super().__init__(input, reading, format)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_table": None, "_notes": []}

    def notes(self, names: Collection[str]) -> list[Note]:
        return super().notes(names) + [note for note in self._notes if note.about[0] in names]

    def _scan(self) -> pl.LazyFrame:
        if self._table is None:
            purpose = Text("reading.reading_format", format=TITLES[self.format])
            pyreadstat = import_extra("pyreadstat", "spss", purpose)
            read = pyreadstat.read_sav if self.format == "sav" else pyreadstat.read_dta
            try:
                with self.input.open() as file:
                    table, about = read(
                        file, encoding=self.reading.encoding, output_format="polars"
                    )
            except UnicodeError:
                encoding = self.reading.encoding or "utf-8"
                raise self.input.error("reading.wrong_encoding", encoding=encoding) from None
            except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
                raise self.input.damaged(TITLES[self.format], error) from None
            labels, widths = about.variable_value_labels, about.readstat_variable_types
            as_codes = self._as_codes(table.columns)
            labels = {name: labels[name] for name in labels if name not in as_codes}
            self._table = pl.DataFrame(
                self._labelled(cells, labels[cells.name])
                if cells.name in labels
                else cells.cast(
                    pl.Float32
                    if widths[cells.name] == "float" and cells.dtype.is_float()
                    else cells.dtype
                )
                for cells in table.get_columns()
            )
        return self._table.lazy()

    def _as_codes(self, names: Sequence[str]) -> set[str]:
        """The columns that the option names. Neither package tells names apart by their case."""
        found: set[str] = set()
        for pattern in self.reading.codes:
            matching = {name for name in names if fnmatchcase(name.lower(), pattern.lower())}
            if not matching:
                raise self.input.error("reading.no_column", column=pattern, columns=some(names))
            found |= matching
        return found

    def _labelled(self, cells: pl.Series, labels: dict[Any, str]) -> pl.Series:
        """Levels in the order of their codes, unless only some codes have a label.

        Then the column is a measurement or a scale with named ends, and stays one.
        """
        name, codes = cells.name, cells.drop_nulls().unique().sort()
        known = [code for code in codes if code in labels]
        if not known or (len(known) < len(codes) and cells.dtype.is_numeric()):
            if known:
                shown = f"{spelling(known[0], Kind.NUMBER)} = {labels[known[0]]}"
                text = Text("reading.partly_labelled", column=name, label=shown)
                self._notes.append(Note("partly_labelled", text, (name,)))
            return cells
        levels = [labels.get(code, "").strip() or _code(code) for code in codes]
        uses = Counter(levels)
        # Two codes with one label are still two categories.
        levels = [
            level if uses[level] == 1 else f"{level} ({_code(code)})"
            for level, code in zip(levels, codes, strict=True)
        ]
        self._notes.append(Note("value_labels", Text("reading.value_labels", column=name), (name,)))
        return cells.replace_strict(codes, levels, default=None, return_dtype=pl.Enum(levels))


def _code(code: object) -> str:
    return spelling(code, Kind.NUMBER) if isinstance(code, int | float) else str(code)
