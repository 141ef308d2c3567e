"""Open files as a source, each by what its bytes are rather than by what its name says."""

import os
import re
from collections.abc import Sequence

from betahat.data.files.source import FileSource
from betahat.data.formats.columnar import ColumnarFile
from betahat.data.formats.datafile import DataFile
from betahat.data.formats.delimited import DelimitedFile
from betahat.data.formats.inputs import Input, PathLike, find_inputs
from betahat.data.formats.labelled import LabelledFile
from betahat.data.formats.workbooks import Workbook
from betahat.data.options import Reading

_SIGNATURES = {
    "parquet": rb"PAR1[\x00-\x1f]|PAR1\Z",
    "arrow": rb"ARROW1\x00",
    "arrows": rb"\xff\xff\xff\xff..\x00\x00",
    "sav": rb"\$FL[23]",
    "dta": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "ods": rb"PK\x03\x04.*opendocument\.spreadsheet",
    "xlsx": rb"PK\x03\x04",
    "xls": rb"\xd0\xcf\x11\xe0",
    "protected": rb"PARE[\x00-\x1f]|.{8}ENCRYPTED|SCDSA|<DOCUMENT SAFER|\x9b DRMONE",
}


def open_file(
    data: PathLike | Sequence[PathLike], reading: Reading | None = None, name: str | None = None
) -> FileSource:
    """A path, a glob, a list of these or `-` for standard input. `name` is what to call it."""
    reading = reading or Reading()
    files = [_open(each, reading) for each in find_inputs(data, name)]
    if not any(file.has_rows for file in files):
        raise files[0].input.error("reading.no_rows")
    if len(files) == 1:
        name = files[0].input.label
    elif isinstance(data, str | os.PathLike):
        name = name or os.path.basename(data)
    return FileSource(files, reading, name or f"{files[0].input.label} … {files[-1].input.label}")


def _open(input: Input, reading: Reading) -> DataFile:
    with input.open() as file:
        start = file.read(256)
    format = next((f for f, bytes in _SIGNATURES.items() if re.match(bytes, start, re.DOTALL)), "")
    if format == "protected":
        raise input.error("reading.protected")
    if format in ("xlsx", "xls", "ods"):
        return Workbook(input, reading, format)
    if format and reading.range:
        raise input.error("layout.no_cells")
    if format in ("sav", "dta"):
        return LabelledFile(input, reading, format)
    if format:
        return ColumnarFile(input, reading, format)
    return DelimitedFile(input, reading)
