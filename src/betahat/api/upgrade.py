"""What release 0.1 kept about an upload, rewritten to mean what it meant then."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from betahat.api.overview import FileSource, open_upload
from betahat.data.blocks import Kind
from betahat.data.options import is_named
from betahat.data.upgrade import kinds_of_version_1, reading_from_version_1
from betahat.design.upgrade import from_version_1
from betahat.errors import BetahatError

Json = dict[str, Any]


def upgraded(path: Path, reading: Json, name: str, models: list[Json]) -> Json:
    """The upload's reading options. The formulas and filters of `models` are changed in place."""
    reading = _accepted_as_before(path, reading_from_version_1(reading), name)
    texts = [(model, key) for model in models for key in ("formula", "where") if key in model]
    if not texts:
        return reading
    with suppress(BetahatError, OSError):
        source = open_upload(path, reading, name)
        if source.frequency or source.weights:
            # The weight that such a file declares was not applied.
            reading["frequency"] = "none"
        # A model may use any column, through `.` or an option, so all keep their kinds.
        source.expect(source.names)
        as_stored = _codes_as_stored(source, reading.get("codes", []))
        if kinds := [*kinds_of_version_1(source, source.names), *as_stored]:
            reading["read_as"] = kinds
            source = open_upload(path, reading, name)
        for model, key in texts:
            model[key] = from_version_1(model[key], source.names, source.column)
    return reading


def _accepted_as_before(path: Path, reading: Json, name: str) -> Json:
    """Where today's reading asks a question that 0.1 did not, give the answer that 0.1 assumed."""
    for error in _refusals(path, reading, name):
        assumed = {"header": str(error.text.values.get("line", 1)), "quote": '"', "dash": "gap"}
        if error.option in assumed and error.option not in reading:
            return _accepted_as_before(path, reading | {error.option: assumed[error.option]}, name)
    return reading


def _refusals(path: Path, reading: Json, name: str) -> Iterator[BetahatError]:
    """That of the file, or else those of its columns."""
    with suppress(OSError):
        try:
            source = open_upload(path, reading, name)
            source.expect(source.names)
        except BetahatError as error:
            yield error
            return
        for column in source.names:
            try:
                source.column(column)
            except BetahatError as error:
                yield error


def _codes_as_stored(source: FileSource, patterns: list[str]) -> Iterator[str]:
    """A labelled column that was read as numbers kept the codes that stand for no answer."""
    for name in source.names:
        with suppress(BetahatError):
            is_asked = any(is_named(name, pattern) for pattern in patterns)
            if is_asked and source.column(name).kind is Kind.NUMBER:
                yield f"{name}=raw"
