"""What release 0.1 kept about an upload, rewritten to mean what it meant then."""

import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from betahat.api.overview import FileSource, open_upload
from betahat.data.blocks import Kind
from betahat.data.options import is_named
from betahat.data.upgrade import kinds_of_version_1, reading_from_version_1
from betahat.design.upgrade import from_version_1
from betahat.errors import BetahatError

Json = dict[str, Any]

# The SPSS and Stata formats whose cells 0.1 read as dates or times.
_DATED = re.compile(r"[AEJS]?DATE|YMDHMS|D?TIME|%(t[cCd]|d|tdD_m_Y|tdCCYY-NN-DD|tcHH:MM(:SS)?)$")


def upgraded(path: Path, reading: Json, name: str, models: list[Json]) -> Json:
    """The upload's reading options. The formulas and filters of `models` are changed in place."""
    reading = reading_from_version_1(reading)
    with suppress(BetahatError, OSError):
        source = _opened_as_before(path, reading, name)
        if source.frequency or source.weights:
            # The weight that such a file declares was not applied.
            reading["frequency"] = "none"
        # Any column may be used, by a stored model or a later request, so all keep their kinds.
        as_stored = _numbers_as_stored(path, source, reading)
        texts = [(model, key) for model in models for key in ("formula", "where") if key in model]
        if kinds := [*kinds_of_version_1(source, source.names), *as_stored]:
            reading["read_as"] = kinds
            source = open_upload(path, reading, name) if texts else source
        if compared := _with_non_answers(source, [model[key] for model, key in texts]):
            reading["na"] = [*reading.get("na", ()), *(f"{name}=" for name in compared)]
        for model, key in texts:
            model[key] = from_version_1(model[key], source.names, source.column)
    return reading


def _with_non_answers(source: FileSource, texts: list[str]) -> list[str]:
    """A labelled non-answer was unequal to every answer, where it is now a gap."""
    comparisons, found = [text for text in texts if re.search(r"==|!=|\bin\b", text)], []
    for name in source.names:
        with suppress(BetahatError):
            if any(name in text for text in comparisons) and source.column(name).unanswered:
                found.append(name)
    return found


def _opened_as_before(path: Path, reading: Json, name: str) -> FileSource:
    """Where today's reading asks a question that 0.1 did not, `reading` gets 0.1's answer."""
    try:
        source = open_upload(path, reading, name)
        source.expect(source.names)
    except BetahatError as error:
        if _answer(error, reading):
            return _opened_as_before(path, reading, name)
        raise
    for column in source.names:
        try:
            source.column(column)
        except BetahatError as error:
            if _answer(error, reading):
                return _opened_as_before(path, reading, name)
    return source


def _answer(error: BetahatError, reading: Json) -> bool:
    """Whether it asks for an option that 0.1 assumed, which is then added to `reading`."""
    header = str(error.text.values.get("line", 1))
    assumed = {"header": header, "quote": '"', "dash": "gap", "range": "A1"}
    assumed["sheet"] = str(error.text.values.get("sheet", 1))
    if error.option not in assumed or error.option in reading:
        return False
    reading[error.option] = assumed[error.option]
    return True


def _numbers_as_stored(path: Path, source: FileSource, reading: Json) -> Iterator[str]:
    """SPSS and Stata periods were plain numbers, and a code for no answer was a number too."""
    if (format := source.how_read()["format"]) not in ("sav", "dta"):
        return
    read = getattr(import_module("pyreadstat"), f"read_{format}")
    _, about = read(path, metadataonly=True, encoding=reading.get("encoding"))
    for name, layout in about.original_variable_types.items():
        with suppress(BetahatError):
            column = source.column(name)
            is_asked = any(is_named(name, pattern) for pattern in reading.get("codes", ()))
            has_codes = column.kind is Kind.NUMBER and (is_asked or column.unanswered)
            is_period = (column.kind is Kind.DATE or column.unit) and not _DATED.match(layout)
            if has_codes or (is_period and about.readstat_variable_types[name] != "string"):
                yield f"{name}=raw"
