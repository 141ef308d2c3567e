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
    reading = reading_from_version_1(reading)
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


def _codes_as_stored(source: FileSource, patterns: list[str]) -> Iterator[str]:
    """A labelled column that was read as numbers kept the codes that stand for no answer."""
    for name in source.names:
        with suppress(BetahatError):
            is_asked = any(is_named(name, pattern) for pattern in patterns)
            if is_asked and source.column(name).kind is Kind.NUMBER:
                yield f"{name}=raw"
