import math
from collections import Counter

import pytest

from betahat.data.blocks import Codes
from betahat.data.files import cache
from betahat.data.files.opening import open_file
from betahat.data.formats import delimited, inputs
from betahat.data.options import Reading
from betahat.data.sources import with_options
from betahat.messages import worded_for


class Read:
    """A file read through the contract of a source: its cells as lists, and its notes."""

    def __init__(self, data, names=None, *, levels=(), columns=None, **options):
        reading = Reading(**options)
        self.source = source = with_options(open_file(data, reading), reading)
        if columns is None:
            names = names or [name for name in source.names if name not in source.left_out]
            source.expect(names, levels)
            columns = [source.column(name, as_levels=name in levels) for name in names]
        self.columns = {column.name: column for column in columns}
        self.parts = source.parts(columns)
        self.blocks = [block for part in self.parts for block in part.blocks()]
        self.cells = self.gather(self.blocks)
        marks = sum((block.marks for block in self.blocks), start=Counter())
        self.notes = {}
        for note in source.notes(columns, marks):
            self.notes[note.code] = self.notes.get(note.code, "") + note.message
            assert note.text.render("ko") != note.message

    def gather(self, blocks):
        return {name: [c for b in blocks for c in listed(b.cells[name])] for name in self.columns}


def listed(cells):
    if isinstance(cells, Codes):
        return [None if code < 0 else cells.labels[code] for code in cells.codes]
    return [None if math.isnan(value) else value for value in cells.tolist()]


@pytest.fixture(scope="session")
def read():
    return Read


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture(params=["kept", "streamed"])
def large(request, monkeypatch):
    """Makes a file of a few kilobytes go the way of one of many megabytes."""
    monkeypatch.setattr(inputs, "HELD_BYTES", 0)
    monkeypatch.setattr(delimited, "HEAD_BYTES", 2000)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(delimited, "SPAN_BYTES", 8000)
    if request.param == "streamed":
        monkeypatch.setattr(cache, "KEPT_BYTES", 0)
        monkeypatch.setattr(delimited, "KEPT_BYTES", 0)
    return request.param


@pytest.fixture(autouse=True)
def _flags_in_messages():
    with worded_for("command"):
        yield


@pytest.fixture
def column(read, write):
    def column(cells, separator=",", **options):
        rows = [f'{row}{separator}"{cell}"' for row, cell in enumerate(cells)]
        return read(write("\n".join([f"id{separator}x", *rows])), ["x"], **options)

    return column
