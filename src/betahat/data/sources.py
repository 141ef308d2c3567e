"""Opening any table or file as a source."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from betahat.data.blocks import Source
from betahat.data.memory.arrays import collect, from_columns, from_rows
from betahat.data.memory.frames import ArrowSource, FrameSource, PandasSource
from betahat.data.memory.stored import is_instance
from betahat.data.options import Reading, for_column
from betahat.data.workers import Workers
from betahat.errors import DataError, OptionError
from betahat.messages import Mention, Text, some
from betahat.parallel import refuse_if_forked


def open_source(data: Any, reading: Reading | None = None) -> Source:
    """Any table or file that betahat reads, as a source."""
    refuse_if_forked()
    reading = reading or Reading()
    if isinstance(data, pl.DataFrame):
        return FrameSource(data, reading)
    if isinstance(data, Source):
        return data
    if is_instance(data, "pandas", "DataFrame"):
        return PandasSource(data, reading)
    if _is_path(data) or (isinstance(data, list | tuple) and data and all(map(_is_path, data))):
        from betahat.data.files.opening import open_file

        return open_file(data, reading)
    if isinstance(data, Mapping):
        return from_columns(data, reading)
    if isinstance(data, pl.LazyFrame):
        return FrameSource(collect(data), reading)
    if is_instance(data, "pyarrow", "Table", "RecordBatch"):
        return ArrowSource(data, reading)
    if is_instance(data, "pyarrow", "RecordBatchReader"):
        return ArrowSource(data.read_all(), reading)
    if is_instance(data, "pandas", "Series"):
        # Under the names of columns it is a row taken from a table, as by `table.iloc[0]`.
        is_row = data.index.inferred_type == "string"
        return PandasSource(data.to_frame().T, reading) if is_row else from_rows(data, reading)
    if isinstance(data, list | tuple | np.ndarray | pl.Series) or hasattr(data, "tocsc"):
        return from_rows(data, reading)
    if hasattr(data, "__arrow_c_stream__"):
        return FrameSource(pl.DataFrame(data), reading)
    raise DataError(Text("frames.not_a_table", type=type(data).__name__))


def is_partitioned(data: Any) -> bool:
    """Whether this is a table that only `open_spread` can open."""
    return is_instance(data, "dask.dataframe", "DataFrame")


def open_spread(data: Any, reading: Reading, workers: Workers) -> Source:
    """The same as `open_source`, leaving to `workers` the reading that they can do."""
    from betahat.data.files.source import FileSource

    if is_partitioned(data):
        from betahat.data.memory.partitioned import PartitionedSource

        return PartitionedSource(data, reading, workers)
    source = open_source(data, reading)
    if isinstance(source, FileSource):
        source.workers = workers
    return source


def with_options(source: Source, reading: Reading) -> Source:
    """The rows to fit or describe, once the columns that the options name are known to exist."""
    entries = {"na": reading.na, "strip": reading.strip, "read_as": reading.read_as}
    for option, own in (entries | {"codes": tuple(f"{c}=" for c in reading.codes)}).items():
        for entry in own:
            named = {name for name in source.names if for_column([entry], name)}
            if named.issubset(source.definitions):
                said = {"column": entry.partition("=")[0], "columns": some(source.names)}
                key = "cells.not_for_derived" if named else "cells.no_such_column"
                raise DataError(Text(key, option=Mention(option), **said))
    for option in ("header", "range", "skip_rows", "fill_down"):
        if getattr(reading, option) and not source.paths:
            raise OptionError(Text("layout.only_files", option=Mention(option)))
    name = reading.frequency or source.frequency
    if name is None or (name == "none" and name not in source.names):
        return source
    from betahat.data.frequency import RepeatedSource

    return RepeatedSource(source, name)


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)
